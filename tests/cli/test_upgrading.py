"""Deprecations, removed names and their fixes, through the command line."""

import subprocess
import sys

import pytest

OLD = """\
import cutlass
import cutlass.cute as cute
import cutlass.utils as utils
from cutlass.cute.arch import SharedSpace
from cutlass.cute.runtime import make_fake_compact_tensor as fake
from cutlass.utils import (
    HardwareInfo,  # stays
    LayoutEnum as Layout,
    get_smem_capacity_in_bytes,
)


@cute.kernel
def kernel(x: cute.Tensor):
    tile = utils.SmemAllocator().allocate_tensor(cutlass.Float32, cute.make_layout(8))
    registers = cute.make_fragment(1, cutlass.Float32)
    registers[0] = x[0]
    tile[0] = registers[0]
    cute.arch.fence_proxy(cute.arch.ProxyKind.async_shared, space=SharedSpace.shared_cta)


@cute.jit
def run(x: cute.Tensor):
    kernel(x).launch(grid=(1, 1, 1), block=(1, 1, 1))


if __name__ == "__main__":
    assert Layout.ROW_MAJOR and get_smem_capacity_in_bytes("sm_90")
    cute.compile(run, fake(cutlass.Float32, (8,)), options="--gpu-arch sm_90a")
"""
DEPRECATED = "--select", "deprecated-api"


def test_the_steps_of_the_upgrading_page(project):
    project.write({"old.py": OLD})
    assert project.check("--target", "cute==4.4.2", "--write-baseline", "old.json").exit_code == 0
    new = "--target", "cute==4.9.0", "--baseline", "old.json"
    assert [(line, rule) for _, line, rule in project.found(*new)] == [
        (line, "unknown-api") for line in (4, 16, 19)
    ]
    assert project.check(*new, "--fix").exit_code == 0
    assert 'fence_proxy("async.shared", space="cta")' in project.read("old.py")
    assert "SharedSpace" not in project.read("old.py")
    assert project.found("--target", "cute>=4.4.2", "--baseline", "old.json") == []


def test_fixed_code_compiles_without_a_warning(project):
    pytest.importorskip("cutlass.memory")
    project.write({"old.py": OLD})
    command = [sys.executable, "-W", "always::DeprecationWarning", "old.py"]
    assert "ImportError" in subprocess.run(command, capture_output=True, text=True).stderr
    project.check("--target", "cute==4.9.0", "--fix")
    assert "is deprecated" in subprocess.run(command, capture_output=True, text=True).stderr
    project.check("--target", "cute==4.9.0", "--fix", *DEPRECATED)
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "is deprecated" not in done.stderr, done.stderr
    assert "    HardwareInfo,  # stays\n" in project.read("old.py")


@pytest.mark.parametrize(
    ("target", "old", "new"),
    [
        (
            "cute==4.9.0",
            "cutlass.utils.LayoutEnum.ROW_MAJOR",
            "cutlass.tensor_utils.LayoutEnum.ROW_MAJOR",
        ),
        ("cute>=4.4", "cute.arch.warpgroup_reg_alloc(8)", "cute.arch.setmaxregister_increase(8)"),
        ("cute==4.9.0", "cutlass.range(4, pipelining=2)", "cutlass.range(4, prefetch_stages=2)"),
        (
            "cute==4.9.0",
            "from cutlass.utils import LayoutEnum",
            "from cutlass.tensor_utils import LayoutEnum",
        ),
        ("cute>=4.7", "cutlass.utils.SmemAllocator()", None),
        ("cute==4.9.0", "cute.arch.exp2(1.0)", None),
        ("tilelang==0.1.16", "T.symbolic('n')", "T.dynamic('n')"),
        ("tilelang==0.1.16", "tilelang.PassConfigKey.TL_DISABLE_TMA_LOWER", None),
        ("triton==3.8.0", "tl.make_block_ptr", None),
        ("triton==3.9.0", "tl.reshape(1, (1,), can_reorder=True)", None),
    ],
)
def test_shown_when_selected_and_fixed_where_that_is_safe(project, target, old, new):
    head = "import cutlass, tilelang, cutlass.cute as cute\n"
    head += "import tilelang.language as T, triton.language as tl\n"
    project.write({"k.py": f"{head}{old}\n"})
    assert project.found("--target", target) == []
    assert project.found("--target", target, *DEPRECATED) == [("k.py", 3, "deprecated-api")]
    assert project.check("--target", target, *DEPRECATED, "--fix").exit_code == 0
    assert project.read("k.py") == f"{head}{new or old}\n"


@pytest.mark.parametrize(
    ("target", "code"),
    [
        ("cute==4.7.1", "cutlass.utils.SmemAllocator()"),
        ("cute==4.9.0", "cutlass.memory.SmemAllocator()"),
        ("cute>=4.7", "if not hasattr(cutlass, 'memory'): cutlass.utils.SmemAllocator()"),
        ("triton==3.9.0", "tl.reshape(1, (1,), can_reorder=False)"),
    ],
)
def test_not_deprecated(project, target, code):
    project.write({"k.py": f"import cutlass, triton.language as tl\n{code}\n"})
    assert project.found("--target", target, *DEPRECATED) == []


@pytest.mark.parametrize(
    ("target", "code", "fix"),
    [
        ("cute==4.9.0", "partial(arch.add_packed_f32x2, rnd=arch.RoundingModeKind.RN)", True),
        ("cute==4.9.0", "arch.add_packed_f32x2(1, 2, rnd=nvvm.RoundingModeKind.RN)", True),
        ("cute==4.9.0", "nvvm.add_packed_f32x2(1, 2, rnd=nvvm.RoundingModeKind.RN)", None),
        ("cute==4.9.0", "KIND = arch.ProxyKind.alias", False),
        ("cute==4.9.0", "KINDS = list(arch.ProxyKind)", None),
        ("cute>=4.3", "arch.fence_proxy(arch.ProxyKind.alias)", None),
    ],
)
def test_when_an_enum_becomes_a_string(project, target, code, fix):
    head = "from functools import partial\nfrom cutlass._mlir.dialects import nvvm\n"
    project.write({"k.py": f"{head}from cutlass.cute import arch; {code}\n"})
    (found,) = project.report("--target", target)["diagnostics"]
    assert (found["fix"] and found["fix"]["safe"]) is fix
