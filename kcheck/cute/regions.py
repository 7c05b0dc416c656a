"""Control flow in rewritten code: which statements are regions, and how one is traced."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from kcheck.cute import carrying, closures, numeric, state, tensors
from kcheck.cute.facts import JoinMismatch, Refused, RuntimeExit, Uncarriable
from kcheck.cute.scan import RegionPlan, Touch, is_const_expr, loop_kind
from kcheck.cute.state import CuteRegion, Escaped, Fresh, Gone, Lost
from kcheck.engine import choices, containers, loops, names, objects, statements, syntax, unpacking
from kcheck.engine.conditions import FALSE, TRUE
from kcheck.engine.expressions import split_test
from kcheck.engine.facts import WrongType
from kcheck.engine.values import (
    RUNTIME,
    Arms,
    Const,
    Function,
    Instance,
    Nothing,
    Origin,
    Range,
    Seq,
    Staged,
    Sym,
    Trap,
    Value,
)

if TYPE_CHECKING:
    from kcheck.cute.driver import CuteEvaluator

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
    region = _begin(ev, "if", node, plan)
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
        _trace(ev, region, body)
    _end(ev, region)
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
    region = _begin(ev, "for", node, plan)
    message = "this loop runs on the device, so its index is a runtime value"
    origin = Origin(ev.frame.module, node, message, "index", None, region)
    kind = numeric.INT64 if numeric.INT64 in types else numeric.INT32
    known = numeric.INT64 in types or types <= numeric.TYPES.keys()
    index = Staged(kind if known else numeric.NUMERIC, RUNTIME, origin, 0, region.epoch)
    if type(iterable) is Range and (numbers := unpacking.concrete_range(iterable)):
        index.limit = max(numbers[0], numbers[-1])
    region.test, region.bounds = index, bounds
    _trace(ev, region, node.body, lambda: unpacking.bind(ev, node.target, index, node))
    _end(ev, region)
    return False


def _is_runtime_range(ev: CuteEvaluator, iterable: Value) -> bool:
    if type(iterable) is not Range or iterable.maker == "cutlass.range_constexpr":
        return False
    return ev.has("range-by-value")


def run_while(ev: CuteEvaluator, node: ast.While) -> bool:
    plan = ev.plan.regions.get(node) if ev.frame.rewritten else None
    if plan is None:
        return loops.run_while(ev, node)
    region = _begin(ev, "while", node, plan)

    def test() -> None:
        region.test = ev.eval(node.test)
        split_test(ev, region.test, node.test)

    _trace(ev, region, node.body, test)
    _end(ev, region)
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
    state.seal(ev, region)
    if ev.pc:
        for name, site in syntax.assigned(frame.module, node).items():
            for cond, value in ev.arms(frame.env.get(name, names.UNBOUND)):
                if state.made_inside(value, region):
                    pc, ev.pc = ev.pc, ev.logic.both(ev.pc, cond)
                    ev.assign(
                        name,
                        Escaped(value, region, frame.module, site),
                        frame.sites.get(name, site),
                    )
                    ev.pc = pc
    return raised


def _current(ev: CuteEvaluator, name: str, node: ast.AST) -> Value:
    """What a carried name holds, taking one that is unbound for None, as the compiler does."""
    frame = ev.frame
    value = frame.env.get(name)
    if (
        value is None
        and name not in frame.locals
        and (scope := names.defining_scope(frame.scope, name))
    ):
        value = scope.env.get(name) or ev.symbols.unknown(name)
        carriable = not any(carrying.obstacles(ev, value, False))
        if carriable and name not in frame.nonlocals and not ev.has("nested-def-carries-captures"):
            ev.record(Refused(node, "captured"))
    if value is not None and not value.lazy:
        return value
    found: Arms = []
    for cond, arm in ev.arms(value or names.UNBOUND):
        while isinstance(arm, (Lost, Escaped)):
            arm = ev.symbols.unknown(name)
        if isinstance(arm, Trap):
            arm = ev.none(node, f"`{name}` is not bound, so it enters this region as None")
            arm.pc = frame.since
        found.append((cond, arm))
    return ev.merge(found, node)


def _begin(ev: CuteEvaluator, kind: str, node: ast.stmt, plan: RegionPlan) -> CuteRegion:
    frame = ev.frame
    region = CuteRegion(kind, node, frame, ev.pc, ev.epoch + 1)
    region.plan, region.sites = plan, frame.sites
    for name, (needs, touches) in plan.carried.items():
        touches = [touch for touch in touches if not touch.needs] or [
            t for t in touches if ev.meets(t.needs)
        ]
        if not touches or (needs and not ev.meets(needs)):
            continue
        value = _current(ev, name, node)
        write = rebind = None
        for touch in touches:
            if touch.how != "invoked":
                write = write or touch
            if touch.how == "assigned":
                rebind = touch
                break
        if rebind:
            region.rebinds[name] = rebind.node
        if type(value) is not Staged or value.stage != RUNTIME or rebind:
            value = _carry(ev, region, name, value, touches, write)
        region.entering[name] = value
        region.expected[name] = carrying.snapshot(ev, value)
        state.note_carried(ev, region, value)
    if plan.closures:
        closures.check(ev, region, plan.closures)
    ev.epoch += 1
    region.epoch = ev.epoch
    return region


def _carry(
    ev: CuteEvaluator,
    region: CuteRegion,
    name: str,
    value: Value,
    touches: list[Touch],
    write: Touch | None,
) -> Value:
    frame = ev.frame
    touch = write or touches[0]
    blocked = False
    for obstacle in carrying.obstacles(ev, value, write is not None):
        blocked = True
        if not any(name in outer.blocked for outer in ev.regions if outer.frame is frame):  # type: ignore[attr-defined]
            code = (
                "TypeError" if obstacle.what == "a data type" else "TYPE_DYNAMIC_EXPR_UNSUPPORTED"
            )
            bound_at = frame.sites.get(name) or _parameter(ev, name)
            fact = Uncarriable(
                touch.node,
                name,
                region,
                touches,
                obstacle.what,
                name + obstacle.path,
                bound_at,
                code,
            )
            fact.hoistable = not (write or value.lazy or ev.symbols.tested_for_none(value))
            fact.resolves = partial(_resolves, ev, value)
            region.refused.append(ev.record(fact, obstacle.when))
    if blocked:
        region.blocked.add(name)
        return value
    if type(value) is Sym and name in region.rebinds and not value.kind:
        return ev.symbols.unknown(name)
    verb = "assigned" if name in region.rebinds else "written" if write else "has a method called"
    cause = Origin(frame.module, region.node, f"this `{region.kind}` is a runtime region", "region")
    origin = Origin(
        frame.module,
        touch.node,
        f"{verb} here, so the region carries it as a runtime value",
        "carried",
        cause,
        region,
    )

    def promote(arm: Value) -> Value:
        left_out = not write and type(arm) is Instance and carrying.treatment(ev, arm) == "frozen"
        return arm if left_out else carrying.promote(ev, arm, origin)

    return choices.each(ev, value, touch.node, promote) if value.lazy else promote(value)


def _resolves(ev: CuteEvaluator, value: Value, path: list[str]) -> bool:
    """Whether an attribute chain surely leads to a method, with no code run on the way."""
    for name in path[:-1]:
        if type(value) is not Instance or name not in value.fields:
            return False
        value = value.fields[name]
    if type(value) is Instance:
        method = objects.find(ev, value.cls.mro, path[-1])
        return type(method) is Function and method.binding != "property"
    return isinstance(value, (Staged, Const)) or choices.kind_of(value) == "str"


def _parameter(ev: CuteEvaluator, name: str) -> ast.AST | None:
    function = ev.frame.function
    return (
        next((a for a in syntax.parameters(function.node) if a.arg == name), None)
        if function
        else None
    )


def _trace(
    ev: CuteEvaluator,
    region: CuteRegion,
    body: list[ast.stmt],
    start: Callable[[], None] | None = None,
) -> None:
    """Trace one body of a region, in a scope of its own."""
    if not body:
        return
    frame, plan = ev.frame, region.plan
    env = frame.env = dict(region.outer)
    frame.sites = dict(region.sites)
    if region.arm:
        for name, site in plan.locals[0].items():
            if name not in env and name not in region.entering:
                env[name] = Gone(name, region, site)
    for name, site in plan.locals[region.arm].items():
        if name not in region.entering:
            old = env.get(name)
            if old is None:
                env[name] = Fresh(name, region, site)
            elif not isinstance(old, Trap):
                env[name] = Lost(name, region, site, region.sites.get(name), None, old)
    env.update(region.entering)
    saved = frame.base, frame.loops, frame.returns, ev.repeating
    frame.base, frame.loops, frame.returns = ev.pc, [], []
    ev.regions.append(region)
    if start:
        start()
    ev.run(body)
    ev.regions.pop()
    ev.pc = region.pc
    _compare(ev, region)
    state.seal(ev, region)
    if frame.returns:  # refused, and reported; what is returned is anyone's guess
        saved[2].append((FALSE, ev.symbols.unknown()))
    frame.base, frame.loops, frame.returns, ev.repeating = saved
    frame.env, frame.sites = region.outer, region.sites


def _compare(ev: CuteEvaluator, region: CuteRegion) -> None:
    """Each carried value must leave a body with the type that it entered with."""
    frame = ev.frame
    for name, expected in region.expected.items():
        entered, left = region.entering[name], frame.env[name]
        if (left is entered and expected is entered) or name in region.blocked:
            continue
        site = frame.sites.get(name) if name in region.rebinds else None
        if site is None or site is region.sites.get(name):
            site = region.plan.carried[name][1][0].node
        bound_at = region.sites.get(name) or _parameter(ev, name)
        arms = [(cond, arm) for cond, arm in ev.arms(left) if not arm.lazy]
        for when_before, before in ev.arms(expected):
            for when_after, after in arms:
                when = ev.logic.both(when_before, when_after)
                if not when or not ev.logic.both(when, ev.pc):
                    continue
                found = carrying.difference(ev, before, after)
                if after is entered and (resize := _resized(before, after)):
                    found, when = (
                        carrying.Difference(
                            carrying.describe(before) or "", "a list of another length"
                        ),
                        resize,
                    )
                if found:
                    fact = JoinMismatch(
                        site,
                        name,
                        region,
                        name + found.path,
                        found.before,
                        found.after,
                        bound_at,
                        found.after_type,
                    )
                    fact.unbound = type(before) is Nothing and before.node is region.node
                    since = (
                        before.pc
                        if type(before) is Nothing
                        else None
                        if when == TRUE
                        else frame.since
                    )
                    ev.record(fact, when, since)
                    region.blocked.add(name)
        if name in region.rebinds:
            after = ev.merge(arms, site)
            if after is not entered:
                containers.blend_buffers(ev, [entered, after], site)
                region.leaving[name] = carrying.settle(ev, region.leaving.get(name, entered), after)


def _resized(before: Value, after: Value) -> int:
    """When a list has a new length."""
    if type(before) is not Seq or type(after) is not Seq or not after.resized:
        return FALSE
    return after.resized[2] if after.resized[3] != (before.resized or (0, 0, 0, 0))[3] else FALSE


def _is_unbound(ev: CuteEvaluator, value: Value) -> bool:
    kinds = Gone, names.Unbound
    return isinstance(value, kinds) or all(isinstance(arm, kinds) for _, arm in ev.arms(value))


def _end(ev: CuteEvaluator, region: CuteRegion) -> None:
    frame = ev.frame
    for name, value in region.entering.items():
        if name in region.rebinds and name in region.blocked:
            value = ev.symbols.unknown(name)
        value = region.leaving.get(name, value) if name not in region.blocked else value
        if value is not frame.env.get(name):
            ev.assign(name, value, region.sites.get(name) or _parameter(ev, name) or region.node)
    for name, site in region.plan.bound.items():
        if name in region.entering:
            continue
        old = frame.env.get(name, names.UNBOUND)
        trap: Trap
        if _is_unbound(ev, old):
            trap = Gone(name, region, site)
        elif isinstance(site, ast.For):
            continue
        else:
            trap = Lost(name, region, site, frame.sites.get(name), old, old)
        frame.env[name] = trap if ev.pc == frame.base else names.updated(ev.pc, trap, old)
