"""Calling a kernel only prepares a launch."""

from kcheck.dialects.cute.caching.compiles import PlainEntry
from kcheck.dialects.cute.facts import BadKernelArgument, KernelCall, Kind
from kcheck.dialects.cute.rules.registry import CHECKS, describe, in_words
from kcheck.dialects.cute.rules.specialisations import MISMATCH
from kcheck.dialects.cute.rules.static import MISSING_JIT
from kcheck.rules.finding import Finding, Mark
from kcheck.semantic.syntax import quoted

NEVER_LAUNCHED = describe(
    "kernel-never-launched",
    "A kernel is called, but the result is never launched",
    """
    Calling a kernel makes a launcher, and nothing runs until its `launch` is called. From 4.8 this
    is an error; older releases compile a program that does nothing.
    """,
    "zero(out)",
    "zero(out).launch(grid=(1, 1, 1), block=(32, 1, 1))",
)

OUTSIDE_JIT = describe(
    "launch-outside-jit",
    "A kernel is launched from plain Python",
    """
    A launch is traced like any other operation, so a `@cute.jit` function must be among its
    callers. An undecorated helper may launch if such a function calls it.
    """,
    """
    def start(value):
        announce(value).launch(grid=(1, 1, 1), block=(32, 1, 1))
    """,
    """
    @cute.jit
    def start(value):
        announce(value).launch(grid=(1, 1, 1), block=(32, 1, 1))
    """,
)


@CHECKS.on(KernelCall)
def _launched(fact: KernelCall) -> Finding | None:
    name = fact.kernel.name
    if fact.on_host and fact.launched:
        return Finding(
            OUTSIDE_JIT,
            f"`{name}` is launched with no `@cute.jit` function among the callers",
            "launched from plain Python",
            help="decorate the function that launches it with `@cute.jit`",
            code="LAUNCH_OUTSIDE_JIT",
            calls=True,
        )
    if fact.traced and not fact.launched and not fact.escaped:
        return Finding(
            NEVER_LAUNCHED,
            f"`{name}` is called but never launched",
            "this only makes a launcher",
            help="add `.launch(grid=..., block=...)`",
            code="LAUNCH_NEVER_ISSUED",
        )
    return None


@CHECKS.on(PlainEntry)
def _compiled(fact: PlainEntry) -> Finding:
    entry = fact.entry
    name = f"{entry.owner.node.name}.{entry.name}" if entry.owner else entry.name
    return Finding(
        MISSING_JIT,
        f"`{name}` is compiled, but it is plain Python",
        "not decorated",
        [Mark(fact.frame.module, fact.node, "compiled here")],
        f"decorate `{entry.name}` with `@cute.jit`",
        "CALL_MISSING_JIT_DECORATOR",
        at=(entry.module, entry.node),
    )


@CHECKS.on(BadKernelArgument)
def _argument(fact: BadKernelArgument) -> Finding:
    parameter = quoted(fact.parameter)
    if fact.what.kind is Kind.RUNTIME_VALUE:
        return Finding(
            MISMATCH,
            f"{parameter} takes a Python number, but {quoted(fact.node)} is a runtime value",
            "passed here",
            [Mark(fact.kernel.module, fact.parameter, "a kernel checks this annotation")],
            f"annotate {parameter} with a type of the DSL, such as `cutlass.Int32`",
            "ARG_ANNOTATION_MISMATCH",
        )
    return Finding(
        MISMATCH,
        f"{parameter} is a runtime parameter of `{fact.kernel.name}`, "
        f"but it is given {in_words(fact.what)}",
        "passed here",
        [Mark(fact.kernel.module, fact.parameter, "not annotated `Constexpr`")],
        f"annotate {parameter} as "
        + ("`Optional`" if fact.what.kind is Kind.NONE else "`cutlass.Constexpr`"),
        "ARG_UNSUPPORTED_TYPE",
    )
