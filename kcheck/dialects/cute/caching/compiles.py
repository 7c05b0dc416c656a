"""What host code hands to `cute.compile`, read from its text."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from kcheck.dialects.cute.caching.dependencies import Dependencies, names_in
from kcheck.dialects.cute.state import CuteInterpreter, Role
from kcheck.engine.closures import Class, Function, Scope
from kcheck.engine.entries import Definition
from kcheck.engine.facts import Fact
from kcheck.engine.python import names, objects
from kcheck.engine.values import External, Value
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

_COMPILES = re.compile(r"compile[\s\\]*[(\[]")


@dataclass(frozen=True, eq=False)
class PlainEntry(Fact):
    """`node` is a call of `cute.compile`."""

    entry: Function


def candidates(module: Module, definitions: list[Definition]) -> list[Definition]:
    """The functions that may compile."""
    if not _COMPILES.search(module.source.text):
        return []
    return [d for d in definitions if _COMPILES.search(module.text_of(d.node))]


def check(ev: CuteInterpreter, definition: Definition) -> None:
    """Find the undecorated functions that are compiled, unless a run has met them already."""
    whole = None
    for statement in syntax.statements(definition.node.body):
        call = getattr(statement, "value", None)
        if type(call) is not ast.Call or not _is_named_compile(call):
            continue
        whole = whole or Dependencies(ev.module, definition)
        if not is_compile(ev, whole, call):
            continue
        flow = whole.at(statement)
        for given, *_ in argument_lists(flow, call.args):
            for entry in () if _may_be_wrapped(flow, given) else callables(ev, flow, given):
                if _is_plain(entry) and entry.node not in ev.ran:
                    ev.record(PlainEntry(call, entry))


def _may_be_wrapped(flow: Dependencies, node: ast.expr) -> bool:
    """Whether a name is assigned from itself, as in `run = cute.jit(run)`."""
    name = getattr(node, "id", "")
    return any(name in names_in(value) for value, _ in flow.assignments.get(name, ()))


def _is_plain(function: Function) -> bool:
    owner = function.owner
    if owner and (owner.opaque or function.name in owner.replaced):
        return False
    return type(function.node) is ast.FunctionDef and not function.node.decorator_list


def _callee(call: ast.Call) -> ast.expr:
    return call.func.value if type(call.func) is ast.Subscript else call.func


def _is_named_compile(call: ast.Call) -> bool:
    return bool(call.args) and "compile" in (syntax.last_name(_callee(call)) or "")


def is_compile(ev: CuteInterpreter, flow: Dependencies, call: ast.Call) -> bool:
    callee = _resolve(ev, flow, _callee(call)) if _is_named_compile(call) else None
    return type(callee) is External and callee.name == "cutlass.cute.compile"


def _resolve(ev: CuteInterpreter, flow: Dependencies, node: ast.expr) -> Value | None:
    """What a dotted name means, if it starts at a global or at an import."""
    if type(node) is ast.Attribute:
        owner = _resolve(ev, flow, node.value)
        with ev.before_trace(Scope(ev.module)):
            return owner and objects.attribute(ev, owner, node.attr, node)
    if type(node) is not ast.Name:
        return None
    with ev.before_trace(Scope(ev.module)):
        if node.id in flow.imports:
            names.run_import(ev, flow.imports[node.id])
        elif node.id == flow.receiver and flow.owner and len(flow.definition.parents) == 1:
            return names.load_global(ev, ev.module, flow.owner.name)
        elif node.id in flow.parameters or node.id in flow.assignments:
            return None
        return ev.eval(node)


def callables(ev: CuteInterpreter, flow: Dependencies, node: ast.expr) -> Iterator[Function]:
    """The functions that the first argument of `cute.compile` may be."""
    for assignment in flow.assignments.get(getattr(node, "id", ""), ()):
        if type(assignment.statement) is ast.FunctionDef:
            made = Function(assignment.statement, Scope(ev.module))
            made.role = Role.JIT if assignment.statement.decorator_list else None
            yield made
    for value in flow.values_of(node):
        method = "__call__"
        owners = [value]
        if type(value) is ast.Attribute and _resolve(ev, flow, value) is None:
            method, owners = value.attr, list(flow.values_of(value.value))
        for owner in owners:
            for maker in _options(flow, owner.func) if type(owner) is ast.Call else [owner]:
                found = _resolve(ev, flow, maker)
                if type(found) is Class:
                    found = objects.find(ev, found.mro, method)
                elif maker is not owner:
                    continue  # a factory, whose result is not known
                if type(found) is Function:
                    yield found


def _options(flow: Dependencies, node: ast.expr) -> list[ast.expr]:
    """What a callee may be, if a local name or a conditional expression chooses it."""
    found = list(flow.values_of(node))
    for value in found:
        if type(value) is ast.IfExp:
            found += value.body, value.orelse
    return found


def argument_lists(flow: Dependencies, args: list[ast.expr]) -> list[list[ast.expr]]:
    """The positional arguments, with the first `*name` spelled out in each way that it is built."""
    for position, argument in enumerate(args):
        if type(argument) is ast.Starred:
            assignments = flow.assignments.get(getattr(argument.value, "id", ""), [])
            rest = args[position + (len(assignments) == 1) :]
            return [
                [*args[:position], *value.elts, *rest]
                for value, statement in assignments
                if isinstance(value, (ast.Tuple, ast.List))
                and value.elts
                and type(statement) is ast.Assign
            ] or [args]
    return [args]
