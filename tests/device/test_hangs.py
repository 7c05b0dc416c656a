"""Collectives that part of their group reaches, barriers that miscount, and register budgets."""

import pytest

from tests.device.kernels import cases, check

THREE_GROUPS = "grid=(1, 1, 1), block=(384, 1, 1)"
TMA = "atom, _ = cpasync.make_tiled_tma_atom(cpasync.{}(), y, s.layout, (256,))"
READY = """
        ready = smem.allocate_array(cutlass.Int64, 2)
        if tid == 0:
            arch.mbarrier_init(ready, 1)
            arch.mbarrier_init(ready + 1, 64)
        arch.sync_threads()"""

CASES = {
    "a shuffle in half a warp": """
        if lane < 16:
            y[tid] = arch.shuffle_sync_bfly(x[tid], 8)  # <- thread 16 of the same warp
    """,
    "a shuffle that names its lanes": """
        if lane < 16:
            y[tid] = arch.shuffle_sync_bfly(x[tid], 8, mask=0xFFFF)
    """,
    "a shuffle in whole warps": """
        if tid < 64:
            y[tid] = arch.warp_reduction_sum(x[tid])
    """,
    "a sum in whole groups of lanes, while the rest end": """
        if tid < 72:
            y[tid] = arch.warp_reduction_sum(x[tid], threads_in_group=8)
    """,
    "a sum in whole groups of lanes, while the rest wait": """
        if tid < 72:
            y[tid] = arch.warp_reduction_sum(x[tid], threads_in_group=8)  # <- thread 72
        arch.sync_threads()
    """,
    "a sum in part of a group": """
        if tid < 68:
            y[tid] = arch.warp_reduction_sum(x[tid], threads_in_group=8)  # <- thread 68
    """,
    "a TMA store by one thread": f"""
        {TMA.format("CopyBulkTensorTileS2GOp")}
        if tid == 0:
            cute.copy(atom, s, y)
    """,
    "a TMA reduction by one thread": f"""
        {TMA.format("CopyReduceBulkTensorTileS2GOp")}
        if tid == 0:
            cute.copy(atom, s, y)  # <- thread 1 of the same warp
    """,
    "a fixed count in a block whose size the caller chooses": (
        "arch.barrier(barrier_id=1, number_of_threads=512)",
        "grid=(1, 1, 1), block=(m, 1, 1)",
    ),
    "a shuffle under a test of data": """
        if x[tid] > 0:
            y[tid] = arch.warp_reduction_sum(x[tid])
    """,
    "a shuffle by an elected lane": """
        with arch.elect_one():
            arch.sync_warp()  # <- of the same warp
    """,
    "a shuffle in a helper, with no launch": (
        """
        if tid == 0 and x[0] > 0:
            y[0] = total(x[0])
        """,
        "",
        """
        def total(value):
            return arch.warp_reduction_sum(value)  # <- thread 1 of the same warp
        """,
    ),
    "a shuffle in a loop that lanes leave at different times": """
        for i in range(tid, 200, 128):
            y[i] = arch.warp_reduction_sum(x[i])  # <- of the same warp
    """,
    "a barrier in one warp, and then in all": """
        if warp == 0:
            arch.sync_threads()  # <- thread 32 goes on without it
        arch.sync_threads()
    """,
    "a barrier in one warp of a block of unknown size": (
        """
        if warp == 0:
            arch.barrier()  # <- thread 32 goes on without it
        arch.barrier()
        """,
        "",
    ),
    "a barrier that the readers skip": """
        if tid < 64:
            s[tid] = x[tid]
            arch.sync_threads()  # <- thread 64 goes on without it
        y[tid] = s[tid % 64]
    """,
    "a barrier in each role": """
        if warp == 0:
            arch.sync_threads()
        else:
            arch.sync_threads()
        arch.sync_threads()
    """,
    "threads that end without a barrier": """
        if tid < 64:
            arch.sync_threads()
    """,
    "a barrier under a test of an argument": """
        if n > 4:
            arch.sync_threads()
        arch.sync_threads()
    """,
    "a barrier in a loop that threads leave at different times": """
        for i in range(tid, 192, 128):
            arch.sync_threads()  # <- thread 64 goes on without it
        arch.sync_threads()
    """,
    "a named barrier that counts too many": """
        if warp < 2:
            arch.barrier(barrier_id=1, number_of_threads=128)  # <- 64 arrive
    """,
    "a named barrier that counts too few": """
        arch.barrier(barrier_id=1, number_of_threads=64)  # <- 128 arrive
    """,
    "one role arrives and another waits": """
        both = pipeline.NamedBarrier(barrier_id=1, num_threads=96)
        if warp == 0:
            both.arrive()
        elif warp >= 2:
            both.arrive_and_wait()
    """,
    "the arrival has another number": """
        if warp == 0:
            arch.barrier_arrive(barrier_id=2, number_of_threads=64)
        if warp == 1:
            arch.barrier(barrier_id=1, number_of_threads=64)  # <- 32 arrive
    """,
    "the arrival is under a flag": """
        if warp == 0:
            if const_expr(a):
                arch.barrier_arrive(barrier_id=1, number_of_threads=64)
        if warp == 1:
            arch.barrier(barrier_id=1, number_of_threads=64)  # <- when `a` is false
    """,
    "a barrier for each pair of warps": """
        arch.barrier(barrier_id=1 + warp // 2, number_of_threads=64)
    """,
    "a count that leaves out the producer of a symbolic block": (
        """
        if warp < m:
            arch.barrier(barrier_id=1, number_of_threads=32 * (m + 1))  # <- never opens
        """,
        "grid=(1, 1, 1), block=(32 * (m + 1), 1, 1)",
    ),
    "a named barrier that is not called": """
        all_warps = pipeline.NamedBarrier(barrier_id=1, num_threads=128)
        all_warps.arrive_and_wait  # <- not called
    """,
    "two mbarriers with their own counts": f"""{READY}
        if warp == 0:
            with arch.elect_one():
                arch.mbarrier_arrive(ready)
        if warp >= 2:
            arch.mbarrier_arrive(ready + 1)
        arch.mbarrier_wait(ready, 0)
        arch.mbarrier_wait(ready + 1, 0)
    """,
    "one lane of each warp arrives": f"""{READY}
        with arch.elect_one():
            arch.mbarrier_arrive(ready)  # <- gets 4 arrivals
    """,
    "one warp of two arrives": f"""{READY}
        if warp == 2:
            arch.mbarrier_arrive(ready + 1)  # <- gets 32 arrivals
        arch.mbarrier_wait(ready + 1, 0)
    """,
    "one warp arrives twice": f"""{READY}
        if warp == 2:
            for k in range(2):
                arch.mbarrier_arrive(ready + 1)
        arch.mbarrier_wait(ready + 1, 0)
    """,
    "another block arrives too": f"""{READY}
        if warp == 2:
            arch.mbarrier_arrive(ready + 1)
            arch.mbarrier_arrive(ready + 1, 1)
        arch.mbarrier_wait(ready + 1, 0)
    """,
    "nothing arrives": f"""{READY}
        arch.mbarrier_wait(ready, 0)  # <- gets 0 arrivals
    """,
    "an mbarrier that other code initialises": """
        ready = smem.allocate_array(cutlass.Int64, 1)
        elsewhere.initialise(ready)
        arch.mbarrier_wait(ready, 0)
    """,
    "a role that is not followed may set its own registers": (
        """
        if warp < 3:
            arch.setmaxregister_decrease(40)
        if warp == 3:
            load()
        """,
        THREE_GROUPS,
        """
        @elsewhere.timed
        def load():
            arch.setmaxregister_decrease(40)
        """,
    ),
    "an idle warp keeps its registers": (
        """
        if warp < 3:
            arch.setmaxregister_decrease(40)  # <- warp 3 of the same warpgroup
        if warp >= 4:
            arch.setmaxregister_increase(232)
        """,
        THREE_GROUPS,
    ),
    "idle warps that a flag lists": (
        """
        idle = (1, 2, 3) if const_expr(a) else (1, 2)
        for i in range_constexpr(len(idle)):
            if warp == idle[i]:
                arch.setmaxregister_decrease(40)
        if warp == 0:
            arch.setmaxregister_decrease(40)  # <- warp 3 of the same warpgroup never does when
        if warp >= 4:
            arch.setmaxregister_increase(232)
        """,
        THREE_GROUPS,
    ),
    "a flag that keeps every warp from a barrier": """
        if (const_expr(m == 2) and warp < 2) or (const_expr(m == 1) and warp >= 2):
            arch.barrier(barrier_id=1, number_of_threads=64)
    """,
    "too many arrive, and a later role shows that they are launched": (
        """
        if warp < 4:
            arch.barrier_arrive(barrier_id=1, number_of_threads=64)  # <- 128 arrive
        if warp == 4:
            arch.barrier(barrier_id=1, number_of_threads=64)
        """,
        "grid=(1, 1, 1), block=(32 * len((0, 1, *elsewhere.warps())), 1, 1)",
    ),
    "a block of unknown size may end before the role does": (
        """
        if warp < 4:
            arch.barrier(barrier_id=1, number_of_threads=64)
        """,
        "grid=(1, 1, 1), block=(32 * len((0, 1, *elsewhere.warps())), 1, 1)",
    ),
    "too many registers under a flag": (
        """
        if warp < 4:
            arch.setmaxregister_decrease(80 if const_expr(a) else 40)
        else:
            arch.setmaxregister_increase(232)  # <- when `a` is true
        """,
        THREE_GROUPS,
    ),
}


@pytest.mark.parametrize(**cases(CASES))
def test_hangs(case, tmp_path):
    check(tmp_path, *case)
