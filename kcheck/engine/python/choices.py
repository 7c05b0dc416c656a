"""Values that differ between specialisations: building, narrowing and reading them."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING

from kcheck.engine import types
from kcheck.engine.arguments import Call
from kcheck.engine.give_ups import Reason
from kcheck.engine.python.poison import Poison
from kcheck.engine.values import (
    RUNTIME,
    TUPLE,
    UNKNOWN,
    Arms,
    Choice,
    Const,
    NoneValue,
    Phi,
    Seq,
    Staged,
    Sym,
    Value,
    Varying,
    origin_of,
)
from kcheck.logic.bdd import FALSE, TRUE, Cond

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_MAX_TESTS = 16
_Alike = dict[object, list[int]]
"""The positions of the arms that may be joined, by what they have in common."""


def arms(ev: Interpreter, value: Value) -> Arms:
    """What `value` can be on the current path. Conditions are relative to that path."""
    if not value.lazy or not isinstance(value, Varying):
        return [(TRUE, value)]
    if value.split_at != ev.pc:
        value.split_as, value.split_at = _split(ev, value), ev.pc
    return value.split_as


def _split(ev: Interpreter, value: Value) -> Arms:
    logic, pc = ev.logic, ev.pc
    found: Arms = []
    live = pc
    while type(value) is Phi:
        hit = logic.both(live, value.cond)
        if hit == live:
            value = value.then
            continue
        if hit:
            _add(ev, found, hit, value.then)
            live = logic.without(live, value.cond)
        value = value.otherwise
    if not found:
        if not value.lazy:
            return [(TRUE, value)]
        if type(value) is Choice and pc:
            return _narrowed(ev, value)
    _add(ev, found, live, value)
    if len(found) == 1:
        return [(TRUE, found[0][1])]
    return [(logic.simplify(cond, pc), arm) for cond, arm in found]


def _narrowed(ev: Interpreter, choice: Choice) -> Arms:
    logic, pc = ev.logic, ev.pc
    support, on_path = logic.support, logic.support[pc]
    found: Arms = []
    for cond, arm in choice.arms:
        if support[cond] & on_path:
            cond = logic.simplify(cond, pc)
        if cond:
            found.append((cond, arm))
    if len(found) <= 1:
        return [(TRUE, found[0][1] if found else ev.symbols.unknown())]
    return choice.arms if found == choice.arms else found


def _add(ev: Interpreter, found: Arms, where: Cond, value: Value) -> None:
    if type(value) is Choice:
        before = len(found)
        for cond, arm in value.arms:
            if narrowed := ev.logic.both(where, cond):
                found.append((narrowed, arm))
        if len(found) == before:  # a path on which computing the value had already failed
            found.append((where, ev.symbols.unknown()))
    elif type(value) is Phi:
        pc, ev.pc = ev.pc, where
        found += [(ev.logic.both(where, cond), arm) for cond, arm in arms(ev, value)]
        ev.pc = pc
    else:
        found.append((where, value))


def read(ev: Interpreter, value: Value, node: ast.AST) -> Value:
    """The value of a variable or field on the current path, which is a fault if it is poison."""
    if not value.lazy:
        return value
    if type(value) is Phi and value.cond == ev.pc and not value.then.lazy:
        return value.then
    if isinstance(value, Varying) and value.read_at == ev.pc:
        return value.read_as
    options = arms(ev, value)
    for _, arm in options:
        if arm.lazy:
            return _read_poisoned(ev, options, node)
    is_whole = type(value) is Choice and options is value.arms
    result = value if is_whole else merge(ev, options, node)
    assert isinstance(value, Varying)
    value.read_at, value.read_as = ev.pc, result
    return result


def _read_poisoned(ev: Interpreter, options: Arms, node: ast.AST) -> Value:
    found: Arms = []
    for cond, arm in options:
        if not isinstance(arm, Poison):
            found.append((cond, arm))
        elif (remains := arm.on_read(ev, node, cond)) is not None:
            found.append((cond, read(ev, remains, node)))
    return merge(ev, found, node)


def each(
    ev: Interpreter,
    choice: Value,
    node: ast.AST,
    action: Callable[[Value], Value | None],
    fails_on_none: bool = False,
) -> Value:
    """Apply `action` to each thing that `choice` can be, under its condition."""
    pc, frame = ev.pc, ev.frame
    unsplit, frame.unsplit_pc = frame.unsplit_pc, frame.unsplit_pc or pc
    results: Arms = []
    for cond, arm in arms(ev, choice):
        ev.pc = ev.logic.both(pc, cond)
        if ev.pc and (result := action(arm)) is not None:
            if not (fails_on_none and type(arm) is NoneValue):
                results.append((cond, result))
    ev.pc, frame.unsplit_pc = pc, unsplit
    return merge(ev, results, node)


def spread(
    ev: Interpreter,
    choice: Value,
    node: ast.AST,
    action: Callable[[Value], Value | None],
) -> Value:
    """`each`, for an action that fails on None, so that such an arm has no result."""
    return each(ev, choice, node, action, fails_on_none=True)


def merge(ev: Interpreter, given: Arms, node: ast.AST) -> Value:
    """One value from several, whose conditions are disjoint."""
    if len(given) == 1:
        return given[0][1]
    logic = ev.logic
    kept: Arms = []
    alike: _Alike = {}
    for outer, value in given:
        if type(value) is Choice:
            for cond, arm in value.arms:
                _include(ev, kept, alike, logic.both(outer, cond), arm, node)
        else:
            _include(ev, kept, alike, outer, value, node)
    if len(kept) == 1:
        return kept[0][1]
    if not kept:
        return ev.symbols.unknown(node)
    tests, stage, are_flags = 0, kept[0][1].stage, True
    for cond, arm in kept:
        tests |= logic.support[cond]
        if arm.stage != stage:
            stage = UNKNOWN
        are_flags = are_flags and _is_flag(arm)
    if tests.bit_count() > _MAX_TESTS:
        kept = _abridged(ev, kept, node)
    if are_flags:
        truth = FALSE
        for cond, arm in kept:
            truth = logic.either(truth, logic.both(cond, ev.symbols.truth(arm, node)))
        return ev.symbols.flag(truth, node, stage)
    key = tuple(kept)
    found = ev.interned.choices.get(key)
    if found is None:
        sources = 0
        for cond, arm in kept:
            sources |= arm.sources | ev.symbols.sources_of(cond)
        found = Choice(kept, stage, sources)
        if len(kept) > ev.limits.alternatives:
            ev.give_up(Reason.ALTERNATIVES, node)
            found = _blur(ev, found, node)
        ev.interned.choices[key] = found
    return found


def _include(
    ev: Interpreter, kept: Arms, alike: _Alike, cond: Cond, arm: Value, node: ast.AST
) -> None:
    """Add an arm, as part of an earlier one if they are alike."""
    if not cond:
        return
    common: object = type(arm) if isinstance(arm, (Staged, Seq)) else arm
    positions = alike.setdefault((arm.node, arm.pc) if type(arm) is NoneValue else common, [])
    for position in positions:
        earlier_cond, earlier = kept[position]
        is_same = earlier is arm or type(arm) is NoneValue
        joined = earlier if is_same else _join(ev, earlier_cond, earlier, cond, arm, node)
        if joined is not None:
            kept[position] = ev.logic.either(earlier_cond, cond), joined
            return
    positions.append(len(kept))
    kept.append((cond, arm))


def _abridged(ev: Interpreter, given: Arms, node: ast.AST) -> Arms:
    """The same arms, each under one test that stands for its condition."""
    logic, rest = ev.logic, TRUE
    found: Arms = []
    for cond, arm in given[:-1]:
        test = ev.symbols.stand_in(cond, node)
        found.append((logic.both(rest, test), arm))
        rest = logic.without(rest, test)
    return [*found, (rest, given[-1][1])]


def _is_flag(value: Value) -> bool:
    if type(value) is Const:
        return type(value.value) is bool
    return type(value) is Sym and value.kind == "bool" and not value.nullable


def _join(
    ev: Interpreter, when_a: Cond, a: Value, when_b: Cond, b: Value, node: ast.AST
) -> Value | None:
    """One value that says all that matters about two of a class, if there is one."""
    if isinstance(a, Staged) and isinstance(b, Staged):
        if a.stage != b.stage or not types.alike(a.type, b.type):
            return None
        if (a.declared_input, a.storage, a.identity) != (b.declared_input, b.storage, b.identity):
            return None
        made = a.but(
            type=types.join(a.type, b.type),
            constant=a.constant if a.constant is b.constant else None,
            limit=a.limit if a.limit == b.limit else None,
            sources=a.sources | b.sources | ev.symbols.sources_of(when_b),
            created_at=min(a.created_at, b.created_at),
        )
        for listener in ev.listeners:
            listener.joined(made, [(when_a, a), (when_b, b)])
        return made
    if (
        type(a) is Seq
        and type(b) is Seq
        and a.kind is b.kind is TUPLE
        and not (a.declared_input or b.declared_input)
    ):
        if a.open or b.open or len(a.items) != len(b.items):
            return None
        pairs = zip(a.items, b.items, strict=True)
        return ev.seq(TUPLE, [merge(ev, [(when_a, x), (when_b, y)], node) for x, y in pairs])
    return None


def by_stage(ev: Interpreter, call: Call, model: Callable[[Call], Value | None]) -> Value | None:
    """Apply `model` to each arm of an argument that is a runtime value in only some
    specialisations, which `summarise` would forget. None if that would tell nothing more."""
    if any(value.stage == RUNTIME for value in call.args):
        return None
    for position, value in enumerate(call.args):
        if type(value) is Choice and any(arm.stage == RUNTIME for _, arm in value.arms):
            before, after = call.args[:position], call.args[position + 1 :]
            break
    else:
        return None

    def for_arm(arm: Value) -> Value:
        rest = [summarise(ev, other, call.node) for other in after]
        found = model(Call(call.node, [*before, arm, *rest], call.kwargs))
        return found or ev.symbols.unknown(call.node)

    return spread(ev, value, call.node, for_arm)


def kind_of(value: Value) -> str | None:
    """The name of a value's Python type, if it is a number or string or is declared."""
    if type(value) is Const:
        return type(value.value).__name__
    if type(value) is Choice:
        kinds = {kind_of(arm) for _, arm in value.arms}
        return kinds.pop() if len(kinds) == 1 else None
    return value.kind if type(value) is Sym else None


def _blur(ev: Interpreter, choice: Choice, node: ast.AST) -> Value:
    """Forget which of too many values it is, but not when it is None."""
    if poisoned := [(cond, arm) for cond, arm in choice.arms if arm.lazy]:
        usable = merge(ev, [(cond, arm) for cond, arm in choice.arms if not arm.lazy], node)
        return Phi(*poisoned[0], usable)
    absent: Arms = [(cond, arm) for cond, arm in choice.arms if type(arm) is NoneValue]
    present: Arms = [(cond, arm) for cond, arm in choice.arms if type(arm) is not NoneValue]
    stages = {arm.stage for _, arm in present}
    rest = Choice(present, stages.pop() if len(stages) == 1 else UNKNOWN, choice.sources)
    blurred = summarise(ev, rest, node)
    if type(blurred) is Sym and not absent and any(kind_of(arm) == "bool" for _, arm in present):
        blurred.definition = ev.symbols.truth_in_full(rest, node)
    if not absent:
        return blurred
    none = FALSE
    for cond, _ in absent:
        none = ev.logic.either(none, cond)
    return Choice([(none, absent[0][1]), (ev.logic.negate(none), blurred)], UNKNOWN, choice.sources)


def summarise(ev: Interpreter, value: Value, node: ast.AST) -> Value:
    """A single value that stands for all the arms of a choice."""
    if type(value) is not Choice:
        return value
    if value.stage == RUNTIME:
        held = types.join_all(arm for _, arm in value.arms)
        for _, arm in value.arms:
            if isinstance(arm, Staged) and arm.storage:
                ev.escape(arm, node)
        return Staged(held, RUNTIME, origin_of(value), value.sources, ev.epoch)
    return ev.symbols.term("one of", (value,), node, kind_of(value))
