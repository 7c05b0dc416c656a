"""Statements, as plain Python runs them. A handler returns true if the statement always raises."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from kcheck.engine.arguments import Call
from kcheck.engine.facts import Need
from kcheck.engine.python import (
    containers,
    definitions,
    loops,
    names,
    objects,
    operators,
    unpacking,
)
from kcheck.engine.values import LIST, NoneOrigin, Seq, Value
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.semantic.binder import bound_by

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter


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
        operand = ev.eval(node.value)
        if type(old) is Seq and old.kind is LIST and type(node.op) is ast.Add:
            containers.call_sequence_method(ev, old, "extend", Call(node, [operand], {}))
            return old
        return operators.binary(ev, type(node.op).__name__, old, operand, node)

    if type(target) is ast.Name:
        ev.assign(target.id, apply(ev.eval(target)), node)
    elif type(target) is ast.Attribute:
        owner = ev.eval(target.value)
        value = apply(objects.attribute(ev, owner, target.attr, target))
        objects.store_attribute(ev, owner, target.attr, value, target)
    elif type(target) is ast.Subscript:
        owner, index = ev.eval(target.value), ev.eval(target.slice)
        value = apply(containers.load_item(ev, owner, index, target))
        containers.store_item(ev, owner, index, value, target)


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


def _assert(ev: Interpreter, node: ast.Assert) -> bool:
    value = ev.eval(node.test)
    cond = ev.truth(value, node.test, Need.ASSERT)
    ev.assume(cond)
    return type(node.test) is ast.Constant and not cond


def run_with(ev: Interpreter, node: ast.With, managers: list[Value] | None = None) -> bool:
    """`managers` are the values of the items, if the caller has evaluated them."""
    for position, item in enumerate(node.items):
        manager = managers[position] if managers else ev.eval(item.context_expr)
        if item.optional_vars:
            containers.lose_track(ev, manager, node)
            unpacking.bind(ev, item.optional_vars, ev.symbols.unknown(item.optional_vars), node)
    return ev.run(node.body)


def _try(ev: Interpreter, node: ast.Try) -> bool:
    facts, assumptions = len(ev.facts), len(ev.assumptions)

    def run(block: list[ast.stmt]) -> bool:
        if block is not node.body:
            for handler in node.handlers:
                if handler.name:
                    ev.assign(handler.name, ev.symbols.unknown(handler.name), handler)
            raised = ev.run(block)
        else:
            raised = ev.run(block)
            if node.handlers:  # whatever goes wrong in it may be caught
                del ev.facts[facts:], ev.assumptions[assumptions:]
            raised = raised or bool(ev.pc and ev.run(node.orelse))
        return raised

    succeeds = (
        ev.symbols.truth(ev.symbols.unknown("the `try` succeeds"), node) if node.handlers else TRUE
    )
    raised = branch(ev, succeeds, node.body, node.handlers[0].body if node.handlers else [], run)
    return bool(ev.pc and ev.run(node.finalbody)) or raised


def _match(ev: Interpreter, node: ast.Match) -> bool:
    subject = ev.eval(node.subject)
    if any(not _is_wildcard(case.pattern) for case in node.cases):
        if any(
            isinstance(p, ast.MatchValue) for case in node.cases for p in ast.walk(case.pattern)
        ):
            ev.demand(subject, node.subject, Need.MATCH)

    def run_from(position: int) -> bool:
        if position == len(node.cases):
            return False
        case = node.cases[position]
        cond = _matches(ev, case.pattern, subject)
        if case.guard:
            cond = ev.logic.both(cond, ev.truth(ev.eval(case.guard), case.guard))
        return branch(ev, cond, case.body, [], lambda b: ev.run(b) if b else run_from(position + 1))

    return run_from(0)


def _is_wildcard(pattern: ast.pattern) -> bool:
    return type(pattern) is ast.MatchAs and pattern.pattern is None


def _matches(ev: Interpreter, pattern: ast.pattern, subject: Value) -> Cond:
    for part in ast.walk(pattern):
        if name := getattr(part, "name", None) or getattr(part, "rest", None):
            ev.assign(name, subject if part is pattern else ev.symbols.unknown(name), part)
    if _is_wildcard(pattern):
        return TRUE
    if type(pattern) is ast.MatchValue:
        return operators.equal(ev, subject, ev.eval(pattern.value), pattern.value)
    if type(pattern) is ast.MatchSingleton:
        wanted = ev.none(pattern) if pattern.value is None else ev.symbols.const(pattern.value)
        return operators.equal(ev, subject, wanted, pattern)
    if type(pattern) is ast.MatchOr:
        found = FALSE
        for option in pattern.patterns:
            found = ev.logic.either(found, _matches(ev, option, subject))
        return found
    return ev.symbols.truth(ev.symbols.unknown("the pattern matches"), pattern)


def _delete(ev: Interpreter, node: ast.Delete) -> None:
    for target in node.targets:
        if type(target) is ast.Name:
            ev.assign(target.id, names.UNBOUND, ev.frame.sites.get(target.id, node))
        elif isinstance(target, (ast.Subscript, ast.Attribute)):
            containers.lose_track(ev, ev.eval(target.value), node)


def _outer_names(ev: Interpreter, node: ast.Global | ast.Nonlocal) -> None:
    ev.frame.nonlocals += tuple(node.names)


def _skip(ev: Interpreter, node: ast.stmt) -> None:
    for name in bound_by(node):
        ev.assign(name, ev.symbols.unknown(name), node)


HANDLERS: dict[type, Callable[[Any, Any], bool | None]] = {
    **dict.fromkeys(ast.stmt.__subclasses__(), _skip),
    ast.AnnAssign: _annotated,
    ast.Assert: _assert,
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
