"""Tells the integer domain what CuTe DSL's scalars are."""

import ast
from collections.abc import Sequence
from functools import cache

from kcheck.device.integers.formulas import CAST, FIRST_LANE, Counter, Variable, Width
from kcheck.device.recorder import Recorder
from kcheck.dialects.cute import numeric
from kcheck.engine.arguments import Call
from kcheck.engine.values import Seq, Staged, Sym, Value

_VARIABLES = {
    f"cutlass.cute.arch.{name}": counter
    for name, counter in {
        "thread_idx": Counter.THREAD,
        "lane_idx": Counter.LANE,
        "warp_idx": Counter.WARP,
        "block_idx": Counter.BLOCK,
        "block_dim": Counter.BLOCK_SIZE,
        "grid_dim": Counter.GRID_SIZE,
    }.items()
}
# Each with the operator that it computes, and the number of its operands.
_FUNCTIONS = {
    "cutlass.cute.ceil_div": ("ceildiv", 2),
    "cutlass.cute.round_up": ("align_up", 2),
    "cutlass.cute.elem_less": ("Lt", 2),
    "cutlass.select_": ("select", 3),
    "cutlass.and_": ("And", 2),
    "cutlass.or_": ("Or", 2),
    "cutlass.not_": ("Not", 1),
    "cutlass.cute.arch.make_warp_uniform": (FIRST_LANE, 1),
    "cutlass.const_expr": (CAST, 1),
}


@cache
def width_of(name: str | None) -> Width | None:
    held = numeric.TYPES.get(name or "")
    if name is None or held is None or held.is_float:
        return None
    return Width(numeric.short(name), held.width, not held.unsigned and held.width > 1)


def computed(
    recorder: Recorder, operator: str, operands: Sequence[Value], result: Staged, node: ast.AST
) -> None:
    recorder.define(result, operator, operands, node, width_of(result.type.name))
    if isinstance(node, ast.IfExp) and operator == "select":
        recorder.guard(operands[0], [[node.body], [node.orelse]], node)
    elif isinstance(node, ast.BoolOp) and operator in ("And", "Or"):
        later = node.values[1:]
        recorder.guard(operands[0], [later, []] if operator == "And" else [[], later], node)


def called(recorder: Recorder, name: str, call: Call, result: Value) -> None:
    if counter := _VARIABLES.get(name):
        for axis, index in enumerate(result.items if type(result) is Seq else [result]):
            recorder.scalars.variables[index] = Variable(counter, axis)
    elif name in _FUNCTIONS and isinstance(result, (Staged, Sym)):
        operator, arity = _FUNCTIONS[name]
        if len(call.args) == arity and Seq not in map(type, call.args):
            recorder.define(result, operator, call.args, call.node, width_of(result.type.name))
    else:
        recorder.use(call.values)
