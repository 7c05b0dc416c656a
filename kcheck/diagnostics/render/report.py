"""What every writer is given, and the ways of naming a place that they share."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from kcheck.diagnostics.model import Diagnostic, Span, Summary
from kcheck.diagnostics.rule import Rule

Lines = Callable[[Span], Sequence[str] | None]


class Report(NamedTuple):
    diagnostics: Sequence[Diagnostic]
    summary: Summary | None
    lines: Lines
    rules: Iterable[Rule] = ()


def disk_lines() -> Lines:
    """A `Lines` that reads each file once. It knows nothing of notebook cells."""

    @cache
    def read(path: str) -> list[str] | None:
        from kcheck.support.decoding import decode_source

        try:
            if not os.path.isfile(path):
                return None
            with open(path, "rb") as file:
                return decode_source(file.read()).split("\n")
        except (OSError, SyntaxError, ValueError, LookupError):
            return None

    return lambda span: read(span.path) if span.cell is None else None


def shown_path(path: str) -> str:
    """`path` relative to the working directory if it is inside it, else unchanged."""
    try:
        return path.removeprefix(os.path.join(os.getcwd(), ""))
    except OSError:
        return path


def shown_folder(folder: str) -> str:
    return shown_path(os.path.join(folder, "")) or os.path.join(os.curdir, "")


def path_below(root: str, path: str) -> str | None:
    """`path` from a folder that holds it, with `/`. Either may be named through a link."""
    for spelled in (os.path.abspath, os.path.realpath):
        prefix = os.path.join(spelled(root), "")
        if spelled(path).startswith(prefix):
            return spelled(path).removeprefix(prefix).replace(os.sep, "/")
    return None


def place(span: Span) -> str:
    cell = "" if span.cell is None else f"cell {span.cell}:"
    path = shown_path(span.path)
    # At the start of a line of a CI log, `::` opens a command.
    here = "./" if path.lstrip().startswith("::") else ""
    return f"{here}{path}:{cell}{span.line}:{span.column}"


def details(found: Diagnostic) -> Iterator[tuple[str, str]]:
    """What follows a diagnostic's excerpts: titles and their texts."""
    yield from (("note", note) for note in found.notes)
    if found.code:
        yield "note", f"the compiler reports this as `{found.code}`"
    if found.help:
        yield "help", found.help
    if found.fix:
        yield "fix", f"{found.fix.title} (`{fix_flags(found.fix.safe)}`)"


def fix_flags(safe: bool) -> str:
    return "--fix" if safe else "--fix --unsafe-fixes"
