"""What `T.gemm` does not take."""

from kcheck.dialects.tilelang.misuses import (
    InstructionShape,
    NoPartition,
    NotAMatrix,
    Partition,
    ProductLayouts,
    ProductShapes,
    ProductTypes,
)
from kcheck.dialects.tilelang.rules import tensors
from kcheck.dialects.tilelang.rules.registry import CHECKS, block_mark
from kcheck.dialects.tilelang.rules.tensors import counted, made_mark, name_of, shape, subject
from kcheck.rules.finding import Finding, Mark


@CHECKS.on(NotAMatrix)
def _not_a_matrix(fact: NotAMatrix) -> Finding:
    return Finding(
        tensors.SHAPE,
        f"`T.{fact.operation}` takes matrices, but {subject(fact.tile)} is {shape(fact.tile)}",
        marks=tensors.shape_marks(fact.tile),
        help="give it two dimensions, or pick a matrix out, as in `tiles[stage, :, :]`",
        calls=True,
    )


@CHECKS.on(ProductShapes)
def _shapes(fact: ProductShapes) -> Finding:
    sides = [f"`{size}` in {subject(tile)}" for tile, size in fact.sides]
    remedy = "multiply `(M, K)` by `(K, N)` into `(M, N)`"
    if fact.fits_swapped:
        remedy = "the shapes agree with the two inputs swapped"
    elif fact.flip:
        remedy = f"the shapes agree with `{fact.flip[0]}={fact.flip[1]}`"
    return Finding(
        tensors.SHAPE,
        f"{fact.axis} of `T.{fact.operation}` is {sides[0]}, but {sides[1]}",
        " and ".join(shape(tile) for tile, _ in fact.sides),
        tensors.shape_marks(*(tile for tile, _ in fact.sides)),
        remedy,
        calls=True,
    )


@CHECKS.on(ProductTypes)
def _types(fact: ProductTypes) -> Finding:
    (a, left), (b, right), *result = fact.operands
    if result:
        ((c, total),) = result
        message = f"cannot add products of `{left}` into {name_of(c)}, which is `{total}`"
        remedy = f"make it `{fact.accumulators[0]}`; `T.copy` converts the result"
    elif left == right:
        message, remedy = f"has no instruction for `{left}`", "use a floating type or `int8`"
    else:
        message = (
            f"needs inputs of one type, but {name_of(a)} is `{left}` and {name_of(b)} is `{right}`"
        )
        remedy = "allocate both with one type; `T.copy` converts"
    return Finding(
        tensors.ELEMENT,
        f"`T.{fact.operation}` {message}",
        marks=[made_mark(buffer, f"`{dtype}`") for buffer, dtype in fact.operands],
        help=remedy,
        calls=True,
    )


@CHECKS.on(InstructionShape)
def _instruction(fact: InstructionShape) -> Finding:
    step = f"{fact.step} for `{fact.dtype}`" if fact.axis == "K" else fact.step
    padded = fact.extent + -fact.extent % fact.step
    return Finding(
        tensors.OPERAND,
        f"{fact.axis} of this product is {fact.extent}, but must be a multiple of {step}",
        marks=tensors.shape_marks(fact.tile),
        help=f"pad it to {padded}" + ", and fill the padding with zeros" * (fact.axis == "K"),
        cause=(fact.tile.buffer.shaped_at.node, fact.axis),
        calls=True,
    )


@CHECKS.on(NoPartition)
def _no_partition(fact: NoPartition) -> Finding:
    rows, columns = fact.tile.extents[-2:]
    warps, piece = counted(fact.threads // 32, "warp"), "16 by 8"
    if fact.in_groups:
        piece = "64 by 8 for each four of them"
    fitting = " or ".join(map(str, fact.fitting_threads[-2:]))
    return Finding(
        tensors.OPERAND,
        f"{warps} cannot share a result of {rows} by {columns} in pieces of {piece}",
        marks=[*tensors.shape_marks(fact.tile), block_mark(fact.launch, f"{fact.threads} threads")],
        help=f"use {fitting} threads, or another tile",
        cause=fact.tile.buffer.shaped_at.node,
        calls=True,
    )


def _split(partition: Partition) -> str:
    return f"its warps stand {partition.rows} by {partition.columns}"


@CHECKS.on(ProductLayouts)
def _layouts(fact: ProductLayouts) -> Finding:
    earlier, later = fact.partitions
    name = name_of(fact.buffer)
    if fact.is_accumulator:
        message = f"two products spread their accumulator {name} over the warps in different ways"
        remedy = "give both the same `policy`"
    else:
        message = (
            f"each warp needs whole rows of {name}, which another product has spread otherwise"
        )
        remedy = (
            f"keep {name} in shared memory, or give both `policy=T.GemmWarpPolicy.FullRow` "
            "and at least 16 rows for each warp"
        )
    marks = [Mark(fact.earlier.frame.module, fact.earlier.node, _split(earlier))]
    marks.append(block_mark(fact.launch, counted(later.rows * later.columns, "warp")))
    return Finding(tensors.LAYOUT, message, _split(later), marks, remedy, calls=True)
