"""Each hook of the interpreter, handed to the module that knows."""

import ast
from collections.abc import Callable
from typing import Any

from kcheck.dialects.triton import decorators, operators
from kcheck.dialects.triton.facts import Refusal
from kcheck.dialects.triton.frontend import assignments, control, expressions, functions, names
from kcheck.dialects.triton.host import launches, numbers, tensors
from kcheck.dialects.triton.library import dispatch, dtypes
from kcheck.dialects.triton.state import TritonInterpreter, refuse
from kcheck.dialects.triton.values import CONSTEXPR, HostObject, Role, dtype_name, unwrapped
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Frame, Function
from kcheck.engine.facts import Fact, TypeFault, WrongType
from kcheck.engine.protocols import Semantics
from kcheck.engine.python import calls, constants, nullness
from kcheck.engine.python import operators as python_operators
from kcheck.engine.state import Phase
from kcheck.engine.values import RUNTIME, STATIC, Const, External, Sym, Value
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

_LAUNCHER = "kernel[grid]"
_Handlers = dict[type, Callable[[Any, Any], Any]]


@syntax.remembered
def launches_in(module: Module, node: ast.FunctionDef | ast.Lambda) -> list[ast.Subscript]:
    """Whatever a function subscripts and then calls."""
    tables = module.binder.tables_within(node)
    return [
        call.func for table in tables for call in table.calls if type(call.func) is ast.Subscript
    ]


class TritonSemantics(Semantics):
    """Code in a jit function has handlers of its own. The host's is plain Python."""

    static_marker = CONSTEXPR

    def __init__(self, ev: TritonInterpreter) -> None:
        self._ev = ev
        ev.expressions[ast.Subscript] = launches.evaluate_subscript
        _override(
            ev.expressions, {**expressions.HANDLERS, ast.NamedExpr: assignments.evaluate_named}
        )
        _override(ev.statements, control.HANDLERS)

    def admits(self, fact: Fact) -> bool:
        return not (type(fact) is WrongType and fact.fault is TypeFault.NO_ATTRIBUTE)

    def library_object(self, name: str) -> Value | None:
        if not name.startswith("triton"):
            return None
        found = self._ev.dsl.release.ask(_canonical, name)
        return External(found) if found else dtypes.width(self._ev, name)

    def decorate(self, function: Function, decorator: str, node: ast.expr) -> bool:
        return decorators.decorate(function, decorator)

    def is_always_run(self, function: Function) -> bool:
        return function.role is Role.JIT

    def call_function(self, function: Function, call: Call) -> Value | None:
        ev = self._ev
        if function.role is Role.JIT:
            stack = [decorator.made for decorator in decorators.decorators_of(ev, function)]
            is_bare = all(stack)
            if ev.tracing and is_bare and any(m and m.maker != decorators.JIT for m in stack):
                return refuse(ev, call.node, Refusal.TUNED_CALLEE, function.name)
            if ev.tracing and is_bare:
                return functions.call(ev, function, call)
            if is_bare and ev.phase is Phase.HOST:
                return refuse(ev, call.node, Refusal.CALLED_FROM_HOST, function.name)
            return ev.symbols.unknown(call.node)
        if ev.frame.rewritten:  # Python runs it on static values, or the compiler has refused it
            phase, ev.phase = ev.phase, Phase.PLAIN
            is_static = all(value.stage is STATIC for value in call.values)
            result = (
                calls.invoke(ev, function, call) if is_static else ev.symbols.unknown(call.node)
            )
            ev.phase = phase
            return result
        if function.module is not ev.module and not ev.concrete:
            if launches_in(function.module, function.node):  # its own module's run covers those
                return calls.unknown_result(ev, function, call)
        return None

    def enter(self, frame: Frame, call: Call) -> None:
        ev, function = self._ev, frame.function
        if function and function.role is Role.JIT and isinstance(function.node, ast.FunctionDef):
            ev.dsl.trace.calls[-1].frame = frame
            if function.node not in ev.dsl.scanned:
                ev.dsl.scanned.add(function.node)
                with ev.inside(frame):
                    names.scan(ev, function.node)

    def call_library(self, callee: Value, call: Call) -> Value | None:
        ev = self._ev
        name = callee.name if type(callee) is External else ""
        if name == "builtins.hasattr" and [*map(type, call.args)] == [External, Const]:
            return self._has_attribute(*call.args)
        if ev.frame.rewritten:
            return dispatch.call_function(ev, name, call) if name else None
        if type(callee) is HostObject and callee.maker == _LAUNCHER:
            kernel, grid = callee.call.args
            if type(kernel) is Function and ev.phase is Phase.HOST:
                launches.Launch(ev, kernel, call).run(grid)
            return ev.symbols.unknown(call.node)
        if name == "builtins.len" and call.args and call.args[0] in ev.dsl.tensors:
            return tensors.measure(ev, call.args[0], "size", 0, call.node)
        if name in numbers.FUNCTIONS:
            return numbers.FUNCTIONS[name](ev, call)
        if name in ("builtins.min", "builtins.max") and len(call.args) > 1 and not call.kwargs:
            return numbers.extremum(ev, name.removeprefix("builtins."), call)
        if name.startswith("torch."):
            return tensors.call_function(ev, name.removeprefix("torch."), call)
        return decorators.call(ev, name or callee, call)

    def _has_attribute(self, owner: Value, name: Value) -> Value | None:
        assert type(owner) is External and type(name) is Const
        if owner.name not in ("triton", "triton.language"):
            return None
        ev = self._ev
        return ev.symbols.const(
            ev.dsl.release.consult(dispatch.exists, f"{owner.name}.{name.value}")
        )

    def call_method(self, receiver: Value, name: str, call: Call) -> Value | None:
        ev = self._ev
        if ev.frame.rewritten:
            return dispatch.call_method(ev, receiver, name, call)
        if type(receiver) is not Sym:
            return None
        nullness.rule_out_none(ev, receiver)
        return tensors.call_method(ev, receiver, name, call)

    def library_attribute(self, owner: Value, name: str, node: ast.AST) -> Value | None:
        ev = self._ev
        if type(owner) is HostObject:
            return unwrapped(owner) if name == "value" else None
        if ev.frame.rewritten:
            return dispatch.attribute(ev, owner, name, node)
        if type(owner) is not Sym:
            return None
        if type(node) is ast.Attribute:  # `getattr` may have a default
            nullness.rule_out_none(ev, owner)
        return tensors.shape(ev, owner, node) if name == "shape" else None

    def load_item(self, owner: Value, index: Value, node: ast.AST) -> Value | None:
        ev = self._ev
        if ev.frame.rewritten:
            return None if owner.stage is STATIC else dispatch.load_item(ev, owner, index, node)
        if type(owner) is Function and owner.role is Role.JIT:
            return HostObject(_LAUNCHER, Call(node, [owner, index], {}))
        return None

    def static_item(self, owner: Sym, index: Value, node: ast.AST) -> Value | None:
        tensor = self._ev.dsl.shapes.get(owner)
        return tensors.item_of_shape(self._ev, tensor, index, node) if tensor else None

    def operate(self, operator: str, operands: list[Value], node: ast.AST) -> Value | None:
        ev = self._ev
        if RUNTIME not in (value.stage for value in operands):
            return self._operate_on_constexprs(operator, operands, node)
        if operator in ("And", "Or"):
            return expressions.combine(ev, operator, [], operands, node)
        if len(operands) == 1:
            return operators.unary(ev, operator, operands[0], node)
        return operators.binary(ev, operator, operands[0], operands[1], node)

    def _operate_on_constexprs(
        self, operator: str, operands: list[Value], node: ast.AST
    ) -> Value | None:
        """On the host, arithmetic on a `tl.constexpr` gives another."""
        values = [unwrapped(value) for value in operands]
        if values == operands:
            return None
        result: Value = self._ev.symbols.unknown(node, STATIC)
        if operator in constants.ARITHMETIC:
            result = python_operators.binary(self._ev, operator, values[0], values[1], node)
        return HostObject(CONSTEXPR, Call(node, [result], {}))

    def is_distinct(self, value: External) -> bool:
        return bool(dtype_name(value)) or super().is_distinct(value)


def _override(handlers: _Handlers, in_jit: _Handlers) -> None:
    def choose(own: Callable[[Any, Any], Any], python: Callable[[Any, Any], Any]) -> Any:
        return lambda ev, node: own(ev, node) if ev.frame.rewritten else python(ev, node)

    for kind, handler in in_jit.items():
        handlers[kind] = choose(handler, handlers[kind])


def _canonical(lookup: dispatch.Lookup, name: str) -> str | None:
    """The name that the models go by, if it is another."""
    entry = lookup(name)
    return entry.name if entry and entry.name != name else None
