"""The imported text of live code, for the analyzer and for the excerpts in a report."""

from __future__ import annotations

from collections.abc import Sequence
from types import FunctionType, ModuleType

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.diagnostics.render.report import disk_lines
from kcheck.gate.live.program import ImportedText, globals_of
from kcheck.guard import reads, snapshots, text
from kcheck.guard.adapters import cute
from kcheck.runner.suppressions import Suppressions, read_suppressions
from kcheck.source.files import Source


class Texts:
    """Remembers each text that it gives out, since the disk may hold another by now."""

    def __init__(self) -> None:
        self.sources: dict[str, str] = {}
        self._disk = disk_lines()

    def find(self, live: FunctionType | ModuleType) -> ImportedText | None:
        if isinstance(live, ModuleType):
            path = globals_of(live).get("__file__")
            found = (snapshots.newest(path) or text.read(path)) if isinstance(path, str) else None
            return ImportedText(found.path, found.source) if found else None
        if not any(snapshots.candidates(live.__code__)):  # generated code: spare it the search
            return None
        cute.adopt(live)
        origin = reads.origin_of(live)
        if origin is None or origin.text is None:
            return None
        self.sources[origin.path] = origin.text.source
        return ImportedText(origin.path, self.sources[origin.path], origin.line)

    def lines(self, span: Span) -> Sequence[str] | None:
        source = self.sources.get(span.path)
        return self._disk(span) if source is None else source.split("\n")

    def is_suppressed(self, found: Diagnostic) -> bool:
        source = Source.from_text(found.path, "\n".join(self.lines(found.span) or ()))
        return bool(Suppressions(read_suppressions(source)).covering(found.span, found.rule))
