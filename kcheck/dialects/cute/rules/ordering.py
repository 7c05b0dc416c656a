"""Launches that compile, and then run out of order with the work around them."""

import ast

from kcheck.diagnostics.model import Edit, Fix
from kcheck.dialects.cute.launches import DroppedStream, NoWait, Unseen
from kcheck.dialects.cute.rules.registry import CHECKS, describe
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark
from kcheck.semantic.modules import Module

_NAMED_STREAM = Doubt("warning", "only its name says that the parameter is a stream")
_UNSEEN = {
    Unseen.NAMED_CALLEE: Doubt("note", "it calls something unseen that is named like a wait"),
    Unseen.UNKNOWN_CALLEE: Doubt("note", "it calls a function that it is given, which may wait"),
    Unseen.OWN_SWITCH: Doubt("note", "callers may set the wait's own flag with the launch's", True),
    Unseen.HEAD_OF_CHAIN: Doubt("note", "it begins a chain, so nothing may let it start early"),
    Unseen.POLLING: Doubt("note", "it polls memory, which may be how it waits"),
    Unseen.CONVERSION: Doubt("warning", "a callee that is named like a type is taken not to wait"),
    Unseen.PACKAGE: Doubt("warning", "the packages that it calls into are taken not to wait"),
}

DROPPED_STREAM = describe(
    "dropped-stream",
    "A function is given a stream, but launches a kernel without it",
    """
    A launch with no `stream` runs on the default stream. It is then not ordered with the caller's
    work on a non-blocking stream, and a CUDA graph that is being captured does not record it.
    """,
    """
    @cute.jit
    def run(x: cute.Tensor, stream: cuda.CUstream):
        halve(x).launch(grid=(1, 1, 1), block=(32, 1, 1))
    """,
    """
    @cute.jit
    def run(x: cute.Tensor, stream: cuda.CUstream):
        halve(x).launch(grid=(1, 1, 1), block=(32, 1, 1), stream=stream)
    """,
    "warning",
    fixable=True,
)

NO_WAIT = describe(
    "missing-dependency-wait",
    "A kernel is launched with `use_pdl`, but never waits for the one before it",
    """
    With programmatic dependent launch, a kernel may start while the previous one on its stream
    still runs. Until it has called `griddepcontrol_wait`, it may read what that kernel has not
    yet written.
    """,
    """
    @cute.kernel
    def halve(x: cute.Tensor):
        x[0] *= 0.5

    halve(x).launch(grid=(1, 1, 1), block=(32, 1, 1), use_pdl=True)
    """,
    """
    @cute.kernel
    def halve(x: cute.Tensor):
        cute.arch.griddepcontrol_wait()
        x[0] *= 0.5

    halve(x).launch(grid=(1, 1, 1), block=(32, 1, 1), use_pdl=True)
    """,
    "warning",
)


@CHECKS.on(DroppedStream)
def _stream(fact: DroppedStream) -> Finding:
    name = fact.parameter.arg
    is_near = fact.holder is fact.frame
    return Finding(
        DROPPED_STREAM,
        f"`{fact.kernel.name}` is launched on the default stream, not on `{name}`",
        "launched without a stream",
        [Mark(fact.holder.module, fact.parameter, "the caller's stream")],
        f"add `stream={name}`" if is_near else f"pass `{name}` down to this launch",
        fix=_add_stream(fact.frame.module, fact.node, name) if is_near else None,
        notes=[_NAMED_STREAM.reason] * fact.is_guessed,
        doubts=[_NAMED_STREAM] * fact.is_guessed,
        calls=not is_near,
    )


def _add_stream(module: Module, call: ast.AST, name: str) -> Fix | None:
    if not isinstance(call, ast.Call) or not call.keywords:
        return None
    if given := next((keyword for keyword in call.keywords if keyword.arg == "stream"), None):
        edit = Edit("replace", module.span(given.value), name)
    else:
        whole, last = module.span(call), module.span(call.keywords[-1])
        lines = list(module.source.lines[whole.line - 1 : whole.end_line])
        lines[-1] = lines[-1][: whole.end_column - 1]
        at, end = last.end_line - whole.line, last.end_column - 1
        indent = lines[last.line - whole.line][: last.column - 1]
        gap = f"\n{indent}" if indent.isspace() else " "
        lines[at] = f"{lines[at][:end]},{gap}stream={name}{lines[at][end:]}"
        edit = Edit("replace", whole, "\n".join(lines)[whole.column - 1 :])
    return Fix(f"launch on `{name}`", (edit,), safe=False)


@CHECKS.on(NoWait)
def _wait(fact: NoWait) -> Finding:
    kernel = fact.kernel
    doubts = [doubt for why, doubt in _UNSEEN.items() if why in fact.unseen]
    said = "lets its own dependents start, but does not wait" if fact.signals else "does not wait"
    return Finding(
        NO_WAIT,
        f"`{kernel.name}` may start before the previous kernel ends, and does not wait for it",
        "a dependent launch",
        [Mark(kernel.module, kernel.node, said)],
        "call `cute.arch.griddepcontrol_wait()` before the kernel first touches global memory",
        notes=[doubt.reason for doubt in doubts if doubt.ceiling == NO_WAIT.severity],
        doubts=doubts,
    )
