"""Tuples, lists and dictionaries: subscripts and methods."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING, Any

from kcheck.engine import types
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Function, Instance, Member
from kcheck.engine.facts import Need, TypeFault, Use, WrongType
from kcheck.engine.python import choices, objects
from kcheck.engine.values import (
    ITERATOR,
    LIST,
    RUNTIME,
    STATIC,
    TUPLE,
    UNKNOWN,
    Choice,
    Const,
    External,
    Map,
    Mutable,
    NoneValue,
    Partial,
    Range,
    Resize,
    Seq,
    Staged,
    Sym,
    Value,
    origin_of,
    stage_of,
)
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import TRUE
from kcheck.semantic import syntax

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_MAX_EXAMPLES = 8
_GROWTH = {"append": 1, "add": 1, "insert": 1, "extend": 1, "pop": -1, "remove": -1, "clear": -1}


def is_key(value: Value) -> bool:
    """Whether a value is known well enough to tell it from other keys."""
    return isinstance(value, (Const, Member, Class, Function, External))


def any_item(ev: Interpreter, owner: Seq | Map, node: ast.AST) -> Value:
    """What all the items of a container have in common."""
    items = owner.items if isinstance(owner, Seq) else list(owner.items.values())
    items = [choices.summarise(ev, ev.read(item, node), node) for item in items[:32]]
    if owner.shared or not items:
        return ev.symbols.unknown(node, STATIC if owner.shared else UNKNOWN)
    first = items[0]
    if len(items) == 1 and type(first) is not NoneValue and not is_key(first):
        return first
    if all(type(item) is Seq and not item.open for item in items):
        rows = [item.items for item in items if type(item) is Seq]
        if len({len(row) for row in rows}) == 1:
            columns = [ev.seq(TUPLE, list(column)) for column in zip(*rows, strict=True)]
            return ev.seq(TUPLE, [any_item(ev, column, node) for column in columns])
    for item in items:
        lose_track(ev, item, node)
    if all(isinstance(item, Staged) and item.stage == RUNTIME for item in items):
        return Staged(types.join_all(items), RUNTIME, origin_of(first), UNTRACKED_INPUT, ev.epoch)
    static = not owner.open and all(stage_of(item) == STATIC for item in items)
    found = ev.symbols.unknown(node, STATIC if static else UNKNOWN)
    kinds = {choices.kind_of(item) for item in items}
    if static and len(kinds) == 1:
        found.kind = kinds.pop()
    return found


def lose_track(ev: Interpreter, value: Value, node: ast.AST, depth: int = 3) -> None:
    """Code that is not followed gets hold of `value`, and may change it."""
    if isinstance(value, Staged):
        if value.storage:
            ev.escape(value, node)
        return
    if not depth or type(value) is Sym or type(value) is Const:
        return
    inner: list[Value] = []
    if value.lazy:
        pc = ev.pc
        for cond, arm in ev.arms(value):
            if not arm.lazy:
                ev.pc = ev.logic.both(pc, cond) if type(arm) is Function else pc
                lose_track(ev, arm, node, depth - 1)
        ev.pc = pc
    elif type(value) is Seq:
        inner = value.items
        if value.kind is not TUPLE and not value.open:
            ev.side_effects += value.created_at <= ev.frame.epoch
            value.open, value.items = True, [*inner, ev.symbols.unknown(node)]
    elif type(value) is Map:
        inner, value.open = list(value.items.values()), True
    elif type(value) is Partial:
        inner = [value.callee, *value.args, *value.kwargs.values()]
    elif type(value) is Function and value.scope.frame:
        value.escaped = ev.logic.either(value.escaped, ev.pc)
        names = syntax.free_names(value.module, value.node)
        inner = [value.scope.env[name] for name in names if name in value.scope.env]
        inner += value.defaults.values()
    elif type(value) is Instance and not value.open:
        value.open = True
        inner = [
            field
            for field in value.fields.values()
            if isinstance(field, (Staged, Seq, Function, Partial))
        ]
        for name, field in value.fields.items():
            if type(field) is NoneValue and not value.cls.frozen:
                value.fields[name] = ev.symbols.unknown(name)
    for item in inner:
        lose_track(ev, item, node, depth - 1)


def blend_buffers(ev: Interpreter, values: list[Value], node: ast.AST) -> None:
    """If a name views one buffer before a body and another after it, neither can be followed."""
    views = [arm for value in values for _, arm in ev.arms(value) if isinstance(arm, Staged)]
    if len({id(view.storage) for view in views}) > 1:
        for view in views:
            lose_track(ev, view, node)


def load_item(ev: Interpreter, owner: Value, index: Value, node: ast.Subscript) -> Value:
    if type(owner) is Choice:
        return ev.spread(owner, node, partial(load_item, ev, index=index, node=node))
    if type(owner) is Seq:
        return _sequence_item(ev, owner, index, node)
    if type(owner) is Map:
        if type(index) is Choice:
            return ev.spread(index, node, partial(load_item, ev, owner, node=node))
        ev.demand(index, node.slice, Need.KEY)
        if index in owner.items and not owner.shared:
            return ev.read(owner.items[index], node)
        return _unknown_item(ev, owner, index, node)
    ev.require_not_none(owner, node.value, Use.SUBSCRIPT)
    if type(owner) is Instance:
        if "typing.NamedTuple" in owner.cls.foreign:
            items = [objects.attribute(ev, owner, n, node) for n in owner.cls.fields]
            return _sequence_item(ev, ev.seq(TUPLE, items), index, node)
        return objects.call_special(ev, owner, "__getitem__", Call(node, [index], {}))
    if ev.semantics.is_number(owner):
        ev.record_since_entry(WrongType(node.value, TypeFault.NUMBER_SUBSCRIPTED))
    if type(owner) is Const or (type(owner) is Sym and owner.kind in ("tuple", "list")):
        _demand_index(ev, index, node.slice)
    elif (found := ev.semantics.load_item(owner, index, node)) is not None:
        return found
    stage = STATIC if owner.stage == stage_of(index) == STATIC else UNKNOWN
    return ev.symbols.term("[]", (ev.symbols.symbol(owner, node), index), node, None, stage)


def _demand_index(ev: Interpreter, index: Value, node: ast.AST) -> None:
    for part in index.bounds if type(index) is Range else [index]:
        ev.demand(part, node, Need.INDEX)


def _unknown_item(ev: Interpreter, owner: Seq | Map, index: Value, node: ast.AST) -> Value:
    found = any_item(ev, owner, node)
    if type(found) is Sym and not owner.open:
        return ev.symbols.term(
            ("[]", owner), (index,), node, found.kind, found.stage, UNTRACKED_INPUT
        )
    if type(found) is Sym and owner.shared:
        return ev.symbols.term(("[]", owner), (index,), node, None, STATIC, UNTRACKED_INPUT)
    return found


def _sequence_item(ev: Interpreter, owner: Seq, index: Value, node: ast.Subscript) -> Value:
    items = owner.items
    if type(index) is Const and isinstance(index.value, int) and not owner.open:
        if -len(items) <= index.value < len(items):
            return ev.read(items[index.value], node)
        ev.record_since_entry(
            WrongType(node.value, TypeFault.INDEX_OUT_OF_RANGE, (len(items), index.value))
        )
        return ev.symbols.unknown(node)
    if type(index) is Choice and not index.stage:
        return ev.spread(index, node, lambda arm: _sequence_item(ev, owner, arm, node))
    _demand_index(ev, index, node.slice)
    if type(index) is not Range:
        return _unknown_item(ev, owner, index, node)
    bounds: list[Any] = [
        None if type(b) is NoneValue else getattr(b, "value", b) for b in index.bounds
    ]
    if not owner.open and all(b is None or type(b) is int for b in bounds) and bounds[2] != 0:
        return ev.seq(owner.kind, items[slice(*bounds)])
    return ev.seq(owner.kind, [any_item(ev, owner, node)], open=True)


def changing(
    ev: Interpreter, owner: Mutable, key: object, value: Value | None, node: ast.AST
) -> bool:
    """Announce a change. Returns whether it happens exactly once on every path of `owner`."""
    ev.mutate(owner, key, value, node)
    return ev.pc == owner.pc and owner.created_at >= ev.repeating


def store_item(
    ev: Interpreter, owner: Value, index: Value, value: Value, node: ast.Subscript
) -> None:
    if type(owner) is Choice:
        ev.spread(owner, node, lambda arm: store_item(ev, arm, index, value, node))
    elif type(owner) is Seq:
        _demand_index(ev, index, node.slice)
        sure = changing(ev, owner, index, value, node)
        position = index.value if type(index) is Const and not owner.open else None
        if isinstance(position, int) and -len(owner.items) <= position < len(owner.items):
            old = owner.items[position]
            owner.items[position] = value if sure else _weakly(ev, owner, value, old, node)
        elif owner.open or type(index) is Range:
            _add_example(ev, owner, value, node)
        else:  # code that fills a list slot by slot fills them all
            filled = [item for item in owner.items if type(item) is not NoneValue]
            common = any_item(ev, ev.seq(TUPLE, [value, *filled]), node)
            owner.items = [common] * len(owner.items)
    elif type(owner) is Map:
        _set_entry(ev, owner, index, value, node)
    elif type(owner) is Instance:
        objects.call_special(ev, owner, "__setitem__", Call(node, [index, value], {}))
    else:
        ev.require_not_none(owner, node.value, Use.SUBSCRIPT)
        if not isinstance(value, Staged):
            lose_track(ev, value, node)
        ev.semantics.store_item(owner, index, value, node)


def _weakly(ev: Interpreter, owner: Mutable, value: Value, old: Value, node: ast.AST) -> Value:
    if owner.created_at < ev.repeating and value.stage == STATIC:
        return ev.symbols.unknown(node)
    when = ev.logic.simplify(ev.pc, owner.pc)
    return value if when == TRUE else ev.merge([(when, value), (ev.logic.negate(when), old)], node)


def _set_entry(ev: Interpreter, owner: Map, key: Value, value: Value, node: ast.AST) -> None:
    sure = changing(ev, owner, key, value, node)
    if is_key(key) and (sure or key in owner.items):
        owner.items[key] = value if sure else _weakly(ev, owner, value, owner.items[key], node)
        return
    lose_track(ev, value, node)
    owner.open = True
    if not is_key(key):
        for item in owner.items.values():
            lose_track(ev, item, node)
        owner.items = {}
    owner.items[key] = ev.symbols.unknown(node)


def _add_example(ev: Interpreter, owner: Seq, value: Value, node: ast.AST) -> None:
    owner.open = True
    owner.items.append(value)
    if len(owner.items) > _MAX_EXAMPLES:
        owner.items = [any_item(ev, owner, node)]


def call_sequence_method(ev: Interpreter, owner: Seq, name: str, call: Call) -> Value:
    node, first = call.node, call.get(0)
    if name == "copy":
        return ev.seq(owner.kind, list(owner.items), owner.open)
    if name in ("index", "count"):
        return ev.symbols.term(name, (owner, *call.args), node, "int")
    sure = changing(ev, owner, None, call.args[-1] if call.args else None, node)
    if name in _GROWTH and not (name == "extend" and not getattr(first, "items", None)):
        net = (owner.resized.net_growth if owner.resized else 0) + _GROWTH[name]
        owner.resized = Resize(ev.pc, net)
    sure = sure and not owner.open and owner.kind is LIST
    if name == "append" and first and sure:
        owner.items.append(first)
    elif name == "extend" and type(first) is Seq and not first.open and sure:
        owner.items += first.items
    elif name == "pop" and sure and owner.items and not call.args:
        return ev.read(owner.items.pop(), node)
    else:
        owner.open = True
        if name == "extend" and first:
            _add_example(
                ev,
                owner,
                any_item(ev, first, node) if type(first) is Seq else ev.symbols.unknown(node),
                node,
            )
        elif name in ("append", "add", "insert") and call.args:
            _add_example(ev, owner, call.args[-1], node)
        elif name == "pop":
            return any_item(ev, owner, node)
    return ev.symbols.unknown(node, STATIC)


def call_mapping_method(ev: Interpreter, owner: Map, name: str, call: Call) -> Value:
    node, key = call.node, call.get(0)
    known = not owner.open
    if name in ("keys", "values", "items"):
        if not known:
            value = ev.symbols.unknown(node)
            lose_track(ev, owner, node)
            pair = ev.seq(TUPLE, [ev.symbols.unknown(node, STATIC), value])
            return ev.seq(ITERATOR, [pair if name == "items" else value], open=True)
        entries = [(k, ev.read(v, node)) for k, v in owner.items.items()]
        picked = [
            ev.seq(TUPLE, [k, v]) if name == "items" else k if name == "keys" else v
            for k, v in entries
        ]
        return ev.seq(ITERATOR, picked)
    if name == "copy":
        copy = Map(dict(owner.items), ev.pc, ev.epoch)
        copy.open = owner.open
        return copy
    if name == "get" and key is not None:
        if key in owner.items and not owner.shared:
            return ev.read(owner.items[key], node)
        if known and is_key(key):
            return call.get(1) or ev.none(node)
        lose_track(ev, ev.seq(TUPLE, list(owner.items.values())), node)
        return ev.symbols.term(("get", owner), call.args, node, None, UNKNOWN, UNTRACKED_INPUT)
    sure = changing(ev, owner, None, None, node)
    if (
        name == "update"
        and sure
        and not call.open
        and (key is None or (type(key) is Map and not key.open))
    ):
        owner.items.update(key.items if key else {})
        owner.items.update({ev.symbols.const(k): v for k, v in call.kwargs.items()})
    elif name == "pop" and sure and key in owner.items:
        return ev.read(owner.items.pop(key), node)
    else:
        lose_track(ev, ev.seq(TUPLE, [owner, *call.values]), node)
        owner.items = {}
    return ev.symbols.unknown(node)
