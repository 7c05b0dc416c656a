"""Tensors whose leading dimension is chosen from their strides, and then compiled in."""

import ast
from collections.abc import Iterator

from kcheck.dialects.cute.caching.dependencies import Dependencies, name_of, root_of
from kcheck.semantic.nodes import Function
from kcheck.source.parsing import walk

_MAX_STEPS = 3


def chosen_strides(flow: Dependencies, arguments: list[ast.expr]) -> Iterator[ast.expr]:
    """`x.stride` for each parameter `x` whose strides decide the type of one of the arguments."""
    for argument in arguments:
        for value in flow.values_of(argument):
            for name in _deciding(flow, value, _MAX_STEPS):
                if name in flow.parameters and name not in flow.assignments:
                    yield ast.copy_location(ast.Attribute(ast.Name(name), "stride"), argument)


def _deciding(flow: Dependencies, value: ast.AST, helpers: int) -> Iterator[str]:
    for call in (part for part in walk(value) if type(part) is ast.Call):
        if type(call.func) is ast.Attribute and call.func.attr == "mark_layout_dynamic":
            for given in (*call.args, *(keyword.value for keyword in call.keywords)):
                yield from _strides_read(flow, given, _MAX_STEPS)
            continue
        for found in flow.resolver.definitions(flow.site(call.func)) if helpers else ():
            if isinstance(found.node, Function) and found.scope.module is flow.scope.module:
                helper = Dependencies(flow.resolver, found.scope.enter(found.node))
                for name in set(_deciding(helper, found.node, helpers - 1)):
                    yield from map(name_of, helper.arguments_for(name, call))


def _strides_read(flow: Dependencies, node: ast.expr, steps: int) -> Iterator[str]:
    for part in walk(node):
        if type(part) is ast.Attribute and part.attr == "stride":
            yield root_of(part) or ""
        assignments = flow.assignments.get(name_of(part), []) if steps else []
        for assignment in assignments:
            for source in (assignment.value, *flow.deciding(assignments, assignment)):
                yield from _strides_read(flow, source, steps - 1)
