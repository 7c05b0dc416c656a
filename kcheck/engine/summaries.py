"""Answers a call from an earlier one whose arguments had the same stages and types."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

from kcheck.engine.conditions import Cond
from kcheck.engine.symbols import MURKY
from kcheck.engine.values import (
    RUNTIME,
    Choice,
    Const,
    External,
    Function,
    Instance,
    Map,
    Nothing,
    Partial,
    Seq,
    Staged,
    Sym,
    Value,
)

if TYPE_CHECKING:
    from kcheck.engine.evaluator import Evaluator


class Summary(NamedTuple):
    result: Value
    unknowns: list[Value]
    """The arguments whose identity the key leaves out."""
    pc: Cond | None
    """The path that it was run on, if that decided one of its tests."""


class _Unlike(Exception):
    """An argument is followed one by one, so no other call is like this one."""


def key_of(function: Function, bound: dict[str, Value], unknowns: list[Value]) -> Hashable | None:
    """What a call has in common with those that behave alike. Fills in `unknowns`."""
    if function.scope.frame or function.role == "kernel":
        return None
    try:
        return function, *bound, *[_outline(value, unknowns) for value in bound.values()]
    except _Unlike:
        return None


def _outline(value: Value, unknowns: list[Value]) -> Hashable:
    if isinstance(value, Staged):
        if value.storage and not getattr(value.storage, "settled", False):
            raise _Unlike
        if value.tag or value.stage != RUNTIME:
            unknowns.append(value)
        element = value.element if type(value.element) is External else None
        detail = value.detail if type(value.detail) is str else None
        return value.type, value.stage, element, detail, value.limit
    if type(value) is Sym:
        unknowns.append(value)
        return value.stage, value.kind, value.limit
    if type(value) is Nothing:
        return None
    if type(value) is Seq:
        return value.kind, value.open, *[_outline(item, unknowns) for item in value.items]
    if type(value) is Map:
        return value.open, *[(k, _outline(item, unknowns)) for k, item in value.items.items()]
    if type(value) is Choice:
        unknowns.append(value)
        return tuple([_outline(arm, unknowns) for _, arm in value.arms])
    if type(value) is Instance:
        return value, value.version
    if type(value) is Partial or (type(value) is Function and value.scope.frame):
        raise _Unlike
    return value


def recall(ev: Evaluator, key: Hashable, unknowns: list[Value]) -> Value | None:
    for summary in ev.summaries.get(key, ()):
        same = summary.unknowns == unknowns
        if summary.pc is None or (same and ev.logic.implies(ev.pc, summary.pc)):
            if (result := _again(ev, summary.result, same)) is not None:
                return result
    return None


def _again(ev: Evaluator, result: Value, same: bool) -> Value | None:
    """The result of another such call, if the earlier one tells it."""
    if type(result) is Const or type(result) is External:
        return result
    if type(result) is Nothing:
        return Nothing(result.module, result.node, ev.pc, result.reason)
    if isinstance(result, Staged):
        if result.storage or result.tag or not isinstance(result.detail, str | None):
            return None
        return result.but(born=ev.epoch, sources=result.sources | MURKY, element=result.element if type(result.element) is External else None, shape=None)
    if type(result) is Seq and result.kind == "tuple" and not result.open:
        items = [_again(ev, item, same) for item in result.items]
        return None if None in items else ev.seq("tuple", [item for item in items if item])
    if type(result) is Sym and same:
        return result
    if type(result) is Sym and result.sources & MURKY:
        fresh = ev.symbols.unknown(result.text, result.stage)
        fresh.kind, fresh.nullable = result.kind, result.nullable
        return fresh
    return None
