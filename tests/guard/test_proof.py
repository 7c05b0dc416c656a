"""A text is proved against live code whatever else is in the file, and only if it is that code."""

import ast
import subprocess
import sys
import types
import warnings

import pytest

from kcheck.guard import proof
from kcheck.guard.codemap import walk
from kcheck.guard.text import Text
from tests.guard.lab import environment

SOURCE = '''\
import math
from os import path as where

if math:
    def conditional(x):
        return math.floor(x) + 7

class Outer:
    class Inner:
        @staticmethod
        def method(self, *, __private=1):
            """A docstring.

With a line at the margin."""
            return super().method(self.__hidden, where.join("a"), 7)

def factory(n):
    def closure(x):
        nonlocal n
        n += 7
        class Local:
            size = [x.get(i) for i in (float("nan"), 1e999 - 1e999) if i in {1, "a"}]
        return closure, Local, lambda: x
    return closure

async def last(x):
    try:
        await x.run(7)
    except OSError:
        pass
'''
NAMES = {
    "conditional": "conditional",
    "method": "Outer.Inner.method",
    "closure": "factory.<locals>.closure",
    "last": "last",
}


def proved(imported, present, name, loader=None):
    module = imported if isinstance(imported, types.CodeType) else compile(imported, "m.py", "exec")
    (code,) = (each for each in walk(module) if each.co_name == name)
    text = Text("m.py", present.encode())
    block = proof.block_at(text, code.co_firstlineno)
    return proof.proves(text, block, code, NAMES.get(name, name), loader)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("future", ["", "from __future__ import annotations\n"])
def test_the_rest_of_the_file_does_not_matter(name, future):
    source = future + SOURCE
    assert proved(source, source, name)
    rest_changed = source.replace("import math", "math = 1").replace("from os", "import x; from")
    assert proved(source, rest_changed + "pass\n) broken\n", name)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("other", ["8", "7.0", "'7'", "-7", "seven"])
def test_a_changed_constant_is_caught(name, other):
    assert not proved(SOURCE, SOURCE.replace("7", other), name)


@pytest.mark.parametrize(("old", "new"), [("0.0", "-0.0"), ("1", "True"), ("(1, 2)", "(1, 2.0)")])
def test_constants_that_compare_equal_are_told_apart(old, new):
    assert not proved(f"def f():\n    return {old}\n", f"def f():\n    return {new}\n", "f")


def test_another_name_or_place_is_caught():
    assert not proved(SOURCE, SOURCE.replace("def last", "def next"), "last")
    assert not proved(SOURCE, "\n" + SOURCE, "last")


def test_a_lambda():
    source = "table = {\n    'a': lambda x: x + 7,\n}\n"
    assert proved(source, source, "<lambda>")
    assert not proved(source, source.replace("7", "8"), "<lambda>")


def test_a_loader_that_instruments():
    class Loader:
        def source_to_code(self, data, path):
            tree = ast.parse(data)
            tree.body[0].body.insert(0, ast.Expr(ast.Name("probe", ast.Load())))
            return compile(ast.fix_missing_locations(tree), path, "exec")

    source = "def f():\n    return 7\n"
    module = Loader().source_to_code(source, "m.py")
    assert proved(module, source, "f", Loader())
    assert not proved(module, source.replace("7", "8"), "f", Loader())


def test_a_return_that_adds_no_instruction_is_caught():
    source = "def f(x):\n    if x:\n        x()\n"
    assert not proved(source, source + "        return\n", "f")


@pytest.mark.parametrize("flag", ["-O", "-OO", "-Xno_debug_ranges"])
def test_interpreter_flags_raise_no_alarm(flag, tmp_path):
    """The second run reads the first one's `.pyc`, unless the flag gives it another name."""
    (tmp_path / "kern.py").write_text('def f(x):\n    "Doc."\n    assert x\n    return x.y(7)\n')
    program = "import kern, kcheck.guard.reads as reads; exit(not reads.origin_of(kern.f).text)"
    for flags in ([flag], []):
        env = environment(PYTHONDONTWRITEBYTECODE="")
        subprocess.run([sys.executable, *flags, "-c", program], cwd=tmp_path, env=env, check=True)


def test_a_syntax_warning_is_not_repeated():
    source = 'def f(x):\n    return x is 1, "\\d"\n'
    with pytest.warns(Warning):
        module = compile(source, "m.py", "exec")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert proved(module, source, "f")
