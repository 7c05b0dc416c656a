"""Tensors, layouts and pointers: what is known of their shapes, elements and views."""

from __future__ import annotations

import ast

from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.facts import LibraryNeed
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.arguments import Call
from kcheck.engine.python import choices, containers
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    UNKNOWN,
    Const,
    External,
    NoneValue,
    Origin,
    Range,
    Seq,
    Staged,
    Sym,
    Turn,
    Value,
    origin_of,
    stage_of,
)

TENSOR, VECTOR, LAYOUT, POINTER = (
    f"cutlass.cute.{n}" for n in ("Tensor", "TensorSSA", "Layout", "Pointer")
)

# The `detail` of a tensor that holds coordinates instead of data, and of one thread's share of it.
COORDINATES, THREAD_COORDINATES = "coordinates", "thread coordinates"
PER_THREAD = "per thread"
# The `detail` of a copy that gives each thread whole rows, so that its columns may be static.
BY_ROWS = "by rows"


def is_tensor(value: Value | None) -> bool:
    return isinstance(value, Staged) and value.type == TENSOR


def tensor(ev: CuteInterpreter, node: ast.AST, operands: list[Value], type: str = TENSOR) -> Staged:
    made = ev.runtime(type, node, f"a {'pointer' if type == POINTER else 'tensor'}")
    for operand in operands:
        made.sources |= operand.sources
    return made


def element_of(ev: CuteInterpreter, value: Staged) -> Value:
    """The element type, as a value that all views of the tensor share."""
    if value.element is None:
        owner = ev.symbols.symbol(value, "the tensor")
        value.element = ev.symbols.attribute(
            owner,
            "element_type",
            f"{owner.text if isinstance(owner.text, str) else 'the tensor'}.element_type",
        )
        value.element.stage, value.element.kind, value.element.nullable = STATIC, "dtype", False
    return value.element


def view(ev: CuteInterpreter, base: Staged, operands: list[Value], type: str = TENSOR) -> Staged:
    """The same memory under another layout."""
    made = Staged(type, RUNTIME, base.origin, base.sources, ev.epoch)
    made.element, made.storage, made.detail = element_of(ev, base), base.storage, base.detail
    for operand in operands:
        made.sources |= operand.sources
    return made


def layout(ev: CuteInterpreter, shape: Value | None, operands: list[Value]) -> Staged:
    made = Staged(LAYOUT, UNKNOWN, None, 0, ev.epoch)
    made.shape = shape
    for operand in operands:
        made.sources |= ev.symbols.symbol(operand, "").sources
    return made


def shape_of(value: Value | None) -> Value | None:
    """The shape of a tensor or layout, or a shape itself."""
    if isinstance(value, Staged) and not numeric.is_scalar(value.type):
        return value.shape
    return (
        value
        if isinstance(value, (Seq, Const, Staged)) or choices.kind_of(value or Value()) == "int"
        else None
    )


def size(ev: CuteInterpreter, call: Call) -> Value:
    """`cute.size`: a Python int if the modes that it multiplies are."""
    shape, mode = shape_of(call.get(0)), call.get(1, "mode")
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
        return Staged(numeric.NUMERIC, RUNTIME, origin, shape.sources, ev.epoch)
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
    if name == "shape" and owner.shape is not None:
        return owner.shape
    if name == "layout" and owner.type == TENSOR:
        key = (owner, name)
        return ev.dsl.properties.setdefault(key, layout(ev, owner.shape, [owner]))
    if name == "iterator" and owner.type == TENSOR and not owner.detail:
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
        return "element" if numeric.is_scalar(index.type) else None
    return "element" if choices.kind_of(index) == "int" else None


def load(ev: CuteInterpreter, owner: Value, index: Value, node: ast.AST) -> Value | None:
    if not isinstance(owner, Staged) or owner.type not in (TENSOR, VECTOR):
        # Only the DSL's own containers take a runtime index.
        if owner.stage != STATIC and stage_of(index) == RUNTIME and _selects(index) != "view":
            containers.lose_track(ev, owner, node)
            return ev.runtime(None, node, "loaded at run time")
        if (
            isinstance(owner, Staged)
            and owner.detail == THREAD_COORDINATES
            and type(index) is Const
        ):
            return owner.but(detail=None, type=None)
        if isinstance(owner, Staged):
            containers.lose_track(ev, owner, node)
        return None
    selects = _selects(index)
    if selects == "view":
        return view(ev, owner, [index], owner.type)
    if owner.detail == COORDINATES:
        return None
    if owner.detail == THREAD_COORDINATES:
        origin = Origin(
            ev.frame.module, node, "a coordinate that depends on the thread", Turn.DECLARED
        )
        made = Staged(None, RUNTIME, origin, owner.sources, ev.epoch)
        made.detail = THREAD_COORDINATES
        return made
    if selects is None:
        containers.lose_track(ev, owner, node)
        return ev.runtime(None, node, "loaded from a tensor")
    for listener in ev.listeners:
        listener.loaded(owner, index, node)
    element = owner.element
    return ev.runtime(
        element.name if type(element) is External else numeric.NUMERIC, node, "loaded from a tensor"
    )


def operate(
    ev: CuteInterpreter, operator: str, subject: Staged, operands: list[Value], node: ast.AST
) -> Value | None:
    """An operator on something of the library that is no scalar."""
    if subject.type == POINTER and operator in ("Add", "Sub"):
        return view(ev, subject, operands, POINTER)
    if subject.type == VECTOR:
        return Staged(VECTOR, RUNTIME, subject.origin, subject.sources, ev.epoch)
    for operand in operands:
        containers.lose_track(ev, operand, node)
    return None


def call_method(ev: CuteInterpreter, receiver: Value, name: str, call: Call) -> Value | None:
    """Methods whose names tell enough even when the receiver's type is not known."""
    first = call.get(0)
    if name == "get_slice" and first:
        made = Staged(None, UNKNOWN, None, receiver.sources, ev.epoch)
        if first.stage == RUNTIME and getattr(receiver, "detail", None) != BY_ROWS:
            made.detail = PER_THREAD
        return made
    if (
        isinstance(first, Staged)
        and first.type == TENSOR
        and name.startswith(("partition_", "retile"))
    ):
        if name.startswith("partition_shape"):
            return None
        made = view(ev, first, [receiver])
        if made.detail == COORDINATES and getattr(receiver, "detail", None) == PER_THREAD:
            made.detail = THREAD_COORDINATES
        return made
    if not isinstance(receiver, Staged):
        return None
    if receiver.type == TENSOR and name in ("load", "fill") and receiver.shape:
        if origin := origin_of(receiver.shape):
            extent = Staged(None, RUNTIME, origin, 0, ev.epoch)
            ev.demand(extent, getattr(call.node, "func", call.node), LibraryNeed.WHOLE_TENSOR)
    if receiver.type == TENSOR and name == "load":
        made = ev.runtime(VECTOR, call.node, "loaded from a tensor")
        made.element, made.shape = element_of(ev, receiver), receiver.shape
        return made
    if receiver.type == TENSOR and name in ("store", "fill"):
        return ev.none(call.node)
    if receiver.type == VECTOR and name in ("to", "reshape", "broadcast_to"):
        made = Staged(VECTOR, RUNTIME, receiver.origin, receiver.sources, ev.epoch)
        made.element = first if name == "to" else receiver.element
        return made
    if receiver.type == VECTOR and name == "reduce":
        whole = getattr(call.get(2, "reduction_profile"), "value", None) == 0
        return Staged(
            numeric.NUMERIC if whole else None, RUNTIME, receiver.origin, receiver.sources, ev.epoch
        )
    return None


def as_element(value: Value | None) -> Value | None:
    """An argument that names an element type, if it is one thing in every specialisation."""
    return value if isinstance(value, (External, Sym)) else None
