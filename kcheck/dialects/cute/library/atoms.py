"""Copy and matrix instructions, their tilings, and each thread's share of a tensor."""

from __future__ import annotations

from dataclasses import replace
from math import prod

from kcheck.dialects.cute import algebra, tensors
from kcheck.dialects.cute.algebra import Misfit
from kcheck.dialects.cute.library import instructions, operands, signatures
from kcheck.dialects.cute.library.instructions import Family
from kcheck.dialects.cute.library.operands import given, integer, operand, report, shape_of
from kcheck.dialects.cute.library.registry import (
    atom_models,
    for_each_case,
    in_each_case,
    methods,
    models,
)
from kcheck.dialects.cute.misuses import Axis, Due, Operand, Problem
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.dialects.cute.tensors import TENSOR, as_element
from kcheck.engine import layouts
from kcheck.engine.arguments import Call
from kcheck.engine.layouts import ANY_LAYOUT, Layout, Leaf, Modes, Number, Opaque
from kcheck.engine.types import Atom, Contents, Space, Tensor
from kcheck.engine.values import RUNTIME, TUPLE, UNKNOWN, Choice, NoneValue, Seq, Staged, Value
from kcheck.logic.atoms import UNTRACKED_INPUT

_ANY_ATOM = Atom()
_SHARES = {f"cutlass.cute.Tiled{kind}": f"cutlass.cute.Thr{kind}" for kind in ("Copy", "Mma")}
_AXES = {"A": (0, 2), "B": (1, 2), "C": (0, 1)}
"""Which of M, N and K each operand of a matrix instruction has."""
_CORE_MATRIX_BITS = 128


def atom_of(value: Value | None) -> Atom:
    held = tensors.type_of(value) if value else None
    return held if isinstance(held, Atom) else _ANY_ATOM


@atom_models("make_copy_atom")
def _copy_atom(ev: CuteInterpreter, name: str, call: Call) -> Atom | None:
    return Atom(
        instruction=atom_of(call.get(0, "op")).instruction,
        elements=(as_element(call.get(1, "copy_internal_type")),),
        bits=integer(call.kwargs.get("num_bits_per_copy", ev.symbols.const(0))),
    )


@atom_models("make_tiled_copy_tv")
def _tiled_by_threads(ev: CuteInterpreter, name: str, call: Call) -> Atom | None:
    threads, values = shape_of(call.get(1, "thr_layout")), shape_of(call.get(2, "val_layout"))
    tile: tuple[int | None, ...] = ()
    if layouts.rank(threads) and layouts.rank(threads) == layouts.rank(values):
        pairs = zip(layouts.top_modes(threads).items, layouts.top_modes(values).items, strict=True)
        tile = tuple(layouts.size(Modes(pair)) for pair in pairs)
    return replace(atom_of(call.get(0, "atom")), tile=tile, values=values)


@atom_models(*(f"make_tiled_copy{end}" for end in ("", "_A", "_B", "_C", "_S", "_D", "_C_atom")))
def _tiled_like(ev: CuteInterpreter, name: str, call: Call) -> Atom | None:
    tile = () if name.endswith(("copy", "_S", "_D")) else (None, None)
    return replace(atom_of(call.get(0, "atom")), tile=tile, values=ANY_LAYOUT, whole_rows=False)


@models("nvgpu.tcgen05.make_tmem_copy")
def _tensor_memory_copy(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    held = replace(atom_of(call.get(0, "atom")), name="cutlass.cute.TiledCopy", whole_rows=True)
    return Staged(held, UNKNOWN, None, UNTRACKED_INPUT, ev.epoch)


def _covered(atom: Atom, repeats: Layout) -> tuple[int | None, ...]:
    counts = [layouts.size(mode) for mode in layouts.top_modes(repeats).items]
    if len(counts) != 3 or len(atom.extents) != 3:
        return ()
    return tuple(a and b and a * b for a, b in zip(atom.extents, counts, strict=True))


@atom_models("make_tiled_mma", "make_mma_atom")
def _tiled_mma(ev: CuteInterpreter, name: str, call: Call) -> Atom | None:
    atom, repeats = atom_of(call.get(0, "op_or_atom")), call.get(1, "atom_layout_mnk")
    if given(call, 2, "permutation_mnk"):
        return replace(atom, tile=())
    return replace(atom, tile=_covered(atom, shape_of(repeats)) if repeats else atom.extents)


@atom_models("cutlass.utils.hopper_helpers.make_trivial_tiled_mma")
def _hopper_mma(ev: CuteInterpreter, name: str, call: Call) -> Atom | None:
    dtypes = (call.get(0, "a_dtype"), call.get(1, "b_dtype"), call.get(4, "acc_dtype"))
    columns = operands.integers(call.get(6, "tiler_mn"))[1:2] or (None,)
    source = call.get(7, "a_source")
    atom = Atom(
        instruction=f"{Family.WARPGROUP}MmaOp",
        elements=tuple(map(as_element, dtypes)),
        extents=(64, *columns, None),
        source=instructions.source_of(source) if source else Space.SHARED,
    )
    return replace(atom, tile=_covered(atom, shape_of(call.get(5, "atom_layout_mnk"))))


@atom_models(
    "cutlass.utils.make_trivial_tiled_mma", "cutlass.utils.make_blockscaled_trivial_tiled_mma"
)
def _blackwell_mma(ev: CuteInterpreter, name: str, call: Call) -> Atom | None:
    return Atom(instruction=f"{Family.TENSOR_MEMORY}MmaOp")


@methods("get_slice")
def _share(ev: CuteInterpreter, tiled: Value, name: str, call: Call) -> Value | None:
    thread = call.get(0, "thr_idx")
    if thread is None:
        return None
    atom = atom_of(tiled)
    per_thread = thread.stage == RUNTIME and not atom.whole_rows
    held = replace(atom, name=_SHARES.get(atom.name or ""), per_thread=per_thread, whole_rows=False)
    return Staged(held, UNKNOWN, None, tiled.sources, ev.epoch)


def _copy_share(atom: Atom, layout: Layout) -> Layout:
    """((one instruction, the others of a tile), the tiles in each mode...)."""
    rest: Layout = algebra.blurred(layouts.top_modes(layout))
    if atom.tile:
        rest = algebra.rest_of_tiles(layout, tuple(Leaf(extent, 1) for extent in atom.tile))
    if isinstance(rest, Modes) and len(rest.items) == 1:
        rest = Modes((Opaque(algebra.total(rest.items[0])),), rest.open)
    width = tensors.element_width(atom.elements[0]) if atom.elements else None
    at_once, values = atom.bits // width if atom.bits and width else None, layouts.size(atom.values)
    at_once = 1 if atom.bits == 0 else at_once
    first: Layout = layouts.of_rank(2)
    if at_once and values and values % at_once == 0 and instructions.is_per_thread(atom):
        step = Leaf(at_once, _stride_of_values(atom.values, layout, at_once))
        first = Modes(
            (step if step.stride or at_once == 1 else Opaque(at_once), Opaque(values // at_once))
        )
    return algebra.concatenated(Modes((first,)), layouts.top_modes(rest))


def _stride_of_values(values: Layout, layout: Layout, count: int) -> Number:
    """How far apart in a tensor a thread's first `count` values lie, if they lie in one mode."""
    pairs = zip(layouts.top_modes(values).items, layouts.top_modes(layout).items, strict=False)
    for held, mode in pairs:
        if isinstance(held, Leaf) and held.stride == 1 and isinstance(held.extent, int):
            if held.extent > 1 and held.extent % count == 0 and isinstance(mode, Leaf):
                is_long = (layouts.size(mode) or count) >= count
                return mode.stride if is_long else None
    return None


def _matrix_share(atom: Atom, letter: str, layout: Layout) -> Layout:
    """(one instruction's values, its repeats along each of the first two modes, the rest...)."""
    modes, axes = algebra.at_least(layout, 2), _AXES[letter]
    counts = []
    for mode, axis in zip(modes.items, axes, strict=False):
        step, whole = atom.tile[axis] if atom.tile else None, layouts.size(mode)
        is_even = step and whole and whole % step == 0
        counts.append(Opaque(whole // step if step and whole and is_even else None))
    family, first = instructions.family_of(atom), ANY_LAYOUT
    extents = [atom.extents[axis] if atom.extents else None for axis in axes]
    if family is Family.WARPGROUP and (
        letter == "B" or (letter == "A" and atom.source is Space.SHARED)
    ):
        pairs = zip(modes.items, extents, strict=False)
        if all(isinstance(mode, Leaf) for mode in modes.items[:2]):
            return Modes(
                (
                    Modes(tuple(algebra.composed(m, Leaf(e, 1)) for m, e in pairs)),
                    *counts,
                    *modes.items[2:],
                ),
                modes.open,
            )
    elif family in instructions.THREADS and None not in extents:
        first = Opaque(prod(extent or 0 for extent in extents) // instructions.THREADS[family])
    return Modes((first, *counts, *modes.items[2:]), modes.open)


@methods(*(f"partition_{letter}" for letter in "SDABC"), "retile")
def _partition(ev: CuteInterpreter, share: Value, name: str, call: Call) -> Value | None:
    def of_tensor(call: Call) -> Value | None:
        whole = Operand(call.node_of(call.values[0]), call.values[0])
        if not signatures.require(ev, whole, Due.TENSOR, name) or type(whole.value) is NoneValue:
            return None
        atom, held = atom_of(share), tensors.viewed(ev, whole.value)
        try:
            if name == "retile":
                layout = algebra.blurred(held.layout)
            elif name[-1] in "SD":
                layout = _copy_share(atom, held.layout)
            else:
                layout = _matrix_share(atom, name[-1], held.layout)
        except Misfit as misfit:
            operands.report_misfit(ev, call.node, Problem.TOO_FEW_MODES, name, whole, misfit)
            layout = ANY_LAYOUT
        if held.contents is Contents.COORDINATES and atom.per_thread:
            held = replace(held, contents=Contents.THREAD_COORDINATES)
        held = tensors.with_layout(ev, held, layout, call.node)
        return tensors.view(ev, whole.value, held, call.node, share)

    return for_each_case(ev, call, of_tensor) if len(call.values) == 1 else None


@methods(*(f"partition_shape_{letter}" for letter in "ABC"))
def _partition_shape(ev: CuteInterpreter, mma: Value, name: str, call: Call) -> Value | None:
    shape = shape_of(call.values[0]) if call.values else ANY_LAYOUT
    if (layouts.rank(shape) or 0) < 2:
        return None
    made = algebra.without_strides(_matrix_share(atom_of(mma), name[-1], shape))
    whole = ev.symbols.term(name, (mma, *call.values), call.node, None, UNKNOWN)
    return operands.shape_value(ev, made, whole, call.node)


@methods(*(f"make_fragment_{letter}" for letter in "ABC"))
def _fragment(ev: CuteInterpreter, mma: Value, name: str, call: Call) -> Value | None:
    source, atom, letter = operand(call, 0, "input"), atom_of(mma), name[-1]
    if source is None:
        return None
    family, layout = instructions.family_of(atom), algebra.without_strides(shape_of(source.value))
    held = Tensor(TENSOR, certain=True)
    if instructions.holds_in_registers(atom, letter):
        element = atom.elements["ABC".index(letter)] if len(atom.elements) == 3 else None
        held = replace(held, element=element, space=Space.REGISTER)
    else:
        layout = algebra.blurred(layout)
        if family is Family.TENSOR_MEMORY and letter == "C":
            held = replace(held, space=Space.TENSOR)
        elif family is Family.WARPGROUP and (letter == "B" or atom.source is Space.SHARED):
            _check_described(ev, name, source, Operand(call.receiver_node, mma))
    return tensors.fresh(
        ev, tensors.with_layout(ev, held, layout, call.node), call.node, call.values
    )


def _check_described(ev: CuteInterpreter, name: str, source: Operand, mma: Operand) -> None:
    """A warpgroup instruction reads its operand through a descriptor of shared memory."""
    held = source.value.type
    if not isinstance(held, Tensor):
        return
    if held.space not in (None, Space.SHARED):
        report(ev, source.node, Problem.WRONG_SPACE, name, [source, mma], held.space, Space.SHARED)
    elif held.composed:
        report(ev, source.node, Problem.COMPOSED_OPERAND, name, [source])
    elif held.composed is False and held.swizzled is False:
        width, tile = tensors.element_width(held.element), layouts.first_mode(held.layout)
        strides = [leaf.stride if isinstance(leaf, Leaf) else None for leaf in layouts.leaves(tile)]
        # Without a swizzle, the rows of a core matrix follow each other without a gap.
        if width and len(strides) == 2 and all(isinstance(stride, int) for stride in strides):
            if set(strides) != {1, _CORE_MATRIX_BITS // width}:
                report(ev, source.node, Problem.NO_DESCRIPTOR, name, [source])


@models(
    "nvgpu.cpasync.make_tiled_tma_atom",
    "nvgpu.make_tiled_tma_atom_A",
    "nvgpu.make_tiled_tma_atom_B",
)
def _tma_atom(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    """The atom, and a tensor of coordinates that stands for the global one."""
    source = call.get(1, "gmem_tensor")
    held = Atom("cutlass.cute.CopyAtom", atom_of(call.get(0, "op")).instruction)
    atom = Staged(held, UNKNOWN, None, UNTRACKED_INPUT, ev.epoch)
    atom.identity = object()
    layout = algebra.without_strides(shape_of(source))
    if not call.kwargs.keys().isdisjoint(("internal_type", "gmem_coord_tensor")):
        layout = algebra.blurred(layout)
    coordinates = tensors.with_layout(ev, Tensor(TENSOR, certain=True), layout, call.node)
    tensor = tensors.fresh(ev, coordinates, call.node, call.values)
    pair = ev.seq(TUPLE, [atom, tensor])
    known = {"atom": atom, "tma_tensor": tensor, "smem_layout": ev.symbols.unknown(call.node)}
    ev.dsl.properties.update({(pair, field): value for field, value in known.items()})
    return pair


@models("nvgpu.cpasync.tma_partition")
@in_each_case
def _tma_partition(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    """The first mode of each tensor is one box, and becomes (one instruction, the others)."""
    shared, whole = operand(call, 3, "smem_tensor"), operand(call, 4, "gmem_tensor")
    if shared is None or whole is None or isinstance(whole.value, (Seq, Choice, NoneValue)):
        return None
    made, sizes = list[Value](), []
    for each in (shared, whole):
        held = tensors.viewed(ev, each.value)
        modes = layouts.top_modes(held.layout)
        sizes.append(layouts.size(layouts.first_mode(modes)))
        layout = Modes((ANY_LAYOUT, *modes.items[1:]), modes.open)
        held = tensors.with_layout(ev, held, layout, call.node)
        made.append(tensors.view(ev, each.value, held, call.node, *call.values))
    space = tensors.viewed(ev, shared.value).space
    if space not in (None, Space.SHARED):
        pair = [shared, operand(call, 0, "atom") or shared]
        report(ev, shared.node, Problem.WRONG_SPACE, name, pair, space, Space.SHARED)
    elif sizes[0] and sizes[1] and sizes[0] != sizes[1]:
        report(
            ev,
            call.node,
            Problem.UNEQUAL_MODES,
            name,
            [shared, whole],
            Axis.FIRST,
            sizes[0],
            sizes[1],
        )
    return ev.seq(TUPLE, made)
