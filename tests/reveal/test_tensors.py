"""What is known of a tensor is shown. Each expected layout is the one that the compiler prints."""

import pytest

ROWS = "cute.make_layout((128, 64), stride=(64, 1))"
PROLOGUE = f"""
smem = cutlass.utils.SmemAllocator()
s = smem.allocate_tensor(cutlass.Float16, {ROWS})
atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), cutlass.Float16)
mine = cute.make_tiled_copy_tv(atom, cute.make_layout((32, 4)), cute.make_layout((1, 4)))
"""


@pytest.mark.parametrize(
    ("expression", "label"),
    [
        ("s[tidx, None]", "Tensor[Float16, shared, (64):(1)]"),
        ("cute.local_tile(s, (32, 16), (0, None))", "Tensor[Float16, shared, (32,16,4):(64,1,16)]"),
        (
            "cute.zipped_divide(s, (32,))",
            "Tensor[Float16, shared, ((32),(4,64)):((64),(2048,1))]",
        ),
        (
            "cute.composition(s, cute.make_layout(256))",
            "Tensor[Float16, shared, (128,2):(64,1)]",
        ),
        (
            "mine.get_slice(tidx).partition_S(s)",
            "Tensor[Float16, shared, ((1,4),4,4):((0,?),2048,16)]",
        ),
        ("s[0, None].load() * 2.0", "TensorSSA[Float32, (64)]"),
        ("s.iterator + 4", "Pointer[Float16, shared]"),
        ("cute.make_rmem_tensor((2, n), cutlass.Int8)", "Tensor[Int8, register, (2,n):(1,2)]"),
        # Nothing is known of `x`, but the rank of a view follows from how it is made.
        ("x[None, 0, None]", "Tensor[(?,?)]"),
        ("cute.local_tile(x, (n, 8), (0, None, None))", "Tensor[(?,8,?,?)]"),
        ("cute.flat_divide(x, (4, 8))", "Tensor[(4,8,?,?,...)]"),
    ],
)
def test_label(project, expression, label):
    seen = project.kernel(f"{PROLOGUE}made = {expression}\n", "n: Constexpr[int]")
    assert seen.label("made = ", "made") == f"runtime {label}"


@pytest.mark.parametrize(
    ("array", "label"),
    [
        ("torch.zeros(8, 4, dtype=torch.half, device='cuda')", "Tensor[Float16, global, (8,4)]"),
        ("torch.randn((8, 4)).cuda().bfloat16()", "Tensor[BFloat16, global, (8,4)]"),
        ("numpy.zeros(8, numpy.int32)", "Tensor[Int32, (8)]"),
        ("torch.zeros(8, 4).flatten()", "Tensor"),
    ],
)
def test_an_array_of_the_host_gives_the_type(project, array, label):
    seen = project.see(f"""
        import numpy, torch

        @cute.jit
        def entry(x: cute.Tensor):
            same = x

        def main():
            cute.compile(entry, cute.runtime.from_dlpack({array}))
    """)
    assert seen.label("same = x", "same").removesuffix(" (where known)") == f"runtime {label}"


def test_marking_a_layout_dynamic_keeps_its_rank(project):
    seen = project.see("""
        import torch

        @cute.jit
        def entry(x: cute.Tensor):
            rows = x.shape[0]

        def main():
            cute.compile(entry, cute.runtime.from_dlpack(torch.zeros(8, 4)).mark_layout_dynamic())
    """)
    assert seen.label("rows = ", "x").startswith("runtime Tensor[(?,?)]")
    assert seen.label("rows = ", "rows").startswith("runtime Numeric")


def test_a_field_of_a_struct_gives_its_element_type(project):
    seen = project.kernel("""
        @cute.struct
        class Shared:
            row: cute.struct.Align[cute.struct.MemRange[cutlass.Float16, 64], 16]

        storage = cutlass.utils.SmemAllocator().allocate(Shared)
        row = storage.row.get_tensor(cute.make_layout(64))
    """)
    assert seen.label("row = ", "row") == "runtime Tensor[Float16, shared, 64:1]"
