"""What a user accepted with an earlier kcheck stays accepted.

`fixtures/` is a project as commit f976f1f left it: `--write-baseline` wrote `baseline.json`, and
then `--add-ignore` wrote the comments. Never write either again with a later kcheck.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

import kcheck

FIXTURES = Path(__file__).parent / "fixtures"
ACCEPTED = json.loads((FIXTURES / "baseline.json").read_text())["findings"]


@pytest.fixture
def root(tmp_path):
    return Path(shutil.copytree(FIXTURES, tmp_path / "project"))


def remove_comments(root):
    for path in (*root.rglob("*.py"), *root.rglob("*.ipynb")):
        path.write_text(re.sub(r"  # kcheck: ignore\[.*?\]", "", path.read_text()))


def empty_baseline(root):
    (root / "baseline.json").write_text('{"version": 1, "findings": []}')


def reported(root):
    """Rules that came later may find more in these kernels."""
    rules = {"unused-suppression", "internal-error", *(entry["rule"] for entry in ACCEPTED)}
    found = [one for one in kcheck.check(root) if one.rule in rules]
    return {(Path(one.path).relative_to(root).as_posix(), one.rule) for one in found}


def test_the_findings_are_still_there_to_accept(root):
    remove_comments(root)
    empty_baseline(root)
    assert reported(root) == {(entry["path"], entry["rule"]) for entry in ACCEPTED}


def test_baseline_accepts_them(root):
    remove_comments(root)
    assert reported(root) == set()


def test_comments_accept_them_and_none_is_unused(root):
    empty_baseline(root)
    assert reported(root) == set()
