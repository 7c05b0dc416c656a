"""The host's NumPy and PyTorch arrays, as far as they decide the types of tensors.

An array stays a symbol. What is known of it is kept beside it, in `CuteState.arrays`.
"""

from __future__ import annotations

from dataclasses import replace

from kcheck.dialects.cute.library import operands
from kcheck.dialects.cute.library.registry import methods, models
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine import layouts
from kcheck.engine.arguments import Call
from kcheck.engine.layouts import ANY_LAYOUT, Layout
from kcheck.engine.python import choices
from kcheck.engine.types import Space, Tensor
from kcheck.engine.values import Const, External, Value

NUMPY, TORCH = "numpy.ndarray", "torch.Tensor"
_DTYPES = {
    "bfloat16": "BFloat16",
    "half": "Float16",
    **{f"float{width}": f"Float{width}" for width in (16, 32, 64)},
    **{f"int{width}": f"Int{width}" for width in (8, 16, 32, 64)},
    "uint8": "Uint8",
}
_CONVERSIONS = {"half": "Float16", "bfloat16": "BFloat16", "float": "Float32", "double": "Float64"}


def _element(ev: CuteInterpreter, dtype: Value | None) -> Value | None:
    package, _, name = dtype.name.rpartition(".") if type(dtype) is External else ("", "", "")
    is_known = package in ("numpy", "torch") and name in _DTYPES
    return ev.external(f"cutlass.{_DTYPES[name]}") if is_known else None


def _layout(sizes: list[Value]) -> Layout:
    extents = operands.items(sizes[0]) if len(sizes) == 1 else sizes
    if extents is None and choices.kind_of(sizes[0]) == "int":
        extents = sizes
    return layouts.flat(map(operands.integer, extents)) if extents else ANY_LAYOUT


def _array(ev: CuteInterpreter, held: Tensor, call: Call) -> Value:
    made = ev.symbols.unknown(call.node)
    made.nullable = False
    ev.dsl.arrays[made] = held
    return made


def _space(device: Value | None) -> Space | None:
    is_gpu = type(device) is Const and str(device.value).startswith("cuda")
    return Space.GLOBAL if is_gpu else None


@models(*(f"torch.{name}" for name in ("empty", "zeros", "ones", "rand", "randn")))
def _torch_array(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    if call.open or not call.args:
        return None
    element, space = _element(ev, call.kwargs.get("dtype")), _space(call.kwargs.get("device"))
    return _array(ev, Tensor(TORCH, _layout(call.args), element=element, space=space), call)


@models("numpy.empty", "numpy.zeros", "numpy.ones")
def _numpy_array(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    if call.open or not call.args:
        return None
    element = _element(ev, call.get(1, "dtype"))
    return _array(ev, Tensor(NUMPY, _layout(call.args[:1]), element=element), call)


@models("torch.empty_like", "torch.zeros_like", "torch.ones_like", "torch.randn_like")
def _array_like(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    held = ev.dsl.arrays.get(call.args[0]) if call.args and not call.open else None
    if held and "dtype" in call.kwargs:
        held = replace(held, element=_element(ev, call.kwargs["dtype"]))
    if held and "device" in call.kwargs:
        held = replace(held, space=_space(call.kwargs["device"]))
    return _array(ev, held, call) if held else None


@methods("cuda", "contiguous", "detach", *_CONVERSIONS)
def _converted(ev: CuteInterpreter, array: Value, name: str, call: Call) -> Value | None:
    held = ev.dsl.arrays.get(array)
    if held is None or held.name != TORCH:
        return None
    if name in _CONVERSIONS:
        held = replace(held, element=ev.external(f"cutlass.{_CONVERSIONS[name]}"))
    return _array(ev, replace(held, space=Space.GLOBAL) if name == "cuda" else held, call)


def forget(ev: CuteInterpreter, array: Value, method: str) -> None:
    """A method that ends in an underscore works in place, and some of those change the shape."""
    if method.endswith(("squeeze_", "resize_", "transpose_", "set_")) or method in ("t_", "resize"):
        ev.dsl.arrays.pop(array, None)


def rank_of(array: Tensor) -> Layout:
    """Its layout, without any number."""
    count = layouts.rank(array.layout)
    return layouts.flat([None] * count) if count else ANY_LAYOUT
