"""Answers a call from an earlier one that was given the same stages, types and constants.

Following every call would run the helpers of a large kernel many times over, mostly to find
the same again. So once an entry point has had its share of statements, a function is run for each
new pattern of arguments, and for a repeated one only while that is cheap or tells something new.
Of an object, only the fields that the earlier run read are part of the pattern.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from kcheck.engine import types
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Function, Instance, Member
from kcheck.engine.give_ups import Reason
from kcheck.engine.python import containers
from kcheck.engine.values import (
    RUNTIME,
    TUPLE,
    Choice,
    Const,
    External,
    Map,
    NoneValue,
    Partial,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import Cond
from kcheck.semantic import syntax

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

Path = tuple[int, tuple[str, ...]]
"""A field of an object among the arguments: the object's position, and the attributes from it."""


class Summary(NamedTuple):
    result: Value
    particulars: list[object]
    """What the pattern leaves out of the arguments."""
    pc: Cond | None
    """The path that it was run on, if that decided one of its tests."""
    steps: int
    fields: dict[Path, Hashable]
    """The pattern of each field that it read."""
    trace: int | None
    """If it had effects: the value of `Interpreter.traces` then."""


class Summaries:
    def __init__(self) -> None:
        self.by_pattern: dict[Hashable, list[Summary]] = {}
        self.reads: list[tuple[Instance, str]] | None = None
        """The fields that have been read since the outermost call that will get a summary began."""

    def note_read(self, owner: Instance, name: str) -> None:
        if self.reads is not None:
            self.reads.append((owner, name))


def run_or_recall(
    ev: Interpreter,
    function: Function,
    bound: dict[str, Value],
    call: Call,
    run: Callable[[], Value | None],
) -> Value | None:
    limits, summaries = ev.limits, ev.summaries
    if not ev.tracing or ev.steps < limits.exact_statements or ev.semantics.is_always_run(function):
        return run()
    particulars: list[object] = []
    key = *bound, *[_pattern(value, particulars) for value in (function, *bound.values())]
    objects = [value for value in particulars if type(value) is Instance]
    known = summaries.by_pattern.setdefault(key, [])
    earlier = [s for s in known if s.trace in (None, ev.traces) and _reads_alike(ev, s, objects)]
    for summary in earlier:
        same = summary.particulars == particulars
        if summary.steps > limits.cheap_call or (summary.trace is None and (same or not objects)):
            valid = summary.pc is None or (same and ev.logic.implies(ev.pc, summary.pc))
            if (result := _again(ev, summary.result, same, valid)) is not None:
                if not same or summary.trace is not None:
                    ev.give_up(Reason.SUMMARY, call.node)
                return _instead(ev, summary, function, bound, call, result)
    if earlier and earlier[-1].steps > (limits.cheap_call if earlier[1:] else limits.long_call):
        ev.give_up(Reason.SUMMARY, call.node)
        vague = _vaguely(ev, [summary.result for summary in earlier], call)
        return _instead(ev, earlier[-1], function, bound, call, vague)
    steps, effects, decisions = ev.steps, ev.side_effects, ev.path_decisions
    unrepeatable = ev.unrepeatable
    outer, summaries.reads = summaries.reads, []
    before = {owner: dict(owner.fields) for owner in objects}
    result = run()
    reads, summaries.reads = dict.fromkeys(summaries.reads), outer
    if outer is not None:
        outer += reads
    if result is not None and not earlier[1:] and ev.unrepeatable == unrepeatable:
        pc = None if ev.path_decisions == decisions else ev.pc
        trace = None if ev.side_effects == effects else ev.traces
        fields = _fields_read(objects, before, reads)
        known.append(Summary(result, particulars, pc, ev.steps - steps, fields, trace))
    return result


def _fields_read(
    objects: list[Instance],
    before: dict[Instance, dict[str, Value]],
    reads: Iterable[tuple[Instance, str]],
) -> dict[Path, Hashable]:
    """Those of `reads` that lead from the arguments, with what they held when the call began."""
    paths: dict[Instance, Path] = {owner: (position, ()) for position, owner in enumerate(objects)}
    found: dict[Path, Hashable] = {}
    for owner, name in reads:
        if owner in paths and (value := before.get(owner, owner.fields).get(name)):
            position, names = paths[owner]
            path = position, (*names, name)
            found[path] = _pattern(value, [])
            if type(value) is Instance:
                paths.setdefault(value, path)
    return found


def _reads_alike(ev: Interpreter, summary: Summary, objects: list[Instance]) -> bool:
    for (position, names), pattern in summary.fields.items():
        value: Value | None = objects[position] if position < len(objects) else None
        for name in names:
            if type(value) is not Instance:
                return False
            ev.summaries.note_read(value, name)
            value = value.fields.get(name)
        if value is None or _pattern(value, []) != pattern:
            return False
    return True


def _instead(
    ev: Interpreter,
    summary: Summary,
    function: Function,
    bound: dict[str, Value],
    call: Call,
    result: Value,
) -> Value:
    """The call is not run, so what it would have done to its arguments is not known."""
    ev.path_decisions += summary.pc is not None
    for value in (function, *bound.values()):
        if summary.trace is not None or isinstance(value, Staged):
            containers.lose_track(ev, value, call.node)
    ev.side_effects += summary.trace is not None
    return result


def _pattern(value: Value, particulars: list[object]) -> Hashable:
    if isinstance(value, Staged):
        if value.declared_input or value.stage != RUNTIME or value.limit is not None:
            particulars.append(value)
        particulars.append(value.type)
        followed = bool(value.storage and not value.storage.is_settled)
        return types.outline(value.type), value.stage, followed
    if type(value) is Const:
        return value
    if type(value) is Sym:
        particulars.append(value)
        return Sym
    if type(value) is NoneValue:
        return None
    if type(value) is Seq:
        return value.kind, value.open, *[_pattern(item, particulars) for item in value.items]
    if type(value) is Map:
        return value.open, *[(k, _pattern(item, particulars)) for k, item in value.items.items()]
    if type(value) is Instance:
        particulars += value, value.version
        return value.cls
    particulars.append(value)
    if type(value) is Choice:
        return frozenset([_pattern(arm, []) for _, arm in value.arms])
    if type(value) is Partial:
        given = value.callee, *value.args, *value.kwargs.values()
        return *value.kwargs, *[_pattern(part, particulars) for part in given]
    if type(value) is Function:
        return value.node, *_captured(value, particulars)
    if isinstance(value, (Member, Class)):
        return value
    return value if type(value) is External else type(value).__name__


def _captured(function: Function, particulars: list[object]) -> Iterator[Hashable]:
    """The patterns of what a nested function takes from the one around it."""
    if function.scope.frame:
        for name in syntax.free_names(function.module, function.node):
            value = function.scope.env.get(name)
            if type(value) is Function:
                yield value.node
            elif value is not None and not isinstance(value, (Partial, Seq, Map, Choice)):
                yield _pattern(value, particulars)
            else:
                particulars.append(value)
        yield from (value for value in function.defaults.values() if type(value) is Const)


def _again(ev: Interpreter, result: Value, same: bool, valid: bool) -> Value | None:
    """The result of another such call, if the earlier one tells it."""
    if not valid:
        return None
    if type(result) is NoneValue:
        if not same:  # what the pattern leaves out may have decided that
            return ev.symbols.unknown(result.node)
        return NoneValue(result.module, result.node, ev.pc, result.reason)
    if isinstance(result, Staged):
        if result.storage or result.identity:
            return None
        return _renewed(ev, result, same) if same or result.stage else None
    if type(result) is Seq and result.kind is TUPLE and not result.open:
        items = [_again(ev, item, same, valid) for item in result.items]
        return None if None in items else ev.seq(TUPLE, [item for item in items if item])
    if same and isinstance(result, (Sym, Const, External)):
        return result
    if type(result) is Sym and result.sources & UNTRACKED_INPUT and result.stage:
        return ev.symbols.unknown(result.text)
    return None


def _renewed(ev: Interpreter, value: Staged, same: bool) -> Staged:
    """Another value of the same stage, and of as much of the type as the arguments decide."""
    held = types.without_symbols(value.type) if same else types.outline(value.type)
    return Staged(held, value.stage, value.origin, value.sources | UNTRACKED_INPUT, ev.epoch)


def _vaguely(ev: Interpreter, results: list[Value], call: Call) -> Value:
    """What the results of the earlier calls have in common."""
    first = results[0]
    if type(first) is Seq and first.kind is TUPLE:
        rows = [v.items for v in results if type(v) is Seq and not v.open]
        if len(rows) == len(results) and len({len(row) for row in rows}) == 1:
            columns = zip(*rows, strict=True)
            return ev.seq(TUPLE, [_vaguely(ev, list(column), call) for column in columns])
    if isinstance(first, Staged) and first.stage == RUNTIME:
        if all(_pattern(value, []) == _pattern(first, []) for value in results):
            return _renewed(ev, first, False)
    return ev.symbols.unknown(call.node)
