"""Diagnostics as JSON values, for the cache.

Decoding builds only these types, from numbers and strings, whatever the file holds.
"""

from dataclasses import astuple
from typing import Any

from kcheck.diagnostics.model import Diagnostic, Edit, Fix, Label, Span
from kcheck.options import Fault, Variant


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


def encode_fault(fault: Fault) -> tuple[Any, ...]:
    variants = [
        (
            encode(v.diagnostic),
            v.condition,
            v.flags,
            v.produced and encode(v.produced),
            v.breaks,
            v.needs_call,
        )
        for v in fault.variants
    ]
    return fault.dialect, encode(fault.reported), variants


def decode_fault(value: Any) -> Fault:
    dialect, reported, variants = value
    return Fault(str(dialect), decode(reported), tuple(_variant(*one) for one in variants))


def _variant(
    found: Any, condition: Any, flags: Any, produced: Any, breaks: Any, needs_call: Any
) -> Variant:
    function = None if breaks is None else (str(breaks[0]), int(breaks[1]), int(breaks[2]))
    produced = None if produced is None else decode(produced)
    return Variant(decode(found), str(condition), int(flags), produced, function, bool(needs_call))


def decode_span(value: Any) -> Span:
    path, line, column, end_line, end_column, cell = value
    cell = None if cell is None else int(cell)
    return Span(str(path), int(line), int(column), int(end_line), int(end_column), cell)


def _fix(title: Any, edits: Any, safe: Any) -> Fix:
    steps = tuple(Edit(action, decode_span(span), str(code)) for action, span, code in edits)
    return Fix(str(title), steps, bool(safe))


def _text(value: Any) -> str | None:
    return None if value is None else str(value)
