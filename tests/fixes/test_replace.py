import pytest

from kcheck.fixes import apply_fixes
from tests.fixes.edits import WRAP, fix, fixed, marked


@pytest.mark.parametrize(
    "text",
    [
        "if «a  and b» :  # why\n    pass\n",
        "if a:\n    pass\nelif «b»:\n    pass\nelse:\n    pass\n",
        "if a: pass\nelif b: x = «1»\n",
        "if a: pass\nelse: x = «1» ; y = «2» ;\n",
        "try: x = «1»\nexcept «E»: pass\nfinally: «y»\n",
        "while «a»:\n\tif «b»:\n\t\tpass",
        "match «a»:\n    case 1 if «b»:\n        pass\n    case 2: «c»\n",
        "match = «a»\ncase = «b»\n",
        "@first(«a»)\n@«second»\ndef f(x=«1»): pass\n",
        "class A:\n  def f(self):\n\f    return «a»\n",
        "\f\nx = «a»\n\f\n",
        "s = 'é漢😀'; x = «é»\n",
        "x = f(\n    a,  # one\n  «b»,\n\n        c,\n)\n",
        "def f():\n    x = a + \\\n  «b»\n",
        "def f():\n    x = '''\n  a\n''' + «b»\n",
        "x = «(1, 2)»\n",
        "x = («a»)\n",
        "x = «(a for a in b)»\n",
        "x = f'{«a»}'\n",
        "x = «a»   \n\n\n# end",
    ],
)
def test_only_the_span_changes(text):
    assert fixed(text, "replace", WRAP) == text.replace("«", "wrap(").replace("»", ")")


@pytest.mark.parametrize(
    ("text", "code", "expected"),
    [
        ("«a» * 2", "b + c", "(b + c) * 2"),
        ("«a» + 2", "b * c", "b * c + 2"),
        ("2 - «a»", "b - c", "2 - (b - c)"),
        ("(«a») * 2", "b + c", "(b + c) * 2"),
        ("x = «a + b»", "$0.value", "x = (a + b).value"),
        ("x = «a.b»", "$0.value", "x = a.b.value"),
        ("x = «1»", "$0.real", "x = (1).real"),
        ("x = «a or b»", "not $0", "x = not (a or b)"),
        ("x = «a < b»", "not $0", "x = not a < b"),
        ("x = «1, 2»", WRAP, "x = wrap((1, 2))"),
        ("f(«a»)", "1, 2", "f((1, 2))"),
        ("y = a if«[b]»else c", WRAP, "y = a if(wrap([b]))else c"),
        ("for i in «range»(4): pass", "lib.unrolled", "for i in lib.unrolled(4): pass"),
        ("lib.«old»(1)", "new", "lib.new(1)"),
        ("f(1, «old»=2)", "new", "f(1, new=2)"),
        ("f(«unroll=2» , b=1)", "unroll_full=True", "f(unroll_full=True , b=1)"),
        ("«x = 0»; y = 1", "x[0] = 0", "x[0] = 0; y = 1"),
        ("«f(x)» ; y = 1", "x = $0", "x = f(x) ; y = 1"),
        ("f(«*a», b)", "$0[1:]", "f(*a[1:], b)"),
        ("f(«1»)", "n=$0", "f(n=1)"),
        ("«x» += 1", "x[0]", "x[0] += 1"),
        ("x = «'$0 ${a.b}'»", WRAP, "x = wrap('$0 ${a.b}')"),
        ("if (\n  «a  # 1\n  or b»\n): pass", WRAP, "if wrap(\n  a  # 1\n  or b\n): pass"),
        ("if(«a or\n  b»): pass", WRAP, "if(wrap(a or\n  b)): pass"),
    ],
)
def test_replacement(text, code, expected):
    assert fixed(text, "replace", code) == expected


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("x = a «+ b»", "c"),
        ("x = «a»", "1 +"),
        ("«x» = 1", "f()"),
        ("x = «a»", "$0"),
        ("# «a»\n", "b"),
        ("x = «a» +", "b"),
        ("x = «a»" + " + a" * 2000, "b"),
    ],
    ids=lambda value: value[:20],
)
def test_declined(text, code):
    assert fixed(text, "replace", code) is None


def test_last_arm_of_a_long_chain():
    text = "if a: pass\n" + "elif a: pass\n" * 500
    assert fixed(text + "elif «b»: pass\n", "replace", WRAP) == text + "elif wrap(b): pass\n"


def test_a_fix_is_all_or_nothing():
    text, (a, b, c) = marked("x = «a»\n«y» = «c»\n")
    broken = fix(("replace", a, "${lib.f}($0)"), ("insert-before", a, "z = 1"), ("replace", b, "1"))
    sound = fix(("replace", c, WRAP))
    assert apply_fixes(text, [broken, sound]) == ("x = a\ny = wrap(c)\n", [sound])


def test_an_overlapping_fix_waits():
    text, spans = marked("x = «f(«a»)» + «b»\n")
    outer, inner, apart = (fix(("replace", span, WRAP)) for span in spans)
    assert apply_fixes(text, [outer, inner, apart]) == (
        "x = wrap(f(a)) + wrap(b)\n",
        [outer, apart],
    )


def test_edits_of_one_fix_may_nest():
    text, spans = marked("x = «f(«a»)»\n")
    new, _ = apply_fixes(text, [fix(*(("replace", span, WRAP) for span in spans))])
    assert new == "x = wrap(f(wrap(a)))\n"


def test_a_shared_edit_is_made_once():
    text, (zero, a, b) = marked("x = «0»\nf(«a», «b»)\n")
    shared = [("replace", zero, WRAP), ("insert-after", zero, "y = x")]
    fixes = [fix(*shared, ("replace", span, "y")) for span in (a, b)]
    assert apply_fixes(text, fixes) == ("x = wrap(0)\ny = x\nf(y, y)\n", fixes)


def test_rival_replacements_of_one_span():
    text, (span,) = marked("x = «0»\n")
    first, second = fix(("replace", span, "a($0)")), fix(("replace", span, "b($0)"))
    assert apply_fixes(text, [first, second]) == ("x = a(0)\n", [first])
