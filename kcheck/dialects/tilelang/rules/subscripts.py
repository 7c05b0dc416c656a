"""Subscripts, extents, indices and data types that do not fit."""

import ast
from functools import partial

from kcheck.diagnostics.model import Edit, Fix
from kcheck.dialects.tilelang import dtypes
from kcheck.dialects.tilelang.misuses import (
    BadIndex,
    BufferAsValue,
    Count,
    GridRank,
    IndexCount,
    IndexFault,
    IndexNames,
    IntegerDivision,
    NotAnInteger,
    UnknownDtype,
)
from kcheck.dialects.tilelang.rules import tensors
from kcheck.dialects.tilelang.rules.registry import CHECKS
from kcheck.dialects.tilelang.rules.tensors import counted, made_mark, name_of
from kcheck.engine.facts import WrongType
from kcheck.rules import specialisations
from kcheck.rules.finding import Finding, Mark
from kcheck.semantic.syntax import quoted

CHECKS.on(WrongType)(partial(specialisations.wrong_type, tensors.WRONG_TYPE))

_INTEGER_DIVISION = "divide with `//` or `T.ceildiv`"
_EACH_DIMENSION = "give an index or a `:` for each dimension"
# The headline and the remedy.
_INDICES = {
    IndexFault.STEP: (
        "a slice of {} cannot have a step",
        "take the elements one by one, in a `T.Parallel` loop",
    ),
    IndexFault.NONE: ("`None` cannot index {}", "add a dimension with `T.reshape`"),
    IndexFault.ELLIPSIS: ("`...` cannot index {}", _EACH_DIMENSION),
    IndexFault.FLOAT: ("an index of {} is a float", f"{_INTEGER_DIVISION}, or use `T.cast`"),
    IndexFault.TUPLE: ("an index of {} is itself a tuple", "write its items out"),
    IndexFault.OF_VARIABLE: (
        "{} is a `T.alloc_var`, which takes no subscript",
        "use the name alone, or allocate it with `T.alloc_local`",
    ),
    IndexFault.SLICE_GETS_NUMBER: ("a number cannot be stored to a slice of {}", "use `T.fill`"),
}


@CHECKS.on(IndexCount)
def _index_count(fact: IndexCount) -> Finding:
    tile, given = fact.tile, counted(fact.count, "index", "indices")
    has = f"{counted(len(tile.extents), 'dimension')}, {tensors.shape(tile)}"
    return Finding(
        tensors.COORDINATE,
        f"{name_of(tile.buffer)} has {has}, but gets {given}",
        given,
        tensors.shape_marks(tile),
        _EACH_DIMENSION,
        calls=True,
    )


@CHECKS.on(BadIndex)
def _bad_index(fact: BadIndex) -> Finding:
    message, remedy = _INDICES[fact.fault]
    is_variable = fact.fault is IndexFault.OF_VARIABLE
    return Finding(
        tensors.COORDINATE,
        message.format(name_of(fact.buffer)),
        marks=[made_mark(fact.buffer, "allocated here")] * is_variable,
        help=remedy,
        calls=True,
    )


@CHECKS.on(BufferAsValue)
def _buffer_as_value(fact: BufferAsValue) -> Finding:
    return Finding(
        tensors.MISSING_LOAD,
        f"{name_of(fact.buffer)} is a whole buffer, but a number is due",
        marks=[made_mark(fact.buffer, "made here")],
        help="name an element, in a `T.Parallel` loop if all of them are meant",
        calls=True,
    )


@CHECKS.on(IntegerDivision)
def _division(fact: IntegerDivision) -> Finding:
    return Finding(
        tensors.WRONG_TYPE,
        "`/` cannot divide two integers on the device",
        "both operands are integers",
        help=f"{_INTEGER_DIVISION}, or cast one to a float",
        calls=True,
    )


@CHECKS.on(NotAnInteger)
def _not_an_integer(fact: NotAnInteger) -> Finding:
    found = "a tuple" if fact.is_tuple else "a float"
    return Finding(
        tensors.WRONG_TYPE if fact.place is Count.LOOP else tensors.OPERAND,
        f"{fact.place} must be an integer, but is {found}",
        found,
        help="pass the extents one by one, or with `*`" if fact.is_tuple else _INTEGER_DIVISION,
        calls=True,
    )


@CHECKS.on(IndexNames)
def _names(fact: IndexNames) -> Finding:
    gives = f"`T.{fact.construct}` gives {counted(fact.extents, 'index', 'indices')}"
    names = "is 1 name" if fact.names == 1 else f"are {fact.names} names"
    return Finding(
        tensors.WRONG_TYPE,
        f"{gives}, so {quoted(fact.node)} is a tuple"
        if fact.used_at
        else f"{gives}, but there {names}",
        marks=[Mark(fact.frame.module, fact.used_at, "used as one index here")],
        help="write one name for each extent",
    )


@CHECKS.on(GridRank)
def _grid_rank(fact: GridRank) -> Finding:
    return Finding(
        tensors.OPERAND,
        f"a grid has at most 3 dimensions, but this one has {fact.rank}",
        help="multiply two extents into one, and split its index with `//` and `%`",
    )


@CHECKS.on(UnknownDtype)
def _dtype(fact: UnknownDtype) -> Finding:
    if isinstance(fact.given, int):
        message = f"`{fact.given}` stands where the data type is due"
        return Finding(tensors.OPERAND, message, help="give the shape as one tuple", calls=True)
    meant, fix = dtypes.meant_by(fact.given), None
    if meant and type(fact.node) is ast.Constant and fact.node.value == fact.given:
        edit = Edit("replace", fact.frame.module.span(fact.node), f'"{meant}"')
        fix = Fix(f'write `"{meant}"`', (edit,))
    return Finding(
        tensors.OPERAND,
        f'`"{fact.given}"` is no data type',
        help=f'the library calls it `"{meant}"`' if meant else 'use a name such as `"float16"`',
        fix=fix,
        cause=None if fix else fact.given,
        calls=True,
    )
