"""The device rules and the guard, held to a real GPU."""

import shutil
import subprocess
import sys

import pytest

from scripts import hardware

pytestmark = pytest.mark.gpu

KERNEL = """\
import cutlass.cute as cute


@cute.kernel
def fill(out: cute.Tensor):
    out[cute.arch.thread_idx()[0]] = 111.0


@cute.jit
def launch(out: cute.Tensor):
    fill(out).launch(grid=(1, 1, 1), block=(32, 1, 1))
"""
WORKER = """\
import pathlib
import cupy
import cutlass.cute as cute
from cutlass.cute.runtime import from_dlpack
import kernels

path = pathlib.Path(kernels.__file__)
path.write_text(path.read_text().replace("111.0", "222.0"))
out = cupy.zeros(32, "float32")
cute.compile(kernels.launch, from_dlpack(out))(from_dlpack(out))
print(*set(out.get().tolist()))
"""


@pytest.fixture(autouse=True)
def _needs_gpu():
    cupy = pytest.importorskip("cupy")
    if not cupy.cuda.is_available():
        pytest.skip("no GPU")


@pytest.mark.parametrize("path", hardware.runnable(), ids=lambda p: f"{p.parent.name}/{p.stem}")
def test_the_gpu_agrees_with_the_fixture(path):
    verdict = hardware.judge(path)
    if path.stem.endswith("_ok"):
        assert verdict["run"] == "right"
    elif not hardware.shows_fault(verdict):
        assert not shutil.which("compute-sanitizer"), verdict
        pytest.skip("only compute-sanitizer may show this fault")


@pytest.mark.parametrize(
    ("prefix", "written"),
    [((), "222.0"), ((sys.executable, "-m", "kcheck", "run", "--on-stale", "pin", "--"), "111.0")],
    ids=["unguarded", "pinned"],
)
def test_a_worker_after_an_upgrade(prefix, written, tmp_path):
    (tmp_path / "kernels.py").write_text(KERNEL)
    (tmp_path / "worker.py").write_text(WORKER)
    command = [*prefix, sys.executable, "worker.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.stdout.split()[-1:] == [written], done.stderr
