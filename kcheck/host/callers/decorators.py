"""The arguments that a decorator may pass where the callers leave them out, as a tuner does."""

import ast
import sys
from collections.abc import Iterator, Sequence

from kcheck.engine.closures import Function
from kcheck.semantic.modules import Module
from kcheck.source.parsing import walk

_TUNERS = ("autotune", "heuristics")
"""Functions of the DSLs' libraries."""
_MAX_STEPS = 2


def supplied(function: Function, decorator: str, node: ast.Call, package: str) -> list[str]:
    """Any, for the DSL's own tuners. For a decorator of the project: those that it is told of, and
    with one of them, all that the function requires."""
    shape, library = function.outline, decorator.partition(".")[0]
    if library == package or library in sys.stdlib_module_names:
        return sorted(shape.keywords) if decorator.rpartition(".")[2] in _TUNERS else []
    given = [*node.args, *(keyword.value for keyword in node.keywords)]
    named = shape.keywords.intersection(_keys(function.module, given, _MAX_STEPS))
    return sorted(named | shape.keywords.intersection(shape.required)) if named else []


def _keys(module: Module, trees: Sequence[ast.AST], steps: int) -> Iterator[object]:
    """Of the dictionaries and the calls in some code, and in the globals that it reads."""
    for node in (node for tree in trees for node in walk(tree)):
        if type(node) is ast.Dict:
            yield from (key.value for key in node.keys if type(key) is ast.Constant)
        elif type(node) is ast.keyword:
            yield node.arg
        elif type(node) is ast.Name and steps:
            bound = [binding.statement for binding in module.bindings.get(node.id, ())]
            yield from _keys(module, bound, steps - 1)
