"""Compares what each barrier waits for with what arrives at it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import auto
from functools import partial
from itertools import chain, combinations
from typing import NamedTuple

from kcheck.device import witnesses
from kcheck.device.executions import MAX_THREADS, Execution, execute
from kcheck.device.facts import DeviceFact
from kcheck.device.inputs import Inputs, deciding
from kcheck.device.integers.formulas import number
from kcheck.device.integers.samples import PerThread, apply
from kcheck.device.paths import Path, Place, are_exclusive, loops_of
from kcheck.device.program import Access, Buffer, Mode
from kcheck.device.synchronisation import Barrier, Mbarrier, Signal, Synchronisation, Unknown
from kcheck.device.threads import WARP, Threads
from kcheck.engine.facts import Fact
from kcheck.engine.values import Value
from kcheck.logic.bdd import Cond
from kcheck.logic.tags import Tag


class Unit(Tag):
    THREADS = auto()
    """Of a numbered barrier."""
    ARRIVALS = auto()
    BYTES = auto()


class Count(NamedTuple):
    unit: Unit
    expected: int
    actual: int
    at: Place
    other: Place | None
    """Where the number is set, or where the bytes come from."""


@dataclass(frozen=True, eq=False)
class Miscount(DeviceFact):
    count: Count
    is_sampled: bool = False
    """The numbers are those of example sizes."""


@dataclass(frozen=True, eq=False)
class UninitializedBarrier(DeviceFact):
    at: Place
    buffer: Buffer


def check(inputs: Inputs) -> Iterator[Fact]:
    if inputs.kernel.is_whole:
        yield from _check_numbered(inputs)
        yield from _check_mbarriers(inputs)


def _miscount(inputs: Inputs, when: Cond, count: Count, is_sampled: bool = False) -> Miscount:
    site = count.at.site(inputs.logic.both(when, count.at.when))
    return Miscount(count.at.node, count, is_sampled, site=site)


class _Party(NamedTuple):
    """Statements of one role that arrive at one barrier, or that may arrive at any."""

    role: Path
    is_known: bool
    number: Value | None = None


def _check_numbered(inputs: Inputs) -> Iterator[Miscount]:
    counted = [barrier for barrier in inputs.kernel.all(Barrier) if barrier.count]
    parties: dict[_Party, list[Place]] = defaultdict(list)
    for barrier in inputs.kernel.all(Barrier) if counted else ():
        parties[_Party(inputs.role(barrier.at.path), True, barrier.number)].append(barrier.at)
    for unknown in inputs.kernel.all(Unknown) if counted else ():
        parties[_Party(inputs.role(unknown.at.path), False)].append(unknown.at)
    seen = set()
    for barrier in counted:
        at, key = barrier.at, (barrier.number, barrier.count, barrier.at.path[:2], barrier.at.node)
        if barrier.count and key not in seen:
            seen.add(key)
            tests = [test for test in deciding(at.path) if inputs.may_differ(test)]
            sizes = [test for test in tests if not inputs.loops(test)]
            values = [barrier.count, *sizes, *inputs.block_extents()]
            if _is_block_free(inputs, [barrier.count, *sizes]):
                continue
            examine = partial(_count_threads, barrier, parties)
            for witness in witnesses.search(
                inputs, at.when, values, examine, 2, MAX_THREADS, witnesses.WARPS
            ):
                yield _miscount(inputs, witness.when, witness.found, bool(witness.sizes))


def _is_block_free(inputs: Inputs, values: list[Value]) -> bool:
    """Whether the caller chooses the size of the block, and the values do not follow it."""
    chosen = set(filter(inputs.is_size, inputs.leaves_of(inputs.block_extents())))
    return bool(chosen) and chosen.isdisjoint(inputs.leaves_of(values))


def _named_by(execution: Execution, party: _Party, wanted: int) -> Threads:
    """The warps that may arrive at the barrier with that number."""
    found = (execution.of(party.number) if party.number else 0) if party.is_known else None
    if isinstance(found, int) and found != wanted:
        return execution.everyone.nobody()
    threads = execution.reaching(party.role)
    if isinstance(found, PerThread):
        return execution.where(apply("Eq", [found, wanted]), threads).warps()
    return (threads if isinstance(found, int) else threads.at_most()).warps()


def _may_take_turns(barrier: Barrier, execution: Execution) -> bool:
    """Whether something else may let only one group of the threads near the barrier at a time."""
    return any(
        other is not barrier and (type(other) is not Barrier or other.number is not barrier.number)
        for other in execution.inputs.kernel.all(Synchronisation)
        if type(other) is not Barrier or other.count
    )


def _count_threads(
    barrier: Barrier, parties: Mapping[_Party, Sequence[Place]], execution: Execution
) -> Count | None:
    """Guards that let in all threads or none are looked at last, since they split many ways."""
    at, inputs = barrier.at, execution.inputs
    own, expected = (
        _Party(inputs.role(at.path), True, barrier.number),
        execution.number(barrier.count),
    )
    if not expected or expected % WARP or not (threads := execution.reaching(own.role)).bits:
        return None
    numbers = execution.of(barrier.number) if barrier.number else 0
    wanted = numbers[threads.first] if isinstance(numbers, PerThread) else numbers
    if not isinstance(wanted, int):
        return None
    threads = _named_by(execution, own, wanted)
    if threads.total > expected:
        if not threads.is_exact or not _are_launched(execution, threads, parties):
            return None
        if barrier.waits and not threads.total % expected and _may_take_turns(barrier, execution):
            return None
        reached = execution.reaching(at.path)
        count = Count(Unit.THREADS, expected, threads.total, at, barrier.counted_at)
        return count if reached.bits and reached.is_exact else None
    for party, places in parties.items() if barrier.waits else ():
        if threads.total >= expected:
            return None
        threads = _joined(execution, threads, party, places, wanted)
    arriving = -(-threads.total // WARP) * WARP
    if arriving < expected and barrier.waits and execution.reaching(at.path).bits:
        return Count(Unit.THREADS, expected, arriving, at, barrier.counted_at)
    return None


def _are_launched(
    execution: Execution, threads: Threads, parties: Mapping[_Party, Sequence[Place]]
) -> bool:
    """A block of unknown size is large enough for each role to have a warp."""
    if execution.block:
        return True
    for party, places in parties.items():
        others = execution.reaching(party.role)
        if others.bits and others.first // WARP >= threads.last // WARP:
            if any(execution.decide(at.when) for at in places):
                return True
    return False


def _joined(
    execution: Execution, threads: Threads, party: _Party, places: Sequence[Place], wanted: int
) -> Threads:
    """With the threads of a party, if the specialisation has it."""
    if party.is_known and number(party.number) not in (wanted, None):
        return threads
    program = execution.inputs.program
    present = (at for at in places if program.logic.both(execution.when, at.when))
    if first := next(present, None):
        more = _named_by(execution, party, wanted)
        if more.bits & ~threads.bits:
            if any(execution.decide(program.in_some_pass(at)) for at in chain([first], present)):
                return threads.either(more)
    return threads


def _check_mbarriers(inputs: Inputs) -> Iterator[Fact]:
    groups: dict[Buffer, list[Mbarrier]] = defaultdict(list)
    for operation in inputs.kernel.all(Mbarrier):
        if operation.buffer:
            groups[operation.buffer].append(operation)
    lost = {access.buffer for access in inputs.kernel.all(Access) if access.mode is not Mode.READ}
    for buffer, operations in groups.items():
        if buffer in lost:
            continue
        if all(operation.signal is not Signal.INITIALISE for operation in operations):
            at = operations[0].at
            yield UninitializedBarrier(at.node, at, buffer, site=at.site())
            continue
        for first, examine in _examinations(operations):

            def run(when: Cond, examine: partial[Count | None] = examine) -> Count | None:
                return examine(execute(inputs, when, assumed_threads=MAX_THREADS))

            for when, count in witnesses.specialisations(inputs, first.at.when, run):
                yield _miscount(inputs, when, count)


def _examinations(operations: list[Mbarrier]) -> Iterator[tuple[Mbarrier, "partial[Count | None]"]]:
    for operation in {(o.at.node, o.signal, o.offset): o for o in operations}.values():
        # A wait for phase 1 returns at once on a new barrier.
        is_first_wait = operation.signal is Signal.WAIT and number(operation.amount) == 0
        if operation.signal is Signal.ARRIVE or is_first_wait:
            yield operation, partial(_count_arrivals, operation, operations)
        elif operation.signal is Signal.EXPECT:
            yield operation, partial(_count_bytes, operation, operations)


def _may_coincide(execution: Execution, a: Mbarrier, b: Mbarrier) -> bool:
    first, second = execution.number(a.offset), execution.number(b.offset)
    is_together = execution.inputs.logic.both(execution.when, b.at.when)
    return bool(is_together) and (first is None or second is None or first == second)


def _count_arrivals(
    arrival: Mbarrier, operations: list[Mbarrier], execution: Execution
) -> Count | None:
    """`arrival` may be a wait, which is at fault if nothing arrives at all."""
    same = [other for other in operations if _may_coincide(execution, arrival, other)]
    starts = [other for other in same if other.signal is Signal.INITIALISE]
    counts = {execution.number(start.amount) for start in starts}
    if len(counts) != 1 or not (expected := counts.pop()):
        return None
    threads = execution.reaching(arrival.at.path)
    is_wait = arrival.signal is Signal.WAIT
    at_once = 0 if is_wait else threads.total * (execution.number(arrival.amount) or 0)
    if at_once > expected:
        is_one = arrival.offset is not None and execution.inputs.is_uniform(arrival.offset)
        is_sure = is_one and threads.is_exact and (execution.block or threads.total < MAX_THREADS)
        return (
            Count(Unit.ARRIVALS, expected, at_once, arrival.at, starts[0].at) if is_sure else None
        )
    waits = [s for s in execution.inputs.kernel.all(Mbarrier) if s.signal is Signal.WAIT]
    paced = {loop for wait in waits for loop in loops_of(wait.at.path)}
    total = 0
    for other in same:
        if other.signal is Signal.OTHER:
            return None
        if other.signal is Signal.ARRIVE:
            amount = execution.number(other.amount)
            if amount is None or not paced.issuperset(loops_of(other.at.path)):
                return None
            total += amount * execution.reaching(other.at.path).total
    if (
        threads.bits
        and total < expected
        and is_wait != bool(total)
        and any(o.signal is Signal.WAIT for o in same)
    ):
        return Count(Unit.ARRIVALS, expected, total, arrival.at, starts[0].at)
    return None


def _count_bytes(first: Mbarrier, operations: list[Mbarrier], execution: Execution) -> Count | None:
    """Among the operations on one barrier in one body of a loop."""
    if first.offset is None or not execution.launch or execution.launch.cluster:
        return None  # the copies of other blocks may count here too
    place, loops = execution.of(first.offset), loops_of(first.at.path)
    together, apart = list[Mbarrier](), list[Mbarrier]()
    for other in operations:
        if other.signal in (Signal.EXPECT, Signal.DELIVER, Signal.OTHER):
            if _may_coincide(execution, first, other) and execution.decide(other.at.when):
                is_same = other.offset and execution.of(other.offset) == place
                (together if is_same and loops_of(other.at.path) == loops else apart).append(other)
    signals = {other.signal for other in apart}
    if signals not in (set(), {Signal.EXPECT, Signal.DELIVER}):
        return None
    if any(are_exclusive(a.at.path, b.at.path) for a, b in combinations(together, 2)):
        return None
    totals = {Signal.EXPECT: 0, Signal.DELIVER: 0}
    for other in together:
        amount, threads = execution.number(other.amount), execution.reaching(other.at.path)
        if amount is None or other.signal not in totals or not threads.is_exact:
            return None
        if threads.leaders().total != 1:
            return None
        totals[other.signal] += amount
    copies = [other for other in together if other.signal is Signal.DELIVER]
    if not copies or totals[Signal.EXPECT] == totals[Signal.DELIVER]:
        return None
    return Count(Unit.BYTES, totals[Signal.EXPECT], totals[Signal.DELIVER], first.at, copies[0].at)
