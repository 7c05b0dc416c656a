"""What the evaluator observed, for rules to read. Drivers add facts of their own."""

import ast
from dataclasses import dataclass, field
from typing import ClassVar

from kcheck.engine.frames import Frame, Region
from kcheck.engine.symbols import MURKY, TYPE_TEST
from kcheck.engine.values import Class, Function, Nothing, Value
from kcheck.logic.bdd import Cond


@dataclass(eq=False)
class Fact:
    """Something seen at `node`. `Evaluator.record` fills in the rest."""

    traced_only: ClassVar[bool] = False
    """Outside a trace it is a general linter's business."""
    brittle: ClassVar[int] = MURKY | TYPE_TEST
    """The sources of the tests, between `since` and `reach`, that may stand for "it is not so"."""

    node: ast.AST
    frame: Frame = field(init=False)
    when: Cond = field(init=False)
    """The specialisations in which it is so."""
    reach: Cond = field(init=False)
    """The specialisations in which `node` is traced."""
    since: Cond = field(init=False)
    """Those in which what leads up to it is traced. A test between the two may rule it out."""
    regions: tuple[Region, ...] = field(init=False)


@dataclass(eq=False)
class UnboundRead(Fact):
    traced_only = True
    brittle = 0
    name: str
    bound_at: ast.AST | None
    """An assignment that other specialisations pass."""
    skipped: bool = False
    """The assignment is above the read, but in an arm that constants rule out."""
    in_region: bool = False
    """Or one in a region that does not hold the read."""


@dataclass(eq=False)
class NoneUsed(Fact):
    traced_only = True
    use: str
    """As in "is subscripted"."""
    source: Nothing | None
    """None for an input that the code tests for None."""
    dead_arm: Region | None = None
    """A region whose static test was meant to keep None out."""


@dataclass(eq=False)
class Demand(Fact):
    """A runtime value where Python, or the DSL, needs the value itself."""

    traced_only = True
    brittle = TYPE_TEST
    value: Value
    use: str
    """`truth`, `range`, `index`, `key`, `repeat`, `in`, `match`, `filter`, `iterate`, the name of
    a function, or what a driver adds."""


@dataclass(eq=False)
class BadCall(Fact):
    traced_only = True
    callee: Function | Class
    problem: str


@dataclass(eq=False)
class WrongType(Fact):
    traced_only = True
    problem: str
    """As in "has 3 items, but is unpacked into 2"."""
