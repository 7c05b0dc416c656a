"""Calls. A function of the project is run with the actual arguments."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING

from kcheck.engine.facts import BadCall
from kcheck.engine.frames import Call, Frame
from kcheck.engine.python import containers, declarations, objects, summaries, unpacking
from kcheck.engine.stdlib import introspection, standard
from kcheck.engine.symbols import MURKY
from kcheck.engine.values import (
    BY_DEFAULT,
    STATIC,
    UNKNOWN,
    Choice,
    Class,
    Const,
    External,
    Function,
    Instance,
    Map,
    Partial,
    Seq,
    Staged,
    Super,
    Sym,
    Value,
)
from kcheck.logic.bdd import FALSE

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Evaluator

_MAX_DEPTH = 30
_MAX_STEPS = 30_000
"""Statements run for one entry point, after which calls are no longer followed."""
_MAX_FOREIGN_HOST_LINES = 500
"""Outside a trace, a longer function would use up the steps that plain code gets."""


def evaluate_call(ev: Evaluator, node: ast.Call) -> Value:
    func = node.func
    if type(func) is not ast.Attribute:
        return call_value(ev, ev.expressions[type(func)](ev, func), arguments(ev, node))
    owner = func.value
    receiver = ev.expressions[type(owner)](ev, owner)
    if type(receiver) is External:
        callee = receiver.attributes.get(func.attr) or objects.attribute(
            ev, receiver, func.attr, func
        )
        return call_value(ev, callee, arguments(ev, node))
    return call_attribute(ev, receiver, func, arguments(ev, node))


def arguments(ev: Evaluator, node: ast.Call) -> Call:
    handlers = ev.expressions
    args: list[Value] = []
    call = Call(node, args, {})
    for argument in node.args:
        if type(argument) is ast.Starred:
            value = ev.eval(argument.value)
            items = unpacking.listed(ev, value, argument)
            if items is None or call.open:
                containers.lose_track(ev, ev.seq("tuple", items) if items else value, node)
                call.open = True
            else:
                args += items
        elif call.open:
            containers.lose_track(ev, ev.eval(argument), node)
        else:
            args.append(handlers[type(argument)](ev, argument))
    for keyword in node.keywords:
        argument = keyword.value
        value = handlers[type(argument)](ev, argument)
        if name := keyword.arg:
            call.kwargs[name] = value
        elif type(value) is Map and not value.open:
            for key, item in value.items.items():
                call.kwargs[str(getattr(key, "value", key))] = ev.read(item, node)
        else:
            containers.lose_track(ev, value, node)
            call.open = True
    return call


def call_attribute(ev: Evaluator, receiver: Value, func: ast.Attribute, call: Call) -> Value:
    name = func.attr
    if type(receiver) is Choice:
        return ev.spread(receiver, call.node, partial(call_attribute, ev, func=func, call=call))
    if type(receiver) is Seq:
        return containers.call_sequence_method(ev, receiver, name, call)
    if type(receiver) is Map:
        return containers.call_mapping_method(ev, receiver, name, call)
    if type(receiver) is Const:
        return standard.call_constant_method(ev, receiver, name, call)
    found = None
    if type(receiver) is Sym or isinstance(receiver, Staged):
        ev.touch(receiver, func.value, f"is asked for `.{name}`")
        found = ev.call_method(receiver, name, call)
        if found is None:
            containers.lose_track(ev, receiver, call.node)
            method = ev.symbols.attribute(ev.symbols.symbol(receiver, func.value), name, func)
            return unknown_result(ev, method, call)
    elif type(receiver) is Instance and receiver.cls.foreign and name not in receiver.fields:
        if objects.find(ev, receiver.cls.mro, name) is None:
            if name == "_replace":
                return introspection.replaced(ev, receiver, call)
            found = ev.call_method(receiver, name, call)
    if found is not None:
        return found
    callee = objects.attribute(ev, receiver, name, func)
    if type(receiver) is Super and type(callee) is Sym:
        containers.lose_track(ev, receiver.receiver, call.node)
    return call_value(ev, callee, call)


def call_value(ev: Evaluator, callee: Value, call: Call) -> Value:
    if type(callee) is Function:
        return ev.call_function(callee, call)
    if type(callee) is External or type(callee) is Sym or isinstance(callee, Staged):
        found = ev.call_library(callee, call)
        if found is None and type(callee) is External:
            found = standard.call(ev, callee.name, call)
        if found is not None:
            return found
    elif type(callee) is Partial:
        call = call.with_first(callee.args, callee.kwargs)
        call.open |= callee.open
        return call_value(ev, callee.callee, call)
    elif type(callee) is Class:
        return objects.instantiate(ev, callee, call)
    elif type(callee) is Instance:
        return objects.call_special(ev, callee, "__call__", call)
    elif type(callee) is Choice:
        return ev.spread(callee, call.node, partial(call_value, ev, call=call))
    ev.touch(callee, getattr(call.node, "func", call.node), "is called")
    return unknown_result(ev, callee, call)


def unknown_result(ev: Evaluator, callee: Value, call: Call) -> Sym:
    """The result of a call that is not followed."""
    values = call.values
    for value in values:
        if type(value) is not Sym and type(value) is not Const:
            containers.lose_track(ev, value, call.node)
    return ev.symbols.term((callee, *call.kwargs), values, call.node, None, UNKNOWN, MURKY)


def unknown_arguments(
    ev: Evaluator, function: Function, first: list[Value], seed: Sym | None = None, related: int = 0
) -> Call:
    """Arguments after `first` of which only the annotations are known.

    They are free inputs, unless they go to the constructor of `seed`, which is not one.
    `related` is a source for all to share, if the callers may set one by another.
    """
    node = function.node
    call = Call(node, list(first), {})
    positional = [*node.args.posonlyargs, *node.args.args]
    for arg in [*positional, *node.args.kwonlyargs][len(first) :]:
        value = ev.symbols.input(arg.arg) if not seed or seed.free else ev.symbols.unknown(arg.arg)
        value.sources |= related
        declared = declarations.declaration(ev, arg.annotation, function.scope)
        if seed and seed.stage == STATIC:
            value.stage = STATIC
        typed = declarations.declare(ev, value, declared)
        if arg in positional:
            call.args.append(typed)
        else:
            call.kwargs[arg.arg] = typed
    call.open = True
    return call


def bind_parameters(ev: Evaluator, function: Function, call: Call) -> dict[str, Value] | None:
    """The value of each parameter, or None if the arguments do not fit."""
    shape = function.outline
    bound = dict(zip(shape.positional, call.args))  # noqa: B905 - a keyword makes `zip` slow
    problem = ""
    if shape.vararg:
        bound[shape.vararg] = ev.seq("tuple", call.args[len(bound) :], call.open)
    elif extra := len(call.args) - len(bound):
        problem = f"gets {extra} positional argument{'s' * (extra > 1)} too many"
    rest: dict[Value, Value] = {}
    for name, value in call.kwargs.items():
        if name not in shape.keywords:
            rest[ev.symbols.const(name)] = value
            if not shape.kwarg and name not in function.supplied:
                problem = f"has no parameter `{name}`"
        elif name in bound:
            problem = f"gets two values for `{name}`"
        else:
            bound[name] = value
    if shape.kwarg:
        mapping = bound[shape.kwarg] = Map(rest, ev.pc, ev.epoch)
        mapping.open = call.open
    for name in function.supplied:
        if name in shape.keywords and name not in bound:
            bound[name] = ev.symbols.unknown(name)
    missing = [name for name in shape.required if name not in bound]
    if missing and not call.open:
        problem = problem or "gets no value for " + ", ".join(f"`{name}`" for name in missing)
    if problem:
        ev.record(BadCall(call.node, function, problem), since=ev.frame.since)
        return None
    for name in (*missing, *shape.defaults):
        if name not in bound:
            bound[name] = ev.symbols.unknown(name) if call.open else _default(ev, function, name)
    for name, arg in shape.annotated.items():
        if type(value := bound[name]) is Sym and not value.kind:
            declared = declarations.declaration(ev, arg.annotation, function.scope)
            bound[name] = declarations.refine(ev, value, declared)
    return bound


def _default(ev: Evaluator, function: Function, name: str) -> Value:
    node = function.outline.defaults[name]
    if type(node) is ast.Constant and node.value is None:
        none = ev.none(node, BY_DEFAULT)
        none.module = function.module
        return none
    if type(node) is ast.Constant:
        return ev.symbols.const(node.value)
    if name not in function.defaults:
        with ev.aside(function.scope):
            function.defaults[name] = ev.eval(node)
    return ev.read(function.defaults[name], node)


def _may_follow(ev: Evaluator, function: Function) -> bool:
    if ev.frame.depth > _MAX_DEPTH or ev.steps > (_MAX_STEPS if ev.tracing else ev.plain_limit):
        return False
    if not ev.tracing and function.module is not ev.module:
        if (function.node.end_lineno or 0) - function.node.lineno > _MAX_FOREIGN_HOST_LINES:
            return False
    frame: Frame | None = ev.frame
    node = function.node
    while frame is not None:
        if frame.function is not None and frame.function.node is node:
            return False
        frame = frame.caller
    return True


def invoke(ev: Evaluator, function: Function, call: Call) -> Value:
    if function.opaque:
        return _not_followed(ev, function, call)
    bound = bind_parameters(ev, function, call)
    if bound is None or not _may_follow(ev, function) or function.outline.is_generator:
        return _not_followed(ev, function, call)
    run = partial(run_function, ev, function, bound, call)
    result = summaries.run_or_recall(ev, function, bound, call, run)
    if result is None:
        return _not_followed(ev, function, call)
    if isinstance(function.node, ast.FunctionDef) and function.node.returns:
        if type(result) is Sym or (type(result) is Seq and result.kind == "tuple"):
            declared = declarations.declaration(ev, function.node.returns, function.scope)
            return _as_declared(ev, result, declared)
    return result


def _as_declared(ev: Evaluator, result: Value, declared: declarations.Declared) -> Value:
    """Fill in what is not known of a result from the return annotation."""
    if type(result) is Sym and result.stage != STATIC and not result.free:
        return declarations.refine(ev, result, declared)
    if type(result) is Seq and not result.open and len(declared.items or ()) == len(result.items):
        pairs = zip(result.items, declared.items or (), strict=True)
        return ev.seq(result.kind, [_as_declared(ev, item, part) for item, part in pairs])
    return result


def _not_followed(ev: Evaluator, function: Function, call: Call) -> Value:
    containers.lose_track(ev, function, call.node)
    return unknown_result(ev, function, call)


def run_function(
    ev: Evaluator, function: Function, bound: dict[str, Value], call: Call
) -> Value | None:
    """Run a function's body. Returns None if it only ever raises."""
    node, caller, pc = function.node, ev.frame, ev.pc
    ev.pc = ev.logic.both(pc, function.pc) or pc  # it can be called only where it is defined
    frame = ev.new_frame(function.scope)
    frame.function, frame.caller, frame.call, frame.env = function, caller, call.node, bound
    frame.rewritten = function.rewritten
    frame.locals = function.outline.locals
    frame.depth = caller.depth + 1
    frame.epoch = ev.epoch
    ev.epoch += 1
    ev.ran.add(node)
    ev.enter(frame, call)
    ev.frame = frame
    if ev.tracing:
        ev.entered.add(node)
    if isinstance(node, ast.Lambda):
        frame.returns.append((pc, ev.eval(node.body)))
    elif function.outline.is_abstract:
        frame.returns.append((pc, ev.symbols.unknown(call.node)))
    elif not ev.run(node.body) and ev.pc != FALSE:
        frame.returns.append((ev.pc, ev.none(node, "ends without returning a value")))
    ev.frame, ev.pc = caller, pc
    if frame.closures and ev.tracing:
        ev.uncalled += frame.closures
    if not frame.returns:
        return None
    if len(frame.returns) == 1:
        return frame.returns[0][1]
    return ev.merge([(ev.logic.simplify(c, pc), v) for c, v in frame.returns], call.node)
