import pytest

from tests.fixes.edits import fixed

JIT = "${cutlass.cute.jit}"
CONST = "${cutlass.const_expr}"


@pytest.mark.parametrize(
    ("text", "code", "spelling"),
    [
        ("import cutlass\n«a»", CONST, "cutlass.const_expr"),
        ("import cutlass as cl\n«a»", CONST, "cl.const_expr"),
        ("import cutlass.cute\n«a»", CONST, "cutlass.const_expr"),
        ("import cutlass\nfrom cutlass import const_expr\n«a»", CONST, "const_expr"),
        # The compiler knows `const_expr` by its spelling, so an alias will not do.
        ("import cutlass\nfrom cutlass import const_expr as ce\n«a»", CONST, "cutlass.const_expr"),
        ("import cutlass\nimport cutlass.cute as cute\n«a»", JIT, "cute.jit"),
        ("from cutlass import cute as c\n«a»", JIT, "c.jit"),
        ("def f():\n  import cutlass as c\n  def g(): «a»", CONST, "c.const_expr"),
        ("if ok:\n  import cutlass\n  def f(): «a»", CONST, "cutlass.const_expr"),
        (
            "try: import cutlass\nexcept ImportError: cutlass = None\n«a»",
            CONST,
            "cutlass.const_expr",
        ),
        ("import cutlass as c\nclass A:\n  c = 1\n  def f(self): «a»", CONST, "c.const_expr"),
        ("import cutlass as c\ndef f(c=«a»): pass", CONST, "c.const_expr"),
        ("import cutlass as c\ndef g(c): pass\nx = [c for c in y]\n«a»", CONST, "c.const_expr"),
    ],
)
def test_existing_imports_are_used(text, code, spelling):
    assert fixed(text, "replace", code) == text.replace("«a»", spelling)


@pytest.mark.parametrize(
    "use",
    [
        "def f(ce): «a»",
        "def f():\n  «a»\n  ce = 1",
        "def f():\n  for ce in r:\n    def g(): «a»",
        "def f():\n  def ce(): pass\n  «a»",
        "def f():\n  try: pass\n  except E as ce: «a»",
        "def f():\n  from other import ce\n  «a»",
        "def f():\n  global ce\n  ce = 1\n«a»",
        "ce = 1\n«a»",
        "x = lambda ce: «a»",
        "if [«a» for ce in r]: pass",
    ],
)
def test_a_shadowed_import_is_not_used(use):
    head = "from cutlass import const_expr as ce\n"
    expected = f"{head}import cutlass\n" + use.replace("«a»", "cutlass.const_expr")
    assert fixed(head + use, "replace", CONST) == expected


@pytest.mark.parametrize(
    ("text", "code", "expected"),
    [
        ("«a»\n«a»\n", JIT, "import cutlass.cute as cute\ncute.jit\ncute.jit\n"),
        ("«a»", "${tilelang.language.clear}", "import tilelang.language as T\nT.clear"),
        ("# coding: utf-8\n«a»", CONST, "# coding: utf-8\nimport cutlass\ncutlass.const_expr"),
        (
            '"""Doc."""\nfrom __future__ import annotations\n\n«a»\nimport os',
            CONST,
            '"""Doc."""\nfrom __future__ import annotations\nimport cutlass\n\n'
            "cutlass.const_expr\nimport os",
        ),
        (
            "def f():\n  from cutlass import cute\n  «a»",
            CONST,
            "def f():\n  from cutlass import cute\n  import cutlass\n  cutlass.const_expr",
        ),
        (
            "if TYPE_CHECKING:\n  import cutlass\n«a»",
            CONST,
            "import cutlass\nif TYPE_CHECKING:\n  import cutlass\ncutlass.const_expr",
        ),
        (
            "import cutlass\ndef f(cutlass): «a»",
            CONST,
            "import cutlass\nimport cutlass as cutlass_\ndef f(cutlass): cutlass_.const_expr",
        ),
        (
            "from types import *\nx: T = «a»",
            "${tilelang.language.clear}",
            "from types import *\nimport tilelang.language as T_\nx: T = T_.clear",
        ),
        (
            "from .cutlass import const_expr\n«a»",
            CONST,
            "from .cutlass import const_expr\nimport cutlass\ncutlass.const_expr",
        ),
    ],
)
def test_a_missing_import_is_added(text, code, expected):
    assert fixed(text, "replace", code) == expected


def test_the_import_comes_before_a_new_decorator():
    expected = "import cutlass.cute as cute\n@cute.jit\ndef f(x): pass\n"
    assert fixed("def «f»(x): pass\n", "decorate", JIT) == expected
