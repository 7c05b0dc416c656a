"""Tuples, lists and sets: their items, operators and methods.

A set lists what was put into it. Two of those items may be equal, and their order means nothing.
"""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from kcheck.engine.arguments import Call
from kcheck.engine.facts import Need, TypeFault, WrongType
from kcheck.engine.give_ups import Reason
from kcheck.engine.python import constants, containers, keys, unpacking
from kcheck.engine.values import (
    LIST,
    SET,
    STATIC,
    TUPLE,
    Choice,
    Const,
    NoneValue,
    Range,
    Resize,
    Seq,
    Value,
)

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_MAX_EXAMPLES = 8
_GROWTH = {"append": 1, "add": 1, "insert": 1, "extend": 1, "pop": -1, "remove": -1, "clear": -1}
_SET_OPERATORS = {
    "union": "BitOr",
    "intersection": "BitAnd",
    "difference": "Sub",
    "symmetric_difference": "BitXor",
}
_QUERIES = {"issubset", "issuperset", "isdisjoint"}
_BULK_ADDITIONS = {"extend", "update", "symmetric_difference_update"}


def demand_index(ev: Interpreter, index: Value, node: ast.AST) -> None:
    for part in index.bounds if type(index) is Range else [index]:
        ev.demand(part, node, Need.INDEX)


def concrete_slice(index: Value) -> slice | None:
    if type(index) is not Range or index.maker != "slice":
        return None
    bounds = [constants.integer(bound) for bound in index.bounds]
    omitted = sum(type(bound) is NoneValue for bound in index.bounds)
    return slice(*bounds) if bounds.count(None) == omitted and bounds[2] != 0 else None


def load(ev: Interpreter, owner: Seq, index: Value, node: ast.Subscript) -> Value:
    items = owner.items
    if not owner.open and (position := constants.integer(index)) is not None:
        if -len(items) <= position < len(items):
            return ev.read(items[position], node)
        ev.record_since_entry(
            WrongType(node.value, TypeFault.INDEX_OUT_OF_RANGE, (len(items), position))
        )
        return ev.symbols.unknown(node)
    if type(index) is Choice and not index.stage:
        return ev.spread(index, node, lambda arm: load(ev, owner, arm, node))
    demand_index(ev, index, node.slice)
    if type(index) is not Range:
        return containers.unknown_item(ev, owner, index, node)
    if not owner.open and (part := concrete_slice(index)):
        return ev.seq(owner.kind, items[part])
    return ev.seq(owner.kind, [containers.any_item(ev, owner, node)], open=True)


def store(ev: Interpreter, owner: Seq, index: Value, value: Value, node: ast.Subscript) -> None:
    demand_index(ev, index, node.slice)
    sure = containers.changing(ev, owner, index, value, node)
    items, position = owner.items, constants.integer(index)
    if type(index) is Range:
        _add_example(ev, owner, unpacking.typical(ev, value, node), node)
    elif owner.open:
        _add_example(ev, owner, value, node)
    elif position is not None and -len(items) <= position < len(items):
        old = items[position]
        items[position] = value if sure else containers.weakly(ev, owner, value, old, node)
    else:  # code that fills a list slot by slot fills them all
        if any(type(item) is Const for item in items):
            containers.note_stale_reads(ev, owner.created_at)
        filled = [item for item in items if type(item) is not NoneValue]
        common = containers.any_item(ev, ev.seq(TUPLE, [value, *filled]), node)
        owner.items = [containers.another(ev, common) for _ in items]


def _add_example(ev: Interpreter, owner: Seq, value: Value, node: ast.AST) -> None:
    containers.forget_length(ev, owner)
    owner.items.append(value)
    if len(owner.items) > _MAX_EXAMPLES:
        owner.items = [containers.any_item(ev, owner, node)]


def concatenated(ev: Interpreter, left: Seq, right: Seq) -> Seq:
    made = ev.seq(left.kind, left.items + right.items, left.open or right.open)
    made.shared = left.shared and right.shared
    return made


def repeated(ev: Interpreter, sequence: Seq, times: Value, node: ast.AST) -> Seq:
    count = constants.integer(times)
    if count is not None and max(count, count * len(sequence.items)) <= ev.limits.listed_items:
        return ev.seq(sequence.kind, sequence.items * max(count, 0), sequence.open)
    if count is not None:
        ev.give_up(Reason.ITEMS, node)
    return ev.seq(sequence.kind, list(sequence.items), open=True)


def combined_sets(ev: Interpreter, operator: str, left: Seq, right: Seq) -> Seq:
    if operator == "BitOr":
        return concatenated(ev, left, right)
    if operator in ("BitAnd", "Sub") and not left.open and not right.open:
        both = [item for item in left.items if keys.find(ev, right.items, item)]
        rest = [item for item in left.items if keys.is_absent(ev, right.items, item)]
        if len(both) + len(rest) == len(left.items):
            return ev.seq(SET, both if operator == "BitAnd" else rest)
    return ev.seq(SET, left.items + right.items, open=True)


def as_set(ev: Interpreter, value: Value, node: ast.AST) -> Seq:
    items = unpacking.unordered(ev, value, node)
    if items is None:
        return ev.seq(SET, [unpacking.typical(ev, value, node)], open=True)
    return ev.seq(SET, items)


def in_order(items: list[Value], reverse: bool = False) -> list[Value] | None:
    """The items sorted, if they are all numbers or all strings."""
    known = {item: key.value for item in items if type(key := constants.plain(item)) is Const}
    if any(item not in known for item in items):
        return None
    try:
        return sorted(items, key=known.__getitem__, reverse=reverse)
    except TypeError:
        return None


def call_method(ev: Interpreter, owner: Seq, name: str, call: Call) -> Value:
    node = call.node
    if name == "copy":
        return ev.seq(owner.kind, list(owner.items), owner.open)
    if name in ("index", "count"):
        return _search(ev, owner, name, call) or ev.symbols.term(
            name, (owner, *call.args), node, "int"
        )
    if name in _QUERIES:
        return ev.symbols.term(name, (owner, *call.args), node, "bool")
    if name in _SET_OPERATORS:
        found = ev.seq(SET, list(owner.items), owner.open or call.open)
        for other in call.args:
            found = combined_sets(ev, _SET_OPERATORS[name], found, as_set(ev, other, node))
        return found
    return _change(ev, owner, name, call)


def _search(ev: Interpreter, owner: Seq, name: str, call: Call) -> Value | None:
    if owner.open or len(call.args) != 1:
        return None
    hits = [keys.same(ev, item, call.args[0]) for item in owner.items]
    if None in hits or (name == "index" and True not in hits):
        return None
    return ev.symbols.const(hits.count(True) if name == "count" else hits.index(True))


def _change(ev: Interpreter, owner: Seq, name: str, call: Call) -> Value:
    node, first = call.node, call.get(0)
    sure = containers.changing(ev, owner, None, call.args[-1] if call.args else None, node)
    if name in _GROWTH and (name != "extend" or (type(first) is Seq and first.items)):
        net = (owner.resized.net_growth if owner.resized else 0) + _GROWTH[name]
        owner.resized = Resize(ev.pc, net)
    if sure and not owner.open and not call.open and not call.kwargs:
        if (result := _change_exactly(ev, owner, name, call)) is not None:
            containers.cap(ev, owner)
            return result
    containers.forget_length(ev, owner)
    if name == "pop":
        return containers.any_item(ev, owner, node)
    if call.open:
        _add_example(ev, owner, ev.symbols.unknown(node), node)
    if name in _BULK_ADDITIONS:
        for source in call.args:
            _add_example(ev, owner, unpacking.typical(ev, source, node), node)
            unpacking.consume(ev, source)
    elif name in ("append", "add", "insert") and call.args:
        _add_example(ev, owner, call.args[-1], node)
    return ev.symbols.unknown(node, STATIC)


def _change_exactly(ev: Interpreter, owner: Seq, name: str, call: Call) -> Value | None:
    """Returns the method's result, or None if its effect is not known."""
    items, node = owner.items, call.node
    position = constants.integer(call.args[0]) if call.args else -1
    match name, call.args:
        case "append" | "add", [item]:
            items.append(item)
        case "insert", [_, item] if position is not None:
            items.insert(max(-len(items), min(position, len(items))), item)
        case "extend", [source] if (added := unpacking.listed(ev, source, node)) is not None:
            items += added
        case "update", [source] if (added := unpacking.unordered(ev, source, node)) is not None:
            items += added
        case "pop", _ if owner.kind is LIST and position is not None:
            is_there = -len(items) <= position < len(items)
            return ev.read(items.pop(position), node) if is_there else None
        case "reverse", []:
            items.reverse()
        case "sort", [] if (ordered := in_order(items)) is not None:
            items[:] = ordered
        case "clear", []:
            items.clear()
        case _:
            return None
    return ev.symbols.unknown(node, STATIC)


def replace_items(ev: Interpreter, owner: Seq, result: Value, node: ast.AST) -> None:
    """Give a list or set the items of `result`, as an augmented assignment does."""
    if containers.changing(ev, owner, None, None, node) and type(result) is Seq:
        owner.items, owner.open = list(result.items), result.open
        containers.cap(ev, owner)
    else:
        _add_example(ev, owner, unpacking.typical(ev, result, node), node)
