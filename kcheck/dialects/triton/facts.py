"""What only a trace of Triton shows."""

import ast
from dataclasses import dataclass
from enum import auto

from kcheck.dialects.triton.types import Argument
from kcheck.dialects.triton.values import Place
from kcheck.engine.closures import Function
from kcheck.engine.facts import Fact, Mismatch
from kcheck.engine.regions import Region
from kcheck.engine.values import Value
from kcheck.logic.tags import Tag
from kcheck.semantic.modules import Module


class Refusal(Tag):
    """Something that the compiler refuses. The rules say which `details` each has."""

    SYNTAX = auto()
    NEWER_SYNTAX = auto()
    BUILTIN = auto()
    CHAINED_ASSIGNMENT = auto()
    ITEM_ASSIGNMENT = auto()
    TUPLE_CHANGED = auto()
    LOOP_ITERABLE = auto()
    LOOP_ELSE = auto()
    COMPREHENSION = auto()
    STATIC_WHILE = auto()
    OPERATOR = auto()
    BLOCK_INDEX = auto()
    JUMP = auto()
    RETURN_IN_LOOP = auto()
    NOT_A_TENSOR = auto()
    STATIC_TEST = auto()
    STATIC_ATTRIBUTE = auto()
    STATIC_ASSERT_FORM = auto()
    NOT_AN_INTEGER = auto()
    BLOCK_UNPACKED = auto()
    COMPARED_WITH_NONE = auto()
    ASSERTION = auto()
    BLOCK_TEST = auto()
    BLOCK_LOGIC = auto()
    EXTENT = auto()
    TOO_LARGE = auto()
    RANGE = auto()
    BROADCAST = auto()
    POINTERS_WIDENED = auto()
    SCALAR_NEEDED = auto()
    AXIS = auto()
    RESHAPE = auto()
    RANK = auto()
    DOT_SHAPES = auto()
    DOT_TOO_SMALL = auto()
    DOT_DTYPES = auto()
    OPERAND_DTYPES = auto()
    WRONG_DTYPE = auto()
    OUT_OF_RANGE = auto()
    OTHER_WITHOUT_MASK = auto()
    NO_METHOD = auto()
    NO_KEYWORD = auto()
    ARITY = auto()
    BLOCK_POINTER = auto()
    BLOCK_POINTER_MASK = auto()
    RESULT_DISCARDED = auto()
    INVERTED_BOOL = auto()
    PRINT_PREFIX = auto()
    TUNED_CALLEE = auto()
    AMD_OPTION = auto()
    TERNARY = auto()
    ARGUMENT_TYPE = auto()
    GRID = auto()
    WARPS = auto()
    CALLED_FROM_HOST = auto()


@dataclass(frozen=True, eq=False)
class Refused(Fact):
    refusal: Refusal
    details: tuple[object, ...] = ()
    release_assumed: bool = False
    """Other releases accept it, and nothing says that the code is meant for this one."""


@dataclass(frozen=True, eq=False)
class PlainGlobal(Fact):
    """`node` is the read."""

    name: str
    definition: tuple[Module, ast.stmt] | None


@dataclass(frozen=True, eq=False)
class PlainFunction(Fact):
    function: Function | None
    """None for one from outside the project."""


@dataclass(frozen=True, eq=False)
class StaticReassigned(Fact):
    name: str
    region: Region | None
    """None for a second `name: tl.constexpr = ...`."""
    is_dropped: bool = False
    """The compiler accepts it, and the name keeps its old value."""
    in_later_pass: bool = False
    """It takes a second pass of a loop whose length is not known."""


@dataclass(frozen=True, eq=False)
class ConfinedRead(Fact):
    name: str
    region: Region
    bound_at: ast.AST | None
    """None for the index of the loop."""


@dataclass(frozen=True, eq=False)
class TypeChange(Fact):
    """`node` gives the second type."""

    name: str | None
    """None for the result of a function."""
    before: Value
    after: Value
    first_at: ast.AST | None
    region: Region | None


@dataclass(frozen=True, eq=False)
class UsedAfterReturn(Fact):
    """An input is used after a static `return` that was meant to keep None out."""

    returned_at: ast.AST


class Unity(Tag):
    """What says that an integer argument can be 1."""

    CONSTANT = auto()
    DEFAULT = auto()
    LAST_STRIDE = auto()
    SIZE = auto()


@dataclass(frozen=True, eq=False)
class NeedsTensor(Fact):
    """The use of a value that is a Python number when some arguments are 1."""

    arguments: tuple[Argument, ...]
    evidence: Unity
    attribute: str | None
    """None for a reassignment in a region, or the test of a `while`."""
    launched_in: Module


@dataclass(frozen=True, eq=False)
class BadLaunch(Fact):
    kernel: Function
    mismatch: Mismatch
    place: Place
    by_config: bool = False
    """The name at fault comes from a config of the tuner."""


class Naming(Tag):
    KEY = "key"
    RESET = "reset_to_zero"
    RESTORE = "restore_value"
    HEURISTIC = "heuristic"
    GRID = "grid function"


@dataclass(frozen=True, eq=False)
class UnknownParameter(Fact):
    name: str
    naming: Naming
    known: tuple[str, ...]
    kernel: Function
    module: Module
    is_ignored: bool = False


@dataclass(frozen=True, eq=False)
class RepeatedWrite(Fact):
    argument: Argument
    is_atomic: bool
    tuner: Place
    configs_known: bool


@dataclass(frozen=True, eq=False)
class FixedGrid(Fact):
    """`node` is the launch."""

    parameter: str
    assumed: int
    smallest: int
    product: Place


@dataclass(frozen=True, eq=False)
class MissingMask(Fact):
    twin: Place
    may_be_padded: bool


@dataclass(frozen=True, eq=False)
class UndefinedLanes(Fact):
    """`node` is the reduction."""

    load: Place
    reduction: str


@dataclass(frozen=True, eq=False)
class NarrowProduct(Fact):
    """`node` is the access that uses it."""

    product: Place
    widened: Place
