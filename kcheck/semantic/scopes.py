"""Python's scoping: nested scopes, a node in its scope, and where a name is bound."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kcheck.semantic.binder import Binding, SymbolTable
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import Function, NestedScope, inner_parts, outer_parts


class Scope(NamedTuple):
    """A module, class, function, lambda or comprehension, as its text nests it."""

    module: Module
    table: SymbolTable
    parent: "Scope | None" = None

    @classmethod
    def of(cls, module: Module, path: Iterable[NestedScope] = ()) -> "Scope":
        """The module's own scope, or the one that a path of nested definitions leads to."""
        scope = cls(module, module.binder.table(module.tree))
        for node in path:
            scope = scope.enter(node)
        return scope

    @property
    def node(self) -> ast.Module | NestedScope:
        return self.table.node

    @property
    def site(self) -> "Site":
        """The node that opens this scope, in the scope around it."""
        return Site(self.parent or self, self.node)

    def enter(self, node: NestedScope) -> "Scope":
        return Scope(self.module, self.module.binder.table(node), self)

    def walk(self) -> Iterator["Scope"]:
        """This scope and all within it."""
        for scope in (pending := [self]):
            yield scope
            pending += map(scope.enter, scope.table.nested)

    def outward(self) -> Iterator["Scope"]:
        """This scope and those around it, innermost first."""
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def functions(self) -> Iterator["Scope"]:
        """Those of `outward` that a `def` opens."""
        return (scope for scope in self.outward() if isinstance(scope.node, Function))

    @property
    def qualified_name(self) -> str:
        nodes = [scope.node for scope in self.outward()]
        return ".".join(n.name for n in nodes[::-1] if isinstance(n, Function | ast.ClassDef))

    @property
    def receiver(self) -> str | None:
        """In a method, the parameter that stands for the instance or the class."""
        node = self.node
        if not isinstance(node, Function) or not isinstance(self.site.scope.node, ast.ClassDef):
            return None
        if any(isinstance(d, ast.Name) and d.id == "staticmethod" for d in node.decorator_list):
            return None
        return next((arg.arg for arg in (*node.args.posonlyargs, *node.args.args)), None)

    def owner_of(self, name: str) -> "Scope":
        """The scope whose variable a name here stands for: the module's, if no other has it."""
        scope, is_global = self, False
        while scope.parent is not None:
            table = scope.table
            # The names of a class are not visible in the scopes within it.
            if not is_global and (scope is self or type(table.node) is not ast.ClassDef):
                if name in table.locals or name in table.type_parameters:
                    break
                is_global = name in table.globals
            scope = scope.parent
        return scope

    def lookup(self, name: str) -> list["BindingSite"]:
        """Every binding of the variable that a name here stands for, star imports aside."""
        owner = self.owner_of(name)
        found = [BindingSite(owner, binding) for binding in owner.table.bindings.get(name, ())]
        if name in self.module.binder.rebound_names:
            for inner in owner.walk():
                if name in inner.table.outer_bindings and inner.owner_of(name) == owner:
                    found += (BindingSite(inner, b) for b in inner.table.outer_bindings[name])
        return found


class Site(NamedTuple):
    """A node, with the scope in which it is evaluated."""

    scope: Scope
    node: ast.AST

    @property
    def module(self) -> Module:
        return self.scope.module

    @property
    def parent(self) -> "Site | None":
        node = self.scope.table.parents.get(self.node)
        if node is None:
            return None
        return self.scope.site if node is self.scope.node else Site(self.scope, node)

    @property
    def above(self) -> ast.AST | None:
        """The node of `parent`."""
        return self.scope.table.parents.get(self.node)

    @property
    def function_name(self) -> str | None:
        """The qualified name of the function that holds this place, in its body or its header."""
        for outer, _ in self.steps():
            if isinstance(outer.node, Function):
                return outer.scope.enter(outer.node).qualified_name
        return None

    def child(self, node: ast.AST) -> "Site":
        if isinstance(self.node, NestedScope) and node not in outer_parts(self.node):
            return Site(self.scope.enter(self.node), node)
        return Site(self.scope, node)

    def children(self) -> list["Site"]:
        found = [Site(self.scope, node) for node in outer_parts(self.node)]
        if isinstance(self.node, NestedScope):
            inner = self.scope.enter(self.node)
            found += (Site(inner, node) for node in inner_parts(self.node))
        return found

    def steps(self) -> Iterator[tuple["Site", ast.AST]]:
        """Each ancestor, innermost first, with its child on the way here."""
        site = self
        while (parent := site.parent) is not None:
            yield parent, site.node
            site = parent

    def walk(self) -> Iterator["Site"]:
        """This place and all below it, without entering a function within it."""
        pending = [self]
        while pending:
            site = pending.pop()
            yield site
            if site is self or not isinstance(site.node, Function | ast.Lambda):
                pending += reversed(site.children())


class BindingSite(NamedTuple):
    """A binding, with the scope in which it is made."""

    scope: Scope
    binding: Binding

    @property
    def node(self) -> ast.AST:
        return self.binding.node

    @property
    def site(self) -> Site:
        """A parameter lies outside its function, where its annotation is evaluated."""
        is_parameter = isinstance(self.node, ast.arg)
        return Site(self.scope.site.scope if is_parameter else self.scope, self.node)

    @property
    def value(self) -> Site | None:
        """What a plain assignment gives the name."""
        return Site(self.scope, self.binding.value) if self.binding.value else None
