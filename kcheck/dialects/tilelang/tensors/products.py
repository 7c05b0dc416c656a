"""`T.gemm`: the shapes, types and places of its operands, and how warps share its result."""

from collections.abc import Iterator
from typing import NamedTuple

from kcheck.dialects.tilelang.misuses import (
    DynamicExtent,
    InstructionShape,
    NoPartition,
    NotAMatrix,
    Partition,
    ProductShapes,
    ProductTypes,
    Tile,
    WrongSpace,
)
from kcheck.dialects.tilelang.program import Block, Statement
from kcheck.dialects.tilelang.sizes import Size
from kcheck.dialects.tilelang.tensors import targets
from kcheck.dialects.tilelang.tensors.cases import Case
from kcheck.dialects.tilelang.values import (
    FRAGMENT,
    GLOBAL,
    LOCAL,
    OPAQUE,
    SHARED,
    Load,
    Operation,
    differs_by_thread,
    inputs_of,
    number,
)
from kcheck.engine.facts import Fact
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import External, NoneValue
from kcheck.logic.bdd import Cond

_WARP, _WARPGROUP = 32, 4
_ROWS, _COLUMNS, _DEPTH_BITS = 16, 8, 256
"""What one warp's instruction covers."""
_DEFAULT_THREADS = 128
_FLAGS = ("transpose_A", "transpose_B")


class _Instruction(NamedTuple):
    bits: int
    accumulators: tuple[str, ...]


_INSTRUCTIONS = {
    "float16": _Instruction(16, ("float32", "float16")),
    "bfloat16": _Instruction(16, ("float32",)),
    "float32": _Instruction(32, ("float32",)),
    "float64": _Instruction(64, ("float64",)),
    **dict.fromkeys(("int8", "uint8"), _Instruction(8, ("int32",))),
    **dict.fromkeys(
        ("float8_e4m3", "float8_e4m3fn", "float8_e5m2"), _Instruction(8, ("float32", "float16"))
    ),
}
_WITHOUT_INSTRUCTION = {"int16", "uint16", "int32", "uint32", "int64", "uint64", "bool"}


class Product(NamedTuple):
    """One that the compiler accepts by itself, in the specialisations `when`."""

    statement: Statement
    operation: Operation
    when: Cond
    left: Tile | None
    """None if it is transposed."""
    result: Tile
    partitions: list[Partition]
    """For each kind of GPU that may be meant."""


def check(
    case: Case, operation: Operation, statement: Statement, sound: list[Product]
) -> Fact | None:
    a, b, c = (_matrix(case, operation, name) for name in "ABC")
    flags = [case.flag(operation.arguments.get(name)) for name in _FLAGS]
    for tile in filter(None, (a, b, c)):
        if len(tile.extents) < 2 or any(e.number not in (None, 1) for e in tile.extents[:-2]):
            return NotAMatrix(tile.node, operation.op, tile)
        if extent := next((e for e in tile.extents[-2:] if e.is_dynamic), None):
            return DynamicExtent(tile.node, tile, extent, operation.op)
    if not a or not b or not c:
        return None
    if flags[0] is not None and flags[1] is not None:
        if fault := _shapes(case, operation, a, b, c, (flags[0], flags[1])):
            return fault
    options = targets.warpgroup_options(case.ev, statement.block)
    if not options:
        return None
    if fault := _spaces(case, operation, a, b, c):
        return fault
    if c.buffer.memory.space is not FRAGMENT:
        return None  # tensor memory has instructions of its own
    if fault := _types(case, operation, a, b, c):
        return fault
    dtype = case.dtype(a.buffer) or ""
    rows, columns = (extent.number for extent in c.extents[-2:])
    depth = None if flags[0] is None else a.extents[-2 if flags[0] else -1].number
    steps = [("M", rows, _ROWS, c), ("N", columns, _COLUMNS, c)]
    if instruction := _INSTRUCTIONS.get(dtype):
        step = _DEPTH_BITS // instruction.bits
        if depth and (depth >= step or case.ev.dsl.release.has("full-depth-products")):
            steps.append(("K", depth, step, a))
    for axis, count, step, tile in steps:
        if count and count % step:
            return InstructionShape(operation.node, axis, count, step, tile, dtype)

    launch, threads = targets.launch_around(statement.block), _threads(case, statement.block)
    if not launch or not threads or not rows or not columns:
        return None
    warps, has_instruction = threads // _WARP, _has_warpgroup_form(dtype, flags)
    if b.buffer.memory.space is not SHARED or rows < _ROWS * _WARPGROUP or warps % _WARPGROUP:
        has_instruction = False
    groups = [option and has_instruction for option in options]
    if not any(_fitting(rows, columns, warps, bool(grouped)) for grouped in groups):
        usual = (32, 64, 128, 256, 512)
        fitting = [
            n for n in usual if _fitting(rows, columns, n // _WARP, all(groups) and n >= 128)
        ]
        return NoPartition(operation.node, c, threads, launch, all(groups), tuple(fitting))
    policy = _policy(case, operation)
    if policy and None not in groups:
        chosen = [_partition(policy, rows, columns, warps, bool(grouped)) for grouped in groups]
        if None not in chosen:
            when = case.ev.logic.both(statement.when, case.when)
            left = a if flags[0] is False else None
            sound.append(Product(statement, operation, when, left, c, list(filter(None, chosen))))
    return None


def _matrix(case: Case, operation: Operation, name: str) -> Tile | None:
    """The compiler may take a slice that was bound to a name for its whole buffer."""
    value, node = operation.arguments.get(name), operation.node_of(name)
    if value is None or (isinstance(arm := case.pick(value), Load) and arm.node is not node):
        return None
    return case.tile(value, node)


def _axes(
    a: Tile, b: Tile, c: Tile, flags: tuple[bool, bool]
) -> Iterator[tuple[str, tuple[Tile, Size], tuple[Tile, Size]]]:
    """The two extents that give each of K, M and N."""
    rows, depth = a.extents[-2:][:: -1 if flags[0] else 1]
    other_depth, columns = b.extents[-2:][:: -1 if flags[1] else 1]
    yield "K", (a, depth), (b, other_depth)
    yield "M", (a, rows), (c, c.extents[-2])
    yield "N", (b, columns), (c, c.extents[-1])


def _shapes(
    case: Case, operation: Operation, a: Tile, b: Tile, c: Tile, flags: tuple[bool, bool]
) -> Fact | None:
    options = (operation.arguments.get(name) for name in ("use_2cta", "annotations"))
    may_be_paired = any(option and type(option) is not NoneValue for option in options)
    unlike = [
        (axis, ours, theirs)
        for axis, ours, theirs in _axes(a, b, c, flags)
        if ours[1] != theirs[1] and not (axis == "N" and may_be_paired)  # each block has half of B
    ]
    if not unlike:
        return None
    flip = None
    for position, flipped in enumerate([(not flags[0], flags[1]), (flags[0], not flags[1])]):
        if all(ours[1] == theirs[1] for _, ours, theirs in _axes(a, b, c, flipped)):
            flip = _FLAGS[position], flipped[position]
    swaps = all(ours[1] == theirs[1] for _, ours, theirs in _axes(b, a, c, flags))
    sure = [each for each in unlike if each[1][1].differs_from(each[2][1])]
    axis, ours, theirs = (sure or unlike)[0]
    if sure or ((flip or swaps) and case.assume_unequal(ours[1], theirs[1])):
        return ProductShapes(operation.node, operation.op, axis, (ours, theirs), flip, swaps)
    return None


def _spaces(case: Case, operation: Operation, a: Tile, b: Tile, c: Tile) -> Fact | None:
    may_be_metal = not targets.names_cuda(case.ev)
    for tile in (a, b):
        if tile.buffer.memory.space in (GLOBAL, LOCAL):
            return WrongSpace(tile.node, operation.op, tile.buffer, may_be_metal=may_be_metal)
    if c.buffer.memory.space in (GLOBAL, LOCAL, SHARED):
        return WrongSpace(c.node, operation.op, c.buffer, True, may_be_metal)
    return None


def _types(case: Case, operation: Operation, a: Tile, b: Tile, c: Tile) -> Fact | None:
    left, right, total = (case.dtype(tile.buffer) or "" for tile in (a, b, c))
    inputs = (a.buffer, left), (b.buffer, right)
    first, second = _INSTRUCTIONS.get(left), _INSTRUCTIONS.get(right)
    if left in _WITHOUT_INSTRUCTION and right:
        return ProductTypes(operation.node, operation.op, inputs)
    if not first or not second:
        return None
    if left != right and not (first == second and first.bits == 8):
        return ProductTypes(operation.node, operation.op, inputs)
    if total and total not in first.accumulators:
        operands = (*inputs, (c.buffer, total))
        return ProductTypes(operation.node, operation.op, operands, first.accumulators)
    return None


def _has_warpgroup_form(dtype: str, flags: list[bool | None]) -> bool | None:
    if dtype not in _INSTRUCTIONS or (_INSTRUCTIONS[dtype].bits == 8 and None in flags):
        return None
    bits = _INSTRUCTIONS[dtype].bits
    return None if bits == 32 else bits == 16 or (bits == 8 and flags == [False, True])


def _threads(case: Case, block: Block) -> int | None:
    """How many threads run a statement, if all those of the launch do."""
    for outer in block.outwards():
        if outer.construct == "Kernel":
            given = outer.options.get("threads")
            if given is None or type(case.pick(given)) is NoneValue:
                is_listed = outer.options.get("unlisted") is case.ev.symbols.false
                return _DEFAULT_THREADS if is_listed else None
            return number(case.pick(given))
        if outer.kind is RegionKind.WITH:
            return None
        if outer.kind is not RegionKind.FOR and outer.test:
            if differs_by_thread(outer.test) or OPAQUE in inputs_of(outer.test):
                return None
    return None


def _policy(case: Case, operation: Operation) -> str | None:
    given = operation.arguments.get("policy")
    if given is None:
        return "Square"
    policy = case.pick(given)
    name = policy.name.rpartition(".")[2] if type(policy) is External else None
    return name if name in ("Square", "FullRow", "FullCol") else None


def _fitting(rows: int, columns: int, warps: int, in_groups: bool) -> list[Partition]:
    """From the fewest warps along the rows to the most."""
    step = _WARPGROUP if in_groups else 1
    return [
        Partition(m, warps // m)
        for m in range(step, min(warps, _WARP) + 1, step)
        if warps % m == 0 and rows % (m * _ROWS) == 0 and columns % (warps // m * _COLUMNS) == 0
    ]


def _partition(
    policy: str, rows: int, columns: int, warps: int, in_groups: bool
) -> Partition | None:
    def imbalance(partition: Partition) -> float:
        down, across = rows / (partition.rows * _ROWS), columns / (partition.columns * _COLUMNS)
        return abs(down / across - rows / columns)

    fitting = _fitting(rows, columns, warps, in_groups)
    if not fitting:
        return None
    return min(fitting, key=imbalance) if policy == "Square" else fitting[-(policy == "FullRow")]
