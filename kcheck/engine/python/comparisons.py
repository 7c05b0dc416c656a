"""Equality, identity, order and membership."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING

from kcheck.engine.closures import Instance, Member
from kcheck.engine.facts import MixedEnums, Use
from kcheck.engine.python import choices, constants, keys, mappings, objects, operators, unpacking
from kcheck.engine.values import (
    LIST,
    RUNTIME,
    SET,
    STATIC,
    TUPLE,
    UNKNOWN,
    Choice,
    Const,
    Map,
    NoneValue,
    Range,
    Seq,
    Staged,
    Sym,
    Value,
    stage_of,
)
from kcheck.logic.atoms import Test
from kcheck.logic.bdd import FALSE, TRUE, Cond

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_RELATIONS = {"==": ast.Eq, "<": ast.Lt, "<=": ast.LtE, "in": ast.In, "is": ast.Is}


def compare(ev: Interpreter, name: str, left: Value, right: Value, node: ast.AST) -> Value:
    symbols, logic = ev.symbols, ev.logic
    negated = name in ("IsNot", "NotEq", "NotIn")
    if name in ("Is", "IsNot", "Eq", "NotEq") and NoneValue in (type(left), type(right)):
        cond = symbols.is_none(right if type(left) is NoneValue else left)
        return symbols.flag(logic.negate(cond) if negated else cond, node)
    left, right = _unless_involved(ev, left, node), _unless_involved(ev, right, node)
    if type(left) is Choice:
        return choices.each(ev, left, node, partial(compare, ev, name, right=right, node=node))
    if type(right) is Choice:
        return choices.each(ev, right, node, partial(compare, ev, name, left, node=node))
    if type(left) is Member and type(right) is Member and left.cls is not right.cls:
        if _is_confused(ev, left, right, node) or _is_confused(ev, right, left, node):
            ev.record(MixedEnums(node, left.cls, right.cls))
    stage = min(max(stage_of(left), stage_of(right)), UNKNOWN)
    if name in ("In", "NotIn"):
        if left.stage == RUNTIME:
            return ev.semantics.operate(name, [left, right], node) or symbols.unknown(node)
        cond = _contains(ev, right, left, node)
    elif name in ("Is", "IsNot"):
        cond, stage = _identical(ev, left, right, node), STATIC
    elif isinstance(left, Staged) or isinstance(right, Staged):
        found = ev.semantics.operate(name, [left, right], node)
        return found or symbols.term(name, (left, right), node, "bool")
    elif name in ("Eq", "NotEq"):
        cond = equal(ev, left, right, node)
    else:
        for operand, at in zip((left, right), operators.operand_nodes(node), strict=True):
            if type(operand) is NoneValue or type(operand) is Sym:
                ev.require_not_none(operand, at, Use.COMPARISON)
        low, high = (right, left) if name in ("Gt", "GtE") else (left, right)
        cond = (_less if name in ("Lt", "Gt") else _at_most)(ev, low, high, node)
    return symbols.flag(logic.negate(cond) if negated else cond, node, stage)


def _is_confused(ev: Interpreter, member: Member, other: Member, node: ast.AST) -> bool:
    """Whether the other's enum has a member of that name, but the two enums do not agree."""
    if member.name not in other.cls.bindings:
        return False
    if other.name not in member.cls.bindings:
        return True
    namesake = objects.attribute(ev, other.cls, member.name, node)
    return type(namesake) is not Member or equal(ev, member, namesake, node) != TRUE


def _unless_involved(ev: Interpreter, value: Value, node: ast.AST) -> Value:
    """A test on each of many unknowns would be a long formula that tells nothing."""
    if type(value) is Choice and sum(type(arm) is Sym for _, arm in value.arms) > 2:
        return choices.summarise(ev, value, node) if operators.is_plain(value) else value
    return value


def _opaque(ev: Interpreter, name: str, left: Value, right: Value, node: ast.AST) -> Cond:
    """A relation between two unknown values. It is described as it is spelled here."""
    symbols = ev.symbols
    first, second = operators.operand_nodes(node)
    a, b = symbols.symbol(left, first), symbols.symbol(right, second)
    if name == "==" and (name, b, a) in symbols.terms:
        a, b = b, a
    text = ast.Compare(_as_node(a), [_RELATIONS[name]()], [_as_node(b)])
    return symbols.truth(symbols.term(name, (a, b), text, "bool"), node)


def _as_node(value: Sym) -> ast.expr:
    return value.text if isinstance(value.text, ast.expr) else ast.Name(str(value.text))


def _identical(ev: Interpreter, left: Value, right: Value, node: ast.AST) -> Cond:
    """For an unknown value and a singleton, such as a type, it is the test of equality."""
    if left is right:
        return TRUE
    if type(left) is Seq and type(right) is Seq and left.kind is right.kind is TUPLE:
        return ev.symbols.truth(ev.symbols.unknown(node, STATIC), node)
    if _has_identity(left) and _has_identity(right):
        return FALSE
    kinds = {choices.kind_of(left), choices.kind_of(right)}
    if len(kinds - {None}) > 1 or isinstance(left, (Seq, Map)) or isinstance(right, (Seq, Map)):
        return _opaque(ev, "is", left, right, node)
    return equal(ev, left, right, node)


def _has_identity(value: Value) -> bool:
    """Whether no other value stands for the same object."""
    if type(value) is Instance:
        return not value.stands_for
    return isinstance(value, (Const, Member, Seq, Map)) and not value.declared_input


def equal(ev: Interpreter, left: Value, right: Value, node: ast.AST) -> Cond:
    logic = ev.logic
    if (known := keys.same(ev, left, right)) is not None:
        return TRUE if known else FALSE
    if NoneValue in (type(left), type(right)):
        return ev.symbols.is_none(right if type(left) is NoneValue else left)
    if keys.is_key(left):
        left, right = right, left
    if type(left) is Choice:
        found = FALSE
        for cond, arm in left.arms:
            found = logic.either(found, logic.both(cond, equal(ev, arm, right, node)))
        return found
    if keys.is_key(right) and (type(left) is Sym or left.declared_input):
        subject, constant = ev.symbols.symbol(left, node), constants.plain(right)
        if subject.kind != "bool" or subject.nullable or type(constant) is not Const:
            return ev.symbols.atom(subject, Test.EQUALS, right)
        if constant.value not in (False, True):
            return FALSE
        truth = ev.symbols.truth(subject, node)
        return truth if constant.value else logic.negate(truth)
    if _is_listed(left) and (type(right) is Const or _is_listed(right)):
        return _equal_containers(ev, left, right, node)
    return _opaque(ev, "==", left, right, node)


def _is_listed(value: Value) -> bool:
    """Whether it is a tuple, list, set or dictionary whose items are all listed."""
    if type(value) is Seq:
        return not value.open and value.kind in (TUPLE, LIST, SET)
    return type(value) is Map and not value.open


def _equal_containers(ev: Interpreter, left: Value, right: Value, node: ast.AST) -> Cond:
    pairs: list[tuple[Value, Value]] = []
    if type(left) is Seq and type(right) is Seq and left.kind is right.kind:
        if left.kind is SET:
            return ev.logic.both(_subset(ev, left, right, node), _subset(ev, right, left, node))
        if len(left.items) != len(right.items):
            return FALSE
        pairs += zip(left.items, right.items, strict=True)
    elif type(left) is Map and type(right) is Map and len(left.items) == len(right.items):
        for key, value in left.items.items():
            if keys.is_absent(ev, right.items, key):
                return FALSE
            pairs.append((value, mappings.lookup(ev, right, key, node) or ev.symbols.unknown(node)))
    else:
        return FALSE
    found = TRUE
    for a, b in pairs:
        found = ev.logic.both(found, equal(ev, ev.read(a, node), ev.read(b, node), node))
    return found


def _subset(ev: Interpreter, small: Seq, large: Seq, node: ast.AST) -> Cond:
    found = TRUE
    for item in small.items:
        found = ev.logic.both(found, _contains(ev, large, ev.read(item, node), node))
        found = ev.symbols.bounded(found, node)
    return found


def _is_set(value: Value) -> bool:
    return type(value) is Seq and value.kind is SET


def _at_most(ev: Interpreter, low: Value, high: Value, node: ast.AST) -> Cond:
    if not _is_set(low) and not _is_set(high):  # all else is taken to be totally ordered
        return ev.logic.negate(_less(ev, high, low, node))
    if type(low) is Seq and type(high) is Seq and not low.open and not high.open:
        return _subset(ev, low, high, node)
    return _opaque(ev, "<=", low, high, node)


def _less(ev: Interpreter, low: Value, high: Value, node: ast.AST) -> Cond:
    low, high = constants.plain(low), constants.plain(high)
    logic, symbols = ev.logic, ev.symbols
    if type(low) is Const and type(high) is Const:
        return symbols.truth(constants.fold(ev, "Lt", [low, high], node), node)
    if type(low) is Sym and type(high) is Const and isinstance(high.value, (int, float)):
        return symbols.atom(low, Test.BELOW, high)
    if type(high) is Sym and high.kind != "float" and type(low) is Const and type(low.value) is int:
        return logic.negate(symbols.atom(high, Test.BELOW, symbols.const(low.value + 1)))
    if _is_set(low) and _is_set(high):
        return logic.without(_at_most(ev, low, high, node), _at_most(ev, high, low, node))
    if type(low) is Seq and type(high) is Seq and _is_listed(low) and _is_listed(high):
        for a, b in zip(low.items, high.items, strict=False):
            if type(a) is not Const or type(b) is not Const:
                break
            if a.value != b.value:
                return _less(ev, a, b, node)
        else:
            return TRUE if len(low.items) < len(high.items) else FALSE
    return _opaque(ev, "<", low, high, node)


def _contains(ev: Interpreter, container: Value, item: Value, node: ast.AST) -> Cond:
    if type(container) is Range:
        ev.iterate(container, node)
        numbers, number = unpacking.concrete_range(container), constants.integer(item)
        if numbers is not None and number is not None:
            return TRUE if number in numbers else FALSE
    elif isinstance(container, (Seq, Map)):
        if (members := unpacking.unordered(ev, container, node)) is not None:
            found = FALSE
            for member in members:
                found = ev.logic.either(found, equal(ev, item, member, node))
            return found
    elif holds := constants.computed(ev, str.__contains__, [container, item]):
        return ev.symbols.truth(holds, node)
    return _opaque(ev, "in", item, container, node)
