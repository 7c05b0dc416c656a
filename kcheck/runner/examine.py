"""The work on one file, in whichever process does it."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.options import Outcome
from kcheck.runner.memory import Collector
from kcheck.runner.results import Result, Task, to_keep, without_reads
from kcheck.runner.versions import Versions
from kcheck.semantic.reads import BYTES, key
from kcheck.source.files import SourceError, Sources

if TYPE_CHECKING:
    from kcheck.analysis.analyzer import Analyzer


class Examiner:
    def __init__(self, sources: Sources, keeps_results: bool = True) -> None:
        self.sources = sources
        self.versions = Versions(sources)
        self.keeps_results = keeps_results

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
            outcome = Outcome((_refusal(error),), depends_on=(key(task.path, BYTES),))
        except Exception as error:
            vars(self).pop("analyzer", None)  # Its state can no longer be trusted.
            unjudged = (fault.reported for fault in task.faults)
            outcome = Outcome((*unjudged, _crash(task.path, error)))
        crashed = any(found.rule == "internal-error" for found in outcome.diagnostics)
        is_kept = self.keeps_results and not crashed
        result = (
            to_keep(task, outcome, self.versions) if is_kept else Result(without_reads(outcome))
        )
        self.tidy()
        return result

    def _outcome(self, task: Task) -> Outcome:
        if task.faults and task.options:
            return self.analyzer.judge(task.path, task.options, task.faults, task.project)
        source = self.sources.read(task.path)
        assert source is not None
        _ = source.tree
        self.collector.spare_existing()
        outcome = Outcome()
        if task.options:
            outcome = self.analyzer.analyse(task.path, task.options, task.kept)
        broken_cells = map(_refusal, source.cell_errors)
        whole = task.path if task.options else key(task.path, BYTES)
        return outcome._replace(
            diagnostics=(*outcome.diagnostics, *broken_cells),
            depends_on=(*outcome.depends_on, whole),
        )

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
