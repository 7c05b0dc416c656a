"""What happens to a value that crosses into a region or a kernel, and which ones cannot."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from kcheck.dialects.cute import numeric
from kcheck.engine.python import choices, objects
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    UNKNOWN,
    Choice,
    Class,
    External,
    Function,
    Instance,
    Map,
    Member,
    Namespace,
    Origin,
    Partial,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.bdd import Cond
from kcheck.semantic.syntax import last_name

if TYPE_CHECKING:
    from kcheck.dialects.cute.driver import CuteEvaluator

LAUNCHER = "launcher"
_PROTOCOL = "__extract_mlir_values__"
_ADDS_PROTOCOL = re.compile(rf"{_PROTOCOL}(?:[\s\\]*=(?!=)|[\"'])")
_ABSTRACT = {"abc.ABC", "typing.Protocol"}
MAX_DEPTH = 4


class Obstacle(NamedTuple):
    when: Cond
    what: str
    path: str = ""


def treatment(ev: CuteEvaluator, instance: Instance) -> str:
    """`protocol`, `frozen`, `fields`, `plain`, or `unknown`."""
    key = treatment, instance.cls, not instance.tag, not instance.seed
    found: str = ev.memo.get(key) or ev.memo.setdefault(key, _treatment(ev, instance))
    return found


def _treatment(ev: CuteEvaluator, instance: Instance) -> str:
    cls = instance.cls
    if any(_PROTOCOL in owner.bindings for owner in cls.mro):
        return "protocol"
    frozen = cls.frozen
    for base in cls.foreign:
        if base in ("typing.NamedTuple", "types.SimpleNamespace"):
            continue
        if base in _ABSTRACT:
            if instance.tag:  # annotated with an interface, so its class is another
                return "unknown"
            continue
        entry = ev.entry(base)
        if entry is None or entry.traits & {"protocol", "ir-value"}:
            return "protocol" if entry else "unknown"
        frozen |= "frozen" in entry.traits
    if frozen:
        return "frozen"
    if instance.seed and _may_gain_protocol(cls):
        return "unknown"
    if cls.opaque or any(_is_patched(ev, owner) for owner in cls.mro):
        return "unknown"
    return "fields" if objects.is_record(cls) or "types.SimpleNamespace" in cls.foreign else "plain"


def _may_gain_protocol(cls: Class) -> bool:
    """Whether an object that was not seen made may be of a subclass that has the protocol."""
    module = cls.scope.module
    subclasses = {cls.node.name}
    for node in module.tree.body:
        if type(node) is ast.ClassDef and subclasses.intersection(map(last_name, node.bases)):
            subclasses.add(node.name)
            if any(getattr(member, "name", None) == _PROTOCOL for member in node.body):
                return True
    return any(
        last_name(decorator) == "abstractmethod"
        for member in cls.node.body
        for decorator in getattr(member, "decorator_list", ())
    )


def _is_patched(ev: CuteEvaluator, cls: Class) -> bool:
    """Whether code in the class's module gives the protocol to classes after they are made."""
    module = cls.scope.module
    if (_PROTOCOL, module) not in ev.memo:
        ev.memo[_PROTOCOL, module] = bool(_ADDS_PROTOCOL.search(module.source.text))
    return bool(ev.memo[_PROTOCOL, module])


def carried_fields(ev: CuteEvaluator, instance: Instance) -> list[tuple[str, Value]]:
    declared, values = objects.fields(instance.cls), instance.fields
    marked = objects.static_fields(ev, instance.cls) if instance.cls.dataclass else ()
    found = []
    for name, field in declared.items():
        if name in marked and not ev.overlooks_static(field):
            continue
        if name in values:
            found.append((name, values[name]))
        elif instance.seed:
            found.append((name, objects.unset_field(ev, instance, name, field.node.target, None)))
    if not values.keys() <= declared.keys():
        found += [(name, value) for name, value in values.items() if name not in declared]
    return found


def obstacles(ev: CuteEvaluator, value: Value, written: bool, depth: int = 0) -> Iterator[Obstacle]:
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
        if how == "plain":
            what = f"an instance of the plain class `{value.cls.node.name}`"
        elif how == "fields" and value.cls.dataclass and (extra := _extra_attribute(value)):
            what = f"a dataclass with the attribute `{extra}`, which is not a field"
        elif (
            how == "fields"
            and "typing.NamedTuple" in value.cls.foreign
            and not ev.has("namedtuple-carried")
        ):
            what = "a named tuple"
        elif how == "fields" or (how == "frozen" and written and not value.cls.foreign):
            members = [(f".{name}", field) for name, field in carried_fields(ev, value)]
    elif type(value) is Seq and value.kind in ("tuple", "list"):
        members = [(f"[{i}]", item) for i, item in enumerate(value.items) if not value.shared]
    elif type(value) is Map:
        members = [
            (f"[{getattr(k, 'value', '...')!r}]", v)
            for k, v in value.items.items()
            if not value.open
        ]
    else:
        what = _describe_uncarriable(ev, value)
    if what:
        yield Obstacle(ev.logic.negate(ev.symbols.tested_for_none(value)), what)
    for path, member in members if depth < MAX_DEPTH else ():
        for found in obstacles(ev, member, True, depth + 1):
            yield found._replace(path=path + found.path)
            return


def is_int_enum(member: Member) -> bool:
    return any("Int" in base or base == "builtins.int" for base in member.cls.foreign)


def _extra_attribute(instance: Instance) -> str | None:
    declared = objects.fields(instance.cls)
    extras = (n for n, value in instance.fields.items() if n not in declared and not value.lazy)
    return None if instance.cls.foreign else next(extras, None)


def _describe_uncarriable(ev: CuteEvaluator, value: Value) -> str | None:
    if isinstance(value, Staged):
        if value.type == LAUNCHER:
            return "a kernel call"
        return ev.plain_library_class(value.type) if value.type else None
    kind = choices.kind_of(value)
    if kind == "str":
        return "a string"
    if kind == "dtype" or (type(value) is External and numeric.is_dtype(value.name)):
        return "a data type"
    if type(value) is Member:
        return None if is_int_enum(value) else f"a member of the enum `{value.cls.node.name}`"
    if type(value) is External and (entry := ev.entry(value.name)):
        if entry.kind == "member":
            return ev.plain_library_class(value.name.rpartition(".")[0])
        return f"a {entry.kind}" if entry.kind in ("module", "function") else None
    if type(value) is Seq and value.kind == "set":
        return "a set"
    if type(value) is Class:
        return "a class" if not any(_PROTOCOL in c.bindings for c in value.mro) else None
    if type(value) is Namespace:
        return "a module"
    return "a function" if isinstance(value, (Function, Partial)) else None


def promote(
    ev: CuteEvaluator, value: Value, origin: Origin | None, copy: bool = False, depth: int = 0
) -> Value:
    """The value on the other side: Python numbers in it have become runtime values.

    Containers are changed in place, as the compiler does, unless `copy`.
    """
    if isinstance(value, Staged):
        if value.stage != RUNTIME and numeric.is_scalar(value.type):
            return value.but(stage=RUNTIME, origin=origin, limit=None)
        return value.but(limit=None) if value.limit is not None else value
    if value.lazy:
        arms = [
            (c, promote(ev, arm, origin, copy, depth)) for c, arm in ev.arms(value) if not arm.lazy
        ]
        return ev.merge(arms, origin.node if origin else ast.Pass())
    if type(value) is Member and is_int_enum(value):
        return Staged(numeric.INT32, RUNTIME, origin, 0, ev.epoch)
    if choices.kind_of(value) in ("int", "float", "bool"):
        made = Staged(
            numeric.type_of(value) or numeric.NUMERIC, RUNTIME, origin, value.sources, ev.epoch
        )
        if type(value) is Sym and value.nullable:
            made.tag = value
        return made
    if depth >= MAX_DEPTH:
        return value
    if type(value) is Seq and not value.shared and value.kind in ("tuple", "list"):
        items = [promote(ev, item, origin, copy, depth + 1) for item in value.items]
        if copy or value.kind == "tuple":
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
    ev: CuteEvaluator, instance: Instance, origin: Origin | None, copy: bool, depth: int
) -> Instance:
    how = treatment(ev, instance)
    if how in ("fields", "frozen"):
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
    if changes and (copy or how == "frozen" or "typing.NamedTuple" in instance.cls.foreign):
        instance = objects.copy_of(ev, instance)
    for name, value in changes.items():
        objects.set_field(ev, instance, name, value, ast.Name(name))
    return instance


def snapshot(ev: CuteEvaluator, value: Value) -> Value:
    """A copy that later changes to a container do not reach."""
    if type(value) is Seq and value.kind == "list":
        copy = ev.seq("list", list(value.items), value.open)
        copy.resized = value.resized
        return copy
    if type(value) is Map:
        mapping = Map(dict(value.items), ev.pc, ev.epoch)
        mapping.open = value.open
        return mapping
    if type(value) is Instance and treatment(ev, value) == "fields":
        return objects.copy_of(ev, value)
    return value


def settle(ev: CuteEvaluator, before: Value, after: Value) -> Value:
    """What a rebound name holds after a region: the type from either side, and nothing else."""
    if type(before) is Sym or (isinstance(before, Staged) and before.type is None):
        after = choices.summarise(ev, after, ast.Pass())
        if isinstance(after, Staged) and after.stage == RUNTIME:
            return Staged(
                after.type, RUNTIME, after.origin, before.sources | after.sources, ev.epoch
            )
    if type(before) is Choice:
        return ev.merge([(c, settle(ev, arm, after)) for c, arm in before.arms], ast.Pass())
    return before
