"""Finds two threads that touch one element of shared memory, one to write it, in no fixed order.

Data flow picks the pairs of accesses that nothing can synchronise. Each pair is then run for all
threads, which gives the two that meet.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby, islice
from typing import NamedTuple

from kcheck.device import addresses, witnesses
from kcheck.device.executions import Execution
from kcheck.device.facts import DeviceFact
from kcheck.device.flow import Unclosed
from kcheck.device.inputs import Inputs, deciding
from kcheck.device.integers.formulas import LOAD, number
from kcheck.device.integers.samples import PerThread
from kcheck.device.paths import Guard, Path, shared_length
from kcheck.device.program import Access, Element, Mode, Statement
from kcheck.device.synchronisation import (
    Await,
    Barrier,
    Issue,
    Queue,
    Synchronisation,
    WarpOperation,
)
from kcheck.device.threads import WARP
from kcheck.device.witnesses import Witness
from kcheck.engine.types import Space
from kcheck.engine.values import Const, Seq, Value
from kcheck.logic.bdd import FALSE, Cond, Logic

_MAX_PAIRS = 48
"""How many are run for one tensor."""


class Meeting(NamedTuple):
    earlier: Access
    later: Access
    threads: tuple[int, int]
    coordinate: list[int | None]
    in_later_pass: bool

    @property
    def is_within_warp(self) -> bool:
        return self.threads[0] // WARP == self.threads[1] // WARP


@dataclass(frozen=True, eq=False)
class Race(DeviceFact):
    witness: Witness[Meeting]


def check(inputs: Inputs) -> Iterator[Race]:
    views: dict[Value, set[Access]] = defaultdict(set)
    for access in inputs.kernel.all(Access):
        if access.part and access.buffer and access.buffer.space is Space.SHARED:
            leaves = inputs.leaves_of(addresses.values_of(access.part))
            if all(map(inputs.is_computable, leaves)):
                views[access.part.view].add(access)
    for accesses in views.values():
        if any(access.mode is Mode.WRITE for access in accesses):
            yield from islice(_check_view(inputs, accesses), 1)


def _check_view(inputs: Inputs, accesses: set[Access]) -> Iterator[Race]:
    statements = _as_completed(inputs.kernel.statements, accesses)
    pairs = _Pairs(inputs)
    pairs.run([s for s in statements if not isinstance(s, WarpOperation)], {})
    for (first, second), when in islice(pairs.found.values(), _MAX_PAIRS):
        if not _may_be_handed_over(inputs, statements, first, second):
            assert first.part
            assert second.part
            values = [v for a in (first.part, second.part) for v in addresses.values_of(a)]
            values += deciding(first.at.path) + deciding(second.at.path)
            examine = partial(
                _meet, _between(inputs.logic, statements, first, second), first, second
            )
            for witness in witnesses.search(inputs, when, values, examine):
                at = second.at
                start = inputs.logic.either(first.at.when, at.when)
                yield Race(at.node, witness, site=at.site(witness.when, start))


def _as_completed(statements: Sequence[Statement], accesses: set[Access]) -> list[Statement]:
    """The accesses and all that orders them. An asynchronous copy writes as late as its wait."""
    found: list[Statement] = []
    flying: list[Access] = []
    for statement in statements:
        if statement in accesses or isinstance(statement, (Synchronisation, WarpOperation)):
            found.append(statement)
        elif isinstance(statement, Issue) and found and found[-1].at.node is statement.at.node:
            flying += [found.pop()] if isinstance(found[-1], Access) else []  # type: ignore[list-item]
        elif isinstance(statement, Await) and statement.queue is Queue.COPY:
            is_complete = number(statement.leaves) == 0
            for copy in flying if is_complete else ():
                if shared_length(copy.at.path, statement.at.path) == len(statement.at.path):
                    found.append(copy)
            flying = []
    return found


class _Pairs(Unclosed[Access]):
    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs.program)
        self._inputs = inputs
        self.found: dict[object, tuple[tuple[Access, Access], Cond]] = {}

    def runs_all_arms(self, guard: Guard) -> bool:
        """Different threads may take the two."""
        return self._inputs.divides((guard,))

    def step(
        self, state: dict[Access, Cond], statement: Statement, is_final: bool
    ) -> dict[Access, Cond]:
        if not isinstance(statement, Access):
            return self.close(state, statement)
        here = self.program.in_some_pass(statement.at)
        state = state | {statement: here}
        for other, unordered in state.items():
            if Mode.WRITE in (other.mode, statement.mode):
                if when := self.logic.both(unordered, here):
                    self.found.setdefault((other, statement), ((other, statement), when))
        return state


def _may_be_handed_over(
    inputs: Inputs, statements: Sequence[Statement], first: Access, second: Access
) -> bool:
    """Whether the two are of different roles, and the later one may signal to the earlier."""
    common = shared_length(first.at.path, second.at.path)
    if not inputs.divides(first.at.path[common:]) or not inputs.divides(second.at.path[common:]):
        return False

    def signals(statement: Statement) -> bool:
        if type(statement) is Barrier and not statement.number and not statement.count:
            return inputs.divides(statement.at.path)
        return isinstance(statement, Synchronisation)

    return any(map(signals, statements))


def _between(
    logic: Logic, statements: Sequence[Statement], first: Access, second: Access
) -> list[Statement]:
    """The two accesses, and what orders threads in the loops around them, freed of its tests.

    Of those that follow one another at one depth, one of each kind stands for the rest.
    """

    @cache
    def shared_part(path: Path) -> Path:
        return path[: max(shared_length(path, access.at.path) for access in (first, second))]

    def stretch(statement: Statement) -> object:
        return statement if isinstance(statement, Access) else shared_part(statement.at.path)

    found: list[Statement] = []
    kept = (s for s in statements if s is first or s is second or not isinstance(s, Access))
    for key, group in groupby(kept, stretch):
        if isinstance(key, Access):
            found.append(key)
        elif isinstance(key, tuple) and (found or any(guard.is_loop for guard in key)):
            kinds: dict[bool, tuple[Statement, Cond]] = {}
            for statement in group:
                kind = isinstance(statement, WarpOperation)
                example, when = kinds.get(kind, (statement, FALSE))
                kinds[kind] = example, logic.either(when, statement.at.when)
            found += (replace(s, at=s.at._replace(path=key, when=w)) for s, w in kinds.values())
    return found


class _Open(NamedTuple):
    access: Access
    execution: Execution
    users: dict[int, list[int]]
    is_warp_ordered: bool = False


def _meet(
    statements: list[Statement], first: Access, second: Access, execution: Execution
) -> Meeting | None:
    earlier: list[_Open] = []
    within_warp = None
    for statement, here, threads, _ in witnesses.visits(execution, statements):
        if isinstance(statement, WarpOperation):
            earlier = [one._replace(is_warp_ordered=True) for one in earlier]
        elif not isinstance(statement, Access):
            earlier = []
        elif threads.is_exact and statement.part:
            if not (users := addresses.touched(here, statement.part, threads)):
                continue
            current = _Open(statement, here, users)
            earlier += [current] * (statement is first)
            for other in earlier[::-1] if statement is second else ():
                for meeting in _conflicts(other, current):
                    if not meeting.is_within_warp:
                        return meeting
                    within_warp = within_warp or meeting
    return within_warp


def _conflicts(a: _Open, b: _Open) -> Iterator[Meeting]:
    """At most one within a warp, and then one between two warps."""
    is_ordered_in_warp = a.is_warp_ordered or a.access.mode is Mode.READ
    for place in sorted(a.users.keys() & b.users.keys()):
        these, those = a.users[place], b.users[place]
        for one, other in ((these[0], those[-1]), (these[-1], those[0])):
            is_within_warp = one // WARP == other // WARP
            if one == other or (is_within_warp and is_ordered_in_warp):
                continue
            if _matters(a, b, place, one, other):
                known = [
                    (o, t) for o, t in ((b, other), (a, one)) if type(o.access.part) is Element
                ]
                where = [addresses.coordinate(o.execution, o.access.part, t) for o, t in known]  # type: ignore[arg-type]
                is_later = _is_next(a, b)
                yield Meeting(a.access, b.access, (one, other), where[0] if where else [], is_later)
                is_ordered_in_warp = True


def _is_next(a: _Open, b: _Open) -> bool:
    """Whether the two are in different passes of a loop that holds both."""
    passes = dict(a.execution.open_passes())
    return any(passes.get(loop, count) != count for loop, count in b.execution.open_passes())


def _matters(a: _Open, b: _Open, place: int, one: int, other: int) -> bool:
    """Threads may all store the same value to one element, and read it back."""
    if a.access.mode is b.access.mode:
        return _differ(a, one, b, other)
    write, reader = (a, other) if a.access.mode is Mode.WRITE else (b, one)
    writers = write.users[place]
    if write is a and reader in writers:
        return _differ(a, one, a, other)
    return True


def _differ(a: _Open, one: int, b: _Open, other: int) -> bool:
    """Whether what two threads store surely has different sources."""
    sources = _sources(a, one), _sources(b, other)
    return None not in sources and sources[0] != sources[1]


def _sources(write: _Open, thread: int) -> object | None:
    """The constant or number that a thread stores, or the elements that it loads for that."""
    value, execution = write.access.value, write.execution
    if value is None:
        return None
    if type(constant := execution.scalars.uncast(value)) is Const:
        return constant.value  # type: ignore[no-any-return]
    if isinstance(found := execution.of(value), (int, PerThread)):
        return addresses.of_thread(found, thread)
    loads = set()
    for leaf in execution.inputs.leaves(value):
        operator, operands = execution.scalars.formula(leaf) or ("", ())
        if operator == LOAD:
            index = operands[1]
            indices = [execution.of(i) for i in (index.items if type(index) is Seq else [index])]
            if all(map(addresses.is_known, indices)):
                loads.add((operands[0], *(addresses.of_thread(i, thread) for i in indices)))
    return loads or None
