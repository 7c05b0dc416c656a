"""Which elements an access touches, for each thread."""

from collections.abc import Hashable, Iterator
from itertools import product
from math import prod

from kcheck.device.executions import Execution
from kcheck.device.integers.samples import PerThread
from kcheck.device.program import Element, Share
from kcheck.device.threads import Threads
from kcheck.engine import layouts
from kcheck.engine.layouts import Layout, Leaf, Modes
from kcheck.engine.values import Seq, Value

_MAX_ELEMENTS = 1 << 14
Extent = list[int | Value]
"""Factors."""


def extent_of(layout: Layout) -> Extent | None:
    factors: Extent = []
    for leaf in layouts.leaves(layout):
        factor = leaf.extent if isinstance(leaf, Leaf) else leaf.size or leaf.shape
        if not isinstance(factor, (int, Value)):
            return None
        factors.append(factor)
    return factors


def measure(execution: Execution, extent: Extent | None) -> int | None:
    numbers = [f if isinstance(f, int) else execution.number(f) for f in extent or ()]
    return None if extent is None or None in numbers else prod(filter(None, numbers)) * all(numbers)


def modes(layout: Layout, index: Value) -> Iterator[tuple[Value, Extent | None]]:
    """Each scalar of an index, with the extent of the mode that it runs along."""
    if type(index) is not Seq:
        yield index, extent_of(layout)
        return
    given = layouts.top_modes(layout)
    fits = not index.open and len(given.items) == len(index.items)
    for place, item in enumerate(index.items):
        yield from modes(given.items[place] if fits else layouts.ANY_LAYOUT, item)


def values_of(part: Element | Share) -> list[Value]:
    """The scalars that decide on the elements."""
    if isinstance(part, Share):
        return [part.thread]
    pairs = list(modes(part.layout, part.subscript))
    extents = [f for _, extent in pairs for f in extent or () if isinstance(f, Value)]
    return [index for index, _ in pairs] + extents


def of_thread(found: Hashable, thread: int) -> int:
    assert isinstance(found, (int, PerThread))
    return found if isinstance(found, int) else found[thread]


def is_known(found: Hashable) -> bool:
    return isinstance(found, (int, PerThread))


def coordinate(execution: Execution, element: Element, thread: int) -> list[int | None]:
    found = (execution.of(index) for index, _ in modes(element.layout, element.subscript))
    return [of_thread(each, thread) if is_known(each) else None for each in found]


def share_extents(share: Share) -> list[int] | None:
    given = layouts.top_modes(share.layout)
    sizes = [layouts.size(mode) or 0 for mode in given.items]
    is_flat = not isinstance(share.layout, Modes) or not given.open
    return sizes if is_flat and all(sizes) and len(sizes) >= len(share.runs) else None


def first_of_share(share: Share, thread: int) -> list[int]:
    """The coordinate of a thread's first element."""
    pairs = zip(share.threads, share.runs, strict=True)
    return [thread // stride % count * run for (count, stride), run in pairs]


def touched(
    execution: Execution, part: Element | Share, threads: Threads
) -> dict[int, list[int]] | None:
    """The threads that touch each element, by its place in column-major order."""
    if isinstance(part, Share):
        return _shared_out(execution, part, threads)
    places: list[int] = [0] * threads.size
    stride: int | None = 1
    for index, extent in modes(part.layout, part.subscript):
        found, size = execution.of(index), measure(execution, extent)
        if stride is None or not is_known(found):
            return None
        places = [place + of_thread(found, t) * stride for t, place in enumerate(places)]
        stride = size and stride * size
    users: dict[int, list[int]] = {}
    for thread in threads.members():
        users.setdefault(places[thread], []).append(thread)
    return users


def _shared_out(
    execution: Execution, share: Share, threads: Threads
) -> dict[int, list[int]] | None:
    slices, extents = execution.of(share.thread), share_extents(share)
    if not is_known(slices) or not extents or prod(extents) > _MAX_ELEMENTS:
        return None
    users: dict[int, list[int]] = {}
    for thread in threads.members():
        firsts, axes = first_of_share(share, of_thread(slices, thread)), []
        for mode, extent in enumerate(extents):
            own = range(extent)
            if mode < len(firsts):
                run = share.runs[mode]
                starts = range(firsts[mode], extent, run * share.threads[mode][0])
                own = [start + offset for start in starts for offset in range(run)]  # type: ignore[assignment]
            axes.append([index * prod(extents[:mode]) for index in own])
        for offsets in product(*axes):
            users.setdefault(sum(offsets), []).append(thread)
    return users
