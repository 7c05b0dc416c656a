"""One run of a DSL's driver over a module, for as many releases as it can stand for."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.dialects.driver import Driver
from kcheck.engine.entries import Definition
from kcheck.engine.facts import Fact
from kcheck.engine.stack import with_stack_room
from kcheck.logic.bdd import Cond, Logic
from kcheck.options import Variant
from kcheck.rules import give_ups
from kcheck.rules.doubts import SEVERITIES
from kcheck.rules.finding import span_of
from kcheck.semantic.modules import Module

Reports = dict[Hashable, dict[Variant, None]]
"""All the reports of each cause."""


@dataclass
class Run:
    releases: list[tuple[list[str], Reports]]
    """Each group of releases that has the same faults, newest first."""
    functions: int = 0
    incomplete: int = 0
    dead: list[tuple[Span, Span]] = field(default_factory=list)
    """The first and last statement of each block that no trace reaches."""

    def skips(self, place: Span) -> bool:
        start = place.cell, place.line, place.column
        return any(
            (a.cell, a.line, a.column) <= start < (z.cell, z.end_line, z.end_column)
            for a, z in self.dead
        )


class Collector:
    """Judges the facts of each entry point that a driver runs."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._found: list[tuple[list[str] | None, Hashable, Variant]] = []
        """With the releases that have it, unless all do."""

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
            self._judge(versions, _given(varying, given), list(map(given, assumptions)))

    def _judge(
        self, versions: list[str] | None, facts: Iterable[Fact], assumptions: Sequence[Cond]
    ) -> None:
        found = self._driver.checks.run(self._driver.ev, facts, assumptions)
        self._found += [(versions, cause, variant) for cause, variant in found]

    def reports(self) -> list[tuple[list[str], Reports]]:
        """For each group of the releases that the run has stood for to the end."""
        groups: dict[tuple[bool, ...], list[str]] = {}
        for version in self._driver.release.covered():
            has = tuple(versions is None or version in versions for versions, _, _ in self._found)
            groups.setdefault(has, []).append(version)
        found = []
        for has, versions in groups.items():
            reports: Reports = {}
            revised = partial(self._driver.revised, version=versions[0])
            for is_had, (_, cause, variant) in zip(has, self._found, strict=True):
                if is_had:
                    reports.setdefault(cause, {})[revise(variant, revised)] = None
            found.append((versions, reports))
        return found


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


@with_stack_room
def run_driver(driver: Driver) -> Run:
    collector = Collector(driver)
    driver.collect = collector.collect
    driver.trace_all()
    driver.check_untraced()
    driver.check_calls()
    driver.note_unrecognised()
    run = Run(collector.reports())
    span = driver.module.span
    run.dead = [(span(block[0]), span(block[-1])) for block in driver.dead_arms()]
    run.functions = len(driver.staged)
    run.incomplete = sum(definition.node in driver.incomplete for definition in driver.staged)
    own: Reports = {}
    for give_up in driver.ev.give_ups.values():
        own[give_up] = {Variant(give_ups.note(give_up)): None}
    for definition, error in driver.crashes:
        own[definition.node] = {Variant(_internal_error(driver.module, definition, error)): None}
    for _, reports in run.releases:
        reports.update(own)
    driver.ev.dismantle()
    return run


def gravest(variants: Iterable[Variant]) -> Diagnostic:
    """What is reported of one cause."""
    found = (variant.diagnostic for variant in variants)
    return min(found, key=lambda diagnostic: SEVERITIES.index(diagnostic.severity))


def revise(variant: Variant, change: Callable[[Diagnostic], Diagnostic]) -> Variant:
    produced = variant.produced and change(variant.produced)
    return variant._replace(diagnostic=change(variant.diagnostic), produced=produced)


def _internal_error(module: Module, definition: Definition, error: Exception) -> Diagnostic:
    return Diagnostic(
        "internal-error",
        "error",
        f"kcheck failed while analysing `{definition.name}`: {type(error).__name__}: {error}",
        span_of(module, definition.node),
        help="this is a fault in kcheck; please report it, with this function",
        function=definition.name,
    )
