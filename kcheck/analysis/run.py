"""One run of a DSL's driver over a module, for one release."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.dialects.driver import Driver
from kcheck.dialects.release import Release
from kcheck.engine.entries import Definition
from kcheck.engine.stack import with_stack_room
from kcheck.options import Variant
from kcheck.rules import give_ups
from kcheck.rules.doubts import SEVERITIES
from kcheck.rules.finding import span_of
from kcheck.semantic.modules import Module


@dataclass
class Run:
    release: Release
    diagnostics: dict[Hashable, Diagnostic] = field(default_factory=dict)
    """By cause."""
    variants: dict[Hashable, dict[Variant, None]] = field(default_factory=dict)
    """All the reports of each cause."""
    functions: int = 0
    incomplete: int = 0
    dead: list[tuple[Span, Span]] = field(default_factory=list)
    """The first and last statement of each block that no trace reaches."""

    def stands_for(self, version: str) -> bool:
        """Whether a run for another release would give the same."""
        is_clean = all(found.severity == "note" for found in self.diagnostics.values())
        return self.release.answers_like(version, or_less=is_clean)

    def skips(self, place: Span) -> bool:
        start = place.cell, place.line, place.column
        return any(
            (a.cell, a.line, a.column) <= start < (z.cell, z.end_line, z.end_column)
            for a, z in self.dead
        )

    def collect(self, driver: Driver) -> None:
        """Take in the entry point that has just been run. The gravest report of a cause stays."""
        for key, variant in driver.checks.run(driver.ev):
            diagnostic = variant.diagnostic
            self.variants.setdefault(key, {})[variant] = None
            earlier = self.diagnostics.get(key)
            if not earlier or _rank(diagnostic) < _rank(earlier):
                self.diagnostics[key] = diagnostic


@with_stack_room
def run_driver(driver: Driver) -> Run:
    run = Run(driver.release)
    driver.collect = lambda: run.collect(driver)
    driver.trace_all()
    driver.check_untraced()
    driver.check_calls()
    driver.note_unrecognised()
    run.diagnostics = {key: driver.revised(found) for key, found in run.diagnostics.items()}
    for key, variants in run.variants.items():
        run.variants[key] = dict.fromkeys(revise(variant, driver.revised) for variant in variants)
    span = driver.module.span
    run.dead = [(span(block[0]), span(block[-1])) for block in driver.dead_arms()]
    run.functions = len(driver.staged)
    run.incomplete = sum(definition.node in driver.incomplete for definition in driver.staged)
    for give_up in driver.ev.give_ups.values():
        run.diagnostics[give_up] = give_ups.note(give_up)
    for definition, error in driver.crashes:
        run.diagnostics[definition.node] = _internal_error(driver.module, definition, error)
    driver.ev.dismantle()
    return run


def revise(variant: Variant, change: Callable[[Diagnostic], Diagnostic]) -> Variant:
    produced = variant.produced and change(variant.produced)
    return variant._replace(diagnostic=change(variant.diagnostic), produced=produced)


def _rank(diagnostic: Diagnostic) -> int:
    return SEVERITIES.index(diagnostic.severity)


def _internal_error(module: Module, definition: Definition, error: Exception) -> Diagnostic:
    return Diagnostic(
        "internal-error",
        "error",
        f"kcheck failed while analysing `{definition.name}`: {type(error).__name__}: {error}",
        span_of(module, definition.node),
        help="this is a fault in kcheck; please report it, with this function",
        function=definition.name,
    )
