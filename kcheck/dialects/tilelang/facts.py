"""What the TileLang driver observes, beside the engine's facts."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from kcheck.device.passes.uninitialized import UninitializedRead
from kcheck.dialects.tilelang.program import Block, Statement
from kcheck.dialects.tilelang.values import Bound, Enclosure, Expr, Memory
from kcheck.engine.facts import Fact
from kcheck.engine.regions import Region
from kcheck.engine.values import Value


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


@dataclass(frozen=True, eq=False)
class Refused(Fact):
    what: str
    """A key of the table in `rules.unsupported`."""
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


@dataclass(frozen=True, eq=False)
class Repeated(Fact):
    """A call with an effect does not run exactly once where it is written."""

    effect: Expr
    how: str
    """A key of the table in `rules.effects`."""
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


@dataclass(frozen=True, eq=False)
class WrongLoop(Fact):
    what: str
    """A key of the table in `rules.ownership`."""
    loop: Enclosure
    memory: Memory | None = None
    spread_by: Statement | None = None


@dataclass(frozen=True, eq=False)
class WholeBufferAtomic(Fact):
    memory: Memory
    why: str
    """`value`, `branch`, `count`, `parallel` or `previous`."""
    value: Value


@dataclass(frozen=True, eq=False)
class DivergentExchange(Fact):
    memory: Memory
    branch: Block
    write: Statement
