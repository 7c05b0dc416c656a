"""Finds two iterations of a `T.Parallel` loop that store different values to one element."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from math import prod

from kcheck.device.integers.formulas import Scalars
from kcheck.device.integers.samples import Sample
from kcheck.dialects.tilelang.facts import Race
from kcheck.dialects.tilelang.program import Statement
from kcheck.dialects.tilelang.state import TileInterpreter, report
from kcheck.dialects.tilelang.values import (
    FRAGMENT,
    GLOBAL,
    LOCAL,
    OPAQUE,
    SHARED,
    VAR,
    Expr,
    Load,
    Memory,
    inputs_of,
    number,
    unbound,
)
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import Choice, Value

Guard = tuple[Value, bool]
"""A runtime test, and the outcome that lets a statement run."""


def guards_of(statement: Statement, within: Statement | None = None) -> list[Guard] | None:
    """The tests between a statement and a block around it, or None if there may be others."""
    found, inner = [], statement
    for outer in statement.around():
        block = outer.inner
        assert block
        if block.kind is RegionKind.IF and block.test:
            found.append((block.test, not inner.arm))
        elif (
            block.kind is RegionKind.WHILE
            or block.construct in ("", "If")
            or block.left_in is not None
        ):
            return None
        if outer is within:
            break
        inner = outer
    return found


def check(ev: TileInterpreter, statements: Sequence[Statement]) -> None:
    for statement in statements:
        target = statement.target
        if not statement.stored or not isinstance(target, Load) or target.is_region:
            continue
        loops = [s for s in statement.around() if s.inner and s.inner.is_parallel]
        indices = [index for loop in loops if loop.inner for index in loop.inner.indices]
        if target.memory.space not in (GLOBAL, SHARED, FRAGMENT):
            continue
        if not {unbound(operand) for operand in target.operands}.issuperset(indices):
            _examine(ev, statement, target, loops[-1], indices)
            if target.memory.space != FRAGMENT and number(unbound(statement.values[0])) is not None:
                _examine_scratch(ev, statement, target, loops[-1], indices)


def _examine(
    ev: TileInterpreter, store: Statement, target: Load, loop: Statement, indices: list[Expr]
) -> None:
    guards, value = guards_of(store, loop), store.values[0]
    private = {inner.stored for inner in loop.walk()}
    if guards is None or not all(_is_plain(v, private) for v in target.operands):
        return
    updates = target.memory.space != FRAGMENT and _updates(ev.dsl.recorder.scalars, target, value)
    if updates and not guards and _is_crowded(target, indices):
        report(
            ev, Race(target.node, target.memory, indices[-1].block, indices[-1], True, False), store
        )
        return
    for block in store.block.outwards():
        if (
            block.kind is RegionKind.FOR
            and not block.is_parallel
            and loop.inner in [*block.outwards()]
        ):
            assert block.statement
            if any(inputs_of(bound).intersection(indices) for bound in block.statement.values):
                return
    if not all(_is_plain(test, private) for test, _ in guards):
        return
    seen: dict[Hashable, tuple[dict[Expr, int], Hashable, list[Hashable]]] = {}
    for point in _points(indices):
        sample = Sample(ev.dsl.recorder.scalars, dict(point.items()))
        outcomes = [_outcome(sample, test, wanted, updates) for test, wanted in guards]
        if False in outcomes:
            continue
        place, stored = tuple(map(sample.of, target.operands)), sample.of(value)
        other, other_stored, other_outcomes = seen.setdefault(place, (point, stored, outcomes))
        if (
            other is not point
            and outcomes == other_outcomes
            and (updates or stored != other_stored)
        ):
            index = next(index for index in indices[::-1] if point[index] != other[index])
            accumulates = target.memory in inputs_of(value)
            serial = accumulates and target.memory.space == FRAGMENT and not _spreads(loop, index)
            fact = Race(target.node, target.memory, index.block, index, accumulates, serial)
            report(ev, fact, store)
            return


def _examine_scratch(
    ev: TileInterpreter, reset: Statement, target: Load, loop: Statement, indices: list[Expr]
) -> None:
    """Each iteration resets the same elements, stores results of its own there, and reads them."""
    private = {inner.stored for inner in loop.walk()}
    if guards_of(reset, loop) != [] or number(indices[-1].extent) == 1:
        return
    if any(
        not _is_plain(v, private) or inputs_of(v).intersection(indices) for v in target.operands
    ):
        return
    sample = Sample(ev.dsl.recorder.scalars, {})
    place, is_whole = [*map(sample.of, target.operands)], _covers(target, loop)
    store = None
    for statement in loop.walk():
        for element, writes, operation in statement.accesses:
            if element.memory is not target.memory or operation or not isinstance(element, Load):
                continue
            if is_whole or [*map(sample.of, element.operands)] == place:
                if writes and _is_of_iteration(statement, reset, loop, indices):
                    store = statement
                elif not writes and store and store is not statement:
                    index = indices[-1]
                    fact = Race(
                        target.node, target.memory, index.block, index, False, False, store.at
                    )
                    report(ev, fact, reset, ev.logic.both(store.when, statement.when))
                    return


def _covers(element: Load, loop: Statement) -> bool:
    """Whether serial loops within `loop` take it over all of its buffer."""
    indices = [unbound(operand) for operand in element.operands]
    return len(set(indices)) == len(element.buffer.extents) and all(
        isinstance(index, Expr)
        and index.op == "index"
        and index.extent is extent
        and any(inner.inner is index.block for inner in loop.walk())
        for index, extent in zip(indices, element.buffer.extents, strict=False)
    )


def _is_of_iteration(
    store: Statement, reset: Statement, loop: Statement, indices: list[Expr]
) -> bool:
    """Whether it stores something else than the reset does, and not alike in all iterations."""
    deciding = [store.values[0], *(test for test, _ in guards_of(store, loop) or ())]
    is_other = number(unbound(store.values[0])) != number(unbound(reset.values[0]))
    return is_other and any(inputs_of(value).intersection(indices) for value in deciding)


def _is_crowded(target: Load, indices: list[Expr]) -> bool:
    """Whether data chooses the element, among fewer than there are iterations."""
    size, iterations = target.buffer.size, prod(number(index.extent) or 1 for index in indices)
    by_data = any(isinstance(s, Memory) for index in target.operands for s in inputs_of(index))
    return by_data and size is not None and size < iterations


def _spreads(loop: Statement, index: Expr) -> bool:
    """Whether the layout of some fragment ties an index of the loop to threads."""
    return any(
        access.target.memory.space == FRAGMENT and index in inputs_of(access.target)
        for statement in loop.walk()
        for access in statement.accesses
    )


def _is_plain(value: Value, private: set[Memory | None]) -> bool:
    """Whether the loop's indices alone decide how it differs between iterations."""
    return not _has_choice(value, set()) and not any(
        source is OPAQUE
        or getattr(source, "op", "") == "thread"
        or (isinstance(source, Memory) and source.space in (LOCAL, VAR) and source.per_thread)
        or (isinstance(source, Memory) and source in private)
        for source in inputs_of(value)
    )


def _has_choice(value: Value, seen: set[Value]) -> bool:
    if type(value) is Choice:
        return bool(inputs_of(value))
    if not isinstance(value, Expr) or value in seen:
        return False
    seen.add(value)
    return any(_has_choice(operand, seen) for operand in value.operands)


def _updates(scalars: Scalars, target: Load, value: Value) -> bool:
    """Whether the store changes the element each time that it runs."""
    value = unbound(value)
    if not isinstance(value, Expr) or value.op not in ("Add", "Sub", "Mult"):
        return False
    sample = Sample(scalars, {})
    return sample.of(target) in map(sample.of, value.operands)


def _outcome(sample: Sample, test: Value, wanted: bool, counts: bool) -> Hashable:
    """True or False, or else a term. A bounds check against an unknown size is taken to pass.

    So is a threshold on data that guards a count or a sum, which would be pointless for one item.
    """
    found = sample.of(test)
    if isinstance(found, int):
        return bool(found) == wanted
    plain = unbound(test)
    if isinstance(plain, Expr) and wanted:
        if plain.op == "And":
            outcomes = [
                _outcome(sample, part, True, counts) for part in sample.scalars.conjuncts(plain)
            ]
            return tuple(outcomes) if False not in outcomes else False
        is_data = any(isinstance(source, Memory) for source in plain.inputs)
        if counts and is_data and plain.op in ("Lt", "LtE", "Gt", "GtE", "NotEq"):
            return True
        if plain.op in ("Lt", "Gt") and not is_data:
            large = plain.operands[plain.op == "Lt"]
            if all(getattr(s, "op", "") == "symbol" for s in inputs_of(large)):
                return True
    return found


def _points(indices: list[Expr]) -> Iterator[dict[Expr, int]]:
    """The first iteration, and some that differ from it in one index."""
    origin = dict.fromkeys(indices, 0)
    yield origin
    for index in indices:
        extent = number(index.extent) or 2
        steps = {1, 2, 3, extent - 1, extent // 2, *(1 << bit for bit in range(12))}
        for step in sorted(steps):
            if 0 < step < extent:
                yield origin | {index: step}
