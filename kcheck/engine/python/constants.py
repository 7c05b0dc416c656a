"""Computations on Python's own numbers and strings."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from kcheck.engine.arguments import Call
from kcheck.engine.closures import Member
from kcheck.engine.facts import TypeFault, WrongType
from kcheck.engine.values import STATIC, Const, Value
from kcheck.logic.atoms import UNFOLDED_CONSTANT, UNTRACKED_INPUT

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

ARITHMETIC = {
    "Add": "add",
    "Sub": "sub",
    "Mult": "mul",
    "Div": "truediv",
    "FloorDiv": "floordiv",
    "Mod": "mod",
    "Pow": "pow",
    "LShift": "lshift",
    "RShift": "rshift",
    "BitAnd": "and",
    "BitOr": "or",
    "BitXor": "xor",
    "MatMult": "matmul",
}
"""From an operator's name in `ast` to that of its special method."""
ORDERINGS = {"Eq": "eq", "NotEq": "ne", "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge"}
_UNARY = {"USub": "neg", "UAdd": "pos", "Invert": "invert"}
_OPERATORS: dict[str, Callable[..., object]] = {
    name: getattr(operator, f"__{special}__")
    for name, special in (ARITHMETIC | ORDERINGS | _UNARY).items()
}
_FOLDED_METHODS = {
    *("startswith", "endswith", "lower", "upper", "strip", "lstrip", "rstrip", "replace"),
    *("removeprefix", "removesuffix", "find", "count", "isdigit", "bit_length", "bit_count"),
}
_MAX_REPEAT = 16
_MAX_SIZE = 256
"""Of a constant: bits for an integer, characters for a string."""


def plain(value: Value) -> Value:
    """The number or string that a member of an `IntEnum` or the like is; else the value itself."""
    return value.plain or value if type(value) is Member else value


def integer(value: Value | None) -> int | None:
    """What a value is as an index or a count, if that is known."""
    known = value and plain(value)
    return int(known.value) if type(known) is Const and isinstance(known.value, int) else None


def _constant(ev: Interpreter, result: object) -> Const | None:
    """None for a result that is huge, or that is NaN, since a constant has to equal itself."""
    if isinstance(result, (str, bytes)):
        fits = len(result) <= _MAX_SIZE
    else:
        fits = result.bit_length() <= _MAX_SIZE if isinstance(result, int) else result == result
    return ev.symbols.const(result) if fits else None


def computed(
    ev: Interpreter, function: Callable[..., object], values: Sequence[Value]
) -> Const | None:
    """The result of a real function, if all its arguments are constants and it has one."""
    arguments = [value.value for value in map(plain, values) if type(value) is Const]
    if len(arguments) == len(values):
        with suppress(ArithmeticError, LookupError, TypeError, ValueError):
            return _constant(ev, function(*arguments))
    return None


def fold(ev: Interpreter, name: str, constants: list[Const], node: ast.AST) -> Value:
    """Apply an operator, unless the result could be huge."""
    operands = [constant.value for constant in constants]
    numbers = [operand for operand in operands if isinstance(operand, (int, float))]
    if name in ("Pow", "LShift") and (len(numbers) < 2 or abs(numbers[1]) > _MAX_SIZE):
        return ev.symbols.unknown(node, STATIC)
    is_short = name == "Mult" and len(numbers) == 1 and numbers[0] <= _MAX_REPEAT
    if name in ("Mult", "Mod") and len(numbers) < 2 and not is_short:
        return ev.symbols.term(name, constants, node, "str" if str in map(type, operands) else None)
    try:
        result = _OPERATORS[name](*operands)
    except TypeError:
        kinds = tuple(type(operand).__name__ for operand in operands)
        ev.record_since_entry(WrongType(node, TypeFault.OPERANDS, kinds))
        return ev.symbols.unknown(node, STATIC)
    except (ArithmeticError, ValueError):
        return ev.symbols.unknown(node, STATIC)
    return _constant(ev, result) or ev.symbols.term(name, constants, node, type(result).__name__)


def call_method(ev: Interpreter, owner: Const, name: str, call: Call) -> Value:
    if not hasattr(owner.value, name):
        details = type(owner.value).__name__, name
        ev.record_since_entry(WrongType(call.receiver_node, TypeFault.NO_ATTRIBUTE, details))
        return ev.symbols.unknown(call.node)
    if name in _FOLDED_METHODS and not call.kwargs and not call.open:
        if found := computed(ev, getattr(owner.value, name), call.args):
            return found
    is_constant = all(type(value) is Const for value in call.values)
    sources = UNTRACKED_INPUT | UNFOLDED_CONSTANT if is_constant else 0
    operands = owner, *call.values
    return ev.symbols.term((name, *call.kwargs), operands, call.node, None, STATIC, sources)
