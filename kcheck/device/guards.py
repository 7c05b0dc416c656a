"""The runtime regions around an operation, and what their tests give in the first iteration."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import STATIC, Const, Staged, Value

_MAX_DEPTH = 8
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}
_FOLDS = _COMPARISONS | {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "BitAnd": operator.and_,
    "BitOr": operator.or_,
}


class Guard(NamedTuple):
    """One body of a region. Without a region, one arm of a conditional expression."""

    region: Region | None
    kind: RegionKind
    test: Value | None
    arm: int


Path = tuple[Guard, ...]
"""Outermost first."""


def shared_length(a: Path, b: Path) -> int:
    """How many of the outer guards two paths have in common."""
    return next(
        (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
    )


def loops_of(path: Path) -> list[Region]:
    return [guard.region for guard in path if guard.region and guard.region.is_loop]


class Formulas:
    """How runtime scalars were computed."""

    def __init__(self, is_carried: Callable[[Staged, Region], bool]) -> None:
        self.made: dict[Value, tuple[str, Sequence[Value]]] = {}
        self._is_carried = is_carried

    def at_first(self, value: Value | None, loops: list[Region], depth: int = 0) -> object:
        """The value in the first iteration of all the loops: a number, or else a `Value`."""
        if type(value) is Const:
            return value.value
        if depth > _MAX_DEPTH or value is None:
            return Value()
        for position, loop in enumerate(loops):
            if loop.kind is RegionKind.FOR and value is loop.test and loop.bounds:
                start = loop.bounds[0] if len(loop.bounds) > 1 else Const(0)
                return self.at_first(start, loops[:position], depth + 1)
        if value not in self.made or self._carried(value, loops):
            return value
        name, operands = self.made[value]
        found = _fold(name, [self.at_first(operand, loops, depth + 1) for operand in operands])
        return value if found is None else found

    def taken_at_first(self, guard: Guard, loops: list[Region]) -> bool | None:
        """Whether the first iteration of all the loops takes this arm of an `if`."""
        found = self.at_first(guard.test, loops) if guard.kind is RegionKind.IF else None
        return bool(found) != bool(guard.arm) if isinstance(found, int) else None

    def is_steady(self, value: Value | None, loops: list[Region], depth: int = 0) -> bool:
        """Whether a value surely is the same in every iteration of the loops."""
        if not loops or (value is not None and value.stage == STATIC):
            return True
        if not isinstance(value, Staged) or depth > _MAX_DEPTH or self._carried(value, loops):
            return False
        if value in self.made:
            return all(self.is_steady(part, loops, depth + 1) for part in self.made[value][1])
        return value.origin is not None and value.created_at < loops[0].epoch

    def runs_at_once(self, path: Path, start: int) -> bool:
        """Whether the guards from `start` on let the first iteration in, if they let any in."""
        for position in range(start, len(path)):
            guard, loops = path[position], loops_of(path[:position])
            if not loops or guard.kind is RegionKind.WITH:
                continue
            if guard.kind is RegionKind.FOR and guard.region:
                if not all(self.is_steady(bound, loops) for bound in guard.region.bounds):
                    return False
            elif not self.taken_at_first(guard, loops) and not self.is_steady(guard.test, loops):
                return False
        return True

    def picks_one(self, test: Value | None, depth: int = 0) -> bool:
        """Whether a test holds an equality, as one that singles out a leading thread does."""
        if test not in self.made or depth > _MAX_DEPTH:
            return False
        name, operands = self.made[test]
        return name == "Eq" or any(self.picks_one(part, depth + 1) for part in operands)

    def inputs(self, value: Value | None, depth: int = 0) -> set[Value]:
        """The runtime values that a value was computed from, itself included."""
        if value is None or value.stage == STATIC:
            return set()
        operands = self.made[value][1] if value in self.made and depth < _MAX_DEPTH else ()
        return {value}.union(*(self.inputs(operand, depth + 2) for operand in operands))

    def _carried(self, value: Value, loops: list[Region]) -> bool:
        return isinstance(value, Staged) and any(self._is_carried(value, loop) for loop in loops)


def _fold(name: str, operands: list[Any]) -> object:
    """The result of an operation on numbers and unknown values, or None."""
    numbers = [operand for operand in operands if isinstance(operand, int)]
    known = len(numbers) == len(operands)
    if name == "cast":
        return operands[0]
    if name == "Not":
        return not numbers[0] if known else None
    if name in ("And", "Or"):
        decisive = name == "Or"
        if any(bool(number) == decisive for number in numbers):
            return decisive
        return not decisive if known else None
    if len(operands) != 2 or name not in _FOLDS:
        return None
    if operands[0] is operands[1] and (name in _COMPARISONS or name == "Sub"):
        return _FOLDS[name](0, 0)
    if name in ("FloorDiv", "Mod") and not (known and numbers[0] >= 0 < numbers[1]):
        return None
    return _FOLDS[name](*numbers) if known else None
