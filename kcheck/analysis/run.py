"""One run of a DSL's driver over a module, for as many releases as it can stand for."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from kcheck.analysis.collector import Collector
from kcheck.analysis.tracer import Journal, Tracer
from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.dialects.driver import Driver
from kcheck.dialects.trail import Met
from kcheck.engine.stack import with_stack_room
from kcheck.options import Found, Variant
from kcheck.rules.doubts import SEVERITIES

Reports = dict[Hashable, dict[Variant, None]]
"""All the reports of each cause."""


class Run(NamedTuple):
    releases: list[tuple[list[str], Reports]]
    """Each group of releases that has the same faults, newest first."""
    functions: int
    incomplete: int
    dead: set[Span]
    """The blocks that no trace reaches."""

    def skips(self, place: Span) -> bool:
        start = place.line, place.column
        return any(
            block.cell == place.cell
            and (block.line, block.column) <= start < (block.end_line, block.end_column)
            for block in self.dead
        )


@with_stack_room
def run_driver(driver: Driver, releases: Sequence[str], journal: Journal) -> Run:
    """The first of the `releases` is the driver's own, and the others are older."""
    driver.release.cover(releases[1:], driver.ev.symbols)
    collector, tracer, results = Collector(driver), Tracer(driver, releases, journal), []
    for entry in chain(driver.entries(), driver.host_checks()):
        results.append(traced := tracer.result(entry))
        driver.trail.extend(traced.footprints)
    tracer.end()
    driver.check_untraced()
    driver.check_calls()
    driver.note_unrecognised()
    results.append(traced := collector.take())
    driver.trail.extend(traced.footprints)
    covered = set(releases).intersection(*(traced.releases for traced in results))
    found = [one for traced in results for one in traced.found]
    groups = reports(driver, [version for version in releases if version in covered], found)
    remarks: Reports = {one: {Variant(one): None} for traced in results for one in traced.remarks}
    for _, of_group in groups:
        of_group.update(remarks)
    incomplete = sum(driver.trail.has(Met.INCOMPLETE, one.node) for one in driver.staged)
    run = Run(groups, len(driver.staged), incomplete, driver.dead_arms())
    driver.dismantle()
    return run


def reports(
    driver: Driver, releases: Iterable[str], found: Sequence[Found]
) -> list[tuple[list[str], Reports]]:
    """For each group of releases that have the same."""
    groups: dict[tuple[bool, ...], list[str]] = {}
    for version in releases:
        has = tuple(one.releases is None or version in one.releases for one in found)
        groups.setdefault(has, []).append(version)
    of_groups = []
    for has, versions in groups.items():
        of_group: Reports = {}
        revised = partial(driver.revised, version=versions[0])
        for is_had, (cause, variant, _) in zip(has, found, strict=True):
            if is_had:
                of_group.setdefault(cause, {})[revise(variant, revised)] = None
        of_groups.append((versions, of_group))
    return of_groups


def gravest(variants: Iterable[Variant]) -> Diagnostic:
    """What is reported of one cause."""
    found = (variant.diagnostic for variant in variants)
    return min(found, key=lambda diagnostic: SEVERITIES.index(diagnostic.severity))


def revise(variant: Variant, change: Callable[[Diagnostic], Diagnostic]) -> Variant:
    produced = variant.produced and change(variant.produced)
    return variant._replace(diagnostic=change(variant.diagnostic), produced=produced)
