"""Tensors, layouts and pointers: what is known of their shapes, elements and views."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import cache
from typing import Any

from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.facts import LibraryNeed
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine import types
from kcheck.engine.arguments import Call
from kcheck.engine.layouts import ANY_LAYOUT, Layout, Opaque
from kcheck.engine.python import choices, containers
from kcheck.engine.types import Atom, Contents, Pointer, Shaped, Tensor, ThreadCoordinate, Vector
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    UNKNOWN,
    UNTYPED,
    Const,
    External,
    NoneValue,
    Origin,
    Range,
    Seq,
    Staged,
    Sym,
    Turn,
    Type,
    Value,
    origin_of,
    stage_of,
)

TENSOR, VECTOR, LAYOUT, POINTER = (
    f"cutlass.cute.{n}" for n in ("Tensor", "TensorSSA", "Layout", "Pointer")
)

_KINDS: dict[str, type[Type]] = {TENSOR: Tensor, VECTOR: Vector, LAYOUT: Shaped, POINTER: Pointer}


@cache
def of_class(name: str | None) -> Type:
    """The type of an instance of a class of the library, of which no more is known."""
    if name is None or name == numeric.FLOAT or numeric.is_scalar(name):
        return numeric.scalar(name)
    return _KINDS.get(name, Type)(name)


def refine(made: Staged, **known: Any) -> None:
    made.type = replace(made.type, **known)


def contents_of(value: Value | None) -> Contents:
    return value.type.contents if value and isinstance(value.type, Tensor) else Contents.DATA


def element_name(value: Value) -> str | None:
    element = types.element_of(value.type)
    return element.name if type(element) is External else None


def is_tensor(value: Value | None) -> bool:
    return isinstance(value, Staged) and value.type.name == TENSOR


def tensor(ev: CuteInterpreter, node: ast.AST, operands: list[Value], type: str = TENSOR) -> Staged:
    made = ev.runtime(of_class(type), node, f"a {'pointer' if type == POINTER else 'tensor'}")
    for operand in operands:
        made.sources |= operand.sources
    return made


def element_of(ev: CuteInterpreter, value: Staged) -> Value:
    """The element type, as a value that all views of the tensor share."""
    if known := types.element_of(value.type):
        return known
    owner = ev.symbols.symbol(value, "the tensor")
    text = f"{owner.text if isinstance(owner.text, str) else 'the tensor'}.element_type"
    element = ev.symbols.attribute(owner, "element_type", text)
    element.stage, element.kind, element.nullable = STATIC, "dtype", False
    return element


def view(ev: CuteInterpreter, base: Staged, operands: list[Value], type: str = TENSOR) -> Staged:
    """The same memory under another layout."""
    made = Staged(of_class(type), RUNTIME, base.origin, base.sources, ev.epoch)
    made.storage = base.storage
    refine(made, element=element_of(ev, base))
    if type == TENSOR:
        refine(made, contents=contents_of(base))
    for operand in operands:
        made.sources |= operand.sources
    return made


def layout(ev: CuteInterpreter, shape: Layout, operands: list[Value]) -> Staged:
    made = Staged(Shaped(LAYOUT, shape), UNKNOWN, None, 0, ev.epoch)
    for operand in operands:
        made.sources |= ev.symbols.symbol(operand, "").sources
    return made


def shape_of(value: Value | None) -> Layout:
    """The shape of a tensor or layout, or a shape itself."""
    if isinstance(value, Staged) and not numeric.is_scalar(value.type.name):
        return types.layout_of(value.type)
    if isinstance(value, (Seq, Const, Staged)) or choices.kind_of(value or Value()) == "int":
        return Opaque(count(value), value) if value else ANY_LAYOUT
    return ANY_LAYOUT


def _spelt(shape: Layout) -> Value | None:
    return shape.shape if isinstance(shape, Opaque) else None


def runtime_origin(shape: Layout) -> Origin | None:
    return origin_of(spelt) if (spelt := _spelt(shape)) else None


def size(ev: CuteInterpreter, call: Call) -> Value:
    """`cute.size`: a Python int if the modes that it multiplies are."""
    shape, mode = _spelt(shape_of(call.get(0))), call.get(1, "mode")
    if mode is not None:
        path = mode.items if type(mode) is Seq and not mode.open else [mode]
        for step in path:
            ev.demand(step, call.node_of(mode), LibraryNeed.MODE)
            index = step.value if type(step) is Const else None
            if (
                type(shape) is Seq
                and not shape.open
                and isinstance(index, int)
                and index < len(shape.items)
            ):
                shape = shape.items[index]
            elif not (index == 0 and isinstance(shape, (Const, Staged))):
                shape = None
    stage = stage_of(shape) if shape else UNKNOWN
    if shape and stage == RUNTIME and (origin := origin_of(shape)):
        return Staged(numeric.scalar(numeric.NUMERIC), RUNTIME, origin, shape.sources, ev.epoch)
    if shape and (total := count(shape)) is not None:
        return ev.symbols.const(total)
    return ev.symbols.term("size", call.values, call.node, "int", min(stage, UNKNOWN))


def count(shape: Value) -> int | None:
    if type(shape) is Const:
        return shape.value if type(shape.value) is int else None
    if type(shape) is not Seq or shape.open:
        return None
    total = 1
    for item in shape.items:
        if (factor := count(item)) is None:
            return None
        total *= factor
    return total


def attribute(ev: CuteInterpreter, owner: Staged, name: str, node: ast.AST) -> Value | None:
    if name in ("element_type", "dtype", "value_type"):
        return element_of(ev, owner)
    if name == "shape" and (spelt := _spelt(types.layout_of(owner.type))):
        return spelt
    if name == "layout" and owner.type.name == TENSOR:
        key = (owner, name)
        return ev.dsl.properties.setdefault(key, layout(ev, types.layout_of(owner.type), [owner]))
    if name == "iterator" and owner.type.name == TENSOR and contents_of(owner) is Contents.DATA:
        return view(ev, owner, [], POINTER)
    if name in ("shape", "stride", "layout", "memspace", "type", "leading_dim", "alignment"):
        return ev.symbols.attribute(
            ev.symbols.symbol(owner, getattr(node, "value", node)), name, node
        )
    return None


def _selects(index: Value) -> str | None:
    """`view` if the index leaves a mode open, `element` if it surely does not."""
    if type(index) is Seq:
        kinds = {_selects(item) for item in index.items}
        return "view" if "view" in kinds else None if None in kinds or index.open else "element"
    if type(index) is NoneValue or type(index) is Range or getattr(index, "value", None) is ...:
        return "view"
    if isinstance(index, Staged):
        return "element" if numeric.is_scalar(index.type.name) else None
    return "element" if choices.kind_of(index) == "int" else None


def load(ev: CuteInterpreter, owner: Value, index: Value, node: ast.AST) -> Value | None:
    if not isinstance(owner, Staged) or owner.type.name not in (TENSOR, VECTOR):
        # Only the DSL's own containers take a runtime index.
        if owner.stage != STATIC and stage_of(index) == RUNTIME and _selects(index) != "view":
            containers.lose_track(ev, owner, node)
            return ev.runtime(UNTYPED, node, "loaded at run time")
        if (
            isinstance(owner, Staged)
            and isinstance(owner.type, ThreadCoordinate)
            and type(index) is Const
        ):
            return owner.but(type=UNTYPED)
        if isinstance(owner, Staged):
            containers.lose_track(ev, owner, node)
        return None
    selects = _selects(index)
    if selects == "view":
        return view(ev, owner, [index], owner.type.name)
    if contents_of(owner) is Contents.COORDINATES:
        return None
    if contents_of(owner) is Contents.THREAD_COORDINATES:
        origin = Origin(
            ev.frame.module, node, "a coordinate that depends on the thread", Turn.DECLARED
        )
        return Staged(ThreadCoordinate(), RUNTIME, origin, owner.sources, ev.epoch)
    if selects is None:
        containers.lose_track(ev, owner, node)
        return ev.runtime(UNTYPED, node, "loaded from a tensor")
    held = numeric.scalar(element_name(owner) or numeric.NUMERIC)
    return ev.runtime(held, node, "loaded from a tensor")


def operate(
    ev: CuteInterpreter, operator: str, subject: Staged, operands: list[Value], node: ast.AST
) -> Value | None:
    """An operator on something of the library that is no scalar."""
    if subject.type.name == POINTER and operator in ("Add", "Sub"):
        return view(ev, subject, operands, POINTER)
    if subject.type.name == VECTOR:
        return Staged(of_class(VECTOR), RUNTIME, subject.origin, subject.sources, ev.epoch)
    for operand in operands:
        containers.lose_track(ev, operand, node)
    return None


def call_method(ev: CuteInterpreter, receiver: Value, name: str, call: Call) -> Value | None:
    """Methods whose names tell enough even when the receiver's type is not known."""
    first = call.get(0)
    if name == "get_slice" and first:
        whole_rows = isinstance(receiver.type, Atom) and receiver.type.whole_rows
        share = Atom(per_thread=first.stage == RUNTIME and not whole_rows)
        return Staged(share, UNKNOWN, None, receiver.sources, ev.epoch)
    if (
        isinstance(first, Staged)
        and first.type.name == TENSOR
        and name.startswith(("partition_", "retile"))
    ):
        if name.startswith("partition_shape"):
            return None
        made = view(ev, first, [receiver])
        if contents_of(made) is Contents.COORDINATES:
            if isinstance(receiver.type, Atom) and receiver.type.per_thread:
                refine(made, contents=Contents.THREAD_COORDINATES)
        return made
    if not isinstance(receiver, Staged):
        return None
    if receiver.type.name == TENSOR and name in ("load", "fill"):
        if origin := runtime_origin(types.layout_of(receiver.type)):
            extent = Staged(UNTYPED, RUNTIME, origin, 0, ev.epoch)
            ev.demand(extent, getattr(call.node, "func", call.node), LibraryNeed.WHOLE_TENSOR)
    if receiver.type.name == TENSOR and name == "load":
        made = ev.runtime(of_class(VECTOR), call.node, "loaded from a tensor")
        refine(made, element=element_of(ev, receiver), layout=types.layout_of(receiver.type))
        return made
    if receiver.type.name == TENSOR and name in ("store", "fill"):
        return ev.none(call.node)
    if receiver.type.name == VECTOR and name in ("to", "reshape", "broadcast_to"):
        made = Staged(of_class(VECTOR), RUNTIME, receiver.origin, receiver.sources, ev.epoch)
        refine(made, element=first if name == "to" else types.element_of(receiver.type))
        return made
    if receiver.type.name == VECTOR and name == "reduce":
        whole = getattr(call.get(2, "reduction_profile"), "value", None) == 0
        return Staged(
            numeric.scalar(numeric.NUMERIC if whole else None),
            RUNTIME,
            receiver.origin,
            receiver.sources,
            ev.epoch,
        )
    return None


def as_element(value: Value | None) -> Value | None:
    """An argument that names an element type, if it is one thing in every specialisation."""
    return value if isinstance(value, (External, Sym)) else None
