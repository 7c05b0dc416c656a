"""Finds the result of an asynchronous operation that is used before a wait can have covered it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from kcheck.device.facts import DeviceFact
from kcheck.device.flow import Flow
from kcheck.device.inputs import Inputs
from kcheck.device.integers.formulas import number
from kcheck.device.paths import Place, are_exclusive, loops_of
from kcheck.device.program import Access, Buffer, Mode, Program, Statement
from kcheck.device.synchronisation import (
    Await,
    Commit,
    Issue,
    Mbarrier,
    PipelineStep,
    Queue,
    Side,
    Signal,
    Step,
    Unknown,
)
from kcheck.engine.closures import Frame
from kcheck.engine.regions import Region
from kcheck.logic.bdd import FALSE, Cond

_AGES = 5
"""Not committed; in the newest group, or one of the two before; or older."""


@dataclass(frozen=True, eq=False)
class Unawaited(DeviceFact):
    use: Place
    issue: Issue
    wait: Await | None
    """One between the two that does not cover the operation."""
    is_committed: bool


def check(inputs: Inputs) -> Iterator[Unawaited]:
    program, statements = inputs.program, inputs.kernel.statements
    issues = inputs.kernel.all(Issue)
    committed = {commit.queue for commit in inputs.kernel.all(Commit)}
    targets = (
        (i.queue, i.buffer) for i in issues if i.buffer and (i.is_sure or i.queue in committed)
    )
    read = {a.buffer for a in inputs.kernel.all(Access) if a.mode is Mode.READ} if issues else ()
    for queue, buffer in dict.fromkeys(target for target in targets if target[1] in read):
        own = [issue for issue in issues if issue.queue is queue and issue.buffer is buffer]
        flight = _Flight(program, own)
        relevant = [s for s in statements if _concerns(s, queue, buffer)]
        flight.run(
            _without_other_uses(relevant, own), _InFlight((FALSE,) * _AGES, FALSE, FALSE, FALSE)
        )
        yield from flight.found
    if any(issue.queue is Queue.TENSOR_STORE for issue in issues):
        yield from _unfenced_stores(program, statements)


def _concerns(statement: Statement, queue: Queue, buffer: Buffer) -> bool:
    if isinstance(statement, Access):
        return statement.buffer is buffer
    if isinstance(statement, Issue):
        return statement.queue is queue and statement.buffer is buffer
    if isinstance(statement, (Commit, Await)):
        return statement.queue is queue
    return isinstance(statement, Unknown) and statement.may_await


def _without_other_uses(statements: list[Statement], issues: list[Issue]) -> list[Statement]:
    """Leave out the writes that do not show the buffer to have other contents too: an operation's
    own, what fills in for it in another arm, and what a loop writes back after reading."""
    kept: list[Statement] = []
    read_in: set[Region] = set()
    is_issued = False
    for statement in statements:
        at = statement.at
        is_issued |= isinstance(statement, Issue)
        if isinstance(statement, Access):
            if any(at.node is issue.at.node and at.frame is issue.at.frame for issue in issues):
                continue
            is_early = statement.mode is Mode.ESCAPE and not is_issued
            is_instead = any(are_exclusive(at.path, issue.at.path) for issue in issues)
            if statement.mode is Mode.READ:
                read_in.update(loops_of(at.path))
            elif is_early or is_instead or not read_in.isdisjoint(loops_of(at.path)):
                continue
        kept.append(statement)
    return kept


class _InFlight(NamedTuple):
    ages: tuple[Cond, ...]
    """When an operation of each age may be in flight."""
    landed: Cond
    """When the buffer may hold something that can be read."""
    whole: Cond
    """When the latest operation covers all of it."""
    unsure: Cond
    """When an operation that may be asynchronous has not been committed."""


class _Flight(Flow[_InFlight]):
    """A buffer with several stages is read while copies to it are in flight. So once any operation
    may have finished, only one that covers the whole buffer makes it unreadable again."""

    def __init__(self, program: Program, issues: list[Issue]) -> None:
        super().__init__(program)
        self.found: list[Unawaited] = []
        self._issues = issues
        self._latest = issues[0]
        self._wait: Await | None = None

    def join(self, a: _InFlight, b: _InFlight) -> _InFlight:
        either = self.logic.either
        ages = tuple(map(either, a.ages, b.ages))
        landed, whole, unsure = map(either, a[1:], b[1:])
        return _InFlight(ages, landed, whole, unsure)

    def step(self, state: _InFlight, statement: Statement, is_final: bool) -> _InFlight:
        if isinstance(statement, Issue):
            return self._issue(state, statement)
        if isinstance(statement, Commit):
            return self._commit(state, statement)
        logic, when = self.logic, self.program.in_some_pass(statement.at)
        if isinstance(statement, Access):
            if statement.mode is Mode.READ:
                return self._read(state, statement) if is_final else state
            return state._replace(
                landed=logic.either(state.landed, logic.without(when, state.whole))
            )
        first = 0
        if isinstance(statement, Await) and statement.leaves:
            self._wait = statement
            first = min((number(statement.leaves) or 0) + 1, _AGES - 1)
        covered = logic.both(when, reduce(logic.either, state.ages[first:]))
        ages = (*state.ages[:first], *(logic.without(age, when) for age in state.ages[first:]))
        return state._replace(ages=ages, landed=logic.either(state.landed, covered))

    def _issue(self, state: _InFlight, issue: Issue) -> _InFlight:
        logic, when = self.logic, self.program.in_some_pass(issue.at)
        ages, landed, whole, unsure = state
        self._latest, self._wait = issue, None
        if issue.is_whole:
            always = self.program.in_every_pass(issue.at)
            ages = tuple(logic.without(age, always) for age in ages)
            landed, whole = logic.without(landed, always), logic.either(whole, always)
        if not issue.is_sure:
            return _InFlight(ages, landed, whole, logic.either(unsure, when))
        return _InFlight((logic.either(ages[0], when), *ages[1:]), landed, whole, unsure)

    def _commit(self, state: _InFlight, commit: Commit) -> _InFlight:
        logic, when = self.logic, self.program.in_some_pass(commit.at)
        fresh, *older = state.ages
        aged = [FALSE, logic.either(fresh, state.unsure), *older[:-1]]
        is_repeated = any(guard.is_loop for guard in commit.at.path)
        aged[-1] = reduce(logic.either, older if is_repeated else older[-2:])
        ages = tuple(
            logic.either(logic.both(new, when), logic.without(old, when))
            for new, old in zip(aged, state.ages, strict=True)
        )
        return state._replace(ages=ages, unsure=logic.without(state.unsure, when))

    def _read(self, state: _InFlight, read: Access) -> _InFlight:
        logic, at = self.logic, read.at
        flying = logic.both(at.when, reduce(logic.either, state.ages))
        if when := logic.without(flying, state.landed):
            is_committed = not logic.both(when, state.ages[0])
            issue = self._latest
            if not logic.both(issue.at.when, when):
                issue = next((i for i in self._issues if logic.both(i.at.when, when)), issue)
            site = at.site(when, logic.either(at.when, issue.at.when))
            self.found.append(Unawaited(at.node, at, issue, self._wait, is_committed, site=site))
        return state


def _unfenced_stores(program: Program, statements: Sequence[Statement]) -> Iterator[Unawaited]:
    """A function stores to tensor memory and signals, and has no fence anywhere after the store.

    Unknown code after the signal may hold one, unless the function is seen to place its own.
    """
    fencing: set[Frame] = set()
    store: Issue | None = None
    found: Unawaited | None = None
    for statement in statements:
        if store and not statement.at.seen_from(store.at.frame) and found:
            yield found
            store = found = None
        if isinstance(statement, Issue) and statement.queue is Queue.TENSOR_STORE:
            store = statement
        elif isinstance(statement, Unknown):
            if not found or (statement.may_await and found.use.frame not in fencing):
                store = found = None
        elif isinstance(statement, Await) and statement.queue is Queue.TENSOR_STORE:
            fencing.add(statement.at.frame)
            store = found = None
        elif store and not found and _signals(statement) and statement.at.frame is store.at.frame:
            at = statement.at
            if not are_exclusive(at.path, store.at.path):
                if program.logic.both(at.when, store.at.when):
                    found = Unawaited(at.node, at, store, None, True, site=at.site())
    if found:
        yield found


def _signals(statement: Statement) -> bool:
    if isinstance(statement, PipelineStep):
        return statement.side is Side.PRODUCER and statement.step is Step.END
    return isinstance(statement, Mbarrier) and statement.signal is Signal.ARRIVE
