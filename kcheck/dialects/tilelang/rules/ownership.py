"""An element is used by threads that do not own it, or by several at once."""

import ast

from kcheck.dialects.tilelang.facts import (
    AtomicMisuse,
    DivergentExchange,
    LoopFault,
    Race,
    WholeBufferAtomic,
    WrongLoop,
)
from kcheck.dialects.tilelang.rules.registry import CHECKS, allocation_mark, block_mark, describe
from kcheck.dialects.tilelang.values import FRAGMENT, GLOBAL
from kcheck.rules import places
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark
from kcheck.semantic.syntax import quoted

RACE = describe(
    "parallel-race",
    "Iterations of a `T.Parallel` loop store different values to one element",
    """
    The iterations are spread over threads, in no order. kcheck reports a store only when it has
    found two iterations that pass its guards and reach the same element. When data chooses
    the writer or the element, it reports only counts and sums, and a scratch buffer that each
    iteration resets, fills and reads. A fragment's result depends on the layout that the compiler
    picks, so that is a warning, or only a note for a sum that the layout is free to keep within
    one thread.
    """,
    """
    for i, j in T.Parallel(64, 64):
        Y[i] += X[i, j]
    """,
    """
    for i, j in T.Parallel(64, 64):
        T.atomic_add(Y[i], X[i, j])
    """,
)

WRONG_LOOP = describe(
    "wrong-loop-kind",
    "A buffer or an operation is used in a kind of loop that does not fit it",
    """
    A local buffer is private to a thread, so `T.Parallel` cannot index it (from 0.1.14). A
    fragment is spread
    over threads, so a serial loop, which each thread runs whole, finds only its own elements: that
    compiles, and gives wrong numbers. In `T.Parallel`, a fragment cannot be indexed by a loop of
    dynamic extent or by a constant other than 0, and there can be no tile operation, pipelined
    loop, or second parallel loop beside other statements.
    """,
    """
    T.copy(X, frag)
    for i in T.serial(128):
        Y[i] = frag[i]
    """,
    """
    T.copy(X, frag)
    for i in T.Parallel(128):
        Y[i] = frag[i]
    """,
)

WHOLE_BUFFER = describe(
    "whole-buffer-atomic",
    "An atomic that each thread should run is given a whole buffer",
    """
    With a buffer or a slice as its destination, an atomic is a tile operation: each element is
    updated once, by the thread that owns it. For a buffer of one element, all threads but the
    first are dropped. Adding one value to a whole tile is fine, and is not reported.
    """,
    "T.atomic_add(Total, X[tx])",
    "T.atomic_add(Total[0], X[tx])",
)

EXCHANGE = describe(
    "divergent-exchange",
    "Threads exchange values through shared memory under a test that splits a warp",
    """
    The compiler adds the barriers that shared memory needs, and can split a plain `if` to make
    room for one. In a loop within the `if`, or in an `if` with an `else`, it cannot: the barrier
    moves above the `if`, and the write and the read race. A body with a barrier of its own is not
    reported.
    """,
    """
    if tx % 2 == 0:
        for step in T.serial(4):
            board[tx] = X[step, tx]
            Y[step, tx] = board[126 - tx]
    """,
    """
    for step in T.serial(4):
        board[tx] = X[step, tx]
        if tx % 2 == 0:
            Y[step, tx] = board[126 - tx]
    """,
    "warning",
)

_PARALLEL = "its iterations are spread over threads"
_SERIAL = "each thread runs all its iterations"
# The headline, the label of the loop, and the remedy.
_LOOPS = {
    LoopFault.INDEXES_LOCAL: (
        "{} is private to each thread, so a `T.Parallel` index cannot address it",
        _PARALLEL,
        "use `T.serial`, `T.unroll` or `T.vectorized`, or allocate a fragment",
    ),
    LoopFault.DYNAMIC_EXTENT: (
        "the fragment {} is indexed by a `T.Parallel` loop whose extent is a runtime value",
        _PARALLEL,
        "loop over the whole fragment, and test the index",
    ),
    LoopFault.CONSTANT_INDEX: (
        "in `T.Parallel`, the only constant that can index the fragment {} is 0",
        _PARALLEL,
        "keep the values in shared memory or in a local buffer",
    ),
    LoopFault.WALKS_FRAGMENT: (
        "the fragment {} is spread over threads, but a serial loop walks it",
        _SERIAL,
        "use `T.Parallel` or a `T.reduce_*`, or copy it to shared memory first",
    ),
    LoopFault.WALKS_ACCUMULATOR: (
        "the accumulator {} is spread over threads, but a serial loop walks one of its dimensions",
        _SERIAL,
        "use a `T.reduce_*`, or copy it to shared memory first",
    ),
    LoopFault.HOLDS_TILE_OPERATION: (
        "a tile operation cannot stand in `T.Parallel`",
        _PARALLEL,
        "move it out of the loop, or use a serial loop",
    ),
    LoopFault.HOLDS_PIPELINE: (
        "`T.Pipelined` cannot stand in `T.Parallel`",
        _PARALLEL,
        "swap the two loops",
    ),
    LoopFault.PARTLY_NESTED: (
        "a `T.Parallel` within another must be its whole body",
        _PARALLEL,
        "join them as `T.Parallel(m, n)`, or make one serial",
    ),
}
_ATOMICS = {
    AtomicMisuse.PER_THREAD_VALUE: "so only the threads that own its elements add their values",
    AtomicMisuse.PER_THREAD_BRANCH: "so only the threads that own its elements take part",
    AtomicMisuse.COUNTS_THREADS: "so it runs once for the block, not once for each thread",
    AtomicMisuse.IN_PARALLEL: "which cannot stand in `T.Parallel`",
    AtomicMisuse.RETURNS_PREVIOUS: "which cannot return a previous value",
}

_MAY_BE_SERIAL = Doubt("note", "the layout may give all those iterations to one thread")

_BY_LAYOUT = Doubt("warning", "it depends on the layout that the compiler infers")

_MAY_BE_MEANT = Doubt("warning", "updating the whole buffer may be meant")


@CHECKS.on(Race)
def _race(fact: Race) -> Finding:
    loop, is_fragment = fact.loop, fact.memory.space == FRAGMENT
    target = loop.node.target if isinstance(loop.node, ast.For) else None
    names = target.elts if isinstance(target, (ast.Tuple, ast.List)) else [target]
    name = names[list(loop.indices).index(fact.index)] if len(names) == len(loop.indices) else None
    which = f" that differ in {quoted(name)}" if isinstance(name, ast.Name) else ""
    if fact.refilled_at:
        return Finding(
            RACE,
            f"iterations{which} share {fact.memory} for their own results",
            "each resets it here, while others use it",
            [block_mark(loop, _PARALLEL), places.mark(fact.refilled_at, "each fills it here")],
            "allocate it with `T.alloc_local`, or give it a dimension for that index",
            calls=True,
        )
    return Finding(
        RACE,
        f"iterations{which} store to the same element of {fact.memory}",
        "stored by several threads",
        [block_mark(loop, _PARALLEL)],
        "use an atomic or a `T.reduce_*`, or a serial loop for that index"
        if fact.accumulates
        else "let one iteration store it, or use a serial loop for that index",
        doubts=[_MAY_BE_SERIAL] if fact.may_be_serial else [_BY_LAYOUT] if is_fragment else [],
        calls=True,
    )


@CHECKS.on(WrongLoop)
def _wrong_loop(fact: WrongLoop) -> Finding:
    message, label, remedy = _LOOPS[fact.what]
    marks = [block_mark(fact.loop, label)]
    if fact.memory:
        marks.insert(0, allocation_mark(fact.memory, "allocated here"))
    if spread := fact.spread_by:
        marks.append(Mark(spread.frame.module, spread.node, "this spreads it over threads"))
    return Finding(
        WRONG_LOOP,
        message.format(fact.memory),
        marks=marks,
        help=remedy,
        doubts=[_BY_LAYOUT] if fact.what is LoopFault.WALKS_FRAGMENT else [],
        cause=(fact.loop.node, fact.memory.origin.node) if fact.memory else None,
        calls=True,
    )


@CHECKS.on(WholeBufferAtomic)
def _whole_buffer(fact: WholeBufferAtomic) -> Finding:
    memory = fact.memory
    return Finding(
        WHOLE_BUFFER,
        f"an atomic on all of {memory} is a tile operation, {_ATOMICS[fact.why]}",
        "the destination has no index",
        [allocation_mark(memory, "allocated here")] * (memory.space != GLOBAL),
        f"name an element, as in `{memory.name or 'buffer'}[0]`",
        doubts=[_MAY_BE_MEANT]
        if fact.why in (AtomicMisuse.PER_THREAD_BRANCH, AtomicMisuse.COUNTS_THREADS)
        else [],
        calls=True,
    )


@CHECKS.on(DivergentExchange)
def _exchange(fact: DivergentExchange) -> Finding:
    write = fact.write
    return Finding(
        EXCHANGE,
        f"no barrier can separate this read of {fact.memory} from another thread's write",
        "reads what another thread writes",
        [
            block_mark(fact.branch, "only some threads of a warp get past this test"),
            Mark(write.frame.module, write.node, "written here"),
        ],
        "let all threads run the exchange, and put only the single statements under the test",
        cause=(fact.branch.node, fact.memory.origin.node),
        calls=True,
    )
