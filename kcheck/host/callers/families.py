"""A class with its subclasses: where they are instantiated, called and changed."""

import ast
from functools import cached_property

from kcheck.host.callers.references import References, Uses, attributes_named, scopes_mentioning
from kcheck.semantic.nodes import Function
from kcheck.semantic.scopes import Scope, Site
from kcheck.semantic.syntax import keeps_receiver, last_name

_COPIES = ("replace", "_replace")
_SETTERS = ("setattr", "__setattr__")
_CONSTRUCTORS = ("__init__", "__post_init__")


class Family:
    def __init__(self, references: References, head: Scope) -> None:
        self._references = references
        self.classes = [head]
        for cls in self.classes:
            self.classes += (
                sub for sub in references.of(cls).subclasses if sub not in self.classes
            )
        self.nodes = {cls.node for cls in self.classes}
        self._changes: dict[str, bool] = {}

    @cached_property
    def with_bases(self) -> list[Scope]:
        found = list(self.classes)
        for cls in found:
            for base in getattr(cls.node, "bases", ()):
                inherited = self._references.resolver.class_of(cls.site.child(base))
                found += [inherited] if inherited and inherited not in found else []
        return found

    @cached_property
    def files(self) -> set[str]:
        """Those that may have an instance at first hand."""
        found = {cls.module.path for cls in self.with_bases}
        return found.union(*(self._references.of(cls).files for cls in self.classes))

    @cached_property
    def instantiations(self) -> Uses:
        found = Uses()
        for uses in map(self._references.of, self.classes):
            found.sites += uses.sites
            found.files |= uses.files
            found.is_dynamic |= uses.is_dynamic
        for cls in self.with_bases:
            for method in _methods(cls):
                if "classmethod" in map(last_name, method.decorator_list):
                    found.sites += _called_receivers(cls.enter(method))
        return found

    @property
    def instantiated(self) -> list[Scope]:
        return [cls for cls in self.classes if self._references.of(cls).sites] or self.classes

    @cached_property
    def never_instantiated(self) -> list[Scope]:
        """The classes with no subclass that only the project's users can make."""
        by_class = {cls: self._references.of(cls) for cls in self.classes}
        if any(type(site.node) is ast.Name and site.node.id == "cls" for site in self._sites):
            return []
        return [cls for cls, uses in by_class.items() if not uses.sites and not uses.subclasses]

    @property
    def _sites(self) -> list[Site]:
        return self.instantiations.sites

    def uses_of_method(self, name: str) -> Uses:
        """An attribute of that name counts on any object that may be of the family."""
        found = Uses(files=set(self.files))
        for module in self._references.importing(self.files, name, beside=True):
            for scope in scopes_mentioning(Scope.of(module), [name]):
                for node in attributes_named(scope, [name]):
                    if self._may_be_member(Site(scope, node.value)):
                        found.sites.append(Site(scope, node))
        if name == "__call__":
            found.sites += self._sites
            found.is_dynamic = self.instantiations.is_dynamic
            for cls in self.with_bases:
                for method in _methods(cls):
                    if not keeps_receiver(cls.module, method):
                        found.sites += _called_receivers(cls.enter(method), or_compiled=True)
        return found

    @cached_property
    def is_returned(self) -> bool:
        """Whether a function that makes an instance gives it to its caller."""
        return any(map(_is_returned, self._sites))

    def is_changed(self, field: str) -> bool:
        """Whether anything but a constructor may set a field, or make a copy with another."""
        return self._has_unnamed_changes or self._is_changed_by_name(field)

    def _is_changed_by_name(self, field: str) -> bool:
        if field not in self._changes:
            self._changes[field] = any(
                self._changes_field(scope, field)
                for module in self._references.holding(self.files, field)
                for scope in scopes_mentioning(Scope.of(module), [field])
            )
        return self._changes[field]

    def ever_has(self, field: str) -> bool:
        """Whether any instance may have an attribute."""
        members = self._references.resolver.members
        return any(members(cls, field) for cls in self.classes) or self._is_changed_by_name(field)

    @cached_property
    def _has_unnamed_changes(self) -> bool:
        """As by `setattr(self, name, value)`, in a file that defines one of the classes."""
        for module in {cls.module for cls in self.classes}:
            for scope in scopes_mentioning(Scope.of(module), (*_COPIES, "setattr")):
                for call in scope.table.calls:
                    name = last_name(call.func)
                    if name in _SETTERS and len(call.args) == 3:
                        is_unnamed = type(call.args[1]) is not ast.Constant
                    else:
                        is_unnamed = name in _COPIES and any(not k.arg for k in call.keywords)
                    if is_unnamed and (
                        not call.args or self._may_be_member(Site(scope, call.args[0]))
                    ):
                        return True
        return False

    def _changes_field(self, scope: Scope, field: str) -> bool:
        owners = [
            binding.node.value
            for binding in scope.table.attribute_bindings
            if type(binding.node) is ast.Attribute and binding.node.attr == field
        ]
        for call in scope.table.calls:
            name = last_name(call.func)
            if name in _COPIES and any(keyword.arg == field for keyword in call.keywords):
                return True
            if name in _SETTERS and len(call.args) == 3:
                owners += call.args[:1] if getattr(call.args[1], "value", None) == field else []
        if getattr(scope.node, "name", None) in _CONSTRUCTORS:
            owners = [owner for owner in owners if getattr(owner, "id", "") != scope.receiver]
        return any(self._may_be_member(Site(scope, owner)) for owner in owners)

    def _may_be_member(self, site: Site) -> bool:
        resolver = self._references.resolver
        if type(site.node) is ast.Call and last_name(site.node.func) == "super":
            owner = next((s.parent for s in site.scope.functions() if s.receiver), None)
            return owner in self.with_bases
        if cls := resolver.class_of(site):
            return cls in self.with_bases
        reference = resolver.reference(site)
        return reference is None or reference.passes_instance


def _is_returned(site: Site) -> bool:
    made = site.parent
    match made.above if made else None:
        case ast.Return():
            return True
        case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
            reads = (Site(site.scope, read) for read in site.scope.table.reads if read.id == name)
            return any(isinstance(read.above, ast.Return | ast.Tuple) for read in reads)
    return False


def _methods(cls: Scope) -> list[Function]:
    return [node for node in cls.table.nested if isinstance(node, Function)]


def _called_receivers(method: Scope, or_compiled: bool = False) -> list[Site]:
    """Each `self` or `cls` that a method calls, or hands to a function named `compile`."""
    found = []
    for scope in method.walk():
        for call in scope.table.calls:
            callee = call.func
            if or_compiled and last_name(callee) == "compile" and call.args:
                callee = call.args[0]
            if type(callee) is ast.Name and callee.id == method.receiver:
                found.append(Site(scope, callee))
    return found
