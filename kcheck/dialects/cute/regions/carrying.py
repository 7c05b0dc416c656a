"""What happens to a value that crosses into a region or a kernel, and which ones cannot."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from enum import auto
from typing import NamedTuple

from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.facts import Kind, Uncarried
from kcheck.dialects.cute.rewriter.annotations import is_postponed
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.closures import Class, Field, Function, Instance, Member
from kcheck.engine.python import choices, objects
from kcheck.engine.values import (
    LIST,
    RUNTIME,
    SET,
    STATIC,
    TUPLE,
    UNKNOWN,
    Choice,
    Const,
    External,
    Map,
    Namespace,
    Origin,
    Partial,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.bdd import TRUE, Cond
from kcheck.logic.tags import Tag
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.syntax import last_name

LAUNCHER = "launcher"
_PROTOCOL = "__extract_mlir_values__"
_TAKEN_APART = {"protocol", "ir-value"}
_LIBRARY_KINDS = {"module": Uncarried(Kind.MODULE), "function": Uncarried(Kind.FUNCTION)}
_ABSTRACT = {"abc.ABC", "typing.Protocol"}
MAX_DEPTH = 4


class Treatment(Tag):
    """How the compiler takes an object apart, to carry it."""

    PROTOCOL = auto()
    """By the object's own methods."""
    FROZEN = auto()
    """Field by field, but only if the region writes to it."""
    FIELDS = auto()
    PLAIN = auto()
    """It cannot."""
    UNKNOWN = auto()


class Obstacle(NamedTuple):
    when: Cond
    what: Uncarried
    path: str = ""
    is_of_some_releases: bool = False
    """Others of those at hand carry the value, and the trace goes on as it does for them."""


def treatment(ev: CuteInterpreter, instance: Instance) -> Treatment:
    cls = instance.cls
    if any(_PROTOCOL in owner.bindings for owner in cls.mro):
        return Treatment.PROTOCOL
    frozen = cls.frozen
    for base in cls.foreign:
        if base in ("typing.NamedTuple", "types.SimpleNamespace"):
            continue
        if base in _ABSTRACT:
            if instance.declared_input:  # annotated with an interface, so its class is another
                return Treatment.UNKNOWN
            continue
        entry = ev.dsl.release.entry(base)
        if entry is None or entry.traits & _TAKEN_APART:
            return Treatment.PROTOCOL if entry else Treatment.UNKNOWN
        frozen |= entry.has("frozen")
    if frozen:
        return Treatment.FROZEN
    if instance.stands_for and _may_gain_protocol(cls):
        return Treatment.UNKNOWN
    if cls.opaque or any(_adds_protocol(c.scope.module, c.scope.module.tree) for c in cls.mro):
        return Treatment.UNKNOWN
    return (
        Treatment.FIELDS
        if objects.is_record(cls) or "types.SimpleNamespace" in cls.foreign
        else Treatment.PLAIN
    )


def _may_gain_protocol(cls: Class) -> bool:
    """Whether an object that was not seen made may be of a subclass that has the protocol."""
    module = cls.scope.module
    subclasses = {cls.node.name}
    for node in module.tree.body if module.has_word(_PROTOCOL) else ():
        if type(node) is ast.ClassDef and subclasses.intersection(map(last_name, node.bases)):
            subclasses.add(node.name)
            if _PROTOCOL in module.binder.table(node).bindings:
                return True
    return any(
        last_name(decorator) == "abstractmethod"
        for member in cls.node.body
        if isinstance(member, ast.FunctionDef)
        for decorator in member.decorator_list
    )


@syntax.remembered
def _adds_protocol(module: Module, tree: ast.Module) -> bool:
    """Whether code in a module gives the protocol to classes after they are made."""
    for node in ast.walk(tree) if module.has_word(_PROTOCOL) else ():
        match node:
            case ast.Attribute(_, name, ast.Store()) | ast.keyword(name) if name == _PROTOCOL:
                return True
            case ast.Call(ast.Name("hasattr" | "getattr" | "print")):
                continue
            case ast.Call(_, parts) | ast.Dict(parts) | ast.Tuple(parts) | ast.List(parts):
                if any(type(part) is ast.Constant and part.value == _PROTOCOL for part in parts):
                    return True
            case ast.Subscript(_, ast.Constant(name), ast.Store()) if name == _PROTOCOL:
                return True
    return False


def carried_fields(ev: CuteInterpreter, instance: Instance) -> list[tuple[str, Value]]:
    declared, values = instance.cls.fields, instance.fields
    marked = objects.static_fields(ev, instance.cls) if instance.cls.dataclass else ()
    found = []
    for name, field in declared.items():
        if name in marked and not _overlooks_static(ev, field):
            continue
        if name in values:
            found.append((name, values[name]))
        elif instance.stands_for:
            found.append((name, objects.unset_field(ev, instance, name, field.node.target, None)))
    if not values.keys() <= declared.keys():
        found += [(name, value) for name, value in values.items() if name not in declared]
    return found


def _overlooks_static(ev: CuteInterpreter, field: Field) -> bool:
    """Whether the release does not see that a field is annotated `Constexpr`."""
    if not is_postponed(field.owner.scope, field.node.annotation):
        return False
    if ev.dsl.release.has("resolves-string-fields"):
        return False
    ev.dsl.ignored_static_fields[ast.unparse(field.node.target)] = field
    return True


def obstacles(
    ev: CuteInterpreter, value: Value, written: bool, depth: int = 0
) -> Iterator[Obstacle]:
    """Why a region cannot carry `value`. A frozen dataclass is left out unless `written`."""
    if value.lazy:
        for cond, arm in ev.arms(value):
            if not arm.lazy:
                for found in obstacles(ev, arm, written, depth):
                    yield found._replace(when=ev.logic.both(cond, found.when))
        return
    members: list[tuple[str, Value]] = []
    what = None
    if type(value) is Instance:
        how = treatment(ev, value)
        if how is Treatment.PLAIN:
            what = Uncarried(Kind.PLAIN_INSTANCE, value.cls.node.name)
        elif how is Treatment.FIELDS and value.cls.dataclass and (extra := _extra_attribute(value)):
            what = Uncarried(Kind.EXTRA_ATTRIBUTE, extra)
        elif (
            how is Treatment.FIELDS
            and "typing.NamedTuple" in value.cls.foreign
            and (refused := ev.dsl.release.when("namedtuple-carried", False))
        ):
            when = ev.logic.without(refused, ev.symbols.tested_for_none(value))
            yield Obstacle(when, Uncarried(Kind.NAMED_TUPLE), is_of_some_releases=refused != TRUE)
            if refused != TRUE:
                members = [(f".{name}", field) for name, field in carried_fields(ev, value)]
        elif how is Treatment.FIELDS or (
            how is Treatment.FROZEN and written and not value.cls.foreign
        ):
            members = [(f".{name}", field) for name, field in carried_fields(ev, value)]
    elif type(value) is Seq and value.kind in (TUPLE, LIST):
        members = [(f"[{i}]", item) for i, item in enumerate(value.items) if not value.shared]
    elif type(value) is Map:
        members = [(key_path(k), v) for k, v in value.items.items() if not value.open]
    else:
        what = _uncarried(ev, value)
    if what:
        yield Obstacle(ev.logic.negate(ev.symbols.tested_for_none(value)), what)
    for path, member in members if depth < MAX_DEPTH else ():
        for found in obstacles(ev, member, True, depth + 1):
            yield found._replace(path=path + found.path)
            if not found.is_of_some_releases:
                return


def key_path(key: Value) -> str:
    """How a member of a dictionary is spelled after its owner."""
    return f"[{key.value!r}]" if type(key) is Const else "[...]"


def is_int_enum(member: Member) -> bool:
    return any("Int" in base or base == "builtins.int" for base in member.cls.foreign)


def _extra_attribute(instance: Instance) -> str | None:
    declared = instance.cls.fields
    extras = (n for n, value in instance.fields.items() if n not in declared and not value.lazy)
    return None if instance.cls.foreign else next(extras, None)


def _uncarried(ev: CuteInterpreter, value: Value) -> Uncarried | None:
    if isinstance(value, Staged):
        if value.type.name == LAUNCHER:
            return Uncarried(Kind.KERNEL_CALL)
        return ev.dsl.plain_library_class(value.type.name) if value.type.name else None
    kind = choices.kind_of(value)
    if kind == "str":
        return Uncarried(Kind.STRING)
    if kind == "dtype" or (type(value) is External and numeric.is_dtype(value.name)):
        return Uncarried(Kind.DATA_TYPE)
    if type(value) is Member:
        return None if is_int_enum(value) else Uncarried(Kind.ENUM_MEMBER, value.cls.node.name)
    if type(value) is External and (entry := ev.dsl.release.entry(value.name)):
        if entry.kind == "member":
            return ev.dsl.plain_library_class(value.name.rpartition(".")[0])
        return _LIBRARY_KINDS.get(entry.kind)
    if type(value) is Seq and value.kind is SET:
        return Uncarried(Kind.SET)
    if type(value) is Class:
        return (
            Uncarried(Kind.CLASS) if not any(_PROTOCOL in c.bindings for c in value.mro) else None
        )
    if type(value) is Namespace:
        return Uncarried(Kind.MODULE)
    return Uncarried(Kind.FUNCTION) if isinstance(value, (Function, Partial)) else None


def promote(
    ev: CuteInterpreter, value: Value, origin: Origin | None, copy: bool = False, depth: int = 0
) -> Value:
    """The value on the other side: Python numbers in it have become runtime values.

    Containers are changed in place, as the compiler does, unless `copy`.
    """
    if isinstance(value, Staged):
        if value.stage != RUNTIME and numeric.is_scalar(value.type.name):
            return value.but(stage=RUNTIME, origin=origin, limit=None)
        return value.but(limit=None) if value.limit is not None else value
    if value.lazy:
        arms = [
            (c, promote(ev, arm, origin, copy, depth)) for c, arm in ev.arms(value) if not arm.lazy
        ]
        return ev.merge(arms, origin.node if origin else ast.Pass())
    if type(value) is Member and is_int_enum(value):
        return Staged(numeric.scalar(numeric.INT32), RUNTIME, origin, 0, ev.epoch)
    if choices.kind_of(value) in ("int", "float", "bool"):
        made = Staged(
            numeric.scalar(numeric.type_of(value) or numeric.NUMERIC),
            RUNTIME,
            origin,
            value.sources,
            ev.epoch,
        )
        if type(value) is Sym and value.nullable:
            made.declared_input = value
        return made
    if depth >= MAX_DEPTH:
        return value
    if type(value) is Seq and not value.shared and value.kind in (TUPLE, LIST):
        items = [promote(ev, item, origin, copy, depth + 1) for item in value.items]
        if copy or value.kind is TUPLE:
            return ev.seq(value.kind, items, value.open) if items != value.items else value
        if ev.pc != value.pc:  # in other specialisations it stays as it was
            items = [
                old if new is old else ev.symbols.unknown()
                for old, new in zip(value.items, items, strict=True)
            ]
        value.items = items
    elif type(value) is Map and not value.shared and not copy:
        value.items = {k: promote(ev, v, origin, copy, depth + 1) for k, v in value.items.items()}
    elif type(value) is Instance:
        return _promote_fields(ev, value, origin, copy, depth)
    return value


def _promote_fields(
    ev: CuteInterpreter, instance: Instance, origin: Origin | None, copy: bool, depth: int
) -> Instance:
    how = treatment(ev, instance)
    if how in (Treatment.FIELDS, Treatment.FROZEN):
        changes = {
            name: new
            for name, old in carried_fields(ev, instance)
            if (new := promote(ev, old, origin, copy, depth + 1)) is not old
        }
    else:  # it decides for itself; what it holds as DSL scalars is no longer surely static
        changes = {
            name: old.but(stage=UNKNOWN)
            for name, old in instance.fields.items()
            if isinstance(old, Staged) and old.stage == STATIC
        }
    if changes and (copy or how is Treatment.FROZEN or "typing.NamedTuple" in instance.cls.foreign):
        instance = objects.copy_of(ev, instance)
    for name, value in changes.items():
        objects.set_field(ev, instance, name, value, ast.Name(name))
    return instance


def snapshot(ev: CuteInterpreter, value: Value) -> Value:
    """A copy that later changes to a container do not reach."""
    if type(value) is Seq and value.kind is LIST:
        copy = ev.seq(LIST, list(value.items), value.open)
        copy.resized = value.resized
        return copy
    if type(value) is Map:
        mapping = Map(dict(value.items), ev.pc, ev.epoch)
        mapping.open = value.open
        return mapping
    if type(value) is Instance and treatment(ev, value) is Treatment.FIELDS:
        return objects.copy_of(ev, value)
    return value


def settle(ev: CuteInterpreter, before: Value, after: Value) -> Value:
    """What a rebound name holds after a region: the type from either side, and nothing else."""
    if type(before) is Sym or (isinstance(before, Staged) and before.type.name is None):
        after = choices.summarise(ev, after, ast.Pass())
        if isinstance(after, Staged) and after.stage == RUNTIME:
            return Staged(
                after.type, RUNTIME, after.origin, before.sources | after.sources, ev.epoch
            )
    if type(before) is Choice:
        return ev.merge([(c, settle(ev, arm, after)) for c, arm in before.arms], ast.Pass())
    return before
