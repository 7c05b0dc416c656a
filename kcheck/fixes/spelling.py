"""How a file spells a library's name at a given place, and the import it lacks if it cannot."""

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from kcheck.dialects.registry import DIALECTS
from kcheck.fixes.outline import Outline, Point, blocks

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Import = ast.Import | ast.ImportFrom

_CUSTOMARY = {k: name for each in DIALECTS.values() for k, name in each.abbreviations.items()}
_KNOWN_BY_SPELLING = {name for each in DIALECTS.values() for name in each.known_by_spelling}


class NewImport(NamedTuple):
    code: str
    after: ast.stmt | None
    """The statement it follows; None for the top of the file."""


class _Binding(NamedTuple):
    target: str | None
    """The dotted name that is imported, or None for any other binding."""
    statement: ast.stmt | None = None


class Speller:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._scopes: dict[ast.AST, dict[str, list[_Binding]]] = {}

    def spell(self, dotted: str, point: Point) -> tuple[str, NewImport | None]:
        chain = self._outline.enclosing(point)
        visible = self._visible(chain, point)
        executed = list(self._executed(chain))
        imported = {
            name: target
            for name, bindings in visible.items()
            if (target := bindings[0].target)
            and all(binding.target == target for binding in bindings)
            and any(binding.statement in executed for binding in bindings)
        }
        spellings = [
            name + dotted.removeprefix(target)
            for name, target in imported.items()
            if _within(dotted, target)
            if dotted != target or dotted not in _KNOWN_BY_SPELLING or dotted.endswith(f".{name}")
        ]
        if spellings:
            return min(spellings, key=lambda spelling: spelling.count(".")), None

        root = dotted.partition(".")[0]
        module = next((module for module in _CUSTOMARY if _within(dotted, module)), root)
        name = _CUSTOMARY.get(module, root)
        while self._taken(name, module, [visible, self._bindings(self._outline.tree)]):
            name += "_"
        code = f"import {module}" if name == module else f"import {module} as {name}"
        return name + dotted.removeprefix(module), NewImport(code, self._place(root, executed))

    def _taken(self, name: str, module: str, scopes: list[dict[str, list[_Binding]]]) -> bool:
        if bindings := [binding for scope in scopes for binding in scope.get(name, ())]:
            return any(binding.target != module for binding in bindings)
        # A name that is used but never bound comes from a star import or is injected.
        return name != module and name in self._used

    @cached_property
    def _used(self) -> set[str]:
        return {node.id for node in ast.walk(self._outline.tree) if isinstance(node, ast.Name)}

    def _place(self, root: str, executed: list[ast.stmt]) -> ast.stmt | None:
        """Beside an import of the same library, which may be lazy or guarded for a reason."""
        related = [
            statement
            for statement in executed
            if isinstance(statement, _Import)
            and any(_within(target or "", root) for _, target in _imports(statement))
        ]
        if related:
            return related[-1]
        last = None
        for index, statement in enumerate(self._outline.tree.body):
            is_docstring = index == 0 and ast.get_docstring(self._outline.tree) is not None
            if statement not in executed or not (is_docstring or isinstance(statement, _Import)):
                break
            last = statement
        return last

    def _executed(self, chain: list[ast.stmt]) -> Iterator[ast.stmt]:
        """The statements that have run on every way to the innermost one of `chain`."""
        for parent, child in zip([self._outline.tree, *chain], chain, strict=False):
            block = next(block for block in blocks(parent) if child in block)
            yield from _unconditional(block[: block.index(child)])

    def _visible(self, chain: list[ast.stmt], point: Point) -> dict[str, list[_Binding]]:
        scopes = [
            statement
            for statement in chain
            if isinstance(statement, _Definition) and point >= self._outline.top(statement.body[0])
        ]
        visible = dict(self._bindings(self._outline.tree))
        for name in self._globals:
            visible[name] = [_Binding(None)]
        for scope in scopes:
            if scope is scopes[-1] or not isinstance(scope, ast.ClassDef):
                visible.update(self._bindings(scope))
        # Parameters of lambdas and targets of comprehensions, in this statement only.
        for node in ast.walk(chain[-1]) if not any(blocks(chain[-1])) else _header(chain[-1]):
            if isinstance(node, ast.Lambda):
                visible.update((name, [_Binding(None)]) for name in _parameters(node.args))
            elif isinstance(node, ast.comprehension):
                names = (name for name in ast.walk(node.target) if isinstance(name, ast.Name))
                visible.update((name.id, [_Binding(None)]) for name in names)
        return visible

    def _bindings(self, scope: ast.Module | _Definition) -> dict[str, list[_Binding]]:
        if scope not in self._scopes:
            found = self._scopes[scope] = {}
            for name, binding in _bound_in(scope):
                found.setdefault(name, []).append(binding)
        return self._scopes[scope]

    @cached_property
    def _globals(self) -> set[str]:
        """Names that some function declares `global`, and so may rebind."""
        names = set()
        pending = list(self._outline.tree.body)
        while pending:
            statement = pending.pop()
            if isinstance(statement, ast.Global):
                names.update(statement.names)
            for block in blocks(statement):
                pending += block
        return names


def _within(dotted: str, prefix: str) -> bool:
    return f"{dotted}.".startswith(f"{prefix}.")


def _unconditional(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in block:
        if isinstance(statement, ast.Try | ast.With):
            yield from _unconditional(statement.body)
        yield statement


def _header(statement: ast.stmt) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(statement):
        if not isinstance(child, ast.stmt | ast.ExceptHandler):
            yield from ast.walk(child)


def _parameters(arguments: ast.arguments) -> Iterator[str]:
    return (node.arg for node in ast.iter_child_nodes(arguments) if isinstance(node, ast.arg))


def _imports(statement: _Import) -> Iterator[tuple[str, str | None]]:
    for alias in statement.names:
        if isinstance(statement, ast.ImportFrom):
            target = None if statement.level else f"{statement.module}.{alias.name}"
            yield alias.asname or alias.name, target
        else:
            root = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (root, root)


def _bound_in(scope: ast.Module | _Definition) -> Iterator[tuple[str, _Binding]]:
    if not isinstance(scope, ast.Module | ast.ClassDef):
        yield from ((name, _Binding(None)) for name in _parameters(scope.args))
    pending: list[ast.AST] = [*scope.body, *getattr(scope, "type_params", ())]
    while pending:
        node = pending.pop()
        if isinstance(node, _Import):
            yield from ((name, _Binding(target, node)) for name, target in _imports(node))
        elif isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                yield node.id, _Binding(None)
        elif isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not _marks_absence(node):
            # Definitions, `except ... as`, captures in patterns and type parameters.
            if isinstance(name := getattr(node, "name", None) or getattr(node, "rest", None), str):
                yield name, _Binding(None)
            if not isinstance(node, _Definition):
                pending += ast.iter_child_nodes(node)


def _marks_absence(node: ast.AST) -> bool:
    """Whether this is `except ImportError: library = None`, which shadows nothing that works."""
    return (
        isinstance(node, ast.ExceptHandler)
        and (
            isinstance(node.type, ast.Name)
            and node.type.id in ("ImportError", "ModuleNotFoundError")
        )
        and all(
            isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant)
            for statement in node.body
        )
    )
