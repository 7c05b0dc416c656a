"""What a launch may not have."""

from kcheck.dialects.tilelang.facts import ThreadOnCpu, TooManyColumns
from kcheck.dialects.tilelang.passes import tmem
from kcheck.dialects.tilelang.rules.registry import CHECKS, allocation_mark, block_mark, describe
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding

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
