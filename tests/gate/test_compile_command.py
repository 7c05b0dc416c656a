"""`kcheck compile FILE.py:ENTRY`."""

import json
import re
import subprocess
import sys
from importlib import metadata

import pytest
from packaging.version import Version

from tests.gate.watch import HIDE_DSLS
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


def test_a_confirmed_prediction_is_one_finding(command):
    (found,) = findings(command(PICK + "        return\n" + BUILD, "--output-format", "json"))
    assert (found["rule"], found["line"]) == ("early-exit", 11)


def test_an_error_in_tracing_is_at_the_line_that_raised(command):
    unforeseen = "tuple(__import__('json').loads('[1, 2, 3]'))"
    text = PICK.replace(f"x + {OLD}", f"cute.make_layout((2, 3), stride={unforeseen})") + BUILD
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
            A[eval("0, 0")] = 1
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


MISALIGNED = f"""{HEAD}@cute.kernel
def device(a: cute.Tensor, b: cute.Tensor):
    op = cute.nvgpu.cpasync.CopyG2SOp()
    atom = cute.make_copy_atom(op, cutlass.Float16, num_bits_per_copy=128)
    shared = cute.arch.alloc_smem(cutlass.Float16, 8, alignment=16)
    cute.copy(atom, a, cute.make_tensor(shared, cute.make_layout(8)))

@cute.jit
def launch(a: cute.Tensor):
    device(a, a).launch(grid=(1, 1, 1), block=(1, 1, 1))

def build():
    a = cute.runtime.make_fake_compact_tensor(cutlass.Float16, (8,), assumed_align=2)
    cute.compile(launch, a)
"""


def test_the_verifiers_reason_and_place_are_kept(command):
    (found,) = findings(command("# kcheck: file-ignore\n" + MISALIGNED, "--output-format", "json"))
    assert re.search("alignment.* does not meet requirement", found["message"])
    assert (found["rule"], found["line"], found["column"]) == ("backend-error", 11, 5)


def test_the_compilers_own_columns_are_kept(command):
    if Version(metadata.version("nvidia-cutlass-dsl")) < Version("4.9"):
        pytest.skip("older releases may give no columns")
    text = "# kcheck: file-ignore\n" + PICK.replace(f"x + {OLD}", "cutlass.const_expr(x)") + BUILD
    (found,) = findings(command(text, "--output-format", "json"))
    marked = text.split("\n")[found["line"] - 1][found["column"] - 1 : found["end_column"] - 1]
    assert (found["rule"], marked) == ("backend-error", "cutlass.const_expr(x)")


def test_a_reason_in_the_middle_of_a_long_message_is_kept(command):
    text = (
        "def build():\n    raise ValueError('bad\\n' + 'code\\n' * 99 + 'error: why' + '\\n.' * 99)"
    )
    (found,) = findings(command(text, "--output-format", "json"))
    (note,) = found["notes"]
    assert "error: why" in note and note.count("\n") < 30


def test_a_failure_that_the_program_expects_is_none_of_the_reports_business(command):
    build = """
def build():
    try:
        cute.compile(pick, cutlass.Int32(3))
    except cutlass.base_dsl.common.DSLBaseError:
        pass
"""
    assert command(PICK + "        return\n" + build).returncode == 0


def test_with_no_dsl_at_all(tmp_path):
    (tmp_path / "kern.py").write_text("import torch\n")
    start = f"{HIDE_DSLS}from kcheck.cli import main; main()"
    line = [sys.executable, "-c", start, "compile", "kern.py:build"]
    result = subprocess.run(line, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert re.fullmatch("error: no DSL is installed: pip install .*\n", result.stderr)


TILE = """\
import tilelang
import tilelang.language as T

CLEARS = {clears}

def make():
    @T.prim_func
    def total(A: T.Tensor((8,), "float32")):
        with T.Kernel(1, threads=8):
            kept = T.alloc_fragment((8,), "float32")
            if CLEARS:
                T.clear(kept)
            T.copy(kept, A)
    return total

def leaves():
    @T.prim_func
    def early(A: T.Tensor((8,), "int32")):
        with T.Kernel(1, threads=1):
            if A[0] > 0:
                return
            A[1] = 1

def build():
    make()
    print("traced")
"""


@pytest.mark.torch
def test_tilelang_is_analysed_before_it_traces(command):
    result = command(TILE.format(clears=False), "--output-format", "json")
    (found,) = findings(result)
    assert (found["rule"], found["line"]) == ("uninitialized-read", 13)
    assert "traced" not in result.stderr


@pytest.mark.torch
def test_tilelang_with_a_rebound_flag_and_a_fault_in_another_kernel(command):
    text = TILE.format(clears=False) + "\nimport sys\nsys.modules[__name__].CLEARS = True\n"
    result = command(text, "--output-format", "json")
    assert (result.returncode, json.loads(result.stdout)["summary"]["functions"]) == (0, 1)


@pytest.mark.torch
def test_tilelang_confirms_a_prediction(command):
    result = command(TILE.format(clears=True), "--output-format", "json", entry="kern.py:leaves")
    (found,) = findings(result)
    assert (found["rule"], found["line"]) == ("early-exit", 21)
    assert any(note.startswith("the compiler says") for note in found["notes"])


TRITON = """\
import torch, triton
import triton.language as tl

@triton.jit
def offsets(n: tl.constexpr):
    return 1 + tl.arange(0, n)

@triton.jit
def fill(out, n: tl.constexpr):
    tl.store(out + offsets(n), 1)

def build():
    fill[(1,)](torch.zeros(64), {size})
"""


@pytest.mark.torch
def test_triton_compiles_with_no_gpu(command):
    result = command(TRITON.format(size=16), "--output-format", "json")
    assert (result.returncode, json.loads(result.stdout)["summary"]["functions"]) == (0, 2)


@pytest.mark.torch
def test_tritons_reason_and_place_are_kept(command):
    text = "# kcheck: file-ignore\n" + TRITON.format(size=12)
    (found,) = findings(command(text, "--output-format", "json"))
    assert "power of 2" in found["message"]
    assert (found["line"], found["column"], found["end_column"]) == (7, 16, 31)
