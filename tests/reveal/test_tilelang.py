"""TileLang decides by value. Nothing here needs it installed."""

from kcheck.reveal import wording

KERNEL = """
import tilelang.language as T

FAST = True

@T.prim_func
def main(A: T.Tensor((256,), "float32")):
    with T.Kernel(2, threads=128) as bx:
        tile = T.alloc_shared((128,), "float32")
        total = T.alloc_var("float32")
        total = 0
        base = bx * 128
        count = 1
        count += 1
        for i in range(128):
            if FAST:
                tile[i] = A[base + i]
            if base + i < 200:
                total += tile[i]
"""


def test_names(project):
    seen = project.see(KERNEL)
    assert seen.label("def main", "A") == "runtime global buffer"
    assert seen.label("tile = ", "tile") == "runtime shared buffer"
    assert seen.label("total = 0", "total") == "runtime variable"
    assert seen.label("base = ", "base") == "runtime expression"
    assert seen.why("base = ", "base") == [("bx", "a block index is a runtime value")]
    assert seen.label("count += 1", "count") == "static int = 2"
    assert seen.label("for i", "i") == "runtime index"


def test_blocks(project):
    seen = project.see(KERNEL)
    assert [(block.keyword, wording.block_label(block)) for block in seen.staging.blocks] == [
        ("with", "runtime region"),
        ("for", "runtime region"),
        ("if", "compile-time"),
        ("if", "runtime region"),
    ]
    assert seen.block("if FAST").modes[0].reason == "its test is static, so Python decides it"
