"""A running program in place of a project on disk: names resolve through its loaded modules."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import resolve_name
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from kcheck.semantic.binder import Import
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Defined, Package, Project, Seen, Symbol
from kcheck.source.files import Source, SourceError, Sources

Globals = dict[str, Any]

_LIBRARIES = frozenset(
    {"cutlass", "cuda", "tilelang", "tvm", "tvm_ffi", "triton", "torch", "numpy"}
)


class ImportedText(NamedTuple):
    """A whole file, or a notebook's cell, as the process imported it."""

    path: str
    source: str
    line: int = 0
    """Where the function that it was proven against starts."""


TextFinder = Callable[[FunctionType | ModuleType], ImportedText | None]
"""For a function, the text that is proven to be its code. For a module, only the likeliest."""


class RunningProgram(Project):
    """It never reads the disk. A `Package` holds the name of a loaded module in place of a path."""

    def __init__(self, find_text: TextFinder) -> None:
        super().__init__(Sources())
        self.find_text = find_text
        self.globals: dict[Module, Globals] = {}
        self._modules: dict[tuple[int, str, str], Module | None] = {}

    def module_of(self, namespace: Globals, text: ImportedText) -> Module | None:
        """A text with the globals that its code runs in. Cells share globals, and reloads do."""
        key = id(namespace), text.path, text.source
        if key not in self._modules:
            self._modules[key] = None
            with suppress(SourceError):
                module = self._modules[key] = Module(Source.from_text(text.path, text.source))
                self.globals[module] = namespace
        return self._modules[key]

    def without_text(self, namespace: Globals) -> Module:
        module = self.module_of(namespace, ImportedText(f"<{namespace.get('__name__')}>", ""))
        assert module
        return module

    def imported(self, module: Module, what: Import, seen: Seen | None = None) -> Symbol | None:
        try:
            parent = self.globals[module].get("__package__")
            name = resolve_name("." * what.level + what.module, parent)
        except ImportError:
            return None
        if is_library(name):
            return f"{name}.{what.name}" if what.name else name
        return self.member(Package(name), what.name) if what.name else Package(name)

    def member(self, package: Package, name: str, seen: Seen | None = None) -> Symbol | None:
        return self.lookup(self.without_text(globals_of(sys.modules.get(package.stem))), name)

    def lookup(self, module: Module, name: str, seen: Seen | None = None) -> Symbol | None:
        return Defined(module, name, []) if name in self.globals[module] else None


def is_library(module_name: object) -> bool:
    """Whether kcheck knows a module by its own models, and follows none of its code."""
    top = str(module_name).partition(".")[0]
    return top in _LIBRARIES or (top in sys.stdlib_module_names and top != "__main__")


def globals_of(module: object) -> Globals:
    """Wakes no lazy module."""
    if not issubclass(type(module), ModuleType):
        return {}
    namespace: Globals = object.__getattribute__(module, "__dict__")
    return namespace


def library_names(live: object, home: str, spellings: list[str]) -> Iterator[str]:
    """The dotted names under which the package of the module `home` has `live`, shortest first."""
    top = home.partition(".")[0].lstrip("_")  # `operator.add` says that it is from `_operator`
    names = [name for name in sys.modules.copy() if name.partition(".")[0] == top]
    for name in sorted(names, key=len):
        namespace = globals_of(sys.modules.get(name))
        yield from (f"{name}.{each}" for each in spellings if namespace.get(each) is live)
