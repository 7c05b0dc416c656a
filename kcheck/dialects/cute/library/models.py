"""The functions of the DSL's library whose signatures do not tell enough about their results."""

from __future__ import annotations

import ast
from functools import partial

from kcheck.dialects.cute import boundaries, call_sites, numeric
from kcheck.dialects.cute.facts import Effect, LibraryNeed, OnceOnly
from kcheck.dialects.cute.library import operations
from kcheck.dialects.cute.library.registry import models
from kcheck.dialects.cute.state import ROLES, CuteInterpreter
from kcheck.dialects.cute.tensors import TENSOR
from kcheck.engine import types
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function
from kcheck.engine.facts import Need, Use
from kcheck.engine.layouts import ANY_LAYOUT
from kcheck.engine.python import choices
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    TUPLE,
    UNKNOWN,
    Const,
    Range,
    Seq,
    Staged,
    Sym,
    Type,
    Value,
)
from kcheck.logic.atoms import TYPE_TEST, UNTRACKED_INPUT

REDIRECTED = frozenset(("min", "max", "any", "all"))
"""The builtins whose names stand for the DSL's own versions in rewritten code."""
REWRITTEN = "rewritten"


@models("cutlass.const_expr")
def _const_expr(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    if not call.args:
        return None
    value = call.args[0]
    if type(value) is Sym or type(value) is Const:
        return value
    at = call.node_of(value)
    for part in value.items if type(value) is Seq and value.kind is TUPLE else [value]:
        ev.demand(part, at, "const_expr")
    return choices.each(ev, value, at, lambda arm: _as_python(ev, arm, at))


def _as_python(ev: CuteInterpreter, value: Value, node: ast.AST) -> Value:
    if isinstance(value, Staged) and (value.stage == RUNTIME or numeric.is_scalar(value.type.name)):
        return ev.symbols.term("const_expr", (value,), node, None, STATIC, UNTRACKED_INPUT)
    return value


@models("cutlass.range", "cutlass.range_dynamic", "cutlass.range_constexpr")
def _range(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    if name == "cutlass.range_constexpr":
        for bound in call.args:
            if type(bound) is not Const:
                at = call.node_of(bound)
                ev.demand(bound, at, "range_constexpr")
                ev.require_not_none(bound, at, Use.LOOP_BOUND)
    for keyword, value in call.kwargs.items():
        if keyword in ("unroll", "unroll_full"):
            ev.demand(value, call.node_of(value, keyword), LibraryNeed.UNROLL)
    return Range(name, call.args, call.node)


@models("builtins.range")
def _python_range(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    """Only at the head of a rewritten `for` is it not Python's own."""
    for bound in call.args if call.node is not ev.dsl.loop_head else ():
        ev.demand(bound, call.node, Need.RANGE)
    return None


@models("builtins.print")
def _print(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    for argument in call.args if ev.tracing else ():
        for value in (type(argument) is Sym and argument.parts) or [argument]:
            if (
                isinstance(value, Staged)
                and value.stage == RUNTIME
                and numeric.is_scalar(value.type.name)
            ):
                ev.record(
                    OnceOnly(call.node, Effect.PRINT, ev.regions[-1] if ev.regions else None, value)
                )
                return ev.none(call.node)
    return None


@models(*(f"builtins.{REWRITTEN}.{name}" for name in REDIRECTED))
def _redirected(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    """It takes runtime values even when plain code calls it."""
    frame = ev.frame
    rewritten, frame.rewritten = frame.rewritten, True
    result = ev.call(ev.external(f"builtins.{numeric.short(name)}"), call)
    frame.rewritten = rewritten
    return result


@models("cutlass.min", "cutlass.max")
def _extreme(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    if found := choices.by_stage(ev, call, partial(_extreme, ev, name)):
        return found
    values = [choices.summarise(ev, value, call.node) for value in call.args]
    if len(values) > 1 and any(isinstance(value, Staged) for value in values):
        return ev.semantics.operate(numeric.short(name), values, call.node)
    return None


@models("cutlass.select_", "cutlass.and_", "cutlass.or_", "cutlass.not_")
def _logical(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    first = call.get(0)
    return operations.derived(ev, None, [first]) if first and first.stage == RUNTIME else None


@models("ceil_div", "round_up", "assume")
def _rounded(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    ev.dsl.has_divisors |= name.endswith("assume")
    if found := choices.by_stage(ev, call, partial(_rounded, ev, name)):
        return found
    values = [
        choices.summarise(ev, v, call.node)
        for v in call.args[: 1 if name.endswith("assume") else 2]
    ]
    if any(
        isinstance(v, Staged)
        and v.stage == RUNTIME
        and (not v.type.name or numeric.is_scalar(v.type.name))
        for v in values[:1]
    ):
        return operations.derived(ev, numeric.NUMERIC, values)
    numbers = [v.value for v in values if type(v) is Const and type(v.value) is int]
    if name.endswith("ceil_div") and len(numbers) == 2 and numbers[1] > 0:
        return ev.symbols.const(-(-numbers[0] // numbers[1]))
    if values and all(choices.kind_of(value) == "int" for value in values):
        return ev.symbols.term(name, values, call.node, "int")
    return None


@models("cosize")
def _cosize(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    return ev.symbols.term(name, call.values, call.node, "int")


@models("depth", "is_static", "is_congruent", "experimental.iket.is_dynamic_expression")
def _structure(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    value = call.get(0)
    if name.endswith(("is_static", "is_dynamic_expression")) and value:
        if (
            isinstance(value, Staged)
            and value.stage == RUNTIME
            and value.type.name != TENSOR
            and not value.declared_input
        ):
            return ev.symbols.const(name.endswith("expression"))
        return ev.symbols.term(
            name, call.values, call.node, "bool", STATIC, UNTRACKED_INPUT | TYPE_TEST
        )
    kind = "bool" if ".is_" in name else "int"
    is_known = value is not None and types.layout_of(value.type) is not ANY_LAYOUT
    return ev.symbols.term(name, call.values, call.node, kind, STATIC, TYPE_TEST * is_known)


@models("arch.elect_one")
def _elect_one(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    return Staged(Type(name), UNKNOWN, None, 0, ev.epoch)


@models("jit", "kernel", "experimental.jit", "experimental.kernel")
def _wrap(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    """`cute.jit(f)` as a call: `f` is traced, but with no decorator it is not rewritten."""
    function = call.get(0)
    if type(function) is not Function:
        return None
    if function.role:
        return function
    wrapped = Function(function.node, function.scope)
    wrapped.__dict__.update(function.__dict__, role=ROLES[name])
    return wrapped


models(*call_sites.COMPILERS)(boundaries.compile_entry)
