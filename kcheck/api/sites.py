"""Places in a syntax tree, found without walking all of it."""

import ast
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from kcheck.semantic.modules import Module
from kcheck.source.parsing import children

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_EXPRESSIONS = (ast.expr, ast.arguments, ast.alias)


class Site(NamedTuple):
    """A node, with the way to it from the top of its module."""

    module: Module
    node: ast.AST
    parent: "Site | None" = None

    def child(self, node: ast.AST) -> "Site":
        return Site(self.module, node, self)

    def children(self) -> Iterator["Site"]:
        return map(self.child, children(self.node))

    def steps(self) -> Iterator[tuple["Site", ast.AST]]:
        """Each ancestor, innermost first, with its child on the way here."""
        site = self
        while site.parent is not None:
            yield site.parent, site.node
            site = site.parent

    def functions(self) -> Iterator["Site"]:
        """The functions whose bodies hold this place, innermost first."""
        for outer, inner in self.steps():
            if isinstance(outer.node, FUNCTIONS) and isinstance(inner, ast.stmt):
                yield outer

    def walk(self, nested: bool = True) -> Iterator["Site"]:
        """This place and all below it; the bodies of inner functions only if `nested`."""
        pending = [self]
        while pending:
            site = pending.pop()
            yield site
            if nested or site is self or not isinstance(site.node, (*FUNCTIONS, ast.Lambda)):
                pending.extend(reversed(list(site.children())))

    @property
    def above(self) -> ast.AST | None:
        return self.parent.node if self.parent else None

    @property
    def qualified_name(self) -> str | None:
        """Of the function that holds this place."""
        function = next((s for s, _ in self.steps() if isinstance(s.node, FUNCTIONS)), None)
        if function is None:
            return None
        scopes = [function.node, *(outer.node for outer, _ in function.steps())]
        named = [node.name for node in scopes if isinstance(node, (*FUNCTIONS, ast.ClassDef))]
        return ".".join(reversed(named))


def offsets(text: str, word: str) -> Iterator[int]:
    """Where a word, which may end in punctuation, starts other than within a longer name."""
    position = text.find(word)
    while position >= 0:
        before = text[position - 1 : position]
        if not (before.isalnum() or before == "_"):
            yield position
        position = text.find(word, position + 1)


def lines_at(text: str, positions: Iterable[int]) -> list[int]:
    """The line numbers of offsets in a text, in order."""
    lines, line, previous = [], 1, 0
    for position in sorted(positions):
        line += text.count("\n", previous, position)
        lines.append(line)
        previous = position
    return lines


def touching(site: Site, lines: list[int]) -> list[Site]:
    """The children of a node that lie on any of these lines, last first."""
    found = []
    for node in children(site.node):
        if (last := getattr(node, "end_lineno", None)) is not None:
            placed: Any = (getattr(node, "decorator_list", None) or [node])[0]
            index = bisect_left(lines, placed.lineno)
            if index == len(lines) or lines[index] > last:
                continue
        elif not node._fields:
            continue
        found.append(Site(site.module, node, site))
    return found[::-1]


def sites_at(module: Module, positions: Iterable[int], statements: bool = False) -> Iterator[Site]:
    """Every node that touches the line of one of these offsets; if `statements`, no expression."""
    lines = lines_at(module.source.text, positions)
    pending = [Site(module, module.tree)] if lines else []
    while pending:
        site = pending.pop()
        if not (statements and isinstance(site.node, _EXPRESSIONS)):
            yield site
            pending += touching(site, lines)


def last_name(node: ast.AST | None) -> str:
    """The final identifier of `a.b.c`, `c` or a call of either."""
    node = node.func if isinstance(node, ast.Call) else node
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""
