"""The rules about shapes, types and operands, and the words that their checks share."""

import ast

from kcheck.dialects.tilelang.misuses import Tile
from kcheck.dialects.tilelang.rules.registry import describe
from kcheck.dialects.tilelang.sizes import shape_text
from kcheck.dialects.tilelang.values import Buffer
from kcheck.rules.finding import Mark
from kcheck.semantic.syntax import quoted

COORDINATE = describe(
    "coordinate-mismatch",
    "A subscript does not fit the dimensions of its buffer",
    """
    A subscript has one integer or slice for each dimension. There is no partial indexing, no
    `...` and no `None`. A slice that is read has no step, not even 1, and a number cannot be
    stored to a slice.
    """,
    """
    tile = T.alloc_shared((2, 64, 32), "float16")
    T.copy(A[row, column], tile[stage])
    """,
    """
    tile = T.alloc_shared((2, 64, 32), "float16")
    T.copy(A[row, column], tile[stage, :, :])
    """,
)

SHAPE = describe(
    "shape-mismatch",
    "The shapes of two operands do not agree",
    """
    `T.copy` does not broadcast. Two whole buffers need equal shapes; with a slice, the extents
    other than 1 must be equal. Where they are not, the copy often compiles and runs over the
    extents of the side that is nearer to the registers, which is a warning. `T.gemm` needs M, N
    and K to agree under its transposes, a reduction's result lacks just the reduced dimension,
    and a view keeps the number of bits.

    Sizes that a factory is given may be equal, so two of them are held against each other only
    where another transpose, order of operands or `dim` would make the shapes agree.
    """,
    """
    keys = T.alloc_shared((block_N, dim), "float16")
    T.gemm(queries, keys, scores)
    """,
    """
    keys = T.alloc_shared((block_N, dim), "float16")
    T.gemm(queries, keys, scores, transpose_B=True)
    """,
)

ELEMENT = describe(
    "element-type-mismatch",
    "A value has another element type than its place takes",
    """
    The two inputs of `T.gemm` have one type, except that 8-bit types of one kind may be mixed.
    `float16` and the 8-bit floats add up in `float16` or `float32`, `bfloat16` and `float32` in
    `float32`, and `int8` in `int32`. Stores and copies convert by themselves.
    """,
    """
    left = T.alloc_shared((64, 32), "bfloat16")
    total = T.alloc_fragment((64, 64), "float16")
    """,
    """
    left = T.alloc_shared((64, 32), "bfloat16")
    total = T.alloc_fragment((64, 64), "float32")
    """,
)

MISSING_LOAD = describe(
    "missing-load",
    "A buffer is used where its contents are due",
    "Operators and mathematical functions take elements. None applies to a whole buffer.",
    "scaled = scores * 0.5",
    """
    for i, j in T.Parallel(64, 64):
        scaled[i, j] = scores[i, j] * 0.5
    """,
)

OPERAND = describe(
    "invalid-operand",
    "An operation of the library gets something that it does not take",
    """
    These are: a name that is no data type; a float or a tuple as an extent of a grid or a buffer;
    a grid of more than three dimensions; a number to copy; a dynamic extent in a fragment or a
    product; and an `out_idx` beyond the parameters.

    A warp computes 16 rows and 8 columns of `T.gemm` at a time, over 256 bits of K. So M, N and K
    must be multiples of those, and the warps must form a grid that divides the result. On Hopper
    they stand in fours along the rows. Before 0.1.16 a shorter K is not reported.
    """,
    """
    with T.Kernel(1, threads=192):
        total = T.alloc_fragment((16, 64), "float32")
        T.gemm(left, right, total, clear_accum=True)
    """,
    """
    with T.Kernel(1, threads=128):
        total = T.alloc_fragment((16, 64), "float32")
        T.gemm(left, right, total, clear_accum=True)
    """,
    fixable=True,
)

SPACE = describe(
    "wrong-memory-space",
    "A buffer lies in memory that the operation cannot reach",
    """
    `T.gemm` reads shared memory or fragments, and adds into a fragment or tensor memory. A
    reduction takes no global buffer.
    """,
    'total = T.alloc_shared((64, 64), "float32")',
    'total = T.alloc_fragment((64, 64), "float32")',
)

WRONG_TYPE = describe(
    "wrong-type-used",
    "A value is used as something of another type or length",
    """
    `T.Parallel`, `T.grid` and `T.Kernel` give one index for each extent, and a single name for
    several holds their tuple. A loop's extent is an integer, which `/` never gives, and `/` on two
    integers is refused if one is a runtime value. Python's own faults of this kind count too,
    such as unpacking a pair into three names.
    """,
    """
    for k in T.Pipelined(K / block_K, num_stages=2):
        ...
    """,
    """
    for k in T.Pipelined(T.ceildiv(K, block_K), num_stages=2):
        ...
    """,
)

LAYOUT = describe(
    "layout-conflict",
    "Two uses of a fragment need its elements in different threads",
    """
    Each element of a fragment lives in the registers of one thread. So within one nest of
    `T.Parallel` all subscripts of a fragment must be the same, and a rotated, swapped or gathered
    index cannot be served. A product's result can be the left operand of the next only if no warp
    splits its rows, and two products into one accumulator must split it alike. Older releases
    compile a rotated index, and drop the rotation.
    """,
    """
    pairs = T.alloc_fragment((16, 64), "float32")
    for i, j in T.Parallel(16, 32):
        Y[i, j] = pairs[i, 2 * j] * pairs[i, 2 * j + 1]
    """,
    """
    pairs = T.alloc_shared((16, 64), "float32")
    for i, j in T.Parallel(16, 32):
        Y[i, j] = pairs[i, 2 * j] * pairs[i, 2 * j + 1]
    """,
)


def name_of(buffer: Buffer) -> str:
    return f"the view of {buffer.memory}" if buffer.is_view else str(buffer.memory)


def subject(tile: Tile) -> str:
    """An operand as it is written."""
    if isinstance(tile.node, (ast.Name, ast.Attribute)):
        return quoted(tile.node)
    return name_of(tile.buffer) if tile.is_whole else f"the slice of {tile.buffer.memory}"


def shape(tile: Tile) -> str:
    return f"`{shape_text(tile.extents)}`"


def made_mark(buffer: Buffer, message: str) -> Mark:
    return Mark(buffer.shaped_at.module, buffer.shaped_at.node, message)


def shape_marks(*tiles: Tile) -> list[Mark]:
    """Where the whole buffers among some operands got their shapes."""
    return [made_mark(tile.buffer, f"shape {shape(tile)}") for tile in tiles if tile.is_whole]


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"
