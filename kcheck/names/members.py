"""Fields and methods that are read from an object of one of the project's classes."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial

from kcheck.api.library import Library
from kcheck.names import dynamic
from kcheck.names.facts import Guess, Missing
from kcheck.names.families import Family
from kcheck.names.instances import Instances
from kcheck.names.paths import Reach, reach
from kcheck.semantic import search, syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope, Site

_TELLING_FIELDS = 3
"""So many fields of one record, read from one expression, tell what the expression is."""


def unset(libraries: Collection[Library], module: Module, resolver: Resolver) -> Iterator[Missing]:
    reader = _Reader(resolver, libraries)
    for scope in Scope.of(module).walk():
        for root, chains in scope.table.chains.items():
            is_known = not root or reader.instances.of(Site(scope, ast.Name(root))) is not None
            for chain in chains:
                if is_known:
                    yield from reader.follow(scope, chain)
                if not root:
                    reader.set_aside(scope, chain)
    yield from reader.by_use(module)


class _Reader:
    def __init__(self, resolver: Resolver, libraries: Collection[Library]) -> None:
        self._resolver, self._libraries = resolver, libraries
        self.instances = Instances(resolver)
        self._families: dict[ast.AST, Family] = {}
        self._items = defaultdict[tuple[ast.AST, str], list[tuple[Scope, ast.Attribute]]](list)

    def _family(self, cls: Scope) -> Family:
        if cls.node not in self._families:
            self._families[cls.node] = Family(self._resolver, cls)
        return self._families[cls.node]

    def follow(self, scope: Scope, chain: ast.Attribute) -> Iterator[Missing]:
        link: ast.expr = chain
        while type(link) is ast.Attribute:
            if type(link.ctx) is ast.Load and (cls := self.instances.of(Site(scope, link.value))):
                if not (family := self._family(cls)).inherits(link.attr):
                    yield from self._judge(scope, link, family)
            link = link.value

    def _judge(self, scope: Scope, link: ast.Attribute, family: Family) -> Iterator[Missing]:
        is_exact = self.instances.is_exact(Site(scope, link.value))
        # An annotation often names one of several like classes.
        if not is_exact and any(_defines(link.attr, m) for m in (scope.module, family.cls.module)):
            return
        bases = (base.value if type(base) is ast.Subscript else base for base in family.node.bases)
        named = (self._resolver.original_name(family.cls.site.child(base)) for base in bases)
        if not is_exact and "Protocol" in named:
            return  # whatever fits it has more
        if family.lacks(link.attr):
            guess = None if is_exact else Guess.AS_DECLARED
            if not family.subclasses:
                guess = Guess.NO_SUBCLASS if family.seems_abstract else guess
            elif _is_replaced(scope, family):
                guess = Guess.INSTANTIATED
            yield self._missing(scope, link, family, guess)

    def _missing(
        self, scope: Scope, link: ast.Attribute, family: Family, guess: Guess | None
    ) -> Missing:
        site = Site(scope, link)
        reached = reach(site, self._resolver, "AttributeError")
        if not dynamic.is_receiver(site.child(link.value)) and _tests_class(site):
            reached = Reach.NEVER
        owner, names = family.node.name, family.members.names
        return Missing("member", site, link.attr, owner, names, reached, guess)

    def set_aside(self, scope: Scope, chain: ast.Attribute) -> None:
        """Keep a read from an item of a container, whose class nothing declares."""
        while type(chain.value) is ast.Attribute:
            chain = chain.value
        if type(chain.value) is ast.Subscript and type(chain.value.slice) is ast.Constant:
            function = next(scope.functions(), scope)
            self._items[function.node, ast.dump(chain.value)].append((scope, chain))

    def by_use(self, module: Module) -> Iterator[Missing]:
        """The one field that a record lacks, of several that are read from the same item."""
        for reads in self._items.values():
            names = {link.attr for _, link in reads}
            for family in self._records(module) if len(names) > _TELLING_FIELDS else ():
                match sorted(name for name in names if not family.inherits(name)):
                    case [name] if family.lacks(name) and not self._is_known(module, name):
                        for scope, link in reads:
                            if link.attr == name:
                                yield self._missing(scope, link, family, Guess.BY_USE)

    def _records(self, module: Module) -> Iterator[Family]:
        """The dataclasses that a module defines or imports by name."""
        top = Scope.of(module)
        for name in module.bindings:
            if cls := self._resolver.class_of(Site(top, ast.Name(name))):
                if any(d and d.name == "dataclass" for d in self._resolver.decorators(cls.site)):
                    yield self._family(cls)

    def _is_known(self, module: Module, name: str) -> bool:
        """Whether any class has such an attribute, a tensor's included."""
        for table in (library.table for library in self._libraries):
            tensor = table.entry("torch.Tensor", newest := table.releases[-1])
            if tensor and name in table.attributes(tensor, newest):
                return True
        return search.any_module(self._resolver.project, module, name, partial(_defines, name))


def _is_replaced(scope: Scope, family: Family) -> bool:
    """Whether a scope is a method of the class that each subclass overrides and none calls."""
    method = scope.node
    return (
        isinstance(method, ast.FunctionDef)
        and scope.parent == family.cls
        and all(
            method.name in subclass.table.bindings
            and not any(method.name in inner.table.attribute_names for inner in subclass.walk())
            for subclass in family.subclasses
        )
    )


def _defines(name: str, module: Module) -> bool:
    return name in _attributes_defined(module, module.tree)


@syntax.remembered
def _attributes_defined(module: Module, tree: ast.Module) -> set[str | None]:
    found: set[str | None] = set()
    for scope in Scope.of(module).walk():
        found.update(scope.table.locals if isinstance(scope.node, ast.ClassDef) else ())
        found.update(store.name for store in dynamic.stores(scope))
    return found


def _tests_class(site: Site) -> bool:
    """Whether the function asks what the object is, and so expects more than one class."""
    assert isinstance(site.node, ast.Attribute)
    owner = ast.dump(site.node.value)
    return any(
        isinstance(call.func, ast.Name)
        and call.func.id in ("isinstance", "hasattr", "type")
        and any(ast.dump(argument) == owner for argument in call.args[:1])
        for scope in site.scope.outward()
        for call in scope.table.calls
    )
