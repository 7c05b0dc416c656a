"""Inserting `# kcheck: ignore[...]` comments."""

import re
from collections.abc import Iterable, Mapping

from kcheck.fixes.outline import Declined, Outline

_IGNORE = re.compile(r"#\s*kcheck\s*:\s*ignore\s*\[([^\]#]*)\]")


def add_ignores(text: str, rules: Mapping[int, Iterable[str]]) -> str:
    """`text` with each line's rules ignored by a comment on it.

    A line that ends inside a string or with a backslash cannot take a comment, and passes it to
    the next line of the statement that can. Text that does not parse is returned as it is.
    """
    try:
        outline = Outline(text)
    except Declined:
        return text
    wanted: dict[int, set[str]] = {}
    for number, names in rules.items():
        try:
            last = outline.line_at(number).last
        except Declined:
            continue
        place = next((row for row in range(number, last) if row in outline.breaks), last)
        wanted.setdefault(place, set()).update(names)
    lines = list(outline.lines)
    for number, names in wanted.items():
        if names:
            lines[number - 1] = _ignoring(lines[number - 1], outline.comments.get(number), names)
    return "\n".join(lines)


def _ignoring(line: str, comment: int | None, names: set[str]) -> str:
    existing = None if comment is None else _IGNORE.search(line, comment)
    if existing is None:
        return f"{line.rstrip()}  # kcheck: ignore[{', '.join(sorted(names))}]"
    missing = sorted(names - {name.strip() for name in existing[1].split(",")})
    if not missing:
        return line
    listed = ", ".join(filter(None, [existing[1].rstrip(", \t"), *missing]))
    return line[: existing.start(1)] + listed + line[existing.end(1) :]
