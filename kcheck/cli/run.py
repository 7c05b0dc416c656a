"""`kcheck run`."""

import os
import signal
import sys
from enum import Enum
from typing import Annotated

import typer

CONTEXT = {"allow_interspersed_args": False}
"""Everything from the command's name on belongs to the command."""


class OnStale(str, Enum):
    RAISE = "raise"
    WARN = "warn"
    PIN = "pin"


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND ...", show_default=False)],
    on_stale: Annotated[
        OnStale,
        typer.Option(
            help="When a kernel's file has changed: fail, warn, or use the imported text."
        ),
    ] = OnStale.RAISE,
) -> None:
    """Run a program with the guard installed in it and in its Python workers."""
    startup = os.path.join(os.path.dirname(os.path.dirname(__file__)), "guard", "startup")
    before = os.environ.get("PYTHONPATH")
    others = [each for each in before.split(os.pathsep) if each != startup] if before else []
    path = os.pathsep.join([startup, *others])
    environment = {**os.environ, "PYTHONPATH": path, "KCHECK_ON_STALE": on_stale.value}
    try:
        if sys.platform == "win32":
            raise typer.Exit(_wait_for(command, environment))
        _become(command, environment)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        print(f"error: cannot run `{command[0]}`: {reason}", file=sys.stderr)
        raise typer.Exit(2) from None


def _become(command: list[str], environment: dict[str, str]) -> None:
    """The program takes over this process, so its signals and exit status need no relay."""
    for name in ("SIGPIPE", "SIGXFSZ"):  # Python ignores these, and the program would inherit that
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    os.execvpe(command[0], command, environment)


def _wait_for(command: list[str], environment: dict[str, str]) -> int:
    """On Windows, `exec` returns to the shell at once and loses the status."""
    import shutil
    import subprocess

    # The console sends Ctrl-C to the program too. A handler, unlike `SIG_IGN`, is not inherited.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call([shutil.which(command[0]) or command[0], *command[1:]], env=environment)
