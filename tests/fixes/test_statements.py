import pytest

from kcheck.fixes import apply_fixes
from tests.fixes.edits import WRAP, fix, fixed, marked


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("def f():\n  g(«a»)\n", "def f():\n  new()\n  g(a)\n"),
        ("if c:\n\tg(\n\t\t«a»)", "if c:\n\tnew()\n\tg(\n\t\ta)"),
        ("x = 1\n\n# why\n# so\nif «a»:\n  b\n", "x = 1\n\nnew()\n# why\n# so\nif a:\n  b\n"),
        ("#!/bin/python\n«a»\n", "#!/bin/python\nnew()\na\n"),
        ("s = '''\n# text'''\n«a»\n", "s = '''\n# text'''\nnew()\na\n"),
        ("s = 1  # '\nx = 1 # c\n«a»\n", "s = 1  # '\nx = 1 # c\nnew()\na\n"),
        ("@d\ndef «f»(): pass\n", "new()\n@d\ndef f(): pass\n"),
        ("if c:\n\f  «a»\n", "if c:\n  new()\n\f  a\n"),
        ("if c:\n  a; «b»; d  # why\n", "if c:\n  a\n  new()\n  b  # why\n  d\n"),
        ("if c: «a»  # why\nelse: b\n", "if c:\n    new()\n    a  # why\nelse: b\n"),
        ("if c:\n\tif d: a\n\telse: «b»;\n", "if c:\n\tif d: a\n\telse:\n\t\tnew()\n\t\tb\n"),
        ("if «c»: a\n", "new()\nif c: a\n"),
        ("if a: b\nelse:\n  if «c»: d\n", "if a: b\nelse:\n  new()\n  if c: d\n"),
        ("if a: b\nelif «c»: d\n", None),
    ],
)
def test_insert_before(text, expected):
    assert fixed(text, "insert-before", "new()") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("if c:\n  «a»  # why\nelse:\n  b\n", "if c:\n  a  # why\n  new()\nelse:\n  b\n"),
        ("if c:\n  «a» = f(\n  )", "if c:\n  a = f(\n  )\n  new()"),
        ("for «i» in r:\n  «a»\nb\n", "for i in r:\n  a\n  new()\nnew()\nb\n"),
        ("if «c»: a\nelse: b\n", "if c: a\nelse: b\nnew()\n"),
        ("«a»; b\n", "a\nnew()\nb\n"),
        ("if c: «a»\n", "if c:\n    a\n    new()\n"),
        ("if a: b\nelif «c»: d\n", None),
    ],
)
def test_insert_after(text, expected):
    assert fixed(text, "insert-after", "new()") == expected


def test_inserted_block_takes_the_files_tabs():
    new = fixed("if c:\n\t«a»\n", "insert-before", "for i in r:\n    clear($0)")
    assert new == "if c:\n\tfor i in r:\n\t\tclear(a)\n\ta\n"


def test_code_that_does_not_parse_is_declined():
    assert fixed("«a»\n", "insert-before", "for") is None


def test_insertion_and_replacement_in_a_one_line_suite():
    text, (c, a) = marked("if «c»: f(«a»)\n")
    edits = ("replace", c, WRAP), ("insert-before", a, "b = a"), ("replace", a, "b")
    assert apply_fixes(text, [fix(*edits)])[0] == "if wrap(c):\n    b = a\n    f(b)\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# why\ndef «f»(): pass", "# why\n@jit\ndef f(): pass"),
        (
            "class A:\n\t@staticmethod\n\tasync def f(\n\t\t«x»): pass\n",
            "class A:\n\t@staticmethod\n\t@jit\n\tasync def f(\n\t\tx): pass\n",
        ),
        ("def «f»(«x»): pass\n", "@jit\ndef f(x): pass\n"),
        ("@jit\ndef «f»(): pass\n", None),
        ("«f» = lambda: 0\n", None),
    ],
)
def test_decorate(text, expected):
    assert fixed(text, "decorate", "jit") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@«jit»  # 1\n@b  # 2\ndef f(): pass\n", "@b  # 2\n@jit  # 1\ndef f(): pass\n"),
        (
            "if c:\n  @a\n  @«jit(\n    x)»\n  @b\n  def f(): pass\n",
            "if c:\n  @a\n  @b\n  @jit(\n    x)\n  def f(): pass\n",
        ),
        ("@a\n@«jit»\ndef f(): pass\n", None),
        ("«jit»\n", None),
    ],
)
def test_sink(text, expected):
    assert fixed(text, "sink") == expected


def test_a_moved_decorator_is_not_also_rewritten():
    text, (span,) = marked("@«jit»\n@b\ndef f(): pass\n")
    sink, rename = fix(("sink", span)), fix(("replace", span, "kernel"))
    assert apply_fixes(text, [sink, rename]) == ("@b\n@jit\ndef f(): pass\n", [sink])
    assert apply_fixes(text, [rename, sink]) == ("@kernel\n@b\ndef f(): pass\n", [rename])
