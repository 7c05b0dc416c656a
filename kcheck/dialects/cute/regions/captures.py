"""What a nested function that is called in a region may capture."""

from __future__ import annotations

import ast

from kcheck.dialects.cute.facts import Capture, StaleCapture
from kcheck.dialects.cute.regions.uncarried import CuteRegion
from kcheck.dialects.cute.rewriter.plans import Touch
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.closures import Function, Scope
from kcheck.engine.python import names
from kcheck.engine.values import External, Namespace, Partial, Sym, Value
from kcheck.semantic import syntax


def check(ev: CuteInterpreter, region: CuteRegion, calls: list[Touch]) -> None:
    frame = ev.frame
    calls = [call for call in calls if ev.dsl.meets(call.needs)]
    for call in {call.name: call for call in reversed(calls)}.values():
        value = frame.env.get(call.name) or _captured(frame.scope, call.name)
        for cond, function in ev.arms(value) if value else ():
            if type(function) is Function and (found := _first_capture(ev, function, set())):
                ev.record(Capture(call.node, function, *found, region), cond)


def _captured(scope: Scope, name: str) -> Value | None:
    owner = names.defining_scope(scope, name)
    return owner.env.get(name) if owner else None


def _first_capture(
    ev: CuteInterpreter, function: Function, seen: set[Function]
) -> tuple[Function, ast.Name] | None:
    seen.add(function)
    for name, use in syntax.free_names(function.module, function.node).items():
        value = _captured(function.scope, name)
        options = [arm for _, arm in ev.arms(value) if not arm.lazy] if value else []
        if options and all(_is_data(ev, option) for option in options):
            return function, use
        if len(options) == 1 and type(inner := options[0]) is Function and inner not in seen:
            if not ev.dsl.release.has("closure-captures-functions"):
                return function, use
            if not inner.role and not inner.opaque and (found := _first_capture(ev, inner, seen)):
                return found
    return None


def _is_data(ev: CuteInterpreter, value: Value) -> bool:
    """Whether a value is surely no function, method or module."""
    if type(value) is Sym:
        return bool(value.kind) or not value.nullable
    if type(value) is Partial:
        return not value.is_method
    if type(value) is External:
        entry = ev.dsl.release.entry(value.name)
        return entry is not None and entry.kind in ("class", "member")
    return not isinstance(value, (Function, Namespace))


def check_stale(ev: CuteInterpreter, scope: Scope, name: str, node: ast.AST) -> None:
    """A function made before a region keeps the variables from outside it."""
    for region in ev.regions:
        assert isinstance(region, CuteRegion)
        if region.outer is scope.env and name in region.rebinds and name not in region.blocked:
            if region.is_loop or region.frame.env.get(name) is not region.entering[name]:
                ev.record(StaleCapture(node, name, region, region.rebinds[name]))
            return
