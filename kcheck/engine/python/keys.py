"""Whether two values are the same key of a dictionary, or the same member of a set."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from kcheck.engine.closures import Class, Function, Member
from kcheck.engine.python.constants import plain
from kcheck.engine.values import Const, External, Value

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter


def is_key(value: Value) -> bool:
    """Whether a value is known well enough to tell it from other keys."""
    return isinstance(value, (Const, Member, Class, Function, External))


def same(ev: Interpreter, a: Value, b: Value) -> bool | None:
    """Whether two values are equal in every specialisation, or in none."""
    a, b = plain(a), plain(b)
    if a is b:
        return True
    if type(a) is Const and type(b) is Const:
        return bool(a.value == b.value)
    if not is_key(a) or not is_key(b):
        return None
    if type(a) is Member and type(b) is Member and a.cls is b.cls:
        return False
    for value in (a, b):
        if type(value) is External and not ev.semantics.is_distinct(value):
            return None
        if type(value) is Member and not value.equals_only_itself:
            return None
    return False


def find(ev: Interpreter, listed: Iterable[Value], wanted: Value) -> Value | None:
    """The first of some values that surely equals `wanted`, as `1` equals `True`."""
    return next((key for key in listed if same(ev, key, wanted)), None)


def is_absent(ev: Interpreter, listed: Iterable[Value], wanted: Value) -> bool:
    return all(same(ev, key, wanted) is False for key in listed)


def distinct(ev: Interpreter, values: Iterable[Value]) -> list[Value] | None:
    """The first of each group of equal values, if it is known which are equal."""
    found: list[Value] = []
    for value in values:
        if is_absent(ev, found, value):
            found.append(value)
        elif find(ev, found, value) is None:
            return None
    return found
