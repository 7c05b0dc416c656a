"""`# kcheck: ignore[rule]` comments: what each covers, and which are never used."""

import ast
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.runner.encoding import decode_span
from kcheck.settings.errors import unknown
from kcheck.source.files import Source, SourceError

MARK = b"kcheck"
_COMMENT = r"#\s*kcheck\s*:\s*(file-)?ignore(?:\s*\[([^]#]*)\]|(?![\w-]|\s*\[))"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_CLAUSES = (ast.stmt, ast.ExceptHandler, ast.match_case)
_EVERYTHING = (0, 2**31)


class Suppression(NamedTuple):
    """One rule of one comment."""

    rule: str
    """Empty for a comment that names none, which covers them all."""
    span: Span
    first: int
    last: int
    """The lines covered, counted as in `span`; `_EVERYTHING` for the whole file."""

    def names(self, rule: str) -> bool:
        return self.rule == rule or (not self.rule and rule != "unused-suppression")

    def unused(self, rules: Collection[str]) -> Diagnostic:
        if self.rule and self.rule not in rules:
            message = str(unknown("rule", self.rule, rules, "`kcheck explain` lists the rules"))
            return Diagnostic("unused-suppression", "warning", message, self.span)
        what = f"no `{self.rule}`" if self.rule else "nothing"
        message = f"there is {what} to suppress here"
        return Diagnostic("unused-suppression", "warning", message, self.span, help="remove it")


class Suppressions:
    """The comments of one file, by the lines that they cover."""

    def __init__(self, comments: Sequence[Suppression] = ()) -> None:
        self.comments = comments
        self._everywhere = [one for one in comments if (one.first, one.last) == _EVERYTHING]
        self._by_line = defaultdict[tuple[int | None, int], list[Suppression]](list)
        for one in comments:
            if (one.first, one.last) != _EVERYTHING:
                for line in range(one.first, one.last + 1):
                    self._by_line[one.span.cell, line].append(one)

    def covering(self, span: Span, rule: str) -> list[Suppression]:
        near = (*self._everywhere, *self._by_line.get((span.cell, span.line), ()))
        return [one for one in near if one.names(rule)]


def decode(value: Any) -> list[Suppression]:
    return [
        Suppression(str(rule), decode_span(span), int(first), int(last))
        for rule, span, first, last in value
    ]


def read_suppressions(source: Source) -> list[Suppression]:
    try:
        lines = source.lines
    except SourceError:
        return []
    comments = [
        (number, match)
        for number, line in enumerate(lines, 1)
        if "kcheck" in line
        for match in re.finditer(_COMMENT, line)
    ]
    try:
        tree = _Statements(source.tree) if comments else None
    except SourceError:
        tree = None
    return [found for comment in comments for found in _read_comment(source, tree, *comment)]


def _read_comment(
    source: Source, tree: "_Statements | None", line: int, match: re.Match[str]
) -> Iterator[Suppression]:
    def offset(index: int) -> int:
        return len(match.string[:index].encode())

    if tree and _in_string(tree, source.lines, line, match.start()):
        return
    whole = source.locate(line, offset(match.start()), line, offset(match.end()))
    subject = _subject(source.lines, line)
    if match[1] or not any(map(_is_code, islice(source.lines, line))):
        first, last = _EVERYTHING
    else:
        first, last = _extent(tree, subject) if tree else (subject, subject)
        first, last = (n - line + whole.line for n in (min(first, line), max(last, line)))
    if match[2] is None:
        yield Suppression("", whole, first, last)
    for name in re.finditer(r"[^\s,]+", match[2] or ""):
        start, end = (offset(match.start(2) + index) for index in name.span())
        yield Suppression(name[0], source.locate(line, start, line, end), first, last)


def _is_code(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _subject(lines: list[str], line: int) -> int:
    """The line that a comment is about: its own, or the next with code."""
    return next((n for n in range(line, len(lines) + 1) if _is_code(lines[n - 1])), line)


def _first_line(node: Any) -> int:
    if isinstance(node, ast.match_case):
        return node.pattern.lineno
    decorators = getattr(node, "decorator_list", None)
    return int((decorators[0] if decorators else node).lineno)


def _last_line(node: Any) -> int:
    last: Any = node.body[-1] if isinstance(node, ast.match_case) else node
    return int(last.end_lineno)


class _Statements:
    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._inside = cache(_clauses)

    def around(self, line: int) -> list[Any]:
        """Outermost first."""
        chain: list[Any] = [self._tree]
        while True:
            inner = self._inside(chain[-1])
            index = bisect_right(inner, line, key=_first_line) - 1
            if index < 0 or _last_line(inner[index]) < line:
                return chain[1:]
            chain.append(inner[index])


def _clauses(node: ast.AST) -> list[Any]:
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, _CLAUSES)]


def _extent(tree: _Statements, line: int) -> tuple[int, int]:
    """A simple statement, a whole function or class, or the header of any other block."""
    for node in tree.around(line):
        body = node.cases if isinstance(node, ast.Match) else getattr(node, "body", None)
        if not body:
            return _first_line(node), _last_line(node)
        header_end = max(_first_line(body[0]) - 1, _first_line(node))
        if line <= header_end:
            whole = isinstance(node, _DEFINITIONS)
            return _first_line(node), _last_line(node) if whole else header_end
    return line, line


def _in_string(tree: _Statements, lines: list[str], line: int, index: int) -> bool:
    """Tokenizing a whole file is slow, so this starts at the statement around the line."""
    import tokenize

    first, _ = _extent(tree, line)
    feed = iter([f"{text}\n" for text in lines[first - 1 : line]])
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(feed.__next__):
            if token.type == tokenize.COMMENT and token.start[0] == line - first + 1:
                return token.start[1] > index
    return True
