"""Races on shared memory."""

import pytest

from tests.device.kernels import cases, check

CASES = {
    "a barrier of NVVM in a helper that is called many times": (
        "meet()\n" * 200 + "s[tid] = x[tid]\nmeet()\ny[tid] = s[127 - tid]\n",
        "grid=(1, 1, 1), block=(128, 1, 1)",
        """
        from cutlass._mlir.dialects import nvvm
        def meet():
            nvvm.barrier_cta_sync(Int32(1).ir_value(), aligned=False)
        """,
    ),
    "a neighbour's element": """
        s[tid] = x[tid]
        y[tid] = s[(tid + 32) % 128]  # <- thread 96 reads `s[0]`, which thread 0 writes
    """,
    "through helpers": (
        """
        put(s, tid, x[tid])
        y[tid] = get(s, 127 - tid)  # <- which thread 0 writes
        """,
        "grid=(1, 1, 1), block=(128, 1, 1)",
        """
        def put(tile, i, value):
            tile[i] = value
        def get(tile, i):
            return tile[i]
        """,
    ),
    "a transpose in a square block": (
        """
        t = smem.allocate_tensor(Float32, cute.make_layout((16, 16)))
        t[tid, row] = x[tid, row]
        y[tid, row] = t[row, tid]  # <- with no barrier between
        """,
        "grid=(1, 1, 1), block=(16, 16, 1)",
    ),
    "one partial sum for each warp": """
        total = arch.warp_reduction_sum(x[tid])
        if lane == 0:
            s[warp] = total
        if tid < 4:
            y[tid] = s[tid]  # <- which thread 32 writes
    """,
    "a leader's value, read at once": """
        if tid == 0:
            s[0] = x[0]
        y[tid] = s[0]  # <- which thread 0 writes
    """,
    "written again while it is read": """
        s[tid] = x[tid]
        arch.sync_threads()
        value = s[127 - tid]
        s[tid] = value  # <- which thread 127 reads
    """,
    "a warp barrier between two warps": """
        s[tid] = x[tid]
        arch.sync_warp()
        y[tid] = s[tid ^ 32]  # <- with no barrier between
    """,
    "no warp barrier within a warp": """
        s[tid] = x[tid]
        y[tid] = s[tid ^ 1]  # <- thread 1 reads `s[0]`
    """,
    "a loop of unknown length": """
        for k in range(n):
            s[tid] = x[k, tid]  # <- in the pass before
            arch.sync_threads()
            y[k, tid] = s[127 - tid]
    """,
    "two stages in turn": """
        t = smem.allocate_tensor(Float32, cute.make_layout((128, 2)))
        for k in range(n):
            stage = t[None, k % 2]
            stage[tid] = x[k, tid]
            arch.sync_threads()
            y[k, tid] = stage[127 - tid]
    """,
    "two stages by a carried index": """
        stage = 0
        for k in range(n):
            s[stage * 128 + tid] = x[k, tid]
            arch.sync_threads()
            y[k, tid] = s[stage * 128 + 127 - tid]
            stage = stage ^ 1
    """,
    "two stages, of which only one is used": """
        t = smem.allocate_tensor(Float32, cute.make_layout((128, 2)))
        for k in range(n):
            stage = t[None, k * 2 % 2]
            stage[tid] = x[k, tid]  # <- in the pass before
            arch.sync_threads()
            y[k, tid] = t[127 - tid, 0]
    """,
    "a tree in a while loop": """
        s[tid] = x[tid]
        arch.sync_threads()
        half = 64
        while half > 0:
            if tid < half:
                s[tid] += s[tid + half]  # <- in the pass before
            half = half // 2
    """,
    "a strided fill": """
        for i in range(tid, 256, 128):
            s[i] = x[i]
        y[tid] = s[2 * tid]  # <- with no barrier between
    """,
    "each thread stores its own data to one element": """
        s[0] = x[tid]  # <- writes `s[0]`
    """,
    "all store one value and read it back": """
        s[0] = x[0]
        y[tid] = s[0]
    """,
    "all lanes store their warp's sum": """
        s[warp] = arch.warp_reduction_sum(x[tid])
    """,
    "an index that is loaded": """
        s[tid] = x[tid]
        y[tid] = s[Int32(x[tid])]
    """,
    "an index that a branch has changed": """
        i = 127 - tid
        if x[0] > 0:
            i = tid
        s[tid] = x[tid]
        y[tid] = s[i]
    """,
    "an offset that is not known": """
        s[tid] = x[tid]
        y[tid] = s[n + tid]
    """,
    "a barrier in code that is not followed": """
        s[tid] = x[tid]
        elsewhere.wait_for_all()
        y[tid] = s[127 - tid]
    """,
    "a barrier in assembly": """
        s[tid] = x[tid]
        cutlass._mlir.dialects.llvm.inline_asm(None, [], "bar.sync 0;", "")
        y[tid] = s[127 - tid]
    """,
    "assembly that is no barrier": """
        s[tid] = x[tid]
        cutlass._mlir.dialects.llvm.inline_asm(None, [], "nanosleep.u32 8;", "")
        y[tid] = s[127 - tid]  # <- with no barrier between
    """,
    "a consumer that stands before its producer": """
        if warp == 0:
            arch.barrier(barrier_id=1, number_of_threads=64)
            y[lane] = s[lane]
        if warp == 1:
            s[lane] = x[lane]
            arch.barrier_arrive(barrier_id=1, number_of_threads=64)
    """,
    "two roles with nothing between them": """
        if warp == 0:
            s[lane] = x[lane]
        else:
            y[tid] = s[lane]  # <- with no barrier between
    """,
    "a field of a struct": (
        """
        t = smem.allocate(Storage).tile.get_tensor(cute.make_layout(128))
        t[tid] = x[tid]
        y[tid] = t[127 - tid]  # <- `tile[0]`
        """,
        "grid=(1, 1, 1), block=(128, 1, 1)",
        """
        @cute.struct
        class Storage:
            tile: cute.struct.MemRange[Float32, 128]
        """,
    ),
    "a block whose size is a parameter": (
        """
        t = smem.allocate_tensor(Float32, cute.make_layout(m))
        t[tid] = x[tid]
        y[tid] = t[m - 1 - tid]  # <- with no barrier between
        """,
        "grid=(1, 1, 1), block=(m, 1, 1)",
    ),
    "a barrier before the wait for a copy": """
        atom = cute.make_copy_atom(cpasync.CopyG2SOp(), Float32, num_bits_per_copy=64)
        tiled = cute.make_tiled_copy_tv(atom, cute.make_layout(128), cute.make_layout(2))
        mine = tiled.get_slice(tid)
        cute.copy(tiled, mine.partition_S(x), mine.partition_D(s))
        arch.cp_async_commit_group()
        arch.sync_threads()
        arch.cp_async_wait_group(0)
        y[tid] = s[2 * tid] + s[2 * tid + 1]
        y[tid] = s[tid]  # <- with no barrier between
    """,
}


@pytest.mark.parametrize(**cases(CASES))
def test_races(case, tmp_path):
    check(tmp_path, *case)
