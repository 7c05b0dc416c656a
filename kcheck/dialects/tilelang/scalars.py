"""Operators, casts and Python's own functions, on runtime scalars."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kcheck.device.integers.formulas import OPERATORS
from kcheck.dialects.tilelang import dtypes, operations
from kcheck.dialects.tilelang.facts import Refusal, Refused
from kcheck.dialects.tilelang.misuses import BufferAsValue, IntegerDivision
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.tensors import extents, subscripts, targets
from kcheck.dialects.tilelang.values import Buffer, Expr, is_unknown, number, parts, string
from kcheck.engine.arguments import Call
from kcheck.engine.facts import Need
from kcheck.engine.python import choices, constants, operators, unpacking
from kcheck.engine.values import RUNTIME, Const, Map, Range, Seq, Value

_ELEMENTWISE = {
    *("Add", "Sub", "Mult", "Div", "FloorDiv", "Mod", "USub", "Lt", "LtE", "Gt", "GtE", "cast"),
    *("exp", "exp2", "log", "log2", "sqrt", "rsqrt", "abs", "tanh", "sigmoid", "min", "max"),
}
_MAX_SIZE = 20_000
_NEED_VALUES = {"min", "max", "abs", "divmod", "pow", "any", "all"}


def operate(
    ev: TileInterpreter, name: str, operands: Sequence[Value], node: ast.AST
) -> Value | None:
    if name in ("In", "NotIn"):
        return _membership(ev, name, operands, node)
    if any(isinstance(operand, Buffer) for operand in operands):
        _check_whole_buffers(ev, name, operands, node)
        for operand in operands:
            ev.dsl.recorder.escape(operand, node)
        return None
    if name == "Mult" and any(type(o) is Const and o.value == 0 for o in operands):
        operands = [o for o in operands if type(o) is Const or (isinstance(o, Expr) and o.effects)]
    if name == "Pow":
        ev.demand(next(o for o in operands if o.stage == RUNTIME), node, Need.POWER)
    made = Expr(ev, name, operands, node)
    families = [dtypes.family_of(operand) for operand in operands]
    if name == "Div" and families == [dtypes.INTEGER] * 2:
        ev.record(IntegerDivision(node))
    else:
        made.type = dtypes.result(name, families)
    return made if made.size <= _MAX_SIZE else None


def _check_whole_buffers(
    ev: TileInterpreter, name: str, operands: Sequence[Value], node: ast.AST
) -> None:
    are_numbers = all(isinstance(o, (Buffer, Expr, Const)) and not string(o) for o in operands)
    if name in _ELEMENTWISE and are_numbers and ev.tracing and targets.may_be_cuda(ev):
        for operand in operands:
            if isinstance(operand, Buffer) and subscripts.is_array(operand):
                ev.record_since_entry(BufferAsValue(node, operand))


def _membership(
    ev: TileInterpreter, name: str, operands: Sequence[Value], node: ast.AST
) -> Value | None:
    item, container = operands
    if isinstance(container, (Seq, Map)):
        if not container.items or any(member.stage for member in container.items):
            return None
    elif type(container) is not Range:
        return None
    if isinstance(item, Expr):
        ev.demand(item, node.left if type(node) is ast.Compare else node, Need.MEMBERSHIP)
    return None


def call(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    """A function of the language that computes a scalar."""
    operands, node = call.args, call.node
    if call.open:
        return None
    if name in ("cast", "Cast"):
        value, dtype = call.get(0, "value"), call.get(1, "dtype")
        if name == "Cast":
            value, dtype = call.get(1, "value"), call.get(0, "dtype")
        extents.check_dtype(ev, dtype, node)
        return _cast(ev, value, dtypes.name_of(dtype), node) if value else None
    if dtypes.NAME.fullmatch(name):
        if not operands:
            return None
        return _cast(ev, operands[0], name, node)
    if name in operations.FOLDED and len(operands) == 2:
        return _binary(ev, operations.FOLDED[name], operands, node)
    if name in operations.PURE or name.startswith(operations.PURE_PREFIXES):
        return (
            operate(ev, name, call.values, node)
            if _any_runtime(call.values)
            else _constant(ev, name, call)
        )
    return None


def _any_runtime(values: Sequence[Value]) -> bool:
    return any(part.stage == RUNTIME for value in values for _, part in parts(value))


def _constant(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    if any(map(is_unknown, call.values)):
        return None
    return Expr(ev, name, call.values, call.node)


def _cast(ev: TileInterpreter, value: Value, dtype: str | None, node: ast.AST) -> Value | None:
    def cast(arm: Value) -> Value:
        if is_unknown(arm):
            return ev.symbols.term(("cast", dtype), (arm,), node)
        if arm.stage != RUNTIME and dtype in ("int32", "int"):  # a bind makes it a Python int
            is_float = dtypes.family_of(arm) is dtypes.FLOAT
            return ev.symbols.term(("cast", dtype), (arm,), node, "int") if is_float else arm
        return operate(ev, "cast", [arm], node) or ev.symbols.unknown(node)

    return choices.each(ev, value, node, cast)


def _binary(ev: TileInterpreter, name: str, operands: list[Value], node: ast.AST) -> Value | None:
    if _any_runtime(operands):
        return operate(ev, name, operands, node)
    if name in constants.ARITHMETIC:
        return operators.binary(ev, name, operands[0], operands[1], node)
    left, right = map(number, operands)
    if left is not None and right:
        return ev.symbols.const(OPERATORS[name](left, right))
    return ev.symbols.term(name, [choices.summarise(ev, o, node) for o in operands], node)


def call_builtin(ev: TileInterpreter, dotted: str, call: Call) -> Value | None:
    """No call is rewritten, so Python's functions see the expression objects themselves."""
    name = dotted.removeprefix("builtins.")
    if name == "range" and ev.frame.rewritten and not ev.dsl.release.has("python-iterables"):
        function = ev.frame.function
        loops = (n for n in ast.walk(function.node) if type(n) is ast.For) if function else ()
        if not any(loop.iter is call.node for loop in loops):
            ev.record(Refused(call.node, Refusal.PYTHON_RANGE))
    if name not in _NEED_VALUES or call.open or not call.args:
        return None
    values = call.args
    if len(values) == 1 and name != "abs":
        values = unpacking.listed(ev, values[0], call.node) or []
    if not _any_runtime(values) or (name in ("min", "max") and len(values) < 2):
        return None
    for value in values:
        if not isinstance(value, Expr) or value.op not in ("Eq", "NotEq"):
            ev.demand(value, call.node_of(value), name)
        ev.dsl.recorder.escape(value, call.node)
    return ev.symbols.unknown(call.node)
