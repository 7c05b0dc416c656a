"""Computations on Python's own numbers and strings."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from kcheck.engine.arguments import Call
from kcheck.engine.facts import TypeFault, WrongType
from kcheck.engine.values import STATIC, Const, Value
from kcheck.logic.atoms import UNFOLDED_CONSTANT, UNTRACKED_INPUT

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_FOLDED_METHODS = {"startswith", "endswith", "lower", "upper", "strip", "bit_length"}


def computed(ev: Interpreter, function: Callable[..., object], values: list[Value]) -> Const | None:
    """The result of a real function, if all its arguments are constants and it has one."""
    arguments = [value.value for value in values if type(value) is Const]
    if len(arguments) == len(values):
        with suppress(ArithmeticError, TypeError, ValueError):
            return ev.symbols.const(function(*arguments))
    return None


def call_method(ev: Interpreter, owner: Const, name: str, call: Call) -> Value:
    if not hasattr(owner.value, name):
        details = type(owner.value).__name__, name
        ev.record_since_entry(WrongType(call.receiver_node, TypeFault.NO_ATTRIBUTE, details))
        return ev.symbols.unknown(call.node)
    if name in _FOLDED_METHODS and (found := computed(ev, getattr(owner.value, name), call.args)):
        return found
    is_constant = all(type(value) is Const for value in call.values)
    sources = UNTRACKED_INPUT | UNFOLDED_CONSTANT if is_constant else 0
    return ev.symbols.term(name, (owner, *call.values), call.node, None, STATIC, sources)
