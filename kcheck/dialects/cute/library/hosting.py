"""Where host code and tensors meet: the boundaries, launches, and what only a trace can do."""

from __future__ import annotations

import ast
from dataclasses import replace

from kcheck.dialects.cute import tensors
from kcheck.dialects.cute.library import arrays, operands, signatures
from kcheck.dialects.cute.misuses import (
    Due,
    HostMisuse,
    Misuse,
    Operand,
    OutsideTrace,
    Problem,
    Sort,
)
from kcheck.dialects.cute.state import ROLES, CuteInterpreter, Role
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Frame, Function
from kcheck.engine.entries import SCRIPT
from kcheck.engine.facts import Fact
from kcheck.engine.python import declarations
from kcheck.engine.state import Phase
from kcheck.engine.types import Tensor
from kcheck.engine.values import Staged, Value

_DUE = {
    tensors.TENSOR: Due.TENSOR,
    tensors.LAYOUT: Due.LAYOUT,
    tensors.COMPOSED_LAYOUT: Due.LAYOUT,
    tensors.POINTER: Due.POINTER,
    **dict.fromkeys(tensors.ATOMS, Due.ATOM),
}
_CHECKED = {
    Sort.TENSOR,
    Sort.VECTOR,
    Sort.LAYOUT,
    Sort.POINTER,
    Sort.ATOM,
    Sort.INTEGER,
    Sort.FLOAT,
}
"""The rest is None, which passes, or what cannot cross a boundary at all."""
_ADAPTED = ("cutlass.Array", "cutlass.Pointer")
"""A boundary converts a tensor to these."""


def enforce_annotations(ev: CuteInterpreter, frame: Frame, call: Call) -> None:
    """At a boundary, and only there, a parameter has to be of its annotated class."""
    function = frame.function
    if not function or not (function.role is Role.KERNEL or ev.phase is Phase.ENTERING):
        return
    for name, parameter in function.outline.annotated.items():
        declared = declarations.declaration(ev, parameter.annotation, function.scope)
        if declared.name == tensors.TENSOR and not declared.static:
            for _, arm in ev.arms(frame.env[name]):
                _enforce(ev, function, name, arm, call)
        if declared.name in _DUE and not declared.static:
            value = frame.env[name]
            if not value.lazy and operands.sort_of(value) in _CHECKED:
                given = Operand(call.node_of(value, name), value)
                signatures.require(ev, given, _DUE[declared.name], function.name)
        elif declared.name in _ADAPTED and tensors.is_tensor(frame.env[name]):
            frame.env[name] = declarations.refine(ev, ev.symbols.unknown(name), declared)


def _enforce(ev: CuteInterpreter, function: Function, name: str, value: Value, call: Call) -> None:
    if not isinstance(value, Staged) or not isinstance(held := value.type, Tensor):
        return
    source = value.declared_input
    array = ev.dsl.arrays.get(source) if source else None
    if source and array and array.name == arrays.NUMPY:
        given = Operand(call.node_of(source, name), source)
        details = Sort.ARRAY, Due.TENSOR
        fact = HostMisuse(given.node, Problem.WRONG_SORT, function.name, (given,), details)
        ev.record_since_entry(fact)
    elif array:  # PyTorch's tensors are converted, with every extent dynamic
        layout = arrays.rank_of(array)
        held = replace(held, layout=layout, element=array.element, space=array.space)
    if not held.certain:
        value.type = replace(held, certain=True)


def check_dimensions(ev: CuteInterpreter, launch: Call) -> None:
    for keyword in ("grid", "block", "cluster"):
        if given := operands.given(launch, len(launch.args), keyword):
            node = launch.node_of(given, keyword)
            spelt = node.elts if isinstance(node, (ast.Tuple, ast.List)) else []
            extents = operands.items(given) or []
            for place, extent in enumerate(extents):
                part = Operand(spelt[place] if len(spelt) == len(extents) else node, extent)
                if operands.sort_of(extent) is Sort.FLOAT:
                    signatures.require(ev, part, Due.INTEGER, "launch")


def check_subscripted(ev: CuteInterpreter, function: Function, node: ast.AST) -> None:
    """Triton launches a kernel so, but here a decorated function is a plain one."""
    decorator = ev.dsl.decorators.get(function.node)
    if decorator and decorator.name in ROLES and len(function.decorators) == 1:
        subject = Operand(node.value if isinstance(node, ast.Subscript) else node, function)
        ev.record_since_entry(HostMisuse(node, Problem.FUNCTION_SUBSCRIPTED, "", (subject,)))


def holds(ev: CuteInterpreter, fact: Fact) -> bool:
    """Whether the rest of the run bears out that a fact is of code which the CPU runs."""
    if isinstance(fact, OutsideTrace):
        outermost = [frame.function for frame in fact.frame.outwards() if frame.function][-1:]
        is_script = any(function.name == SCRIPT for function in outermost)
        return (ev.dsl.has_compiled or is_script) and not ev.dsl.has_own_context
    if not isinstance(fact, Misuse) or fact.problem is not Problem.HOST_ACCESS:
        return True
    traced = {frame for frame in fact.frame.outwards() if frame.function and frame.function.role}
    return any(not traced.isdisjoint(call.frame.outwards()) for call in ev.dsl.launchers)
