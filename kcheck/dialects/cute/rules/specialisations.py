"""Ordinary Python faults, in the specialisations that no test happened to compile."""

import ast
from functools import partial

from kcheck.dialects.cute.rules.registry import CHECKS, describe, make_static
from kcheck.engine.facts import NoneUsed, UnboundRead, Use, WrongType
from kcheck.rules import calls, specialisations
from kcheck.rules.finding import Finding

UNBOUND = describe(
    "unbound-name",
    "A name is read in a specialisation that does not bind it",
    """
    One compile traces one arm of each `const_expr`. kcheck follows all of them, relating flags
    through the values derived from them, assertions, raises and the checks in `__init__`. It names
    a specialisation that fails. One that may well be impossible is only a note.
    """,
    """
    if const_expr(has_bias):
        bias = mBias[tidx]
    if const_expr(store_preact):
        mPre[tidx] = x + bias
    """,
    """
    bias = Float32(0)
    if const_expr(has_bias):
        bias = mBias[tidx]
    if const_expr(store_preact):
        mPre[tidx] = x + bias
    """,
)

NONE_USED = describe(
    "none-value-used",
    "A value is used in a specialisation in which it is None",
    """
    Most often the test that should keep None out lacks `const_expr`. Such an `if` is a runtime
    region, and both of its arms are traced whatever the test says.
    """,
    """
    if mBias is not None:
        value += mBias[tidx]
    """,
    """
    if const_expr(mBias is not None):
        value += mBias[tidx]
    """,
    fixable=True,
)

WRONG_TYPE = describe(
    "wrong-type-used",
    "A value is used in a specialisation in which it has another type or length",
    """
    A helper that returns a pair under one flag and a single number under another needs the same
    flag around each use of its result.
    """,
    """
    result = (total, largest) if const_expr(with_max) else total
    if const_expr(store_max):
        total, largest = result
    """,
    """
    result = (total, largest) if const_expr(with_max) else total
    if const_expr(with_max):
        total, largest = result
    """,
)

MISMATCH = describe(
    "call-mismatch",
    "The arguments of a call do not fit the function's parameters",
    """
    A call under a `const_expr` that is rarely true can stay wrong for a long time after a
    signature changes. A kernel also refuses a string, an enum member, a function or a plain object
    unless the parameter is annotated `Constexpr`.
    """,
    """
    @cute.kernel
    def rescale(out: cute.Tensor, factor: Float32): ...

    rescale(out).launch(grid=(1, 1, 1), block=(32, 1, 1))
    """,
    "rescale(out, 0.5).launch(grid=(1, 1, 1), block=(32, 1, 1))",
)

CHECKS.on(UnboundRead)(partial(specialisations.unbound_name, UNBOUND))
SHIFTED = calls.register(CHECKS, MISMATCH, unpacking=WRONG_TYPE)


@CHECKS.on(NoneUsed)
def _none_used(fact: NoneUsed) -> Finding | None:
    finding = specialisations.none_used(NONE_USED, fact)
    if finding and fact.use is Use.ARGUMENT and not fact.dead_arm:
        finding.least_severity = "warning"  # views of optional tensors are passed on everywhere
    if finding and fact.dead_arm:
        finding.help, finding.fix = "wrap the test in `const_expr`", make_static(fact.dead_arm)
        statement = fact.dead_arm.node
        if isinstance(statement, ast.If) and isinstance(statement.test, ast.BoolOp):
            finding.help = "put the static part of the test in an `if const_expr(...)` of its own"
    return finding


@CHECKS.on(WrongType)
def _wrong_type(fact: WrongType) -> Finding:
    finding = specialisations.wrong_type(WRONG_TYPE, fact)
    if isinstance(fact.node, ast.Attribute) and fact.node.attr == "shape":  # as for a coordinate
        finding.least_severity, finding.needs_every_case = "warning", fact.is_guarded
    return finding
