"""Checks a whole file for names, keywords and options that its DSL's release does not have."""

from collections.abc import Iterable, Iterator

from kcheck.api.conditions import Conditions
from kcheck.api.faults import Fault, dialect_of, judge
from kcheck.api.guards import Cover, cover, evaluation
from kcheck.api.patches import Patches
from kcheck.api.report import report
from kcheck.api.scan import suspects
from kcheck.api.scopes import Scopes
from kcheck.api.table import table
from kcheck.api.uses import Use, gather
from kcheck.diagnostics.model import Diagnostic, Severity
from kcheck.options import Options
from kcheck.releases import Target
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project
from kcheck.support.spelling import is_slip


def check_module(module: Module, project: Project, options: Options) -> Iterable[Diagnostic]:
    targets = {target.dialect: target for target in (options.cute, options.tilelang)}
    releases = {dialect: _known(target) for dialect, target in targets.items()}
    scopes = Scopes(project)
    checker = _Checker(module, scopes)
    found: dict[object, Diagnostic] = {}
    for use in gather(module, scopes, suspects(module, scopes, releases)):
        dialect = dialect_of(use)
        for diagnostic in checker.check(use, targets[dialect], releases[dialect]):
            found.setdefault(diagnostic.span, diagnostic)
    return sorted(found.values(), key=lambda d: (d.span.cell or 0, d.line, d.column))


def _known(target: Target) -> tuple[str, ...]:
    """The releases about which anything may be claimed."""
    return () if target.unlisted else target.releases


class _Checker:
    def __init__(self, module: Module, scopes: Scopes) -> None:
        self._module = module
        self._scopes = scopes
        self._patches = Patches(module, scopes)
        self._conditions: dict[tuple[str, str], Conditions] = {}

    def check(self, use: Use, target: Target, releases: tuple[str, ...]) -> Iterator[Diagnostic]:
        grouped: dict[object, dict[str, Fault]] = {}
        for release in releases:
            for fault in judge(use, release) or ():
                grouped.setdefault(fault.key, {})[release] = fault
        for faults in grouped.values():
            if diagnostic := self._diagnose(use, faults, target):
                yield diagnostic

    def _diagnose(self, use: Use, faults: dict[str, Fault], target: Target) -> Diagnostic | None:
        fault = list(faults.values())[-1]
        having = [r for r in table(target.dialect).releases if _knows(use, fault, r)]
        evaluated = evaluation(use.site, self._scopes)
        if evaluated == "never" or (evaluated == "maybe" and having and target.dialect == "cute"):
            return None
        # A hint that only the older releases of the target drop is harmless.
        if fault.error is None and set(having) & set(target.releases):
            return None
        slip = is_slip(fault.word, fault.candidates)
        enough = Cover.PARTIAL if having else Cover.FULL if slip else Cover.DISTANT
        lacking = [
            release
            for release, there in faults.items()
            if self._cover(use, there, target.dialect, release) < enough
            and not self._patches.cover(there.subject, release)
        ]
        if not lacking or self._is_other_library(fault, bool(having) or slip):
            return None
        fault = faults[lacking[-1]]
        sure = fault.sure and fault.error is not None and evaluated == "always"
        severity: Severity = "error" if sure and not (target.assumed and having) else "warning"
        return report(use, fault, severity, target, lacking, having)

    def _cover(self, use: Use, fault: Fault, dialect: str, release: str) -> Cover:
        if (dialect, release) not in self._conditions:
            self._conditions[dialect, release] = Conditions(self._scopes, dialect, release)
        return cover(use.site, self._conditions[dialect, release], fault.error)

    def _is_other_library(self, fault: Fault, recognised: bool) -> bool:
        """A project's own copy of a DSL, or CUTLASS's older Python interface of the same name."""
        subject = fault.subject
        if self._patches.vendors(subject.package):
            return True
        if subject.package != "cutlass" or len(subject.segments) > 3 or recognised:
            return False
        text = self._module.source.text
        return not any(word in text for word in ("cute", "dsl", "const_expr", "Int32", "Float32"))


def _knows(use: Use, fault: Fault, release: str) -> bool:
    others = judge(use, release)
    if others is None:
        return False
    depth = len(fault.subject.segments)
    return not any(
        other.key == fault.key or (other.kind == "name" and len(other.subject.segments) < depth)
        for other in others
    )
