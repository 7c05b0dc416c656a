"""As much of PyTorch as tells what a launch passes: sizes, strides and data types."""

import ast
import math

from kcheck.dialects.triton.state import HostTensor, Measure, TritonInterpreter
from kcheck.dialects.triton.types import DTYPES
from kcheck.engine.arguments import Call
from kcheck.engine.python import choices
from kcheck.engine.values import STATIC, TUPLE, Const, External, Range, Seq, Sym, Value

_MAKERS = frozenset({"empty", "zeros", "ones", "rand", "randn", "full"})
_CONVERSIONS = {"half": "float16", "bfloat16": "bfloat16", "float": "float32", "long": "int64"}
_VIEWS = frozenset({"contiguous", "detach", "cuda"})
_RESHAPES = frozenset({"view", "reshape", "flatten"})


def _allocate(ev: TritonInterpreter, known: HostTensor, node: ast.AST, like: Value | None) -> Sym:
    made = ev.symbols.input(node, STATIC, "Tensor")
    made.free, made.nullable = False, False
    made.sources = like.sources if like else made.sources
    ev.dsl.tensors[made] = known
    return made


def _sizes(ev: TritonInterpreter, name: str, call: Call) -> list[Value] | None:
    first = call.get(0, "size")
    if type(first) is Seq:
        return None if first.open else [ev.read(item, call.node) for item in first.items]
    are_numbers = len(call.args) > 1 or (first is not None and choices.kind_of(first) == "int")
    return call.args if are_numbers and name != "full" and not call.open else None


def _dtype(call: Call, otherwise: str | None) -> str | None:
    given = call.kwargs.get("dtype")
    if given is None:
        return None if call.open else otherwise
    name = given.name.removeprefix("torch.") if type(given) is External else None
    return name if name in DTYPES else None


def call_function(ev: TritonInterpreter, name: str, call: Call) -> Value | None:
    """`torch.NAME(...)`. Any caller can change the default data type."""
    first = call.get(0, "input")
    if name in _MAKERS:
        default = "float32" if ev.concrete and name != "full" else None
        return _make(ev, name, call, _dtype(call, default))
    if name == "arange" and len(call.args) == 1 and choices.kind_of(call.args[0]) == "int":
        return _make(ev, name, call, _dtype(call, "int64"))
    if name.removesuffix("_like") in _MAKERS and type(first) is Sym:
        known = ev.dsl.tensors.get(first, HostTensor(None, None))
        made = HostTensor(known.sizes, _dtype(call, known.dtype), known.like or first)
        return _allocate(ev, made, call.node, first)
    return None


def _make(ev: TritonInterpreter, name: str, call: Call, dtype: str | None) -> Value:
    like = ev.dsl.shapes.get(call.get(0, "size") or ev.symbols.false)
    return _allocate(ev, HostTensor(_sizes(ev, name, call), dtype, like), call.node, like)


def call_method(ev: TritonInterpreter, tensor: Sym, name: str, call: Call) -> Value | None:
    known, first = ev.dsl.tensors.get(tensor, HostTensor(None, None)), call.get(0, "dim")
    axis = first.value if type(first) is Const and type(first.value) is int else None
    if name == "numel" or (name in ("size", "stride") and first):
        return measure(ev, tensor, name, axis, call.node)
    if name == "size":
        return shape(ev, tensor, call.node)
    if name in _VIEWS and not call.values:
        return tensor
    if name in _CONVERSIONS and not call.values:
        made = HostTensor(known.sizes, _CONVERSIONS[name], known.like or tensor)
        return _allocate(ev, made, call.node, tensor)
    if name.removeprefix("new_") in _MAKERS and name.startswith("new_"):
        return _make(ev, name[4:], call, _dtype(call, known.dtype))
    if name in _RESHAPES:
        dtype = None if name == "view" else known.dtype  # which may also reinterpret
        made = HostTensor(None, dtype, view_of=known.view_of or tensor)
        return _allocate(ev, made, call.node, tensor)
    return None


def shape(ev: TritonInterpreter, tensor: Sym, node: ast.AST) -> Value:
    known = ev.dsl.tensors.get(tensor)
    if known and known.sizes is not None:
        return ev.seq(TUPLE, list(known.sizes))
    made = ev.symbols.term("shape", ((known and known.like) or tensor,), node, "tuple", STATIC)
    ev.dsl.shapes[made] = (known and known.like) or tensor
    return made


def item_of_shape(ev: TritonInterpreter, tensor: Value, index: Value, node: ast.AST) -> Value:
    if type(index) is not Range:
        axis = index.value if type(index) is Const and type(index.value) is int else None
        return measure(ev, tensor, "size", axis, node)
    part = ev.symbols.term("slice", (tensor, index), node, "tuple", STATIC)
    ev.dsl.shapes[part] = part  # its sizes are those of no tensor that is known
    return part


def measure(
    ev: TritonInterpreter, tensor: Value, name: str, axis: int | None, node: ast.AST
) -> Value:
    known = ev.dsl.tensors.get(tensor, HostTensor(None, None))
    if axis is None and name != "numel":
        return ev.symbols.term(node, (tensor,), node, "int", STATIC)
    if (sizes := known.sizes) is not None and (axis is None or -len(sizes) <= axis < len(sizes)):
        start = 0 if axis is None else axis % len(sizes)
        factors = (
            sizes if axis is None else [sizes[start]] if name == "size" else sizes[start + 1 :]
        )
        numbers = [f.value for f in factors if type(f) is Const and type(f.value) is int]
        if len(numbers) == len(factors):
            return ev.symbols.const(math.prod(numbers))
        if len(factors) == 1:
            return factors[0]
    subject = tensor if name == "stride" else known.like or tensor
    made = ev.symbols.term((name, axis), (subject,), node, "int", STATIC)
    ev.dsl.measures[made] = Measure(name, subject, axis)
    return made
