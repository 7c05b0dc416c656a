"""Changes inside one logical line, made on libcst's tree.

libcst is some thirty times as slow as `ast`, so it is given only the lines that change.
"""

import ast
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from kcheck.fixes.outline import Declined, LogicalLine, Outline, Point, parse

ORIGINAL = "_kcheck_original_"
"""The name that stands for the replaced text in a replacement."""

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
    """`replace` the text from `start` to `end`, or insert beside the simple statement there."""

    action: str
    start: Point
    end: Point
    code: str


class _Replacement(NamedTuple):
    template: cst.CSTNode
    inner_brackets: bool = False
    outer_brackets: bool = False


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
            inserts = [change for change in changes if change.action != "replace"]
            source = self._module.visit(_Replace(plan)).code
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

    def _find(self, change: Change, kinds: tuple[type, ...]) -> cst.CSTNode:
        for node in self._nodes.get((change.start, change.end), ()):
            if isinstance(node, kinds):
                return node
        raise Declined

    def _choose(self, change: Change) -> tuple[cst.CSTNode, _Replacement]:
        """The node to replace and its replacement, with the fewest brackets that mean the same."""
        node = self._find(change, (cst.BaseExpression, cst.Arg, cst.BaseSmallStatement))
        template = _template(node, change.code)
        choices = [
            _Replacement(template, inner, outer)
            for outer in (False, True)
            for inner in (False, True)
        ]
        meaning = cache(partial(self._meaning, node))
        # Where brackets are not allowed, as after a dot, they are not needed either.
        wanted = next(filter(None, map(meaning, reversed(choices))), None)
        if wanted is None:
            raise Declined
        return node, next(choice for choice in choices if meaning(choice) == wanted)

    def _meaning(self, node: cst.CSTNode, replacement: _Replacement) -> str | None:
        try:
            tree = parse(self._module.visit(_Replace({node: replacement})).code)
        except cst.CSTValidationError:
            return None
        return ast.dump(tree) if tree else None

    def _spread(self, plan: Mapping[cst.CSTNode, _Replacement], inserts: list[Change]) -> str:
        """Give each statement of `if a: b; c` a line, so that others can go between them."""
        beside: dict[tuple[cst.CSTNode, str], list[str]] = {}
        for change in inserts:
            node = self._find(change, (cst.BaseSmallStatement,))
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
            empty = _Replacement(cst.SimpleStatementSuite([], cst.SimpleWhitespace("")))
            header = self._bare(self._module.visit(_Replace({**plan, row: empty})).code)
            lines.append(header.removesuffix("pass"))
            indent += "\t" if "\t" in indent else "    "
        # The comment may be a suppression, so it stays with the statement that was being fixed.
        comment = self._module.code_for_node(row.trailing_whitespace).rstrip("\n")
        for statement in row.body:
            new = statement.visit(_Replace(plan))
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


def _template(node: cst.CSTNode, code: str) -> cst.CSTNode:
    if isinstance(node, cst.BaseExpression):
        return cst.parse_expression(code)
    if isinstance(node, cst.Arg):
        call = cst.parse_expression(f"_({code})")
        if isinstance(call, cst.Call) and len(call.args) == 1:
            return call.args[0]
    else:
        row = cst.parse_statement(code)
        if isinstance(row, cst.SimpleStatementLine) and len(row.body) == 1:
            return row.body[0]
    raise Declined


def _bracketed(node: cst.CSTNode, wanted: bool) -> cst.CSTNode:
    if wanted and isinstance(node, cst.BaseExpression) and not node.lpar:
        return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    return node


class _Replace(cst.CSTTransformer):
    def __init__(self, plan: Mapping[cst.CSTNode, _Replacement]) -> None:
        self._plan = plan

    def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> cst.CSTNode:  # type: ignore[override]
        if original_node not in self._plan:
            return updated_node
        template, inner_brackets, outer_brackets = self._plan[original_node]
        old = updated_node
        # What surrounds the node in the source surrounds its replacement.
        kept: dict[str, object] = {}
        if isinstance(old, cst.Arg):
            kept = {"comma": old.comma, "whitespace_after_arg": old.whitespace_after_arg}
        elif isinstance(old, cst.BaseSmallStatement):
            kept = {"semicolon": old.semicolon}
        elif isinstance(old, cst.BaseExpression) and old.lpar and not _owns_brackets(old):
            kept = {"lpar": old.lpar, "rpar": old.rpar}
            if not outer_brackets and _spans_lines(old) and _wraps_original(template):
                return _called(template, old)
            old = old.with_changes(lpar=(), rpar=())
        elif isinstance(old, cst.Tuple) and not old.lpar:
            inner_brackets = True
        new = template.visit(_Substitute(_bracketed(old, inner_brackets)))
        assert isinstance(new, cst.CSTNode)
        if "lpar" in kept and isinstance(new, cst.BaseExpression):
            assert isinstance(updated_node, cst.BaseExpression)
            kept = {
                "lpar": [*updated_node.lpar, *new.lpar],
                "rpar": [*new.rpar, *updated_node.rpar],
            }
        return _bracketed(new.with_changes(**kept), outer_brackets)


def _owns_brackets(node: cst.BaseExpression) -> bool:
    return isinstance(node, cst.Tuple | cst.GeneratorExp | cst.Yield)


def _spans_lines(node: cst.BaseExpression) -> bool:
    return len(node.lpar) == 1 and "\n" in cst.Module([]).code_for_node(node)


def _wraps_original(template: cst.CSTNode) -> bool:
    return (
        isinstance(template, cst.Call)
        and cst.Module([]).code_for_node(template).partition("(")[2] == f"{ORIGINAL})"
        and cst.Module([]).code_for_node(template).count(ORIGINAL) == 1
    )


def _called(call: cst.CSTNode, argument: cst.BaseExpression) -> cst.CSTNode:
    """Turn the brackets that break `argument` over lines into those of the call."""
    inside = argument.with_changes(lpar=(), rpar=())
    return call.with_changes(
        whitespace_before_args=argument.lpar[0].whitespace_after,
        args=[cst.Arg(inside, whitespace_after_arg=argument.rpar[0].whitespace_before)],
    )


class _Substitute(cst.CSTTransformer):
    def __init__(self, original: cst.CSTNode) -> None:
        self._original = original

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.BaseExpression:
        if original_node.value != ORIGINAL:
            return updated_node
        if not isinstance(self._original, cst.BaseExpression):
            raise Declined
        return self._original.with_changes(
            lpar=[*updated_node.lpar, *self._original.lpar],
            rpar=[*self._original.rpar, *updated_node.rpar],
        )
