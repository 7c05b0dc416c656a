"""Whether `@cute.jit` alone is a remedy for a plain function."""

import ast
from collections.abc import Iterator

_BLOCKS = (ast.If, ast.For, ast.While)
_EXITS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def further_change(function: ast.FunctionDef | ast.AsyncFunctionDef) -> str | None:
    """What else must change once the decorator has made each block a runtime region."""
    nodes = list(_own_nodes(function))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
    for block in (node for node in nodes if isinstance(node, _BLOCKS)):
        earlier = {name.id for name in names if name.lineno < block.lineno and _is_stored(name)}
        later = [name for name in names if name.lineno > (block.end_lineno or block.lineno)]
        rebound = {name.id for name in later if _is_stored(name)}
        read_later = {name.id for name in later} - rebound - earlier - parameters
        for node in _own_nodes(block):
            if isinstance(node, _EXITS):
                return f"take the `{type(node).__name__.lower()}` out of the runtime block"
            if isinstance(node, ast.Attribute) and _is_stored(node):
                return f"assign `{ast.unparse(node)}` after the runtime block, from a local"
            if isinstance(node, ast.Name) and _is_stored(node) and node.id in read_later:
                return f"bind `{node.id}` before the runtime block"
    return None


def _is_stored(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)


def _own_nodes(root: ast.AST) -> Iterator[ast.AST]:
    """Those below `root`, without entering a nested definition."""
    pending = list(ast.iter_child_nodes(root))
    for node in pending:
        yield node
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)
