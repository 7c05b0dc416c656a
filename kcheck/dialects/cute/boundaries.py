"""The two boundaries at which arguments are converted: into a trace, and into a kernel."""

from __future__ import annotations

import ast
from contextlib import nullcontext
from functools import partial

from kcheck.dialects.cute import call_sites, numeric, postponed
from kcheck.dialects.cute.facts import BadKernelArgument, KernelCall, Kind, LibraryNeed, Uncarried
from kcheck.dialects.cute.regions import carrying
from kcheck.dialects.cute.regions.carrying import Treatment
from kcheck.dialects.cute.state import CuteInterpreter, Launcher, Role
from kcheck.engine.annotations import Declared
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Frame, Function, Instance, Member, MethodKind
from kcheck.engine.python import calls, choices, declarations, objects
from kcheck.engine.state import Phase
from kcheck.engine.values import (
    RUNTIME,
    TUPLE,
    UNKNOWN,
    Const,
    External,
    NoneValue,
    Origin,
    Partial,
    Seq,
    Staged,
    Sym,
    Turn,
    Type,
    Value,
)
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.semantic import syntax

LAUNCHER = carrying.LAUNCHER
_STRUCT = "cutlass.cute.struct"
_PYTHON_NUMBERS = {"int": numeric.INT32, "bool": numeric.BOOLEAN, "float": numeric.FLOAT32}


def call_function(ev: CuteInterpreter, function: Function, call: Call) -> Value | None:
    if function.role is Role.KERNEL:
        return _call_kernel(ev, function, call)
    if function.role is Role.JIT and not ev.tracing:
        if ev.phase is Phase.HOST:
            _begin_trace(ev, function, for_the_function(ev, call, is_compiled=False))
        return calls.unknown_result(ev, function, call)
    if function.supplied and any(value.stage == RUNTIME for value in call.args):
        return _emitted(ev, calls.invoke(ev, function, call), call.node)
    return None


def _emitted(ev: CuteInterpreter, result: Value, node: ast.AST) -> Value:
    """A scalar that a `dsl_user_op` makes, in unknown ways, from runtime values is one too."""
    if type(result) is Seq and result.kind is TUPLE:
        return ev.seq(TUPLE, [_emitted(ev, item, node) for item in result.items], result.open)
    if isinstance(result, Staged) and result.stage == UNKNOWN and result.sources & UNTRACKED_INPUT:
        if numeric.is_scalar(result.type.name):
            return ev.runtime(result.type, node, "computed on the device")
    return result


def _call_kernel(ev: CuteInterpreter, kernel: Function, call: Call) -> Value:
    fact = ev.record(KernelCall(call.node, kernel, ev.tracing, ev.phase is Phase.HOST))
    ev.side_effects += 1
    if ev.tracing:
        regions, ev.regions = ev.regions, []
        ev.traces += 1
        # The run of its own module covers all of a kernel's flags, but not those of its `self`.
        _trace(ev, kernel, call, kernel.module is ev.module or bool(kernel.owner) or ev.concrete)
        ev.traces += 1
        ev.regions = regions
    launcher = Staged(Type(LAUNCHER), UNKNOWN, None, 0, ev.epoch)
    launcher.storage = ev.dsl.launchers[fact] = Launcher(fact)
    return launcher


def _trace(ev: CuteInterpreter, function: Function, call: Call, in_full: bool) -> None:
    """Cross a boundary. The arguments are checked even if the body is not run."""
    with nullcontext() if in_full else ev.rationed():
        if not (reason := calls.obstacle(ev, function)):
            calls.invoke(ev, function, call)
        elif (bound := calls.bind_parameters(ev, function, call)) is not None:
            ev.give_up(reason, call.node)
            frame = ev.new_frame(function.scope)
            frame.function, frame.env = function, bound
            enter(ev, frame, call)


def launcher_method(ev: CuteInterpreter, launcher: Staged, name: str, call: Call) -> Value:
    state = launcher.storage
    assert isinstance(state, Launcher)
    if name == "launch":
        state.launch, state.launched_in = call, ev.frame
    else:
        state.escaped = True
    return ev.symbols.unknown(call.node)


def compile_entry(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    """`cute.compile(entry, *arguments)`, or another of the `COMPILERS`."""
    position = call_sites.COMPILERS.get(name, 0)
    if ev.phase not in (Phase.PLAIN, Phase.HOST) or len(call.args) <= position:
        return None
    ev.phase = Phase.HOST
    rest = for_the_function(ev, call, is_compiled=True)
    entry, *rest.args = call.args[position:]
    ev.dsl.next_frontend = _selects_next_frontend(call)
    ev.spread(entry, call.node, lambda arm: _compile(ev, arm, rest))
    ev.dsl.next_frontend = False
    return ev.symbols.unknown(call.node)


def for_the_function(ev: CuteInterpreter, call: Call, is_compiled: bool) -> Call:
    """A call from the host, without the keywords that the compiler keeps for itself."""
    kept = {
        keyword: value
        for keyword, value in call.kwargs.items()
        if not call_sites.is_for_the_compiler(keyword, is_compiled, ev.dsl.release.has)
    }
    rest = Call(call.node, call.args, kept)
    rest.open = call.open
    return rest


def _selects_next_frontend(call: Call) -> bool:
    """By `cute.compile[FrontendNext]`, or by a flag among the `options`."""
    if "FrontendNext" in map(syntax.last_name, ast.walk(call.callee_node)):
        return True
    options = call.kwargs.get("options")
    if options is None:
        return False
    written = ast.walk(call.node_of(options, "options"))
    texts = [part.value for part in (options, *written) if isinstance(part, (Const, ast.Constant))]
    return any("enable-pyir" in str(text).replace("_", "-") for text in texts)


def _compile(ev: CuteInterpreter, entry: Value, call: Call) -> None:
    if type(entry) is Instance:
        entry = objects.attribute(ev, entry, "__call__", call.node)
    if type(entry) is Partial and entry.is_method:
        call, entry = call.with_first(entry.args), entry.callee
    if type(entry) is Function and entry.role is Role.JIT:
        _begin_trace(ev, entry, call)
    elif type(entry) is Function and ev.concrete:
        calls.invoke(ev, entry, call)


def _begin_trace(ev: CuteInterpreter, entry: Function, call: Call) -> None:
    """Host code calls a jit function. It also gets a run of its own, with unknown arguments."""
    ev.dsl.entry_points[entry.node] = entry.module
    if ev.dsl.next_frontend:
        ev.dsl.next_frontend_entries[entry.node] = entry.module
    tells_more = ev.concrete or _converts_python_number(ev, entry, call)
    entered, ev.entered = ev.entered, set()
    ev.phase = Phase.ENTERING
    try:
        _trace(ev, entry, call, tells_more and entry.module is ev.module)
    finally:
        ev.phase, ev.entered = Phase.HOST, entered
        ev.uncalled.clear()


def _converts_python_number(ev: CuteInterpreter, entry: Function, call: Call) -> bool:
    given = dict(zip(entry.outline.positional, call.args, strict=False))
    given.update(call.kwargs)
    for parameter in syntax.parameters(entry.node):
        declared = declarations.declaration(ev, parameter.annotation, entry.scope)
        is_number = choices.kind_of(given.get(parameter.arg) or Value()) in _PYTHON_NUMBERS
        if is_number and parameter.annotation is None:
            return True
        if (
            entry.module is not ev.module
            and declared.kind in _PYTHON_NUMBERS
            and not declared.static
        ):
            return True
    return False


def enter(ev: CuteInterpreter, frame: Frame, call: Call) -> None:
    """Convert the arguments if a boundary is crossed, and note runtime ones marked `Constexpr`."""
    function = frame.function
    assert function
    if function.role is Role.KERNEL or (function.role and ev.phase is Phase.ENTERING):
        ev.phase = max(ev.phase, Phase.TRACE) if ev.tracing else ev.phase
        _cross(ev, function, frame.env, call)
        postponed.convert_ignored(ev, frame)
        return
    for name, parameter in function.outline.annotated.items():
        value = frame.env[name]
        if value.stage == RUNTIME:
            if declarations.declaration(ev, parameter.annotation, function.scope).static:
                frame.env[name] = _passed_as_static(ev, function, parameter, value, call)


def _cross(ev: CuteInterpreter, function: Function, env: dict[str, Value], call: Call) -> None:
    args = function.node.args
    parameters = [*args.posonlyargs, *args.args, *args.kwonlyargs]
    is_method = function.owner and function.binding is not MethodKind.STATIC
    if parameters and (is_method or parameters[0].arg in ("self", "cls")):
        parameters = parameters[1:]
    for parameter in parameters:
        value = env[parameter.arg]
        declared = declarations.declaration(ev, parameter.annotation, function.scope)
        if declared.static:
            env[parameter.arg] = _passed_as_static(ev, function, parameter, value, call)
        else:
            at = call.node_of(value, parameter.arg)
            convert = partial(_convert, ev, function, parameter, declared, at)
            env[parameter.arg] = converted = choices.each(ev, value, at, convert)
            if function.role is Role.KERNEL and type(converted) is Staged:
                for listener in ev.listeners:
                    listener.converted(value, converted, call.node)


def doubt_annotations(ev: CuteInterpreter, frame: Frame) -> None:
    """A function that asks for a parameter's type knows more than a caller's annotation does."""
    function = frame.function
    assert function
    for name in syntax.type_tested(function.module, function.node):
        value = frame.env.get(name)
        if value and any(_is_number_by_annotation(arm) for _, arm in ev.arms(value)):
            frame.env[name] = ev.symbols.unknown(name)


def _is_number_by_annotation(value: Value) -> bool:
    return (
        isinstance(value, Staged)
        and bool(value.declared_input)
        and numeric.is_dtype(value.type.name or "")
    )


def trust_annotations(ev: CuteInterpreter, frame: Frame, tested: set[str]) -> None:
    """A parameter of unknown stage is taken for a runtime value if two things say so: its
    annotation is a scalar type, and the function branches on it without `const_expr`.

    The annotation converts nothing, so what a caller computes from shapes may still be static.
    """
    function = frame.function
    assert function
    for parameter in function.outline.annotated.values():
        value = frame.env[parameter.arg]
        given = value.declared_input or value
        if type(given) is Sym and not given.free and not given.sources & UNTRACKED_INPUT:
            continue
        if parameter.arg in tested and value.stage == UNKNOWN:
            if parameter.arg in syntax.type_tested(function.module, function.node):
                continue
            declared = declarations.declaration(ev, parameter.annotation, function.scope)
            if numeric.is_dtype(declared.name) and not declared.static and not declared.optional:
                message = f"annotated `{numeric.short(declared.name)}`, and tested at run time"
                origin = Origin(function.module, parameter, message, Turn.DECLARED)
                made = Staged(value.type, RUNTIME, origin, value.sources, ev.epoch)
                made.declared_input = value if type(value) is Sym else value.declared_input
                frame.env[parameter.arg] = made


def _passed_as_static(
    ev: CuteInterpreter, function: Function, parameter: ast.arg, value: Value, call: Call
) -> Value:
    if not isinstance(value, Staged) or value.stage != RUNTIME:
        return value
    at = call.node_of(value, parameter.arg)
    origin = Origin(
        ev.frame.module, at, "", Turn.STATIC_ARGUMENT, value.origin, None, parameter.arg
    )
    value = value.but(origin=origin)
    if (
        function.role is Role.KERNEL
        and numeric.is_scalar(value.type.name)
        and isinstance(function.node, ast.FunctionDef)
    ):
        if parameter.arg in syntax.variables(function.module, function.node):
            ev.demand(value, at, LibraryNeed.KERNEL_PARAMETER)
    return value


def _convert(
    ev: CuteInterpreter,
    function: Function,
    parameter: ast.arg,
    declared: Declared,
    at: ast.AST,
    value: Value,
) -> Value:
    side = "a kernel" if function.role is Role.KERNEL else "an entry point"
    message = f"not annotated `Constexpr`, so as a parameter of {side} it is a runtime value"
    origin = Origin(function.module, parameter, message, Turn.PARAMETER)
    if function.role is Role.KERNEL and (what := _unconvertible(ev, value, declared)):
        ev.record_since_entry(BadKernelArgument(at, function, parameter, what))
        return value
    if numeric.is_dtype(declared.name) and isinstance(value, (Const, Sym, Staged)):
        made = Staged(
            numeric.scalar(declared.name),
            RUNTIME,
            origin._replace(message=f"a runtime parameter of {side}", kind=Turn.SOURCE),
            value.sources,
            ev.epoch,
        )
        if declared.optional:
            made.declared_input = value if type(value) is Sym else value.declared_input
        return made
    if declared.kind in _PYTHON_NUMBERS and type(value) is Sym:
        made = Staged(
            numeric.scalar(_PYTHON_NUMBERS[declared.kind]), RUNTIME, origin, value.sources, ev.epoch
        )
        made.declared_input = value if value.nullable else None
        return made
    if parameter.annotation is None or declared.kind or type(value) is Instance:
        return carrying.promote(ev, value, origin, copy=True)
    return value


def _unconvertible(ev: CuteInterpreter, value: Value, declared: Declared) -> Uncarried | None:
    if type(value) is NoneValue:
        return (
            Uncarried(Kind.NONE)
            if numeric.is_dtype(declared.name) and not declared.optional
            else None
        )
    if declared.kind in _PYTHON_NUMBERS and value.stage == RUNTIME and not value.declared_input:
        return Uncarried(Kind.RUNTIME_VALUE) if numeric.is_scalar(numeric.type_of(value)) else None
    if type(value) is Class and _STRUCT in value.decorators:
        return Uncarried(Kind.STRUCT)
    if (what := _as_type(value)) and declared.type:
        takes_types = declared.name == "builtins.type" or declared.name.endswith("Meta")
        return None if takes_types else what
    is_plain = (
        type(value) is Instance
        and not value.declared_input
        and carrying.treatment(ev, value) is Treatment.PLAIN
    )
    if is_plain or isinstance(value, (Const, Function, Member)):
        return next((found.what for found in carrying.obstacles(ev, value, False)), None)
    return None


def _as_type(value: Value) -> Uncarried | None:
    """A class gets into a kernel only with no annotation, `type[...]` or `Constexpr`."""
    if type(value) is External and numeric.is_dtype(value.name):
        return Uncarried(Kind.DATA_TYPE)
    return Uncarried(Kind.CLASS) if type(value) is Class and not value.opaque else None
