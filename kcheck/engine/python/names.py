"""Variables: locals, captured ones, a module's globals and imports."""

from __future__ import annotations

import ast
import builtins
import math
from typing import TYPE_CHECKING

from kcheck.engine.closures import Class, Scope
from kcheck.engine.facts import UnboundRead
from kcheck.engine.python import containers, definitions, unpacking
from kcheck.engine.python.poison import Poison
from kcheck.engine.values import (
    STATIC,
    TUPLE,
    External,
    Map,
    Namespace,
    NoneValue,
    Phi,
    Seq,
    Sym,
    Value,
)
from kcheck.logic.bdd import Cond
from kcheck.semantic import syntax
from kcheck.semantic.binder import Binding, import_bindings
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Defined, Package, Symbol

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter


_MAX_PENDING = 6
"""Conditional assignments to a name, after which they are merged so that reading stays cheap."""


class Unbound(Poison):
    def on_read(self, ev: Interpreter, node: ast.AST, when: Cond) -> Value | None:
        frame = ev.frame
        if type(node) is ast.Name:
            fact = UnboundRead(node, node.id, frame.sites.get(node.id))
            if (
                not fact.bound_at
                and frame.function
                and type(frame.function.node) is ast.FunctionDef
            ):
                first = syntax.assigned(frame.module, frame.function.node).get(node.id)
                if first and syntax.binds_above(first, node):
                    fact = UnboundRead(node, node.id, first, skipped=True)
            ev.record_since_entry(fact, when)
        return None


UNBOUND = Unbound()


def assign(ev: Interpreter, name: str, value: Value, node: ast.AST) -> None:
    frame = ev.frame
    env, base = frame.env, frame.base
    if frame.nonlocals and name in frame.nonlocals:
        ev.side_effects += 1
        scope = defining_scope(frame.scope, name)
        if scope is None or scope.frame is None:
            containers.lose_track(ev, value, node)
            frame.globals[name] = ev.symbols.unknown(name, STATIC)
            return
        ev.semantics.store_captured(scope, name, node)
        env, base = scope.env, scope.frame.base
        value = containers.for_any_pass(ev, scope.frame.epoch, value, env.get(name), node)
    else:
        frame.sites[name] = node
    if ev.pc == base:
        env[name] = value
        return
    old = env.get(name, UNBOUND)
    if type(old) is Phi and old.depth > _MAX_PENDING:
        pc, ev.pc = ev.pc, base
        old = ev.merge(ev.arms(old), node)
        ev.pc = pc
    env[name] = updated(ev.pc, value, old)


def updated(pc: Cond, value: Value, old: Value) -> Phi:
    """What a variable holds once `value` has been assigned to it under `pc`."""
    return Phi(pc, value, old.otherwise if type(old) is Phi and old.cond == pc else old)


def load(ev: Interpreter, node: ast.Name) -> Value:
    frame, name = ev.frame, node.id
    value = frame.env.get(name)
    if value is not None:
        return ev.read(value, node) if value.lazy else value
    if name in frame.locals:
        return ev.read(UNBOUND, node)
    is_global = frame.scope.frame is None and frame.function is not None
    value = (is_global and frame.globals.get(name)) or load_outer(ev, node)
    if frame.rewritten and name in ev.semantics.redirected_builtins:
        if value is ev.external(f"builtins.{name}"):
            return ev.semantics.redirected(name) or value
    return value


def load_outer(ev: Interpreter, node: ast.Name) -> Value:
    """A name that the current function does not bind."""
    frame, name = ev.frame, node.id
    cls = frame.scope.cls
    if cls and not frame.function and name in cls.bindings:
        return class_variable(ev, cls, name)
    if scope := defining_scope(frame.scope, name):
        if ev.regions:
            ev.semantics.load_captured(scope, name, node)
        value = scope.env.get(name)
        if value is None:
            return ev.symbols.unknown(node)
        if value.lazy and ev.speculating:
            return ev.merge([(c, arm) for c, arm in ev.arms(value) if not arm.lazy], node)
        return ev.read(value, node)
    value = frame.globals.get(name) or load_global(ev, frame.module, name)
    if name not in frame.globals:
        ev.semantics.load_undefined(node)
    return value


def defining_scope(scope: Scope, name: str) -> Scope | None:
    """The scope, this one or one around it, of the function that binds `name`."""
    while scope.frame:
        if name in scope.env or name in scope.frame.locals:
            return scope
        scope = scope.frame.scope
    return None


def load_global(ev: Interpreter, module: Module, name: str) -> Value:
    known = ev.globals[module]
    if name not in known:
        if (module, name) in ev.interned.undefined:
            return ev.interned.undefined[module, name]
        known[name] = ev.symbols.unknown(name, STATIC)  # what a cycle finds
        symbol = ev.project.lookup(module, name)
        if (actual := ev.semantics.actual_global(module, name)) is not None:
            known[name] = actual
        elif isinstance(symbol, Defined) and (symbol.module, symbol.name) == (module, name):
            if name not in module.reassigned:
                known[name] = _evaluate(ev, Scope(module), name, symbol.bindings)
        elif symbol is not None:
            known[name] = from_symbol(ev, symbol, name)
        elif hasattr(builtins, name) and not name.startswith("_"):
            known[name] = ev.external(f"builtins.{name}")
        elif starred := _from_library_star(ev, module, name):
            known[name] = starred
        else:
            return ev.interned.undefined.setdefault((module, name), known.pop(name))
    return known[name]


def _from_library_star(ev: Interpreter, module: Module, name: str) -> Value | None:
    for binding in module.bindings.get("*", ()):
        if binding.imported and not binding.imported.level:
            dotted = f"{binding.imported.module}.{name}"
            if binding.imported.module == "typing" and name[0].isupper():
                import typing

                if name in typing.__all__:
                    return ev.external(dotted)
            elif ev.semantics.library_object(dotted):
                return ev.external(dotted)
    return None


def standard_object(ev: Interpreter, dotted: str) -> Value:
    """What a dotted name from outside the project is, if the dialect does not say."""
    module, _, name = dotted.partition(".")
    if module == "math" and name in ("e", "pi", "inf"):
        return ev.symbols.const(getattr(math, name))
    return External(dotted)


def from_symbol(ev: Interpreter, symbol: Symbol | None, name: str) -> Value:
    if isinstance(symbol, str):
        return ev.external(symbol)
    if isinstance(symbol, Package):
        return ev.interned.namespaces.setdefault(symbol, Namespace(symbol))
    if symbol is None:
        return ev.symbols.unknown(name, STATIC)
    return load_global(ev, symbol.module, symbol.name)


def class_variable(ev: Interpreter, cls: Class, name: str) -> Value:
    """A name that the body of `cls` itself binds."""
    if name not in cls.attributes:
        cls.attributes[name] = ev.symbols.unknown(name, STATIC)
        scope = Scope(cls.scope.module, cls.scope.frame, cls)
        scope.env = cls.scope.env
        bindings = cls.bindings[name]
        last = bindings[-1].statement
        if type(last) is ast.FunctionDef and any(
            syntax.last_name(decorator) in ("setter", "deleter")
            for decorator in last.decorator_list
        ):
            bindings = bindings[:1]
        elif not bindings[-1].conditional:
            bindings = bindings[-1:]
        cls.attributes[name] = _evaluate(ev, scope, name, bindings)
    return cls.attributes[name]


def _evaluate(ev: Interpreter, scope: Scope, name: str, bindings: list[Binding]) -> Value:
    """The value of a module's or class's variable when tracing begins."""
    node = bindings[-1].statement
    imported = [binding.imported for binding in bindings if binding.imported]
    if imported:  # the others are fallbacks for an import that failed
        return from_symbol(ev, ev.project.imported(scope.module, imported[0]), name)
    if len(bindings) > 1:
        return ev.symbols.unknown(name, STATIC)
    with ev.before_trace(scope):
        if type(node) is ast.FunctionDef:
            return definitions.function(ev, node, scope)
        if type(node) is ast.ClassDef:
            return definitions.class_(ev, node, scope)
        if not isinstance(node, (ast.Assign, ast.AnnAssign)) or node.value is None:
            return ev.symbols.unknown(name, STATIC)
        value = ev.eval(node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            if isinstance(target, (ast.Tuple, ast.List)):
                unpacking.bind(ev, target, value, node)
        value = ev.read(ev.frame.env.get(name, value), node)
    return _settled(ev, value, name, scope.cls is None)


def _settled(ev: Interpreter, value: Value, name: str, is_global: bool) -> Value:
    """Allow for what other code does to a variable between its definition and the trace."""
    if type(value) is NoneValue and is_global:
        return ev.symbols.unknown(name, STATIC)
    if type(value) is Sym:
        value.stage = STATIC
        if not isinstance(value.text, str) and value.cond is None:
            value.text = name
    elif type(value) is Map or (type(value) is Seq and (value.kind is not TUPLE or value.open)):
        value.open = value.shared = True
    return value


def run_import(ev: Interpreter, node: ast.Import | ast.ImportFrom) -> None:
    for name, what in import_bindings(node):
        symbol = ev.project.imported(ev.frame.module, what)
        assign(ev, name, from_symbol(ev, symbol, name), node)
