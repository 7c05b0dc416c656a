"""How sure a report is."""

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.source.files import Sources

PROGRAM = """\
import cutlass.cute as cute
from cutlass import Constexpr, const_expr

@cute.jit
def helper(x):
    if cute.arch.thread_idx()[0] > 2:
        return

@cute.kernel
def kernel(x: cute.Tensor, flag: Constexpr[bool]):
    if const_expr(flag):
        if const_expr({inner}):
            {call}
"""


@pytest.mark.parametrize(
    ("inner", "call", "severity"),
    [
        ("flag", "helper(x)", "error"),
        ("not flag", "helper(x)", "warning"),
        ("flag", "pass", "error"),
    ],
    ids=["called", "called only where no specialisation goes", "left to other modules"],
)
def test_fault_in_a_helper(tmp_path, inner, call, severity):
    (path := tmp_path / "kernel.py").write_text(PROGRAM.format(inner=inner, call=call))
    outcome = Analyzer(Sources()).analyse(str(path), Options())
    assert [(d.rule, d.severity) for d in outcome.diagnostics] == [("early-exit", severity)]


AFTER_LOOP = """\
import cutlass
import cutlass.cute as cute

@cute.kernel
def kernel(x: cute.Tensor, steps: cutlass.Constexpr[int]):
    for step in cutlass.range_constexpr(steps):
        if cutlass.const_expr(step == 0):
            {statement}
    total = 0
    for i in range(4):
        total += 1.5
"""


@pytest.mark.parametrize(("statement", "severity"), [("pass", "error"), ("return", "warning")])
def test_fault_after_a_loop_that_may_always_return(tmp_path, statement, severity):
    (path := tmp_path / "kernel.py").write_text(AFTER_LOOP.format(statement=statement))
    outcome = Analyzer(Sources()).analyse(str(path), Options())
    assert [(d.rule, d.severity) for d in outcome.diagnostics] == [
        ("carried-type-change", severity)
    ]
