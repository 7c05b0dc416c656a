"""What the CuTe driver observed, for rules to read."""

import ast
from collections.abc import Callable
from dataclasses import dataclass

from kcheck.dialects.cute.regions.plans import Touch
from kcheck.engine.facts import Fact
from kcheck.engine.frames import Call, Frame, Region
from kcheck.engine.values import Function, Value
from kcheck.semantic.modules import Module


@dataclass(eq=False)
class Refused(Fact):
    what: str
    """`exit`, `else`, `underscore`, `global`, `nonlocal`, `eval`, `tensor loop`, `in dict`,
    `in set`, `abs`, `wide loop`, `and none` or `tuple ternary`."""
    construct: ast.AST | None = None
    test: Value | None = None
    """The value of the test of `construct`, if it was traced."""


@dataclass(eq=False)
class RuntimeExit(Fact):
    """A Python loop is left under a test that has a runtime value."""

    construct: ast.If
    test: Value


@dataclass(eq=False)
class Uncarriable(Fact):
    name: str
    region: Region
    touches: list[Touch]
    what: str
    """As in "an instance of `Foo`"."""
    path: str
    """The member at fault, as in `cfg.kind`."""
    bound_at: ast.AST | None
    code: str
    hoistable: bool = False
    """The calls' methods can be looked up before the region, with the same effect."""
    resolves: Callable[[list[str]], bool] = lambda path: False
    """Whether the value surely has a method at the end of these attributes."""


@dataclass(eq=False)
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


@dataclass(eq=False)
class TernaryMismatch(Fact):
    then: str
    otherwise: str
    types: tuple[str | None, str | None]


@dataclass(eq=False)
class RegionLocalRead(Fact):
    name: str
    region: Region
    bound_at: ast.AST
    outer: bool
    """The read finds a variable of that name outside the function."""


@dataclass(eq=False)
class LostWrite(Fact):
    name: str
    region: Region
    written_at: ast.AST
    bound_at: ast.AST | None
    shadowed: bool
    """The read is in the region, which has made the name a new, unbound one."""


@dataclass(eq=False)
class EscapedRead(Fact):
    region: Region
    module: Module
    stored_at: ast.AST


@dataclass(eq=False)
class Capture(Fact):
    function: Function
    holder: Function
    """`function`, or one that it captures."""
    use: ast.Name
    region: Region


@dataclass(eq=False)
class StaleCapture(Fact):
    name: str
    region: Region
    written_at: ast.AST


@dataclass(eq=False)
class OnceOnly(Fact):
    """An effect in a region that happens while tracing, not on the device."""

    effect: str
    """`print`, `counter`, `state`, `global`, `branch`, `grow` or `next`."""
    region: Region | None
    value: Value | None = None


@dataclass(eq=False)
class TensorTruth(Fact):
    value: Value


@dataclass(eq=False)
class PythonRange(Fact):
    """Plain Python iterates over one of the DSL's ranges."""

    maker: str


@dataclass(eq=False)
class BadDecorator(Fact):
    function: Function
    problem: str
    """`not innermost` or `bare name`."""


@dataclass(eq=False)
class BadKernelArgument(Fact):
    kernel: Function
    parameter: ast.arg
    what: str


@dataclass(eq=False)
class KernelCall(Fact):
    """A kernel was called, which makes a launcher."""

    kernel: Function
    traced: bool
    """By code that is being traced."""
    on_host: bool
    """By code that surely is not."""
    launch: Call | None = None
    launched_in: Frame | None = None
    escaped: bool = False
    """The launcher went to code that is not followed."""
