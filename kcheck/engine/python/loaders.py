"""Helpers that import a library and return it, as in `tilelang, T = load()`.

Such a helper often guards its imports, and running it would leave only "a module, or None".
"""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from kcheck.engine.closures import Function
from kcheck.engine.python import names
from kcheck.engine.values import TUPLE, Value
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import BindingSite, Scope

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter


def result(ev: Interpreter, helper: Function) -> Value | None:
    """That of a call with no arguments, if the function is such a helper."""
    if helper.owner or helper.scope.frame or not isinstance(helper.node, ast.FunctionDef):
        return None
    loaded = Resolver(ev.project).loads(Scope.of(helper.module, [helper.node]))
    if not any(loaded):
        return None
    items = [ev.external(each.dotted) if each else ev.symbols.unknown() for each in loaded]
    return ev.seq(TUPLE, items) if len(items) > 1 else items[0]


def run_imports(ev: Interpreter, function: Scope) -> None:
    """Bind what a function imports, itself or through such a helper, without running the rest."""
    resolver = Resolver(ev.project)
    for node in function.table.imports:
        names.run_import(ev, node)
    for name, bindings in function.table.bindings.items():
        if loaded := resolver.loaded_by(BindingSite(function, bindings[0])):
            names.assign(ev, name, ev.external(loaded.dotted), bindings[0].statement)
