"""Loads, stores and atomic operations."""

import ast

from kcheck.dialects.triton import shapes
from kcheck.dialects.triton.facts import Refusal, Refused
from kcheck.dialects.triton.library.models import models, operand, shape_argument
from kcheck.dialects.triton.state import TritonInterpreter, access, block_type, computed, refuse
from kcheck.dialects.triton.types import BLOCK_POINTER, DESCRIPTOR, DTYPES, Shape
from kcheck.dialects.triton.values import type_of
from kcheck.engine.arguments import Call
from kcheck.engine.values import NoneValue, Seq, Value
from kcheck.logic.bdd import FALSE, TRUE
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module


def _optional(call: Call, position: int, keyword: str) -> Value | None:
    value = call.get(position, keyword)
    return None if type(value) is NoneValue else value


def _pointer(ev: TritonInterpreter, name: str, call: Call) -> Value:
    pointer = operand(ev, name, call, 0, "pointer")
    if (held := type_of(pointer).name) in DTYPES and pointer.stage:
        return refuse(ev, call.node_of(pointer), Refusal.WRONG_DTYPE, name, held, "a pointer")
    return pointer


def _check_mask(ev: TritonInterpreter, name: str, mask: Value | None, call: Call) -> None:
    if mask and (held := type_of(mask).name) in DTYPES and held != "int1":
        if name != "load" or ev.dsl.release.has("verifies-traces"):
            refuse(ev, call.node_of(mask), Refusal.WRONG_DTYPE, "mask", held, "int1")


def _fit(
    ev: TritonInterpreter, pointers: Shape | None, value: Value | None, call: Call, adds_axes: bool
) -> None:
    """An operand is broadcast to the pointers, which keep their shape."""
    shape = type_of(value).shape if value else None
    if pointers is None or not shape or shape == pointers or not value:
        return
    details = pointers, shape
    if len(shape) > len(pointers) or (len(shape) < len(pointers) and not adds_axes):
        refuse(ev, call.node, Refusal.POINTERS_WIDENED, *details)
        return
    for own, other in zip(pointers, shapes.padded(shape, len(pointers)), strict=True):
        if own == 1 and (many := shapes.has_many(ev, (other,))):
            refuse(ev, call.node, Refusal.POINTERS_WIDENED, *details, when=many)
        elif own != other and other != 1:
            wrong = Refusal.BROADCAST
            shapes.require(
                ev, call.node, [own, other], lambda a, b: b not in (1, a), wrong, *details
            )


def _note(
    ev: TritonInterpreter,
    op: str,
    pointer: Value,
    mask: Value | None,
    value: Value | None,
    call: Call,
) -> None:
    if not call.open:
        ev.dsl.trace.accesses.append(access(ev, op, pointer, mask, value, call.node))


@models("load")
def _load(ev: TritonInterpreter, name: str, call: Call) -> Value:
    pointer = _pointer(ev, name, call)
    mask, other = _optional(call, 1, "mask"), _optional(call, 2, "other")
    held = type_of(pointer)
    shape = held.shape
    if held.name == BLOCK_POINTER and (mask or other):
        refuse(ev, call.node, Refusal.BLOCK_POINTER_MASK)
    elif other and not call.open:
        unmasked = ev.symbols.tested_for_none(mask) if mask else TRUE
        absent = (
            ev.symbols.tested_for_none(other) if other.stage or mask else ev.symbols.is_none(other)
        )
        if (when := ev.logic.without(unmasked, absent)) != FALSE and (mask or type_of(other).name):
            refuse(ev, call.node, Refusal.OTHER_WITHOUT_MASK, when=when)
    _check_mask(ev, name, mask, call)
    if mask and shape and ev.dsl.release.has("load-widens-pointers"):
        shape = shapes.broadcast(ev, shape, type_of(mask).shape, call.node)
    else:
        _fit(ev, shape, mask, call, shape == () or ev.dsl.release.has("load-widens-pointers"))
    _fit(ev, shape, other, call, True)
    if pointer.declared_input and held.name is None and "boundary_check" in call.kwargs:
        shape = None
    operands = tuple(filter(None, (pointer, mask, other)))
    made = computed(ev, block_type(ev, held.pointee, shape), name, operands, call.node)
    _note(ev, name, pointer, mask, made, call)
    return made


@models("store", *(f"atomic_{op}" for op in ("add", "max", "min", "and", "or", "xor", "xchg")))
def _store(ev: TritonInterpreter, name: str, call: Call) -> Value:
    pointer = _pointer(ev, name, call)
    value = operand(ev, name, call, 1, "value" if name == "store" else "val")
    mask, held = _optional(call, 2, "mask"), type_of(pointer)
    if held.name == BLOCK_POINTER:
        given = type_of(value)
        if mask:
            refuse(ev, call.node, Refusal.BLOCK_POINTER_MASK)
        elif given.shape and None not in (given.name, held.pointee) and given.name != held.pointee:
            if ev.dsl.release.has("strict-block-pointers"):
                refuse(ev, call.node, Refusal.WRONG_DTYPE, name, given.name, held.pointee)
        elif given.shape and (differs := shapes.difference(ev, held.shape, given.shape)):
            refuse(ev, call.node, Refusal.POINTERS_WIDENED, held.shape, given.shape, when=differs)
    else:
        _check_mask(ev, name, mask, call)
        for part in (value, mask):
            adds_axes = len(held.shape or ()) == len(
                (part and type_of(part).shape) or held.shape or ()
            )
            _fit(ev, held.shape, part, call, adds_axes or ev.dsl.release.has("store-adds-axes"))
    _note(ev, name, pointer, mask, value, call)
    if name == "store":
        return ev.symbols.unknown(call.node)
    return computed(ev, block_type(ev, held.pointee, held.shape), name, (pointer,), call.node)


@models("make_block_ptr")
def _block_pointer(ev: TritonInterpreter, name: str, call: Call) -> Value:
    if not ev.dsl.release.has("block-pointers"):
        ev.record_since_entry(
            Refused(call.callee_node, Refusal.BLOCK_POINTER, (), ev.dsl.is_assumed)
        )
    offsets = call.get(3, "offsets")
    for offset in offsets.items if type(offsets) is Seq else ():
        for cond, arm in ev.arms(offset):
            if arm.stage and (held := type_of(arm).name) in DTYPES and held != "int32":
                if ev.dsl.release.has("strict-block-pointers"):
                    refuse(ev, call.node, Refusal.WRONG_DTYPE, "offsets", held, "int32", when=cond)
    return _window(ev, name, call, BLOCK_POINTER, call.get(4, "block_shape"))


@models("make_tensor_descriptor")
def _descriptor(ev: TritonInterpreter, name: str, call: Call) -> Value:
    return _window(ev, name, call, DESCRIPTOR, call.get(3, "block_shape"))


def _window(ev: TritonInterpreter, name: str, call: Call, kind: str, block: Value | None) -> Value:
    base = operand(ev, name, call, 0, "base")
    held, shape = type_of(base), shape_argument(ev, name, block, call)
    operands = [i for v in call.values for i in (v.items if type(v) is Seq else [v])]
    made = block_type(ev, kind, shape, held.pointee, held.argument)
    return computed(ev, made, name, tuple(operands), call.node)


@models("advance")
def _advance(ev: TritonInterpreter, name: str, call: Call) -> Value:
    base, function = operand(ev, name, call, 0, "base"), ev.frame.function
    if function and call.node in _discarded(ev.frame.module, function.node):
        refuse(ev, call.node, Refusal.RESULT_DISCARDED)
    return computed(ev, type_of(base), name, tuple(call.values), call.node)


@syntax.remembered
def _discarded(module: Module, function: ast.FunctionDef | ast.Lambda) -> set[ast.AST]:
    body = function.body if isinstance(function, ast.FunctionDef) else []
    return {node.value for node in syntax.statements(body) if type(node) is ast.Expr}


def call_descriptor(ev: TritonInterpreter, descriptor: Value, name: str, call: Call) -> Value:
    held = type_of(descriptor)
    if name != "load":
        return ev.symbols.unknown(call.node)
    return computed(ev, block_type(ev, held.pointee, held.shape), "tile", (descriptor,), call.node)
