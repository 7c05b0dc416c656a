"""Findings and staging in the protocol's terms."""

import os
import re
from collections.abc import Callable, Iterator, Mapping

from lsprotocol import types

from kcheck.diagnostics.model import Diagnostic, Label, Span
from kcheck.reveal import wording
from kcheck.reveal.model import Block, Name, Staging
from kcheck.server.session import Revealed
from kcheck.server.text import Moves, Text

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}
_MAX_HINT = 48
_COLON = re.compile(r"[) \t]*:")


class Translator:
    """For one document. `texts` holds every file that a span may lie in."""

    def __init__(
        self, path: str, texts: Mapping[str, Text], encoding: str, uri_of: Callable[[str], str]
    ) -> None:
        self.path = path
        self.texts = texts
        self.encoding = encoding
        self.uri_of = uri_of

    def position(self, path: str, line: int, column: int) -> types.Position:
        return types.Position(*self.texts[path].position(line, column, self.encoding))

    def range(self, span: Span) -> types.Range:
        start = self.position(span.path, span.line, span.column)
        return types.Range(start, self.position(span.path, span.end_line, span.end_column))

    def anchor(self, found: Diagnostic) -> Label:
        """A fault that lies in another file is shown at its last cause in this one."""
        places = (*found.labels, Label(found.span, found.label))
        return next(label for label in reversed(places) if label.span.path == self.path)

    def diagnostic(self, found: Diagnostic, with_related: bool = True) -> types.Diagnostic:
        anchor = self.anchor(found)
        related = [label for label in found.labels if label != anchor]
        lines = [found.message]
        if anchor.span != found.span:
            related.append(Label(found.span, found.label or found.message))
            lines.append(f"in {self._where(found.span)}; here: {anchor.message}")
        if not with_related:
            lines += [f"{self._where(span)}: {message}" for span, message in related]
        lines += [f"note: {note}" for note in found.notes]
        lines += [f"help: {found.help}"] * bool(found.help)
        information = [
            types.DiagnosticRelatedInformation(
                types.Location(self.uri_of(span.path), self.range(span)), message
            )
            for span, message in related
        ]
        return types.Diagnostic(
            self.range(anchor.span),
            "\n".join(lines),
            _SEVERITIES[found.severity],
            code=found.rule,
            source="kcheck",
            related_information=information if with_related and information else None,
        )

    def _where(self, span: Span) -> str:
        if span.path == self.path:
            return f"line {span.line}"
        return f"{os.path.basename(span.path)}:{span.line}"

    def hover(self, revealed: Revealed, at: types.Position, markdown: bool) -> types.Hover | None:
        text = self.texts[self.path]
        line, column = text.place(at.line, at.character, self.encoding)
        then = Moves(text, revealed.text).line(line)
        subjects: tuple[Name | Block, ...] = (*revealed.staging.names, *revealed.staging.blocks)
        on_line = [one for one in subjects if one.span.line == then]
        subject = next((s for s in on_line if s.span.column <= column < s.span.end_column), None)
        if subject is None:
            return None
        moves = Moves(revealed.text, text)

        def locate(span: Span) -> str:
            return self._where((span.path == self.path and moves.span(span)) or span)

        if isinstance(subject, Name):
            items = list(wording.about_name(subject, locate))
        else:
            items = list(wording.about_block(subject, locate))
        kind = types.MarkupKind.Markdown if markdown else types.MarkupKind.PlainText
        content = "".join(
            f"\n{'  ' * (depth - 1)}- {words}" if depth else f"\n\n{words}"
            for depth, words, _ in items
        )
        if not revealed.complete:
            content += "\n\nCallers in other files are still being analysed."
        span = subject.span._replace(line=line, end_line=line)
        return types.Hover(types.MarkupContent(kind, content.lstrip()), self.range(span))

    def hints(self, revealed: Revealed, shown: types.Range) -> Iterator[types.InlayHint]:
        """At each name that is bound, and after the header of each block."""
        moves, lines = Moves(revealed.text, self.texts[self.path]), revealed.text.python.split("\n")
        for line, column, label, side in _hints(revealed.staging, lines):
            now = moves.line(line)
            if now and shown.start <= (at := self.position(self.path, now, column)) <= shown.end:
                cut = len(label) > _MAX_HINT
                yield types.InlayHint(
                    at,
                    label[: _MAX_HINT - 3] + "..." if cut else label,
                    None if side == "left" else types.InlayHintKind.Type,
                    tooltip=label.removeprefix(": ") if cut else None,
                    padding_left=side == "left",
                    padding_right=side == "right",
                )


def _hints(staging: Staging, lines: list[str]) -> Iterator[tuple[int, int, str, str]]:
    """The line, the column, the label, and the side on which it needs a space."""
    for span, text, binds, readings in staging.names:
        stage = wording.stage_of(readings)
        if not binds or text in ("_", "self", "cls") or stage == "unknown":
            continue
        if lines[span.line - 1][span.end_column - 1 :].startswith(":") and "." not in text:
            yield span.line, span.column, stage, "right"  # Its annotation gives the type.
        else:
            plain = [reading._replace(values=(), partly_typed=False) for reading in readings]
            yield span.line, span.end_column, f": {wording.label(plain)}", ""
    for block in staging.blocks:
        line, column = block.header.end_line, block.header.end_column
        colon = _COLON.match(lines[line - 1], column - 1)
        yield line, colon.end() + 1 if colon else column, wording.block_label(block), "left"
