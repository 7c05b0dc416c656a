"""Expressions in a jit function."""

import ast
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from kcheck.dialects.triton import operators, shapes
from kcheck.dialects.triton.facts import Refusal
from kcheck.dialects.triton.frontend import joins, names
from kcheck.dialects.triton.state import TritonInterpreter, Tuned, computed, refuse
from kcheck.dialects.triton.values import Tensor, is_dtype, is_static_number, type_of, unwrapped
from kcheck.engine.facts import Use
from kcheck.engine.python import calls, choices, comparisons, expressions, loops, objects
from kcheck.engine.python import operators as python_operators
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    TUPLE,
    Arms,
    Choice,
    Const,
    External,
    NoneValue,
    Range,
    Seq,
    Sym,
    Value,
)
from kcheck.logic.bdd import FALSE, TRUE, Cond

_PYTHON = expressions.HANDLERS
_TUNED_OPERATORS = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "FloorDiv": operator.floordiv,
}


def unsupported(ev: TritonInterpreter, node: ast.AST) -> Value:
    return refuse(ev, node, Refusal.SYNTAX, type(node).__name__)


def _binary(ev: TritonInterpreter, node: ast.BinOp) -> Value:
    return apply(ev, type(node.op).__name__, ev.eval(node.left), ev.eval(node.right), node)


def apply(ev: TritonInterpreter, op: str, left: Value, right: Value, node: ast.AST) -> Value:
    kinds = type(left), type(right)
    if Tensor in kinds:
        if Choice in kinds and left.lazy:
            return ev.spread(left, node, lambda arm: apply(ev, op, arm, right, node))
        if Choice in kinds and right.stage is not STATIC:
            return ev.spread(right, node, lambda arm: apply(ev, op, left, arm, node))
        if not (Choice in kinds or NoneValue in kinds or Seq in kinds):
            return operators.binary(ev, op, left, right, node)
    result = python_operators.binary(ev, op, left, right, node)
    trace = ev.dsl.trace
    if type(result) is Sym and result.stage is STATIC:
        if op in ("FloorDiv", "LShift", "RShift") and not result.kind:
            result.kind = "int"
        if left in trace.tuned or right in trace.tuned:
            _derive_tuned(ev, op, left, right, result)
    if trace.ones and type(result) is Const:
        if arguments := operators.static_if_one(ev, left, right):
            trace.ones[result := Const(result.value)] = arguments
    return result


def _derive_tuned(ev: TritonInterpreter, op: str, left: Value, right: Value, result: Sym) -> None:
    tuned = ev.dsl.trace.tuned
    known = [tuned[value] for value in (left, right) if value in tuned]
    columns = [
        (value.value,) * len(known[0].values) if type(value) is Const else tuned[value].values
        for value in (left, right)
        if value in tuned or (type(value) is Const and type(value.value) is int)
    ]
    if len(columns) == 2 and op in _TUNED_OPERATORS:
        with suppress(ZeroDivisionError):
            values = tuple(map(_TUNED_OPERATORS[op], *columns))
            tuned[result] = Tuned(values, known[0].keys | known[-1].keys)


def _unary(ev: TritonInterpreter, node: ast.UnaryOp) -> Value:
    if type(node.op) is not ast.Invert:
        return _PYTHON[ast.UnaryOp](ev, node)
    operand = ev.eval(node.operand)
    if operand.stage is STATIC and choices.kind_of(operand) == "bool":
        return refuse(ev, node, Refusal.INVERTED_BOOL)
    return python_operators.unary(ev, "Invert", operand, node)


def _compare(ev: TritonInterpreter, node: ast.Compare) -> Value:
    if any(isinstance(op, ast.In | ast.NotIn) for op in node.ops):
        return refuse(ev, node, Refusal.OPERATOR, "In")
    if len(node.ops) > 1:
        if not ev.dsl.release.has("chained-comparisons"):
            return refuse(ev, node, Refusal.NEWER_SYNTAX, "chained-comparisons")
        return _PYTHON[ast.Compare](ev, node)
    op = type(node.ops[0]).__name__
    left, right = ev.eval(node.left), ev.eval(node.comparators[0])
    if op in ("Eq", "NotEq") and NoneValue in (type(left), type(right)):
        for cond, arm in ev.arms(right if type(left) is NoneValue else left):
            if type(arm) is Tensor and (arm.type.name or arm.type.argument):
                present = ev.logic.without(cond, ev.symbols.is_none(arm))
                refuse(ev, node, Refusal.COMPARED_WITH_NONE, op, when=present)
    elif op in ("Is", "IsNot") and NoneValue not in (type(left), type(right)):
        if STATIC is not left.stage or STATIC is not right.stage:
            return ev.symbols.unknown(node, STATIC)
    return comparisons.compare(ev, op, left, right, node)


def _boolean(ev: TritonInterpreter, node: ast.BoolOp) -> Value:
    """A static operand decides it in any position. Otherwise the runtime ones are combined."""
    op, logic, pc = type(node.op).__name__, ev.logic, ev.pc
    stops = ev.dsl.release.has("short-circuits")
    if not stops and len(node.values) > 2:
        return refuse(ev, node, Refusal.NEWER_SYNTAX, "short-circuits")
    found: Arms = []
    values: list[Value] = []
    undecided = TRUE
    for operand in node.values:
        values.append(value := ev.eval(operand))
        if any(arm.stage not in (STATIC, RUNTIME) for _, arm in ev.arms(value)):
            ev.pc = logic.both(ev.pc, ev.symbols.truth(ev.symbols.unknown(operand), operand))
            for later in node.values[len(values) :]:
                ev.eval(later)
            ev.pc = pc
            return ev.merge([*found, (undecided, ev.symbols.term(op, values, node))], node)
        if not stops and any(other.stage is not STATIC for other in values):
            found, undecided = [], TRUE
            continue
        for cond, arm in ev.arms(value):
            if arm.stage is STATIC:
                truth = ev.symbols.truth(arm, operand)
                decides = logic.both(cond, logic.negate(truth) if op == "And" else truth)
                if logic.both(pc, decides := logic.both(undecided, decides)):
                    found.append((decides, arm))
                undecided = logic.without(undecided, decides)
        if stops:
            ev.pc = logic.both(pc, undecided)
            if not ev.pc:
                break
    if logic.both(pc, undecided):
        ev.pc = logic.both(pc, undecided)
        found.append((undecided, combine(ev, op, [], values, node)))
    ev.pc = pc
    return ev.merge(found, node)


def combine(
    ev: TritonInterpreter, op: str, runtime: list[Value], rest: list[Value], node: ast.AST
) -> Value:
    """The value of `and` or `or` where no static operand has decided it."""
    if type(first := rest[0]) is Choice:
        return choices.each(
            ev, first, node, lambda a: combine(ev, op, runtime, [a, *rest[1:]], node)
        )
    runtime = [*runtime, first] if first.stage is RUNTIME else runtime
    if len(rest) > 1:
        return combine(ev, op, runtime, rest[1:], node)
    if any(type_of(value).shape for value in runtime) and ev.dsl.release.has("short-circuits"):
        refuse(ev, node, Refusal.BLOCK_LOGIC, op)
    if len(runtime) > 1:
        return operators.logical(ev, op, runtime, node)
    return runtime[0] if runtime else first


def split_test(ev: TritonInterpreter, node: ast.expr) -> tuple[Value, Cond, Cond]:
    """The test of an `if`: its value, when it is a runtime one, and when else it holds."""
    test, logic = ev.eval(node), ev.logic
    staged = holds = FALSE
    for cond, arm in ev.arms(test):
        if arm.stage is RUNTIME:
            if many := shapes.has_many(ev, type_of(arm).shape):
                ev.retract(next((fact for fact in ev.facts if fact.node is node), None))
                refuse(ev, node, Refusal.BLOCK_TEST, type_of(arm), when=logic.both(cond, many))
            staged = logic.either(staged, logic.without(cond, ev.symbols.tested_for_none(arm)))
            continue
        kind = "dtype" if is_dtype(arm) else "tuple" if type(arm) is Seq else choices.kind_of(arm)
        if kind not in (None, "bool", "int") and arm.stage is STATIC and not _is_declared(arm):
            refuse(ev, node, Refusal.STATIC_TEST, kind, when=cond)
        holds = logic.either(holds, logic.both(cond, ev.symbols.truth(arm, node)))
    return test, staged, holds


def _is_declared(value: Value) -> bool:
    """Whether only an annotation on the host gives its kind. Callers pass 0 for a `float`."""
    return type(value) is Sym and value.free and value.kind != "str"


def _conditional(ev: TritonInterpreter, node: ast.IfExp) -> Value:
    test, staged, holds = split_test(ev, node.test)
    logic = ev.logic
    found: Arms = []
    for cond, arm in ((holds, node.body), (logic.negate(holds), node.orelse)):
        with ev.under(cond := logic.without(cond, staged)):
            if ev.pc:
                found.append((cond, ev.eval(arm)))
    with ev.under(staged):
        if ev.pc:
            with joins.unless_one(ev, test):
                then, otherwise = (as_tensor(ev, ev.eval(n), n) for n in (node.body, node.orelse))
            for cond, a, b in joins.pairs(ev, then, otherwise):
                if differs := joins.difference(ev, a, b):
                    refuse(ev, node, Refusal.TERNARY, a, b, when=logic.both(cond, differs))
            found.append((staged, joins.either(ev, then, otherwise, node)))
    return ev.merge(found, node)


def as_tensor(ev: TritonInterpreter, value: Value, node: ast.AST) -> Value:
    """An arm of a runtime conditional expression, which must be one tensor."""
    if type(value) is Choice:
        return choices.each(ev, value, node, lambda arm: as_tensor(ev, arm, node))
    if type(value) is Seq or is_dtype(value):
        return refuse(ev, node, Refusal.NOT_A_TENSOR, "tuple" if type(value) is Seq else "dtype")
    if type(value) is NoneValue:
        ev.require_not_none(value, node, Use.OPERAND)
        return ev.symbols.unknown(node)
    return computed(ev, type_of(value), "constant", (value,), node) if not value.stage else value


def _attribute(ev: TritonInterpreter, node: ast.Attribute) -> Value:
    owner = ev.eval(node.value)
    if type(owner) is not External and (found := _of_static(ev, owner, node)):
        return found
    return unwrapped(objects.attribute(ev, owner, node.attr, node))


def _of_static(ev: TritonInterpreter, owner: Value, node: ast.Attribute) -> Value | None:
    """An attribute of a static value, or of one that is static when an argument is 1."""
    name = node.attr
    if name == "value" and owner.stage is STATIC:
        return owner if isinstance(owner, Const | Sym | Choice | Seq) else None
    for cond, arm in ev.arms(owner):
        is_number = is_static_number(arm)
        if (is_number or (type(arm) is Tensor and arm.static_if_one)) and name != "type":
            if not hasattr(0, name) and not hasattr(0.0, name):
                with ev.under(cond):
                    if not operators.require_tensor(ev, arm, node, name) and is_number:
                        refuse(ev, node, Refusal.STATIC_ATTRIBUTE, name)
        elif type(arm) is Seq and hasattr([], name) and name not in ("index", "count"):
            return refuse(ev, node, Refusal.TUPLE_CHANGED, name, when=cond)
    return ev.symbols.unknown(node) if is_static_number(owner) else None


def _call(ev: TritonInterpreter, node: ast.Call) -> Value:
    func = node.func
    if type(func) is not ast.Attribute:
        return ev.call(ev.eval(func), calls.arguments(ev, node))
    receiver = ev.eval(func.value)
    if type(receiver) is External:
        return ev.call(objects.attribute(ev, receiver, func.attr, func), calls.arguments(ev, node))
    if found := _of_static(ev, receiver, func):
        return ev.call(found, calls.arguments(ev, node))
    return unwrapped(calls.call_attribute(ev, receiver, func, calls.arguments(ev, node)))


def _display(ev: TritonInterpreter, node: ast.Tuple | ast.List) -> Value:
    """A list is a tuple too."""
    if starred := next((item for item in node.elts if type(item) is ast.Starred), None):
        return unsupported(ev, starred)
    return ev.seq(TUPLE, [ev.eval(item) for item in node.elts])


def _comprehension(ev: TritonInterpreter, node: ast.ListComp) -> Value:
    if not ev.dsl.release.has("comprehensions"):
        return refuse(ev, node, Refusal.NEWER_SYNTAX, "comprehensions")
    if len(node.generators) > 1 or isinstance(ev.eval(node.generators[0].iter), Range):
        return refuse(ev, node, Refusal.COMPREHENSION)
    made = loops.comprehension(ev, node)
    if node.generators[0].ifs or not isinstance(made, Seq):  # older releases ignore the filter
        return ev.symbols.unknown(node)
    return ev.seq(TUPLE, made.items, made.open)


def _formatted(ev: TritonInterpreter, node: ast.JoinedStr) -> Value:
    made = _PYTHON[ast.JoinedStr](ev, node)
    for part in made.parts if type(made) is Sym else ():
        ev.demand(part, node, "an f-string")
    return made


HANDLERS: dict[type, Callable[[Any, Any], Value]] = {
    **dict.fromkeys((ast.Dict, ast.Set, ast.Lambda, ast.Await, ast.Yield), unsupported),
    **dict.fromkeys((ast.DictComp, ast.SetComp, ast.GeneratorExp), unsupported),
    ast.Attribute: _attribute,
    ast.BinOp: _binary,
    ast.BoolOp: _boolean,
    ast.Call: _call,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.JoinedStr: _formatted,
    ast.List: _display,
    ast.ListComp: _comprehension,
    ast.Name: names.load,
    ast.Tuple: _display,
    ast.UnaryOp: _unary,
}
