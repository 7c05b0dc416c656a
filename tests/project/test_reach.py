"""Which files matter, judged from their text."""

import pytest

from kcheck.dialects.registry import telltales
from kcheck.options import Options
from kcheck.semantic.reach import importers, may_hold_kernels, users
from kcheck.source.files import Source, Sources

PACKAGE = {"pkg/__init__.py": "", "pkg/sub/__init__.py": "", "pkg/sub/ops.py": "def f(): ...\n"}


def imports(tree, file, text, changed="pkg/sub/ops.py", **others):
    tree.write(PACKAGE | others | {file: text})
    return importers([tree.path(changed)], [tree.path(file)], Sources()) == [tree.path(file)]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.py", "import pkg.sub.ops"),
        ("a.py", "import os, pkg.sub.ops as o"),
        ("a.py", "from pkg.sub.ops import f"),
        ("a.py", "from pkg.sub.ops import *"),
        ("a.py", "from pkg.sub import other, ops as o"),
        ("a.py", "from pkg.sub import (\n    other,  # first\n    ops,\n)"),
        ("a.py", "from pkg.sub import (\n    other,  # (first)\n    ops,\n)"),
        ("a.py", "from pkg.sub import other, \\\n    ops"),
        ("a.py", "from pkg.sub \\\n    import ops"),
        ("a.py", "from pkg.sub import(ops)"),
        ("a.py", "import os; import pkg.sub.ops"),
        ("a.py", "mark = '#'; import pkg.sub.ops"),
        ("a.py", "from pkg . sub import ops"),
        ("a.py", "if ready: import pkg.sub.ops"),
        ("a.py", "def g():\n\tfrom pkg.sub import ops"),
        ("a.py", "\ufefffrom pkg.sub import ops\r\n"),
        ("a.py", "import os\rfrom pkg.sub import ops\r"),
        ("pkg/a.py", "from .sub.ops import f"),
        ("pkg/sub/a.py", "from . import ops"),
        ("pkg/sub/a.py", "from ..sub.ops import f"),
        ("pkg/sub/a.py", "import ops"),
    ],
)
def test_importer_is_found(tree, file, text):
    assert imports(tree, file, text)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.py", ""),
        ("a.py", "ops = 1  # import pkg.sub.ops"),
        ("a.py", "from pkg.sub import more_ops"),
        ("a.py", "'''Usage:\nimport pkg.sub.ops\n'''"),
        ("a.py", "from pkg.sub import other as ops"),
        ("a.py", "from torch.ops import f"),
        ("a.py", "from pkg import sub"),
        ("pkg/a.py", "from .ops import f"),
    ],
)
def test_other_file_is_left_out(tree, file, text):
    assert not imports(tree, file, text)


@pytest.mark.parametrize(
    ("file", "text"),
    [("a.py", "from pkg import f"), ("a.py", "import pkg"), ("pkg/sub/a.py", "from . import f")],
)
def test_importer_through_reexports(tree, file, text):
    relays = {"pkg/sub/__init__.py": "from .ops import f", "pkg/__init__.py": "from .sub import f"}
    assert imports(tree, file, text, **relays)
    assert not imports(tree, file, text)


def test_importer_through_a_reexport_that_skips_a_level(tree):
    assert imports(tree, "a.py", "import pkg", **{"pkg/__init__.py": "from .sub.ops import f"})


@pytest.mark.parametrize(
    ("text", "is_user"),
    [
        ("import pkg\npkg.renamed()", True),
        ("from pkg import renamed", True),
        ("from pkg.sub import *\nf()", True),
        ("import pkg.sub.ops", True),
        ("import pkg\npkg.other()  # not renamed", False),
        ("from pkg import other", False),
    ],
)
def test_importer_of_a_package_must_name_what_the_module_defines(tree, text, is_user):
    relays = {
        "pkg/sub/__init__.py": "from .ops import f",
        "pkg/__init__.py": "from .sub import f as renamed\nother = 1",
    }
    tree.write(PACKAGE | relays | {"a.py": text})
    assert bool(users([tree.path("pkg/sub/ops.py")], [tree.path("a.py")], Sources())) == is_user


def test_importer_of_a_changed_package(tree):
    assert imports(tree, "a.py", "from pkg import sub", "pkg/sub/__init__.py")
    assert imports(tree, "pkg/sub/a.py", "from . import f", "pkg/sub/__init__.py")


def test_candidates_keep_their_order_and_missing_ones_are_dropped(tree):
    tree.write({"x.py": "", "y.py": "", "a.py": "import x", "b.py": "import y", "c.py": "import z"})
    candidates = [tree.path(f"{name}.py") for name in ("b", "gone", "c", "a")]
    found = importers([tree.path("x.py"), tree.path("y.py")], candidates, Sources())
    assert list(map(tree.name, found)) == ["b.py", "a.py"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import cutlass", True),
        ("import tilelang.language as T", True),
        ("from .common import T\n@T.prim_func\ndef f(): ...", True),
        ("from .common import jit\n@jit\ndef f(): ...", True),
        ("from .common import staged\n@staged\ndef f(): ...", True),
        ("from .common import traced\n@traced\ndef f(): ...", True),
        ("import torch\n@torch.no_grad()\ndef f(): ...", False),
    ],
)
def test_may_hold_kernels(text, expected):
    options = Options(jit_decorators=("pkg.common.staged",))
    assert may_hold_kernels(Source("/a.py", text.encode()), telltales(options)) == expected


@pytest.mark.parametrize(
    ("name", "is_user"),
    [("Kernel", True), ("later", True), ("LIMIT", True), ("method", False), ("later_on", False)],
)
def test_a_star_import_passes_on_no_method(tree, name, is_user):
    ops = "class Kernel(\n Base\n):\n def method(self): ...\nif new:\n def later(): ...\nLIMIT = 1"
    relay = {"pkg/__init__.py": "from .sub.ops import *", "pkg/sub/ops.py": ops}
    tree.write(PACKAGE | relay | {"a.py": f"import pkg\npkg.{name}"})
    assert bool(users([tree.path("pkg/sub/ops.py")], [tree.path("a.py")], Sources())) == is_user
