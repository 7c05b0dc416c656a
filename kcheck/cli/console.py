"""What the commands share about the terminal: messages, failures, a closed pipe and progress."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from kcheck.settings.errors import UsageError

_SECONDS_BEFORE_PROGRESS = 1.0


def say(message: str) -> None:
    """One line on standard error. File names in it cannot steer the terminal."""
    from kcheck.diagnostics.render.terminal import printable

    print(printable(message), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def failures_exit_2() -> Iterator[None]:
    """Left to Python, a crash would exit with 1, which means that there are findings."""
    try:
        yield
    except (UsageError, OSError) as error:
        say(f"error: {error}")
        sys.exit(2)
    except Exception:
        import traceback

        traceback.print_exc()
        say("error: this is a bug in kcheck; please report it with the traceback above")
        sys.exit(2)


@contextmanager
def reader_may_leave() -> Iterator[None]:
    """Stop writing when the pipe closes, as after `| head`, and keep the exit status."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A bar on a terminal, which appears once a run has proved long."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    next_draw = time.monotonic() + _SECONDS_BEFORE_PROGRESS
    bar: Any = None

    def update(done: int, total: int) -> None:
        nonlocal bar, next_draw
        if time.monotonic() >= next_draw:
            bar = bar or stack.enter_context(_bar())
            bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)
            next_draw = time.monotonic() + 0.1

    with ExitStack() as stack:
        yield update


def _bar() -> Any:
    from rich.console import Console
    from rich.progress import Progress

    # No refresh thread: workers are forked.
    bar = Progress(
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("Checking")
    return bar
