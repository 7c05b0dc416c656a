"""One run for a range of releases must report what a run for each of them does."""

import pytest

from kcheck.analysis import analyzer
from kcheck.dialects.cute.capabilities import RELEASES
from kcheck.options import Options
from kcheck.releases import Target, ranges
from kcheck.source.files import Sources

HEAD = """\
import typing
import quack
import cutlass
import cutlass.cute as cute
from cutlass import Constexpr, Float32, Int32, Int64, const_expr
class Pair(typing.NamedTuple):
    a: Int32
    def first(self):
        return self.a
@cute.kernel
def k(x: cute.Tensor, flag: Constexpr[bool]):
    i, _, _ = cute.arch.thread_idx()
"""
BODIES = {
    "a refusal": "x[0] = Float32(abs(i))",
    "two refusals": "for j in range(Int64(i)):\n    x[j] = Float32(abs(i))",
    "a refusal under a flag": "if const_expr(flag):\n    x[0] = Float32(abs(i))",
    "a signature": "cutlass.utils.get_smem_capacity_in_bytes()",
    "an obstacle": "p = Pair(i)\nif i < 4:\n    x[0] = Float32(p.first())",
    "a folded and": (
        "b = x if const_expr(flag) else None\nif const_expr(flag) and i < 4:\n    x[0] = b[0]"
    ),
    "a folded or": "if const_expr(flag) or i < 4:\n    v = x[1]\n    x[0] = v",
    "a folded else": (
        "if const_expr(flag) and i < 4:\n    x[0] = 1.0\nelse:\n    v = x[1]\n"
        "if const_expr(not flag):\n    x[2] = v"
    ),
    "a name from the other arm": (
        "if const_expr(flag):\n    v = x[0]\nelse:\n    if i < 4:\n        v = x[1]"
    ),
}


def faults(body, releases):
    code = HEAD + "".join(f"    {line}\n" for line in body.splitlines())
    options = Options((Target("cute", releases),))
    found = analyzer.Analyzer(Sources({"/p/a.py": code})).analyse("/p/a.py", options).diagnostics
    return {(d.rule, d.span): d for d in found if d.severity != "note"}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_a_range_names_the_releases_that_have_each_fault(body, monkeypatch):
    having = {}
    for release in RELEASES:
        for key in faults(body, (release,)):
            having.setdefault(key, set()).add(release)
    assert any(releases != set(RELEASES) for releases in having.values())

    runs = []
    run_driver = analyzer.run_driver
    monkeypatch.setattr(
        analyzer, "run_driver", lambda d, *rest: runs.append(d.package) or run_driver(d, *rest)
    )
    found = faults(body, RELEASES)
    assert found.keys() == having.keys()
    for key, releases in having.items():
        expected = [f"only on cute {ranges(RELEASES, releases)}"] * (len(releases) < len(RELEASES))
        assert [note for note in found[key].notes if note.startswith("only on")] == expected
    assert runs.count("cutlass") == 1
