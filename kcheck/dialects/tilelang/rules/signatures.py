"""Sizes and outputs that a kernel declares and does not have."""

from kcheck.dialects.tilelang.misuses import NoSuchOutput, UndeterminedConst, UnwrittenOutput
from kcheck.dialects.tilelang.rules import tensors
from kcheck.dialects.tilelang.rules.registry import CHECKS, allocation_mark, describe
from kcheck.dialects.tilelang.values import Usage
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark

CONST = describe(
    "undetermined-const",
    "A `T.const` is in no tensor's shape or strides",
    """
    A `T.const` takes its value from the tensors of a call, so it must be an extent or a stride of
    one, just as it is. `2 * n` does not determine `n`, and passing it by name does not help.
    """,
    """
    size, blocks = T.const("size, blocks")
    X: T.Tensor((size,), T.float32)
    """,
    """
    size = T.const("size")
    blocks = T.ceildiv(size, 128)
    X: T.Tensor((size,), T.float32)
    """,
)

OUTPUT = describe(
    "unwritten-output",
    "An output is returned without having been written",
    """
    A parameter that `out_idx` names, or a `T.empty`, is allocated for each call and not cleared.
    The kernel compiles if it only reads it, or only adds to it atomically, and the result is
    whatever was in that memory.
    """,
    """
    @tilelang.jit(out_idx=[-2])
    def make(size):
        @T.prim_func
        def negate(X: T.Tensor((size,)), Y: T.Tensor((size,))): ...
    """,
    """
    @tilelang.jit(out_idx=[-1])
    def make(size):
        @T.prim_func
        def negate(X: T.Tensor((size,)), Y: T.Tensor((size,))): ...
    """,
)

_DOES = {
    Usage.READ: "only reads it",
    Usage.ADDED_TO: "only adds to it",
    Usage.UNUSED: "never uses it",
}
_MAY_BE_IGNORED = Doubt("warning", "callers may ignore this result")
_PLACEHOLDER = Doubt("note", "another output is written, so this one may only hold a place")


@CHECKS.on(UndeterminedConst)
def _const(fact: UndeterminedConst) -> Finding:
    return Finding(
        CONST,
        f"`{fact.name}` is no extent or stride of any tensor, so it gets no value",
        help="compute it from the others, or make it a parameter of the function",
        cause=(fact.node, fact.name),
    )


@CHECKS.on(NoSuchOutput)
def _no_such_output(fact: NoSuchOutput) -> Finding:
    kernel, has = fact.kernel, tensors.counted(fact.count, "parameter")
    return Finding(
        tensors.OPERAND,
        f"`out_idx` names position {fact.position}, but `{kernel.name}` has {has}",
        marks=[Mark(kernel.module, kernel.node, has)],
        help="count from 0, or from -1 for the last",
    )


@CHECKS.on(UnwrittenOutput)
def _unwritten(fact: UnwrittenOutput) -> Finding:
    memory = fact.memory
    doubts = [_MAY_BE_IGNORED] * (fact.usage is not Usage.READ)
    doubts += [_PLACEHOLDER] * (fact.usage is Usage.UNUSED and fact.has_company)
    remedy = "let the caller pass it" + ", filled with zeros" * (fact.usage is Usage.ADDED_TO)
    if fact.written and fact.usage is not Usage.ADDED_TO:
        remedy = "the kernel writes " + ", ".join(f"`{name}` ({at})" for at, name in fact.written)
    return Finding(
        OUTPUT,
        f"{memory} is allocated empty as an output, but the kernel {_DOES[fact.usage]}",
        "named here" if fact.is_listed else "not cleared",
        [allocation_mark(memory, "this parameter")],
        remedy,
        doubts=doubts,
        cause=(fact.node, memory.origin.node),
    )
