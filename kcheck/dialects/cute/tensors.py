"""Makes the values that stand for tensors, layouts and pointers, and reads their types."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from math import gcd
from typing import TypeVar

from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine import types
from kcheck.engine.layouts import Layout
from kcheck.engine.types import Atom, Contents, Pointer, Shaped, Space, Tensor, Vector
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    UNKNOWN,
    Choice,
    External,
    NoneValue,
    Origin,
    Staged,
    Sym,
    Type,
    Value,
)

TENSOR, VECTOR, LAYOUT, COMPOSED_LAYOUT, POINTER = (
    f"cutlass.cute.{name}"
    for name in ("Tensor", "TensorSSA", "Layout", "ComposedLayout", "Pointer")
)
ATOMS = frozenset(
    f"cutlass.cute.{name}"
    for name in ("CopyAtom", "TiledCopy", "ThrCopy", "MmaAtom", "TiledMma", "ThrMma")
)
ANY_TENSOR = Tensor(TENSOR)
KINDS: dict[str, type[Type]] = {
    TENSOR: Tensor,
    VECTOR: Vector,
    LAYOUT: Shaped,
    COMPOSED_LAYOUT: Shaped,
    POINTER: Pointer,
    **dict.fromkeys(ATOMS, Atom),
}
_Shaped = TypeVar("_Shaped", bound=Shaped)


@dataclass(frozen=True, slots=True)
class StructField(Type):
    """A field of a struct in shared memory."""

    element: Value | None = None
    """If the field is an array."""

    @property
    def start(self) -> Pointer:
        return Pointer(POINTER, self.element, Space.SHARED, None, False, bool(self.element))

    def role(self) -> object:
        return self.element


@cache
def of_class(name: str | None) -> Type:
    """The type of an instance of a class of the library, of which no more is known."""
    if name is None or name == numeric.FLOAT or numeric.is_scalar(name):
        return numeric.scalar(name)
    return KINDS.get(name, Type)(name)


def is_tensor(value: Value | None) -> bool:
    return value is not None and value.type.name == TENSOR


def type_of(value: Value) -> Type:
    """Of a choice, what holds wherever it is not None."""
    if type(value) is not Choice:
        return value.type
    present = [arm for _, arm in value.arms if type(arm) is not NoneValue]
    return types.join_all(present or [value])


def as_element(value: Value | None) -> Value | None:
    """An argument that names an element type."""
    return value if isinstance(value, (External, Sym, Choice)) else None


def element_name(value: Value) -> str | None:
    element = types.element_of(value.type)
    return element.name if type(element) is External and numeric.is_dtype(element.name) else None


def element_width(element: Value | None) -> int | None:
    """In bits, for the types whose elements fill whole bytes."""
    return numeric.whole_width(element.name) if type(element) is External else None


def element_of(ev: CuteInterpreter, value: Value) -> Value:
    """The element type, as a value that all views of the tensor share."""
    if known := types.element_of(type_of(value)):
        return known
    owner = ev.symbols.symbol(value, "the tensor")
    text = f"{owner.text if isinstance(owner.text, str) else 'the tensor'}.element_type"
    element = ev.symbols.attribute(owner, "element_type", text)
    element.stage, element.kind, element.nullable = STATIC, "dtype", False
    return element


def with_layout(ev: CuteInterpreter, held: _Shaped, layout: Layout, node: ast.AST) -> _Shaped:
    """A type whose layout is made at `node`."""
    place = Origin(ev.frame.module, node, "")
    return replace(held, layout=layout, shaped_at=place, shaped_under=ev.frame.unsplit_pc or ev.pc)


def _sources(operands: Iterable[Value]) -> int:
    found = 0
    for operand in operands:
        found |= operand.sources
    return found


def fresh(ev: CuteInterpreter, held: Type, node: ast.AST, operands: Iterable[Value]) -> Staged:
    """A tensor, a pointer or a vector whose history begins at `node`."""
    made = ev.runtime(held, node, f"a {'pointer' if isinstance(held, Pointer) else 'tensor'}")
    made.sources = _sources(operands)
    return made


def view(ev: CuteInterpreter, base: Value, held: Type, node: ast.AST, *operands: Value) -> Staged:
    """The memory or the elements of `base`, under another type."""
    if not isinstance(base, Staged) or base.stage != RUNTIME:
        return fresh(ev, held, node, (base, *operands))
    made = Staged(held, RUNTIME, base.origin, base.sources | _sources(operands), ev.epoch)
    made.storage = base.storage
    return made


def viewed(ev: CuteInterpreter, base: Value) -> Tensor:
    """The type of a tensor that an operation has accepted as one."""
    held = base.type if isinstance(base.type, Tensor) else ANY_TENSOR
    if held.certain and held.element:
        return held
    layout = types.layout_of(base.type)
    return replace(held, layout=layout, element=element_of(ev, base), certain=True)


def reshaped(
    ev: CuteInterpreter, base: Value, layout: Layout, node: ast.AST, *operands: Value
) -> Staged:
    """A tensor, a layout or a vector like `base`, with another layout."""
    held = base.type if isinstance(base.type, Shaped) else Shaped()
    if isinstance(held, (Tensor, Vector)):
        held = held if held.element else replace(held, element=element_of(ev, base))
        return view(ev, base, with_layout(ev, held, layout, node), node, *operands)
    return layout_value(ev, with_layout(ev, held, layout, node), (base, *operands))


def layout_value(ev: CuteInterpreter, held: Shaped, operands: Iterable[Value]) -> Staged:
    sources = _sources(ev.symbols.symbol(operand, "") for operand in operands)
    return Staged(held, UNKNOWN, None, sources, ev.epoch)


def new_layout(
    ev: CuteInterpreter, layout: Layout, node: ast.AST, operands: Iterable[Value]
) -> Staged:
    held = Shaped(LAYOUT, composed=False, certain=True)
    return layout_value(ev, with_layout(ev, held, layout, node), operands)


def contents_of(value: Value) -> Contents:
    held = type_of(value)
    return held.contents if isinstance(held, Tensor) else Contents.DATA


def alignment_after(held: Tensor | Pointer, divisor: int) -> int | None:
    """Once the address has moved by a multiple of `divisor` elements; 0 if that is not known."""
    width = element_width(held.element)
    is_checked = held.alignment is not None or held.space not in (None, Space.REGISTER)
    if not divisor or not width or not is_checked:
        return held.alignment
    step = abs(divisor) * width // 8
    return gcd(held.alignment or 0, step & -step)
