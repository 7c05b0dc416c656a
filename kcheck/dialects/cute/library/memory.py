"""Where tensors and pointers come from: allocations, addresses, and the host's arrays."""

from __future__ import annotations

from dataclasses import replace

from kcheck.dialects.cute import algebra, tensors
from kcheck.dialects.cute.facts import LibraryNeed
from kcheck.dialects.cute.library import operands
from kcheck.dialects.cute.library.operands import given, integer, items, shape_of, sort_of
from kcheck.dialects.cute.library.queries import SPACES
from kcheck.dialects.cute.library.registry import in_each_case, methods, models
from kcheck.dialects.cute.misuses import Sort
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.dialects.cute.tensors import POINTER, TENSOR, as_element
from kcheck.engine import layouts
from kcheck.engine.arguments import Call
from kcheck.engine.layouts import ANY_LAYOUT, Dynamic, Layout, Leaf, Modes, Number
from kcheck.engine.state import Phase
from kcheck.engine.types import Contents, Pointer, Shaped, Space, Tensor
from kcheck.engine.values import External, NoneValue, Origin, Staged, Value
from kcheck.logic.atoms import UNTRACKED_INPUT


def _pointer(
    element: Value | None,
    space: Space | None,
    alignment: int | None = None,
    swizzle: Value | None = None,
) -> Pointer:
    return Pointer(POINTER, element, space, alignment, None if swizzle else False, certain=True)


def _over(ev: CuteInterpreter, start: Pointer, extent: Value | None, call: Call) -> Tensor:
    """The type of a tensor that begins at `start`, given a layout or a shape."""
    layout, held = shape_of(extent), tensors.type_of(extent) if extent else None
    if extent and sort_of(extent) in (Sort.TUPLE, Sort.INTEGER):
        layout, held = algebra.compact(layout), Shaped(composed=False)
    made = Tensor(
        TENSOR,
        composed=held.composed if isinstance(held, Shaped) else None,
        certain=True,
        element=start.element,
        space=start.space,
        alignment=start.alignment,
        swizzled=start.swizzled,
    )
    return tensors.with_layout(ev, made, layout, call.node)


@models("make_identity_tensor")
def _identity(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    held = Tensor(TENSOR, certain=True, contents=Contents.COORDINATES)
    held = tensors.with_layout(ev, held, shape_of(call.get(0, "shape")), call.node)
    return tensors.fresh(ev, held, call.node, call.values)


@models("make_tensor")
@in_each_case
def _make_tensor(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    start = call.get(0, "iterator")
    if start is None or type(start) is NoneValue:
        return None
    pointer = start.type if isinstance(start.type, Pointer) else Pointer()
    if isinstance(start.type, Pointer) and not pointer.element:
        pointer = replace(pointer, element=tensors.element_of(ev, start))
    held = _over(ev, pointer, call.get(1, "layout"), call)
    if not isinstance(start.type, Pointer):
        return tensors.fresh(ev, held, call.node, call.values)
    return tensors.view(ev, start, held, call.node, *call.values)


def _allocated(ev: CuteInterpreter, held: Tensor | Pointer, call: Call) -> Staged:
    made = tensors.fresh(ev, held, call.node, call.values)
    for listener in ev.listeners:
        listener.allocated(made, held.space is Space.SHARED, call.node)
    return made


@models("make_rmem_tensor", "make_fragment", "make_rmem_tensor_like", "make_fragment_like")
def _registers(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    source = call.get(0, "layout_or_shape") or call.get(0, "src")
    dtype = given(call, 1, "dtype")
    if source is None:
        return None
    if not dtype:
        may_be_layout = name.endswith("make_fragment_like") and not tensors.is_tensor(source)
        if may_be_layout or tensors.contents_of(source) is not Contents.DATA:
            return None
    element = as_element(dtype)
    if dtype is None and isinstance(tensors.type_of(source), Shaped):
        element = tensors.element_of(ev, source)
    is_model = not name.endswith("_like") or isinstance(tensors.type_of(source), Shaped)
    held = _over(ev, _pointer(element, Space.REGISTER), source if is_model else None, call)
    if name.endswith("_like"):
        held = replace(held, layout=algebra.without_strides(held.layout), composed=False)
    return _allocated(ev, held, call)


@models("cutlass.utils.SmemAllocator.allocate_tensor", "cutlass.utils.SmemAllocator.allocate_array")
def _shared(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    is_tensor = name.endswith("tensor")
    extent = call.get(1, "layout" if is_tensor else "num_elems")
    is_dynamic = extent and operands.demand_static(
        ev, shape_of(extent), call.node_of(extent), LibraryNeed.SHARED_MEMORY
    )
    start = _pointer(
        as_element(call.get(0, "element_type")), Space.SHARED, swizzle=given(call, 3, "swizzle")
    )
    held = _over(ev, start, None if is_dynamic else extent, call) if is_tensor else start
    return _allocated(ev, held, call)


@models("arch.get_dyn_smem")
def _dynamic_shared(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    held = _pointer(as_element(call.get(0, "element_type")), Space.SHARED)
    return tensors.fresh(ev, held, call.node, call.values)


@models("arch.retrieve_tmem_ptr", "cutlass.utils.TmemAllocator.retrieve_ptr")
def _tensor_memory(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    element = as_element(call.get(0, "element_type") or call.kwargs.get("dtype"))
    return tensors.fresh(ev, _pointer(element, Space.TENSOR), call.node, call.values)


@methods("get_tensor")
def _field_tensor(ev: CuteInterpreter, field: Value, name: str, call: Call) -> Value | None:
    """A field of a struct, viewed through a layout."""
    layout = call.get(0, "layout")
    if layout is None or field.type.name:
        return None
    storage = field.storage if isinstance(field, Staged) else None
    known = field.type.start if isinstance(field.type, tensors.StructField) else Pointer()
    if not known.space and not isinstance(tensors.type_of(layout), Shaped):
        return None  # it may be another method of that name
    element = as_element(dtype) if (dtype := given(call, 2, "dtype")) else known.element
    start = _pointer(element, known.space, swizzle=given(call, 1, "swizzle"))
    made = tensors.fresh(ev, _over(ev, start, layout, call), call.node, call.values)
    made.storage = storage
    return made


def _promised(element: Value | None, assumed: Value | None) -> int | None:
    """An address for which nothing is assumed is aligned to one element."""
    if assumed is not None:
        return integer(assumed)
    width = tensors.element_width(element)
    return width and width // 8


def _space(value: Value | None, default: Space | None) -> Space | None:
    if value is None:
        return default
    return SPACES.get(value.name) if type(value) is External else None


@models("make_ptr", "runtime.make_ptr")
def _make_pointer(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    element, address = as_element(call.get(0, "dtype")), call.get(1, "value")
    space = _space(given(call, 2, "mem_space"), Space.GENERIC)
    if ".runtime." not in name and not (address and sort_of(address) is Sort.INTEGER):
        space = space if space is not Space.GENERIC else None  # an LLVM pointer brings its own
    alignment = _promised(element, given(call, 3, "assumed_align"))
    held = _pointer(
        element, space, None if space is Space.REGISTER else alignment, call.kwargs.get("swizzle_")
    )
    return tensors.fresh(ev, held, call.node, call.values)


@models("recast_ptr")
@in_each_case
def _recast_pointer(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    base, dtype = call.get(0, "ptr"), given(call, 2, "dtype")
    if base is None or not isinstance(base.type, Pointer):
        return None
    swizzled = False if given(call, 1, "swizzle_") is None else None
    element = as_element(dtype) if dtype else base.type.element
    held = replace(base.type, element=element, swizzled=swizzled)
    return tensors.view(ev, base, _widened(held), call.node, *call.values)


def _widened(held: Pointer) -> Pointer:
    """A recast address is taken to be aligned to one of its new elements."""
    width = tensors.element_width(held.element)
    keeps = held.alignment and width and held.alignment * 8 >= width
    return held if keeps else replace(held, alignment=None)


@models("recast_tensor")
@in_each_case
def _recast_tensor(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    base, element = call.get(0, "src"), as_element(call.get(1, "dtype"))
    if base is None or type(base) is NoneValue:
        return None
    held = tensors.viewed(ev, base)
    before, after = tensors.element_width(held.element), tensors.element_width(element)
    layout = held.layout if before and before == after else algebra.blurred(held.layout)
    alignment = _widened(Pointer(POINTER, element, alignment=held.alignment)).alignment
    held = replace(held, element=element, alignment=alignment, swizzled=None)
    held = tensors.with_layout(ev, held, layout, call.node)
    return tensors.view(ev, base, held, call.node, *call.values)


@methods("align")
def _align(ev: CuteInterpreter, start: Value, name: str, call: Call) -> Value | None:
    if not isinstance(start.type, Pointer):
        return None
    known, asked = start.type.alignment, integer(call.get(0, "min_align"))
    held = replace(start.type, alignment=max(known, asked) if known and asked else None)
    return tensors.view(ev, start, replace(held, swizzled=None), call.node)


def _host_tensor(ev: CuteInterpreter, held: Tensor, layout: Layout, call: Call) -> Value:
    if ev.phase is Phase.PLAIN:
        ev.phase = Phase.HOST
    made = tensors.fresh(ev, tensors.with_layout(ev, held, layout, call.node), call.node, [])
    made.sources = UNTRACKED_INPUT
    return made


def _symbolic(ev: CuteInterpreter, call: Call) -> Dynamic:
    ev.dsl.has_divisors = True
    return Dynamic(Origin(ev.frame.module, call.node, "this extent is symbolic"))


def _number(ev: CuteInterpreter, item: Value, call: Call) -> Number:
    return _symbolic(ev, call) if item.type.name == "cutlass.cute.SymInt" else integer(item)


def _fake_layout(ev: CuteInterpreter, name: str, call: Call) -> Layout:
    extents = items(call.get(1, "shape"))
    if extents is None:
        return ANY_LAYOUT
    if any(sort_of(extent) is Sort.TUPLE for extent in extents):
        return layouts.of_rank(len(extents))
    shape = layouts.flat(_number(ev, extent, call) for extent in extents)
    if not name.endswith("compact_tensor"):
        strides = items(call.get(2, "stride")) or []
        if len(strides) != len(extents):
            return shape
        return algebra.with_strides(shape, layouts.flat(_number(ev, s, call) for s in strides))
    order = call.kwargs.get("stride_order")
    if order is None:
        return algebra.compact(shape)
    places = [place for place in operands.integers(order) if place is not None]
    return algebra.ordered(shape, places) if len(places) == len(extents) else shape


@models("runtime.make_fake_compact_tensor", "runtime.make_fake_tensor")
def _fake_tensor(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    element = as_element(call.get(0, "dtype"))
    held = Tensor(
        TENSOR,
        composed=False,
        certain=True,
        element=element,
        space=_space(given(call, 3, "memspace"), Space.GLOBAL),
        alignment=_promised(element, given(call, 4, "assumed_align")),
    )
    return _host_tensor(ev, held, _fake_layout(ev, name, call), call)


@models("runtime.from_dlpack")
def _from_dlpack(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    source = call.get(0, "tensor_dlpack")
    array = (source and ev.dsl.arrays.get(source)) or Tensor()
    element = None if "force_tf32" in call.kwargs else array.element
    alignment = _promised(element, given(call, 1, "assumed_align"))
    held = Tensor(
        TENSOR,
        composed=False,
        certain=True,
        element=element,
        space=array.space,
        alignment=alignment,
    )
    return _host_tensor(ev, held, array.layout, call)


@methods("mark_layout_dynamic", "mark_compact_shape_dynamic")
def _mark_dynamic(ev: CuteInterpreter, tensor: Value, name: str, call: Call) -> Value | None:
    """Changes the tensor itself, and gives it back."""
    if not isinstance(tensor, Staged) or not isinstance(held := tensor.type, Tensor):
        return None
    extent, marked = _symbolic(ev, call), held.layout
    if isinstance(marked, Modes):
        only = integer(call.get(0, "mode")) if name.startswith("mark_compact") else -1
        extents = [
            extent if only in (place, -1) else None if only is None else algebra.total(mode)
            for place, mode in enumerate(marked.items)
        ]
        marked = Modes(tuple(map(Leaf, extents)))
    made = tensor.but(type=replace(held, layout=marked))
    tensor.type = replace(held, layout=layouts.join(held.layout, marked))
    ev.dsl.properties.pop((tensor, "shape"), None)
    return made


def set_attribute(owner: Value, name: str) -> None:
    """Host code may give a tensor another element type."""
    if name == "element_type" and isinstance(owner, Staged) and isinstance(owner.type, Tensor):
        owner.type = replace(owner.type, element=None, alignment=None)
