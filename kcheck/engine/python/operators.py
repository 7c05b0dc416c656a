"""Arithmetic."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING

from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Instance, Member
from kcheck.engine.facts import Need, Use
from kcheck.engine.python import choices, constants, mappings, objects, sequences
from kcheck.engine.values import (
    LIST,
    SET,
    Choice,
    Const,
    External,
    Map,
    NoneValue,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.bdd import TRUE

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_NUMBERS = ("int", "float", "bool")
_BITWISE = ("BitAnd", "BitOr", "BitXor")


def is_plain(value: Value) -> bool:
    """Whether it is a choice among Python numbers and unknowns only."""
    return type(value) is Choice and all(type(a) is Const or type(a) is Sym for _, a in value.arms)


def _spreads(choice: Value, other: Value) -> bool:
    """Whether to keep the arms of an operand apart. A long formula of them tells nothing."""
    if type(choice) is not Choice:
        return False
    if not is_plain(choice):
        return True
    return type(other) is Const and all(type(arm) is Const for _, arm in choice.arms)


def binary(ev: Interpreter, name: str, left: Value, right: Value, node: ast.AST) -> Value:
    if type(left) is Member or type(right) is Member:
        if not isinstance(left, Staged) and not isinstance(right, Staged):
            left, right = constants.plain(left), constants.plain(right)
    if type(left) is Const and type(right) is Const:
        return constants.fold(ev, name, [left, right], node)
    if left.lazy or right.lazy:
        if _spreads(left, right):
            return ev.spread(left, node, partial(binary, ev, name, right=right, node=node))
        if _spreads(right, left):
            return ev.spread(right, node, partial(binary, ev, name, left, node=node))
        left, right = choices.summarise(ev, left, node), choices.summarise(ev, right, node)
    if name == "BitOr" and _may_be_type(left) and _may_be_type(right):
        union = ev.symbols.term(name, (left, right), node)
        union.options, union.nullable = (left, right), False
        return union
    if type(left) is NoneValue or type(right) is NoneValue:
        if name != "BitOr" and not (name == "Mod" and choices.kind_of(left) == "str"):
            first, second = operand_nodes(node)
            none, at = (left, first) if type(left) is NoneValue else (right, second)
            ev.require_not_none(none, at, Use.ARITHMETIC)
        return ev.symbols.unknown(node)
    if type(left) is Instance and (type(right) is not Seq or not left.cls.foreign):
        method = f"__{constants.ARITHMETIC[name]}__"
        return objects.call_special(ev, left, method, Call(node, [right], {}))
    if type(left) is Seq or type(right) is Seq:
        return _sequences(ev, name, left, right, node)
    if type(left) is Map and name == "BitOr":
        return mappings.merged(ev, (left, right), node)
    if _may_be_none(ev, left) or _may_be_none(ev, right):
        for operand, at in zip((left, right), operand_nodes(node), strict=True):
            if name != "Mod" or operand is left:  # a format takes anything
                ev.require_not_none(operand, at, Use.ARITHMETIC)
    if ev.pc == TRUE and not ev.regions and name in ("Add", "Sub", "Mult", "FloorDiv"):
        for operand in (left, right):
            if type(operand) is Sym and operand.free and not ev.symbols.tested_for_none(operand):
                operand.nullable = False  # or no specialisation would get past this
    if isinstance(left, Staged) or isinstance(right, Staged):
        return ev.semantics.operate(name, [left, right], node) or ev.symbols.unknown(node)
    return _symbolic(ev, name, left, right, node)


def _may_be_none(ev: Interpreter, value: Value) -> bool:
    is_input = type(value) is Sym or value.declared_input is not None
    return is_input and bool(ev.symbols.tested_for_none(value))


def _may_be_type(value: Value) -> bool:
    return isinstance(value, (Class, External, NoneValue)) or (
        type(value) is Sym and bool(value.options)
    )


def _symbolic(ev: Interpreter, name: str, left: Value, right: Value, node: ast.AST) -> Value:
    a, b = choices.kind_of(left), choices.kind_of(right)
    if name in ("Mod", "FloorDiv") and left is ev.symbols.const(0) and b != "float":
        return left
    if a == b == "bool" and name in _BITWISE:
        logic = ev.logic
        first, second = ev.symbols.truth(left, node), ev.symbols.truth(right, node)
        both, either = logic.both(first, second), logic.either(first, second)
        cond = {"BitAnd": both, "BitOr": either, "BitXor": logic.without(either, both)}[name]
        return ev.symbols.flag(cond, node, max(left.stage, right.stage))
    kind = None
    if a in _NUMBERS and b in _NUMBERS and name != "Pow":
        kind = "float" if name == "Div" or "float" in (a, b) else "int"
    found = ev.symbols.term(name, (left, right), node, kind)
    found.nullable = False
    return found


def in_place(ev: Interpreter, name: str, target: Value, operand: Value, node: ast.AST) -> Value:
    """The result of an augmented assignment, which changes a mutable `target` itself."""
    if type(target) is Choice and any(isinstance(arm, (Seq, Map)) for _, arm in target.arms):
        return ev.spread(target, node, partial(in_place, ev, name, operand=operand, node=node))
    if type(target) is Seq and target.kind is LIST and name == "Add":
        sequences.call_method(ev, target, "extend", Call(node, [operand], {}))
    elif type(target) is Seq and target.kind in (LIST, SET):
        sequences.replace_items(ev, target, binary(ev, name, target, operand, node), node)
    elif type(target) is Map and name == "BitOr":
        mappings.call_method(ev, target, "update", Call(node, [operand], {}))
    else:
        method = f"__i{constants.ARITHMETIC[name]}__"
        if type(target) is Instance and objects.find(ev, target.cls.mro, method):
            return objects.call_special(ev, target, method, Call(node, [operand], {}))
        return binary(ev, name, target, operand, node)
    return target


def operand_nodes(node: ast.AST) -> tuple[ast.AST, ast.AST]:
    if type(node) is ast.AugAssign:
        return node.target, node.value
    if type(node) is ast.Compare:
        return node.left, node.comparators[0]
    return (node.left, node.right) if type(node) is ast.BinOp else (node, node)


def _sequences(ev: Interpreter, name: str, left: Value, right: Value, node: ast.AST) -> Value:
    sequence, other = (left, right) if type(left) is Seq else (right, left)
    assert type(sequence) is Seq
    if type(left) is Seq and type(right) is Seq:
        if left.kind is right.kind is SET:
            return sequences.combined_sets(ev, name, left, right)
        if name == "Add":
            return sequences.concatenated(ev, left, right)
    if name == "Add":
        return ev.seq(sequence.kind, [*sequence.items, ev.symbols.unknown(node)], open=True)
    if name != "Mult":
        return ev.symbols.term(name, (left, right), node)
    ev.demand(other, operand_nodes(node)[other is right], Need.REPEAT)
    return sequences.repeated(ev, sequence, other, node)


def unary(ev: Interpreter, name: str, operand: Value, node: ast.UnaryOp) -> Value:
    if type(constant := constants.plain(operand)) is Const:
        return constants.fold(ev, name, [constant], node)
    if type(operand) is Choice:
        return ev.spread(operand, node, lambda arm: unary(ev, name, arm, node))
    ev.require_not_none(operand, node.operand, Use.ARITHMETIC)
    if isinstance(operand, Staged):
        return ev.semantics.operate(name, [operand], node) or ev.symbols.unknown(node)
    kind = choices.kind_of(operand)
    return ev.symbols.term(name, (operand,), node, kind if kind in ("int", "float") else None)
