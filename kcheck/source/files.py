"""Source files as text, and positions in them."""

import ast
import os
import re
import stat
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from weakref import WeakValueDictionary

from kcheck.diagnostics.model import Span
from kcheck.source.notebook import Cell, read_cells
from kcheck.source.parsing import Refusal, decode, parse

MAX_SOURCE_BYTES = 10_000_000
MAX_NOTEBOOK_BYTES = 100_000_000
_BYTES_HELD = 2_000_000
_IMPORTABLE = re.compile(r"(?!\.|__pycache__).*(?:[/\\]|\.(?:py[cdix]?|py\.in|so))", re.DOTALL)


class SourceError(Exception):
    """A file cannot be read, decoded or parsed. `rule` names the diagnostic to report."""

    def __init__(
        self, message: str, span: Span, rule: str = "syntax-error", help: str | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.rule = rule
        self.help = help


class Source:
    """One file. `text` is Python with `\\n` line ends, whatever was saved.

    A notebook's `text` is its code cells one after another, with the magics masked.
    `cells`, `text`, `lines` and `tree` all raise `SourceError`.
    """

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self.is_notebook = _is_notebook(path)
        self.cell_errors: list[SourceError] = []
        """Why cells are missing from `tree`, once that has been read."""
        self.notes: dict[object, object] = {}
        """Answers to questions about the text."""
        self.summary: dict[object, object] = {}
        """Those that are small enough to outlive it."""

    @classmethod
    def from_text(cls, path: str, text: str) -> "Source":
        """An editor's buffer, which is already decoded whatever its coding declaration says."""
        source = cls(path, text.encode(errors="backslashreplace"))
        if not source.is_notebook and len(source.data) <= MAX_SOURCE_BYTES:
            source.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        return source

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """A notebook's Python cells."""
        if not self.is_notebook:
            return ()
        self._refuse_over(len(self.data), MAX_NOTEBOOK_BYTES)
        try:
            return read_cells(self.data)
        except Refusal as refusal:
            raise self._error(refusal) from None

    @cached_property
    def text(self) -> str:
        if self.is_notebook:
            text = "".join(f"{line}\n" for cell in self.cells for line in cell.python)
            self._refuse_over(len(text), MAX_SOURCE_BYTES)
            return text
        self._refuse_over(len(self.data), MAX_SOURCE_BYTES)
        try:
            return decode(self.data)
        except Refusal as refusal:
            raise self._error(refusal) from None

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def tree(self) -> ast.Module:
        text = self.text
        try:
            return parse(self._sound_cells() if self.is_notebook else text)
        except Refusal as refusal:
            raise self._error(refusal) from None

    def locate(self, line: int, offset: int, end_line: int, end_offset: int) -> Span:
        """Convert `ast` positions (lines of `text`, UTF-8 offsets from 0) to a span."""
        column, end_column = self._column(line, offset), self._column(end_line, end_offset)
        if not self.cells:
            return Span(self.path, line, column, end_line, end_column)
        cell = self.cells[bisect_right(self.cells, line, key=lambda cell: cell.start) - 1]
        above = cell.start - 1
        line, end_line = line - above, end_line - above
        column += len(cell.margins[line - 1])
        end_column += len(cell.margins[end_line - 1])
        return Span(self.path, line, column, end_line, end_column, cell.number)

    def in_text(self, span: Span) -> Span:
        """The reverse for a notebook: the span's lines and columns in `text`."""
        cell = self._cell(span)
        if cell is None:
            return span
        column = span.column - len(cell.margins[span.line - 1])
        end_column = span.end_column - len(cell.margins[span.end_line - 1])
        above = cell.start - 1
        return Span(self.path, span.line + above, column, span.end_line + above, end_column)

    def without_broken_cells(self) -> "Source":
        """The same file, with a `text` that leaves out the cells that do not parse."""
        if not self.is_notebook:
            return self
        self._sound_cells()
        broken = {error.span.cell for error in self.cell_errors}
        sound, start = Source(self.path, self.data), 1
        sound.cells = ()
        for cell in self.cells:
            if cell.number not in broken:
                sound.cells += (cell._replace(start=start),)
                start += len(cell.lines)
        return sound

    def line_of(self, span: Span) -> int:
        """The line of `text` on which a span starts."""
        cell = self._cell(span)
        return span.line + (cell.start - 1 if cell else 0)

    def lines_around(self, span: Span) -> list[str] | None:
        """The lines of the span's file or cell as its author sees them, if there are any."""
        try:
            if self.is_notebook:
                cell = self._cell(span)
                return list(cell.lines) if cell else None
            return self.lines
        except SourceError:
            return None

    def _cell(self, span: Span) -> Cell | None:
        return next((cell for cell in self.cells if cell.number == span.cell), None)

    def _column(self, line: int, offset: int) -> int:
        return len(self.lines[line - 1].encode()[:offset].decode(errors="ignore")) + 1

    def _sound_cells(self) -> str:
        """`text` with blank lines in place of each cell that does not parse."""
        parts = []
        self.cell_errors = []
        for cell in self.cells:
            code = "".join(f"{line}\n" for line in cell.python)
            try:
                parse(code)
            except Refusal as refusal:
                refusal.column += len(cell.margins[refusal.line - 1])
                self.cell_errors.append(self._error(refusal, cell.number))
                code = "\n" * len(cell.python)
            parts.append(code)
        return "".join(parts)

    def _refuse_over(self, size: int, limit: int) -> None:
        if size > limit:
            message = f"the file is over the limit of {limit // 1_000_000} MB"
            remedy = "split the file, or list it under `exclude`"
            raise self._error(Refusal(message, rule="limit-exceeded", help=remedy))

    def _error(self, refusal: Refusal, cell: int | None = None) -> SourceError:
        line, column = refusal.line, refusal.column
        span = Span(self.path, line, column, line, column, cell)
        return SourceError(refusal.message, span, refusal.rule, refusal.help)


def _is_notebook(path: str) -> bool:
    return path[-6:].lower() == ".ipynb"


def read_bytes(path: str) -> bytes | None:
    """A regular file's bytes, cut one past its size limit; None if it cannot be read."""
    limit = MAX_NOTEBOOK_BYTES if _is_notebook(path) else MAX_SOURCE_BYTES
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return None
        with open(path, "rb") as file:
            return file.read(limit + 1 if status.st_size > limit else -1)
    except (OSError, ValueError):
        return None


class Sources:
    """The analyzer's only window on the file system, so that a cache can record what it saw.

    Each path is read once, so a run sees one version of it. `overlays` stand in for the disk:
    bytes as they would be saved, or an editor's text.
    """

    def __init__(self, overlays: Mapping[str, bytes | str] | None = None) -> None:
        self.overlays = dict(overlays or {})
        self._data: dict[str, bytes | None] = {}
        self._summaries: dict[str, dict[object, object]] = {}
        self._held: dict[str, Source] = {}
        self._held_bytes = 0
        self._alive = WeakValueDictionary[str, Source]()

    def read(self, path: str) -> Source | None:
        """The file at an absolute path, or None if there is no readable file there."""
        if source := self._held.get(path):
            return source
        source = self._alive.get(path)
        if source is None:
            overlay = self.overlays.get(path)
            if isinstance(overlay, str):
                source = Source.from_text(path, overlay)
            elif (data := self.data(path)) is not None:
                source = Source(path, data)
            else:
                return None
            source.summary = self._summaries.setdefault(path, {})
            self._alive[path] = source
        while self._held_bytes > _BYTES_HELD:  # A search may pass through every file.
            self._held_bytes -= len(self._held.pop(next(iter(self._held))).data)
        self._held[path] = source
        self._held_bytes += len(source.data)
        return source

    def data(self, path: str) -> bytes | None:
        """A file's bytes. A path that ends in a separator gives the folder's `entries`."""
        if path not in self._data and path.endswith(os.sep):
            self._data[path] = os.fsencode("\0".join(self._list(path)))
        elif path not in self._data:
            overlay = self.overlays.get(path)
            if isinstance(overlay, str):
                overlay = overlay.encode(errors="backslashreplace")
            self._data[path] = read_bytes(path) if overlay is None else overlay
        return self._data[path]

    def entries(self, folder: str) -> list[str]:
        """What could be imported from a folder. The names of folders end in a separator."""
        listing = self.data(os.path.join(folder, ""))
        return os.fsdecode(listing).split("\0") if listing else []

    def _list(self, folder: str) -> list[str]:
        names = {path[len(folder) :] for path in self.overlays if path.startswith(folder)}
        names = {"".join(name.partition(os.sep)[:2]) for name in names}
        with suppress(OSError, ValueError), os.scandir(folder) as found:
            names.update(entry.name + os.sep * entry.is_dir() for entry in found)
        return sorted(filter(_IMPORTABLE.fullmatch, names))

    def lines(self, span: Span) -> list[str] | None:
        """The lines of the span's file or cell, for a renderer."""
        source = self.read(span.path)
        return source.lines_around(span) if source else None

    def release(self) -> None:
        """Let go of the text and tree of every file that nothing else refers to."""
        self._held.clear()
        self._held_bytes = 0
