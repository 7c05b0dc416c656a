"""What host code hands to `cute.compile`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from kcheck.dialects.cute import api
from kcheck.dialects.cute.caching.dependencies import Dependencies, name_of, names_in
from kcheck.dialects.cute.state import CuteInterpreter, Role
from kcheck.dialects.trail import Met, Trail
from kcheck.engine.closures import Class, Function, Scope
from kcheck.engine.entries import Definition
from kcheck.engine.facts import Fact
from kcheck.engine.python import names, objects
from kcheck.engine.values import Value
from kcheck.semantic import scopes
from kcheck.semantic.binder import Binding, Import
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project
from kcheck.semantic.resolver import Resolver


@dataclass(frozen=True, eq=False)
class PlainEntry(Fact):
    """`node` is a call of `cute.compile`."""

    entry: Function


def candidates(project: Project, module: Module, definitions: list[Definition]) -> list[Definition]:
    """The functions that call `cute.compile`."""
    resolver = Resolver(project)
    return [d for d in definitions if _compiles_in(resolver, scope_of(module, d))]


def _compiles_in(resolver: Resolver, scope: scopes.Scope) -> list[ast.Call]:
    # A variable may stand for it under any name; an attribute is taken to keep its own.
    return [
        call
        for call in scope.table.calls
        if type(call.func) is not ast.Attribute or call.func.attr == "compile"
        if is_compile(resolver, scope, call)
    ]


def scope_of(module: Module, definition: Definition) -> scopes.Scope:
    return scopes.Scope.of(module, (*definition.parents, definition.node))


def check(ev: CuteInterpreter, definition: Definition, trail: Trail) -> None:
    """Find the undecorated functions that are compiled, unless a run has met them already."""
    whole = Dependencies(Resolver(ev.project), scope_of(ev.module, definition))
    for call in _compiles_in(whole.resolver, whole.scope):
        flow = whole.at(whole.statement_of(call))
        for given, *_ in argument_lists(flow, call.args):
            for entry in () if _may_be_wrapped(flow, given) else callables(ev, flow, given):
                if _is_plain(entry) and not trail.has(Met.RAN, entry.node, entry.module):
                    ev.record(PlainEntry(call, entry))


def _may_be_wrapped(flow: Dependencies, node: ast.expr) -> bool:
    """Whether a name is assigned from itself, as in `run = cute.jit(run)`."""
    name = name_of(node)
    return any(name in names_in(value) for value, _ in flow.assignments.get(name, ()))


def _is_plain(function: Function) -> bool:
    owner = function.owner
    if owner and (owner.opaque or function.name in owner.replaced):
        return False
    return type(function.node) is ast.FunctionDef and not function.node.decorator_list


def is_compile(resolver: Resolver, scope: scopes.Scope, call: ast.Call) -> bool:
    callee = call.func.value if type(call.func) is ast.Subscript else call.func
    return bool(call.args) and api.is_compile(resolver.reference_in(scope, callee))


def _resolve(ev: CuteInterpreter, flow: Dependencies, node: ast.expr) -> Value | None:
    """What a dotted name means, if it starts at a global, an import or the receiver."""
    if type(node) is ast.Attribute:
        owner = _resolve(ev, flow, node.value)
        with ev.before_trace(Scope(ev.module)):
            return owner and objects.attribute(ev, owner, node.attr, node)
    if type(node) is not ast.Name:
        return None
    home = flow.scope.owner_of(node.id)
    if home.parent is None:
        return None if node.id in flow.assignments else names.load_global(ev, ev.module, node.id)
    match home.table.bindings.get(node.id):
        case [Binding(imported=Import() as what)]:
            return names.from_symbol(ev, ev.project.imported(ev.module, what), node.id)
    match home.parent:
        case scopes.Scope(node=ast.ClassDef(name), parent=scopes.Scope(parent=None)):
            return names.load_global(ev, ev.module, name) if node.id == home.receiver else None
    return None


def callables(ev: CuteInterpreter, flow: Dependencies, node: ast.expr) -> Iterator[Function]:
    """The functions that the first argument of `cute.compile` may be."""
    for assignment in flow.assignments.get(name_of(node), ()):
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
            assignments = flow.assignments.get(name_of(argument.value), [])
            rest = args[position + (len(assignments) == 1) :]
            return [
                [*args[:position], *value.elts, *rest]
                for value, statement in assignments
                if isinstance(value, (ast.Tuple, ast.List))
                and value.elts
                and type(statement) is ast.Assign
            ] or [args]
    return [args]
