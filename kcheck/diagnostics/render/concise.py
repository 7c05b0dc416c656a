"""One line per diagnostic, in the form that editors and terminals turn into links."""

from typing import TextIO

from kcheck.diagnostics.model import Diagnostic
from kcheck.diagnostics.render.report import Report, place
from kcheck.diagnostics.render.summary import summary_rows
from kcheck.diagnostics.render.terminal import SEVERITY, Row, draw, one_line, prose


def write(report: Report, file: TextIO) -> None:
    draw([*map(_row, report.diagnostics), *summary_rows(report)], file)


def _row(found: Diagnostic) -> Row:
    return [
        (place(found.span), "bold"),
        (": ", ""),
        (f"{found.severity}[{found.rule}]", SEVERITY[found.severity]),
        (": ", ""),
        *prose(one_line(found.message)),
    ]
