"""The copy of a function's variables that the body of a region works on."""

import ast
from typing import TypeVar

from kcheck.semantic.binder import bound_by
from kcheck.source.parsing import walk

_Held = TypeVar("_Held")
_VARIABLES_PER_LINE = 200
"""To copy more than so many takes longer than to read a line of the region."""


def for_region(variables: dict[str, _Held], region: ast.AST) -> dict[str, _Held]:
    """A small region among very many variables gets only those that it names, which are all that
    it can ask for. Or a function would cost the product of its variables and its regions."""
    assert isinstance(region, ast.stmt)
    if len(variables) < ((region.end_lineno or 0) - region.lineno + 1) * _VARIABLES_PER_LINE:
        return dict(variables)
    return {name: variables[name] for name in _named_in(region) if name in variables}


def _named_in(region: ast.stmt) -> list[str]:
    found = []
    for node in walk(region):
        if type(node) is ast.Name:
            found.append(node.id)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            found += node.names
        elif isinstance(node, ast.stmt):
            found += bound_by(node)
        elif isinstance(node, ast.ExceptHandler | ast.pattern):
            found += filter(None, (getattr(node, field, None) for field in ("name", "rest")))
    return found
