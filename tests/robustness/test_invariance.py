"""Reformatting a kernel, or renaming its locals, changes no finding."""

import ast
import random
import re
from collections import Counter
from functools import cache

import pytest

from scripts.fixture_set import ROOT
from tests.cli.conftest import Project
from tests.robustness.disguises import commented, normalised, renamed, spaced, wrapped

FIXTURES = {str(p.relative_to(ROOT)): p.read_text("utf-8") for p in sorted(ROOT.rglob("*.py"))}


@cache
def _extents(text):
    def first_line(node):
        return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))

    statements = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt))
    return sorted((first_line(node), -node.end_lineno) for node in statements)


def statement_at(text, line):
    """The ordinal of the innermost statement on a line. A disguise adds some only at the end."""
    return max(i for i, (first, last) in enumerate(_extents(text)) if first <= line <= -last)


def findings(root, files):
    """Each finding, without its position and the code that its message quotes."""
    project = Project(root)
    project.write(files)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        report = project.report("--isolated", "--no-cache", "--select", "ALL")
    found = Counter(
        (
            one["path"],
            statement_at(files[one["path"]], one["line"]),
            one["rule"],
            one["severity"],
            re.sub(r"`[^`]*`", "_", one["message"]),
        )
        for one in report["diagnostics"]
    )
    return found, report["summary"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    found, summary = findings(tmp_path_factory.mktemp("original"), FIXTURES)
    assert len(found) > len(FIXTURES) / 4
    return found, summary


@pytest.mark.parametrize("disguise", [wrapped, commented, spaced, renamed])
def test_disguise_changes_no_finding(original, tmp_path, disguise):
    files = {name: disguise(t, random.Random(name)) for name, t in FIXTURES.items()}
    changed = [name for name in files if files[name] != normalised(FIXTURES[name], None)]
    assert len(changed) > len(files) / 2
    (before, summary), (after, new_summary) = original, findings(tmp_path, files)
    differences = [f"lost: {one}" for one in before - after]
    differences += [f"gained: {one}" for one in after - before]
    if differences:
        pytest.fail("\n".join([f"in {tmp_path}:", *differences]), pytrace=False)
    assert new_summary == summary
