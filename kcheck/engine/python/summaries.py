"""Answers a call from an earlier one whose arguments had the same stages and types.

Following every call would run the helpers of a large kernel many times over, mostly to find
the same again. So once a module has had its share of steps, a function is run for each new
pattern of arguments, and for a repeated one only while that is cheap or tells something new.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, NamedTuple

from kcheck.engine import types
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function, Instance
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

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_CHEAP = 8
"""A call of up to this many steps is run again unless its result is known."""
_RUNS_PER_PATTERN = 2
_LONG = 40
"""A call of more steps than this is run once for each pattern."""


class Summary(NamedTuple):
    result: Value
    particulars: list[object]
    """What the pattern leaves out of the arguments."""
    pc: Cond | None
    """The path that it was run on, if that decided one of its tests."""
    steps: int
    trace: int | None
    """If it had effects: the value of `Interpreter.traces` then."""


def run_or_recall(
    ev: Interpreter,
    function: Function,
    bound: dict[str, Value],
    call: Call,
    run: Callable[[], Value | None],
) -> Value | None:
    if (
        not ev.tracing
        or ev.semantics.is_always_run(function)
        or ev.steps + ev.earlier_steps < ev.limits.exact_statements
    ):
        return run()
    particulars: list[object] = [function]
    key = function.node, *bound, *[_pattern(value, particulars) for value in bound.values()]
    earlier = [s for s in ev.summaries.get(key, ()) if s.trace is None or s.trace == ev.traces]
    for summary in earlier:
        same = summary.particulars == particulars and not function.scope.frame
        reads_fields = not same and any(type(value) is Instance for value in particulars)
        if summary.steps > _CHEAP or (summary.trace is None and not reads_fields):
            valid = summary.pc is None or (same and ev.logic.implies(ev.pc, summary.pc))
            if (result := _again(ev, summary.result, same, valid)) is not None:
                return _instead(ev, summary, function, bound, call, result)
    if earlier and earlier[-1].steps > (_CHEAP if len(earlier) >= _RUNS_PER_PATTERN else _LONG):
        return _instead(ev, earlier[-1], function, bound, call, _vaguely(ev, earlier, call))
    steps, effects, pruned = ev.steps, ev.side_effects, ev.path_decisions
    result = run()
    if result is not None and len(earlier) < _RUNS_PER_PATTERN:
        pc = None if ev.path_decisions == pruned else ev.pc
        trace = None if ev.side_effects == effects else ev.traces
        summary = Summary(result, particulars, pc, ev.steps - steps, trace)
        ev.summaries[key] = [*earlier, summary]
    return result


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
        followed = bool(value.storage) and not getattr(value.storage, "settled", False)
        return types.outline(value.type), value.stage, followed
    if type(value) is Const:
        if type(value.value) is not int:
            return value
        particulars.append(value)
        return int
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
        return _pattern(value.callee, [])
    if type(value) is Function:
        return value.node
    return value if type(value) is External else type(value).__name__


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


def _vaguely(ev: Interpreter, earlier: list[Summary], call: Call) -> Value:
    """What the results of the earlier calls have in common."""

    def common(values: list[Value]) -> Value:
        first = values[0]
        if type(first) is Seq and first.kind is TUPLE:
            rows = [v.items for v in values if type(v) is Seq and not v.open]
            if len(rows) == len(values) and len({len(row) for row in rows}) == 1:
                return ev.seq(TUPLE, [common(list(column)) for column in zip(*rows, strict=True)])
        if isinstance(first, Staged) and first.stage == RUNTIME:
            if all(_pattern(value, []) == _pattern(first, []) for value in values):
                return _renewed(ev, first, False)
        return ev.symbols.unknown(call.node)

    return common([summary.result for summary in earlier])
