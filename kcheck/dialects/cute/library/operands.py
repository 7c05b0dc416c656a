"""Reads the program's values as shapes, coordinates and tilers, and reports those that misfit."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import reduce

from kcheck.dialects.cute import algebra, numeric, patches, tensors
from kcheck.dialects.cute.algebra import Coordinate, Index, Mark, Misfit, Tiler
from kcheck.dialects.cute.misuses import Detail, HostMisuse, Misuse, Operand, Problem, Sort
from kcheck.dialects.cute.state import CuteInterpreter, RankUse
from kcheck.engine import types
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Frame
from kcheck.engine.facts import Needer
from kcheck.engine.layouts import ANY_LAYOUT, Dynamic, Layout, Leaf, Modes, Number, Opaque
from kcheck.engine.python import choices
from kcheck.engine.types import Atom, Pointer, Scalar, Shape, Shaped, Tensor, Vector
from kcheck.engine.values import (
    LIST,
    RUNTIME,
    TUPLE,
    UNKNOWN,
    UNTYPED,
    Const,
    External,
    NoneValue,
    Range,
    Seq,
    Staged,
    Sym,
    Turn,
    Value,
)
from kcheck.logic.atoms import TYPE_TEST
from kcheck.logic.bdd import TRUE, Cond

_CONSTANTS = {int: Sort.INTEGER, bool: Sort.INTEGER, float: Sort.FLOAT, str: Sort.STRING}
_NO_COORDINATES = frozenset(Sort) - {Sort.INTEGER, Sort.TUPLE, Sort.NONE}
_OF_THE_VIEW = frozenset(
    (
        Problem.COORDINATE_COUNT,
        Problem.TOO_FEW_MODES,
        Problem.UNEQUAL_RANKS,
        Problem.NOT_LOADED,
        Problem.WRONG_SORT,
    )
)


def operand(call: Call, position: int, keyword: str = "") -> Operand | None:
    value = call.get(position, keyword)
    return None if value is None else Operand(call.node_of(value), value)


def given(call: Call, position: int, keyword: str = "") -> Value | None:
    """An optional argument, unless it is None."""
    value = call.get(position, keyword)
    return None if type(value) is NoneValue else value


def integer(value: Value | None) -> int | None:
    return value.value if type(value) is Const and type(value.value) is int else None


def items(value: Value | None) -> list[Value] | None:
    """Of a tuple or list whose length is known."""
    return value.items if type(value) is Seq and not value.open else None


def integers(value: Value | None) -> tuple[int | None, ...]:
    return tuple(integer(item) for item in items(value) or ())


def report(
    ev: CuteInterpreter,
    node: ast.AST,
    problem: Problem,
    operation: str,
    operands: list[Operand],
    *details: Detail,
    when: Cond = TRUE,
) -> None:
    kind = Misuse if ev.tracing or not operation.startswith("cutlass.cute.runtime.") else HostMisuse
    fact = kind(node, problem, numeric.short(operation), tuple(operands), details)
    ev.record(fact, when, _unguarded_since(ev, problem, operands))


def _unguarded_since(ev: CuteInterpreter, problem: Problem, operands: list[Operand]) -> Cond:
    """The path condition from which on a test may have been meant to avoid a fault.

    A view's modes and class are settled where it is made. All else it inherits.
    """
    since, reached = ev.frame.entry_pc, ev.frame.unsplit_pc or ev.pc
    made = [held for each in operands if isinstance(held := each.value.type, Shaped)]
    if made and problem in _OF_THE_VIEW and not ev.symbols.sources_of(reached) & TYPE_TEST:
        since = reduce(ev.logic.either, [held.shaped_under or since for held in made])
    return since if ev.logic.implies(reached, since) else TRUE


def sort_of(value: Value) -> Sort | None:
    """What a value surely is. Outside a boundary the compiler enforces no annotation."""
    if isinstance(value, Staged):
        return _sort_of_staged(value)
    if type(value) is Const:
        return Sort.ELLIPSIS if value.value is ... else _CONSTANTS.get(type(value.value))
    if type(value) is Seq:
        return Sort.TUPLE if value.kind is TUPLE else Sort.LIST if value.kind is LIST else None
    if type(value) is Sym:
        if value.kind == "dtype":
            return Sort.DTYPE
        return Sort.FLOAT if value.kind == "float" and not value.free else None
    if type(value) is External:
        return Sort.DTYPE if numeric.is_dtype(value.name) else None
    if type(value) is Range:
        return Sort.SLICE if value.maker.endswith("slice") else None
    return Sort.NONE if type(value) is NoneValue else None


def is_only_declared(value: Value) -> bool:
    """Whether its class rests on an annotation, so that it may be a subclass or anything else."""
    origin = value.origin if isinstance(value, Staged) else None
    return bool(value.declared_input or (origin and origin.kind is Turn.DECLARED))


def stored_expression(frame: Frame, target: ast.AST) -> ast.expr | None:
    """What an assignment to a subscript stores."""
    for statement in ast.walk(frame.function.node) if frame.function else ():
        if isinstance(statement, ast.Assign) and target in statement.targets:
            return statement.value
    return None


def _sort_of_staged(value: Staged) -> Sort | None:
    held = value.type
    if isinstance(held, Shaped):
        if not held.certain:
            return None
        if isinstance(held, (Tensor, Vector)):
            return Sort.TENSOR if isinstance(held, Tensor) else Sort.VECTOR
        return Sort.LAYOUT
    if is_only_declared(value):
        return None
    if isinstance(held, Scalar) and held.name and numeric.is_dtype(held.name):
        return Sort.FLOAT if numeric.is_float(held.name) else Sort.INTEGER
    if isinstance(held, Atom) and held.name:
        return Sort.ATOM if held.name in tensors.ATOMS else Sort.INSTRUCTION
    return Sort.POINTER if isinstance(held, Pointer) and held.certain else None


def parts(value: Value, node: ast.AST) -> Iterator[Operand]:
    """The leaves of nested tuples, each with the narrowest expression that gives it."""
    if type(value) is not Seq or value.kind is not TUPLE:
        yield Operand(node, value)
    elif not value.open:
        spelt = node.elts if isinstance(node, ast.Tuple) else []
        is_spelt = len(spelt) == len(value.items) and ast.Starred not in map(type, spelt)
        for place, item in enumerate(value.items):
            yield from parts(item, spelt[place] if is_spelt else node)


def shape_of(value: Value | None) -> Layout:
    """A shape as a layout without strides; or the layout of something that has one."""
    if value is None:
        return ANY_LAYOUT
    if type(value) is Seq:
        return ANY_LAYOUT if value.open else Modes(tuple(map(shape_of, value.items)))
    if (number := integer(value)) is not None:
        return Leaf(number)
    if isinstance(held := tensors.type_of(value), (Shaped, Shape)):
        return held.layout
    if isinstance(held, Scalar) or choices.kind_of(value) == "int":
        return Leaf(value)
    return Opaque(shape=value) if isinstance(value, (Sym, Staged)) else ANY_LAYOUT


def shape_value(ev: CuteInterpreter, layout: Layout, owner: Value, node: ast.AST) -> Value:
    """The program's view of a shape. What is not known of it becomes a symbol of `owner`."""
    if isinstance(layout, Modes) and not layout.open:
        made = []
        for place, mode in enumerate(layout.items):
            text = ast.Subscript(node, ast.Constant(place)) if isinstance(node, ast.expr) else node
            part = ev.symbols.term(("mode", place), (owner,), text, None, UNKNOWN)
            made.append(shape_value(ev, mode, part, text))
        return ev.seq(TUPLE, made)
    if isinstance(layout, Leaf):
        return number_value(ev, layout.extent, owner, node)
    if isinstance(layout, Opaque) and layout.shape:
        return layout.shape
    # A test of its length may rule out a path that the known modes do not fit.
    sources = TYPE_TEST if isinstance(layout, Modes) else 0
    symbol = ev.symbols.term("shape", (owner,), node, None, UNKNOWN, sources)
    if layout != ANY_LAYOUT:
        symbol.type = Shape(layout=algebra.without_strides(layout))
    return symbol


def number_value(ev: CuteInterpreter, number: Number, owner: Value, node: ast.AST) -> Value:
    if isinstance(number, int):
        return ev.symbols.const(number)
    if isinstance(number, Dynamic):
        return Staged(
            numeric.scalar(numeric.NUMERIC), RUNTIME, number.origin, owner.sources, ev.epoch
        )
    return number or ev.symbols.term("extent", (owner,), node, "int", UNKNOWN)


def coordinate_of(ev: CuteInterpreter, value: Value) -> Coordinate:
    if type(value) is Seq:
        is_known = value.kind is TUPLE and not value.open
        return tuple(coordinate_of(ev, item) for item in value.items) if is_known else Mark.UNSURE
    if type(value) is NoneValue or type(value) is Range:
        return Mark.KEEP
    if type(value) is Const:
        return Mark.UNSURE if value.value is ... else Index(integer(value))
    if isinstance(value, Staged):
        if ev.symbols.tested_for_none(value) or isinstance(value.type, Shaped):
            return Mark.UNSURE
        return Index(divisor=1 if _has_no_known_divisor(ev, value) else None)
    if value.lazy:
        arms = [coordinate_of(ev, arm) for _, arm in ev.arms(value) if not arm.lazy]
        return Index() if all(isinstance(arm, Index) for arm in arms) else Mark.UNSURE
    return Index() if choices.kind_of(value) in ("int", "bool") else Mark.UNSURE


def _has_no_known_divisor(ev: CuteInterpreter, value: Staged) -> bool:
    """The compiler learns a divisor only from `assume` or a symbolic extent, not from a product."""
    is_plain = value.stage == RUNTIME and value.type.name in numeric.TYPES and not value.sources
    return is_plain and not ev.dsl.has_divisors


def checked_coordinate(ev: CuteInterpreter, index: Operand, operation: str = "") -> Coordinate:
    """Reports the parts that are no coordinates."""
    for part in parts(index.value, index.node):
        sort = sort_of(part.value)
        if sort is None or sort not in _NO_COORDINATES:
            continue
        is_sugar = sort in (Sort.SLICE, Sort.ELLIPSIS) and not operation
        if not (is_sugar and patches.is_patched(ev, "__getitem__")):
            report(ev, part.node, Problem.NOT_A_COORDINATE, operation, [part], sort)
            return Mark.UNSURE
        if sort is Sort.ELLIPSIS:
            return Mark.UNSURE
    return coordinate_of(ev, index.value)


def tiler_of(value: Value) -> Tiler:
    if type(value) is Seq:
        return ANY_LAYOUT if value.open else tuple(map(tiler_of, value.items))
    if type(value) is NoneValue:
        return Mark.KEEP
    if isinstance(held := tensors.type_of(value), Shaped):
        return held.layout if held.name == tensors.LAYOUT and held.certain else Mark.UNSURE
    shape = shape_of(value)
    return Leaf(shape.extent, 1) if isinstance(shape, Leaf) else Mark.UNSURE


def report_misfit(
    ev: CuteInterpreter, node: ast.AST, problem: Problem, name: str, owner: Operand, misfit: Misfit
) -> None:
    report(ev, node, problem, name, [owner], misfit.layout, misfit.given, misfit.path)


def note_rank(ev: CuteInterpreter, owner: Operand, coordinate: Coordinate, node: ast.AST) -> None:
    """A coordinate tells the rank of a tensor, so two of different lengths cannot both be right."""
    layout = types.layout_of(owner.value.type)
    is_settled = isinstance(layout, Leaf) or (isinstance(layout, Modes) and not layout.open)
    if not isinstance(coordinate, tuple) or is_settled or not ev.tracing:
        return
    uses = ev.dsl.rank_uses.setdefault(owner.value, [])
    for use in uses:
        if use.rank == len(coordinate):
            if ev.logic.implies(ev.pc, use.pc):
                return
        elif ev.logic.implies(ev.pc, use.pc) or ev.logic.implies(use.pc, ev.pc):
            pair = owner, Operand(use.node, owner.value)
            if use.module is ev.frame.module:
                fact = Misuse(node, Problem.RANKS_DISAGREE, "", pair, (len(coordinate), use.rank))
                ev.record(fact, use.pc, use.pc)
            return
    uses.append(RankUse(len(coordinate), ev.pc, ev.frame.module, node))


def demand_static(ev: CuteInterpreter, layout: Layout, node: ast.AST, need: Needer) -> bool:
    """Record that every extent must be known while tracing. Returns whether one surely is not."""
    dynamic = algebra.dynamic_extent(layout)
    if dynamic and dynamic.origin:
        ev.demand(Staged(UNTYPED, RUNTIME, dynamic.origin, 0, ev.epoch), node, need)
    return dynamic is not None
