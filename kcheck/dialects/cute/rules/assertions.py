"""Assertions that refuse what they were meant to let through."""

from kcheck.dialects.cute.rules.registry import CHECKS, describe, make_static
from kcheck.engine.facts import FailingAssertion, StrayAssertion
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark, region_mark

FAILING = describe(
    "failing-assertion",
    "An `assert` must fail, or is traced under a plain `if` that was meant to guard it",
    """
    Both arms of a plain `if` are traced whatever its test is, so an assertion in one of them holds
    for every specialisation. An assertion that only refuses what a caller asked for is not
    reported.
    """,
    """
    if self.use_pairs:
        assert window is None
    """,
    """
    if const_expr(self.use_pairs):
        assert window is None
    """,
    fixable=True,
)

_MAY_BE_MEANT = Doubt("warning", "")


@CHECKS.on(FailingAssertion)
def _failing(fact: FailingAssertion) -> Finding:
    return Finding(
        FAILING,
        "this assertion fails whenever it is traced",
        "always false",
        [Mark(fact.frame.module, fact.assigned, "this never gives None")],
        code="AssertionError",
        doubts=[_MAY_BE_MEANT] if fact.assigned else [],
        calls=not fact.assigned,
    )


@CHECKS.on(StrayAssertion)
def _stray(fact: StrayAssertion) -> Finding:
    region = fact.region
    return Finding(
        FAILING,
        "this assertion is traced although its arm is not taken, and fails",
        "checked in every specialisation",
        [region_mark(region)],
        "wrap the test in `const_expr`",
        "AssertionError",
        make_static(region),
        doubts=[_MAY_BE_MEANT],
        cause=region.node,
    )
