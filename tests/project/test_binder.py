"""Scopes and bindings, and what a name refers to."""

import ast
import gc
import symtable
import weakref
from pathlib import Path
from textwrap import dedent

import pytest

import kcheck
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope, Site
from kcheck.source.files import Source

EVERY_BINDING = """
def f(a, /, b=outer, *c, d: hint, **e):
    import g.h, i as j
    from k import l
    m, [n, *o] = p = q.r = 1
    s += 1
    t: int
    del u
    for v in w: pass
    with x as (y, z): pass
    try: pass
    except Error as caught: pass
    match a:
        case [first, *rest] | {"key": first, **rest} if (guard := first): pass
        case Point(x=captured): pass
    if walrus := a: pass
    global shared
    shared = 1
    class Inner:
        field = b
        def method(self): return field, c
    def inner():
        nonlocal d
        d = own = 2
"""


def parsed(text):
    return Module(Source("/a.py", dedent(text).encode()))


def functions(table):
    for child in table.get_children():
        if child.get_type() == "function":
            yield child
        yield from functions(child)


@pytest.mark.parametrize(
    "text",
    [EVERY_BINDING, *map(Path.read_text, sorted(Path(kcheck.__file__).parent.glob("api/*.py")))],
    ids=lambda _: "",
)
def test_locals_are_those_of_cpython(text):
    theirs = {
        (table.get_name(), table.get_lineno()): table
        for table in functions(symtable.symtable(text, "a.py", "exec"))
    }
    for scope in Scope.of(parsed(text)).walk():
        if isinstance(node := scope.node, ast.FunctionDef):
            expected = set(theirs[node.name, node.lineno].get_locals())
            # From 3.12, CPython lists the targets of the comprehensions that it inlines.
            inlined = {
                name
                for inner in scope.walk()
                if isinstance(inner.node, ast.ListComp | ast.SetComp | ast.DictComp)
                for name in inner.table.locals
            }
            assert scope.table.locals - inlined == expected - inlined


@pytest.mark.parametrize(
    ("body", "free"),
    [
        ("return a + b + a + own", ["a", "b"]),
        ("return [x for x in x]", ["x"]),
        ("return [last := y for y in a], last", ["a"]),
        ("return lambda p=a: p + b", ["a", "b"]),
        ("class C:\n  v = a\n  def m(self): return v", ["a", "v"]),
        ("nonlocal a\n a = 1", ["a"]),
    ],
)
def test_free_names(body, free):
    module = parsed(f"def f(own):\n {body}")
    assert list(module.binder.free_names(module.tree.body[0])) == free


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("x = 1\ndef f():\n x = 2\n use(x)", [3]),
        ("x = 1\nclass C:\n x = 2\n def f(self): use(x)", [1]),
        ("x = 1\nclass C:\n x = 2\n use(x)", [3]),
        ("x = 1\ndef f(x=use(x)): pass", [1]),
        ("x = 1\n[0 for x in use(x)]", [1]),
        ("x = 1\n[use(x) for x in y]", [2]),
        ("x = 1\ndef f():\n global x\n x = 2\nuse(x)", [1, 4]),
        ("def f():\n x = 1\n def g():\n  nonlocal x\n  x = 2\n use(x)", [2, 5]),
        ("x = 1\ndef f(x):\n def g():\n  global x\n  def h(): use(x)", [1]),
        ("x = 1\ndef f():\n x: int\n use(x)", []),
    ],
)
def test_lookup(text, lines):
    assert [bound.node.lineno for bound in used(parsed(text)).scope.lookup("x")] == lines


def used(module):
    """The argument of the call of `use`."""
    for scope in Scope.of(module).walk():
        for call in scope.table.calls:
            if syntax.last_name(call.func) == "use":
                return Site(scope, call.args[0])


def test_a_site_leads_back_through_its_scopes():
    site = used(parsed("def f():\n return [y for y in z if use(y)]"))
    path = [type(outer.node).__name__ for outer, _ in site.steps()]
    assert path == ["Call", "ListComp", "Return", "FunctionDef", "Module"]


def test_text_is_not_code():
    module = parsed("""
        def f(self, unused):
            "yield launch"
            # self.ghost = 1
            if self.ready: self.field = 1
            def g(): yield (inner := 1)
    """)
    node = module.tree.body[0]
    assert syntax.stored_attributes(module, node) == {"field"}
    assert syntax.mentions(module, node) == {"ready", "field", "g"}
    assert syntax.variables(module, node) == {"self", "g", "inner"}
    assert syntax.outline(module, node).locals == {"self", "unused", "g"}
    assert not syntax.outline(module, node).is_generator


def test_a_bound_module_is_freed_without_the_collector():
    module = parsed(EVERY_BINDING)
    assert all(scope.table.parents for scope in Scope.of(module).walk())
    alive = weakref.ref(module.tree)
    gc.disable()
    try:
        del module
        assert alive() is None
    finally:
        gc.enable()


def resolve(tree, text, **files):
    tree.write({"a.py": text} | {f"{name}.py": code for name, code in files.items()})
    project = tree.project()
    return Resolver(project), used(project.module(tree.path("a.py")))


@pytest.mark.parametrize(
    ("text", "dotted"),
    [
        ("import lib.sub as s\nuse(s.f)", "lib.sub.f"),
        ("import lib\na = lib.C\nb = a()\nuse(b.m)", "lib.C.().m"),
        ("import lib\ndef f(p: lib.C): use(p.m)", "lib.C.:.m"),
        ("import common\nalias = common\nuse(alias.sub.f)", "lib.sub.f"),
        ("from common import *\nuse(sub)", "lib.sub"),
        ("try: import lib\nexcept ImportError: lib = None\nuse(lib)", "lib"),
        ("use(max)", "builtins.max"),
        ("import lib\nif c: a = lib.f\nelse: a = lib.g\nuse(a)", None),
        ("from common import own\nuse(own)", None),
        ("a = b\nb = a\nuse(a)", None),
        ("use(nowhere)", None),
    ],
)
def test_reference(tree, text, dotted):
    resolver, site = resolve(tree, text, common="from lib import sub\ndef own(): pass")
    found = resolver.reference(site)
    assert (found and found.dotted) == dotted


def test_the_members_of_a_receiver_include_those_of_its_bases(tree):
    text = "from base import B\nclass C(B):\n def f(me): use(me.size)"
    resolver, site = resolve(tree, text, base="class B:\n size = 0\n def g(it): it.size = 1")
    found = [(tree.name(d.scope.module.path), d.node.lineno) for d in resolver.definitions(site)]
    assert found == [("base.py", 2), ("base.py", 3)]


def test_calls_of_a_function(tree):
    resolver, site = resolve(tree, "def f(): use(1)\nf()\ndef g(f): f()\nx.f()\ndef h(): f()")
    assert [call.node.lineno for call in resolver.calls_of(site.scope)] == [2, 5]
