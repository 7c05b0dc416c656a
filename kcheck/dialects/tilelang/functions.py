"""`@T.prim_func`, `@tilelang.jit` and `@T.macro`: what each makes of a function and its calls."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from contextlib import nullcontext

from kcheck.dialects.tilelang import binding, dtypes, memory, tracing
from kcheck.dialects.tilelang.facts import LostAnnotation, Refusal, Refused
from kcheck.dialects.tilelang.spelling import short_name
from kcheck.dialects.tilelang.state import Role, TileInterpreter
from kcheck.dialects.tilelang.tensors import extents, signatures
from kcheck.dialects.tilelang.values import GLOBAL, Buffer, Load, Ref, variable
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Frame, Function, MethodKind, Scope
from kcheck.engine.python import calls, choices, containers, definitions, names
from kcheck.engine.python.declarations import declaration, declare
from kcheck.engine.state import Phase
from kcheck.engine.values import STATIC, External, Value
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

ROLES = {"prim_func": Role.PRIM_FUNC, "macro": Role.MACRO, "inline": Role.MACRO}
_COMPILING_METHODS = {"get_tir", "compile", "get_kernel_source"}


def role_of(decorator: str) -> Role | None:
    """`LAZY` stands for either kind of `@tilelang.jit`."""
    return Role.LAZY if decorator == "tilelang.jit" else ROLES.get(short_name(decorator))


def decorate(ev: TileInterpreter, function: Function, role: Role, node: ast.expr | None) -> None:
    if role is Role.LAZY:
        role = Role.EAGER if _is_eager(function.module, function.node) else role
        for keyword in node.keywords if type(node) is ast.Call else ():
            if keyword.arg in ("pass_configs", "target", "out_idx"):
                ev.dsl.jit_options[keyword.arg, function.node] = ev.eval(keyword.value)
    elif role is Role.MACRO:
        function.binding = MethodKind.STATIC  # a macro is no descriptor
    function.role, function.rewritten = role, role is not Role.LAZY


def decorated(ev: TileInterpreter, role: Role, value: Value) -> Value | None:
    """A decorator is called like any function."""
    if type(value) is not Function:
        return None
    function = copy.copy(value)
    decorate(ev, function, role, None)
    if role is Role.PRIM_FUNC and not ev.tracing:
        trace(ev, function)
    return function


@syntax.remembered
def _is_eager(module: Module, node: ast.FunctionDef | ast.Lambda) -> bool:
    """Whether a `@tilelang.jit` function is the kernel itself, not a factory of one."""
    body = list(syntax.statements(node.body)) if isinstance(node, ast.FunctionDef) else []
    if any(type(inner) is ast.FunctionDef and inner.decorator_list for inner in body):
        return False
    for inner in body:
        if type(inner) is ast.AnnAssign and not inner.value:
            return True
        for item in inner.items if type(inner) is ast.With else ():
            launch = item.context_expr
            if type(launch) is ast.Call and (syntax.last_name(launch.func) or "").endswith(
                "Kernel"
            ):
                return True
    return not any(type(inner) is ast.Return and inner.value for inner in body)


def run_definition(ev: TileInterpreter, node: ast.FunctionDef) -> None:
    """A `@T.prim_func` is traced as soon as it is defined."""
    definitions.run_definition(ev, node)
    function = ev.defined[node]
    if type(function) is Function and function.role is Role.PRIM_FUNC and not ev.tracing:
        trace(ev, function)


def trace(ev: TileInterpreter, function: Function, given: dict[str, Value] | None = None) -> None:
    """Trace a kernel. `given` are the compile-time arguments of an eager one, where known."""
    node = function.node
    if ev.phase is Phase.BEFORE_TRACE or not isinstance(node, ast.FunctionDef):
        return
    parameters = list(syntax.parameters(node))
    with tracing.program(ev, function):
        pc = ev.pc
        bound = {a.arg: _parameter(ev, function, a, (given or {}).get(a.arg)) for a in parameters}
        values = list(bound.values())
        calls.run_function(ev, function, bound, Call(node, [], {}))
        pc, ev.pc = ev.pc, pc
        signatures.conclude(ev, function, values)
        ev.pc = pc


def _parameter(ev: TileInterpreter, function: Function, arg: ast.arg, given: Value | None) -> Value:
    if arg.annotation and (found := _declared(ev, function.scope, arg.annotation, arg.arg, arg)):
        if isinstance(found, Buffer):
            extents.check_buffer(ev, found, arg.annotation)
        return found
    if function.role is Role.PRIM_FUNC:
        return ev.symbols.unknown(arg.arg)
    if given:
        return given
    declared = declaration(ev, arg.annotation, function.scope)
    if arg.annotation and not declared.kind and declared.name.startswith("tilelang."):
        return ev.symbols.unknown(arg.arg)
    calls.note_parameter(ev, value := ev.symbols.input(arg.arg, STATIC), function, arg.arg)
    return declare(ev, value, declared)


def _declared(
    ev: TileInterpreter, scope: Scope | None, annotation: ast.expr, name: str, node: ast.AST
) -> Value | None:
    """The tensor or the runtime scalar that an annotation asks for."""
    with ev.before_trace(scope, ev.pc) if scope else nullcontext():
        value = ev.eval(_unquoted(annotation))
    with ev.inside(ev.new_frame(scope)) if scope else nullcontext():
        if isinstance(value, Buffer):
            made = memory.new_buffer(ev, GLOBAL, value.shape, value.dtype, node)
        elif type(value) is External and value.name.endswith("Tensor") and "tilelang" in value.name:
            made = memory.new_buffer(ev, GLOBAL, None, None, node)
        elif (
            type(value) is External and value.name.startswith("tilelang.") and dtypes.name_of(value)
        ):
            scalar = variable(ev, "symbol", node, "a scalar parameter is a runtime value")
            scalar.name, scalar.type = name, dtypes.family(value)
            return scalar
        else:
            return None
    made.memory.name = name
    return made


def _unquoted(annotation: ast.expr) -> ast.expr:
    if type(annotation) is ast.Constant and isinstance(annotation.value, str):
        try:
            parsed = ast.parse(annotation.value.strip(), mode="eval").body
        except (SyntaxError, ValueError):
            return annotation
        for part in ast.walk(parsed):
            ast.copy_location(part, annotation)
        return parsed
    return annotation


def run_annotated(ev: TileInterpreter, node: ast.AnnAssign) -> None:
    """In an eager kernel, `A: T.Tensor(..)` tells what the parameter `A` is."""
    function, target = ev.frame.function, node.target
    if node.value:
        binding.run_assign(ev, node)
    elif function and function.rewritten and type(target) is ast.Name:
        old = ev.frame.env.get(target.id)
        if old is not None and function.role is not Role.MACRO:
            made = _declared(ev, None, node.annotation, target.id, node)
            if made is None:
                ev.dsl.declared_extents.append((ev.pc, None))
            names.assign(ev, target.id, made or ev.symbols.unknown(target.id), node)


def call_function(ev: TileInterpreter, function: Function, call: Call) -> Value:
    owner = function.owner
    is_meta = (
        owner and not function.role and any(d.endswith("meta_class") for d in owner.decorators)
    )
    if is_meta and not function.name.startswith("__") and _stores(function.module, function.node):
        function.role, function.rewritten = Role.MACRO, True
    outer = function.scope.frame
    if outer and outer.rewritten and isinstance(function.node, ast.FunctionDef) and not owner:
        ev.record(Refused(call.node, Refusal.NESTED_FUNCTION))
    if function.role in (Role.PRIM_FUNC, Role.EAGER) or (function.role is Role.LAZY and ev.tracing):
        if function.role is Role.EAGER and not ev.tracing and function.module is ev.module:
            trace(ev, function, _known_arguments(ev, function, call))
        return calls.unknown_result(ev, function, call)
    if function.role is Role.MACRO:
        if not ev.tracing:
            return calls.unknown_result(ev, function, call)
        ev.record(Refused(call.node, Refusal.LAZY_MACRO), ev.dsl.in_lazy_operand)
    elif not ev.tracing and function.module is not ev.module and _defines_kernels(function):
        return calls.unknown_result(ev, function, call)  # its own file's run covers it
    if function.node in ev.dsl.autotuned:
        call = call.with_first([])
        call.open = True
    return calls.invoke(ev, function, call)


@syntax.remembered
def _stores(module: Module, node: ast.AST) -> bool:
    return any(type(n) is ast.Subscript and type(n.ctx) is ast.Store for n in ast.walk(node))


def _defines_kernels(function: Function) -> bool:
    return isinstance(function.node, ast.FunctionDef) and "prim_func" in _decorators_within(
        function.module, function.node
    )


@syntax.remembered
def _decorators_within(module: Module, node: ast.FunctionDef) -> set[str | None]:
    inner = (table.node for table in module.binder.tables_within(node))
    written = (
        d for each in inner if isinstance(each, ast.FunctionDef) for d in each.decorator_list
    )
    return {syntax.last_name(d.func if isinstance(d, ast.Call) else d) for d in written}


def _known_arguments(ev: TileInterpreter, function: Function, call: Call) -> dict[str, Value]:
    """Tensors may be left out of a call of an eager kernel, and `T.const` names be added."""
    outline = function.outline
    given = dict(zip(outline.positional, call.args, strict=False)) | call.kwargs
    if not call.open and function.node not in ev.dsl.autotuned:
        for name, default in outline.defaults.items():
            if name not in given:
                with ev.before_trace(function.scope):
                    given[name] = function.defaults.get(name) or ev.eval(default)
    return given


def evaluate_call(ev: TileInterpreter, node: ast.Call) -> Value:
    """`kernel.get_tir(..)` and the like are calls of the function that `@tilelang.jit` wraps."""
    func = node.func
    if type(func) is ast.Attribute and func.attr in _COMPILING_METHODS and not ev.tracing:
        receiver = ev.eval(func.value)
        call = calls.arguments(ev, node)
        if type(receiver) is Function and receiver.role in (Role.EAGER, Role.LAZY):
            ev.call(receiver, call)
            return ev.symbols.unknown(node)
        return calls.call_attribute(ev, receiver, func, call)
    return calls.evaluate_call(ev, node)


def enter(ev: TileInterpreter, frame: Frame, call: Call) -> None:
    function = frame.function
    if not function or not function.role or not isinstance(function.node, ast.FunctionDef):
        return
    if function.role is Role.MACRO:
        for arg in syntax.parameters(function.node):
            frame.env[arg.arg] = _macro_argument(ev, function, arg, frame.env[arg.arg], call)
    if function.node not in ev.dsl.scanned:
        ev.dsl.scanned.add(function.node)
        with ev.inside(frame):
            for fact in _lost_annotations(function, function.node):
                ev.record(fact)
            for node, what in _refusals(function.node) if function.rewritten else ():
                is_dropped = what is Refusal.LOOP_ELSE and not ev.dsl.release.has(
                    "refuses-dropped-code"
                )
                ev.record(Refused(node, what, is_dropped))


def _macro_argument(
    ev: TileInterpreter, function: Function, arg: ast.arg, value: Value, call: Call
) -> Value:
    declared = declaration(ev, arg.annotation, function.scope).name
    at = call.node_of(value)
    if not (declared.startswith("tilelang.") and declared.endswith((".Ref", ".Var"))):
        used = arg.arg in binding.names_read(function.module, function.node)
        return binding.bound(ev, arg.arg, value, at, used)

    def refer(arm: Value) -> Value:
        if isinstance(arm, Load):
            if arm.is_region:
                return arm
            indices = [binding.bound(ev, arg.arg, index, at, True) for index in arm.operands]
            return Ref(Load(ev, arm.buffer, indices, arm.node))
        containers.lose_track(ev, arm, at)
        return Ref(None)

    return choices.each(ev, value, at, refer)


def _refusals(node: ast.FunctionDef) -> Iterator[tuple[ast.AST, Refusal]]:
    """What the rewriter refuses, whether or not it would be reached."""
    for inner in syntax.statements(node.body):
        if isinstance(inner, (ast.For, ast.While)) and inner.orelse:
            yield inner, Refusal.LOOP_ELSE
        elif isinstance(inner, (ast.Assign, ast.AnnAssign)):
            for target in binding.targets_of(inner):
                if type(target) is ast.Attribute:
                    yield target, Refusal.ATTRIBUTE_STORE


def _lost_annotations(function: Function, node: ast.FunctionDef) -> Iterator[LostAnnotation]:
    """An annotation that is kept as text sees only the variables that the body captures."""
    module, postponed = function.module, function.module.postponed
    if not function.scope.frame:
        return
    written = [arg.annotation for arg in syntax.parameters(node) if arg.annotation]
    own: frozenset[str] = frozenset()
    late = [(_unquoted(a), own) for a in written if postponed or type(a) is ast.Constant]
    if postponed and function.rewritten:
        own = syntax.outline(module, node).locals
        inner = (s for s in syntax.statements(node.body) if type(s) is ast.AnnAssign)
        late += [(statement.annotation, own) for statement in inner]
    captured = syntax.free_names(module, node) if late else {}
    for annotation, local in late:
        for name in (part for part in ast.walk(annotation) if type(part) is ast.Name):
            is_seen = name.id in captured or name.id in local
            if not is_seen and names.defining_scope(function.scope, name.id):
                yield LostAnnotation(name, name.id, postponed, name.id in module.bindings)
