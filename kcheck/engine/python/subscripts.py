"""Reading, assigning and deleting `owner[index]`."""

from __future__ import annotations

import ast
import operator
from functools import partial
from typing import TYPE_CHECKING

from kcheck.engine.arguments import Call
from kcheck.engine.closures import Instance
from kcheck.engine.facts import Need, TypeFault, Use, WrongType
from kcheck.engine.python import constants, containers, mappings, objects, sequences
from kcheck.engine.values import (
    STATIC,
    TUPLE,
    UNKNOWN,
    Choice,
    Const,
    Map,
    Seq,
    Staged,
    Sym,
    Value,
    stage_of,
)

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter


def load(ev: Interpreter, owner: Value, index: Value, node: ast.Subscript) -> Value:
    if type(owner) is Choice:
        return ev.spread(owner, node, partial(load, ev, index=index, node=node))
    if type(owner) is Seq:
        return sequences.load(ev, owner, index, node)
    if type(owner) is Map:
        if type(index) is Choice:
            return ev.spread(index, node, partial(load, ev, owner, node=node))
        ev.demand(index, node.slice, Need.KEY)
        found = mappings.lookup(ev, owner, index, node)
        return found or containers.unknown_item(ev, owner, index, node)
    ev.require_not_none(owner, node.value, Use.SUBSCRIPT)
    if type(owner) is Instance:
        if "typing.NamedTuple" in owner.cls.foreign:
            items = [objects.attribute(ev, owner, n, node) for n in owner.cls.fields]
            return sequences.load(ev, ev.seq(TUPLE, items), index, node)
        return objects.call_special(ev, owner, "__getitem__", Call(node, [index], {}))
    if ev.semantics.is_number(owner):
        ev.record_since_entry(WrongType(node.value, TypeFault.NUMBER_SUBSCRIPTED))
    if type(owner) is Const or (type(owner) is Sym and owner.kind in ("tuple", "list")):
        sequences.demand_index(ev, index, node.slice)
        if type(owner) is Sym:
            found = ev.semantics.static_item(owner, index, node)
        elif part := sequences.concrete_slice(index):
            found = constants.computed(ev, operator.itemgetter(part), [owner])
        else:
            found = constants.computed(ev, operator.getitem, [owner, index])
    else:
        found = ev.semantics.load_item(owner, index, node)
    stage = STATIC if owner.stage == stage_of(index) == STATIC else UNKNOWN
    return found or ev.symbols.term(
        "[]", (ev.symbols.symbol(owner, node), index), node, None, stage
    )


def store(ev: Interpreter, owner: Value, index: Value, value: Value, node: ast.Subscript) -> None:
    if type(owner) is Choice:
        ev.spread(owner, node, lambda arm: store(ev, arm, index, value, node))
    elif type(owner) is Seq:
        sequences.store(ev, owner, index, value, node)
    elif type(owner) is Map:
        mappings.store(ev, owner, index, value, node)
    elif type(owner) is Instance:
        objects.call_special(ev, owner, "__setitem__", Call(node, [index, value], {}))
    else:
        ev.require_not_none(owner, node.value, Use.SUBSCRIPT)
        if not isinstance(value, Staged):
            containers.lose_track(ev, value, node)
        ev.semantics.store_item(owner, index, value, node)


def delete(ev: Interpreter, owner: Value, index: Value, node: ast.Subscript) -> None:
    if type(owner) is Choice:
        ev.spread(owner, node, lambda arm: delete(ev, arm, index, node))
    elif type(owner) is Map:
        mappings.call_method(ev, owner, "pop", Call(node, [index], {}))
    elif type(owner) is Seq:
        sequences.call_method(ev, owner, "pop", Call(node, [index], {}))
    else:
        containers.lose_track(ev, owner, node)
