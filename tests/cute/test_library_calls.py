"""Calls of the library that look wrong and are not."""

from textwrap import dedent

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.source.files import Sources

HEAD = """
import cutlass.cute as cute
from cutlass import Constexpr
"""


@pytest.fixture
def rules(tmp_path):
    def run(code):
        (path := tmp_path / "main.py").write_text(HEAD + dedent(code))
        outcome = Analyzer(Sources()).analyse(str(path), Options())
        return [d.rule for d in outcome.diagnostics if d.severity != "note"]

    return run


@pytest.mark.parametrize(("shape", "expected"), [((8, 8), ["invalid-operand"]), (((4, 2), 8), [])])
def test_none_in_a_tiler_takes_a_mode_of_two_parts(rules, shape, expected):
    code = f"""
        @cute.jit
        def main():
            cute.zipped_divide(cute.make_layout({shape}), (None, 2))
    """
    assert rules(code) == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [("pass", ["call-mismatch"]), ("object.__setattr__(made, '__class__', Own)", [])],
)
def test_a_library_object_may_be_given_another_class(rules, change, expected):
    code = f"""
        from cutlass.pipeline import PipelineTmaAsync

        class Own(PipelineTmaAsync):
            def producer_acquire(self, state, token, is_leader): ...

        @cute.kernel
        def main(options: Constexpr, state):
            made = PipelineTmaAsync.create(**options)
            {change}
            made.producer_acquire(state, None, True)
    """
    assert rules(code) == expected
