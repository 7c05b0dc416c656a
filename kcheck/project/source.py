"""Source files as text, and positions in them."""

import ast
import io
import tokenize
from functools import cached_property

from kcheck.diagnostics.model import Span


class SourceError(Exception):
    """A file cannot be read, decoded or parsed. `rule` names the diagnostic to report."""

    def __init__(self, message: str, span: Span, rule: str = "syntax-error") -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.rule = rule


class Source:
    """One file. `text` is Python with `\\n` line ends, whatever was saved."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data

    @cached_property
    def text(self) -> str:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(self.data).readline)
        return io.TextIOWrapper(io.BytesIO(self.data), encoding).read()

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def tree(self) -> ast.Module:
        """Raises `SourceError`."""
        try:
            return ast.parse(self.text, self.path)
        except SyntaxError as error:
            line, column = error.lineno or 1, error.offset or 1
            raise SourceError(error.msg, Span(self.path, line, column, line, column)) from None

    def locate(self, line: int, offset: int, end_line: int, end_offset: int) -> Span:
        """Convert `ast` positions (lines of `text`, UTF-8 offsets from 0) to a span."""
        return Span(
            self.path, line, self._column(line, offset), end_line, self._column(end_line, end_offset)
        )

    def _column(self, line: int, offset: int) -> int:
        return len(self.lines[line - 1].encode()[:offset].decode(errors="ignore")) + 1


class Sources:
    """The analyzer's only window on the file system, so that a cache can record what it saw."""

    def __init__(self) -> None:
        self._read: dict[str, Source | None] = {}

    def read(self, path: str) -> Source | None:
        """The file at an absolute path, or None if there is no readable file there."""
        if path not in self._read:
            try:
                with open(path, "rb") as file:
                    self._read[path] = Source(path, file.read())
            except OSError:
                self._read[path] = None
        return self._read[path]
