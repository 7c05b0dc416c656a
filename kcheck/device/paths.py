"""Where a statement stands: the call that emitted it, and the control flow around it."""

import ast
from collections.abc import Iterable
from typing import NamedTuple

from kcheck.engine.closures import Frame
from kcheck.engine.facts import Site
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import Value
from kcheck.logic.bdd import TRUE, Cond


class Repetition(Region):
    """A Python loop whose body was traced once for all the passes that the compiler unrolls."""

    first: Cond = TRUE
    """The static test that holds in its first pass only."""
    sources = 0
    """Those of the static values that differ between its passes."""


class Guard(NamedTuple):
    """One body of a region. Without a region, one arm of a conditional expression."""

    region: Region | None
    kind: RegionKind
    test: Value | None
    arm: int

    @property
    def is_loop(self) -> bool:
        return self.kind is RegionKind.FOR or self.kind is RegionKind.WHILE


Path = tuple[Guard, ...]
"""Outermost first."""


class Place(NamedTuple):
    node: ast.AST
    frame: Frame
    when: Cond
    """The specialisations whose program has the statement."""
    path: Path

    def site(self, when: Cond | None = None, cause_reached: Cond | None = None) -> Site:
        """For a fault here, in all the specialisations that have the statement or in some."""
        regions = tuple(guard.region for guard in at_run_time(self.path) if guard.region)
        when = self.when if when is None else when
        cause_reached = self.when if cause_reached is None else cause_reached
        return Site(self.frame, when, self.when, cause_reached, regions)

    def seen_from(self, outer: Frame) -> ast.AST | None:
        """The call in `outer` that leads here, or the node itself if that is its frame."""
        node: ast.AST | None = self.node
        for frame in self.frame.outwards():
            if frame is outer:
                return node
            node = frame.call
        return None


def shared_length(a: Path, b: Path) -> int:
    """How many of the outer guards two paths have in common."""
    length = min(len(a), len(b))
    while a[:length] != b[:length]:
        length -= 1
    return length


def at_run_time(path: Path) -> Path:
    return tuple(guard for guard in path if type(guard.region) is not Repetition)


def loops_of(path: Iterable[Guard]) -> list[Region]:
    return [guard.region for guard in path if guard.region and guard.region.is_loop]


def are_exclusive(a: Path, b: Path) -> bool:
    """Whether two paths go through different arms of one `if`."""
    common = shared_length(a, b)
    return common < min(len(a), len(b)) and a[common][:3] == b[common][:3]
