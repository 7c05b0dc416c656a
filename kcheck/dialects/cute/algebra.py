"""CuTe's layout algebra, over layouts that are known only in part.

Each operation gives what the compiler's result must be whatever the unknown parts are, and raises
`Misfit` only if the compiler rejects it whatever they are. Ranks follow from coordinates and
tilers alone, so they are often known when nothing is known of the operand.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import zip_longest
from math import gcd
from typing import TypeAlias

from kcheck.engine.layouts import (
    ANY_LAYOUT,
    Dynamic,
    Layout,
    Leaf,
    Modes,
    Number,
    Opaque,
    leaves,
    of_rank,
    size,
    top_modes,
)
from kcheck.engine.values import RUNTIME, Value, origin_of


class Mark(Enum):
    KEEP = "None"
    """The whole mode stays."""
    UNSURE = "?"
    """An index, None, or a tuple of them."""


@dataclass(frozen=True, slots=True)
class Index:
    number: int | None = None
    divisor: int | None = None
    """If the number is a runtime one: all that the compiler knows to divide it."""


Coordinate: TypeAlias = "Index | Mark | tuple[Coordinate, ...]"
Tiler: TypeAlias = "Layout | Mark | tuple[Tiler, ...]"
"""A layout applies to a mode as a whole, and a tuple to each of its first modes."""


class Misfit(Exception):
    """A tuple, or the number of a mode, does not fit the modes that it is applied to."""

    def __init__(self, layout: Layout, given: int, path: tuple[int, ...] = ()) -> None:
        self.layout = layout
        self.given = given
        """The length of the tuple, or the least rank that has the mode."""
        self.path = path
        """The place of `layout` within the operand."""


def as_dynamic(number: Number) -> Dynamic | None:
    if isinstance(number, Value):
        return Dynamic(origin_of(number)) if number.stage == RUNTIME else None
    return number if isinstance(number, Dynamic) else None


def dynamic_extent(layout: Layout) -> Dynamic | None:
    """The first extent that surely is a runtime value."""
    for leaf in leaves(layout):
        if found := as_dynamic(leaf.extent if isinstance(leaf, Leaf) else leaf.size):
            return found
    return None


def times(a: Number, b: Number) -> Number:
    if isinstance(a, int) and isinstance(b, int):
        return a * b
    if a == 1 or b == 1:
        return b if a == 1 else a
    return None if 0 in (a, b) else as_dynamic(a) or as_dynamic(b)


def ceil_div(a: Number, b: Number) -> Number:
    if isinstance(a, int) and isinstance(b, int):
        return -(-a // b) if b > 0 else None
    if b == 1:
        return a
    return None if a == 1 else as_dynamic(a) or as_dynamic(b)


def total(layout: Layout) -> int | Dynamic | None:
    return size(layout) or dynamic_extent(layout)


def without_strides(layout: Layout) -> Layout:
    if isinstance(layout, Modes):
        return Modes(tuple(without_strides(mode) for mode in layout.items), layout.open)
    return Leaf(layout.extent) if isinstance(layout, Leaf) else layout


def blurred(layout: Layout) -> Layout:
    """As many modes, of which nothing is known."""
    if isinstance(layout, Modes):
        return of_rank(len(layout.items), layout.open)
    return ANY_LAYOUT


def compact(shape: Layout, stride: Number = 1) -> Layout:
    """Column-major: the leftmost leaf has `stride`, and each next one follows without a gap."""
    if isinstance(shape, Leaf):
        return Leaf(shape.extent, stride)
    if isinstance(shape, Opaque):
        return shape
    items = []
    for mode in shape.items:
        items.append(compact(mode, stride))
        stride = times(stride, mode.extent if isinstance(mode, Leaf) else total(mode))
    return Modes(tuple(items), shape.open)


def ordered(shape: Modes, order: Sequence[int]) -> Layout:
    """Compact, with the modes in the given order from the fastest."""
    items = []
    for mode, place in zip(shape.items, order, strict=True):
        faster = [m for m, other in zip(shape.items, order, strict=True) if other < place]
        items.append(compact(mode, total(Modes(tuple(faster)))))
    return Modes(tuple(items))


def with_strides(shape: Layout, strides: Layout) -> Layout:
    """`strides` has its numbers as extents."""
    if isinstance(strides, Opaque):
        return shape
    if isinstance(strides, Leaf):
        if isinstance(shape, Modes):
            raise Misfit(shape, 0)
        return Leaf(shape.extent if isinstance(shape, Leaf) else shape.shape, strides.extent)
    if strides.open:
        return shape
    pairs = zip(exactly(shape, len(strides.items)), strides.items, strict=True)
    return Modes(tuple(with_strides(mode, stride) for mode, stride in pairs))


def exactly(layout: Layout, count: int, path: tuple[int, ...] = ()) -> tuple[Layout, ...]:
    """The modes of a layout that has to be a tuple of `count`."""
    if isinstance(layout, Opaque):
        return (ANY_LAYOUT,) * count
    if isinstance(layout, Modes):
        missing = count - len(layout.items)
        if missing == 0 or (missing > 0 and layout.open):
            return layout.items + (ANY_LAYOUT,) * missing
    raise Misfit(layout, count, path)


def at_least(layout: Layout, count: int) -> Modes:
    """The modes of a layout that has to have `count` or more."""
    modes = top_modes(layout)
    missing = count - len(modes.items)
    if missing <= 0:
        return modes
    if not modes.open:
        raise Misfit(layout, count)
    return Modes(modes.items + (ANY_LAYOUT,) * missing, True)


def mode_at(layout: Layout, path: Sequence[int]) -> Layout:
    for depth, index in enumerate(path):
        try:
            layout = at_least(layout, index + 1).items[index]
        except Misfit:
            raise Misfit(layout, index + 1, tuple(path[:depth])) from None
    return layout


def keeps_a_mode(coordinate: Coordinate) -> bool | None:
    """Whether it takes a slice rather than an element. None if that is not known."""
    if isinstance(coordinate, tuple):
        answers = {keeps_a_mode(part) for part in coordinate}
        return True if True in answers else None if None in answers else False
    return None if coordinate is Mark.UNSURE else coordinate is Mark.KEEP


def sliced(layout: Layout, coordinate: Coordinate) -> Layout:
    """The modes that a coordinate keeps."""
    if coordinate is Mark.KEEP:
        return layout
    kept: list[Layout | None] = []
    _keep(layout, coordinate, (), kept)
    if None not in kept:
        return Modes(tuple(mode for mode in kept if mode))
    if not isinstance(coordinate, tuple):
        return ANY_LAYOUT
    sure = kept.index(None)  # the modes after it are there, but at places that are not known
    return Modes(tuple(m if i < sure else ANY_LAYOUT for i, m in enumerate(kept) if m), True)


def _keep(
    layout: Layout, coordinate: Coordinate, path: tuple[int, ...], kept: list[Layout | None]
) -> None:
    if isinstance(coordinate, tuple):
        for place, mode in enumerate(exactly(layout, len(coordinate), path)):
            _keep(mode, coordinate[place], (*path, place), kept)
    elif isinstance(coordinate, Mark):
        kept.append(layout if coordinate is Mark.KEEP else None)


def offset_divisor(layout: Layout, coordinate: Coordinate) -> int:
    """A multiple of all that the compiler can prove to divide a coordinate's offset; 0 if unknown.

    Constant parts add up, and so prove nothing alone unless there is just one.
    """
    if isinstance(coordinate, Index):
        if not isinstance(layout, Leaf) or not isinstance(layout.stride, int):
            return 0
        factor = coordinate.divisor or coordinate.number or 0
        return factor * layout.stride if (size(layout) or 0) > 1 else 0
    if isinstance(coordinate, Mark) or not isinstance(layout, Modes):
        return 0
    moving = [
        (part, offset_divisor(mode, part))
        for mode, part in zip(layout.items, coordinate, strict=False)
        if part is not Mark.KEEP and part != Index(0)
    ]
    if len(moving) == 1:
        return moving[0][1]
    return gcd(*(step for part, step in moving if isinstance(part, Index) and part.divisor))


def grouped(layout: Layout, begin: int, end: int | None) -> Layout:
    """The modes from `begin` up to `end` become one."""
    if isinstance(layout, Leaf):
        return Modes((layout,))
    if isinstance(layout, Opaque) and begin == 0 and end in (None, 1):
        return of_rank(1, open=end is not None)
    modes = at_least(layout, max(end or 0, begin + 1))
    if modes.open and (begin < 0 or (end or 0) < 0):
        return ANY_LAYOUT
    items = modes.items
    if end is None:
        return Modes((*items[:begin], Modes(items[begin:], modes.open)))
    return Modes((*items[:begin], Modes(items[begin:end]), *items[end:]), modes.open)


def flattened(layout: Layout) -> Layout:
    if not isinstance(layout, Modes):
        return layout if isinstance(layout, Leaf) else Opaque(total(layout))
    found: list[Layout] = []
    for leaf in leaves(layout):
        if isinstance(leaf, Opaque):
            return Modes(tuple(found), True) if found else Opaque(total(layout))
        found.append(leaf)
    return Modes(tuple(found))


def _static_leaves(layout: Layout) -> list[tuple[int, int]] | None:
    """Extents and strides, without unit modes and with adjacent modes merged, if all are known."""
    merged: list[tuple[int, int]] = []
    for leaf in leaves(layout):
        if size(leaf) == 1:
            continue
        if not isinstance(leaf, Leaf):
            return None
        if not isinstance(leaf.extent, int) or not isinstance(leaf.stride, int):
            return None
        if merged and merged[-1][0] * merged[-1][1] == leaf.stride:
            merged[-1] = merged[-1][0] * leaf.extent, merged[-1][1]
        else:
            merged.append((leaf.extent, leaf.stride))
    return merged


def _from_leaves(pairs: list[tuple[int, int]]) -> Layout:
    if len(pairs) > 1:
        return Modes(tuple(Leaf(*pair) for pair in pairs))
    return Leaf(*pairs[0]) if pairs else Leaf(1)


def coalesced(layout: Layout) -> Layout:
    if isinstance(layout, Leaf):
        return layout
    pairs = _static_leaves(layout)
    return Opaque(total(layout)) if pairs is None else _from_leaves(pairs)


def composed(outer: Layout, tiler: Tiler) -> Layout:
    """The layout that applies `tiler` first, and `outer` to the result."""
    if isinstance(tiler, tuple):
        pairs = zip(at_least(outer, len(tiler)).items, tiler, strict=False)
        return Modes(tuple(composed(mode, part) for mode, part in pairs))
    if isinstance(tiler, Mark):
        return outer if tiler is Mark.KEEP else ANY_LAYOUT
    if isinstance(tiler, Modes):
        return Modes(tuple(composed(outer, mode) for mode in tiler.items), tiler.open)
    if isinstance(tiler, Opaque):
        return Opaque(tiler.size)
    if isinstance(outer, Leaf):
        return Leaf(tiler.extent, None if outer.extent == 1 else times(outer.stride, tiler.stride))
    if isinstance(outer, Modes) and size(outer) is None:
        return Opaque(as_dynamic(tiler.extent))  # across dynamic modes, even a static tile is not
    return _walk(outer, tiler) or Opaque(total(tiler))


def _walk(outer: Layout, steps: Leaf) -> Layout | None:
    """The modes of `outer` that evenly spaced steps go through, if they stay inside and divide."""
    pairs, count, skip = _static_leaves(outer), steps.extent, steps.stride
    if not pairs or not isinstance(count, int) or not isinstance(skip, int):
        return None
    if count <= 1 or skip <= 0:
        return None
    found = []
    for extent, stride in pairs:
        if skip % extent == 0:
            skip //= extent
            continue
        available = extent // skip
        if extent % skip or (available % count and count % available):
            return None
        taken = min(available, count)
        found.append((taken, stride * skip))
        count, skip = count // taken, 1
        if count == 1:
            return _from_leaves(found)
    return None


def _tile_and_rest(layout: Layout, tiler: Tiler) -> tuple[Layout, Layout]:
    if isinstance(tiler, tuple):
        modes = at_least(layout, len(tiler))
        pairs = [_tile_and_rest(m, part) for m, part in zip(modes.items, tiler, strict=False)]
        rest = (*(pair[1] for pair in pairs), *modes.items[len(tiler) :])
        return Modes(tuple(pair[0] for pair in pairs)), Modes(rest, modes.open)
    if isinstance(tiler, Mark):
        return ANY_LAYOUT, ANY_LAYOUT
    tile = composed(layout, tiler)
    if not isinstance(tiler, Leaf) or tiler.stride != 1:
        whole, part = size(layout), size(tiler)
        is_dense = part is not None and _static_leaves(tiler) == [(part, 1)]
        return tile, Opaque(
            whole // part if is_dense and whole and part and not whole % part else None
        )
    whole_extent = layout.extent if isinstance(layout, Leaf) else total(layout)
    return tile, composed(layout, Leaf(ceil_div(whole_extent, tiler.extent), tiler.extent))


def logical_divide(layout: Layout, tiler: Tiler) -> Layout:
    """Each mode that the tiler names becomes (tile, rest)."""
    if isinstance(tiler, Mark):
        return layout if tiler is Mark.KEEP else ANY_LAYOUT
    if not isinstance(tiler, tuple):
        return Modes(_tile_and_rest(layout, tiler))
    modes = at_least(layout, len(tiler))
    divided = [logical_divide(m, part) for m, part in zip(modes.items, tiler, strict=False)]
    return Modes((*divided, *modes.items[len(tiler) :]), modes.open)


def zipped_divide(layout: Layout, tiler: Tiler) -> Layout:
    """((tile modes), (rest modes))."""
    return Modes(_tile_and_rest(layout, tiler))


def tiled_divide(layout: Layout, tiler: Tiler) -> Layout:
    """((tile modes), rest modes...)."""
    tile, rest = _tile_and_rest(layout, tiler)
    return concatenated(Modes((tile,)), top_modes(rest))


def flat_divide(layout: Layout, tiler: Tiler) -> Layout:
    """(tile modes..., rest modes...)."""
    tile, rest = _tile_and_rest(layout, tiler)
    return concatenated(top_modes(tile), top_modes(rest))


def concatenated(first: Modes, second: Modes) -> Modes:
    if first.open:
        return Modes(first.items + (ANY_LAYOUT,) * len(second.items), True)
    return Modes(first.items + second.items, second.open)


def rest_of_tiles(layout: Layout, tiler: Tiler) -> Layout:
    """The modes that count the tiles."""
    return _tile_and_rest(layout, tiler)[1]


def local_tile(layout: Layout, tiler: Tiler, coordinate: Coordinate) -> Layout:
    """The modes of one tile, and those of the rest that the coordinate keeps."""
    tile, rest = _tile_and_rest(layout, tiler)
    if not isinstance(coordinate, tuple) or not isinstance(tiler, tuple):
        kept = sliced(ANY_LAYOUT, coordinate) if isinstance(coordinate, tuple) else Modes((), True)
    else:
        kept = sliced(rest, coordinate)
    return concatenated(top_modes(tile), top_modes(kept))


def broadcast(a: Layout, b: Layout, outermost: bool = True) -> Layout:
    """The shape of an elementwise operation. Modes line up from the left, and 1 is repeated."""
    if isinstance(a, Opaque) or isinstance(b, Opaque):
        return ANY_LAYOUT
    if isinstance(a, Leaf) and isinstance(b, Leaf):
        if a.extent == 1 or b.extent == 1:
            return Leaf(b.extent if a.extent == 1 else a.extent)
        if size(a) and size(b) and a.extent != b.extent:
            raise Misfit(a, 1)
        return Leaf(size(a) or size(b) or (a.extent if a.extent == b.extent else None))
    left, right = top_modes(a), top_modes(b)
    if left.open or right.open:
        return ANY_LAYOUT
    if not outermost and (type(a) is not type(b) or len(left.items) != len(right.items)):
        raise Misfit(a, len(right.items))
    pairs = zip_longest(left.items, right.items, fillvalue=Leaf(1))
    made = Modes(tuple(broadcast(x, y, False) for x, y in pairs))
    # A plain extent and a tuple of one give either, by their order and their numbers.
    return made if type(a) is type(b) or len(made.items) > 1 else Opaque(size(made))


def surely_differ(a: Layout, b: Layout) -> bool:
    """In profile, in a static number, or in which extents are static."""
    if isinstance(a, Modes) and isinstance(b, Modes):
        fewer, more = sorted((a, b), key=lambda modes: len(modes.items))
        if not fewer.open and len(fewer.items) < len(more.items):
            return True
        return any(surely_differ(x, y) for x, y in zip(a.items, b.items, strict=False))
    if {type(a), type(b)} == {Leaf, Modes}:
        return True
    if size(a) and size(b) and size(a) != size(b):
        return True
    if not isinstance(a, Leaf) or not isinstance(b, Leaf):
        return False
    if (size(a) and as_dynamic(b.extent)) or (size(b) and as_dynamic(a.extent)):
        return True
    are_static = isinstance(a.stride, int) and isinstance(b.stride, int)
    return (size(a) or 0) > 1 and are_static and a.stride != b.stride
