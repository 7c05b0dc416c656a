"""Accesses that compile and go wrong on the GPU, and launches that it refuses."""

import ast

from kcheck.device.passes.bounds import OutOfBounds
from kcheck.device.passes.limits import RefusedLaunch
from kcheck.device.passes.races import Race
from kcheck.device.program import Access, Mode, Share
from kcheck.dialects.cute.rules.registry import CHECKS, describe
from kcheck.dialects.cute.rules.witnesses import doubts_of, sizes_of
from kcheck.rules import launch_limits, places
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding

_ONE_WARP = Doubt("warning", "the lanes of one warp usually run in step, but need not")

RACE = describe(
    "shared-memory-race",
    "Two threads touch one element of shared memory, one to write it, with no barrier between",
    """
    Warps run in no fixed order. What one thread writes is there for another only after a barrier:
    `sync_threads()` for the block, a named barrier for those who arrive, `sync_warp()` within a
    warp. A loop needs a barrier after its reads too, unless it alternates between stages. Such a
    kernel often passes its tests.

    The indices are computed for every thread of the launch. One that depends on loaded data is
    left alone.
    """,
    """
    tile[tid] = x[tid]
    y[tid] = tile[127 - tid]
    """,
    """
    tile[tid] = x[tid]
    cute.arch.sync_threads()
    y[tid] = tile[127 - tid]
    """,
)

OUT_OF_BOUNDS = describe(
    "out-of-bounds",
    "A thread reads or writes outside a tensor",
    """
    No subscript is checked on the device, in registers, shared memory or global memory. A tiled
    copy rounds its tensor up to whole tiles, and a false predicate keeps an asynchronous copy from
    reading but not from writing.

    It is reported where the sizes are known, or where the index and the extent come from the same
    size, as with a grid of `ceil_div(n, 128)` blocks.
    """,
    """
    i = bid * 128 + tid  # in ceil_div(cute.size(x), 128) blocks
    y[i] = x[i]
    """,
    """
    i = bid * 128 + tid
    if i < cute.size(x):
        y[i] = x[i]
    """,
)

LAUNCH_LIMIT = describe(
    "launch-limit",
    "A launch is over a limit of the GPU",
    """
    A block has at most 1,024 threads, and a grid at most 65,535 blocks along y and z. A cluster
    must divide the grid. Shared memory is limited by the architecture, which comes from the
    compiler's options or from the `architecture` setting. An explicit `smem=` below what the
    kernel allocates ends in an illegal address.
    """,
    "kernel(x).launch(grid=(1, 1, 1), block=(128, 16, 1))",
    "kernel(x).launch(grid=(2, 1, 1), block=(128, 8, 1))",
)


def _verb(access: Access) -> str:
    return "reads" if access.mode is Mode.READ else "writes"


def _tensor_name(access: Access) -> str | None:
    node = access.at.node
    spelt = ast.unparse(node.value) if isinstance(node, ast.Subscript) else None
    return places.name_of(access.buffer) or spelt


@CHECKS.on(Race)
def _race(fact: Race) -> Finding:
    meeting = fact.witness.found
    earlier, later, (one, other) = meeting.earlier, meeting.later, meeting.threads
    frame, (second, _) = places.meeting(later.at, earlier.at)
    name = _tensor_name(later)
    element = f"an element of `{name}`" if name else "an element"
    if name and meeting.coordinate:
        element = f"`{name}[{', '.join(map(str, meeting.coordinate))}]`"
    when = " in the pass before" if meeting.in_later_pass else ""
    barrier = "sync_warp" if meeting.is_within_warp else "sync_threads"
    remedy = f"call `cute.arch.{barrier}()` between the two"
    if earlier.at.node is later.at.node and not meeting.in_later_pass:
        remedy = "let one thread write it, or use an atomic"
    return Finding(
        RACE,
        f"thread {other} {_verb(later)} {element}, which thread {one} {_verb(earlier)}{when}"
        " with no barrier between",
        f"thread {other} {_verb(later)} here",
        [
            *places.marks(earlier.at, frame, f"thread {one} {_verb(earlier)} here"),
            places.mark(later.at, f"thread {other} {_verb(later)} here"),
        ],
        remedy,
        notes=sizes_of(fact.witness),
        at=(frame.module, second),
        doubts=[*doubts_of(fact.witness), *[_ONE_WARP] * meeting.is_within_warp],
        cause=(later.buffer and later.buffer.at.node, name),
    )


@CHECKS.on(OutOfBounds)
def _out_of_bounds(fact: OutOfBounds) -> Finding:
    access, stray = fact.access, fact.witness.found
    who = "each thread" if stray.thread is None else f"thread {stray.thread}"
    who += f" of block {stray.block:,}" if stray.block is not None else ""
    name = fact.parameter or _tensor_name(access)
    tensor = f"`{name}`" if name else "a tensor"
    tensor = tensor if stray.mode is None else f"mode {stray.mode} of {tensor}"
    remedy = "guard the access with a test of the index, or make the tensor larger"
    if isinstance(access.part, Share):
        remedy = "keep those threads from the copy with an `if`, or pad the tensor to whole tiles"
    return Finding(
        OUT_OF_BOUNDS,
        f"{who} {_verb(access)} index {stray.position:,} of {tensor}, which has {stray.extent:,}",
        "out of bounds",
        [places.mark(access.buffer.at, "allocated here")] if access.buffer else [],
        remedy,
        notes=sizes_of(fact.witness),
        doubts=doubts_of(fact.witness),
        cause=(access.buffer.at.node if access.buffer else fact.frame.qualified_name, name),
        calls=True,
    )


@CHECKS.on(RefusedLaunch)
def _refused(fact: RefusedLaunch) -> Finding:
    return launch_limits.finding(LAUNCH_LIMIT, fact)
