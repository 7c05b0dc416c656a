"""Calls of TileLang's functions."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from kcheck.dialects.tilelang import (
    control,
    dtypes,
    emitting,
    functions,
    jit_options,
    memory,
    operations,
    scalars,
)
from kcheck.dialects.tilelang.facts import ThreadOnCpu
from kcheck.dialects.tilelang.memory import Model
from kcheck.dialects.tilelang.spelling import short_name
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.tensors import signatures
from kcheck.dialects.tilelang.values import (
    OPAQUE,
    Buffer,
    Construct,
    Expr,
    Load,
    Operation,
    is_region,
    is_unknown,
    memory_of,
    number,
    parts,
    unbound,
    variable,
)
from kcheck.engine.arguments import Call
from kcheck.engine.facts import Use
from kcheck.engine.python import calls, containers
from kcheck.engine.values import (
    LIST,
    RUNTIME,
    STATIC,
    TUPLE,
    Const,
    External,
    Map,
    NoneValue,
    Seq,
    Staged,
    Value,
)

MODELS: dict[str, Model] = {}
_BARRIER = re.compile(
    r"sync_\w+|\w*barrier_(?:arrive|wait)\w*|cluster_(?:sync|wait)|tvm_storage_sync"
)
_COMPILERS = ("tilelang.compile", "tilelang.jit.compile", "tilelang.JITKernel")
_LOOPS = {"Serial": "serial", "Unroll": "unroll", "Vectorized": "vectorized"}


def _models(*names: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        MODELS.update(dict.fromkeys(names, model))
        return model

    return register


def call(ev: TileInterpreter, callee: External, call: Call) -> Value | None:
    dotted = callee.name
    if not dotted.startswith("tilelang."):
        return scalars.call_builtin(ev, dotted, call)
    name = short_name(dotted)
    if dotted.startswith("tilelang.layout.") or re.fullmatch(r"make_\w+_layout", name):
        return ev.symbols.unknown(call.node)
    if dotted == "tilelang.cdiv":
        name = "cdiv"
    if dotted in _COMPILERS:
        kernel, listed = call.get(0, "func"), call.get(1, "out_idx")
        if kernel and listed:
            signatures.check_outputs(ev, kernel, listed, call.node_of(listed))
    if not name:
        return None
    if name in ("Kernel", "ClusterKernel"):
        options = dict(call.kwargs, unlisted=ev.symbols.const(call.open))
        options["back end"] = ev.symbols.const(dotted.split(".")[1])
        if dotted.startswith("tilelang.cpu."):
            options["is_cpu"] = ev.symbols.true
        return Construct("Kernel", [] if call.open else call.args, options)
    named = _with_names(ev, dotted, call)
    if name in operations.EFFECTS and not call.open:
        return _operation(ev, name, named) or _other(ev, name, call)
    model = MODELS.get(name) or memory.MODELS.get(name)
    found = model(ev, name, named) if model else scalars.call(ev, name, call)
    entry = ev.dsl.release.entry(dotted)
    return found or (_other(ev, name, call) if entry and entry.kind == "function" else None)


def _with_names(ev: TileInterpreter, dotted: str, call: Call) -> Call:
    """The call, with each positional argument also under its parameter's name."""
    entry = ev.dsl.release.entry(dotted)
    named = Call(call.node, call.args, dict(call.kwargs))
    named.open = call.open
    for parameter, value in zip((entry and entry.parameters) or (), call.args, strict=False):
        if not parameter.kind.startswith("positional"):
            break
        named.kwargs[parameter.name] = value
    return named


def _other(ev: TileInterpreter, name: str, call: Call) -> Value:
    """A function that is not modelled may write to all that it is given."""
    found = calls.unknown_result(ev, ev.symbols.unknown(name), call)
    if not _BARRIER.fullmatch(name):
        return found
    made = Operation(ev, name, [], call.node)
    made.inputs, made.synchronises = frozenset((OPAQUE,)), True
    return made


def _operation(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    effect, given = operations.EFFECTS[name], call.kwargs
    reads, writes, accumulator, _, _ = effect.operands(given)
    if not writes and (effect.writes or effect.accumulates):
        return None
    made = Operation(ev, name, list(dict.fromkeys((*call.args, *given.values()))), call.node)
    made.inputs |= {OPAQUE}
    made.reads, made.writes, made.accumulator = reads, writes, accumulator
    made.cleared = given.get(effect.unless, ev.symbols.const(effect.default))
    made.is_tile, made.call = effect.is_tile, call
    for value in (*made.reads, *writes):
        ev.spread(value, call.node, lambda arm, v=value: _touch(ev, arm, call.node_of(v)))  # type: ignore[misc]
    if effect.is_sum:
        ev.dsl.additive.add(call.node)
    if name == "copy" and all(_is_element(value) for value in (*made.reads, *writes)):
        made.is_tile = False
    if name.startswith("atomic_"):
        _atomic(ev, made, given)
    if f"{name}_".startswith(operations.SELF_EMITTING):
        emitting.evaluate(ev, made, call.node)
        return ev.symbols.unknown(call.node, STATIC)
    return made


def _touch(ev: TileInterpreter, value: Value, node: ast.AST) -> None:
    if type(value) is NoneValue:
        ev.require_not_none(value, node, Use.OPERAND)


def _is_element(value: Value) -> bool:
    value = unbound(value)
    return not isinstance(value, Buffer) and not is_region(value)


def _atomic(ev: TileInterpreter, made: Operation, given: dict[str, Value]) -> None:
    if made.op in ("atomic_add", "atomic_max", "atomic_min"):
        made.is_tile = not all(map(_is_element, (*made.reads, *made.writes)))
    returns = given.get("return_prev", ev.symbols.false)
    made.returns = made.op == "atomic_load" or bool(type(returns) is Const and returns.value)
    if not made.returns or made.is_tile:
        return
    if made.op in ("atomic_max", "atomic_min") and not ev.dsl.release.has(
        "extremum-returns-previous"
    ):
        made.is_broken = True
    made.effects |= {made}


@_models(*operations.SHUFFLES, *operations.DRAWS)
def _effectful(ev: TileInterpreter, name: str, call: Call) -> Value:
    made = Expr(ev, name, list(dict.fromkeys(call.values)), call.node, "computed on the device")
    made.effects |= {made}
    made.inputs |= {OPAQUE}
    return made


@_models("call_extern", "call_pure_extern")
def _extern(ev: TileInterpreter, name: str, call: Call) -> Value:
    """An element may be taken by reference. `initialisation` decides whether it was read."""
    made = Operation(ev, name, call.args, call.node, "computed on the device")
    made.inputs |= {OPAQUE}
    made.escapes = [value for value in call.args if memory_of(value) and value is unbound(value)]
    made.reads = [value for value in made.escapes if isinstance(value, Load)]
    ev.dsl.extern_calls.add(call.node)
    for value in call.args:
        if value not in made.escapes and not isinstance(value, Expr):
            containers.lose_track(ev, value, call.node)
    if name == "call_extern":
        made.effects |= {made}
    return made


@_models("address_of", "access_ptr")
def _pointer(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    base = call.get(0, "base")
    mode = call.get(1, "access_type") if name == "access_ptr" else ev.symbols.const("rw")
    return memory.pointer(ev, base, mode, call.node) if base else None


@_models(*control.RANGES, *_LOOPS)
def _range(ev: TileInterpreter, name: str, call: Call) -> Value:
    bounds = [call.kwargs.get(key) for key in ("start", "stop", "step")]
    given = [bound for bound in bounds if bound and type(bound) is not NoneValue]
    if call.open or not bounds[0]:
        return Construct("", [], {})
    if len(given) == 2 and given[1] is bounds[2]:
        given.insert(0, ev.symbols.const(0))
    return Construct(_LOOPS.get(name, name), given, call.kwargs)


@_models(*control.GRIDS)
def _grid(ev: TileInterpreter, name: str, call: Call) -> Value:
    extents = call.args
    if name == "Persistent":
        domain = call.kwargs.get("domain")
        extents = domain.items if type(domain) is Seq and not domain.open else []
    return Construct(name, [] if call.open else extents, call.kwargs)


@_models("ws", "If", "Then", "Else")
def _frame(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    return None if name == "If" and not call.args else Construct(name, call.args, {})


@_models("loop_break", "break_loop", "continue_loop", "thread_return")
def _jump(ev: TileInterpreter, name: str, call: Call) -> Value:
    control.leave(ev, call.node, kernel=name == "thread_return")
    return ev.none(call.node)


@_models("get_thread_binding", "get_thread_bindings", "get_block_binding", "get_block_bindings")
def _index(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    launch = next((block for block in ev.dsl.block.outwards() if block.construct == "Kernel"), None)
    on_threads = "thread" in name
    if launch and on_threads:
        is_cpu = launch.options.get("is_cpu") is ev.symbols.true or ev.dsl.targets_cpu
        if ev.dsl.release.has("threadless-cpu") and is_cpu:
            ev.record(ThreadOnCpu(call.node, launch))

    def index(axis: int) -> Value:
        if not on_threads:
            known = launch and axis < len(launch.indices)
            return launch.indices[axis] if launch and known else ev.symbols.unknown(call.node)
        options = launch.options if launch else {}
        if f"thread {axis}" not in options:
            threads = options.get("threads")
            if threads is None and options.get("unlisted") is ev.symbols.false:
                threads = ev.symbols.const(128)
            counts = threads.items if type(threads) is Seq else [threads]
            extent = counts[axis] if axis < len(counts) else ev.symbols.const(1)
            said = "a thread index is a runtime value"
            options[f"thread {axis}"] = variable(ev, "thread", call.node, said, extent)
        return options[f"thread {axis}"]

    if name.endswith("s"):
        return ev.seq(LIST, [index(axis) for axis in range(3)]) if on_threads else None
    axis = number(call.kwargs.get("dim", ev.symbols.const(0)))
    return None if axis is None else index(axis)


@_models(*operations.PER_THREAD, *operations.RUNTIME_VALUES)
def _intrinsic(ev: TileInterpreter, name: str, call: Call) -> Value:
    made = Expr(ev, name, (), call.node, "known only on the device")
    made.inputs = frozenset((OPAQUE,))
    return made


@_models("dynamic", "symbolic", "const")
def _symbols(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    text = call.kwargs.get("name")
    if type(text) is not Const or not isinstance(text.value, str):
        return None
    made: list[Value] = []
    for word in text.value.replace(",", " ").split():
        if name == "const":
            made.append(symbol := ev.symbols.input(word, STATIC, "int"))
            ev.dsl.consts += [(symbol, call.node, ev.frame, ev.pc)] * ev.tracing
        else:
            made.append(
                size := variable(ev, "symbol", call.node, "a dynamic size is a runtime value")
            )
            size.name = word
            size.type = dtypes.family(call.kwargs.get("dtype", ev.symbols.const("int32")))
    return made[0] if len(made) == 1 else ev.seq(TUPLE, made)


@_models("if_then_else", "Select")
def _select(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    operands = call.args if len(call.args) == 3 else list(call.kwargs.values())
    if len(operands) != 3:
        return None
    test, then, otherwise = operands
    if test.stage == RUNTIME or any(
        is_unknown(arm) or arm.stage == RUNTIME for _, arm in parts(test)
    ):
        return scalars.operate(ev, "select", operands, call.node)
    holds = ev.symbols.truth(test, call.node)
    arms = [(holds, then), (ev.logic.negate(holds), otherwise)]
    return ev.merge([(cond, arm) for cond, arm in arms if ev.logic.both(ev.pc, cond)], call.node)


@_models("evaluate")
def _evaluate(ev: TileInterpreter, name: str, call: Call) -> Value:
    for value in call.args:
        emitting.evaluate(ev, value, call.node)
    return ev.none(call.node)


@_models("buffer_store")
def _buffer_store(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    buffer, value, indices = (call.kwargs.get(key) for key in ("buffer", "value", "indices"))
    if not isinstance(buffer, Buffer) or not value or not indices or "predicate" in call.kwargs:
        return None
    emitting.store(ev, memory.element(ev, buffer, indices, call.node), value, call.node)
    return ev.none(call.node)


@_models("meta_var")
def _meta_var(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    """It keeps an expression from being bound, which a name that is not known also does."""
    value = call.get(0)
    return value if value and not isinstance(value, Staged) else None


@_models(*operations.HARMLESS)
def _harmless(ev: TileInterpreter, name: str, call: Call) -> Value:
    made = Expr(ev, name, (), call.node)
    made.inputs = frozenset((OPAQUE,))
    return made


@_models("annotate_layout", "annotate_safe_value", "annotate_pass_configs")
def _annotate(ev: TileInterpreter, name: str, call: Call) -> Value:
    for table in call.args:
        if name == "annotate_pass_configs":
            ev.dsl.keeps_binds |= jit_options.keeps_binds(ev, table) is True
        elif name == "annotate_layout":
            ev.dsl.has_unknown_layouts |= type(table) is not Map
            for key in table.items if type(table) is Map else ():
                for _, part in parts(key):
                    if found := memory_of(part):
                        found.escaped = True
    return ev.none(call.node)


@_models(*functions.ROLES)
def _decorator(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    return functions.decorated(ev, functions.ROLES[name], call.args[0]) if call.args else None
