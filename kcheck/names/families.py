"""The attributes that a class's family sets: its bases, its subclasses, and their bases."""

import ast
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

from kcheck.names import dynamic
from kcheck.semantic import search, syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import Function
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope, Site

_PLAIN_BASES: dict[str, frozenset[str]] = {
    **dict.fromkeys(("object", "ABC", "Generic", "Protocol"), frozenset()),
    "NamedTuple": frozenset(
        {"count", "index", "_asdict", "_field_defaults", "_fields", "_make", "_replace"}
    ),
}
_PLAIN_DECORATORS = ("dataclass", "final", "total_ordering", "runtime_checkable")
_HOOKS = ("__getattr__", "__getattribute__", "__init_subclass__")
_CLASS_MAKERS = ("type", "new_class", "make_dataclass")


class Members(NamedTuple):
    names: frozenset[str]
    is_open: bool
    """There may be others."""


@syntax.remembered
def _own(module: Module, node: ast.ClassDef) -> Members:
    """What the body and the methods of one class set."""
    cls = Scope.of(module).enter(node)
    names: set[str | None] = {*cls.table.locals}
    for binding in cls.table.bindings.get("__slots__", ()):
        slots = ast.walk(binding.statement)
        names.update(str(slot.value) for slot in slots if isinstance(slot, ast.Constant))
    # Whatever the object: a method may set up another instance, or its class.
    names.update(store.name for scope in cls.walk() for store in dynamic.stores(scope))
    names.update(None for call in cls.table.calls if syntax.last_name(call.func) == "locals")
    is_open = None in names or not names.isdisjoint(_HOOKS) or "__class__" in names
    return Members(frozenset(filter(None, names)), is_open)


class Family:
    """Each question looks no further than it has to."""

    def __init__(self, resolver: Resolver, cls: Scope) -> None:
        assert isinstance(cls.node, ast.ClassDef)
        self._resolver, self.cls, self.node = resolver, cls, cls.node
        self._lacks: dict[str, bool] = {}
        self._lineage = [cls]
        self.subclasses: list[Scope] = []
        """The direct ones. They are all known once `lacks` has said yes."""

    def lacks(self, name: str) -> bool:
        if name not in self._lacks:
            self._lacks[name] = not (
                name.startswith("__")
                or self.inherits(name)
                or self._subclass_has(name, frozenset())
                or self._is_set_outside(name)
            )
        return self._lacks[name]

    def inherits(self, name: str) -> bool:
        """Whether the class or one of its bases may have an attribute."""
        if name in _own(self.cls.module, self.node).names:
            return True
        return self.members.is_open or name in self.members.names

    @cached_property
    def members(self) -> Members:
        """Those of the class and its bases."""
        names, is_open = set[str](), False
        for cls in (lineage := self._lineage):
            assert isinstance(cls.node, ast.ClassDef)
            own = _own(cls.module, cls.node)
            names |= own.names
            is_open |= own.is_open or self._is_remade(cls.site, cls.node)
            for base in _bases(cls):
                if (inherited := self._resolver.class_of(base)) is None:
                    library = self._resolver.reference(base)
                    plain = _PLAIN_BASES.get(library.name) if library else None
                    names |= plain or set()
                    is_open |= plain is None
                elif inherited == self.cls:  # one of the two names meant something else then
                    is_open = True
                elif inherited not in lineage:
                    lineage.append(inherited)
            if is_open:
                break
        return Members(frozenset(names), is_open)

    def _is_remade(self, site: Site, node: ast.ClassDef) -> bool:
        """Whether a decorator or a metaclass may give the class more than its text does."""
        decorators = self._resolver.decorators(site)
        return any(not d or d.name not in _PLAIN_DECORATORS for d in decorators) or any(
            syntax.last_name(keyword.value) != "ABCMeta" for keyword in node.keywords
        )

    @property
    def seems_abstract(self) -> bool:
        """Whether it is written to be completed by another class."""
        if "__init__" not in self.members.names and not self.node.decorator_list:
            return not any(isinstance(each, ast.AnnAssign) for each in self.node.body)
        return any(
            syntax.outline(self.cls.module, method).is_abstract
            for method in self.node.body
            if isinstance(method, ast.FunctionDef)
        )

    def _is_set_outside(self, name: str) -> bool:
        project, module = self._resolver.project, self.cls.module
        return self._is_handed_to_setter or dynamic.is_set_from_outside(project, module, name)

    @cached_property
    def _is_handed_to_setter(self) -> bool:
        """Whether a method passes its receiver to a function that sets computed attributes."""
        return any(
            dynamic.sets_any_attribute(self._resolver, Site(scope, call))
            for cls in self._lineage
            for scope in cls.walk()
            for call in scope.table.calls
            if any(dynamic.is_receiver(Site(scope, argument)) for argument in call.args)
        )

    def _subclass_has(self, name: str, seen: frozenset[ast.AST]) -> bool:
        test = partial(self._completed_in, name, seen | {self.node})
        project, module = self._resolver.project, self.cls.module
        return search.any_module(project, module, self.node.name, test, self._extending)

    @cached_property
    def _extending(self) -> str:
        """A pattern that spares parsing the files that only import and call the class."""
        gap = dynamic.GAP
        forms = (
            rf"class{gap}\w+{gap}[(\[]",
            rf"{self.node.name}(?:{gap}\))*{gap}\.",
            rf"setattr|__dict__|vars\b|new_class|make_dataclass|\btype{gap}\(",
        )
        return "|".join(forms)

    def _completed_in(self, name: str, seen: frozenset[ast.AST], module: Module) -> bool:
        """Whether a module that names the class may give some of its instances an attribute."""
        for scope in Scope.of(module).walk():
            if isinstance(scope.node, ast.ClassDef) and scope.node not in seen:
                if any(map(self._is_named, _bases(scope))):
                    self.subclasses.append(scope)
                    subclass = Family(self._resolver, scope)
                    if subclass.inherits(name) or subclass._subclass_has(name, seen):
                        return True
                elif self._lends_to(scope) and Family(self._resolver, scope).inherits(name):
                    return True
            if self._is_extended_in(scope):
                return True
        return False

    def _lends_to(self, cls: Scope) -> bool:
        """Whether another class takes one of the methods for its own."""
        return any(
            self._is_named(Site(scope, part.value))
            for scope in cls.walk()
            for part in dynamic.attributes_in(scope)
            if syntax.last_name(part.value) == self.node.name
            for binding in self.cls.table.bindings.get(part.attr, ())
            if isinstance(binding.node, Function) and self.cls.enter(binding.node).receiver
            if "classmethod" not in map(syntax.last_name, binding.node.decorator_list)
        )

    def _is_extended_in(self, scope: Scope) -> bool:
        """Whether a scope makes a subclass by a call, or names the class and sets computed
        attributes.
        """
        mentions = [r for r in scope.table.reads if r.id == self.node.name]
        if not mentions and self.node.name not in scope.table.attribute_names:
            return False
        return any(
            store.name is None and not dynamic.is_receiver(store.owner)
            for store in dynamic.stores(scope)
        ) or any(
            syntax.last_name(call.func) in _CLASS_MAKERS and len(call.args) > 1
            for call in scope.table.calls
        )

    def _is_named(self, site: Site) -> bool:
        """Whether an expression may stand for the class, as one of several that are chosen from."""
        parts = [site] if isinstance(site.node, ast.Name | ast.Attribute) else list(site.walk())
        for part in filter(self._may_be_named, parts):
            definitions = self._resolver.definitions(part)
            if not definitions and syntax.last_name(part.node) == self.node.name:
                return True  # its module was not found, and may be this one
            for found in definitions:
                if _same(found.scope.module, found.node, self.cls.module, self.node):
                    return True
                if found.value and len(parts) < 50:
                    parts += found.value.walk()
        return False

    def _may_be_named(self, site: Site) -> bool:
        """Spares reading the module of every other class's base."""
        if type(site.node) is not ast.Name or site.node.id == self.node.name:
            return syntax.last_name(site.node) == self.node.name
        imports = (bound.binding.imported for bound in site.scope.lookup(site.node.id))
        return any(what is None or what.name == self.node.name for what in imports)


def _same(module: Module, node: ast.AST, other_module: Module, other: ast.ClassDef) -> bool:
    is_alike = isinstance(node, ast.ClassDef) and node.lineno == other.lineno
    return is_alike and module.path == other_module.path


def _bases(cls: Scope) -> Iterator[Site]:
    assert isinstance(cls.node, ast.ClassDef)
    for base in cls.node.bases:
        yield Site(cls.site.scope, base.value if isinstance(base, ast.Subscript) else base)
