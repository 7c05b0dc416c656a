"""A step of a pipeline, or a wait for an asynchronous operation, is missing."""

from kcheck.device.passes.asynchrony import Unawaited
from kcheck.device.passes.pipelines import Breach, BrokenPipeline
from kcheck.device.synchronisation import Queue, Side
from kcheck.dialects.cute.rules.registry import CHECKS, describe
from kcheck.rules import places
from kcheck.rules.doubts import MANY_FEATURES, Doubt
from kcheck.rules.finding import Finding

_MAY_RUN_ONCE = Doubt("note", "it takes a second pass of a `while` loop, which may run only once")

PROTOCOL = describe(
    "pipeline-protocol",
    "A role leaves out a step of a pipeline",
    """
    For each stage a producer acquires, fills and commits, and a consumer waits, reads and releases.
    Each then advances its state, which must have been made for its side. With a step missing, the
    kernel hangs or reads a stage at the wrong time. Only a role that produces may call
    `producer_tail`.

    Pipelines and states are followed through helpers, `partial` and `clone`. A step counts as
    missing only if no path can have taken it.
    """,
    """
    for k in range(n):
        queue.consumer_wait(state)
        total += tile[tid, state.index]
        state.advance()
    """,
    """
    for k in range(n):
        queue.consumer_wait(state)
        total += tile[tid, state.index]
        queue.consumer_release(state)
        state.advance()
    """,
    "warning",
)

UNAWAITED = describe(
    "missing-async-wait",
    "The result of an asynchronous operation is used before it is waited for",
    """
    The data of a `cp.async` copy is there after `cp_async_commit_group()` and a
    `cp_async_wait_group(n)` that covers it: such a wait leaves the `n` newest groups in flight.
    The accumulator of a warpgroup MMA needs `commit_group()` and `wait_group(n)` likewise. A store
    to tensor memory needs `fence_view_async_tmem_store()` before other warps are told of it.
    """,
    """
    cute.copy(async_atom, source, mine)
    cute.arch.cp_async_commit_group()
    x = mine[0]
    """,
    """
    cute.copy(async_atom, source, mine)
    cute.arch.cp_async_commit_group()
    cute.arch.cp_async_wait_group(0)
    x = mine[0]
    """,
)

# The headline, the label of the other end, and the remedy.
_BREACHES = {
    Breach.NOT_BEGUN: (
        "`{step}` is called on a stage that the {side} has not {begun}",
        "the state came to that stage here",
        "call `{begin}` first",
    ),
    Breach.NEVER_BEGUN: (
        "`{step}` is called, but the {side} has not {begun} any stage of this pipeline",
        "nothing waits for this",
        "call `{begin}` first",
    ),
    Breach.NOT_ENDED: (
        "the stage that `{step}` gives is not {ended}",
        "the state moves on here",
        "call `{end}` before the state advances",
    ),
    Breach.NEVER_ENDED: (
        "no stage that `{step}` gives is ever {ended}",
        "this waits for it",
        "call `{end}` when the {side} is done with a stage",
    ),
    Breach.NOT_ADVANCED: (
        "`{step}` is called again on the same stage, because the state has not advanced",
        "the {side} was done with that stage here",
        "call the state's `advance()` after each stage",
    ),
    Breach.WRONG_SIDE: (
        "`{step}` is given a state that was made for the {opposite}",
        "its phase starts as the {opposite}'s",
        "make it with `PipelineUserType.{title}`",
    ),
    Breach.FOREIGN_TAIL: (
        "`{step}` is called by warps that do not produce for this pipeline",
        "other warps produce here",
        "call it in the role that produces, whose state has advanced",
    ),
}
_SIDES = {
    Side.PRODUCER: {
        "begin": "producer_acquire",
        "begun": "acquired",
        "end": "producer_commit",
        "ended": "committed",
        "opposite": "consumer",
    },
    Side.CONSUMER: {
        "begin": "consumer_wait",
        "begun": "waited for",
        "end": "consumer_release",
        "ended": "released",
        "opposite": "producer",
    },
}
# The operation, its commit and its wait.
_QUEUES = {
    Queue.COPY: ("copy", "cp_async_commit_group()", "cp_async_wait_group"),
    Queue.PRODUCT: ("MMA", "warpgroup.commit_group()", "warpgroup.wait_group"),
}


@CHECKS.on(BrokenPipeline)
def _broken(fact: BrokenPipeline) -> Finding:
    step, side = fact.step, fact.step.side
    words = _SIDES[side] | {
        "step": places.called(step.at),
        "side": side,
        "title": side.name.title(),
    }
    message, there, remedy = (text.format_map(words) for text in _BREACHES[fact.breach])
    marks = [places.mark(fact.other, there)] if fact.other else []
    return Finding(
        PROTOCOL,
        message,
        "",
        marks,
        remedy,
        doubts=[_MAY_RUN_ONCE] * fact.needs_second_pass,
        doubted_if=[MANY_FEATURES],
        calls=True,
        cause=(step.pipeline.at.node, step.at.frame.qualified_name, side)
        if step.pipeline.at
        else None,
    )


@CHECKS.on(Unawaited)
def _unawaited(fact: Unawaited) -> Finding:
    issue = fact.issue
    frame, (use, _) = places.meeting(fact.use, issue.at)
    if issue.queue is Queue.TENSOR_STORE:
        return Finding(
            UNAWAITED,
            "other warps are signalled while a store to tensor memory may be in flight",
            "signalled here",
            [places.mark(issue.at, "stored here")],
            "call `cute.arch.fence_view_async_tmem_store()` first",
        )
    operation, commit, wait = _QUEUES[issue.queue]
    name = places.name_of(issue.buffer)
    subject = f"`{name}`" if name else "a buffer"
    marks = places.marks(issue.at, frame, f"the {operation} begins here")
    marks += [places.mark(fact.use, "read here")]
    remedy = f"call `{wait}(0)` first"
    if not fact.is_committed:
        remedy = f"call `{commit}` after the {operation}: `{wait}` covers only what is committed"
    elif fact.wait:
        remedy = "let the wait leave fewer groups in flight"
    if fact.wait:
        marks.append(places.mark(fact.wait.at, "this does not cover it"))
    return Finding(
        UNAWAITED,
        f"{subject} is read while its asynchronous {operation} may be in flight",
        "read here" if use is fact.node else "read by this call",
        marks,
        remedy,
        at=(frame.module, use),
        cause=(issue.buffer and issue.buffer.at.node, name),
    )
