"""Tables of settings or classes, from which host code picks an entry.

The interpreter allows for any change to a global list or dictionary, and forgets the entries when
the key is not known. A caller that does so would rule nothing out.
"""

import ast

from kcheck.engine import closures
from kcheck.engine.python import comparisons, keys
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.values import Arms, Map, Seq, Sym, Value
from kcheck.host.callers.references import scopes_mentioning
from kcheck.logic.bdd import TRUE
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import Comprehension
from kcheck.semantic.scopes import Scope, Site
from kcheck.semantic.syntax import last_name

_READING_METHODS = ("get", "items", "keys", "values")
_READING_FUNCTIONS = ("dict", "enumerate", "len", "list", "sorted", "tuple", "zip")


def constant(ev: Interpreter, module: Module, name: str) -> Value | None:
    """A global that is bound once to a filled list or dictionary, which its module only reads."""
    match [binding.value for binding in module.bindings.get(name, ())]:
        case [
            ast.Dict(keys=[_, *_])
            | ast.List(elts=[_, *_])
            | ast.Call(ast.Name("dict"), keywords=[_, *_]) as value
        ] if name not in module.reassigned and _is_only_read(module, name):
            with ev.before_trace(closures.Scope(module)):
                return ev.eval(value)
    return None


def _is_only_read(module: Module, name: str) -> bool:
    scopes = scopes_mentioning(Scope.of(module), [name])
    reads = (Site(scope, read) for scope in scopes for read in scope.table.reads if read.id == name)
    return all(map(_only_reads, reads))


def _only_reads(site: Site) -> bool:
    match site.above:
        case ast.Subscript(ctx=ast.Load()) if site.parent:
            return not isinstance(getattr(site.parent.above, "ctx", None), ast.Store | ast.Del)
        case ast.Attribute(attr=method):
            return method in _READING_METHODS
        case ast.Call(func):
            return last_name(func) in _READING_FUNCTIONS
        case ast.keyword(arg=None) | ast.Starred() | ast.For() | ast.comprehension():
            return True
    return isinstance(site.above, ast.Compare | ast.FormattedValue | Comprehension)


def entry(ev: Interpreter, table: Value, key: Value, node: ast.AST) -> Value | None:
    """Each entry under the condition that an unknown key picks it. The last takes any other."""
    if type(table) is Map and all(map(keys.is_key, table.items)):
        entries = list(table.items.items())
    elif type(table) is Seq:
        entries = [(ev.symbols.const(index), item) for index, item in enumerate(table.items)]
    else:
        return None
    if table.open or type(key) is not Sym or not entries:
        return None
    arms: Arms = []
    rest = TRUE
    for listed, value in entries[:-1]:
        picked = ev.logic.both(rest, comparisons.equal(ev, key, listed, node))
        arms.append((picked, ev.read(value, node)))
        rest = ev.logic.without(rest, picked)
    return ev.merge([*arms, (rest, ev.read(entries[-1][1], node))], node)
