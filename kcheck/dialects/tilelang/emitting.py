"""Adds statements to the program. An expression reads memory where it is emitted, not made."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kcheck.dialects.tilelang.program import Statement, StatementKind
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.values import (
    LOCAL,
    REDUCER,
    VAR,
    Bound,
    Buffer,
    Expr,
    Load,
    Memory,
    Operation,
    differs_by_thread,
    effects_of,
    is_unknown,
    memory_of,
    parts,
    unbound,
)
from kcheck.engine.python import choices, containers
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import Choice, Value
from kcheck.logic.bdd import TRUE

_LAZY = ("select", "And", "Or")
_MAX_DEPTH = 8


def emit(
    ev: TileInterpreter, kind: StatementKind, values: Sequence[Value], node: ast.AST
) -> Statement:
    ev.side_effects += 1
    if kind is StatementKind.UNKNOWN or any(
        is_unknown(value) or effects_of(value) for value in values
    ):
        ev.dsl.broadcasts = True
    statement = Statement(kind, values, ev.dsl.recorder.place(node), ev.dsl.block)
    ev.dsl.recorder.emit(statement)
    ev.dsl.block.body.append(statement)
    return statement


def evaluate(ev: TileInterpreter, value: Value, node: ast.AST) -> None:
    """A value is a statement of its own."""
    if type(value) is Choice:
        choices.each(ev, value, node, lambda arm: evaluate(ev, arm, node))
    elif isinstance(value, Expr):
        if not isinstance(value, Load):
            compute(ev, value)
        emit(ev, StatementKind.EVALUATE, [value], node)
    elif is_unknown(value):
        emit(ev, StatementKind.UNKNOWN, [], node)


def store(ev: TileInterpreter, target: Value, value: Value, node: ast.AST) -> None:
    """`target` is a `Load`, or else an element of something unknown."""
    if isinstance(target, Load):
        added = _added_to(target, value)
        if added or target.memory.space == REDUCER:
            ev.dsl.additive.add(added.node if added else target.node)
        compute(ev, value, added)
        for index in target.operands:
            compute(ev, index)
        if target.memory.space == REDUCER:
            _read(ev, target, target, accumulates=True)
        is_derived = target.memory.space == REDUCER or _always_loads(value, target.memory)
        ev.dsl.recorder.write(target, node, value=value, is_derived=is_derived)
        if target.memory.space in (LOCAL, VAR) and differs_by_thread(value):
            target.memory.per_thread = True
    else:
        compute(ev, value)
        ev.dsl.recorder.discard(node)
    emit(
        ev,
        StatementKind.STORE if isinstance(target, Load) else StatementKind.UNKNOWN,
        [value],
        node,
    ).target = target


def _always_loads(value: Value, memory: Memory, depth: int = 0) -> bool:
    if not isinstance(value, Expr) or memory not in value.inputs or depth > _MAX_DEPTH:
        return False
    if isinstance(value, (Load, Operation, Bound)):
        return isinstance(value, Load) and value.memory is memory
    operands = value.operands[:1] if value.op in _LAZY else value.operands
    return any(_always_loads(operand, memory, depth + 1) for operand in operands)


def _added_to(target: Load, value: Value) -> Load | None:
    """For `x[i] = x[i] + y`, the load of `x`."""
    if isinstance(value, Expr) and value.op in ("Add", "Sub"):
        for operand in value.operands:
            if isinstance(operand, Load) and operand.memory is target.memory:
                return operand
    return None


def compute(ev: TileInterpreter, value: Value, accumulator: Load | None = None) -> None:
    """Emit the reads and writes of an expression."""
    _visit(ev, value, accumulator, set())


def _visit(ev: TileInterpreter, value: Value, accumulator: Load | None, seen: set[Value]) -> None:
    for cond, part in parts(value):
        if isinstance(part, Expr) and part.inputs and not part.is_variable and part not in seen:
            seen.add(part)
            if cond == TRUE:
                _run(ev, part, accumulator, seen)
            else:
                with ev.under(cond):
                    _run(ev, part, accumulator, seen)


def _run(ev: TileInterpreter, part: Expr, accumulator: Load | None, seen: set[Value]) -> None:
    if isinstance(part, Operation):
        for operand in part.operands:
            handled = (*part.reads, *part.writes, *part.escapes)
            for inner in _indices(operand) if operand in handled else [operand]:
                _visit(ev, inner, accumulator, seen)
        _apply(ev, part)
    elif part.op in _LAZY and len(part.operands) > 1:
        test, *arms = part.operands
        _visit(ev, test, accumulator, seen)
        region = Region(RegionKind.IF, part.node, part.frame, ev.pc, ev.epoch)
        region.test = test
        ev.regions.append(region)
        for region.arm, arm in enumerate(arms, part.op == "Or"):
            _visit(ev, arm, accumulator, seen)
        ev.regions.pop()
    else:
        for operand in part.operands:
            _visit(ev, operand, accumulator, seen)
        if isinstance(part, Load):
            _read(ev, part, part, accumulates=part is accumulator)


def _indices(operand: Value) -> list[Value]:
    """What is computed of an operand that names memory, or else the operand."""
    found: list[Value] = []
    for _, part in parts(operand):
        found += part.operands if isinstance(part, Load) else [part]
    return found


def _read(
    ev: TileInterpreter, value: Value, at: Expr, accumulates: bool, unless: Value | None = None
) -> None:
    value = unbound(value)
    for _, part in parts(value):
        if memory := memory_of(part):
            memory.mentions.add(at.node)
    frame, ev.frame = ev.frame, at.frame
    ev.dsl.recorder.read(value, at.node, accumulates=accumulates, unless=unless)
    ev.frame = frame


def _apply(ev: TileInterpreter, operation: Operation) -> None:
    for value in operation.reads:
        if not isinstance(value, Bound) or operation.is_tile:
            _read(ev, value, operation, accumulates=False)
    if operation.accumulator:
        _read(ev, operation.accumulator, operation, True, operation.cleared)
    frame, ev.frame = ev.frame, operation.frame
    for value in operation.writes:
        if any(isinstance(unbound(part), (Load, Buffer)) for _, part in parts(value)):
            is_derived = value is operation.accumulator and operation.cleared is ev.symbols.false
            ev.dsl.recorder.write(unbound(value), operation.node, is_derived=is_derived)
        else:
            containers.lose_track(ev, value, operation.node)
    for value in operation.escapes:
        containers.lose_track(ev, value, operation.node)
    ev.frame = frame
