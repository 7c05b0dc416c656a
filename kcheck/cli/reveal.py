"""`kcheck reveal`."""

import os
import re
import sys
from typing import Annotated

from typer import Argument, Option

from kcheck.cli.console import failures_exit_2, progress_bar, reader_may_leave
from kcheck.settings.errors import UsageError


def reveal(
    place: Annotated[
        str, Argument(metavar="FILE[:LINE]", help="With a line, explain each name on it in full.")
    ],
    target: Annotated[
        list[str] | None,
        Option(metavar="DSL==VERSION", help="A release. Of a range, the newest is shown."),
    ] = None,
    config: Annotated[str | None, Option(metavar="FILE", help="Use this configuration.")] = None,
    isolated: Annotated[
        bool, Option("--isolated", help="Ignore configuration files and the project's pins.")
    ] = False,
) -> None:
    """Show which values are static and which are runtime, what each region carries, and why."""
    from kcheck.diagnostics.render.terminal import columns, draw
    from kcheck.reveal.listing import Listing
    from kcheck.reveal.survey import survey
    from kcheck.runner.memory import tuned_interpreter
    from kcheck.runner.run import Request, Run
    from kcheck.settings.resolver import Flags
    from kcheck.source.files import SourceError

    with failures_exit_2(), tuned_interpreter():
        name, line = _split(place)
        path = os.path.abspath(name)
        run = Run(Request((path,), Flags(tuple(target or ()), config=config, isolated=isolated)))
        source = run.sources.read(path)
        if source is None:
            raise UsageError(f"{name}: {_why_unreadable(path)}")
        try:
            _ = source.tree
        except SourceError as error:
            raise UsageError(f"{name}:{error.span.line}: {error.message}") from None
        if line is not None and source.is_notebook:
            raise UsageError(f"{name}: a notebook is shown whole; leave out the line")
        if line is not None and not 0 < line <= len(source.lines) - (not source.lines[-1]):
            raise UsageError(f"{name} has no line {line}")
        with progress_bar() as progress:
            staging = survey(run, path, run.callers(frozenset([path])), progress)
        listing = Listing(staging, source, columns(sys.stdout))
        with reader_may_leave():
            if line is None and staging.functions:
                draw(listing.whole(), sys.stdout)
            elif line is not None and listing.function_at(line):
                draw(listing.at(line), sys.stdout)
            else:
                nothing = "this line is not" if line else "nothing in this file is"
                draw([[(f"{place}: {nothing} traced, as far as kcheck sees", "")]], sys.stdout)


def _split(place: str) -> tuple[str, int | None]:
    """A column after the line, as in a diagnostic's location, is passed over."""
    match = re.fullmatch(r"(.+?):([0-9]{1,9})(?::[0-9]+)?:?", place)
    return (match[1], int(match[2])) if match and not os.path.exists(place) else (place, None)


def _why_unreadable(path: str) -> str:
    if os.path.isdir(path):
        return "is a folder; name one file"
    return "cannot be read" if os.path.exists(path) else "no such file"
