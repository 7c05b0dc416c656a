"""None by a test or by a default, assertions, and helpers that nothing calls."""

from textwrap import indent

import pytest

HEAD = """
import cutlass.cute as cute
from cutlass import Constexpr, Float32, const_expr
from cutlass._mlir.dialects import llvm
from cutlass.cutlass_dsl import dsl_user_op
"""
METHOD = """
class Op:
    def __init__(self, flag: bool, limit=None):
        self.flag, self.limit = flag, limit

    @cute.jit
    def __call__(self, x: cute.Tensor, cap: Float32 | None, size: Constexpr[int | None]):
"""


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("if const_expr(cap is None): x[0] = cap * 2", "none-value-used"),
        ("if const_expr(size is None): x[0] = 1 + size", "none-value-used"),
        ("if const_expr(size is None): x[0] = Float32(size)", "none-value-used"),
        ("if const_expr(size is None): x[0] = size > 1", "none-value-used"),
        ("if const_expr(size is None): print('%s' % size)", None),
        ("if const_expr(cap is not None): x[0] = cap * 2", None),
        ("x[0] = self.limit * 2", "none-value-used"),
        ("assert self.limit is not None\nx[0] = self.limit * 2", None),
        ("if const_expr(self.limit): x[0] = self.limit * 2", None),
        ("if const_expr(self.flag): x[0] = self.limit * 2", None),
        ("if self.flag: assert cap is None", "failing-assertion"),
        ("if const_expr(self.flag): assert cap is None", None),
        ("if x[0] > 0: assert cap is None", None),
        ("assert cap is None\nif self.flag: assert cap is None", None),
        (
            "n = x[0] + 1\nif const_expr(self.flag): assert n is None",
            "failing-assertion",
        ),
        ("if const_expr(self.flag): assert False", None),
        ("rows = 3\nassert rows % 2 == 0", "failing-assertion"),
    ],
)
def test_in_a_method(rules, body, rule):
    assert rules(METHOD + indent(body, " " * 8)) == [rule] * bool(rule)


@pytest.mark.parametrize(
    "head", ["@dsl_user_op\ndef f(x, y=None, *, loc=None, ip=None):", "def f(x: cute.Tensor, y):"]
)
def test_a_helper_that_nothing_calls_is_run(rules, head):
    assert rules(f"{head}\n if y is None: return y.shape") == ["none-value-used"]


@pytest.mark.parametrize(
    ("operands", "text", "constraints", "faults"),
    [
        ("[a]", "{ .reg .pred p; L: @!p ld.shared::cta.b32 $0, [$1]; }", "=r,r,~{memory}", 0),
        ("[a]", "{ .reg .pred p; L: @!p dl.shared::cta.b32 $0, [$1]; }", "=r,r", 1),
        ("[a]", "fabric.try_get.b32 $0, $1; // srqt.approx", "=r,r", 0),
        ("[a, a]", "mov.b32 $0, $1;", "=r,r", 1),
        ("[]", "mov.b32 $0, $1;", "=r,r", 1),
        ("[*a]", "mov.b32 $0, $1;", "=r,r,r", 0),
    ],
)
def test_inline_assembly(rules, operands, text, constraints, faults):
    body = f"llvm.inline_asm(None, {operands}, {text!r}, {constraints!r})"
    assert rules(f"@dsl_user_op\ndef f(a): {body}") == ["invalid-inline-asm"] * faults


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("x[0] = tile.split + 1", ["none-value-used"]),
        ("if const_expr(splits != 1): x[0] = tile.split + 1", []),
    ],
)
def test_a_guard_inside_an_arm_that_is_never_taken_counts(rules, use, expected):
    code = f"""
        class Tile:
            def __init__(self):
                self.split = None

        @cute.jit
        def publish(x, tile, splits):
            {use}

        @cute.jit
        def advance(x, splits, is_leader=False):
            if is_leader:
                publish(x, Tile(), splits)

        @cute.jit
        def main(x: cute.Tensor, splits: Constexpr[int]):
            advance(x, splits)
    """
    assert rules(code) == expected


@pytest.mark.parametrize(
    ("base", "expected"), [("object", ["failing-assertion"]), ("Protocol", [])]
)
def test_an_object_may_fit_a_protocol_that_it_does_not_name(rules, base, expected):
    code = f"""
        from typing import Protocol, runtime_checkable

        class Scheduler({base}):
            def advance(self): ...

        class Single:
            def advance(self): return 1

        @cute.kernel
        def main():
            scheduler = Single()
            assert isinstance(scheduler, Scheduler)
    """
    assert rules(code) == expected


@pytest.mark.parametrize(
    ("body", "expected"), [("STAGES = 1", []), ("pass", ["failing-assertion"])]
)
def test_a_method_may_be_for_the_subclass_that_replaces_a_constant(rules, body, expected):
    code = f"""
        class Base:
            STAGES = 2

            @cute.jit
            def issue(self, x: cute.Tensor):
                assert self.STAGES == 1

        class Serial(Base):
            {body}
    """
    assert rules(code) == expected


@pytest.mark.parametrize(("guard", "expected"), [("True", ["none-value-used"]), ("scaled", [])])
def test_a_flag_in_a_helper_may_keep_out_what_its_caller_found_to_be_none(rules, guard, expected):
    code = f"""
    @cute.jit
    def helper(x, size, scaled):
        if const_expr({guard}):
            x[0] = 8 // size

    @cute.kernel
    def kernel(x: cute.Tensor, size: Constexpr[int | None], scaled: Constexpr[bool]):
        if const_expr(size is None):
            helper(x, size, scaled)
    """
    assert rules(code) == expected


@pytest.mark.parametrize(("kind", "expected"), [("bool", ["shape-mismatch"]), ("tuple", [])])
def test_an_empty_tuple_is_no_likely_argument(rules, kind, expected):
    code = f"""
    @cute.jit
    def run(given: Constexpr[{kind}]):
        stride = (1,) if const_expr(given) else (1, 8)
        cute.printf(cute.make_layout((8,), stride=stride))
    """
    assert rules(code) == expected


@pytest.mark.parametrize(("count", "expected"), [("n", ["none-value-used"]), ("n // 16", [])])
def test_a_loop_over_a_quotient_tells_of_the_dividend(rules, count, expected):
    code = f"""
        import cutlass

        @cute.jit
        def main(x: cute.Tensor, n: cutlass.Constexpr[int]):
            source = None if const_expr(n == 1) else x
            for i in cutlass.range_constexpr({count}):
                x[i] = source[i]
    """
    assert rules(code) == expected
