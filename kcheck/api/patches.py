"""Names that a project adds to a DSL, or replaces in it."""

import ast
import os
import re
from collections.abc import Iterator
from functools import cached_property

from kcheck.api.reference import CALL, INSTANCE, Found, Reference, follow
from kcheck.api.scopes import Scopes
from kcheck.api.sites import Site, last_name, offsets, sites_at
from kcheck.project.modules import Module
from kcheck.project.project import Package
from kcheck.project.reach import import_lines
from kcheck.project.source import Source, SourceError

_MAX_FILES = 2_000
_WHOLESALE = ("setattr(", "__dict__", "vars(", "__getattr__", "__path__")


class Patches:
    """Those that are made by a module, the packages around it, and all that they import."""

    def __init__(self, module: Module, scopes: Scopes) -> None:
        self._module = module
        self._scopes = scopes
        self._answers: dict[tuple[Reference, str], bool] = {}

    def cover(self, reference: Reference, release: str) -> bool:
        """Whether the project may set this name, or anything on the way to it."""
        if (reference, release) not in self._answers:
            self._answers[reference, release] = len(reference.segments) > 1 and (
                self.cover(reference.prefix(len(reference.segments) - 1), release)
                or any(self._sets(source, reference, release) for source in self._sources)
            )
        return self._answers[reference, release]

    def vendors(self, package: str) -> bool:
        """Whether the project has its own copy of a DSL, which may differ from every release."""
        exists, folder = self._scopes.project.exists, self._module.folder
        while (parent := os.path.dirname(folder)) != folder:
            if os.path.basename(folder) == package and self._is_library(folder):
                return True
            if any(exists(os.path.join(folder, name)) for name in ("pyproject.toml", "setup.py")):
                return self._is_library(os.path.join(folder, package))
            folder = parent
        return False

    def _is_library(self, folder: str) -> bool:
        parts = ("cutlass_dsl", "language")
        return any(
            self._scopes.project.exists(os.path.join(folder, p, "__init__.py")) for p in parts
        )

    @cached_property
    def _sources(self) -> list[Source]:
        project = self._scopes.project
        found, seen = [self._module.source], {self._module.path}
        for source in found:
            for path in self._imported_files(source):
                if path not in seen and len(found) < _MAX_FILES:
                    seen.add(path)
                    if other := project.sources.read(path):
                        found.append(other)
        return found

    def _imported_files(self, source: Source) -> Iterator[str]:
        project, folder = self._scopes.project, os.path.dirname(source.path)
        for around in (folder, os.path.dirname(folder)):
            if project.exists(path := os.path.join(around, "__init__.py")):
                yield path
        for level, dotted, names in import_lines(source):
            for child in ("", *names):
                package = project.find(folder, dotted, level, child)
                if package and child:
                    package = Package(os.path.join(package.stem, child))
                if package and (file := project.file_of(package)):
                    yield file

    def _sets(self, source: Source, reference: Reference, release: str) -> bool:
        *leading, name = reference.segments
        if name in (CALL, INSTANCE):
            return False
        on_instance = CALL in leading or INSTANCE in leading
        word = re.escape(name)
        assigned = rf"\.{word}\b(?=[^\n=()]*(?:=(?!=)|$))|[\"'.]{word}[\"']"
        try:
            text = source.text
        except SourceError:
            return False
        if on_instance:
            # Where the object goes is not followed, and a stand-in may be passed for it.
            return (
                re.search(rf"\.{word}\s*[=:](?!=)|def {word}\(|[\"']{word}[\"']", text) is not None
            )
        positions = [match.start() for match in re.finditer(assigned, text)] if name in text else []
        if reference.package in text:
            positions += [position for word in _WHOLESALE for position in offsets(text, word)]
        try:
            module = self._scopes.project.module(source.path) if positions else None
        except SourceError:
            return False
        owner = reference.prefix(len(leading))
        return module is not None and any(
            self._is_patch(site, owner, name, release) for site in sites_at(module, positions)
        )

    def _is_patch(self, site: Site, owner: Reference, name: str, release: str) -> bool:
        node = site.node
        if isinstance(node, ast.Constant) and node.value == f"{owner.dotted}.{name}":
            # `sys.modules["cutlass.memory"] = ...`, `mock.patch("cutlass.cute.name", ...)`
            above = site.above
            if isinstance(above, ast.Subscript):
                return isinstance(above.ctx, ast.Store)
            return isinstance(above, ast.Dict) or last_name(above) in (
                "setdefault",
                "patch",
                "setattr",
            )
        if isinstance(node, ast.Attribute):
            stored = isinstance(node.ctx, ast.Store) and node.attr in (name, "__getattr__")
            if stored and node.attr == name and self._is_unknown(site.child(node.value)):
                return True
            if stored or (node.attr in ("__dict__", "__path__") and _is_changed(site)):
                return self._is_owner(site.child(node.value), owner, release)
        elif isinstance(node, ast.Call) and node.args:
            target = site.child(node.args[0])
            if last_name(node) == "vars":
                return _is_changed(site) and self._is_owner(target, owner, release)
            if last_name(node) in ("hasattr", "getattr") or len(node.args) < 3:
                return False
            # `setattr`, or the project's own helper of that shape
            if isinstance(key := node.args[1], ast.Constant):
                owned = self._is_owner(target, owner, release) or self._is_unknown(target)
                return key.value == name and owned
            return last_name(node) == "setattr" and self._is_owner(target, owner, release)
        return False

    def _is_owner(self, site: Site, owner: Reference, release: str) -> bool:
        other = self._scopes.reference(site)
        if other is None or other.package != owner.package:
            return False
        ends = [follow(reference, release) for reference in (owner, other)]
        if isinstance(ends[0], Found) and isinstance(ends[1], Found):
            return ends[1].entry.name in (ends[0].entry.name, *ends[0].entry.bases)
        return other.dotted == owner.dotted

    def _is_unknown(self, site: Site) -> bool:
        """Whether the target of an assignment is something that may well be a DSL's module."""
        if last_name(site.node) in ("self", "cls") or self._scopes.reference(site):
            return False
        return any(package in site.module.source.text for package in ("cutlass", "tilelang"))


def _is_changed(namespace: Site) -> bool:
    above = namespace.above
    if isinstance(above, ast.Subscript):
        return isinstance(above.ctx, ast.Store)
    return last_name(above) in ("update", "setdefault", "append", "insert")
