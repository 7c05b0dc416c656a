"""How scalars behave over the passes of runtime loops, and what they are in the first."""

from collections.abc import Hashable, Sequence

from kcheck.device.integers.formulas import CAST, FIRST_LANE, OPERATORS, Scalars
from kcheck.device.integers.samples import Sample
from kcheck.device.paths import Guard, Path, loops_of
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import STATIC, Choice, Staged, Value

_MAX_DEPTH = 8
_PURE = {*OPERATORS, CAST, FIRST_LANE, "Div", "Pow", "Invert"}


def at_first(scalars: Scalars, value: Value | None, loops: Sequence[Region]) -> int | None:
    """The value in the first pass of all the loops, if that is a known number."""
    point: dict[Value, Hashable] = {}
    for loop in loops:
        if loop.kind is RegionKind.FOR and loop.test and loop.bounds:
            is_from_zero = len(loop.bounds) == 1
            point[loop.test] = 0 if is_from_zero else Sample(scalars, point).of(loop.bounds[0])
    return Sample(scalars, point).number(value)


def taken_at_first(scalars: Scalars, guard: Guard, loops: Sequence[Region]) -> bool | None:
    """Whether the first pass of all the loops takes this arm of an `if`."""
    found = at_first(scalars, guard.test, loops) if guard.kind is RegionKind.IF else None
    return None if found is None else bool(found) != bool(guard.arm)


def is_steady(
    scalars: Scalars, value: Value | None, loops: Sequence[Region], depth: int = 0
) -> bool:
    """Whether a value surely is the same in every pass of the loops."""
    if not loops or (value is not None and value.stage == STATIC):
        return True
    if type(value) is Choice:
        return all(is_steady(scalars, arm, loops, depth + 1) for _, arm in value.arms)
    if not isinstance(value, Staged) or depth > _MAX_DEPTH or value in scalars.unstable:
        return False
    if (carried := scalars.carried.get(value)) and carried.loop in loops:
        return False
    formula = scalars.formula(value)
    if formula and formula.operator in _PURE:
        return all(is_steady(scalars, part, loops, depth + 1) for part in formula.operands)
    return value.origin is not None and value.created_at < loops[0].epoch


def runs_at_once(scalars: Scalars, path: Path, start: int) -> bool:
    """Whether the guards from `start` on let the first pass in, if they let any in."""
    for position in range(start, len(path)):
        guard, loops = path[position], loops_of(path[:position])
        if not loops or guard.kind is RegionKind.WITH:
            continue
        if guard.kind is RegionKind.FOR and guard.region:
            if not all(is_steady(scalars, bound, loops) for bound in guard.region.bounds):
                return False
        elif not taken_at_first(scalars, guard, loops):
            if not is_steady(scalars, guard.test, loops):
                return False
    return True
