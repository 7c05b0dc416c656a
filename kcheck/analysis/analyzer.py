"""The analysis of one file, for every release in its targets."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter

from kcheck.analysis.run import Run, gravest, revise, run_driver
from kcheck.analysis.tracer import Journal
from kcheck.api.check import check_module
from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.dialects.dialect import Dialect
from kcheck.dialects.registry import DIALECTS, PACKAGES
from kcheck.names.check import check_names
from kcheck.options import Fault, Options, Outcome, Traced, Variant
from kcheck.releases import Target, ranges
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Answers, Project
from kcheck.semantic.reads import Reads
from kcheck.source.files import SourceError, Sources
from kcheck.source.parsing import RECURSION_LIMIT
from kcheck.source.skimming import imports

_PARSED_BYTES_KEPT = 3_000_000
_MODULES_KEPT = 300


class Analyzer:
    """Keeps parsed modules between files. An outcome does not depend on what came before."""

    def __init__(self, sources: Sources, is_running: bool = False) -> None:
        """A program that `is_running` may have names that its text lacks."""
        self.sources = sources
        self._is_running = is_running
        self._parsed: dict[str, Module] = {}
        self._answers: Answers = {}
        self._reads = Reads()

    def project(self, options: Options) -> Project:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
        return Project(
            self.sources,
            options.source_roots,
            self._parsed,
            self._answers,
            PACKAGES.values(),
            self._reads,
        )

    def analyse(self, path: str, options: Options, kept: Iterable[Traced] = ()) -> Outcome:
        """Follow every entry point in a file, but those whose result is `kept`. Raises
        `SourceError` if it does not parse."""
        project, journal = self.project(options), Journal(kept)
        module = project.module(path)
        if module is None:
            raise SourceError("the file cannot be read", Span(path, 1, 1, 1, 1))
        targets = {dialect.library(): dialect.target(options) for dialect in DIALECTS.values()}
        of_api, diagnostics = check_module(module, project, targets), list[Diagnostic]()
        functions = incomplete = 0
        dialects, faults = [], []
        for dialect in DIALECTS.values():
            runs = _runs(dialect, project, module, options, journal)
            # A fault of the host code is the same to each DSL that the module uses.
            known = {(found.rule, found.span) for found in diagnostics}
            for fault in _combine(dialect.target(options), runs):
                if (fault.reported.rule, fault.reported.span) not in known:
                    diagnostics.append(fault.reported)
                    if any(variant.condition or variant.breaks for variant in fault.variants):
                        faults.append(fault)
            of_api = [_unless_dead(found, runs) for found in of_api]
            newest = runs[0] if runs else None
            if newest:
                functions, incomplete = functions + newest.functions, incomplete + newest.incomplete
            if (newest and newest.functions) or imports(module.source, dialect.package):
                dialects.append(dialect.name)
        if not self._is_running:
            # A dialect that has a word on a name knows better why it is missing.
            explained = {found.span for found in diagnostics if found.severity != "note"}
            missing = check_names(module, project, targets.keys(), has_kernels=functions > 0)
            diagnostics += [found for found in missing if found.span not in explained]
        return Outcome(
            (*of_api, *diagnostics),
            functions,
            incomplete,
            tuple(dialects),
            tuple(sorted(project.touched)),
            tuple(faults),
            traced=journal.all_used(),
        )

    def judge(
        self, path: str, options: Options, faults: Sequence[Fault], files: Sequence[str]
    ) -> Outcome:
        """The second phase: what a file's faults come to, given their callers in `files`."""
        from kcheck.analysis.callers import judge

        return judge(self.project(options), path, options, faults, files)

    def trim(self) -> None:
        """Forget the modules that were used longest ago."""
        size = sum(map(attrgetter("size"), self._parsed.values()))
        for path in list(self._parsed):
            if size <= _PARSED_BYTES_KEPT and len(self._parsed) <= _MODULES_KEPT:
                break
            size -= self._parsed.pop(path).size


def _unless_dead(found: Diagnostic, runs: list[Run]) -> Diagnostic:
    """A name that a release lacks fails only where it is traced."""
    if not runs or not all(run.skips(found.span) for run in runs):
        return found
    note = "no launch in this file was seen to trace this arm"
    return replace(found, severity="note", notes=(*found.notes, note))


def _runs(
    dialect: Dialect, project: Project, module: Module, options: Options, journal: Journal
) -> list[Run]:
    """One run for the newest release and all that it can stand for, and so on for the rest."""
    runs, left = [], dialect.target(options).releases[::-1]
    while left and (driver := dialect.driver(project, module, options, left[0])):
        runs.append(run := run_driver(driver, left, journal))
        covered = {version for versions, _ in run.releases for version in versions}
        left = tuple(version for version in left if version not in covered)
    return runs


def _combine(target: Target, runs: list[Run]) -> Iterable[Fault]:
    """One fault for each rule and place, whichever releases have it."""
    found: dict[tuple[str, Span], tuple[Diagnostic, set[str], dict[Variant, None]]] = {}
    groups = (group for run in runs for group in run.releases)
    for releases, reports in sorted(groups, key=lambda group: -target.releases.index(group[0][0])):
        for of_cause in reports.values():
            diagnostic = gravest(of_cause)
            key = diagnostic.rule, diagnostic.span
            _, affected, variants = found.setdefault(key, (diagnostic, set(), {}))
            affected.update(releases)
            variants.update(of_cause)
    for diagnostic, affected, variants in found.values():
        notes = []
        if len(affected) < len(target.releases):
            notes.append(f"only on {target.dialect} {ranges(target.releases, affected)}")
        noted = partial(_with_notes, notes)
        yield Fault(target.dialect, noted(diagnostic), tuple(revise(v, noted) for v in variants))


def _with_notes(notes: list[str], diagnostic: Diagnostic) -> Diagnostic:
    return replace(diagnostic, notes=(*diagnostic.notes, *notes)) if notes else diagnostic
