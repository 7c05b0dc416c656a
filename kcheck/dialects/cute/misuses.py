"""Operands that an operation of the library refuses."""

import ast
from dataclasses import dataclass
from enum import auto
from typing import NamedTuple

from kcheck.engine.facts import Fact, Mismatch
from kcheck.engine.layouts import Layout
from kcheck.engine.types import Space
from kcheck.engine.values import Value
from kcheck.logic.tags import Tag


class Sort(Tag):
    """What an operand is. Each value is the phrase for one."""

    TENSOR = "a tensor"
    VECTOR = "a loaded `TensorSSA`"
    LAYOUT = "a layout"
    POINTER = "a pointer"
    ATOM = "an atom"
    INSTRUCTION = "an instruction"
    DTYPE = "a data type"
    INTEGER = "an integer"
    FLOAT = "a floating-point value"
    TUPLE = "a tuple"
    LIST = "a list"
    SLICE = "a Python slice"
    ELLIPSIS = "an ellipsis"
    STRING = "a string"
    NONE = "None"
    ARRAY = "a NumPy array"


class Due(Tag):
    """What an operation takes in one place. Each value is the phrase for it."""

    TENSOR = "a tensor"
    TENSORS = "a tensor, or a sequence of them"
    LAYOUT = "a layout"
    TENSOR_OR_LAYOUT = "a tensor or a layout"
    SHAPED = "a tensor, a layout or a shape"
    MODEL = "a tensor, a layout or a loaded value"
    SHAPE = "a shape"
    SHAPE_OR_LAYOUT = "a shape or a layout"
    TILER = "a tiler"
    DIVISOR = "a tuple or a layout"
    COORDINATE = "a coordinate"
    COORDINATES = "a tuple with a coordinate for each mode"
    ITERATOR = "a pointer or a coordinate"
    POINTER = "a pointer"
    ADDRESS = "an address"
    DTYPE = "a data type"
    INTEGER = "an integer"
    NUMBER = "a number"
    SCALAR = "one number"
    VECTOR = "a loaded `TensorSSA`"
    VALUE = "a number or a loaded `TensorSSA`"
    ATOM = "an atom"
    INSTRUCTION = "an instruction"


class Axis(Tag):
    """A part of two operands that must be of one size. Each value is the phrase for it."""

    FIRST = "the size of the first mode"
    REST = "the size of the modes after the first"
    M = "M"
    N = "N"
    K = "K"


class Problem(Tag):
    """Each with its operands and, after a semicolon, its details."""

    COORDINATE_COUNT = auto()
    """What is subscripted; the mode at fault, the length of its coordinate, and its path."""
    TOO_FEW_MODES = auto()
    """What has the modes; the mode at fault, the rank that is needed, and its path."""
    RANKS_DISAGREE = auto()
    """A tensor, and its earlier use; the two lengths of coordinate."""
    NOT_A_COORDINATE = auto()
    """The part at fault; its `Sort`."""
    EMPTY_GROUP = auto()
    """What has the modes; the first one, and the end."""
    STORED_TYPE = auto()
    """The tensor and the value; their types."""
    UNEQUAL_TYPES = auto()
    """Two operands; their types."""
    UNEQUAL_WIDTHS = auto()
    """Likewise."""
    INSTRUCTION_TYPE = auto()
    """The operand and the atom; the type that it has, and the one that is due."""
    NOT_FLOAT = auto()
    """The operand; its type."""
    UNEQUAL_SIZES = auto()
    """Two operands; their sizes."""
    RESHAPED_SIZE = auto()
    """The value; the two sizes."""
    NO_BROADCAST = auto()
    """Two operands."""
    STRIDE_PROFILE = auto()
    """The strides and the shape."""
    UNEQUAL_RANKS = auto()
    """Two operands."""
    UNEQUAL_MODES = auto()
    """Two operands; the `Axis`, and its two sizes."""
    PREDICATE_SIZE = auto()
    """The predicate and the source; the entries that it has, and those that are due."""
    SHORT_FOR_COPY = auto()
    """The operand and the atom; the bits in it, and those of the copy."""
    NOT_LOADED = auto()
    """Each tensor that stands where its contents are due."""
    WRONG_SORT = auto()
    """The operand; its `Sort`, and what is `Due`."""
    WRONG_PART = auto()
    """A tuple; the `Sort` of a part, and what is `Due`."""
    EMPTY_EXTENT = auto()
    """A shape or a tiler; the extent."""
    UNSUPPORTED_SETTING = auto()
    """An argument of an instruction; the `Setting` that it takes."""
    COMPOSED_OPERAND = auto()
    """The operand."""
    NO_DESCRIPTOR = auto()
    """The operand."""
    WRONG_SPACE = auto()
    """The operand and the atom; the space that it has, and the one that is due."""
    HOST_ACCESS = auto()
    """The tensor."""
    UNALIGNED = auto()
    """The operand and the atom; the bytes that are promised, and the bits of the copy."""
    STRIDED = auto()
    """The operand and the atom; the stride, and the bits of the copy."""
    NO_ATTRIBUTE = auto()
    """The owner; the name of its class. The operation is the attribute."""
    ALIAS_CALLED = auto()
    """The alias."""
    FUNCTION_SUBSCRIPTED = auto()
    """The function."""
    BAD_ARGUMENTS = auto()
    """The callee; a `Mismatch`."""
    NO_BARRIER = auto()
    """The atom."""


class Setting(NamedTuple):
    """The values that an instruction takes for one argument."""

    choices: tuple[object, ...]
    """Dotted names of data types, shapes, or extents."""
    axis: str = ""
    """The extent of the shape that they are for."""


class Operand(NamedTuple):
    node: ast.AST
    value: Value


Detail = int | str | tuple[int, ...] | Sort | Due | Axis | Space | Layout | Setting | Mismatch


@dataclass(frozen=True, eq=False)
class Misuse(Fact):
    traced_only = True
    problem: Problem
    operation: str
    """The name of the function or method, or empty for a subscript or an operator."""
    operands: tuple[Operand, ...]
    details: tuple[Detail, ...] = ()


@dataclass(frozen=True, eq=False)
class HostMisuse(Misuse):
    """One that is a fault outside a trace too."""

    traced_only = False


@dataclass(frozen=True, eq=False)
class OutsideTrace(Fact):
    """Host code calls a function that builds IR."""

    operation: str
