"""The judge tells one outcome from another, and the score can fail."""

import textwrap

import pytest

from kcheck.diagnostics.model import Diagnostic, Span
from scripts.generated.judge import Judge, Verdict
from scripts.generated.kernels import with_imports
from scripts.generated.reduce import reduce
from scripts.generated.scoring import Result, compare, shortfalls


def kernel(body):
    parameters = "x: cute.Tensor, out: cute.Tensor, n: Int32, A: Constexpr, K: Constexpr"
    return with_imports(f"@cute.jit\ndef entry({parameters}):\n{textwrap.indent(body, '    ')}\n")


SUM = "t = 0.0\nfor i in range(n):\n    t += x[i]\nout[0] += t.to(Float32) * K"
LOST = "[t] = [x[0]]\nif n > 3:\n    t = x[1]\nout[0] += t"


@pytest.mark.parametrize(
    ("body", "outcome", "setting"),
    [
        (SUM, "correct", None),
        ("if const_expr(A and K == 3):\n    int(n)", "rejected", {"A": True, "K": 3}),
        (LOST, "wrong", {"A": False, "K": 1}),
        ("if const_expr(A):\n    raise ValueError(0)", "correct", None),
        ("raise ValueError(0)", "undefined", None),
        ("import os\nos.kill(os.getpid(), 9)", "rejected", None),
    ],
)
def test_verdict(judge, body, outcome, setting):
    verdict = judge.run(kernel(body))
    assert (verdict.outcome, verdict.setting) == (outcome, setting), verdict


def test_both_sides_are_asked(judge):
    assert compare(kernel(SUM), judge).kind == "silent"
    assert compare(kernel(LOST), judge).kind == "wrong, reported"
    assert compare(kernel("if n > 0:\n    return"), judge).kind == "predicted"
    assert compare(kernel("import os\nos.listdir(n)"), judge).kind == "missed"


def test_known_verdict_needs_no_compiler(judge, tmp_path, monkeypatch):
    with Judge(tmp_path) as first:
        verdict = first.trace(kernel("int(n)"))
    monkeypatch.delattr("subprocess.Popen")
    assert Judge(tmp_path).trace(kernel("int(n)")) == verdict
    assert verdict.outcome == "rejected"


def test_targets_can_be_missed():
    def result(outcome, *severities):
        span = Span("a.py", 1, 1, 1, 1)
        return Result("", Verdict(outcome), tuple(Diagnostic("r", s, "", span) for s in severities))

    good = [result("rejected", "warning")] * 19 + [result("rejected"), result("correct", "warning")]
    assert shortfalls([*good, result("wrong", "error")]) == []
    assert shortfalls([*good, result("correct", "error")]) == ["false error: 1"]
    assert shortfalls([*good, result("rejected")]) == ["under 95% of the rejections are predicted"]


def test_reduction_keeps_only_what_matters():
    text = kernel(f"{SUM}\nif const_expr(A):\n    out[1] = x[0] + int(n)\n{LOST}")
    assert reduce(text, lambda smaller: "int(n)" in smaller) == kernel("out[1] = int(n)")
