"""Optional parameters of a host function. Whether one is None is fixed when a kernel compiles."""

import ast
from collections.abc import Iterator

from kcheck.dialects.cute.caching.dependencies import Check, Dependencies, name_of
from kcheck.semantic import syntax

ABSENCE = " is None"
"""Follows the name of a parameter, where only that much of it is compiled in."""


class Absence(ast.expr):
    """Stands for whether a variable is None, among the expressions that are compiled in."""

    name: str


def tested(node: ast.AST) -> str:
    """`x` for `x is None` and `x is not None`; else the empty string."""
    match node:
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
            return name
    return ""


def absence_of(value: ast.expr) -> Absence:
    found = ast.copy_location(Absence(), value)
    found.name = tested(value) or name_of(value)
    return found


def deciding_absence(flow: Dependencies, arguments: list[ast.expr]) -> Iterator[Absence]:
    """That of each variable which decides whether one of the arguments is None."""
    for argument in arguments:
        for value in flow.values_of(argument.value if type(argument) is ast.Starred else argument):
            match value:
                case ast.Name(name) if name in flow.parameters:
                    yield absence_of(value)
                case ast.IfExp(test) if _none_with(value):
                    yield absence_of(test)
                case ast.ListComp(item, [ast.comprehension(ast.Name(each), listed, [])]) if (
                    isinstance(listed, ast.Tuple | ast.List) and _none_with(item) == each
                ):
                    yield from map(absence_of, listed.elts)


def _none_with(value: ast.expr) -> str:
    """`x` for `f(x) if x is not None else None`."""
    if type(value) is ast.IfExp and _is_none(value.body) != _is_none(value.orelse):
        return tested(value.test)
    return ""


def is_free(flow: Dependencies, name: str) -> bool:
    """Whether a parameter may be given or left out, whatever the other arguments are."""
    if name not in flow.parameters or not _is_none(_default(flow, name)):
        return False
    for assignment in flow.assignments.get(name, ()):
        is_chosen = isinstance(assignment.value, ast.IfExp | ast.BoolOp)
        if is_chosen or flow.conditions_of(assignment.statement):
            return False
    return not any(_ties(check, flow, name) for check in flow.checks)


def only_declines(flow: Dependencies, check: Check) -> bool:
    """Whether a check refuses an option in one mode, which makes no further use of it."""
    name = _held_to_default(flow, check.test, True)
    modes = {ast.dump(test) for test in flow.conditions_of(check.statement)} if name else set()
    if not modes:
        return False
    uses = (flow.statement_of(call) for call in flow.calls_given.get(name, ()))
    tests = {test for use in uses for test in flow.tests_around(use)}
    return modes.isdisjoint(map(ast.dump, tests))


def _held_to_default(flow: Dependencies, test: ast.expr, holds: bool) -> str:
    """The parameter of which a test says that it has its default."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return _held_to_default(flow, operand, not holds)
        case ast.Name(name):
            wanted: object = holds
        case ast.Compare(ast.Name(name), [operator], [ast.Constant(wanted)]):
            if not isinstance(operator, ast.Is | ast.Eq if holds else ast.IsNot | ast.NotEq):
                return ""
        case _:
            return ""
    default = _default(flow, name)
    return name if type(default) is ast.Constant and default.value == wanted else ""


def _ties(check: Check, flow: Dependencies, name: str) -> bool:
    """Whether a check demands a parameter, refuses it, or relates it to another switch."""
    if _held_to_default(flow, check.test, True) == name and only_declines(flow, check):
        return False
    own = set(_switches(check.test))
    around = {each for test in flow.conditions_of(check.statement) for each in _switches(test)}
    switches = (own | around) - {""}
    if name not in switches or own == {""}:
        return False
    return len(switches) > 1 or "" not in own


def _switches(test: ast.expr) -> Iterator[str]:
    """The variable of each part of a test that asks for its truth or its absence; else ""."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            yield from _switches(operand)
        case ast.BoolOp(_, parts):
            yield from (each for part in parts for each in _switches(part))
        case ast.Compare(left, _, [right]) if tested(left) or tested(right):
            yield from (*_switches(left), *_switches(right))
        case _:
            yield tested(test) or name_of(test)


def _default(flow: Dependencies, name: str) -> ast.expr | None:
    if type(flow.function) is not ast.FunctionDef:
        return None
    return syntax.outline(flow.scope.module, flow.function).defaults.get(name)


def _is_none(node: ast.expr | None) -> bool:
    return type(node) is ast.Constant and node.value is None
