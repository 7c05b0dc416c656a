"""Operators on tensors, and what becomes of a value that has to be one."""

import ast

from kcheck.dialects.triton import shapes
from kcheck.dialects.triton.facts import NeedsTensor, Refusal, Unity, UsedAfterReturn
from kcheck.dialects.triton.state import TritonInterpreter, block_type, computed, refuse
from kcheck.dialects.triton.types import (
    ANY,
    BLOCK_POINTER,
    DESCRIPTOR,
    DTYPES,
    FLOATS,
    POINTER,
    Argument,
    BlockType,
    Kind,
    promoted,
    promoted_with_number,
)
from kcheck.dialects.triton.values import Tensor, is_dtype, type_of
from kcheck.engine.facts import Use
from kcheck.engine.python.constants import ORDERINGS
from kcheck.engine.python.operators import operand_nodes
from kcheck.engine.values import STATIC, Const, Sym, Value
from kcheck.logic.atoms import Test
from kcheck.logic.bdd import TRUE

_INTEGRAL = frozenset({"FloorDiv", "BitAnd", "BitOr", "BitXor", "LShift", "RShift"})
_DIVISIONS = frozenset({"Div", "FloorDiv", "Mod"})
_UNSUPPORTED = frozenset({"Pow", "MatMult"})


def require_present(
    ev: TritonInterpreter, value: Value, node: ast.AST, use: Use, name: str = ""
) -> None:
    """Record a fault where a value is None."""
    absent = ev.symbols.tested_for_none(value)
    call = ev.dsl.trace.calls[-1] if absent and ev.dsl.trace.calls else None
    if call and call.returned and (fails := ev.logic.both(ev.pc, absent)):
        if ev.logic.implies(fails, call.returned) and not ev.logic.implies(ev.pc, call.returned):
            ev.record(UsedAfterReturn(node, call.returns[0].node), absent)
            return
    ev.require_not_none(value, node, use, name)


def require_tensor(
    ev: TritonInterpreter, value: Value, node: ast.AST, attribute: str | None
) -> bool:
    """Record a use that fails when arguments are specialised to 1. Returns whether it is one."""
    trace = ev.dsl.trace
    arguments = value.static_if_one if type(value) is Tensor else trace.ones.get(value, ())
    if not arguments or not all(argument in trace.evidence for argument in arguments):
        return False
    atoms, when = ev.symbols.atoms, TRUE
    for given in (argument.value for argument in arguments):
        if type(given) is Sym and any(atoms.made_on(given, t) for t in (Test.EQUALS, Test.BELOW)):
            when = ev.logic.both(when, atoms.holds(given, Test.EQUALS, 1))
    evidence = max((trace.evidence[argument] for argument in arguments), key=list(Unity).index)
    ev.record(NeedsTensor(node, arguments, evidence, attribute, trace.module), when)
    return True


def static_if_one(ev: TritonInterpreter, *operands: Value) -> tuple[Argument, ...]:
    """The arguments that make an operation static if they are all 1."""
    found: tuple[Argument, ...] = ()
    for operand in operands:
        if type(operand) is Tensor and operand.static_if_one:
            found += operand.static_if_one
        elif operand.stage is STATIC:
            found += ev.dsl.trace.ones.get(operand, ())
        else:
            return ()
    return found


def binary(ev: TritonInterpreter, op: str, left: Value, right: Value, node: ast.AST) -> Value:
    """An operator or a comparison, of which one operand at least is a tensor."""
    if left.declared_input or right.declared_input:
        if is_dtype(left) or is_dtype(right) or _is_string(left) or _is_string(right):
            return ev.symbols.unknown(node, STATIC)
        for operand, at in zip((left, right), operand_nodes(node), strict=True):
            if ev.symbols.tested_for_none(operand):
                require_present(ev, operand, at, Use.ARITHMETIC)
    if op in _UNSUPPORTED:
        return refuse(ev, node, Refusal.OPERATOR, op)
    a, b = type_of(left), type_of(right)
    shape = shapes.broadcast(ev, a.shape, b.shape, node)
    if (a.name is None or b.name is None or POINTER in (a.name, b.name)) and op in ("Add", "Sub"):
        held = _offset(ev, op, left, right, node)
        held = block_type(ev, held.name, shape, held.pointee, held.argument)
    else:
        name = _data_type(ev, op, left, right, node)
        held = block_type(ev, "int1" if op in ORDERINGS else name, shape)
    made = computed(ev, held, op, (left, right), node)
    if ev.dsl.trace.evidence:
        made.static_if_one = static_if_one(ev, left, right)
    if op == "BitAnd":
        for operand in (left, right):
            if type(operand) is Tensor and operand.holds is not None:
                made.holds = operand.holds
            elif operand.stage is STATIC and type_of(operand).name in ("int1", None):
                made.holds = ev.symbols.truth(operand, node)
    return made


def _is_string(value: Value) -> bool:
    return type(value) is Const and isinstance(value.value, str)


def _offset(ev: TritonInterpreter, op: str, left: Value, right: Value, node: ast.AST) -> BlockType:
    """The type, whatever its shape, of a sum or difference that may be a pointer."""
    a, b = type_of(left), type_of(right)
    if POINTER not in (a.name, b.name):
        if a.name in FLOATS or b.name in FLOATS:
            return block_type(ev, _data_type(ev, op, left, right, node), None)
        return a if a.name is None and (a.argument or b.name) else b if b.name is None else ANY
    pointer, offset = (a, b) if a.name == POINTER else (b, a)
    if offset.name == POINTER or offset.name in FLOATS or (op == "Sub" and pointer is not a):
        refuse(ev, node, Refusal.OPERAND_DTYPES, op, a.name, b.name)
        return ANY
    return pointer


def _data_type(
    ev: TritonInterpreter, op: str, left: Value, right: Value, node: ast.AST
) -> str | None:
    a, b = type_of(left).name, type_of(right).name
    is_weak = op not in ORDERINGS or ev.dsl.release.has("weak-extrema")
    name = common_dtype(ev, left, right, node, op in _DIVISIONS, is_weak)
    if POINTER in (a, b) or (op in _INTEGRAL and (a in FLOATS or b in FLOATS)):
        refuse(ev, node, Refusal.OPERAND_DTYPES, op, a, b)
        return None
    if op in _DIVISIONS and name and name not in FLOATS:
        if STATIC not in (left.stage, right.stage) and DTYPES[a].signed != DTYPES[b].signed:
            refuse(ev, node, Refusal.OPERAND_DTYPES, op, a, b)
            return None
        return "float32" if op == "Div" else name
    return name


def common_dtype(
    ev: TritonInterpreter,
    left: Value,
    right: Value,
    node: ast.AST,
    divides: bool = False,
    is_weak: bool = True,
) -> str | None:
    """The data type that two operands are cast to. `is_weak` lets a static number yield."""
    a, b = type_of(left).name, type_of(right).name
    if not is_weak or (left.stage is STATIC) == (right.stage is STATIC):
        # A scalar argument is never float64, unless it is annotated so.
        if "float32" in (a, b) and any(type(v) is Tensor and v.is_opaque for v in (left, right)):
            return "float32"
        return promoted(a, b, divides)
    number, tensor, given = (left, b, a) if left.stage is STATIC else (right, a, b)
    name = promoted_with_number(tensor, given, divides)
    if type(number) is Const and name and (dtype := DTYPES[name]).kind is Kind.INT:
        if isinstance(number.value, int) and not dtype.holds(number.value):
            refuse(ev, node, Refusal.OUT_OF_RANGE, number.value, name)
    return name


def unary(ev: TritonInterpreter, op: str, operand: Value, node: ast.AST) -> Value:
    held = type_of(operand)
    if op == "UAdd":
        return refuse(ev, node, Refusal.OPERATOR, op)
    if op == "Not":
        return logical(ev, op, [operand], node)
    if held.name == POINTER or (op == "Invert" and held.name in FLOATS):
        return refuse(ev, node, Refusal.WRONG_DTYPE, op, held.name, "an integer")
    made = computed(ev, block_type(ev, held.name, held.shape), op, (operand,), node)
    made.static_if_one = static_if_one(ev, operand)
    return made


def logical(ev: TritonInterpreter, op: str, operands: list[Value], node: ast.AST) -> Value:
    """`and`, `or` or `not` of runtime values, which it reads as single bits."""
    shape = type_of(operands[0]).shape
    for operand in operands:
        held = type_of(operand)
        if held.name in DTYPES and held.name != "int1":
            return refuse(ev, node, Refusal.WRONG_DTYPE, op, held.name, "int1")
        shape = shapes.broadcast(ev, shape, held.shape, node)
    made = computed(ev, block_type(ev, "int1", shape), op, tuple(operands), node)
    made.static_if_one = static_if_one(ev, *operands)
    if op == "And":
        known = [v.holds for v in operands if type(v) is Tensor and v.holds is not None]
        made.holds = known[0] if known else None
    return made


def is_plain(held: BlockType) -> bool:
    """Whether its shape is that of the value itself."""
    return held.name not in (BLOCK_POINTER, DESCRIPTOR)
