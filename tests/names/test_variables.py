import pytest


def test_the_nearest_name_is_suggested(check):
    assert check("def f(scale): return scael") == [("error", "scael", "scale")]


def test_a_field_is_suggested(check):
    code = """
        class A:
            def __init__(self): self.factor = 1
            def f(self, on):
                if on: return factor + factor
    """
    assert check(code) == [("warning", "factor", "self.factor")]


def test_a_class_body_is_not_visible_in_its_methods(check):
    assert check("class A:\n n = 1\n def f(self): return n") == [("error", "n", "self.n")]


def test_an_evaluated_annotation_counts(check):
    assert check("def f(x: Sparse = None): pass") == [("error", "Sparse")]


def test_a_flag_that_is_always_off_makes_a_note(check):
    assert check("DEBUG = False\ndef f():\n if DEBUG: trace()") == [("note", "trace")]


def test_other_uses_of_the_namespace_hide_nothing(check):
    code = "N = globals().get('N', 1)\nglobals()['M'] = 2\ndef f(): return M + width"
    assert check(code) == [("error", "width")]


def test_a_star_import_from_the_project_is_read(check):
    code = "from .consts import *\ndef f(): return WIDTH + depth"
    assert check(code, consts="WIDTH = 1") == [("error", "depth")]


@pytest.mark.parametrize(
    "code",
    [
        "globals().update(N=1)\ndef f(): return N",
        "def fill(k): globals()[k] = 1\ndef f(): return N",
        "import sys\nsetattr(sys.modules[__name__], 'N', 1)\ndef f(): return N",
        "exec('N = 1')\ndef f(): return N",
        "def set_up():\n global N\n N = 1\ndef f(): return N",
        "N: int\ndef f(): return N",
        "from math import *\ndef f(): return tau",
        "try: N\nexcept NameError: pass\ndef f(): return N",
        "def f():\n x: Gone = 1",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING: Gone",
        "def f(xs): return [y for x in xs if (y := x)], __file__",
    ],
)
def test_silent(check, code):
    assert check(code) == []


@pytest.mark.parametrize(
    "loader",
    [
        "from . import main\nmain.WIDTH = 1",
        "from . import main\ndef fill(values): vars(main).update(values)",
        "def load(values): exec(open('main.py').read(), values)",
        "text = open('pkg/main.py').read().replace('WIDTH', '1')",
    ],
)
def test_a_template_that_another_module_fills(check, loader):
    assert check("def f(): return WIDTH", loader=loader) == []


def test_a_docstring_fills_nothing(check):
    loader = '"""Gives WIDTH to main.py"""\nfrom . import main'
    assert check("def f(): return WIDTH", loader=loader) == [("error", "WIDTH")]


def test_a_name_given_twice(check):
    assert check("def f(a, b, *, a): f(b=1, b=2)") == [("error", "a"), ("error", "b")]


MANY = "def f(): return " + ", ".join(f"size_{letter * 4}" for letter in "abcdefgh")


def test_a_module_that_lacks_many_names_and_is_never_imported(check):
    assert check(MANY) == [("note", "size_aaaa")]


@pytest.mark.parametrize("user", ["from . import main", "from pkg.main import f"])
def test_a_module_that_is_imported_is_no_template(check, user):
    assert [severity for severity, *_ in check(MANY, user=user)] == ["error"] * 8


@pytest.mark.parametrize(
    "store",
    [
        "main . WIDTH = 1",
        "(main.WIDTH,\n other) = 1, 2",
        "(main.  # why\n WIDTH)=1",
        "[a,main.WIDTH]=1,2",
    ],
)
def test_a_store_counts_whatever_its_layout(check, store):
    assert check("def f(): return WIDTH", loader=f"from . import main\n{store}") == []


def test_a_function_whose_source_is_run_elsewhere(check):
    code = "import inspect\ndef f():\n def g(): return elsewhere\n return {}(g)"
    assert check(code.format("inspect.getsource")) == []
    assert check("from inspect import getsource as text\n" + code.format("text")) == []
    assert len(check(code.format("inspect.unwrap"))) == 1
