"""What each copy and matrix instruction of the hardware takes."""

from __future__ import annotations

from typing import NamedTuple

from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.library import operands
from kcheck.dialects.cute.misuses import Operand, Problem, Setting
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.dialects.cute.tensors import as_element
from kcheck.engine.arguments import Call
from kcheck.engine.types import Atom, Space
from kcheck.engine.values import External, Value
from kcheck.logic.tags import Tag

PACKAGE = "cutlass.cute.nvgpu."
BASE = "cutlass.cute.atom.Op"
"""The base class of all instructions."""


class Family(Tag):
    """Each value is how the names of its matrix instructions begin."""

    UNIVERSAL = f"{PACKAGE}MmaUniversal"
    WARP = f"{PACKAGE}warp."
    WARPGROUP = f"{PACKAGE}warpgroup."
    TENSOR_MEMORY = f"{PACKAGE}tcgen05."


THREADS = {Family.UNIVERSAL: 1, Family.WARP: 32, Family.WARPGROUP: 128}
"""How many share the registers of one instruction."""

_G, _S, _R, _T = Space.GLOBAL, Space.SHARED, Space.REGISTER, Space.TENSOR
_ROUTES: dict[str, tuple[Space | None, Space | None]] = {
    "cpasync.CopyG2SOp": (_G, _S),
    "cpasync.CopyBulkTensorTileG2S": (None, _S),
    "cpasync.CopyBulkTensorTileS2G": (_S, None),
    "cpasync.CopyReduceBulkTensorTileS2G": (_S, None),
    "warp.LdMatrix": (_S, _R),
    "warp.StMatrix": (_R, _S),
    "tcgen05.Ld": (_T, _R),
    "tcgen05.St": (_R, _T),
}
"""The memory that a copy reads and writes, by how its name begins."""
_PER_THREAD = (f"{PACKAGE}CopyUniversalOp", f"{PACKAGE}cpasync.CopyG2SOp")


class _Matrix(NamedTuple):
    inputs: tuple[str, ...]
    shape_keyword: str
    shapes: tuple[tuple[int, int, int], ...] = ()
    extents: tuple[tuple[int, ...], ...] = ()
    """Where it takes too many shapes to list: the values of M, N and K."""


_HALVES = ("cutlass.Float16", "cutlass.BFloat16")
_ACCUMULATORS = ("cutlass.Float16", "cutlass.Float32")
_UNIVERSAL = ("cutlass.Float16", "cutlass.Float32", "cutlass.Float64")
_COLUMNS = tuple(range(8, 257, 8))
_MATRICES = {
    f"{Family.WARP}MmaF16BF16Op": _Matrix(_HALVES, "shape_mnk", ((16, 8, 8), (16, 8, 16))),
    f"{Family.WARPGROUP}MmaF16BF16Op": _Matrix(
        _HALVES, "instruction_shape", extents=((64,), _COLUMNS, (16,))
    ),
    f"{Family.TENSOR_MEMORY}MmaF16BF16Op": _Matrix(
        _HALVES, "instruction_shape", extents=((64, 128, 256), _COLUMNS, (16,))
    ),
}


def family_of(atom: Atom) -> Family | None:
    name = atom.instruction or ""
    return next((each for each in Family if "Mma" in name and name.startswith(each.value)), None)


def route_of(atom: Atom) -> tuple[Space | None, Space | None]:
    name = (atom.instruction or "").removeprefix(PACKAGE)
    return next((route for start, route in _ROUTES.items() if name.startswith(start)), (None, None))


def is_per_thread(atom: Atom) -> bool:
    """Whether each thread moves its own contiguous bits."""
    return atom.instruction in _PER_THREAD


def needs_barrier(atom: Atom) -> bool:
    return (atom.instruction or "").startswith(f"{PACKAGE}cpasync.CopyBulkTensorTileG2S")


def source_of(value: Value | None) -> Space | None:
    """What an `OperandSource` names."""
    name = numeric.short(value.name) if type(value) is External else ""
    return {"SMEM": Space.SHARED, "RMEM": Space.REGISTER, "TMEM": Space.TENSOR}.get(name)


def holds_in_registers(atom: Atom, operand: str) -> bool:
    family = family_of(atom)
    if family is Family.WARPGROUP:
        return operand == "C" or (operand == "A" and atom.source is Space.REGISTER)
    return family in (Family.UNIVERSAL, Family.WARP)


def instruction(ev: CuteInterpreter, name: str, call: Call) -> Atom:
    """The type of a new instance of the class `name`. Reports the settings that it refuses."""
    if name == f"{Family.UNIVERSAL}Op":
        dtype = operands.operand(call, 0, "abacc_dtype")
        _check_type(ev, name, dtype, _UNIVERSAL)
        return Atom(name, name, (as_element(dtype and dtype.value),) * 3, extents=(1, 1, 1))
    matrix = _MATRICES.get(name)
    if matrix is None:
        return Atom(name, name)
    inputs, total = operands.operand(call, 0, "ab_dtype"), operands.operand(call, 1, "acc_dtype")
    shape = operands.operand(call, 2, matrix.shape_keyword)
    _check_type(ev, name, inputs, matrix.inputs)
    is_brain = inputs and type(inputs.value) is External and inputs.value.name == _HALVES[1]
    is_narrowed = is_brain and not name.startswith(Family.TENSOR_MEMORY.value)
    _check_type(ev, name, total, _ACCUMULATORS[1:] if is_narrowed else _ACCUMULATORS)
    extents = operands.integers(shape and shape.value)
    if shape and not _check_shape(ev, name, shape, extents, matrix):
        extents = ()
    element = as_element(inputs and inputs.value)
    return Atom(
        name,
        name,
        (element, element, as_element(total and total.value)),
        extents=(*extents, 16)[:3] if len(extents) in (2, 3) else (),
        source=source_of(
            call.get(4 if name.startswith(Family.TENSOR_MEMORY.value) else 3, "a_src")
        ),
    )


def _check_type(
    ev: CuteInterpreter, name: str, dtype: Operand | None, choices: tuple[str, ...]
) -> None:
    if dtype and type(dtype.value) is External and numeric.is_dtype(dtype.value.name):
        if dtype.value.name not in choices:
            setting = Setting(choices)
            operands.report(ev, dtype.node, Problem.UNSUPPORTED_SETTING, name, [dtype], setting)


def _check_shape(
    ev: CuteInterpreter, name: str, shape: Operand, extents: tuple[int | None, ...], matrix: _Matrix
) -> bool:
    refused = [
        Setting(choices, axis)
        for axis, choices, extent in zip("MNK", matrix.extents, extents, strict=False)
        if extent is not None and extent not in choices
    ]
    if matrix.shapes and extents and None not in extents and extents not in matrix.shapes:
        refused.append(Setting(matrix.shapes))
    if refused:
        operands.report(ev, shape.node, Problem.UNSUPPORTED_SETTING, name, [shape], refused[0])
    return not refused
