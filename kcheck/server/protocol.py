"""Findings and staging in the protocol's terms."""

import os
from collections.abc import Callable, Iterator, Mapping

from lsprotocol import types

from kcheck.diagnostics.model import Diagnostic, Label, Span
from kcheck.reveal import wording
from kcheck.reveal.model import Block, Name
from kcheck.server.session import Revealed
from kcheck.server.text import Moves, Text

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}
_MAX_HINT = 48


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
        """After each name that is bound, and after the header of each block."""
        staging, moves = revealed.staging, Moves(revealed.text, self.texts[self.path])
        labels = [
            (name.span, f": {label}", types.InlayHintKind.Type)
            for name in staging.names
            if name.binds and name.text not in ("_", "self", "cls")
            if (label := wording.label(name.readings)) != "unknown"
        ]
        blocks = [(block.header, wording.block_label(block), None) for block in staging.blocks]
        for span, label, kind in (*labels, *blocks):
            line = moves.line(span.end_line)
            if line is None or not shown.start.line < line <= shown.end.line + 1:
                continue
            column = span.end_column
            if kind is None:
                column += _past_colon(self.texts[self.path].lines[line - 1][column - 1 :])
            position = self.position(self.path, line, column)
            if shown.start <= position <= shown.end:
                cut = len(label) > _MAX_HINT
                yield types.InlayHint(
                    position,
                    label[: _MAX_HINT - 3] + "..." if cut else label,
                    kind,
                    tooltip=label.removeprefix(": ") if cut else None,
                    padding_left=kind is None,
                )


def _past_colon(rest: str) -> int:
    closed = rest.lstrip(") \t")
    return len(rest) - len(closed) + 1 if closed.startswith(":") else 0
