"""How code sets attributes and globals other than by binding them in their own scope."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from kcheck.semantic import search
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope, Site
from kcheck.semantic.syntax import last_name, remembered

GAP = r"(?:[\s\\]|#[^\r\n]*[\r\n])*"
"""What may stand between two tokens. A pattern only picks the files that are parsed, so it must
match whatever their layout is."""
_SETTERS = ("setattr", "__setattr__")
_PROBES = ("hasattr", "getattr")
_NAMESPACES = ("__dict__", "__globals__", "f_globals")
_READING_METHODS = ("get", "items", "keys", "values", "copy", "__contains__")


class Store(NamedTuple):
    """An attribute is set, or asked for as one that may be there."""

    owner: Site
    name: str | None
    """None if it is computed."""


def stores(scope: Scope) -> Iterator[Store]:
    """Those in one scope."""
    table = scope.table
    for binding in table.attribute_bindings:
        assert isinstance(binding.node, ast.Attribute)
        yield Store(Site(scope, binding.node.value), binding.node.attr)
    for call in table.calls:
        called = last_name(call.func)
        if called in _SETTERS and (target := _target(call)):
            owner, name = target
            yield Store(Site(scope, owner), _literal(name))
        elif called in _PROBES and len(call.args) > 1 and (probed := _literal(call.args[1])):
            yield Store(Site(scope, call.args[0]), probed)
        elif called == "vars" and call.args:
            yield from (Store(Site(scope, call.args[0]), n) for n in written(Site(scope, call)))
    if not table.attribute_names.isdisjoint(_NAMESPACES):
        for part in attributes_in(scope):
            if part.attr in _NAMESPACES:
                yield from (Store(Site(scope, part.value), n) for n in written(Site(scope, part)))


def _target(call: ast.Call) -> tuple[ast.expr, ast.expr] | None:
    """The object and the name that a call of `setattr` or of a like method is given."""
    match call:
        case ast.Call(ast.Attribute(ast.Call(ast.Name("super")), _), [name, _]):
            return ast.Name("self"), name
        case ast.Call(ast.Attribute(owner, "__setattr__"), [name, _]):
            return owner, name
        case ast.Call(_, [owner, name, _, *_]):
            return owner, name
    return None


def written(namespace: Site) -> list[str | None]:
    """The keys that are put into a namespace where an expression gives it. None is any key."""
    match namespace.above:
        case ast.Subscript(_, key, context) if key is not namespace.node:
            return [_literal(key)] if isinstance(context, ast.Store) else []
        case ast.Attribute(_, method):
            return [] if method in _READING_METHODS else [None]
        case ast.Compare() | ast.For() | ast.keyword(arg=None) | ast.Dict():
            return []
    return [None]


def _literal(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def attributes_in(scope: Scope) -> Iterator[ast.Attribute]:
    """Every link of every chain."""
    for chain in scope.table.all_chains():
        part: ast.expr = chain
        while type(part) is ast.Attribute:
            yield part
            part = part.value


def is_receiver(site: Site) -> bool:
    """Whether an expression is the first parameter of a method around it."""
    node = site.node
    return type(node) is ast.Name and site.scope.owner_of(node.id).receiver == node.id


def sets_any_attribute(resolver: Resolver, call: Site) -> bool:
    """Whether a call is of a project's function that sets computed attributes."""
    assert isinstance(call.node, ast.Call)
    return any(
        store.name is None and not is_receiver(store.owner)
        for found in resolver.definitions(call.child(call.node.func))
        if isinstance(found.node, ast.FunctionDef)
        for scope in found.scope.enter(found.node).walk()
        for store in stores(scope)
    )


def is_set_from_outside(project: Project, near: Module, name: str) -> bool:
    """Whether the project sets an attribute of this name on anything but a method's receiver."""
    assigned = rf"\.{GAP}{name}(?:{GAP}[)\]])*{GAP}(?:[,:]|[-+*/|&^%@<>]*=(?!=)|in\b)"
    pattern = rf"""{assigned}|["']{name}["']"""
    return search.any_module(
        project, near, name, lambda module: name in _set_on_others(module, module.tree), pattern
    )


@remembered
def _set_on_others(module: Module, tree: ast.Module) -> set[str | None]:
    found = (store for scope in Scope.of(module).walk() for store in stores(scope))
    return {store.name for store in found if not is_receiver(store.owner)}
