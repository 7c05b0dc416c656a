"""Finds values that pass between threads through shared memory where no barrier can be put.

The compiler adds the barriers that shared memory needs. Under a test that splits a warp it cannot,
unless it can split the `if` between the write and the read.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, islice

from kcheck.device.integers.formulas import Scalars
from kcheck.device.integers.samples import Sample
from kcheck.dialects.tilelang.facts import DivergentExchange
from kcheck.dialects.tilelang.passes.races import guards_of
from kcheck.dialects.tilelang.passes.splitting import pieces
from kcheck.dialects.tilelang.program import Block, Statement
from kcheck.dialects.tilelang.state import TileInterpreter, report
from kcheck.dialects.tilelang.values import (
    OPAQUE,
    SHARED,
    Expr,
    Load,
    Memory,
    inputs_of,
    number,
    picks_a_thread,
)
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import Value

_WARP = 32
_MAX_THREADS = 1024
_MAX_PAIRS = 64
"""How many are tried in one kernel."""

Pair = tuple[Statement, Load, Statement, Load]


def check(ev: TileInterpreter, statements: Sequence[Statement]) -> None:
    for branch, thread, pair in islice(_candidates(ev, statements), _MAX_PAIRS):
        write, written, read, _ = pair
        if _meet(ev.dsl.recorder.scalars, thread, *pair):
            report(
                ev, DivergentExchange(read.node, written.memory, branch, write), read, write.when
            )


def _candidates(
    ev: TileInterpreter, statements: Sequence[Statement]
) -> Iterator[tuple[Block, Expr, Pair]]:
    for statement in statements:
        block = statement.inner
        if not block or block.kind is not RegionKind.IF or not block.test:
            continue
        threads = [s for s in inputs_of(block.test) if isinstance(s, Expr) and s.op == "thread"]
        if len(threads) != 1 or any(outer.is_parallel for outer in block.outwards()):
            continue
        arms = [[inner for inner in block.body if inner.arm == arm] for arm in (0, 1)]
        for piece in arms if block.has_else else pieces(ev, block):
            pairs = _pairs(block, [inner for part in piece for inner in part.walk()])
            if (first := next(pairs, None)) and _splits_a_warp(
                ev.dsl.recorder.scalars, block.test, threads[0]
            ):
                yield from ((block, threads[0], pair) for pair in chain([first], pairs))


def _pairs(branch: Block, body: list[Statement]) -> Iterator[Pair]:
    """Each store to shared memory, with each later load from the same buffer."""
    if any(statement.may_synchronise for statement in body):
        return
    touches = [
        (statement, access.target, access.writes)
        for statement in body
        for access in statement.accesses
        if isinstance(access.target, Load) and not access.operation
        if access.target.memory.space == SHARED and not access.target.buffer.is_view
    ]
    for position, (write, written, writes) in enumerate(touches):
        for read, loaded, also_writes in touches[position + 1 :] if writes else ():
            is_later = read is not write or _is_repeated(read, branch)
            if not also_writes and loaded.memory is written.memory and is_later:
                yield write, written, read, loaded


def _is_repeated(statement: Statement, branch: Block) -> bool:
    return any(block.is_loop and branch in block.outwards() for block in statement.block.outwards())


def _count(thread: Expr) -> int:
    return min(number(thread.extent) or _WARP, _MAX_THREADS)


def _splits_a_warp(scalars: Scalars, test: Value, thread: Expr) -> bool:
    """A comparison with a Python value that is not known may well fall between two warps."""
    sources = inputs_of(test) - {thread, OPAQUE}
    for first in range(0, _count(thread), _WARP):
        outcomes = {Sample(scalars, {thread: first + lane}).of(test) for lane in range(_WARP)}
        if len(outcomes) > 1 and (sources or all(isinstance(o, int) for o in outcomes)):
            return True
    return False


def _meet(
    scalars: Scalars, thread: Expr, write: Statement, written: Load, read: Statement, loaded: Load
) -> bool:
    """Whether, in the first iterations, one thread reads the element that another writes."""
    writers, readers = (
        _places(scalars, thread, write, written),
        _places(scalars, thread, read, loaded),
    )
    return any(
        len(writers.get(place, ())) == 1 and threads - writers[place]
        for place, threads in readers.items()
    )


def _places(
    scalars: Scalars, thread: Expr, statement: Statement, element: Load
) -> dict[Hashable, set[int]]:
    """The threads that may touch each element."""
    found: dict[Hashable, set[int]] = {}
    guards = guards_of(statement)
    unknown = any(
        s is OPAQUE or isinstance(s, Memory) for i in element.operands for s in inputs_of(i)
    )
    if guards is None or unknown or any(b.is_parallel for b in statement.block.outwards()):
        return found
    first: dict[Value, int] = {
        index: 0 for block in statement.block.outwards() for index in block.indices if index.extent
    }
    for lane in range(_count(thread)):
        sample = Sample(scalars, {**first, thread: lane})
        if all(_may_pass(sample, test, wanted, lane) for test, wanted in guards):
            found.setdefault(tuple(map(sample.of, element.operands)), set()).add(lane)
    return found


def _may_pass(sample: Sample, test: Value, wanted: bool, lane: int) -> bool:
    outcome = sample.of(test)
    if isinstance(outcome, int):
        return bool(outcome) == wanted
    return not (wanted and picks_a_thread(sample.scalars, test)) or lane == 0
