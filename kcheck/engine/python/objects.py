"""Attributes, and the making of instances."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from kcheck.engine.facts import BadCall
from kcheck.engine.frames import Call, Scope
from kcheck.engine.python import calls, containers, declarations, names
from kcheck.engine.symbols import MURKY
from kcheck.engine.values import (
    STATIC,
    UNKNOWN,
    Choice,
    Class,
    Const,
    External,
    Function,
    Instance,
    Member,
    Namespace,
    Nothing,
    Partial,
    Staged,
    Super,
    Sym,
    Value,
)
from kcheck.logic.bdd import FALSE
from kcheck.semantic import syntax

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Evaluator


class Field(NamedTuple):
    owner: Class
    node: ast.AnnAssign


def fields(cls: Class) -> dict[str, Field]:
    """The annotated attributes of a class and its bases, in the order of a dataclass's."""
    found: dict[str, Field] | None = cls.__dict__.get("fields")
    if found is None:
        found = cls.__dict__["fields"] = {
            node.target.id: Field(owner, node)
            for owner in reversed(cls.mro)
            for node in owner.node.body
            if type(node) is ast.AnnAssign and type(node.target) is ast.Name
            if syntax.last_name(getattr(node.annotation, "value", node.annotation)) != "ClassVar"
        }
    return found


def is_record(cls: Class) -> bool:
    """Whether its constructor is generated from its fields."""
    return cls.dataclass or "typing.NamedTuple" in cls.foreign


def is_enum(cls: Class) -> bool:
    return any(base.startswith("enum.") for base in cls.foreign)


def field_declaration(ev: Evaluator, field: Field) -> declarations.Declared:
    return declarations.declaration(ev, field.node.annotation, field.owner.scope)


def static_fields(ev: Evaluator, cls: Class) -> set[str]:
    """Those that are annotated as known at compile time."""
    found: set[str] | None = ev.memo.get((static_fields, cls))
    if found is None:
        found = {name for name, field in fields(cls).items() if field_declaration(ev, field).static}
        ev.memo[static_fields, cls] = found
    return found


def find(ev: Evaluator, classes: list[Class], name: str) -> Value | None:
    for cls in classes:
        if name in cls.replaced and name not in cls.bindings:
            return ev.symbols.term((cls, name), (), name, None, STATIC, MURKY)
        if name in cls.bindings:
            return names.class_variable(ev, cls, name)
    return None


def attribute(ev: Evaluator, owner: Value, name: str, node: ast.AST) -> Value:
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
    if owner.tag is not None or type(owner) is Sym or type(owner) is Nothing:
        ev.touch(owner, getattr(node, "value", node), f"is asked for `.{name}`")
    if type(owner) is Instance:
        absent = ev.symbols.tested_for_none(owner) if owner.tag else FALSE
        if absent and ev.logic.implies(ev.pc, absent):  # it fails here, not in the method
            return ev.symbols.unknown(node)
        return _instance_attribute(ev, owner, name, node)
    if type(owner) is Sym or isinstance(owner, Staged):
        if (found := ev.library_attribute(owner, name, node)) is not None:
            return found
        if isinstance(owner, Staged) and owner.storage:
            ev.escape(owner, node)
    elif type(owner) is Class:
        if (found := find(ev, owner.mro, name)) is not None:
            if is_enum(owner) and type(found) is not Function:
                member: Value = ev.memo.setdefault((owner, name), Member(owner, name, found))
                return member
            return _bound(ev, found, None, owner, node)
    elif type(owner) is Super:
        cls = getattr(owner.receiver, "cls", owner.receiver)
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
    return ev.symbols.attribute(ev.symbols.symbol(owner, getattr(node, "value", node)), name, node)


def _bound(ev: Evaluator, found: Value, receiver: Value | None, cls: Class, node: ast.AST) -> Value:
    """A class's attribute as seen through an instance, or through the class itself."""
    if type(found) is not Function or found.binding == "staticmethod":
        return found
    if found.binding == "classmethod":
        return Partial(found, [cls], {}, is_method=True)
    if receiver is None:
        return found
    if found.binding == "property":
        return ev.call_function(found, Call(node, [receiver], {}))
    return Partial(found, [receiver], {}, is_method=True)


def _instance_attribute(ev: Evaluator, owner: Instance, name: str, node: ast.AST) -> Value:
    cls = owner.cls
    stored = owner.fields.get(name)
    if stored is None and owner.pending and type(find(ev, cls.mro, name)) is not Function:
        construct_unseen(ev, owner)
        stored = owner.fields.get(name)
    if type(stored) is Nothing and stored.kept and not ev.concrete and ev.tracing:
        if name in _set_after_construction(ev, cls):
            stored = owner.fields[name] = ev.symbols.unknown(node)  # a placeholder
    if stored is not None:
        if ev.regions:
            ev.load_field(owner, name)
        return ev.read(stored, node) if stored.lazy else stored
    if name == "__class__":
        return cls
    found = find(ev, cls.mro, name)
    if type(found) is Function:
        return _bound(ev, found, owner, cls, node)
    return unset_field(ev, owner, name, node, found)


def unset_field(
    ev: Evaluator, owner: Instance, name: str, node: ast.AST, default: Value | None
) -> Value:
    """An attribute that no assignment was seen to give to `owner`."""
    cls, seed = owner.cls, owner.seed
    if seed and is_record(cls) and (field := fields(cls).get(name)):
        value = ev.symbols.attribute(seed, name, node, own=True)
        return declarations.declare(ev, value, field_declaration(ev, field))
    # A subclass, or code that was not followed, is expected to replace a placeholder.
    if default is not None and not (seed and (type(default) is Nothing or name in _set_later(cls))):
        return default
    if cls.foreign and (found := ev.library_attribute(owner, name, node)) is not None:
        return found
    return ev.symbols.term((owner, name), (), node, None, UNKNOWN, MURKY)


def _set_later(cls: Class, done: frozenset[ast.AST] = frozenset()) -> set[str]:
    """The attributes that methods other than `done` assign."""
    return {
        name
        for owner in cls.mro
        for node in owner.node.body
        if type(node) is ast.FunctionDef and node not in done
        for name in syntax.stored_attributes(owner.scope.module, node)
    }


def _set_after_construction(ev: Evaluator, cls: Class) -> set[str]:
    found: set[str] | None = ev.memo.get((_set_later, cls))
    if found is None:
        constructors = (b.statement for c in cls.mro for b in c.bindings.get("__init__", ()))
        found = ev.memo[_set_later, cls] = _set_later(cls, frozenset(constructors))
    return found


def construct_unseen(ev: Evaluator, instance: Instance) -> None:
    """Give an object that was made elsewhere the fields that its constructor leaves."""
    instance.pending = False
    cls, seed = instance.cls, instance.seed
    assert seed
    generated = is_record(cls) and type(find(ev, cls.mro, "__init__")) is not Function
    constructor = find(ev, cls.mro, "__post_init__" if generated else "__init__")
    if type(constructor) is not Function or constructor.opaque:
        return
    assigned_already, instance.fields = instance.fields, {}
    ran, ev.ran = ev.ran, set()
    with ev.aside(Scope(constructor.module)):
        call = calls.unknown_arguments(ev, constructor, [instance], seed)
        calls.invoke(ev, constructor, call)
    later = _set_later(cls, frozenset(ev.ran))
    ev.ran = ran
    for name, value in list(instance.fields.items()):
        if name in later or type(value) is Nothing:
            instance.fields[name] = ev.symbols.term(
                (instance, name), (), f"self.{name}", None, UNKNOWN, MURKY
            )
    instance.fields.update(assigned_already)


def store_attribute(ev: Evaluator, owner: Value, name: str, value: Value, node: ast.AST) -> None:
    if type(owner) is Choice:
        ev.spread(owner, node, lambda arm: store_attribute(ev, arm, name, value, node))
    elif type(owner) is Instance:
        if owner.pending:
            construct_unseen(ev, owner)
        if (
            type(setter := find(ev, owner.cls.mro, name)) is Function
            and setter.binding == "property"
        ):
            containers.lose_track(ev, ev.seq("tuple", [owner, value]), node)
            return
        ev.effects += owner.born <= ev.frame.epoch
        ev.mutate(owner, name, value, node)
        if owner.born < ev.repeating and type(value) is Const:
            value = ev.symbols.unknown(node, STATIC)
        set_field(ev, owner, name, value, node)
    else:
        ev.touch(owner, getattr(node, "value", node), f"is given `.{name}`")
        containers.lose_track(ev, value, node)
        if type(owner) is Sym:
            ev.effects += 1
            ev.symbols.terms[owner, name] = ev.symbols.unknown(node)


def set_field(ev: Evaluator, owner: Instance, name: str, value: Value, node: ast.AST) -> None:
    if ev.pc != owner.pc:
        old = owner.fields.get(name)
        old = old or unset_field(ev, owner, name, node, find(ev, owner.cls.mro, name))
        value = names.updated(ev.pc, value, old)
    owner.fields[name] = value
    owner.version += 1


def call_special(ev: Evaluator, owner: Instance, name: str, call: Call) -> Value:
    method = find(ev, owner.cls.mro, name)
    if type(method) is Function:
        return ev.call_function(method, call.with_first([owner]))
    return calls.unknown_result(
        ev, ev.symbols.term((owner, name), (), call.node, sources=MURKY), call
    )


def instantiate(ev: Evaluator, cls: Class, call: Call) -> Value:
    if is_enum(cls) or any("__new__" in owner.bindings for owner in cls.mro):
        return calls.unknown_result(ev, cls, call)
    made = Instance(cls, ev.pc, ev.epoch)
    made.sources = MURKY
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


def _fill_record(ev: Evaluator, made: Instance, call: Call) -> None:
    declared = fields(made.cls)
    # The fields of a foreign base come first, and keyword-only ones shift the rest.
    ordered = not [
        b for b in made.cls.foreign if not b.startswith(("typing.", "abc."))
    ] and not any(
        keyword.arg in ("init", "kw_only")
        for field in declared.values()
        for keyword in getattr(field.node.value, "keywords", ())
    )
    given: dict[str, Value] = dict(zip(declared, call.args, strict=False)) if ordered else {}
    given.update(call.kwargs)
    if ordered and not call.open and (problem := _misfit(made.cls, call, given)):
        ev.record(BadCall(call.node, made.cls, problem), since=ev.frame.since)
    if not ordered:
        for argument in call.args:
            containers.lose_track(ev, argument, call.node)
    for name, field in declared.items():
        value = given.get(name)
        if value is None:
            default = field.node.value
            plain = (
                default is not None
                and syntax.last_name(getattr(default, "func", default)) != "field"
            )
            if plain and not call.open and (ordered or not call.args):
                value = names.class_variable(ev, field.owner, name)
            else:
                value = ev.symbols.unknown(name)
        if type(value) is Sym:
            value = declarations.refine(ev, value, field_declaration(ev, field))
        given[name] = value
    made.fields = given


def _misfit(cls: Class, call: Call, given: dict[str, Value]) -> str | None:
    declared = fields(cls)
    owners = {field.owner for field in declared.values()}
    if cls.opaque or (
        cls.dataclass and any("dataclasses.dataclass" not in o.decorators for o in owners)
    ):
        return None
    if len(call.args) > len(declared):
        return "gets more arguments than it has fields"
    if unknown := [name for name in call.kwargs if name not in declared]:
        return f"has no field `{unknown[0]}`"
    missing = [
        n
        for n in declared
        if n not in given and n != "_" and not any(n in c.bindings for c in cls.mro)
    ]
    return "gets no value for " + ", ".join(f"`{name}`" for name in missing) if missing else None


def copy_of(ev: Evaluator, original: Instance) -> Instance:
    if original.pending:
        construct_unseen(ev, original)
    copy = Instance(original.cls, ev.pc, ev.epoch)
    copy.fields = dict(original.fields)
    copy.seed, copy.sources = original.seed, original.sources
    return copy
