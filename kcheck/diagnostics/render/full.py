"""The default format: a headline, labelled excerpts, then notes and remedies."""

from collections.abc import Iterator
from typing import TextIO

from kcheck.diagnostics.model import Diagnostic
from kcheck.diagnostics.render.excerpt import Mark, excerpt
from kcheck.diagnostics.render.report import Lines, Report, details, place
from kcheck.diagnostics.render.summary import summary_rows
from kcheck.diagnostics.render.terminal import (
    FRAME,
    SEVERITY,
    Row,
    columns,
    draw,
    one_line,
    prose,
    wrapped,
)

_NEAR = 3
"""Labels at most this many lines apart share an excerpt."""
_DIFF = {"+": "green", "-": "red", "@": "cyan"}


def write(report: Report, file: TextIO) -> None:
    draw(rows(report, columns(file)), file)


def rows(report: Report, limit: int | None = None) -> Iterator[Row]:
    blocks = [list(_diagnostic(found, report.lines, limit)) for found in report.diagnostics]
    for index, block in enumerate(filter(None, [*blocks, list(summary_rows(report))])):
        if index:
            yield []
        yield from block


def _diagnostic(found: Diagnostic, lines: Lines, limit: int | None) -> Iterator[Row]:
    style = SEVERITY[found.severity]
    title = f"{found.severity}[{found.rule}]"
    yield [(title, style), (": ", "bold"), *prose(one_line(found.message), "bold")]

    marks = [Mark(found.span, one_line(found.label), style, True)]
    marks += [
        Mark(span, one_line(text), FRAME, False) for span, text in dict.fromkeys(found.labels)
    ]
    gutter = len(str(max(found.end_line, *(mark.span.line for mark in marks))))
    for group in _groups(marks):
        source = lines(group[0].span) or ()
        shown = [mark for mark in group if 1 <= mark.span.line <= len(source)]
        if shown:
            yield _location(shown[0], gutter)
            yield from excerpt(shown, source, gutter)
        for mark in group:
            if mark not in shown:
                yield [*_location(mark, gutter), (mark.message and f": {mark.message}", "")]

    for title, text in details(found):
        yield from _footer(title, text, gutter, limit)


def _groups(marks: list[Mark]) -> list[list[Mark]]:
    """Marks that are drawn together. Groups, and the marks in each, keep the order given.

    Labels are a story from cause to effect, so a distant one gets an excerpt with its own address.
    """
    groups: list[list[Mark]] = []
    reach = 0
    for mark in sorted(marks, key=lambda mark: (_document(mark), mark.span.line)):
        if not groups or _document(mark) != _document(groups[-1][0]) or mark.span.line > reach:
            groups.append([])
            reach = 0
        groups[-1].append(mark)
        reach = max(
            reach, mark.span.line + _NEAR, mark.span.end_line + _NEAR if mark.primary else 0
        )
    ordered = [sorted(group, key=marks.index) for group in groups]
    return sorted(ordered, key=lambda group: marks.index(group[0]))


def _document(mark: Mark) -> tuple[str, int]:
    return mark.span.path, mark.span.cell or 0


def _location(mark: Mark, gutter: int) -> Row:
    return [(f"{'':{gutter}}{'-->' if mark.primary else ':::'} ", FRAME), (place(mark.span), "")]


def _footer(title: str, text: str, gutter: int, limit: int | None) -> Iterator[Row]:
    lines = text.rstrip("\n").expandtabs(4).split("\n")
    lead: Row = [(f"{'':{gutter}} = ", FRAME), (f"{title}: ", "bold")]
    room = limit and limit - gutter - len(f" = {title}: ")
    if any(line.startswith(("@@ ", "+")) for line in lines[1:]):
        body = [[(line, _DIFF.get(line[:1], ""))] for line in lines]
    else:
        body = [prose(part) for line in lines for part in wrapped(line, room)]
    for row in body:
        yield [*lead, *row]
        # Quoted text never starts a line, where a CI runner would read `::` as a command.
        lead = [(f"{'':{gutter}} | ", FRAME), (" " * len(f"{title}: "), "")]
