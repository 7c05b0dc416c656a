"""Checks the protocol of pipelines: each stage is begun, ended, and then left behind.

A step is missing only if no path can have taken it, so tests whose outcome is not known excuse it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import auto
from functools import reduce
from itertools import count, product
from typing import NamedTuple

from kcheck.device.facts import DeviceFact
from kcheck.device.flow import Flow, Unclosed
from kcheck.device.inputs import Inputs
from kcheck.device.paths import Path, Place, at_run_time, loops_of, shared_length
from kcheck.device.program import Program, Statement
from kcheck.device.roles import Roles
from kcheck.device.synchronisation import (
    Cursor,
    CursorMove,
    Move,
    Pipeline,
    PipelineStep,
    Side,
    Step,
)
from kcheck.engine.regions import RegionKind
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.logic.tags import Tag

_Event = PipelineStep | CursorMove
_ENDS = (Step.END, Step.FILL, Step.UNKNOWN)
_BEGINS = (Step.BEGIN, Step.UNKNOWN)


class Breach(Tag):
    NOT_BEGUN = auto()
    """A stage is ended or filled, but was not begun."""
    NOT_ENDED = auto()
    NOT_ADVANCED = auto()
    NEVER_BEGUN = auto()
    """No role begins any stage on this side."""
    NEVER_ENDED = auto()
    WRONG_SIDE = auto()
    """The cursor was made for the other side."""
    FOREIGN_TAIL = auto()
    """A role waits for the end of a pipeline that another role fills."""


@dataclass(frozen=True, eq=False)
class BrokenPipeline(DeviceFact):
    breach: Breach
    step: PipelineStep
    other: Place | None
    """The other end: a step that this one conflicts with, or where the cursor was made or moved."""
    needs_second_pass: bool = False
    """It shows only in the next pass of a `while` loop, which may run once."""


def _broken(breach: Breach, step: PipelineStep, other: Place | None, when: Cond) -> BrokenPipeline:
    return BrokenPipeline(step.at.node, breach, step, other, site=step.at.site(when))


def check(inputs: Inputs) -> Iterator[BrokenPipeline]:
    program, kernel = inputs.program, inputs.kernel
    statements = [s for s in kernel.statements if isinstance(s, (PipelineStep, CursorMove))]
    statements = _without_early_fills(statements)
    steps = [s for s in statements if isinstance(s, PipelineStep)]
    sides: dict[tuple[Pipeline, Side], list[PipelineStep]] = defaultdict(list)
    for step in steps:
        sides[step.pipeline, step.side].append(step)
    roles = Roles(inputs)
    uses: dict[Cursor | None, list[_Event]] = defaultdict(list)
    for statement in statements:
        uses[statement.cursor].append(statement)
    for (pipeline, side), own in list(sides.items()):
        opposite = sides[pipeline, Side.CONSUMER if side is Side.PRODUCER else Side.PRODUCER]
        if pipeline.at and kernel.is_whole:
            for fact in _check_side(program, roles, own, opposite):
                if not _is_relayed(fact, steps):
                    yield fact
        # One cursor for both sides is a protocol of the author's own, with each phase shifted.
        shared = {step.cursor for step in opposite if step.step is Step.BEGIN}
        for cursor in dict.fromkeys(s.cursor for s in own if s.cursor and s.cursor not in shared):
            for fact in _check_cursor(program, roles, cursor, own, uses[cursor]):
                if _is_relayed(fact, steps):
                    continue
                if fact.breach is not Breach.NOT_BEGUN or not _waits_instead(program, fact, steps):
                    yield from _where_it_blocks(program, fact, opposite)


def _is_relayed(fact: BrokenPipeline, steps: Sequence[PipelineStep]) -> bool:
    """Whether a role only passes on each stage of another pipeline, whose releases then pace it."""
    if fact.breach is not Breach.NEVER_BEGUN:
        return False
    end, ending = fact.step, {step.cursor for step in steps if step.step in _ENDS}
    return end.side is Side.PRODUCER and any(
        (step.side, step.step) == (Side.CONSUMER, Step.BEGIN)
        and step.at.path == end.at.path
        and step.cursor not in ending
        for step in steps
    )


def _waits_instead(program: Program, fact: BrokenPipeline, steps: Sequence[PipelineStep]) -> bool:
    """Whether a flag puts a wait on another pipeline in place of the one that is missing."""
    logic, end = program.logic, fact.step
    begins = [s for s in steps if s.step is Step.BEGIN and s.at.frame is end.at.frame]
    waited = _wherever(program, [s for s in begins if s.cursor is end.cursor], _BEGINS)
    others = [s for s in begins if s.at.path == end.at.path and not logic.both(s.at.when, waited)]
    missing = fact.site.when if fact.site else end.at.when
    return bool(waited) and logic.implies(missing, _wherever(program, others, _BEGINS))


def _where_it_blocks(
    program: Program, fact: BrokenPipeline, opposite: list[PipelineStep]
) -> Iterator[BrokenPipeline]:
    """A stage need not be released in specialisations whose producer does not come back to it."""
    is_unreleased = fact.breach is Breach.NOT_ENDED and fact.step.side is Side.CONSUMER
    if not is_unreleased or not any(s.step is Step.BEGIN for s in opposite):
        yield fact
        return
    waits = [s for s in opposite if s.step is not Step.BEGIN or _is_counted(s)]
    blocked = _wherever(program, waits, (*_BEGINS, Step.TAIL))
    if when := program.logic.both(fact.site.when if fact.site else FALSE, blocked):
        yield _broken(fact.breach, fact.step, fact.other, when)


def _without_early_fills(statements: list[_Event]) -> list[_Event]:
    """The barrier of a stage may be asked for before the stage is acquired."""
    kept, is_begun_next = [], dict[Cursor | None, bool]()
    for statement in reversed(statements):
        step = statement.step if isinstance(statement, PipelineStep) else None
        if step is not Step.FILL:
            is_begun_next[statement.cursor] = step is Step.BEGIN
        if step is not Step.FILL or not is_begun_next.get(statement.cursor):
            kept.append(statement)
    return kept[::-1]


def _wherever(program: Program, steps: Sequence[PipelineStep], kinds: Sequence[Step]) -> Cond:
    conds = (program.in_some_pass(step.at) for step in steps if step.step in kinds)
    return reduce(program.logic.either, conds, FALSE)


def _is_repeated(step: PipelineStep) -> bool:
    return any(guard.is_loop for guard in step.at.path)


def _is_counted(step: PipelineStep) -> bool:
    """A loop that the compiler unrolls may have just one pass for each stage."""
    return any(loop.kind is not RegionKind.WHILE for loop in loops_of(at_run_time(step.at.path)))


def _is_primed(consumers: Sequence[PipelineStep]) -> bool:
    """Whether a stage is released before any is waited for, so that the producer waits for that."""
    waiting: set[Cursor | None] = set()
    for step in consumers:
        if step.step is Step.BEGIN:
            waiting.add(step.cursor)
        elif step.step is Step.END and step.cursor not in waiting:
            return True
    return False


def _is_of(
    roles: Roles, step: PipelineStep, these: Sequence[PipelineStep], those: Sequence[PipelineStep]
) -> bool:
    """Whether the role of a step takes some of `these` steps, and none of `those`."""
    shares = [any(not roles.are_apart(step.at, s.at) for s in steps) for steps in (these, those)]
    return shares == [True, False]


def _never(
    program: Program,
    breach: Breach,
    steps: Sequence[PipelineStep],
    excused: Cond,
    others: Sequence[PipelineStep],
) -> Iterator[BrokenPipeline]:
    """The first step that runs with one of the others, and in no specialisation that is excused."""
    both = program.logic.both
    for step, other in product([s for s in steps if not both(s.at.when, excused)], others):
        if both(step.at.when, other.at.when):
            yield _broken(breach, step, other.at, step.at.when)
            return


def _check_side(
    program: Program,
    roles: Roles,
    own: list[PipelineStep],
    opposite: list[PipelineStep],
) -> Iterator[BrokenPipeline]:
    """What all the roles of one side do together."""
    logic, pipeline, is_producer = program.logic, own[0].pipeline, own[0].side is Side.PRODUCER
    begins = [step for step in own if step.step is Step.BEGIN]
    ends = [step for step in own if step.step in (Step.END, Step.FILL)]
    waiting = [s for s in opposite if s.step in (Step.BEGIN, Step.TAIL)]
    signalling = [s for s in opposite if s.step in (Step.END, Step.FILL)]
    # What the other side hands to unknown code is taken to be used for that side.
    known = [step for step in own if step.step is not Step.UNKNOWN]
    own = [s for s in own if s.step is not Step.UNKNOWN or not _is_of(roles, s, opposite, known)]
    early = [s for s in ends if not is_producer or _is_repeated(s)]
    yield from _never(
        program, Breach.NEVER_BEGUN, early, _wherever(program, own, _BEGINS), signalling
    )
    ended = _wherever(program, own, _ENDS)
    # A producer that commits on some paths may have others that only run with a TMA pipeline.
    if not is_producer or (pipeline.commits and not ended):
        stuck = [s for s in waiting if is_producer or s.step is Step.TAIL or _is_counted(s)]
        found = list(_never(program, Breach.NEVER_ENDED, begins, ended, stuck))
        later = _never(program, Breach.NEVER_ENDED, begins, ended, [*filter(_is_repeated, waiting)])
        yield from found or (replace(fact, needs_second_pass=True) for fact in later)
    for step in () if is_producer and _is_primed(opposite) else begins:
        cursor = step.cursor
        if cursor and cursor.at and cursor.side and cursor.side is not step.side:
            for other in waiting:
                if other.cursor and other.cursor is not cursor and other.cursor.side is cursor.side:
                    when = logic.both(step.at.when, other.at.when)
                    yield _broken(Breach.WRONG_SIDE, step, cursor.at, when and step.at.when)
                    break
    for tail in (step for step in own if step.step is Step.TAIL):
        others = [s for s in own if s.step is not Step.TAIL]
        others = [s for s in others if logic.both(s.at.when, tail.at.when)]
        if begins and others and all(roles.are_apart(tail.at, s.at) for s in others):
            yield _broken(Breach.FOREIGN_TAIL, tail, begins[0].at, tail.at.when)


def _check_cursor(
    program: Program,
    roles: Roles,
    cursor: Cursor,
    side: list[PipelineStep],
    uses: Sequence[_Event],
) -> Iterator[BrokenPipeline]:
    own = [step for step in side if step.cursor is cursor]
    # Another cursor of the same role may run ahead of this one, or behind it.
    others = [
        step
        for step in side
        if step.cursor is not cursor and not all(roles.are_apart(step.at, s.at) for s in own)
    ]
    kinds, other_kinds = {s.step for s in own}, {s.step for s in others}
    if cursor.is_handle:
        is_lost = CursorMove in map(type, uses)
        unnamed = [s for s in others if not (s.cursor and s.cursor.is_handle) and s.step in _ENDS]
        if kinds == {Step.BEGIN} and not is_lost and not unnamed and Step.END in other_kinds:
            if own[0].side is Side.CONSUMER or own[0].pipeline.commits:
                yield _broken(Breach.NOT_ENDED, own[0], None, own[0].at.when)
        return
    may_begin = any(
        s.step in _BEGINS if isinstance(s, PipelineStep) else s.move is Move.UNKNOWN for s in uses
    )
    if cursor.at and not may_begin and other_kinds.isdisjoint(_BEGINS):
        # A tail waits for stages to be released, so the producer is meant to wait for them.
        fills = [s for s in own if s.step in _ENDS and _is_repeated(s) and not s.pipeline.at]
        tails = [s for s in own if s.step is Step.TAIL]
        yield from _never(program, Breach.NEVER_BEGUN, fills, FALSE, tails)
    mine = set(own)
    relevant = [s for s in uses if s in mine or type(s) is CursorMove]
    stages = _Stages(program)
    stages.needs_begin = Step.BEGIN in kinds and other_kinds.isdisjoint(_BEGINS)
    stages.needs_end = Step.END in kinds and other_kinds.isdisjoint(_ENDS)
    stages.needs_end &= own[0].side is Side.CONSUMER or own[0].pipeline.commits
    if Step.UNKNOWN not in other_kinds:
        if stages.needs_begin or stages.needs_end:
            stages.run(relevant, _Stage(TRUE, TRUE, FALSE, None))
        repeats = _Repeats(program, own)
        repeats.run(relevant, {})
        yield from stages.found
        yield from repeats.found.values()


class _Stage(NamedTuple):
    """What may have been done to the stage that a cursor is at."""

    begun: Cond
    ended: Cond
    seen_begun: Cond
    """A step that was followed may have begun it."""
    begun_by: PipelineStep | None
    serial: int = 0
    """Equal where two paths have begun no stage since they parted."""


class _Stages(Flow[_Stage]):
    needs_begin = needs_end = False

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.found: list[BrokenPipeline] = []
        self._moved_at: Place | None = None
        self._serials = count(1)

    def join(self, a: _Stage, b: _Stage) -> _Stage:
        begun, ended, seen = map(self.logic.either, a[:3], b[:3])
        if a.serial == b.serial:  # a path that has left the stage behind excuses the other
            seen = self.logic.both(a.seen_begun, b.seen_begun)
        return _Stage(begun, ended, seen, b.begun_by or a.begun_by, max(a.serial, b.serial))

    def loop(self, body: Sequence[Statement], state: _Stage, depth: int, is_final: bool) -> _Stage:
        """A stage that a pass begins under a test, for the next to end, is not left open."""
        state = super().loop(body, state, depth, is_final)
        steps = [statement for statement in body if isinstance(statement, PipelineStep)]
        if steps and steps[-1].step is Step.BEGIN and _tests(steps[-1].at.path[depth:]):
            ended = _wherever(self.program, steps, _ENDS)
            return state._replace(seen_begun=self.logic.without(state.seen_begun, ended))
        return state

    def step(self, state: _Stage, statement: Statement, is_final: bool) -> _Stage:
        logic, at = self.logic, statement.at
        begun, ended, seen, begun_by, serial = state
        when = self.program.in_some_pass(at)
        if isinstance(statement, PipelineStep):
            if statement.step in (Step.END, Step.FILL) and is_final and self.needs_begin:
                if missing := logic.without(at.when, begun):
                    self.found.append(_broken(Breach.NOT_BEGUN, statement, self._moved_at, missing))
            if statement.step is Step.BEGIN:
                seen, begun_by, serial = logic.either(seen, when), statement, next(self._serials)
            begun = logic.either(begun, when) if statement.step in _BEGINS else begun
            ended = logic.either(ended, when) if statement.step in _ENDS else ended
            return _Stage(begun, ended, seen, begun_by, serial)
        assert isinstance(statement, CursorMove)
        if statement.move in (Move.UNKNOWN, Move.SHARE):
            begun = logic.either(begun, when) if statement.move is Move.UNKNOWN else begun
            return _Stage(begun, logic.either(ended, when), seen, begun_by, serial)
        if statement.move is Move.ADVANCE and is_final and self.needs_end and begun_by:
            missing = logic.without(logic.both(at.when, seen), ended)
            if missing := logic.both(missing, begun_by.at.when):
                self.found.append(_broken(Breach.NOT_ENDED, begun_by, at, missing))
        self._moved_at, always = at, self.program.in_every_pass(at)
        begun, ended = logic.without(begun, always), logic.without(ended, always)
        return _Stage(begun, ended, logic.without(seen, when), begun_by, serial)


class _Repeats(Unclosed[PipelineStep]):
    """Finds a stage that is begun again after it has ended."""

    def __init__(self, program: Program, steps: list[PipelineStep]) -> None:
        super().__init__(program)
        self.found: dict[PipelineStep, BrokenPipeline] = {}
        self._advances: list[Place] = []
        self._order = {step: position for position, step in enumerate(steps)}
        self._only_ends = all(step.step is Step.END for step in steps)

    def step(
        self, state: dict[PipelineStep, Cond], statement: Statement, is_final: bool
    ) -> dict[PipelineStep, Cond]:
        if isinstance(statement, CursorMove) and statement.move is Move.SHARE:
            return state
        if isinstance(statement, CursorMove) and statement.move is Move.ADVANCE:
            self._advances.append(statement.at)
        if not isinstance(statement, PipelineStep) or statement.step is Step.UNKNOWN:
            return self.close(state, statement)
        for end, unmoved in state.items():
            is_again = statement.step is Step.BEGIN or self._only_ends
            if is_again and self._follows(end, statement):
                if when := self.logic.both(unmoved, statement.at.when):
                    fact = _broken(Breach.NOT_ADVANCED, statement, end.at, when)
                    if self._only_at_last(end, statement):
                        fact = replace(fact, needs_second_pass=True)
                    if statement not in self.found or self.found[statement].needs_second_pass:
                        self.found[statement] = fact
        if statement.step in (Step.END, Step.FILL):
            return state | {statement: self.program.in_every_pass(statement.at)}
        return state

    def _only_at_last(self, end: PipelineStep, begin: PipelineStep) -> bool:
        loops = loops_of(end.at.path[: shared_length(end.at.path, begin.at.path)])
        if self._order[end] < self._order[begin] or loops[-1].kind is not RegionKind.WHILE:
            return False
        return any(move.frame is end.at.frame for move in self._advances)

    def _follows(self, end: PipelineStep, begin: PipelineStep) -> bool:
        """Whether the two run in one execution, whatever their tests are."""
        first, second = end.at.path, begin.at.path
        common = shared_length(first, second)
        if end is begin:
            return bool(first) and first[-1].is_loop
        before, after = _tests(first[common:]), _tests(second[common:])
        return before <= after or (not after and self._order[end] < self._order[begin])


def _tests(path: Path) -> set[object]:
    return {(guard.test, guard.arm) for guard in path if guard.kind is RegionKind.IF}
