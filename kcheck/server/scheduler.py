"""Decides what is analysed next, and drops work that an edit has made stale."""

import asyncio
import gc
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Protocol

from kcheck.diagnostics.model import Diagnostic, Label
from kcheck.reveal.model import Staging
from kcheck.server.session import Findings, Interrupted, Revealed, Session
from kcheck.server.text import Moves, Text

DEBOUNCE_SECONDS = 0.01
"""Short, because starting too early costs little: the next key stops the analysis."""
_SECONDS_FOR_CALLERS = 1.0
"""How long a request waits in all, if only the callers' share of the staging is missing."""
_MOST_YOUNG_OBJECTS = 1_500_000
_IDLE_SECONDS = 10.0
_ROUNDS_BETWEEN_FULL_COLLECTIONS = 30


class Job(IntEnum):
    """The most urgent first."""

    OWN_FINDINGS = 0
    OWN_STAGING = 1
    ALL_FINDINGS = 2
    ALL_STAGING = 3


@dataclass(eq=False)
class Document:
    uri: str
    path: str
    text: Text
    version: int
    touched: float = field(default_factory=time.monotonic)
    jobs: set[Job] = field(default_factory=set)
    findings: Findings | None = None
    """As last published."""
    own: frozenset[Diagnostic] = frozenset()
    """Those of them that need no caller."""
    revealed: Revealed | None = None
    """None after any change, until it is worked out."""
    revealed_at = 0.0
    """Zero until its staging has first been asked for and worked out."""


class Listener(Protocol):
    def publish(self, document: Document) -> None: ...

    def depends_on(self, paths: frozenset[str]) -> None: ...

    def staging_changed(self) -> None: ...

    def failed(self, error: Exception) -> None: ...


class Scheduler:
    """Lives on the event loop, and runs one job at a time on another thread."""

    def __init__(self, session: Session, listener: Listener) -> None:
        self.documents: dict[str, Document] = {}
        """By URI."""
        self._session = session
        self._listener = listener
        self._thread = ThreadPoolExecutor(1, "kcheck-analysis")
        self._running: Job | None = None
        self._not_before = 0.0
        self._rounds = 0
        self._wake = asyncio.Event()
        self._progress = asyncio.Condition()
        self._task = asyncio.ensure_future(self._work())

    def stop(self) -> None:
        self._session.interrupt.set()
        self._thread.shutdown(wait=False)

    def changed(self, typed: Document | None = None) -> None:
        """A buffer or a file has changed. An open file that it does not affect costs little."""
        if typed:
            typed.touched = time.monotonic()
            self._not_before = typed.touched + DEBOUNCE_SECONDS
        for document in self.documents.values():
            # What has been asked for once will be again.
            wanted = Job.OWN_STAGING in document.jobs or bool(document.revealed_at)
            document.jobs = {Job.OWN_FINDINGS, *[Job.OWN_STAGING] * wanted}
            document.revealed = None
        self._session.interrupt.set()
        self._wake.set()

    async def findings(self, document: Document) -> Findings | None:
        """Those of the present text."""
        await self._until(document, lambda: Job.OWN_FINDINGS not in document.jobs)
        return document.findings

    async def staging(self, document: Document) -> Revealed | None:
        """None if the document is edited or closed meanwhile, since the request is then stale."""
        text, asked_at = document.text, time.monotonic()

        def answered() -> bool:
            if document.revealed is None and document.text is text:
                self._ask(document, Job.OWN_STAGING)
            return document.revealed is not None or document.text is not text

        await self._until(document, answered)
        first = document.revealed
        with suppress(asyncio.TimeoutError):
            settled = self._until(document, lambda: Job.ALL_STAGING not in document.jobs)
            left = min(asked_at, document.revealed_at) + _SECONDS_FOR_CALLERS - time.monotonic()
            await asyncio.wait_for(settled, max(left, 0.001))
        return document.revealed or first if document.text is text else None

    def _ask(self, document: Document, job: Job) -> None:
        if job not in document.jobs:
            document.jobs.add(job)
            if self._running is not None and job < self._running:
                self._session.interrupt.set()
            self._wake.set()

    async def _until(self, document: Document, done: Callable[[], bool]) -> None:
        async with self._progress:
            await self._progress.wait_for(
                lambda: self.documents.get(document.uri) is not document or done()
            )

    async def _work(self) -> None:
        while True:
            self._wake.clear()
            async with self._progress:
                self._progress.notify_all()
            waiting = [(job, d) for d in self.documents.values() for job in d.jobs]
            if not waiting:
                await self._idle()
            elif (delay := self._not_before - time.monotonic()) > 0:
                await asyncio.sleep(delay)
            else:
                try:
                    await self._do(*min(waiting, key=lambda pair: (pair[0], -pair[1].touched)))
                except Exception as error:
                    self._listener.failed(error)
                if gc.get_count()[0] > _MOST_YOUNG_OBJECTS:  # Steady typing leaves no idle time.
                    gc.collect(0)

    async def _idle(self) -> None:
        """The collector is off, so that it never walks the kept trees while an answer waits."""
        await asyncio.sleep(0)
        gc.collect(1)
        with suppress(asyncio.TimeoutError):
            pause = 1.0 if self._rounds > _ROUNDS_BETWEEN_FULL_COLLECTIONS else _IDLE_SECONDS
            await asyncio.wait_for(self._wake.wait(), pause)
        self._rounds += 1
        if not self._wake.is_set():
            gc.collect()
            self._rounds = 0
            await self._wake.wait()

    async def _do(self, job: Job, document: Document) -> None:
        session, text = self._session, document.text
        buffers = {other.path: other.text for other in self.documents.values()}
        buffers[document.path] = text
        is_staging = job in (Job.OWN_STAGING, Job.ALL_STAGING)
        work = session.staging if is_staging else session.findings
        session.interrupt.clear()
        self._running, result = job, None
        try:
            done = self._thread.submit(_unless_stopped, work, document.path, buffers, job)
            result = await asyncio.wrap_future(done)
        except Exception as error:
            self._listener.failed(error)
            result = Findings([], {document.path: text}, True)
            if is_staging:
                result = Revealed(Staging(document.path), text, True)
        self._running = None
        self._listener.depends_on(session.settings_files)
        if result is None or session.interrupt.is_set():
            return
        document.jobs.remove(job)
        if not result.complete:
            document.jobs.add(Job.ALL_STAGING if is_staging else Job.ALL_FINDINGS)
        elif is_staging:
            document.jobs.discard(Job.ALL_STAGING)
        if isinstance(result, Findings):
            self._found(document, result, job)
        else:
            earlier, document.revealed = document.revealed, result
            document.revealed_at = time.monotonic()
            if earlier and earlier.staging != result.staging:
                self._listener.staging_changed()

    def _found(self, document: Document, new: Findings, job: Job) -> None:
        old, path = document.findings, document.path
        if job is Job.OWN_FINDINGS and new.complete:
            document.own = frozenset(new.diagnostics)
        elif job is Job.OWN_FINDINGS:
            # Only the callers can tell whether a suppression is unused.
            own = [one for one in new.diagnostics if one.rule != "unused-suppression"]
            kept = _still_shown(old, document.own, new) if old else []
            places = {(one.rule, one.span) for one in own}
            kept = [one for one in kept if (one.rule, one.span) not in places]
            texts = {**(old.texts if old and kept else {}), **new.texts}
            new, document.own = Findings([*own, *kept], texts, False), frozenset(own)
        document.findings = new
        edited = old is None or old.texts[path] is not new.texts[path]
        if old is None or edited or set(old.diagnostics) != set(new.diagnostics):
            self._listener.publish(document)
        if old and not edited and job is Job.OWN_FINDINGS:
            self._listener.staging_changed()


def _unless_stopped(
    work: Callable[[str, dict[str, Text], bool], Findings | Revealed],
    path: str,
    buffers: dict[str, Text],
    job: Job,
) -> Findings | Revealed | None:
    try:
        # The working directory may be deleted under a round. The next one enters another.
        with suppress(FileNotFoundError):
            return work(path, buffers, job >= Job.ALL_FINDINGS)
        return work(path, buffers, job >= Job.ALL_FINDINGS)
    except Interrupted:
        return None


def _still_shown(old: Findings, own: frozenset[Diagnostic], new: Findings) -> list[Diagnostic]:
    """What the callers added stays up, on the lines left alone, until they are analysed again."""
    found = [one for one in old.diagnostics if one not in own]
    for path in old.texts.keys() & new.texts.keys() if found else ():
        if old.texts[path].content != new.texts[path].content:
            moves = Moves(old.texts[path], new.texts[path])
            found = [moved for one in found if (moved := _moved(one, path, moves))]
    return found


def _moved(found: Diagnostic, path: str, moves: Moves) -> Diagnostic | None:
    labels = []
    for span, message in (Label(found.span, ""), *found.labels):
        moved = moves.span(span) if span.path == path else span
        if moved is None:
            return None
        labels.append(Label(moved, message))
    return replace(found, span=labels[0].span, labels=tuple(labels[1:]), fix=None)
