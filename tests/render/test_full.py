from textwrap import dedent

import pytest

from kcheck.diagnostics.model import Fix, Summary
from kcheck.diagnostics.render import plain
from tests.render.reports import at, finding, lines_of, output


def drawn(text, span, *labels):
    """The rows below the headline and the address."""
    return plain([finding(span, labels=labels)], lines_of(text)).split("\n")[2:]


def test_a_whole_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.py").write_text(
        "\n" * 8 + "    for i in range(n):\n        scale(i, first)\n        first = False\n"
    )
    (tmp_path / "lib.py").write_bytes(b"\xef\xbb\xbfif const_expr(causal):\r\n")
    found = finding(
        at(10, 18, 10, 23),
        "passed here",
        [
            (at(9, 14, 9, 22), "on the device"),
            (at(11, 9, 11, 14), "reassigned"),
            (at(1, 15, 1, 21, "lib.py"), "needed here"),
            (at(3, 1, 3, 2, "gone.py"), "called here"),
        ],
        notes=("it changed:\n-old\n+new\n",),
        code="E_PHASE",
        help="peel the loop",
        fix=Fix("unroll", (), safe=False),
    )
    assert plain([found]) == dedent("""\
        error[some-rule]: it is wrong
          --> k.py:10:18
         9 |     for i in range(n):
           |              -------- on the device
        10 |         scale(i, first)
           |                  ^^^^^ passed here
        11 |         first = False
           |         ----- reassigned
          ::: lib.py:1:15
         1 | if const_expr(causal):
           |               ------ needed here
          ::: gone.py:3:1: called here
           = note: it changed:
           |       -old
           |       +new
           = note: the compiler reports this as `E_PHASE`
           = help: peel the loop
           = fix: unroll (`--fix --unsafe-fixes`)""")


def test_several_labels_on_a_line():
    labels = (at(1, 1, 1, 2), "first"), (at(1, 12, 1, 15), "last")
    assert drawn("x = load(a,bcd)", at(1, 5, 1, 9), *labels) == [
        "1 | x = load(a,bcd)",
        "  | -   ^^^^   --- last",
        "  | |   |",
        "  | |   here",
        "  | first",
    ]


def test_a_label_inside_another():
    assert drawn("fa.load(x)", at(1, 1, 1, 11), (at(1, 1, 1, 3), "receiver")) == [
        "1 | fa.load(x)",
        "  | --^^^^^^^^ here",
        "  | |",
        "  | receiver",
    ]


def test_two_labels_for_one_span():
    assert drawn("x = ab", at(1, 5, 1, 7), (at(1, 5, 1, 7), "also")) == [
        "1 | x = ab",
        "  |     ^^ here",
        "  |     |",
        "  |     also",
    ]


def test_gaps_between_labels():
    labels = (at(3, 1, 3, 2), "near"), (at(6, 1, 6, 2), "further"), (at(90, 1, 90, 2), "far")
    assert drawn("x\n" * 90, at(1, 1, 1, 2), *labels) == [
        " 1 | x",
        "   | ^ here",
        " 2 | x",
        " 3 | x",
        "   | - near",
        "...",
        " 6 | x",
        "   | - further",
        "  ::: k.py:90:1",
        "90 | x",
        "   | - far",
    ]


def test_spans_of_many_lines():
    text = "if c:\n  y = f(\n" + "    a,\n" * 5 + "  ) + 1"
    assert drawn(text, at(2, 7, 8, 4), (at(1, 1, 8, 8), "a block")) == [
        "1 | if c:",
        "  | ----- a block",
        "2 |   y = f(",
        "  |       ^^",
        "3 |     a,",
        "  |     ^^",
        "...",
        "8 |   ) + 1",
        "  |   ^ here",
    ]


@pytest.mark.parametrize(
    ("before", "shown", "cells"),
    [
        ("\t\t", "        ", 8),
        ("漢字=", "漢字=", 5),
        ("e\u0301=", "e\u0301=", 2),
        ("\f ", " ", 1),
        ("'\x1b[2J\u202e'", r"'\x1b[2J\u202e'", 15),
    ],
)
def test_the_underline_is_below_its_text(before, shown, cells):
    span = at(1, len(before) + 1, 1, len(before) + 3)
    assert drawn(f"{before}a字", span) == [f"1 | {shown}a字", f"  | {' ' * cells}^^^ here"]


def test_a_long_line_is_cut_around_its_labels():
    text = "a" * 5000 + "ONE" + "b" * 5000 + "TWO" + "c" * 5000
    code, underline, *_ = drawn(text, at(1, 5001, 1, 5004), (at(1, 10004, 1, 10007), "there"))
    assert len(code) < 150
    assert (code.index("ONE"), code.index("TWO")) == (
        underline.index("^^^"),
        underline.index("---"),
    )


def test_spans_at_and_past_the_end():
    assert drawn("f(", at(1, 3, 1, 3)) == ["1 | f(", "  |   ^ here"]
    assert drawn("ab", at(1, 2, 9, 99)) == ["1 | ab", "  |  ^ here"]
    assert plain([finding(at(7, 1, 7, 2))], lines_of("")).endswith("--> k.py:7:1: here")


def test_a_notebook_cell_is_named():
    assert " --> k.ipynb:cell 3:1:1\n" in output([finding(at(1, 1, 1, 2, "k.ipynb", 3))], "full")


def test_the_summary():
    targets = "cute==4.9.0 (pinned)", "tilelang==0.1.12 (installed)"
    folders = ("/a",), tuple(f"/{name}" for name in "bcdef")
    summary = Summary(1200, 1, 2, targets, 3, ("/a/k.py",), ("CuTe DSL 4.9.0",), folders)
    found = [
        finding(at(1, 1, 1, 2), severity=severity, fix=Fix("t", (), safe))
        for severity, safe in (("warning", True), ("error", True), ("error", False))
    ]
    assert output(found, "full", "x", summary).split("\n\n")[-1] == dedent("""\
        Found 2 errors and 1 warning in 1,200 files (1 DSL function) for CuTe DSL 4.9.0; \
gave up at 3 places.
        2 functions could not be analysed to the end.
        Gave up in /a/k.py: `--extend-select analysis-limit` shows each place.
        2 fixable with `--fix`, 1 more with `--fix --unsafe-fixes`.
        Targets:
          cute==4.9.0 (pinned) for /a/
          tilelang==0.1.12 (installed) for /b/, /c/, /d/ and 2 more folders
        """)
    assert output([], "full", "", Summary(1, 2)) == "No findings in 1 file (2 DSL functions).\n"
