"""The members of the program's own enumerations."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from kcheck.engine.closures import Class, Function, Member
from kcheck.engine.python import constants, keys, names
from kcheck.engine.values import STATIC, Const, Partial, Value

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

AUTO = "enum.auto"
"""The name of the `External` that stands for the result of `auto()`."""
_DATA_TYPES = {"enum.IntEnum": int, "enum.StrEnum": str, "builtins.int": int, "builtins.str": str}
_HARMLESS_METHODS = {"__str__", "__repr__", "__format__", "__init__", "__doc__"}


def is_enum(cls: Class) -> bool:
    return any(base.startswith("enum.") for base in cls.foreign)


def is_flag(cls: Class) -> bool:
    return "enum.Flag" in cls.foreign or "enum.IntFlag" in cls.foreign


def members(ev: Interpreter, cls: Class) -> dict[str, Member]:
    """By name, in order. A name whose value repeats an earlier one is an alias of that member."""
    if cls.members is not None:
        return cls.members
    found = cls.members = {}
    for name, bindings in cls.bindings.items():
        statement = bindings[-1].statement
        if _is_reserved(name) or not isinstance(statement, (ast.Assign, ast.AnnAssign)):
            continue
        if type(statement.value) is ast.Name and statement.value.id in found:
            found[name] = found[statement.value.id]
            continue
        value = names.class_variable(ev, cls, name)
        if isinstance(value, (Function, Partial)):
            continue
        if _defines(cls, "__new__"):
            value = ev.symbols.unknown(name, STATIC)
        elif value is ev.external(AUTO):
            value = _automatic(ev, cls, name, [member.value for member in found.values()])
        found[name] = with_value(ev, cls, value) or _member(cls, name, value)
    return found


def with_value(ev: Interpreter, cls: Class, value: Value) -> Member | None:
    known = members(ev, cls).values() if keys.is_key(value) else ()
    return next((member for member in known if keys.same(ev, member.value, value)), None)


def _is_reserved(name: str) -> bool:
    return name.startswith("__") or name[0] == name[-1] == "_"


def _defines(cls: Class, name: str) -> bool:
    return any(name in owner.bindings for owner in cls.mro)


def _automatic(ev: Interpreter, cls: Class, name: str, earlier: list[Value]) -> Value:
    if not is_flag(cls) and not _defines(cls, "_generate_next_value_"):
        if "enum.StrEnum" in cls.foreign:
            return ev.symbols.const(name.lower())
        numbers = [number for number in map(constants.integer, earlier) if number is not None]
        if not earlier:
            return ev.symbols.const(1)
        # Some releases of Python count on from the last value, and some from the greatest.
        if len(numbers) == len(earlier) and numbers[-1] == max(numbers):
            return ev.symbols.const(numbers[-1] + 1)
    return ev.symbols.unknown(name, STATIC)


def _member(cls: Class, name: str, value: Value) -> Member:
    made = Member(cls, name, value)
    special = {name for owner in cls.mro for name in owner.bindings if name.startswith("__")}
    if special <= _HARMLESS_METHODS and not is_flag(cls):
        made.equals_only_itself = set(cls.foreign) == {"enum.Enum"}
        if type(value) is Const and type(value.value) in map(_DATA_TYPES.get, cls.foreign):
            made.plain = value
    return made
