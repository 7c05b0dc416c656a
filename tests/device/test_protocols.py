"""The steps of pipelines, and the waits for asynchronous operations."""

from textwrap import dedent, indent

import pytest

from tests.device.kernels import cases, check

QUEUE = """
group = pipeline.CooperativeGroup(pipeline.Agent.Thread, 32)
queue = pipeline.PipelineAsync.create(
    num_stages=2, producer_group=group, consumer_group=group, barrier_storage=elsewhere.barriers
)
head = pipeline.make_pipeline_state(pipeline.PipelineUserType.Producer, 2)
tail = pipeline.make_pipeline_state(pipeline.PipelineUserType.Consumer, 2)
"""
PRODUCER = """
    for k in range(n):
        queue.producer_acquire(head)
        queue.producer_commit(head)
        head.advance()
"""
CONSUMER = """
    for k in range(n):
        queue.consumer_wait(tail)
        queue.consumer_release(tail)
        tail.advance()
"""


def roles(producer=PRODUCER, consumer=CONSUMER, first=""):
    bodies = (indent(dedent(body), "    ") for body in (producer, consumer))
    return "{}{}\nif warp == 0:{}if warp == 1:{}".format(QUEUE, first, *bodies)


PIPELINES = {
    "whole": roles(),
    "a producer that waits for a first release": roles(
        consumer="\n    queue.consumer_release(tail.clone())" + CONSUMER,
        first="head = tail.clone()",
    ),
    "a pass for each stage, and none released": roles(
        """
        for k in range_constexpr(m):
            queue.producer_acquire(head)
            queue.producer_commit(head)
            head.advance()
        """,
        """
        for k in range_constexpr(m):
            queue.consumer_wait(tail)
            tail.advance()
        """,
    ),
    "never acquired": roles("""
        for k in range(n):
            queue.producer_commit(head)  # <- has not acquired any
            head.advance()
    """),
    "moved on with the location of the call": roles(
        consumer="""
        for k in range(n):
            queue.consumer_wait(tail)
            queue.consumer_release(tail)
            tail.advance(loc=None, ip=None)
            queue.consumer_release(tail)  # <- has not waited for
            tail.advance()
        """
    ),
    "committed under one of two tests, and acquired for the next pass": roles("""
        queue.producer_acquire(head)
        for k in range(n):
            if k == 0:
                queue.producer_commit(head)
                head.advance()
            if k != 0:
                queue.producer_commit(head)
                head.advance()
            if k + 1 < n:
                head.advance()
                queue.producer_acquire(head)
        head.advance()
    """),
    "a role that passes on the stages of another pipeline": roles(
        """
        for k in range(n):
            loads.consumer_wait(seen)
            queue.producer_commit(head)
            head.advance()
            seen.advance()
        """,
        first="loads, seen = elsewhere.make(), tail.clone()",
    ),
    "a role that consumes another pipeline must still acquire": roles(
        """
        for k in range(n):
            loads.consumer_wait(seen)
            queue.producer_commit(head)  # <- has not acquired any
            loads.consumer_release(seen)
            head.advance()
            seen.advance()
        """,
        first="loads, seen = elsewhere.make(), tail.clone()",
    ),
    "a handle that is taken without waiting": roles(
        """
        for k in range(n):
            stage = producer.current_handle()
            producer.advance()
            stage.commit()
        """,
        first="producer = queue.make_producer()",
    ),
    "a flag that waits for another pipeline instead": roles(
        consumer="""
        for k in range(n):
            if const_expr(a):
                results.consumer_wait(elsewhere.state())
            else:
                queue.consumer_wait(tail)
            queue.consumer_release(tail)
            tail.advance()
        """,
        first="results = elsewhere.make()",
    ),
    "a flag that waits for nothing": roles(
        consumer="""
        for k in range(n):
            results.consumer_wait(elsewhere.state())
            if const_expr(not a):
                queue.consumer_wait(tail)
            queue.consumer_release(tail)  # <- when `a` is true
            tail.advance()
        """,
        first="results = elsewhere.make()",
    ),
    "released only in another specialisation": roles(
        consumer="""
        if const_expr(a):
            for k in range(n):
                queue.consumer_wait(tail)  # <- ever released
                tail.advance()
        else:
            queue.consumer_wait(tail)
            queue.consumer_release(tail)
        """
    ),
    "a tail with no acquire, of a pipeline made elsewhere": roles(
        """
        for k in range(n):
            queue.producer_commit(head)  # <- has not acquired any
            head.advance()
        queue.producer_tail(head)
        """,
        first="queue = elsewhere.make()",
    ),
    "kept in a record with a foreign base": (
        roles(
            consumer="""
            for k in range(n):
                Held(queue).queue.consumer_wait(tail)  # <- ever released
                tail.advance()
            """
        ),
        "grid=(1, 1, 1), block=(64, 1, 1)",
        "import dataclasses\n@dataclasses.dataclass\nclass Held(elsewhere.Base): queue: object",
    ),
    "acquired once for each tile, of which there may be one": roles(
        """
        while x[0] > 0:
            queue.producer_acquire(head)
            queue.producer_commit(head)
            head.advance()
        """,
        """
        queue.consumer_wait(tail)
        """,
    ),
    "one state for both sides": QUEUE
    + dedent("""
    for k in range(n):
        queue.consumer_release(tail)
        queue.producer_acquire(tail)
        queue.producer_commit(tail)
        queue.consumer_wait(tail)
        tail.advance()
    """),
    "released through the address of its barrier": roles(
        consumer="""
        for k in range(n):
            queue.consumer_wait(tail)
            tcgen05.commit(storage.barriers.data_ptr() + 2 + k % 2)
            tail.advance()
        """
    )
    .replace("elsewhere.barriers", "storage.barriers.data_ptr()")
    .replace("group = ", "storage = elsewhere.make()\ngroup = "),
    "never committed": roles("""
        for k in range(n):
            queue.producer_acquire(head)  # <- ever committed
            head.advance()
    """),
    "the prologue does not advance": roles("""
        queue.producer_acquire(head)
        queue.producer_commit(head)
        for k in range(n):
            queue.producer_acquire(head)  # <- has not advanced
            queue.producer_commit(head)
            head.advance()
    """),
    "the epilogue does not wait": roles(
        consumer=dedent(CONSUMER) + "queue.consumer_release(tail)  # <- has not waited for\n"
    ),
    "released under a flag only": roles(
        consumer="""
        for k in range(n):
            queue.consumer_wait(tail)  # <- when `a` is false
            if const_expr(a):
                queue.consumer_release(tail)
            tail.advance()
        """
    ),
    "every other stage is released": roles(
        consumer="""
        for k in range(n):
            queue.consumer_wait(tail)  # <- is not released
            tail.advance()
            if k > 0:
                queue.consumer_wait(tail)
                queue.consumer_release(tail)
                tail.advance()
        """
    ),
    "released one pass late, by a clone": roles(
        consumer="""
        behind = tail.clone()
        for k in range(n):
            queue.consumer_wait(tail)
            if k > 0:
                queue.consumer_release(behind)
                behind.advance()
            tail.advance()
        """
    ),
    "the clone does not advance": roles(
        consumer="""
        behind = tail.clone()
        for k in range(n):
            queue.consumer_wait(tail)
            queue.consumer_release(behind)  # <- has not advanced
            tail.advance()
        """
    ),
    "one stage for a whole loop": roles(
        consumer="""
        for k in range(n):
            if k == 0:
                queue.consumer_wait(tail)
            if k == n - 1:
                queue.consumer_release(tail)
        """
    ),
    "a state that is replaced by an advanced clone": roles(
        consumer="""
        for k in range(n):
            queue.consumer_wait(tail)
            queue.consumer_release(tail)
            tail = tail.clone()
            tail.advance()
        """
    ),
    "released by code that is not followed": roles(
        consumer="""
        for k in range(n):
            queue.consumer_wait(tail)
            elsewhere.finish(queue, tail)
        """
    ),
    "released through a bound method": roles(
        consumer="""
        release = partial(queue.consumer_release, tail)
        for k in range(n):
            queue.consumer_wait(tail)
            release()
            tail.advance()
        """
    ),
    "released through the array of barriers": roles(
        consumer="""
        for k in range(n):
            queue.consumer_wait(tail)
            queue.sync_object_empty.arrive(tail.index, None)
            tail.advance()
        """
    ),
    "the consumer's tail": roles(
        consumer=dedent(CONSUMER) + "queue.producer_tail(head)  # <- do not produce\n"
    ),
    "the producer's tail": roles(dedent(PRODUCER) + "queue.producer_tail(head)\n"),
    "a handle that is not released": roles(
        """
        for k in range(n):
            handle = producer.acquire_and_advance()
            handle.commit()
        """,
        """
        for k in range(n):
            handle = consumer.wait_and_advance()  # <- ever released
        """,
        "producer, consumer = queue.make_participants()",
    ),
}

COPY = """
atom = cute.make_copy_atom(cpasync.CopyG2SOp(), Float32, num_bits_per_copy=32)
t = smem.allocate_tensor(Float32, cute.make_layout((4, 2)))
"""
MMA = """
mma = cute.make_tiled_mma(warpgroup.MmaF16BF16Op(*elsewhere.arguments))
acc = cute.make_rmem_tensor(8, Float32)
cute.gemm(mma, acc, x, y, acc)
"""
STORE = """
ready = elsewhere.barrier
cute.copy(cute.make_copy_atom(tcgen05.St32x32bOp(elsewhere.repeat), Float32), x, y)
"""
WAITS = {
    "waited for but not committed": f"""{COPY}
cute.copy(atom, x, t)
arch.cp_async_wait_group(0)
y[0] = t[0]  # <- may be in flight
""",
    "a prefetch of the next stage": f"""{COPY}
cute.copy(atom, x, t[None, 0])
arch.cp_async_commit_group()
for k in range(n):
    cute.copy(atom, x, t[None, (k + 1) % 2])
    arch.cp_async_commit_group()
    arch.cp_async_wait_group(1)
    y[k] = t[0, k % 2]
""",
    "stages that are never waited for": f"""{COPY}
for k in range(n):
    cute.copy(atom, x, t[None, k % 2])
    arch.cp_async_commit_group()
    y[k] = t[0, k % 2]  # <- may be in flight
""",
    "the wait comes after the read": f"""{COPY}
for k in range(n):
    cute.copy(atom, x, t)
    arch.cp_async_commit_group()
    y[k] = t[0]  # <- may be in flight
    arch.cp_async_wait_group(0)
""",
    "a wait under a flag": f"""{COPY}
cute.copy(atom, x, t)
arch.cp_async_commit_group()
if const_expr(a):
    arch.cp_async_wait_group(0)
y[0] = t[0]  # <- when `a` is false
""",
    "a wait in code that is not followed": f"""{COPY}
cute.copy(atom, x, t)
elsewhere.wait()
y[0] = t[0]
""",
    "an mbarrier tracks the copy": f"""{COPY}
cute.copy(atom, x, t)
arch.cp_async_mbarrier_arrive_noinc(elsewhere.barrier)
arch.mbarrier_wait(elsewhere.barrier, 0)
y[0] = t[0]
""",
    "an accumulator in flight": f"{MMA}warpgroup.commit_group()\ny[0] = acc[0]  # <- MMA\n",
    "an accumulator that is waited for": (
        f"{MMA}warpgroup.commit_group()\nwarpgroup.wait_group(0)\ny[0] = acc[0]\n"
    ),
    "a signal before the fence": f"{STORE}arch.mbarrier_arrive(ready)  # <- tensor memory\n",
    "unknown code may hold the fence": f"{STORE}arch.mbarrier_arrive(ready)\nelsewhere.finish()\n",
    "a function that places its own fences": (
        f"arch.fence_view_async_tmem_store()\n{STORE}"
        "arch.mbarrier_arrive(ready)  # <- tensor memory\nelsewhere.finish()\n"
    ),
    "a signal after the fence": (
        f"{STORE}arch.fence_view_async_tmem_store()\narch.mbarrier_arrive(ready)\n"
    ),
}


@pytest.mark.parametrize(**cases(PIPELINES | WAITS))
def test_protocols(case, tmp_path):
    check(tmp_path, *case)
