"""The runner's work for one open file at a time, keeping what an edit leaves valid.

A `Session` belongs to one thread. Only `interrupt` and `settings_files` are for the others.
"""

import os
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from kcheck.analysis.analyzer import Analyzer
from kcheck.diagnostics.model import Diagnostic
from kcheck.dialects.registry import PACKAGES
from kcheck.options import Options, Traced
from kcheck.reveal.model import Staging
from kcheck.reveal.survey import survey
from kcheck.runner.discovery import File
from kcheck.runner.examine import Examiner
from kcheck.runner.memory import Collector
from kcheck.runner.moving import spans_of
from kcheck.runner.results import Result, Task, refreshed, surviving
from kcheck.runner.run import Request, Run, default_cache_folder
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project, Seen, Symbol
from kcheck.semantic.reads import Reads, paths_in
from kcheck.server.text import Text
from kcheck.source.files import Source, SourceError, Sources, read_bytes


class Interrupted(BaseException):
    """The work is stale. It is no `Exception`, or the analysis would report it as a crash."""


class Findings(NamedTuple):
    diagnostics: list[Diagnostic]
    texts: dict[str, Text]
    """Each file that they point into, as it was analysed."""
    complete: bool
    """False if kernels elsewhere may call into the file and were left out."""


class Revealed(NamedTuple):
    staging: Staging
    text: Text
    complete: bool


class _Survey(NamedTuple):
    """A staging with all its callers, which holds while what it was made from is unchanged."""

    staging: Staging
    asked: tuple[Options, list[Task]]
    read: list[str]
    stamp: str


class Session:
    def __init__(self, cache_folder: str | None, workspace: str | None = None) -> None:
        """With a `workspace`, that is the working directory, and the cache is there by default."""
        self.cache_folder = cache_folder
        self.settings_files = frozenset[str]()
        """The configurations, declarations and baselines that findings have rested on."""
        self._given_cache_folder = cache_folder
        self._workspace = workspace
        self.interrupt = threading.Event()
        self.modules: dict[str, Module] = {}
        self.reads = Reads()
        self.results: dict[str, Result] = {}
        self.collector = _SteadyCollector()
        self._earlier: Module | None = None
        self._surveys: dict[str, _Survey] = {}
        self._sound: dict[str, str] = {}
        """Of each open file, the latest text that parsed."""

    def checkpoint(self) -> None:
        if self.interrupt.is_set():
            raise Interrupted

    def kept_source(self, path: str, sources: Sources) -> Source | None:
        """The file with the tree that it had, if it has not changed."""
        source = self.modules[path].unrecorded_source if path in self.modules else None
        return source if source and source.data == sources.data(path) else None

    def findings(self, path: str, buffers: Mapping[str, Text], with_callers: bool) -> Findings:
        """What `kcheck check` reports for the file. Raises `UsageError`."""
        self._earlier = self.modules.get(path)  # Freeing its tree can wait for the next round.
        run = self._run(path, buffers, buffers[path].content, with_callers)
        if self._parses(run, path):
            self._sound[path] = buffers[path].content
        else:
            run.with_callers = None
        try:
            found = run.report(None).diagnostics
        finally:
            self.settings_files |= run.settings.files_read
        for name in buffers.keys() - self._sound.keys():  # imported before its own turn came
            if self.kept_source(name, run.sources):
                self._sound[name] = buffers[name].content
        texts = {path: buffers[path]}
        for other in {span.path for one in found for span in spans_of(one)} - {path}:
            content = run.sources.overlays.get(other)
            texts[other] = Text(content if isinstance(content, str) else _on_disk(run, other))
        return Findings(found, texts, not run.left_out_callers)

    def staging(self, path: str, buffers: Mapping[str, Text], with_callers: bool) -> Revealed:
        """That of the latest text that parsed. Raises `UsageError`."""
        content = buffers[path].content
        run = self._run(path, buffers, content, with_callers)
        if not self._parses(run, path) and path in self._sound:
            content = self._sound[path]
            run = self._run(path, buffers, content, with_callers)
        if not self._parses(run, path) or run.settings.excludes(path):
            return Revealed(Staging(path), Text(content), True)
        stamp, own = run.examiner.versions.stamp, run.options(path)
        run.with_callers = True
        callers = run.callers(frozenset([path]))
        kept = self._surveys.get(path)
        if not (kept and kept.asked == (own, callers) and kept.stamp == stamp(kept.read)):
            complete = with_callers or not callers
            staging = survey(run, path, callers if complete else [])
            if not complete:
                return Revealed(staging, Text(content), False)
            read = sorted(paths_in(key for keys in run.analyzer.touched for key in keys))
            kept = self._surveys[path] = _Survey(staging, (own, callers), read, stamp(read))
        return Revealed(kept.staging, Text(content), True)

    def _run(
        self, path: str, buffers: Mapping[str, Text], content: str, with_callers: bool
    ) -> "_Round":
        """Half-typed code in another file would make all that it defines unknown."""
        self._enter_workspace()
        self._sound = {name: text for name, text in self._sound.items() if name in buffers}
        self._surveys = {name: kept for name, kept in self._surveys.items() if name in buffers}
        overlays = {**{name: text.content for name, text in buffers.items()}, **self._sound}
        return _Round(self, path, {**overlays, path: content}, with_callers)

    def _enter_workspace(self) -> None:
        """Before each round, since the folder may have been deleted, or made again."""
        if self._workspace is None:
            return
        try:
            os.chdir(self._workspace)
            self.cache_folder = self._given_cache_folder or default_cache_folder()
        except OSError:
            os.chdir(Path(self._workspace).anchor)
            self.cache_folder = self._given_cache_folder

    def _parses(self, run: "_Round", path: str) -> bool:
        try:
            return run.analyzer.project(Options()).module(path) is not None
        except SourceError:
            return False


def _on_disk(run: Run, path: str) -> str:
    source = run.sources.read(path)
    try:
        text = source.text if source else ""
    except SourceError:
        return ""
    return text.replace("\n", "\r\n") if source and b"\r\n" in source.data else text


class _KeptSources(Sources):
    """Gives a file that has not changed the tree that it had."""

    def __init__(self, session: Session, overlays: Mapping[str, str]) -> None:
        super().__init__(overlays)
        self._session = session

    def read(self, path: str) -> Source | None:
        self._session.checkpoint()
        return self._session.kept_source(path, self) or super().read(path)


class _StoppableProject(Project):
    """A trace keeps meeting new globals, which makes their look-up a place to stop."""

    session: Session

    def lookup(self, module: Module, name: str, seen: Seen | None = None) -> Symbol | None:
        self.session.checkpoint()
        return super().lookup(module, name, seen)


class _KeptAnalyzer(Analyzer):
    def __init__(self, session: Session, sources: Sources) -> None:
        super().__init__(sources)
        self._session, self._parsed, self._reads = session, session.modules, session.reads
        self.touched: list[set[str]] = []

    def project(self, options: Options) -> Project:
        project = _StoppableProject(
            self.sources,
            options.source_roots,
            self._parsed,
            self._answers,
            PACKAGES.values(),
            self._reads,
        )
        project.session = self._session
        self.touched.append(project.touched)
        return project


class _SteadyCollector(Collector):
    def expect(self, source_bytes: int) -> None:
        """However little a round has to do, there will be many."""


class _HurriedExaminer(Examiner):
    def tidy(self) -> None:
        """Garbage can wait until the answer is out."""
        self.analyzer.trim()


class _Round(Run):
    def __init__(
        self, session: Session, path: str, overlays: Mapping[str, str], with_callers: bool
    ) -> None:
        # What is not saved stays out of the cache, whose entries it would displace.
        folder = session.cache_folder if all(map(_is_saved, overlays.items())) else None
        sources = _KeptSources(session, overlays)
        examiner = Examiner(sources) if with_callers else _HurriedExaminer(sources)
        examiner.collector = session.collector
        self.analyzer = examiner.analyzer = _KeptAnalyzer(session, sources)
        super().__init__(Request((path,), overlays=overlays, cache_folder=folder), examiner)
        self.session = session
        self.with_callers: bool | None = with_callers
        """None if they have nothing to add."""
        self.left_out_callers = False

    def tasks(self, files: Iterable[File]) -> list[Task]:
        """The syntax of a file that holds no kernel is left to the editor's Python support."""
        return super().tasks(file._replace(named=False) for file in files)

    def callers(self, checked: frozenset[str]) -> list[Task]:
        self.left_out_callers = self.with_callers is False
        return super().callers(checked) if self.with_callers else []

    def recall(self, task: Task) -> Result | None:
        kept = self.session.results.get(task.name)
        result = (kept and refreshed(kept, task, self.examiner.versions)) or super().recall(task)
        if result:
            self.session.results[task.name] = result
        return result

    def recall_entry_points(self, task: Task) -> tuple[Traced, ...]:
        if kept := self.session.results.get(task.name):
            return surviving(kept, task, self.examiner.versions)
        return super().recall_entry_points(task)

    def remember(self, task: Task, result: Result) -> None:
        if self.with_callers is not None:  # Or half-typed code would displace every entry point.
            self.session.results[task.name] = result
        super().remember(task, result)


def _is_saved(buffer: tuple[str, str]) -> bool:
    path, content = buffer
    return read_bytes(path) == content.encode(errors="backslashreplace")
