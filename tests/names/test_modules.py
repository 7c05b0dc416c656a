import pytest

UTILS = "def warp_reduce(x): pass\nWIDTH = 32"


@pytest.mark.parametrize(
    ("code", "found"),
    [
        (
            "from . import utils\ndef f(): utils.warp_redcue(1)",
            ("utils", "warp_redcue", "warp_reduce"),
        ),
        ("import pkg.utils\ndef f(): pkg.utils.WIDHT", ("utils", "WIDHT", "WIDTH")),
        ("from pkg.utils import warp_reduc", ("utils", "warp_reduc", "warp_reduce")),
        ("from .utlis import WIDTH", ("pkg", "utlis", "utils")),
        ("import pkg.utlis", ("pkg", "utlis", "utils")),
        ("from . import utlis", ("pkg", "utlis", "utils")),
    ],
)
def test_missing(check, code, found):
    assert check(code, utils=UTILS) == [("error", *found)]


@pytest.mark.parametrize("code", ["from ._C import run", "def f():\n from .extra import run"])
def test_a_module_that_may_be_built_or_optional_gets_a_note(check, code):
    assert [severity for severity, *_ in check(code)] == ["note"]


@pytest.mark.parametrize(
    ("code", "utils"),
    [
        ("from .utils import lazy", "def __getattr__(name): pass"),
        ("from .utils import tau", "from math import *"),
        ("from . import utils\nutils.hook = 1\ndef f(): utils.hook", ""),
        ("from . import utils\nhasattr(utils, 'hook') and utils.hook", ""),
        ("try:\n from .gone import run\nexcept ImportError:\n run = None", ""),
    ],
)
def test_silent(check, code, utils):
    assert check(code, utils=utils) == []


def test_an_extension_module_is_there(check, tmp_path):
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg/ops.cpython-311-x86_64-linux-gnu.so").touch()
    assert check("from .ops import run\nfrom . import ops") == []


def test_a_sibling_with_another_number_is_no_misspelling(check):
    assert check("def f():\n from .sm120 import run", sm100="")[0][0] == "note"
