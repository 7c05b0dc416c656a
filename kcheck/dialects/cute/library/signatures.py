"""Holds a call or an attribute to the library: to its tables, and to the sorts of its operands."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import reduce

from kcheck.api.table import Entry, Table
from kcheck.dialects.cute import numeric, patches, tensors
from kcheck.dialects.cute.library import operands
from kcheck.dialects.cute.library.operands import report, sort_of
from kcheck.dialects.cute.library.registry import full_name, models
from kcheck.dialects.cute.misuses import Due, HostMisuse, Operand, OutsideTrace, Problem, Sort
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.arguments import Call
from kcheck.engine.facts import Misfit, Mismatch, Use
from kcheck.engine.python import choices
from kcheck.engine.state import Phase
from kcheck.engine.types import Atom
from kcheck.engine.values import RUNTIME, Choice, Seq, Staged, Value
from kcheck.logic.bdd import FALSE, TRUE

_SHAPES = {Sort.TUPLE, Sort.INTEGER}
_NUMBERS = {Sort.INTEGER, Sort.FLOAT}
_ACCEPTED: dict[Due, set[Sort]] = {
    Due.TENSOR: {Sort.TENSOR},
    Due.TENSORS: {Sort.TENSOR, Sort.TUPLE, Sort.LIST},
    Due.LAYOUT: {Sort.LAYOUT},
    Due.TENSOR_OR_LAYOUT: {Sort.TENSOR, Sort.LAYOUT},
    Due.SHAPED: {Sort.TENSOR, Sort.LAYOUT, Sort.ATOM, *_SHAPES},
    Due.MODEL: {Sort.TENSOR, Sort.LAYOUT, Sort.VECTOR},
    Due.SHAPE: _SHAPES,
    Due.SHAPE_OR_LAYOUT: {Sort.LAYOUT, *_SHAPES},
    Due.TILER: {Sort.LAYOUT, *_SHAPES},
    Due.DIVISOR: {Sort.LAYOUT, Sort.TUPLE},
    Due.COORDINATES: {Sort.TUPLE},
    Due.ADDRESS: {Sort.POINTER, Sort.INTEGER},
    Due.COORDINATE: {Sort.NONE, *_SHAPES},
    Due.ITERATOR: {Sort.POINTER, *_SHAPES},
    Due.POINTER: {Sort.POINTER},
    Due.DTYPE: {Sort.DTYPE},
    Due.INTEGER: {Sort.INTEGER},
    Due.NUMBER: {Sort.VECTOR, *_NUMBERS},  # a vector is converted without a word
    Due.SCALAR: _NUMBERS,
    Due.VECTOR: {Sort.VECTOR},
    Due.VALUE: {Sort.VECTOR, *_NUMBERS},
    Due.ATOM: {Sort.ATOM},
    Due.INSTRUCTION: {Sort.INSTRUCTION, Sort.ATOM},
}
_TILERS = (Due.TILER, Due.DIVISOR)
_NO_EXTENTS = {Sort.TENSOR, Sort.VECTOR, Sort.POINTER, Sort.DTYPE, Sort.FLOAT, Sort.STRING}

# The leading parameters of each function, with what is due. `?` marks one that may be None.
_OPERANDS = {
    "make_layout make_identity_layout make_identity_tensor": "shape:SHAPE",
    "make_ordered_layout": "shape:SHAPE order:SHAPE",
    "make_tensor": "iterator:ITERATOR layout:SHAPE_OR_LAYOUT",
    "make_rmem_tensor make_fragment": "layout_or_shape:SHAPE_OR_LAYOUT dtype:DTYPE",
    "make_rmem_tensor_like make_fragment_like": "src:MODEL dtype?:DTYPE",
    "recast_tensor": "src:TENSOR dtype:DTYPE",
    "recast_ptr": "ptr:POINTER",
    "make_ptr runtime.make_ptr": "dtype:DTYPE",
    "runtime.make_fake_tensor runtime.make_fake_compact_tensor": "dtype:DTYPE",
    "arch.mbarrier_init arch.mbarrier_wait arch.mbarrier_arrive": "mbar_ptr:ADDRESS",
    "arch.mbarrier_arrive_and_expect_tx arch.mbarrier_expect_tx": "mbar_ptr:ADDRESS",
    "arch.atomic_add arch.atomic_max arch.atomic_min": "ptr:ADDRESS",
    "arch.alloc_smem": "element_type:DTYPE size_in_elems:INTEGER",
    "cutlass.utils.SmemAllocator.allocate_array": "element_type:DTYPE num_elems:INTEGER",
    "cutlass.utils.SmemAllocator.allocate_tensor": "element_type:DTYPE layout:SHAPE_OR_LAYOUT",
    "domain_offset": "coord:COORDINATE tensor:TENSOR",
    "local_tile": "input:TENSOR tiler:DIVISOR coord:COORDINATES",
    "local_partition": "target:TENSOR tiler:TILER index:INTEGER",
    "logical_divide": "target:TENSOR_OR_LAYOUT tiler:TILER",
    "zipped_divide tiled_divide flat_divide": "target:TENSOR_OR_LAYOUT tiler:DIVISOR",
    "composition": "lhs:TENSOR_OR_LAYOUT rhs:TILER",
    "slice_": "src:SHAPED coord:COORDINATE",
    "group_modes": "input:SHAPED begin:INTEGER end?:INTEGER",
    "coalesce filter filter_zeros": "input:TENSOR_OR_LAYOUT",
    "select get": "input:SHAPE_OR_LAYOUT",
    "size": "a:SHAPED",
    "cosize": "a:TENSOR_OR_LAYOUT",
    "size_in_bytes": "dtype:DTYPE",
    "right_inverse left_inverse": "input:LAYOUT",
    "tile_to_shape": "atom:LAYOUT trg_shape:SHAPED order:SHAPE",
    "full": "shape:SHAPE fill_value:NUMBER dtype:DTYPE",
    "full_like": "a:MODEL fill_value:NUMBER dtype?:DTYPE",
    "where": "cond:VECTOR x:VALUE y:VALUE",
    "copy": "atom:ATOM src:TENSORS dst:TENSORS pred?:TENSOR",
    "autovec_copy basic_copy": "src:TENSOR dst:TENSOR",
    "basic_copy_if": "pred:TENSOR src:TENSOR dst:TENSOR",
    "gemm": "atom:ATOM d:TENSOR a:TENSORS b:TENSORS c:TENSOR",
    "make_copy_atom": "op:INSTRUCTION copy_internal_type:DTYPE",
    "make_tiled_mma": "op_or_atom:INSTRUCTION atom_layout_mnk:SHAPE_OR_LAYOUT",
    "make_tiled_copy": "atom:ATOM layout_tv:LAYOUT tiler_mn:TILER",
    "make_tiled_copy_tv": "atom:ATOM thr_layout:LAYOUT val_layout:LAYOUT",
    "nvgpu.cpasync.make_tiled_tma_atom": "op:INSTRUCTION gmem_tensor:TENSOR smem_layout_:LAYOUT",
    "nvgpu.make_tiled_tma_atom_A nvgpu.make_tiled_tma_atom_B": (
        "op:INSTRUCTION gmem_tensor:TENSOR smem_layout:LAYOUT mma_tiler_mnk:SHAPE tiled_mma:ATOM"
    ),
    "nvgpu.cpasync.tma_partition": (
        "atom:ATOM cta_coord:COORDINATE cta_layout:LAYOUT smem_tensor:TENSOR gmem_tensor:TENSORS"
    ),
    "nvgpu.tcgen05.make_tmem_copy": "atom:ATOM tmem_tensor:TENSOR",
}
DUE = {
    full_name(name): [
        (keyword.rstrip("?"), keyword.endswith("?"), Due[due])
        for keyword, _, due in (word.partition(":") for word in words.split())
    ]
    for names, words in _OPERANDS.items()
    for name in names.split()
}
_BUILD_IR = """
    autovec_copy coalesce composition copy cosize filter_zeros flat_divide gemm left_inverse
    local_partition local_tile logical_divide make_copy_atom make_fragment make_identity_layout
    make_identity_tensor make_layout make_mma_atom make_ordered_layout make_rmem_tensor make_swizzle
    make_tensor make_tiled_mma right_inverse size tile_to_shape tiled_divide zipped_divide
"""
NEED_A_TRACE = frozenset(map(full_name, _BUILD_IR.split()))
_OF_THE_HOST = "cutlass.cute.runtime."
ALIASES = frozenset(map(full_name, ("Shape", "Coord", "Stride", "IntTuple", "Tile", "Tiler")))
"""Unions of Python's types."""

# The classes of the objects that stand behind a public one.
_REAL_CLASSES = {
    tensors.TENSOR: ("tensor._Tensor", "runtime._Tensor", "runtime._FakeTensor"),
    tensors.LAYOUT: ("core._Layout", "core._ComposedLayout"),
    tensors.COMPOSED_LAYOUT: ("core._ComposedLayout",),
    tensors.POINTER: ("core._Pointer", "runtime._Pointer"),
    **dict.fromkeys(("cutlass.cute.MmaAtom", "cutlass.cute.CopyAtom"), ()),
}
_OF_TMA_PAIR = ("atom", "tma_tensor", "smem_layout")
"""Of the object that unpacks into a TMA atom and its tensor, and is modelled as a tuple."""
_SET_ON_INSTANCES = frozenset(("value", "signed", "is_float", "type", "op"))


def check_call(ev: CuteInterpreter, name: str, call: Call, receiver: Value | None) -> bool:
    """Returns whether the operands may be of the right sorts."""
    if ev.tracing or name.startswith(_OF_THE_HOST):
        may_be_overridden = receiver and (
            operands.is_only_declared(receiver)
            or (isinstance(receiver, Staged) and receiver.is_reclassed)
        )
        if not call.open and not may_be_overridden:
            _check_binding(ev, name, call, receiver is not None)
        return all(
            require(ev, given, due, name, is_optional)
            for position, (keyword, is_optional, due) in enumerate(DUE.get(name, ()))
            if (given := operands.operand(call, position, keyword))
        )
    if ev.phase is Phase.HOST and name in NEED_A_TRACE:
        ev.record(OutsideTrace(call.node, numeric.short(name)))
    return True


def check_method(ev: CuteInterpreter, receiver: Value, name: str, call: Call) -> None:
    """For one that has a model, which went by its name alone."""
    if ev.tracing and sort_of(receiver) and (classes := real_classes(receiver)):
        _check_binding(ev, f"{classes[0]}.{name}", call, True)
        check_attribute(ev, receiver, name, call.callee_node)


def require(
    ev: CuteInterpreter, given: Operand, due: Due, operation: str, is_optional: bool = False
) -> bool:
    """Reports an operand that is surely not what is due. Returns whether it may be."""
    node, value = given
    if type(value) is Choice:

        def require_arm(arm: Value) -> None:
            require(ev, Operand(node, arm), due, operation, is_optional)

        choices.each(ev, value, node, require_arm)
        return True
    sort = sort_of(value)
    if sort is Sort.NONE or (sort is None and value.declared_input) or sort is Sort.TENSOR:
        if operation and not is_optional and due is not Due.COORDINATE:
            ev.require_not_none(value, node, Use.ARGUMENT, numeric.short(operation))
    if sort is None or sort is Sort.NONE:
        return True
    if sort in _ACCEPTED[due]:
        has_extents = due in (Due.SHAPE, Due.SHAPE_OR_LAYOUT, *_TILERS) and type(value) is Seq
        has_extents &= not operation.endswith(("select", "get"))
        return not has_extents or _has_only_extents(ev, given, due, operation)
    if sort is Sort.TENSOR and due in (Due.VECTOR, Due.VALUE):
        report(ev, node, Problem.NOT_LOADED, operation, [given])
    else:
        report(ev, node, Problem.WRONG_SORT, operation, [given], sort, due)
    return False


def _has_only_extents(ev: CuteInterpreter, given: Operand, due: Due, operation: str) -> bool:
    for part in operands.parts(given.value, given.node):
        sort = sort_of(part.value)
        if sort and (sort in _NO_EXTENTS or (sort is Sort.NONE and due not in _TILERS)):
            report(ev, part.node, Problem.WRONG_PART, operation, [given], sort, due)
            return False
    return True


def _check_binding(ev: CuteInterpreter, name: str, call: Call, is_bound: bool) -> None:
    shape = name, len(call.args), tuple(call.kwargs), is_bound
    for mismatch, when in ev.dsl.release.cases(_mismatch, shape):
        if not patches.is_patched(ev, numeric.short(name)):
            callee = Operand(call.callee_node, ev.symbols.const(name))
            report(ev, call.node, Problem.BAD_ARGUMENTS, name, [callee], mismatch, when=when)


def _mismatch(
    lookup: Callable[[str], Entry | None], call: tuple[str, int, tuple[str, ...], bool]
) -> Mismatch | None:
    """An unknown keyword is left to the check of the API, and so is all that may follow from it."""
    name, count, keywords, is_bound = call
    entry = lookup(name)
    if entry is None or entry.parameters is None or (entry.method and not is_bound):
        return None
    kinds = {parameter.kind for parameter in entry.parameters}
    if "**kwargs" not in kinds and not entry.keywords.issuperset(keywords):
        return None
    by_position = [p for p in entry.parameters if p.kind in ("positional", "positional-only")]
    if count > len(by_position) and "*args" not in kinds:
        return Mismatch(Misfit.SURPLUS, surplus=count - len(by_position))
    filled = [p.name for p in by_position[:count]]
    if repeated := tuple(keyword for keyword in keywords if keyword in filled):
        return Mismatch(Misfit.REPEATED, repeated)
    missing = tuple(
        p.name
        for p in entry.parameters
        if not p.has_default and p.kind not in ("*args", "**kwargs")
        if p.name not in filled and p.name not in keywords
    )
    return Mismatch(Misfit.MISSING, missing) if missing else None


def check_callee(ev: CuteInterpreter, callee: Value, name: str, call: Call) -> None:
    if name in ALIASES:
        alias = Operand(call.callee_node, callee)
        ev.record_since_entry(HostMisuse(call.node, Problem.ALIAS_CALLED, name, (alias,)))


def real_classes(owner: Value) -> tuple[str, ...]:
    name = owner.type.name
    if name is None or (isinstance(owner.type, Atom) and not owner.type.made_at):
        return ()  # an atom from a function without a model may be of a subclass
    return tuple(map(full_name, _REAL_CLASSES[name])) if name in _REAL_CLASSES else (name,)


def _lacks(table: Table, release: str, attribute: str) -> bool:
    """Whether a class surely has no such attribute. Its instances still may."""
    cls, _, name = attribute.rpartition(".")
    entry = table.entry(cls, release)
    return bool(entry and entry.closed and name not in table.attributes(entry, release))


@models("builtins.len")
def _length(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    given = operands.operand(call, 0)
    if given and sort_of(given.value) in (Sort.TENSOR, Sort.VECTOR):
        if not patches.is_patched(ev, "__len__"):
            report(ev, call.node, Problem.NO_ATTRIBUTE, "len", [given], given.value.type.name or "")
    return None


def check_attribute(ev: CuteInterpreter, owner: Value, name: str, node: ast.AST) -> None:
    """`node` is the attribute's expression."""
    sort = sort_of(owner)
    if sort is None or not ev.tracing or name.startswith("_") or name in _SET_ON_INSTANCES:
        return
    if not isinstance(node, ast.Attribute) or node.attr != name:
        return  # it is asked for by `getattr` or the like, which may allow for its absence
    if sort is Sort.TUPLE:
        is_tma = name in _OF_TMA_PAIR and type(owner) is Seq and len(owner.items) == 2
        lacks = FALSE if hasattr((), name) or owner.declared_input or is_tma else TRUE
    else:
        is_python = sort in _NUMBERS and (
            owner.stage != RUNTIME or hasattr(0, name) or hasattr(0.0, name)
        )
        classes = () if is_python or sort is Sort.INSTRUCTION else real_classes(owner)
        each = (ev.dsl.release.where(_lacks, f"{cls}.{name}") for cls in classes)
        lacks = reduce(ev.logic.both, each) if classes else FALSE
    if not lacks or patches.is_patched(ev, name):
        return
    subject = [Operand(node.value, owner)]
    if sort is Sort.TENSOR and name in ("to", "reduce", "reshape", "broadcast_to", "bitcast"):
        report(ev, node.value, Problem.NOT_LOADED, name, subject, when=lacks)
    else:
        report(
            ev, node, Problem.NO_ATTRIBUTE, name, subject, owner.type.name or "tuple", when=lacks
        )
