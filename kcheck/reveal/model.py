"""The staging of one file. It holds no syntax tree, and the listing and the server both read it."""

from typing import NamedTuple

from kcheck.diagnostics.model import Span


class Step(NamedTuple):
    """Part of a reason. Text between backticks in `message` is code."""

    message: str
    span: Span | None = None
    code: str = ""
    """The text at `span`, shortened."""


class Reading(NamedTuple):
    """One thing that a name can be."""

    stage: str
    """`static`, `runtime` or `unknown`."""
    type: str = ""
    values: tuple[str, ...] = ()
    """The constants that it takes, if those are all that it takes, and few."""
    why: tuple[Step, ...] = ()
    """From cause to effect."""
    when: str = ""
    """A specialisation that gives this reading, if others give another."""
    calls: tuple[Step, ...] = ()
    """The calls that led to it, innermost first."""
    partly_typed: bool = False
    """On some paths only the stage is known."""

    @property
    def label(self) -> str:
        values = f" = {' or '.join(self.values)}" if self.values else ""
        return f"{self.stage} {self.type}".rstrip() + values + " (where known)" * self.partly_typed


class Name(NamedTuple):
    """One mention of a variable or an attribute in traced code."""

    span: Span
    """The identifier; for `a.b`, only `b`."""
    text: str
    binds: bool
    """It is a parameter or the target of an assignment."""
    readings: tuple[Reading, ...]


class Carried(NamedTuple):
    name: str
    why: Step
    readings: tuple[Reading, ...]
    """What it is inside the region."""


class Mode(NamedTuple):
    """One way in which a block is treated."""

    runtime: bool
    reason: str
    why: tuple[Step, ...] = ()
    calls: tuple[Step, ...] = ()

    @property
    def label(self) -> str:
        return "runtime region" if self.runtime else "compile-time"


class Block(NamedTuple):
    """An `if`, a loop, or a `with` that is a region."""

    span: Span
    """The keyword."""
    keyword: str
    header: Span
    """The test, or what is looped over."""
    modes: tuple[Mode, ...]
    carried: tuple[Carried, ...] = ()
    confined: tuple[str, ...] = ()
    """The names that the region binds and does not carry out."""
    untraced: tuple[str, ...] = ()
    """`body` and `else`, if no specialisation that was seen takes them."""


class Function(NamedTuple):
    name: str
    span: Span
    """From its first decorator to its end."""
    complete: bool = True


class Staging(NamedTuple):
    """Everything is in order of place."""

    path: str
    functions: tuple[Function, ...] = ()
    """Those that are traced."""
    names: tuple[Name, ...] = ()
    blocks: tuple[Block, ...] = ()
