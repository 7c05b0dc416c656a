"""A message names only the conditions that trigger the fault, and a label fits its line."""

from textwrap import dedent, indent

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.source.files import Sources

HEADER = """\
import cutlass.cute as cute
from cutlass import Constexpr, const_expr

@cute.kernel
def kernel(x: cute.Tensor, scale, mode: Constexpr[str]):
"""


def only_finding(tmp_path, body):
    (path := tmp_path / "kernel.py").write_text(HEADER + indent(dedent(body).lstrip(), "    "))
    (found,) = Analyzer(Sources()).analyse(str(path), Options()).diagnostics
    return found


def test_a_test_that_follows_from_another_is_left_out(tmp_path):
    body = """
        if const_expr(mode == "rows"):
            bias = x[1]
        elif const_expr(mode == "bits"):
            x[0] = 1.0
        else:
            bias = x[2]
        x[0] = bias
    """
    assert only_finding(tmp_path, body).message == "`bias` is not bound when `mode` is `'bits'`"


def test_none_is_named_once(tmp_path):
    body = """
        if scale is not None:
            x[0] = x[0] * cute.Float32(scale)
    """
    assert only_finding(tmp_path, body).message.count("is None") == 1


def test_the_line_that_starts_a_variable_as_none(tmp_path):
    body = """
        total = None
        if const_expr(mode == "sum"):
            total = x[0] + x[1]
        for i in range(cute.arch.thread_idx()[0]):
            total = x[i]
    """
    labels = only_finding(tmp_path, body).labels
    assert [span.line for span, text in labels if text == "starts as None"] == [6]
