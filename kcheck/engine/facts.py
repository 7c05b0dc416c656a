"""What the interpreter observed, for rules to read. Dialects add facts of their own."""

import ast
from dataclasses import dataclass, field
from enum import auto
from typing import ClassVar, NamedTuple

from kcheck.engine.closures import Class, Frame, Function
from kcheck.engine.regions import Region
from kcheck.engine.values import NoneValue, Value
from kcheck.logic.atoms import TYPE_TEST, UNTRACKED_INPUT
from kcheck.logic.bdd import TRUE, Cond
from kcheck.logic.tags import Tag


class Site(NamedTuple):
    """The circumstances of a fact."""

    frame: Frame
    when: Cond
    """The specialisations in which it is so."""
    use_reached: Cond
    """The specialisations in which its node is traced."""
    cause_reached: Cond
    """The path condition where the fault starts. For `x = None; if a: x[0]` it is `TRUE`, and
    `use_reached` is `a`. A test between the two may rule the fault out."""
    regions: tuple[Region, ...]
    loops_entered: Cond = TRUE
    """When the Python loops around it, whose lengths are not known, have any pass."""
    entered: Cond | None = None
    """When its function is called, if that is not the frame's `entry_pc`."""


@dataclass(frozen=True, eq=False)
class Fact:
    """Something seen at `node`. `Interpreter.record` gives it a site."""

    traced_only: ClassVar[bool] = False
    """Outside a trace it is a general linter's business."""
    shows_on_device: ClassVar[bool] = False
    """It compiles, and is a fault of the whole kernel, not of the function that holds `node`."""
    doubtful_sources: ClassVar[int] = UNTRACKED_INPUT | TYPE_TEST
    """A test between the cause and the use that has one of these may stand for "it is not so"."""

    node: ast.AST
    site: Site | None = field(default=None, kw_only=True, repr=False)

    @property
    def placed(self) -> Site:
        assert self.site, "the fact has not been recorded"
        return self.site

    @property
    def frame(self) -> Frame:
        return self.placed.frame

    @property
    def when(self) -> Cond:
        return self.placed.when

    @property
    def use_reached(self) -> Cond:
        return self.placed.use_reached

    @property
    def cause_reached(self) -> Cond:
        return self.placed.cause_reached

    @property
    def entered(self) -> Cond:
        return self.placed.entered or self.frame.entry_pc

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.placed.regions

    @property
    def is_guarded(self) -> bool:
        """Whether a compile-time test stands between the cause and the use."""
        return self.use_reached != self.cause_reached


@dataclass(frozen=True, eq=False)
class UnboundRead(Fact):
    traced_only = True
    doubtful_sources = 0
    name: str
    bound_at: ast.AST | None
    """An assignment that other specialisations pass."""
    skipped: bool = False
    """The assignment is above the read, but in an arm that constants rule out."""
    in_region: bool = False
    """Or one in a region that does not hold the read."""


class Use(Tag):
    """Something that cannot be done to None. Some come with a name."""

    ATTRIBUTE = auto()
    STORE_ATTRIBUTE = auto()
    ARGUMENT = auto()
    CALL = auto()
    SUBSCRIPT = auto()
    ARITHMETIC = auto()
    COMPARISON = auto()
    CONVERSION = auto()
    UNPACKING = auto()
    ITERATION = auto()
    LOOP_BOUND = auto()
    OPERAND = auto()


@dataclass(frozen=True, eq=False)
class NoneUsed(Fact):
    traced_only = True
    use: Use
    name: str
    """The attribute, or the function that it is an argument of."""
    source: NoneValue | None
    """None for an input that the code tests for None."""
    dead_arm: Region | None = None
    """A region whose static test was meant to keep None out."""


@dataclass(frozen=True, eq=False)
class FailingAssertion(Fact):
    assigned: ast.AST | None
    """The statement of its own function that makes it fail."""


@dataclass(frozen=True, eq=False)
class StrayAssertion(Fact):
    region: Region
    """An arm that is traced even where its static test rules it out."""


class Need(Tag):
    """A construct of Python that needs the value itself."""

    TRUTH = auto()
    ASSERT = auto()
    FILTER = auto()
    MATCH = auto()
    RANGE = auto()
    INDEX = auto()
    KEY = auto()
    REPEAT = auto()
    MEMBERSHIP = auto()
    POWER = auto()


Needer = Tag | str
"""A `Need`, a member of a dialect's own such enum, or the name of a function."""


@dataclass(frozen=True, eq=False)
class Demand(Fact):
    """A runtime value where Python, or the DSL, needs the value itself."""

    traced_only = True
    doubtful_sources = TYPE_TEST
    value: Value
    use: Needer
    may_hold_elsewhere: bool = False
    """In other specialisations the stage is not known, so they may have the fault too."""


class Misfit(Tag):
    SURPLUS = auto()
    """More positional arguments than parameters."""
    UNKNOWN_KEYWORD = auto()
    REPEATED = auto()
    MISSING = auto()


class Mismatch(NamedTuple):
    misfit: Misfit
    names: tuple[str, ...] = ()
    surplus: int = 0


@dataclass(frozen=True, eq=False)
class BadCall(Fact):
    traced_only = True
    callee: Function | Class
    mismatch: Mismatch


class TypeFault(Tag):
    """Each with the `details` that it has."""

    OPERANDS = auto()
    """The names of the operands' types."""
    NO_ATTRIBUTE = auto()
    """The name of the type, and that of the attribute."""
    INDEX_OUT_OF_RANGE = auto()
    """The length and the index."""
    UNPACKED_LENGTH = auto()
    """The length and the number of targets."""
    NUMBER_SUBSCRIPTED = auto()
    NUMBER_UNPACKED = auto()
    STRING_IN_ARITHMETIC = auto()
    STRING_CONVERTED = auto()
    TENSOR_CONVERTED = auto()
    FLOAT_IN_BITWISE = auto()
    FLOAT_LOOP_BOUND = auto()


@dataclass(frozen=True, eq=False)
class WrongType(Fact):
    traced_only = True
    fault: TypeFault
    details: tuple[str | int, ...] = ()


@dataclass(frozen=True, eq=False)
class UnevenZip(Fact):
    traced_only = True
    shortest: tuple[ast.expr, int]
    """An argument, with its length."""
    longest: tuple[ast.expr, int]


@dataclass(frozen=True, eq=False)
class MixedEnums(Fact):
    """Two members are compared whose enums differ, but have a name in common."""

    traced_only = True
    left: Class
    right: Class
