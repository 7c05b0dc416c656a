"""Findings with their places brought up to date, after an edit has moved lines."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from kcheck.diagnostics.model import Diagnostic, Fix, Label, Span
from kcheck.options import Cause, Fault, Found, Traced, Variant


class Lost(Exception):
    """A finding points at a line that has no counterpart."""


def spans_of(found: Diagnostic) -> list[Span]:
    edits = found.fix.edits if found.fix else ()
    return [found.span, *(label.span for label in found.labels), *(edit.span for edit in edits)]


class Mover:
    def __init__(self, lines: Mapping[str, Mapping[int, int]]) -> None:
        """For each edited file, where its lines have gone."""
        self._lines = lines

    def diagnostic(self, found: Diagnostic) -> Diagnostic:
        labels = tuple(Label(self._span(span), message) for span, message in found.labels)
        fix = found.fix and self._fix(found.fix)
        return replace(found, span=self._span(found.span), labels=labels, fix=fix)

    def fault(self, fault: Fault) -> Fault:
        variants = tuple(map(self._variant, fault.variants))
        return fault._replace(reported=self.diagnostic(fault.reported), variants=variants)

    def traced(self, traced: Traced) -> Traced:
        return traced._replace(
            found=tuple(map(self._found, traced.found)),
            remarks=tuple(map(self.diagnostic, traced.remarks)),
            footprints=tuple(one._replace(at=self._span(one.at)) for one in traced.footprints),
        )

    def _found(self, found: Found) -> Found:
        cause = Cause(found.cause.text, tuple(map(self._span, found.cause.places)))
        return Found(cause, self._variant(found.variant), found.releases)

    def _variant(self, variant: Variant) -> Variant:
        breaks = variant.breaks
        return variant._replace(
            diagnostic=self.diagnostic(variant.diagnostic),
            condition=self._condition(variant.condition),
            produced=variant.produced and self.diagnostic(variant.produced),
            breaks=breaks and (breaks[0], self._line(breaks[0], breaks[1]), breaks[2]),
        )

    def _condition(self, text: str) -> str:
        """In a formula, a place is a path, a line and a column."""
        for path in self._lines:
            first, *others = text.split(spelt := json.dumps(path))
            for index, rest in enumerate(others):
                if not (place := re.match(r",(\d+)(,\d+\])", rest)):
                    raise Lost
                others[index] = f",{self._line(path, int(place[1]))}{rest[place.start(2) :]}"
            text = spelt.join((first, *others))
        return text

    def _fix(self, fix: Fix) -> Fix:
        if any("\n" in edit.code and edit.span.path in self._lines for edit in fix.edits):
            raise Lost  # It may be a copy of the text, with its comments.
        edits = tuple(edit._replace(span=self._span(edit.span)) for edit in fix.edits)
        return fix._replace(edits=edits)

    def _span(self, span: Span) -> Span:
        if span.path not in self._lines:
            return span
        line, end_line = self._line(span.path, span.line), self._line(span.path, span.end_line)
        return span._replace(line=line, end_line=end_line)

    def _line(self, path: str, line: int) -> int:
        if path not in self._lines:
            return line
        if line not in self._lines[path]:
            raise Lost
        return self._lines[path][line]
