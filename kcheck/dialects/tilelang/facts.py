"""What the TileLang driver observes, beside the engine's facts."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from enum import auto

from kcheck.device.passes.uninitialized import UninitializedRead
from kcheck.device.paths import Place
from kcheck.dialects.tilelang.program import Block, Statement
from kcheck.dialects.tilelang.values import Bound, Enclosure, Expr, Memory
from kcheck.engine.facts import Fact
from kcheck.engine.regions import Region
from kcheck.engine.values import Value
from kcheck.logic.tags import Tag


@dataclass(frozen=True, eq=False)
class ExpiredRead(Fact):
    """A name is read outside the block that last bound it."""

    name: str
    block: Block
    bound_at: ast.AST
    is_buffer: bool


@dataclass(frozen=True, eq=False)
class TraceTimeRead(Fact):
    """A name is read after a block in which Python, not the device, changed it."""

    name: str
    block: Block
    changed_at: ast.AST


@dataclass(frozen=True, eq=False)
class NotCarried(Fact):
    """A loop rebinds a name that it has read with the value from before the loop."""

    name: str
    block: Block
    read_at: ast.AST
    is_static: bool


@dataclass(frozen=True, eq=False)
class Discarded(Fact):
    """Plain Python makes an operation and does not hand it to the builder."""

    operation: Expr


class Refusal(Tag):
    """What the rewriter or the builder does not take."""

    LOOP_ELSE = auto()
    ATTRIBUTE_STORE = auto()
    STATIC_WHILE = auto()
    BUFFER_TEST = auto()
    BUFFER_UPDATE = auto()
    BUFFER_LOOP = auto()
    LAZY_MACRO = auto()
    NESTED_FUNCTION = auto()
    PLAIN_STORE = auto()
    PLAIN_LOOP = auto()
    PYTHON_LOOP = auto()
    PYTHON_RANGE = auto()
    PREVIOUS_EXTREMUM = auto()


@dataclass(frozen=True, eq=False)
class Refused(Fact):
    what: Refusal
    is_silent: bool = False
    """The target release compiles it, wrongly."""


@dataclass(frozen=True, eq=False)
class RuntimeExit(Fact):
    block: Region
    is_silent: bool


@dataclass(frozen=True, eq=False)
class LostAnnotation(Fact):
    name: str
    postponed_by: ast.AST | None
    has_global: bool


@dataclass(frozen=True, eq=False)
class ThreadOnCpu(Fact):
    launch: Block


@dataclass(frozen=True, eq=False)
class TooManyColumns(Fact):
    columns: int
    buffers: Sequence[tuple[Memory, int]]
    is_silent: bool


@dataclass(frozen=True, eq=False)
class UnsetRead(Fact):
    read: UninitializedRead
    memory: Memory
    clears: bool
    """Zeroing it once, where it is allocated, is the remedy."""
    by_extern: bool
    is_doubtful: bool
    """It takes a specialisation that may well be impossible."""


class Runs(Tag):
    """When a call runs, if not once where it is written."""

    PER_USE = auto()
    IN_BOUNDS_CHECKS = auto()
    PER_ITERATION = auto()
    PER_BOUND_TEST = auto()
    UNDER_CONDITION = auto()
    NEVER = auto()
    PER_STATEMENT = auto()
    AFTER_BARRIER = auto()


@dataclass(frozen=True, eq=False)
class Repeated(Fact):
    """A call with an effect does not run exactly once where it is written."""

    effect: Expr
    how: Runs
    uses: Sequence[Statement]
    bind: Bound | None = None
    block: Block | None = None
    """The `if` or the pipelined loop that makes the compiler replay it."""
    capability: str = ""
    """That of the releases that do, unless all do."""
    is_assumed: bool = False
    """No release was named, and the newest does not."""
    is_specialised: bool = False
    """The module compiles only for architectures on which the loop is warp-specialised."""


@dataclass(frozen=True, eq=False)
class Race(Fact):
    memory: Memory
    loop: Enclosure
    index: Expr
    accumulates: bool
    may_be_serial: bool
    """It adds to a fragment whose layout can give all those iterations to one thread."""
    refilled_at: Place | None = None
    """`node` resets a scratch buffer, and this stores what the iteration then reads."""


class LoopFault(Tag):
    """What a loop does that its kind cannot."""

    INDEXES_LOCAL = auto()
    DYNAMIC_EXTENT = auto()
    CONSTANT_INDEX = auto()
    WALKS_FRAGMENT = auto()
    WALKS_ACCUMULATOR = auto()
    HOLDS_TILE_OPERATION = auto()
    HOLDS_PIPELINE = auto()
    PARTLY_NESTED = auto()


@dataclass(frozen=True, eq=False)
class WrongLoop(Fact):
    what: LoopFault
    loop: Enclosure
    memory: Memory | None = None
    spread_by: Statement | None = None


class AtomicMisuse(Tag):
    """What shows that an atomic was meant for one element."""

    PER_THREAD_VALUE = auto()
    PER_THREAD_BRANCH = auto()
    COUNTS_THREADS = auto()
    IN_PARALLEL = auto()
    RETURNS_PREVIOUS = auto()


@dataclass(frozen=True, eq=False)
class WholeBufferAtomic(Fact):
    memory: Memory
    why: AtomicMisuse
    value: Value


@dataclass(frozen=True, eq=False)
class DivergentExchange(Fact):
    memory: Memory
    branch: Block
    write: Statement
