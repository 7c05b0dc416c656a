"""Diagnostics in files that exist only in memory."""

import io
import os

from kcheck.diagnostics.model import Diagnostic, Label, Span
from kcheck.diagnostics.render import emit


def at(line, column, end_line, end_column, name="k.py", cell=None):
    return Span(os.path.abspath(name), line, column, end_line, end_column, cell)


def finding(span, label="here", labels=(), **fields):
    fields = {"rule": "some-rule", "severity": "error", "message": "it is wrong", **fields}
    return Diagnostic(span=span, label=label, labels=tuple(map(Label._make, labels)), **fields)


def lines_of(text):
    return lambda span: text.split("\n")


def output(diagnostics, output_format, text="", summary=None, file=None, **options):
    file = file or io.StringIO()
    emit(diagnostics, summary, output_format, file, lines=lines_of(text), **options)
    return file.getvalue()
