"""`assert`. It rules specialisations out, unless it shows that the code around it is wrong."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from kcheck.engine.facts import FailingAssertion, Need, StrayAssertion
from kcheck.engine.values import STATIC
from kcheck.logic.bdd import FALSE, TRUE, Cond

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_NEVER_NONE = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Tuple, ast.List)


def run_assert(ev: Interpreter, node: ast.Assert) -> bool:
    value = ev.eval(node.test)
    cond = ev.truth(value, node.test, Need.ASSERT)
    if ev.tracing and value.stage == STATIC:
        if stray := _stray(ev, node, cond):
            cond = ev.logic.either(cond, stray)
        elif not cond and (fact := _failure(ev, node)):
            ev.record(fact)
            return False
    ev.assume(cond)
    return type(node.test) is ast.Constant and not cond


def _stray(ev: Interpreter, node: ast.Assert, cond: Cond) -> Cond:
    """Record, and return, when it fails in an arm that is traced although its test is false."""
    logic = ev.logic
    for region in reversed(ev.regions):
        if region.frame is ev.frame and region.holds is not None and region.test:
            fails = logic.negate(logic.either(region.holds, cond))
            if region.test.stage == STATIC and logic.both(ev.pc, fails):
                ev.record(StrayAssertion(node, region), fails)
                return fails
    return FALSE


def _failure(ev: Interpreter, node: ast.Assert) -> FailingAssertion | None:
    """An assertion that cannot hold is most often there to refuse what a caller asked for. It is
    a fault if the function's own assignment decides it, or if no specialisation gets past it."""
    match node.test:
        case ast.Constant():
            return None
        case ast.Compare(ast.Name(name), [ast.Is()], [ast.Constant(None)]):
            site = ev.frame.sites.get(name)
            if _computes(site) and name in ev.frame.env and not ev.frame.env[name].lazy:
                return FailingAssertion(node, site)
    return FailingAssertion(node, None) if ev.pc == TRUE and not ev.speculating else None


def _computes(site: ast.AST | None) -> bool:
    """Whether an assignment gives something other than None, whatever its operands are."""
    if type(site) is ast.AugAssign:
        return True
    return type(site) is ast.Assign and isinstance(site.value, _NEVER_NONE)
