import os
import subprocess

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.diagnostics.model import Diagnostic, Edit, Fix, Span
from kcheck.options import Outcome
from kcheck.runner import rewriting
from tests.cli.samples import EARLY_EXIT, RECEIVER, notebook


def test_fix_removes_what_it_can_and_reports_the_rest(project):
    project.write({"a.py": RECEIVER, "b.py": EARLY_EXIT})
    result = project.check("--fix", "--output-format", "concise")
    assert (result.exit_code, result.stderr) == (1, "Fixed 1 finding in 1 file.\n")
    assert "a.py" not in result.stdout
    assert project.found() == [("b.py", 8, "early-exit")]
    fixed = project.read("a.py")
    assert "# stays" in fixed
    assert project.check("--fix", "a.py").exit_code == 0
    assert project.read("a.py") == fixed


def test_fix_keeps_encoding_line_ends_mode_and_link(project):
    def saved(text):
        return f"# coding: latin-1\n# größe\n{text}".replace("\n", "\r\n").encode("latin-1")

    project.write({"plain.py": RECEIVER, "../real.py": saved(RECEIVER)})
    os.symlink("../real.py", "link.py")
    os.chmod("../real.py", 0o751)
    assert project.check("--fix").exit_code == 0
    assert os.path.islink("link.py")
    assert os.stat("link.py").st_mode & 0o777 == 0o751
    assert (project.root / "link.py").read_bytes() == saved(project.read("plain.py"))


def test_diff_is_the_patch_that_fix_would_make(project):
    source = RECEIVER.rstrip("\n")
    project.write({"a.py": source, "b.py": source})
    result = project.check("--diff", "a.py")
    assert (result.exit_code, project.read("a.py")) == (1, source)
    subprocess.run(["git", "apply", "-p0"], input=result.stdout_bytes, check=True)
    project.check("--fix", "b.py")
    assert project.read("a.py") == project.read("b.py") != source
    assert project.check("--diff").exit_code == 0


def test_fix_on_standard_input_writes_the_code_out(project):
    project.write({"a.py": RECEIVER})
    result = project.check("--fix", "--stdin-filename", "a.py", stdin=RECEIVER)
    assert project.read("a.py") == RECEIVER
    project.check("--fix")
    assert result.stdout == project.read("a.py")
    assert project.check("--fix", "-", stdin=EARLY_EXIT).stdout == EARLY_EXIT


def test_suppressed_finding_is_not_fixed(project):
    source = "# kcheck: ignore[uncarriable-receiver]\n" + RECEIVER
    project.write({"a.py": source})
    assert project.check("--fix").exit_code == 0
    assert project.read("a.py") == source


def test_file_that_changed_meanwhile_is_left_alone(project, monkeypatch):
    save = rewriting.save

    def edit_first(change):
        project.write({"a.py": "# edited\n" + RECEIVER})
        return save(change)

    monkeypatch.setattr(rewriting, "save", edit_first)
    project.write({"a.py": RECEIVER})
    result = project.check("--fix")
    assert result.exit_code == 1
    assert "a.py was left alone: it changed while it was being checked" in result.stderr
    assert project.read("a.py") == "# edited\n" + RECEIVER


def test_unsafe_fixes_need_the_flag_and_rounds_go_on_until_nothing_changes(project, monkeypatch):
    def count_down(self, path, *_):
        """The last line is a digit, which each fix lowers by one; the last step is unsafe."""
        number = int(sources[self].read(path).lines[1])
        span = Span(path, 2, 1, 2, 2)
        fix = Fix("lower it", (Edit("replace", span, str(number - 1)),), safe=number > 1)
        return Outcome((Diagnostic("early-exit", "error", "high", span, fix=fix),) * bool(number))

    sources = {}
    monkeypatch.setattr(Analyzer, "__init__", lambda self, given: sources.update({self: given}))
    monkeypatch.setattr(Analyzer, "trim", lambda self: None)
    monkeypatch.setattr(Analyzer, "analyse", count_down)
    project.write({"a.py": "import cutlass\n4\n"})
    assert project.check("--fix").exit_code == 1
    assert project.read("a.py") == "import cutlass\n1\n"
    assert project.check("--fix", "--unsafe-fixes").exit_code == 0
    assert project.read("a.py") == "import cutlass\n0\n"


def test_notebook(project):
    project.write({"a.py": RECEIVER, "a.ipynb": notebook("%pip install x", RECEIVER)})
    assert "--- a.ipynb:cell 2" in project.check("--diff").stdout
    assert project.check("--fix").exit_code == 0
    assert project.read("a.ipynb") == notebook("%pip install x", project.read("a.py"))


PLAIN = """\
import cutlass.cute as cute


class Tile:
    def __init__(self, n):
        BODY


def sound(x, n):
    if n > 3:
        x[0] = 1.0


@cute.kernel
def kernel(x: cute.Tensor):
    tidx, _, _ = cute.arch.thread_idx()
    Tile(tidx)
    sound(x, tidx)
"""


def fixed_with(project, body):
    source = PLAIN.replace("BODY", body.replace("\n", "\n        "))
    project.write({"a.py": source})
    before = project.report()["diagnostics"][0]
    result = project.check("--fix", "--unsafe-fixes")
    assert project.read("a.py") == source.replace("def sound", "@cute.jit\ndef sound")
    assert [rule for _, _, rule in project.found()] == ["missing-jit"]
    return before, result


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("if n > 3:\n    self.x = n", "assign `self.x` after the runtime block"),
        (
            "if n > 3:\n    y = n\nelse:\n    y = -n\nself.x = y",
            "bind `y` before the runtime block",
        ),
        ("if n > 3:\n    return", "take the `return` out of the runtime block"),
    ],
)
def test_decorator_is_no_fix_where_more_must_change(project, body, advice):
    found, _ = fixed_with(project, body)
    assert found["fix"] is None
    assert advice in found["help"]


def test_fix_that_turns_out_to_bring_another_error_is_not_made(project):
    found, result = fixed_with(project, "y = None\nif n > 3:\n    y = n\nself.x = y")
    assert found["fix"]
    assert "a.py:7:12: the fix for missing-jit would bring another error" in result.stderr
    assert "fixable" not in result.stdout
