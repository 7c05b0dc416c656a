"""Dictionaries: their entries and methods.

An entry whose key is not known (see `keys.is_key`) is only an example of the values.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import TYPE_CHECKING

from kcheck.engine.arguments import Call
from kcheck.engine.python import containers, keys
from kcheck.engine.values import STATIC, TUPLE, UNKNOWN, VIEW, Map, NoneValue, Seq, Value
from kcheck.logic.atoms import UNTRACKED_INPUT

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter


def of(ev: Interpreter, entries: Iterable[tuple[Value, Value]] = ()) -> Map:
    made = Map({}, ev.pc, ev.epoch)
    for key, value in entries:
        put(ev, made, key, value)
    return made


def of_pairs(ev: Interpreter, pairs: list[Value], is_complete: bool) -> Map:
    """As `dict(pairs)` makes it. Unless `is_complete`, the pairs are only examples."""
    rows = [pair.items for pair in pairs if type(pair) is Seq and not pair.open]
    entries = [(row[0], row[1]) for row in rows if len(row) == 2]
    made = of(ev, entries)
    if not is_complete or len(entries) < len(pairs):
        put_unknown(ev, made)
    return made


def _listed_key(ev: Interpreter, owner: Map, key: Value) -> Value | None:
    if not keys.is_key(key):
        return None
    return key if key in owner.items else keys.find(ev, owner.items, key)


def lookup(ev: Interpreter, owner: Map, key: Value, node: ast.AST) -> Value | None:
    """The value of an entry that is surely there."""
    listed = None if owner.shared else _listed_key(ev, owner, key)
    return listed and ev.read(owner.items[listed], node)


def put(ev: Interpreter, owner: Map, key: Value, value: Value) -> None:
    """Set an entry on every path of `owner`."""
    if not keys.is_key(key):
        owner.open = True
        if type(key) is not NoneValue and type(key) is not Seq:  # they equal no known key
            put_unknown(ev, owner)
    owner.items[_listed_key(ev, owner, key) or key] = value


def put_unknown(ev: Interpreter, owner: Map) -> None:
    """Allow for entries of unknown keys, which may have replaced any that is listed."""
    owner.open = True
    owner.items = {ev.symbols.unknown("a key", STATIC): value for value in owner.items.values()}


def put_all(ev: Interpreter, owner: Map, source: Value, node: ast.AST) -> None:
    """Set the entries of a mapping on every path of `owner`."""
    if type(source) is not Map:
        containers.lose_track(ev, source, node)
        put_unknown(ev, owner)
        put(ev, owner, ev.symbols.unknown(node), ev.symbols.unknown(node))
        return
    entries = list(source.items.items())
    if source.open:
        put_unknown(ev, owner)
    for key, value in entries:
        if keys.is_key(key):
            put(ev, owner, key, value)
        else:
            owner.items[key] = value


def merged(ev: Interpreter, sources: Iterable[Value], node: ast.AST) -> Map:
    made = of(ev)
    for source in sources:
        put_all(ev, made, source, node)
    return made


def keywords(ev: Interpreter, call: Call) -> Map:
    made = of(ev, [(ev.symbols.const(name), value) for name, value in call.kwargs.items()])
    made.open = call.open
    return made


def store(ev: Interpreter, owner: Map, key: Value, value: Value, node: ast.AST) -> None:
    sure = containers.changing(ev, owner, key, value, node)
    if sure and keys.is_key(key):
        put(ev, owner, key, value)
    elif listed := _listed_key(ev, owner, key):
        owner.items[listed] = containers.weakly(ev, owner, value, owner.items[listed], node)
    elif keys.is_key(key):
        containers.lose_track(ev, value, node)
        containers.forget_length(ev, owner)
        owner.items[key] = ev.symbols.unknown(node)
    else:
        _forget_entries(ev, owner, [value], node)


def _forget_entries(ev: Interpreter, owner: Map, added: list[Value], node: ast.AST) -> None:
    for value in (*owner.items.values(), *added):
        containers.lose_track(ev, value, node)
    if any(map(keys.is_key, owner.items)):
        containers.note_stale_reads(ev, owner.created_at)
    containers.forget_length(ev, owner)
    owner.items = {}


def call_method(ev: Interpreter, owner: Map, name: str, call: Call) -> Value:
    node, key = call.node, call.get(0)
    if name in ("keys", "values", "items"):
        return _view(ev, owner, name, node)
    if name == "copy":
        return merged(ev, [owner], node)
    is_absent = key is not None and not owner.open and keys.is_absent(ev, owner.items, key)
    found = key and lookup(ev, owner, key, node)
    if name == "get" and key is not None:
        if found or is_absent:
            return found or call.get(1) or ev.none(node)
        for value in (*owner.items.values(), *call.args[1:]):
            containers.lose_track(ev, value, node)
        method = "get", owner, owner.version
        return ev.symbols.term(method, call.args, node, None, UNKNOWN, UNTRACKED_INPUT)
    if name == "setdefault" and found and not owner.open:
        return found
    if name == "setdefault" and key and is_absent:
        store(ev, owner, key, default := call.get(1) or ev.none(node), node)
        return default if owner.created_at >= ev.repeating else ev.symbols.unknown(node)
    sure = containers.changing(ev, owner, None, None, node)
    if not sure and name == "update" and not call.args and not call.open:
        for keyword, value in call.kwargs.items():
            store(ev, owner, ev.symbols.const(keyword), value, node)
    elif sure and name == "update":
        for source in (*call.args, keywords(ev, call)):
            put_all(ev, owner, source, node)
    elif sure and name == "clear":
        owner.items, owner.open = {}, owner.shared
    elif sure and name == "pop" and found and key:
        del owner.items[_listed_key(ev, owner, key) or key]
        return found
    elif name == "pop" and is_absent:
        return call.get(1) or ev.symbols.unknown(node)
    else:
        _forget_entries(ev, owner, call.values, node)
    return ev.symbols.unknown(node)


def _view(ev: Interpreter, owner: Map, name: str, node: ast.AST) -> Seq:
    if owner.open:
        containers.lose_track(ev, owner, node)
        value = ev.symbols.unknown(node)
        pair = ev.seq(TUPLE, [ev.symbols.unknown(node, STATIC), value])
        return ev.seq(VIEW, [pair if name == "items" else value], open=True)
    entries = [(key, ev.read(value, node)) for key, value in owner.items.items()]
    if name == "items":
        return ev.seq(VIEW, [ev.seq(TUPLE, list(entry)) for entry in entries])
    return ev.seq(VIEW, [key if name == "keys" else value for key, value in entries])
