"""The bindings that one run of host code attempts, and which of the failures stand."""

import ast
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from kcheck.dialects.cute.compiled.artifacts import Compiled
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.closures import Function
from kcheck.engine.facts import Fact, Mismatch, Site
from kcheck.host.signatures import Shift
from kcheck.logic.bdd import FALSE, Cond
from kcheck.logic.feasibility import Judge


@dataclass(frozen=True, eq=False)
class Unfit(Fact):
    """A call that a run of the host code found wrong. `node` is the call."""

    callee: Function
    is_partial: bool
    """It may also be of something else, which it may fit."""


@dataclass(frozen=True, eq=False)
class UnfitFunction(Unfit):
    mismatch: Mismatch


@dataclass(frozen=True, eq=False)
class UnfitCompiled(Unfit):
    compiled: Compiled
    problem: Mismatch | Shift | str
    """A `str` is a parameter that was compiled for a dynamic layout, and gets a static one."""


class _Failure(NamedTuple):
    target: Hashable
    fact: Unfit
    site: Site


class Bindings:
    """A flag often picks both the callee and the call, in ways that cannot be told to agree. So a
    call that fails for only some of its callees stands only for one that no call fits."""

    def __init__(self, ev: CuteInterpreter) -> None:
        self._ev = ev
        self._fitted: dict[Hashable, set[Cond]] = {}
        self._sees_all = True
        self._failures: list[_Failure] = []

    def fits(self, target: Hashable) -> None:
        self._fitted.setdefault(target, set()).add(self._ev.pc)

    def lose_sight(self) -> None:
        """Something unknown is compiled, which may be any of the callees and fit."""
        self._sees_all = False

    def fails(self, target: Hashable, fact: Unfit) -> None:
        site = self._ev.site()
        for frame in site.frame.outwards():  # a caller may have split the call on an argument
            site = site._replace(use_reached=frame.unsplit_pc or site.use_reached)
        self._failures.append(_Failure(target, fact, site))

    def faults(self) -> Iterator[Fact]:
        logic, judge = self._ev.logic, Judge(self._ev.symbols.atoms, self._ev.assumptions)
        failing: dict[tuple[ast.AST, Cond], Cond] = {}
        for _, fact, site in self._failures:
            visit = fact.node, site.use_reached
            failing[visit] = logic.either(failing.get(visit, FALSE), site.when)
        for target, fact, site in self._failures:
            is_partial = failing[fact.node, site.use_reached] != site.use_reached
            may_fit = any(map(judge.possible, self._fitted.get(target, ())))
            may_fit |= not self._sees_all and type(fact) is UnfitFunction
            if not (is_partial and may_fit):
                here = site._replace(use_reached=site.when, cause_reached=site.when)
                yield replace(fact, is_partial=is_partial, site=here)
