"""How two values differ in type, where the compiler needs them to agree."""

from __future__ import annotations

from typing import NamedTuple

from kcheck.dialects.cute import algebra, numeric, tensors
from kcheck.dialects.cute.regions.carrying import MAX_DEPTH, Treatment, carried_fields, treatment
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine import layouts, types
from kcheck.engine.closures import Instance
from kcheck.engine.types import Shaped
from kcheck.engine.values import (
    LIST,
    RUNTIME,
    TUPLE,
    Const,
    Map,
    NoneValue,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.bdd import TRUE
from kcheck.rules.layouts import layout_text


class Difference(NamedTuple):
    before: str
    after: str
    path: str = ""
    after_type: str | None = None
    starts_as_none: bool = False
    is_list: bool = False


def describe(value: Value) -> str | None:
    """The type of a value that is surely not None, for a message."""
    if type(value) is Seq and value.kind in (TUPLE, LIST):
        return f"a {value.kind}" + ("" if value.open else f" of {len(value.items)}")
    if type(value) is Instance:
        return f"`{value.cls.node.name}`"
    if (name := numeric.type_of(value)) == numeric.FLOAT:
        return "a floating-point value"
    if name and name != numeric.NUMERIC:
        return f"`{numeric.short(name)}`"
    if isinstance(value, Staged):
        return "a runtime value" if value.stage == RUNTIME else "a value"
    if type(value) is Map:
        return "a dictionary"
    return (
        "a value" if type(value) is Const or (type(value) is Sym and not value.nullable) else None
    )


def difference(
    ev: CuteInterpreter, before: Value, after: Value, depth: int = 0
) -> Difference | None:
    """How two values, neither a choice, surely differ in type or structure."""
    if before is after:
        return None
    if NoneValue in (type(before), type(after)):
        other = after if type(before) is NoneValue else before
        if (
            (other.declared_input and other.declared_input.free)
            or ev.symbols.tested_for_none(other)
            or not (text := describe(other))
        ):
            return None
        return (
            Difference("None", text, "", numeric.type_of(other), starts_as_none=True)
            if other is after
            else Difference(text, "None")
        )
    a, b = numeric.type_of(before), numeric.type_of(after)
    members: list[tuple[str, Value, Value]] = []
    differ = numeric.surely_differ(a, b)
    if type(before) is Seq and type(after) is Seq:
        differ = {before.kind, after.kind} == {TUPLE, LIST}
        if not before.open and not after.open:
            differ |= len(before.items) != len(after.items)
            members = [
                (f"[{i}]", x, y)
                for i, (x, y) in enumerate(zip(before.items, after.items, strict=False))
            ]
    elif type(before) is Map and type(after) is Map and not before.open and not after.open:
        if before.items.keys() != after.items.keys():
            return Difference("a dictionary", "a dictionary with other keys")
        members = [
            (f"[{getattr(k, 'value', '...')!r}]", v, after.items[k])
            for k, v in before.items.items()
        ]
    elif type(before) is Instance and type(after) is Instance:
        families = _family(ev, before, a), _family(ev, after, b)
        differ = None not in families and families[0] != families[1]
        if before.cls is after.cls and treatment(ev, before) in (
            Treatment.FIELDS,
            Treatment.FROZEN,
        ):
            members = [
                (f".{n}", v, after.fields[n])
                for n, v in carried_fields(ev, before)
                if n in after.fields
            ]
    elif (
        isinstance(before, Staged)
        and isinstance(after, Staged)
        and _are_shaped_alike(before, after)
    ):
        return _difference_in_layout(before, after)
    elif not (before.declared_input or after.declared_input):
        families = _family(ev, before, a), _family(ev, after, b)
        differ |= None not in families and families[0] != families[1]
    if differ:
        is_list = type(after) is Seq and after.kind is LIST
        return Difference(
            describe(before) or "a value", describe(after) or "another", "", b, is_list=is_list
        )
    for path, x, y in members if depth < MAX_DEPTH else ():
        if y.lazy or x.lazy:
            (when_x, x), (when_y, y) = ev.arms(x)[0], ev.arms(y)[0]
            if when_x != TRUE or when_y != TRUE or x.lazy or y.lazy:
                continue
        if found := difference(ev, x, y, depth + 1):
            return found._replace(path=path + found.path)
    return None


def _are_shaped_alike(before: Value, after: Value) -> bool:
    return isinstance(before.type, Shaped) and type(before.type) is type(after.type)


def _difference_in_layout(before: Staged, after: Staged) -> Difference | None:
    """A layout, and all its static numbers, are part of the type."""
    if before.type.name is None or before.type.name != after.type.name:
        return None
    noun = {tensors.TENSOR: "a tensor", tensors.VECTOR: "a `TensorSSA`"}.get(before.type.name)
    shapes = [types.layout_of(value.type) for value in (before, after)]
    sizes = [layouts.size(shape) for shape in shapes]
    if noun and None not in sizes and sizes[0] != sizes[1]:
        return Difference(f"{noun} of size {sizes[0]}", f"{noun} of size {sizes[1]}")
    elements = [tensors.element_name(value) for value in (before, after)]
    if noun and numeric.surely_differ(*elements):
        first, second = (f"{noun} of `{numeric.short(name or '')}`" for name in elements)
        return Difference(first, second)
    if before.type.name != tensors.VECTOR and algebra.surely_differ(*shapes):
        prefix = f"{noun} with the layout" if noun else "the layout"
        first, second = (f"{prefix} `{layout_text(shape)}`" for shape in shapes)
        return Difference(first, second)
    return None


def _family(ev: CuteInterpreter, value: Value, name: str | None) -> object:
    """Something that is equal for all values that a region could take for one another."""
    if type(value) is Instance:
        return (
            value.cls.node
            if not value.stands_for and treatment(ev, value) in (Treatment.FIELDS, Treatment.FROZEN)
            else None
        )
    if type(value) is Map:
        return "mapping"
    if type(value) is Seq:
        return "sequence"
    if name in ("cutlass.cute.Tensor", "cutlass.cute.TensorSSA"):
        return name
    return "scalar" if name and numeric.is_dtype(name) else None
