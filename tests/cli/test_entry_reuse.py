"""After an edit, only the entry points that read what changed are run again."""

import ast
import random

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.dialects.driver import Driver
from kcheck.options import Options
from kcheck.runner.examine import Examiner
from kcheck.runner.results import Task, surviving
from kcheck.runner.versions import Versions
from kcheck.server.session import Session
from kcheck.server.text import Text
from kcheck.source.files import Sources
from scripts.fixture_set import ROOT

CUTE = """\
import cutlass
import cutlass.cute as cute

SIZE = 4


@cute.jit
def store(x, skip):
    if cutlass.const_expr(skip):
        x[0] = 1.0


@cute.kernel
def first(x: cute.Tensor):
    store(x, True)


@cute.kernel
def second(x: cute.Tensor, has_bias: cutlass.Constexpr[bool]):
    if cutlass.const_expr(has_bias):
        bias = x[SIZE]
    x[1] = bias


def make():
    scale = 2.0

    @cute.kernel
    def third(x: cute.Tensor):
        x[2] = x[2] * scale

    return third
"""
TRITON = """\
import triton
import triton.language as tl


@triton.jit
def fill(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 1.0)


@triton.jit
def clear(x):
    tl.store(x + tl.arange(0, 6), 0.0)


def run(x):
    fill[(1,)](x, 8)
"""
TILELANG = """\
import tilelang.language as T


def first(n):
    @T.prim_func
    def main(a: T.Tensor((n,), "float32")):
        with T.Kernel(1, threads=32):
            a[0] = 1.0

    return main


def second():
    @T.prim_func
    def main(a: T.Tensor((8,), "float32")):
        with T.Kernel(1, threads=2048):
            a[1] = 2.0

    return main


def options():
    return dict(level=1)
"""


@pytest.fixture
def traced(monkeypatch):
    """The names of the entry points run since the last call."""
    names, run = [], Driver.run
    monkeypatch.setattr(
        Driver, "run", lambda self, entry: names.append(entry.definition.name) or run(self, entry)
    )

    def take():
        taken, names[:] = sorted(names), []
        return taken

    return take


EDITS = {
    "a kernel": (CUTE, "x[1] = bias", "x[1] = 0.0", ["second"]),
    "lines above a finding": (CUTE, "store(x, True)", "y = x\n    store(y, True)", ["first"]),
    "a helper": (CUTE, "x[0] = 1.0", "x[0] = None + 1", ["first"]),
    "a constant": (CUTE, "SIZE = 4", "SIZE = None", ["second"]),
    "the last call of a helper": (CUTE, "store(x, True)", "x[3] = 0.0", ["first", "store"]),
    "a closure": (CUTE, "scale = 2.0", "scale = None", ["make", "make", "make.third"]),
    "a new kernel": (CUTE, "def make", "@cute.kernel\ndef new(x):\n    x()\ndef make", ["new"]),
    "a launch": (TRITON, "(x, 8)", "(x, 7)", ["run"]),
    "a launched kernel": (TRITON, "1.0)", "missing)", ["run"]),
    "a lone kernel": (TRITON, "0, 6", "0, 4", ["clear"]),
    "a factory": (TILELANG, "a[0] = 1.0", "a[0, 0] = 1.0", ["first"]),
    "a bystander": (TILELANG, "level=1", "level=2", []),
    "the hardware": (TILELANG, "level=1", 'target="hip"', ["first", "second"]),
}


@pytest.mark.parametrize(("text", "old", "new", "again"), EDITS.values(), ids=EDITS)
def test_the_hook_runs_what_read_the_edit(project, traced, text, old, new, again):
    project.write({"a.py": text})
    assert project.report("--select", "ALL")["diagnostics"]
    project.write({"a.py": text.replace(old, new)})
    traced()
    found = project.report("--select", "ALL", "a.py")
    assert traced() == again
    assert found == project.report("--select", "ALL", "--no-cache")


def test_entry_points_follow_lines_that_an_earlier_edit_only_moved(project, traced):
    for text in (CUTE, moved := f"# Kernels.\n\n{CUTE}", moved.replace("True", "False")):
        project.write({"a.py": text})
        traced()
        found = project.report()
    assert traced() == ["first"]
    assert found["diagnostics"] and found == project.report("--no-cache")


def test_a_statement_of_a_script_is_not_taken_for_its_neighbour(project):
    text = f"{TRITON}fill[(1,)](None, 5)\nfill[(1,)](None, 8)\n"
    project.write({"a.py": text})
    project.report()
    project.write({"a.py": text.replace("def run", "pass\ndef run").replace("0, 6", "0, 4")})
    found = project.report()
    assert found["diagnostics"] and found == project.report("--no-cache")


def test_another_target_runs_them_all(project, traced):
    project.write({"a.py": CUTE})
    project.report("--target", "cute==4.9.0")
    everything = traced()
    project.report("--target", "cute==4.3.0")
    assert traced() == everything != []


def test_the_server_keeps_them_through_half_typed_code(tmp_path, traced):
    path, session = str(tmp_path / "a.py"), Session(None)
    edited = CUTE.replace("store(x, True)", "y = x\n    store(y, True)")
    for text in (CUTE, CUTE.replace("store(x, True)", "store(x,"), edited):
        traced()
        found = session.findings(path, {path: Text(text)}, False).diagnostics
    assert traced() == ["first"]
    assert found == Session(None).findings(path, {path: Text(edited)}, False).diagnostics != []


def damaged(text, chance):
    """With one statement gone, or a new one above it."""
    lines = text.split("\n")
    node = chance.choice([n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.stmt)])
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    last = chance.choice([first - 1, node.end_lineno])
    lines[first - 1 : last] = [" " * node.col_offset + chance.choice(["pass", "x = None"])]
    return "\n".join(lines)


@pytest.mark.parametrize("dsl", ["cute", "tilelang", "triton"])
def test_a_kept_entry_point_is_what_a_new_run_gives(dsl):
    chance, compared = random.Random(0), 0
    files = sorted((ROOT / dsl).rglob("*_bad.py"))
    for _ in range(40):
        text = chance.choice(files).read_text("utf-8")
        text += {"cute": CUTE, "tilelang": TILELANG, "triton": TRITON}[dsl]
        task = Task("/p/a.py", Options(), len(text))
        before = Examiner(Sources({task.path: text})).examine(task)
        edited = {task.path: damaged(text, chance)}
        outcome = Examiner(Sources(edited), False).examine(task).outcome
        if any(found.rule == "syntax-error" for found in outcome.diagnostics):
            continue
        fresh = {t.name: t for t in Analyzer(Sources(edited)).analyse(task.path, Options()).traced}
        for kept in surviving(before, task, Versions(Sources(edited))):
            if new := fresh.get(kept.name):
                assert kept[:4] == new[:4] and set(kept.footprints) == set(new.footprints)
                assert set(kept.depends_on) >= set(new.depends_on)
                compared += 1
    assert compared > 30
