"""The shared read-before-write analysis, with what TileLang's expression trees add to it."""

from __future__ import annotations

from collections.abc import Iterator

from kcheck.device.integers import iterations
from kcheck.device.integers.ranges import always_holds
from kcheck.device.passes.histories import History, Touch
from kcheck.device.passes.uninitialized import UninitializedRead, UninitializedReads, Written
from kcheck.device.paths import Guard, Path, at_run_time, loops_of
from kcheck.device.program import Buffer
from kcheck.dialects.tilelang.facts import UnsetRead
from kcheck.dialects.tilelang.program import Block
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.values import (
    GLOBAL,
    OPAQUE,
    Expr,
    Load,
    Memory,
    differs_by_thread,
    inputs_of,
    number,
    parts,
    unbound,
)
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import Value
from kcheck.logic.atoms import Test

_MAX_DEPTH = 8


class _TileReads(UninitializedReads):
    def __init__(self, ev: TileInterpreter) -> None:
        super().__init__(ev.dsl.recorder.program)
        self._broadcasts = ev.dsl.broadcasts

    def picks_a_leader(self, test: Value | None) -> bool:
        """Only an equality of the thread index singles one out."""
        inputs = inputs_of(test) if test else frozenset()
        if OPAQUE not in inputs and not (self._broadcasts and test and differs_by_thread(test)):
            return False
        return super().picks_a_leader(test)

    def is_concurrent(self, buffer: Buffer, write: Touch, read: Touch) -> bool:
        """Where all of a block's threads take the same path, shared memory follows source order."""
        return buffer.is_shared and not all(map(_is_uniform, (*write.path, *read.path)))

    def too_late(self, history: History, write: Touch, read: Touch) -> Written | None:
        """A later write is no excuse if it builds on what is there, whatever guards the read.

        Nor is it when nothing but the input data could keep the first iteration from the read.
        """
        if any(map(_is_reordered, loops_of(read.path))):
            return None
        found = super().too_late(history, write, read)
        if found or write.time < read.time or write.escapes or read.varying:
            return found
        if write.accumulates:
            return Written.LATER
        if history.buffer.is_shared or any(other.time < read.time for other in history.writes):
            return None
        guards = enumerate(read.path)
        is_open = all(self._lets_in(guard, read.path[:position]) for position, guard in guards)
        return Written.LATER if is_open and write.path == read.path[: len(write.path)] else None

    def only_guard(self, history: History, read: Touch) -> Guard | None:
        guard = super().only_guard(history, read)
        return None if guard and guard.test and always_holds(self.scalars, guard.test) else guard

    def _lets_in(self, guard: Guard, outer: Path) -> bool:
        if iterations.runs_at_once(self.scalars, (*outer, guard), len(outer)):
            return True
        if guard.kind is not RegionKind.IF or guard.test is None:
            return False
        loops, test = loops_of(outer), unbound(guard.test)
        indices = {loop.test for loop in loops if len(loop.bounds) < 3}
        if isinstance(test, Expr) and test.op in ("Lt", "LtE") and not guard.arm:
            small, large = test.operands
            if self._grows(small, indices, loops) and iterations.is_steady(
                self.scalars, large, loops
            ):
                return True
        return _is_data(test, {loop.test for loop in loops})

    def _grows(
        self, value: Value, indices: set[Value | None], loops: list[Region], depth: int = 0
    ) -> bool:
        """Whether a value is least in the first iteration, taking sizes to be positive."""
        value = unbound(value)
        if value in indices or iterations.is_steady(self.scalars, value, loops):
            return (number(value) or 0) >= 0
        is_sum = isinstance(value, Expr) and value.op in ("Add", "Mult") and depth < _MAX_DEPTH
        operands = getattr(value, "operands", ())
        return is_sum and all(
            self._grows(operand, indices, loops, depth + 1) for operand in operands
        )


def _is_uniform(guard: Guard) -> bool:
    if guard.kind is RegionKind.WITH:
        is_launch = isinstance(guard.region, Block) and guard.region.construct == "Kernel"
        return is_launch and "cluster_dims" not in getattr(guard.region, "options", ())
    return guard.kind is RegionKind.FOR or all(
        source.space == GLOBAL if isinstance(source, Memory) else _is_shared_variable(source)
        for source in (inputs_of(guard.test) if guard.test else [OPAQUE])
    )


def _is_shared_variable(source: object) -> bool:
    if not isinstance(source, Expr):
        return False
    return source.op != "thread" and not (source.op == "index" and source.block.is_parallel)


def _is_reordered(loop: Region) -> bool:
    """Whether the author's own schedule decides in which order a loop's statements run."""
    return isinstance(loop, Block) and ("order" in loop.options or "stage" in loop.options)


def _is_data(test: Value, indices: set[Value | None], depth: int = 0) -> bool:
    """Whether a test changes between iterations only through what it loads from global memory."""
    if isinstance(test, Load):
        return test.memory.space == GLOBAL
    if OPAQUE in inputs_of(test) or test in indices or depth > _MAX_DEPTH:
        return False
    operands = test.operands if isinstance(test, Expr) else ()
    return all(_is_data(part, indices, depth + 1) for o in operands for _, part in parts(o))


def _is_one_sum(read: UninitializedRead, memory: Memory) -> bool:
    """Whether one clear at the allocation is enough: no loop around the sum also takes it out."""
    allocated = {guard.region for guard in at_run_time(read.buffer.at.path)}
    loop = next((r for r in read.regions if r.is_loop and r not in allocated), None)
    for statement in loop.walk() if isinstance(loop, Block) else ():
        own = [access for access in statement.accesses if access.target.memory is memory]
        if own and not any(access.writes for access in own):
            return False
    return True


def unset_reads(ev: TileInterpreter) -> Iterator[UnsetRead]:
    for read in _TileReads(ev).check():
        memory, by_extern = ev.dsl.memories[read.buffer], read.node in ev.dsl.extern_calls
        if by_extern and (len(memory.mentions) > 1 or read.written is not Written.NEVER):
            continue  # it is used afterwards, so the call may have written it by reference
        is_doubtful = read.when != read.use_reached and not _is_plain_flag(ev, read)
        clears = read.node in ev.dsl.additive and _is_one_sum(read, memory)
        yield UnsetRead(read.node, read, memory, clears, by_extern, is_doubtful, site=read.site)


def _is_plain_flag(ev: TileInterpreter, read: UninitializedRead) -> bool:
    """Whether only a factory's switches decide on the write, and no variable stands in for them.

    Sizes are related in ways that the code seldom states.
    """
    logic = ev.logic
    for atom in ev.symbols.atoms.within(logic.simplify(read.when, read.use_reached)):
        is_size = type(atom.operand) in (int, float)
        if not atom.subject.free or atom.test is Test.BELOW or is_size:
            return False
    return not any(
        source is OPAQUE or (isinstance(source, Memory) and source.space != GLOBAL)
        for region in read.regions
        if region.kind is RegionKind.IF and region.test
        for source in inputs_of(region.test)
    )
