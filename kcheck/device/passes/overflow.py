"""Finds narrow products that wrap before they are widened."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from kcheck.device.facts import DeviceFact
from kcheck.device.integers.formulas import Counter, Scalars, Variable, Width, number
from kcheck.device.integers.samples import Sample
from kcheck.device.paths import Place
from kcheck.device.program import Kernel, Launch, Program, Widening
from kcheck.device.threads import WARP
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import Staged, Sym, Value


@dataclass(frozen=True, eq=False)
class LateWidening(DeviceFact):
    """`node` is where the value is widened."""

    product: Place
    width: Width
    reaches: int


def check(program: Program, kernel: Kernel) -> Iterator[LateWidening]:
    scalars = program.scalars
    launch = kernel.launches[0] if len(kernel.launches) == 1 else None
    for widening in kernel.all(Widening):
        parts = set(scalars.parts([widening.product]))
        point: dict[Value, Hashable] = {}
        for part in parts:
            if (greatest := _greatest(scalars, part, launch)) is not None:
                point[part] = greatest
        reaches = Sample(scalars, point).number(widening.product)
        if reaches is None or reaches <= widening.width.greatest or _is_hash(scalars, widening):
            continue
        tests = [g.test for g in widening.at.path if g.kind is not RegionKind.FOR]
        if all(test and parts.isdisjoint(scalars.parts([test])) for test in tests):
            at = widening.at
            yield LateWidening(at.node, widening.computed, widening.width, reaches, site=at.site())


def _greatest(scalars: Scalars, value: Value, launch: Launch | None) -> int | None:
    """A value that a variable is known to reach."""
    if isinstance(value, (Staged, Sym)) and value.limit is not None:
        return value.limit
    variable = scalars.variables.get(value)
    if variable is None:
        return None
    extent = number(variable.extent) or _extent(variable, launch)
    if variable.counts is Counter.LANE:
        return min(extent or WARP, WARP) - 1
    if extent is None or variable.counts in (Counter.BLOCK_SIZE, Counter.GRID_SIZE):
        return extent
    return (extent - 1) // (WARP if variable.counts is Counter.WARP else 1)


def _extent(variable: Variable, launch: Launch | None) -> int | None:
    if launch is None or variable.counts in (Counter.PASS, Counter.SIZE):
        return None
    is_of_grid = variable.counts in (Counter.BLOCK, Counter.GRID_SIZE)
    extents = launch.grid if is_of_grid else launch.block
    return number(extents[variable.axis]) if variable.axis < len(extents) else None


def _is_hash(scalars: Scalars, widening: Widening) -> bool:
    """Whether it is meant to wrap: unsigned, and shifted or scrambled by an odd number."""
    operator, operands = scalars.formulas[widening.product]
    is_odd = any((number(scalars.uncast(operand)) or 0) % 2 for operand in operands)
    return not widening.width.is_signed and (is_odd or operator == "LShift")
