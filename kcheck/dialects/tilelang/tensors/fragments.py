"""A fragment has one layout, which gives each element to a thread. Its uses must agree on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from kcheck.dialects.tilelang.misuses import FragmentIndices, ProductLayouts
from kcheck.dialects.tilelang.program import Block, Statement, StatementKind
from kcheck.dialects.tilelang.sizes import Size, Sizes
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.tensors import targets
from kcheck.dialects.tilelang.tensors.cases import Case, explore
from kcheck.dialects.tilelang.tensors.products import Product
from kcheck.dialects.tilelang.values import (
    FRAGMENT,
    Buffer,
    Expr,
    Load,
    Memory,
    Operation,
    inputs_of,
    parts,
    unbound,
)
from kcheck.engine.facts import Fact
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import Value
from kcheck.logic.bdd import TRUE, Cond

_MAX_SUBSCRIPTS = 8
"""How many different subscripts of one fragment are compared within a loop nest."""


class _Touch(NamedTuple):
    element: Load
    statement: Statement
    when: Cond


def _is_fragment(source: object) -> bool:
    return isinstance(source, Memory) and source.space is FRAGMENT


def _touches(ev: TileInterpreter, statement: Statement) -> Iterator[_Touch]:
    """The compiler drops a bind that is not used, and looks into one that is."""
    if statement.kind is StatementKind.BIND:
        return
    stored = [statement.target] if statement.target else []
    pending = [(statement.when, value) for value in (*stored, *statement.values)]
    seen: set[Value] = set()
    for outer, given in pending:  # which grows meanwhile
        for cond, value in parts(given):
            if (
                isinstance(value, Expr)
                and value not in seen
                and any(map(_is_fragment, value.inputs))
            ):
                seen.add(value)
                when = ev.logic.both(outer, cond)
                if isinstance(value, Load) and _is_fragment(value.memory) and not value.is_region:
                    yield _Touch(value, statement, when)
                if not (isinstance(value, Operation) and value.is_tile):
                    pending += ((when, operand) for operand in value.operands)


def _nest_around(statement: Statement) -> Block | None:
    return next((b for b in [*statement.block.outwards()][::-1] if b.is_parallel), None)


def _parallel_indices(value: Value) -> set[Expr]:
    sources = (source for source in inputs_of(value) if isinstance(source, Expr))
    return {source for source in sources if source.op == "index" and source.block.is_parallel}


def check_loops(ev: TileInterpreter, statements: Sequence[Statement]) -> None:
    nests: dict[tuple[Block, object], list[_Touch]] = defaultdict(list)
    # A fragment that each thread needs whole is replicated, and so may be those that it meets.
    may_replicate = ev.dsl.has_unknown_layouts
    for statement in statements:
        nest = _nest_around(statement)
        for touch in _touches(ev, statement):
            element = touch.element
            may_replicate |= not nest or element.memory.escaped or not _parallel_indices(element)
            if nest:
                may_replicate |= "loop_layout" in nest.options
                known = nests[nest, element.buffer.identity]
                if len(known) < _MAX_SUBSCRIPTS and not any(_repeats(touch, t) for t in known):
                    known.append(touch)
    pc = ev.pc
    for (nest, _), touches in nests.items():
        for position, touch in enumerate(touches if targets.may_be_cuda(ev, nest) else ()):
            found = False
            with ev.inside(touch.element.frame):
                for earlier in touches[:position]:
                    ev.pc = ev.logic.both(touch.when, earlier.when)
                    if ev.pc and not found:
                        found = explore(ev, partial(_differ, nest, earlier, touch))
                if len(touches) == 1 and not may_replicate:
                    ev.pc = touch.when
                    explore(ev, partial(_permuted, nest, touch.element))
    ev.pc = pc


def _repeats(touch: _Touch, earlier: _Touch) -> bool:
    is_alike = list(touch.element.operands) == list(earlier.element.operands)
    return (
        is_alike and touch.when == earlier.when and touch.statement.block is earlier.statement.block
    )


def _differ(nest: Block, earlier: _Touch, later: _Touch, case: Case) -> Fact | None:
    """All subscripts of a fragment in a nest must simplify to the same."""
    first, second = earlier.element.operands, later.element.operands
    pairs = [(a, b) for a, b in zip(first, second, strict=False) if case.size(a) != case.size(b)]
    if not pairs or len(first) != len(second):
        return None
    guards = [*_guards(earlier.statement), *_guards(later.statement)]
    sources = {s for value in (*first, *second, *(t for t, _ in guards)) for s in inputs_of(value)}
    counters = {s: case.size(s.extent) for s in sources if isinstance(s, Expr) and s.extent}
    for point in _points(counters):
        size = Sizes(case.ev.dsl.recorder.scalars, partial(_at, case, point)).of
        if any(size(test).number == arm for test, arm in guards):
            continue
        for a, b in pairs:
            gap = size(a) - size(b)
            if gap.number or any(map(gap.is_multiple_of, counters.values())):
                return FragmentIndices(later.element.node, later.element, nest, earlier.element)
    return None


def _guards(statement: Statement) -> Iterator[tuple[Value, int]]:
    """Each test around a statement, with the value of it that skips the statement."""
    inner = statement
    for outer in statement.around():
        if outer.inner and outer.inner.kind is RegionKind.IF and outer.inner.test:
            yield outer.inner.test, inner.arm
        inner = outer


def _points(counters: dict[Expr, Size]) -> Iterator[dict[Value, int]]:
    """Some corners of an iteration space. A symbolic extent is taken to be 2 at least."""
    first: dict[Value, int] = dict.fromkeys(counters, 0)
    last: dict[Value, int] = {counter: (n.number or 2) - 1 for counter, n in counters.items()}
    yield from (first, last)
    for counter in counters:
        yield {**first, counter: last[counter]}
        yield {**last, counter: 0}


def _at(case: Case, point: dict[Value, int], value: Value) -> Value:
    value = case.pick(value)
    return case.ev.symbols.const(point[value]) if value in point else value


def _permuted(nest: Block, element: Load, case: Case) -> Fact | None:
    """The compiler inverts the subscript. It cannot for a rotation, an `^` or a gather."""
    for index in map(case.pick, element.operands):
        plain = unbound(index)
        if isinstance(plain, Load) and _parallel_indices(plain):
            return FragmentIndices(element.node, element, nest, None)
        size = case.size(index)
        key = size.factors[0].key if size.value else None
        for counter in _parallel_indices(index) if isinstance(key, tuple) and len(key) == 3 else ():
            assert isinstance(key, tuple)
            operator, left, right = key
            shift, extent = (left - case.size(counter)).number, counter.extent
            whole = case.size(extent) if extent else None
            rotates = (
                operator == "Mod" and right == whole and shift and shift % (right.number or 1 << 31)
            )
            swaps = operator == "BitXor" and shift == 0 and right.number
            if rotates or swaps:
                return FragmentIndices(element.node, element, nest, None)
    return None


def _flows(statements: Sequence[Statement]) -> dict[Memory, list[tuple[Memory, Cond]]]:
    """For each fragment, those that get its elements at the same indices."""
    found: dict[Memory, list[tuple[Memory, Cond]]] = defaultdict(list)
    for statement in statements:
        operation, target = statement.operation, statement.target
        if isinstance(operation, Operation) and operation.op == "copy":
            source, target = (operation.arguments.get(name) for name in ("src", "dst"))
            if isinstance(source, Buffer) and isinstance(target, Buffer):
                if _is_fragment(source.memory) and _is_fragment(target.memory):
                    found[source.memory].append((target.memory, statement.when))
        elif (
            isinstance(target, Load) and _is_fragment(target.memory) and statement.block.is_parallel
        ):
            indices = list(statement.block.indices)
            for element, writes, _ in statement.accesses:
                if isinstance(element, Load) and not writes and _is_fragment(element.memory):
                    if list(element.operands) == list(target.operands) == indices:
                        found[element.memory].append((target.memory, statement.when))
    return found


def check_products(
    ev: TileInterpreter, statements: Sequence[Statement], products: list[Product]
) -> None:
    """A warp needs whole rows of a left operand, and a result is split as its policy says."""
    flows = _flows(statements) if len(products) > 1 else {}
    pc = ev.pc
    for first in products:
        start = first.result.buffer.memory
        reached = {start: TRUE} if first.result.is_whole and not start.escaped else {}
        for memory in (pending := list(reached)):
            for follower, when in flows.get(memory, ()):
                if follower not in reached and not follower.escaped:
                    reached[follower] = ev.logic.both(reached[memory], when)
                    pending.append(follower)
        for second in products:
            pairs = list(zip(first.partitions, second.partitions, strict=False))
            launch, left = targets.launch_around(second.statement.block), second.left
            if (
                not reached
                or not launch
                or launch is not targets.launch_around(first.statement.block)
            ):
                continue
            if left and left.is_whole and left.buffer.memory in reached:
                tile, fails = left, all(a.columns > 1 or b.columns > 1 for a, b in pairs)
            else:
                tile = second.result
                is_later = products.index(second) > products.index(first)
                fails = is_later and tile.is_whole and tile.buffer.memory is start
                fails = fails and all(a != b for a, b in pairs)
            if fails:
                ev.pc = second.statement.when
                when = ev.logic.both(
                    ev.logic.both(first.when, second.when), reached[tile.buffer.memory]
                )
                node, is_accumulator = second.operation.node, tile is second.result
                fact = ProductLayouts(
                    node, tile.buffer, first.operation, pairs[0], is_accumulator, launch
                )
                with ev.inside(second.operation.frame):
                    ev.record_since_entry(fact, when)
    ev.pc = pc
