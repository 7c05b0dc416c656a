"""Relates a view to the tensor that was allocated, or passed to the kernel."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from kcheck.device.integers.formulas import CAST, Counter, Formula, Scalars, Variable, number
from kcheck.device.program import Access, Element, Kernel, Share
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine import layouts, types
from kcheck.engine.arguments import Call
from kcheck.engine.layouts import Dynamic, Layout, Leaf, Modes
from kcheck.engine.python import choices
from kcheck.engine.types import Scalar
from kcheck.engine.values import TUPLE, NoneValue, Seq, Staged, Sym, Value

_REARRANGING = "coalesce flatten group_modes logical_divide recast_tensor zipped_divide"
_KEEPS_ALL = {
    *(f"cutlass.cute.{name}" for name in _REARRANGING.split()),
    *(f"partition_{letter}" for letter in "SDABC"),
    "retile",
}
"""The threads' results together have all the elements of the operand."""


class _View(NamedTuple):
    root: Value
    subscript: Callable[[Value], Value | None]
    """From one of the view to one of the root."""


class _Tiling(NamedTuple):
    threads: list[tuple[int, int]]
    runs: list[int]
    thread: Value | None = None


class Views:
    def __init__(self, ev: CuteInterpreter, scalars: Scalars) -> None:
        self.ev = ev
        self.scalars = scalars
        self.whole: set[Value] = set()
        """Those that cover all of their buffer."""
        self._views: dict[Value, _View] = {}
        self._tilings: dict[Value, _Tiling] = {}
        self._shares: dict[Value, Share] = {}
        self._sizes: dict[tuple[Value, int | None], Value] = {}
        """Of a tensor whose extents are not known: one of its modes, or all of them."""

    def add_root(self, tensor: Value) -> None:
        self._views[tensor] = _View(tensor, lambda subscript: subscript)
        self.whole.add(tensor)

    def element(self, view: Value, subscript: Value) -> Element | None:
        known = self._views.get(view) if view not in self.scalars.unstable else None
        inner = known and _is_point(subscript) and known.subscript(subscript)
        if not known or not inner:
            return None
        return Element(known.root, types.layout_of(known.root.type), inner)

    def name_extents(self, kernel: Kernel) -> None:
        """The host asks for a parameter's extents in the launch, after the kernel's trace."""
        for access in kernel.all(Access):
            if isinstance(part := access.part, Element) and part.view in kernel.parameters:
                access.part = part._replace(layout=self._layout(part.view, part.subscript))

    def close(self) -> None:
        """The views refer back to it, and would keep the program from being freed."""
        self._views.clear()

    def share(self, view: Value) -> Share | None:
        return self._shares.get(view)

    def sliced(self, view: Value, subscript: Value, result: Value) -> None:
        if known := self._views.get(view):
            self._views[result] = _View(known.root, partial(self._filled, known, subscript))

    def _filled(self, outer: _View, template: Value, subscript: Value) -> Value | None:
        given = subscript.items if type(subscript) is Seq else [subscript]
        if len(given) != sum(type(leaf) is NoneValue for leaf in _leaves(template)):
            return None
        return outer.subscript(self._fill(template, iter(given)))

    def _fill(self, part: Value, given: Iterator[Value]) -> Value:
        if type(part) is Seq:
            return self.ev.seq(TUPLE, [self._fill(item, given) for item in part.items], part.open)
        return next(given) if type(part) is NoneValue else part

    def _in_tile(
        self, outer: _View, tile: list[Value], places: list[Value], subscript: Value
    ) -> Value | None:
        given = subscript.items if type(subscript) is Seq else [subscript]
        if len(given) != len(tile) or Seq in map(type, given):
            return None
        define = self.scalars.define
        triples = zip(places, tile, given, strict=True)
        whole = [
            define("Add", define("Mult", place, size), index) for place, size, index in triples
        ]
        return outer.subscript(self.ev.seq(TUPLE, whole))

    def called(self, name: str, receiver: Value | None, call: Call, result: Value) -> None:
        first = call.values[0] if call.values else None
        if first is None:
            return
        if name in _KEEPS_ALL and first in self.whole:
            self.whole.add(result)
        tiling = self._tilings.get(receiver) if receiver else None
        if name == "cutlass.cute.local_tile" and len(call.values) == 3 and first in self._views:
            tile, places = _flat(call.get(1, "tiler")), _flat(call.get(2, "coord"))
            if tile and places and len(tile) == len(places):
                outer = self._views[first]
                self._views[result] = _View(outer.root, partial(self._in_tile, outer, tile, places))
        elif name == "cutlass.cute.size" and isinstance(result, (Sym, Staged)):
            mode = call.get(1, "mode")
            steps = [number(step) for step in _flat(mode) or ()]
            if mode is None or (len(steps) == 1 and steps[0] is not None):
                self._sized(first, steps[0] if steps else None, result)
        elif name == "cutlass.cute.make_tiled_copy_tv":
            if made := _tiling(call.get(1, "thr_layout"), call.get(2, "val_layout")):
                self._tilings[result] = made
        elif name == "get_slice" and tiling:
            self._tilings[result] = tiling._replace(thread=first)
        elif name in ("partition_S", "partition_D") and tiling and tiling.thread:
            if (view := self._views.get(first)) and view.root is first:
                layout = types.layout_of(first.type)
                self._shares[result] = Share(first, layout, tiling.thread, *tiling[:2])

    def _sized(self, tensor: Value, mode: int | None, size: Value) -> None:
        """The program has asked for an extent. Other ways of asking for it give the same number."""
        modes = layouts.top_modes(types.layout_of(tensor.type))
        mode = 0 if mode is None and len(modes.items) == 1 and not modes.open else mode
        first = self._sizes.setdefault((tensor, mode), size)
        if first is not size:
            self.scalars.formulas[size] = Formula(CAST, [first])

    def _layout(self, root: Value, subscript: Value) -> Layout:
        """With a value for each extent that the program has asked for."""
        layout = types.layout_of(root.type)
        if layouts.size(layout) is not None:
            return layout
        given = layouts.top_modes(layout).items
        is_tuple = type(subscript) is Seq
        if type(subscript) is not Seq or len(subscript.items) == 1:
            is_flat = is_tuple or len(given) == 1
            whole = self._extent(root, None) or (is_flat and self._extent(root, 0))
            if not whole or not _is_unnamed(layout):
                return layout
            return Modes((Leaf(whole),)) if is_tuple else Leaf(whole)
        modes = [given[i] if i < len(given) else Leaf() for i in range(len(subscript.items))]
        return Modes(
            tuple(
                Leaf(self._extent(root, place)) if _is_unnamed(mode) else mode
                for place, mode in enumerate(modes)
            )
        )

    def _extent(self, root: Value, mode: int | None) -> Value | None:
        if mode is not None and (spelt := self._in_shape(root, mode)):
            self._sized(root, mode, spelt)
        found = self._sizes.get((root, mode))
        if found:
            self.scalars.variables[found] = Variable(Counter.SIZE)
        return found

    def _in_shape(self, root: Value, mode: int) -> Value | None:
        """`root.shape[mode]`, if the program has computed it."""
        symbols = self.ev.symbols
        shape = self.ev.dsl.properties.get((root, "shape"))
        if type(shape) is Seq:
            return shape.items[mode] if mode < len(shape.items) else None
        shape = shape or symbols.terms.get((symbols.symbol(root, "the tensor"), "shape"))
        return symbols.terms.get(("[]", shape, symbols.const(mode)))


def _is_unnamed(layout: Layout) -> bool:
    """Whether some extent is neither a number nor a value of the program."""
    extents = (
        leaf.extent if isinstance(leaf, Leaf) else leaf.size for leaf in layouts.leaves(layout)
    )
    return any(extent is None or isinstance(extent, Dynamic) for extent in extents)


def _leaves(subscript: Value) -> Iterator[Value]:
    if type(subscript) is Seq:
        for item in subscript.items:
            yield from _leaves(item)
    else:
        yield subscript


def _is_integer(value: Value) -> bool:
    return isinstance(value.type, Scalar) or choices.kind_of(value) == "int"


def _is_point(subscript: Value) -> bool:
    return all(map(_is_integer, _leaves(subscript)))


def _flat(value: Value | None) -> list[Value] | None:
    items = value.items if type(value) is Seq and not value.open else [value or Value()]
    return items if all(map(_is_integer, items)) else None


def _tiling(threads: Value | None, values: Value | None) -> _Tiling | None:
    if threads is None or values is None:
        return None
    across, held = (layouts.top_modes(types.layout_of(given.type)) for given in (threads, values))
    runs = [layouts.size(mode) or 0 for mode in held.items]
    pairs = [
        (mode.extent, mode.stride if mode.extent > 1 else 1)
        for mode in across.items
        if isinstance(mode, Leaf) and isinstance(mode.extent, int) and isinstance(mode.stride, int)
    ]
    is_known = not across.open and len(pairs) == len(across.items) == len(runs) and all(runs)
    return _Tiling(pairs, runs) if is_known and all(min(pair) > 0 for pair in pairs) else None
