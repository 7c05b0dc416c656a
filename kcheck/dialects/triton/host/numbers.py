"""The arithmetic by which the host, or a jit function, chooses block sizes and grids."""

from collections.abc import Callable

from kcheck.dialects.triton.state import TritonInterpreter
from kcheck.engine.arguments import Call
from kcheck.engine.python import choices, comparisons, constants
from kcheck.engine.values import STATIC, Choice, Const, Value


def _cdiv(ev: TritonInterpreter, call: Call) -> Value:
    found = constants.computed(ev, lambda x, y: (x + y - 1) // y, call.values)
    return found or ev.symbols.term("cdiv", call.values, call.node, "int", STATIC)


def _next_power_of_two(ev: TritonInterpreter, call: Call) -> Value:
    def of(value: Value) -> Value:
        if type(value) is Const and type(value.value) is int and value.value > 0:
            return ev.symbols.const(1 << (value.value - 1).bit_length())
        made = ev.symbols.term("next_power_of_2", (value,), call.node, "int", STATIC)
        ev.dsl.powers_of_two.add(made)
        return made

    given = call.get(0, "n") or ev.symbols.unknown(call.node)
    return choices.each(ev, given, call.node, of) if type(given) is Choice else of(given)


FUNCTIONS: dict[str, Callable[[TritonInterpreter, Call], Value]] = {
    "triton.cdiv": _cdiv,
    "triton.next_power_of_2": _next_power_of_two,
}


def extremum(ev: TritonInterpreter, name: str, call: Call) -> Value:
    """`min` or `max`. A power of two that is clamped to another number can be that number."""
    values, node, powers = call.args, call.node, ev.dsl.powers_of_two
    if found := constants.computed(ev, min if name == "min" else max, values):
        return found
    numbers = [v for v in values if type(v) is Const and type(v.value) is int and v.value > 0]
    rounded = [value for value in values if value in powers]
    if len(values) == 2 and numbers and rounded and numbers[0].value & numbers[0].value - 1:
        order = "Gt" if name == "min" else "Lt"
        clamped = ev.symbols.truth(
            comparisons.compare(ev, order, rounded[0], numbers[0], node), node
        )
        return ev.merge([(clamped, numbers[0]), (ev.logic.negate(clamped), rounded[0])], node)
    values = [choices.summarise(ev, value, node) for value in values]
    kinds = {choices.kind_of(value) for value in values}
    made = ev.symbols.term(name, values, node, kinds.pop() if len(kinds) == 1 else None)
    if rounded and len(numbers) + len(rounded) == len(values):
        powers.add(made)
    return made
