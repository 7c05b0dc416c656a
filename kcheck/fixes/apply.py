"""Choosing the fixes that can be made together, and making them."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import product
from typing import NamedTuple

from kcheck.diagnostics.model import Edit, Fix
from kcheck.fixes.outline import Declined, LogicalLine, Outline, Point, blocks, parse
from kcheck.fixes.replace import ORIGINAL
from kcheck.fixes.rewrite import Change, Rewriter, indented
from kcheck.fixes.spelling import NewImport, Speller
from kcheck.source.files import Source

_PLACEHOLDER = re.compile(r"\$0|\$\{([\w.]+)\}")


class _Insert(NamedTuple):
    """Whole lines that go above line `above`."""

    above: int
    order: tuple[int, int]
    """Among the insertions there: the ends of blocks, innermost first, then what opens the next."""
    text: str


class _Remove(NamedTuple):
    line: LogicalLine


_Step = Change | _Insert | _Remove


def apply_fixes(text: str, fixes: Iterable[Fix]) -> tuple[str, list[Fix]]:
    """`text`, which has `\\n` line ends, with fixes made, and the fixes that were.

    A fix is made whole or not at all. One that overlaps an earlier fix is left for the next
    round, and an edit that several fixes share is made once.
    """
    try:
        return _apply(Outline(text), list(fixes))
    except Declined:
        return text, []


def in_text(source: Source, fix: Fix) -> Fix:
    """`fix` with lines counted in `source.text`, which for a notebook joins the cells."""
    edits = (edit._replace(span=source.in_text(edit.span)) for edit in fix.edits)
    return fix._replace(edits=tuple(edits))


def _apply(outline: Outline, fixes: list[Fix]) -> tuple[str, list[Fix]]:
    draft = _Draft(outline)
    applied = [fix for fix in fixes if draft.add(fix)]
    text = draft.text()
    if not applied or parse(text):
        return text, applied
    # Each line was checked, but not the whole. Leave out the fix that is to blame.
    middle = len(applied) // 2
    for half in (applied[:middle], applied[middle:]) if middle else ():
        if (result := _apply(outline, half))[1]:
            return result
    return "\n".join(outline.lines), []


class _Draft:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._speller = Speller(outline)
        self._rewriters: dict[LogicalLine, Rewriter] = {}
        self._changes: dict[LogicalLine, list[Change]] = {}
        self._rewritten: dict[LogicalLine, str | None] = {}
        self._inserts: dict[_Insert, None] = {}

    def add(self, fix: Fix) -> bool:
        try:
            self._add(dict.fromkeys(step for edit in fix.edits for step in self._steps(edit)))
        except Declined:
            return False
        return True

    def text(self) -> str:
        above: dict[int, list[str]] = {}
        for insert in sorted(self._inserts, key=lambda insert: insert.order):
            above.setdefault(insert.above, []).append(insert.text)
        lines: list[str | None] = [*self._outline.lines, None]
        for line, text in self._rewritten.items():
            lines[line.first - 1 : line.last] = [text, *[None] * (line.last - line.first)]
        return "\n".join(
            text
            for number, line in enumerate(lines, 1)
            for text in (*above.get(number, ()), line)
            if text is not None
        )

    def _add(self, steps: Collection[_Step]) -> None:
        changes: dict[LogicalLine, list[Change]] = {}
        for step in steps:
            if isinstance(step, Change):
                changes.setdefault(self._outline.line_at(step.start[0]), []).append(step)
        inserts = [step for step in steps if isinstance(step, _Insert)]
        removed = [step.line for step in steps if isinstance(step, _Remove)]
        if any(line in changes or line in self._changes for line in removed):
            raise Declined

        rewritten = {}
        for line, own in changes.items():
            earlier = self._changes.get(line, [])
            new = [change for change in own if change not in earlier]
            foreign = [change for change in earlier if change not in own]
            if self._rewritten.get(line, "") is None or any(
                _overlap(*pair) for pair in product(new, foreign)
            ):
                raise Declined
            if line not in self._rewriters:
                self._rewriters[line] = Rewriter(self._outline, line)
            changes[line] = [*earlier, *new]
            rewritten[line] = self._rewriters[line].rewritten(changes[line])
        if not (inserts or removed) and all(
            text == self._outline.text(line) for line, text in rewritten.items()
        ):
            raise Declined

        self._changes.update(changes)
        self._rewritten.update({**rewritten, **dict.fromkeys(removed)})
        self._inserts.update(dict.fromkeys(inserts))

    def _steps(self, edit: Edit) -> Iterator[_Step]:
        span = edit.span
        start, end = (span.line, span.column - 1), (span.end_line, span.end_column - 1)
        statement = self._outline.enclosing(start)[-1]
        imports = []

        def expand(match: re.Match[str]) -> str:
            if match[1] is None:
                return ORIGINAL if edit.action == "replace" else self._between(start, end)
            spelling, new_import = self._speller.spell(match[1], start)
            imports.append(new_import)
            return spelling

        code = _PLACEHOLDER.sub(expand, edit.code)
        yield from map(self._import, filter(None, imports))
        if edit.action == "replace":
            yield Change(edit.action, start, end, code)
        elif edit.action == "decorate":
            yield self._decorate(statement, code)
        elif edit.action == "reimport":
            yield from self._reimport(statement, start, code)
        elif edit.action == "sink":
            yield from self._sink(statement, start)
        else:
            yield self._insert(edit.action, statement, code)

    def _between(self, start: Point, end: Point) -> str:
        if start[0] != end[0]:
            raise Declined
        return self._outline.lines[start[0] - 1][start[1] : end[1]]

    def _insert(self, action: str, statement: ast.stmt, code: str) -> _Step:
        outline = self._outline
        start, end = outline.top(statement), outline.end(statement)
        line = outline.line_at(start[0])
        compound = any(blocks(statement))
        # There is no place beside an `elif` that runs only when it does.
        if parse(code) is None or (compound and line.keyword == "elif"):
            raise Declined
        last = outline.line_at(end[0])
        leads = start <= (line.first, len(line.margin))
        closes = not outline.lines[end[0] - 1][end[1] :].partition("#")[0].strip(" \t\f;")
        if not compound and not (leads and closes):
            return Change(action, start, end, code)
        text = "\n".join(indented(code, line.indent))
        if action == "insert-before":
            return _Insert(outline.above_comments(line), (1, 0), text)
        return _Insert(last.last + 1, (0, -len(line.indent)), text)

    def _import(self, new: NewImport) -> _Step:
        if new.after is not None:
            return self._insert("insert-after", new.after, new.code)
        return _Insert(self._outline.above_comments(self._outline.logical[0]), (0, 0), new.code)

    def _reimport(self, statement: ast.stmt, point: Point, dotted: str) -> Iterator[_Step]:
        outline = self._outline
        if not isinstance(statement, ast.ImportFrom):
            raise Declined
        alias = next((each for each in statement.names if outline.start(each) == point), None)
        if alias is None:
            raise Declined
        module, _, name = dotted.rpartition(".")
        local = alias.asname or alias.name
        code = f"from {module} import {name}" + f" as {local}" * (local != name)
        start, end = outline.start(statement), outline.end(statement)
        line = outline.line_at(start[0])
        if len(statement.names) > 1:
            yield Change("drop", start, end, local)
            if dotted:
                yield self._insert("insert-after", statement, code)
        elif dotted:
            yield Change("replace", start, end, code)
        elif not line.margin and outline.text(line).rstrip() == self._source_of(start, end):
            yield _Remove(line)
        else:  # it may be all that its block holds
            yield Change("replace", start, end, "pass")

    def _source_of(self, start: Point, end: Point) -> str:
        lines = self._outline.lines[start[0] - 1 : end[0]]
        return "\n".join([*lines[:-1], lines[-1][: end[1]]])[start[1] :]

    def _decorate(self, statement: ast.stmt, code: str) -> _Insert:
        if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            raise Declined
        code = code.removeprefix("@")
        if code in map(ast.unparse, statement.decorator_list):
            raise Declined
        header = self._outline.line_at(statement.lineno)
        return _Insert(header.first, (3, 0), f"{header.indent}@{code}")

    def _sink(self, statement: ast.stmt, point: Point) -> Iterator[_Step]:
        line = self._outline.line_at(point[0])
        outer = getattr(statement, "decorator_list", [])[:-1]
        if line not in (self._outline.line_at(decorator.lineno) for decorator in outer):
            raise Declined
        yield _Remove(line)
        yield _Insert(statement.lineno, (2, 0), self._outline.text(line))


def _overlap(one: Change, other: Change) -> bool:
    return (
        one.action == other.action == "replace" and one.start < other.end and other.start < one.end
    )
