"""Names that are given twice, which Python's parser accepts and its compiler refuses."""

import ast
from collections.abc import Iterable, Iterator

from kcheck.diagnostics.model import Diagnostic, Label
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import Function, parameters, position
from kcheck.semantic.scopes import Scope


def repeated_names(module: Module) -> Iterator[Diagnostic]:
    for scope in Scope.of(module).walk():
        if isinstance(scope.node, Function | ast.Lambda):
            declared = sorted(parameters(scope.node), key=position)
            yield from _repeats(scope, declared, "parameter `{}` is declared twice")
        for call in scope.table.calls:
            if len(call.keywords) > 1:
                yield from _repeats(scope, call.keywords, "keyword `{}` is given twice")


def _repeats(
    scope: Scope, named: Iterable[ast.arg | ast.keyword], message: str
) -> Iterator[Diagnostic]:
    module, seen = scope.module, dict[str, ast.AST]()
    for node in named:
        if node.arg and (first := seen.setdefault(node.arg, node)) is not node:
            yield Diagnostic(
                "syntax-error",
                "error",
                message.format(node.arg),
                module.span(node),
                labels=(Label(module.span(first), "first here"),),
                notes=("Python cannot import this file",),
                function=scope.qualified_name or None,
            )
