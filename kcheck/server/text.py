"""One version of a file: positions in it as an editor counts them, and its lines in the next."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property

from kcheck.diagnostics.model import Span

Place = tuple[int, int]
"""A line and a column, as in a `Span`."""

_LINE_END = re.compile(r"\r\n|\r|\n")
"""Python and the protocol agree on these. `str.splitlines` knows more."""
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_BOM = "\ufeff"


class Text:
    def __init__(self, content: str) -> None:
        self.content = content

    @cached_property
    def lines(self) -> list[str]:
        return _LINE_END.split(self.content)

    @property
    def newline(self) -> str:
        match = _LINE_END.search(self.content)
        return match[0] if match else "\n"

    @property
    def python(self) -> str:
        """As the analysis reads it."""
        return "\n".join(self.lines).removeprefix(_BOM)

    def position(self, line: int, column: int, encoding: str) -> tuple[int, int]:
        """The editor's line and character, from 0, for kcheck's line and column, from 1."""
        if line > len(self.lines):
            line, column = len(self.lines), len(self.lines[-1]) + 1
        row = max(line, 1) - 1
        before = self.lines[row][: max(column, 1) - 1 + self._unseen(row)]
        return row, _units(before, encoding)

    def place(self, row: int, character: int, encoding: str) -> Place:
        """The reverse of `position`. Half a character counts as its start."""
        text, column = self.lines[row] if row < len(self.lines) else "", 0
        while column < len(text) and (character := character - _units(text[column], encoding)) >= 0:
            column += 1
        return row + 1, column + 1 - self._unseen(row)

    def _unseen(self, row: int) -> int:
        return row == 0 and self.content.startswith(_BOM)

    def replacements(self, python: str) -> Iterator[tuple[Place, Place, str]]:
        """The narrowest edits that turn `self.python` into `python`, so that a cursor stays put."""
        old, new = _with_ends(self.python), _with_ends(python)
        done = made = 0
        for start, new_start, size in _common(old, new):
            before, after = "".join(old[done:start]), "".join(new[made:new_start])
            if before != after:
                head, tail = _shared_ends(before, after)
                first, last = (_past(done + 1, before[:n]) for n in (head, len(before) - tail))
                yield first, last, after[head : len(after) - tail].replace("\n", self.newline)
            done, made = start + size, new_start + size


class Moves:
    """Where the lines that an edit left alone have gone."""

    def __init__(self, old: Text, new: Text) -> None:
        self._runs = _common(old.lines, new.lines)

    def line(self, line: int) -> int | None:
        for start, new_start, size in self._runs:
            if start < line <= start + size:
                return line - start + new_start
        return None

    def span(self, span: Span) -> Span | None:
        line, end_line = self.line(span.line), self.line(span.end_line)
        return span._replace(line=line, end_line=end_line) if line and end_line else None


def _units(text: str, encoding: str) -> int:
    codec, size = _CODECS[encoding]
    return len(text.encode(codec, "surrogatepass")) // size


def _with_ends(python: str) -> list[str]:
    *lines, last = python.split("\n")
    return [*(f"{line}\n" for line in lines), last]


def _past(line: int, text: str) -> Place:
    """Where `text` ends if it starts a line."""
    return line + text.count("\n"), len(text) - text.rfind("\n")


def _shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    most = min(len(old), len(new))
    head = next((n for n in range(most) if old[n] != new[n]), most)
    return head, next((n for n in range(most - head) if old[-1 - n] != new[-1 - n]), most - head)


def _common(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    """The runs of equal lines: the start of each in `old` and in `new`, and its length."""
    head, tail = _shared_ends(old, new)
    old_end, new_end = len(old) - tail, len(new) - tail
    middle = SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_matching_blocks()
    inner = [(head + a, head + b, size) for a, b, size in middle[:-1]]
    return [(0, 0, head), *inner, (old_end, new_end, tail)]
