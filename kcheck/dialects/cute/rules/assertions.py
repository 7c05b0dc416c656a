"""Assertions that refuse what they were meant to let through."""

import ast

from kcheck.dialects.cute.rules.registry import CHECKS, describe, make_static
from kcheck.engine.closures import Instance
from kcheck.engine.facts import FailingAssertion, StrayAssertion
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark, region_mark
from kcheck.semantic.syntax import last_name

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
_OVERRIDDEN = Doubt("note", "a subclass replaces the constant, and the method may be for it alone")


@CHECKS.on(FailingAssertion)
def _failing(fact: FailingAssertion) -> Finding:
    return Finding(
        FAILING,
        "this assertion fails whenever it is traced",
        "always false",
        [Mark(fact.frame.module, fact.assigned, "this never gives None")],
        code="AssertionError",
        doubts=[_MAY_BE_MEANT] * bool(fact.assigned) + [_OVERRIDDEN] * _reads_override(fact),
        calls=not fact.assigned,
    )


def _reads_override(fact: FailingAssertion) -> bool:
    """Whether it reads a constant of `self` that a subclass in the module sets anew."""
    frame = fact.frame
    receiver = frame.env.get("self")
    if type(receiver) is not Instance or not receiver.stands_for:
        return False
    read = {node.attr for node in ast.walk(fact.node) if type(node) is ast.Attribute}
    family, binder = {receiver.cls.node.name}, frame.module.binder
    for node in binder.table(frame.module.tree).nested:
        if type(node) is ast.ClassDef and not family.isdisjoint(map(last_name, node.bases)):
            family.add(node.name)
            if not read.isdisjoint(binder.table(node).bindings):
                return True
    return False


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
