"""Diagnostics as text. Each format is a module with a function `write(report, file)`."""

import sys
from collections.abc import Iterable
from importlib import import_module
from typing import TextIO

from kcheck.diagnostics.model import Diagnostic, Summary
from kcheck.diagnostics.render.report import Lines, Report, disk_lines
from kcheck.diagnostics.rule import Rule

FORMATS = ("full", "concise", "json", "sarif", "github")


def emit(
    diagnostics: Iterable[Diagnostic],
    summary: Summary | None,
    output_format: str,
    file: TextIO | None = None,
    *,
    lines: Lines | None = None,
    rules: Iterable[Rule] = (),
) -> None:
    """Write diagnostics, sorted by place, to `file` (standard output by default).

    `lines` gives the lines of a span's file or notebook cell; the default reads the disk.
    Without a `summary`, the formats for people end with the last diagnostic.
    """
    if output_format not in FORMATS:
        raise ValueError(f"unknown output format {output_format!r}: use {', '.join(FORMATS)}")
    ordered = sorted(
        diagnostics, key=lambda d: (d.path, d.span.cell or 0, d.line, d.column, d.rule, d.message)
    )
    report = Report(ordered, summary, lines or disk_lines(), rules)
    import_module(f"{__name__}.{output_format}").write(report, file or sys.stdout)


def plain(diagnostics: Iterable[Diagnostic], lines: Lines | None = None) -> str:
    """The full format without colour or summary, in the order given."""
    from kcheck.diagnostics.render.full import rows
    from kcheck.diagnostics.render.terminal import unstyled

    return "\n".join(map(unstyled, rows(Report(list(diagnostics), None, lines or disk_lines()))))
