"""One parsed file, with its binder."""

import ast
import os
from functools import cached_property

from kcheck.diagnostics.model import Span
from kcheck.semantic.binder import Binder, Binding
from kcheck.source.files import Source


class Module:
    """A parsed file. Creating one raises `SourceError` if the file does not parse."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.path = source.path
        self.folder = os.path.dirname(source.path)
        self.tree = source.tree
        self.binder = Binder(self.tree)
        self.notes: dict[tuple[object, ast.AST], object] = {}
        """Answers to syntactic questions about nodes, kept for as long as the tree is."""

    @property
    def name(self) -> str:
        """The last part of the module's dotted name."""
        stem = os.path.splitext(os.path.basename(self.path))[0]
        return os.path.basename(self.folder) if stem == "__init__" else stem

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        """Top-level names. Star imports are listed under `*`."""
        return self.binder.table(self.tree).bindings

    @property
    def reassigned(self) -> frozenset[str]:
        """Names that a function may rebind through `global`."""
        return self.binder.rebound_globals

    def exports(self, name: str) -> bool:
        """Whether a star import of this module would take a name, if the module has it."""
        if "__all__" not in self.bindings:
            return not name.startswith("_")
        return self._listed is None or name in self._listed

    @cached_property
    def _listed(self) -> set[object] | None:
        """The names in `__all__`, if it is one literal that nothing else touches."""
        tables = self.binder.tables_within(self.tree)
        match self.bindings["__all__"]:
            case [Binding(value=ast.List(items) | ast.Tuple(items))]:
                literals = [item.value for item in items if isinstance(item, ast.Constant)]
                is_read = any(read.id == "__all__" for table in tables for read in table.reads)
                return set(literals) if len(literals) == len(items) and not is_read else None
        return None

    @cached_property
    def postponed(self) -> ast.stmt | None:
        """The statement `from __future__ import annotations`, if there is one."""
        for binding in self.bindings.get("annotations", ()):
            if binding.imported and binding.imported.module == "__future__":
                return binding.statement
        return None

    def span(self, node: ast.AST) -> Span:
        placed: ast.expr = node  # type: ignore[assignment]
        line, offset = placed.lineno, placed.col_offset
        return self.source.locate(
            line, offset, placed.end_lineno or line, placed.end_col_offset or offset
        )

    def text_of(self, node: ast.stmt | ast.expr) -> str:
        """The whole lines that a node covers."""
        return "\n".join(self.source.lines[node.lineno - 1 : node.end_lineno])
