"""Assignment targets, and the items that a value yields when it is unpacked or looped over."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING

from kcheck.engine.closures import Class, Instance
from kcheck.engine.facts import TypeFault, Use, WrongType
from kcheck.engine.give_ups import Reason
from kcheck.engine.python import constants, containers, enums, keys, objects, subscripts
from kcheck.engine.values import (
    ITERATOR,
    LIST,
    SET,
    STATIC,
    TUPLE,
    UNKNOWN,
    Choice,
    Map,
    Range,
    Seq,
    Staged,
    Value,
)

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter


def bind(ev: Interpreter, target: ast.expr, value: Value, node: ast.AST) -> None:
    """Assign to a target; `node` is the statement."""
    if type(target) is ast.Name:
        ev.assign(target.id, value, node)
    elif type(target) is ast.Attribute:
        objects.store_attribute(ev, ev.eval(target.value), target.attr, value, target)
    elif type(target) is ast.Subscript:
        subscripts.store(ev, ev.eval(target.value), ev.eval(target.slice), value, target)
    elif isinstance(target, (ast.Tuple, ast.List)):
        source = node.value if type(node) is ast.Assign and target in node.targets else None
        if type(value) is Choice:
            split = partial(_split, ev, targets=target.elts, node=source or target)
            parts = ev.spread(value, target, split)
        else:
            parts = _split(ev, value, target.elts, source or target)
        if type(parts) is Seq and not parts.open:
            items = parts.items
        else:
            items = [ev.symbols.unknown(element) for element in target.elts]
        for element, part in zip(target.elts, items, strict=True):
            bind(ev, element.value if type(element) is ast.Starred else element, part, node)


def _split(ev: Interpreter, value: Value, targets: list[ast.expr], node: ast.AST) -> Seq:
    """A tuple with one part of `value` for each target."""
    ev.require_not_none(value, node, Use.UNPACKING)
    star = next((i for i, target in enumerate(targets) if type(target) is ast.Starred), None)
    items = listed(ev, value, node)
    if items is not None and star is None and len(items) == len(targets):
        return ev.seq(TUPLE, items)
    if items is not None and star is not None and len(items) >= len(targets) - 1:
        end = len(items) - (len(targets) - 1 - star)
        return ev.seq(TUPLE, [*items[:star], ev.seq(LIST, items[star:end]), *items[end:]])
    if items is not None and star is None:
        ev.record_since_entry(
            WrongType(node, TypeFault.UNPACKED_LENGTH, (len(items), len(targets)))
        )
    elif ev.semantics.is_number(value):
        ev.record_since_entry(WrongType(node, TypeFault.NUMBER_UNPACKED))
    if star is None and type(value) is not Seq:
        whole = ev.symbols.symbol(value, node)
        stage = whole.stage if value is whole else UNKNOWN
        positions = (ev.symbols.const(position) for position in range(len(targets)))
        parts = [
            ev.semantics.static_item(whole, position, target)
            or ev.symbols.term("[]", (whole, position), target, None, stage)
            for position, target in zip(positions, targets, strict=True)
        ]
        return ev.seq(TUPLE, parts)
    containers.lose_track(ev, value, node)
    return ev.seq(TUPLE, [ev.symbols.unknown(target) for target in targets])


def listed(ev: Interpreter, value: Value, node: ast.AST) -> list[Value] | None:
    """All the items of a value in order, if they are known. That uses an iterator up."""
    items = unordered(ev, value, node)
    if items and type(value) is Seq and value.kind is SET:
        items = keys.distinct(ev, items)
        return items if items and len(items) == 1 else None
    return items


def without_repeats(ev: Interpreter, value: Value, node: ast.AST) -> list[Value] | None:
    """All the items of a value, if they are known, though perhaps not their order."""
    items = unordered(ev, value, node)
    is_set = type(value) is Seq and value.kind is SET
    return keys.distinct(ev, items) if items and is_set else items


def consume(ev: Interpreter, value: Value) -> None:
    """Some items of a value are taken. If it is an iterator, they are gone."""
    for _, arm in ev.arms(value):
        if type(arm) is Seq and arm.kind is ITERATOR:
            arm.consumed = True
            arm.version += 1


def unordered(ev: Interpreter, value: Value, node: ast.AST) -> list[Value] | None:
    """As `listed`, but the members of a set come in any order, and may repeat."""
    is_known = type(value) is Seq and not value.open
    if type(value) is Seq and value.kind is ITERATOR:
        is_known &= not value.consumed and value.created_at >= ev.repeating
    consume(ev, value)
    if type(value) is Seq and is_known:
        return [ev.read(item, node) if item.lazy else item for item in value.items]
    if type(value) is Map and not value.open:
        return list(value.items)
    if type(value) is Instance and "typing.NamedTuple" in value.cls.foreign:
        return [objects.attribute(ev, value, name, node) for name in value.cls.fields]
    if type(value) is Class and enums.is_enum(value) and not enums.is_flag(value):
        return list(dict.fromkeys(enums.members(ev, value).values()))
    if type(value) is Range and (numbers := concrete_range(value)) is not None:
        if not numbers[ev.limits.listed_items :]:
            return [ev.symbols.const(number) for number in numbers]
        ev.give_up(Reason.ITEMS, node)
    return None


def concrete_range(value: Range) -> range | None:
    bounds = [bound for bound in map(constants.integer, value.bounds) if bound is not None]
    if len(bounds) != len(value.bounds) or not 1 <= len(bounds) <= 3 or bounds[2:] == [0]:
        return None
    return range(*bounds)


def typical(ev: Interpreter, value: Value, node: ast.AST) -> Value:
    """A value that stands for any one of the items."""
    if type(value) is Range:
        index = ev.symbols.input(node, STATIC, "int")
        index.nullable = False
        if numbers := concrete_range(value):
            index.limit = max(numbers[0], numbers[-1])
        for bound in value.bounds:
            index.sources |= bound.sources
        return index
    if type(value) is Seq:
        return containers.any_item(ev, value, node)
    if isinstance(value, Map):
        return ev.symbols.unknown(node, STATIC)
    return ev.symbols.unknown(
        node, UNKNOWN if isinstance(value, (Staged, Instance)) else value.stage
    )


def prepare(ev: Interpreter, value: Value, node: ast.AST) -> None:
    """Plain Python begins to iterate over `value`."""
    if type(value) is Choice:
        ev.spread(value, node, lambda arm: prepare(ev, arm, node))
    elif isinstance(value, (Range, Staged)):
        ev.iterate(value, node)
    else:
        ev.require_not_none(value, node, Use.ITERATION)
