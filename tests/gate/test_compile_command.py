"""`kcheck compile FILE.py:ENTRY`."""

import json
import re
import subprocess
import sys
from importlib import metadata

import pytest
from packaging.version import Version

from tests.guard.lab import (
    HEAD,
    OLD,
    PICK,
    environment,
)

BUILD = '\n\ndef build():\n    print("building")\n    cute.compile(pick, cutlass.Int32(3))\n'


@pytest.fixture
def command(tmp_path):
    def run(text, *arguments, entry="kern.py:build"):
        path = tmp_path / entry.partition(":")[0]
        if text is not None:
            path.write_text(text)
        line = [sys.executable, "-m", "kcheck", "compile", entry, *arguments]
        return subprocess.run(line, cwd=tmp_path, env=environment(), capture_output=True, text=True)

    return run


def findings(result):
    assert result.returncode == 1, result.stderr
    return json.loads(result.stdout)["diagnostics"]


def test_a_sound_kernel_in_a_package_for_the_given_gpu(command, tmp_path):
    (tmp_path / "pack").mkdir()
    (tmp_path / "pack/__init__.py").touch()
    (tmp_path / "pack/leaf.py").write_text(PICK)
    text = (
        HEAD
        + "from .leaf import pick\n"
        + BUILD
        + "    print(pick.__wrapped__._dsl_object.envar.arch)\n"
    )
    result = command(
        text, "--arch", "sm_100a", "--output-format", "json", entry="pack/kern.py:build"
    )
    report = json.loads(result.stdout)
    assert (result.returncode, report["diagnostics"], report["summary"]["functions"]) == (0, [], 1)
    assert result.stderr.split()[:2] == ["building", "sm_100a"]


def test_the_analyzer_stops_the_compile(command):
    (found,) = findings(command(PICK + "        return\n" + BUILD, "--output-format", "json"))
    assert (found["rule"], found["line"]) == ("early-exit", 11)


def test_an_error_in_tracing_is_at_the_line_that_raised(command):
    text = PICK.replace(f"x + {OLD}", "cute.make_layout((2, 3), stride=(1, 2, 3))") + BUILD
    (found,) = findings(command(text, "--output-format", "json"))
    assert (found["rule"], found["line"], found["path"]) == ("backend-error", 8, "kern.py")
    assert "congruent" in found["message"] and "\x1b" not in json.dumps(found, ensure_ascii=False)


def test_an_error_in_preprocessing_is_at_the_statement(command):
    result = command("# kcheck: file-ignore\n" + PICK + "        return\n" + BUILD)
    assert result.returncode == 1
    assert "error[backend-error]: Early exit" in result.stdout
    assert "kern.py:12:" in result.stdout or "kern.py:8:" in result.stdout  # 4.3 blames the `if`


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("x = 1\ndef build(:\n", 2, "SyntaxError"),
        ("import json\ndef build():\n    json.loads('')\n", 3, "JSONDecodeError"),
        ("def build():\n    raise SystemExit(3)\n", 2, "SystemExit: 3"),
    ],
)
def test_a_fault_in_plain_python(command, text, line, message):
    (found,) = findings(command(text, "--output-format", "json"))
    assert found["line"] == line and found["message"].startswith(message)


def test_an_entry_that_compiles_nothing_is_pointed_out(command):
    result = command("def build(): pass\n")
    assert result.returncode == 0 and "compiled no kernel" in result.stderr


@pytest.mark.parametrize(
    ("text", "arguments", "entry", "message"),
    [
        (None, [], "kern.py:build", "no such file"),
        ("", [], "kern.py", "FILE.py:ENTRY"),
        ("", [], "kern.py:build", "defines no `build`"),
        ("def build(x): pass", [], "kern.py:build", "needs arguments"),
        ("", ["--arch", "hopper"], "kern.py:build", "sm_90a"),
        ("", ["--output-format", "xml"], "kern.py:build", "output format"),
        (
            "import sys\nsys.modules['cutlass'] = None\nimport cutlass.cute",
            [],
            "kern.py:build",
            "pip install nvidia-cutlass-dsl",
        ),
    ],
)
def test_bad_usage(command, text, arguments, entry, message):
    result = command(text, *arguments, entry=entry)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr and "Traceback" not in result.stderr


@pytest.mark.torch
def test_an_error_of_tilelang(command):
    text = """\
import tilelang.language as T

def build():
    @T.prim_func
    def fill(A: T.Tensor((8,), "int32")):
        with T.Kernel(1, threads=1):
            A[0, 0] = 1
"""
    (found,) = findings(command(text, "--output-format", "json"))
    assert (found["rule"], found["line"]) == ("backend-error", 7)


def test_an_error_of_the_assembler_is_at_the_kernel(command):
    if Version(metadata.version("nvidia-cutlass-dsl")) < Version("4.9"):
        pytest.skip("older releases may not name the kernel")
    text = f"""{HEAD}@cute.kernel
def device():
    cutlass._mlir.dialects.llvm.inline_asm(None, [], "bogus;", "", has_side_effects=True)

@cute.jit
def pick(x: cutlass.Int32):
    device().launch(grid=(1, 1, 1), block=(1, 1, 1))
{BUILD}"""
    result = command(text)
    assert re.match(
        r"error\[backend-error\]: PTX assembly failed\n  --> kern.py:[56]:", result.stdout
    )
    assert "bogus" in result.stdout and result.stdout.count("-->") == 1
