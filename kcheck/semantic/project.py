"""Resolves imports to files, without running any of them."""

import os
import sys
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar, cast

from kcheck.semantic.binder import Binding, Import, SymbolTable
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import position
from kcheck.semantic.reads import BYTES, IMPORTS, MATCH, NO_OTHER_MATCH, PRESENCE, Keys, Reads, key
from kcheck.semantic.references import Reference
from kcheck.source.files import SourceError, Sources
from kcheck.source.skimming import ImportLine, Search, import_lines

_NEVER_READ = frozenset({"torch", "numpy", *sys.stdlib_module_names})
_FEW_MODULES = 64
PROJECT_MARKERS = ("pyproject.toml", "setup.py", "kcheck.toml")


class Package(NamedTuple):
    """A module or package of the project, by its path without `.py`. It may have no file."""

    stem: str


class Defined(NamedTuple):
    """A name that a module binds by other means than one import."""

    module: Module
    name: str
    bindings: list[Binding]


# A `str` is the dotted name of something outside the project.
Symbol = Package | Defined | str
Seen = set[tuple[str, str]]
"""The files and names that one look-up has passed."""
Answers = dict[Hashable, tuple[object, Keys]]
"""What has been worked out from the files, with what was read for it."""
_Answer = TypeVar("_Answer")


class Project:
    """The project as seen from one checked file."""

    def __init__(
        self,
        sources: Sources,
        roots: Iterable[str] = (),
        parsed: dict[str, Module] | None = None,
        answers: Answers | None = None,
        modelled: Collection[str] = (),
        reads: Reads | None = None,
    ) -> None:
        """`modelled` are the packages that are not read, even where their source is at hand.
        `reads` is that of the modules in `parsed`, which from now on record for this project."""
        self.sources = sources
        self.roots = tuple(roots)
        self._reads = reads or Reads()
        self._reads.keys = set()
        self.denoted: dict[tuple[SymbolTable, str], Reference | Package | None] = {}
        """What a `Resolver` has found a name in a scope to stand for."""
        self._modelled = modelled
        self._parsed = {} if parsed is None else parsed
        self._answers = {} if answers is None else answers

    @property
    def touched(self) -> set[str]:
        """The keys of all that has been read or looked for. A user of `sources` adds the path."""
        return self._reads.keys

    def ask(self, question: Callable[..., _Answer], *arguments: Hashable) -> _Answer:
        """`question(self, *arguments)`, worked out once for all the files of a run."""
        asked = question, arguments, self.roots
        if (known := self._answers.get(asked)) is None:
            known = self._answers[asked] = self.with_reads(question, self, *arguments)
        else:
            self._reads.keys.update(known[1])
        return cast(_Answer, known[0])

    def with_reads(self, work: Callable[..., _Answer], *arguments: object) -> tuple[_Answer, Keys]:
        """A result, with all that it rests on."""
        denoted, self.denoted = self.denoted, {}  # What was read for these would be missed.
        try:
            return self._reads.of(work, *arguments)
        finally:
            self.denoted = denoted

    def exists(self, path: str) -> bool:
        """`has_file`, for a file that is about to be read."""
        self.touched.add(path)
        return self.sources.data(path) is not None

    def has_file(self, path: str) -> bool:
        self.touched.add(key(path, PRESENCE))
        return self.sources.data(path) is not None

    def imports_of(self, path: str) -> tuple[ImportLine, ...]:
        self.touched.add(key(path, IMPORTS))
        source = self.sources.read(path)
        return import_lines(source) if source else ()

    def passing(self, search: Search, paths: Iterable[str]) -> Iterator[str]:
        """Those of some files that pass a search. The result must depend on their presence."""
        answers = self._answers.setdefault(search, ({}, ()))
        known, word = cast(dict[str, bool], answers[0]), search.word.encode()
        for path in paths:
            if (passes := known.get(path)) is None:
                source = word in (self.sources.data(path) or b"") and self.sources.read(path)
                passes = known[path] = bool(source and search.passes(source))
            if passes:
                self.touched.add(key(path, MATCH, search.dumps()))
                yield path
        self.touched.add(key("", NO_OTHER_MATCH, search.dumps()))

    def module(self, path: str) -> Module | None:
        """The module in a file, or None if there is none. Raises `SourceError`."""
        source = self.sources.read(path)
        if source is None:
            self.touched.add(key(path, PRESENCE))
            return None
        module = self._parsed.pop(path, None)
        if module is None or module.unrecorded_source.data != source.data:
            try:
                module = Module(source, self._reads)
            except SourceError:
                self.touched.add(key(path, BYTES))
                raise
        self._parsed[path] = module  # most recently used last
        self.touched.add(module.key)
        return module

    @contextmanager
    def borrowed(self, path: str) -> Iterator[Module | None]:
        """A module that is kept only while few are. None also if it does not parse."""
        was_parsed, module = path in self._parsed, None
        with suppress(SourceError):
            module = self.module(path)
        yield module
        if not was_parsed and len(self._parsed) > _FEW_MODULES:
            self._parsed.pop(path, None)

    def file_of(self, package: Package) -> str | None:
        return self.ask(Project._file_of, package)

    def _file_of(self, package: Package) -> str | None:
        for path in (os.path.join(package.stem, "__init__.py"), package.stem + ".py"):
            if self.has_file(path):
                return path
        return None

    def load(self, package: Package) -> Module | None:
        """A package's module, or None if it has no file that parses."""
        path = self.file_of(package)
        try:
            return self.module(path) if path else None
        except SourceError:
            return None

    def find(self, folder: str, dotted: str, level: int = 0, child: str = "") -> Package | None:
        """The package that code in `folder` means by a module name.

        A folder with no `__init__.py` counts if it holds `child`, or holds the importing code.
        """
        return self.ask(Project._find, folder, dotted, level, child)

    def _find(self, folder: str, dotted: str, level: int, child: str) -> Package | None:
        parts = dotted.split(".") if dotted else []
        if level:
            for _ in range(level - 1):
                folder = os.path.dirname(folder)
            return Package(os.path.join(folder, *parts))
        if not parts or parts[0] in _NEVER_READ or parts[0] in self._modelled:
            return None
        for root in self.ask(Project._roots_for, folder, parts[0]):
            package = Package(os.path.join(root, *parts))
            if self.file_of(package):
                return package
            if child and self.file_of(Package(os.path.join(package.stem, *child.split(".")))):
                return package
            if (folder + os.sep).startswith(package.stem + os.sep):
                return package
        return None

    def is_in_package(self, folder: str) -> bool:
        """Whether a folder, or one above it, has an `__init__.py`."""
        return any(self.has_file(os.path.join(above, "__init__.py")) for above in _upward(folder))

    def _roots_for(self, folder: str, first: str) -> list[str]:
        enclosing = [os.path.dirname(f) for f in _upward(folder) if os.path.basename(f) == first]
        found = [*self.roots, *enclosing, *self.ask(Project._implied_roots, folder)]
        return list(dict.fromkeys(found))

    def _implied_roots(self, folder: str) -> list[str]:
        """The folder above the package, the script's own, and those up to the project's root."""
        above = folder
        for above in _upward(folder):
            if not self.has_file(os.path.join(above, "__init__.py")):
                break
        between = []
        for parent in _upward(above):
            between.append(parent)
            if any(self.has_file(os.path.join(parent, marker)) for marker in PROJECT_MARKERS):
                return [above, folder, *between, os.path.join(parent, "src")]
        return [above, folder]

    def imported(self, module: Module, what: Import, seen: Seen | None = None) -> Symbol | None:
        """What an import in `module` binds, or None if that cannot be told."""
        package = self.find(module.folder, what.module, what.level, what.name or what.below)
        if package is None:
            return f"{what.module}.{what.name}" if what.name else what.module
        return self.member(package, what.name, seen) if what.name else package

    def member(self, package: Package, name: str, seen: Seen | None = None) -> Symbol | None:
        """An attribute or submodule of a package."""
        module = self.load(package)
        if module and (found := self.lookup(module, name, seen)) is not None:
            return found
        child, path = Package(os.path.join(package.stem, name)), self.file_of(package)
        if path is None or (path.endswith("__init__.py") and self.file_of(child)):
            return child
        return None

    def lookup(self, module: Module, name: str, seen: Seen | None = None) -> Symbol | None:
        """What a top-level name refers to, through any chain of re-exports."""
        seen = set() if seen is None else seen
        if (module.path, name) in seen:
            return None
        seen.add((module.path, name))
        bindings = module.bindings.get(name)
        if "*" in module.bindings and (starred := self.starred(module, name, seen)):
            return starred
        if not bindings:
            return None
        if len(bindings) == 1:
            if (what := bindings[0].imported) and name not in module.reassigned:
                return self.imported(module, what, seen)
            return Defined(module, name, bindings)
        last = max((i for i, b in enumerate(bindings) if not b.conditional), default=0)
        live = bindings[last:]
        imports = [binding.imported for binding in live if binding.imported]
        if len(imports) < len(live) or name in module.reassigned:
            return Defined(module, name, live)
        # Alternatives, as under `try`, are spellings of one thing: prefer one that is at hand.
        symbols = [self.imported(module, what, seen) for what in dict.fromkeys(imports)]
        return next((s for s in symbols if isinstance(s, (Package, Defined))), symbols[0])

    def starred(self, module: Module, name: str, seen: Seen | None = None) -> Symbol | None:
        """What the star imports after the module's own bindings of a name give it."""
        seen = {(module.path, name)} if seen is None else seen
        own = module.bindings.get(name)
        for binding in reversed(module.bindings["*"]):
            if own and (
                binding.conditional or position(binding.statement) < position(own[-1].statement)
            ):
                break
            assert binding.imported
            package = self.find(module.folder, binding.imported.module, binding.imported.level)
            other = self.load(package) if package else None
            if other and other.exports(name) and (found := self.lookup(other, name, seen)):
                return found
        return None


def _upward(folder: str) -> Iterable[str]:
    while True:
        yield folder
        if (parent := os.path.dirname(folder)) == folder:
            return
        folder = parent
