"""Extents and indices as polynomials, so that `(k + 1) * n - k * n` is known to be `n`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from kcheck.device.integers.formulas import CAST, LOAD, OPERATORS, Scalars
from kcheck.dialects.tilelang.values import GLOBAL, Bound, Expr, Memory, number
from kcheck.engine.values import Sym, Value

_MAX_TERMS = 16
_MAX_DEPTH = 24
_MAX_SPELLING = 24


@dataclass(frozen=True, slots=True)
class Factor:
    """A value that is no sum or product."""

    key: Hashable
    """The value itself, or its operator with the `Size` of each operand."""
    value: Value = field(compare=False)


Monomial = tuple[Factor, ...]


@dataclass(frozen=True, slots=True)
class Size:
    terms: frozenset[tuple[Monomial, int]]
    """Each with its coefficient, which is not zero."""

    @staticmethod
    def of(terms: Iterable[tuple[Monomial, int]]) -> Size:
        total = Counter[Monomial]()
        for monomial, coefficient in terms:
            total[tuple(sorted(monomial, key=hash))] += coefficient
        return Size(frozenset(term for term in total.items() if term[1]))

    @staticmethod
    def constant(count: int) -> Size:
        return Size(frozenset([((), count)] if count else ()))

    def __add__(self, other: Size) -> Size:
        return Size.of([*self.terms, *other.terms])

    def __sub__(self, other: Size) -> Size:
        return Size.of([*self.terms, *((monomial, -count) for monomial, count in other.terms)])

    def __mul__(self, other: Size) -> Size:
        return Size.of((a + b, m * n) for a, m in self.terms for b, n in other.terms)

    @property
    def number(self) -> int | None:
        if any(monomial for monomial, _ in self.terms):
            return None
        return sum(count for _, count in self.terms)

    @property
    def factors(self) -> list[Factor]:
        return [factor for monomial, _ in self.terms for factor in monomial]

    @property
    def value(self) -> Value | None:
        """The one value of the program that it is."""
        factors = self.factors
        return factors[0].value if factors and self.terms == {((factors[0],), 1)} else None

    @property
    def is_dynamic(self) -> bool:
        """Whether it surely depends on a size that is given at run time."""
        return any(isinstance(f.key, Expr) and f.key.op == "symbol" for f in self.factors)

    def is_multiple_of(self, other: Size) -> bool:
        """Whether both are symbolic, and one is the other times a constant, which may be 1."""
        mine, theirs = dict(self.terms), dict(other.terms)
        is_alike = mine.keys() == theirs.keys() and self.number is None
        return is_alike and len({mine[key] / theirs[key] for key in mine}) == 1

    def differs_from(self, other: Size) -> bool:
        """Whether they are unequal for all positive values of their factors."""
        if self == other:
            return False
        if (self - other).number is not None or self.is_multiple_of(other):
            return True
        return self._is_part_of(other) or other._is_part_of(self)

    def _is_part_of(self, whole: Size) -> bool:
        """Whether it is `whole // 2` or the like."""
        key = self.factors[0].key if self.value else None
        is_quotient = isinstance(key, tuple) and key[:2] == ("FloorDiv", whole)
        return is_quotient and isinstance(key, tuple) and (key[2].number or 0) > 1

    def __str__(self) -> str:
        terms = []
        for monomial, count in self.terms:
            names = sorted(spelling(factor.value) for factor in monomial)
            if len(names) + len(self.terms) + (count != 1) > 2:
                names = [f"({name})" if " " in name else name for name in names]
            terms.append((not names, " * ".join([str(count)] * (count != 1 or not names) + names)))
        text = " + ".join(term for _, term in sorted(terms)).replace("+ -", "- ") or "0"
        return "?" if "?" in text or len(text) > 2 * _MAX_SPELLING else text


ONE = Size.constant(1)


def spelling(value: Value) -> str:
    text = value.spelling if type(value) is Sym else value.name if isinstance(value, Expr) else ""
    return text if 0 < len(text) <= _MAX_SPELLING else "?"


def shape_text(extents: Iterable[object]) -> str:
    parts = list(map(str, extents))
    return f"({', '.join(parts)}{',' * (len(parts) == 1)})"


class Sizes:
    """Works sizes out. `resolve` gives what stands for a value, such as one arm of a choice."""

    def __init__(
        self,
        scalars: Scalars,
        resolve: Callable[[Value], Value] = lambda v: v,
        done: dict[Value, Size] | None = None,
    ) -> None:
        self._scalars, self._resolve = scalars, resolve
        self._done = {} if done is None else done

    def of(self, value: Value, depth: int = _MAX_DEPTH) -> Size:
        value = self._resolve(value)
        if (count := number(value)) is not None:
            return Size.constant(count)
        if value not in self._done:
            self._done[value] = self._compute(value, depth)
        return self._done[value]

    def _compute(self, value: Value, depth: int) -> Size:
        formula = self._scalars.formula(value) if depth and not _is_snapshot(value) else None
        if formula is None:
            return _factor(value, value)
        operator, operands = formula.operator, [self.of(o, depth - 1) for o in formula.operands]
        found = None
        if operator == CAST:
            found = operands[0]
        elif operator == "USub":
            found = Size.constant(0) - operands[0]
        elif operator in ("Add", "Sub", "Mult"):
            found = OPERATORS[operator](*operands)
        elif operator != LOAD and operator in OPERATORS:
            found = _folded(operator, operands)
        if found is None or len(found.terms) > _MAX_TERMS or len(found.factors) > 4 * _MAX_TERMS:
            return _factor((operator, *operands), value)
        return found


def _factor(key: Hashable, value: Value) -> Size:
    return Size(frozenset([((Factor(key, value),), 1)]))


def _is_snapshot(value: Value) -> bool:
    """Whether it is a bind of what the kernel may have changed since."""
    return isinstance(value, Bound) and any(
        isinstance(source, Memory) and source.space is not GLOBAL for source in value.inputs
    )


def _folded(operator: str, operands: list[Size]) -> Size | None:
    numbers = [operand.number for operand in operands]
    if None not in numbers:
        try:
            result = OPERATORS[operator](*numbers)
        except (ArithmeticError, TypeError, ValueError):
            return None
        return Size.constant(int(result)) if abs(result) < 1 << 64 else None
    if operator == "FloorDiv" and (divisor := numbers[1]):
        if all(count % divisor == 0 for _, count in operands[0].terms):
            return Size.of((monomial, count // divisor) for monomial, count in operands[0].terms)
    return None
