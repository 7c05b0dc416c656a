"""The parts of a node of the syntax tree. Nothing here knows what a name refers to."""

import ast
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from kcheck.semantic.reads import unrecorded
from kcheck.source.parsing import children, walk

Function = ast.FunctionDef | ast.AsyncFunctionDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
NestedScope = Function | ast.Lambda | ast.ClassDef | Comprehension
"""A node that opens a scope within another."""

if sys.version_info >= (3, 11):
    Try = ast.Try | ast.TryStar
else:
    Try = ast.Try

_SIMPLE = {ast.Assign, ast.Expr, ast.Return, ast.AugAssign, ast.AnnAssign, ast.FunctionDef}
_TOKENS = ast.expr_context | ast.operator | ast.boolop | ast.unaryop | ast.cmpop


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
    if isinstance(node, Try):
        return [node.body, *(h.body for h in node.handlers), node.orelse, node.finalbody]
    return []


def statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Every statement in a block, in order, without entering a `def` or `class`."""
    pending = body[::-1]
    while pending:
        node = pending.pop()
        yield node
        for block in blocks(node)[::-1]:
            pending += block[::-1]


def declarations(tree: ast.Module) -> list[ast.Global | ast.Nonlocal]:
    """Found from the statements alone. They count as part of the module's frame."""
    found = []
    for node in (pending := unrecorded(tree.body)):
        if type(node) is ast.Assign or type(node) is ast.Expr:
            continue
        if isinstance(node, (ast.Global, ast.Nonlocal)):
            found.append(node)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            pending += unrecorded(node.body)
        for block in blocks(node):
            pending += block
    return found


def parameters(node: Function | ast.Lambda) -> list[ast.arg]:
    args = node.args
    starred = [arg for arg in (args.vararg, args.kwarg) if arg]
    return [*args.posonlyargs, *args.args, *args.kwonlyargs, *starred]


def hands_on_receiver(method: Function) -> bool:
    """Whether its first parameter is called, or is the first argument of a call."""
    receiver = [arg.arg for arg in parameters(method)[:1]]
    calls = (n for s in unrecorded(method.body) for n in walk(s) if type(n) is ast.Call)
    parts = (part for call in calls for part in (call.func, *call.args[:1]))
    return any(type(part) is ast.Name and part.id in receiver for part in parts)


def target_names(target: ast.AST) -> list[str]:
    """The plain names in an assignment target, at any depth of unpacking."""
    if type(target) is ast.Name:
        return [target.id]
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for element in target.elts for name in target_names(element)]
    return target_names(target.value) if type(target) is ast.Starred else []


def outer_parts(node: ast.AST) -> list[ast.AST]:
    """The children that lie in the same scope as the node: all, unless it opens a scope."""
    if type(node) is ast.Attribute:
        return [node.value]
    if type(node) is ast.Call:
        return [node.func, *node.args, *node.keywords]
    if isinstance(node, Function):
        return [*node.decorator_list, node.args, *filter(None, [node.returns])]
    if isinstance(node, ast.Lambda):
        return [node.args]
    if isinstance(node, ast.ClassDef):
        return [*node.decorator_list, *node.bases, *node.keywords]
    if isinstance(node, Comprehension):
        return [node.generators[0].iter]
    return [child for child in children(node) if not isinstance(child, _TOKENS)]


def inner_parts(node: ast.Module | NestedScope) -> list[ast.AST]:
    """The children that lie in the scope which the node opens. Those of the clauses of a
    comprehension count as its own.
    """
    if isinstance(node, ast.Lambda):
        return [node.body]
    if not isinstance(node, Comprehension):
        return [*node.body]
    results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
    clauses = (part for each in node.generators for part in (each.target, each.iter, *each.ifs))
    return [*results, *(part for part in clauses if part is not node.generators[0].iter)]


def position(node: ast.stmt | ast.expr | ast.arg | ast.alias) -> tuple[int, int]:
    """A key that sorts nodes by where they start."""
    return node.lineno, node.col_offset


def lies_in(node: ast.AST, root: ast.AST) -> bool:
    """Only the statements of `root` that cover the node's first line are searched."""
    line = getattr(node, "lineno", 0)
    for outer in (pending := [root]):
        for _, value in ast.iter_fields(outer):
            parts = value if isinstance(value, list) else [value]
            if parts and isinstance(parts[0], ast.stmt):
                ending = bisect_left(parts, line, key=lambda each: each.end_lineno)
                parts = parts[ending : bisect_right(parts, line, key=first_line)]
            pending += (part for part in parts if isinstance(part, ast.AST))
    return node in pending


def first_line(node: ast.stmt) -> int:
    """With its decorators."""
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
