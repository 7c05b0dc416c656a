"""Runs a check once for each combination of the values that it looks at."""

import ast
from collections.abc import Callable

from kcheck.dialects.tilelang import dtypes
from kcheck.dialects.tilelang.misuses import Tile
from kcheck.dialects.tilelang.sizes import ONE, Size, Sizes
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.values import OTHER, VAR, Buffer, Load
from kcheck.engine.facts import Fact
from kcheck.engine.python import comparisons
from kcheck.engine.values import Choice, Const, NoneValue, Range, Seq, Sym, Value
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import TRUE, Cond

_MAX_CASES = 48
_Pending = list[tuple[Cond, dict[Value, Value]]]


class Case:
    """The specialisations in which each choice that was asked about has one arm."""

    def __init__(
        self, ev: TileInterpreter, when: Cond, chosen: dict[Value, Value], all_cases: _Pending
    ) -> None:
        self.ev, self.when = ev, when
        self._chosen, self._all = chosen, all_cases
        self._scalars = ev.dsl.recorder.scalars
        self._sizes: dict[Value, Size] = {}

    def size(self, value: Value) -> Size:
        return Sizes(self._scalars, self.pick, self._sizes).of(value)

    def pick(self, value: Value) -> Value:
        """One arm of a choice; the others get cases of their own. Past the limit, it is unknown."""
        return self._decide(value, value.arms) if type(value) is Choice else value

    def flag(self, value: Value | None) -> bool | None:
        """The truth of a compile-time option whose default is False."""
        if value is None:
            return False
        if value.sources & UNTRACKED_INPUT:
            return None
        symbols, holds = self.ev.symbols, self.ev.symbols.truth(value, "?")
        arms: list[tuple[Cond, Value]] = [(holds, symbols.true)]
        arms.append((self.ev.logic.negate(holds), symbols.false))
        found = self._decide(symbols.flag(holds, "?"), arms)
        return True if found is symbols.true else False if found is symbols.false else None

    def _decide(self, value: Value, arms: list[tuple[Cond, Value]]) -> Value:
        if value not in self._chosen:
            both, here = self.ev.logic.both, self.ev.logic.both(self.ev.pc, self.when)
            live = [(both(self.when, cond), arm) for cond, arm in arms if both(here, cond)]
            if not live or len(self._all) + len(live) - 1 > _MAX_CASES:
                return value
            self._all += [(when, {**self._chosen, value: arm}) for when, arm in live[1:]]
            self.when, self._chosen[value] = live[0]
        return self._chosen[value]

    def assume_unequal(self, a: Size, b: Size) -> bool:
        """Narrow the case to where two sizes differ, if they are compile-time values."""
        left, right = (
            s.value if s.number is None else self.ev.symbols.const(s.number) for s in (a, b)
        )
        if not left or not right or not all(isinstance(v, (Sym, Const)) for v in (left, right)):
            return False
        equal = comparisons.equal(self.ev, left, right, ast.Constant("?"))
        self.when = self.ev.logic.without(self.when, equal)
        return True

    def dtype(self, buffer: Buffer) -> str | None:
        return dtypes.name_of(self.pick(buffer.dtype)) if buffer.dtype else None

    def shape(self, buffer: Buffer) -> list[Value] | None:
        shape = self.pick(buffer.shape) if buffer.shape else None
        return shape.items if type(shape) is Seq and not shape.open else None

    def tile(self, value: Value, node: ast.AST) -> Tile | None:
        """What an operand covers. An element has the extent 1 in each dimension."""
        value = self.pick(value)
        buffer = value.buffer if isinstance(value, Load) else value
        if not isinstance(buffer, Buffer) or buffer.memory.space in (VAR, OTHER):
            return None
        if (shape := self.shape(buffer)) is None:
            return None
        if not isinstance(value, Load):
            return Tile(node, buffer, tuple(map(self.size, shape)))
        if len(value.operands) != len(shape):
            return None
        extents = []
        for index, whole in zip(map(self.pick, value.operands), shape, strict=True):
            if (extent := self._extent(index, whole)) is None:
                return None
            extents.append(extent)
        return Tile(node, buffer, tuple(extents), is_whole=False)

    def _extent(self, index: Value, whole: Value) -> Size | None:
        if type(index) is not Range:
            may_be_slice = type(index) is Choice or (type(index) is Sym and not index.operator)
            is_known = type(index) is Sym and (index.kind == "int" or index.free)
            return None if may_be_slice and not is_known else ONE
        start, stop, step = map(self.pick, index.bounds if len(index.bounds) == 3 else [whole] * 3)
        if type(step) is not NoneValue:
            return None
        extent = self.size(whole if type(stop) is NoneValue else stop)
        extent = extent if type(start) is NoneValue else extent - self.size(start)
        return extent if extent.number is None or extent.number > 0 else None


def explore(ev: TileInterpreter, check: Callable[[Case], Fact | None]) -> bool:
    """Record what `check` finds in each case, and tell whether it found anything."""
    if not ev.tracing or ev.speculating:
        return False
    cases: _Pending = [(TRUE, {})]
    found = False
    for when, chosen in cases:  # which grows meanwhile
        case = Case(ev, when, chosen, cases)
        if fact := check(case):
            ev.record_since_entry(fact, case.when)
            found = True
    return found
