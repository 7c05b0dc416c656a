"""Assignments in a jit function. A plain one makes a static number a tensor."""

import ast

from kcheck.dialects.triton.facts import Refusal, StaticReassigned
from kcheck.dialects.triton.frontend import expressions, joins
from kcheck.dialects.triton.state import TritonInterpreter, computed, refuse
from kcheck.dialects.triton.values import (
    CONSTEXPR,
    LANGUAGE,
    Tensor,
    is_dtype,
    is_static_number,
    type_of,
)
from kcheck.engine.closures import Function
from kcheck.engine.python import choices, unpacking
from kcheck.engine.values import (
    STATIC,
    TUPLE,
    UNKNOWN,
    Choice,
    Const,
    External,
    Origin,
    Seq,
    Sym,
    Turn,
    Value,
)
from kcheck.logic.atoms import UNTRACKED_INPUT

ASSIGNED = "a plain assignment makes a static number a runtime value"


def as_assigned(ev: TritonInterpreter, value: Value, node: ast.AST, why: str = ASSIGNED) -> Value:
    """What a value is once it has been assigned."""
    if type(value) is Tensor:
        return value.but(holds=value.holds) if value.static_if_one else value
    if type(value) is Choice:
        return choices.each(ev, value, node, lambda arm: as_assigned(ev, arm, node, why))
    if type(value) is Seq:
        return ev.seq(TUPLE, [as_assigned(ev, item, node, why) for item in value.items], value.open)
    is_builtin = type(value) is External and _is_function(ev, value.name)
    if type(value) is Function or is_builtin or choices.kind_of(value) == "str":
        return refuse(ev, node, Refusal.NOT_A_TENSOR, choices.kind_of(value) or "function")
    if not isinstance(value, Const | Sym) or value.stage is not STATIC or is_dtype(value):
        return value
    is_number = is_static_number(value)
    if not is_number and (value.sources & UNTRACKED_INPUT or choices.kind_of(value)):
        return ev.symbols.term("assigned", (value,), node, stage=UNKNOWN)
    origin = Origin(ev.frame.module, node, why, Turn.ASSIGNED)
    made = computed(ev, type_of(value), "constant", (value,), node, origin)
    if type(value) is Sym and (value.nullable or not is_number):
        made.declared_input = value
    if made.type.name == "int1":
        made.holds = ev.symbols.truth(value, node)
    return made


def _is_function(ev: TritonInterpreter, name: str) -> bool:
    entry = ev.dsl.release.entry(name) if name.startswith(LANGUAGE) else None
    return entry is not None and entry.kind == "function"


def _bind(ev: TritonInterpreter, target: ast.expr, value: Value, node: ast.AST) -> None:
    if type(target) is ast.Name:
        call = ev.dsl.trace.calls[-1]
        if target.id in call.announced:
            call.announced.remove(target.id)
        else:
            value = as_assigned(ev, value, node)
        ev.assign(target.id, value, node)
    elif type(target) is ast.Tuple:
        _unpack(ev, target, value, node)
    elif type(target) is ast.Subscript and type(ev.eval(target.value)) is not Tensor:
        if not ev.dsl.release.has("assigns-items"):
            refuse(ev, target, Refusal.ITEM_ASSIGNMENT)
        elif type(target.value) is ast.Name:
            ev.assign(target.value.id, ev.symbols.unknown(target), node)
    elif type(target) is ast.Subscript:
        refuse(ev, target, Refusal.ITEM_ASSIGNMENT)
    elif type(target) is not ast.Attribute:
        unpacking.bind(ev, target, expressions.unsupported(ev, target), node)


def _unpack(ev: TritonInterpreter, target: ast.Tuple, value: Value, node: ast.AST) -> None:
    for item in target.elts:
        if isinstance(item, ast.Starred | ast.List):
            value = expressions.unsupported(ev, item)
        elif type(item) is ast.Tuple and not ev.dsl.release.has("named-expressions"):
            value = refuse(ev, item, Refusal.NEWER_SYNTAX, "named-expressions")
    if type(value) is Tensor and not value.is_opaque:
        value = refuse(ev, target, Refusal.BLOCK_UNPACKED, value.type)
    if type(value) is Seq and len(value.items) > len(target.elts):
        if not ev.dsl.release.has("counts-items"):
            value = ev.seq(TUPLE, value.items[: len(target.elts)], value.open)
    is_announced = any(
        getattr(t, "id", "") in ev.dsl.trace.calls[-1].announced for t in target.elts
    )
    if type(value) is Sym or is_announced:
        value = ev.symbols.unknown(target)
    unpacking.bind(ev, target, as_assigned(ev, value, node), node)


def run_assign(ev: TritonInterpreter, node: ast.Assign) -> None:
    value = ev.eval(node.value)
    for target in node.targets:
        _bind(ev, target, value, node)


def run_augmented(ev: TritonInterpreter, node: ast.AugAssign) -> None:
    old, operand = ev.eval(node.target), ev.eval(node.value)
    _bind(ev, node.target, expressions.apply(ev, type(node.op).__name__, old, operand, node), node)


def evaluate_named(ev: TritonInterpreter, node: ast.NamedExpr) -> Value:
    if not ev.dsl.release.has("named-expressions"):
        refuse(ev, node, Refusal.NEWER_SYNTAX, "named-expressions")
    _bind(ev, node.target, ev.eval(node.value), node)
    return ev.read(ev.frame.env[node.target.id], node)


def run_annotated(ev: TritonInterpreter, node: ast.AnnAssign) -> None:
    trace, target = ev.dsl.trace, node.target
    annotation = ev.eval(node.annotation)
    is_static = annotation is ev.external(CONSTEXPR) or type(annotation) is Sym
    if type(target) is not ast.Name or not is_static:
        if node.value:
            _bind(ev, target, ev.eval(node.value), node)
        return
    name = target.id
    if node.value is None:
        if ev.dsl.release.has("bare-annotations"):
            trace.calls[-1].announced.add(name)
        else:  # it is bound to None, and can be assigned as any other name
            ev.assign(name, ev.symbols.unknown(name), node)
        return
    value = ev.eval(node.value)
    # A loop over something unknown may be one that is traced once.
    is_bound = name in ev.frame.env and (ev.repeating < 0 or ev.frame.sites.get(name) is not node)
    for cond, old in ev.arms(ev.frame.env[name]) if is_bound else ():
        if joins.is_bound(old) and old is not trace.perhaps_bound and type(annotation) is not Sym:
            is_own = trace.in_later_pass and ev.frame.sites.get(name) is node
            ev.record_since_entry(StaticReassigned(node, name, None, in_later_pass=is_own), cond)
    trace.calls[-1].declared.add(name)
    ev.assign(name, value, node)
