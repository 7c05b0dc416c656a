"""The hook, installed and run by pre-commit itself. It needs a package index."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.cli.samples import CLEAN, EARLY_EXIT, notebook

ROOT = Path(__file__).parents[2]


def commit_all(folder):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True)


def test_hook_checks_modules_and_notebooks_and_honours_excludes(project, tmp_path):
    hooks = tmp_path / "hooks"
    shutil.copytree(ROOT / "kcheck", hooks / "kcheck", ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, hooks)
    commit_all(hooks)
    project.write({f"clean{number}.py": CLEAN for number in range(12)})
    project.write({"bad kernel.py": EARLY_EXIT, "bad.ipynb": notebook("%ls", EARLY_EXIT)})
    project.write({"vendor/bad.py": EARLY_EXIT, "kcheck.toml": 'exclude = ["vendor"]'})
    commit_all(project.root)

    done = subprocess.run(
        [sys.executable, "-m", "pre_commit", "try-repo", str(hooks), "kcheck", "--all-files"],
        env={**os.environ, "PRE_COMMIT_HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    assert "bad kernel.py:8:9" in done.stdout
    assert "bad.ipynb:cell 2:8:9" in done.stdout
    assert "Found 2 errors in 14 files" in done.stdout
    assert "(newest known)" in done.stdout, "the hook installs no DSL"
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""
