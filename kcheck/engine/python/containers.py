"""What all containers share: a typical item, weak updates, and escape to unknown code."""

from __future__ import annotations

import ast
import copy
from typing import TYPE_CHECKING

from kcheck.engine import types
from kcheck.engine.closures import Function, Instance
from kcheck.engine.give_ups import Reason
from kcheck.engine.python import choices, keys
from kcheck.engine.values import (
    LIST,
    RUNTIME,
    STATIC,
    TUPLE,
    UNKNOWN,
    Const,
    Map,
    Mutable,
    NoneValue,
    Partial,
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

_ANY_ITEM = ast.Name("an item")


def cap(ev: Interpreter, sequence: Seq) -> Seq:
    """Keep only an example of the items of a sequence that has grown too large."""
    sequence.size = 1 + sum([item.size if type(item) is Seq else 1 for item in sequence.items])
    if sequence.size > ev.limits.sequence_size:
        ev.give_up(Reason.ITEMS, _ANY_ITEM)
        sequence.items, sequence.open = [any_item(ev, sequence, _ANY_ITEM)], True
        sequence.size = ev.limits.sequence_size // 2
    return sequence


def any_item(ev: Interpreter, owner: Seq | Map, node: ast.AST) -> Value:
    """What all the items of a container have in common."""
    if owner.shared:
        return ev.symbols.unknown(node, STATIC)
    listed = dict.fromkeys(owner.items if isinstance(owner, Seq) else owner.items.values())
    items = [choices.summarise(ev, ev.read(item, node), node) for item in listed]
    if not items:
        return ev.symbols.unknown(node)
    first = items[0]
    if len(items) == 1 and type(first) is not NoneValue and not keys.is_key(first):
        return another(ev, first) if owner.open else first
    if (row := _any_row(ev, items, node)) is not None:
        return row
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


def _any_row(ev: Interpreter, items: list[Value], node: ast.AST) -> Seq | None:
    """What tuples or lists of one length have in common, column by column."""
    rows = [item for item in items if type(item) is Seq and not item.open]
    shapes = {(row.kind, len(row.items)) for row in rows}
    if len(rows) < len(items) or len(shapes) > 1 or rows[0].kind not in (TUPLE, LIST):
        return None
    columns = zip(*[row.items for row in rows], strict=True)
    found = ev.seq(rows[0].kind, [any_item(ev, ev.seq(TUPLE, list(c)), node) for c in columns])
    if found.kind is LIST and any(item.stage != RUNTIME for item in found.items):
        for row in rows:  # a store into the result would not reach it
            lose_track(ev, row, node)
    return found


def another(ev: Interpreter, example: Value) -> Value:
    """A value like an example, but not known to equal it."""
    if type(example) is Sym:
        made = copy.copy(example)
        made.cond = None
        return made
    if type(example) is Seq and example.kind is TUPLE and not example.declared_input:
        return ev.seq(TUPLE, [another(ev, item) for item in example.items], example.open)
    return example


def unknown_item(ev: Interpreter, owner: Seq | Map, index: Value, node: ast.AST) -> Value:
    """The item at an index that is not known. While the container stays as it is, so does that."""
    found = any_item(ev, owner, node)
    if type(found) is not Sym:
        return found
    subscript = "[]", owner, owner.version
    return ev.symbols.term(subscript, (index,), node, found.kind, found.stage, UNTRACKED_INPUT)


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


def changing(
    ev: Interpreter, owner: Mutable, key: object, value: Value | None, node: ast.AST
) -> bool:
    """Announce a change. Returns whether it happens exactly once on every path of `owner`."""
    ev.mutate(owner, key, value, node)
    owner.version += 1
    return ev.pc == owner.pc and owner.created_at >= ev.repeating


def forget_length(ev: Interpreter, owner: Seq | Map) -> None:
    if not owner.open:
        owner.open = True
        note_stale_reads(ev, owner.created_at)


def note_stale_reads(ev: Interpreter, created_at: int) -> None:
    """Something static about an object has changed. If the object is older than a loop whose body
    is being run once for all passes, what the body has read of it held for the first pass only."""
    if created_at < ev.repeating:
        ev.changed_in_loops.append(created_at)


def for_any_pass(
    ev: Interpreter, created_at: int, value: Value, old: Value | None, node: ast.AST
) -> Value:
    """What to store in an object, allowing for a loop around the store that repeats it."""
    if created_at >= ev.repeating or value is old:
        return value
    if old and any(_is_particular(arm) for _, arm in ev.arms(old)):
        note_stale_reads(ev, created_at)
    if isinstance(value, Staged) or value.stage == RUNTIME or type(value) is NoneValue:
        return value
    if type(value) is Seq and stage_of(value) != STATIC:
        grows = type(old) is Seq and (old.open or len(old.items) != len(value.items))
        return ev.seq(value.kind, list(value.items), open=True) if grows else value
    if isinstance(value, (Instance, Map, Function, Partial)):
        return value
    lose_track(ev, value, node)
    return ev.symbols.unknown(node, min(stage_of(value), UNKNOWN))


def _is_particular(value: Value) -> bool:
    """Whether Python could decide a test by it."""
    if type(value) is Sym:
        return not value.sources & UNTRACKED_INPUT
    return not isinstance(value, Staged) and not value.lazy


def weakly(ev: Interpreter, owner: Mutable, value: Value, old: Value, node: ast.AST) -> Value:
    """What an item is after a store that may not happen, or may happen many times."""
    value = for_any_pass(ev, owner.created_at, value, old, node)
    when = ev.logic.simplify(ev.pc, owner.pc)
    return value if when == TRUE else ev.merge([(when, value), (ev.logic.negate(when), old)], node)
