import io
import re
import subprocess
import sys

import pytest

from kcheck.diagnostics.render import FORMATS, emit
from tests.render.reports import at, finding, output

AWKWARD = "[bold]x[/] [/y] :smile: \x1b[31m\x07\x9b\udcff\r\n::error::%0A é"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def _default_environment(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TERM", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)


def awkward():
    span = at(1, 1, 1, 5, AWKWARD)
    fields = {"message": AWKWARD, "help": AWKWARD, "notes": (AWKWARD,), "function": AWKWARD}
    return [finding(span, AWKWARD, [(span._replace(line=9), AWKWARD)], **fields)]


@pytest.mark.parametrize("output_format", ["full", "concise"])
def test_colour_adds_nothing_but_colour(output_format):
    coloured = output(awkward(), output_format, AWKWARD, file=Terminal())
    piped = output(awkward(), output_format, AWKWARD)
    assert coloured != piped
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == piped
    assert r"[bold]x[/] [/y] :smile: \x1b[31m\x07\x9b\xff" in piped


@pytest.mark.parametrize(
    ("variable", "value", "file", "coloured"),
    [
        ("NO_COLOR", "1", Terminal, False),
        ("NO_COLOR", "", Terminal, True),
        ("TERM", "dumb", Terminal, False),
        ("FORCE_COLOR", "1", io.StringIO, True),
    ],
)
def test_the_environment_decides(monkeypatch, variable, value, file, coloured):
    monkeypatch.setenv(variable, value)
    assert ("\x1b" in output([finding(at(1, 1, 1, 2))], "full", "x", file=file())) == coloured


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
@pytest.mark.parametrize("output_format", FORMATS)
def test_awkward_text_stays_text(output_format, encoding):
    file = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    emit(awkward(), None, output_format, file, lines=lambda span: [AWKWARD])
    lines = file.buffer.getvalue().decode().split("\n")
    assert all(line.isprintable() for line in lines)
    commands = [line for line in lines if line.lstrip().startswith("::error")]
    assert len(commands) == (output_format == "github")


def test_help_is_wrapped_only_on_a_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("NO_COLOR", "1")
    found = [finding(at(1, 1, 1, 2), help="word " * 8 + "`x = f(a, b)` first")]
    assert output(found, "full", "x", file=Terminal()).splitlines()[-2:] == [
        "  = help:" + " word" * 8,
        "  |       `x = f(a, b)` first",
    ]
    assert output(found, "full", "x").endswith(f"  = help: {found[0].help}\n")


def test_a_file_name_is_not_a_workflow_command():
    assert output([finding(at(1, 1, 1, 2, "::error::k.py"))], "concise").startswith("./::error")


def test_piped_output_does_not_load_rich():
    script = (
        "import sys\n"
        "from kcheck.diagnostics.model import *\n"
        "from kcheck.diagnostics.render import emit\n"
        "emit([Diagnostic('r', 'error', 'm', Span('/k.py', 1, 1, 1, 1))], Summary(), 'full')\n"
        "sys.exit('rich' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
