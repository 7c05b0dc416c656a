"""Which threads own a buffer's elements, and which kinds of loop and atomic fit that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kcheck.device.integers.formulas import Scalars
from kcheck.dialects.tilelang.facts import AtomicMisuse, LoopFault, WholeBufferAtomic, WrongLoop
from kcheck.dialects.tilelang.program import Access, Block, Statement, StatementKind
from kcheck.dialects.tilelang.state import TileInterpreter, report
from kcheck.dialects.tilelang.values import (
    FRAGMENT,
    LOCAL,
    OPAQUE,
    Bound,
    Buffer,
    Expr,
    Load,
    Memory,
    Operation,
    differs_by_thread,
    inputs_of,
    is_region,
    number,
    picks_a_thread,
    unbound,
)
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import Const, Value

_SPREAD_FROM = 32
"""The compiler gives each thread a copy of a smaller fragment."""
Touch = tuple[Statement, Access]


def check(ev: TileInterpreter, statements: Sequence[Statement]) -> None:
    fragments: dict[Memory, list[Touch]] = defaultdict(list)
    for statement in statements:
        parallel = _parallel_around(statement)
        is_atomic_fault = _check_atomic(ev, statement, bool(parallel))
        if parallel and not is_atomic_fault:
            _check_nesting(ev, statement, parallel)
        for access in statement.accesses:
            if access.target.memory.space == FRAGMENT:
                fragments[access.target.memory].append((statement, access))
            if parallel and isinstance(access.target, Load) and not _by_tile(access):
                _check_in_parallel(ev, statement, access.target)
    for memory, touches in fragments.items():
        if not memory.escaped and not ev.dsl.has_unknown_layouts:
            _check_serial(ev, memory, touches)


def _parallel_around(statement: Statement) -> Block | None:
    return next((block for block in statement.block.outwards() if block.is_parallel), None)


def _by_tile(access: Access) -> bool:
    return access.operation is not None and access.operation.is_tile


def _check_nesting(ev: TileInterpreter, statement: Statement, parallel: Block) -> None:
    inner, operation = statement.inner, statement.operation
    if isinstance(operation, Operation) and operation.is_tile:
        report(ev, WrongLoop(statement.node, LoopFault.HOLDS_TILE_OPERATION, parallel), statement)
    elif inner and inner.construct == "Pipelined" and number(inner.options.get("num_stages")):
        report(ev, WrongLoop(statement.node, LoopFault.HOLDS_PIPELINE, parallel), statement)
    elif inner and inner.is_parallel:
        if statement.block is not parallel:
            report(ev, WrongLoop(statement.node, LoopFault.PARTLY_NESTED, parallel), statement)
        for other in parallel.body if statement.block is parallel else ():
            if other is not statement and (
                other.target or other.kind in (StatementKind.BLOCK, StatementKind.EVALUATE)
            ):
                report(
                    ev,
                    WrongLoop(statement.node, LoopFault.PARTLY_NESTED, parallel),
                    statement,
                    other.when,
                )


def _spelled_indices(value: Value) -> Iterator[Expr]:
    """The loop variables in an index as it is written, without looking into binds."""
    if isinstance(value, Expr) and not isinstance(value, Bound):
        if value.op == "index":
            yield value
        for operand in value.operands:
            yield from _spelled_indices(operand)


def _check_in_parallel(ev: TileInterpreter, statement: Statement, element: Load) -> None:
    memory = element.memory
    if memory.space not in (LOCAL, FRAGMENT):
        return
    for index in (i for operand in element.operands for i in _spelled_indices(operand)):
        if index.block.is_parallel and memory.space == LOCAL:
            if ev.dsl.release.has("checks-parallel-locals"):
                report(
                    ev,
                    WrongLoop(statement.node, LoopFault.INDEXES_LOCAL, index.block, memory),
                    statement,
                )
        elif index.block.is_parallel and _is_dynamic(index.extent):
            report(
                ev,
                WrongLoop(statement.node, LoopFault.DYNAMIC_EXTENT, index.block, memory),
                statement,
            )
    constants = [number(operand) for operand in element.operands]
    if memory.space == FRAGMENT and None not in constants and any(constants):
        loop = _parallel_around(statement)
        if loop and not memory.escaped and not ev.dsl.has_unknown_layouts:
            report(ev, WrongLoop(statement.node, LoopFault.CONSTANT_INDEX, loop, memory), statement)


def _is_dynamic(extent: Value | None) -> bool:
    return isinstance(extent, Expr) and bool(extent.inputs - {OPAQUE})


def _loops_of(index: Value) -> list[Block]:
    loops = (s.block for s in inputs_of(index) if isinstance(s, Expr) and s.op == "index")
    return [loop for loop in loops if isinstance(loop, Block)]


def _check_serial(ev: TileInterpreter, memory: Memory, touches: list[Touch]) -> None:
    """A fragment that is spread over threads is walked by a loop that each thread runs whole.

    Only a store does that. Any other access that needs every element in every thread, such as a
    bind or a test, makes the compiler replicate the fragment, and then the loop is right.
    """
    spread: Statement | None = None
    product: Statement | None = None
    walks: list[tuple[Statement, Access, Block]] = []
    inner_walks: list[tuple[Statement, Block]] = []
    replicated = False
    for statement, access in touches:
        target, operation = access.target, access.operation
        if operation and operation.is_tile:
            if operation.op.startswith("reduce") and access.writes:
                return  # its layout follows from the source's, and stores are guarded to fit
            if "gemm" in operation.op and access.writes:
                product = statement
            if operation.op not in ("clear", "fill"):
                spread = spread or statement
            continue
        if not isinstance(target, Load) or OPAQUE in target.inputs:
            return
        loops = [loop for index in target.operands for loop in _loops_of(index)]
        serial = [loop for loop in loops if not loop.is_parallel]
        if parallel := _parallel_around(statement):
            spread = spread or (statement if len(serial) < len(loops) else None)
            replicated |= len(serial) == len(loops) or bool(serial)
            if len(loops) == len(target.operands):
                inner_walks += [(statement, s) for s in serial if _is_whole(s, target, parallel)]
        elif statement.kind is StatementKind.STORE and _is_walk(target, serial):
            walks.append((statement, access, serial[-1]))
        else:
            replicated = True
    for statement, loop in inner_walks if product else ():
        assert product
        report(
            ev,
            WrongLoop(statement.node, LoopFault.WALKS_ACCUMULATOR, loop, memory, product),
            statement,
            product.when,
        )
    for statement, access, loop in walks if spread and (product or not replicated) else ():
        assert spread and isinstance(access.target, Load)
        size = access.target.buffer.size
        is_constant = access.writes and not inputs_of(statement.values[0])
        is_large = size >= _SPREAD_FROM if size else len(access.target.operands) > 1
        if is_large and not is_constant:
            report(
                ev,
                WrongLoop(statement.node, LoopFault.WALKS_FRAGMENT, loop, memory, spread),
                statement,
                spread.when,
            )


def _is_walk(element: Load, loops: list[Block]) -> bool:
    if not loops or differs_by_thread(element) or len(loops) < len(element.operands):
        return False
    return all(loop.construct != "vectorized" for loop in loops)


def _is_whole(loop: Block, element: Load, parallel: Block) -> bool:
    """Whether a loop within a parallel one runs over a whole dimension of the buffer."""
    return parallel in loop.outwards() and any(
        unbound(index) in loop.indices and loop.indices[0].extent is extent
        for index, extent in zip(element.operands, element.buffer.extents, strict=False)
    )


def _check_atomic(ev: TileInterpreter, statement: Statement, in_parallel: bool) -> bool:
    """With a whole buffer, an atomic is one operation of the block, not one of each thread."""
    for _, _, atomic in statement.accesses:
        if not atomic or not atomic.is_tile or not atomic.op.startswith("atomic_"):
            continue
        target = unbound(atomic.writes[0])
        value = atomic.reads[0] if atomic.reads else target
        is_tile = isinstance(value, Buffer) or is_region(value)
        if is_tile or not isinstance(target, (Buffer, Load)):
            continue
        if why := _misuse(ev.dsl.recorder.scalars, statement, atomic, target, value, in_parallel):
            at = atomic.node if atomic.frame is statement.frame else statement.node
            report(ev, WholeBufferAtomic(at, target.memory, why, value), statement)
            return True
    return False


def _misuse(
    scalars: Scalars,
    statement: Statement,
    atomic: Operation,
    target: Buffer | Load,
    value: Value,
    in_parallel: bool,
) -> AtomicMisuse | None:
    if atomic.returns:
        return AtomicMisuse.RETURNS_PREVIOUS
    if in_parallel:
        return AtomicMisuse.IN_PARALLEL
    blocks = list(statement.block.outwards())
    tests = [
        b.test for b in blocks if b.kind is RegionKind.IF and b.test and differs_by_thread(b.test)
    ]
    if any(picks_a_thread(scalars, test) for test in tests):
        return None
    if differs_by_thread(value):
        return AtomicMisuse.PER_THREAD_VALUE
    if any(isinstance(source, Memory) for test in tests for source in inputs_of(test)):
        return AtomicMisuse.PER_THREAD_BRANCH
    per_thread = any("thread 0" in block.options for block in blocks)
    is_counter = isinstance(target, Buffer) and target.size == 1 and atomic.op == "atomic_add"
    return (
        AtomicMisuse.COUNTS_THREADS if per_thread and is_counter and type(value) is Const else None
    )
