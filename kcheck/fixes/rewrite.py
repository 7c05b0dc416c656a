"""Changes inside one logical line, made on libcst's tree.

libcst is some thirty times as slow as `ast`, so it is given only the lines that change.
"""

import ast
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from kcheck.fixes.imports import without
from kcheck.fixes.outline import Declined, LogicalLine, Outline, Point, parse
from kcheck.fixes.replace import ORIGINAL, Replace, Replacement, parse_template

_MAX_DEPTH = 100
"""libcst recurses once per level, in native code too."""
_BEFORE = {
    "elif": "if _: pass\n",
    "else": "if _: pass\n",
    "except": "try: pass\n",
    "finally": "try: pass\n",
}
_AFTER = {"@": "def _(): pass\n", "try": "finally: pass\n"}


class Change(NamedTuple):
    """`replace` the text from `start` to `end`, insert beside the simple statement there, or `drop`
    the name `code` from the import there.
    """

    action: str
    start: Point
    end: Point
    code: str


class Rewriter:
    """A logical line, set in just enough context to be a module."""

    def __init__(self, outline: Outline, line: LogicalLine) -> None:
        self._line = line
        text = outline.text(line).removeprefix(line.margin) + "\n"
        body = " pass\n" if line.opens_block else ""
        for self._before, self._after in (
            (_BEFORE.get(line.keyword, ""), body + _AFTER.get(line.keyword, "")),
            ("", " case _: pass\n"),
            ("match _:\n ", body and f" {body}"),
        ):
            source = self._before + text + self._after
            if tree := parse(source):
                break
        if tree is None or _depth(tree) > _MAX_DEPTH:
            raise Declined
        try:
            self._module = cst.parse_module(source)
        except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
            raise Declined from None
        if self._module.code != source:
            raise Declined
        self._nodes: dict[tuple[Point, Point], list[cst.CSTNode]] = {}
        self._index()
        self._plan = cache(self._choose)

    def rewritten(self, changes: Sequence[Change]) -> str:
        """The line with all `changes` made. Raises `Declined`."""
        try:
            plan = dict(self._plan(change) for change in changes if change.action == "replace")
            dropped: dict[cst.CSTNode, set[str]] = {}
            for drop in (change for change in changes if change.action == "drop"):
                dropped.setdefault(self._statement(drop), set()).add(drop.code)
            plan |= {node: Replacement(without(node, names)) for node, names in dropped.items()}
            inserts = [change for change in changes if change.action.startswith("insert")]
            source = self._module.visit(Replace(plan)).code
            if parse(source) is None:
                raise Declined
            if inserts:
                return self._line.margin + self._spread(plan, inserts)
        except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
            raise Declined from None
        return self._line.margin + self._bare(source)

    def _bare(self, source: str) -> str:
        return source.removeprefix(self._before).removesuffix(f"\n{self._after}")

    def _index(self) -> None:
        wrapper = MetadataWrapper(self._module, unsafe_skip_copy=True)
        positions = wrapper.resolve(PositionProvider)
        row = self._before.count("\n") + 1
        shift = len(self._line.margin) - len(self._before.rpartition("\n")[2])

        def point(line: int, column: int) -> Point:
            return line - row + self._line.first, column + (shift if line == row else 0)

        # Children come before their parents.
        for node, place in positions.items():
            opening, closing = (
                (node.lpar, node.rpar) if isinstance(node, cst.BaseExpression) else ((), ())
            )
            starts = [place.start, *(positions[each].start for each in opening)]
            ends = [place.end, *(positions[each].end for each in closing)]
            # `ast` counts the brackets of a tuple or a generator as part of it.
            pairs = [(starts[0], ends[0]), *zip(starts[1:], reversed(ends[1:]), strict=False)]
            for start, end in pairs:
                key = point(start.line, start.column), point(end.line, end.column)
                self._nodes.setdefault(key, []).append(node)

    def _statement(self, change: Change) -> cst.BaseSmallStatement:
        for node in self._nodes.get((change.start, change.end), ()):
            if isinstance(node, cst.BaseSmallStatement):
                return node
        raise Declined

    def _choose(self, change: Change) -> tuple[cst.CSTNode, Replacement]:
        """The innermost node at the change's place that its code can stand in for."""
        for node in self._nodes.get((change.start, change.end), ()):
            if isinstance(node, cst.BaseExpression | cst.Arg | cst.BaseSmallStatement):
                with suppress(Declined, cst.ParserSyntaxError):
                    return node, self._replacement(node, change.code)
        raise Declined

    def _replacement(self, node: cst.CSTNode, code: str) -> Replacement:
        """`code` with the fewest brackets that keep its meaning and that of the text it quotes."""
        if not isinstance(node, cst.BaseExpression):
            separator = "comma" if isinstance(node, cst.Arg) else "semicolon"
            bare = node.with_changes(**{separator: cst.MaybeSentinel.DEFAULT})
            code = code.replace(ORIGINAL, self._module.code_for_node(bare).rstrip())
        template = parse_template(node, code)
        choices = [
            Replacement(template, inner, outer)
            for outer in (False, True)
            for inner in (False, True)
        ]
        meaning = cache(partial(self._meaning, node))
        # Where brackets are not allowed, as after a dot, they are not needed either.
        wanted = next(filter(None, map(meaning, reversed(choices))), None)
        if wanted is None:
            raise Declined
        return next(choice for choice in choices if meaning(choice) == wanted)

    def _meaning(self, node: cst.CSTNode, replacement: Replacement) -> str | None:
        try:
            tree = parse(self._module.visit(Replace({node: replacement})).code)
        except cst.CSTValidationError:
            return None
        return ast.dump(tree) if tree else None

    def _spread(self, plan: Mapping[cst.CSTNode, Replacement], inserts: list[Change]) -> str:
        """Give each statement of `if a: b; c` a line, so that others can go between them."""
        beside: dict[tuple[cst.CSTNode, str], list[str]] = {}
        for change in inserts:
            node = self._statement(change)
            beside.setdefault((node, change.action), []).append(change.code)
        row = next(
            each
            for nodes in self._nodes.values()
            for each in nodes
            if isinstance(each, cst.SimpleStatementLine | cst.SimpleStatementSuite)
            and node in each.body
        )
        indent = self._line.indent
        lines = []
        if isinstance(row, cst.SimpleStatementSuite):
            empty = Replacement(cst.SimpleStatementSuite([], cst.SimpleWhitespace("")))
            header = self._bare(self._module.visit(Replace({**plan, row: empty})).code)
            lines.append(header.removesuffix("pass"))
            indent += "\t" if "\t" in indent else "    "
        # The comment may be a suppression, so it stays with the statement that was being fixed.
        comment = self._module.code_for_node(row.trailing_whitespace).rstrip("\n")
        for statement in row.body:
            new = statement.visit(Replace(plan))
            assert isinstance(new, cst.BaseSmallStatement)
            code = self._module.code_for_node(new.with_changes(semicolon=cst.MaybeSentinel.DEFAULT))
            lines += _indented(beside.get((statement, "insert-before"), ()), indent)
            lines.append(indent + code + (comment if statement is node else ""))
            lines += _indented(beside.get((statement, "insert-after"), ()), indent)
        return "\n".join(lines).lstrip()


def indented(code: str, indent: str) -> list[str]:
    """The lines of new statements, which nest by four spaces, in a block with this indent."""
    lines = []
    for line in code.strip("\n").split("\n"):
        levels = (len(line) - len(line.lstrip(" "))) // 4 if "\t" in indent else 0
        lines.append(line and indent + line.replace("    ", "\t", levels))
    return lines


def _indented(codes: Iterable[str], indent: str) -> list[str]:
    return [line for code in codes for line in indented(code, indent)]


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level:
        depth, level = depth + 1, [child for node in level for child in ast.iter_child_nodes(node)]
    return depth
