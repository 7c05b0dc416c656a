"""Diagnostics as JSON values, for the cache.

Decoding builds only these types, from numbers and strings, whatever the file holds.
"""

from itertools import groupby
from typing import Any

from kcheck.diagnostics.model import Diagnostic, Edit, Fix, Label, Span
from kcheck.options import Cause, Fault, Footprint, Found, Traced, Variant


def encode(found: Diagnostic) -> tuple[Any, ...]:
    return tuple(vars(found).values())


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
    return fault.dialect, encode(fault.reported), list(map(_encode_variant, fault.variants))


def _encode_variant(variant: Variant) -> tuple[Any, ...]:
    produced = variant.produced and encode(variant.produced)
    condition, flags = variant.condition, variant.flags
    return (
        encode(variant.diagnostic),
        condition,
        flags,
        produced,
        variant.breaks,
        variant.needs_call,
    )


def decode_fault(value: Any) -> Fault:
    dialect, reported, variants = value
    return Fault(str(dialect), decode(reported), tuple(_variant(*one) for one in variants))


def _variant(
    found: Any, condition: Any, flags: Any, produced: Any, breaks: Any, needs_call: Any
) -> Variant:
    function = None if breaks is None else (str(breaks[0]), int(breaks[1]), int(breaks[2]))
    produced = None if produced is None else decode(produced)
    return Variant(decode(found), str(condition), int(flags), produced, function, bool(needs_call))


def encode_traced(traced: Traced) -> tuple[Any, ...]:
    """Without what it depends on."""
    found = [(cause, _encode_variant(variant), having) for cause, variant, having in traced.found]
    footprints = [
        (path, [(kind, name, *at[1:]) for kind, at, name in some])
        for path, some in groupby(traced.footprints, lambda footprint: footprint.at.path)
    ]
    return traced.name, traced.releases, found, list(map(encode, traced.remarks)), footprints


def decode_traced(value: Any) -> Traced:
    name, releases, found, remarks, footprints = value
    return Traced(
        str(name),
        tuple(map(str, releases)),
        tuple(_found(*one) for one in found),
        tuple(map(decode, remarks)),
        tuple(
            Footprint(str(kind), decode_span((path, *at)), str(word))
            for path, some in footprints
            for kind, word, *at in some
        ),
    )


def _found(cause: Any, variant: Any, releases: Any) -> Found:
    text, places = cause
    having = None if releases is None else tuple(map(str, releases))
    return Found(Cause(str(text), tuple(map(decode_span, places))), _variant(*variant), having)


def decode_span(value: Any) -> Span:
    path, line, column, end_line, end_column, cell = value
    cell = None if cell is None else int(cell)
    return Span(str(path), int(line), int(column), int(end_line), int(end_column), cell)


def _fix(title: Any, edits: Any, safe: Any) -> Fix:
    steps = tuple(Edit(action, decode_span(span), str(code)) for action, span, code in edits)
    return Fix(str(title), steps, bool(safe))


def _text(value: Any) -> str | None:
    return None if value is None else str(value)
