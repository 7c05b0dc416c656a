"""The arguments of `kcheck check`, and a reader for command lines with no mistake in them.

Loading typer takes longer than the rest of a cached run, so it is left to help and to errors.
"""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

CACHE_VARIABLE = "KCHECK_CACHE_DIR"


class Arguments(NamedTuple):
    """Each field but `paths` is a flag. Its default tells whether it is a switch or repeats."""

    paths: Sequence[str] = ()
    target: Sequence[str] = ()
    select: Sequence[str] = ()
    extend_select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    exclude: Sequence[str] = ()
    config: str | None = None
    isolated: bool = False
    output_format: str = "full"
    statistics: bool = False
    exit_zero: bool = False
    fix: bool = False
    diff: bool = False
    unsafe_fixes: bool = False
    add_ignore: bool = False
    baseline: str | None = None
    write_baseline: str | None = None
    stdin_filename: str | None = None
    jobs: int | None = None
    no_cache: bool = False
    cache_dir: str | None = None


def read_plain(words: Sequence[str]) -> Arguments | None:
    """What typer would make of `words`, or None to let it see for itself."""
    fields = {f"--{name.replace('_', '-')}": name for name in Arguments._fields[1:]}
    values: dict[str, Any] = Arguments(cache_dir=os.environ.get(CACHE_VARIABLE) or None)._asdict()
    rest = iter(words)
    for word in rest:
        if word == "-" or not word.startswith("-"):
            values["paths"] += (word,)
            continue
        flag, equals, attached = word.partition("=")
        if word.startswith("-j"):
            flag, equals, attached = "--jobs", word[2:], word[2:]
        name = fields.get(flag)
        if name is None or (equals and isinstance(values[name], bool)):
            return None
        if isinstance(values[name], bool):
            values[name] = True
            continue
        value = attached if equals else next(rest, "")
        if not value or value.startswith("-"):
            return None
        if name != "jobs":
            values[name] = (*values[name], value) if isinstance(values[name], tuple) else value
        elif value.isascii() and value.isdigit() and int(value) > 0:
            values[name] = int(value)
        else:
            return None
    return Arguments(**values)
