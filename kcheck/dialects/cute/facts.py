"""What the CuTe dialect observed, for rules to read."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from enum import auto
from typing import NamedTuple

from kcheck.dialects.cute.rewriter.plans import Construct, Touch
from kcheck.engine.closures import Function
from kcheck.engine.facts import Fact
from kcheck.engine.regions import Region
from kcheck.engine.values import Value
from kcheck.logic.tags import Tag
from kcheck.semantic.modules import Module


class LibraryNeed(Tag):
    """Where the library needs the value itself, other than as any argument of a function."""

    UNROLL = auto()
    MODE = auto()
    SHARED_MEMORY = auto()
    WHOLE_TENSOR = auto()
    KERNEL_PARAMETER = auto()


class Kind(Tag):
    """A kind of value that cannot cross into a region or a kernel."""

    PLAIN_INSTANCE = auto()
    ENUM_MEMBER = auto()
    EXTRA_ATTRIBUTE = auto()
    """A dataclass that has an attribute which is not a field."""
    NAMED_TUPLE = auto()
    KERNEL_CALL = auto()
    STRING = auto()
    DATA_TYPE = auto()
    SET = auto()
    CLASS = auto()
    MODULE = auto()
    FUNCTION = auto()
    STRUCT = auto()
    NONE = auto()
    RUNTIME_VALUE = auto()


class Uncarried(NamedTuple):
    kind: Kind
    name: str = ""
    """Of the class, or of the extra attribute."""


@dataclass(frozen=True, eq=False)
class Refused(Fact):
    what: Construct
    construct: ast.AST | None = None
    test: Value | None = None
    """The value of the test of `construct`, if it was traced."""


@dataclass(frozen=True, eq=False)
class RuntimeExit(Fact):
    """A Python loop is left under a test that has a runtime value."""

    construct: ast.If
    test: Value


@dataclass(frozen=True, eq=False)
class Uncarriable(Fact):
    name: str
    region: Region
    touches: list[Touch]
    what: Uncarried
    path: str
    """The member at fault, as in `cfg.kind`."""
    bound_at: ast.AST | None
    hoistable: bool = False
    """The calls' methods can be looked up before the region, with the same effect."""
    resolves: Callable[[list[str]], bool] = lambda path: False
    """Whether the value surely has a method at the end of these attributes."""


@dataclass(frozen=True, eq=False)
class JoinMismatch(Fact):
    name: str
    region: Region
    path: str
    before: str
    after: str
    bound_at: ast.AST | None
    after_type: str | None = None
    unbound: bool = False
    """It has no value before the region, which takes that for None."""
    starts_as_none: bool = False
    earlier: Value | None = None
    """What it holds on entry, if other specialisations assign it something else at `bound_at`."""
    resized: bool = False
    """It is a list that has gained or lost items."""


@dataclass(frozen=True, eq=False)
class TernaryMismatch(Fact):
    then: str
    otherwise: str
    types: tuple[str | None, str | None]


@dataclass(frozen=True, eq=False)
class RegionLocalRead(Fact):
    name: str
    region: Region
    bound_at: ast.AST
    outer: bool
    """The read finds a variable of that name outside the function."""


@dataclass(frozen=True, eq=False)
class LostWrite(Fact):
    name: str
    region: Region
    written_at: ast.AST
    bound_at: ast.AST | None
    shadowed: bool
    """The read is in the region, which has made the name a new, unbound one."""


@dataclass(frozen=True, eq=False)
class EscapedRead(Fact):
    region: Region
    module: Module
    stored_at: ast.AST


@dataclass(frozen=True, eq=False)
class Capture(Fact):
    function: Function
    holder: Function
    """`function`, or one that it captures."""
    use: ast.Name
    region: Region


@dataclass(frozen=True, eq=False)
class StaleCapture(Fact):
    name: str
    region: Region
    written_at: ast.AST


class Effect(Tag):
    PRINT = auto()
    COUNTER = auto()
    """A Python number in an object is stepped."""
    STATE = auto()
    """A runtime value is stored in an object."""
    GLOBAL = auto()
    BRANCH = auto()
    """A constant is stored in an object by one arm."""
    GROW = auto()
    NEXT = auto()


@dataclass(frozen=True, eq=False)
class OnceOnly(Fact):
    """An effect in a region that happens while tracing, not on the device."""

    effect: Effect
    region: Region | None
    value: Value | None = None


@dataclass(frozen=True, eq=False)
class TensorTruth(Fact):
    value: Value


@dataclass(frozen=True, eq=False)
class PythonRange(Fact):
    """Plain Python iterates over one of the DSL's ranges."""

    maker: str


@dataclass(frozen=True, eq=False)
class BadDecorator(Fact):
    function: Function
    is_bare_name: bool
    """Otherwise it is not the innermost."""


@dataclass(frozen=True, eq=False)
class BadKernelArgument(Fact):
    kernel: Function
    parameter: ast.arg
    what: Uncarried


@dataclass(frozen=True, eq=False)
class KernelCall(Fact):
    """A kernel was called, which makes a launcher."""

    kernel: Function
    traced: bool
    """By code that is being traced."""
    on_host: bool
    """By code that surely is not."""
    launched: bool = False
    escaped: bool = False
    """The launcher went to code that is not followed."""
