import sys
from textwrap import indent

import pytest

from kcheck.source.files import MAX_SOURCE_BYTES
from kcheck.source.parsing import MAX_DEPTH
from tests.cli.samples import CLEAN, EARLY_EXIT, RECEIVER, REGION_LOCAL, notebook, spawn

SOURCE = "# first\n# second\n" + REGION_LOCAL.replace("x[tidx] = value", '"éß"; x[tidx] = value')


def places(project, *arguments):
    keys = ("cell", "line", "column", "rule")
    return [tuple(one[key] for key in keys) for one in project.report(*arguments)["diagnostics"]]


@pytest.mark.parametrize(
    "saved",
    [
        SOURCE,
        "\ufeff" + SOURCE,
        SOURCE.replace("\n", "\r\n"),
        SOURCE.replace("\n", "\r"),
        SOURCE.rstrip("\n"),
        SOURCE.replace("\n\n\n", "\n\f\n\f\n"),
        SOURCE.replace("first", "a\u2028b\x85c\x1cd\ve"),
        SOURCE.replace("éß", "核🙂"),
        SOURCE.replace("éß", r"\d"),
        SOURCE.replace("first", "größe -*- coding: latin-1 -*-").encode("latin-1"),
        SOURCE.replace("second", "coding=cp1252").replace("\n", "\r").encode("cp1252"),
        SOURCE.replace("first", "coding: shift_jis").replace("éß", "核心").encode("shift_jis"),
    ],
    ids=range(12),
)
@pytest.mark.filterwarnings("error")
def test_same_finding_however_it_is_saved(project, saved):
    project.write({"a.py": saved})
    assert places(project) == [(None, 11, 21, "region-local-name")]
    assert "x[tidx] = value" in project.check().stdout


def test_tab_is_one_column(project):
    project.write({"a.py": SOURCE.replace("    ", "\t")})
    assert places(project) == [(None, 11, 18, "region-local-name")]


@pytest.mark.parametrize(
    ("saved", "line", "message"),
    [
        (SOURCE.encode("latin-1"), 11, "byte 0xe9 is not valid utf-8"),
        (SOURCE.encode("utf-16"), 1, "Python cannot read UTF-16"),
        (SOURCE.replace("first", "coding: klingon"), 1, "bad coding declaration"),
        (SOURCE.replace("first", "coding: hex"), 1, "bad coding declaration"),
        (SOURCE.replace("second", "\0"), 2, "null bytes"),
    ],
    ids=range(5),
)
def test_file_that_python_cannot_read(project, saved, line, message):
    project.write({"a.py": saved})
    (found,) = project.report("a.py")["diagnostics"]
    assert (found["rule"], found["line"]) == ("syntax-error", line)
    assert message in found["message"]
    assert project.check("a.py").exit_code == 1


@pytest.mark.parametrize(
    ("code", "version"),
    [
        ("try: pass\nexcept* OSError: pass", (3, 11)),
        ("type Shape = tuple[int, ...]", (3, 12)),
        ("def first[T](x: T): pass", (3, 12)),
        ('x = f"{d["key"]}"', (3, 12)),
        ('x = t"{y}"', (3, 14)),
    ],
)
def test_newer_syntax_is_called_that(project, code, version):
    project.write({"a.py": f"{CLEAN}{code}\n"})
    messages = [one["message"] for one in project.report()["diagnostics"]]
    if sys.version_info >= version:
        assert messages == []
    else:
        assert "needs Python {}.{} or newer".format(*version) in messages[0]


def test_plain_mistake_is_not_blamed_on_the_version(project):
    project.write({"a.py": f'{CLEAN}print(f"{{x}}" "t" 3)\n'})
    assert "needs Python" not in project.report()["diagnostics"][0]["message"]


def test_notebook_is_checked_by_cell(project):
    imports, kernel = EARLY_EXIT.split("\n\n\n")
    cells = ["# Title\nIt's (", "!pip install it's \\\n  (more\n%env A=1", imports, "%%bash\nfi ("]
    cells += ["pip install a>=1\nfiles = !ls\ncute.jit?\nif files:\n    %time f()\nawait g()"]
    cells += ['x = (7\n% 2)\ntext = """\n%not a magic"""', f"%%time\n{kernel}"]
    project.write({"a.ipynb": notebook(*cells)})
    assert places(project) == [(7, 6, 9, "early-exit")]
    shown = project.check().stdout
    assert "a.ipynb:cell 7:6:9" in shown
    assert "return" in shown


@pytest.mark.parametrize(
    "cell",
    [
        "%%time\n%%bash\nnvcc a.cu -o a",
        "%%capture\n\n  x = 1",
        "%%!\nnvcc a.cu",
        "%%bash?",
        "  x = 1\n  y = 2",
        "rm -rf build",
        "ls *.cu",
        "env CUTE_DSL_ARCH=sm_90a",
        "timeit f(1)",
        "pip install x --index-url=https://example.invalid",
        "x[0]?",
        "d['a=b'] = !ls",
        "a, *b = %sx ls",
        ",print a b",
        "/print 1",
        ">>> if x:\n...     y = 1",
        "In [1]: if x:\n   ...:     y = 1",
        'text = """why?\n"""',
        "time if a else (\nb)",
        "run = (  # why?\n1)",
    ],
)
def test_cell_that_ipython_runs_is_no_syntax_error(project, cell):
    project.write({"a.ipynb": notebook(cell, EARLY_EXIT)})
    assert places(project) == [(2, 8, 9, "early-exit")]


@pytest.mark.parametrize("margin", ["  ", ">>> "])
def test_cell_with_a_margin_is_checked_and_fixed_in_place(project, margin):
    project.write({"a.ipynb": notebook(indent(EARLY_EXIT, margin))})
    assert places(project) == [(1, 8, 9 + len(margin), "early-exit")]
    project.write({"a.ipynb": notebook(indent(RECEIVER, margin)), "b.py": RECEIVER})
    assert project.check("--fix").exit_code == 0
    assert project.read("a.ipynb") == notebook(indent(project.read("b.py"), margin))


@pytest.mark.parametrize("flag", ["--fix", "--add-ignore"])
def test_broken_cell_leaves_the_others_fixable(project, flag):
    project.write({"a.ipynb": notebook("def f(:", RECEIVER, "x = = 1"), "b.py": RECEIVER})
    project.check(flag)
    assert project.read("b.py") != RECEIVER
    assert project.read("a.ipynb") == notebook("def f(:", project.read("b.py"), "x = = 1")


def test_notebook_suffix_in_capitals(project):
    project.write({"A.IPYNB": notebook(EARLY_EXIT)})
    assert places(project) == places(project, "A.IPYNB") == [(1, 8, 9, "early-exit")]


def test_broken_cell_leaves_the_others_checked(project):
    project.write({"a.ipynb": notebook("x = 1\ny = = 2", EARLY_EXIT)})
    assert places(project) == [(1, 2, 5, "syntax-error"), (2, 8, 9, "early-exit")]


def test_suppression_stays_in_its_cell(project):
    project.write({"a.ipynb": notebook("x = 1", EARLY_EXIT)})
    project.check("--add-ignore")
    suppressed = EARLY_EXIT.replace("return", "return  # kcheck: ignore[early-exit]")
    assert project.read("a.ipynb") == notebook("x = 1", suppressed)
    project.write({"a.ipynb": notebook("x = 1", suppressed, EARLY_EXIT.replace("def k", "def j"))})
    assert places(project) == [(3, 8, 9, "early-exit")]


def test_notebook_in_another_language_is_not_python(project):
    project.write({"a.ipynb": notebook("cutlass <- function(", language="R")})
    assert places(project, "a.ipynb") == []


@pytest.mark.parametrize(
    "text", ['{"cells": [', "[]", '{"cells": [1]}', "[" * 100_000], ids=range(4)
)
def test_malformed_notebook(project, text):
    project.write({"a.ipynb": text})
    assert [rule for _, _, rule in project.found("a.ipynb")] == ["syntax-error"]
    assert "a.ipynb:1:" in project.check("a.ipynb").stdout


def chain(arms):
    return "    if tidx == 0:\n        x[0] = 0.0\n" + "".join(
        f"    elif tidx == {arm}:\n        x[0] = 1.0\n" for arm in range(1, arms)
    )


def total(terms):
    return "    x[0] = " + " + ".join(["x[1]"] * terms) + "\n"


def rules_from_a_process(project, tail):
    """An overflow of the C stack would take the test run with it."""
    project.write({"a.py": EARLY_EXIT + tail})
    done = spawn("check", "--statistics", timeout=120)
    assert (done.returncode, done.stderr) == (1, "")
    return [line.split()[2] for line in done.stdout.splitlines()]


@pytest.mark.parametrize("tail", [chain(500), total(2_000), total(MAX_DEPTH - 10)], ids=range(3))
def test_long_code_within_the_limit(project, tail):
    assert rules_from_a_process(project, tail) == ["early-exit"]


@pytest.mark.parametrize(
    "tail",
    [total(MAX_DEPTH + 10), total(300_000), chain(20_000), "#" * MAX_SOURCE_BYTES],
    ids=range(4),
)
def test_code_past_a_limit(project, tail):
    assert rules_from_a_process(project, tail) == ["limit-exceeded"]


def test_import_cycle_and_recursion(project):
    def module(name, other):
        body = f"    if x[0] > 0:\n        {other}(x)\n        {name}(x)\n"
        return (
            f"from {other} import *\nimport cutlass.cute as cute\n@cute.jit\ndef {name}(x):\n{body}"
        )

    kernel = "from ping import ping\n" + EARLY_EXIT + "    ping(x)\n"
    project.write({"ping.py": module("ping", "pong"), "pong.py": module("pong", "ping")})
    project.write({"a.py": kernel})
    assert project.found("--select", "early-exit") == [("a.py", 9, "early-exit")]
