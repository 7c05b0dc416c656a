"""Functions that work element by element, and those that only the compiler runs."""

from kcheck.dialects.triton import operators, shapes
from kcheck.dialects.triton.facts import Refusal
from kcheck.dialects.triton.frontend import control
from kcheck.dialects.triton.frontend.assignments import as_assigned
from kcheck.dialects.triton.frontend.expressions import apply
from kcheck.dialects.triton.library.models import models, operand
from kcheck.dialects.triton.state import TritonInterpreter, block_type, computed, refuse
from kcheck.dialects.triton.types import DTYPES, POINTER, Shape
from kcheck.dialects.triton.values import LANGUAGE, dtype_name, is_static_number, type_of
from kcheck.engine.arguments import Call
from kcheck.engine.python import choices
from kcheck.engine.values import RUNTIME, STATIC, Const, Range, Sym, Value
from kcheck.logic.bdd import TRUE


def _shape(ev: TritonInterpreter, operands: tuple[Value, ...], call: Call) -> Shape | None:
    shape: Shape | None = ()
    for value in operands:
        shape = shapes.broadcast(ev, shape, type_of(value).shape, call.node)
    return shape


@models("cast", "to")
def _cast(ev: TritonInterpreter, name: str, call: Call) -> Value:
    value, wanted = operand(ev, name, call, 0, "input"), operand(ev, name, call, 1, "dtype")
    held, dtype = type_of(value), dtype_name(wanted)
    if call.get(3, "bitcast") is ev.symbols.true and dtype and held.name in DTYPES:
        if DTYPES[dtype].bits != DTYPES[held.name].bits:
            refuse(ev, call.node, Refusal.OPERAND_DTYPES, "bitcast", held.name, dtype)
    argument = held.argument if dtype is None else None
    return computed(
        ev, block_type(ev, dtype, held.shape, None, argument), "cast", (value,), call.node
    )


@models("exp", "exp2", "log", "log2", "sin", "cos", "sqrt", "rsqrt", "erf", "floor", "ceil")
@models("sigmoid")
def _real_function(ev: TritonInterpreter, name: str, call: Call) -> Value:
    value = operand(ev, name, call, 0, "x")
    held = type_of(value)
    if held.name not in (None, "float32", "float64") and (
        value.stage or _is_refused(ev, name, value)
    ):
        return refuse(ev, call.node, Refusal.WRONG_DTYPE, name, held.name, "float32 or float64")
    dtype = held.name if held.name in ("float32", "float64") else None
    return computed(ev, block_type(ev, dtype, held.shape), name, (value,), call.node)


def _is_refused(ev: TritonInterpreter, name: str, number: Value) -> bool:
    """A static integer slips past the check of the data type, and fails in the verifier."""
    is_sure = not (type(number) is Sym and number.free) and name != "sigmoid"
    return is_sure and ev.dsl.release.has("verifies-traces")


@models("abs", "multiple_of", "max_contiguous", "max_constancy")
def _same_type(ev: TritonInterpreter, name: str, call: Call) -> Value:
    value = operand(ev, name, call, 0, "x" if name == "abs" else "input")
    if name != "abs" and value.stage is not RUNTIME:
        return ev.symbols.unknown(call.node)
    return computed(ev, type_of(value), name if name == "abs" else "view", (value,), call.node)


@models("maximum", "minimum")
def _extremum(ev: TritonInterpreter, name: str, call: Call) -> Value:
    return extremum(
        ev, name, operand(ev, name, call, 0, "x"), operand(ev, name, call, 1, "y"), call
    )


def extremum(ev: TritonInterpreter, name: str, a: Value, b: Value, call: Call) -> Value:
    kinds = type_of(a).name, type_of(b).name
    matters = "bfloat16" in kinds or (STATIC in (a.stage, b.stage) and kinds[0] != kinds[1])
    is_weak = not matters or ev.dsl.release.has("weak-extrema")
    dtype = operators.common_dtype(ev, a, b, call.node, is_weak=is_weak)
    if "bfloat16" in kinds and not is_weak:
        dtype = None
    return computed(ev, block_type(ev, dtype, _shape(ev, (a, b), call)), name, (a, b), call.node)


@models("where")
def _where(ev: TritonInterpreter, name: str, call: Call) -> Value:
    test, a, b = (operand(ev, name, call, i, k) for i, k in enumerate(("condition", "x", "y")))
    is_pointer = POINTER in (type_of(a).name, type_of(b).name)
    dtype = POINTER if is_pointer else operators.common_dtype(ev, a, b, call.node)
    held = block_type(ev, dtype, _shape(ev, (test, a, b), call))
    return computed(ev, held, name, (test, a, b), call.node)


@models("clamp", "fma", "fdiv", "div_rn", "sqrt_rn", "umulhi", "libdevice")
def _any_dtype(ev: TritonInterpreter, name: str, call: Call) -> Value:
    operands = tuple(value for value in call.values if value.stage is not STATIC)
    shape = None if call.open else _shape(ev, operands, call)
    return computed(ev, block_type(ev, None, shape), name, operands, call.node)


@models("cdiv")
def _cdiv(ev: TritonInterpreter, name: str, call: Call) -> Value:
    """It is a jit function, so only newer releases let its result be static."""
    x, divisor, node = operand(ev, name, call, 0, "x"), operand(ev, name, call, 1, "div"), call.node
    if x.stage is STATIC and divisor.stage is STATIC and Sym in (type(x), type(divisor)):
        result: Value = ev.symbols.term(name, (x, divisor), node, "int")
    else:
        less = apply(ev, "Sub", divisor, ev.symbols.const(1), node)
        result = apply(ev, "FloorDiv", apply(ev, "Add", x, less, node), divisor, node)
    is_static = result.stage is STATIC or operators.static_if_one(ev, result)
    if is_static and not ev.dsl.release.has("static-results"):
        return as_assigned(ev, result, node, "`tl.cdiv` returns a runtime value")
    return result


@models("range", "static_range")
def _range(ev: TritonInterpreter, name: str, call: Call) -> Value | None:
    first, second, step = call.get(0, "arg1"), call.get(1, "arg2"), call.get(2, "step")
    if first is None or call.open:
        return None
    bounds = [first, second] if second else [ev.symbols.const(0), first]
    return Range(LANGUAGE + name, [*bounds, step] if step else bounds, call.node)


@models("device_print")
def _print(ev: TritonInterpreter, name: str, call: Call) -> Value | None:
    prefix = call.get(0, "prefix")
    if prefix and (prefix.stage is RUNTIME or is_static_number(prefix)):
        refuse(ev, call.node, Refusal.PRINT_PREFIX)
    return ev.symbols.unknown(call.node)


@models("constexpr")
def _constexpr(ev: TritonInterpreter, name: str, call: Call) -> Value | None:
    return call.get(0, "value")


@models("static_assert")
def _static_assert(ev: TritonInterpreter, name: str, call: Call) -> Value | None:
    if call.kwargs or not 1 <= len(call.args) <= 2:
        return None if call.open else refuse(ev, call.node, Refusal.STATIC_ASSERT_FORM)
    test = call.args[0]
    at = call.node_of(test)
    ev.demand(test, at, "tl.static_assert")
    for cond, arm in ev.arms(test) if test.stage is STATIC else ():
        with ev.under(cond):
            if type(arm) is Const and type(arm.value) is not bool:
                refuse(ev, at, Refusal.NOT_AN_INTEGER, name, "a bool", choices.kind_of(arm))
            elif holds := ev.symbols.truth(arm, at):
                if holds != TRUE:
                    ev.assume(holds)
            else:
                control.fail(ev, call.node, Refusal.ASSERTION)
    return ev.symbols.unknown(call.node)
