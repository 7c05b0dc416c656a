import textwrap

import pytest
from typer.testing import CliRunner

from kcheck.cli.app import app
from kcheck.reveal import wording
from kcheck.reveal.survey import survey
from kcheck.runner.run import Request, Run

HEADER = "import cutlass\nimport cutlass.cute as cute\nfrom cutlass import Constexpr, Int32\n"


class Seen:
    """A file's staging, looked up by the text of a line."""

    def __init__(self, path):
        run = Run(Request((str(path),)))
        self.staging = survey(run, str(path), run.callers(frozenset([str(path)])))
        self.lines = path.read_text().split("\n")

    def number(self, line):
        (number,) = [n for n, text in enumerate(self.lines, 1) if line in text]
        return number

    def names(self, line):
        return [name for name in self.staging.names if name.span.line == self.number(line)]

    def name(self, line, text):
        return next(name for name in self.names(line) if name.text == text)

    def label(self, line, text):
        return wording.label(self.name(line, text).readings)

    def why(self, line, text):
        (reading,) = self.name(line, text).readings
        return [(step.code, step.message) for step in reading.why]

    def block(self, line):
        (block,) = [block for block in self.staging.blocks if block.span.line == self.number(line)]
        return block


class Project:
    def __init__(self, root):
        self.root = root

    def write(self, name, code, header=HEADER):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(header + textwrap.dedent(code))
        return path

    def see(self, code, name="kernels.py"):
        return Seen(self.write(name, code))

    def kernel(self, body, parameters=""):
        head = f"@cute.kernel\ndef kernel(x: cute.Tensor, {parameters}):\n"
        body = "tidx, _, _ = cute.arch.thread_idx()\n" + textwrap.dedent(body)
        return self.see(head + textwrap.indent(body, "    "))

    def reveal(self, *arguments):
        return CliRunner().invoke(app, ["reveal", *arguments], catch_exceptions=False)


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "kcheck.toml").write_text('targets = ["cute==4.9.0"]\n')
    monkeypatch.chdir(tmp_path)
    for name in ("FORCE_COLOR", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return Project(tmp_path)
