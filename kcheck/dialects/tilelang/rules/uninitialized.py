"""A buffer is read before anything has written to it."""

from kcheck.dialects.tilelang.facts import UnsetRead
from kcheck.dialects.tilelang.rules.registry import CHECKS, describe, sibling
from kcheck.dialects.tilelang.values import REDUCER, VAR
from kcheck.logic.feasibility import Weakness
from kcheck.rules import uninitialized
from kcheck.rules.doubts import OF_WEAKNESS, Doubt
from kcheck.rules.finding import Finding

UNINITIALIZED = describe(
    "uninitialized-read",
    "A buffer is read before it is written",
    """
    An allocation holds whatever the registers or shared memory held. `T.gemm` adds to its
    accumulator unless `clear_accum` holds, and so do atomics and a reduction with `clear=False`.

    A write to any element, through any view, counts for the whole buffer, and so does handing it
    to unknown code. Shared memory may be filled by a branch of other threads that comes later.
    An unset `T.alloc_var` is only a warning: the generated CUDA zeroes it, but only once, even
    when it is allocated in a loop.
    """,
    """
    acc = T.alloc_fragment((64, 64), "float32")
    for k in T.Pipelined(8, num_stages=2):
        T.gemm(a, b, acc)
    """,
    """
    acc = T.alloc_fragment((64, 64), "float32")
    T.clear(acc)
    for k in T.Pipelined(8, num_stages=2):
        T.gemm(a, b, acc)
    """,
    fixable=True,
)

_ZEROED = Doubt(
    "warning", "the generated CUDA zeroes such a variable, but only once, even in a loop"
)

_BY_REFERENCE = Doubt("warning", "the external function may take it by reference, to write it")


@CHECKS.on(UnsetRead)
def _unset(fact: UnsetRead) -> Finding:
    memory = fact.memory
    is_epoch = memory.space == REDUCER and not memory.reduction
    start = sibling(memory.origin.node, "reducer_init" if is_epoch else "clear")
    clear = "NAME = 0" if memory.space == VAR else f"{start}(NAME)"
    finding = uninitialized.finding(UNINITIALIZED, fact.read, clear)
    if not fact.clears or memory.reduction not in ("", "sum"):
        finding.fix = None
        if fact.read.accumulates:
            finding.help = "give it its starting value before each run of updates"
    if is_epoch:
        finding.help = "start the reducer with `T.reducer_init` first"
    if memory.space == VAR:
        finding.help = "give it a value with `init=`"
    if memory.space == VAR or fact.by_extern:
        finding.doubts = [_ZEROED if memory.space == VAR else _BY_REFERENCE]
    if fact.is_doubtful:
        finding.doubts = [OF_WEAKNESS[Weakness.TIED_TESTS]]
    return finding
