"""scripts/compare.py, run in a repository whose kcheck only prints a report."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"


def finding(line, severity="error", message="wrong"):
    place = {"path": "k.py", "cell": None, "line": line, "column": 5}
    return {**place, "rule": "some-rule", "severity": severity, "message": message}


class Repository:
    def __init__(self, folder):
        self.root, self.cache, self.log = folder / "repository", folder / "cache", folder / "log"
        (self.root / "kcheck").mkdir(parents=True)
        (self.root / "scripts").mkdir()
        for name in ("compare.py", "corpus.py"):
            shutil.copy(SCRIPTS / name, self.root / "scripts")
        (self.cache / "kernel-corpus" / "kernels-1.0").mkdir(parents=True)
        (self.root / "kcheck" / "__init__.py").touch()

    def reports(self, name, *diagnostics, incomplete=0):
        summary = {"files": 1, "functions": 1, "incomplete": incomplete}
        report = json.dumps({"diagnostics": diagnostics, "summary": summary})
        (self.root / "kcheck" / "cli.py").write_text(
            f"def main():\n    print({name!r}, file=open({str(self.log)!r}, 'a'))\n"
            f"    print({report!r})\n"
        )

    def commit(self):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init"], ["add", "."], [*identity, "commit", "-m", "Start"]):
            subprocess.run(["git", *step], cwd=self.root, check=True, capture_output=True)

    def compare(self, *arguments):
        command = [sys.executable, "-B", self.root / "scripts" / "compare.py", *arguments]
        environment = {**os.environ, "XDG_CACHE_HOME": str(self.cache)}
        return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path)
    repository.reports("old", finding(1), finding(2), finding(3, "note"), finding(4))
    repository.commit()
    return repository


def test_lists_what_is_added_removed_and_changed(repository):
    now = finding(1), finding(2, "note"), finding(4, message="bad"), finding(9, "note")
    repository.reports("new", *now, incomplete=2)
    done = repository.compare("HEAD", "--package", "kernels==1.0")
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "kernels==1.0: 4 findings; 1 added, 1 removed, 2 changed, incomplete 0 -> 2",
        "~ k.py:2:5: note[some-rule] wrong",
        "    was error: wrong",
        "- k.py:3:5: note[some-rule] wrong",
        "~ k.py:4:5: error[some-rule] bad",
        "    was error: wrong",
        "+ k.py:9:5: note[some-rule] wrong",
    ]


def test_a_real_run_includes_notes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    import compare

    code = "import cutlass.cute as cute\ndef f(old_api):\n    if old_api: cute.make_fragment\n"
    (tmp_path / "host.py").write_text(code)
    report = json.loads(compare.check(compare.ROOT, tmp_path, compare.TARGETS, 1))
    assert [found["severity"] for found in report["diagnostics"]] == ["note"]


def test_the_commit_is_run_once(repository):
    repository.reports("new", finding(1), finding(2), finding(3, "note"), finding(4))
    for _ in range(2):
        assert repository.compare("HEAD", "--package", "kernels==1.0").returncode == 0
    assert repository.log.read_text().split() == ["old", "new", "new"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["nowhere"], "git rev-parse"),
        (["HEAD", "--only", "nothing"], "no code base has 'nothing' in its name"),
        (["HEAD", "--only", "cutlass-examples", "--mirrors", "absent"], "NVIDIA+cutlass"),
    ],
)
def test_bad_input_is_no_difference(repository, arguments, reason):
    done = repository.compare(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert reason in done.stderr
