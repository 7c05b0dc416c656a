"""Faults in memory and arithmetic that compile, and give wrong numbers."""

import ast

from kcheck.device.passes.overflow import LateWidening
from kcheck.device.passes.uninitialized import UninitializedRead, Written
from kcheck.dialects.cute.rules.registry import CHECKS, describe
from kcheck.dialects.cute.state import Role
from kcheck.rules import uninitialized
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark
from kcheck.semantic.syntax import quoted

_FLAGS_OF_CALLER = Doubt(
    "note", "a caller that was not seen sets the flags of the read and the write"
)

UNINITIALIZED = describe(
    "uninitialized-read",
    "A register or shared tensor is read before anything is written to it",
    """
    `make_rmem_tensor`, `make_fragment_like` and `SmemAllocator` give memory with whatever was in
    it before, and the compiler does not check that it is written. A warp MMA always adds to its
    accumulator; a warpgroup MMA does so once `ACCUMULATE` is set.

    A tensor is followed as a whole, through views, partitions, pointers and helpers: a write to
    one element counts for all. Shared memory may be filled by a branch that stands later in the
    source. Code that kcheck cannot follow is taken to write. A copy to another such tensor counts
    only if that one is used.
    """,
    """
    total = cute.make_rmem_tensor(1, Float32)
    for i in range(n):
        total[0] += x[i]
    """,
    """
    total = cute.make_rmem_tensor(1, Float32)
    total.fill(0)
    for i in range(n):
        total[0] += x[i]
    """,
    fixable=True,
)

LATE_WIDENING = describe(
    "late-widening",
    "A 32-bit product overflows before it is widened to 64 bits",
    """
    A product of two 32-bit values has 32 bits, whatever it is converted to afterwards. This is
    reported only where constants, loop bounds and the launch's grid and block show that the
    product does not fit.
    """,
    """
    for row in range(4):
        offset = Int64(row * 2**30)
    """,
    """
    for row in range(4):
        offset = Int64(row) * 2**30
    """,
    "warning",
)


@CHECKS.on(UninitializedRead)
def _uninitialized(fact: UninitializedRead) -> Finding:
    finding = uninitialized.finding(UNINITIALIZED, fact, "NAME.fill(0)")
    in_kernel = any(f.function and f.function.role is Role.KERNEL for f in fact.frame.outwards())
    if fact.written is Written.UNDER_FLAG and fact.is_guarded and not in_kernel:
        finding.doubts = [_FLAGS_OF_CALLER]
    return finding


@CHECKS.on(LateWidening)
def _widening(fact: LateWidening) -> Finding:
    product = fact.product.node
    factor = product.left if isinstance(product, ast.BinOp) else None
    example = f", as in `Int64({quoted(factor)[1:-1]})`" if isinstance(factor, ast.Name) else ""
    return Finding(
        LATE_WIDENING,
        f"{quoted(product)} reaches {fact.reaches:,}, and wraps as `{fact.width.name}`"
        " before it is widened",
        "computed in 32 bits",
        [Mark(fact.frame.module, fact.node, "widened only here")],
        f"widen a factor before multiplying{example}",
        at=(fact.product.frame.module, product),
        calls=True,
    )
