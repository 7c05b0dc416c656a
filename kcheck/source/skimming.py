"""What can be told of a file without the cost of parsing it. Comments and strings never count."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from kcheck.source.files import Source, SourceError


def _string(quote: str) -> str:
    long = rf"{quote * 3}[^{quote}\\]*(?:(?:\\.|{quote}(?!{quote * 2}))[^{quote}\\]*)*{quote * 3}"
    return rf"{long}|{quote}[^{quote}\\\n]*(?:\\.[^{quote}\\\n]*)*{quote}"


_NOT_CODE = re.compile("|".join((r"#[^\n]*", _string('"'), _string("'"), r"\\\n")), re.DOTALL)
_IMPORT = re.compile(r"(?:from\b[^\n;]*?\b)?import\b(?:\([^)]*\)|[^\n;])*")
_DEFINITION = re.compile(r"\n(?:def|class)\s+(\w+)")
_STAR_IMPORT = re.compile(r"import\s*\*")


def code_of(source: Source) -> str:
    """The text with a space for each comment, string and line continuation. Empty if unreadable."""
    try:
        return _NOT_CODE.sub(" ", source.text)
    except SourceError:
        return ""


def import_lines(source: Source) -> Iterator[tuple[int, str, list[str]]]:
    """Each import, at any depth, as (leading dots, module, names taken from it)."""
    code = code_of(source)
    position = code.find("import")
    while position >= 0:
        before = code[code.rfind("\n", 0, position) + 1 : position]
        lead = before[max(before.rfind(";"), before.rfind(":")) + 1 :].lstrip()
        if match := _IMPORT.match(code, position - len(lead)):
            position = max(position, match.end() - 1)
            with suppress(SyntaxError, ValueError):
                match ast.parse(match[0]).body:
                    case [ast.Import(aliases)]:
                        yield from ((0, alias.name, []) for alias in aliases)
                    case [ast.ImportFrom(module, aliases, level)]:
                        yield level, module or "", [alias.name for alias in aliases]
        position = code.find("import", position + 1)


def top_level_definitions(source: Source) -> frozenset[str]:
    """The names of the unconditional `def` and `class` statements that no star import follows."""
    after_stars = _STAR_IMPORT.split(code_of(source))[-1]
    return frozenset(_DEFINITION.findall(f"\n{after_stars}"))


def imports(source: Source, package: str) -> bool:
    """Whether a file imports a top-level package, or anything from it."""
    imported = import_lines(source) if package in source.text else ()
    return any(not level and name.partition(".")[0] == package for level, name, _ in imported)
