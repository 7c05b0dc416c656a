"""Calls of `cute.compile`, and of the functions that it returns."""

from kcheck.dialects.cute.compiled.bindings import UnfitCompiled, UnfitFunction
from kcheck.dialects.cute.rules.registry import CHECKS, describe
from kcheck.dialects.cute.rules.specialisations import MISMATCH, SHIFTED
from kcheck.engine.facts import Mismatch
from kcheck.host.signatures import Shift
from kcheck.rules import calls
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark
from kcheck.rules.specialisations import misfit_words

STATIC_LAYOUT = describe(
    "static-tensor-for-dynamic-layout",
    "A function compiled for a dynamic layout is called with a tensor that has a static one",
    """
    `from_dlpack` gives a static layout, whose descriptor holds only the address. Code that was
    compiled for a marked tensor reads the extents from that descriptor too. Without TVM-FFI
    nothing checks the call, and the extents arrive as garbage.
    """,
    """
    compiled = cute.compile(measure, from_dlpack(sample).mark_layout_dynamic())
    compiled(from_dlpack(actual))
    """,
    """
    compiled = cute.compile(measure, from_dlpack(sample).mark_layout_dynamic())
    compiled(from_dlpack(actual).mark_layout_dynamic())
    """,
)

_SOME_CALLEES = Doubt("warning", "this is one of several things that may be called here")


@CHECKS.on(UnfitFunction)
def _function(fact: UnfitFunction) -> Finding:
    return Finding(
        MISMATCH,
        f"`{calls.name_of(fact.callee)}` {misfit_words(fact.mismatch)}",
        "called here",
        [Mark(fact.callee.module, fact.callee.node, "defined here")],
        "make the arguments fit the parameters",
        "ARG_BIND_FAILED" if fact.callee.role else "TypeError",
        doubts=[_SOME_CALLEES] * fact.is_partial,
        calls=True,
    )


@CHECKS.on(UnfitCompiled)
def _compiled(fact: UnfitCompiled) -> Finding:
    problem, compiled = fact.problem, fact.compiled
    if isinstance(problem, Shift):
        finding = calls.shifted(SHIFTED, fact.frame.module, fact.callee, problem)
    elif isinstance(problem, Mismatch):
        finding = Finding(
            MISMATCH,
            f"the compiled `{calls.name_of(fact.callee)}` {misfit_words(problem)}",
            "called here",
            [Mark(fact.callee.module, fact.callee.node, "defined here")],
            "pass its parameters, except `Constexpr` ones and a stream that TVM-FFI supplies",
        )
    else:
        finding = Finding(
            STATIC_LAYOUT,
            f"`{problem}` was compiled for a dynamic layout, but is given a static one",
            "called here",
            help="mark this tensor in the same way as the one that it was compiled with",
        )
    finding.marks = [*finding.marks, Mark(compiled.module, compiled.call, "compiled here")]
    finding.doubts = [_SOME_CALLEES] * fact.is_partial
    return finding
