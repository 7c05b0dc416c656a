"""Control flow in rewritten code: which statements are regions."""

from __future__ import annotations

import ast

from kcheck.dialects.cute import numeric, tensors
from kcheck.dialects.cute.facts import Refused, RuntimeExit
from kcheck.dialects.cute.regions import bodies, uncarried
from kcheck.dialects.cute.regions.uncarried import CuteRegion, Escaped
from kcheck.dialects.cute.rewriter.plans import FOLDS, Construct, Flow, is_const_expr, loop_kind
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.facts import TypeFault, Use, WrongType
from kcheck.engine.python import loops, names, statements, unpacking
from kcheck.engine.python.expressions import split_test
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import (
    RUNTIME,
    Origin,
    Range,
    Staged,
    Sym,
    Turn,
    Value,
)
from kcheck.semantic import syntax

_ELECTED = "cutlass.cute.arch.elect_one"


def run_if(ev: CuteInterpreter, node: ast.If) -> bool:
    if not ev.frame.rewritten:
        return statements.run_if(ev, node)
    node = ev.dsl.plan.folded.get(node, node)
    if is_const_expr(node.test):
        return statements.run_if(ev, node)
    if static := ev.dsl.plan.may_fold.get(node):
        return _run_maybe_folded(ev, node, static)
    return _run_plain_if(ev, node)


def _run_maybe_folded(ev: CuteInterpreter, node: ast.If, static: ast.expr) -> bool:
    """The releases that fold leave out the region where the static part decides the test."""
    holds, folds = ev.truth(ev.eval(static), static), ev.dsl.release.when(FOLDS)
    region: list[ast.stmt] = [node]

    def run(block: list[ast.stmt]) -> bool:
        return _run_plain_if(ev, node) if block is region else ev.run(block)

    if isinstance(node.test, ast.BoolOp) and type(node.test.op) is ast.Or:
        return statements.branch(ev, ev.logic.both(folds, holds), node.body, region, run)
    skips = ev.logic.without(folds, holds)
    return statements.branch(ev, ev.logic.negate(skips), region, node.orelse, run)


def _run_plain_if(ev: CuteInterpreter, node: ast.If) -> bool:
    test = ev.eval(node.test)
    ev.dsl.tests[node] = test
    plan = ev.dsl.plan.regions.get(node)
    if plan is None:  # it leaves a Python loop, so Python decides it
        for cond, arm in ev.arms(test):
            if arm.stage == RUNTIME and not tensors.is_tensor(arm):
                ev.record(RuntimeExit(ev.dsl.plan.python_ifs[node], node, arm), cond)
        return statements.branch(ev, ev.symbols.truth(test, node.test), node.body, node.orelse)
    runtime, holds = split_test(ev, test, node.test)
    region = bodies.begin(ev, RegionKind.IF, node, plan)
    region.test = test
    if test.stage:
        ev.dsl.unsettled_tests[node.test] = ev.frame.module
    outer = ev.regions[-1] if ev.regions else None
    if isinstance(outer, CuteRegion) and type(outer.node) is ast.If and outer.node.orelse == [node]:
        region.objects |= outer.objects  # the arms of an `elif` chain all carry the same
    for position, body in enumerate((node.body, node.orelse)):
        region.arm = position
        if not runtime:
            region.holds = ev.logic.negate(holds) if position else holds
        bodies.trace(ev, region, body)
    bodies.end(ev, region)
    return False


def run_for(ev: CuteInterpreter, node: ast.For) -> bool:
    if not ev.frame.rewritten:
        return loops.run_for(ev, node)
    ev.dsl.loop_head = node.iter
    iterable = ev.eval(node.iter)
    plan = ev.dsl.plan.regions.get(node)
    spelled = loop_kind(node) is Flow.RUNTIME_LOOP
    if plan is None or not (spelled or _is_runtime_range(ev, iterable)):
        unpacking.prepare(ev, iterable, node.iter)
        return loops.run_for(ev, node, iterable)
    if plan.exits:
        ev.record(Refused(plan.exits[0], Construct.EXIT, node))
    bounds = iterable.bounds if type(iterable) is Range else [ev.symbols.unknown()]
    for bound in bounds:
        ev.require_not_none(bound, node.iter, Use.LOOP_BOUND)
        for cond, arm in ev.arms(bound):
            name = None if arm.declared_input or type(arm) is Sym else numeric.type_of(arm)
            if name == numeric.FLOAT or (name in numeric.TYPES and numeric.TYPES[name].is_float):
                ev.record_since_entry(WrongType(node.iter, TypeFault.FLOAT_LOOP_BOUND), cond)
    types = {numeric.type_of(bound) for bound in bounds}
    if numeric.INT64 in types:
        when = ev.dsl.release.when("wide-loop-bounds", False)
        ev.record(Refused(node.iter, Construct.WIDE_LOOP), when)
    region = bodies.begin(ev, RegionKind.FOR, node, plan)
    message = "this loop runs on the device, so its index is a runtime value"
    origin = Origin(ev.frame.module, node, message, Turn.INDEX, None, region)
    kind = numeric.INT64 if numeric.INT64 in types else numeric.INT32
    known = numeric.INT64 in types or types <= numeric.TYPES.keys()
    index = Staged(
        numeric.scalar(kind if known else numeric.NUMERIC), RUNTIME, origin, 0, region.epoch
    )
    if type(iterable) is Range and (numbers := unpacking.concrete_range(iterable)):
        index.limit = max(numbers[0], numbers[-1])
    region.test, region.bounds = index, bounds
    bodies.trace(ev, region, node.body, lambda: unpacking.bind(ev, node.target, index, node))
    bodies.end(ev, region)
    return False


def _is_runtime_range(ev: CuteInterpreter, iterable: Value) -> bool:
    if type(iterable) is not Range or iterable.maker == "cutlass.range_constexpr":
        return False
    return ev.dsl.release.has("range-by-value")


def run_while(ev: CuteInterpreter, node: ast.While) -> bool:
    plan = ev.dsl.plan.regions.get(node) if ev.frame.rewritten else None
    if plan is None:
        return loops.run_while(ev, node)
    region = bodies.begin(ev, RegionKind.WHILE, node, plan)

    def test() -> None:
        region.test = ev.eval(node.test)
        split_test(ev, region.test, node.test)

    bodies.trace(ev, region, node.body, test)
    bodies.end(ev, region)
    return False


def run_with(ev: CuteInterpreter, node: ast.With) -> bool:
    """`elect_one` is no region to the rewriter, but what is made inside it exists only there."""
    managers = [ev.eval(item.context_expr) for item in node.items]
    if not any(manager.type.name == _ELECTED for manager in managers):
        return statements.run_with(ev, node, managers)
    frame = ev.frame
    ev.epoch += 1
    region = CuteRegion(RegionKind.WITH, node, frame, ev.pc, ev.epoch)
    ev.regions.append(region)
    raised = statements.run_with(ev, node, managers)
    ev.regions.pop()
    uncarried.seal(ev, region)
    if ev.pc:
        for name, site in syntax.assigned(frame.module, node).items():
            for cond, value in ev.arms(frame.env.get(name, names.UNBOUND)):
                if uncarried.made_inside(value, region):
                    with ev.under(cond):
                        ev.assign(
                            name,
                            Escaped(value, region, frame.module, site),
                            frame.sites.get(name, site),
                        )
    return raised
