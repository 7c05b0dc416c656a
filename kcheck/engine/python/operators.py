"""Arithmetic and comparisons."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from kcheck.engine.arguments import Call
from kcheck.engine.closures import Instance, Member
from kcheck.engine.facts import Need, TypeFault, Use, WrongType
from kcheck.engine.python import choices, containers, objects
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    UNKNOWN,
    Choice,
    Const,
    External,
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

ARITHMETIC: dict[str, str] = {
    "Add": "add",
    "Sub": "sub",
    "Mult": "mul",
    "Div": "truediv",
    "FloorDiv": "floordiv",
    "Mod": "mod",
    "Pow": "pow",
    "LShift": "lshift",
    "RShift": "rshift",
    "BitAnd": "and",
    "BitOr": "or",
    "BitXor": "xor",
    "MatMult": "matmul",
}
ORDERINGS: dict[str, str] = {
    "Eq": "eq",
    "NotEq": "ne",
    "Lt": "lt",
    "LtE": "le",
    "Gt": "gt",
    "GtE": "ge",
}
_PYTHON: dict[str, Callable[..., Any]] = {
    name: getattr(operator, f"__{special}__")
    for name, special in (
        ARITHMETIC | ORDERINGS | {"USub": "neg", "UAdd": "pos", "Invert": "invert"}
    ).items()
}
_NUMBERS = ("int", "float", "bool")
_MAX_REPEAT = 16
_MAX_BITS = 256


def _fold(ev: Interpreter, name: str, operands: list[Any], node: ast.AST) -> Value:
    """Compute on constants, unless the result could be huge."""
    numbers = [operand for operand in operands if isinstance(operand, (int, float))]
    if name in ("Pow", "LShift") and (len(numbers) < 2 or abs(numbers[1]) > _MAX_BITS):
        return ev.symbols.unknown(node, STATIC)
    is_short = name == "Mult" and len(numbers) == 1 and numbers[0] <= _MAX_REPEAT
    if name in ("Mult", "Mod") and len(numbers) < 2 and not is_short:
        return ev.symbols.term(name, map(ev.symbols.const, operands), node, "str")
    try:
        result = _PYTHON[name](*operands)
    except TypeError:
        kinds = tuple(type(operand).__name__ for operand in operands)
        ev.record_since_entry(WrongType(node, TypeFault.OPERANDS, kinds))
        return ev.symbols.unknown(node, STATIC)
    except (ArithmeticError, ValueError):
        return ev.symbols.unknown(node, STATIC)
    if (isinstance(result, int) and result.bit_length() > _MAX_BITS) or (
        isinstance(result, str) and len(result) > _MAX_BITS
    ):
        return ev.symbols.term(name, map(ev.symbols.const, operands), node, type(result).__name__)
    return ev.symbols.const(result)


def _is_plain(value: Value) -> bool:
    """Whether it is a choice among Python numbers and unknowns only."""
    return type(value) is Choice and all(type(a) is Const or type(a) is Sym for _, a in value.arms)


def _spreads(choice: Value, other: Value) -> bool:
    """Whether to keep the arms of an operand apart. A long formula of them tells nothing."""
    if type(choice) is not Choice:
        return False
    if not _is_plain(choice):
        return True
    return type(other) is Const and all(type(arm) is Const for _, arm in choice.arms)


def binary(ev: Interpreter, name: str, left: Value, right: Value, node: ast.AST) -> Value:
    if type(left) is Const and type(right) is Const:
        return _fold(ev, name, [left.value, right.value], node)
    if left.lazy or right.lazy:
        if _spreads(left, right):
            return ev.spread(left, node, partial(binary, ev, name, right=right, node=node))
        if _spreads(right, left):
            return ev.spread(right, node, partial(binary, ev, name, left, node=node))
        left, right = choices.summarise(ev, left, node), choices.summarise(ev, right, node)
    if type(left) is NoneValue or type(right) is NoneValue:
        if name != "BitOr" and not (name == "Mod" and choices.kind_of(left) == "str"):
            first, second = operand_nodes(node)
            none, at = (left, first) if type(left) is NoneValue else (right, second)
            ev.require_not_none(none, at, Use.ARITHMETIC)
        return ev.symbols.unknown(node)
    if type(left) is Seq or type(right) is Seq:
        return _sequences(ev, name, left, right, node)
    if type(left) is Instance:
        return objects.call_special(ev, left, f"__{ARITHMETIC[name]}__", Call(node, [right], {}))
    if ev.regions and (left.declared_input or right.declared_input):
        for operand, at in zip((left, right), operand_nodes(node), strict=True):
            ev.require_not_none(operand, at, Use.ARITHMETIC)
    if ev.pc == TRUE and not ev.regions and name in ("Add", "Sub", "Mult", "FloorDiv"):
        for operand in (left, right):
            if type(operand) is Sym and operand.free and not ev.symbols.tested_for_none(operand):
                operand.nullable = False  # or no specialisation would get past this
    if isinstance(left, Staged) or isinstance(right, Staged):
        return ev.semantics.operate(name, [left, right], node) or ev.symbols.unknown(node)
    a, b = choices.kind_of(left), choices.kind_of(right)
    kind = None
    if name in ("Mod", "FloorDiv") and left is ev.symbols.const(0):
        return left
    if a == b == "bool" and name in ("BitAnd", "BitOr"):
        join = ev.logic.both if name == "BitAnd" else ev.logic.either
        cond = join(ev.symbols.truth(left, node), ev.symbols.truth(right, node))
        return ev.symbols.flag(cond, node, max(left.stage, right.stage))
    if a in _NUMBERS and b in _NUMBERS and name != "Pow":
        kind = "float" if name == "Div" or "float" in (a, b) else "int"
    found = ev.symbols.term(name, (left, right), node, kind)
    found.nullable = False
    return found


def operand_nodes(node: ast.AST) -> tuple[ast.AST, ast.AST]:
    if type(node) is ast.AugAssign:
        return node.target, node.value
    if type(node) is ast.Compare:
        return node.left, node.comparators[0]
    return (node.left, node.right) if type(node) is ast.BinOp else (node, node)


def _sequences(ev: Interpreter, name: str, left: Value, right: Value, node: ast.AST) -> Value:
    sequence, other = (left, right) if type(left) is Seq else (right, left)
    assert type(sequence) is Seq
    if name == "Add":
        if type(left) is Seq and type(right) is Seq:
            made = ev.seq(sequence.kind, left.items + right.items, left.open or right.open)
            made.shared = left.shared and right.shared
            return made
        return ev.seq(sequence.kind, [*sequence.items, ev.symbols.unknown(node)], open=True)
    if name != "Mult":
        return ev.symbols.term(name, (left, right), node)
    ev.demand(other, operand_nodes(node)[other is right], Need.REPEAT)
    count = other.value if type(other) is Const else None
    if isinstance(count, int) and count * len(sequence.items) <= _MAX_REPEAT:
        return ev.seq(sequence.kind, sequence.items * count, sequence.open)
    return ev.seq(sequence.kind, list(sequence.items), open=True)


def unary(ev: Interpreter, name: str, operand: Value, node: ast.UnaryOp) -> Value:
    if type(operand) is Const:
        return _fold(ev, name, [operand.value], node)
    if type(operand) is Choice:
        return ev.spread(operand, node, lambda arm: unary(ev, name, arm, node))
    ev.require_not_none(operand, node.operand, Use.ARITHMETIC)
    if isinstance(operand, Staged):
        return ev.semantics.operate(name, [operand], node) or ev.symbols.unknown(node)
    kind = choices.kind_of(operand)
    return ev.symbols.term(name, (operand,), node, kind if kind in ("int", "float") else None)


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
    stage = min(max(stage_of(left), stage_of(right)), UNKNOWN)
    if name in ("In", "NotIn"):
        if left.stage == RUNTIME:
            return ev.semantics.operate(name, [left, right], node) or symbols.unknown(node)
        cond = _contains(ev, right, left, node)
    elif name in ("Is", "IsNot"):
        cond, stage = equal(ev, left, right, node), STATIC
    elif isinstance(left, Staged) or isinstance(right, Staged):
        found = ev.semantics.operate(name, [left, right], node)
        return found or symbols.term(name, (left, right), node, "bool")
    elif name in ("Eq", "NotEq"):
        cond = equal(ev, left, right, node)
    else:
        for operand, at in zip((left, right), operand_nodes(node), strict=True):
            if type(operand) is NoneValue:
                ev.require_not_none(operand, at, Use.COMPARISON)
        swapped = name in ("Gt", "LtE")
        cond = _less(ev, right, left, node) if swapped else _less(ev, left, right, node)
        negated = name in ("LtE", "GtE")
    return symbols.flag(logic.negate(cond) if negated else cond, node, stage)


def _unless_involved(ev: Interpreter, value: Value, node: ast.AST) -> Value:
    """A test on each of many unknowns would be a long formula that tells nothing."""
    if type(value) is Choice and sum(type(arm) is Sym for _, arm in value.arms) > 2:
        return choices.summarise(ev, value, node) if _is_plain(value) else value
    return value


def _opaque(ev: Interpreter, name: str, left: Value, right: Value, node: ast.AST) -> Cond:
    """A relation between two unknown values. It is described as it is spelled here."""
    symbols = ev.symbols
    first, second = operand_nodes(node)
    a, b = symbols.symbol(left, first), symbols.symbol(right, second)
    if name == "==" and (name, b, a) in symbols.terms:
        a, b = b, a
    text = ast.Compare(
        _as_node(a), [{"==": ast.Eq, "<": ast.Lt, "in": ast.In}[name]()], [_as_node(b)]
    )
    return symbols.truth(symbols.term(name, (a, b), text, "bool"), node)


def _as_node(value: Sym) -> ast.expr:
    return value.text if isinstance(value.text, ast.expr) else ast.Name(str(value.text))


def equal(ev: Interpreter, left: Value, right: Value, node: ast.AST) -> Cond:
    logic = ev.logic
    if left is right:
        return TRUE
    if NoneValue in (type(left), type(right)):
        return ev.symbols.is_none(right if type(left) is NoneValue else left)
    if type(left) is Const and type(right) is Const:
        return TRUE if left.value == right.value else FALSE
    if containers.is_key(left):
        left, right = right, left
    if type(left) is Choice:
        found = FALSE
        for cond, arm in left.arms:
            found = logic.either(found, logic.both(cond, equal(ev, arm, right, node)))
        return found
    if containers.is_key(right):
        if type(left) is Sym or left.declared_input:
            subject = ev.symbols.symbol(left, node)
            if subject.kind == "bool" and not subject.nullable and type(right) is Const:
                truth = ev.symbols.truth(subject, node)
                return truth if right.value else logic.negate(truth)
            return ev.symbols.atom(subject, Test.EQUALS, right)
        if _surely_differ(ev, left, right):
            return FALSE
    if type(left) is Seq and type(right) is Seq and not left.open and not right.open:
        found = TRUE if len(left.items) == len(right.items) else FALSE
        for a, b in zip(left.items, right.items, strict=False):
            found = logic.both(found, equal(ev, ev.read(a, node), ev.read(b, node), node))
        return found
    return _opaque(ev, "==", left, right, node)


def _surely_differ(ev: Interpreter, a: Value, b: Value) -> bool:
    if not containers.is_key(a):
        return False
    if type(a) is Member or type(b) is Member:
        return type(a) is type(b)
    return all(type(v) is not External or ev.semantics.is_distinct(v) for v in (a, b))


def _less(ev: Interpreter, left: Value, right: Value, node: ast.AST) -> Cond:
    if type(left) is Const and type(right) is Const:
        return ev.symbols.truth(_fold(ev, "Lt", [left.value, right.value], node), node)
    if type(left) is Sym and type(right) is Const and isinstance(right.value, (int, float)):
        return ev.symbols.atom(left, Test.BELOW, right)
    if (
        type(right) is Sym
        and type(left) is Const
        and type(left.value) is int
        and right.kind != "float"
    ):
        return ev.logic.negate(ev.symbols.atom(right, Test.BELOW, ev.symbols.const(left.value + 1)))
    return _opaque(ev, "<", left, right, node)


def _contains(ev: Interpreter, container: Value, item: Value, node: ast.AST) -> Cond:
    if isinstance(container, (Seq, Map)) and not container.open:
        found = FALSE
        for member in container.items:
            found = ev.logic.either(found, equal(ev, item, ev.read(member, node), node))
        return found
    if type(container) is Const and type(item) is Const and isinstance(container.value, str):
        return TRUE if str(item.value) in container.value else FALSE
    if type(container) is Range:
        ev.iterate(container, node)
    return _opaque(ev, "in", item, container, node)
