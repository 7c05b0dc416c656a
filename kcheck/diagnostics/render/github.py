"""Workflow commands, which GitHub Actions shows as annotations on the changed lines."""

import os
from typing import TextIO

from kcheck.diagnostics.model import Diagnostic
from kcheck.diagnostics.render.report import Report, details, path_below, place, shown_path
from kcheck.diagnostics.render.terminal import encodable, printable
from kcheck.support.repository import repository_top

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


def write(report: Report, file: TextIO) -> None:
    file.write(encodable("".join(map(_annotation, report.diagnostics)), file))


def _annotation(found: Diagnostic) -> str:
    properties: dict[str, object] = {"title": f"kcheck ({found.rule})", "file": _path(found.path)}
    # A cell's lines are not lines of the file, and GitHub takes columns only within one line.
    if found.span.cell is None:
        properties |= {"line": found.line, "endLine": found.end_line}
        if found.line == found.end_line:
            properties |= {"col": found.column, "endColumn": found.end_column}
    listed = ",".join(
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    # The job's log shows the message alone, so it names the place too.
    message = [
        f"{place(found.span)}: {found.message}",
        *(f"{place(label.span)}: {label.message}" for label in found.labels),
        *(f"{title}: {text}" for title, text in details(found)),
    ]
    return f"::{_COMMANDS[found.severity]} {listed}::" + _escaped("\n".join(message)) + "\n"


def _path(path: str) -> str:
    """Annotations attach by the path in the repository, wherever the job has checked it out.

    The one around the working directory goes first, since the file may lie in a submodule.
    """
    tops = map(repository_top, (os.getcwd(), os.path.dirname(path)))
    for root in (*tops, os.environ.get("GITHUB_WORKSPACE")):
        if root and (relative := path_below(root, path)):
            return relative
    return shown_path(path)


def _escaped(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
