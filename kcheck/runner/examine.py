"""The work on one file, in whichever process does it."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.options import Fault, Options, Outcome
from kcheck.runner.memory import Collector
from kcheck.semantic.reach import mentioning
from kcheck.source.files import SourceError, Sources

if TYPE_CHECKING:
    from kcheck.analysis.analyzer import Analyzer

SECOND_PHASE = "\0callers"


class Task(NamedTuple):
    path: str
    options: Options | None
    """None for a file that cannot hold a kernel, which is only parsed."""
    size: int
    faults: tuple[Fault, ...] = ()
    """If there are any, this is the file's second phase: to judge them against their callers."""
    project: tuple[str, ...] = ()
    """The files in which to look for those."""

    @property
    def name(self) -> str:
        """What its result is kept under."""
        return self.path + SECOND_PHASE * bool(self.faults)


class Result(NamedTuple):
    outcome: Outcome
    stamp: str | None
    """`Stamps.of(outcome.depends_on)` as the analysis saw them; None if it must not be cached."""


class Stamps:
    """Digests of files' contents. Sizes and times are never trusted."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._digests: dict[str, bytes] = {}
        self.of_project = cache(self._of_project)
        self.of_search = cache(self._of_search)

    def of(self, paths: Iterable[str]) -> str:
        known = self._digests
        digests = [known.get(path) or self._digest(path) for path in paths]
        return hashlib.sha256(b"".join(digests)).hexdigest()[:32]

    def _of_project(self, files: tuple[str, ...]) -> str:
        return digest(files) + self.of(files)

    def _of_search(self, word: str, files: tuple[str, ...]) -> str:
        return digest(mentioning(word, files, self._sources))

    def _digest(self, path: str) -> bytes:
        data = self._sources.data(path)
        self._digests[path] = b"-" if data is None else b"+" + hashlib.sha256(data).digest()
        return self._digests[path]


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


class Examiner:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.stamps = Stamps(sources)

    @cached_property
    def collector(self) -> Collector:
        return Collector()

    @cached_property
    def analyzer(self) -> "Analyzer":
        from kcheck.analysis.analyzer import Analyzer

        return Analyzer(self.sources)

    def examine(self, task: Task) -> Result:
        try:
            outcome = self._outcome(task)
        except SourceError as error:
            outcome = Outcome((_refusal(error),))
        except Exception as error:
            vars(self).pop("analyzer", None)  # Its state can no longer be trusted.
            unjudged = (fault.reported for fault in task.faults)
            outcome = Outcome((*unjudged, _crash(task.path, error)))
        self.tidy()
        outcome = outcome._replace(depends_on=tuple(sorted({task.path, *outcome.depends_on})))
        crashed = any(found.rule == "internal-error" for found in outcome.diagnostics)
        return Result(outcome, None if crashed else self.stamps.of(outcome.depends_on))

    def _outcome(self, task: Task) -> Outcome:
        if task.faults and task.options:
            return self.analyzer.judge(task.path, task.options, task.faults, task.project)
        source = self.sources.read(task.path)
        assert source is not None
        _ = source.tree
        self.collector.spare_existing()
        outcome = self.analyzer.analyse(task.path, task.options) if task.options else Outcome()
        broken_cells = map(_refusal, source.cell_errors)
        return outcome._replace(diagnostics=(*outcome.diagnostics, *broken_cells))

    def tidy(self) -> None:
        if "analyzer" in vars(self):
            self.analyzer.trim()
        self.sources.release()
        self.collector.collect_recent()


def unreadable(path: str) -> Diagnostic:
    kind = "folder" if os.path.isdir(path) else "file"
    reason = "it is not a regular file" if os.access(path, os.R_OK) else "permission denied"
    message = f"the {kind} cannot be read: {reason if os.path.lexists(path) else 'it is gone'}"
    return Diagnostic("unreadable-file", "error", message, Span(path, 1, 1, 1, 1))


def _refusal(error: SourceError) -> Diagnostic:
    return Diagnostic(error.rule, "error", error.message, error.span, help=error.help)


def _crash(path: str, error: Exception) -> Diagnostic:
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return Diagnostic(
        "internal-error",
        "error",
        f"kcheck failed on this file: {type(error).__name__}: {error}",
        Span(path, 1, 1, 1, 1),
        help="this is a bug in kcheck; please report it with the file",
        notes=(f"raised in `{frame.name}`, {os.path.basename(frame.filename)}:{frame.lineno}",),
    )
