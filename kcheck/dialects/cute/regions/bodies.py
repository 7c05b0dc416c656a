"""One region: what it carries in, the trace of each body, and what it leaves behind."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from kcheck.dialects.cute.facts import JoinMismatch, Refused, Uncarriable
from kcheck.dialects.cute.regions import captures, carrying, differences, uncarried
from kcheck.dialects.cute.regions.carrying import Treatment
from kcheck.dialects.cute.regions.uncarried import (
    CuteRegion,
    Escaped,
    LostAssignment,
    NotYetBound,
    RegionLocal,
)
from kcheck.dialects.cute.rewriter.copies import for_region
from kcheck.dialects.cute.rewriter.plans import Construct, How, RegionPlan, Touch
from kcheck.dialects.cute.state import CuteInterpreter, on_releases
from kcheck.engine.closures import Function, Instance, MethodKind
from kcheck.engine.python import choices, containers, names, objects
from kcheck.engine.python.poison import Poison
from kcheck.engine.regions import Rebinding, RegionKind
from kcheck.engine.values import (
    RUNTIME,
    Arms,
    Const,
    NoneOrigin,
    NoneValue,
    Origin,
    Seq,
    Staged,
    Sym,
    Turn,
    Value,
)
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.semantic import syntax


def _current(ev: CuteInterpreter, name: str, node: ast.AST) -> Value:
    """What a carried name holds, taking one that is unbound for None, as the compiler does."""
    frame = ev.frame
    value = frame.env.get(name)
    if (
        value is None
        and name not in frame.locals
        and (scope := names.defining_scope(frame.scope, name))
    ):
        value = scope.env.get(name) or ev.symbols.unknown(name)
        carriable = all(found.is_of_some_releases for found in carrying.obstacles(ev, value, False))
        if carriable and name not in frame.nonlocals:
            when = ev.dsl.release.when("nested-def-carries-captures", False)
            ev.record(Refused(node, Construct.CAPTURED), when)
    if value is not None and not value.lazy:
        return value
    found: Arms = []
    for cond, arm in ev.arms(value or names.UNBOUND):
        while isinstance(arm, (LostAssignment, Escaped)):
            arm = ev.symbols.unknown(name)
        if isinstance(arm, Poison):
            arm = ev.none(node, NoneOrigin.UNBOUND_NAME)
            arm.pc = frame.entry_pc
        found.append((cond, arm))
    return ev.merge(found, node)


def begin(ev: CuteInterpreter, kind: RegionKind, node: ast.stmt, plan: RegionPlan) -> CuteRegion:
    frame = ev.frame
    region = CuteRegion(kind, node, frame, ev.pc, ev.epoch + 1)
    region.plan, region.sites = plan, frame.sites
    for name, (needs, touches) in plan.carried.items():
        touches = [touch for touch in touches if not touch.needs] or [
            t for t in touches if ev.dsl.meets(t.needs)
        ]
        if touches and needs and _is_unbound_here(ev, name):
            if (releases := on_releases(ev, needs)) > TRUE:
                region.enter_as_none[name] = releases
                continue
        if not touches or not ev.dsl.meets(needs):
            continue
        value = _current(ev, name, node)
        write = rebind = None
        for touch in touches:
            if touch.how is not How.INVOKED:
                write = write or touch
            if touch.how is How.ASSIGNED:
                rebind = touch
                break
        before = value
        if rebind:
            region.rebinds[name] = rebind.node
        if type(value) is not Staged or value.stage != RUNTIME or rebind:
            value = _carry(ev, region, name, value, touches, write)
        if rebind:
            value = _renewed(value) if region.is_loop else value
            region.rebindings[name] = Rebinding(before, value, [value, value], value)
        region.entering[name] = value
        region.expected[name] = carrying.snapshot(ev, value)
        uncarried.note_carried(ev, region, value)
    if plan.closures:
        captures.check(ev, region, plan.closures)
    ev.epoch += 1
    region.epoch = ev.epoch
    return region


def _is_unbound_here(ev: CuteInterpreter, name: str) -> bool:
    frame = ev.frame
    is_captured = name not in frame.locals and names.defining_scope(frame.scope, name)
    return not is_captured and _is_unbound(ev, frame.env.get(name, names.UNBOUND))


def _renewed(value: Value) -> Value:
    """Values compare by identity, and what a region has assigned is no longer the same one."""
    return value.but() if isinstance(value, Staged) else value


def _carry(
    ev: CuteInterpreter,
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
        blocked |= not obstacle.is_of_some_releases
        if not any(name in outer.blocked for outer in ev.regions if outer.frame is frame):  # type: ignore[attr-defined]
            bound_at = frame.sites.get(name) or _parameter(ev, name)
            fact = Uncarriable(
                touch.node,
                name,
                region,
                touches,
                obstacle.what,
                name + obstacle.path,
                bound_at,
                hoistable=not (write or value.lazy or ev.symbols.tested_for_none(value)),
                resolves=partial(_resolves, ev, value),
            )
            ev.record(fact, obstacle.when)
    if blocked:
        region.blocked.add(name)
        return value
    if type(value) is Sym and name in region.rebinds and not value.kind:
        return ev.symbols.unknown(name)
    verb = "assigned" if name in region.rebinds else "written" if write else "has a method called"
    cause = Origin(
        frame.module, region.node, f"this `{region.kind}` is a runtime region", Turn.REGION
    )
    origin = Origin(
        frame.module,
        touch.node,
        f"{verb} here, so the region carries it as a runtime value",
        Turn.CARRIED,
        cause,
        region,
    )

    def promote(arm: Value) -> Value:
        left_out = (
            not write and type(arm) is Instance and carrying.treatment(ev, arm) is Treatment.FROZEN
        )
        return arm if left_out else carrying.promote(ev, arm, origin)

    return choices.each(ev, value, touch.node, promote) if value.lazy else promote(value)


def _resolves(ev: CuteInterpreter, value: Value, path: list[str]) -> bool:
    """Whether an attribute chain surely leads to a method, with no code run on the way."""
    for name in path[:-1]:
        if type(value) is not Instance or name not in value.fields:
            return False
        value = value.fields[name]
    if type(value) is Instance:
        method = objects.find(ev, value.cls.mro, path[-1])
        return type(method) is Function and method.binding is not MethodKind.PROPERTY
    return isinstance(value, (Staged, Const)) or choices.kind_of(value) == "str"


def _parameter(ev: CuteInterpreter, name: str) -> ast.AST | None:
    function = ev.frame.function
    return (
        next((a for a in syntax.parameters(function.node) if a.arg == name), None)
        if function
        else None
    )


def trace(
    ev: CuteInterpreter,
    region: CuteRegion,
    body: list[ast.stmt],
    start: Callable[[], None] | None = None,
) -> None:
    """Trace one body of a region, in a scope of its own."""
    if not body:
        return
    frame, plan = ev.frame, region.plan
    env = frame.env = for_region(region.outer, region.node)
    frame.sites = for_region(region.sites, region.node)
    if region.arm:
        for name, site in plan.locals[0].items():
            if name not in env and name not in region.entering:
                env[name] = RegionLocal(name, region, site)
    for name, site in plan.locals[region.arm].items():
        if name not in region.entering:
            old = env.get(name)
            if old is None:
                env[name] = NotYetBound(name, region, site)
            elif not isinstance(old, Poison):
                env[name] = LostAssignment(name, region, site, region.sites.get(name), None, old)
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
    _compare_with_none(ev, region)
    uncarried.seal(ev, region)
    if frame.returns:  # refused, and reported; what is returned is anyone's guess
        saved[2].append((FALSE, ev.symbols.unknown()))
    frame.base, frame.loops, frame.returns, ev.repeating = saved
    frame.env, frame.sites = region.outer, region.sites


def _changed_at(region: CuteRegion, name: str, is_rebound: bool) -> ast.AST:
    site = region.frame.sites.get(name) if is_rebound else None
    is_own = site is not None and site is not region.sites.get(name)
    return site if site and is_own else region.plan.carried[name][1][0].node


def _compare(ev: CuteInterpreter, region: CuteRegion) -> None:
    """Each carried value must leave a body with the type that it entered with."""
    frame = ev.frame
    for name, expected in region.expected.items():
        entered, left = region.entering[name], frame.env[name]
        if (left is entered and expected is entered) or name in region.blocked:
            continue
        site = _changed_at(region, name, is_rebound=name in region.rebinds)
        bound_at = region.sites.get(name) or _parameter(ev, name)
        arms = [(cond, arm) for cond, arm in ev.arms(left) if not arm.lazy]
        for when_before, before in ev.arms(expected):
            for when_after, after in arms:
                when = ev.logic.both(when_before, when_after)
                if not when or not ev.logic.both(when, ev.pc):
                    continue
                found = differences.difference(ev, before, after)
                resize = _resized(before, after) if after is entered else FALSE
                if resize:
                    found, when = (
                        differences.Difference(
                            differences.describe(before) or "", "a list of another length"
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
                        unbound=type(before) is NoneValue and before.node is region.node,
                        starts_as_none=found.starts_as_none,
                        earlier=before if when_before != TRUE else None,
                        resized=bool(resize) or found.is_list,
                    )
                    cause_reached = (
                        before.pc
                        if type(before) is NoneValue
                        else None
                        if when == TRUE
                        else frame.entry_pc
                    )
                    ev.record(fact, when, cause_reached)
                    region.blocked.add(name)
        if name in region.rebinds:
            after = region.rebindings[name].left[region.arm] = ev.merge(arms, site)
            if after is not entered:
                containers.blend_buffers(ev, [entered, after], site)
                region.leaving[name] = carrying.settle(ev, region.leaving.get(name, entered), after)


def _compare_with_none(ev: CuteInterpreter, region: CuteRegion) -> None:
    frame = ev.frame
    for name, releases in region.enter_as_none.items():
        if name in region.blocked:
            continue
        before = ev.none(region.node, NoneOrigin.UNBOUND_NAME)
        for when, after in ev.arms(frame.env.get(name, names.UNBOUND)):
            if not after.lazy and (found := differences.difference(ev, before, after)):
                fact = JoinMismatch(
                    _changed_at(region, name, is_rebound=True),
                    name,
                    region,
                    name,
                    found.before,
                    found.after,
                    region.sites.get(name),
                    found.after_type,
                    unbound=True,
                    starts_as_none=True,
                )
                ev.record(fact, ev.logic.both(releases, when), frame.entry_pc)
                region.blocked.add(name)


def _resized(before: Value, after: Value) -> Cond:
    """When a list has a new length."""
    if type(before) is not Seq or type(after) is not Seq or not after.resized:
        return FALSE
    grown_before = before.resized.net_growth if before.resized else 0
    return after.resized.when if after.resized.net_growth != grown_before else FALSE


def _is_unbound(ev: CuteInterpreter, value: Value) -> bool:
    kinds = RegionLocal, names.Unbound
    return isinstance(value, kinds) or all(isinstance(arm, kinds) for _, arm in ev.arms(value))


def end(ev: CuteInterpreter, region: CuteRegion) -> None:
    frame = ev.frame
    for name, value in region.entering.items():
        if name in region.rebinds and name in region.blocked:
            value = ev.symbols.unknown(name)
        value = region.leaving.get(name, value) if name not in region.blocked else value
        if name in region.leaving and not region.is_loop:
            value = _renewed(value)
            region.rebindings[name] = region.rebindings[name]._replace(after=value)
        if value is not frame.env.get(name):
            ev.assign(name, value, region.sites.get(name) or _parameter(ev, name) or region.node)
    for listener in ev.listeners:
        listener.traced(region, list(region.rebindings.values()))
    for name, site in region.plan.bound.items():
        if name in region.entering:
            continue
        old = frame.env.get(name, names.UNBOUND)
        poison: Poison
        if _is_unbound(ev, old):
            poison = RegionLocal(name, region, site)
        elif isinstance(site, ast.For):
            continue
        else:
            poison = LostAssignment(name, region, site, frame.sites.get(name), old, old)
        frame.env[name] = poison if ev.pc == frame.base else names.updated(ev.pc, poison, old)
        if name in region.blocked:  # the releases that carry it have had their finding
            failed = ev.logic.both(ev.pc, region.enter_as_none[name])
            frame.env[name] = names.updated(failed, ev.symbols.unknown(name), frame.env[name])
