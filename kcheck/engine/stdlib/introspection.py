"""The standard functions that ask about, wrap or copy objects."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Function, Instance, Member, Super
from kcheck.engine.python import choices, enums, objects
from kcheck.engine.stdlib.models import models
from kcheck.engine.values import (
    ITERATOR,
    SET,
    STATIC,
    UNKNOWN,
    VIEW,
    Const,
    External,
    Map,
    NoneValue,
    Partial,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.atoms import TYPE_TEST, UNTRACKED_INPUT
from kcheck.logic.bdd import FALSE, TRUE, Cond

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_NONE_TYPE = "types.NoneType"


@models("isinstance")
def _isinstance(ev: Interpreter, name: str, call: Call) -> Value | None:
    if len(call.args) != 2:
        return None
    value, wanted = call.args
    classes = _alternatives(wanted)
    found = FALSE
    for cond, arm in ev.arms(value):
        for cls in classes:
            found = ev.logic.either(
                found, ev.logic.both(cond, _is_instance(ev, arm, cls, call.node))
            )
    return ev.symbols.flag(found, call.node)


def _alternatives(wanted: Value) -> list[Value]:
    """The classes in a tuple or a union of them."""
    if type(wanted) is Seq and not wanted.open:
        return [cls for item in wanted.items for cls in _alternatives(item)]
    if type(wanted) is Sym and wanted.options:
        return [cls for option in wanted.options for cls in _alternatives(option)]
    return [wanted]


def _is_instance(ev: Interpreter, value: Value, cls: Value, node: ast.AST) -> Cond:
    name = cls.name if type(cls) is External else ""
    builtin = name.removeprefix("builtins.") if name.startswith("builtins.") else None
    known: bool | None = None
    if builtin == "object":
        return TRUE
    if type(cls) is NoneValue or name == _NONE_TYPE:
        return ev.symbols.is_none(value)
    if not isinstance(cls, (Class, External)) or (type(value) is Seq and _is_vague(value, name)):
        pass
    elif type(value) is NoneValue:
        known = False
    elif type(value) is Const or type(value) is Seq or type(value) is Map:
        kind = str(value.kind) if type(value) is Seq else choices.kind_of(value) or "dict"
        if (
            builtin
            or type(cls) is Class
            or (type(cls) is External and ev.semantics.is_distinct(cls))
        ):
            known = builtin == kind or (builtin, kind) == ("int", "bool")
    elif type(value) is Instance or type(value) is Member:
        if cls in value.cls.mro or name in value.cls.foreign:
            known = True
        elif not value.cls.foreign and not (
            type(value) is Instance and value.stands_for and type(cls) is Class
        ):
            known = False
    elif isinstance(value, Staged):
        known = ev.semantics.is_instance(value, name) if name else None
    if known is False and type(cls) is Class and "typing.Protocol" in cls.foreign:
        known = known if type(value) is NoneValue else None  # its methods may be enough
    if known is not None and not value.declared_input:
        return TRUE if known else FALSE
    subject = ev.symbols.symbol(value, node)
    holds = ev.symbols.truth(
        ev.symbols.term("isinstance", (subject, cls), node, "bool", STATIC, TYPE_TEST), node
    )
    return ev.logic.without(holds, ev.symbols.is_none(value))


def _is_vague(value: Seq, cls: str) -> bool:
    """Whether its kind stands for several classes, of which `cls` may be one."""
    if value.kind is SET:
        return value.open and cls in ("builtins.set", "builtins.frozenset")
    return value.kind in (ITERATOR, VIEW) and cls not in ("builtins.tuple", "builtins.list")


@models("getattr")
def _getattr(ev: Interpreter, name: str, call: Call) -> Value | None:
    owner, wanted, default = call.get(0), call.get(1), call.get(2)
    if owner is None or type(wanted) is not Const:
        return None

    def look(arm: Value) -> Value:
        if default and (type(arm) is NoneValue or _has(ev, arm, wanted.value) is False):
            return default
        if default and not _has(ev, arm, wanted.value):
            subject = ev.symbols.symbol(arm, call.node)
            if type(arm) is Instance:
                return ev.symbols.term(
                    (arm, wanted.value), (), call.node, None, UNKNOWN, UNTRACKED_INPUT
                )
            return ev.symbols.attribute(subject, wanted.value, call.node)
        return objects.attribute(ev, arm, wanted.value, call.node)

    return choices.each(ev, owner, call.node, look)


def _has(ev: Interpreter, owner: Value, name: str) -> bool | None:
    if type(owner) is not Instance:
        return None
    if owner.pending:
        objects.construct_unseen(ev, owner)
    if name in owner.cls.fields and objects.is_record(owner.cls):
        return True
    if name in owner.fields:
        return None if owner.fields[name].lazy else True
    if objects.find(ev, owner.cls.mro, name) is not None:
        return True
    return False if owner.cls.frozen and not owner.stands_for and not owner.cls.foreign else None


@models("hasattr", "callable", "issubclass")
def _ask(ev: Interpreter, name: str, call: Call) -> Value | None:
    owner, wanted = call.get(0), call.get(1)
    if name == "hasattr" and owner and type(wanted) is Const:
        if (known := _has(ev, owner, wanted.value)) is not None and not owner.declared_input:
            return ev.symbols.const(known)
    return ev.symbols.term(name, call.args, call.node, "bool", STATIC, UNTRACKED_INPUT | TYPE_TEST)


@models("setattr", "builtins.object.__setattr__")
def _setattr(ev: Interpreter, name: str, call: Call) -> Value | None:
    if len(call.args) != 3:
        return None
    owner, key, value = call.args
    if type(key) is Const and key.value != "__class__":
        objects.store_attribute(ev, owner, str(key.value), value, call.node)
        return ev.none(call.node)
    if type(owner) is Instance:
        owner.fields = {field: ev.symbols.unknown(field) for field in owner.fields}
    elif isinstance(owner, Staged):
        owner.is_reclassed = True
    return None


@models("type")
def _type(ev: Interpreter, name: str, call: Call) -> Value | None:
    if len(call.args) != 1:
        return None
    value = call.args[0]
    if type(value) is Instance or type(value) is Member:
        return value.cls
    if type(value) is NoneValue:
        return ev.external(_NONE_TYPE)
    if type(value) is Const:
        return ev.external(f"builtins.{type(value.value).__name__}")
    if value.type.name and not value.declared_input:
        return ev.external(value.type.name)
    return ev.symbols.term(name, (value,), call.node, None, STATIC)


@models("super")
def _super(ev: Interpreter, name: str, call: Call) -> Value | None:
    if len(call.args) == 2 and type(call.args[0]) is Class:
        return Super(call.args[0], call.args[1])
    function = ev.frame.function
    if function and function.owner and function.node.args.args:
        receiver = ev.frame.env.get(function.node.args.args[0].arg)
        if receiver is not None and not receiver.lazy:
            return Super(function.owner, receiver)
    return None


@models("functools.partial")
def _partial(ev: Interpreter, name: str, call: Call) -> Value | None:
    if not call.args:
        return None
    if call.open and type(call.node) is ast.Call and ast.Starred in map(type, call.node.args):
        return None
    made = Partial(call.args[0], call.args[1:], call.kwargs)
    made.open = call.open
    return made


@models("staticmethod")
def _staticmethod(ev: Interpreter, name: str, call: Call) -> Value | None:
    function = call.get(0)
    return Partial(function, [], {}) if type(function) is Function else function


@models(enums.AUTO)
def _auto(ev: Interpreter, name: str, call: Call) -> Value | None:
    return ev.external(enums.AUTO)


@models("typing.cast")
def _cast(ev: Interpreter, name: str, call: Call) -> Value | None:
    return call.get(1, "val")


@models("dataclasses.replace", "copy.copy")
def _replace(ev: Interpreter, name: str, call: Call) -> Value | None:
    original = call.get(0)
    return objects.replaced(ev, original, call) if type(original) is Instance else None


@models("types.SimpleNamespace")
def _namespace(ev: Interpreter, name: str, call: Call) -> Value | None:
    cls = ev.interned.classes.get(name)
    if cls is None:
        node = ast.ClassDef(name, [], [], [], [])  # type: ignore[call-overload,call-arg,unused-ignore]
        cls = ev.interned.classes[name] = Class(node, ev.frame.scope, {})
        cls.foreign.append("types.SimpleNamespace")
    made = Instance(cls, ev.pc, ev.epoch)
    made.fields = dict(call.kwargs)
    made.sources = UNTRACKED_INPUT
    return made
