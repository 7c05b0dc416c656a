import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from kcheck.analysis.analyzer import Analyzer
from kcheck.cli.app import app


class Project:
    """An empty repository that is the working directory, and kcheck's command line."""

    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return Path(self.root, name).read_bytes().decode()

    def kcheck(self, *arguments, stdin=None):
        return CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False)

    def check(self, *arguments, stdin=None):
        return self.kcheck("check", *arguments, stdin=stdin)

    def report(self, *arguments, stdin=None):
        result = self.check("--output-format", "json", *arguments, stdin=stdin)
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def found(self, *arguments, stdin=None):
        diagnostics = self.report(*arguments, stdin=stdin)["diagnostics"]
        return [(one["path"], one["line"], one["rule"]) for one in diagnostics]

    def faulty_files(self, *arguments):
        return [path for path, _, _ in self.found(*arguments)]

    def refusal(self, *arguments):
        """The one line with which a command is turned down."""
        result = self.check(*arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        (line,) = result.stderr.splitlines()
        return line


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "project"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)
    for name in ("KCHECK_CACHE_DIR", "FORCE_COLOR", "VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    return Project(root)


@pytest.fixture
def analysed(monkeypatch):
    """The names of the files analysed since the last call."""
    names = []
    analyse = Analyzer.analyse

    def recording(self, path, *rest):
        names.append(os.path.basename(path))
        return analyse(self, path, *rest)

    def take():
        taken, names[:] = sorted(names), []
        return taken

    monkeypatch.setattr(Analyzer, "analyse", recording)
    return take
