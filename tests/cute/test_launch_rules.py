"""Streams, dependent launches and the bounds that a launch gives to indices."""

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.source.files import Sources

PROGRAM = """\
import cuda.bindings.driver as cuda
import cutlass.cute as cute
from cutlass import Constexpr, Int32, Int64, Uint32, Uint64, const_expr
import elsewhere

@cute.kernel
def kernel(x: cute.Tensor, stride: Int32, flag: Constexpr[bool]):
    tid, _, _ = cute.arch.thread_idx()
    bid, row, _ = cute.arch.block_idx()
    {body}

@cute.jit
def entry(x: cute.Tensor, flag: Constexpr[bool], stream: cuda.CUstream):
    kernel(x, 2**20, flag).launch(grid=(4096, 2, 1), block=(128, 1, 1), {options})
"""
WAIT = "cute.arch.griddepcontrol_wait()"


@pytest.fixture
def rules(tmp_path):
    def run(body="pass", options="stream=stream"):
        (path := tmp_path / "launch.py").write_text(PROGRAM.format(body=body, options=options))
        outcome = Analyzer(Sources()).analyse(str(path), Options())
        return [d.rule for d in outcome.diagnostics if d.severity != "note"]

    return run


@pytest.mark.parametrize(
    ("body", "wraps"),
    [
        ("x[Int64(bid * stride)] = 0", True),
        ("x[Int64(row * stride)] = 0", False),
        ("x[Int64((bid * 128 + tid) * 8192)] = 0", True),
        ("x[Int64((bid * 128 + tid) * 4096)] = 0", False),
        ("x[Int64(bid * stride + tid)] = 0", True),
        ("x[Int64(tid) + bid * stride] = 0", True),
        ("x[Int64(bid << 20)] = 0", True),
        ("x[Int64(bid % 16 * stride)] = 0", False),
        ("x[Int64(bid) * stride] = 0", False),
        ("if bid < 16: x[Int64(bid * stride)] = 0", False),
        ("if tid < 16: x[Int64(bid * stride)] = 0", True),
        ("x[Uint64(Uint32(bid) * Uint32(0x45D9F3B))] = 0", False),
    ],
)
def test_widening(rules, body, wraps):
    assert rules(body) == ["late-widening"] * wraps


@pytest.mark.parametrize(
    ("body", "dependent", "missing"),
    [
        (f"if const_expr(flag): {WAIT}", "flag", False),
        (f"if const_expr(flag): {WAIT}", "True", True),
        (f"if tid == 0: {WAIT}", "True", False),
        (f"if const_expr(not flag): {WAIT}", "flag", True),
        ("elsewhere.prologue()", "True", True),
        ("elsewhere.pdl_wait()", "True", False),
        ("pdl_wait = elsewhere.prologue; pdl_wait()", "True", True),
        ("convert = x.element_type; x[tid] = convert(0)", "True", True),
        ("x[tid] = x.element_type(0)", "True", True),
    ],
)
def test_wait(rules, body, dependent, missing):
    found = rules(body, f"stream=stream, use_pdl={dependent}")
    assert found == ["missing-dependency-wait"] * missing


@pytest.mark.parametrize(
    ("options", "dropped"),
    [
        ("stream=None", True),
        ("stream=elsewhere.side_stream", False),
        ("async_deps=[stream]", False),
        ("**elsewhere.options", False),
    ],
)
def test_stream(rules, options, dropped):
    assert rules(options=options) == ["dropped-stream"] * dropped


def test_wait_in_a_kernel_of_another_module(tmp_path):
    """However many launches there are, and whether or not each runs the kernel again."""
    head, _, entry = PROGRAM.format(body=WAIT, options="stream=stream, use_pdl=True").partition(
        "@cute.jit"
    )
    (tmp_path / "kernels.py").write_text(head)
    launch = entry.splitlines(keepends=True)[-1]
    (path := tmp_path / "launch.py").write_text(
        f"from kernels import Constexpr, cuda, cute, kernel\n@cute.jit{entry}{launch * 400}"
    )
    assert not Analyzer(Sources()).analyse(str(path), Options()).diagnostics


@pytest.mark.parametrize(
    ("waits_if", "beside", "launched_with", "severity"),
    [
        ("causal", "cute.printf('masked')", "use_pdl", "warning"),
        ("pdl_launch", "cute.printf('masked')", "use_pdl", "warning"),
        ("causal", "pass", "use_pdl", "note"),
        ("causal", "pass", "True", "warning"),
        ("use_pdl", "pass", "use_pdl if pdl_launch is None else pdl_launch", "note"),
    ],
)
def test_wait_under_another_flag(tmp_path, waits_if, beside, launched_with, severity):
    flags = "use_pdl: Constexpr, pdl_launch: Constexpr, causal: Constexpr"
    (path := tmp_path / "launch.py").write_text(f"""
import cutlass.cute as cute
from cutlass import Constexpr, const_expr
@cute.kernel
def kernel({flags}):
    if const_expr({waits_if}): {WAIT}; {beside}
@cute.jit
def entry({flags}):
    kernel(use_pdl, pdl_launch, causal).launch(grid=1, block=32, use_pdl={launched_with})
""")
    found = Analyzer(Sources()).analyse(str(path), Options()).diagnostics
    assert [d.severity for d in found if d.rule == "missing-dependency-wait"] == [severity]


@pytest.mark.parametrize(("order", "severity"), [("head tail", "note"), ("tail head", "warning")])
def test_the_first_kernel_of_a_chain(tmp_path, order, severity):
    launches = "; ".join(f"{k}().launch(grid=1, block=32, use_pdl=True)" for k in order.split())
    (path := tmp_path / "launch.py").write_text(f"""
import cutlass.cute as cute
@cute.kernel
def head(): cute.arch.griddepcontrol_launch_dependents()
@cute.kernel
def tail(): {WAIT}
@cute.jit
def entry(): {launches}
""")
    found = Analyzer(Sources()).analyse(str(path), Options()).diagnostics
    assert [d.severity for d in found if d.rule == "missing-dependency-wait"] == [severity]


@pytest.mark.parametrize(
    ("order", "missing"), [(", sem='acquire', scope='gpu'", False), ("", True)]
)
def test_a_kernel_that_polls(rules, order, missing):
    body = f"""cute.arch.griddepcontrol_launch_dependents()
    ready = Int32(0)
    while ready == 0:
        ready = cute.arch.load(x.iterator, Int32{order})"""
    assert rules(body, "stream=stream, use_pdl=True") == ["missing-dependency-wait"] * missing
