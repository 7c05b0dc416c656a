"""Calls, attributes and methods of the language, as a jit function reaches them."""

import ast
from collections.abc import Callable

from kcheck.api.table import Entry, Missing, Table
from kcheck.dialects.triton import operators
from kcheck.dialects.triton.facts import Refusal
from kcheck.dialects.triton.frontend.assignments import as_assigned
from kcheck.dialects.triton.host import numbers
from kcheck.dialects.triton.library import blocks, dtypes, elementwise, memory
from kcheck.dialects.triton.library.models import MODELS
from kcheck.dialects.triton.state import TritonInterpreter, refuse
from kcheck.dialects.triton.types import DESCRIPTOR, DTYPES, Extent
from kcheck.dialects.triton.values import LANGUAGE, Tensor, type_of
from kcheck.engine.arguments import Call
from kcheck.engine.facts import Misfit, Mismatch
from kcheck.engine.python import choices
from kcheck.engine.values import RUNTIME, STATIC, TUPLE, Choice, Const, NoneValue, Seq, Sym, Value

Lookup = Callable[[str], Entry | None]
_FIELDS = frozenset({"handle", "shape", "numel", "type", "dtype", "T"})
_TENSOR = LANGUAGE + "tensor."


def call_function(ev: TritonInterpreter, dotted: str, call: Call) -> Value | None:
    """A call of something outside the project, in a trace."""
    name = dotted.rpartition(".")[2]
    if dotted.startswith("builtins."):
        return _call_builtin(ev, name, call)
    if dotted in numbers.FUNCTIONS:
        for value in call.args:
            ev.demand(value, call.node_of(value), dotted)
        return numbers.FUNCTIONS[dotted](ev, call)
    if not dotted.startswith(LANGUAGE):
        return None
    if (owner := dotted.removeprefix(LANGUAGE).rpartition(".")[0]) in DTYPES:
        return dtypes.ask(ev, ev.external(LANGUAGE + owner), name, call.node)
    if not call.open and (
        found := ev.dsl.release.ask(_mismatch, (dotted, len(call.args), *call.kwargs))
    ):
        if found.misfit is not Misfit.UNKNOWN_KEYWORD:  # which the check of the API reports
            refuse(ev, call.node, Refusal.ARITY, f"tl.{name}", found)
        return ev.symbols.unknown(call.node)
    name = "libdevice" if ".libdevice." in dotted else dotted.removeprefix(LANGUAGE)
    return _apply(ev, name, call) or ev.symbols.unknown(call.node)


def _mismatch(lookup: Lookup, call: tuple[object, ...]) -> Mismatch | None:
    """What is wrong with a call, given as its callee, its number of arguments and its keywords."""
    dotted, count, *keywords = call
    entry = lookup(str(dotted))
    if entry is None or entry.parameters is None or not isinstance(count, int):
        return None
    kinds = {parameter.kind for parameter in entry.parameters}
    own = [p for p in entry.parameters if p.name[0] != "_" or p.kind == "keyword-only"]
    positional = [p.name for p in own if p.kind.startswith("positional")]
    if "**kwargs" not in kinds and (odd := [str(k) for k in keywords if k not in entry.keywords]):
        return Mismatch(Misfit.UNKNOWN_KEYWORD, (odd[0],))
    if count > len(positional) and "*args" not in kinds:
        return Mismatch(Misfit.SURPLUS, surplus=count - len(positional))
    if twice := [name for name in positional[:count] if name in keywords]:
        return Mismatch(Misfit.REPEATED, (twice[0],))
    required = [p.name for p in own if not p.has_default and p.kind[0] != "*"]
    missing = tuple(name for name in required if name not in (*positional[:count], *keywords))
    return Mismatch(Misfit.MISSING, missing) if missing else None


def _apply(ev: TritonInterpreter, name: str, call: Call) -> Value | None:
    if model := MODELS.get(name):
        return _for_each(ev, call, lambda own: model(ev, name, own))
    return None


def _for_each(
    ev: TritonInterpreter, call: Call, model: Callable[[Call], Value | None]
) -> Value | None:
    """Apply a model to each of the things that the arguments can be, but for static numbers."""
    for value in call.values:
        if type(value) is Choice and not all(
            type(a) in (Const, Sym) and not a.stage for _, a in value.arms
        ):
            break
    else:
        return model(call)

    def for_arm(arm: Value) -> Value:
        args = [arm if given is value else given for given in call.args]
        own = Call(call.node, args, {k: arm if v is value else v for k, v in call.kwargs.items()})
        own.open = call.open
        return _for_each(ev, own, model) or ev.symbols.unknown(call.node)

    return choices.each(ev, value, call.node, for_arm)


def _call_builtin(ev: TritonInterpreter, name: str, call: Call) -> Value | None:
    if name == "print":
        return _apply(ev, "device_print", call)
    if name in ("min", "max") and len(call.args) > 1:
        return _for_each(ev, call, lambda own: _extremum(ev, name, own))
    if (
        name == "len"
        and call.args
        and type(first := call.args[0]) is Tensor
        and not first.is_opaque
    ):
        return refuse(ev, call.node, Refusal.NO_METHOD, "__len__")
    return None


def _extremum(ev: TritonInterpreter, name: str, call: Call) -> Value | None:
    if all(value.stage is STATIC for value in call.args):
        result = numbers.extremum(ev, name, call)
        if ev.dsl.release.has("static-min-max"):
            return result
        return as_assigned(ev, result, call.node, f"`{name}` returns a runtime value")
    if not any(value.stage is RUNTIME for value in call.args):
        return ev.symbols.unknown(call.node)
    result, *others = call.args
    for other in others:
        result = elementwise.extremum(ev, f"{name}imum", result, other, call)
    if type(result) is Tensor and (arguments := operators.static_if_one(ev, *call.args)):
        result.static_if_one = arguments if ev.dsl.release.has("static-min-max") else ()
    return result


def call_method(ev: TritonInterpreter, receiver: Value, name: str, call: Call) -> Value | None:
    if receiver.stage is not RUNTIME:  # `to` is the one method that only a tensor has
        if name != "to" or receiver.stage is STATIC:
            return dtypes.ask(ev, receiver, name, call.node)
        return _apply(ev, name, call.with_first([receiver]))
    held = type_of(receiver)
    if held.name == DESCRIPTOR:
        return memory.call_descriptor(ev, receiver, name, call)
    if name != "to":
        if held.name is None and (held.shape is None or receiver.declared_input):
            return ev.symbols.unknown(call.node)
        if name == "advance" and held.name not in DTYPES:
            return _apply(ev, name, call.with_first([receiver]))
        if not ev.dsl.release.consult(exists, _TENSOR + name):
            return refuse(ev, call.callee_node, Refusal.NO_METHOD, name)
    dotted, count = LANGUAGE + ("cast" if name == "to" else name), len(call.args) + 1
    if not call.open and (found := ev.dsl.release.ask(_mismatch, (dotted, count, *call.kwargs))):
        refusal = Refusal.NO_KEYWORD if found.misfit is Misfit.UNKNOWN_KEYWORD else Refusal.ARITY
        return refuse(ev, call.node, refusal, f".{name}", found)
    return _apply(ev, name, call.with_first([receiver])) or ev.symbols.unknown(call.node)


def exists(table: Table, release: str, dotted: str) -> bool:
    return not isinstance(table.resolve(dotted, release), Missing)


def attribute(ev: TritonInterpreter, owner: Value, name: str, node: ast.AST) -> Value | None:
    if type(owner) is Sym or name in ("dtype", "type"):
        return dtypes.attribute(ev, owner, name, node)
    held = type_of(owner)
    if (
        held.shape is None
        or not operators.is_plain(held)
        or (held.name is None and owner.declared_input)
    ):
        return ev.symbols.unknown(node)
    if name == "shape":
        return ev.seq(TUPLE, [_as_value(ev, extent, node) for extent in held.shape])
    if name == "T":
        return blocks.permuted(ev, owner, [1, 0], node)
    if name not in _FIELDS and not ev.dsl.release.consult(exists, _TENSOR + name):
        return refuse(ev, node, Refusal.NO_METHOD, name)
    return ev.symbols.unknown(node, STATIC)


def _as_value(ev: TritonInterpreter, extent: Extent, node: ast.AST) -> Value:
    if isinstance(extent, int):
        return ev.symbols.const(extent)
    return extent or ev.symbols.unknown(node, STATIC)


def load_item(ev: TritonInterpreter, owner: Value, index: Value, node: ast.AST) -> Value:
    items = index.items if type(index) is Seq else [index]
    adds_axis = any(type(item) is NoneValue for item in items)
    may_be_tuple = type(owner) is not Tensor or owner.is_opaque
    if may_be_tuple and not adds_axis:
        return ev.symbols.unknown(node)
    return blocks.subscript(ev, owner, index, node)
