"""Annotations that the compiler needs and gets as strings."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from kcheck.dialects.cute.facts import Uncarriable
from kcheck.dialects.cute.regions import carrying
from kcheck.dialects.cute.rewriter.annotations import is_postponed, is_string
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.closures import Frame, Scope
from kcheck.engine.entries import Definition
from kcheck.engine.facts import Demand, Fact
from kcheck.engine.python import choices, definitions
from kcheck.engine.python.declarations import declaration
from kcheck.engine.values import Origin, Turn, origin_of
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

_STRUCTS = ("cutlass.cute.struct", "cutlass.cute.union")


@dataclass(frozen=True, eq=False)
class StringField(Fact):
    """`node` is the annotation of the first such field."""

    struct: ast.ClassDef


@dataclass(frozen=True, eq=False)
class UnresolvedAnnotation(Fact):
    function: ast.FunctionDef
    bound_at: ast.AST
    is_local: bool
    """It is a variable of a function, not a name that only type checkers import."""


@dataclass(frozen=True, eq=False)
class HiddenConstexpr(Fact):
    """`node` is a use that needs the value at compile time."""

    module: Module
    annotation: ast.expr
    name: str
    is_field: bool


def string_fields(module: Module, traced: Collection[ast.AST]) -> list[StringField]:
    """The first field with a string for its type, in each decorated class that has one.

    A traced function is compiled again without the `__future__` import, so it is spared.
    """
    found = []

    def visit(body: list[ast.stmt], spared: bool) -> None:
        for node in syntax.statements(body):
            if type(node) is ast.ClassDef and node.decorator_list:
                types = [field.annotation for field in node.body if type(field) is ast.AnnAssign]
                types = [t for t in types if not spared or type(t) is ast.Constant]
                if string := next((t for t in types if is_string(module, t)), None):
                    found.append(StringField(string, node))
            if isinstance(node, (ast.ClassDef, ast.FunctionDef)):
                visit(node.body, spared or node in traced)

    if "struct" in module.source.text or "union" in module.source.text:
        visit(module.tree.body, False)
    return found


def check_structs(ev: CuteInterpreter, fields: list[StringField]) -> None:
    for field in fields:
        if _is_struct(ev, field.struct):
            ev.record(field)


def _is_struct(ev: CuteInterpreter, node: ast.ClassDef) -> bool:
    with ev.before_trace(Scope(ev.module)):
        return any(definitions.decorator_name(ev, d) in _STRUCTS for d in node.decorator_list[-1:])


def check_names(ev: CuteInterpreter, definition: Definition) -> None:
    """The annotations of a kernel or entry point are evaluated among the module's globals."""
    module, node = ev.module, definition.node
    for annotation in (*(arg.annotation for arg in syntax.parameters(node)), node.returns):
        if annotation is None or not is_string(module, annotation):
            continue
        for name in _names(annotation):
            bindings = module.bindings.get(name, ())
            site: ast.AST | None = None
            if bindings:
                if all(_for_type_checkers(module, b.statement) for b in bindings if b.conditional):
                    site = bindings[0].statement if all(b.conditional for b in bindings) else None
            elif "*" not in module.bindings and not hasattr(builtins, name):
                site = _local_binding(module, definition, name)
            if (
                site
                and name not in module.reassigned
                and ev.dsl.release.has("resolves-string-annotations")
            ):
                ev.record(UnresolvedAnnotation(annotation, node, site, not bindings))
                return


def _names(annotation: ast.expr) -> Iterator[str]:
    if type(annotation) is ast.Constant and isinstance(annotation.value, str):
        try:
            annotation = ast.parse(annotation.value.strip(), mode="eval").body
        except (SyntaxError, ValueError):
            return
    yield from (part.id for part in ast.walk(annotation) if type(part) is ast.Name)


def _for_type_checkers(module: Module, statement: ast.stmt) -> bool:
    return any(
        type(node) is ast.If
        and syntax.last_name(node.test) == "TYPE_CHECKING"
        and statement in syntax.statements(node.body)
        for node in module.tree.body
    )


def _local_binding(module: Module, definition: Definition, name: str) -> ast.AST | None:
    if _edits_namespaces(module, module.tree):
        return None
    for parent in definition.parents[::-1]:
        if type(parent) is ast.FunctionDef:
            given = next((arg for arg in syntax.parameters(parent) if arg.arg == name), None)
            if found := given or syntax.assigned(module, parent).get(name):
                return found
    return None


@syntax.remembered
def _edits_namespaces(module: Module, tree: ast.Module) -> bool:
    """Whether the module may put names among its globals, or replace annotations, as it runs."""
    return any(
        (type(node) is ast.Call and syntax.last_name(node.func) == "globals")
        or syntax.last_name(node) == "__annotations__"
        for node in ast.walk(tree)
    )


def convert_ignored(ev: CuteInterpreter, frame: Frame) -> None:
    """At a boundary, a release that ignores a string converts a `Constexpr` like any value."""
    function = frame.function
    assert function
    for parameter in function.outline.annotated.values():
        if not is_postponed(function.scope, parameter.annotation):
            continue
        if not declaration(ev, parameter.annotation, function.scope).static:
            continue
        value = frame.env[parameter.arg]
        if choices.kind_of(value) and not ev.dsl.release.has("resolves-string-annotations"):
            said = "its annotation is a string"
            origin = Origin(function.module, parameter, said, Turn.IGNORED_ANNOTATION)
            frame.env[parameter.arg] = carrying.promote(ev, value, origin, copy=True)


def blame(ev: CuteInterpreter, fact: Fact) -> Fact:
    """The fact as a fault of an annotation, if it follows from one that was not seen."""
    fields, names = ev.dsl.ignored_static_fields, []
    if isinstance(fact, Demand) and (origin := origin_of(fact.value)):
        first = origin.steps()[0]
        if first.kind is Turn.IGNORED_ANNOTATION and isinstance(arg := first.node, ast.arg):
            assert arg.annotation
            return HiddenConstexpr(
                fact.node, first.module, arg.annotation, arg.arg, False, site=fact.site
            )
        names = [part.attr for part in ast.walk(fact.node) if type(part) is ast.Attribute]
    elif isinstance(fact, Uncarriable):
        names = fact.path.split(".")[1:]
    for name in names:
        if field := fields.get(name):
            module, annotation = field.owner.scope.module, field.node.annotation
            return HiddenConstexpr(fact.node, module, annotation, name, True, site=fact.site)
    return fact
