"""The shared read-before-write analysis, with what TileLang's expression trees add to it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kcheck.engine.buffers import Access, Buffer, Buffers, UninitializedRead
from kcheck.engine.conditions import members
from kcheck.engine.guards import Formulas, Guard, loops_of
from kcheck.engine.values import Const, Value
from kcheck.tilelang.facts import UnsetRead
from kcheck.tilelang.values import GLOBAL, OPAQUE, Expr, Load, Memory, inputs_of, parts

if TYPE_CHECKING:
    from kcheck.tilelang.driver import TileEvaluator


class _Formulas(Formulas):
    def picks_one(self, test: Value | None, depth: int = 0) -> bool:
        """An equality of loaded values singles out no thread."""
        if test and any(isinstance(source, Memory) for source in inputs_of(test)):
            return False
        return super().picks_one(test, depth)


class TileBuffers(Buffers):
    def __init__(self, ev: TileEvaluator) -> None:
        super().__init__(ev)
        self.formulas = _Formulas(lambda value, loop: False)

    def update(self, value: Value, node: ast.AST, is_derived: bool) -> None:
        """A write. `is_derived` if its operation surely has read the same buffer."""
        for _, buffer in self._buffers(value):
            buffer.last_read = node if is_derived else None
        self.write(value, node)

    def _too_late(self, buffer: Buffer, write: Access, read: Access) -> str | None:
        """A later write is no excuse if it builds on what is there, whatever guards the read.

        Nor is it when only the input data could keep the first iteration from the read.
        """
        found = super()._too_late(buffer, write, read)
        if found or write.time < read.time or write.escapes or read.varying:
            return found
        if write.accumulates:
            return "later"
        if buffer.shared or any(other.time < read.time for other in buffer.writes):
            return None
        guards = enumerate(read.path)
        is_open = all(self._lets_in(guard, read.path[:position]) for position, guard in guards)
        return "later" if is_open and write.path == read.path[: len(write.path)] else None

    def _lets_in(self, guard: Guard, outer: tuple[Guard, ...]) -> bool:
        if self.formulas.runs_at_once((*outer, guard), len(outer)):
            return True
        loops = {loop.test for loop in loops_of(outer)}
        return guard.kind == "if" and guard.test is not None and _is_data(guard.test, loops)


def _is_data(test: Value, indices: set[Value | None], depth: int = 0) -> bool:
    """Whether a test changes between iterations only through what it loads from global memory."""
    if isinstance(test, Load):
        return test.memory.space == GLOBAL
    if OPAQUE in inputs_of(test) or test in indices or depth > 8:
        return False
    operands = test.operands if isinstance(test, Expr) else ()
    return all(_is_data(part, indices, depth + 1) for o in operands for _, part in parts(o))


def unset_reads(ev: TileEvaluator) -> Iterator[UnsetRead]:
    caller, ev.frame.caller = ev.frame.caller, None  # the kernel is over, if not its factory
    reads = ev.buffers.conclude()
    ev.frame.caller = caller
    for read in reads:
        assert isinstance(read, UninitializedRead)
        memory, by_extern = ev.memories[read.buffer], read.node in ev.extern_calls
        if by_extern and (len(memory.mentions) > 1 or read.why != "never"):
            continue  # it is used afterwards, so the call may have written it by reference
        is_doubtful = read.when != read.reach and not _is_plain_flag(ev, read)
        clears = read.node in ev.additive
        fact = UnsetRead(read.node, read, memory, clears, by_extern, is_doubtful)
        fact.frame, fact.regions = read.frame, read.regions
        fact.when, fact.reach, fact.since = read.when, read.reach, read.since
        yield fact


def _is_plain_flag(ev: TileEvaluator, read: UninitializedRead) -> bool:
    """Whether only a factory's switches decide on the write, and no variable stands in for them.

    Sizes are related in ways that the code seldom states.
    """
    logic = ev.logic
    for index in members(logic.support[logic.simplify(read.when, read.reach)]):
        subject, test, operand = ev.symbols.atoms[index]
        is_size = type(operand) is Const and type(operand.value) in (int, float)
        if not subject.free or test == "<" or is_size:
            return False
    return not any(
        source is OPAQUE or (isinstance(source, Memory) and source.space != GLOBAL)
        for region in read.regions
        if region.kind == "if" and region.test
        for source in inputs_of(region.test)
    )
