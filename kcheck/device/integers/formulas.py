"""How each scalar of a program was computed from variables and unknown values."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import auto
from typing import Any, NamedTuple

from kcheck.engine.regions import Region
from kcheck.engine.values import STATIC, TUPLE, Choice, Const, Seq, Staged, Sym, Value
from kcheck.logic.tags import Tag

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
    "abs": abs,
    "min": min,
    "max": max,
    "ceildiv": lambda a, b: -(-a // b),
    "align_up": lambda a, b: -(-a // b) * b,
    "truncdiv": lambda a, b: int(a / b),
    "truncmod": lambda a, b: a - int(a / b) * b,
    "select": lambda test, then, otherwise: then if test else otherwise,
}
"""By the names that `ast` gives them, where it has one."""
CAST = "cast"
"""The operator whose result is its one operand."""
FIRST_LANE = "first lane"
"""The operator that gives each thread what the first lane of its warp has."""
LOAD = "load"
"""The operator whose operands are some memory and the indices of an element of it."""

# The engine's names for what Python computes on unknown values.
_PYTHON_OPERATORS = {name: name for name in OPERATORS} | {
    "==": "Eq",
    "<": "Lt",
    **{name: name.removeprefix("builtins.") for name in ("builtins.min", "builtins.max")},
    **dict.fromkeys(("one of", "int", "builtins.int"), CAST),
}


class Formula(NamedTuple):
    operator: str
    """One of `OPERATORS`, `CAST`, `FIRST_LANE` or `LOAD`. Any other is not understood."""
    operands: Sequence[Value]


class Table(NamedTuple):
    """`items[position]`, of a tuple."""

    items: Sequence[Value]
    position: Value


class Counter(Tag):
    """What a variable counts."""

    THREAD = auto()
    LANE = auto()
    WARP = auto()
    BLOCK = auto()
    BLOCK_SIZE = auto()
    GRID_SIZE = auto()
    PASS = auto()
    """It is the index of a loop."""
    SIZE = auto()
    """It is a size that is given at run time."""


PER_THREAD = frozenset((Counter.THREAD, Counter.LANE, Counter.WARP))


class Variable(NamedTuple):
    counts: Counter
    axis: int = 0
    extent: Value | None = None
    """How many values it takes, if it counts from zero and the dialect knows."""
    loop: Region | None = None


class Carried(NamedTuple):
    """A variable that the body of a loop assigns, as it is when a pass begins."""

    loop: Region
    initial: Value
    following: Value
    """What a pass leaves in it."""


class Width(NamedTuple):
    """An integer type."""

    name: str
    bits: int
    is_signed: bool = True

    @property
    def greatest(self) -> int:
        return (1 << self.bits - self.is_signed) - 1


class Scalars:
    """A value of which nothing is recorded here is unknown."""

    def __init__(self) -> None:
        self.formulas: dict[Value, Formula] = {}
        self.variables: dict[Value, Variable] = {}
        self.carried: dict[Value, Carried] = {}
        self.widths: dict[Value, Width] = {}
        """Of the results of formulas, where their types are known."""
        self.unstable: set[Value] = set()
        """Values that stand for others too, since a region replaces them inside an object."""

    def formula(self, value: Value) -> Formula | None:
        if value in self.unstable or value in self.variables:
            return None
        if found := self.formulas.get(value):
            return found
        if isinstance(value, Staged):
            return Formula(CAST, (value.constant,)) if value.constant and not value.stage else None
        if type(value) is Sym and value.operands:
            if name := _PYTHON_OPERATORS.get(value.operator):  # type: ignore[call-overload]
                return Formula(name, value.operands)
        return None

    def table(self, value: Value) -> Table | None:
        if type(value) is Sym and type(value.operator) is tuple and value.operator[0] == "[]":
            owner = value.operator[1]
            if type(owner) is Seq and owner.kind is TUPLE and not owner.open:
                return Table(owner.items, value.operands[0])
        return None

    def define(self, operator: str, *operands: Value) -> Value:
        """A scalar that the program computes implicitly, such as an offset."""
        self.formulas[made := Value()] = Formula(operator, operands)
        made.stage = max(operand.stage for operand in operands)
        return made

    def uncast(self, value: Value) -> Value:
        while (formula := self.formula(value)) and formula.operator == CAST:
            value = formula.operands[0]
        return value

    def parts(self, values: Iterable[Value]) -> Iterator[Value]:
        """The values, and all that they were computed from, each once."""
        pending, seen = list(values), set[Value]()
        while pending:
            if (value := pending.pop()) in seen or type(value) is Const:
                continue
            seen.add(value)
            yield value
            if type(value) is Choice:
                pending += (arm for _, arm in value.arms)
            elif type(value) is Seq:
                pending += value.items
            elif carried := self.carried.get(value):
                pending += carried.initial, carried.following
            elif formula := self.formula(value):
                pending += formula.operands if formula.operator != LOAD else ()

    def inputs(self, value: Value | None) -> set[Value]:
        """The runtime values that a value was computed from, itself included."""
        return {part for part in self.parts([value] if value else ()) if part.stage != STATIC}

    def conjuncts(self, test: Value) -> list[Value]:
        """The tests that `and` joins."""
        found: dict[Value, bool] = {}
        pending = [test]
        while pending:
            if (part := self.uncast(pending.pop())) not in found:
                formula = self.formula(part)
                found[part] = not formula or formula.operator != "And"
                pending += formula.operands if formula and not found[part] else ()
        return [part for part, is_leaf in found.items() if is_leaf]

    def holds_equality(self, test: Value | None) -> bool:
        """Whether a test holds an equality, as one that singles out a leading thread does."""
        formulas = map(self.formulas.get, self.inputs(test))
        return any(formula and formula.operator == "Eq" for formula in formulas)


def number(value: Value | None) -> int | None:
    return value.value if type(value) is Const and isinstance(value.value, int) else None
