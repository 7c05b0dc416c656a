"""What annotations say about inputs whose values are not known."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from kcheck.engine.annotations import Declared
from kcheck.engine.closures import Class, Instance, Scope
from kcheck.engine.values import STATIC, External, Sym, Value
from kcheck.logic.bdd import TRUE
from kcheck.semantic.modules import Module

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_WRAPPERS = {"typing.Annotated", "typing.Final", "typing.ClassVar"}


_UNDECLARED = Declared()


def declaration(ev: Interpreter, node: ast.expr | None, scope: Scope) -> Declared:
    if node is None:
        return _UNDECLARED
    known = ev.interned.declarations
    found = known.get(node)
    if found is None:
        known[node] = _UNDECLARED  # what a cycle finds
        with ev.before_trace(scope):
            found = known[node] = _placed(_read(ev, node), scope.module, node)
    return found


def _placed(declared: Declared, module: Module, node: ast.AST) -> Declared:
    items = declared.items and tuple(_placed(item, module, node) for item in declared.items)
    return Declared(declared.type, declared.static, declared.optional, items, module, node)


def _read(ev: Interpreter, node: ast.expr) -> Declared:
    if type(node) is ast.Constant:
        if not isinstance(node.value, str):
            return Declared(optional=node.value is None)
        try:
            return _read(ev, ast.parse(node.value.strip(), mode="eval").body)
        except (SyntaxError, ValueError):
            return _UNDECLARED
    if type(node) is ast.BinOp:
        return _union([_read(ev, node.left), _read(ev, node.right)])
    head_node = node.value if type(node) is ast.Subscript else node
    if not isinstance(head_node, (ast.Name, ast.Attribute)):
        return _UNDECLARED
    head = ev.eval(head_node)
    if not isinstance(head, (Class, External)):
        return _UNDECLARED
    name = head.name if type(head) is External else ""
    if type(node) is not ast.Subscript:
        return (
            Declared(static=True) if name and name == ev.semantics.static_marker else Declared(head)
        )
    parts = node.slice.elts if type(node.slice) is ast.Tuple else [node.slice]
    if not parts:
        return Declared(head)
    if name and name == ev.semantics.static_marker:
        return _read(ev, parts[0])._replace(static=True)
    if name == "typing.Optional":
        return _read(ev, parts[0])._replace(optional=True)
    if name == "typing.Union":
        return _union([_read(ev, part) for part in parts])
    if name in _WRAPPERS:
        return _read(ev, parts[0])
    if name in ("typing.Type", "builtins.type"):
        return Declared(External("builtins.type"), items=(_read(ev, parts[0]),))
    is_variadic = type(last := parts[-1]) is ast.Constant and last.value is ...
    if Declared(head).kind == "tuple" and not is_variadic:
        return Declared(head, items=tuple(_read(ev, part) for part in parts))
    return Declared(head)


def _union(options: list[Declared]) -> Declared:
    present = [option for option in options if option != Declared(optional=True)]
    optional = any(option.optional for option in options)
    if len(present) == 1:
        return present[0]._replace(optional=optional)
    return Declared(None, all(option.static for option in present), optional)


def refine(ev: Interpreter, symbol: Sym, declared: Declared) -> Value:
    """An unknown value, taken to be what its annotation says."""
    if declared.type is None or symbol.kind:
        return symbol
    key = (symbol, declared.type, declared.static, ev.tracing and type(declared.type) is External)
    found = ev.interned.refined.get(key)
    if found is None:
        if type(declared.type) is Class:
            found = _object(ev, declared.type, symbol)
        else:
            found = ev.semantics.declared_value(declared, symbol)
        found = ev.interned.refined[key] = found or symbol
    return found


def _object(ev: Interpreter, cls: Class, symbol: Sym) -> Value:
    if any(base.startswith("enum.") or base == "typing.Protocol" for base in cls.foreign):
        return symbol
    made = Instance(cls, TRUE, ev.epoch)
    made.stands_for = made.declared_input = symbol
    made.sources = symbol.sources
    made.pending = True
    ev.interned.instances[symbol] = cls
    return made


def declare(ev: Interpreter, symbol: Sym, declared: Declared) -> Value:
    """The value of a parameter or field that nothing is known of but its annotation."""
    if declared.static:
        symbol.stage = STATIC
    if declared.kind:
        symbol.kind = declared.kind
    return refine(ev, symbol, declared)
