"""The standard functions on numbers, strings and sequences."""

from __future__ import annotations

import ast
import itertools
import math
from typing import TYPE_CHECKING

from kcheck.engine.arguments import Call
from kcheck.engine.facts import UnevenZip, Use
from kcheck.engine.give_ups import Reason
from kcheck.engine.python import (
    choices,
    comparisons,
    constants,
    containers,
    mappings,
    operators,
    sequences,
    unpacking,
)
from kcheck.engine.stdlib.models import models
from kcheck.engine.values import (
    ITERATOR,
    LIST,
    RUNTIME,
    SET,
    STATIC,
    TUPLE,
    UNKNOWN,
    Choice,
    Const,
    Range,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import FALSE, TRUE

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_WHOLE_MATH = {"ceil", "floor", "gcd", "lcm", "isqrt", "trunc"}
_CHEAP_MATH = _WHOLE_MATH | {"log", "log2", "sqrt"}
_MATH_RESULTS = {
    **dict.fromkeys((*_WHOLE_MATH, "comb", "perm", "factorial"), "int"),
    **dict.fromkeys(("modf", "frexp"), "tuple"),
}
_COLLECTED = {
    "tuple": TUPLE,
    "list": LIST,
    "sorted": LIST,
    "set": SET,
    "frozenset": SET,
    "iter": ITERATOR,
    "reversed": ITERATOR,
}
_OPERATORS = {v: k for k, v in (constants.ARITHMETIC | constants.ORDERINGS).items()}


def _items(ev: Interpreter, call: Call) -> list[Value] | None:
    """Those of the first argument, for a function that does not mind their order."""
    return unpacking.without_repeats(ev, call.args[0], call.node) if call.args else None


def _opaque(ev: Interpreter, name: str, call: Call, kind: str | None = None) -> Sym:
    """The result of a pure function that is not worked out."""
    return ev.symbols.term((name, *call.kwargs), call.values, call.node, kind)


@models("int", "float", "bool")
def _convert(ev: Interpreter, name: str, call: Call) -> Value | None:
    if len(call.args) != 1 or call.kwargs:
        return None
    value = call.args[0]
    at = call.node_of(value)
    if name == "bool":
        return ev.symbols.flag(ev.truth(value, at, "bool"), call.node)
    if type(value) is Choice:
        return ev.spread(
            value, call.node, lambda arm: _convert(ev, name, Call(call.node, [arm], {})) or arm
        )
    ev.demand(value, at, name)
    if type(value) is Sym and value.kind == name and not value.stage:
        return value
    found = constants.computed(ev, {"int": int, "float": float}[name], [value])
    if not found and type(value) is Const:  # NaN, which does not equal itself
        return ev.symbols.unknown(call.node, STATIC)
    return found or ev.symbols.term(name, (value,), call.node, name, STATIC)


@models("math.*")
def _math(ev: Interpreter, name: str, call: Call) -> Value | None:
    if name in ("prod", "sumprod"):
        items = _items(ev, call) if name == "prod" and not call.kwargs else None
        found = None if items is None else constants.computed(ev, lambda *n: math.prod(n), items)
        return found or _opaque(ev, name, call)
    for value in call.args:
        ev.demand(value, call.node_of(value), f"math.{name}")
    found = constants.computed(ev, getattr(math, name), call.args) if name in _CHEAP_MATH else None
    kind = _MATH_RESULTS.get(name, "bool" if name.startswith("is") else "float")
    return found or ev.symbols.term((name, *call.kwargs), call.values, call.node, kind, STATIC)


@models("operator.*")
def _operator(ev: Interpreter, name: str, call: Call) -> Value | None:
    kind = _OPERATORS.get(name.strip("_"))
    if kind is None or len(call.args) != 2:
        return None
    apply = comparisons.compare if kind in constants.ORDERINGS else operators.binary
    return apply(ev, kind, call.args[0], call.args[1], call.node)


@models("min", "max", "abs")
def _extreme(ev: Interpreter, name: str, call: Call) -> Value | None:
    values: list[Value] | None = call.args
    if name != "abs" and len(call.args) == 1:
        values = _items(ev, call)
    if not values or call.kwargs:
        return _opaque(ev, name, call)
    if name == "abs":
        if found := constants.computed(ev, abs, values):
            return found
    elif ordered := sequences.in_order(values, reverse=name == "max"):
        return ordered[0]
    if name != "abs" and len(values) > 1 and not ev.frame.rewritten:
        for value in values:
            ev.demand(value, call.node_of(value), name)
    elif mixed := choices.by_stage(ev, call, lambda own: _extreme(ev, name, own)):
        return mixed
    values = [choices.summarise(ev, value, call.node) for value in values]
    if any(isinstance(value, Staged) for value in values):
        return ev.semantics.operate(name, values, call.node)
    kinds = {choices.kind_of(value) for value in values}
    kind = kinds.pop() if len(kinds) == 1 else None
    return ev.symbols.term(
        name, values, call.node, "int" if (name, kind) == ("abs", "bool") else kind
    )


@models("divmod")
def _divmod(ev: Interpreter, name: str, call: Call) -> Value | None:
    if len(call.args) != 2:
        return None
    a, b = call.args
    if ev.semantics.is_number(a) and (ev.semantics.is_number(b) or choices.kind_of(b) == "int"):
        ev.demand(a, call.node_of(a), name)
    return ev.seq(TUPLE, [operators.binary(ev, op, a, b, call.node) for op in ("FloorDiv", "Mod")])


@models("sum")
def _sum(ev: Interpreter, name: str, call: Call) -> Value | None:
    items = _items(ev, call)
    if items is None:
        return _opaque(ev, name, call)
    total = call.get(1, "start") or ev.symbols.const(0)
    for item in items:
        total = operators.binary(ev, "Add", total, item, call.node)
    return total


@models("any", "all")
def _quantify(ev: Interpreter, name: str, call: Call) -> Value | None:
    items = unpacking.unordered(ev, call.args[0], call.node) if call.args else None
    if items is None:
        return _opaque(ev, name, call, "bool")
    if ev.frame.rewritten and (staged := [item for item in items if item.stage == RUNTIME]):
        return ev.semantics.operate("Not", [choices.summarise(ev, staged[0], call.node)], call.node)
    found, join = (FALSE, ev.logic.either) if name == "any" else (TRUE, ev.logic.both)
    for item in items:
        found = ev.symbols.bounded(join(found, ev.truth(item, call.node)), call.node)
    return ev.symbols.flag(
        found, call.node, min(UNKNOWN, max((i.stage for i in items), default=STATIC))
    )


@models("len")
def _length(ev: Interpreter, name: str, call: Call) -> Value | None:
    if len(call.args) != 1:
        return None

    def measure(value: Value) -> Value:
        ev.require_not_none(value, call.node_of(call.args[0]), Use.ARGUMENT, "len")
        if type(value) is Range and (numbers := unpacking.concrete_range(value)) is not None:
            if found := constants.computed(ev, lambda: len(numbers), []):
                return found
        elif (items := unpacking.without_repeats(ev, value, call.node)) is not None:
            return ev.symbols.const(len(items))
        if type(value) is Const and isinstance(value.value, (str, bytes)):
            return ev.symbols.const(len(value.value))
        return ev.symbols.term(name, (value,), call.node, "int", STATIC)

    return ev.spread(call.args[0], call.node, measure)


@models("range", "slice")
def _range(ev: Interpreter, name: str, call: Call) -> Value | None:
    if name == "slice":
        return ev.symbols.term(name, call.args, call.node)
    return Range("builtins.range", call.args, call.node)


@models(*_COLLECTED)
def _collect(ev: Interpreter, name: str, call: Call) -> Value | None:
    kind = _COLLECTED[name]
    if not call.args:
        return ev.seq(kind, [], open=name == "frozenset")

    def collect(value: Value) -> Value:
        unpacking.prepare(ev, value, call.node_of(call.args[0]))
        if name == "set":
            return sequences.as_set(ev, value, call.node)
        items = (unpacking.without_repeats if name == "sorted" else unpacking.listed)(
            ev, value, call.node
        )
        if name == "sorted" and items and len(items) > 1:
            items = _sorted(ev, items, call)
        if items is not None and name != "frozenset":
            return ev.seq(kind, items[::-1] if name == "reversed" else items)
        if type(value) is Sym and name == "tuple":
            return ev.symbols.term(name, (value,), call.node, "tuple")
        return ev.seq(kind, [unpacking.typical(ev, value, call.node)], open=True)

    return ev.spread(call.args[0], call.node, collect)


def _sorted(ev: Interpreter, items: list[Value], call: Call) -> list[Value] | None:
    if "key" in call.kwargs:
        return None
    for item in items:
        ev.demand(item, call.node, "sorted")
    reverse = constants.integer(call.kwargs.get("reverse", ev.symbols.false))
    return None if reverse is None else sequences.in_order(items, bool(reverse))


@models("zip", "enumerate")
def _pair_up(ev: Interpreter, name: str, call: Call) -> Value | None:
    sources = call.args if name == "zip" else call.args[:1]
    for source in sources:
        unpacking.prepare(ev, source, call.node_of(source))
    columns = [unpacking.listed(ev, source, call.node) for source in sources]
    known = [column for column in columns if column is not None]
    if name == "zip" and not call.kwargs:
        _note_uneven(ev, call, columns)
    start = call.get(1, "start") or ev.symbols.const(0)
    if known and len(known) == len(columns):
        if name == "enumerate":
            counts = map(ev.symbols.const, range(len(known[0])))
            known.insert(0, [operators.binary(ev, "Add", start, n, call.node) for n in counts])
        return ev.seq(ITERATOR, [ev.seq(TUPLE, list(row)) for row in zip(*known, strict=False)])
    row = [unpacking.typical(ev, source, call.node) for source in sources]
    if name == "enumerate":
        row.insert(0, ev.symbols.term(call.node, (), "the index", "int", STATIC, UNTRACKED_INPUT))
    return ev.seq(ITERATOR, [ev.seq(TUPLE, row)], open=True)


def _note_uneven(ev: Interpreter, call: Call, columns: list[list[Value] | None]) -> None:
    """Parameters that go side by side. A function that zips its own values knows their lengths."""
    written = call.node.args if isinstance(call.node, ast.Call) else []
    frame = ev.frame
    lengths = [
        (node, len(column))
        for node, column in zip(written, columns, strict=False)
        if column and type(node) is ast.Name and node.id in frame.env and node.id not in frame.sites
    ]
    lengths.sort(key=lambda each: each[1])
    if len(written) == len(columns) and lengths and lengths[0][1] < lengths[-1][1]:
        ev.record(UnevenZip(call.node, lengths[0], lengths[-1]))


@models("itertools.product")
def _product(ev: Interpreter, name: str, call: Call) -> Value | None:
    repeat = constants.integer(call.kwargs.get("repeat")) if call.kwargs else 1
    if repeat is None or not 0 <= repeat <= ev.limits.listed_items:
        return None
    sources = call.args * repeat
    columns = [unpacking.listed(ev, source, call.node) or [] for source in sources]
    if 0 < math.prod(map(len, columns)) <= ev.limits.listed_items:
        return ev.seq(ITERATOR, [ev.seq(TUPLE, list(row)) for row in itertools.product(*columns)])
    if all(columns):
        ev.give_up(Reason.ITEMS, call.node)
    row = [unpacking.typical(ev, source, call.node) for source in sources]
    return ev.seq(ITERATOR, [ev.seq(TUPLE, row)], open=True)


@models("itertools.count", "itertools.cycle")
def _endless(ev: Interpreter, name: str, call: Call) -> Value | None:
    for value in call.args:
        containers.lose_track(ev, value, call.node)
    return ev.seq(ITERATOR, [ev.symbols.unknown(call.node)], open=True)


@models("next")
def _next(ev: Interpreter, name: str, call: Call) -> Value | None:
    source = call.get(0)
    if type(source) is not Seq:
        for value in call.args:
            unpacking.consume(ev, value)
        return None if len(call.args) > 1 else ev.symbols.unknown(call.node)
    sure = containers.changing(ev, source, "next", None, call.node)
    if sure and not source.open and not source.consumed and source.kind is ITERATOR:
        return ev.read(source.items.pop(0), call.node) if source.items else call.get(1)
    containers.forget_length(ev, source)
    return containers.any_item(ev, source, call.node) if len(call.args) == 1 else None


@models("dict")
def _dict(ev: Interpreter, name: str, call: Call) -> Value | None:
    sources = call.args[:1]
    if sources and type(sources[0]) is Seq:
        if (pairs := unpacking.listed(ev, sources[0], call.node)) is not None:
            sources = [mappings.of_pairs(ev, pairs, True)]
    return mappings.merged(ev, [*sources, mappings.keywords(ev, call)], call.node)


@models("str", "repr", "format", "print")
def _text(ev: Interpreter, name: str, call: Call) -> Value | None:
    return ev.symbols.term(name, call.values, call.node, None if name == "print" else "str", STATIC)


@models("round", "pow")
def _number(ev: Interpreter, name: str, call: Call) -> Value | None:
    if name == "pow" and len(call.args) == 2:
        return operators.binary(ev, "Pow", call.args[0], call.args[1], call.node)
    for value in call.args:
        ev.demand(value, call.node_of(value), name)
    if name == "round" and len(call.values) == 1:
        if found := constants.computed(ev, round, call.args):
            return found
    return _opaque(ev, name, call)
