"""The types of a DSL's values, and their join.

A type is frozen, and says only what holds in every specialisation that has the value. The
default of each field means "not known".
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from enum import Enum
from typing import TYPE_CHECKING, Any, Final

from kcheck.engine import layouts
from kcheck.engine.layouts import ANY_LAYOUT, Layout

if TYPE_CHECKING:
    from kcheck.engine.values import Origin, Value


class Space(Enum):
    """Where memory lies."""

    GLOBAL = "global"
    SHARED = "shared"
    REGISTER = "register"
    TENSOR = "tensor"
    """The memory of Blackwell's tensor cores."""
    GENERIC = "generic"
    """Any of them, behind an address that does not say which."""


@dataclass(frozen=True, slots=True)
class Type:
    """An object of the DSL's library. The subclasses know more than its class."""

    name: str | None = None
    """The dotted name of its class."""

    def role(self) -> object:
        """What values must have in common, besides their class, to be treated as one."""
        return None


UNTYPED: Final = Type()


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


@dataclass(frozen=True, slots=True)
class Vector(Shaped):
    """Many elements held as one immutable value, such as the result of loading a tensor."""

    element: Value | None = None
    """The data type as the program sees it: an `External`, a symbol, or a choice of them."""


class Contents(Enum):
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

    def role(self) -> object:
        return self.contents


@dataclass(frozen=True, slots=True)
class Pointer(Type):
    element: Value | None = None
    space: Space | None = None
    alignment: int | None = None
    """As for a tensor."""


@dataclass(frozen=True, slots=True)
class Atom(Type):
    """A copy or matrix instruction: alone, tiled over threads, or one thread's share of that."""

    instruction: str | None = None
    """The dotted name of the instruction's class."""
    elements: tuple[Value | None, ...] = ()
    """The data type of each operand: one for a copy; A, B and C for a matrix instruction."""
    bits: int | None = None
    """How much a copy is told to move at once."""
    extents: tuple[int | None, ...] = ()
    """M, N and K of a matrix instruction."""
    tile: tuple[int | None, ...] = ()
    """The extents that all its threads cover in one step."""
    values: Layout = ANY_LAYOUT
    """The part of a copy's tile that one thread holds."""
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


def element_of(held: Type) -> Value | None:
    return held.element if isinstance(held, (Tensor, Vector, Pointer)) else None


def layout_of(held: Type) -> Layout:
    return held.layout if isinstance(held, Shaped) else ANY_LAYOUT
