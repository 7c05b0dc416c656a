"""The calls that a run of a caller made, kept so that other faults need not run it again."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from kcheck.engine.closures import Frame, Instance
from kcheck.engine.values import Choice, Map, Mutable, Partial, Phi, Seq, Value
from kcheck.host.callers.watching import Meeting, Watch
from kcheck.logic.bdd import Cond


class _Moment(NamedTuple):
    """What the interpreter knew when a call was made."""

    meeting: Meeting
    frame: Frame
    pc: Cond
    loops_entered: Cond
    assumptions: list[Cond]
    contents: dict[Mutable, object]
    closed: set[Mutable]
    """These become open afterwards, if only because the call itself is not followed."""


class Recording:
    def __init__(self) -> None:
        self._moments: list[_Moment] = []

    def add(self, meeting: Meeting) -> None:
        ev = meeting.host.ev
        contents = {held: _state(held) for held in _objects(_given(meeting))}
        known = ev.frame, ev.pc, ev.loops_entered, [*ev.assumptions]
        closed = {held for held in contents if not held.open}
        self._moments.append(_Moment(meeting, *known, contents, closed))

    @property
    def is_intact(self) -> bool:
        """Whether the rest of the run has left all that the calls were given as it was."""
        return all(_state(held) == was for m in self._moments for held, was in m.contents.items())

    def replay(self, watch: Watch, report: Callable[[Meeting], None]) -> None:
        ev = watch.ev
        for moment in self._moments:
            ev.logic.renew()
            ev.frame, ev.pc, ev.loops_entered = moment.frame, moment.pc, moment.loops_entered
            ev.assumptions = [*moment.assumptions]
            for held in moment.contents:
                held.open = held not in moment.closed
            watch.tell(report, moment.meeting)


def _given(meeting: Meeting) -> Iterator[Value]:
    """The arguments, and those of the calls that defined the callee."""
    yield from filter(None, (*meeting.arguments.values(), meeting.instance))
    frame = meeting.function.scope.frame if meeting.function else None
    while frame:
        yield from meeting.host.arguments.get(frame, {}).values()
        frame = frame.scope.frame


def _objects(values: Iterable[Value]) -> Iterator[Mutable]:
    pending, seen = list(values), set[Value]()
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            pending += _parts(value)
            if isinstance(value, Mutable):
                yield value


def _parts(value: Value) -> Iterable[Value]:
    match value:
        case Seq():
            return value.items
        case Map():
            return value.items.values()
        case Instance():
            return value.fields.values()
        case Choice():
            return (arm for _, arm in value.arms)
        case Phi():
            return value.then, value.otherwise
        case Partial():
            return value.callee, *value.args, *value.kwargs.values()
    return ()


def _state(held: Mutable) -> object:
    """An object that was not seen made gains a field whenever one is read, and stays the same."""
    is_unseen = type(held) is Instance and held.stands_for
    return held.version, None if is_unseen else tuple(_parts(held))
