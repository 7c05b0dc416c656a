"""The finding for a launch that is over a limit of the GPU, in any DSL."""

from kcheck.device.passes.limits import Limit, RefusedLaunch
from kcheck.diagnostics.rule import Rule
from kcheck.rules import places
from kcheck.rules.finding import Finding

_BUFFERS_SHOWN = 4
# The headline and the remedy.
_WORDS = {
    Limit.THREADS: (
        "a block of {asked:,} threads is launched, and a block may have {allowed:,}",
        "use fewer threads, and give each more work",
    ),
    Limit.BLOCK_EXTENT: (
        "the block has {asked:,} threads along {axis}, and may have {allowed:,}",
        "put the long extent along x",
    ),
    Limit.GRID_EXTENT: (
        "the grid has {asked:,} blocks along {axis}, and may have {allowed:,}",
        "put the long extent along x, or give each block more work",
    ),
    Limit.CLUSTER_SIZE: (
        "a cluster of {asked:,} blocks is launched, and {gpu} takes more than {allowed:,}",
        "use a smaller cluster",
    ),
    Limit.CLUSTER_IN_GRID: (
        "clusters of {allowed:,} do not divide the grid's {asked:,} blocks along {axis}",
        "round the grid up to a multiple of the cluster, and guard the extra blocks",
    ),
    Limit.SHARED_CAPACITY: (
        "a block needs {asked:,} bytes of shared memory, and {holder} gives it {allowed:,}",
        "use smaller tiles or fewer stages",
    ),
    Limit.SHARED_REQUEST: (
        "the launch asks for {allowed:,} bytes of shared memory, and the kernel takes {asked:,}",
        "leave `smem` out, so that the compiler computes it",
    ),
}


def finding(rule: Rule, fact: RefusedLaunch) -> Finding:
    limit, asked, allowed, axis, buffers = fact.excess
    problem, remedy = _WORDS[limit]
    gpu = f"no `{fact.architecture}`" if fact.architecture else "no GPU"
    holder = f"`{fact.architecture}`" if fact.architecture else "even `sm_90` or `sm_100`"
    message = problem.format(asked=asked, allowed=allowed, axis="xyz"[axis], gpu=gpu, holder=holder)
    marks = [places.mark(buffer.at, f"{size:,} bytes") for buffer, size in buffers[:_BUFFERS_SHOWN]]
    found = Finding(rule, message, "launched here", marks, remedy, cause=(fact.node, limit))
    if limit is Limit.SHARED_CAPACITY and buffers and asked == sum(size for _, size in buffers):
        largest = buffers[0][0].at
        found.at, found.label = (largest.frame.module, largest.node), marks[0].message
        found.marks = [*marks, places.mark(fact.launch.at, "launched here")]
    return found
