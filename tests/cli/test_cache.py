import json
import os
import random
import subprocess
import sys

import pytest

from kcheck.runner import cache
from tests.cli.samples import CALLEE, CALLER, CLEAN, COMMAND, EARLY_EXIT, RECEIVER, spawn

RESULTS = ".kcheck_cache/results"

BASE = """\
import cutlass
import cutlass.cute as cute


class Base:
    @cute.jit
    def step(self, x, flag):
        if cutlass.const_expr(flag):
            x[0] = 1.0
"""
DERIVED = """\
import cutlass.cute as cute
from base import Base


class Derived(Base):
    @cute.kernel
    def kernel(self, x: cute.Tensor):
        tidx, _, _ = cute.arch.thread_idx()
        self.step(x, tidx > 0)
"""


def versions(text, old, new):
    """Two texts of one size, and no file at all."""
    return [text, text.replace(old, new.ljust(len(old))), None]


VERSIONS = {
    "callee.py": versions(CALLEE, "const_expr(skip)", "const_expr(True)"),
    "callee/__init__.py": [CALLEE.replace("(skip)", "(False)"), None, None],
    "caller.py": versions(CALLER, "tidx > 0", "True"),
    "base.py": versions(BASE, "const_expr(flag)", "const_expr(True)"),
    "derived.py": versions(DERIVED, "tidx > 0", "True"),
    "own.py": versions(
        EARLY_EXIT.replace("return", "return  # kcheck: ignore"), "ignore", "ignite"
    ),
    "kcheck.toml": ['targets = ["cute==4.3.5"]', 'exclude = ["caller.py"]', None],
}


@pytest.mark.parametrize("seed", range(4))
def test_cached_run_equals_a_cold_one_after_any_edits(project, seed):
    chance = random.Random(seed)
    project.write({name: texts[0] for name, texts in VERSIONS.items() if "/" not in name})
    seen = set()
    for _ in range(30):
        name = chance.choice(list(VERSIONS))
        text = chance.choice(VERSIONS[name])
        if text is None:
            (project.root / name).unlink(missing_ok=True)
        else:
            project.write({name: text})
            os.utime(name, (1e9, 1e9))
        paths = chance.choice([["."], ["."], [p.name for p in project.root.glob("[bc]*.py")]])
        cold = project.report("--no-cache", *paths)
        assert project.report(*paths) == cold
        seen.add(json.dumps(cold["diagnostics"]))
    assert len(seen) > 3


def test_only_what_an_edit_can_affect_is_analysed_again(project, analysed):
    project.write({"callee.py": CALLEE, "caller.py": CALLER, "own.py": RECEIVER, "plain.py": "x=1"})
    first = project.report()
    assert analysed() == ["callee.py", "caller.py", "own.py"]
    assert project.report() == first
    assert analysed() == []
    project.write({"callee.py": CALLEE.replace("1.0", "2.0")})
    project.check()
    assert analysed() == ["callee.py", "caller.py"]


def test_another_build_of_kcheck_starts_afresh(project, analysed, monkeypatch):
    project.write({"a.py": CLEAN})
    project.check()
    monkeypatch.setattr(cache, "_own_code", lambda: b"another")
    project.check()
    assert analysed() == ["a.py", "a.py"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"early-exit", b"early-edit"),
        lambda data: cache._checksum(b"[[],[],[]]") + b"[[],[],[]]",
        lambda data: cache._checksum(b"[" * 99_999) + b"[" * 99_999,
        lambda data: cache._checksum(body := data[65:].replace(b",8,", b",[],")) + body,
    ],
)
def test_damaged_cache_loses_nothing_and_is_replaced(project, analysed, damage):
    project.write({"a.py": EARLY_EXIT})
    expected = project.report()
    project.write({RESULTS: damage((project.root / RESULTS).read_bytes())})
    assert project.report() == project.report() == expected
    assert analysed() == ["a.py", "a.py"]


@pytest.mark.parametrize("obstacle", [".kcheck_cache", f"{RESULTS}/inner"])
def test_cache_that_cannot_be_written_loses_nothing(project, obstacle):
    project.write({"a.py": EARLY_EXIT, obstacle: "in the way"})
    assert project.found() == project.found() == [("a.py", 8, "early-exit")]
    assert project.read(obstacle) == "in the way"


def test_link_in_place_of_the_cache_is_not_followed(project):
    project.write({"a.py": EARLY_EXIT, "../mine/results": "precious"})
    os.symlink("../mine", ".kcheck_cache")
    assert project.check().exit_code == 1
    assert project.read("../mine/results") == "precious"


@pytest.mark.parametrize("names", [["results"], ["results", "kcheck-results"]])
def test_file_of_the_users_in_the_cache_folder_is_kept(project, analysed, names):
    project.write({"a.py": EARLY_EXIT, **{f"out/{name}": "mine" for name in names}})
    for _ in range(2):
        assert project.found("--cache-dir", "out") == [("a.py", 8, "early-exit")]
    assert [project.read(f"out/{name}") for name in names] == ["mine"] * len(names)
    assert sorted(os.listdir("out")) == ["kcheck-results", "results"]
    assert len(analysed()) == len(names)


@pytest.mark.parametrize("folder", [".kcheck_cache", "elsewhere"])
def test_cache_ignores_itself_after_a_full_disk(project, monkeypatch, folder):
    def full(*_):
        raise OSError("no space")

    project.write({"a.py": CLEAN})
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full)
        assert project.check("--cache-dir", folder).exit_code == 0
    project.check("--cache-dir", folder)
    assert "*" in project.read(f"{folder}/.gitignore")


def test_runs_at_once(project):
    project.write({f"{name}/k.py": EARLY_EXIT for name in "abc"})
    command = [*COMMAND, "check", "--output-format", "json"]
    runs = [subprocess.Popen([*command, name], stdout=subprocess.PIPE) for name in "abc"]
    assert [len(json.loads(run.communicate()[0])["diagnostics"]) for run in runs] == [1, 1, 1]
    assert project.faulty_files() == ["a/k.py", "b/k.py", "c/k.py"]
    assert sorted(os.listdir(".kcheck_cache")) == [".gitignore", "CACHEDIR.TAG", "results"]


def test_cache_ignores_itself_in_git(project):
    subprocess.run(["git", "init", "-q"], check=True)
    project.write({"a.py": CLEAN})
    project.check()
    assert (project.root / RESULTS).exists()
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b"?? a.py\n"


def test_where_the_cache_goes(project):
    project.write({"a.py": CLEAN})
    project.check("--no-cache")
    project.check("--cache-dir", "../elsewhere")
    assert sorted(os.listdir()) == [".git", "a.py"]
    assert "results" in os.listdir("../elsewhere")


def test_warm_run_imports_nothing_heavy(project):
    project.write({"a.py": EARLY_EXIT, "b.py": CLEAN + "# kcheck: ignore\n"})
    project.write({"kcheck.toml": 'ignore = ["region-local-name"]'})
    spawn("check")
    command = [sys.executable, "-X", "importtime", "-m", "kcheck", "check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "early-exit" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "kcheck.runner.cache" in imported
    heavy = {"kcheck.analysis.analyzer", "kcheck.catalog", "rich", "libcst", "yaml", "pydantic"}
    assert not imported & {*heavy, "multiprocessing"}
