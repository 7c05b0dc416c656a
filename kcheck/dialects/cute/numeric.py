"""The DSL's scalar types, and the type of an operation on them."""

import re
from functools import cache
from typing import NamedTuple

from kcheck.engine.python.choices import kind_of
from kcheck.engine.types import Scalar
from kcheck.engine.values import STATIC, UNTYPED, Const, Staged, Type, Value

BOOLEAN, INT32, INT64, FLOAT32 = (f"cutlass.{n}" for n in ("Boolean", "Int32", "Int64", "Float32"))
NUMERIC = "cutlass.Numeric"
"""Some scalar."""
FLOAT = "cutlass.Float"
"""Some floating-point value."""


class _Type(NamedTuple):
    is_float: bool
    width: int
    unsigned: bool = False


TYPES = {
    BOOLEAN: _Type(False, 1),
    **{f"cutlass.Int{width}": _Type(False, width) for width in (8, 16, 32, 64, 128)},
    **{f"cutlass.Uint{width}": _Type(False, width, True) for width in (8, 16, 32, 64, 128)},
    **{f"cutlass.Float{width}": _Type(True, width) for width in (16, 32, 64)},
    "cutlass.BFloat16": _Type(True, 16),
}
_LITERALS = {"bool": BOOLEAN, "int": INT32, "float": FLOAT32}
_DTYPE = re.compile(r"cutlass\.(?:Boolean|U?[Ii]nt(\d+)|[BT]?Float(\d+)\w*)")


@cache
def is_dtype(name: str) -> bool:
    return bool(_DTYPE.fullmatch(name))


def width(name: str) -> int | None:
    match = _DTYPE.fullmatch(name)
    return int(match[1] or match[2]) if match and name != BOOLEAN else None


def is_float(name: str) -> bool:
    return "Float" in name


@cache
def whole_width(name: str) -> int | None:
    """In bits, for the types whose elements fill whole bytes and hold one number."""
    bits = width(name)
    return bits if bits and bits % 8 == 0 and "x" not in name else None


def may_store(value: str, element: str) -> bool:
    """A store converts only within one kind, and only to an equal or greater width."""
    given, held = (1 if name == BOOLEAN else whole_width(name) for name in (value, element))
    return not given or not held or (is_float(value) == is_float(element) and given <= held)


@cache
def is_scalar(name: str | None) -> bool:
    return name is not None and (name == NUMERIC or is_dtype(name))


@cache
def scalar(name: str | None) -> Type:
    return Scalar(name) if name else UNTYPED


def type_of(value: Value) -> str | None:
    """The type of a DSL value, or the one that a Python number takes when it meets one."""
    if isinstance(value, Staged):
        return value.type.name
    if type(value) is Const and type(value.value) is int:
        return INT32 if -(2**31) <= value.value < 2**31 else INT64
    return _LITERALS.get(kind_of(value) or "") if value.stage == STATIC else None


@cache
def promoted(operator: str, a: str | None, b: str | None) -> str | None:
    """The type of `a operator b`. Literals have no weaker claim than typed values."""
    left, right = TYPES.get(a or ""), TYPES.get(b or "")
    if not left or not right:
        if FLOAT in (a, b) or any(side and side.is_float for side in (left, right)):
            return FLOAT
        return NUMERIC if is_scalar(a) and is_scalar(b) else None
    if left.is_float != right.is_float:
        floating, whole = (left, right) if left.is_float else (right, left)
        if floating.width > whole.width:
            return a if left.is_float else b
        return f"cutlass.Float{whole.width}" if whole.width <= 64 else FLOAT
    if operator == "Div" and not left.is_float:
        return FLOAT32
    if a == b == BOOLEAN and operator not in ("BitAnd", "BitOr", "BitXor", "And", "Or"):
        return NUMERIC
    if left.width != right.width:
        return a if left.width > right.width else b
    if left.is_float:
        return a if a == b else "cutlass.Float16"
    return a if left.unsigned else b


def surely_differ(a: str | None, b: str | None) -> bool:
    if FLOAT in (a, b):
        other = TYPES.get((a if b == FLOAT else b) or "")
        return other is not None and not other.is_float
    return bool(a and b and a != b and is_dtype(a) and is_dtype(b))


def short(name: str) -> str:
    return name.rpartition(".")[2]
