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
    assert seen.label("def main", "A") == "runtime global buffer[float32, (256,)]"
    assert seen.label("tile = ", "tile") == "runtime shared buffer[float32, (128,)]"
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


FACTORY = """
import tilelang.language as T

def make(rows, dtype, wide):
    length = T.dynamic("length")

    @T.prim_func
    def main(A: T.Tensor((length, 64), dtype)):
        with T.Kernel(2) as bx:
            tile = T.alloc_fragment((rows, 64 if wide else 32), T.half)
            flat = T.reshape(tile, (rows * 64,))
            part = A[bx * rows : (bx + 1) * rows, 8:24]
"""


def test_types_and_shapes_that_depend_on_the_factory(project):
    seen = project.see(FACTORY)
    assert seen.label("def main", "A") == "runtime global buffer[dtype, (length, 64)]"
    assert seen.label("tile = ", "tile") == "runtime fragment buffer[float16, (rows, 64 | 32)]"
    assert seen.label("flat = ", "flat") == "runtime fragment buffer[float16, (rows * 64,)]"
    assert seen.label("part = ", "part") == "runtime tile[dtype, (rows, 16)]"
