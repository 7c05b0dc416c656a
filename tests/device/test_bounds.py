"""Accesses outside a tensor, and launches outside the GPU's limits."""

import pytest

from tests.device.kernels import cases, check

TAIL = "grid=(cute.ceil_div(cute.size(x), 128), 1, 1), block=(128, 1, 1)"
ONE = "grid=(1, 1, 1), block=(128, 1, 1)"

BOUNDS = {
    "a fixed array that serves the small sizes of its callers": """
        for k in range_constexpr((m * 8 + 127) // 128):
            if tid + k * 128 < m * 8:
                y[0] = s[tid + k * 128]
    """,
    "a flag that makes no difference, and that an assertion fixes": """
        assert a
        if tid < (64 if const_expr(a) else 96):
            s[tid + 256] = 0.0  # <- index 256
    """,
    "the same with the other outcome": """
        assert not a
        if tid < (64 if const_expr(a) else 96):
            s[tid + 256] = 0.0  # <- index 256
    """,
    "a tail of unknown size": ("y[bid] = x[bid * 128 + tid]  # <- reads index", TAIL),
    "a tail that is rounded up by hand": (
        "y[bid] = x[bid * arch.block_dim()[0] + tid]  # <- reads index",
        "grid=((x.shape[0] + 127) // 128, 1, 1), block=(128, 1, 1)",
    ),
    "a tail that is guarded": (
        """
        i = bid * 128 + tid
        if i < x.shape[0]:
            y[bid] = x[i]
        """,
        "grid=(cute.ceil_div(x.shape[0], 128), 1, 1), block=(128, 1, 1)",
    ),
    "a guard that is off by one": (
        """
        i = bid * 128 + tid
        if i <= cute.size(x):
            y[bid] = x[i]  # <- reads index
        """,
        TAIL,
    ),
    "a guard in a conditional expression": (
        """
        i = bid * 128 + tid
        y[bid] = x[i] if i < cute.size(x) else Float32(0)
        """,
        TAIL,
    ),
    "a guard by an argument that may be the size": (
        """
        if bid * 128 + tid < n:
            y[bid] = x[bid * 128 + tid]
        """,
        TAIL,
    ),
    "an index that is clamped": ("y[bid] = x[min(bid * 128 + tid, cute.size(x) - 1)]", TAIL),
    "a size that is asserted to divide": (
        """
        assert cute.size(x) % 128 == 0
        y[bid] = x[bid * 128 + tid]
        """,
        TAIL,
    ),
    "a grid that is rounded down": (
        "y[bid] = x[bid * 128 + tid]",
        "grid=(cute.size(x) // 128, 1, 1), block=(128, 1, 1)",
    ),
    "the tail of a tile": (
        "y[bid] = cute.local_tile(x, (128,), (bid,))[tid]  # <- reads index",
        TAIL,
    ),
    "the tail of a row": """
        for j in range(cute.ceil_div(x.shape[1], 128)):
            y[tid] = x[0, j * 128 + tid]  # <- mode 1 of `x`
    """,
    "a loop that strides up to the size": """
        for i in range(tid, cute.size(x), 128):
            y[tid] = x[i]
    """,
    "the element after the last": """
        for i in range(tid, cute.size(x), 128):
            y[tid] = x[i + 1]  # <- reads index
    """,
    "the element before the first": "y[tid] = s[tid - 1]  # <- thread 0 reads index -1",
    "an unsigned guard": """
        if cutlass.Uint32(tid - 1) < 100:
            y[tid] = s[tid - 1]
    """,
    "registers in a static loop": """
        r = cute.make_rmem_tensor((4, 2), Float32)
        for j in range_constexpr(16):
            r[j // 2, j % 2] = x[j]  # <- mode 0 of `r`
    """,
    "registers in a loop of unknown length": """
        r = cute.make_rmem_tensor(4, Float32)
        for j in range(n):
            r[j] = x[j]
    """,
    "a static test of the pass": """
        r = cute.make_rmem_tensor(16, Float32)
        for j in range_constexpr(16):
            if const_expr(j + 1 < 16):
                r[j + 1] = x[j]
    """,
    "sized by one flag and indexed under none": """
        t = smem.allocate_tensor(Float32, cute.make_layout(256 if const_expr(a) else 128))
        t[128 + tid] = x[tid]  # <- when `a` is false
    """,
    "sized and indexed by one flag": """
        t = smem.allocate_tensor(Float32, cute.make_layout(256 if const_expr(a) else 128))
        if const_expr(a):
            t[128 + tid] = x[tid]
    """,
    "a size and an index of one symbol": """
        r = cute.make_rmem_tensor(m, Float32)
        for j in range_constexpr(m + 1):
            r[j] = x[j]  # <- writes index
    """,
    "a stage too many": """
        t = smem.allocate_tensor(Float32, cute.make_layout((128, 2)))
        for k in range(8):
            t[None, k % 3][tid] = x[k]  # <- index 2 of mode 1
    """,
    "a guard that is loaded": """
        if x[tid] > 0:
            y[tid] = s[tid * 4]
    """,
    "a carried index": """
        i = tid
        for k in range(100):
            y[tid] = s[i]  # <- reads index 256
            i += 128
    """,
}

LIMITS = {
    "too deep a block": ("pass", "grid=(1, 1, 1), block=(1, 1, 128)  # <- along z"),
    "too high a grid": ("pass", "grid=(1, 131072, 1), block=(32, 1, 1)  # <- along y"),
    "a wide grid": ("pass", "grid=(131072, 1, 1), block=(32, 1, 1)"),
    "too large a cluster": (
        "pass",
        "grid=(32, 1, 1), block=(32, 1, 1), cluster=(32, 1, 1)  # <- 32",
    ),
    "too many threads under a flag": (
        "pass",
        "grid=(1, 1, 1), block=(2048 if const_expr(a) else 512, 1, 1)  # <- when `a` is true",
    ),
    "a struct over the capacity": (
        "smem.allocate(Storage)  # <- 263,168 bytes",
        ONE,
        """
        @cute.struct
        class Storage:
            tile: cute.struct.Align[cute.struct.MemRange[Float32, 256 * 256], 1024]
        """,
    ),
    "a mode that repeats takes no room": (
        "smem.allocate_tensor(Float32, cute.make_layout((1024, 1024), stride=(1, 0)))"
    ),
    "an array that the launch leaves out": (
        "smem.allocate_array(cutlass.Int64, 4)",
        f"{ONE}, smem=1024  # <- takes 1,056",
    ),
}


@pytest.mark.parametrize(**cases(BOUNDS | LIMITS))
def test_bounds_and_limits(case, tmp_path):
    check(tmp_path, *case)


def test_the_architecture_decides_on_shared_memory(tmp_path):
    body = "smem.allocate_array(Float32, 128 * 256)"
    check(tmp_path, body)
    check(tmp_path, body, architecture="sm_80")
    check(tmp_path, f"{body}  # <- `sm_89` gives it 101,376", architecture="sm_89")


def test_a_block_as_large_as_a_tensor(tmp_path):
    check(tmp_path, "x[tid] = 0.0", "grid=(1, 1, 1), block=(cute.size(x), 1, 1)")


def test_a_tensor_that_is_given_twice_has_the_name_at_the_access(tmp_path):
    build = """
        def build():
            both = cute.runtime.make_fake_compact_tensor(Float32, (128,))
            cute.compile(launch, both, both, 1, True, 1)
    """
    check(tmp_path, "y[tid] = x[tid + 1]  # <- index 128 of `x`", ONE, build)
