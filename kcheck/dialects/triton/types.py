"""The types of Triton's runtime values, and how data types are promoted."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from enum import IntEnum
from typing import Final, NamedTuple

from kcheck.engine.values import Type, Value

POINTER: Final = "pointer"
BLOCK_POINTER: Final = "block pointer"
DESCRIPTOR: Final = "tensor descriptor"


class Kind(IntEnum):
    BOOL = 0
    INT = 1
    FLOAT = 2


class DType(NamedTuple):
    kind: Kind
    bits: int
    signed: bool = True

    def holds(self, number: int) -> bool:
        return -(1 << self.bits - 1) * self.signed <= number < 1 << self.bits - self.signed


DTYPES: Final[dict[str | None, DType]] = {
    "int1": DType(Kind.BOOL, 1, False),
    **{f"int{bits}": DType(Kind.INT, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": DType(Kind.INT, bits, False) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": DType(Kind.FLOAT, bits) for bits in (16, 32, 64)},
    **{f"float8{form}": DType(Kind.FLOAT, 8) for form in ("e5", "e5b16", "e4nv", "e4b8", "e4b15")},
    "bfloat16": DType(Kind.FLOAT, 16),
}
FLOATS: Final = frozenset(name for name, dtype in DTYPES.items() if dtype.kind is Kind.FLOAT)
OF_PYTHON: Final[dict[str | None, str]] = {"bool": "int1", "int": "int32", "float": "float32"}

Extent = int | Value | None
"""A number, the static value that holds it, or None if nothing is known."""
Shape = tuple[Extent, ...]


@dataclass(frozen=True, eq=False)
class Argument:
    """A parameter of a kernel, with what one launch gives it."""

    name: str
    value: Value
    node: ast.AST
    """The host's expression."""


@dataclass(frozen=True, slots=True)
class BlockType(Type):
    """A block, or with the shape `()` a scalar. `name` is that of its data type, or `POINTER`.

    A block pointer or a descriptor has the shape of the block that it moves.
    """

    shape: Shape | None = None
    pointee: str | None = None
    argument: Argument | None = None
    """What it points into, if it is a pointer."""

    def role(self) -> object:
        return self.shape, self.pointee, self.argument


ANY: Final = BlockType()


def dtype_of_number(number: float) -> str | None:
    """The data type that a Python number gets as a tensor."""
    if isinstance(number, bool):
        return "int1"
    if isinstance(number, int):
        return next((n for n in ("int32", "uint32", "int64") if DTYPES[n].holds(number)), "uint64")
    is_extreme = 0 < abs(number) < 2**-126 or (2 - 2**-23) * 2**127 < abs(number) < float("inf")
    return "float64" if is_extreme else "float32"


def promoted(a: str | None, b: str | None, divides: bool = False) -> str | None:
    """The data type in which an operation on two tensors is done, if it is known and is one."""
    left, right = DTYPES.get(a), DTYPES.get(b)
    if left is None or right is None:
        return None
    if "float64" in (a, b):
        return "float64"
    if Kind.FLOAT not in (left.kind, right.kind):
        return a if (left.bits, not left.signed) > (right.bits, not right.signed) else b
    if divides or "float32" in (a, b):
        return "float32"
    if "float16" in (a, b):
        return "float16"
    if "bfloat16" in (a, b):
        return a if a == b else "float32"
    return a if a == b else None


def promoted_with_number(tensor: str | None, number: str | None, divides: bool) -> str | None:
    """Likewise for a tensor and a static number, which yields unless it is of a higher kind."""
    held, given = DTYPES.get(tensor), DTYPES.get(number)
    if held and held.kind >= (given.kind if given else Kind.FLOAT):
        number = tensor
    return promoted(tensor, number, divides)
