"""The test of a file's text that spares it from being parsed."""

import pytest

from kcheck.source.files import Source
from kcheck.source.skimming import may_assign_attribute


@pytest.mark.parametrize(
    "code",
    [
        "a.size = 1",
        "a.size: int = 1",
        "a.size, b = f()",
        "(\n  b,\n  a.size,\n) = f()",
        "[a . size] = f()",
        "if x: a.size = b.size = 1",
        "for a.size in b: pass",
        "for (\n  a.size,  # in\n  b\n) in c:\n  pass",
        "f([1 for a.size in b])",
        "with f() as a.size:\n  pass",
        "f(a.size, '(')\na.size \\\n = 1",
    ],
)
def test_a_target_is_seen(code: str) -> None:
    assert may_assign_attribute(Source("/a.py", code.encode()), "size")


@pytest.mark.parametrize(
    "code",
    [
        "f(a.size, b=1)\nc = 1",
        "f(\n  a.size,\n  b=1,\n)\nc = 1",
        "if a.size:\n  b = 1",
        "for b in a.size:\n  c = 1",
        "b = a.size, c == 1",
        "a.sizes = 1",
        "# a.size = 1",
    ],
)
def test_a_read_is_not(code: str) -> None:
    assert not may_assign_attribute(Source("/a.py", code.encode()), "size")
