"""The table of models, and how a model reads its arguments."""

from collections.abc import Callable

from kcheck.dialects.triton import shapes
from kcheck.dialects.triton.facts import Refusal
from kcheck.dialects.triton.operators import require_present
from kcheck.dialects.triton.state import TritonInterpreter, refuse
from kcheck.dialects.triton.types import Extent, Shape
from kcheck.dialects.triton.values import Tensor, is_static_number
from kcheck.engine.arguments import Call
from kcheck.engine.facts import Use
from kcheck.engine.python import choices
from kcheck.engine.values import Const, NoneValue, Seq, Sym, Value

Model = Callable[[TritonInterpreter, str, Call], Value | None]
"""Given the function's name in `tl`. No argument is a choice among tensors."""

MODELS: dict[str, Model] = {}


def models(*names: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        MODELS.update(dict.fromkeys(names, model))
        return model

    return register


def operand(ev: TritonInterpreter, name: str, call: Call, position: int, keyword: str) -> Value:
    """An argument that must be a tensor or a number."""
    value = call.get(position, keyword)
    if value is not None and (type(value) is NoneValue or ev.symbols.tested_for_none(value)):
        require_present(ev, value, call.node_of(value), Use.ARGUMENT, f"tl.{name}")
    return ev.symbols.unknown(call.node) if value is None or type(value) is NoneValue else value


def integer(ev: TritonInterpreter, name: str, value: Value, call: Call) -> Extent:
    """An argument, or an item of one, that must be a static integer."""
    if type(value) is Const and type(value.value) is int:
        return value.value
    at = call.node_of(value)
    for cond, arm in ev.arms(value):
        with ev.under(cond):
            ev.demand(arm, at, f"tl.{name}")
            if not arm.stage:
                require_present(ev, arm, at, Use.ARGUMENT, f"tl.{name}")
            if choices.kind_of(arm) == "float" and not (type(arm) is Sym and arm.free):
                refuse(ev, at, Refusal.NOT_AN_INTEGER, name, "an integer", "float")
    return shapes.extent_of(value)


def shape_argument(
    ev: TritonInterpreter, name: str, value: Value | None, call: Call
) -> Shape | None:
    if value and (is_static_number(value) or (type(value) is Tensor and not value.is_opaque)):
        refuse(ev, call.node_of(value), Refusal.NOT_AN_INTEGER, name, "a tuple", "number")
    if type(value) is not Seq:
        return None
    extents = tuple(integer(ev, name, ev.read(item, call.node), call) for item in value.items)
    return None if value.open else shapes.checked(ev, extents, call.node)
