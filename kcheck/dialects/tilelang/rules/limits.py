"""What a launch may not have."""

from kcheck.device.passes.limits import RefusedLaunch
from kcheck.dialects.tilelang.facts import ThreadOnCpu, TooManyColumns
from kcheck.dialects.tilelang.passes import tmem
from kcheck.dialects.tilelang.passes.launches import MisorderedLoad
from kcheck.dialects.tilelang.rules.registry import CHECKS, allocation_mark, block_mark, describe
from kcheck.rules import launch_limits
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark

CPU_THREAD = describe(
    "cpu-thread-index",
    "A CPU kernel asks for a thread index",
    "A launch of the CPU dialect, or for a CPU target, has blocks but no threads.",
    """
    with T.Kernel(2) as bx:
        tx = T.get_thread_binding()
        Y[bx * 128 + tx] = 0
    """,
    """
    with T.Kernel(2) as bx:
        for i in T.Parallel(128):
            Y[bx * 128 + i] = 0
    """,
    releases="from 0.1.15",
)

TENSOR_MEMORY = describe(
    "tensor-memory-overflow",
    "A launch allocates more than the 512 columns of tensor memory",
    """
    A `(128, n)` buffer takes `n` columns of 32 bits, and each allocation is rounded up to a power
    of two, 32 at least. From 0.1.14 a buffer joins a wider one's allocation where that is cheaper,
    and a total over 512 is an error; earlier releases compile it without a word. Only buffers
    whose shape and type are known are counted, and any `T.deallocate_tmem` ends the count.
    """,
    """
    first = T.alloc_tmem((128, 192), "float32")
    second = T.alloc_tmem((128, 192), "float32")
    third = T.alloc_tmem((128, 128), "float32")
    """,
    """
    both = T.alloc_tmem((128, 384), "float32")
    third = T.alloc_tmem((128, 128), "float32")
    """,
)

LAUNCH_LIMIT = describe(
    "launch-limit",
    "A launch is over a limit of the GPU",
    """
    TileLang lowers a launch of any size, and the driver refuses it. A block has at most 1,024
    threads, a grid at most 65,535 blocks along y and z, and a cluster must divide the grid. A tile
    that a `T.Pipelined` loop loads takes shared memory for each stage; tiles whose uses do not
    overlap share theirs. The architecture comes from the module's `target`, or from the
    `architecture` setting.
    """,
    """
    a = T.alloc_shared((64, 1024), "float16")
    for k in T.Pipelined(4, num_stages=2):
        T.copy(A[0, k * 1024], a)
    """,
    """
    a = T.alloc_shared((64, 64), "float16")
    for k in T.Pipelined(64, num_stages=2):
        T.copy(A[0, k * 64], a)
    """,
)

PIPELINED_ORDER = describe(
    "pipelined-order",
    "A `T.Pipelined` loop uses a shared tile before it loads it",
    """
    The compiler moves each copy from global to shared memory ahead of the rest of the body. A loop
    that reads a tile first, to get what the last pass loaded, then gets other data without a word.
    Two loads into one tile are refused before `sm_90`.
    """,
    """
    for k in T.Pipelined(8, num_stages=2):
        T.gemm(a, b, acc)
        T.copy(A[0, (k + 1) * 64], a)
    """,
    """
    for k in T.Pipelined(8, num_stages=2):
        T.copy(A[0, k * 64], a)
        T.gemm(a, b, acc)
    """,
)

_NOT_CHECKED = Doubt("warning", "this release does not check the total")


@CHECKS.on(ThreadOnCpu)
def _thread(fact: ThreadOnCpu) -> Finding:
    return Finding(
        CPU_THREAD,
        "a CPU kernel has no thread index",
        "asked for here",
        [block_mark(fact.launch, "this launch is for the CPU")],
        "use a `T.Parallel` or `T.serial` loop",
        calls=True,
    )


@CHECKS.on(TooManyColumns)
def _columns(fact: TooManyColumns) -> Finding:
    def said(width: int) -> str:
        size = tmem.allocated(width)
        return f"{width} columns" + (f", {size} if alone" if width < size <= tmem.LIMIT else "")

    return Finding(
        TENSOR_MEMORY,
        f"this launch allocates {fact.columns} columns of tensor memory, but has {tmem.LIMIT}",
        said(fact.buffers[-1][1]),
        [allocation_mark(memory, said(width)) for memory, width in fact.buffers],
        "use fewer or narrower buffers, or free one early with `T.deallocate_tmem`",
        doubts=[_NOT_CHECKED] if fact.is_silent else [],
        calls=True,
    )


@CHECKS.on(RefusedLaunch)
def _refused(fact: RefusedLaunch) -> Finding:
    return launch_limits.finding(LAUNCH_LIMIT, fact)


@CHECKS.on(MisorderedLoad)
def _misordered(fact: MisorderedLoad) -> Finding:
    earlier = fact.earlier
    problem, there = "is read before its load", "this needs what the last pass loaded"
    remedy = "load the tile first and leave the prefetch to the pipeline, or use `T.serial`"
    if fact.is_loaded_twice:
        problem, there = (
            f"is loaded twice, which `{fact.architecture}` refuses",
            "loaded here first",
        )
        remedy = "give each load a tile of its own"
    return Finding(
        PIPELINED_ORDER,
        f"in a pipelined loop, {fact.memory} {problem}",
        "the pipeline moves this ahead",
        [block_mark(fact.loop, "pipelined"), Mark(earlier.frame.module, earlier.node, there)],
        remedy,
        calls=True,
    )
