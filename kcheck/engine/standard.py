"""Python's built-in functions, and the few of its standard library that kernels use."""

from __future__ import annotations

import ast
import builtins
import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from kcheck.engine import choices, containers, objects, operators, unpacking
from kcheck.engine.conditions import FALSE, TRUE, Cond
from kcheck.engine.facts import WrongType
from kcheck.engine.frames import Call
from kcheck.engine.symbols import MURKY, TYPE_TEST
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    Choice,
    Class,
    Const,
    External,
    Function,
    Instance,
    Map,
    Member,
    Nothing,
    Partial,
    Range,
    Seq,
    Staged,
    Super,
    Sym,
    Value,
    stage_of,
)

if TYPE_CHECKING:
    from kcheck.engine.evaluator import Evaluator

Model = Callable[["Evaluator", str, Call], "Value | None"]
_MODELS: dict[str, Model] = {}

_MAX_COMBINATIONS = 16
_WHOLE_MATH = {"ceil", "floor", "gcd", "lcm", "isqrt", "trunc"}
_CHEAP_MATH = _WHOLE_MATH | {"log", "log2", "sqrt"}
_STRING_METHODS = {"startswith", "endswith", "lower", "upper", "strip", "bit_length"}
_OPERATORS = {v: k for k, v in (operators.ARITHMETIC | operators.ORDERINGS).items()}


def _models(*names: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        _MODELS.update({name if "." in name else f"builtins.{name}": model for name in names})
        return model

    return register


def call(ev: Evaluator, dotted: str, call: Call) -> Value | None:
    module, _, name = dotted.rpartition(".")
    model = _MODELS.get(dotted) or _MODELS.get(f"{module}.*")
    if model is None or (call.open and name != "partial"):
        return None
    return model(ev, name, call)


def constant(ev: Evaluator, dotted: str) -> Value | None:
    module, _, name = dotted.partition(".")
    return (
        ev.symbols.const(getattr(math, name))
        if module == "math" and name in ("e", "pi", "inf")
        else None
    )


def _computed(ev: Evaluator, function: Callable[..., Any], values: list[Value]) -> Const | None:
    if all(type(value) is Const for value in values):
        try:
            return ev.symbols.const(function(*(getattr(v, "value", None) for v in values)))
        except (ArithmeticError, TypeError, ValueError):
            pass
    return None


def call_constant_method(ev: Evaluator, owner: Const, name: str, call: Call) -> Value:
    if not hasattr(owner.value, name):
        problem = f"is a Python `{type(owner.value).__name__}`, which has no `{name}`"
        ev.record(
            WrongType(getattr(getattr(call.node, "func", None), "value", call.node), problem),
            since=ev.frame.since,
        )
        return ev.symbols.unknown(call.node)
    if name in _STRING_METHODS:
        if found := _computed(ev, getattr(owner.value, name), call.args):
            return found
    return ev.symbols.term(name, (owner, *call.values), call.node, None, STATIC)


@_models("int", "float", "bool")
def _convert(ev: Evaluator, name: str, call: Call) -> Value | None:
    if len(call.args) != 1:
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
    found = _computed(ev, {"int": int, "float": float}[name], [value])
    return found or ev.symbols.term(name, (value,), call.node, name, STATIC)


@_models("math.*")
def _math(ev: Evaluator, name: str, call: Call) -> Value | None:
    if name in ("prod", "sumprod"):
        return ev.symbols.term(name, call.args, call.node)
    for value in call.args:
        ev.demand(value, call.node_of(value), f"math.{name}")
    found = _computed(ev, getattr(math, name), call.args) if name in _CHEAP_MATH else None
    kind = "int" if name in _WHOLE_MATH else "bool" if name.startswith("is") else "float"
    return found or ev.symbols.term(name, call.args, call.node, kind, STATIC)


@_models("operator.*")
def _operator(ev: Evaluator, name: str, call: Call) -> Value | None:
    kind = _OPERATORS.get(name.strip("_"))
    if kind is None or len(call.args) != 2:
        return None
    apply = operators.compare if kind in operators.ORDERINGS else operators.binary
    return apply(ev, kind, call.args[0], call.args[1], call.node)


@_models("min", "max", "abs")
def _extreme(ev: Evaluator, name: str, call: Call) -> Value | None:
    values: list[Value] | None = call.args
    if name != "abs" and len(call.args) == 1:
        values = unpacking.listed(ev, call.args[0], call.node)
    if not values or call.kwargs:
        return ev.symbols.term(name, call.values, call.node)
    if found := _computed(ev, getattr(builtins, name), values):
        return found
    if name != "abs" and len(values) > 1 and not ev.frame.rewritten:
        for value in values:
            ev.demand(value, call.node_of(value), name)
    elif mixed := choices.by_stage(ev, call, lambda own: _extreme(ev, name, own)):
        return mixed
    values = [choices.summarise(ev, value, call.node) for value in values]
    if any(isinstance(value, Staged) for value in values):
        return ev.operate(name, values, call.node)
    kinds = {choices.kind_of(value) for value in values}
    return ev.symbols.term(name, values, call.node, kinds.pop() if len(kinds) == 1 else None)


@_models("divmod")
def _divmod(ev: Evaluator, name: str, call: Call) -> Value | None:
    if len(call.args) != 2:
        return None
    a, b = call.args
    if ev.is_number(a) and (ev.is_number(b) or choices.kind_of(b) == "int"):
        ev.demand(a, call.node_of(a), name)
    return ev.seq(
        "tuple", [operators.binary(ev, op, a, b, call.node) for op in ("FloorDiv", "Mod")]
    )


@_models("sum")
def _sum(ev: Evaluator, name: str, call: Call) -> Value | None:
    items = unpacking.listed(ev, call.args[0], call.node) if call.args else None
    if items is None:
        return ev.symbols.term(name, call.values, call.node)
    total = call.get(1, "start") or ev.symbols.const(0)
    for item in items:
        total = operators.binary(ev, "Add", total, item, call.node)
    return total


@_models("any", "all")
def _quantify(ev: Evaluator, name: str, call: Call) -> Value | None:
    items = unpacking.listed(ev, call.args[0], call.node) if call.args else None
    if items is None:
        return ev.symbols.term(name, call.args, call.node, "bool")
    if ev.frame.rewritten and (staged := [item for item in items if item.stage == RUNTIME]):
        return ev.operate("Not", [choices.summarise(ev, staged[0], call.node)], call.node)
    found, join = (FALSE, ev.logic.either) if name == "any" else (TRUE, ev.logic.both)
    for item in items:
        found = ev.symbols.bounded(join(found, ev.truth(item, call.node)), call.node)
    return ev.symbols.flag(found, call.node, min(1, max((i.stage for i in items), default=STATIC)))


@_models("len")
def _length(ev: Evaluator, name: str, call: Call) -> Value | None:
    if len(call.args) != 1:
        return None

    def measure(value: Value) -> Value:
        ev.touch(value, call.node_of(call.args[0]), "is passed to `len`")
        if isinstance(value, (Seq, Map)) and not value.open:
            return ev.symbols.const(len(value.items))
        return ev.symbols.term(name, (value,), call.node, "int", STATIC)

    return ev.spread(call.args[0], call.node, measure)


@_models("range", "slice")
def _range(ev: Evaluator, name: str, call: Call) -> Value | None:
    if name == "slice":
        return ev.symbols.term(name, call.args, call.node)
    return Range("builtins.range", call.args, call.node)


@_models("tuple", "list", "set", "frozenset", "iter", "reversed", "sorted")
def _collect(ev: Evaluator, name: str, call: Call) -> Value | None:
    kind = {"sorted": "list", "frozenset": "set", "iter": "iterator", "reversed": "iterator"}.get(
        name, name
    )
    if not call.args:
        return ev.seq(kind, [])

    def collect(value: Value) -> Value:
        unpacking.prepare(ev, value, call.node_of(call.args[0]))
        items = unpacking.listed(ev, value, call.node)
        if name == "sorted" and items and len(items) > 1 and not call.kwargs:
            for item in items:
                ev.demand(item, call.node, name)
        if items is not None and name not in ("sorted", "set", "frozenset"):
            return ev.seq(kind, items[::-1] if name == "reversed" else items)
        if type(value) is Sym and name == "tuple":
            return ev.symbols.term(name, (value,), call.node, "tuple")
        return ev.seq(kind, [unpacking.typical(ev, value, call.node)], open=True)

    return ev.spread(call.args[0], call.node, collect)


@_models("zip", "enumerate")
def _pair_up(ev: Evaluator, name: str, call: Call) -> Value | None:
    sources = call.args if name == "zip" else call.args[:1]
    for source in sources:
        unpacking.prepare(ev, source, call.node_of(source))
    columns = [unpacking.listed(ev, source, call.node) for source in sources]
    known = [column for column in columns if column is not None]
    start = call.get(1, "start") or ev.symbols.const(0)
    if known and len(known) == len(columns):
        if name == "enumerate":
            counts = map(ev.symbols.const, range(len(known[0])))
            known.insert(0, [operators.binary(ev, "Add", start, n, call.node) for n in counts])
        return ev.seq("iterator", [ev.seq("tuple", list(row)) for row in zip(*known, strict=False)])
    row = [unpacking.typical(ev, source, call.node) for source in sources]
    if name == "enumerate":
        row.insert(0, ev.symbols.term(call.node, (), "the index", "int", STATIC, MURKY))
    return ev.seq("iterator", [ev.seq("tuple", row)], open=True)


@_models("itertools.product")
def _product(ev: Evaluator, name: str, call: Call) -> Value | None:
    repeat = getattr(call.kwargs.get("repeat"), "value", None) if call.kwargs else 1
    if type(repeat) is not int or repeat > _MAX_COMBINATIONS:
        return None
    sources = call.args * repeat
    columns = [unpacking.listed(ev, source, call.node) or [] for source in sources]
    if 0 < math.prod(map(len, columns)) <= _MAX_COMBINATIONS:
        return ev.seq(
            "iterator", [ev.seq("tuple", list(row)) for row in itertools.product(*columns)]
        )
    row = [unpacking.typical(ev, source, call.node) for source in sources]
    return ev.seq("iterator", [ev.seq("tuple", row)], open=True)


@_models("itertools.count", "itertools.cycle")
def _endless(ev: Evaluator, name: str, call: Call) -> Value | None:
    for value in call.args:
        containers.lose_track(ev, value, call.node)
    return ev.seq("iterator", [ev.symbols.unknown(call.node)], open=True)


@_models("next")
def _next(ev: Evaluator, name: str, call: Call) -> Value | None:
    source = call.get(0)
    if type(source) is not Seq:
        return ev.symbols.unknown(call.node)
    containers.changing(ev, source, "next", None, call.node)
    source.open = True
    return containers.any_item(ev, source, call.node) if len(call.args) == 1 else None


@_models("dict")
def _dict(ev: Evaluator, name: str, call: Call) -> Value | None:
    base = call.get(0)
    made = Map(dict(base.items) if type(base) is Map else {}, ev.pc, ev.epoch)
    made.open = base is not None and (type(base) is not Map or base.open)
    made.items.update({ev.symbols.const(key): value for key, value in call.kwargs.items()})
    if base and type(base) is not Map:
        containers.lose_track(ev, base, call.node)
    return made


@_models("isinstance")
def _isinstance(ev: Evaluator, name: str, call: Call) -> Value | None:
    if len(call.args) != 2:
        return None
    value, wanted = call.args
    classes = wanted.items if type(wanted) is Seq and not wanted.open else [wanted]
    found = FALSE
    for cond, arm in ev.arms(value):
        for cls in classes:
            found = ev.logic.either(
                found, ev.logic.both(cond, _is_instance(ev, arm, cls, call.node))
            )
    return ev.symbols.flag(found, call.node)


def _is_instance(ev: Evaluator, value: Value, cls: Value, node: ast.AST) -> Cond:
    name = cls.name if type(cls) is External else ""
    builtin = name.removeprefix("builtins.") if name.startswith("builtins.") else None
    known: bool | None = None
    if not isinstance(cls, (Class, External)) or builtin == "object":
        pass
    elif type(value) is Nothing:
        known = False
    elif type(value) is Const or type(value) is Seq or type(value) is Map:
        kind = value.kind if type(value) is Seq else choices.kind_of(value) or "dict"
        if builtin or type(cls) is Class or (type(cls) is External and ev.is_distinct(cls)):
            known = builtin == kind or (builtin, kind) == ("int", "bool")
    elif type(value) is Instance or type(value) is Member:
        if cls in value.cls.mro or name in value.cls.foreign:
            known = True
        elif not value.cls.foreign and not (getattr(value, "seed", None) and type(cls) is Class):
            known = False
    elif isinstance(value, Staged):
        known = ev.is_instance(value, name) if name else None
    if known is not None and not value.tag:
        return TRUE if known else FALSE
    subject = ev.symbols.symbol(value, node)
    holds = ev.symbols.truth(
        ev.symbols.term("isinstance", (subject, cls), node, "bool", STATIC, TYPE_TEST), node
    )
    return ev.logic.without(holds, ev.symbols.is_none(value))


@_models("getattr")
def _getattr(ev: Evaluator, name: str, call: Call) -> Value | None:
    owner, wanted, default = call.get(0), call.get(1), call.get(2)
    if owner is None or type(wanted) is not Const:
        return None

    def look(arm: Value) -> Value:
        if default and (type(arm) is Nothing or _has(ev, arm, wanted.value) is False):
            return default
        if default and not _has(ev, arm, wanted.value):
            subject = ev.symbols.symbol(arm, call.node)
            if type(arm) is Instance:
                return ev.symbols.term((arm, wanted.value), (), call.node, None, 1, MURKY)
            return ev.symbols.attribute(subject, wanted.value, call.node)
        return objects.attribute(ev, arm, wanted.value, call.node)

    return choices.each(ev, owner, call.node, look)


def _has(ev: Evaluator, owner: Value, name: str) -> bool | None:
    if type(owner) is not Instance:
        return None
    if owner.pending:
        objects.construct_unseen(ev, owner)
    if name in objects.fields(owner.cls) and objects.is_record(owner.cls):
        return True
    if name in owner.fields:
        return None if owner.fields[name].lazy else True
    if objects.find(ev, owner.cls.mro, name) is not None:
        return True
    return False if owner.cls.frozen and not owner.seed and not owner.cls.foreign else None


@_models("hasattr", "callable", "issubclass")
def _ask(ev: Evaluator, name: str, call: Call) -> Value | None:
    owner, wanted = call.get(0), call.get(1)
    if name == "hasattr" and owner and type(wanted) is Const:
        if (known := _has(ev, owner, wanted.value)) is not None and not owner.tag:
            return ev.symbols.const(known)
    return ev.symbols.term(name, call.args, call.node, "bool", STATIC, MURKY | TYPE_TEST)


@_models("setattr", "builtins.object.__setattr__")
def _setattr(ev: Evaluator, name: str, call: Call) -> Value | None:
    if len(call.args) != 3:
        return None
    owner, key, value = call.args
    if type(key) is Const and key.value != "__class__":
        objects.store_attribute(ev, owner, str(key.value), value, call.node)
        return ev.none(call.node)
    if type(owner) is Instance:
        owner.fields = {field: ev.symbols.unknown(field) for field in owner.fields}
    return None


@_models("type")
def _type(ev: Evaluator, name: str, call: Call) -> Value | None:
    if len(call.args) != 1:
        return None
    value = call.args[0]
    if type(value) is Instance:
        return value.cls
    if type(value) is Const:
        return ev.external(f"builtins.{type(value.value).__name__}")
    if isinstance(value, Staged) and value.type and not value.tag:
        return ev.external(value.type)
    return ev.symbols.term(name, (value,), call.node, None, STATIC)


@_models("super")
def _super(ev: Evaluator, name: str, call: Call) -> Value | None:
    if len(call.args) == 2 and type(call.args[0]) is Class:
        return Super(call.args[0], call.args[1])
    function = ev.frame.function
    if function and function.owner and function.node.args.args:
        receiver = ev.frame.env.get(function.node.args.args[0].arg)
        if receiver is not None and not receiver.lazy:
            return Super(function.owner, receiver)
    return None


@_models("str", "repr", "format", "print")
def _text(ev: Evaluator, name: str, call: Call) -> Value | None:
    return ev.symbols.term(name, call.args, call.node, "str", STATIC)


@_models("round", "pow")
def _number(ev: Evaluator, name: str, call: Call) -> Value | None:
    if name == "pow" and len(call.args) == 2:
        return operators.binary(ev, "Pow", call.args[0], call.args[1], call.node)
    for value in call.args:
        ev.demand(value, call.node_of(value), name)
    return ev.symbols.term(
        name, call.args, call.node, None, min(1, max(map(stage_of, call.args), default=0))
    )


@_models("functools.partial")
def _partial(ev: Evaluator, name: str, call: Call) -> Value | None:
    if not call.args:
        return None
    if call.open and any(isinstance(a, ast.Starred) for a in getattr(call.node, "args", ())):
        return None
    made = Partial(call.args[0], call.args[1:], call.kwargs)
    made.open = call.open
    return made


@_models("staticmethod")
def _staticmethod(ev: Evaluator, name: str, call: Call) -> Value | None:
    function = call.get(0)
    return Partial(function, [], {}) if type(function) is Function else function


@_models("typing.cast")
def _cast(ev: Evaluator, name: str, call: Call) -> Value | None:
    return call.get(1, "val")


@_models("dataclasses.replace", "copy.copy")
def _replace(ev: Evaluator, name: str, call: Call) -> Value | None:
    original = call.get(0)
    return replaced(ev, original, call) if type(original) is Instance else None


def replaced(ev: Evaluator, original: Instance, call: Call) -> Value:
    if call.open or any("__post_init__" in cls.bindings for cls in original.cls.mro):
        return ev.symbols.unknown(call.node)
    copy = objects.copy_of(ev, original)
    copy.fields.update(call.kwargs)
    return copy


@_models("types.SimpleNamespace")
def _namespace(ev: Evaluator, name: str, call: Call) -> Value | None:
    cls = ev.memo.get(name)
    if cls is None:
        node = ast.ClassDef(name, [], [], [], [])  # type: ignore[call-overload,call-arg,unused-ignore]
        cls = ev.memo[name] = Class(node, ev.frame.scope, {})
        cls.foreign.append("types.SimpleNamespace")
    made = Instance(cls, ev.pc, ev.epoch)
    made.fields = dict(call.kwargs)
    made.sources = MURKY
    return made
