"""What the arguments of a launch become in the kernel."""

import ast

from kcheck.dialects.triton.facts import Refusal, Unity
from kcheck.dialects.triton.state import TritonInterpreter, block_type, computed, refuse
from kcheck.dialects.triton.types import DTYPES, OF_PYTHON, POINTER, Argument, BlockType
from kcheck.dialects.triton.values import CONSTEXPR, HostObject, dtype_name, type_of, unwrapped
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function, Instance
from kcheck.engine.python import choices, declarations
from kcheck.engine.values import (
    LIST,
    STATIC,
    TUPLE,
    Choice,
    Const,
    External,
    NoneValue,
    Origin,
    Seq,
    Sym,
    Turn,
    Value,
)
from kcheck.semantic import syntax


def is_constexpr(ev: TritonInterpreter, function: Function, parameter: ast.arg) -> bool:
    """The compiler looks for the word in the annotation, or in what that evaluates to."""
    node = parameter.annotation
    if node is None or syntax.last_name(node) == "constexpr":
        return node is not None
    if type(node) is ast.Name:
        return declarations.declaration(ev, node, function.scope).static
    return "constexpr" in ast.unparse(node)


def convert(
    ev: TritonInterpreter,
    kernel: Function,
    bound: dict[str, Value],
    call: Call,
    unspecialised: list[object] | None,
) -> dict[str, Value]:
    converted = {}
    for position, parameter in enumerate(syntax.parameters(kernel.node)):
        name = parameter.arg
        value = bound.get(name) or ev.symbols.unknown(name)
        if is_constexpr(ev, kernel, parameter):
            converted[name] = _static(ev, value, parameter)
        elif name == kernel.outline.vararg:
            converted[name] = ev.symbols.unknown(name)
        else:
            exempt = unspecialised is None or name in unspecialised or position in unspecialised
            converted[name] = _Conversion(ev, kernel, parameter, call, bound, exempt).of(value)
    return converted


def _static(ev: TritonInterpreter, value: Value, node: ast.AST) -> Value:
    """Whatever the host holds is known by the time of the trace."""
    if type(value) is Choice:
        value = choices.each(ev, value, node, lambda arm: _static(ev, arm, node))
    elif type(value) is Seq:
        items = [_static(ev, ev.read(item, node), node) for item in value.items]
        return ev.symbols.unknown(node, STATIC) if value.open else ev.seq(TUPLE, items)
    if isinstance(value, Sym | Choice):
        value.stage = STATIC
    return unwrapped(value)


class _Conversion:
    """Of the argument of one parameter that is not `constexpr`."""

    def __init__(
        self,
        ev: TritonInterpreter,
        kernel: Function,
        parameter: ast.arg,
        call: Call,
        bound: dict[str, Value],
        is_exempt: bool,
    ) -> None:
        self._ev, self._parameter, self._call, self._bound = ev, parameter, call, bound
        declared = declarations.declaration(ev, parameter.annotation, kernel.scope)
        self._dtype = dtype_name(declared.type) or OF_PYTHON.get(declared.kind)
        is_typed = parameter.annotation is not None and not declared.name.startswith("torch.")
        self._is_exempt = is_exempt or is_typed
        self._is_untold = is_typed and not self._dtype
        why = f"`{parameter.arg}` is not annotated `tl.constexpr`"
        self._origin = Origin(kernel.module, parameter, why, Turn.PARAMETER)
        self._argument = Argument(
            parameter.arg, bound[parameter.arg], call.node_of(bound[parameter.arg])
        )

    def of(self, value: Value) -> Value:
        ev, argument = self._ev, self._argument
        if type(value) is Choice:
            return choices.each(ev, value, self._parameter, self.of)
        if type(value) is HostObject and value.maker == CONSTEXPR:
            return unwrapped(value)
        if isinstance(value, NoneValue | Function):
            return value
        is_list = type(value) is Seq and value.kind is LIST
        is_dtype = dtype_name(value) or (
            type(value) is External and value.name.removeprefix("torch.") in DTYPES
        )
        if is_list or is_dtype or (type(value) is Const and type(value.value) is str):
            kind = "list" if is_list else choices.kind_of(value) or "dtype"
            return refuse(ev, argument.node, Refusal.ARGUMENT_TYPE, argument.name, kind)
        if isinstance(value, Seq | Instance | External):
            return ev.symbols.unknown(argument.name)
        evidence = None if self._is_exempt else self._evidence(value)
        if evidence:
            ev.dsl.trace.evidence[argument] = evidence
        if evidence and type(value) is Const:
            ev.dsl.trace.ones[one := Const(1)] = (argument,)
            return one
        made = computed(ev, self._type(value), "argument", (value,), self._parameter, self._origin)
        made.static_if_one = (argument,) if evidence else ()
        made.declared_input = (
            None if type(value) is Const else ev.symbols.symbol(value, argument.name)
        )
        return made

    def _type(self, value: Value) -> BlockType:
        ev = self._ev
        if self._dtype or self._is_untold:
            return block_type(ev, self._dtype, ())
        if known := ev.dsl.tensors.get(value):
            return block_type(ev, POINTER, (), known.dtype, self._argument)
        if type(value) is Const:
            name = type_of(value).name
            return block_type(
                ev, {"uint32": "int64", "float64": "float32"}.get(name or "", name), ()
            )
        kind = choices.kind_of(value)
        if kind in OF_PYTHON and not (kind == "float" and type(value) is Sym and value.free):
            return block_type(ev, OF_PYTHON[kind], ())
        return block_type(ev, None, (), None, None if kind else self._argument)

    def _evidence(self, value: Value) -> Unity | None:
        """What says that an argument can be 1."""
        state = self._ev.dsl
        if type(value) is Const:
            return Unity.CONSTANT if type(value.value) is int and value.value == 1 else None
        if value in state.one_by_default:
            return Unity.DEFAULT
        measure = state.measures.get(value)
        if measure is None or measure.name != "stride":
            return measure and Unity.SIZE
        given = (state.measures.get(other) for other in self._bound.values())
        axes = [m.axis for m in given if m and m[:2] == measure[:2] and m.axis is not None]
        is_last = measure.axis == -1 or sorted(set(axes)) == [
            *range(measure.axis or 0),
            measure.axis,
        ]
        return Unity.LAST_STRIDE if is_last and measure.axis else None
