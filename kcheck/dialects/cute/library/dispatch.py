"""What the functions and methods of the DSL's library return."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from kcheck.api.table import Entry, Parameter
from kcheck.dialects.cute import boundaries, call_sites, numeric, tensors
from kcheck.dialects.cute.facts import Effect, OnceOnly
from kcheck.dialects.cute.library import (
    algorithms,
    arrays,
    atoms,
    elements,
    hosting,
    instructions,
    memory,
    models,
    operations,
    queries,
    signatures,
    views,
)
from kcheck.dialects.cute.library.registry import (
    ATOM_MODELS,
    CHECKS,
    METHODS,
    MODELS,
    for_each_case,
)
from kcheck.dialects.cute.regions import uncarried
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.dialects.cute.tensors import POINTER, TENSOR, VECTOR
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Instance
from kcheck.engine.facts import TypeFault, Use, WrongType
from kcheck.engine.layouts import ANY_LAYOUT
from kcheck.engine.python import containers
from kcheck.engine.state import Phase
from kcheck.engine.types import Tensor
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    TUPLE,
    UNKNOWN,
    UNTYPED,
    Choice,
    Const,
    External,
    NoneValue,
    Origin,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.atoms import UNTRACKED_INPUT

MODELLED_IN = (algorithms, arrays, atoms, elements, memory, models, queries, views)
"""Importing these fills the registry."""

# Their functions emit an instruction whatever their arguments are.
_DEVICE_MODULES = (
    "cutlass.cute.arch.",
    "cutlass.experimental.primitives.",
    "cutlass._mlir.dialects.",
)
_DEVICE_TYPES = {TENSOR, VECTOR, POINTER, "cutlass.Vector", "cutlass.Pointer"}
_PYTHON_TYPES = {f"builtins.{kind}": kind for kind in ("int", "bool", "float", "str")}
_ACROSS_A_WARP = ("cutlass.cute.arch.shuffle_sync", "cutlass.cute.arch.warp_reduction_")
_STEPPING_METHODS = {"advance", "advance_to_next_work"}
# The positions and keywords of operands that become attributes of an instruction or a type.
_STATIC_ARGUMENTS = {
    f"cutlass.cute.{name}": positions
    for positions, names in {
        (0,): "arch.cp_async_wait_group arch.cp_async_bulk_wait_group nvgpu.warpgroup.wait_group "
        "arch.setmaxregister_increase arch.setmaxregister_decrease full",
        (1,): "arch.alloc_smem",
        (0, 1, 2): "make_swizzle",
    }.items()
    for name in names.split()
}
_Slots = tuple[int | str, ...]
"""Some arguments of a call, by position or keyword."""
_STATIC_KEYWORDS = {"threads_in_group", "fastmath", "num_bits_per_copy", "mode"}


def call_library(ev: CuteInterpreter, callee: Value, call: Call) -> Value | None:
    if type(callee) is Sym:
        if callee.kind == "dtype":
            return _cast(ev, None, call)
        for listener in ev.listeners:
            listener.unknown_called(callee, call)
        return None
    if type(callee) is not External:
        is_launcher = isinstance(callee, Staged) and callee.type.name == boundaries.LAUNCHER
        return call_method(ev, callee, "launch", call) if is_launcher else None
    name = callee.name
    if name in numeric.TYPES:
        return _cast(ev, name, call)
    model = MODELS.get(name)
    if not name.startswith("cutlass."):
        if ev.phase is Phase.PLAIN and name.startswith("torch."):
            ev.phase = Phase.HOST
        for listener in ev.listeners:
            listener.unknown_called(callee, call)
        return model(ev, name, call) if model else None
    signatures.check_callee(ev, callee, name, call)
    ev.dsl.has_compiled |= name in call_sites.COMPILERS
    ev.dsl.has_own_context |= name.endswith(".ir.Context")
    found = _apply(ev, name, ev.dsl.release.entry(name), None, call)
    for listener in ev.listeners:
        listener.library_called(name, None, call, found)
    return found


def _apply(
    ev: CuteInterpreter, name: str, entry: Entry | None, receiver: Value | None, call: Call
) -> Value:
    """A function, or a method of `receiver`, by its canonical name."""
    fits = signatures.check_call(ev, name, call, receiver) and not call.open
    if fits and ev.tracing and (check := CHECKS.get(name)):
        for_each_case(ev, call, partial(check, ev, name))
    found = None
    if model := MODELS.get(name):
        found = model(ev, name, call) if fits else None
    elif fits and numeric.short(name) in elements.FLOAT_MATH and ev.dsl.is_math(name):
        found = elements.math(ev, name, call)
    if entry and (found is None or name in signatures.DUE):
        if ev.regions or name in _STATIC_ARGUMENTS or call.kwargs:
            _check_arguments(ev, entry, call)
    if found is None:
        found = _by_signature(
            ev, name, entry, receiver if type(receiver) is not Instance else None, call
        )
        if fits and entry and isinstance(found, Staged):
            _describe_atom(ev, entry, call, found)
    return found


def _describe_atom(ev: CuteInterpreter, entry: Entry, call: Call, made: Staged) -> None:
    atom = None
    if model := ATOM_MODELS.get(entry.name):
        atom = model(ev, entry.name, call)
    elif entry.kind == "class" and entry.derives_from(instructions.BASE):
        atom = instructions.instruction(ev, entry.name, call)
    if atom:
        place = Origin(ev.frame.module, call.node, "")
        made.type = replace(atom, name=made.type.name, made_at=place)


def _cast(ev: CuteInterpreter, name: str | None, call: Call) -> Value:
    value = call.args[0] if call.args else ev.symbols.unknown()
    if type(value) is Choice:
        return ev.spread(value, call.node, lambda arm: _cast(ev, name, Call(call.node, [arm], {})))
    if type(value) is NoneValue or ev.symbols.tested_for_none(value):
        ev.require_not_none(value, call.node_of(value), Use.CONVERSION)
    elif (type(value) is Const and type(value.value) is str) or (
        tensors.is_tensor(value) and not value.declared_input
    ):
        fault = TypeFault.STRING_CONVERTED if type(value) is Const else TypeFault.TENSOR_CONVERTED
        ev.record_since_entry(WrongType(call.node_of(value), fault))
    made = operations.derived(ev, name or numeric.NUMERIC, [value])
    if name and type(value) is Const and value.value in range(128):  # what every type holds exactly
        made.constant = ev.symbols.const(bool(value.value)) if name == numeric.BOOLEAN else value
    for listener in ev.listeners:
        listener.computed("cast", [value], made, call.node)
    return made


def _by_signature(
    ev: CuteInterpreter, name: str, entry: Entry | None, receiver: Value | None, call: Call
) -> Value:
    """The result of a call that has no model, from what the library declares."""
    values = [receiver, *call.values] if receiver else call.values
    for value in values:
        if not isinstance(value, (Staged, Sym, Const, Seq)):
            containers.lose_track(ev, value, call.node)
    on_device = name.startswith(_DEVICE_MODULES) and (entry is None or entry.kind == "function")
    returns = entry and (entry.name if entry.kind == "class" else entry.returns)
    if isinstance(returns, tuple):
        return ev.seq(
            TUPLE,
            [
                typed(ev, part, on_device, name, values, call.node, place)
                for place, part in enumerate(returns)
            ],
        )
    if returns is None and (entry is None or entry.kind == "function"):
        scalars = [
            v
            for v in values
            if isinstance(v, Staged)
            and v.stage == RUNTIME
            and (
                v.type.name is None
                or v.type.name == VECTOR
                or v.type.name == numeric.FLOAT
                or numeric.is_scalar(v.type.name)
            )
        ]
        if scalars and scalars[0].type.name == VECTOR and ev.dsl.is_math(name):
            return elements.vector(ev, scalars[0], None, ANY_LAYOUT, call.node)
        if scalars and (on_device or ev.dsl.is_math(name)):
            given, is_test = scalars[0].type.name, numeric.short(name).startswith("is")
            keeps_type = ev.dsl.is_math(name) and len(call.args) == 1 and not is_test
            keeps_type &= given in (numeric.FLOAT32, numeric.FLOAT)
            keeps_type |= name.startswith(_ACROSS_A_WARP) and given == numeric.FLOAT32
            return operations.derived(ev, given if keeps_type else None, list(scalars))
        if (
            entry
            and name.startswith("cutlass.cute.arch.")
            and any(v.stage == RUNTIME or type(v) is External for v in values)
        ):
            return ev.runtime(UNTYPED, call.node, "known only at run time")
    return typed(ev, returns, on_device, name, values, call.node)


def _check_arguments(ev: CuteInterpreter, entry: Entry, call: Call) -> None:
    """Some must be static; and one that a plain `if` tests for None is meant to be something."""
    name, ask = numeric.short(entry.name), ev.dsl.release.ask
    given: dict[int | str, Value] = dict([*enumerate(call.args), *call.kwargs.items()])
    if varying := tuple(slot for slot, value in given.items() if value.stage):
        for value in (given[slot] for slot in ask(_static_among, (entry.name, varying))):
            for part in value.items if type(value) is Seq else [value]:
                ev.demand(part, call.node_of(value), name)
    if any(region.holds is not None for region in ev.regions):
        nullable = tuple(slot for slot, value in given.items() if _may_be_none(ev, value))
        for slot in ask(_required_among, (entry.name, nullable)) if nullable else ():
            value = given[slot]
            ev.require_not_none_in_dead_arm(value, call.node_of(value), Use.ARGUMENT, name)


def _may_be_none(ev: CuteInterpreter, value: Value) -> bool:
    return value.lazy or type(value) is NoneValue or bool(ev.symbols.tested_for_none(value))


def _filled(entry: Entry | None, slots: _Slots) -> Iterator[tuple[int | str, int, Parameter]]:
    """Each of the arguments that fills a parameter, with that parameter and its position."""
    for position, parameter in enumerate((entry and entry.parameters) or ()):
        if position in slots and parameter.kind in ("positional", "positional-only"):
            yield position, position, parameter
        elif parameter.name in slots:
            yield parameter.name, position, parameter


def _static_among(lookup: Callable[[str], Entry | None], call: tuple[str, _Slots]) -> _Slots:
    name, slots = call
    static = _STATIC_ARGUMENTS.get(name, ())
    return tuple(
        slot
        for slot, position, parameter in _filled(lookup(name), slots)
        if position in static or parameter.name in _STATIC_KEYWORDS
    )


def _required_among(lookup: Callable[[str], Entry | None], call: tuple[str, _Slots]) -> _Slots:
    name, slots = call
    return tuple(slot for slot, _, each in _filled(lookup(name), slots) if not each.has_default)


def typed(
    ev: CuteInterpreter,
    returns: str | None,
    on_device: bool,
    name: str,
    values: list[Value],
    node: ast.AST,
    place: int = 0,
) -> Value:
    """A value of the class that the library says it gives, perhaps at a `place` in a tuple."""
    entry = ev.dsl.release.entry(returns) if returns else None
    if entry is None or entry.has("enum"):
        kind = _PYTHON_TYPES.get(returns or "")
        sources = 0 if values else UNTRACKED_INPUT
        return ev.symbols.term(
            (name, place), values, node, kind if kind in ("bool", "str") else None, UNKNOWN, sources
        )
    if entry.name in _DEVICE_TYPES:
        return tensors.fresh(ev, tensors.of_class(entry.name), node, values)
    if entry.has("numeric"):
        type = entry.name if numeric.is_dtype(entry.name) else numeric.NUMERIC
        if on_device:
            made = ev.runtime(numeric.scalar(type), node, "known only at run time")
            for listener in ev.listeners:
                listener.computed(name, values, made, node)
            return made
        made = operations.derived(ev, type, [v for v in values if v.type.name != TENSOR])
        made.stage = max(made.stage, UNKNOWN)
        return made
    made = Staged(tensors.of_class(entry.name), UNKNOWN, None, UNTRACKED_INPUT, ev.epoch)
    if (described := ev.dsl.release.glance(entry.name)) and described.has("protocol"):
        made.identity = object()
    return made


def call_method(ev: CuteInterpreter, receiver: Value, name: str, call: Call) -> Value | None:
    found = _method(ev, receiver, name, call)
    if found is not None:
        for listener in ev.listeners:
            listener.library_called(name, receiver, call, found)
    return found


def _method(ev: CuteInterpreter, receiver: Value, name: str, call: Call) -> Value | None:
    if isinstance(receiver, Staged):
        if receiver.type.name == boundaries.LAUNCHER:
            if name == "launch":
                hosting.check_dimensions(ev, call)
            return boundaries.launcher_method(ev, receiver, name, call)
        if name in ("to", "bitcast", "ir_value") and receiver.type.name != VECTOR:
            target = call.get(0, "dtype")
            scalar = numeric.is_scalar(receiver.type.name)
            if scalar and type(target) is External and numeric.is_dtype(target.name):
                return _cast(ev, target.name, Call(call.node, [receiver], {}))
            if scalar or receiver.type.name in (None, numeric.FLOAT):
                is_float = type(target) is External and "Float" in target.name
                return operations.derived(ev, numeric.FLOAT if is_float else None, [receiver])
        if name in ("bit_length", "bit_count", "is_integer") and numeric.is_scalar(
            receiver.type.name
        ):
            ev.demand(receiver, call.receiver_node, name)
        if name in _STEPPING_METHODS and receiver.identity is not None and ev.regions:
            loops = [
                r
                for r in uncarried.left_behind(ev, receiver.identity, receiver.created_at)
                if r.is_loop
            ]
            if loops:
                ev.record(OnceOnly(call.node, Effect.STATE, loops[0]))
        if name == "clone" and receiver.type.name and receiver.type.name not in _DEVICE_TYPES:
            return receiver.but(created_at=ev.epoch, identity=object(), declared_input=None)
    if (method := METHODS.get(name)) and not call.open:
        if (found := method(ev, receiver, name, call)) is not None:
            signatures.check_method(ev, receiver, name, call)
            return found
    if type(receiver) is Sym:
        arrays.forget(ev, receiver, name)
    elif name == "element_type" and isinstance(receiver.type, Tensor):
        return call_library(ev, tensors.element_of(ev, receiver), call)
    entry = member(ev, receiver, name)
    if entry is None or ev.dsl.release.is_a_range:
        signatures.check_attribute(ev, receiver, name, call.callee_node)
    if entry is None or entry.kind != "function":
        return None
    return _apply(ev, entry.name, entry, receiver, call)


def member(ev: CuteInterpreter, owner: Value, name: str) -> Entry | None:
    classes = owner.cls.foreign if type(owner) is Instance else [owner.type.name]
    for cls in classes:
        if cls and (entry := ev.dsl.release.entry(f"{cls}.{name}")):
            return entry
    return None


def attribute(ev: CuteInterpreter, owner: Value, name: str, node: ast.AST) -> Value | None:
    if type(owner) is Sym:
        if name not in ("element_type", "width") or (name == "width" and owner.kind != "dtype"):
            return None
        found = ev.symbols.attribute(owner, name, node)
        found.stage, found.kind, found.nullable = (
            STATIC,
            "int" if name == "width" else "dtype",
            False,
        )
        return found
    if isinstance(owner, Staged):
        if name == "launch" and owner.type.name == boundaries.LAUNCHER:
            return owner
        if (
            name == "dtype"
            and owner.type.name
            and numeric.is_dtype(owner.type.name)
            and not owner.declared_input
        ):
            return ev.external(owner.type.name)
        if (known := queries.attribute(ev, owner, name, node)) is not None:
            signatures.check_attribute(ev, owner, name, node)
            return known
    if type(owner) is Seq and (owner, name) in ev.dsl.properties:
        return ev.dsl.properties[owner, name]
    entry = member(ev, owner, name)
    if entry is None or ev.dsl.release.is_a_range:
        signatures.check_attribute(ev, owner, name, node)
    if (
        entry
        and entry.kind == "property"
        and isinstance(entry.returns, str)
        and ev.dsl.release.entry(entry.returns)
    ):
        read = ev.dsl.properties
        if (owner, name) not in read:
            made = read[owner, name] = typed(ev, entry.returns, False, entry.name, [owner], node)
            if isinstance(made, Staged):
                made.created_at = owner.created_at if isinstance(owner, (Staged, Instance)) else 0
        return read[owner, name]
    return None
