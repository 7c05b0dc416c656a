"""Which annotations the compiler gets as strings."""

import ast

from kcheck.engine.closures import Scope
from kcheck.semantic.modules import Module


def is_string(module: Module, annotation: ast.expr | None) -> bool:
    if type(annotation) is ast.Constant and isinstance(annotation.value, str):
        return True
    return annotation is not None and module.postponed is not None


def is_postponed(scope: Scope, annotation: ast.expr | None) -> bool:
    """What is defined in a traced function is compiled again, without the `__future__` import."""
    return is_string(scope.module, annotation) and not (scope.frame and scope.frame.rewritten)
