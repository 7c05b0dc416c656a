"""Control flow in rewritten code: which statements are regions."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from kcheck.dialects.cute import numeric, tensors
from kcheck.dialects.cute.facts import Refused, RuntimeExit
from kcheck.dialects.cute.regions import bodies, uncarried
from kcheck.dialects.cute.regions.plans import is_const_expr, loop_kind
from kcheck.dialects.cute.regions.uncarried import CuteRegion, Escaped
from kcheck.engine.facts import WrongType
from kcheck.engine.python import loops, names, statements, unpacking
from kcheck.engine.python.expressions import split_test
from kcheck.engine.values import (
    RUNTIME,
    Origin,
    Range,
    Staged,
    Sym,
    Value,
)
from kcheck.semantic import syntax

if TYPE_CHECKING:
    from kcheck.dialects.cute.driver import CuteEvaluator

_ELECTED = "cutlass.cute.arch.elect_one"


def run_if(ev: CuteEvaluator, node: ast.If) -> bool:
    if not ev.frame.rewritten:
        return statements.run_if(ev, node)
    node = ev.plan.folded.get(node, node)
    if is_const_expr(node.test):
        return statements.run_if(ev, node)
    test = ev.eval(node.test)
    ev.tests[node] = test
    plan = ev.plan.regions.get(node)
    if plan is None:  # it leaves a Python loop, so Python decides it
        for cond, arm in ev.arms(test):
            if arm.stage == RUNTIME and not tensors.is_tensor(arm):
                ev.record(RuntimeExit(ev.plan.python_ifs[node], node, arm), cond)
        return statements.branch(ev, ev.symbols.truth(test, node.test), node.body, node.orelse)
    runtime, holds = split_test(ev, test, node.test)
    region = bodies.begin(ev, "if", node, plan)
    region.test = test
    if test.stage:
        ev.unsettled_tests[node.test] = ev.frame.module
    outer = ev.regions[-1] if ev.regions else None
    if isinstance(outer, CuteRegion) and getattr(outer.node, "orelse", None) == [node]:
        region.objects |= outer.objects  # the arms of an `elif` chain all carry the same
    for position, body in enumerate((node.body, node.orelse)):
        region.arm = position
        if not runtime:
            region.holds = ev.logic.negate(holds) if position else holds
        bodies.trace(ev, region, body)
    bodies.end(ev, region)
    return False


def run_for(ev: CuteEvaluator, node: ast.For) -> bool:
    if not ev.frame.rewritten:
        return loops.run_for(ev, node)
    ev.loop_head = node.iter
    iterable = ev.eval(node.iter)
    plan = ev.plan.regions.get(node)
    spelled = loop_kind(node) == "runtime"
    if plan is None or not (spelled or _is_runtime_range(ev, iterable)):
        unpacking.prepare(ev, iterable, node.iter)
        return loops.run_for(ev, node, iterable)
    if plan.exits:
        ev.record(Refused(plan.exits[0], "exit", node))
    bounds = iterable.bounds if type(iterable) is Range else [ev.symbols.unknown()]
    for bound in bounds:
        ev.touch(bound, node.iter, "is a bound of a loop")
        for cond, arm in ev.arms(bound):
            name = None if arm.tag or type(arm) is Sym else numeric.type_of(arm)
            if name == numeric.FLOAT or (name in numeric.TYPES and numeric.TYPES[name].is_float):
                problem = "has a bound that is a floating-point value"
                ev.record(WrongType(node.iter, problem), cond, ev.frame.since)
    types = {numeric.type_of(bound) for bound in bounds}
    if numeric.INT64 in types and not ev.has("wide-loop-bounds"):
        ev.record(Refused(node.iter, "wide loop"))
    region = bodies.begin(ev, "for", node, plan)
    message = "this loop runs on the device, so its index is a runtime value"
    origin = Origin(ev.frame.module, node, message, "index", None, region)
    kind = numeric.INT64 if numeric.INT64 in types else numeric.INT32
    known = numeric.INT64 in types or types <= numeric.TYPES.keys()
    index = Staged(kind if known else numeric.NUMERIC, RUNTIME, origin, 0, region.epoch)
    if type(iterable) is Range and (numbers := unpacking.concrete_range(iterable)):
        index.limit = max(numbers[0], numbers[-1])
    region.test, region.bounds = index, bounds
    bodies.trace(ev, region, node.body, lambda: unpacking.bind(ev, node.target, index, node))
    bodies.end(ev, region)
    return False


def _is_runtime_range(ev: CuteEvaluator, iterable: Value) -> bool:
    if type(iterable) is not Range or iterable.maker == "cutlass.range_constexpr":
        return False
    return ev.has("range-by-value")


def run_while(ev: CuteEvaluator, node: ast.While) -> bool:
    plan = ev.plan.regions.get(node) if ev.frame.rewritten else None
    if plan is None:
        return loops.run_while(ev, node)
    region = bodies.begin(ev, "while", node, plan)

    def test() -> None:
        region.test = ev.eval(node.test)
        split_test(ev, region.test, node.test)

    bodies.trace(ev, region, node.body, test)
    bodies.end(ev, region)
    return False


def run_with(ev: CuteEvaluator, node: ast.With) -> bool:
    """`elect_one` is no region to the rewriter, but what is made inside it exists only there."""
    managers = [ev.eval(item.context_expr) for item in node.items]
    if not any(getattr(manager, "detail", None) == _ELECTED for manager in managers):
        return statements.run_with(ev, node, managers)
    frame = ev.frame
    ev.epoch += 1
    region = CuteRegion("with", node, frame, ev.pc, ev.epoch)
    ev.regions.append(region)
    raised = statements.run_with(ev, node, managers)
    ev.regions.pop()
    uncarried.seal(ev, region)
    if ev.pc:
        for name, site in syntax.assigned(frame.module, node).items():
            for cond, value in ev.arms(frame.env.get(name, names.UNBOUND)):
                if uncarried.made_inside(value, region):
                    pc, ev.pc = ev.pc, ev.logic.both(ev.pc, cond)
                    ev.assign(
                        name,
                        Escaped(value, region, frame.module, site),
                        frame.sites.get(name, site),
                    )
                    ev.pc = pc
    return raised
