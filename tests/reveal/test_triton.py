"""Triton decides by annotation. Nothing here needs it installed."""

from kcheck.reveal import wording

KERNEL = """
import torch
import triton
import triton.language as tl

@triton.jit
def kernel(x_ptr, n, HAS_BIAS: tl.constexpr, BLOCK: tl.constexpr):
    HALF: tl.constexpr = BLOCK // 2
    quarter = BLOCK // 4
    x = tl.load(x_ptr + tl.arange(0, BLOCK))
    total = tl.zeros((BLOCK,), tl.float32)
    for i in range(n):
        total += x
    for j in tl.static_range(2):
        if HAS_BIAS:
            total *= 2
    if tl.program_id(0) == 0:
        tl.store(x_ptr, tl.sum(total))

def run(n, has_bias):
    kernel[(1,)](torch.empty(n, dtype=torch.float16), n, has_bias, BLOCK=128)
"""


def test_names(project):
    seen = project.see(KERNEL)
    assert seen.label("def kernel", "x_ptr") == "runtime pointer<float16>"
    assert seen.label("def kernel", "BLOCK") == "static int = 128"
    assert seen.label("HALF", "HALF") == "static int = 64"
    assert seen.label("quarter", "quarter") == "runtime int32"
    assert "a plain assignment" in seen.why("quarter", "quarter")[0][1]
    assert seen.label("x = ", "x") == "runtime float16[128]"


def test_blocks(project):
    seen = project.see(KERNEL)
    assert [(block.keyword, wording.block_label(block)) for block in seen.staging.blocks] == [
        ("for", "runtime region, carries total"),
        ("for", "compile-time"),
        ("if", "compile-time"),
        ("if", "runtime region"),
    ]
