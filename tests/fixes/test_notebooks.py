import json

import pytest

from kcheck.fixes import add_ignores, apply_fixes, encode, in_text
from kcheck.source.files import Source
from tests.fixes.edits import WRAP, fix, marked


def notebook(cells, split=True, **layout):
    code = [
        {
            "cell_type": "code",
            "outputs": [{"source": "é ]", "n": 1e100}],
            "source": cell.splitlines(keepends=True) if split else cell,
        }
        for cell in cells
    ]
    document = {"cells": [{"cell_type": "markdown", "source": []}, *code], "nbformat": 4}
    return json.dumps(document, **layout).encode()


def after_fixes(cells, action, code, **layout):
    texts, spans = zip(*map(marked, cells), strict=True)
    source = Source("/k.ipynb", notebook(texts, **layout))
    fixes = [
        in_text(source, fix((action, span._replace(cell=number), code)))
        for number, in_cell in enumerate(spans, 2)
        for span in in_cell
    ]
    return encode(source, apply_fixes(source.text, fixes)[0])


@pytest.mark.parametrize(
    "layout",
    [
        {"indent": 1, "ensure_ascii": False},
        {"indent": "\t"},
        {"separators": (",", ":")},
        {"split": False},
    ],
)
def test_magics_and_the_layout_are_kept(layout):
    cells = ["%pip install x\n", "%%bash\nls", "%%time\nx = !ls\nif «é»:\n    !ls \\\n -l\n", "«b»"]
    expected = [cell.replace("«", "wrap(").replace("»", ")") for cell in cells]
    assert after_fixes(cells, "replace", WRAP, **layout) == notebook(expected, **layout)


@pytest.mark.parametrize(
    ("cells", "action", "code", "expected"),
    [
        (["a", "def «f»(): pass"], "decorate", "jit", ["a", "@jit\ndef f(): pass"]),
        (["a", "@«j»\n@k\ndef f(): pass"], "sink", "", ["a", "@k\n@j\ndef f(): pass"]),
        (["if a:\n  «b»", "c"], "insert-after", "n", ["if a:\n  b\n  n", "c"]),
        (["a", "«b»"], "insert-before", "n", ["a", "n\nb"]),
        (["import a", "«b»"], "replace", "${lib.f}", ["import a\nimport lib", "lib.f"]),
        (["%%time\n«b»"], "replace", "${lib.f}", ["%%time\nimport lib\nlib.f"]),
        (["x = «a»", "y = «b»"], "replace", WRAP, ["x = wrap(a)", "y = wrap(b)"]),
        (["if a: «b»", "«c»; d"], "insert-after", "n", ["if a:\n    b\n    n", "c\nn\nd"]),
    ],
)
def test_new_lines_go_to_the_right_cell(cells, action, code, expected):
    assert after_fixes(cells, action, code, indent=1) == notebook(expected, indent=1)


def test_ignores_go_on_python_lines_and_not_on_magics():
    source = Source("/k.ipynb", notebook(["a", "x = !ls\nb"]))
    text = add_ignores(source.text, {line: ["r"] for line in (1, 2, 3)})
    comment = "  # kcheck: ignore[r]"
    assert encode(source, text) == notebook([f"a{comment}", f"x = !ls\nb{comment}"])
