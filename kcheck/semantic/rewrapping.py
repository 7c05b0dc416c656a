"""Finds the functions that a module's own statements replace with `globals()[name] = ...`."""

import ast
from collections.abc import Iterator

from kcheck.semantic.nodes import statements
from kcheck.semantic.reads import unrecorded


def replaced_by_key(tree: ast.Module) -> set[str]:
    """Where the keys cannot be listed, a call's result may replace any undecorated function.

    The answer counts as part of the module's frame.
    """
    body = list(statements(unrecorded(tree.body)))
    functions = [node for node in body if type(node) is ast.FunctionDef]
    found: set[object] = set()
    for key, value in _stores(body):
        if (keys := _listed(key, body)) is not None:
            found.update(keys)
        elif type(value) is ast.Call:
            found.update(node.name for node in functions if not node.decorator_list)
    return {node.name for node in functions if node.name in found}


def _stores(body: list[ast.stmt]) -> Iterator[tuple[ast.expr, ast.expr]]:
    for node in body:
        if type(node) is ast.Assign and type(target := node.targets[0]) is ast.Subscript:
            match target.value:
                case ast.Call(ast.Name("globals" | "vars" | "locals"), []):
                    yield target.slice, node.value


def _listed(key: ast.expr, body: list[ast.stmt]) -> list[object] | None:
    """A constant, or the literals that the variable of a loop takes."""
    if type(key) is ast.Constant:
        return [key.value]
    sources = [node.iter for node in body if type(node) is ast.For and _is(node.target, key)]
    if len(sources) == 1 and type(name := sources[0]) is ast.Name:
        sources = [n.value for n in body if type(n) is ast.Assign and _is(n.targets[0], name)]
    match sources:
        case [ast.Tuple(items) | ast.List(items) | ast.Set(items)]:
            literals: list[object] = [item.value for item in items if type(item) is ast.Constant]
            return literals if len(literals) == len(items) else None
    return None


def _is(a: ast.expr, b: ast.expr) -> bool:
    return type(a) is ast.Name and type(b) is ast.Name and a.id == b.id
