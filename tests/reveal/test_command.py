"""`kcheck reveal`."""

import json
import re
import subprocess
import sys

import pytest

KERNEL = """\
@cute.kernel
def kernel(n: Int32):
    first = True
    for i in range(n):
        first = False
    größe = first
"""


def test_the_listing(project):
    project.write("k.py", KERNEL)
    assert project.reveal("k.py").stdout.splitlines() == [
        "k.py:4 in kernel",
        " 4 | @cute.kernel",
        " 5 | def kernel(n: Int32):",
        "   : ^ `n`: runtime Int32; a runtime parameter of a kernel",
        " 6 |     first = True",
        "   :     ^ `first`: static bool = True; a Python value",
        " 7 |     for i in range(n):",
        "   :     ^ `for`: runtime region; a loop over `range` is traced once "
        "and runs on the device",
        "   :       - carries `first` as runtime Boolean; `first` (line 8): assigned in the region",
        "   :       - binds but does not carry `i`",
        "   :     ^ `i`: runtime Int32; this loop runs on the device, so its index "
        "is a runtime value",
        " 8 |         first = False",
        "   :         ^ `first`: static bool = False; a Python value",
        " 9 |     größe = first",
        "   :     ^ `first`: runtime Boolean; `first` (line 8): assigned here, so the region "
        "carries it as a runtime value",
        "   :     ^ `größe`: runtime Boolean; `first` (line 8): assigned here, so the region "
        "carries it as a runtime value",
    ]


@pytest.mark.parametrize("place", ["k.py:9", "k.py:9:13"])
def test_one_line_has_the_whole_history(project, place):
    project.write("k.py", KERNEL)
    output = project.reveal(place).stdout
    assert output.startswith("k.py:9 in kernel\n 9 |     größe = first\n")
    assert "`for i in range(n)` (line 7): this `for` is a runtime region" in output
    assert "first = True" not in output


def test_colour_marks_each_name_by_its_stage(project, monkeypatch):
    project.write("k.py", KERNEL)
    monkeypatch.setenv("FORCE_COLOR", "1")
    output = project.reveal("k.py").stdout
    assert "\x1b[32mfirst\x1b[0m = True" in output
    assert "\x1b[35mgröße\x1b[0m = \x1b[35mfirst\x1b[0m" in output


def test_source_cannot_steer_the_terminal(project):
    project.write("k.py", KERNEL.replace("= True", "= '\x1b[2J'  # \x1b[2J"))
    output = project.reveal("k.py").stdout
    assert "\x1b" not in output and "\\x1b[2J" in output


def test_code_that_is_not_traced(project):
    project.write("k.py", KERNEL)
    project.write("plain.py", "x = 1\n")
    assert "this line is not traced" in project.reveal("k.py:1").stdout
    assert "no variable on this line" in project.reveal("k.py:4").stdout
    assert "nothing in this file is traced" in project.reveal("plain.py").stdout


def test_a_notebook(project):
    sources = ["import cutlass.cute as cute\nfrom cutlass import Int32\n", KERNEL]
    cells = [{"cell_type": "code", "metadata": {}, "source": source} for source in sources]
    project.write("k.ipynb", json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}), "")
    output = project.reveal("k.ipynb").stdout
    assert output.startswith("k.ipynb:cell 2:1 in kernel\n")
    assert re.search(r"3 \|     first = True\n.*`first`: static bool", output)
    assert "shown whole" in project.reveal("k.ipynb:3").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.py:3"], "gone.py: no such file"),
        (["."], "is a folder"),
        (["k.py:0"], "has no line 0"),
        (["k.py:10"], "has no line 10"),
        (["broken.py"], "broken.py:4: "),
        (["k.py", "--target", "cutest==1"], "cutest"),
    ],
)
def test_bad_input(project, arguments, message):
    project.write("k.py", KERNEL)
    project.write("broken.py", "def (\n")
    result = project.reveal(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr and "Traceback" not in result.stderr


def test_check_loads_none_of_it(project):
    project.write("k.py", KERNEL)
    command = [sys.executable, "-X", "importtime", "-m", "kcheck", "check", "k.py"]
    imported = subprocess.run(command, capture_output=True, text=True).stderr
    assert "kcheck.engine" in imported
    assert not re.search(r"kcheck\.(reveal|server)|pygls", imported)
