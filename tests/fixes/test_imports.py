"""Moving an imported name to another module, or dropping it."""

import pytest

from tests.fixes.edits import fixed


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from a import «x»  # why\n", "from b import y as x  # why\n"),
        ("from a import «x as y»\n", "from b import y\n"),
        ("from a import w, «y»\n", "from a import w\nfrom b import y\n"),
        ("if c: from a import «y», w\n", "if c:\n    from a import w\n    from b import y\n"),
        (
            "from a import (\n    w,  # kept\n    «y»,\n)\n",
            "from a import (\n    w,  # kept\n)\nfrom b import y\n",
        ),
        ("from a import (\n    «y»,  # would be lost\n    w,\n)\n", None),
    ],
)
def test_moved(before, after):
    assert fixed(before, "reimport", "b.y") == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from a import «x»\nz = 1\n", "z = 1\n"),
        ("from a import «x», w, «y»\n", "from a import w\n"),
        ("from a import «x», «y»\n", "from a import y\n"),
        ("def f():\n    from a import «x»\n", "def f():\n    pass\n"),
    ],
)
def test_dropped(before, after):
    assert fixed(before, "reimport") == after
