"""Barriers that compile, and then hang the GPU or let threads through too early."""

import ast

from kcheck.device.passes.barriers import Miscount, UninitializedBarrier, Unit
from kcheck.device.passes.divergence import Divergence
from kcheck.device.passes.registers import REGISTER_FILE, BadRegisterClaim, Unshared
from kcheck.device.synchronisation import Barrier
from kcheck.diagnostics.model import Edit, Fix
from kcheck.dialects.cute.emitting.barriers import UncalledBarrier
from kcheck.dialects.cute.rules.registry import CHECKS, describe
from kcheck.dialects.cute.rules.witnesses import doubts_of, sizes_of
from kcheck.engine.regions import RegionKind
from kcheck.rules import places
from kcheck.rules.finding import Finding, Mark
from kcheck.semantic.syntax import quoted

DIVERGENT = describe(
    "divergent-collective",
    "An operation of a whole warp or block is reached by only part of it",
    """
    A shuffle, a vote, `sync_warp()` and `elect_one()` wait for all 32 lanes, and so does
    `warp_idx()`, which is a shuffle. A TMA load or reduction elects its own thread from the whole
    warp; a plain TMA store does not. A lane that skips one leaves the others waiting.

    Threads that pass unequal numbers of block barriers meet at the wrong ones. Roles may each have
    their own `sync_threads()`, and threads may end without reaching one.
    """,
    """
    if cute.arch.lane_idx() == 0:
        partial[cute.arch.warp_idx()] = total
    """,
    """
    warp = cute.arch.warp_idx()
    if cute.arch.lane_idx() == 0:
        partial[warp] = total
    """,
)

MISMATCH = describe(
    "barrier-mismatch",
    "A barrier waits for another number of threads or bytes than it gets",
    """
    A named barrier opens when `num_threads` threads have arrived. A phase of an mbarrier ends when
    it has had as many arrivals as `mbarrier_init` gave it, and all the bytes that were expected.
    With too few it never opens, and with too many it opens early. Each thread that runs an arrival
    counts, so `mbarrier_arrive_and_expect_tx` is usually one thread's job.
    """,
    """
    cute.arch.mbarrier_init(ready, 128)
    if tid < 32:
        cute.arch.mbarrier_arrive(ready)
    """,
    """
    cute.arch.mbarrier_init(ready, 32)
    if tid < 32:
        cute.arch.mbarrier_arrive(ready)
    """,
)

UNCALLED = describe(
    "barrier-not-called",
    "A barrier, a fence or a wait is named but not called",
    "Without its parentheses the statement emits nothing, and the compiler says nothing.",
    "cute.arch.sync_threads",
    "cute.arch.sync_threads()",
    fixable=True,
)

REGISTERS = describe(
    "register-budget",
    "The warpgroups of a block do not fit the registers that they set",
    """
    `setmaxregister_increase` waits until the registers are free, and a block has 65,536: 512 for
    one thread of each warpgroup together. All four warps of a warpgroup must take part.
    """,
    """
    if warp < 4:
        cute.arch.setmaxregister_decrease(40)
    else:  # two warpgroups
        cute.arch.setmaxregister_increase(256)
    """,
    """
    if warp < 4:
        cute.arch.setmaxregister_decrease(40)
    else:  # two warpgroups
        cute.arch.setmaxregister_increase(232)
    """,
)


@CHECKS.on(Divergence)
def _divergence(fact: Divergence) -> Finding:
    split, guard = fact.witness.found, fact.guard
    at, name = split.operation.at, places.called(split.operation.at)
    threads = f"thread {split.inside} reaches `{name}`, but thread {split.outside}"
    marks = []
    if guard.region:
        said = "one lane runs this" if guard.kind is RegionKind.WITH else "the two part here"
        marks.append(Mark(guard.region.frame.module, guard.region.node, said))
    if isinstance(split.operation, Barrier) and split.meets_at:
        marks.append(places.mark(split.meets_at.at, "both go on to this"))
        message, label = f"{threads} goes on without it", "the whole block must arrive"
        remedy = "move the barrier to where all threads reach it, or use a named barrier"
    else:
        message, label = f"{threads} of the same warp does not", "all 32 lanes must run this"
        remedy = "move it to where the whole warp reaches it"
        if name == "copy":
            remedy = "test the index of the warp instead: a TMA copy elects its own thread"
    return Finding(
        DIVERGENT,
        message,
        label,
        marks,
        remedy,
        notes=sizes_of(fact.witness),
        doubts=doubts_of(fact.witness),
        cause=(at.node, guard.region and guard.region.node),
        calls=True,
    )


@CHECKS.on(Miscount)
def _miscount(fact: Miscount) -> Finding:
    unit, expected, actual, _, other = fact.count
    is_short = actual < expected
    outcome = "so it never opens" if is_short else "so it opens early"
    if unit is Unit.BYTES:
        message = f"the mbarrier expects {expected:,} bytes, and its copies deliver {actual:,}"
        label, there = "counted in bytes", "a copy that signals it"
        remedy = "expect the size of the tiles in bytes, as `cute.size_in_bytes` gives it"
    elif unit is Unit.THREADS:
        message = f"the barrier counts {expected:,} threads, and {actual:,} arrive, {outcome}"
        label, there = "they arrive here", "its count"
        remedy = "count 32 threads for each warp that reaches the barrier"
    else:
        arrivals = f"{actual:,} arrival{'s' * (actual != 1)}"
        message = f"the mbarrier counts {expected:,}, and gets {arrivals}, {outcome}"
        label, there = "each thread that gets here arrives", "its count"
        remedy = "count each thread that arrives"
        remedy += "" if is_short else ", or arrive under `with cute.arch.elect_one():`"
    return Finding(
        MISMATCH,
        message,
        label,
        [places.mark(other, there)] if other else [],
        remedy,
        notes=["the numbers are those of an example of the kernel's sizes"] * fact.is_sampled,
        cause=other.node if other else None,
        calls=True,
    )


@CHECKS.on(UninitializedBarrier)
def _uninitialized(fact: UninitializedBarrier) -> Finding:
    name = places.name_of(fact.buffer)
    return Finding(
        MISMATCH,
        f"the mbarrier{f' `{name}`' if name else ''} is used, but nothing initialises it",
        "used here",
        [places.mark(fact.buffer.at, "allocated here")],
        "let one thread call `mbarrier_init`, then `mbarrier_init_fence()` and `sync_threads()`",
        calls=True,
    )


@CHECKS.on(UncalledBarrier)
def _uncalled(fact: UncalledBarrier) -> Finding:
    edit = Edit("replace", fact.frame.module.span(fact.node), f"{ast.unparse(fact.node)}()")
    return Finding(
        UNCALLED,
        f"{quoted(fact.node)} is named but not called",
        "this does nothing",
        help="call it",
        fix=None if fact.takes_arguments else Fix("call it", (edit,), safe=False),
    )


@CHECKS.on(BadRegisterClaim)
def _registers(fact: BadRegisterClaim) -> Finding:
    fault = fact.fault
    if isinstance(fault, Unshared):
        claim = fault.claim
        return Finding(
            REGISTERS,
            f"warp {claim.warp} sets its registers to {claim.registers}, "
            f"but warp {fault.warp} of the same warpgroup never does",
            "all four warps must run this",
            help="set the same number in all the warps of the warpgroup, idle ones too",
        )
    return Finding(
        REGISTERS,
        f"the warpgroups claim {fault.total:,} registers, and a block has {REGISTER_FILE:,}",
        f"{fault.claims[0].registers} for each thread",
        [places.mark(c.statement.at, f"{c.registers} for each thread") for c in fault.claims[1:]],
        "lower the numbers, so that those of all the warpgroups add up to 512 at most",
    )
