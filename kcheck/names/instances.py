"""The project's class of an object, where its construction or an annotation tells."""

import ast

from kcheck.names import dynamic
from kcheck.semantic import syntax
from kcheck.semantic.nodes import Function
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import BindingSite, Scope, Site

_WRAPPERS = ("Optional", "Constexpr", "Final")
_MAX_STEPS = 12


class Instances:
    """A class counts as an instance of itself: it has no attribute that its instances lack."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._known: dict[tuple[ast.AST, str], Scope | None] = {}
        self._depth = 0

    def of(self, site: Site) -> Scope | None:
        scope, node = site
        if type(node) is ast.Name:
            return self._remembered(scope.owner_of(node.id), node.id, is_field=False)
        if type(node) is ast.Attribute:
            if owner := self.of(Site(scope, node.value)):
                return self._remembered(owner, node.attr, is_field=True)
        elif type(node) is ast.Call:
            return self._made_by(Site(scope, node.func))
        return None

    def is_exact(self, site: Site) -> bool:
        """Whether what `of` says rests on no annotation, and on no field that may be replaced."""
        if dynamic.is_receiver(site) or self._class(site):
            return True
        node = self._resolver.sole_value(site)
        return type(node.node) is ast.Call and bool(self._class(node.child(node.node.func)))

    def _remembered(self, owner: Scope, name: str, is_field: bool) -> Scope | None:
        key = owner.node, "." * is_field + name
        if key not in self._known and self._depth < _MAX_STEPS:
            self._known[key] = None  # what a cycle finds
            self._depth += 1
            self._known[key] = (self._of_field if is_field else self._of_variable)(owner, name)
            self._depth -= 1
        return self._known.get(key)

    def _of_variable(self, owner: Scope, name: str) -> Scope | None:
        bindings = owner.lookup(name)
        if name == owner.receiver:
            return owner.parent if len(bindings) == 1 and _is_method(owner) else None
        if any(bound.binding.imported for bound in bindings):
            return self._class(Site(owner, ast.Name(name)))
        return self._agreed(bindings)

    def _of_field(self, cls: Scope, name: str) -> Scope | None:
        if bindings := self._resolver.members(cls, name):
            return self._agreed(bindings)
        for statement in cls.node.body if isinstance(cls.node, ast.ClassDef) else ():
            if type(statement) is ast.AnnAssign and syntax.last_name(statement.target) == name:
                return self._annotated(Site(cls, statement.annotation))
        return None

    def _agreed(self, bindings: list[BindingSite]) -> Scope | None:
        found = None
        for bound in bindings:
            if not _is_none(bound.binding.value):
                cls = self._of_binding(bound)
                if cls is None or (found and found.node is not cls.node):
                    return None
                found = cls
        return found

    def _of_binding(self, bound: BindingSite) -> Scope | None:
        node = bound.node
        if isinstance(node, ast.ClassDef):
            return bound.scope.enter(node)
        if isinstance(node, ast.arg) and node.annotation:
            function = bound.scope.node
            assert isinstance(function, Function)
            is_one = node not in (function.args.vararg, function.args.kwarg)
            return self._annotated(bound.site.child(node.annotation)) if is_one else None
        return self.of(bound.value) if bound.value else None

    def _made_by(self, callee: Site) -> Scope | None:
        if self._resolver.reference(callee):
            return None
        if cls := self._class(callee):
            return None if self._resolver.members(cls, "__new__") else cls
        match self._resolver.definitions(callee):
            case [BindingSite(scope, binding)] if isinstance(binding.node, ast.FunctionDef):
                if returns := binding.node.returns:
                    return self._annotated(Site(scope, returns))
        return None

    def _annotated(self, site: Site) -> Scope | None:
        match site.node:
            case ast.Subscript(wrapper, inner) if syntax.last_name(wrapper) in _WRAPPERS:
                return self._annotated(Site(site.scope, inner))
            case ast.BinOp(left, ast.BitOr(), right) if _is_none(right):
                return self._annotated(Site(site.scope, left))
            case ast.Constant(str(name)) if name.isidentifier():
                return self._class(Site(site.scope, ast.Name(name)))
        return self._class(site)

    def _class(self, site: Site) -> Scope | None:
        """The class that an expression names."""
        if not self._resolver.reference(site):
            match self._resolver.referents(site):
                case [BindingSite(scope, binding)] if isinstance(binding.node, ast.ClassDef):
                    return scope.enter(binding.node)
        return None


def _is_method(function: Scope) -> bool:
    """Whether its first parameter is surely the instance or the class."""
    assert isinstance(function.node, Function)
    decorators = set(map(syntax.last_name, function.node.decorator_list))
    return function.receiver in ("self", "cls") or decorators <= {"classmethod", "property"}


def _is_none(node: ast.expr | None) -> bool:
    return type(node) is ast.Constant and node.value is None
