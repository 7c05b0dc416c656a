"""What scalars come to for chosen values of their variables."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from itertools import repeat

from kcheck.device.integers.formulas import CAST, COMPARISONS, FIRST_LANE, OPERATORS, Scalars
from kcheck.device.threads import REMEMBERED, WARP
from kcheck.engine.values import Const, Value

_MAX_BITS = 64


class PerThread(tuple[int, ...]):
    """An integer for each thread of a block. They are not all equal."""

    def __init__(self, numbers: Sequence[int]) -> None:
        self._hash = super().__hash__()

    def __hash__(self) -> int:
        return self._hash


_KNOWN = {int, bool, PerThread}


class Term:
    """A result that is not known. Two are equal if the same was computed from the same."""

    __slots__ = ("_hash",)

    def __init__(self, head: object, operands: Sequence[Hashable]) -> None:
        # Only the hash is kept, since terms share parts. CPython hashes -1 like -2.
        self._hash = hash((head, *(repr(o) if isinstance(o, int) else o for o in operands)))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self._hash == other._hash


def per_thread(numbers: Sequence[int]) -> int | PerThread:
    return _shared(tuple(numbers))


@lru_cache(REMEMBERED)
def _shared(numbers: tuple[int, ...]) -> int | PerThread:
    """One object for equal results, so that comparing them takes no time."""
    return numbers[0] if numbers.count(numbers[0]) == len(numbers) else PerThread(numbers)


class Sample:
    """A result is an `int`, a `PerThread`, or else something that is equal for equal values."""

    def __init__(self, scalars: Scalars, point: Mapping[Value, Hashable]) -> None:
        self.scalars = scalars
        self._done: dict[Value, Hashable] = dict(point)

    def of(self, value: Value) -> Hashable:
        if type(value) is Const:
            return int(value.value) if isinstance(value.value, int) else value
        found = self._done.get(value)
        if found is None:
            found = self._done[value] = self._compute(value)
        return found

    def close(self) -> None:
        """End its use, and leave no cycle through it."""

    def number(self, value: Value | None) -> int | None:
        found = self.of(value) if value else None
        return int(found) if isinstance(found, int) else None

    def _compute(self, value: Value) -> Hashable:
        formula = self.scalars.formula(value)
        if formula is None:
            return value
        return apply(formula.operator, [self.of(operand) for operand in formula.operands])


def apply(operator: str, operands: Sequence[Hashable]) -> Hashable:
    if operator == CAST:
        return operands[0]
    if operator == FIRST_LANE and isinstance(lanes := operands[0], (int, PerThread)):
        return lanes if isinstance(lanes, int) else _of_first_lanes(lanes)
    found: Hashable
    kinds = set(map(type, operands))
    if operator in OPERATORS and kinds <= _KNOWN:
        found = (_fold_each if PerThread in kinds else _fold)(operator, *operands)
    else:
        found = _simplify(operator, operands)
    return Term(operator, operands) if found is None else found


@lru_cache(REMEMBERED)
def _of_first_lanes(lanes: PerThread) -> int | PerThread:
    return per_thread([lanes[thread - thread % WARP] for thread in range(len(lanes))])


def _fold(operator: str, *operands: Hashable) -> int | PerThread | None:
    try:
        result = int(OPERATORS[operator](*operands))
    except (ArithmeticError, TypeError, ValueError):
        return None
    return result if result.bit_length() <= _MAX_BITS else None


@lru_cache(REMEMBERED)
def _fold_each(operator: str, *operands: Hashable) -> int | PerThread | None:
    columns = (o if isinstance(o, PerThread) else repeat(o) for o in operands)
    try:
        results = tuple(map(OPERATORS[operator], *columns))
    except (ArithmeticError, TypeError, ValueError):
        return None
    return per_thread(results) if abs(max(results)).bit_length() <= _MAX_BITS else None


def _simplify(operator: str, operands: Sequence[Hashable]) -> Hashable | None:
    """The result of an operation that its known operands decide."""
    if operator == "select" and isinstance(operands[0], int):
        return operands[1 if operands[0] else 2]
    if len(operands) != 2:
        return None
    left, right = operands
    if left == right and (operator in COMPARISONS or operator == "Sub"):
        return int(OPERATORS[operator](0, 0))
    known, other = (left, right) if isinstance(left, int) else (right, left)
    if not isinstance(known, int):
        return None
    if operator in ("And", "Or"):
        return int(bool(known)) if bool(known) == (operator == "Or") else other
    if operator == "Mult" and known in (0, 1):
        return other if known else 0
    return other if operator == "Add" and not known else None
