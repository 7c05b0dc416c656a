"""What an index or a test comes to, for chosen values of its variables or for all of them."""

import operator
from collections.abc import Callable, Hashable, Mapping
from math import inf
from typing import Any

from kcheck.dialects.tilelang.values import Expr, Load, number, unbound
from kcheck.engine.values import Const, Value

COMPARISONS: dict[str, Callable[..., Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}
OPERATORS: dict[str, Callable[..., Any]] = COMPARISONS | {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "LShift": lambda a, b: a << min(b, 64),
    "RShift": operator.rshift,
    "BitAnd": operator.and_,
    "BitOr": operator.or_,
    "BitXor": operator.xor,
    "USub": operator.neg,
    "Not": operator.not_,
    "And": lambda a, b: bool(a and b),
    "Or": lambda a, b: bool(a or b),
    "min": min,
    "max": max,
    "ceildiv": lambda a, b: -(-a // b),
    "align_up": lambda a, b: -(-a // b) * b,
    "truncdiv": lambda a, b: int(a / b),
    "truncmod": lambda a, b: a - int(a / b) * b,
}
_MAX_DEPTH = 24


class Sample:
    """Values at one point. Each is an integer, or else a term that is equal for equal values."""

    def __init__(self, point: Mapping[Expr, int]) -> None:
        self._point = point
        self._done: dict[Value, Hashable] = {}

    def of(self, value: Value) -> Hashable:
        if type(value) is Const:
            return value.value if isinstance(value.value, int) else value
        if not isinstance(value, Expr):
            return value
        if value not in self._done:
            self._done[value] = self._compute(value)
        return self._done[value]

    def _compute(self, value: Expr) -> Hashable:
        if value in self._point:
            return self._point[value]
        if not value.operands and not isinstance(value, Load):
            return value
        operands = [self.of(operand) for operand in value.operands]
        if value.op in ("bind", "cast"):
            return operands[0]
        known = [operand for operand in operands if isinstance(operand, int)]
        if len(known) == len(operands) and value.op in OPERATORS:
            try:
                result = int(OPERATORS[value.op](*known))
                return result if result.bit_length() <= 64 else value
            except (ArithmeticError, TypeError, ValueError):
                return value
        if value.op == "select" and isinstance(operands[0], int):
            return operands[1 if operands[0] else 2]
        if known and value.op in ("And", "Or", "Add", "Mult"):
            if bool(known[0]) == (value.op == "Or") and value.op != "Add":
                return int(value.op == "Or")
            if value.op in ("And", "Or") or known[0] == (value.op == "Mult"):
                return next(operand for operand in operands if not isinstance(operand, int))
        return _Term(value.memory if isinstance(value, Load) else value.op, tuple(operands))


class _Term:
    """It keeps its hash, since terms share parts."""

    def __init__(self, head: object, operands: tuple[Hashable, ...]) -> None:
        self._hash = hash((head, *(repr(o) if isinstance(o, int) else o for o in operands)))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Term) and self._hash == other._hash


def interval(value: Value, depth: int = 0) -> tuple[float, float]:
    """The least and the greatest value that an integer may take."""
    value = unbound(value)
    if (constant := number(value)) is not None:
        return constant, constant
    if not isinstance(value, Expr) or depth > _MAX_DEPTH:
        return -inf, inf
    if value.extent:
        return 0, (number(value.extent) or inf) - 1
    if value.op == "cast":
        return interval(value.operands[0], depth + 1)
    if len(value.operands) != 2 or value.op not in OPERATORS:
        return -inf, inf
    (a, b), (c, d) = (interval(operand, depth + 2) for operand in value.operands)
    if value.op in ("Add", "min", "max"):
        return OPERATORS[value.op](a, c), OPERATORS[value.op](b, d)
    if value.op == "Sub":
        return a - d, b - c
    if value.op == "Mod" and c > 0:
        return 0, d - 1
    if value.op == "BitAnd" and c >= 0:
        return 0, d
    if value.op == "Mult" and min(a, c) >= 0:
        return a * c, b * d if b and d else 0
    if value.op == "FloorDiv" and a >= 0 < c and max(b, d) < inf:
        return a // d, b // c
    return -inf, inf


def always_holds(test: Value, depth: int = 0) -> bool:
    """Whether the ranges of its variables make a runtime test true."""
    test = unbound(test)
    if not isinstance(test, Expr):
        return type(test) is Const and bool(test.value)
    if test.op in ("And", "Or") and depth < _MAX_DEPTH:
        holding = (always_holds(operand, depth + 3) for operand in test.operands)
        return all(holding) if test.op == "And" else any(holding)
    if test.op not in ("Lt", "LtE", "Gt", "GtE"):
        return False
    small, large = test.operands if test.op.startswith("L") else test.operands[::-1]
    if getattr(unbound(small), "extent", None) is unbound(large):
        return True
    most, least = interval(small)[1], interval(large)[0]
    return most <= least if test.op.endswith("E") else most < least


def conjuncts(test: Value) -> list[Value]:
    """The tests that `and` joins."""
    found: dict[Value, bool] = {}
    pending = [test]
    while pending:
        if (part := unbound(pending.pop())) not in found:
            found[part] = not (isinstance(part, Expr) and part.op == "And")
            pending += getattr(part, "operands", ()) if not found[part] else ()
    return [part for part, is_leaf in found.items() if is_leaf]


def picks_a_thread(test: Value) -> bool:
    """Whether a test demands one value of the thread index."""
    return any(
        isinstance(part, Expr)
        and part.op == "Eq"
        and any(getattr(operand, "op", "") == "thread" for operand in part.operands)
        for part in conjuncts(test)
    )
