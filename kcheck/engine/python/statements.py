"""Statements, as plain Python runs them. A handler returns true if the statement always raises."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from kcheck.engine.facts import Need
from kcheck.engine.python import (
    assertions,
    comparisons,
    containers,
    definitions,
    loops,
    names,
    objects,
    operators,
    subscripts,
    unpacking,
)
from kcheck.engine.values import NoneOrigin, Value
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.semantic.binder import bound_by

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_POINTS_OF_FAILURE = 4
"""How many statements of a `try` are told apart. The last stands for all the rest."""


def _expression(ev: Interpreter, node: ast.Expr) -> None:
    ev.eval(node.value)


def _assign(ev: Interpreter, node: ast.Assign) -> None:
    value = ev.eval(node.value)
    for target in node.targets:
        unpacking.bind(ev, target, value, node)


def _annotated(ev: Interpreter, node: ast.AnnAssign) -> None:
    if node.value:
        unpacking.bind(ev, node.target, ev.eval(node.value), node)


def _augmented(ev: Interpreter, node: ast.AugAssign) -> None:
    target = node.target

    def apply(old: Value) -> Value:
        return operators.in_place(ev, type(node.op).__name__, old, ev.eval(node.value), node)

    if type(target) is ast.Name:
        ev.assign(target.id, apply(ev.eval(target)), node)
    elif type(target) is ast.Attribute:
        owner = ev.eval(target.value)
        value = apply(objects.attribute(ev, owner, target.attr, target))
        objects.store_attribute(ev, owner, target.attr, value, target)
    elif type(target) is ast.Subscript:
        owner, index = ev.eval(target.value), ev.eval(target.slice)
        value = apply(subscripts.load(ev, owner, index, target))
        subscripts.store(ev, owner, index, value, target)


def branch(
    ev: Interpreter,
    cond: Cond,
    body: list[ast.stmt],
    orelse: list[ast.stmt],
    run: Callable[[list[ast.stmt]], bool] | None = None,
) -> bool:
    """Run each of two blocks in the specialisations that take it."""
    logic, pc = ev.logic, ev.pc
    ends = []
    unchanged = finished = True
    for start, block in ((logic.both(pc, cond), body), (logic.without(pc, cond), orelse)):
        ev.path_decisions += not start and cond > TRUE
        if start:
            ev.pc = start
            raised = (run or ev.run)(block)
            finished &= raised or not ev.pc
            unchanged &= ev.pc == start
            ends.append(ev.pc)
    ev.pc = pc if unchanged else logic.either(ends[0], ends[-1])
    return finished and ev.pc != FALSE


def run_if(ev: Interpreter, node: ast.If) -> bool:
    return branch(ev, ev.truth(ev.eval(node.test), node.test), node.body, node.orelse)


def _return(ev: Interpreter, node: ast.Return) -> None:
    value = ev.eval(node.value) if node.value else ev.none(node, NoneOrigin.BARE_RETURN)
    ev.frame.returns.append((ev.pc, value))
    ev.pc = FALSE


def _leave(ev: Interpreter, node: ast.Break | ast.Continue) -> None:
    if ev.frame.loops:
        exits = ev.frame.loops[-1]
        if type(node) is ast.Break:
            exits.broke = ev.logic.either(exits.broke, ev.pc)
        else:
            exits.continued = ev.logic.either(exits.continued, ev.pc)
        ev.pc = FALSE


def _raise(ev: Interpreter, node: ast.Raise) -> bool:
    """The path is not cut, or every later assignment would be a conditional one."""
    ev.assume(FALSE)
    return True


def run_with(ev: Interpreter, node: ast.With, managers: list[Value] | None = None) -> bool:
    """`managers` are the values of the items, if the caller has evaluated them."""
    for position, item in enumerate(node.items):
        manager = managers[position] if managers else ev.eval(item.context_expr)
        if item.optional_vars:
            containers.lose_track(ev, manager, node)
            unpacking.bind(ev, item.optional_vars, ev.symbols.unknown(item.optional_vars), node)
    return ev.run(node.body)


def _try(ev: Interpreter, node: ast.Try) -> bool:
    pc = ev.pc
    raised = _try_and_handle(ev, node) if node.handlers else ev.run(node.body)
    if not node.finalbody:
        return raised
    goes_on, ev.pc = ev.pc, pc  # it is run on the paths that have left, too
    raised |= ev.run(node.finalbody)
    ev.pc = ev.logic.both(ev.pc, goes_on)
    return raised


def _try_and_handle(ev: Interpreter, node: ast.Try) -> bool:
    """The body may fail between any two statements, and then any handler may run."""
    logic = ev.logic
    facts, assumptions = len(ev.facts), len(ev.assumptions)
    succeeds = _unknown_test(ev, "the `try` succeeds")
    failed, raised = FALSE, False
    blocks = [[statement] for statement in node.body[:_POINTS_OF_FAILURE]]
    blocks[-1] += node.body[_POINTS_OF_FAILURE:]
    for block in blocks:
        gets_here = logic.either(succeeds, _unknown_test(ev, ""))
        failed = logic.either(failed, logic.without(ev.pc, gets_here))
        ev.pc = logic.both(ev.pc, gets_here)
        if ev.pc and (raised := ev.run(block)):
            break
    del ev.facts[facts:], ev.assumptions[assumptions:]  # whatever goes wrong may be caught
    failed = logic.either(failed, logic.without(ev.pc, succeeds))
    ev.pc = logic.both(ev.pc, succeeds)
    finished = raised or not ev.pc or ev.run(node.orelse) or not ev.pc
    ends = ev.pc
    for handler in node.handlers:
        handles = TRUE if handler is node.handlers[-1] else _unknown_test(ev, "")
        ev.pc, failed = logic.both(failed, handles), logic.without(failed, handles)
        if ev.pc:
            if handler.name:
                ev.assign(handler.name, ev.symbols.unknown(handler.name), handler)
            finished &= ev.run(handler.body) or not ev.pc
            ends = logic.either(ends, ev.pc)
    ev.pc = ends
    return finished and ends != FALSE


def _unknown_test(ev: Interpreter, text: str) -> Cond:
    return ev.symbols.truth(ev.symbols.unknown(text), text)


def _match(ev: Interpreter, node: ast.Match) -> bool:
    subject = ev.eval(node.subject)
    if any(not _is_wildcard(case.pattern) for case in node.cases):
        if any(
            isinstance(p, ast.MatchValue) for case in node.cases for p in ast.walk(case.pattern)
        ):
            ev.demand(subject, node.subject, Need.MATCH)
    return _run_cases(ev, subject, node.cases)


def _run_cases(ev: Interpreter, subject: Value, cases: list[ast.match_case]) -> bool:
    if not cases:
        return False
    case, *rest = cases
    cond = _matches(ev, case.pattern, subject)
    with ev.under(cond):
        if ev.pc:
            _capture(ev, case.pattern, subject)
        if ev.pc and case.guard:
            cond = ev.logic.both(cond, ev.truth(ev.eval(case.guard), case.guard))
    return branch(
        ev, cond, case.body, [], lambda b: ev.run(b) if b else _run_cases(ev, subject, rest)
    )


def _is_wildcard(pattern: ast.pattern) -> bool:
    return type(pattern) is ast.MatchAs and pattern.pattern is None


def _capture(ev: Interpreter, pattern: ast.pattern, subject: Value) -> None:
    for part in ast.walk(pattern):
        if isinstance(part, (ast.MatchAs, ast.MatchStar)) and part.name:
            ev.assign(
                part.name, subject if part is pattern else ev.symbols.unknown(part.name), part
            )
        elif type(part) is ast.MatchMapping and part.rest:
            ev.assign(part.rest, ev.symbols.unknown(part.rest), part)


def _matches(ev: Interpreter, pattern: ast.pattern, subject: Value) -> Cond:
    if type(pattern) is ast.MatchAs:
        return _matches(ev, pattern.pattern, subject) if pattern.pattern else TRUE
    if type(pattern) is ast.MatchValue:
        return comparisons.equal(ev, subject, ev.eval(pattern.value), pattern.value)
    if type(pattern) is ast.MatchSingleton:
        wanted = ev.none(pattern) if pattern.value is None else ev.symbols.const(pattern.value)
        return ev.symbols.truth(comparisons.compare(ev, "Is", subject, wanted, pattern), pattern)
    if type(pattern) is ast.MatchOr:
        found = FALSE
        for option in pattern.patterns:
            found = ev.logic.either(found, _matches(ev, option, subject))
        return found
    return _unknown_test(ev, "the pattern matches")


def _delete(ev: Interpreter, node: ast.Delete) -> None:
    def delete(target: ast.expr) -> None:
        if type(target) is ast.Name:
            ev.assign(target.id, names.UNBOUND, ev.frame.sites.get(target.id, node))
        elif type(target) is ast.Subscript:
            subscripts.delete(ev, ev.eval(target.value), ev.eval(target.slice), target)
        elif type(target) is ast.Attribute:
            owner, gone = ev.eval(target.value), ev.symbols.unknown(target)
            objects.store_attribute(ev, owner, target.attr, gone, target)
        elif isinstance(target, (ast.Tuple, ast.List)):
            for element in target.elts:
                delete(element)

    for target in node.targets:
        delete(target)


def _outer_names(ev: Interpreter, node: ast.Global | ast.Nonlocal) -> None:
    ev.frame.nonlocals += tuple(node.names)


def _skip(ev: Interpreter, node: ast.stmt) -> None:
    for name in bound_by(node):
        ev.assign(name, ev.symbols.unknown(name), node)


HANDLERS: dict[type, Callable[[Any, Any], bool | None]] = {
    **dict.fromkeys(ast.stmt.__subclasses__(), _skip),
    ast.AnnAssign: _annotated,
    ast.Assert: assertions.run_assert,
    ast.Assign: _assign,
    ast.AugAssign: _augmented,
    ast.Break: _leave,
    ast.ClassDef: definitions.run_definition,
    ast.Continue: _leave,
    ast.Delete: _delete,
    ast.Expr: _expression,
    ast.For: loops.run_for,
    ast.FunctionDef: definitions.run_definition,
    ast.Global: _outer_names,
    ast.If: run_if,
    ast.Import: names.run_import,
    ast.ImportFrom: names.run_import,
    ast.Match: _match,
    ast.Nonlocal: _outer_names,
    ast.Raise: _raise,
    ast.Return: _return,
    ast.Try: _try,
    ast.While: loops.run_while,
    ast.With: run_with,
}
