"""Names that a project adds to a library, or replaces in it."""

import ast
import os
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from kcheck.api.library import Found, Library
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import Function
from kcheck.semantic.project import Package, Project
from kcheck.semantic.references import CALL, INSTANCE, Reference
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import BindingSite, Scope, Site
from kcheck.semantic.syntax import last_name
from kcheck.source.skimming import Search

# A file is parsed only if its text may set the name in question, or one that it does not spell.
_AS_TARGET = r"(?:[\s\\)\]]|#[^\r\n]*[\r\n])*(?:[,:]|=(?!=)|in\b)"
_SETS_ANY = r"setattr|vars\b|__dict__|__getattr__|__path__"


class _Patch(NamedTuple):
    owner: Reference | None
    """None for an object that is not known, and may well be the library's."""
    name: str | None
    """None if it is computed."""


class _Changes(NamedTuple):
    """What one file sets."""

    patches: frozenset[_Patch] = frozenset()
    attributes: frozenset[str] = frozenset()
    """Every name that it may give to some object, as an attribute or a method."""


class Patches:
    """Those that are made by a module, the packages around it, and all that they import."""

    def __init__(self, module: Module, project: Project, library: Library) -> None:
        self._module = module
        self._project = project
        self._library = library
        self._changes: dict[str, list[_Changes]] = {}

    def may_set(self, reference: Reference, release: str) -> bool:
        """Whether the project may set this name, or anything on the way to it."""
        lengths = range(2, len(reference.segments) + 1)
        return any(self._sets(reference.prefix(length), release) for length in lengths)

    def sets_by_name(self, name: str) -> bool:
        """Whether the project sets an attribute of this name on what may be of the library."""
        ask, package = self._project.ask, self._library.package
        paths = self._project.passing(Search("attribute", name), self._paths)
        return any(ask(_assigns, path, name, package) for path in paths)

    @cached_property
    def has_own_copy(self) -> bool:
        """Whether the project has a copy of the library, which may differ from every release."""
        exists, folder, library = self._project.has_file, self._module.folder, self._library
        marker = os.path.join(library.package, library.own_subpackage, "__init__.py")
        while (parent := os.path.dirname(folder)) != folder:
            if os.path.basename(folder) == library.package and exists(os.path.join(parent, marker)):
                return True
            if any(exists(os.path.join(folder, name)) for name in ("pyproject.toml", "setup.py")):
                return exists(os.path.join(folder, marker))
            folder = parent
        return False

    @cached_property
    def _paths(self) -> list[str]:
        found = {self._module.path: None}
        for path in (pending := list(found)):
            imported = self._project.ask(_imported_files, path)
            pending += (fresh := [other for other in imported if other not in found])
            found.update(dict.fromkeys(fresh))
        return pending

    def _changes_of(self, name: str) -> list[_Changes]:
        """Those of the files that may set a name."""
        if name not in self._changes:
            ask, package = self._project.ask, self._library.package
            spelt = rf"{name}(?:{_AS_TARGET}|[\"']|(?<!\.{name})[\s\\]*\()"
            searches = Search("pattern", name, spelt), Search("pattern", "", _SETS_ANY)
            paths = [p for search in searches for p in self._project.passing(search, self._paths)]
            self._changes[name] = [ask(_changes_in, path, package) for path in paths]
        return self._changes[name]

    def _sets(self, reference: Reference, release: str) -> bool:
        name, owner = reference.name, reference.owner
        if name in (CALL, INSTANCE):
            return False
        if owner.passes_instance:
            # Where the object goes is not followed, and a stand-in may be passed for it.
            return any(name in changes.attributes for changes in self._changes_of(name))
        return any(
            patch.name in (name, None) and self._is_same(patch.owner, owner, release)
            for changes in self._changes_of(name)
            for patch in changes.patches
        )

    def _is_same(self, patched: Reference | None, owner: Reference, release: str) -> bool:
        if patched is None or patched.dotted == owner.dotted:
            return True
        match self._library.follow(owner, release), self._library.follow(patched, release):
            case Found(entry), Found(other):
                return other.name in (entry.name, *entry.bases)
        return False


def _imported_files(project: Project, path: str) -> list[str]:
    folder = os.path.dirname(path)
    around = (os.path.join(each, "__init__.py") for each in (folder, os.path.dirname(folder)))
    found = list(filter(project.has_file, around))
    for level, dotted, names in project.imports_of(path):
        package = project.find(folder, dotted, level, names[0] if names else "")
        file = project.file_of(package) if package else None
        if file:
            found.append(file)
        if package and (file is None or file.endswith("__init__.py")):
            children = (Package(os.path.join(package.stem, name)) for name in names)
            found += filter(None, map(project.file_of, children))
    return list(dict.fromkeys(found))


def _assigns(project: Project, path: str, name: str, package: str) -> bool:
    """Whether a file sets an attribute of this name on what may be of the library."""
    with project.borrowed(path) as module:
        return bool(module and _Finder(module, Resolver(project), package).assigns(name))


def _changes_in(project: Project, path: str, package: str) -> _Changes:
    with project.borrowed(path) as module:
        return _Finder(module, Resolver(project), package).changes() if module else _Changes()


class _Finder:
    def __init__(self, module: Module, resolver: Resolver, package: str) -> None:
        self._scopes = list(Scope.of(module).walk())
        self._resolver = resolver
        self._package = package

    def changes(self) -> _Changes:
        patches: set[_Patch] = set()
        attributes: set[str] = set()
        for scope in self._scopes:
            if isinstance(scope.node, ast.ClassDef):
                attributes |= scope.table.locals
            for target, name in self._stores(scope):
                attributes.update(filter(None, [name]))
                patches.update(filter(None, [self._patch(target, name)]))
            for dotted in _registered(scope):
                patches.add(_Patch(Reference(dotted).owner, Reference(dotted).name))
        own = (p for p in patches if p.owner is None or p.owner.package == self._package)
        return _Changes(frozenset(own), frozenset(attributes))

    def assigns(self, name: str) -> bool:
        stores = (store for scope in self._scopes for store in self._stores(scope))
        patches = (self._patch(target, name) for target, stored in stores if stored == name)
        return any(p and (p.owner is None or p.owner.package == self._package) for p in patches)

    def _patch(self, target: Site, name: str | None) -> _Patch | None:
        if owner := self._resolver.reference(target):
            return _Patch(owner, name)
        if name and self._imports_library and self._is_unknown(target):
            return _Patch(None, name)
        return None

    def _stores(self, scope: Scope) -> Iterator[tuple[Site, str | None]]:
        """Each object that is given an attribute, with the attribute's name if that is known."""
        for binding in scope.table.attribute_bindings:
            if isinstance(target := binding.node, ast.Attribute):
                is_hook = target.attr == "__getattr__"
                yield Site(scope, target.value), None if is_hook else target.attr
        for chain in scope.table.all_chains():
            for node in (chain, chain.value):
                match node:
                    case ast.Attribute(owner, "__dict__" | "__path__"):
                        if _is_changed(Site(scope, node)):
                            yield Site(scope, owner), None
        for call in scope.table.calls:
            match last_name(call.func), call.args:
                case "vars", [owner] if _is_changed(Site(scope, call)):
                    yield Site(scope, owner), None
                # `setattr`, or the project's own helper of that shape
                case callee, [owner, ast.Constant(str(name)), _, *_] if callee != "getattr":
                    yield Site(scope, owner), name
                case "setattr", [owner, _, _, *_]:
                    yield Site(scope, owner), None

    @cached_property
    def _imports_library(self) -> bool:
        return any(
            binding.imported and binding.imported.module.partition(".")[0] == self._package
            for scope in self._scopes
            for bindings in scope.table.bindings.values()
            for binding in bindings
        )

    def _is_unknown(self, target: Site) -> bool:
        """Whether an object is neither a module, a receiver nor a definition of the project."""
        return not self._resolver.class_of(target) and all(
            isinstance(referent, BindingSite) and not isinstance(referent.node, Function)
            for referent in self._resolver.referents(target)
        )


def _registered(scope: Scope) -> Iterator[str]:
    """The strings in `sys.modules["a.b"] = ...`, `mock.patch("a.b", ...)` and the like."""
    for node in scope.table.parents:
        keys: list[ast.expr | None] = []
        if type(node) is ast.Subscript and type(node.ctx) is ast.Store:
            keys = [node.slice]
        elif type(node) is ast.Dict:
            keys = node.keys
        elif type(node) is ast.Call and last_name(node.func) in ("setdefault", "patch", "setattr"):
            keys = [*node.args[:1]]
        yield from (k.value for k in keys if type(k) is ast.Constant and isinstance(k.value, str))


def _is_changed(namespace: Site) -> bool:
    match namespace.above:
        case ast.Subscript(ctx=ast.Store()):
            return True
        case ast.Attribute(attr="update" | "setdefault" | "append" | "insert"):
            return True
    return False
