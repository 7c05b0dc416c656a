"""Examining many files on many cores.

Files that lie together import the same modules, so each worker takes a run of neighbours and
parses those modules once. One that finishes early takes over half of the longest run left.
A file's second phase follows its first in the same worker, which still has the modules.
`concurrent.futures` can do neither that nor carry on when a worker is killed.
"""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from kcheck.runner.examine import Examiner
from kcheck.runner.memory import SMALL_RUN_BYTES, tuned_interpreter
from kcheck.runner.results import Result, Task
from kcheck.source.files import Sources

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Sequel = Callable[[Task, Result], Task | None]
"""What is left to do for a file, once a task is done."""

_FORKS = sys.platform == "linux"
_BYTES_PER_WORKER = 150_000
"""With less source than this to examine, a worker costs more than it saves."""
_MOST_WORKERS_BY_DEFAULT = 8
"""Each holds its own syntax trees, so memory grows with their number."""


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_WORKERS_BY_DEFAULT)


def examine_all(
    tasks: Sequence[Task], examiner: Examiner, jobs: int, sequel: Sequel
) -> Iterator[tuple[Task, Result]]:
    """Yield the result of each task and of each sequel once, in any order."""
    left = {task.name: task for task in tasks}
    size = sum(task.size for task in tasks)
    examiner.collector.expect(size)
    workers = min(jobs, len(tasks), size // _BYTES_PER_WORKER)

    def finish(task: Task, result: Result) -> Task | None:
        del left[task.name]
        if following := sequel(task, result):
            left[following.name] = following
        return following

    if workers > 1:
        yield from _in_workers(tasks, examiner, workers, finish)
    # Everything in a small run; otherwise what was lost with a worker.
    for first in list(left.values()):
        task: Task | None = first
        while task:
            yield task, (result := examiner.examine(task))
            task = finish(task, result)


def _in_workers(
    tasks: Sequence[Task], examiner: Examiner, count: int, sequel: Sequel
) -> Iterator[tuple[Task, Result]]:
    import multiprocessing
    from multiprocessing.connection import wait

    context: Any = multiprocessing.get_context("fork" if _FORKS else "spawn")
    if _FORKS:
        examiner.sources.release()
        _ = examiner.analyzer  # Imported once, and shared.
        examiner.collector.spare_existing()
    runs = _split(tasks, count)
    own_run: dict[Connection, deque[Task]] = {}
    busy: dict[Any, Task] = {}
    processes = []
    for_spawned = examiner.sources.overlays, examiner.keeps_results

    def hand_out(pipe: "Connection") -> None:
        run = own_run[pipe]
        if not run:
            _take_half(max(runs, key=_size), run)
        if run:
            busy[pipe] = run.popleft()
            with suppress(OSError):
                pipe.send(busy[pipe])
        else:
            pipe.close()

    try:
        for run in runs:
            try:
                ours, theirs = context.Pipe()
                state = (examiner, [*own_run, ours]) if _FORKS else (for_spawned, [])
                process = context.Process(target=_serve, args=(theirs, *state), daemon=True)
                process.start()
            except OSError:
                break
            processes.append(process)
            theirs.close()
            own_run[ours] = run
            hand_out(ours)
        while busy:
            ready: list[Any] = wait(list(busy))
            for pipe in ready:
                task = busy.pop(pipe)
                try:
                    result = pipe.recv()
                except (EOFError, OSError):
                    continue
                if following := sequel(task, result):
                    own_run[pipe].appendleft(following)
                hand_out(pipe)
                yield task, result
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()
        for pipe in own_run:
            pipe.close()


def _serve(
    pipe: "Connection",
    state: Examiner | tuple[Mapping[str, bytes | str], bool],
    inherited: list["Connection"],
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for parent_end in inherited:
        parent_end.close()  # Or this worker would not notice the parent's end.
    examiner = state if isinstance(state, Examiner) else Examiner(Sources(state[0]), state[1])
    with tuned_interpreter(), suppress(EOFError, OSError):
        while True:
            pipe.send(examiner.examine(pipe.recv()))


def _size(run: Sequence[Task]) -> int:
    return sum(task.size + 1 for task in run)


def _split(tasks: Sequence[Task], count: int) -> list[deque[Task]]:
    """Runs of neighbours with about the same number of bytes."""
    total, before = _size(tasks), 0
    if total <= SMALL_RUN_BYTES:
        # Few modules are parsed twice in any order, so all draw on one run, and small files fill
        # the time at the end.
        return [deque(sorted(tasks, key=lambda task: -task.size))] * count
    runs = [deque[Task]() for _ in range(count)]
    for task in tasks:
        runs[(before + task.size // 2) * count // total].append(task)
        before += task.size + 1
    return runs


def _take_half(victim: deque[Task], thief: deque[Task]) -> None:
    wanted = _size(victim) / 2
    while wanted > 0:
        thief.appendleft(victim.pop())
        wanted -= thief[0].size + 1
