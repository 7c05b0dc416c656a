import pytest

from kcheck.fixes import add_ignores

NEW = "  # kcheck: ignore[a, b]"


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("x = 1\ny = 2\n", 2, f"x = 1\ny = 2{NEW}\n"),
        ("x = 1 \t", 1, f"x = 1{NEW}"),
        ("x = 1  # noqa\n", 1, f"x = 1  # noqa{NEW}\n"),
        ("f(\n  x,\n)\n", 2, f"f(\n  x,{NEW}\n)\n"),
        ("if x and \\\n  y:\n  z\n", 1, f"if x and \\\n  y:{NEW}\n  z\n"),
        ("f(x, '''\n#\n''',\n  y)\n", 1, f"f(x, '''\n#\n''',{NEW}\n  y)\n"),
        ("f(f'''{\nx\n}''')\n", 2, f"f(f'''{{\nx\n}}'''){NEW}\n"),
        ("s = '# kcheck: ignore[c]'\n", 1, f"s = '# kcheck: ignore[c]'{NEW}\n"),
        ("x  # kcheck: ignore[c, a] why\n", 1, "x  # kcheck: ignore[c, a, b] why\n"),
        ("x  # noqa #kcheck:ignore[c,]\n", 1, "x  # noqa #kcheck:ignore[c, a, b]\n"),
        ("x  # kcheck: ignore[b,a]\n", 1, "x  # kcheck: ignore[b,a]\n"),
        ("x = (\n", 1, "x = (\n"),
        ("x\n", 7, "x\n"),
    ],
)
def test_add_ignores(text, line, expected):
    assert add_ignores(text, {line: ["b", "a"]}) == expected
    assert add_ignores(expected, {line: ["b", "a"]}) == expected


def test_lines_that_share_a_place_share_a_comment():
    assert add_ignores("x = 1 + \\\n  2\n", {1: ["b"], 2: ["a"]}) == f"x = 1 + \\\n  2{NEW}\n"
