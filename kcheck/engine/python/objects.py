"""Attributes, and the making of instances."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING

from kcheck.engine.annotations import Declared
from kcheck.engine.arguments import Call
from kcheck.engine.closures import (
    Class,
    Field,
    Function,
    Instance,
    Member,
    MethodKind,
    Scope,
    Super,
)
from kcheck.engine.facts import BadCall, Misfit, Mismatch, Use
from kcheck.engine.python import calls, containers, declarations, enums, names, nullness
from kcheck.engine.values import (
    STATIC,
    TUPLE,
    UNKNOWN,
    Choice,
    External,
    Namespace,
    NoneValue,
    Partial,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import FALSE
from kcheck.semantic import syntax

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter


def is_record(cls: Class) -> bool:
    """Whether its constructor is generated from its fields."""
    return cls.dataclass or "typing.NamedTuple" in cls.foreign


def field_declaration(ev: Interpreter, field: Field) -> Declared:
    return declarations.declaration(ev, field.node.annotation, field.owner.scope)


def static_fields(ev: Interpreter, cls: Class) -> set[str]:
    """Those that are annotated as known at compile time."""
    if cls.static_fields is None:
        fields = cls.fields.items()
        cls.static_fields = {name for name, field in fields if field_declaration(ev, field).static}
    return cls.static_fields


def find(ev: Interpreter, classes: list[Class], name: str) -> Value | None:
    for cls in classes:
        if name in cls.replaced and name not in cls.bindings:
            return ev.symbols.term((cls, name), (), name, None, STATIC, UNTRACKED_INPUT)
        if name in cls.bindings or name in cls.attributes:
            return names.class_variable(ev, cls, name)
    return None


def attribute(ev: Interpreter, owner: Value, name: str, node: ast.AST) -> Value:
    if type(owner) is External or type(owner) is Namespace:
        found = owner.attributes.get(name)
        if found is None:
            if isinstance(owner, External):
                found = ev.external(f"{owner.name}.{name}")
            else:
                found = names.from_symbol(ev, ev.project.member(owner.package, name), name)
            owner.attributes[name] = found
        return found
    if type(owner) is Choice:
        return ev.spread(owner, node, partial(attribute, ev, name=name, node=node))
    if owner.declared_input is not None or type(owner) is Sym or type(owner) is NoneValue:
        ev.require_not_none(owner, syntax.owner_of(node), Use.ATTRIBUTE, name)
    if type(owner) is Instance:
        absent = ev.symbols.tested_for_none(owner) if owner.declared_input else FALSE
        if absent and ev.logic.implies(ev.pc, absent):  # it fails here, not in the method
            return ev.symbols.unknown(node)
        return _instance_attribute(ev, owner, name, node)
    if isinstance(owner, (Sym, Staged, Seq)):
        if (found := ev.semantics.library_attribute(owner, name, node)) is not None:
            return found
        if isinstance(owner, Staged) and owner.storage:
            ev.escape(owner, node)
    elif type(owner) is Class:
        if enums.is_enum(owner) and (member := enums.members(ev, owner).get(name)):
            return member
        if (found := find(ev, owner.mro, name)) is not None:
            return _bound(ev, found, None, owner, node)
    elif type(owner) is Super:
        receiver = owner.receiver
        cls = receiver.cls if isinstance(receiver, (Instance, Member)) else receiver
        if type(cls) is Class and owner.owner in cls.mro:
            later = cls.mro[cls.mro.index(owner.owner) + 1 :]
            if (found := find(ev, later, name)) is not None:
                return _bound(
                    ev, found, None if cls is owner.receiver else owner.receiver, cls, node
                )
    elif type(owner) is Member:
        if name in ("name", "value"):
            return ev.symbols.const(owner.name) if name == "name" else owner.value
        if type(found := find(ev, owner.cls.mro, name)) is Function:
            return _bound(ev, found, owner, owner.cls, node)
    return ev.symbols.attribute(ev.symbols.symbol(owner, syntax.owner_of(node)), name, node)


def _bound(
    ev: Interpreter, found: Value, receiver: Value | None, cls: Class, node: ast.AST
) -> Value:
    """A class's attribute as seen through an instance, or through the class itself."""
    if type(found) is not Function or found.binding is MethodKind.STATIC:
        return found
    if found.binding is MethodKind.CLASS:
        return Partial(found, [cls], {}, is_method=True)
    if receiver is None:
        return found
    if found.binding is MethodKind.PROPERTY:
        return ev.call_function(found, Call(node, [receiver], {}))
    return Partial(found, [receiver], {}, is_method=True)


def _instance_attribute(ev: Interpreter, owner: Instance, name: str, node: ast.AST) -> Value:
    cls = owner.cls
    stored = owner.fields.get(name)
    if stored is None and owner.pending and type(find(ev, cls.mro, name)) is not Function:
        construct_unseen(ev, owner)
        stored = owner.fields.get(name)
    if type(stored) is NoneValue and stored.precedes_trace and not ev.concrete and ev.tracing:
        if name in cls.set_after_construction:
            stored = owner.fields[name] = ev.symbols.unknown(node)  # a placeholder
    if stored is not None:
        ev.summaries.note_read(owner, name)
        if ev.regions:
            ev.semantics.load_field(owner, name)
        return ev.read(stored, node) if stored.lazy else stored
    if name == "__class__":
        return cls
    found = find(ev, cls.mro, name)
    if type(found) is Function:
        return _bound(ev, found, owner, cls, node)
    return unset_field(ev, owner, name, node, found)


def unset_field(
    ev: Interpreter, owner: Instance, name: str, node: ast.AST, default: Value | None
) -> Value:
    """An attribute that no assignment was seen to give to `owner`."""
    cls, symbol = owner.cls, owner.stands_for
    if symbol and is_record(cls) and (field := cls.fields.get(name)):
        value = ev.symbols.attribute(symbol, name, node, own=True)
        return declarations.declare(ev, value, field_declaration(ev, field))
    if symbol and not ev.semantics.runs_unseen_constructors:
        return ev.symbols.attribute(symbol, name, node, own=True)
    # A subclass, or code that was not followed, is expected to replace a placeholder.
    if default is not None and not (
        symbol and (type(default) is NoneValue or name in cls.set_by_methods())
    ):
        return default
    if cls.foreign and (found := ev.semantics.library_attribute(owner, name, node)) is not None:
        return found
    return ev.symbols.term((owner, name), (), node, None, UNKNOWN, UNTRACKED_INPUT)


def construct_unseen(ev: Interpreter, instance: Instance) -> None:
    """Give an object that was made elsewhere the fields that its constructor leaves."""
    instance.pending = False
    cls, symbol = instance.cls, instance.stands_for
    assert symbol
    generated = is_record(cls) and type(find(ev, cls.mro, "__init__")) is not Function
    constructor = find(ev, cls.mro, "__post_init__" if generated else "__init__")
    if type(constructor) is not Function or constructor.opaque:
        return
    if not ev.semantics.runs_unseen_constructors:
        return
    assigned_already, instance.fields = instance.fields, {}
    ran, ev.ran = ev.ran, {}
    with ev.before_trace(Scope(constructor.module)):
        call = calls.unknown_arguments(ev, constructor, [instance], symbol)
        nullness.note_defaults(ev, constructor, call)
        calls.invoke(ev, constructor, call)
    constructors, ev.ran = set(ev.ran), ran
    later = cls.set_by_methods(other_than=constructors)
    for name, value in list(instance.fields.items()):
        if name in later or type(value) is NoneValue:
            _forget(ev, instance, name, f"self.{name}")
        elif type(value) is Instance and not value.stands_for and not value.cls.frozen:
            _forget_placeholders(ev, value, constructors)
    instance.fields.update(assigned_already)


def _forget_placeholders(ev: Interpreter, part: Instance, constructors: set[ast.AST]) -> None:
    """A field that is None when its object is made may have been filled in since."""
    later = part.cls.set_by_methods(other_than=constructors)
    for name, value in list(part.fields.items()):
        if type(value) is NoneValue and name in later:
            _forget(ev, part, name, name)


def _forget(ev: Interpreter, owner: Instance, name: str, text: str) -> None:
    owner.fields[name] = ev.symbols.term((owner, name), (), text, None, UNKNOWN, UNTRACKED_INPUT)


def store_attribute(ev: Interpreter, owner: Value, name: str, value: Value, node: ast.AST) -> None:
    if type(owner) is Choice:
        ev.spread(owner, node, lambda arm: store_attribute(ev, arm, name, value, node))
    elif type(owner) is Instance:
        if owner.pending:
            construct_unseen(ev, owner)
        getter = find(ev, owner.cls.mro, name)
        if type(getter) is Function and getter.binding is MethodKind.PROPERTY:
            if setter := _setter(getter, name):
                ev.call_function(setter, Call(node, [owner, value], {}))
            else:
                containers.lose_track(ev, ev.seq(TUPLE, [owner, value]), node)
            return
        ev.mutate(owner, name, value, node)
        old = owner.fields.get(name, getter)
        set_field(
            ev, owner, name, containers.for_any_pass(ev, owner.created_at, value, old, node), node
        )
    else:
        ev.require_not_none(owner, syntax.owner_of(node), Use.STORE_ATTRIBUTE, name)
        containers.lose_track(ev, value, node)
        if isinstance(owner, Staged):
            ev.semantics.store_attribute(owner, name)
        elif type(owner) is Sym:
            ev.side_effects += 1
            ev.symbols.overwrite(owner, name, node)
        elif type(owner) is Class:  # it outlives this entry point, and so this path
            ev.side_effects += 1
            containers.note_stale_reads(ev, 0)
            owner.attributes[name] = ev.symbols.unknown(node)


def _setter(getter: Function, name: str) -> Function | None:
    for binding in getter.owner.bindings.get(name, ()) if getter.owner else ():
        if type(node := binding.statement) is ast.FunctionDef:
            if [syntax.last_name(decorator) for decorator in node.decorator_list] == ["setter"]:
                made = Function(node, getter.scope)
                made.owner, made.pc = getter.owner, getter.pc
                return made
    return None


def set_field(ev: Interpreter, owner: Instance, name: str, value: Value, node: ast.AST) -> None:
    if ev.pc != owner.pc:
        old = owner.fields.get(name)
        old = old or unset_field(ev, owner, name, node, find(ev, owner.cls.mro, name))
        value = names.updated(ev.pc, value, old)
    owner.fields[name] = value
    owner.version += 1


def call_special(ev: Interpreter, owner: Instance, name: str, call: Call) -> Value:
    method = find(ev, owner.cls.mro, name)
    if type(method) is Function:
        return ev.call_function(method, call.with_first([owner]))
    return calls.unknown_result(
        ev, ev.symbols.term((owner, name), (), call.node, sources=UNTRACKED_INPUT), call
    )


def instantiate(ev: Interpreter, cls: Class, call: Call) -> Value:
    if enums.is_enum(cls):
        member = enums.with_value(ev, cls, call.args[0]) if len(call.args) == 1 else None
        return member or calls.unknown_result(ev, cls, call)
    if any("__new__" in owner.bindings for owner in cls.mro):
        return calls.unknown_result(ev, cls, call)
    made = Instance(cls, ev.pc, ev.epoch)
    made.sources = UNTRACKED_INPUT
    generates = next(
        (c for c in cls.mro if "__init__" in c.bindings or "dataclasses.dataclass" in c.decorators),
        None,
    )
    if generates and "__init__" in generates.bindings:
        ev.call(
            _bound(ev, names.class_variable(ev, generates, "__init__"), made, cls, call.node), call
        )
    elif is_record(cls):
        _fill_record(ev, made, call)
        if type(after := find(ev, cls.mro, "__post_init__")) is Function:
            ev.call_function(after, calls.unknown_arguments(ev, after, [made]))
    else:
        for value in call.values:
            containers.lose_track(ev, value, call.node)
    return made


def _fill_record(ev: Interpreter, made: Instance, call: Call) -> None:
    declared = made.cls.fields
    # The fields of a foreign base come first, and keyword-only ones shift the rest. A call that
    # gives just the known fields, all by position, is taken to show that the base has none.
    inherits = any(not base.startswith(("typing.", "abc.")) for base in made.cls.foreign)
    inherits &= len(call.args) != len(declared) or bool(call.kwargs) or call.open
    ordered = not inherits and not any(
        keyword.arg in ("init", "kw_only")
        for field in declared.values()
        if type(field.node.value) is ast.Call
        for keyword in field.node.value.keywords
    )
    given: dict[str, Value] = dict(zip(declared, call.args, strict=False)) if ordered else {}
    given.update(call.kwargs)
    if ordered and not call.open and (problem := _misfit(made.cls, call, given)):
        ev.record_since_entry(BadCall(call.node, made.cls, problem))
    if not ordered:
        for argument in call.args:
            containers.lose_track(ev, argument, call.node)
    for name, field in declared.items():
        value = given.get(name)
        if value is None:
            default = field.node.value
            plain = default is not None and not (
                type(default) is ast.Call and syntax.last_name(default.func) == "field"
            )
            if plain and not call.open and (ordered or not call.args):
                value = names.class_variable(ev, field.owner, name)
            else:
                value = ev.symbols.unknown(name)
        if type(value) is Sym:
            value = declarations.refine(ev, value, field_declaration(ev, field))
        given[name] = value
    made.fields = given


def _misfit(cls: Class, call: Call, given: dict[str, Value]) -> Mismatch | None:
    declared = cls.fields
    owners = {field.owner for field in declared.values()}
    if cls.opaque or (
        cls.dataclass and any("dataclasses.dataclass" not in o.decorators for o in owners)
    ):
        return None
    if len(call.args) > len(declared):
        return Mismatch(Misfit.SURPLUS, surplus=len(call.args) - len(declared))
    if unknown := [name for name in call.kwargs if name not in declared]:
        return Mismatch(Misfit.UNKNOWN_KEYWORD, (unknown[0],))
    missing = [
        n
        for n in declared
        if n not in given and n != "_" and not any(n in c.bindings for c in cls.mro)
    ]
    return Mismatch(Misfit.MISSING, tuple(missing)) if missing else None


def copy_of(ev: Interpreter, original: Instance) -> Instance:
    if original.pending:
        construct_unseen(ev, original)
    copy = Instance(original.cls, ev.pc, ev.epoch)
    copy.fields = dict(original.fields)
    copy.stands_for, copy.sources = original.stands_for, original.sources
    return copy


def replaced(ev: Interpreter, original: Instance, call: Call) -> Value:
    if call.open or any("__post_init__" in cls.bindings for cls in original.cls.mro):
        return ev.symbols.unknown(call.node)
    copy = copy_of(ev, original)
    copy.fields.update(call.kwargs)
    return copy
