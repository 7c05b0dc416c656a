"""Layout algebra: the functions that make a layout, or view a tensor through another."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace

from kcheck.dialects.cute import algebra, numeric, tensors
from kcheck.dialects.cute.algebra import Coordinate, Mark, Misfit, Tiler
from kcheck.dialects.cute.library import operands
from kcheck.dialects.cute.library.operands import integer, items, operand, report, shape_of
from kcheck.dialects.cute.library.registry import in_each_case, models
from kcheck.dialects.cute.misuses import Due, Operand, Problem, Sort
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine import layouts, types
from kcheck.engine.arguments import Call
from kcheck.engine.layouts import ANY_LAYOUT, Layout, Leaf, Modes, Opaque
from kcheck.engine.types import Shaped, Tensor
from kcheck.engine.values import TUPLE, NoneValue, Seq, Value

_DIVISIONS: dict[str, Callable[[Layout, Tiler], Layout]] = {
    "composition": algebra.composed,
    "logical_divide": algebra.logical_divide,
    "zipped_divide": algebra.zipped_divide,
    "tiled_divide": algebra.tiled_divide,
    "flat_divide": algebra.flat_divide,
}


def _layout(value: Value) -> Layout:
    return types.layout_of(value.type)


def _has_positive_extents(ev: CuteInterpreter, name: str, shape: Operand) -> bool:
    for part in operands.parts(shape.value, shape.node):
        if (extent := integer(part.value)) is not None and extent <= 0:
            report(ev, part.node, Problem.EMPTY_EXTENT, name, [shape], extent)
            return False
    return True


@models("make_layout", "make_ordered_layout", "make_identity_layout")
@in_each_case
def _make_layout(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    shape = operand(call, 0, "shape")
    if shape is None:
        return None
    made = shape_of(shape.value) if _has_positive_extents(ev, name, shape) else ANY_LAYOUT
    if name.endswith("ordered_layout"):
        order = operands.integers(call.get(1, "order"))
        places = [place for place in order if place is not None]
        if isinstance(made, Modes) and len(made.items) == len(order) == len(set(places)):
            made = algebra.ordered(made, places)
    elif name.endswith("make_layout"):
        if (stride := operands.given(call, 1, "stride")) is not None:
            try:
                made = algebra.with_strides(made, shape_of(stride))
            except Misfit:
                strides = Operand(call.node_of(stride), stride)
                report(ev, strides.node, Problem.STRIDE_PROFILE, name, [strides, shape])
        elif not any(isinstance(item.type, Shaped) for item in items(shape.value) or ()):
            made = algebra.compact(made)
    return tensors.new_layout(ev, made, call.node, call.values)


def _divided(
    ev: CuteInterpreter, name: str, call: Call, base: Operand, divide: Callable[[Layout], Layout]
) -> Layout:
    try:
        return divide(_layout(base.value))
    except Misfit as misfit:
        operands.report_misfit(ev, call.node, Problem.TOO_FEW_MODES, name, base, misfit)
        return ANY_LAYOUT


def _tiler(ev: CuteInterpreter, name: str, base: Operand, tiler: Operand) -> Tiler:
    """None leaves a mode as it is. All but `composition` and `logical_divide` then take that
    mode for a tile and its rest, so it must not be a single extent."""
    if not name.endswith(("composition", "logical_divide")):
        layout = _layout(base.value)
        is_flat = isinstance(layout, Modes) and all(type(mode) is Leaf for mode in layout.items)
        for part in operands.parts(tiler.value, tiler.node):
            if type(part.value) is NoneValue and part.value is not tiler.value:
                if is_flat:
                    report(ev, part.node, Problem.WRONG_PART, name, [tiler], Sort.NONE, Due.TILER)
                return Mark.UNSURE
    return operands.tiler_of(tiler.value) if _has_positive_extents(ev, name, tiler) else Mark.UNSURE


@models(*_DIVISIONS)
@in_each_case
def _divide(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    base, tiler = operand(call, 0, "target"), operand(call, 1, "tiler")
    if base is None or tiler is None or type(base.value) is NoneValue:
        return None
    divide, by = _DIVISIONS[numeric.short(name)], _tiler(ev, name, base, tiler)
    if name.endswith("composition") and not isinstance(base.value.type, Shaped):
        return None  # it may be a swizzle
    made = _divided(ev, name, call, base, lambda layout: divide(layout, by))
    return tensors.reshaped(ev, base.value, made, call.node, *call.values)


def _projected(value: Value, proj: list[Value]) -> list[Value] | None:
    """The items that a projection keeps, and those beyond its end."""
    whole = items(value)
    if whole is None or not proj or len(whole) < len(proj):
        return None
    if not all(type(step) is NoneValue or integer(step) is not None for step in proj):
        return None
    kept = [item for item, step in zip(whole, proj, strict=False) if type(step) is not NoneValue]
    return kept + whole[len(proj) :]


@models("local_tile")
@in_each_case
def _local_tile(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    base, tiler, index = (operand(call, *at) for at in enumerate(("input", "tiler", "coord")))
    if base is None or tiler is None or index is None or type(base.value) is NoneValue:
        return None
    if proj := operands.given(call, 3, "proj"):
        kept = [_projected(each.value, items(proj) or []) for each in (tiler, index)]
        tiler, index = (
            Operand(call.node, ev.symbols.unknown() if part is None else ev.seq(TUPLE, part))
            for part in kept
        )
    by, coordinate = _tiler(ev, name, base, tiler), operands.checked_coordinate(ev, index, name)
    held, layout = tensors.viewed(ev, base.value), _layout(base.value)
    rest = _divided(ev, name, call, base, lambda whole: algebra.zipped_divide(whole, by))
    try:
        made = ANY_LAYOUT if rest is ANY_LAYOUT else algebra.local_tile(layout, by, coordinate)
    except Misfit as misfit:
        if not misfit.path:
            misfit.layout = layout
        operands.report_misfit(ev, call.node, Problem.COORDINATE_COUNT, name, base, misfit)
        made = ANY_LAYOUT
    if made is not ANY_LAYOUT and isinstance(rest, Modes):
        operands.note_rank(ev, base, coordinate, call.node)
        held = moved(held, rest.items[1], coordinate)
    held = tensors.with_layout(ev, held, made, call.node)
    return tensors.view(ev, base.value, held, call.node, *call.values)


def moved(held: Tensor, layout: Layout, coordinate: Coordinate) -> Tensor:
    """A tensor's type once its first element is the one at `coordinate` of `layout`."""
    if held.composed or not (held.alignment or held.space):
        return held
    alignment = tensors.alignment_after(held, algebra.offset_divisor(layout, coordinate))
    return held if alignment == held.alignment else replace(held, alignment=alignment)


@models("local_partition")
@in_each_case
def _local_partition(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    base, tiler = operand(call, 0, "target"), call.get(1, "tiler")
    if base is None or type(base.value) is NoneValue:
        return None
    threads, made = shape_of(tiler), ANY_LAYOUT
    if isinstance(threads, Modes) and not threads.open and not operands.given(call, 3, "proj"):
        by = tuple(Leaf(layouts.size(mode), 1) for mode in threads.items)
        made = _divided(ev, name, call, base, lambda layout: algebra.rest_of_tiles(layout, by))
    held = tensors.with_layout(ev, tensors.viewed(ev, base.value), made, call.node)
    return tensors.view(ev, base.value, held, call.node, *call.values)


def kept_modes(
    ev: CuteInterpreter, base: Operand, coordinate: Coordinate, node: ast.AST, name: str = ""
) -> Layout:
    """What a coordinate leaves of something's layout. Reports one that does not fit."""
    try:
        made = algebra.sliced(_layout(base.value), coordinate)
    except Misfit as misfit:
        operands.report_misfit(ev, node, Problem.COORDINATE_COUNT, name, base, misfit)
        return ANY_LAYOUT
    operands.note_rank(ev, base, coordinate, node)
    return made


def sliced(
    ev: CuteInterpreter, base: Operand, index: Value, at: Coordinate, node: ast.AST, name: str = ""
) -> Value:
    made = tensors.reshaped(ev, base.value, kept_modes(ev, base, at, node, name), node, index)
    if isinstance(made.type, Tensor):
        made.type = moved(made.type, _layout(base.value), at)
    return made


@models("slice_")
@in_each_case
def _slice(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    base, index = operand(call, 0, "src"), operand(call, 1, "coord")
    if base is None or index is None or type(base.value) is NoneValue:
        return None
    coordinate = operands.checked_coordinate(ev, index, name)
    if type(base.value) is not Seq:
        if isinstance(base.value.type, Shaped) or isinstance(coordinate, tuple):
            return sliced(ev, base, index.value, coordinate, call.node, name)
        return None
    try:
        algebra.sliced(shape_of(base.value), coordinate)
    except Misfit as misfit:
        if not misfit.path:
            operands.report_misfit(ev, call.node, Problem.COORDINATE_COUNT, name, base, misfit)
    whole = items(base.value)
    if whole is None or not isinstance(coordinate, tuple) or len(whole) != len(coordinate):
        return None
    if any(part is Mark.UNSURE or isinstance(part, tuple) for part in coordinate):
        return None
    kept = [item for item, part in zip(whole, coordinate, strict=True) if part is Mark.KEEP]
    return ev.seq(TUPLE, kept)


@models("domain_offset")
@in_each_case
def _domain_offset(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    index, base = operand(call, 0, "coord"), operand(call, 1, "tensor")
    if index is None or base is None or type(base.value) is NoneValue:
        return None
    coordinate = operands.checked_coordinate(ev, index, name)
    kept_modes(ev, base, coordinate, call.node, name)
    held = moved(tensors.viewed(ev, base.value), _layout(base.value), coordinate)
    return tensors.view(ev, base.value, held, call.node, *call.values)


@models("group_modes")
@in_each_case
def _group_modes(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    base, last = operand(call, 0, "input"), operands.given(call, 2, "end")
    if base is None or isinstance(base.value, (Seq, NoneValue)):
        return None
    begin, end, made = integer(call.get(1, "begin")), integer(last), ANY_LAYOUT
    if begin is not None and end is not None and 0 <= end <= begin:
        report(ev, call.node, Problem.EMPTY_GROUP, name, [base], begin, end)
    elif begin is not None and (end is not None or last is None):
        made = _divided(ev, name, call, base, lambda whole: algebra.grouped(whole, begin, end))
    return tensors.reshaped(ev, base.value, made, call.node, *call.values)


@models("select", "get")
@in_each_case
def _select(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    base, listed = operand(call, 0, "input"), operands.integers(call.get(1, "mode"))
    places = [place for place in listed if place is not None and place >= 0]
    if base is None or not listed or len(places) != len(listed):
        is_shaped = base is not None and isinstance(base.value.type, Shaped)
        return (
            tensors.reshaped(ev, base.value, ANY_LAYOUT, call.node) if base and is_shaped else None
        )
    is_get = name.endswith("get")
    if (whole := items(base.value)) is not None:
        if max(places) >= len(whole) or (is_get and len(places) > 1):
            return None
        return whole[places[0]] if is_get else ev.seq(TUPLE, [whole[place] for place in places])
    if not isinstance(base.value.type, Shaped):
        return None

    def choose(layout: Layout) -> Layout:
        if is_get:
            return algebra.mode_at(layout, places)
        return Modes(tuple(algebra.mode_at(layout, [place]) for place in places))

    return tensors.reshaped(ev, base.value, _divided(ev, name, call, base, choose), call.node)


@models("coalesce", "filter", "filter_zeros", "flatten", "make_layout_like")
@in_each_case
def _simplify(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    base = call.get(0, "input")
    if base is None or not isinstance(base.type, Shaped):
        return None
    layout, made = base.type.layout, ANY_LAYOUT
    if name.endswith("_like"):
        return tensors.new_layout(ev, algebra.without_strides(layout), call.node, call.values)
    if name.endswith("flatten"):
        made = algebra.flattened(layout)
    elif name.endswith("zeros"):
        made = algebra.blurred(layout)
    elif name.endswith("coalesce") and not call.kwargs:
        made = algebra.coalesced(layout)
    return tensors.reshaped(ev, base, made, call.node, *call.values)


@models("append", "prepend", "append_ones", "prepend_ones")
@in_each_case
def _extend(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    base, of_ones = call.get(0, "input"), name.endswith("ones")
    added = None if of_ones else call.get(1, "elem")
    limit = operands.given(call, 1 if of_ones else 2, "up_to_rank")
    at_end, wanted = "append" in name, integer(limit)
    if (whole := items(base)) is not None and added and (limit is None or wanted is not None):
        more = [added] * (1 if wanted is None else wanted - len(whole))
        return ev.seq(TUPLE, [*whole, *more] if at_end else [*more, *whole])
    if base is None or not isinstance(base.type, Shaped):
        return None
    modes, made = layouts.top_modes(base.type.layout), ANY_LAYOUT
    if limit is None or (wanted is not None and not modes.open):
        count = 1 if wanted is None else wanted - len(modes.items)
        mode = Leaf(1) if of_ones else _layout(added) if added else ANY_LAYOUT
        extra = Modes((mode,) * count)
        made = algebra.concatenated(*((modes, extra) if at_end else (extra, modes)))
        made = made if count > 0 else base.type.layout
    return tensors.reshaped(ev, base, made, call.node, *call.values)


@models("right_inverse", "left_inverse")
def _inverse(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    if base := operand(call, 0, "input"):
        operands.demand_static(ev, shape_of(base.value), base.node, numeric.short(name))
    return tensors.new_layout(ev, ANY_LAYOUT, call.node, call.values)


@models("tile_to_shape")
def _tile_to_shape(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    atom, target = call.get(0, "atom"), shape_of(call.get(1, "trg_shape"))
    held = atom.type if atom and type(atom.type) is Shaped else Shaped()
    made = algebra.blurred(target)
    if isinstance(target, Modes):
        made = Modes(tuple(Opaque(layouts.size(mode)) for mode in target.items), target.open)
    return tensors.layout_value(ev, tensors.with_layout(ev, held, made, call.node), call.values)


@models("make_composed_layout")
def _composed_layout(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    held = Shaped(tensors.COMPOSED_LAYOUT, certain=True)
    held = tensors.with_layout(ev, held, shape_of(call.get(2, "outer")), call.node)
    return tensors.layout_value(ev, held, call.values)


@models("nvgpu.warpgroup.make_smem_layout_atom", "nvgpu.tcgen05.make_smem_layout_atom")
def _swizzled_atom(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    kind = getattr(call.get(0, "kind"), "name", "")
    held = Shaped(tensors.COMPOSED_LAYOUT, composed=True if "_SW" in kind else None, certain=True)
    held = tensors.with_layout(ev, held, layouts.of_rank(2), call.node)
    return tensors.layout_value(ev, held, call.values)


_STAGED_RANKS = {
    **{f"cutlass.utils.hopper_helpers.make_smem_layout_{each}": 3 for each in ("a", "b", "epi")},
    **{f"cutlass.utils.make_smem_layout_{each}": 4 for each in "ab"},
    "cutlass.utils.make_smem_layout_epi": 3,
}


@models(*_STAGED_RANKS)
def _staged_layout(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    """The modes of one operand's tile in shared memory, and the stages."""
    held = Shaped(tensors.COMPOSED_LAYOUT, certain=True)
    is_usual = len(call.args) <= 4 and "smem_trg_shape" not in call.kwargs
    layout = layouts.of_rank(_STAGED_RANKS[name]) if is_usual else ANY_LAYOUT
    held = tensors.with_layout(ev, held, layout, call.node)
    return tensors.layout_value(ev, held, call.values)
