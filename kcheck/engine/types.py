"""The types of a DSL's values, and their join.

A type is frozen, and says only what holds in every specialisation that has the value. The
default of each field means "not known".
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import reduce
from typing import Any

from kcheck.engine import layouts
from kcheck.engine.layouts import ANY_LAYOUT, Layout
from kcheck.engine.values import UNTYPED, External, Origin, Type, Value
from kcheck.logic.bdd import Cond
from kcheck.logic.tags import Tag


class Space(Tag):
    """Where memory lies."""

    GLOBAL = "global"
    SHARED = "shared"
    REGISTER = "register"
    TENSOR = "tensor"
    """The memory of Blackwell's tensor cores."""
    GENERIC = "generic"
    """Any of them, behind an address that does not say which."""


@dataclass(frozen=True, slots=True)
class Scalar(Type):
    """A number. Its `name` is a data type, or a family of them."""


@dataclass(frozen=True, slots=True)
class Shaped(Type):
    """Something with a layout. Used as it is, it is a layout itself."""

    layout: Layout = ANY_LAYOUT
    composed: bool | None = None
    """A function, such as a swizzle, is applied to the offsets that `layout` gives."""
    shaped_at: Origin | None = field(default=None, compare=False)
    """The operation that made the layout."""
    shaped_under: Cond | None = field(default=None, compare=False)
    """The path condition there."""
    certain: bool = False
    """More than an annotation says that it is of this class."""


@dataclass(frozen=True, slots=True)
class Shape(Type):
    """That of a symbol which stands for a shape: an integer, or a tuple of shapes."""

    layout: Layout = ANY_LAYOUT


@dataclass(frozen=True, slots=True)
class Vector(Shaped):
    """Many elements held as one immutable value, such as the result of loading a tensor."""

    element: Value | None = None
    """The data type as the program sees it: an `External`, a symbol, or a choice of them."""


class Contents(Tag):
    DATA = "data"
    COORDINATES = "coordinates"
    """No memory: each element is computed from its place."""
    THREAD_COORDINATES = "thread coordinates"
    """One thread's share of such a tensor, so that its elements are runtime values."""


@dataclass(frozen=True, slots=True)
class Tensor(Shaped):
    """A view of memory."""

    element: Value | None = None
    space: Space | None = None
    alignment: int | None = None
    """In bytes. The compiler can prove no more than this of the first element's address."""
    contents: Contents = Contents.DATA
    swizzled: bool | None = None
    """Its addresses are permuted, whatever its layout is."""

    def role(self) -> object:
        return self.contents


@dataclass(frozen=True, slots=True)
class ThreadCoordinate(Type):
    """An element of `THREAD_COORDINATES`: an integer, or a tuple of them."""


@dataclass(frozen=True, slots=True)
class Pointer(Type):
    element: Value | None = None
    space: Space | None = None
    alignment: int | None = None
    swizzled: bool | None = None
    certain: bool = False
    """All as for a tensor."""


@dataclass(frozen=True, slots=True)
class Atom(Type):
    """A copy or matrix instruction: alone, tiled over threads, or one thread's share of that."""

    instruction: str | None = None
    """The dotted name of the instruction's class."""
    elements: tuple[Value | None, ...] = ()
    """The data type of each operand: one for a copy; A, B and C for a matrix instruction."""
    bits: int | None = None
    """How much a copy is told to move at once, or 0 if it is not told."""
    extents: tuple[int | None, ...] = ()
    """M, N and K of a matrix instruction."""
    tile: tuple[int | None, ...] = ()
    """The extents that all its threads cover in one step."""
    values: Layout = ANY_LAYOUT
    """The part of a copy's tile that one thread holds."""
    source: Space | None = None
    """Where a matrix instruction reads A."""
    per_thread: bool = False
    """It is the share of a thread that is chosen at run time."""
    whole_rows: bool = False
    """Each thread holds whole rows, so that its columns do not depend on the thread."""
    made_at: Origin | None = field(default=None, compare=False)

    def role(self) -> object:
        return self.per_thread, self.whole_rows


def alike(a: Type, b: Type) -> bool:
    """Whether their join keeps all that tells one kind of value from another.

    Values whose types are not alike stay apart, each under the condition that gives it.
    """
    if a is b:
        return True
    if type(a) is not type(b) or a.name != b.name or a.role() != b.role():
        return False
    if isinstance(a, Shaped) and isinstance(b, Shaped):
        ranks = layouts.rank(a.layout), layouts.rank(b.layout)
        return None in ranks or ranks[0] == ranks[1]
    return True


def join(a: Type, b: Type) -> Type:
    """The type of a value that has either."""
    if a is b or a == b:
        return a
    if type(a) is not type(b) or a.name != b.name:
        return UNTYPED
    changes: dict[str, Any] = {}
    for each in fields(a):
        left, right = getattr(a, each.name), getattr(b, each.name)
        if each.compare and left != right:
            is_layout = isinstance(left, Layout)
            changes[each.name] = layouts.join(left, right) if is_layout else each.default
    return replace(a, **changes)


def join_all(values: Iterable[Value]) -> Type:
    """The type of any one of some values, of which there is at least one."""
    return reduce(join, (value.type for value in values))


def outline(held: Type) -> Type:
    """Its class and role, and an element type and a space that the program names outright."""
    if isinstance(held, Atom):
        return Atom(held.name, per_thread=held.per_thread, whole_rows=held.whole_rows)
    element = named if type(named := element_of(held)) is External else None
    if isinstance(held, Tensor):
        return Tensor(
            held.name,
            element=element,
            space=held.space,
            contents=held.contents,
            certain=held.certain,
        )
    if isinstance(held, Pointer):
        return Pointer(held.name, element, held.space, certain=held.certain)
    if isinstance(held, Vector):
        return Vector(held.name, element=element, certain=held.certain)
    return Shaped(held.name) if isinstance(held, Shaped) else held


def without_symbols(held: Type) -> Type:
    """What holds of another result of the same computation, whose runtime values are others."""
    if isinstance(held, Shaped):
        return replace(held, layout=layouts.without_symbols(held.layout))
    return held


def element_of(held: Type) -> Value | None:
    return held.element if isinstance(held, (Tensor, Vector, Pointer)) else None


def layout_of(held: Type) -> Layout:
    return held.layout if isinstance(held, Shaped) else ANY_LAYOUT
