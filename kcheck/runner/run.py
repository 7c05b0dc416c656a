"""One run: find the files, get each one's outcome, and decide what to report."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from kcheck.diagnostics.model import Diagnostic, Summary
from kcheck.dialects.registry import telltales
from kcheck.options import Options, Outcome, Traced
from kcheck.runner.cache import FOLDER_NAME, Cache
from kcheck.runner.discovery import Discovery, File
from kcheck.runner.examine import Examiner, unreadable
from kcheck.runner.findings import Coverage, merge, rule_severities, sift
from kcheck.runner.frontends import Frontends
from kcheck.runner.memory import tuned_interpreter
from kcheck.runner.pool import examine_all
from kcheck.runner.projects import Projects
from kcheck.runner.results import SECOND_PHASE, Result, Task
from kcheck.runner.summary import summarise
from kcheck.semantic.reach import may_hold_kernels, users
from kcheck.settings.resolver import Flags, Resolver
from kcheck.source.files import Sources
from kcheck.support.repository import repository_top

Progress = Callable[[int, int], None]
"""Told the bytes examined so far, and the bytes to examine."""


class Request(NamedTuple):
    paths: tuple[str, ...]
    flags: Flags = Flags()
    overlays: Mapping[str, bytes | str] = {}
    """Contents that stand in for the disk, by absolute path. The files need not exist."""
    jobs: int = 1
    cache_folder: str | None = None
    baseline: str | None = None
    """Used in place of the configured one."""
    use_baseline: bool = True


class Report(NamedTuple):
    diagnostics: list[Diagnostic]
    summary: Summary
    coverage: Coverage
    sources: Sources
    """The files as this run saw them."""
    baselined: int = 0


def default_cache_folder() -> str | None:
    """At the top of the repository, or else here. A link that came with a clone is not followed."""
    here = os.getcwd()
    folder = os.path.join(repository_top(here) or here, FOLDER_NAME)
    return None if os.path.islink(folder) else folder


def run(request: Request, progress: Progress | None = None) -> Report:
    """Raises `UsageError`."""
    with tuned_interpreter():
        return Run(request).report(progress)


class Run:
    def __init__(self, request: Request, examiner: Examiner | None = None) -> None:
        self.request = request
        self.examiner = examiner or Examiner(Sources(request.overlays), bool(request.cache_folder))
        self.sources = self.examiner.sources
        self.cache = Cache(request.cache_folder, self.examiner.versions)
        self.settings = Resolver(request.flags, cache(lambda: rule_severities(self.cache)))
        self.discovery = Discovery(self.settings, request.overlays)
        self._frontends = Frontends(self.discovery, self.sources)

    def report(self, progress: Progress | None) -> Report:
        files = self.discovery.files(self.request.paths)
        checked = frozenset(file.path for file in files)
        lost = [unreadable(path) for path in checked if self.sources.data(path) is None]
        tasks = self.tasks(files)
        try:
            outcomes = self.outcomes(sorted([*tasks, *self.callers(checked)]), checked, progress)
            found = merge([*lost, *(one for each in outcomes.values() for one in each.diagnostics)])
            shown = sift(found, checked, self.settings, self.sources, self.cache)
        finally:
            self.cache.save()
        new = self.not_in_baseline(shown) if self.request.use_baseline else shown
        summary = summarise(len(files), {t.path: outcomes[t.path] for t in tasks}, self.settings)
        coverage = Coverage(found, checked, self.settings)
        return Report(new, summary, coverage, self.sources, len(shown) - len(new))

    def options(self, path: str) -> Options:
        return self._frontends.apply(path, self.settings.options(os.path.dirname(path)))

    def tasks(self, files: Iterable[File]) -> list[Task]:
        tasks = []
        for path, named in files:
            if source := self.sources.read(path):
                options = self.options(path)
                if may_hold_kernels(source, telltales(options)):
                    tasks.append(Task(path, options, len(source.data)))
                elif named:
                    tasks.append(Task(path, None, len(source.data)))
        return tasks

    def callers(self, checked: frozenset[str]) -> list[Task]:
        """A fault in a checked file may show only from a kernel that was not asked for."""
        modules = [path for path in checked if path.endswith(".py")]
        others = self.discovery.neighbours(modules, self.request.paths)
        return self.tasks(File(path, False) for path in users(modules, others, self.sources))

    def outcomes(
        self, tasks: list[Task], checked: frozenset[str], progress: Progress | None
    ) -> dict[str, Outcome]:
        """By the names of the tasks. The findings that depend on callers are in second phases,
        which come last."""
        projects, known = Projects(self.discovery, checked), dict[str, Outcome]()

        def sequel(task: Task, result: Result) -> Task | None:
            outcome = result.outcome
            pending = {fault.reported for fault in outcome.faults}
            settled = tuple(one for one in outcome.diagnostics if one not in pending)
            known[task.name] = outcome._replace(diagnostics=settled, faults=())
            if not (pending and task.options):
                return None
            project = projects.around(task.path, task.options.source_roots)
            return to_do(task._replace(faults=outcome.faults, project=project, kept=()))

        def to_do(task: Task) -> Task | None:
            if result := self.recall(task):
                return sequel(task, result)
            return task if task.faults else task._replace(kept=self.recall_entry_points(task))

        missing = list(filter(None, map(to_do, tasks)))
        done, total = 0, sum(task.size for task in missing if not task.faults)
        for task, result in examine_all(missing, self.examiner, self.request.jobs, sequel):
            self.remember(task, result)
            if progress and not task.faults:
                progress(done := done + task.size, total)
        names = (task.path + phase for phase in ("", SECOND_PHASE) for task in tasks)
        return {name: known[name] for name in names if name in known}

    def recall(self, task: Task) -> Result | None:
        return self.cache.result(task)

    def recall_entry_points(self, task: Task) -> tuple[Traced, ...]:
        return self.cache.entry_points(task)

    def remember(self, task: Task, result: Result) -> None:
        self.cache.remember(task, result)

    def not_in_baseline(self, found: list[Diagnostic]) -> list[Diagnostic]:
        groups = defaultdict[str | None, list[Diagnostic]](list)
        if self.request.baseline:
            groups[self.request.baseline] = []  # A wrong path is an error even on a clean run.
        for one in found:
            configured = self.settings.config(os.path.dirname(one.path)).baseline
            groups[self.request.baseline or configured].append(one)
        new = set(groups.pop(None, ()))
        for path, group in groups.items():
            from kcheck.runner.baseline import new_findings

            self.settings.files_read.add(os.path.abspath(str(path)))
            new.update(new_findings(str(path), group, self.sources.lines))
        return [one for one in found if one in new]
