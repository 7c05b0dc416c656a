"""`pytest --kcheck`, on a project of its own in another process."""

import re
import subprocess
import sys
from importlib import metadata

import pytest

from tests.gate.watch import HIDE_DSLS
from tests.guard.lab import ENVIRONMENT, HEAD, NEW, OLD, PICK, environment

PLUGIN = "kcheck.pytest_plugin"
KERNELS = f"""{HEAD}@cute.jit
def sound(x: cutlass.Int32):
    cute.printf(x)


@cute.jit
def leaves(x: cutlass.Int32):
    if x > 0:
        return


@cute.jit
def unset(x: cutlass.Int32):
    cute.printf(cute.make_rmem_tensor(1, cutlass.Int32)[0])


@cute.jit
def counts(x: cutlass.Int32):
    for row in range(4):
        cute.printf(cutlass.Int64(row * 2**30))
"""
TESTS = f"""{HEAD}import pathlib, pytest, kernels, upgraded

def test_sound():
    cute.compile(kernels.sound, 1)

def test_rejected():
    cute.compile(kernels.leaves, 1)

def test_expects_the_compilers_own_error():
    @cute.jit
    def own(x: cutlass.Int32):
        if x > 0:
            return
    with pytest.raises(cutlass.base_dsl.common.DSLBaseError):
        cute.compile(own, 1)

def test_silent():
    kernels.unset(1)

def test_warned():
    cute.compile(kernels.counts, 1)

def test_stale():
    path = pathlib.Path(upgraded.__file__)
    path.write_text(path.read_text().replace("{OLD}", "{NEW}"))
    cute.compile(upgraded.pick, 1)

def test_own_kernel_with_an_assert():
    @cute.jit
    def own(x: cutlass.Int32, n: cutlass.Constexpr):
        assert n == 2
    cute.compile(own, 1, 2)

def test_plain_failure():
    assert not kernels
"""


@pytest.fixture
def run(tmp_path):
    def run(files, *arguments, start=""):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        # Where kcheck is not installed, its entry point is not either.
        own = [] if metadata.entry_points(group="pytest11", name="kcheck") else ["-p", PLUGIN]
        start += "import sys, pytest; sys.exit(pytest.main())"
        line = [sys.executable, "-c", start, *own, "-rA", "--show-capture=no", *arguments]
        env = environment(**ENVIRONMENT)
        return subprocess.run(line, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def section(result):
    return re.search(r"(?s)= kcheck =+\n(.*reached the gate\.)", result.stdout)[1]


@pytest.mark.parametrize("workers", [[], ["-n", "1"]])
def test_diagnostics_are_in_the_report(run, workers):
    files = {"kernels.py": KERNELS, "upgraded.py": PICK, "test_them.py": TESTS}
    result = run(files | {"conftest.py": "import kernels\n"}, "--kcheck", "--tb=no", *workers)
    failed = re.findall(r"FAILED test_them.py::test_(\w+)", result.stdout)
    assert failed == ["rejected", "silent", "stale", "plain_failure"], result.stdout
    assert re.findall(r"::test_(\w+)\n(\w+\[[\w-]+\])", section(result)) == [
        ("rejected", "error[early-exit]"),
        ("silent", "error[uninitialized-read]"),
        ("warned", "warning[late-widening]"),
        ("stale", "error[stale-source]"),
    ]
    assert "the compiler says" in section(result) and "kernels.py:13:" in section(result)
    assert result.returncode == 1


def test_an_error_while_collecting_is_reported(run):
    text = KERNELS + "\nimport kcheck\ncute.compile(leaves, 1)\n"
    assert "error[early-exit]" in section(run({"test_it.py": text}, "--kcheck"))


def test_a_projects_own_mode_stays_and_the_gate_too(run):
    files = {"kernels.py": KERNELS, "upgraded.py": PICK, "test_them.py": TESTS}
    files["conftest.py"] = "import kcheck\nkcheck.guard.install('pin')\n"
    result = run(files, "--kcheck", "-k", "stale or silent")
    assert re.findall(r"FAILED test_them.py::test_(\w+)", result.stdout) == ["silent"]


def test_without_the_flag_nothing_more_is_loaded(run):
    test = f"""import sys
def test():
    ours = {{name for name in sys.modules if name.startswith(("kcheck", "cutlass"))}}
    assert ours == {{"kcheck", "kcheck.version", "{PLUGIN}"}}
"""
    result = run({"test_it.py": test})
    assert result.returncode == 0 and "= kcheck =" not in result.stdout, result.stdout


def test_with_no_dsl(run):
    result = run({"test_it.py": "def test(): pass"}, "--kcheck", start=HIDE_DSLS)
    assert result.returncode == 2
    assert not result.stdout and result.stderr.count("no DSL is installed: pip install") == 1
