"""Which blocks are regions, and what they carry."""

import pytest

from kcheck.reveal import wording


@pytest.mark.parametrize(
    ("header", "runtime", "reason"),
    [
        ("if tidx > 0:", True, "its test is a runtime value"),
        ("if flag:", True, "its test is static, but not in `const_expr`"),
        ("if mystery():", True, "its test is not in `const_expr`"),
        ("if cutlass.const_expr(flag):", False, "`const_expr`"),
        ("for i in range(4):", True, "runs on the device"),
        ("for i in cutlass.range(4, unroll=2):", True, "runs on the device"),
        ("for i in cutlass.range_constexpr(4):", False, "`range_constexpr`"),
        ("for i in (1, 2):", False, "not over a `range`"),
        ("while tidx > 0:", True, "its test is a runtime value"),
        ("while cutlass.const_expr(flag):", False, "`const_expr`"),
        ("with cute.arch.elect_one():", True, "one thread"),
    ],
)
def test_kinds(project, header, runtime, reason):
    block = project.kernel(f"{header}\n    x[0] = 1.0", "flag: Constexpr[bool]").block(header)
    (mode,) = block.modes
    assert (block.keyword, mode.runtime) == (header.split()[0], runtime)
    assert reason in mode.reason


def test_what_is_carried_and_why(project):
    seen = project.kernel("""
        total, unused = 0.0, 1
        for i in range(4):
            value = x[i] * unused
            total += value
            x[i] = total
    """)
    block = seen.block("for i")
    assert {c.name: (wording.label(c.readings), c.why.message) for c in block.carried} == {
        "total": ("runtime Float32", "assigned in the region"),
        "x": ("runtime Tensor", "written to in the region"),
    }
    assert set(block.confined) == {"i", "value"}


def test_an_elif_is_a_block_of_its_own(project):
    seen = project.kernel("""
        a = b = 0
        if tidx > 4:
            a = 1
        elif tidx > 2:
            b = 1
    """)
    assert wording.block_label(seen.block("> 4")) == "runtime region, carries a, b"
    assert wording.block_label(seen.block("> 2")) == "runtime region, carries b"
    assert seen.block("> 2").keyword == "elif"


def test_an_arm_that_is_never_traced(project):
    seen = project.kernel(
        """
        size = 4
        if cutlass.const_expr(size > 8):
            x[0] = size
        else:
            x[1] = size
        if cutlass.const_expr(flag):
            x[2] = size
        """,
        "flag: Constexpr[bool]",
    )
    assert seen.block("size > 8").untraced == ("body",)
    assert seen.block("(flag)").untraced == ()
    assert not seen.names("x[0]")


def test_a_plain_helper_has_no_regions(project):
    seen = project.see("""
        def double(n):
            for i in range(2):
                n = n + n
            return n

        @cute.kernel
        def kernel(x: cute.Tensor):
            x[0] = double(x[1])
    """)
    assert [function.name for function in seen.staging.functions] == ["double", "kernel"]
    assert wording.block_label(seen.block("for i")) == "compile-time"


def test_a_folded_test_is_both(project):
    config = project.root / "kcheck.toml"
    config.write_text(config.read_text() + "capabilities = {folds-const-expr-operands = true}\n")
    seen = project.kernel(
        "if cutlass.const_expr(flag) and tidx > 0:\n    x[0] = 1.0", "flag: Constexpr[bool]"
    )
    assert {mode.runtime for mode in seen.block("if cutlass").modes} == {True, False}
