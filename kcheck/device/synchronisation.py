"""The statements by which threads wait for one another, and for the hardware."""

from dataclasses import dataclass
from enum import auto
from typing import ClassVar

from kcheck.device.paths import Place
from kcheck.device.program import Buffer, Statement
from kcheck.engine.values import Storage, Value
from kcheck.logic.tags import Tag


@dataclass(eq=False, slots=True)
class ProtocolStep(Statement):
    """Its absence may be a fault."""

    needs_every_call: ClassVar[bool] = True


@dataclass(eq=False, slots=True)
class Synchronisation(ProtocolStep):
    """It may order what threads of different warps do."""


@dataclass(eq=False, slots=True)
class Unknown(Synchronisation):
    """Code that was not followed, which may do anything that the other statements do."""

    needs_every_call: ClassVar[bool] = False

    may_await: bool = True
    """It may also wait for asynchronous operations."""
    is_own: bool = False
    """It is a function of the project, which may be a whole role."""


@dataclass(eq=False, slots=True)
class WarpOperation(Statement):
    """All the lanes of a warp must run it together."""

    name: str
    has_mask: bool = False
    """It may name only some of the lanes."""
    group: Value | None = None
    """How many neighbouring lanes exchange values, if not all."""


@dataclass(eq=False, slots=True)
class Barrier(Synchronisation):
    """One of the block's numbered hardware barriers."""

    name: str
    number: Value | None = None
    """None for the one that the whole block uses."""
    count: Value | None = None
    """How many threads it waits for, unless that is all of them."""
    waits: bool = True
    counted_at: Place | None = None


class Signal(Tag):
    INITIALISE = auto()
    ARRIVE = auto()
    EXPECT = auto()
    """It announces bytes that copies will deliver."""
    DELIVER = auto()
    """A copy counts its bytes off."""
    WAIT = auto()
    OTHER = auto()
    """It arrives in a way that cannot be counted, as from another block."""


@dataclass(eq=False, slots=True)
class Mbarrier(Synchronisation):
    """An operation on a barrier in shared memory."""

    signal: Signal
    buffer: Buffer | None
    offset: Value | None = None
    """Its place in the buffer, if that is known."""
    amount: Value | None = None
    """Arrivals, bytes, or the phase that is waited for, if known."""


class Pipeline(Storage):
    """A ring of stages that a producer fills and a consumer empties."""

    def __init__(self, at: Place | None) -> None:
        self.at = at
        """Where it was made, if that was seen."""
        self.commits = False
        """Its stages are surely filled by a commit, and not by the arrival of a copy."""


class Side(Tag):
    PRODUCER = "producer"
    CONSUMER = "consumer"


class Cursor(Storage):
    """A role's position in a pipeline: the index of a stage, and a phase."""

    is_handle = False
    """It stands for one stage, and is never advanced."""

    def __init__(self, at: Place | None, side: Side | None = None) -> None:
        self.at = at
        """Where it was made at the first stage, if that was seen."""
        self.side = side


class Step(Tag):
    BEGIN = auto()
    """The producer acquires a stage, or the consumer waits for one."""
    FILL = auto()
    """The producer asks for the barrier that a copy will signal."""
    END = auto()
    """The producer commits the stage, or the consumer releases it."""
    TAIL = auto()
    UNKNOWN = auto()
    """Any of them."""


@dataclass(eq=False, slots=True)
class PipelineStep(Synchronisation):
    pipeline: Pipeline
    side: Side
    step: Step
    cursor: Cursor | None


class Move(Tag):
    CREATE = auto()
    ADVANCE = auto()
    SHARE = auto()
    """It is copied, so that another cursor may finish its stage."""
    UNKNOWN = auto()


@dataclass(eq=False, slots=True)
class CursorMove(ProtocolStep):
    cursor: Cursor
    move: Move


class Queue(Tag):
    """A kind of operation that finishes after its instruction."""

    COPY = auto()
    """From global to shared memory."""
    PRODUCT = auto()
    """A warpgroup's matrix product."""
    TENSOR_STORE = auto()
    """From registers to tensor memory."""


@dataclass(eq=False, slots=True)
class Issue(ProtocolStep):
    queue: Queue
    buffer: Buffer | None
    """What it writes."""
    is_whole: bool = False
    is_sure: bool = True
    """If not, only a commit to the queue shows that it is asynchronous."""


@dataclass(eq=False, slots=True)
class Commit(ProtocolStep):
    """What a thread has issued since its last commit becomes a group."""

    queue: Queue


@dataclass(eq=False, slots=True)
class Await(ProtocolStep):
    queue: Queue
    leaves: Value | None
    """How many of the newest groups may stay in flight. None if it covers all, even what has not
    been committed."""


@dataclass(eq=False, slots=True)
class SetRegisters(ProtocolStep):
    count: Value
