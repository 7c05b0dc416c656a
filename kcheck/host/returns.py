"""Whether a call can end at a `return` of another length than the caller unpacks."""

import ast
from collections.abc import Iterator, Mapping

from kcheck.engine.closures import Function
from kcheck.semantic.binder import SymbolTable
from kcheck.semantic.nodes import blocks
from kcheck.semantic.syntax import last_name

_SIZES = {"shape", "size", "numel", "len"}

Arguments = Mapping[str, ast.expr]
"""What a call gives each parameter, or else its default."""


def misfit(function: Function, arguments: Arguments, wanted: int) -> tuple[ast.Return, bool] | None:
    """Such a `return`, and whether the call surely ends there. If not, only the sizes of the
    arguments decide, so some input gets there. A flag that is not known rules a `return` out."""
    if not isinstance(function.node, ast.FunctionDef) or function.outline.is_generator:
        return None
    table = function.module.binder.table(function.node)
    returns = list(_Paths(table, arguments).returns(function.node.body, True))
    wrong = [(node, sized) for node, sized in returns if length(node) not in (None, wanted)]
    if wrong and len(wrong) == len(returns):
        return wrong[-1][0], True
    return next(((node, False) for node, sized in wrong if sized), None)


def length(node: ast.Return) -> int | None:
    if type(node.value) is ast.Tuple and ast.Starred not in map(type, node.value.elts):
        return len(node.value.elts)
    return None


class _Paths:
    def __init__(self, table: SymbolTable, arguments: Arguments) -> None:
        self._table = table
        self._arguments = arguments

    def returns(self, block: list[ast.stmt], sized: bool) -> Iterator[tuple[ast.Return, bool]]:
        """Those that the literal arguments leave, each with whether sizes alone lead to it."""
        for node in block:
            arms, by_size = blocks(node), False
            if type(node) is ast.Return:
                yield node, sized
            elif type(node) is ast.If:
                outcome = self._outcome(node.test)
                arms = arms if outcome is None else [node.body if outcome else node.orelse]
                by_size = outcome is not None or self._tests_size(node.test)
            found = [each for arm in arms for each in self.returns(arm, sized and by_size)]
            yield from found
            if self._leaves([node]):
                return
            sized = sized and (by_size or not found)

    def _leaves(self, block: list[ast.stmt]) -> bool:
        for node in block:
            if isinstance(node, ast.Return | ast.Raise):
                return True
            if type(node) is ast.If:
                outcome = self._outcome(node.test)
                arms = blocks(node) if outcome is None else [node.body if outcome else node.orelse]
                if all(map(self._leaves, arms)):
                    return True
        return False

    def _outcome(self, test: ast.expr) -> bool | None:
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                outcome = self._outcome(operand)
                return None if outcome is None else not outcome
            case ast.Compare(left, [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
                literal = self._literal(left)
                return (literal.value is None) == (type(op) is ast.Is) if literal else None
        literal = self._literal(test)
        return bool(literal.value) if literal else None

    def _literal(self, node: ast.expr) -> ast.Constant | None:
        if type(node) is ast.Name and len(self._table.bindings.get(node.id, ())) == 1:
            node = self._arguments.get(node.id, node)
        return node if type(node) is ast.Constant else None

    def _tests_size(self, test: ast.expr) -> bool:
        """Whether it asks that some extent be zero, which no caller has a flag for."""
        match test:
            case ast.BoolOp(ast.Or(), values):
                return any(map(self._tests_size, values))
            case ast.Compare(left, [ast.Eq() | ast.LtE()], [ast.Constant(0)]):
                return self._is_size(left, set())
        return False

    def _is_size(self, node: ast.AST, seen: set[str]) -> bool:
        match node:
            case ast.Subscript(value) | ast.Call(value):
                return last_name(value) in _SIZES
            case ast.BinOp(left, ast.Mult(), right) | ast.IfExp(_, left, right):
                return self._is_size(left, seen) or self._is_size(right, seen)
            case ast.Name(name) if name not in seen:
                seen.add(name)
                bindings = self._table.bindings.get(name, ())
                values = (b.value or getattr(b.statement, "value", b.node) for b in bindings)
                return any(self._is_size(value, seen) for value in values)
        return type(node) is ast.Attribute and node.attr in _SIZES
