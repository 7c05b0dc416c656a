"""What one module binds at its top level."""

import ast
import os
import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from kcheck.diagnostics.model import Span
from kcheck.source.files import Source

_GLOBAL_STATEMENT = re.compile(r"global[ \t\\][\w, \t\\]*(?:[;#]|$)", re.MULTILINE)
_SIMPLE = {ast.Assign, ast.Expr, ast.Return, ast.AugAssign, ast.AnnAssign, ast.FunctionDef}


class Import(NamedTuple):
    """`import module`, or `from module import name` with `level` leading dots."""

    module: str
    name: str | None = None
    level: int = 0
    below: str = ""
    """The rest of the path in `import module.below`, which binds only the first part."""


class Binding(NamedTuple):
    statement: ast.stmt
    imported: Import | None = None
    conditional: bool = False
    """The statement is under an `if`, `try` or loop."""


def import_bindings(node: ast.Import | ast.ImportFrom) -> Iterable[tuple[str, Import]]:
    """The names that an import statement binds, `*` among them."""
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            yield alias.asname or alias.name, Import(node.module or "", alias.name, node.level)
        elif alias.asname:
            yield alias.asname, Import(alias.name)
        else:
            top, _, below = alias.name.partition(".")
            yield top, Import(top, below=below)


def target_names(target: ast.AST) -> list[str]:
    """The plain names in an assignment target, at any depth of unpacking."""
    if type(target) is ast.Name:
        return [target.id]
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for element in target.elts for name in target_names(element)]
    return target_names(target.value) if type(target) is ast.Starred else []


def blocks(node: ast.stmt) -> list[list[ast.stmt]]:
    """The statement lists directly under a compound statement other than `def` or `class`."""
    if type(node) in _SIMPLE:
        return []
    if isinstance(node, (ast.If, ast.For, ast.While, ast.AsyncFor)):
        return [node.body, node.orelse]
    if isinstance(node, (ast.With, ast.AsyncWith)):
        return [node.body]
    if isinstance(node, ast.Match):
        return [case.body for case in node.cases]
    if hasattr(node, "finalbody"):  # `try`, or `try` with `except*`
        tried: ast.Try = node  # type: ignore[assignment]
        return [tried.body, *(h.body for h in tried.handlers), tried.orelse, tried.finalbody]
    return []


def bound_by(node: ast.stmt) -> list[str]:
    """The names that a statement binds itself, leaving out its blocks and any `:=`."""
    if type(node) is ast.Assign:
        targets = node.targets
        if len(targets) == 1:
            return target_names(targets[0])
        return [name for target in targets for name in target_names(target)]
    if type(node) is ast.Expr or type(node) is ast.If:
        return []
    if isinstance(node, (ast.AugAssign, ast.For, ast.AsyncFor)):
        return target_names(node.target)
    if type(node) is ast.AnnAssign:
        return target_names(node.target) if node.value else []
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return [node.name]
    if isinstance(node, (ast.With, ast.AsyncWith)):
        return [n for i in node.items if i.optional_vars for n in target_names(i.optional_vars)]
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return [name for name, _ in import_bindings(node)]
    return []


def collect_bindings(body: list[ast.stmt]) -> dict[str, list[Binding]]:
    """Every binding of each name in a module or class body, in source order."""
    found: dict[str, list[Binding]] = {}
    pending = [(node, False) for node in reversed(body)]
    while pending:
        node, conditional = pending.pop()
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for name, imported in import_bindings(node):
                found.setdefault(name, []).append(Binding(node, imported, conditional))
            continue
        for name in bound_by(node):
            found.setdefault(name, []).append(Binding(node, None, conditional))
        for block in reversed(blocks(node)):
            pending.extend((inner, True) for inner in reversed(block))
    return found


class Module:
    """A parsed file. Creating one raises `SourceError` if the file does not parse."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.path = source.path
        self.folder = os.path.dirname(source.path)
        self.tree = source.tree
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
        return collect_bindings(self.tree.body)

    @cached_property
    def reassigned(self) -> frozenset[str]:
        """Names that a function may rebind through `global`."""
        if not _GLOBAL_STATEMENT.search(self.source.text):
            return frozenset()
        found: set[str] = set()
        pending = list(self.tree.body)
        for node in pending:
            if isinstance(node, ast.Global):
                found.update(node.names)
            elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                pending += node.body
            else:
                pending += [inner for block in blocks(node) for inner in block]
        return frozenset(found)

    def exports(self, name: str) -> bool:
        """Whether a star import of this module would take a name, if the module has it."""
        bindings = self.bindings.get("__all__")
        if not bindings:
            return not name.startswith("_")
        listed = getattr(getattr(bindings[0].statement, "value", None), "elts", None)
        is_literal = listed is not None and all(type(item) is ast.Constant for item in listed)
        if not is_literal or self.source.text.count("__all__") > 1:
            return True
        return any(item.value == name for item in listed or ())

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
