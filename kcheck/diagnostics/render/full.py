"""The default format: a headline, labelled excerpts, then notes and remedies."""

from collections.abc import Iterator
from typing import TextIO

from kcheck.diagnostics.model import Diagnostic
from kcheck.diagnostics.render.excerpt import Mark, excerpt
from kcheck.diagnostics.render.report import Lines, Report, details, place
from kcheck.diagnostics.render.summary import summary_rows
from kcheck.diagnostics.render.terminal import FRAME, SEVERITY, Row, draw, prose

_NEAR = 3
"""Labels at most this many lines apart share an excerpt."""
_DIFF = {"+": "green", "-": "red", "@": "cyan"}


def write(report: Report, file: TextIO) -> None:
    draw(rows(report), file)


def rows(report: Report) -> Iterator[Row]:
    blocks = [list(_diagnostic(found, report.lines)) for found in report.diagnostics]
    for index, block in enumerate(filter(None, [*blocks, list(summary_rows(report))])):
        if index:
            yield []
        yield from block


def _diagnostic(found: Diagnostic, lines: Lines) -> Iterator[Row]:
    style = SEVERITY[found.severity]
    headline, *more = found.message.split("\n")
    yield [(f"{found.severity}[{found.rule}]", style), (": ", "bold"), *prose(headline, "bold")]
    for line in more:
        yield [("    ", ""), *prose(line, "bold")]

    marks = [Mark(found.span, found.label, style, True)]
    marks += [Mark(span, message, FRAME, False) for span, message in dict.fromkeys(found.labels)]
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
        yield from _footer(title, text, gutter)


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


def _footer(title: str, text: str, gutter: int) -> Iterator[Row]:
    first, *more = text.rstrip("\n").expandtabs(4).split("\n")
    yield [(f"{'':{gutter}} = ", FRAME), (f"{title}: ", "bold"), *prose(first)]
    indent = " " * (gutter + len(f" = {title}: "))
    is_diff = any(line.startswith(("@@ ", "+")) for line in (first, *more))
    for line in more:
        yield [(indent, ""), *([(line, _DIFF.get(line[:1], ""))] if is_diff else prose(line))]
