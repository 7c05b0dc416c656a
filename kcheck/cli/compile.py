"""`kcheck compile`."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, TextIO

import typer
from typer import Argument, Option

from kcheck.cli.console import failures_exit_2, say
from kcheck.settings.errors import UsageError, unknown


def compile_entry(
    entry: Annotated[
        str, Argument(metavar="FILE.py:ENTRY", help="A function without arguments that compiles.")
    ],
    arch: Annotated[
        str,
        Option("--arch", metavar="ARCH", envvar="CUTE_DSL_ARCH", help="The GPU to compile for."),
    ] = "sm_90a",
    output_format: Annotated[
        str, Option(metavar="FORMAT", help="full, concise, json, sarif or github.")
    ] = "full",
) -> None:
    """Run a function behind the guard and the analyzer, with the real compiler and no GPU."""
    with failures_exit_2():
        status = _perform(entry, arch, output_format)
    raise typer.Exit(status)


def _perform(target: str, arch: str, output_format: str) -> int:
    from kcheck.catalog import RULES
    from kcheck.diagnostics.model import Summary
    from kcheck.diagnostics.render import FORMATS, emit
    from kcheck.diagnostics.render.report import place
    from kcheck.gate import entry

    path, _, name = target.rpartition(":")
    if not (path and name):
        raise UsageError(f"expected FILE.py:ENTRY, such as kernel.py:build, not `{target}`")
    if not os.path.isfile(path):
        raise UsageError(f"{path}: no such file")
    if not re.fullmatch(r"sm_\d+[a-z]?", arch):
        raise UsageError(f"--arch takes a name such as sm_90a, not `{arch}`")
    if output_format not in FORMATS:
        raise unknown("output format", output_format, FORMATS)
    with _report_stream() as stream:
        folder = os.getcwd()
        result = entry.run(os.path.abspath(path), name, arch)
        os.chdir(folder)
        for remark in result.remarks:
            say(f"warning: {remark}")
        for each in result.unconfirmed:
            said = f"{place(each.span)}: {each.message} [{each.rule}]"
            say(f"warning: predicted, but not confirmed by the compiler: {said}")
        summary = Summary(files=1, functions=result.functions)
        emit(result.diagnostics, summary, output_format, stream, lines=result.lines, rules=RULES)
    if any(each.rule == "internal-error" for each in result.diagnostics):
        return 2
    return int(bool(result.diagnostics))


@contextmanager
def _report_stream() -> Iterator[TextIO]:
    """Keep standard output for the report. What the program and the compiler print goes to stderr.

    That is not undone, since native code may flush its buffers as late as at exit.
    """
    sys.stdout.flush()
    descriptor = os.dup(1)
    os.dup2(2, 1)
    with (
        suppress(BrokenPipeError),
        open(descriptor, "w", encoding=sys.stdout.encoding, errors="backslashreplace") as stream,
    ):
        yield stream
