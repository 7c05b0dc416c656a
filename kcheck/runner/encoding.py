"""Diagnostics as JSON values, for the cache.

Decoding builds only these types, from numbers and strings, whatever the file holds.
"""

from dataclasses import astuple
from typing import Any

from kcheck.diagnostics.model import Diagnostic, Edit, Fix, Label, Span


def encode(found: Diagnostic) -> tuple[Any, ...]:
    return astuple(found)


def decode(value: Any) -> Diagnostic:
    """Raises ValueError or TypeError for a value of another shape."""
    rule, severity, message, span, label, labels, help, notes, code, fix, function = value
    if severity not in ("error", "warning", "note"):
        raise ValueError(severity)
    return Diagnostic(
        str(rule),
        severity,
        str(message),
        decode_span(span),
        str(label),
        tuple(Label(decode_span(place), str(text)) for place, text in labels),
        _text(help),
        tuple(map(str, notes)),
        _text(code),
        None if fix is None else _fix(*fix),
        _text(function),
    )


def decode_span(value: Any) -> Span:
    path, line, column, end_line, end_column, cell = value
    cell = None if cell is None else int(cell)
    return Span(str(path), int(line), int(column), int(end_line), int(end_column), cell)


def _fix(title: Any, edits: Any, safe: Any) -> Fix:
    steps = tuple(Edit(action, decode_span(span), str(code)) for action, span, code in edits)
    return Fix(str(title), steps, bool(safe))


def _text(value: Any) -> str | None:
    return None if value is None else str(value)
