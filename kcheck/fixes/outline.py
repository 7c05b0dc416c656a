"""Where a file's statements, logical lines and comments are."""

import ast
import io
import tokenize
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from kcheck.source import parsing

Point = tuple[int, int]
"""A line counted from 1, and a character in it counted from 0."""

_LAYOUT = (tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


class Declined(Exception):
    """An edit cannot be made safely where it was asked for."""


class LogicalLine(NamedTuple):
    """A statement's header, a decorator, or a row of simple statements."""

    first: int
    last: int
    margin: str
    """All that comes before the first token."""
    keyword: str
    """The first token."""
    opens_block: bool

    @property
    def indent(self) -> str:
        return self.margin.rpartition("\f")[2]


def parse(text: str) -> ast.Module | None:
    try:
        return parsing.parse(text)
    except parsing.Refusal:
        return None


def blocks(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements directly inside a statement."""
    for clause in (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        yield clause.body
    for field in ("body", "orelse", "finalbody"):
        if block := getattr(statement, field, None):
            yield block


class Outline:
    """Raises `Declined` for text that is not Python."""

    def __init__(self, text: str) -> None:
        tree = parse(text)
        if tree is None:
            raise Declined
        self.tree = tree
        self.lines = text.split("\n")
        self.logical: list[LogicalLine] = []
        self.comments: dict[int, int] = {}
        """The column of each line's comment."""
        self.breaks: set[int] = set()
        """The lines that do not end inside a string or with a backslash."""
        try:
            self._scan(text if text.endswith("\n") else f"{text}\n")
        except (tokenize.TokenError, SyntaxError):
            raise Declined from None

    def _scan(self, text: str) -> None:
        first = last = None
        strings = 0
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            row, column = token.start
            name = tokenize.tok_name[token.type]
            strings += name.endswith("STRING_START") - name.endswith("STRING_END")
            if token.type in (tokenize.NL, tokenize.NEWLINE) and not strings:
                self.breaks.add(row)
            if token.type == tokenize.COMMENT:
                self.comments[row] = column
            elif token.type == tokenize.NEWLINE and first and last:
                start, margin = first.start[0], first.line[: first.start[1]]
                self.logical.append(
                    LogicalLine(start, row, margin, first.string, last.string == ":")
                )
                first = None
            elif token.type not in _LAYOUT:
                first, last = first or token, token

    def line_at(self, number: int) -> LogicalLine:
        index = bisect_right(self.logical, number, key=lambda line: line.first) - 1
        if index < 0 or number > self.logical[index].last:
            raise Declined
        return self.logical[index]

    def text(self, line: LogicalLine) -> str:
        return "\n".join(self.lines[line.first - 1 : line.last])

    def start(self, node: ast.stmt | ast.expr | ast.alias) -> Point:
        return self._point(node.lineno, node.col_offset)

    def end(self, node: ast.stmt | ast.expr) -> Point:
        return self._point(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def top(self, statement: ast.stmt) -> Point:
        """Where a statement starts, counting its decorators."""
        if decorators := getattr(statement, "decorator_list", None):
            return self.line_at(decorators[0].lineno).first, 0
        return self.start(statement)

    def enclosing(self, point: Point) -> list[ast.stmt]:
        """The statements around a point, outermost first."""
        chain: list[ast.stmt] = []
        while inner := self._child(chain[-1] if chain else self.tree, point):
            chain.append(inner)
        if not chain:
            raise Declined
        return chain

    def above_comments(self, line: LogicalLine) -> int:
        """The first line of the comments that sit directly on top of a logical line."""
        number = line.first
        while number > 1 and self.lines[number - 2].startswith(f"{line.indent}#"):
            if number - 1 not in self.comments:
                break
            number -= 1
        # A shebang, a coding declaration or a licence belongs to the file.
        return line.first if number <= 3 and line == self.logical[0] else number

    def _child(self, parent: ast.AST, point: Point) -> ast.stmt | None:
        for block in blocks(parent):
            index = bisect_right(block, point, key=self.top) - 1
            if index >= 0 and point < self.end(block[index]):
                return block[index]
        return None

    def _point(self, line: int, offset: int) -> Point:
        return line, len(self.lines[line - 1].encode()[:offset].decode(errors="ignore"))
