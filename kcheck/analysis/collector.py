"""Judges the facts of a driver's interpreter, and keeps what they come to as plain data."""

import ast
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from enum import Enum
from functools import partial

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.dialects.driver import Driver
from kcheck.engine.entries import Definition
from kcheck.engine.facts import Fact
from kcheck.logic.bdd import Cond, Logic
from kcheck.options import Cause, Found, Traced
from kcheck.rules import give_ups
from kcheck.rules.finding import span_of
from kcheck.semantic.modules import Module


class Collector:
    def __init__(self, driver: Driver, name: str = "") -> None:
        """No other collector of the module has the same `name`."""
        self._driver = driver
        self._name = name
        self._found: list[Found] = []
        self._causes: dict[Hashable, Cause] = {}
        driver.collect = self.collect

    def collect(self) -> None:
        """Take in the entry point that has just been run."""
        ev, release = self._driver.ev, self._driver.release
        facts, assumptions, logic = ev.conclude(), ev.assumptions, ev.logic
        if not (facts and (of_release := release.tests)):
            self._judge(None, facts, assumptions)
            return
        tests = {fact: _tests_of(logic, fact) & of_release for fact in facts}
        newest = release.newest_setting()
        common = [fact for fact in facts if not tests[fact]]
        self._judge(None, common, [logic.simplify(cond, newest) for cond in assumptions])
        varying = [fact for fact in facts if tests[fact]]
        used = 0
        for fact in varying:
            used |= tests[fact]
        for versions, setting in release.settings(used) if varying else ():
            given = partial(logic.simplify, given=setting)
            self._judge(tuple(versions), _given(varying, given), list(map(given, assumptions)))

    def take(self, name: str = "") -> Traced:
        """What has been collected since the last call."""
        driver, found, self._found = self._driver, tuple(self._found), []
        remarks = (
            *map(give_ups.note, driver.ev.give_ups.values()),
            *(_internal_error(driver.module, *crash) for crash in driver.crashes),
        )
        footprints = tuple(sorted(driver.footprints(), key=lambda footprint: footprint.at.path))
        return Traced(name, tuple(driver.release.covered()), found, remarks, footprints)

    def _judge(
        self, versions: tuple[str, ...] | None, facts: Iterable[Fact], assumptions: Sequence[Cond]
    ) -> None:
        for key, variant in self._driver.checks.run(self._driver.ev, facts, assumptions):
            if key not in self._causes:
                self._causes[key] = self._cause(key)
            self._found.append(Found(self._causes[key], variant, versions))

    def _cause(self, key: Hashable) -> Cause:
        """A key that holds a value of the interpreter is no other interpreter's."""
        words: list[str] = []
        places: list[Span] = []
        for part in (parts := [key]):
            if isinstance(part, tuple):
                parts += part
            elif isinstance(part, str | int | Enum | None):
                words.append(repr(part))
            elif isinstance(part, ast.AST) and (module := self._module_of(part)):
                words.append(f"{type(part).__name__}:{getattr(part, 'end_col_offset', '')}")
                places.append(module.start(part))
            else:
                return Cause(f"{self._name} {len(self._causes)}")
        return Cause(" ".join(words), tuple(places))

    def _module_of(self, node: ast.AST) -> Module | None:
        modules = self._driver.ev.globals if hasattr(node, "lineno") else ()
        return next((module for module in modules if module.holds(node)), None)


def _tests_of(logic: Logic, fact: Fact) -> int:
    site, support = fact.placed, logic.support
    return support[site.when] | support[site.use_reached] | support[site.cause_reached]


def _given(facts: list[Fact], given: Callable[[Cond], Cond]) -> Iterator[Fact]:
    """The facts as one group of releases has them."""
    for fact in facts:
        site = fact.placed
        if when := given(site.when):
            reached, cause = given(site.use_reached), given(site.cause_reached)
            site = site._replace(when=when, use_reached=reached, cause_reached=cause)
            yield replace(fact, site=site._replace(entered=given(fact.entered)))


def _internal_error(module: Module, definition: Definition, error: Exception) -> Diagnostic:
    return Diagnostic(
        "internal-error",
        "error",
        f"kcheck failed while analysing `{definition.name}`: {type(error).__name__}: {error}",
        span_of(module, definition.node),
        help="this is a fault in kcheck; please report it, with this function",
        function=definition.name,
    )
