"""One parsed file, with its binder."""

import ast
import os
from collections.abc import Callable, Collection
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

from kcheck.diagnostics.model import Span
from kcheck.semantic.binder import Binder, Binding
from kcheck.semantic.nodes import lies_in
from kcheck.semantic.reads import (
    BODY,
    BYTES,
    FRAME,
    OUTLINE,
    WORD,
    Body,
    Keys,
    Reads,
    key,
)
from kcheck.semantic.shapes import bodies
from kcheck.source.files import Source

_Node = TypeVar("_Node", bound=ast.AST)
_Answer = TypeVar("_Answer")


class Module:
    """A parsed file. Creating one raises `SourceError` if the file does not parse."""

    def __init__(self, source: Source, reads: Reads | None = None) -> None:
        self._source = source
        self.reads = reads or Reads()
        self.path = source.path
        self.size = len(source.data)
        self.folder = os.path.dirname(source.path)
        self.tree = source.tree
        self.binder = Binder(self.tree)
        self.notes: dict[tuple[object, ast.AST], object] = {}
        """Answers to syntactic questions about nodes, kept for as long as the tree is."""
        self.answers: dict[tuple[object, ast.AST], tuple[Any, Keys]] = {}
        """Likewise, each with what was read for it."""
        self.key = key(self.path, BYTES if source.is_notebook else FRAME)
        """What whoever holds the module depends on. Other parts are recorded when read."""
        for name, node in bodies(source):
            node.body = Body.of(node.body, key(self.path, BODY, name), self.reads)
        self.tree.body = Body.of(self.tree.body, key(self.path, OUTLINE), self.reads)

    @property
    def source(self) -> Source:
        """To look at the text is to depend on all the code."""
        self.reads.keys.add(self.path)
        return self._source

    @property
    def unrecorded_source(self) -> Source:
        """For those that keep modules, and for one line of a node that is at hand."""
        return self._source

    def has_word(self, word: str) -> bool:
        """Whether the text has a word, if only in a comment: a reason to search the tree for it."""
        self.reads.keys.add(key(self.path, WORD, word))
        return word in self._source.text

    def work_out(self, question: Callable[["Module", _Node], _Answer], node: _Node) -> _Answer:
        answer, read = self.reads.of(question, self, node)
        self.answers[question, node] = answer, read
        return answer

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
        """Names that a function may rebind through `global`, or the module through `globals()`."""
        return self.binder.rebound_globals

    def exports(self, name: str) -> bool:
        """Whether a star import of this module would take a name, if the module has it."""
        if "__all__" not in self.bindings:
            return not name.startswith("_")
        listed = _listed(self, self.tree)
        return listed is None or name in listed

    @cached_property
    def postponed(self) -> ast.stmt | None:
        """The statement `from __future__ import annotations`, which is part of the frame."""
        for binding in self.reads.ignoring(self.bindings.get, "annotations") or ():
            if binding.imported and binding.imported.module == "__future__":
                return binding.statement
        return None

    def span(self, node: ast.AST) -> Span:
        placed: ast.expr = node  # type: ignore[assignment]
        line, offset = placed.lineno, placed.col_offset
        return self._source.locate(
            line, offset, placed.end_lineno or line, placed.end_col_offset or offset
        )

    def start(self, node: ast.AST) -> Span:
        """An empty span, which names a node whatever becomes of its other lines."""
        placed: ast.expr = node  # type: ignore[assignment]
        line, offset = placed.lineno, placed.col_offset
        return self._source.locate(line, offset, line, offset)

    def holds(self, node: ast.AST) -> bool:
        return self.reads.ignoring(lies_in, node, self.tree)

    def has_word_in(self, node: ast.stmt | ast.expr, words: Collection[str]) -> bool:
        """As `has_word`, for the whole lines that a node covers."""
        self.reads.keys.update(key(self.path, WORD, word) for word in words)
        text, starts = self._source.text, self._line_starts
        start, end = starts[node.lineno - 1], starts[node.end_lineno or node.lineno]
        return any(text.find(word, start, end) >= 0 for word in words)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._source.lines)]


def remembered(
    question: Callable[[Module, _Node], _Answer],
) -> Callable[[Module, _Node], _Answer]:
    """Keeps the answer with the module."""

    def ask(module: Module, node: _Node) -> _Answer:
        known = module.answers.get((question, node))
        if known is None:
            return module.work_out(question, node)
        answer: _Answer = known[0]
        if known[1]:
            module.reads.keys.update(known[1])
        return answer

    return ask


@remembered
def _listed(module: Module, tree: ast.Module) -> set[object] | None:
    """The names in `__all__`, if it is one literal that nothing else touches."""
    tables = module.binder.tables_within(tree)
    match module.bindings["__all__"]:
        case [Binding(value=ast.List(items) | ast.Tuple(items))]:
            literals = [item.value for item in items if isinstance(item, ast.Constant)]
            is_read = any(read.id == "__all__" for table in tables for read in table.reads)
            return set(literals) if len(literals) == len(items) and not is_read else None
    return None
