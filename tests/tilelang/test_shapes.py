"""What one compile cannot show: sizes that no caller gives, other targets, and severities."""

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.releases import Target
from kcheck.source.files import Sources

FACTORY = """
import tilelang
import tilelang.language as T

@tilelang.jit({options})
def make(m, n, k):
    {promise}
    @T.prim_func
    def main(X: T.Tensor((1024, 1024), "float16"), Y: T.Tensor((1024, 1024), "float32")):
        with T.Kernel(4, threads=128) as bx:
            a = T.alloc_shared({a}, "float16")
            b = T.alloc_shared({b}, "float16")
            c = T.alloc_{space}({c}, "float32")
            T.copy({source}, a)
            T.copy(X[0, 0], b)
            T.gemm({inputs}, c, clear_accum=True)
            T.copy(c, Y[0, 0])
    return main
"""
SOUND = {
    "options": "",
    "promise": "",
    "a": "(m, k)",
    "b": "(k, n)",
    "c": "(m, n)",
    "space": "fragment",
    "source": "X[bx * m : (bx + 1) * m, :k]",
    "inputs": "a, b",
}


@pytest.fixture
def findings(tmp_path):
    def check(release="0.1.16", architecture=None, **changes):
        (path := tmp_path / "kernel.py").write_text(FACTORY.format(**SOUND | changes))
        options = Options((Target("tilelang", (release,)),), architecture=architecture)
        return Analyzer(Sources()).analyse(str(path), options).diagnostics

    return check


def graded(found):
    return [(each.severity, each.rule) for each in found]


def test_unrelated_sizes_may_be_equal(findings):
    assert not findings()
    assert not findings(b="(k, k)")


def test_a_multiple_of_a_size_never_equals_it(findings):
    (found,) = findings(b="(2 * k, n)")
    assert found.severity == "error"
    assert found.message == "K of `T.gemm` is `k` in `a`, but `2 * k` in `b`"


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [({"b": "(n, k)"}, "`transpose_B=True`"), ({"inputs": "b, a"}, "inputs swapped")],
)
def test_shapes_that_fit_another_way_round(findings, changes, remedy):
    (found,) = findings(**changes)
    assert (found.severity, found.rule) == ("warning", "shape-mismatch")
    assert remedy in found.help


def test_an_assertion_makes_two_sizes_equal(findings):
    assert not findings(b="(n, k)", promise="assert n == k")


def test_a_copy_that_compiles_is_a_warning(findings):
    assert graded(findings(source="X[:m, : k // 2]")) == [("warning", "shape-mismatch")]
    assert graded(findings(source="X[:m, : k + 1]")) == [("error", "shape-mismatch")]


@pytest.mark.parametrize(
    ("target", "severities"), [("cuda", ["error"]), ("auto", ["warning"]), ("metal", [])]
)
def test_an_accumulator_in_shared_memory(findings, target, severities):
    found = findings(options=f"target='{target}'", space="shared")
    assert graded(found) == [(severity, "wrong-memory-space") for severity in severities]


@pytest.mark.parametrize(("target", "count"), [("sm_90a", 1), ("sm_80", 0), ("auto", 0)])
def test_a_tile_that_only_hopper_refuses(findings, target, count):
    options = f"target='cuda -arch={target}'"
    assert len(findings(options=options, promise="m, n, k = 96, 64, 32")) == count


def test_the_setting_names_the_architecture_unless_the_code_does(findings):
    sizes = "m, n, k = 96, 64, 32"
    assert len(findings(architecture="sm_90", promise=sizes)) == 1
    assert not findings(architecture="sm_80", promise=sizes)
    assert not findings(architecture="sm_90", promise=sizes, options="target='cuda -arch=sm_80'")


def test_a_short_depth_by_release(findings):
    sizes = "m, n, k = 64, 64, 8"
    assert graded(findings(promise=sizes)) == [("error", "invalid-operand")]
    assert not findings("0.1.15", promise=sizes)


@pytest.mark.parametrize(
    ("listed", "due"),
    [("[-1]", []), ("0", [("error", "unwritten-output")]), ("[2]", [("error", "invalid-operand")])],
)
def test_outputs(findings, listed, due):
    assert graded(findings(options=f"out_idx={listed}")) == due
