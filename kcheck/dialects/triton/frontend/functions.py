"""Calls of jit functions. Every `return` that is traced counts, and all need one type."""

import ast
from collections.abc import Callable

from kcheck.dialects.triton.facts import TypeChange
from kcheck.dialects.triton.frontend import joins
from kcheck.dialects.triton.frontend.assignments import as_assigned
from kcheck.dialects.triton.state import Activation, Return, TritonInterpreter
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Frame, Function
from kcheck.engine.python import calls, comparisons
from kcheck.engine.values import STATIC, TUPLE, Arms, NoneOrigin, NoneValue, Seq, Value
from kcheck.logic.bdd import FALSE, TRUE

_RETURNED = "a static number that this function returns becomes a runtime value"


def call(ev: TritonInterpreter, function: Function, given: Call) -> Value:
    return activate(ev, function, given.node, lambda: calls.invoke(ev, function, given))


def activate(
    ev: TritonInterpreter, function: Function, node: ast.AST, run: Callable[[], object]
) -> Value:
    """`run` traces the body, unless something is in its way."""
    activation = Activation()
    ev.dsl.trace.calls.append(activation)
    run()
    ev.dsl.trace.calls.pop()
    if activation.frame is None or function.outline.is_abstract:
        return ev.symbols.unknown(node)
    with ev.inside(activation.frame):
        return _result(ev, activation.frame, activation.returns)


def _result(ev: TritonInterpreter, frame: Frame, returns: list[Return]) -> Value:
    assert frame.function
    logic = ev.logic
    found: list[Return] = []
    covered = FALSE
    for when, value, node in returns:
        if value.stage is STATIC and not ev.dsl.release.has("static-results"):
            with ev.under(when):
                value = as_assigned(ev, value, node, _RETURNED)
        parts = [Return(logic.without(when, covered), value, node)]
        for earlier in found:
            parts.append(earlier._replace(when=logic.without(earlier.when, when)))
            with ev.under(logic.both(earlier.when, when)):
                if ev.pc:
                    common = _common(ev, earlier, earlier.value, value, node)
                    parts.append(Return(ev.pc, common, earlier.node))
        found = [part for part in parts if part.when]
        covered = logic.either(covered, when)
    arms: Arms = [(logic.simplify(when, ev.pc), value) for when, value, _ in found]
    if rest := logic.without(ev.pc, covered):
        none = ev.none(frame.function.node, NoneOrigin.END_OF_FUNCTION)
        arms.append((logic.simplify(rest, ev.pc), none))
    return ev.merge(arms, frame.function.node)


def _common(ev: TritonInterpreter, earlier: Return, a: Value, b: Value, node: ast.Return) -> Value:
    """The result where two `return`s are both traced."""
    found: Arms = []
    for cond, x, y in joins.pairs(ev, a, b):
        with ev.under(cond):
            found.append((cond, _common_arm(ev, earlier, x, y, node)))
    return ev.merge(found, node)


def _common_arm(
    ev: TritonInterpreter, earlier: Return, a: Value, b: Value, node: ast.Return
) -> Value:
    if type(a) is Seq and type(b) is Seq and len(a.items) == len(b.items):
        items = [_common(ev, earlier, x, y, node) for x, y in zip(a.items, b.items, strict=True)]
        return ev.seq(TUPLE, items, a.open or b.open)
    if a.stage is STATIC and b.stage is STATIC and Seq not in (type(a), type(b)):
        same = comparisons.equal(ev, a, b, node)
        if same == TRUE:
            return a
        if same != FALSE and NoneValue not in (type(a), type(b)):
            return ev.symbols.unknown(node)
    a, b = as_assigned(ev, a, earlier.node, _RETURNED), as_assigned(ev, b, node, _RETURNED)
    if differs := joins.difference(ev, a, b):
        ev.record_since_entry(TypeChange(node, None, a, b, earlier.node, None), differs)
    return joins.either(ev, a, b, node)
