"""Questions about a function's text. Answers are kept with the module."""

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from kcheck.semantic.modules import Module, blocks, bound_by
from kcheck.source.parsing import children

_Node = TypeVar("_Node", bound=ast.AST)
_Answer = TypeVar("_Answer")
_ONLY_WORDS = bytes(c if c > 127 or chr(c).isalnum() or c == ord("_") else 32 for c in range(256))


def remembered(
    question: Callable[[Module, _Node], _Answer],
) -> Callable[[Module, _Node], _Answer]:
    def ask(module: Module, node: _Node) -> _Answer:
        answer: Any = module.notes.get((question, node), ask)
        if answer is ask:
            answer = module.notes[question, node] = question(module, node)
        return answer  # type: ignore[no-any-return]

    return ask


def statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Every statement in a block, in order, without entering a `def` or `class`."""
    pending = body[::-1]
    while pending:
        node = pending.pop()
        yield node
        for block in blocks(node)[::-1]:
            pending += block[::-1]


def around_word(module: Module, root: ast.stmt | ast.expr, word: str) -> list[ast.AST]:
    """The nodes of a tree, without those on whose lines a word does not stand."""
    text = module.source.lines
    rows = range(root.lineno, (root.end_lineno or 0) + 1)
    lines = [row for row in rows if word in text[row - 1]]
    found: list[ast.AST] = [root]
    for node in found:
        for child in children(node):
            first, last = getattr(child, "lineno", 0), getattr(child, "end_lineno", rows.stop)
            if bisect_left(lines, first) < bisect_right(lines, last):
                found.append(child)
    return found


def binds_above(site: ast.AST, use: ast.AST) -> bool:
    """Whether a binding is complete on an earlier line. An assignment's right side comes first."""
    is_assignment = isinstance(site, (ast.Assign, ast.AugAssign, ast.AnnAssign))
    return getattr(site, "end_lineno" if is_assignment else "lineno", 0) < getattr(use, "lineno", 0)


def parameters(node: ast.FunctionDef | ast.Lambda) -> list[ast.arg]:
    args = node.args
    starred = [arg for arg in (args.vararg, args.kwarg) if arg]
    return [*args.posonlyargs, *args.args, *args.kwonlyargs, *starred]


@remembered
def assigned(module: Module, node: ast.stmt) -> dict[str, ast.stmt]:
    """The names bound in the body of a function or compound statement, with the first binding."""
    found: dict[str, ast.stmt] = {}
    if isinstance(node, ast.FunctionDef):
        body = node.body
    else:
        body = [inner for block in blocks(node) for inner in block]
    for inner in statements(body):
        for name in bound_by(inner):
            found.setdefault(name, inner)
    if ":=" in module.text_of(node):
        for part in around_word(module, node, ":="):
            if type(part) is ast.NamedExpr:
                found.setdefault(part.target.id, node)
    return found


@dataclass(slots=True)
class Outline:
    positional: list[str]
    keywords: frozenset[str]
    required: list[str]
    defaults: dict[str, ast.expr]
    annotated: dict[str, ast.arg]
    vararg: str | None
    kwarg: str | None
    locals: frozenset[str]
    is_generator: bool
    type_tested: frozenset[str]
    """The names of which it asks `isinstance`."""
    is_abstract: bool
    """The body is a placeholder for what a subclass does."""


@remembered
def outline(module: Module, node: ast.FunctionDef | ast.Lambda) -> Outline:
    args = node.args
    positional = [arg.arg for arg in (*args.posonlyargs, *args.args)]
    keyword_only = [arg.arg for arg in args.kwonlyargs]
    defaults = dict(zip(positional[::-1], args.defaults[::-1], strict=False))
    defaults |= {n: d for n, d in zip(keyword_only, args.kw_defaults, strict=True) if d}
    names = {arg.arg for arg in parameters(node)}
    is_generator, text = False, module.text_of(node)
    if isinstance(node, ast.FunctionDef):
        names.update(assigned(module, node))
        if (module.reassigned and "global" in text) or "nonlocal" in text:
            for inner in statements(node.body):
                if isinstance(inner, (ast.Global, ast.Nonlocal)):
                    names.difference_update(inner.names)
        is_generator = "yield" in text and any(
            isinstance(getattr(inner, "value", None), (ast.Yield, ast.YieldFrom))
            for inner in statements(node.body)
        )
    return Outline(
        positional,
        frozenset((*positional[len(args.posonlyargs) :], *keyword_only)),
        [name for name in (*positional, *keyword_only) if name not in defaults],
        defaults,
        {a.arg: a for a in (*args.posonlyargs, *args.args, *args.kwonlyargs) if a.annotation},
        args.vararg.arg if args.vararg else None,
        args.kwarg.arg if args.kwarg else None,
        frozenset(names),
        is_generator,
        _type_tested(module, node) if "isinstance" in text else frozenset(),
        isinstance(node, ast.FunctionDef) and _is_placeholder(node.body),
    )


def _is_placeholder(body: list[ast.stmt]) -> bool:
    last, first = body[-1], getattr(body[0], "value", None)
    if len(body) > 2 or (len(body) == 2 and type(first) is not ast.Constant):
        return False
    if type(last) is ast.Raise:
        return "NotImplemented" in ast.dump(last)
    return type(last) is ast.Pass or (type(last) is ast.Expr and type(last.value) is ast.Constant)


@remembered
def free_names(module: Module, node: ast.FunctionDef | ast.Lambda) -> dict[str, ast.Name]:
    """The names that a function reads without binding them, with the first use of each."""
    found: dict[str, ast.Name] = {}

    def visit(part: ast.AST, bound: frozenset[str]) -> None:
        if type(part) is ast.Name:
            if part.id not in bound:
                found.setdefault(part.id, part)
        elif isinstance(part, (ast.FunctionDef, ast.Lambda)):
            for default in outline(module, part).defaults.values():
                visit(default, bound)
            for use in free_names(module, part).values():
                visit(use, bound)
        elif type(part) is ast.AnnAssign:
            for child in filter(None, (part.target, part.value)):
                visit(child, bound)
        else:
            for clause in getattr(part, "generators", ()):
                bound |= {n.id for n in ast.walk(clause.target) if type(n) is ast.Name}
            for inner in children(part):
                visit(inner, bound)

    for part in node.body if isinstance(node.body, list) else [node.body]:
        visit(part, outline(module, node).locals)
    return found


@remembered
def stored_attributes(module: Module, node: ast.FunctionDef) -> frozenset[str]:
    """The attributes that a method assigns on its first parameter."""
    receiver = next(iter(outline(module, node).positional), None)
    found = set()
    if re.search(rf"\n[ \t\f(]*{receiver}\s*\.\s*\w+\s*[-+*/|&:,=]", module.text_of(node)):
        for inner in statements(node.body):
            targets = list(getattr(inner, "targets", None) or [getattr(inner, "target", None)])
            for target in targets:
                if isinstance(target, (ast.Tuple, ast.List)):
                    targets += target.elts
                elif type(target) is ast.Attribute and getattr(target.value, "id", "") == receiver:
                    found.add(target.attr)
    return frozenset(found)


@remembered
def words(module: Module, node: ast.FunctionDef) -> frozenset[str]:
    """Every word in a function's body: a cheap superset of the names that it mentions."""
    lines = module.source.lines[node.body[0].lineno - 1 : node.end_lineno]
    masked = " ".join(lines).encode(errors="ignore").translate(_ONLY_WORDS)
    return frozenset(masked.decode().split())


def _type_tested(module: Module, node: ast.FunctionDef | ast.Lambda) -> frozenset[str]:
    found = set()
    for part in around_word(module, node, "isinstance"):
        match part:
            case ast.Call(ast.Name("isinstance"), [ast.Name(name), _]):
                found.add(name)
    return frozenset(found)


def first_name(node: ast.AST) -> str | None:
    """`a` for `a` or `a.b.c`."""
    while type(node) is ast.Attribute:
        node = node.value
    return node.id if type(node) is ast.Name else None


def last_name(node: ast.AST) -> str | None:
    """`c` for `c` or `a.b.c`."""
    if type(node) is ast.Name:
        return node.id
    return node.attr if type(node) is ast.Attribute else None


def quoted(node: ast.AST, limit: int = 40) -> str:
    """An expression between backticks, for a message."""
    text = node.arg if type(node) is ast.arg else ast.unparse(node).partition("\n")[0]
    return f"`{text if len(text) <= limit else text[: limit - 3] + '...'}`"
