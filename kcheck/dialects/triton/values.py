"""Triton's own values."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from enum import auto
from typing import Final

from kcheck.dialects.triton.types import (
    ANY,
    DTYPES,
    OF_PYTHON,
    Argument,
    BlockType,
    dtype_of_number,
)
from kcheck.engine.arguments import Call
from kcheck.engine.values import STATIC, UNTYPED, Const, External, Staged, Sym, Value
from kcheck.logic.bdd import Cond
from kcheck.logic.tags import Tag
from kcheck.semantic.modules import Module

LANGUAGE: Final = "triton.language."
CONSTEXPR: Final = "triton.language.constexpr"
Place = tuple[Module, ast.AST]
_SCALARS: Final = {name: BlockType(name, ()) for name in (*DTYPES, None)}


class Role(Tag):
    JIT = auto()
    CONSTEXPR_FUNCTION = auto()
    """Python that the compiler runs on static values."""


class Tensor(Staged):
    """A runtime value, with the operation that made it."""

    type: BlockType
    op: str = ""
    """An operator as `ast` names it, or a function of the language."""
    operands: tuple[Value, ...] = ()
    place: Place
    holds: Cond | None = None
    """For a bool: the specialisations outside which it is false."""
    static_if_one: tuple[Argument, ...] = ()
    """It is a Python number when these arguments are all 1."""

    def but(self, **changes: object) -> Staged:
        return super().but(**{"holds": None, "static_if_one": (), **changes})

    @property
    def is_opaque(self) -> bool:
        """Whether it stands for an input that may also be a tuple, a dtype or a descriptor."""
        return self.declared_input is not None and self.type.name is None


class HostObject(Staged):
    """An object of Triton's that the host holds: a config, a decorator, a `tl.constexpr`."""

    def __init__(self, maker: str, call: Call) -> None:
        super().__init__(UNTYPED, STATIC, None, 0, 0)
        self.maker = maker
        self.call = call

    def but(self, **changes: object) -> Staged:
        return Staged(UNTYPED, STATIC, None, 0, 0)  # it is one of two, so neither's call holds


def unwrapped(value: Value) -> Value:
    """What a `tl.constexpr` holds."""
    is_wrapper = type(value) is HostObject and value.maker == CONSTEXPR
    return value.call.args[0] if is_wrapper and isinstance(value, HostObject) else value


def type_of(value: Value) -> BlockType:
    """The type that a value has, or would have as a tensor."""
    if isinstance(value, Staged):
        return value.type if type(value.type) is BlockType else ANY
    if type(value) is Const and isinstance(value.value, (int, float)):
        return _SCALARS[dtype_of_number(value.value)]
    if type(value) is Sym and value.stage is STATIC:
        return _SCALARS[OF_PYTHON.get(value.kind)]
    return ANY


def dtype_name(value: Value | None) -> str | None:
    """`float32` for `tl.float32`."""
    name = value.name.removeprefix(LANGUAGE) if type(value) is External else None
    return name if name in DTYPES else None


def is_dtype(value: Value) -> bool:
    return bool(dtype_name(value)) or (type(value) is Sym and value.kind == "dtype")


def is_static_number(value: Value) -> bool:
    if type(value) is Const:
        return isinstance(value.value, (int, float))
    return type(value) is Sym and value.stage is STATIC and value.kind in OF_PYTHON


def parts(value: Value, through: frozenset[str] | None = None) -> Iterator[Value]:
    """A value and those that it was computed from, by any operation or by those given."""
    seen = {value}
    for part in (pending := [value]):
        yield part
        if type(part) is Tensor and (through is None or part.op in through):
            fresh = [operand for operand in part.operands if operand not in seen]
            seen.update(fresh)
            pending += dict.fromkeys(fresh)
