"""Layouts of which any part may be unknown.

A layout is a tree of modes, as in CuTe. Each leaf has an extent and a stride. An array of rank
`n` is a tree of depth one: `flat(extents)`. A profile is of use without any number in it, so a
number, the inside of a mode, and the modes at the end of a tuple can each be left open.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Final, TypeAlias

from kcheck.engine.values import Origin, Value


@dataclass(frozen=True, slots=True)
class Dynamic:
    """A number that exists only at run time, and that no value of the program holds yet."""

    origin: Origin | None = None


Number: TypeAlias = int | Value | Dynamic | None
"""An extent or a stride: the number, a value of the program that equals it, or None if unknown."""


@dataclass(frozen=True, slots=True)
class Leaf:
    """A mode whose shape is one integer."""

    extent: Number = None
    stride: Number = None
    """In elements. It means nothing where the extent is 1."""


@dataclass(frozen=True, slots=True)
class Modes:
    """A tuple of modes."""

    items: tuple[Layout, ...]
    open: bool = False
    """More modes may follow."""


@dataclass(frozen=True, slots=True)
class Opaque:
    """A mode that may be a leaf or a tuple."""

    size: int | Dynamic | None = None
    """A number does not say that the compiler holds it as a static one."""
    shape: Value | None = None
    """The value of the program that is its shape."""


Layout: TypeAlias = Leaf | Modes | Opaque

ANY_LAYOUT: Final[Layout] = Opaque()


def flat(extents: Iterable[Number]) -> Modes:
    return Modes(tuple(Leaf(extent) for extent in extents))


def of_rank(count: int, open: bool = False) -> Modes:
    return Modes((ANY_LAYOUT,) * count, open)


def top_modes(layout: Layout) -> Modes:
    """The outermost modes. A leaf is its own only mode."""
    if isinstance(layout, Modes):
        return layout
    return Modes((layout,)) if isinstance(layout, Leaf) else of_rank(1, open=True)


def first_mode(layout: Layout) -> Layout:
    return next(iter(top_modes(layout).items), ANY_LAYOUT)


def rank(layout: Layout) -> int | None:
    if isinstance(layout, Modes):
        return None if layout.open else len(layout.items)
    return 1 if isinstance(layout, Leaf) else None


def leaves(layout: Layout) -> Iterator[Leaf | Opaque]:
    """From left to right. One `Opaque` stands for the open end of a tuple."""
    if not isinstance(layout, Modes):
        yield layout
        return
    for mode in layout.items:
        yield from leaves(mode)
    if layout.open:
        yield Opaque()


def size(layout: Layout) -> int | None:
    """The number of coordinates."""
    if isinstance(layout, Modes):
        total = 1
        for mode in layout.items:
            if (factor := size(mode)) is None:
                return None
            total *= factor
        return None if layout.open else total
    count = layout.extent if isinstance(layout, Leaf) else layout.size
    return count if isinstance(count, int) else None


def join(a: Layout, b: Layout) -> Layout:
    """What is true of both."""
    if a is b or a == b:
        return a
    if isinstance(a, Leaf) and isinstance(b, Leaf):
        return Leaf(
            a.extent if a.extent == b.extent else None, a.stride if a.stride == b.stride else None
        )
    if isinstance(a, Modes) and isinstance(b, Modes):
        items = tuple(join(x, y) for x, y in zip(a.items, b.items, strict=False))
        return Modes(items, a.open or b.open or len(a.items) != len(b.items))
    return Opaque(size(a)) if size(a) == size(b) else ANY_LAYOUT


def without_symbols(layout: Layout) -> Layout:
    """The profile and the plain numbers, which hold whatever values the program has."""
    if isinstance(layout, Modes):
        return Modes(tuple(without_symbols(mode) for mode in layout.items), layout.open)
    if isinstance(layout, Leaf):
        return Leaf(size(layout), layout.stride if isinstance(layout.stride, int) else None)
    return Opaque(size(layout))
