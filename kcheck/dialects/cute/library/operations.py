"""Operators on the DSL's values."""

from __future__ import annotations

import ast

from kcheck.dialects.cute import numeric, tensors
from kcheck.dialects.cute.facts import Refused, TernaryMismatch
from kcheck.dialects.cute.library import elements
from kcheck.dialects.cute.numeric import BOOLEAN, type_of
from kcheck.dialects.cute.regions import carrying, differences
from kcheck.dialects.cute.rewriter.plans import Construct
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.facts import Need, TypeFault, WrongType
from kcheck.engine.python import choices, expressions
from kcheck.engine.python.choices import summarise
from kcheck.engine.python.comparisons import compare
from kcheck.engine.python.constants import ARITHMETIC, ORDERINGS
from kcheck.engine.python.operators import operand_nodes
from kcheck.engine.values import (
    RUNTIME,
    SET,
    STATIC,
    Const,
    Map,
    NoneValue,
    Seq,
    Staged,
    Sym,
    Turn,
    Value,
    origin_of,
)
from kcheck.logic.atoms import UNFOLDED_CONSTANT, UNTRACKED_INPUT


def derived(ev: CuteInterpreter, name: str | None, operands: list[Value]) -> Staged:
    """A value computed from others. It is a runtime one if any of them is."""
    stage, sources = STATIC, 0
    origin = None
    for operand in operands:
        sources |= operand.sources
        own = operand.stage
        if own > stage:
            stage = own
        if own == RUNTIME and (origin is None or origin.kind is Turn.DECLARED):
            origin = origin_of(operand)
    return Staged(tensors.of_class(name), stage, origin, sources, ev.epoch)


def operate(
    ev: CuteInterpreter, operator: str, operands: list[Value], node: ast.AST
) -> Value | None:
    if operator == "select":
        return _select(ev, operands, node)
    if operator in ("In", "NotIn"):
        return _membership(ev, operands, node)
    if operator in ("And", "Or"):
        if type(operands[1]) is NoneValue or choices.kind_of(operands[1]) == "str":
            ev.record_since_entry(Refused(node, Construct.BOOLEAN_OPERAND))
        operands = [summarise(ev, operand, node) for operand in operands]
    if operator == "Not":
        return derived(ev, BOOLEAN, operands)
    types, has_text = [], False
    for operand in operands:
        if isinstance(operand, Staged):
            name = operand.type.name
            if name and name not in _ARITHMETIC and not numeric.is_dtype(name):
                return elements.operate(ev, operator, operand, operands, node)
        elif type(operand) is Const or type(operand) is Sym:
            name = type_of(operand)
            has_text = has_text or (type(operand) is Const and type(operand.value) is str)
        else:
            return None
        types.append(name)
    if operator in ORDERINGS:
        if has_text:
            return None
        vector = any(isinstance(o, Staged) and not numeric.is_scalar(o.type.name) for o in operands)
        made = derived(ev, None if vector else BOOLEAN, operands)
        if not made.stage:
            a, b = (getattr(o, "constant", None) or o for o in operands)
            if type(a) is Const and type(b) is Const:
                made.constant = ev.symbols.const(
                    compare(ev, operator, a, b, node) is ev.symbols.true
                )
            elif not made.sources:
                made.sources = UNTRACKED_INPUT | UNFOLDED_CONSTANT
        return made
    if has_text or operator in _BITWISE:
        _check_operands(ev, operator, operands, types, node)
    if operator == "abs" and operands[0].stage == RUNTIME and types[0] == numeric.INT32:
        ev.record(Refused(node, Construct.ABS), ev.dsl.release.when("runtime-abs", False))
    if operator == "Pow" and type(operands[0]) is Const and operands[1].stage == RUNTIME:
        if numeric.is_scalar(types[1]):
            ev.demand(operands[1], getattr(node, "right", node), Need.POWER)
    result = types[0]
    for other in types[1:]:
        result = numeric.promoted(operator, result, other)
    return derived(ev, result, operands)


_ARITHMETIC = {*numeric.TYPES, numeric.NUMERIC, numeric.FLOAT}
_BITWISE = {"BitAnd", "BitOr", "BitXor"}


def _check_operands(
    ev: CuteInterpreter,
    operator: str,
    operands: list[Value],
    types: list[str | None],
    node: ast.AST,
) -> None:
    if operator not in ARITHMETIC or not any(map(numeric.is_scalar, types)):
        return
    for operand, name, at in zip(operands, types, operand_nodes(node), strict=True):
        problem = None
        if type(operand) is Const and isinstance(operand.value, str):
            problem = (
                None
                if operator == "Mod" and operand is operands[0]
                else TypeFault.STRING_IN_ARITHMETIC
            )
        elif operator in _BITWISE and name in numeric.TYPES and numeric.TYPES[name].is_float:
            problem = (
                None
                if operand.declared_input or type(operand) is Sym
                else TypeFault.FLOAT_IN_BITWISE
            )
        if problem:
            ev.record_since_entry(WrongType(at, problem))


def run_boolean(ev: CuteInterpreter, node: ast.BoolOp) -> Value:
    value = expressions.HANDLERS[ast.BoolOp](ev, node)
    if (
        type(node.op) is ast.And
        and getattr(node.values[-1], "value", 0) is None
        and ev.frame.rewritten
    ):
        if lacks := ev.dsl.release.when("static-and-none", False):
            when = ev.logic.both(lacks, ev.symbols.is_none(value))
            ev.record(Refused(node, Construct.AND_NONE), when)
    return value


def _membership(ev: CuteInterpreter, operands: list[Value], node: ast.AST) -> Value | None:
    item, container = operands
    if not numeric.is_scalar(type_of(item)):
        return None
    if not ev.frame.rewritten:
        if type(container) is Seq and container.kind is not SET and container.items:
            ev.demand(item, node, Need.TRUTH)
    elif type(container) is Map:
        ev.record(Refused(node, Construct.IN_DICT, test=item))
    elif type(container) is Seq and container.kind is SET:
        ev.record(Refused(node, Construct.IN_SET, test=item), ev.dsl.release.when("in-set", False))
    return derived(ev, BOOLEAN, [item])


def _select(ev: CuteInterpreter, operands: list[Value], node: ast.AST) -> Value | None:
    test, then, otherwise = operands
    logic, agreed = ev.logic, True
    for when_a, a in ev.arms(then):
        for when_b, b in ev.arms(otherwise):
            if difference := differences.difference(ev, a, b):
                agreed = False
                fact = TernaryMismatch(
                    node, difference.before, difference.after, (type_of(a), type_of(b))
                )
                ev.record(fact, logic.both(when_a, when_b))
    if not agreed:
        return None
    if type(then) is Seq:
        ev.record(
            Refused(node, Construct.TUPLE_TERNARY), ev.dsl.release.when("tuple-ternary", False)
        )
    then, otherwise = summarise(ev, then, node), summarise(ev, otherwise, node)
    for value in (then, otherwise):
        if isinstance(value, Staged) and value.storage:
            ev.escape(value, node)
    for value in (then, otherwise):
        if type(value) is NoneValue:
            return value
        if type(value) is Seq:
            return carrying.promote(ev, value, origin_of(test), copy=True)
        if (name := type_of(value)) in numeric.TYPES:
            return derived(ev, name, [test, then, otherwise])
    if RUNTIME in (then.stage, otherwise.stage):
        return derived(ev, type_of(then) or type_of(otherwise), [test, then, otherwise])
    return None
