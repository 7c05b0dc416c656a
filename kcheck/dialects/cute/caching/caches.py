"""Caches of compiled kernels in host code, and what their keys leave out.

Host functions are long and mostly about other things, so they are read, not run.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kcheck.dialects.cute.caching import options
from kcheck.dialects.cute.caching.compiles import argument_lists, callables, is_compile, scope_of
from kcheck.dialects.cute.caching.dependencies import Dependencies, by_name, name_of
from kcheck.dialects.cute.caching.keys import Key
from kcheck.dialects.cute.caching.layouts import chosen_strides
from kcheck.dialects.cute.state import CuteInterpreter, Role
from kcheck.engine.closures import MethodKind
from kcheck.engine.entries import Definition
from kcheck.engine.facts import Fact
from kcheck.engine.python.declarations import declaration
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import Function, position
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope

_FAKE_MAKERS = ("make_fake_tensor", "make_fake_compact_tensor")
_MAX_HELPERS = 3


@dataclass(frozen=True, eq=False)
class OmittedFromKey(Fact):
    """`node` is the key, or the cache if it has one slot."""

    omitted: dict[str, ast.expr]
    """Each input, with the argument through which it is compiled in."""
    keyed: bool
    seems_covered: bool
    """Going by the names of parameters and fields, nothing is omitted."""


class _Store(NamedTuple):
    cache: ast.expr
    key: ast.expr | None
    value: ast.expr
    statement: ast.stmt
    is_lookup: bool = False
    """It also asks the cache, as `setdefault` does."""


def candidates(
    module: Module, definitions: list[Definition], compiling: list[Definition]
) -> list[Definition]:
    """The functions that keep something, of those that may reach one of `compiling`."""
    reaching = {definition.node for definition in compiling}
    for _ in range(_MAX_HELPERS if compiling else 0):
        names = {node.name for node in reaching}
        reaching |= {d.node for d in definitions if names & syntax.mentions(module, d.node)}
    return [d for d in definitions if d.node in reaching and _stores(module, d.node)]


def check(ev: CuteInterpreter, definition: Definition) -> None:
    whole = Dependencies(Resolver(ev.project), scope_of(ev.module, definition))
    for store in _stores(ev.module, definition.node):
        if not whole.outlives_call(store.cache) or not _is_looked_up(whole, store):
            continue
        flow = whole.at(store.statement)
        if not (baked := _baked(ev, flow, store.value, _MAX_HELPERS)):
            continue
        if not (omitted := _omitted(flow, store, baked, guessing=False)):
            continue
        still = _omitted(flow, store, baked, guessing=True)
        place = flow.first_value(store.key) if store.key else store.cache
        ev.record(OmittedFromKey(place, still or omitted, store.key is not None, not still))


def _omitted(
    flow: Dependencies, store: _Store, baked: list[ast.expr], guessing: bool
) -> dict[str, ast.expr]:
    tests = flow.tests_around(store.statement)
    parts = [store.key] if store.key else list(tests)
    is_field = isinstance(cache := store.cache, ast.Attribute | ast.Subscript) and (
        name_of(cache.value) == flow.receiver
    )
    key = Key(flow, parts, tests, guessing, None if is_field else cache)
    own_fields = flow.is_per_instance(cache)
    omitted: dict[str, ast.expr] = {}
    for argument in baked if not key.is_opaque else ():
        for name in key.omits(argument, own_fields, as_it_is=True):
            omitted.setdefault(name, argument)
    return {name: use for name, use in omitted.items() if not _callers_derive(flow, key, name)}


@syntax.remembered
def _stores(module: Module, function: ast.FunctionDef) -> list[_Store]:
    """What the function puts into a subscript, an attribute or a global."""
    found, outer = [], module.binder.table(function).globals
    for statement in syntax.statements(function.body):
        if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return):
            continue
        if not isinstance(value := statement.value, (ast.Call, ast.Name, ast.Tuple)):
            continue
        match value:
            case ast.Call(ast.Attribute(cache, "setdefault"), [key, default]):
                found.append(_Store(cache, key, default, statement, is_lookup=True))
        for target in statement.targets if type(statement) is ast.Assign else ():
            if type(target) is ast.Subscript:
                found.append(_Store(target.value, target.slice, value, statement))
            elif type(target) is ast.Attribute or name_of(target) in outer:
                found.append(_Store(target, None, value, statement))
    return found


def _is_looked_up(flow: Dependencies, store: _Store) -> bool:
    """Whether the function asks the cache first, itself or through a helper that is given the
    cache and the key, so that it may skip compiling.
    """
    if store.is_lookup:
        return True
    wanted = ast.unparse(store.cache)
    if store.key is not None:
        asks = [flow.lookups[wanted]] if wanted in flow.lookups else []
        both = {wanted, ast.unparse(store.key)}
        calls = (call for call in flow.scope.table.calls if len(call.args) in (2, 3))
        asks += (position(call) for call in calls if both <= set(map(ast.unparse, call.args)))
        return any(asked < position(store.statement) for asked in asks)
    owner, _, name = wanted.rpartition(".")
    spellings = {wanted, f"hasattr({owner}, '{name}')", f"getattr({owner}, '{name}', None)"}
    return any(
        ast.unparse(part) in spellings
        for test in flow.tests_around(store.statement)
        for part in ast.walk(test)
    )


def _baked(
    ev: CuteInterpreter, flow: Dependencies, value: ast.expr, helpers: int
) -> list[ast.expr]:
    """If `value` holds a compiled kernel: the expressions that were compiled into it."""
    found: list[ast.expr] = []
    for call in flow.values_of(value):
        if type(call) is not ast.Call:
            continue
        if is_compile(flow.resolver, flow.scope, call):
            for entry, *args in argument_lists(flow, call.args):
                if type(entry) is not ast.Starred:
                    found.append(_kernel_object(flow, entry))
                    found += [*_static_arguments(ev, flow, entry, args, call.keywords)]
                    found += *_fake_types(flow, args), *chosen_strides(flow, args)
                    passed = [*args, *(keyword.value for keyword in call.keywords)]
                    found += options.deciding_absence(flow, passed)
            flow.compiles.add(call)
        elif helpers and (helper := _helper(flow, call)):
            found += (passed := _through(ev, helper, call, helpers - 1))
            flow.compiles.update([call] if passed else [])
    return found


def _kernel_object(flow: Dependencies, entry: ast.expr) -> ast.expr:
    """For a method of a local object, that object."""
    if type(entry) is ast.Attribute and name_of(entry.value) in flow.assignments:
        return entry.value
    return entry


def _static_arguments(
    ev: CuteInterpreter,
    flow: Dependencies,
    callee: ast.expr,
    args: list[ast.expr],
    keywords: list[ast.keyword],
) -> Iterator[ast.expr]:
    for entry in callables(ev, flow, callee):
        if entry.role is not Role.JIT:
            continue
        bound = entry.owner is not None and entry.binding is not MethodKind.STATIC
        positional = entry.outline.positional[bound:]
        given = by_name(positional, args, keywords)
        for parameter in syntax.parameters(entry.node):
            if argument := given.get(parameter.arg):
                own = flow.parameters.get(name_of(argument))
                declared = declaration(ev, parameter.annotation, entry.scope)
                is_text = own and own.annotation and syntax.last_name(own.annotation) == "str"
                if declared.static or declared.name in ("builtins.str", "builtins.type") or is_text:
                    yield argument


def _fake_types(flow: Dependencies, args: list[ast.expr]) -> Iterator[ast.expr]:
    """The element type and the shape of each fake tensor."""
    for argument in args:
        for made in flow.values_of(argument):
            if (
                type(made) is ast.Call
                and flow.resolver.original_name(flow.site(made)) in _FAKE_MAKERS
            ):
                yield from made.args[:2]


def _given(callee: Dependencies, call: ast.Call) -> dict[str, ast.expr]:
    args = callee.function.args
    positional = [arg.arg for arg in (*args.posonlyargs, *args.args)][bool(callee.receiver) :]
    return by_name(positional, call.args, call.keywords)


def _callers_derive(flow: Dependencies, key: Key, name: str, depth: int = _MAX_HELPERS) -> bool:
    """Whether each caller in the module computes an argument from those that the key has, or
    checks that a tensor's extent has one value.
    """
    derived = False
    for scope, call in flow.resolver.calls_of(flow.scope):
        assert isinstance(call, ast.Call)
        function = next(scope.functions(), None)
        if function is None or function == flow.scope:
            continue
        caller, given = Dependencies(flow.resolver, function), _given(flow, call)
        parameter = name.removesuffix(options.ABSENCE)
        if name not in given and name == parameter:
            tensor, dot, aspect = name.partition(".")
            spelling = name_of(given[tensor]) + dot + aspect if tensor in given else ""
            if not Key(caller, [], [], key.guessing).mentions(spelling):
                return False
            derived = True
            continue
        others = {each: argument for each, argument in given.items() if each != parameter}
        theirs = Key(caller, key.translated(others), [], key.guessing)
        argument = given.get(parameter, ast.Constant(None))
        if name != parameter:
            argument = options.absence_of(argument)
        for source in theirs.omits(argument, True, as_it_is=True):
            if not depth or not _callers_derive(caller, theirs, source, depth - 1):
                return False
        if all(isinstance(value, ast.Constant) for value in caller.values_of(argument)):
            return False
        derived = True
    return derived


def _helper(flow: Dependencies, call: ast.Call) -> Scope | None:
    """The function or method of this module that is called."""
    match flow.resolver.definitions(flow.site(call.func)):
        case [found] if (
            isinstance(found.node, Function) and found.scope.module is flow.scope.module
        ):
            return found.scope.enter(found.node)
    return None


def _through(ev: CuteInterpreter, helper: Scope, call: ast.Call, helpers: int) -> list[ast.expr]:
    """The arguments of a call that a helper compiles, as a whole, into the kernel it returns."""
    flow = Dependencies(Resolver(ev.project), helper)
    baked = [
        argument
        for statement in syntax.statements(flow.function.body)
        if type(statement) is ast.Return and statement.value
        for argument in _baked(ev, flow, statement.value, helpers)
    ]
    nothing = Key(flow, [], [], guessing=True)
    needed = {name for argument in baked for name in nothing.omits(argument, True)}
    return [argument for name, argument in _given(flow, call).items() if name in needed]
