"""The work on one file, in whichever process does it."""

import gc
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.options import Options, Outcome
from kcheck.project.source import SourceError, Sources

if TYPE_CHECKING:
    from kcheck.analysis.analyzer import Analyzer

_YOUNG_OBJECTS_BEFORE_COLLECTION = 700_000
_BLOCKS_BEFORE_FULL_COLLECTION = 2_500_000
_RECURSION_LIMIT = 20_000


class Task(NamedTuple):
    path: str
    options: Options | None
    """None for a file that cannot hold a kernel, which is only parsed."""
    size: int


class Result(NamedTuple):
    outcome: Outcome
    stamp: str | None
    """`Stamps.of(outcome.depends_on)` as the analysis saw them; None if it must not be cached."""


class Stamps:
    """Digests of files' contents. Sizes and times are never trusted."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._digests: dict[str, bytes] = {}

    def of(self, paths: Iterable[str]) -> str:
        known = self._digests
        digests = [known.get(path) or self._digest(path) for path in paths]
        return hashlib.sha256(b"".join(digests)).hexdigest()[:32]

    def _digest(self, path: str) -> bytes:
        data = self._sources.data(path)
        self._digests[path] = b"-" if data is None else b"+" + hashlib.sha256(data).digest()
        return self._digests[path]


@contextmanager
def tuned_interpreter() -> Iterator[None]:
    """Pause the collector, which would double parsing time, and leave room for deep trees.

    The recursion limit decides what `ast.parse` accepts, so it is the same for every file.
    """
    was_enabled, limit = gc.isenabled(), sys.getrecursionlimit()
    gc.disable()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_enabled:
            gc.enable()


class Examiner:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.stamps = Stamps(sources)
        self._most_blocks = _BLOCKS_BEFORE_FULL_COLLECTION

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
            outcome = Outcome((_crash(task.path, error),))
        self.tidy()
        outcome = outcome._replace(depends_on=tuple(sorted({task.path, *outcome.depends_on})))
        crashed = any(found.rule == "internal-error" for found in outcome.diagnostics)
        return Result(outcome, None if crashed else self.stamps.of(outcome.depends_on))

    def _outcome(self, task: Task) -> Outcome:
        source = self.sources.read(task.path)
        assert source is not None
        _ = source.tree
        outcome = self.analyzer.analyse(task.path, task.options) if task.options else Outcome()
        broken_cells = map(_refusal, source.cell_errors)
        return outcome._replace(diagnostics=(*outcome.diagnostics, *broken_cells))

    def tidy(self) -> None:
        if "analyzer" in vars(self):
            self.analyzer.trim()
        self.sources.release()
        if gc.get_count()[0] < _YOUNG_OBJECTS_BEFORE_COLLECTION:
            return
        # The cycles that the latest analyses left are young, so each tree is visited only once.
        gc.collect(0)
        if sys.getallocatedblocks() > self._most_blocks:
            gc.collect()
            self._most_blocks = max(self._most_blocks, sys.getallocatedblocks() * 3 // 2)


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
