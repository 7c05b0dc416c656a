"""Checks a whole file for names, keywords and options that a library's release does not have."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from kcheck.api.deprecated import deprecated
from kcheck.api.guards import Cover, Evaluation, Guards, evaluation
from kcheck.api.library import Fault, Found, Library, Query, Use
from kcheck.api.patches import Patches
from kcheck.api.queries import NameQuery, faults_of
from kcheck.api.report import Verdict, as_one, report
from kcheck.api.uses import gather
from kcheck.diagnostics.model import Diagnostic, Severity, Span
from kcheck.releases import Target
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Site
from kcheck.support.spelling import is_slip


def check_module(
    module: Module, project: Project, targets: Mapping[Library, Target]
) -> list[Diagnostic]:
    resolver = Resolver(project)
    # Nothing is claimed of a release that has no table.
    checkers = {
        library: _Checker(module, resolver, library, target)
        for library, target in targets.items()
        if not target.unlisted
    }
    found = defaultdict[object, dict[Span, tuple[str, Diagnostic]]](dict)
    warned: list[Diagnostic] = []
    for library, use in gather(module, resolver, {each.package: each for each in checkers}):
        warned += checkers[library].deprecated(use)
        for faults in faults_of(use.query, library, targets[library].releases):
            if diagnostic := checkers[library].diagnose(use, faults):
                fault = next(iter(faults.values()))
                place = diagnostic.span if fault.kind == "name" else _call_around(use.site)
                found[place, diagnostic.severity].setdefault(
                    diagnostic.span, (fault.word, diagnostic)
                )
    merged = [as_one([group[span] for span in sorted(group)]) for group in found.values()]
    gone = {each.span for each in merged if each.severity != "note"}
    merged += (each for each in warned if each.span not in gone)
    return sorted(merged, key=lambda d: (d.span.cell or 0, d.line, d.column))


def _call_around(site: Site) -> ast.AST:
    """The call that a keyword or an option is given to, or else the statement that holds it."""
    nodes = (site.node, *(outer.node for outer, _ in site.steps()))
    return next(node for node in nodes if isinstance(node, (ast.Call, ast.stmt)))


class _Checker:
    def __init__(self, module: Module, resolver: Resolver, library: Library, target: Target):
        self._module = module
        self._resolver = resolver
        self._library = library
        self._target = target
        self._patches = Patches(module, resolver.project, library)
        self._guards = [Guards(resolver, library, guessing) for guessing in (False, True)]

    def diagnose(self, use: Use, faults: dict[str, Fault]) -> Diagnostic | None:
        """`faults` is one fault, in each release of the target that has it."""
        library, target = self._library, self._target
        if library.is_for_fork and library.is_for_fork(use.site, self._resolver.project):
            return None
        fault = list(faults.values())[-1]
        having = [r for r in library.table.releases if _knows(library, use.query, fault, r)]
        evaluated = evaluation(use.site, self._resolver, library)
        may_be_unread = bool(having) and not library.every_release_reads_annotations
        if evaluated is Evaluation.NEVER or (evaluated is Evaluation.MAYBE and may_be_unread):
            return None
        # A hint that only the older releases of the target drop is harmless.
        if fault.error is None and set(having) & set(target.releases):
            return None
        slip = is_slip(fault.word, fault.candidates)
        if self._patches.has_own_copy or (not having and not slip and self._is_namesake(fault)):
            return None
        enough = Cover.PARTIAL if having else Cover.FULL if slip else Cover.DISTANT
        lacking = [
            release
            for release, there in faults.items()
            if self._cover(use, there.error, release, guessing=False) < enough
            and not self._patches.may_set(there.subject, release)
        ]
        if not lacking:
            return None
        unguarded = [
            r for r in lacking if self._cover(use, faults[r].error, r, guessing=True) < enough
        ]
        lacking = unguarded or lacking
        fault = faults[lacking[-1]]
        sure = fault.sure and fault.error is not None and evaluated is Evaluation.ALWAYS
        severity: Severity = "error" if sure and not (target.assumed and having) else "warning"
        verdict = Verdict(fault, severity, lacking, having, seems_guarded=not unguarded)
        return report(use, verdict, library, target, self._resolver)

    def deprecated(self, use: Use) -> Iterator[Diagnostic]:
        def is_guarded(release: str) -> bool:
            return self._patches.has_own_copy or self._cover(use, None, release, True) is Cover.FULL

        return deprecated(use, self._library, self._target, is_guarded)

    def _cover(self, use: Use, error: str | None, release: str, guessing: bool) -> Cover:
        return self._guards[guessing].cover(use.site, error, release)

    def _is_namesake(self, fault: Fault) -> bool:
        """Whether the module may mean another library that has the same package name."""
        has_namesake = self._library.shared_with_namesake is not None
        return has_namesake and len(fault.subject.segments) <= 3 and not self._uses_own_names

    @cached_property
    def _uses_own_names(self) -> bool:
        """Whether the module uses a top-level name that the library has and its namesake lacks."""
        library, release = self._library, self._target.releases[-1]
        uses = gather(self._module, self._resolver, {library.package: library})
        tops = {use.query.reference.prefix(2) for _, use in uses if type(use.query) is NameQuery}
        return any(
            top.name not in (library.package, *(library.shared_with_namesake or ()))
            and isinstance(library.follow(top, release), Found)
            for top in tops
        )


def _knows(library: Library, query: Query, fault: Fault, release: str) -> bool:
    others = query.judge(library, release)
    if others is None:
        return False
    depth = len(fault.subject.segments)
    return not any(
        other.key == fault.key or (other.kind == "name" and len(other.subject.segments) < depth)
        for other in others
    )
