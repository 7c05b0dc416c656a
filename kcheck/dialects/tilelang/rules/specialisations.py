"""Ordinary Python faults, in the specialisations that no test happened to compile."""

from functools import partial

from kcheck.dialects.tilelang.rules.registry import CHECKS, describe
from kcheck.engine.facts import NoneUsed, UnboundRead
from kcheck.engine.values import NoneOrigin
from kcheck.rules import calls, specialisations
from kcheck.rules.finding import Finding, holds

UNBOUND = describe(
    "unbound-name",
    "A name is read in a specialisation that does not bind it",
    """
    An `if` on a factory's argument is decided while tracing, so one compile sees one arm. kcheck
    follows all of them, and names a specialisation that fails.
    """,
    """
    if with_bias:
        bias = T.alloc_fragment((128,), "float32")
    T.copy(Bias, bias)
    """,
    """
    if with_bias:
        bias = T.alloc_fragment((128,), "float32")
        T.copy(Bias, bias)
    """,
)

NONE_USED = describe(
    "none-value-used",
    "A value is used in a specialisation in which it is None",
    """
    Most often it is a buffer that only some specialisations allocate. Both arms of a runtime `if`
    are traced, so only a test of Python values keeps None out.
    """,
    """
    bias = T.alloc_fragment((128,), "float32") if with_bias else None
    T.copy(Bias, bias)
    """,
    """
    bias = T.alloc_fragment((128,), "float32") if with_bias else None
    if with_bias:
        T.copy(Bias, bias)
    """,
)

MISMATCH = describe(
    "call-mismatch",
    "The arguments of a call do not fit the function's parameters",
    """
    A call under a flag that is rarely set can stay wrong for a long time after a macro's signature
    changes.
    """,
    """
    @T.macro
    def load(source, tile, row): ...

    load(X, tile)
    """,
    "load(X, tile, bx)",
)

CHECKS.on(UnboundRead)(partial(specialisations.unbound_name, UNBOUND))
calls.register(CHECKS, MISMATCH, unpacking=MISMATCH)


@CHECKS.on(NoneUsed)
def _none_used(fact: NoneUsed) -> Finding | None:
    """A caller that passes None usually knows the factory's flags better than the code states."""
    finding, source = specialisations.none_used(NONE_USED, fact), fact.source
    if finding and source and fact.use_reached != source.pc:
        is_own = (
            holds(fact.frame, source.module, source.node)
            and source.reason is not NoneOrigin.DEFAULT
        )
        finding.doubts = [] if is_own else [specialisations.CALLERS_RELATE]
    return finding
