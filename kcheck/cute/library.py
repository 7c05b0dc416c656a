"""What the functions and methods of the DSL's library return."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING

from kcheck.api.table import Entry
from kcheck.cute import launching, numeric, operations, state, tensors
from kcheck.cute.facts import OnceOnly
from kcheck.cute.tensors import POINTER, TENSOR, VECTOR
from kcheck.engine import choices, containers
from kcheck.engine.facts import WrongType
from kcheck.engine.frames import Call
from kcheck.engine.symbols import MURKY, TYPE_TEST
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    UNKNOWN,
    Choice,
    Const,
    External,
    Function,
    Instance,
    Nothing,
    Range,
    Seq,
    Staged,
    Sym,
    Value,
    origin_of,
)

if TYPE_CHECKING:
    from kcheck.cute.driver import CuteEvaluator

Model = Callable[["CuteEvaluator", str, Call], "Value | None"]
_MODELS: dict[str, Model] = {}

# Their functions emit an instruction whatever their arguments are.
_DEVICE_MODULES = (
    "cutlass.cute.arch.",
    "cutlass.experimental.primitives.",
    "cutlass._mlir.dialects.",
)
_DEVICE_TYPES = {TENSOR, VECTOR, POINTER, "cutlass.Vector", "cutlass.Pointer"}
_PYTHON_TYPES = {f"builtins.{kind}": kind for kind in ("int", "bool", "float", "str")}
_STEPPING_METHODS = {"advance", "advance_to_next_work"}
_VIEWS = (
    "coalesce composition domain_offset filter filter_zeros flat_divide flatten group_modes "
    "local_partition local_tile logical_divide select slice_ tiled_divide zipped_divide"
)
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
_STATIC_KEYWORDS = {"threads_in_group", "fastmath", "num_bits_per_copy", "mode"}
_FAKES = ("runtime.make_fake_compact_tensor", "runtime.make_fake_tensor")


def _models(*names: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        for name in names:
            _MODELS[
                name if name.startswith(("cutlass.", "builtins.")) else f"cutlass.cute.{name}"
            ] = model
        return model

    return register


def call(ev: CuteEvaluator, callee: Value, call: Call) -> Value | None:
    if type(callee) is Sym:
        return _cast(ev, None, call) if callee.kind == "dtype" else None
    if type(callee) is not External:
        is_launcher = isinstance(callee, Staged) and callee.type == launching.LAUNCHER
        return call_method(ev, callee, "launch", call) if is_launcher else None
    name = callee.name
    if name in numeric.TYPES:
        return _cast(ev, name, call)
    model = _MODELS.get(name)
    if not name.startswith("cutlass."):
        ev.on_host |= not ev.tracing and name.startswith("torch.")
        return model(ev, name, call) if model else None
    found = model(ev, name, call) if model and not call.open else None
    if found is None:
        found = _by_signature(ev, name, ev.entry(name), None, call)
    ev.effects_on_buffers.call(name, None, call, found)
    return found


def _cast(ev: CuteEvaluator, name: str | None, call: Call) -> Value:
    value = call.args[0] if call.args else ev.symbols.unknown()
    if type(value) is Choice:
        return ev.spread(value, call.node, lambda arm: _cast(ev, name, Call(call.node, [arm], {})))
    if type(value) is Nothing:
        ev.touch(value, call.node_of(value), "is converted to a number")
    elif (
        choices.kind_of(value) == "str"
        and type(value) is Const
        or tensors.is_tensor(value)
        and not value.tag
    ):
        what = "a string" if type(value) is Const else "a tensor"
        ev.record(
            WrongType(call.node_of(value), f"is {what}, but is converted to a number"),
            since=ev.frame.since,
        )
    made = operations.derived(ev, name or numeric.NUMERIC, [value])
    if name and type(value) is Const and value.value in range(128):  # what every type holds exactly
        made.constant = ev.symbols.const(bool(value.value)) if name == numeric.BOOLEAN else value
    ev.computed("cast", [value], made, call.node)
    return made


def _by_signature(
    ev: CuteEvaluator, name: str, entry: Entry | None, receiver: Value | None, call: Call
) -> Value:
    """The result of a call that has no model, from what the library declares."""
    values = [receiver, *call.values] if receiver else call.values
    for value in values:
        if not isinstance(value, Staged | Sym | Const | Seq):
            containers.lose_track(ev, value, call.node)
    if entry and entry.parameters and (ev.regions or name in _STATIC_ARGUMENTS or call.kwargs):
        _check_arguments(ev, entry, call)
    on_device = name.startswith(_DEVICE_MODULES) and (entry is None or entry.kind == "function")
    returns = entry and (entry.name if entry.kind == "class" else entry.returns)
    if isinstance(returns, tuple):
        return ev.seq(
            "tuple", [typed(ev, part, on_device, name, values, call.node) for part in returns]
        )
    if returns is None and (entry is None or entry.kind == "function"):
        scalars = [
            v
            for v in values
            if isinstance(v, Staged)
            and v.stage == RUNTIME
            and (
                v.type is None
                or v.type == VECTOR
                or v.type == numeric.FLOAT
                or numeric.is_scalar(v.type)
            )
        ]
        if scalars and (on_device or ev.is_math(name)):
            same = ev.is_math(name) and len(values) == 1 and scalars[0].type == numeric.FLOAT32
            return operations.derived(
                ev,
                numeric.FLOAT32 if same and not numeric.short(name).startswith("is") else None,
                list(scalars),
            )
        if (
            entry
            and name.startswith("cutlass.cute.arch.")
            and any(v.stage == RUNTIME or type(v) is External for v in values)
        ):
            return ev.runtime(None, call.node, "known only at run time")
    return typed(ev, returns, on_device, name, values, call.node)


def _check_arguments(ev: CuteEvaluator, entry: Entry, call: Call) -> None:
    """Some must be static; and one that a plain `if` tests for None is meant to be something."""
    static = _STATIC_ARGUMENTS.get(entry.name, ())
    guarded = any(region.holds is not None for region in ev.regions)
    for position, parameter in enumerate(entry.parameters or ()):
        by_position = parameter.kind in ("positional", "positional-only")
        value = call.get(position if by_position else len(call.args), parameter.name)
        if value is None:
            continue
        if value.stage and (position in static or parameter.name in _STATIC_KEYWORDS):
            for part in value.items if type(value) is Seq else [value]:
                ev.demand(part, call.node_of(value), numeric.short(entry.name))
        elif guarded and not parameter.has_default:
            ev.touch_guarded(
                value, call.node_of(value), f"is passed to `{numeric.short(entry.name)}`"
            )


def typed(
    ev: CuteEvaluator,
    returns: str | None,
    on_device: bool,
    name: str,
    values: list[Value],
    node: ast.AST,
) -> Value:
    """A value of the class that the library says it gives."""
    entry = ev.entry(returns) if returns else None
    if entry is None or "enum" in entry.traits:
        kind = _PYTHON_TYPES.get(returns or "")
        sources = 0 if values else MURKY
        return ev.symbols.term(
            name, values, node, kind if kind in ("bool", "str") else None, UNKNOWN, sources
        )
    if entry.name in _DEVICE_TYPES:
        return tensors.tensor(ev, node, values, entry.name)
    if "numeric" in entry.traits:
        type = entry.name if numeric.is_dtype(entry.name) else numeric.NUMERIC
        if on_device:
            made = ev.runtime(type, node, "known only at run time")
            ev.computed(name, values, made, node)
            return made
        made = operations.derived(
            ev, type, [v for v in values if getattr(v, "type", None) != TENSOR]
        )
        made.stage = max(made.stage, UNKNOWN)
        return made
    made = Staged(entry.name, UNKNOWN, None, MURKY, ev.epoch)
    if "protocol" in entry.traits:
        made.detail = object()  # its identity, which copies of the value keep
    return made


def call_method(ev: CuteEvaluator, receiver: Value, name: str, call: Call) -> Value | None:
    found = _method(ev, receiver, name, call)
    if found is not None:
        ev.effects_on_buffers.call(name, receiver, call, found)
    return found


def _method(ev: CuteEvaluator, receiver: Value, name: str, call: Call) -> Value | None:
    if isinstance(receiver, Staged):
        if receiver.type == launching.LAUNCHER:
            return launching.launcher_method(ev, receiver, name, call)
        if name in ("to", "bitcast", "ir_value") and receiver.type != VECTOR:
            target = call.get(0, "dtype")
            scalar = numeric.is_scalar(receiver.type)
            if scalar and type(target) is External and numeric.is_dtype(target.name):
                return _cast(ev, target.name, Call(call.node, [receiver], {}))
            if scalar or receiver.type in (None, numeric.FLOAT):
                is_float = type(target) is External and "Float" in target.name
                return operations.derived(ev, numeric.FLOAT if is_float else None, [receiver])
        if name in ("bit_length", "bit_count", "is_integer") and numeric.is_scalar(receiver.type):
            ev.demand(receiver, getattr(getattr(call.node, "func", None), "value", call.node), name)
        if name in _STEPPING_METHODS and receiver.detail is not None and ev.regions:
            loops = [r for r in state.left_behind(ev, receiver.detail, receiver.born) if r.is_loop]
            if loops:
                ev.record(OnceOnly(call.node, "state", loops[0]))
        if name == "clone" and receiver.type and receiver.type not in _DEVICE_TYPES:
            return receiver.but(born=ev.epoch, detail=object(), tag=None)
    if (found := tensors.call_method(ev, receiver, name, call)) is not None:
        return found
    entry = member(ev, receiver, name)
    if entry is None or entry.kind != "function":
        return None
    model = _MODELS.get(entry.name)
    found = model(ev, entry.name, call) if model and not call.open else None
    return found or _by_signature(
        ev, entry.name, entry, receiver if type(receiver) is not Instance else None, call
    )


def member(ev: CuteEvaluator, owner: Value, name: str) -> Entry | None:
    classes = owner.cls.foreign if type(owner) is Instance else [getattr(owner, "type", None)]
    return next((e for cls in classes if cls and (e := ev.entry(f"{cls}.{name}"))), None)


def attribute(ev: CuteEvaluator, owner: Value, name: str, node: ast.AST) -> Value | None:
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
        if name == "launch" and owner.type == launching.LAUNCHER:
            return owner
        if name == "dtype" and owner.type and numeric.is_dtype(owner.type) and not owner.tag:
            return ev.external(owner.type)
        if (known := tensors.attribute(ev, owner, name, node)) is not None:
            return known
    entry = member(ev, owner, name)
    if (
        entry
        and entry.kind == "property"
        and isinstance(entry.returns, str)
        and ev.entry(entry.returns)
    ):
        key = (owner, name)
        if key not in ev.memo:
            ev.memo[key] = typed(ev, entry.returns, False, entry.name, [owner], node)
            if isinstance(ev.memo[key], Staged):
                ev.memo[key].born = getattr(owner, "born", 0)
        return ev.memo[key]  # type: ignore[no-any-return]
    return None


@_models("cutlass.const_expr")
def _const_expr(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    if not call.args:
        return None
    value = call.args[0]
    if type(value) is Sym or type(value) is Const:
        return value
    at = call.node_of(value)
    for part in value.items if type(value) is Seq and value.kind == "tuple" else [value]:
        ev.demand(part, at, "const_expr")
    return choices.each(ev, value, at, lambda arm: _as_python(ev, arm, at))


def _as_python(ev: CuteEvaluator, value: Value, node: ast.AST) -> Value:
    if isinstance(value, Staged) and (value.stage == RUNTIME or numeric.is_scalar(value.type)):
        return ev.symbols.term("const_expr", (value,), node, None, STATIC, MURKY)
    return value


@_models("cutlass.range", "cutlass.range_dynamic", "cutlass.range_constexpr")
def _range(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    if name == "cutlass.range_constexpr":
        for bound in call.args:
            ev.demand(bound, call.node_of(bound), "range_constexpr")
            ev.touch(bound, call.node_of(bound), "is a bound of a loop")
    for keyword, value in call.kwargs.items():
        if keyword in ("unroll", "unroll_full"):
            ev.demand(value, call.node_of(value, keyword), "unroll")
    return Range(name, call.args, call.node)


@_models("builtins.range")
def _python_range(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    """Only at the head of a rewritten `for` is it not Python's own."""
    for bound in call.args if call.node is not ev.loop_head else ():
        ev.demand(bound, call.node, "range")
    return None


@_models("builtins.print")
def _print(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    for argument in call.args if ev.tracing else ():
        for value in ev.memo.get(argument) or [argument]:
            if (
                isinstance(value, Staged)
                and value.stage == RUNTIME
                and numeric.is_scalar(value.type)
            ):
                ev.record(
                    OnceOnly(call.node, "print", ev.regions[-1] if ev.regions else None, value)
                )
                return ev.none(call.node)
    return None


@_models("cutlass.min", "cutlass.max")
def _extreme(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    values = [choices.summarise(ev, value, call.node) for value in call.args]
    if len(values) > 1 and any(isinstance(value, Staged) for value in values):
        return ev.operate(numeric.short(name), values, call.node)
    return None


@_models("cutlass.select_", "cutlass.and_", "cutlass.or_", "cutlass.not_", "where")
def _logical(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    first = call.get(0)
    return operations.derived(ev, None, [first]) if first and first.stage == RUNTIME else None


@_models("ceil_div", "round_up", "assume")
def _rounded(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    values = [
        choices.summarise(ev, v, call.node)
        for v in call.args[: 1 if name.endswith("assume") else 2]
    ]
    if any(
        isinstance(v, Staged) and v.stage == RUNTIME and numeric.is_scalar(v.type)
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
def _size(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    if name.endswith(".size") and call.args:
        return tensors.size(ev, call)
    return ev.symbols.term(name, call.values, call.node, "int")


@_models("rank", "depth", "is_static", "is_congruent", "cutlass.is_dynamic_expression")
def _structure(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    value = call.get(0)
    if name.endswith(("is_static", "is_dynamic_expression")) and value:
        if (
            isinstance(value, Staged)
            and value.stage == RUNTIME
            and value.type != TENSOR
            and not value.tag
        ):
            return ev.symbols.const(name.endswith("expression"))
        return ev.symbols.term(name, call.values, call.node, "bool", STATIC, MURKY | TYPE_TEST)
    return ev.symbols.term(
        name, call.values, call.node, "bool" if ".is_" in name else "int", STATIC
    )


@_models("make_layout", "make_ordered_layout", "make_identity_layout")
def _layout(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    return tensors.layout(ev, tensors.shape_of(call.get(0, "shape")), call.values)


@_models("make_identity_tensor")
def _identity(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    made = tensors.tensor(ev, call.node, call.values)
    made.shape, made.detail = tensors.shape_of(call.get(0, "shape")), tensors.COORDINATES
    return made


@_models(*_VIEWS.split(), "recast_tensor", "make_tensor", "recast_ptr")
def _view(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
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
    if not isinstance(base, Staged) or base.type not in (TENSOR, POINTER):
        if base is not None and name.endswith(
            ("local_tile", "local_partition", "domain_offset", "recast_tensor")
        ):
            ev.touch(base, call.node_of(base), f"is passed to `{numeric.short(name)}`")
        return None
    made = tensors.view(ev, base, call.values, POINTER if name.endswith("ptr") else TENSOR)
    if name.endswith("make_tensor"):
        made.shape = tensors.shape_of(call.get(1, "layout"))
    elif "recast" in name:
        dtype = call.get(1 if name.endswith("tensor") else 2, "dtype")
        made.element = tensors.as_element(dtype) if dtype else base.element
    return made


@_models("make_rmem_tensor", "make_fragment", "make_rmem_tensor_like", "make_fragment_like")
def _registers(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    source = call.get(0, "layout_or_shape") or call.get(0, "src")
    dtype = call.get(1, "dtype")
    if name.endswith("make_fragment_like") and not dtype and not tensors.is_tensor(source):
        return None
    if (
        getattr(source, "detail", None) in (tensors.COORDINATES, tensors.THREAD_COORDINATES)
        and not dtype
    ):
        return None
    made = tensors.tensor(ev, call.node, call.values)
    made.shape, made.element = tensors.shape_of(source), tensors.as_element(dtype)
    if dtype is None and isinstance(source, Staged):
        made.element = tensors.element_of(ev, source)
    ev.effects_on_buffers.allocate(made, "register", call.node)
    return made


@_models(
    "cutlass.utils.SmemAllocator.allocate_tensor", "cutlass.utils.SmemAllocator.allocate_array"
)
def _shared(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    is_tensor = name.endswith("tensor")
    extent = call.get(1, "layout" if is_tensor else "num_elems")
    shape = tensors.shape_of(extent)
    if extent and shape and (origin := origin_of(shape)):
        ev.demand(Staged(None, RUNTIME, origin, 0, ev.epoch), call.node_of(extent), "shared memory")
    made = tensors.tensor(ev, call.node, call.values, TENSOR if is_tensor else POINTER)
    made.element = tensors.as_element(call.get(0, "element_type"))
    made.shape = shape if is_tensor and not (shape and origin_of(shape)) else None
    ev.effects_on_buffers.allocate(made, "shared", call.node)
    return made


@_models(*_FAKES, "runtime.from_dlpack")
def _host_tensor(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    ev.on_host |= not ev.tracing
    made = tensors.tensor(ev, call.node, [])
    made.sources = MURKY
    if not name.endswith("from_dlpack"):
        made.element = tensors.as_element(call.get(0, "dtype"))
        shape = call.get(1, "shape")
        if type(shape) is Seq and not shape.open:
            made.shape = ev.seq("tuple", [_extent(ev, item, call.node) for item in shape.items])
    return made


def _extent(ev: CuteEvaluator, item: Value, node: ast.AST) -> Value:
    if getattr(item, "type", None) == "cutlass.cute.SymInt":
        return ev.runtime(numeric.NUMERIC, node, "this extent is symbolic")
    return item if type(item) is Const else ev.symbols.unknown(node)


@_models("arch.elect_one")
def _elect_one(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    made = Staged(None, UNKNOWN, None, 0, ev.epoch)
    made.detail = name
    return made


@_models("jit", "kernel", "experimental.jit", "experimental.kernel")
def _wrap(ev: CuteEvaluator, name: str, call: Call) -> Value | None:
    """`cute.jit(f)` as a call: `f` is traced, but its text has no decorator and is not rewritten."""
    function = call.get(0)
    if type(function) is not Function:
        return None
    if function.role:
        return function
    wrapped = Function(function.node, function.scope)
    wrapped.__dict__.update(function.__dict__, role=numeric.short(name))
    ev.memo["wrapped", function.node] = call.node, ev.frame.module
    return wrapped


_models("compile")(launching.compile_entry)
