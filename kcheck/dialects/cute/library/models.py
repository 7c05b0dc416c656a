"""The functions of the DSL's library whose signatures do not tell enough about their results."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from kcheck.dialects.cute import boundaries, call_sites, numeric, tensors
from kcheck.dialects.cute.facts import Effect, LibraryNeed, OnceOnly
from kcheck.dialects.cute.library import operations
from kcheck.dialects.cute.state import ROLES, CuteInterpreter
from kcheck.dialects.cute.tensors import POINTER, TENSOR
from kcheck.engine import types
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function
from kcheck.engine.facts import Need, Use
from kcheck.engine.python import choices
from kcheck.engine.state import Phase
from kcheck.engine.types import Atom, Contents
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    TUPLE,
    UNKNOWN,
    UNTYPED,
    Choice,
    Const,
    Range,
    Seq,
    Staged,
    Sym,
    Type,
    Value,
)
from kcheck.logic.atoms import TYPE_TEST, UNTRACKED_INPUT

Model = Callable[[CuteInterpreter, str, Call], "Value | None"]
MODELS: dict[str, Model] = {}

REDIRECTED = frozenset(("min", "max", "any", "all"))
"""The builtins whose names stand for the DSL's own versions in rewritten code."""
REWRITTEN = "rewritten"
_VIEWS = (
    "coalesce composition domain_offset filter filter_zeros flat_divide flatten group_modes "
    "local_partition local_tile logical_divide select slice_ tiled_divide zipped_divide"
)
_FAKES = ("runtime.make_fake_compact_tensor", "runtime.make_fake_tensor")


def _models(*names: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        for name in names:
            MODELS[
                name if name.startswith(("cutlass.", "builtins.")) else f"cutlass.cute.{name}"
            ] = model
        return model

    return register


@_models("cutlass.const_expr")
def _const_expr(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    if not call.args:
        return None
    value = call.args[0]
    if type(value) is Sym or type(value) is Const:
        return value
    at = call.node_of(value)
    for part in value.items if type(value) is Seq and value.kind is TUPLE else [value]:
        ev.demand(part, at, "const_expr")
    return choices.each(ev, value, at, lambda arm: _as_python(ev, arm, at))


def _as_python(ev: CuteInterpreter, value: Value, node: ast.AST) -> Value:
    if isinstance(value, Staged) and (value.stage == RUNTIME or numeric.is_scalar(value.type.name)):
        return ev.symbols.term("const_expr", (value,), node, None, STATIC, UNTRACKED_INPUT)
    return value


@_models("cutlass.range", "cutlass.range_dynamic", "cutlass.range_constexpr")
def _range(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    if name == "cutlass.range_constexpr":
        for bound in call.args:
            if type(bound) is not Const:
                at = call.node_of(bound)
                ev.demand(bound, at, "range_constexpr")
                ev.require_not_none(bound, at, Use.LOOP_BOUND)
    for keyword, value in call.kwargs.items():
        if keyword in ("unroll", "unroll_full"):
            ev.demand(value, call.node_of(value, keyword), LibraryNeed.UNROLL)
    return Range(name, call.args, call.node)


@_models("builtins.range")
def _python_range(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    """Only at the head of a rewritten `for` is it not Python's own."""
    for bound in call.args if call.node is not ev.dsl.loop_head else ():
        ev.demand(bound, call.node, Need.RANGE)
    return None


@_models("builtins.print")
def _print(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    for argument in call.args if ev.tracing else ():
        for value in (type(argument) is Sym and argument.parts) or [argument]:
            if (
                isinstance(value, Staged)
                and value.stage == RUNTIME
                and numeric.is_scalar(value.type.name)
            ):
                ev.record(
                    OnceOnly(call.node, Effect.PRINT, ev.regions[-1] if ev.regions else None, value)
                )
                return ev.none(call.node)
    return None


@_models(*(f"builtins.{REWRITTEN}.{name}" for name in REDIRECTED))
def _redirected(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    """It takes runtime values even when plain code calls it."""
    frame = ev.frame
    rewritten, frame.rewritten = frame.rewritten, True
    result = ev.call(ev.external(f"builtins.{numeric.short(name)}"), call)
    frame.rewritten = rewritten
    return result


@_models("cutlass.min", "cutlass.max")
def _extreme(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    if found := choices.by_stage(ev, call, partial(_extreme, ev, name)):
        return found
    values = [choices.summarise(ev, value, call.node) for value in call.args]
    if len(values) > 1 and any(isinstance(value, Staged) for value in values):
        return ev.semantics.operate(numeric.short(name), values, call.node)
    return None


@_models("cutlass.select_", "cutlass.and_", "cutlass.or_", "cutlass.not_", "where")
def _logical(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    first = call.get(0)
    return operations.derived(ev, None, [first]) if first and first.stage == RUNTIME else None


@_models("ceil_div", "round_up", "assume")
def _rounded(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    if found := choices.by_stage(ev, call, partial(_rounded, ev, name)):
        return found
    values = [
        choices.summarise(ev, v, call.node)
        for v in call.args[: 1 if name.endswith("assume") else 2]
    ]
    if any(
        isinstance(v, Staged)
        and v.stage == RUNTIME
        and (not v.type.name or numeric.is_scalar(v.type.name))
        for v in values[:1]
    ):
        return operations.derived(ev, numeric.NUMERIC, values)
    numbers = [v.value for v in values if type(v) is Const and type(v.value) is int]
    if name.endswith("ceil_div") and len(numbers) == 2 and numbers[1] > 0:
        return ev.symbols.const(-(-numbers[0] // numbers[1]))
    if values and all(choices.kind_of(value) == "int" for value in values):
        return ev.symbols.term(name, values, call.node, "int")
    return None


@_models("size", "cosize")
def _size(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    if name.endswith(".size") and call.args:
        return tensors.size(ev, call)
    return ev.symbols.term(name, call.values, call.node, "int")


@_models("rank", "depth", "is_static", "is_congruent", "experimental.iket.is_dynamic_expression")
def _structure(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    value = call.get(0)
    if name.endswith(("is_static", "is_dynamic_expression")) and value:
        if (
            isinstance(value, Staged)
            and value.stage == RUNTIME
            and value.type.name != TENSOR
            and not value.declared_input
        ):
            return ev.symbols.const(name.endswith("expression"))
        return ev.symbols.term(
            name, call.values, call.node, "bool", STATIC, UNTRACKED_INPUT | TYPE_TEST
        )
    return ev.symbols.term(
        name, call.values, call.node, "bool" if ".is_" in name else "int", STATIC
    )


@_models("make_layout", "make_ordered_layout", "make_identity_layout")
def _layout(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    return tensors.layout(ev, tensors.shape_of(call.get(0, "shape")), call.values)


@_models("make_identity_tensor")
def _identity(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    made = tensors.tensor(ev, call.node, call.values)
    tensors.refine(
        made, layout=tensors.shape_of(call.get(0, "shape")), contents=Contents.COORDINATES
    )
    return made


@_models(*_VIEWS.split(), "recast_tensor", "make_tensor", "recast_ptr")
def _view(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    base = call.get(1 if name.endswith("domain_offset") else 0)
    if type(base) is Choice and call.args:
        position = call.args.index(base)

        def with_arm(arm: Value) -> Value | None:
            args = [*call.args[:position], arm, *call.args[position + 1 :]]
            narrowed = Call(call.node, args, call.kwargs)
            return _view(ev, name, narrowed) or ev.symbols.term(
                name, narrowed.values, call.node, None, UNKNOWN
            )

        return ev.spread(base, call.node, with_arm)
    if not isinstance(base, Staged) or base.type.name not in (TENSOR, POINTER):
        if base is not None and name.endswith(
            ("local_tile", "local_partition", "domain_offset", "recast_tensor")
        ):
            ev.require_not_none(base, call.node_of(base), Use.ARGUMENT, numeric.short(name))
        return None
    made = tensors.view(ev, base, call.values, POINTER if name.endswith("ptr") else TENSOR)
    if name.endswith("make_tensor"):
        tensors.refine(made, layout=tensors.shape_of(call.get(1, "layout")))
    elif "recast" in name:
        dtype = call.get(1 if name.endswith("tensor") else 2, "dtype")
        tensors.refine(
            made, element=tensors.as_element(dtype) if dtype else types.element_of(base.type)
        )
    return made


@_models("nvgpu.tcgen05.make_tmem_copy")
def _tensor_memory_copy(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    held = Atom("cutlass.cute.TiledCopy", whole_rows=True)
    return Staged(held, UNKNOWN, None, UNTRACKED_INPUT, ev.epoch)


@_models("make_rmem_tensor", "make_fragment", "make_rmem_tensor_like", "make_fragment_like")
def _registers(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    source = call.get(0, "layout_or_shape") or call.get(0, "src")
    dtype = call.get(1, "dtype")
    if name.endswith("make_fragment_like") and not dtype and not tensors.is_tensor(source):
        return None
    if tensors.contents_of(source) is not Contents.DATA and not dtype:
        return None
    made = tensors.tensor(ev, call.node, call.values)
    tensors.refine(made, layout=tensors.shape_of(source), element=tensors.as_element(dtype))
    if dtype is None and isinstance(source, Staged):
        tensors.refine(made, element=tensors.element_of(ev, source))
    for listener in ev.listeners:
        listener.allocated(made, False, call.node)
    return made


@_models(
    "cutlass.utils.SmemAllocator.allocate_tensor", "cutlass.utils.SmemAllocator.allocate_array"
)
def _shared(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    is_tensor = name.endswith("tensor")
    extent = call.get(1, "layout" if is_tensor else "num_elems")
    shape = tensors.shape_of(extent)
    if extent and (origin := tensors.runtime_origin(shape)):
        ev.demand(
            Staged(UNTYPED, RUNTIME, origin, 0, ev.epoch),
            call.node_of(extent),
            LibraryNeed.SHARED_MEMORY,
        )
    made = tensors.tensor(ev, call.node, call.values, TENSOR if is_tensor else POINTER)
    tensors.refine(made, element=tensors.as_element(call.get(0, "element_type")))
    if is_tensor and not tensors.runtime_origin(shape):
        tensors.refine(made, layout=shape)
    for listener in ev.listeners:
        listener.allocated(made, True, call.node)
    return made


@_models(*_FAKES, "runtime.from_dlpack")
def _host_tensor(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    if ev.phase is Phase.PLAIN:
        ev.phase = Phase.HOST
    made = tensors.tensor(ev, call.node, [])
    made.sources = UNTRACKED_INPUT
    if not name.endswith("from_dlpack"):
        tensors.refine(made, element=tensors.as_element(call.get(0, "dtype")))
        shape = call.get(1, "shape")
        if type(shape) is Seq and not shape.open:
            extents = ev.seq(TUPLE, [_extent(ev, item, call.node) for item in shape.items])
            tensors.refine(made, layout=tensors.shape_of(extents))
    return made


def _extent(ev: CuteInterpreter, item: Value, node: ast.AST) -> Value:
    if item.type.name == "cutlass.cute.SymInt":
        return ev.runtime(numeric.scalar(numeric.NUMERIC), node, "this extent is symbolic")
    return item if type(item) is Const else ev.symbols.unknown(node)


@_models("arch.elect_one")
def _elect_one(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    return Staged(Type(name), UNKNOWN, None, 0, ev.epoch)


@_models("jit", "kernel", "experimental.jit", "experimental.kernel")
def _wrap(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    """`cute.jit(f)` as a call: `f` is traced, but with no decorator it is not rewritten."""
    function = call.get(0)
    if type(function) is not Function:
        return None
    if function.role:
        return function
    wrapped = Function(function.node, function.scope)
    wrapped.__dict__.update(function.__dict__, role=ROLES[name])
    return wrapped


_models(*call_sites.COMPILERS)(boundaries.compile_entry)
