"""Forms of statement that the rewriter looks for."""

import ast

from kcheck.dialects.cute.rewriter.plans import is_const_expr
from kcheck.semantic.nodes import blocks


def fold(node: ast.If, keep_region: bool) -> ast.If:
    """`if const_expr(a) and b` as nested statements, of which the outer is static."""
    test = node.test
    assert isinstance(test, ast.BoolOp)
    count = next((i for i, v in enumerate(test.values) if not is_const_expr(v)), len(test.values))

    def joined(values: list[ast.expr]) -> ast.expr:
        return (
            values[0] if len(values) == 1 else ast.copy_location(ast.BoolOp(test.op, values), test)
        )

    first = test.values[0]
    assert isinstance(first, ast.Call)
    static = ast.copy_location(ast.Call(first.func, [joined(test.values[:count])], []), test)
    body, orelse = node.body, node.orelse
    if count < len(test.values) and keep_region:
        inner: ast.stmt = ast.copy_location(ast.If(joined(test.values[count:]), body, orelse), node)
        body, orelse = ([inner], orelse) if type(test.op) is ast.And else (body, [inner])
    return ast.copy_location(ast.If(static, body, orelse), node)


def only_name(test: ast.expr) -> str | None:
    """The name in a test such as `a`, `not a` or `0 < a`."""
    if type(test) is ast.UnaryOp:
        return only_name(test.operand)
    if type(test) is ast.Compare and not isinstance(test.ops[0], (ast.Is, ast.IsNot)):
        sides = [side for side in (test.left, *test.comparators) if type(side) is not ast.Constant]
        return only_name(sides[0]) if len(sides) == 1 else None
    return test.id if type(test) is ast.Name else None


def exit_within(body: list[ast.stmt], kinds: tuple[type, ...]) -> ast.stmt | None:
    """A statement of one of the kinds that is in no inner loop."""
    for node in body:
        if isinstance(node, kinds):
            return node
        if not isinstance(node, (ast.For, ast.While)):
            for block in blocks(node):
                if found := exit_within(block, kinds):
                    return found
    return None
