"""Where a project refers to a function or a class. Text only picks the files to read."""

import ast
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from kcheck.host.callers.formula import Place
from kcheck.semantic.binder import Binding
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project
from kcheck.semantic.reach import importers, mentioning
from kcheck.semantic.reads import IMPORTS, WORD, key
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import BindingSite, Scope, Site
from kcheck.semantic.syntax import last_name
from kcheck.source.files import SourceError
from kcheck.source.skimming import code_of

_INSPECTIONS = ("isinstance", "issubclass", "super", "hasattr")


class TooWide(Exception):
    """The references to something are in more files than may be read."""


@dataclass
class Uses:
    """Of one function, class or global."""

    sites: list[Site] = field(default_factory=list)
    """Where it is called, or handed on."""
    subclasses: list[Scope] = field(default_factory=list)
    files: set[str] = field(default_factory=set)
    """Those that refer to it in any way."""
    exporters: set[str] = field(default_factory=set)
    """The `__init__.py` files that offer it."""
    is_dynamic: bool = False
    """A string names it, or it is called in some way that is not modelled."""


class References:
    def __init__(
        self, project: Project, home: str, files_with: Callable[[str], Sequence[str]]
    ) -> None:
        """`files_with` gives the project's files whose text holds a word."""
        self.project = project
        self.resolver = Resolver(project)
        self.files_left = 0
        """How many more may be read, after which a question raises `TooWide`."""
        self._home = home
        self._read = {home}
        self._files_with = files_with
        self.unpassed: dict[tuple[Scope, frozenset[str]], list[str]] = {}
        """What `Defaults` has found for a function or class, in some files."""
        self._uses: dict[tuple[Scope, str], Uses] = {}

    def scope_at(self, place: Place) -> Scope | None:
        module = self.project.module(place.path)
        return place.scope_in(module) if module else None

    def of(self, definition: Scope) -> Uses:
        """Of a class, or of a function that is no method."""
        assert definition.parent
        return self.of_variable(definition.parent, getattr(definition.node, "name", ""))

    def of_variable(self, scope: Scope, name: str) -> Uses:
        if (scope, name) not in self._uses:
            uses = Uses(files={scope.module.path})
            bindings = set(scope.table.bindings.get(name, ()))
            if scope.parent is None:
                self._follow_imports(scope.module, name, bindings, uses)
            else:
                uses.is_dynamic = isinstance(scope.node, ast.ClassDef)
                self._collect(scope, {name}, bindings, uses)
            self._uses[scope, name] = uses
        return self._uses[scope, name]

    def importing(self, paths: Collection[str], word: str, beside: bool = False) -> list[Module]:
        """Of some files and those that import them, the ones that hold a word. With `beside`,
        only the importers in the same folders count."""
        candidates = self._files_with(word)
        if beside:
            folders = set(map(os.path.dirname, paths))
            candidates = [path for path in candidates if os.path.dirname(path) in folders]
        self._depend_on(candidates, word)
        for path in paths:  # a package's re-exports decide who imports it
            while path != (path := os.path.dirname(path)):
                self.project.touched.add(os.path.join(path, "__init__.py"))
        others = [path for path in candidates if path not in paths]
        return self.holding({*paths, *importers(paths, others, self.project.sources)}, word)

    def holding(self, paths: Collection[str], word: str = "") -> list[Module]:
        found: list[Module] = []
        wanted = mentioning(word, sorted(paths), self.project.sources) if word else sorted(paths)
        unread = filter(None, map(self.project.sources.read, set(wanted) - self._read))
        new = [source.path for source in unread if word in code_of(source)]  # no comment counts
        if len(new) > self.files_left:
            raise TooWide
        self.files_left -= len(new)
        self._read.update(new)
        self._depend_on(paths, word)
        for path in wanted:
            with suppress(SourceError):
                found += filter(None, [self.project.module(path)])
        return found

    def _depend_on(self, paths: Collection[str], word: str) -> None:
        """Of the file that is judged, and so likely edited, only on what leads to the word."""
        touched, home = self.project.touched, self._home
        touched.update(path for path in paths if path != home or not word)
        if word and home in paths:
            touched.update((key(home, IMPORTS), key(home, WORD, word)))

    def _follow_imports(self, home: Module, name: str, known: set[Binding], uses: Uses) -> None:
        """Each module that imports a name may hand it on, perhaps under another."""
        pending = {name: {home.path}}
        seen: set[tuple[str, str]] = set()
        while pending:
            word, paths = pending.popitem()
            for module in self.importing(paths, word):
                if (module.path, word) in seen:
                    continue
                seen.add((module.path, word))
                top, spellings = Scope.of(module), {word}
                for scope, alias, binding in _imports_of(top, word):
                    spellings.add(alias)
                    if scope is top and self._means(Site(top, ast.Name(alias)), known):
                        known.add(binding)
                        pending.setdefault(alias, set()).add(module.path)
                        seen.add((module.path, alias))
                        if _re_exports(top, alias):
                            uses.exporters.add(module.path)
                for alias, binding in self._aliases(top, spellings, known):
                    known.add(binding)
                    pending.setdefault(alias, set()).add(module.path)
                self._collect(top, spellings, known, uses)
                uses.is_dynamic |= _is_looked_up(top, word)

    def _aliases(
        self, top: Scope, names: set[str], known: set[Binding]
    ) -> list[tuple[str, Binding]]:
        """The globals that are bound once, to one of the `known` under one of the `names`."""
        return [
            (alias, binding)
            for alias, (binding, *others) in top.table.bindings.items()
            if binding.value and not others and type(binding.value) is not ast.Call
            if last_name(binding.value) in names and self._means(Site(top, binding.value), known)
        ]

    def _means(self, site: Site, known: set[Binding]) -> bool:
        referents = self.resolver.referents(site)
        return any(isinstance(one, BindingSite) and one.binding in known for one in referents)

    def _collect(self, within: Scope, names: set[str], known: set[Binding], uses: Uses) -> None:
        for scope in scopes_mentioning(within, names):
            reads = [read for read in scope.table.reads if read.id in names]
            for node in (*reads, *attributes_named(scope, names)):
                if self._means(site := Site(scope, node), known):
                    uses.files.add(scope.module.path)
                    if not any(binding.value is node for binding in known):
                        _classify(site, uses, any(type(b.node) is ast.ClassDef for b in known))


def scopes_mentioning(scope: Scope, words: Collection[str]) -> Iterator[Scope]:
    """A scope and those within it, but for some that cannot hold any of the words."""
    yield scope
    for node in scope.table.nested:
        if scope.module.has_word_in(node, words):
            yield from scopes_mentioning(scope.enter(node), words)


def attributes_named(scope: Scope, names: Collection[str]) -> Iterator[ast.Attribute]:
    if scope.table.attribute_names.isdisjoint(names):
        return
    for last in chain.from_iterable(scope.table.chains.values()):
        node: ast.expr = last
        while type(node) is ast.Attribute:
            if node.attr in names and type(node.ctx) is ast.Load:
                yield node
            node = node.value


def _imports_of(top: Scope, word: str) -> Iterator[tuple[Scope, str, Binding]]:
    for scope in scopes_mentioning(top, [word]):
        for alias, bindings in scope.table.bindings.items() if scope.table.imports else ():
            for binding in bindings:
                if binding.imported and binding.imported.name == word:
                    yield scope, alias, binding


def _re_exports(top: Scope, name: str) -> bool:
    """Whether an `__init__.py` imports a name for others, and not for its own use."""
    module = top.module
    if os.path.basename(module.path) != "__init__.py" or not module.exports(name):
        return False
    reads = (read for scope in scopes_mentioning(top, [name]) for read in scope.table.reads)
    return "__all__" in module.bindings or all(read.id != name for read in reads)


def _is_looked_up(top: Scope, word: str) -> bool:
    return any(
        last_name(call.func) == "getattr"
        and any(type(arg) is ast.Constant and arg.value == word for arg in call.args)
        for scope in scopes_mentioning(top, [word])
        for call in scope.table.calls
    )


def _classify(site: Site, uses: Uses, is_class: bool) -> None:
    """Add a reference to `uses`, unless it cannot lead to a call."""
    above = site.parent
    if above and type(above.node) is ast.Attribute:
        call = above.above
        if not is_class and type(call) is ast.Call and call.func is above.node:
            uses.is_dynamic |= bool(call.args or call.keywords)
        return
    for outer, inner in site.steps():
        node = outer.node
        if inner is getattr(node, "annotation", None) or inner is getattr(node, "returns", None):
            return
        if type(node) is ast.ClassDef and inner in node.bases:
            uses.subclasses.append(outer.scope.enter(node))
            return
        if type(node) is ast.Compare or (
            type(node) is ast.Call and last_name(node.func) in _INSPECTIONS
        ):
            return
        if isinstance(node, ast.stmt | ast.Call):
            break
    uses.sites.append(site)
