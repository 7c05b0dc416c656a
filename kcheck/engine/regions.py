"""Control flow that runs on the device."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from kcheck.engine.closures import Frame
from kcheck.engine.values import Value
from kcheck.logic.bdd import Cond
from kcheck.logic.tags import Tag


class RegionKind(Tag):
    IF = "if"
    FOR = "for"
    WHILE = "while"
    WITH = "with"
    """A block that only some of the threads run."""


class Region:
    """A body that is traced once and runs on the device any number of times, or not at all."""

    arm = 0
    """Which body of an `if` is being traced."""
    test: Value | None = None
    """The value of an `if` test, or the index of a loop."""
    bounds: Sequence[Value] = ()
    """The arguments of a loop's range."""
    holds: Cond | None = None
    """When the test is static: the condition under which the body being traced would run."""

    def __init__(self, kind: RegionKind, node: ast.AST, frame: Frame, pc: Cond, epoch: int) -> None:
        self.kind = kind
        self.node = node
        self.frame = frame
        self.pc = pc
        self.epoch = epoch
        """Values created at or after this were made inside."""
        self.outer = frame.env
        self.is_loop = kind in (RegionKind.FOR, RegionKind.WHILE)


class Rebinding(NamedTuple):
    """What a name that a region assigns holds around it."""

    before: Value
    entering: Value
    """At the start of a body. For a loop it stands for every pass."""
    left: list[Value]
    """At the end of each body."""
    after: Value
