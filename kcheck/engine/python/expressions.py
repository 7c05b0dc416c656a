"""Evaluation of expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from kcheck.engine.python import (
    calls,
    choices,
    comparisons,
    containers,
    definitions,
    loops,
    mappings,
    names,
    objects,
    operators,
    subscripts,
    unpacking,
)
from kcheck.engine.values import (
    LIST,
    RUNTIME,
    SET,
    STATIC,
    TUPLE,
    UNKNOWN,
    Arms,
    Choice,
    Range,
    Staged,
    Value,
)
from kcheck.logic.bdd import TRUE, Cond

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_MAX_TESTS_IN_CHAIN = 10
_KINDS = {ast.Tuple: TUPLE, ast.List: LIST, ast.Set: SET}


def _constant(ev: Interpreter, node: ast.Constant) -> Value:
    value = node.value
    return ev.none(node) if value is None else ev.symbols.const(value)


def _attribute(ev: Interpreter, node: ast.Attribute) -> Value:
    return objects.attribute(ev, ev.eval(node.value), node.attr, node)


def _subscript(ev: Interpreter, node: ast.Subscript) -> Value:
    return subscripts.load(ev, ev.eval(node.value), ev.eval(node.slice), node)


def _slice(ev: Interpreter, node: ast.Slice) -> Value:
    parts = (node.lower, node.upper, node.step)
    return Range("slice", [ev.eval(part) if part else ev.none(node) for part in parts], node)


def _display(ev: Interpreter, node: ast.Tuple | ast.List | ast.Set) -> Value:
    kind, is_open = _KINDS[type(node)], False
    items: list[Value] = []
    for element in node.elts:
        if type(element) is not ast.Starred:
            items.append(ev.eval(element))
            continue
        value = ev.eval(element.value)
        known = (unpacking.unordered if kind is SET else unpacking.listed)(ev, value, element)
        items += [unpacking.typical(ev, value, element)] if known is None else known
        is_open |= known is None
    return ev.seq(kind, items, is_open)


def _dict(ev: Interpreter, node: ast.Dict) -> Value:
    made = mappings.of(ev)
    for key, value in zip(node.keys, node.values, strict=True):
        if key:
            mappings.put(ev, made, ev.eval(key), ev.eval(value))
        else:
            mappings.put_all(ev, made, ev.eval(value), node)
    return made


def _binary(ev: Interpreter, node: ast.BinOp) -> Value:
    left, right = ev.eval(node.left), ev.eval(node.right)
    return operators.binary(ev, type(node.op).__name__, left, right, node)


def _unary(ev: Interpreter, node: ast.UnaryOp) -> Value:
    operand = ev.eval(node.operand)
    if type(node.op) is not ast.Not:
        return operators.unary(ev, type(node.op).__name__, operand, node)
    runtime, holds = split_test(ev, operand, node.operand)
    negation = ev.symbols.flag(ev.logic.negate(holds), node, min(operand.stage, UNKNOWN))
    if not runtime:
        return negation
    cond, value = runtime
    staged = ev.semantics.operate("Not", [value], node) or ev.symbols.unknown(node)
    return (
        staged
        if cond == TRUE
        else ev.merge([(cond, staged), (ev.logic.negate(cond), negation)], node)
    )


def split_test(
    ev: Interpreter, value: Value, node: ast.AST
) -> tuple[tuple[Cond, Value] | None, Cond]:
    """For a test that the DSL may stage: when and what it is at runtime, and when else it holds."""
    if not value.stage or not ev.frame.rewritten:
        return None, ev.truth(value, node)
    if type(value) is not Choice:
        if value.stage == RUNTIME:
            ev.semantics.test_at_runtime(value, node)
            return (TRUE, value), TRUE
        return None, ev.symbols.truth(value, node)
    logic = ev.logic
    choices.each(ev, value, node, lambda arm: ev.semantics.test_at_runtime(arm, node))
    when = holds = 0
    example: Value = value
    for cond, arm in value.arms:
        if arm.stage == RUNTIME:
            when, example = logic.either(when, cond), arm
        else:
            holds = logic.either(holds, logic.both(cond, ev.symbols.truth(arm, node)))
    if value.stage == RUNTIME:
        when = TRUE
    return ((when, example) if when else None), holds


def _chain(
    ev: Interpreter,
    name: str,
    steps: Sequence[Callable[[], Value]],
    at: Sequence[ast.AST],
    node: ast.AST,
    outer: Cond,
) -> Value:
    """`and` or `or`. A static operand may cut it short; after a runtime one, all are evaluated."""
    value = steps[0]()
    if len(steps) == 1:
        return value
    logic, pc = ev.logic, ev.pc
    runtime, holds = split_test(ev, value, at[0])
    staged = runtime[0] if runtime else 0
    goes_on = logic.without(holds if name == "And" else logic.negate(holds), staged)
    ev.pc = logic.both(pc, logic.either(goes_on, staged))
    if not ev.pc:
        ev.pc = pc
        return value
    if logic.support[ev.pc].bit_count() > logic.support[outer].bit_count() + _MAX_TESTS_IN_CHAIN:
        ev.pc = pc  # a path that involved would cost more than it tells
    rest = _chain(ev, name, steps[1:], at[1:], node, outer)
    ev.pc = pc
    stops = logic.negate(logic.either(goes_on, staged))
    found: Arms = [(goes_on, rest), (stops, value)]
    if runtime:
        if isinstance(rest, Staged) and rest.stage == RUNTIME:
            ev.semantics.test_at_runtime(rest, at[-1])
        found.append(
            (
                staged,
                ev.semantics.operate(name, [runtime[1], rest], node) or ev.symbols.unknown(node),
            )
        )
    return ev.merge([(cond, arm) for cond, arm in found if logic.both(pc, cond)], node)


def _boolean(ev: Interpreter, node: ast.BoolOp) -> Value:
    steps = [partial(ev.eval, operand) for operand in node.values]
    return _chain(ev, type(node.op).__name__, steps, node.values, node, ev.pc)


def _compare(ev: Interpreter, node: ast.Compare) -> Value:
    if len(node.ops) > 1:
        return _chained_comparison(ev, node)
    left, right = ev.eval(node.left), ev.eval(node.comparators[0])
    return comparisons.compare(ev, type(node.ops[0]).__name__, left, right, node)


def _chained_comparison(ev: Interpreter, node: ast.Compare) -> Value:
    operands = [ev.eval(node.left)]

    def link() -> Value:
        position = len(operands) - 1
        operands.append(ev.eval(node.comparators[position]))
        name = type(node.ops[position]).__name__
        return comparisons.compare(ev, name, operands[-2], operands[-1], node)

    count = len(node.ops)
    return _chain(ev, "And", [link] * count, [node] * count, node, ev.pc)


def _conditional(ev: Interpreter, node: ast.IfExp) -> Value:
    logic, pc = ev.logic, ev.pc
    runtime, holds = split_test(ev, ev.eval(node.test), node.test)
    staged = runtime[0] if runtime else 0
    found: Arms = []
    values: list[Value] = []
    for cond, arm in ((holds, node.body), (logic.negate(holds), node.orelse)):
        ev.pc = logic.both(pc, logic.either(cond, staged))
        ev.path_decisions += not ev.pc and holds > TRUE
        if ev.pc:
            values.append(ev.eval(arm))
            if logic.both(pc, cond := logic.without(cond, staged)):
                found.append((cond, values[-1]))
    if runtime and len(values) == 2 and logic.both(pc, staged):
        ev.pc = logic.both(pc, staged)
        selected = ev.semantics.operate("select", [runtime[1], *values], node)
        found.append((staged, selected or ev.symbols.unknown(node)))
    ev.pc = pc
    return ev.merge(found, node)


def _named(ev: Interpreter, node: ast.NamedExpr) -> Value:
    value = ev.eval(node.value)
    ev.assign(node.target.id, value, node)
    return value


def _formatted(ev: Interpreter, node: ast.JoinedStr) -> Value:
    parts = [ev.eval(part.value) for part in node.values if type(part) is ast.FormattedValue]
    made = ev.symbols.term(node, parts, node, "str", STATIC)
    made.parts = parts
    return made


def _unknown(ev: Interpreter, node: ast.expr) -> Value:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            containers.lose_track(ev, ev.eval(child), node)
    return ev.symbols.unknown(node)


HANDLERS: dict[type, Callable[[Any, Any], Value]] = {
    **dict.fromkeys(ast.expr.__subclasses__(), _unknown),
    **dict.fromkeys(_KINDS, _display),
    **dict.fromkeys(
        (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp), loops.comprehension
    ),
    ast.Attribute: _attribute,
    ast.BinOp: _binary,
    ast.BoolOp: _boolean,
    ast.Call: calls.evaluate_call,
    ast.Compare: _compare,
    ast.Constant: _constant,
    ast.Dict: _dict,
    ast.IfExp: _conditional,
    ast.JoinedStr: _formatted,
    ast.Lambda: definitions.make_lambda,
    ast.Name: names.load,
    ast.NamedExpr: _named,
    ast.Slice: _slice,
    ast.Subscript: _subscript,
    ast.UnaryOp: _unary,
}
