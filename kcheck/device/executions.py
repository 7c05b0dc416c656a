"""Runs one block of a kernel: the value of each scalar, and the threads that each test lets in."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cache, cached_property
from math import prod

from kcheck.device.inputs import Inputs
from kcheck.device.integers.formulas import Carried, Counter, Variable
from kcheck.device.integers.samples import PerThread, Sample, apply, per_thread
from kcheck.device.paths import Guard, Path, Repetition
from kcheck.device.program import Launch
from kcheck.device.threads import WARP, Threads
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import STATIC, Choice, Sym, Value
from kcheck.logic.atoms import Atom, Test
from kcheck.logic.bdd import TRUE, Cond, members

MAX_THREADS = 1024
_MAX_PASSES_REPLAYED = 8


class Undecided(Exception):
    """A value differs between the specialisations that are being run."""

    def __init__(self, cond: Cond) -> None:
        self.cond = cond


class Execution(Sample):
    """Outside all loops. `during` gives the execution of one pass of a loop."""

    is_guessed = False
    """It is of a later pass of a loop whose length is not known."""

    def __init__(
        self,
        inputs: Inputs,
        when: Cond,
        sizes: Mapping[Value, int],
        is_last_block: bool = False,
        assumed_threads: int = WARP,
    ) -> None:
        super().__init__(inputs.scalars, sizes)
        self.inputs = inputs
        self.when = when
        self.sizes = sizes
        self.root = self
        self._is_last_block = is_last_block
        self._assumed_threads = assumed_threads
        self._reached: dict[Path, Threads] = {}
        self._restricted: dict[Cond, Cond] = {}

    @cached_property
    def launch(self) -> Launch | None:
        launches = self.inputs.kernel.launches
        if len(launches) == 1:
            return launches[0]
        return next((launch for launch in launches if self.decide(launch.at.when)), None)

    def extents(self, given: Sequence[Value]) -> list[int | None]:
        """Along x, y and z."""
        numbers = [self.number(extent) for extent in given]
        return [*numbers, 1, 1][:3] if numbers else [None] * 3

    @cached_property
    def block(self) -> list[int] | None:
        """Its shape, if that is known and can be launched."""
        shape = [extent or 0 for extent in self.extents(self.launch.block if self.launch else ())]
        return shape if min(shape) > 0 and prod(shape) <= MAX_THREADS else None

    @cached_property
    def everyone(self) -> Threads:
        return Threads.every(prod(self.block) if self.block else self._assumed_threads)

    def block_index(self, axis: int) -> int | None:
        if not self._is_last_block:
            return 0
        extent = self.extents(self.launch.grid if self.launch else ())[axis]
        return extent - 1 if extent else 0

    def decide(self, cond: Cond) -> bool:
        logic = self.inputs.logic
        cond = self.restrict(cond)
        both = logic.both(self.when, cond)
        if both and both != self.when:
            raise Undecided(cond)
        return bool(both)

    def restrict(self, cond: Cond) -> Cond:
        """A condition, given the outcome of its tests on sizes and on the indices of loops."""
        if not self.sizes and self is self.root:
            return cond
        if (found := self._restricted.get(cond)) is None:
            logic, atoms, known = self.inputs.logic, self.inputs.atoms, TRUE
            for index in members(logic.support[cond]):
                test = logic.variable(index)
                if (outcome := self._outcome(test, atoms[index])) is not None:
                    known = logic.both(known, test if outcome else logic.negate(test))
            found = self._restricted[cond] = logic.simplify(cond, known)
        return found

    def _outcome(self, test: Cond, atom: Atom[Sym]) -> bool | None:
        if not any(map(self._binds, self.inputs.leaves(atom.subject))):
            return None
        if (value := self.number(atom.subject)) is None:
            return None
        if atom.test is Test.BELOW:
            return value < atom.operand if isinstance(atom.operand, (int, float)) else None
        return bool(value) if atom.test is Test.TRUE else value == atom.operand

    def _binds(self, leaf: Value) -> bool:
        return leaf in self.sizes

    def during(self, loop: Region, count: int) -> Execution:
        """The pass that so many others come before."""
        return self._passes.get((loop, count)) or _Pass(self, loop, count)

    def close(self) -> None:
        for inner in self._passes.values():
            inner.close()
        vars(self).clear()

    def open_passes(self) -> list[tuple[Region, int]]:
        return []

    @cached_property
    def _passes(self) -> dict[tuple[Region, int], Execution]:
        return {}

    def _compute(self, value: Value) -> Hashable:
        if type(value) is Choice:
            return next((self.of(arm) for cond, arm in value.arms if self.decide(cond)), value)
        variable = self.scalars.variables.get(value)
        if variable and value not in self.scalars.unstable:
            found = self.root._variable(variable)
            return value if found is None else found
        if type(value) is Sym and value.cond and self.inputs.tests_in(value):
            return holds if (holds := self.restrict(value.cond)) <= TRUE else value
        if table := self.scalars.table(value):
            position = self.number(table.position)
            is_inside = position is not None and 0 <= position < len(table.items)
            return self.of(table.items[position or 0]) if is_inside else value
        return self._wrapped(value, super()._compute(value))

    def _wrapped(self, value: Value, found: Hashable) -> Hashable:
        width = self.scalars.widths.get(value)
        if width is None or width.is_signed or not isinstance(found, (int, PerThread)):
            return found
        return (
            apply("NotEq", [found, 0])
            if width.bits == 1
            else apply("Mod", [found, 1 << width.bits])
        )

    def _variable(self, variable: Variable) -> Hashable | None:
        if variable.counts is Counter.SIZE:  # the block's own size may be computed from it
            return None
        counts, axis, size = variable.counts, variable.axis, self.everyone.size
        if counts is Counter.THREAD and self.block:
            return _indices(size, prod(self.block[:axis]), self.block[axis])
        if counts is Counter.THREAD:
            return None if axis else _indices(size, 1, size)
        if counts is Counter.LANE:
            return _indices(size, 1, WARP)
        if counts is Counter.WARP:
            return _indices(size, WARP, size)
        if counts is Counter.BLOCK:
            return self.block_index(axis)
        if counts is Counter.BLOCK_SIZE:
            return self.block[axis] if self.block else None
        if counts is Counter.GRID_SIZE and self.launch:
            return self.extents(self.launch.grid)[axis]
        return None

    def bounds(self, loop: Region) -> tuple[Hashable, Hashable, Hashable] | None:
        """Start, stop and step."""
        given = [self.of(bound) for bound in loop.bounds]
        if len(given) == 1:
            return 0, given[0], 1
        return (given[0], given[1], given[2] if given[2:] else 1) if given else None

    def passes(self, loop: Region) -> int | PerThread | None:
        """How often a `for` loop runs."""
        if (bounds := self.bounds(loop)) is None:
            return None
        start, stop, step = bounds
        found = apply("max", [apply("ceildiv", [apply("Sub", [stop, start]), step]), 0])
        return found if isinstance(found, (int, PerThread)) else None

    def reaching(self, path: Path) -> Threads:
        """The threads that get through the guards in some pass of each loop."""
        if not path:
            return self.everyone
        if (found := self._reached.get(path)) is None:
            found = self.reaching(path[:-1])
            found = self._reached[path] = self.narrow(found, path[-1]) if found.bits else found
        return found

    def reaching_in_any_pass(self, path: Path) -> Threads:
        """Like `reaching`, but it runs each pass of a short loop, as one over a role's warps."""
        depth = next((depth for depth, guard in enumerate(path) if guard.is_loop), None)
        loop = None if depth is None else path[depth].region
        if depth is None or type(loop) is not Repetition or loop.kind is not RegionKind.FOR:
            return self.reaching(path)
        passes, outer = self.passes(loop), self.reaching(path[:depth])
        if not isinstance(passes, int) or passes > MAX_THREADS // WARP:
            return self.reaching(path)
        found = outer.nobody()
        for count in range(passes):
            inner = self.during(loop, count).reaching_in_any_pass(path[depth + 1 :])
            found = found.either(outer.both(inner))
        return found

    def narrow(self, threads: Threads, guard: Guard, count: int = 0) -> Threads:
        """Those of the threads that a guard lets in; for a loop, into its pass `count`."""
        if guard.kind is RegionKind.WITH:
            return threads.leaders()
        if guard.kind is RegionKind.FOR:
            passes = self.passes(guard.region) if guard.region else None
            if passes is not None:
                return self.where(apply("Lt", [count, passes]), threads)
            bounds = guard.region.bounds if guard.region else ()
            return threads.at_most() if any(map(self.inputs.may_differ, bounds)) else threads
        if guard.test is None:
            return threads
        found = self._holds(guard.test, not guard.arm, threads)
        if guard.is_loop and not self.inputs.may_differ(guard.test):
            return found._replace(is_exact=threads.is_exact)
        return found

    def _holds(self, test: Value, wanted: bool, threads: Threads) -> Threads:
        found = self.of(test)
        if isinstance(found, (int, PerThread)):
            return self.where(found if wanted else apply("Not", [found]), threads)
        test = self.scalars.uncast(test)
        if type(test) is Choice:
            arm = next((arm for cond, arm in test.arms if self.decide(cond)), None)
            return self._holds(arm, wanted, threads) if arm else threads.at_most()
        if type(test) is Sym and test.cond and test.stage == STATIC:
            return threads if self.decide(test.cond) == wanted else threads.nobody()
        operator, operands = self.scalars.formula(test) or ("", ())
        if operator == "Not":
            return self._holds(operands[0], not wanted, threads)
        if operator in ("And", "Or"):
            left, right = (self._holds(operand, wanted, threads) for operand in operands)
            if (operator == "And") == wanted:
                return left.both(right)
            either = left.either(right)
            return either if len({left.bits, right.bits} - {0}) < 2 else either.at_most()
        return threads if self.inputs.is_uniform(test) else threads.at_most()

    def where(self, outcome: Hashable, threads: Threads) -> Threads:
        if isinstance(outcome, PerThread):
            return threads.both(Threads.where(outcome))
        return threads if outcome else threads.nobody()


class _Pass(Execution):
    def __init__(self, outer: Execution, loop: Region, count: int) -> None:
        super().__init__(outer.inputs, outer.when, outer.sizes)
        self.root, self.everyone = outer.root, outer.everyone
        self._outer, self._loop, self._count = outer, loop, count
        self.is_guessed = outer.is_guessed
        outer._passes[loop, count] = self

    def open_passes(self) -> list[tuple[Region, int]]:
        return [*self._outer.open_passes(), (self._loop, self._count)]

    def _binds(self, leaf: Value) -> bool:
        return leaf is self._loop.test or self._outer._binds(leaf)

    def _outcome(self, test: Cond, atom: Atom[Sym]) -> bool | None:
        if type(self._loop) is Repetition and test == self._loop.first:
            return not self._count
        found = super()._outcome(test, atom)
        return self._outer._outcome(test, atom) if found is None else found

    def _compute(self, value: Value) -> Hashable:
        loop = self._loop
        if value is loop.test and loop.kind is RegionKind.FOR:
            start, _, step = self._outer.bounds(loop) or (value, value, value)
            return apply("Add", [start, apply("Mult", [self._count, step])])
        if (carried := self.scalars.carried.get(value)) and carried.loop is loop:
            return self._carried(value, carried)
        if loop not in self.inputs.loops(value):
            return self._outer.of(value)
        return super()._compute(value)

    def _carried(self, value: Value, carried: Carried) -> Hashable:
        initial = self._outer.of(carried.initial)
        if not self._count:
            return initial
        if self._count <= _MAX_PASSES_REPLAYED:
            return self._outer.during(self._loop, self._count - 1).of(carried.following)
        operator, operands = self.scalars.formula(carried.following) or ("", ())
        if operator in ("Add", "Sub") and operands[0] is value:
            if self._loop not in self.inputs.loops(operands[1]):
                moved = apply("Mult", [self._count, self._outer.of(operands[1])])
                return apply(operator, [initial, moved])
        return apply("pass", [value, self._count])


def execute(
    inputs: Inputs,
    when: Cond,
    sizes: Mapping[Value, int] | None = None,
    is_last_block: bool = False,
    assumed_threads: int = WARP,
) -> Execution:
    """All who ask for the same execution of a kernel share what it has computed."""
    sizes = sizes or {}
    key = when, frozenset(sizes.items()), is_last_block, assumed_threads
    if (found := inputs.executions.get(key)) is None:
        found = Execution(inputs, when, sizes, is_last_block, assumed_threads)
        inputs.executions[key] = found
    assert isinstance(found, Execution)
    return found


@cache
def _indices(size: int, stride: int, extent: int) -> int | PerThread:
    return per_thread([thread // stride % extent for thread in range(size)])
