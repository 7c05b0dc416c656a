"""What the entry points of a module have met so far. It is all that one learns from another."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from enum import Enum

from kcheck.diagnostics.model import Span
from kcheck.options import Footprint
from kcheck.semantic.modules import Module


class Met(Enum):
    RAN = "ran"
    """A function whose body was run."""
    ENTERED = "entered"
    """One of the module's own, while tracing."""
    DEFINED = "defined"
    """One of the module's own, or a class, that was made inside a function."""
    COVERED = "covered"
    """A plain function that needs no run of its own."""
    COMPILED = "compiled"
    """A function that host code calls or compiles."""
    COMPILED_OTHERWISE = "compiled-otherwise"
    """And by another frontend of the DSL than the usual one."""
    SIZED = "sized"
    """A kernel that a caller has given sizes of its own choosing."""
    INCOMPLETE = "incomplete"
    UNSETTLED_TEST = "unsettled"
    """A test that was not static."""
    TAKEN_ARM = "taken"
    SKIPPED_ARM = "skipped"

    def at(self, module: Module, node: ast.AST, name: str = "") -> Footprint:
        return Footprint(self.value, module.start(node), name)


class Trail:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._footprints = defaultdict[str, dict[Span, str]](dict)

    def extend(self, footprints: Iterable[Footprint]) -> None:
        for kind, at, name in footprints:
            self._footprints[kind][at] = name

    def has(self, kind: Met, node: ast.AST, module: Module | None = None) -> bool:
        return (module or self._module).start(node) in self._footprints[kind.value]

    def places(self, kind: Met) -> set[Span]:
        return set(self._footprints[kind.value])

    def names(self, kind: Met) -> list[str]:
        return sorted(self._footprints[kind.value].values())
