"""The names that a jit function may use, and what is refused wherever it stands in one."""

import ast

from kcheck.dialects.triton.facts import PlainFunction, PlainGlobal, Refusal
from kcheck.dialects.triton.state import TritonInterpreter, refuse
from kcheck.dialects.triton.values import HostObject, unwrapped
from kcheck.engine.closures import Class, Function, Instance, Member
from kcheck.engine.python import choices, names, objects
from kcheck.engine.values import Choice, Const, External, Map, Namespace, Seq, Sym, Value
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Defined

_BUILTINS = frozenset(
    {"len", "list", "range", "float", "int", "isinstance", "getattr", "hasattr", "print"}
    | {"min", "max"}
)
# These are classes, which the compiler lets a function call.
_FOREIGN_CLASSES = frozenset({"finfo", "iinfo", "dtype", "device"})
_SWITCH = "TRITON_ALLOW_NON_CONSTEXPR_GLOBALS"


def load(ev: TritonInterpreter, node: ast.Name) -> Value:
    frame, name = ev.frame, node.id
    value = frame.env.get(name)
    if value is not None:
        return ev.read(value, node) if value.lazy else value
    value = frame.globals.get(name)
    if type(value) is External and value.name.startswith("triton") and not frame.scope.frame:
        return value
    value = names.load_outer(ev, node)
    if name not in frame.globals and not names.defining_scope(frame.scope, name):
        if name in frame.locals:
            return ev.read(names.UNBOUND, node)
        return ev.symbols.unknown(node)  # `undefined-name` reports it
    if type(value) is Choice:
        return choices.each(ev, value, node, lambda arm: _captured(ev, arm, node))
    return _captured(ev, value, node)


def _captured(ev: TritonInterpreter, value: Value, node: ast.Name) -> Value:
    """A global, or a variable of the function around, as the compiler takes it."""
    if type(value) is HostObject:
        return unwrapped(value)
    if type(value) is External and value.name.startswith("builtins."):
        name = value.name.removeprefix("builtins.")
        if name not in _BUILTINS or (name == "hasattr" and not ev.dsl.release.has("has-hasattr")):
            if node.id in ev.frame.locals:
                return ev.read(names.UNBOUND, node)
            return refuse(ev, node, Refusal.BUILTIN, name)
    elif _is_plain_function(value):
        if not _allows_globals(ev):
            ev.record_since_entry(PlainFunction(node, value if type(value) is Function else None))
            return ev.symbols.unknown(node)
    elif _is_plain_data(value) and node.id not in _BUILTINS and not _allows_globals(ev):
        ev.record_since_entry(PlainGlobal(node, node.id, _definition(ev, node.id)))
        return ev.symbols.unknown(node)
    return value


def _is_plain_function(value: Value) -> bool:
    if type(value) is External:
        return value.name.startswith("math.")
    return type(value) is Function and value.role is None and not value.opaque


def _is_plain_data(value: Value) -> bool:
    cls = value.cls if isinstance(value, Instance | Member) else value
    if type(cls) is Class:
        return not cls.opaque and all(base.startswith("enum.") for base in cls.foreign)
    if type(value) is Sym:
        return value.kind in ("int", "float", "bool", "str") and not value.free
    return isinstance(value, Const | Seq | Map)


def _allows_globals(ev: TritonInterpreter) -> bool:
    module = ev.frame.module
    return ev.dsl.release.has("plain-globals") or _sets_switch(module, module.tree)


@syntax.remembered
def _sets_switch(module: Module, tree: ast.Module) -> bool:
    if not module.has_word(_SWITCH):
        return False
    return any(type(node) is ast.Constant and node.value == _SWITCH for node in ast.walk(tree))


def _definition(ev: TritonInterpreter, name: str) -> tuple[Module, ast.stmt] | None:
    if scope := names.defining_scope(ev.frame.scope, name):
        site = scope.frame.sites.get(name) if scope.frame else None
        return (scope.module, site) if isinstance(site, ast.stmt) else None
    symbol = ev.project.lookup(ev.frame.module, name)
    return (symbol.module, symbol.bindings[-1].statement) if isinstance(symbol, Defined) else None


def scan(ev: TritonInterpreter, node: ast.FunctionDef) -> None:
    """Record what the compiler finds while it hashes a function, before it traces any of it."""
    frame = ev.frame
    table = frame.module.binder.table(node)
    for statement in syntax.statements(node.body):
        if type(statement) is ast.Assign and len(statement.targets) > 1:
            refuse(ev, statement, Refusal.CHAINED_ASSIGNMENT)
    for parameter in syntax.parameters(node):
        if type(parameter.annotation) is ast.Name and parameter.annotation.id not in frame.env:
            load(ev, parameter.annotation)
        elif type(parameter.annotation) is ast.Subscript:
            _scan_annotation(ev, parameter.annotation.value)
    for used, capability in (
        (node.args.vararg, "variadic-functions"),
        (next(iter(node.args.kwonlyargs), None), "keyword-only-parameters"),
    ):
        if used and any(read.id == used.arg for read in table.reads):
            if not ev.dsl.release.has(capability):
                refuse(ev, used, Refusal.NEWER_SYNTAX, capability)
    for name, default in syntax.outline(frame.module, node).defaults.items():
        is_bare = name not in syntax.outline(frame.module, node).annotated
        if is_bare and type(default) is ast.Constant and type(default.value) is str:
            refuse(ev, default, Refusal.NOT_A_TENSOR, "str")  # defaults are assigned, used or not
    for call in table.calls:
        if (root := syntax.first_name(call.func)) and root not in table.locals:
            _scan_callee(ev, call.func)


def _scan_annotation(ev: TritonInterpreter, node: ast.expr) -> None:
    """`Optional` and `Union` can be called, so the compiler takes them for plain functions."""
    value = _static_path(ev, node) if syntax.first_name(node) else None
    if type(value) is External and value.name in ("typing.Optional", "typing.Union"):
        if ev.dsl.release.has("refuses-plain-functions"):
            refuse(ev, node, Refusal.SYNTAX, "TypingForm")


def _scan_callee(ev: TritonInterpreter, node: ast.expr) -> None:
    value = _static_path(ev, node)
    if type(node) is ast.Attribute and type(value) is External:
        package, _, rest = value.name.partition(".")
        # Its private modules hand on Triton's own, and have jit functions.
        is_public = package == "torch" and not rest.startswith("_")
        is_plain = is_public and rest.islower() and node.attr not in _FOREIGN_CLASSES
    else:
        is_builtin = type(node) is ast.Name and node.id in _BUILTINS
        is_plain = value is not None and _is_plain_function(value) and not is_builtin
    if is_plain and ev.dsl.release.has("refuses-plain-functions"):
        ev.record(PlainFunction(node, value if type(value) is Function else None))


def _static_path(ev: TritonInterpreter, node: ast.expr) -> Value | None:
    """What a global, or a chain of attributes of modules, holds."""
    if type(node) is ast.Name:
        return names.load_outer(ev, node)
    assert type(node) is ast.Attribute
    owner = _static_path(ev, node.value)
    is_module = isinstance(owner, External | Namespace)
    return objects.attribute(ev, owner, node.attr, node) if owner and is_module else None
