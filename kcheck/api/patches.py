"""Names that a project adds to a DSL, or replaces in it."""

import ast
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial

from kcheck.api.reference import CALL, INSTANCE, Found, Reference, follow
from kcheck.api.scopes import Scopes
from kcheck.api.sites import Site, last_name, offsets, sites_at
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Package
from kcheck.semantic.reach import import_lines
from kcheck.source.files import Source, SourceError

_MAX_FILES = 2_000
_WHOLESALE = ("setattr(", "vars(", "__dict__", "__getattr__", "__path__")
_SUBJECT = re.compile(r"(?:setattr|vars)\(\s*(\w+)|(\w+)[\w.]*\.__(?:dict|getattr|path)__")


class Patches:
    """Those that are made by a module, the packages around it, and all that they import."""

    def __init__(self, module: Module, scopes: Scopes) -> None:
        self._module = module
        self._scopes = scopes
        self._named: dict[str, list[Site]] = {}
        self._answers: dict[tuple[Reference, str], bool] = {}

    def cover(self, reference: Reference, release: str) -> bool:
        """Whether the project may set this name, or anything on the way to it."""
        if (reference, release) not in self._answers:
            self._answers[reference, release] = len(reference.segments) > 1 and (
                self.cover(reference.prefix(len(reference.segments) - 1), release)
                or self._sets(reference, release)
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
            package = project.find(folder, dotted, level, names[0] if names else "")
            file = project.file_of(package) if package else None
            if file:
                yield file
            if package and (file is None or file.endswith("__init__.py")):
                children = (Package(os.path.join(package.stem, name)) for name in names)
                yield from filter(None, map(project.file_of, children))

    def _sets(self, reference: Reference, release: str) -> bool:
        *leading, name = reference.segments
        if name in (CALL, INSTANCE):
            return False
        if CALL in leading or INSTANCE in leading:
            # Where the object goes is not followed, and a stand-in may be passed for it.
            given = re.compile(
                rf"{name}(?:(?<=\.{name})\s*[=:](?!=)|(?<=def {name})\(|[\"'])".encode()
            )
            return any(given.search(source.data) for source in self._sources)
        if name not in self._named:
            self._named[name] = self._sites((name,), partial(_may_set, name))
        owner = reference.prefix(len(leading))
        return any(self._is_patch(site, owner, name, release) for site in self._named[name]) or any(
            self._is_patch(site, owner, name, release) for site in self._wholesale
        )

    @cached_property
    def _wholesale(self) -> list[Site]:
        """The places that may set names which they do not spell."""
        return self._sites(_WHOLESALE, _may_set_any)

    def _sites(self, words: tuple[str, ...], worth: Callable[[str, int], bool]) -> list[Site]:
        """The nodes around some words. A file is parsed only if their text is `worth` it."""
        found: list[Site] = []
        for source in self._sources:
            present = [word for word in words if word.encode() in source.data]
            with suppress(SourceError):
                positions = [
                    p for w in present for p in offsets(source.text, w) if worth(source.text, p)
                ]
                if positions and (module := self._scopes.project.module(source.path)):
                    found += sites_at(module, positions)
        return found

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
        if any(isinstance(meaning, (Package, str)) for meaning in self._scopes.meanings(site)):
            return False
        return any(package in site.module.source.text for package in ("cutlass", "tilelang"))


def _may_set(name: str, text: str, position: int) -> bool:
    """Whether a name stands as the target of an assignment, or as a string that may name one."""
    before = text[text.rfind("\n", 0, position) + 1 : position]
    after = text[position + len(name) : position + len(name) + 200]
    if after[:1] in ("'", '"'):
        return not re.search(r"(?:has|get)attr\([^()]*$", before) and before[-1:] in ".'\""
    is_target = re.fullmatch(r"(?:.*[=:] )?[\w.,\s]*\.", before)
    return bool(is_target and re.match(r"[\w., ]*=(?!=)", after) and not re.match(r"\w", after))


def _may_set_any(text: str, position: int) -> bool:
    """Whether the object whose namespace is used here comes from an import."""
    match = _SUBJECT.search(text, text.rfind("\n", 0, position) + 1, position + 200)
    root = match and (match[1] or match[2])
    origin = rf"import [^\n]*\b{root}\b|\n *{root} = (?:cut|tilelang|T\b)"
    return bool(root) and root not in ("self", "cls") and re.search(origin, text) is not None


def _is_changed(namespace: Site) -> bool:
    above = namespace.above
    if isinstance(above, ast.Subscript):
        return isinstance(above.ctx, ast.Store)
    return last_name(above) in ("update", "setdefault", "append", "insert")
