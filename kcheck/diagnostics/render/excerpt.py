"""Lines of source with labels drawn under them."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from kcheck.diagnostics.model import Span
from kcheck.diagnostics.render.terminal import FRAME, Row, printable, width

MAX_WIDTH = 140
"""Longer lines are cut down to the parts around their labels."""
MAX_SPAN_LINES = 5
"""Longer primary spans show only their first and last lines."""
_MARGIN = 30
_CUT = "..."


class Mark(NamedTuple):
    """A label as it is drawn."""

    span: Span
    message: str
    style: str
    primary: bool


class _Underline(NamedTuple):
    """The part of a mark on one line, from `start` up to `end`, counted from 0."""

    start: int
    end: int
    message: str
    style: str
    primary: bool


def excerpt(marks: Sequence[Mark], lines: Sequence[str], gutter: int) -> Iterator[Row]:
    """The rows for marks that all start within `lines`."""
    underlines: dict[int, list[_Underline]] = {}
    for mark in marks:
        for number, underline in _split(mark, lines):
            underlines.setdefault(number, []).append(underline)
    previous = None
    for number in sorted(underlines):
        if previous == number - 2:
            yield _numbered(number - 1, _layout(lines[number - 2], [])[0], gutter)
        elif previous not in (None, number - 1):
            yield [(_CUT.rjust(gutter), FRAME)]
        previous = number
        text, placed = _layout(lines[number - 1], underlines[number])
        yield _numbered(number, text, gutter)
        for row in _annotations(placed):
            yield [(f"{'':{gutter}} | ", FRAME), *row]


def _numbered(number: int, text: str, gutter: int) -> Row:
    return [(f"{number:{gutter}} | ", FRAME), (text, "")]


def _split(mark: Mark, lines: Sequence[str]) -> Iterator[tuple[int, _Underline]]:
    """One underline per line shown. A secondary span, often a whole block, shows its first."""
    span = mark.span
    last = min(span.end_line - (span.end_column <= 1), len(lines)) if mark.primary else span.line
    numbers = list(range(span.line, max(last, span.line) + 1))
    if len(numbers) > MAX_SPAN_LINES:
        numbers = [*numbers[:2], numbers[-1]]
    for number in numbers:
        line = lines[number - 1]
        if number == span.line:
            start = min(max(span.column - 1, 0), len(line))
        elif line.strip():
            start = len(line) - len(line.lstrip())
        else:
            continue
        end = min(span.end_column - 1, len(line)) if number == span.end_line else len(line.rstrip())
        rest = [later for later in numbers if later > number and lines[later - 1].strip()]
        message = "" if rest else mark.message
        yield number, _Underline(start, max(end, start), message, mark.style, mark.primary)


def _layout(line: str, underlines: list[_Underline]) -> tuple[str, list[_Underline]]:
    """The line as it is shown, and its underlines in terminal cells instead of characters."""
    kept = [(0, len(line))]
    if len(line) > MAX_WIDTH:
        edges = sorted(edge for underline in underlines for edge in underline[:2])
        kept = _around(edges, len(line)) if edges else [(0, MAX_WIDTH)]
    text = _CUT if kept[0][0] else ""
    cell: dict[int, int] = {}
    for start, end in kept:
        pieces = [_shown(character) for character in line[start:end]]
        cells = accumulate(map(width, pieces), initial=width(text))
        cell.update(zip(range(start, end + 1), cells, strict=True))
        text += "".join(pieces) + (_CUT if end < len(line) else "")
    return text, [
        each._replace(start=cell[each.start], end=max(cell[each.end], cell[each.start] + 1))
        for each in underlines
    ]


def _around(edges: list[int], length: int) -> list[tuple[int, int]]:
    kept: list[tuple[int, int]] = []
    for edge in edges:
        start, end = max(edge - _MARGIN, 0), min(edge + _MARGIN, length)
        if kept and start <= kept[-1][1] + len(_CUT):
            start = kept.pop()[0]
        kept.append((start, end))
    return kept


def _shown(character: str) -> str:
    return {"\t": "    ", "\f": ""}.get(character, printable(character))


def _annotations(underlines: list[_Underline]) -> Iterator[Row]:
    """The underlines of one line. The last message goes beside them, and the rest hang below."""
    cells = [(" ", "")] * max(each.end for each in underlines)
    # Narrow underlines are drawn over wide ones, and the primary over those of its own size.
    for each in sorted(underlines, key=lambda each: (each.start - each.end, each.primary)):
        stroke = "^" if each.primary else "-"
        cells[each.start : each.end] = [(stroke, each.style)] * (each.end - each.start)
    hanging = sorted(
        (each for each in underlines if each.message),
        key=lambda each: (each.start, each.end, each.primary),
    )
    row = _merged(cells)
    if hanging and hanging[-1].end == len(cells):
        beside = hanging.pop()
        row.append((f" {beside.message}", beside.style))
    yield row
    if hanging:
        yield _merged(_stems(hanging, hanging[-1].start + 1))
    while hanging:
        each = hanging.pop()
        yield [*_merged(_stems(hanging, each.start)), (each.message, each.style)]


def _stems(underlines: list[_Underline], length: int) -> Row:
    stems = {each.start: ("|", each.style) for each in underlines}
    return [stems.get(cell, (" ", "")) for cell in range(length)]


def _merged(cells: Row) -> Row:
    row: Row = []
    for text, style in cells:
        if row and row[-1][1] == style:
            text = row.pop()[0] + text
        row.append((text, style))
    return row
