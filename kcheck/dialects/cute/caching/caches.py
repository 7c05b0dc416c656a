"""Caches of compiled kernels in host code, and what their keys leave out.

Host functions are long and mostly about other things, so they are read, not run.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kcheck.dialects.cute.caching.compiles import argument_lists, callables, is_compile
from kcheck.dialects.cute.caching.dependencies import Dependencies
from kcheck.dialects.cute.caching.keys import Key
from kcheck.dialects.cute.state import CuteInterpreter, Role
from kcheck.engine.closures import MethodKind
from kcheck.engine.entries import Definition, all_definitions
from kcheck.engine.facts import Fact
from kcheck.engine.python.declarations import declaration
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

_FAKE = re.compile(r"make_fake(?:_compact)?_tensor")
_MAX_HELPERS = 3


@dataclass(frozen=True, eq=False)
class OmittedFromKey(Fact):
    """`node` is the key, or the cache if it has one slot."""

    omitted: dict[str, ast.expr]
    """Each input, with the argument through which it is compiled in."""
    keyed: bool


class _Store(NamedTuple):
    cache: ast.expr
    key: ast.expr | None
    value: ast.expr
    statement: ast.stmt


def candidates(
    module: Module, definitions: list[Definition], compiling: list[Definition]
) -> list[Definition]:
    """The functions that are or name one of `compiling`, and that keep something."""
    if not (names := {definition.node.name for definition in compiling}):
        return []
    calls = re.compile(rf"(?:{'|'.join(names)})[\s\\]*\(")
    return [
        definition
        for definition in definitions
        if calls.search(module.text_of(definition.node)) and _stores(module, definition.node)
    ]


def check(ev: CuteInterpreter, definition: Definition) -> None:
    whole = Dependencies(ev.module, definition)
    for store in _stores(ev.module, definition.node):
        if not whole.outlives_call(store.cache) or not _is_looked_up(whole, store):
            continue
        flow = whole.at(store.statement)
        if not (baked := _baked(ev, flow, store.value, _MAX_HELPERS)):
            continue
        tests = flow.tests_around(store.statement)
        is_field = getattr(getattr(store.cache, "value", None), "id", "") == flow.receiver
        parts = [store.key] if store.key else list(tests)
        key = Key(flow, parts if is_field else [store.cache, *parts], tests)
        own_fields = flow.is_per_instance(store.cache)
        omitted: dict[str, ast.expr] = {}
        for argument in baked if not key.is_opaque else ():
            for name in key.omits(argument, own_fields):
                omitted.setdefault(name, argument)
        omitted = {n: use for n, use in omitted.items() if not _callers_derive(flow, key, n)}
        if omitted:
            place = flow.first_value(store.key) if store.key else store.cache
            ev.record(OmittedFromKey(place, omitted, store.key is not None))


@syntax.remembered
def _stores(module: Module, function: ast.FunctionDef) -> list[_Store]:
    """What the function puts into a subscript, an attribute or a global."""
    found, outer = [], set()
    for statement in syntax.statements(function.body):
        value = getattr(statement, "value", None)
        if isinstance(statement, ast.Global):
            outer.update(statement.names)
        if not isinstance(value, (ast.Call, ast.Name, ast.Tuple)):
            continue
        match value:
            case ast.Call(ast.Attribute(cache, "setdefault"), [key, default]):
                found.append(_Store(cache, key, default, statement))
        for target in statement.targets if type(statement) is ast.Assign else ():
            if type(target) is ast.Subscript:
                found.append(_Store(target.value, target.slice, value, statement))
            elif type(target) is ast.Attribute or getattr(target, "id", None) in outer:
                found.append(_Store(target, None, value, statement))
    return found


def _is_looked_up(flow: Dependencies, store: _Store) -> bool:
    """Whether the function asks the cache first, so that it may skip compiling."""
    if store.value is not getattr(store.statement, "value", None):
        return True  # `setdefault`
    wanted = ast.unparse(store.cache)
    if store.key is not None:
        return flow.lookups.get(wanted, store.statement.lineno) < store.statement.lineno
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
        if is_compile(ev, flow, call):
            for entry, *args in argument_lists(flow, call.args):
                if type(entry) is not ast.Starred:
                    found.append(_kernel_object(flow, entry))
                    found += [*_static_arguments(ev, flow, entry, args, call.keywords)]
                    found += _fake_types(flow, args)
            flow.compiles.add(call)
        elif helpers and (helper := _helper(flow, call)):
            found += (passed := _through(ev, helper, call, helpers - 1))
            flow.compiles.update([call] if passed else [])
    return found


def _kernel_object(flow: Dependencies, entry: ast.expr) -> ast.expr:
    """For a method of a local object, that object."""
    is_method = type(entry) is ast.Attribute and getattr(entry.value, "id", "") in flow.assignments
    return entry.value if is_method and type(entry) is ast.Attribute else entry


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
        given = _by_name(positional, args, keywords)
        for parameter in syntax.parameters(entry.node):
            if argument := given.get(parameter.arg):
                own = flow.parameters.get(getattr(argument, "id", ""))
                declared = declaration(ev, parameter.annotation, entry.scope)
                is_text = own and own.annotation and syntax.last_name(own.annotation) == "str"
                if declared.static or declared.name in ("builtins.str", "builtins.type") or is_text:
                    yield argument


def _by_name(
    positional: list[str], args: list[ast.expr], keywords: list[ast.keyword]
) -> dict[str, ast.expr]:
    given = {keyword.arg: keyword.value for keyword in keywords if keyword.arg}
    for name, argument in zip(positional, args, strict=False):
        if type(argument) is ast.Starred:
            break
        given[name] = argument
    return given


def _fake_types(flow: Dependencies, args: list[ast.expr]) -> Iterator[ast.expr]:
    """The element type and the shape of each fake tensor."""
    for argument in args:
        for made in flow.values_of(argument):
            if type(made) is ast.Call and _FAKE.fullmatch(syntax.last_name(made.func) or ""):
                yield from made.args[:2]


def _given(callee: Dependencies, call: ast.Call) -> dict[str, ast.expr]:
    positional = syntax.outline(callee.module, callee.function).positional[bool(callee.receiver) :]
    return _by_name(positional, call.args, call.keywords)


def _callers_derive(flow: Dependencies, key: Key, name: str, depth: int = _MAX_HELPERS) -> bool:
    """Whether each caller in the module computes an argument from those that the key has."""
    module, derived = flow.module, False
    for definition in all_definitions(module, module.tree):
        if definition is flow.definition or flow.function.name not in module.text_of(
            definition.node
        ):
            continue
        caller = Dependencies(module, definition)
        for call in ast.walk(definition.node):
            if type(call) is not ast.Call or syntax.last_name(call.func) != flow.function.name:
                continue
            given = _given(flow, call)
            if name not in given:
                return False
            theirs = Key(caller, key.translated(given), [])
            for source in theirs.omits(given[name], True):
                if not depth or not _callers_derive(caller, theirs, source, depth - 1):
                    return False
            if all(isinstance(value, ast.Constant) for value in caller.values_of(given[name])):
                return False
            derived = True
    return derived


def _helper(flow: Dependencies, call: ast.Call) -> Definition | None:
    """The function of this module, or the method of this class, that is called."""
    parents: tuple[ast.AST, ...] = ()
    if type(call.func) is ast.Attribute:
        if getattr(call.func.value, "id", "") != flow.receiver:
            return None
        parents = flow.definition.parents
    wanted = syntax.last_name(call.func), parents
    definitions = all_definitions(flow.module, flow.module.tree)
    return next((d for d in definitions if (d.node.name, d.parents) == wanted), None)


def _through(
    ev: CuteInterpreter, helper: Definition, call: ast.Call, helpers: int
) -> list[ast.expr]:
    """The arguments of a call that a helper compiles, as a whole, into the kernel it returns."""
    flow = Dependencies(ev.module, helper)
    baked = [
        argument
        for statement in syntax.statements(helper.node.body)
        if type(statement) is ast.Return and statement.value
        for argument in _baked(ev, flow, statement.value, helpers)
    ]
    nothing = Key(flow, [], [])
    needed = {name for argument in baked for name in nothing.omits(argument, True)}
    return [argument for name, argument in _given(flow, call).items() if name in needed]
