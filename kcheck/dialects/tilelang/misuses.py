"""Facts about buffers and numbers that do not fit their use."""

import ast
from dataclasses import dataclass
from enum import auto
from typing import NamedTuple

from kcheck.dialects.tilelang.program import Block
from kcheck.dialects.tilelang.sizes import Size
from kcheck.dialects.tilelang.values import Buffer, Expr, Load, Memory, Usage
from kcheck.engine.closures import Function
from kcheck.engine.facts import Fact
from kcheck.logic.tags import Tag


class Tile(NamedTuple):
    """An operand of a tile operation: a whole buffer, or a slice of one."""

    node: ast.AST
    buffer: Buffer
    extents: tuple[Size, ...]
    is_whole: bool = True


@dataclass(frozen=True, eq=False)
class IndexCount(Fact):
    tile: Tile
    count: int


class IndexFault(Tag):
    STEP = auto()
    NONE = auto()
    ELLIPSIS = auto()
    FLOAT = auto()
    TUPLE = auto()
    OF_VARIABLE = auto()
    """What is subscripted is a `T.alloc_var`."""
    SLICE_GETS_NUMBER = auto()


@dataclass(frozen=True, eq=False)
class BadIndex(Fact):
    fault: IndexFault
    buffer: Buffer


@dataclass(frozen=True, eq=False)
class BufferAsValue(Fact):
    buffer: Buffer


@dataclass(frozen=True, eq=False)
class IntegerDivision(Fact):
    """`/` on two integers, of which one is a runtime value."""


class Count(Tag):
    """Where an integer is due."""

    LOOP = "the extent of a loop"
    GRID = "the extent of a grid"
    THREADS = "the number of threads"
    SHAPE = "the extent of a buffer"


@dataclass(frozen=True, eq=False)
class NotAnInteger(Fact):
    place: Count
    is_tuple: bool = False
    """Or else it is a float."""


@dataclass(frozen=True, eq=False)
class IndexNames(Fact):
    """A loop or a launch has another number of names than of extents."""

    construct: str
    names: int
    extents: int
    used_at: ast.AST | None = None
    """Where the one name, which holds all the indices, is taken for a number."""


@dataclass(frozen=True, eq=False)
class GridRank(Fact):
    rank: int


@dataclass(frozen=True, eq=False)
class UnknownDtype(Fact):
    given: str | int


@dataclass(frozen=True, eq=False)
class DynamicExtent(Fact):
    tile: Tile
    extent: Size
    operation: str


@dataclass(frozen=True, eq=False)
class NotMemory(Fact):
    """A number stands where an operation takes a buffer."""

    operation: str


class ShapeFault(Tag):
    UNEQUAL = auto()
    """The operation needs the same extents on both sides."""
    IGNORED_SOURCE = auto()
    """A copy compiles, and runs over the destination's extents."""
    IGNORED_DESTINATION = auto()
    START = auto()
    """The element that a copy starts at has fewer indices than the other side has extents."""
    NOT_TRANSPOSED = auto()
    RESIZED = auto()
    """A view has another number of bits than its buffer."""


@dataclass(frozen=True, eq=False)
class ShapeMismatch(Fact):
    fault: ShapeFault
    operation: str
    source: Tile
    target: Tile


@dataclass(frozen=True, eq=False)
class ReducedShape(Fact):
    operation: str
    source: Tile
    target: Tile
    axis: int
    fitting_axis: int | None


@dataclass(frozen=True, eq=False)
class NotAMatrix(Fact):
    operation: str
    tile: Tile


@dataclass(frozen=True, eq=False)
class ProductShapes(Fact):
    operation: str
    axis: str
    """`M`, `N` or `K`."""
    sides: tuple[tuple[Tile, Size], tuple[Tile, Size]]
    flip: tuple[str, bool] | None
    """A flag, and the value of it with which all the shapes agree."""
    fits_swapped: bool


@dataclass(frozen=True, eq=False)
class ProductTypes(Fact):
    operation: str
    operands: tuple[tuple[Buffer, str], ...]
    """A, B and, unless those two are the fault, C; each with its data type."""
    accumulators: tuple[str, ...] = ()
    """The types that C may have."""


@dataclass(frozen=True, eq=False)
class WrongSpace(Fact):
    operation: str
    buffer: Buffer
    is_accumulator: bool = False
    may_be_metal: bool = False
    """Nothing says which back end is meant, and that one takes it."""


@dataclass(frozen=True, eq=False)
class InstructionShape(Fact):
    """An extent of a product is no multiple of the instruction's."""

    axis: str
    extent: int
    step: int
    tile: Tile
    dtype: str = ""


@dataclass(frozen=True, eq=False)
class NoPartition(Fact):
    tile: Tile
    threads: int
    launch: Block
    in_groups: bool
    """Hopper's instruction is used, which takes four warps along the rows."""
    fitting_threads: tuple[int, ...]


class Partition(NamedTuple):
    """How many warps share the rows of a product, and how many its columns."""

    rows: int
    columns: int


@dataclass(frozen=True, eq=False)
class ProductLayouts(Fact):
    """Two products want one fragment, or two that are copies, spread in different ways."""

    buffer: Buffer
    earlier: Expr
    partitions: tuple[Partition, Partition]
    is_accumulator: bool
    """Of the later product. Or else it is its left operand."""
    launch: Block


@dataclass(frozen=True, eq=False)
class FragmentIndices(Fact):
    element: Load
    loop: Block
    other: Load | None
    """The earlier subscript that differs. None if this one alone is the fault."""


@dataclass(frozen=True, eq=False)
class UndeterminedConst(Fact):
    name: str


@dataclass(frozen=True, eq=False)
class NoSuchOutput(Fact):
    position: int
    kernel: Function
    count: int


@dataclass(frozen=True, eq=False)
class UnwrittenOutput(Fact):
    memory: Memory
    usage: Usage
    written: tuple[tuple[int, str], ...]
    """The parameters that the kernel does write, by their positions from the end."""
    is_listed: bool
    """In `out_idx`. Or else it is from `T.empty`."""
    has_company: bool = False
    """Another output is written."""
