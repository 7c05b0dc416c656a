"""What `def` and `class` statements make."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from kcheck.engine.closures import Class, Function, MethodKind, Scope
from kcheck.engine.values import External, Partial, Value
from kcheck.semantic import syntax

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_BINDINGS = {
    "builtins.staticmethod": MethodKind.STATIC,
    "builtins.classmethod": MethodKind.CLASS,
    "builtins.property": MethodKind.PROPERTY,
    "functools.cached_property": MethodKind.PROPERTY,
}
_TRANSPARENT = {
    "abc.abstractmethod",
    "functools.cache",
    "functools.lru_cache",
    "functools.total_ordering",
    "functools.wraps",
    "enum.unique",
    "typing.final",
    "typing.override",
    "typing.runtime_checkable",
    "typing_extensions.override",
}
_EMPTY_BASES = {"builtins.object", "typing.Generic"}


def decorator_name(ev: Interpreter, node: ast.expr) -> str:
    """The dotted name of a decorator from outside the project, else `module.function`, else ``."""
    value = ev.eval(node.func if type(node) is ast.Call else node)
    while type(value) is Partial:
        value = value.callee
    if type(value) is Function:
        return f"{value.module.name}.{value.name}"
    return value.name if type(value) is External else ""


def function(ev: Interpreter, node: ast.FunctionDef | ast.Lambda, scope: Scope) -> Function:
    made = Function(node, scope)
    made.owner, made.pc = scope.cls, scope.cls.pc if scope.cls else ev.pc
    if ev.frame.function:
        made.rewritten = ev.frame.rewritten
        for name, default in syntax.outline(scope.module, node).defaults.items():
            made.defaults[name] = ev.eval(default)
    for decorator in reversed(made.decorators):
        name = decorator_name(ev, decorator)
        if name in _BINDINGS:
            made.binding = _BINDINGS[name]
        elif name not in _TRANSPARENT and not ev.semantics.decorate(made, name, decorator):
            made.opaque = True
    return made


def class_(ev: Interpreter, node: ast.ClassDef, scope: Scope) -> Class:
    made = Class(node, scope, scope.module.binder.table(node).bindings)
    made.pc = ev.pc
    bases = [ev.eval(base.value if type(base) is ast.Subscript else base) for base in node.bases]
    made.mro = [made, *_linearise([base for base in bases if type(base) is Class])]
    for base in bases:
        if type(base) is Class:
            made.foreign += base.foreign
            made.dataclass |= base.dataclass
            made.frozen |= base.frozen
            made.opaque |= base.opaque
        elif type(base) is not External:
            made.foreign.append("?")
        elif base.name not in _EMPTY_BASES:
            made.foreign.append(base.name)
    for base in made.mro[1:]:
        for hook in base.bindings.get("__init_subclass__", ()):
            if type(hook.statement) is ast.FunctionDef:
                made.replaced |= syntax.stored_attributes(base.scope.module, hook.statement)
    made.opaque |= any(syntax.last_name(k.value) != "ABCMeta" for k in node.keywords)
    for decorator in node.decorator_list:
        made.decorators.append(name := decorator_name(ev, decorator))
        if name == "dataclasses.dataclass":
            made.dataclass = True
            made.frozen = type(decorator) is ast.Call and any(
                keyword.arg == "frozen" and ev.eval(keyword.value) is not ev.symbols.false
                for keyword in decorator.keywords
            )
        elif name not in _TRANSPARENT:
            made.opaque = True
    return made


def _linearise(bases: list[Class]) -> list[Class]:
    """The C3 order; for bases that have none, each class where it first appears."""
    chains = [list(base.mro) for base in bases] + [list(bases)]
    order: list[Class] = []
    while chains := [chain for chain in chains if chain]:
        heads = [chain[0] for chain in chains]
        head = next((h for h in heads if not any(h in chain[1:] for chain in chains)), heads[0])
        order.append(head)
        chains = [[cls for cls in chain if cls is not head] for chain in chains]
    return order


def run_definition(ev: Interpreter, node: ast.FunctionDef | ast.ClassDef) -> None:
    scope = Scope(ev.frame.module, ev.frame)
    made: Value
    if isinstance(node, ast.ClassDef):
        made = class_(ev, node, scope)
    else:
        made = function(ev, node, scope)
        ev.frame.closures.append(made)
    ev.defined[node] = made
    ev.assign(node.name, made, node)


def make_lambda(ev: Interpreter, node: ast.Lambda) -> Value:
    frame = ev.frame
    made = function(ev, node, Scope(frame.module, frame) if frame.function else frame.scope)
    frame.closures.append(made)
    return made
