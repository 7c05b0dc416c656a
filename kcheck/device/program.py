"""The program that a trace emits, whichever DSL it is written in.

It is a list of statements in the order of the trace. Each has the specialisations that contain it
and the control flow around it, so one list stands for every specialisation. Scalars are the
interpreter's values; `Scalars` says how each was computed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import auto
from typing import ClassVar, NamedTuple, TypeVar

from kcheck.device.integers.formulas import Scalars, Width
from kcheck.device.paths import Path, Place, Repetition
from kcheck.engine.layouts import Layout
from kcheck.engine.symbols import Symbols
from kcheck.engine.types import Space
from kcheck.engine.values import Storage, Value
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import FALSE, Cond, members
from kcheck.logic.tags import Tag


class Buffer(Storage):
    """One allocation, which all its views share."""

    name: str | None = None
    """What to call it, if not by the name that the allocation is assigned to."""
    size: Sequence[Value] = ()
    """Numbers whose product is its size in bits, if that is known."""
    written: Cond = FALSE
    """The specialisations in which it has surely been written so far."""
    is_read_early = False
    """Some read is not covered by `written`."""
    holds_copies = False
    """What such a read gave was copied into it."""

    def __init__(self, at: Place, space: Space) -> None:
        self.at = at
        self.space = space

    @property
    def is_shared(self) -> bool:
        """Whether other threads can write to it."""
        return self.space is not Space.REGISTER


@dataclass(eq=False, slots=True)
class Statement:
    needs_every_call: ClassVar[bool] = False
    """A pass would draw wrong conclusions if a summary answered a call that emits it."""

    at: Place


@dataclass(eq=False, slots=True)
class Allocation(Statement):
    buffer: Buffer


class Element(NamedTuple):
    """`view[subscript]`. A subscript is a scalar, or a tuple that follows the layout's profile."""

    view: Value
    layout: Layout
    subscript: Value


class Share(NamedTuple):
    """The elements of a view that a tiled copy gives to one thread.

    Along each mode, consecutive threads take runs of consecutive elements, in turn.
    """

    view: Value
    layout: Layout
    thread: Value
    threads: Sequence[tuple[int, int]]
    """For each mode, how many threads lie along it, and the difference of their numbers."""
    runs: Sequence[int]


class Mode(Tag):
    READ = auto()
    WRITE = auto()
    ESCAPE = auto()
    """From here on, code that is not followed may write to the buffer."""
    UNTIMED = auto()
    """It may be written at a time that is not known."""


@dataclass(eq=False, slots=True)
class Access(Statement):
    """An operation's reads come before its writes."""

    buffer: Buffer | None
    """None for memory that the kernel did not allocate, which is taken for global."""
    mode: Mode
    part: Element | Share | None = None
    """What is touched, where that is known, of the view that was allocated or passed in."""
    value: Value | None = None
    """The scalar that is stored."""
    accumulates: bool = False
    """It is the read, or the write, of an operation that adds to what is there."""
    unless: Value | None = None
    """A flag that keeps an accumulator from being read."""
    copied_to: Buffer | None = None
    """What is read goes there, and is not looked at."""
    used: Cond | None = None
    """When the scalar that is read was seen to be used, if it was at all."""


@dataclass(eq=False, slots=True)
class Discard(Statement):
    """What has just been read may be thrown away, as by a store under a predicate."""


@dataclass(eq=False, slots=True)
class Widening(Statement):
    """A narrow product is converted to 64 bits, or is a term of a sum that is."""

    product: Value
    computed: Place
    width: Width


class Launch(NamedTuple):
    """A tuple of extents is empty if it is not known, and leaves out trailing ones."""

    at: Place
    grid: Sequence[Value] = ()
    block: Sequence[Value] = ()
    cluster: Sequence[Value] = ()
    shared_bytes: Value | None = None
    """How much shared memory it asks for, if it says."""


_Statement = TypeVar("_Statement", bound=Statement)


@dataclass(eq=False)
class Kernel:
    statements: list[Statement] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    """Under conditions that exclude one another."""
    parameters: dict[Value, str | None] = field(default_factory=dict)
    """The name of each tensor that it is given. None for one that is given twice."""
    is_whole: bool = True
    """False for what a helper does when it is traced with no caller."""
    epoch: int = 0
    """Values created before this come from the host."""
    sizes_are_open: bool = True
    """No caller was seen that fixes the sizes of its arguments."""

    def all(self, kind: type[_Statement]) -> list[_Statement]:
        return [statement for statement in self.statements if isinstance(statement, kind)]


class Program:
    def __init__(self, symbols: Symbols, scalars: Scalars, assumptions: Sequence[Cond]) -> None:
        self.symbols = symbols
        self.logic = symbols.logic
        self.scalars = scalars
        self.kernels = [Kernel(is_whole=False)]
        """The first holds what is emitted outside any kernel."""
        self.assumptions = assumptions
        """What the code's own checks demand of a specialisation."""

    def tests_of_passes(self, cond: Cond, path: Path) -> int:
        """The tests in `cond` that may differ between the passes of the Python loops on a path."""
        sources = 0
        for guard in path:
            if type(guard.region) is Repetition:
                sources |= guard.region.sources | UNTRACKED_INPUT
        if not sources:
            return 0
        tests, atoms = members(self.logic.support[cond]), self.symbols.atoms
        return sum(1 << test for test in tests if atoms[test].subject.sources & sources)

    def in_every_pass(self, at: Place) -> Cond:
        tests = self.tests_of_passes(at.when, at.path)
        return self.logic.regardless(at.when, tests) if tests else at.when

    def in_some_pass(self, at: Place) -> Cond:
        tests = self.tests_of_passes(at.when, at.path)
        return self.logic.possibly(at.when, tests) if tests else at.when

    def __iter__(self) -> Iterator[Statement]:
        for kernel in self.kernels:
            yield from kernel.statements
