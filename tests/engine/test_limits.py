"""Work is bounded for each entry point, and every give-up is reported."""

from textwrap import dedent, indent

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.diagnostics.model import GAVE_UP
from kcheck.limits import Limits
from kcheck.options import Options
from kcheck.source.files import Sources

HEAD = """\
import cutlass.cute as cute
from cutlass import Constexpr, range_constexpr

WEIGHTS = (1.0, 2.0, 3.0)
"""
ALWAYS_SUMMARISE = Limits(exact_statements=0, cheap_call=0, long_call=0)


def analyse(definitions, body, limits):
    text = f"{HEAD}{dedent(definitions)}\n@cute.kernel\ndef kernel(x: cute.Tensor):\n"
    text += indent(dedent(body), "    ")
    found = Analyzer(Sources({"/a.py": text})).analyse("/a.py", Options(limits=limits)).diagnostics
    lines = text.split("\n")
    faults = [d.rule for d in found if d.rule != GAVE_UP]
    return faults, [(lines[d.line - 1].strip(), d.message) for d in found if d.rule == GAVE_UP]


CALLS = {
    "an argument": (
        "def pick(x, i):\n    x[0] = WEIGHTS[i]",
        "pick(x, 0)\npick(x, 1)\npick(x, {})",
    ),
    "an item of a tuple": (
        "def pick(x, at):\n    x[0] = WEIGHTS[at[1]]",
        "pick(x, (0, 0))\npick(x, (0, {}))",
    ),
    "a field": (
        """
        class Picker:
            def __init__(self, i):
                self.i = i
            def pick(self, x):
                x[0] = WEIGHTS[self.i]
        """,
        "Picker(0).pick(x)\nPicker({}).pick(x)",
    ),
    "a field of a field, read by a call that was itself summarised": (
        """
        from dataclasses import dataclass
        @dataclass
        class Box:
            held: object
        def inner(x, box):
            x[0] = WEIGHTS[box.held]
        def outer(x, box):
            inner(x, box.held)
        """,
        "inner(x, Box(0))\nouter(x, Box(Box(0)))\nouter(x, Box(Box({})))",
    ),
    "a captured variable": (
        """
        def picker(i):
            def pick(x):
                x[0] = WEIGHTS[i]
            return pick
        """,
        "picker(0)(x)\npicker({})(x)",
    ),
    "an argument that partial holds": (
        """
        from functools import partial
        def pick(i, x):
            x[0] = WEIGHTS[i]
        def apply(function, x):
            function(x)
        """,
        "apply(partial(pick, 0), x)\napply(partial(pick, {}), x)",
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_no_summary_answers_a_call_with_another_constant(name):
    definitions, body = CALLS[name]
    assert analyse(definitions, body.format(3), ALWAYS_SUMMARISE)[0] == ["wrong-type-used"]
    assert analyse(definitions, body.format(2), ALWAYS_SUMMARISE)[0] == []


def test_a_field_that_was_not_read_is_no_part_of_the_key():
    definitions = """
        class Picker:
            def __init__(self, unread):
                self.i, self.unread = 0, unread
            def pick(self, x):
                x[0] = WEIGHTS[self.i]
    """
    _, give_ups = analyse(definitions, "Picker(0).pick(x)\nPicker(1).pick(x)", ALWAYS_SUMMARISE)
    assert [line for line, _ in give_ups] == ["Picker(1).pick(x)"]


BAD_HELPER = "def helper(x):\n    x[0] = 0.0\n    x[1] = WEIGHTS[3]"
LOOP = "for i in range_constexpr(4):\n    x[i] = WEIGHTS[i]"


@pytest.mark.parametrize(
    ("definitions", "body", "limits", "said"),
    [
        (BAD_HELPER, "helper(x)", Limits(traced_statements=2), "used up its statements"),
        (BAD_HELPER, "helper(x)", Limits(call_depth=0), "nested too deeply"),
        ("", LOOP, Limits(unrolled_passes=3), "for any pass"),
        ("", LOOP, Limits(unrolled_range=3), "for any pass"),
        ("", LOOP, Limits(listed_items=3), "too many items"),
    ],
)
def test_a_fault_that_a_limit_hides_leaves_a_note(definitions, body, limits, said):
    assert analyse(definitions, body, Limits()) == (["wrong-type-used"], [])
    faults, [(line, message)] = analyse(definitions, body, limits)
    assert (faults, line) == ([], body.split("\n")[0])
    assert said in message


def test_docstrings_use_up_nothing():
    documented = BAD_HELPER.replace(":\n", ':\n    """One."""\n    "Two."\n')
    assert analyse(documented, "helper(x)", Limits(traced_statements=3)) == (
        ["wrong-type-used"],
        [],
    )


def test_each_entry_point_has_its_own_budget():
    other = "@cute.kernel\ndef {}(x: cute.Tensor):\n" + "    x[0] = 0.0\n" * 10
    definitions = f"{BAD_HELPER}\n{other.format('before')}"
    body = "helper(x)\n"
    assert analyse(definitions, body, Limits(traced_statements=3)) == (["wrong-type-used"], [])


def test_the_clauses_of_a_comprehension_do_not_multiply_without_end():
    clauses = " ".join(f"for {name} in range(16)" for name in "abcdefgh")
    faults, give_ups = analyse("", f"items = [a {clauses}]\nx[0] = items[2**20]", Limits())
    assert faults == []
    assert "too many items" in give_ups[0][1]
