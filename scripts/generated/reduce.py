"""Shrinks a kernel while something stays true of it."""

import ast
import copy
import re
from collections.abc import Callable, Iterator

from .kernels import is_python, with_imports

_KEPT = re.compile(r"entry|Op|Config|__\w+__")


def _replacements(node: ast.AST, text: str, top: bool) -> Iterator[list[ast.stmt] | ast.expr]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        if not _KEPT.fullmatch(node.name) and len(re.findall(rf"\b{node.name}\b", text)) == 1:
            yield []
    elif isinstance(node, ast.stmt) and not isinstance(node, ast.Assert) and not top:
        if not re.match(r"w\d+ \+= 1|self\.\w+ = [A-Zab]$|\w+: \S+$", ast.unparse(node)):
            yield []
        if isinstance(node, ast.If | ast.For | ast.While):
            yield from filter(None, (node.body, node.orelse))
    elif isinstance(node, ast.IfExp):
        yield from (node.body, node.orelse)
    elif isinstance(node, ast.BinOp) and "None" not in ast.unparse(node):
        yield from (node.left, node.right)
    elif isinstance(node, ast.BoolOp):
        yield from node.values
    elif isinstance(node, ast.Call) and re.match(r"helper|f\d|min|max|sum", ast.unparse(node)):
        yield from (ast.parse(simple, mode="eval").body for simple in ("n", "x[0]"))


def _places(node: ast.AST) -> Iterator[tuple[ast.AST, str, int | None]]:
    """Where each node below `node` hangs: statements from the last, outermost first."""
    if isinstance(node, ast.FunctionDef) and "mlir" in node.name:
        return
    for name, value in ast.iter_fields(node):
        children = list(enumerate(value))[::-1] if isinstance(value, list) else [(None, value)]
        for index, child in children:
            if isinstance(child, ast.AST):
                yield node, name, index
                yield from _places(child)


def _text(tree: ast.Module) -> str:
    tree = copy.copy(tree)
    tree.body = [n for n in tree.body if not isinstance(n, ast.Import | ast.ImportFrom)]
    return with_imports(ast.unparse(tree) + "\n")


def _shrink_once(tree: ast.Module, holds: Callable[[str], bool], kind: type) -> bool:
    shrunk, text = False, _text(tree)
    alive = set(ast.walk(tree))
    for parent, name, index in list(_places(tree)):
        old = getattr(parent, name)
        if parent not in alive or (index is not None and index >= len(old)):
            continue
        node = old if index is None else old[index]
        for new in _replacements(node, text, parent is tree) if isinstance(node, kind) else ():
            if index is not None:
                new = [*old[:index], *(new if isinstance(new, list) else [new]), *old[index + 1 :]]
            setattr(parent, name, new if new or name != "body" else [ast.Pass()])
            if (smaller := _text(tree)) != text and is_python(smaller) and holds(smaller):
                shrunk, text, alive = True, smaller, set(ast.walk(tree))
                break
            setattr(parent, name, old)
    return shrunk


def reduce(text: str, holds: Callable[[str], bool]) -> str:
    """A kernel of which `holds` is true, and from which no one piece can be dropped."""
    tree = ast.parse(text)
    while _shrink_once(tree, holds, ast.stmt) | _shrink_once(tree, holds, ast.expr):
        text = _text(tree)
    return text
