"""Modules of the project that are not there, and names that one of them does not have."""

import ast
import os
from collections.abc import Iterator

from kcheck.names import dynamic, variables
from kcheck.names.facts import Guess, Kind, Missing
from kcheck.names.paths import Reach, reach
from kcheck.semantic import search
from kcheck.semantic.binder import Import
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Package, Project
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope, Site
from kcheck.semantic.syntax import first_name

_BUILD_FILES = ("setup.py", "pyproject.toml", "CMakeLists.txt", "meson.build", ".gitignore")


def unresolved(module: Module, resolver: Resolver) -> Iterator[Missing]:
    for scope in Scope.of(module).walk():
        for statement in scope.table.imports:
            yield from _in_import(Site(scope, statement), resolver)
        for chain in resolver.outward_chains(scope):
            yield from _in_chain(Site(scope, chain), resolver)


def _in_import(site: Site, resolver: Resolver) -> Iterator[Missing]:
    node, project = site.node, resolver.project
    if isinstance(node, ast.Import):
        for alias in node.names:
            yield from _absent_module(site.child(alias), alias.name, 0, resolver)
        return
    assert isinstance(node, ast.ImportFrom)
    yield from _absent_module(site, node.module or "", node.level, resolver)
    if package := project.find(site.module.folder, node.module or "", node.level):
        for alias in node.names:
            if alias.name != "*":
                yield from _absent_name(site.child(alias), package, alias.name, resolver)


def _in_chain(site: Site, resolver: Resolver) -> Iterator[Missing]:
    links, part = [], site.node
    while type(part) is ast.Attribute:
        links.append(part)
        part = part.value
    for link in reversed(links):
        package = resolver.package(site.child(link.value))
        if package is None or type(link.ctx) is not ast.Load:
            return
        yield from _absent_name(site.child(link), package, link.attr, resolver)


def _absent_name(site: Site, package: Package, name: str, resolver: Resolver) -> Iterator[Missing]:
    project = resolver.project
    if resolver.is_defined_in(package, name) or not (other := project.load(package)):
        return
    if "__getattr__" in other.bindings or not variables.lacks(project, other, name):
        return
    is_package = other.path.endswith("__init__.py")
    if (is_package and _has_own_path(other)) or _may_be_namesake(project, site, other):
        return
    is_import = isinstance(site.node, ast.alias)
    reached = reach(site, resolver, "ImportError" if is_import else "AttributeError")
    if reached is Reach.NEVER or variables.is_injected(project, other, name):
        return
    candidates = set(other.bindings)
    guess = None
    if is_package:
        candidates |= variables.module_names(project, other.folder)
        guess = _guess(project, other.folder, name)
    kind: Kind = "import" if is_import else "export"
    yield Missing(kind, site, name, other.name, candidates, reached, guess)


def _may_be_namesake(project: Project, site: Site, other: Module) -> bool:
    """Whether an absolute import may mean another module than the one that was found for it."""
    match site.node, site.above:
        case ast.alias(), ast.ImportFrom(dotted, _, level):
            imports = [Import(dotted or "", level=level)]
        case _:
            bindings = site.scope.lookup(first_name(site.node) or "")
            imports = [bound.binding.imported for bound in bindings if bound.binding.imported]
    tops = {what.module.partition(".")[0] for what in imports if not what.level}
    if any(_is_nested(project, project.find(site.module.folder, top)) for top in tops):
        return True
    is_script = not project.exists(os.path.join(other.folder, "__init__.py"))
    return is_script and any(
        part.attr == "path" and first_name(part) == "sys"
        for part in dynamic.attributes_in(Scope.of(site.module))
    )


def _is_nested(project: Project, top: Package | None) -> bool:
    """Whether a top-level module was found inside a package, where Python does not look."""
    return bool(top and project.ask(Project.is_in_package, os.path.dirname(top.stem)))


def _absent_module(site: Site, dotted: str, level: int, resolver: Resolver) -> Iterator[Missing]:
    project, folder, parts = resolver.project, site.module.folder, dotted.split(".")
    top = project.find(folder, "" if level else parts.pop(0), level)
    if not (top and dotted and parts):
        return
    is_inside = (folder + os.sep).startswith(top.stem + os.sep)
    if not level and (not is_inside or _is_nested(project, top)):
        return
    if project.file_of(Package(os.path.join(top.stem, *parts))):
        return
    parent = top.stem
    for part in parts:
        # A folder with no `__init__.py` may be one of several that make up a package.
        init = os.path.join(parent, "__init__.py")
        owner = project.load(Package(parent)) if project.exists(init) else None
        if owner and _has_own_path(owner):
            return
        if part not in (present := variables.module_names(project, parent)):
            reached = reach(site, resolver, "ModuleNotFoundError")
            if owner and reached is not Reach.NEVER:
                is_lazy = site.scope.parent is not None
                guess = _guess(project, parent, part) or (Guess.NEEDED if is_lazy else None)
                yield Missing("module", site, part, owner.name, present, reached, guess)
            return
        parent = os.path.join(parent, part)


def _has_own_path(package: Module) -> bool:
    """Whether a package may have submodules that are not in its folder."""
    scopes = list(Scope.of(package).walk())
    return "__path__" in package.bindings or any(
        not scope.table.attribute_names.isdisjoint(("modules", "meta_path"))
        or "__path__" in scope.table.chains
        for scope in scopes
    )


def _guess(project: Project, folder: str, name: str) -> Guess | None:
    """An extension or a generated module is missing from a checkout until it is built."""
    root = search.root_of(project, folder) or folder
    paths = [os.path.join(root, file) for file in _BUILD_FILES]
    texts = (project.sources.data(path) or b"" for path in paths if project.exists(path))
    may_be_built = name.startswith("_") or any(name.encode() in text for text in texts)
    return Guess.NOT_BUILT if may_be_built else None
