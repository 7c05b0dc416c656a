"""Calls. A function of the project is run with the actual arguments."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING

from kcheck.engine.annotations import Declared
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Function, Instance, Super
from kcheck.engine.facts import BadCall, Misfit, Mismatch, Use
from kcheck.engine.give_ups import Reason
from kcheck.engine.python import (
    constants,
    containers,
    declarations,
    loaders,
    mappings,
    names,
    objects,
    sequences,
    summaries,
    unpacking,
)
from kcheck.engine.state import UnseenArgument
from kcheck.engine.values import (
    STATIC,
    TUPLE,
    UNKNOWN,
    Choice,
    Const,
    External,
    Map,
    NoneOrigin,
    Partial,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import FALSE
from kcheck.semantic import syntax

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter


def evaluate_call(ev: Interpreter, node: ast.Call) -> Value:
    func = node.func
    if type(func) is not ast.Attribute:
        return call_value(ev, ev.eval(func), arguments(ev, node))
    receiver = ev.eval(func.value)
    if type(receiver) is External:
        return call_value(ev, objects.attribute(ev, receiver, func.attr, func), arguments(ev, node))
    return call_attribute(ev, receiver, func, arguments(ev, node))


def arguments(ev: Interpreter, node: ast.Call) -> Call:
    args: list[Value] = []
    call = Call(node, args, {})
    for argument in node.args:
        if type(argument) is ast.Starred:
            value = ev.eval(argument.value)
            items = unpacking.listed(ev, value, argument)
            if items is None or call.open:
                containers.lose_track(ev, ev.seq(TUPLE, items) if items else value, node)
                call.open = True
            else:
                args += items
        elif call.open:
            containers.lose_track(ev, ev.eval(argument), node)
        else:
            args.append(ev.eval(argument))
    for keyword in node.keywords:
        value = ev.eval(keyword.value)
        if name := keyword.arg:
            call.kwargs[name] = value
        elif type(value) is Map and not value.open:
            for key, item in value.items.items():
                call.kwargs[str(key.value if type(key) is Const else key)] = ev.read(item, node)
        else:
            containers.lose_track(ev, value, node)
            call.open = True
            # An entry that may be absent holds an unknown value, so a constant surely is there.
            for key, item in value.items.items() if type(value) is Map and not value.shared else ():
                if type(key) is Const and type(item) is Const:
                    call.kwargs[str(key.value)] = item
    return call


def call_attribute(ev: Interpreter, receiver: Value, func: ast.Attribute, call: Call) -> Value:
    name = func.attr
    if type(receiver) is Choice:
        return ev.spread(receiver, call.node, partial(call_attribute, ev, func=func, call=call))
    if type(receiver) is Seq:
        return sequences.call_method(ev, receiver, name, call)
    if type(receiver) is Map:
        return mappings.call_method(ev, receiver, name, call)
    if type(receiver) is Const:
        return constants.call_method(ev, receiver, name, call)
    found = None
    if type(receiver) is Sym or isinstance(receiver, Staged):
        ev.require_not_none(receiver, func.value, Use.ATTRIBUTE, name)
        found = ev.semantics.call_method(receiver, name, call)
        if found is None:
            for listener in ev.listeners:
                listener.unknown_method_called(receiver, name, call)
            containers.lose_track(ev, receiver, call.node)
            method = ev.symbols.attribute(ev.symbols.symbol(receiver, func.value), name, func)
            return unknown_result(ev, method, call)
    elif type(receiver) is Instance and receiver.cls.foreign and name not in receiver.fields:
        if objects.find(ev, receiver.cls.mro, name) is None:
            if name == "_replace":
                return objects.replaced(ev, receiver, call)
            found = ev.semantics.call_method(receiver, name, call)
    if found is not None:
        return found
    callee = objects.attribute(ev, receiver, name, func)
    if type(receiver) is Super and type(callee) is Sym:
        containers.lose_track(ev, receiver.receiver, call.node)
    elif type(receiver) is Class and call.args and _is_for_a_subclass(ev, receiver, call.args[0]):
        return unknown_result(ev, callee, call)
    return call_value(ev, callee, call)


def _is_for_a_subclass(ev: Interpreter, other: Class, first: Value) -> bool:
    """Whether `Other.method(self)` is meant for a class that derives from both. Its methods are
    not those that `self` is taken to have."""
    if type(first) is not Instance or not first.stands_for or other in first.cls.mro:
        return False
    if not ev.tracing:  # the search for callers needs the call
        return False
    module = first.cls.scope.module
    classes = (
        names.load_global(ev, module, node.name)
        for node in module.binder.table(module.tree).nested
        if type(node) is ast.ClassDef and len(node.bases) > 1
    )
    return any(type(cls) is Class and {other, first.cls} <= set(cls.mro) for cls in classes)


def call_value(ev: Interpreter, callee: Value, call: Call) -> Value:
    if type(callee) is Function:
        return ev.call_function(callee, call)
    if type(callee) is External or type(callee) is Sym or isinstance(callee, Staged):
        found = ev.semantics.call_library(callee, call)
        if found is None and type(callee) is External:
            found = _call_standard(ev, callee.name, call)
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
    ev.require_not_none(callee, call.callee_node, Use.CALL)
    return unknown_result(ev, callee, call)


def call_function(ev: Interpreter, function: Function, call: Call) -> Value:
    """A call of a function of the project, as the dialect has it."""
    if not call.args and not call.kwargs and (loaded := loaders.result(ev, function)):
        return loaded
    bodies_run = len(ev.frames)
    for listener in ev.listeners:
        listener.calling(function, call)
    result = ev.semantics.call_function(function, call) or invoke(ev, function, call)
    for listener in ev.listeners:
        listener.returned(function, call, result, len(ev.frames) > bodies_run)
    return result


def _call_standard(ev: Interpreter, dotted: str, call: Call) -> Value | None:
    module, _, name = dotted.rpartition(".")
    model = ev.models.get(dotted) or ev.models.get(f"{module}.*")
    if model is None or (call.open and dotted != "functools.partial"):
        return None
    return model(ev, name, call)


def unknown_result(ev: Interpreter, callee: Value, call: Call) -> Sym:
    """The result of a call that is not followed."""
    values = call.values
    for value in values:
        if type(value) is not Sym and type(value) is not Const:
            containers.lose_track(ev, value, call.node)
    return ev.symbols.term(
        (callee, *call.kwargs), values, call.node, None, UNKNOWN, UNTRACKED_INPUT
    )


def unknown_arguments(
    ev: Interpreter,
    function: Function,
    first: list[Value],
    unseen: Sym | None = None,
    related: int = 0,
) -> Call:
    """Arguments after `first` of which only the annotations are known.

    They are free inputs, unless they go to the constructor of `unseen`, which is not one.
    `related` is a source for all to share, if the callers may set one by another.
    """
    node = function.node
    call = Call(node, list(first), {})
    positional = [*node.args.posonlyargs, *node.args.args]
    for arg in [*positional, *node.args.kwonlyargs][len(first) :]:
        value = (
            ev.symbols.input(arg.arg) if not unseen or unseen.free else ev.symbols.unknown(arg.arg)
        )
        value.sources |= related
        declared = declarations.declaration(ev, arg.annotation, function.scope)
        note_parameter(ev, value, function, arg.arg, unseen)
        if unseen and unseen.stage == STATIC:
            value.stage = STATIC
        typed = declarations.declare(ev, value, declared)
        if arg in positional:
            call.args.append(typed)
        else:
            call.kwargs[arg.arg] = typed
    call.open = True
    return call


def note_parameter(
    ev: Interpreter, value: Sym, function: Function, name: str, constructs: Sym | None = None
) -> None:
    """Record which parameter an unknown value stands for, so that callers can be asked for it."""
    optional = may_be_none(ev, function, name)
    ev.interned.parameters[value] = UnseenArgument(function.position, name, constructs, optional)


def may_be_none(ev: Interpreter, function: Function, name: str) -> bool:
    """Whether a parameter's annotation and default allow for None."""
    parameter, given = function.outline.annotated.get(name), function.outline.defaults.get(name)
    if parameter is None or (type(given) is ast.Constant and given.value is None):
        return True
    declared = declarations.declaration(ev, parameter.annotation, function.scope)
    return declared.optional or declared.type is None or declared.name == "typing.Any"


def bind_parameters(ev: Interpreter, function: Function, call: Call) -> dict[str, Value] | None:
    """The value of each parameter, or None if the arguments do not fit."""
    shape = function.outline
    bound = dict(zip(shape.positional, call.args, strict=False))
    problem = None
    if shape.vararg:
        bound[shape.vararg] = ev.seq(TUPLE, call.args[len(bound) :], call.open)
    elif extra := len(call.args) - len(bound):
        problem = Mismatch(Misfit.SURPLUS, surplus=extra)
    rest: dict[Value, Value] = {}
    for name, value in call.kwargs.items():
        if name not in shape.keywords:
            rest[ev.symbols.const(name)] = value
            if not shape.kwarg and name not in function.supplied:
                problem = Mismatch(Misfit.UNKNOWN_KEYWORD, (name,))
        elif name in bound:
            problem = Mismatch(Misfit.REPEATED, (name,))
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
        problem = problem or Mismatch(Misfit.MISSING, tuple(missing))
    if problem:
        ev.record_since_entry(BadCall(call.node, function, problem))
        return None
    for name in (*missing, *shape.defaults):
        if name not in bound:
            bound[name] = ev.symbols.unknown(name) if call.open else default(ev, function, name)
    for name, arg in shape.annotated.items():
        if type(value := bound[name]) is Sym and not value.kind:
            declared = declarations.declaration(ev, arg.annotation, function.scope)
            bound[name] = declarations.refine(ev, value, declared)
    return bound


def default(ev: Interpreter, function: Function, name: str) -> Value:
    node = function.outline.defaults[name]
    if type(node) is ast.Constant and node.value is None:
        none = ev.none(node, NoneOrigin.DEFAULT)
        none.module = function.module
        return none
    if type(node) is ast.Constant:
        return ev.symbols.const(node.value)
    if name not in function.defaults:
        with ev.before_trace(function.scope):
            function.defaults[name] = ev.eval(node)
    return ev.read(function.defaults[name], node)


def obstacle(ev: Interpreter, function: Function) -> Reason | None:
    """Why a call of a function would not be followed now."""
    node, budget = function.node, ev.trace_budget if ev.tracing else ev.plain_budget
    if ev.frame.depth > ev.limits.call_depth:
        return Reason.CALL_DEPTH
    if ev.steps + syntax.size(function.module, node) > budget.last_step:
        return budget.reason
    if any(frame.function and frame.function.node is node for frame in ev.frame.outwards()):
        return Reason.RECURSION
    return None


def invoke(ev: Interpreter, function: Function, call: Call) -> Value:
    if function.opaque:
        return _not_followed(ev, function, call)
    bound = bind_parameters(ev, function, call)
    if bound is None or function.outline.is_generator:
        return _not_followed(ev, function, call)
    if reason := obstacle(ev, function):
        ev.give_up(reason, call.node)
        return _not_followed(ev, function, call)
    run = partial(run_function, ev, function, bound, call)
    result = summaries.run_or_recall(ev, function, bound, call, run)
    if result is None:
        return _not_followed(ev, function, call)
    if isinstance(function.node, ast.FunctionDef) and function.node.returns:
        if type(result) is Sym or (type(result) is Seq and result.kind is TUPLE):
            declared = declarations.declaration(ev, function.node.returns, function.scope)
            return _as_declared(ev, result, declared)
    return result


def _as_declared(ev: Interpreter, result: Value, declared: Declared) -> Value:
    """Fill in what is not known of a result from the return annotation."""
    if type(result) is Sym and result.stage != STATIC and not result.free:
        return declarations.refine(ev, result, declared)
    if type(result) is Seq and not result.open and len(declared.items or ()) == len(result.items):
        pairs = zip(result.items, declared.items or (), strict=True)
        return ev.seq(result.kind, [_as_declared(ev, item, part) for item, part in pairs])
    return result


def _not_followed(ev: Interpreter, function: Function, call: Call) -> Value:
    containers.lose_track(ev, function, call.node)
    return unknown_result(ev, function, call)


def run_function(
    ev: Interpreter, function: Function, bound: dict[str, Value], call: Call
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
    ev.ran[node] = frame.module
    ev.frames.append(frame)
    ev.semantics.enter(frame, call)
    for listener in ev.listeners:
        listener.entered(frame, call)
    ev.frame = frame
    if ev.tracing:
        ev.entered.add(node)
    if isinstance(node, ast.Lambda):
        frame.returns.append((pc, ev.eval(node.body)))
    elif function.outline.is_abstract:
        frame.returns.append((pc, ev.symbols.unknown(call.node)))
    elif not ev.run(node.body) and ev.pc != FALSE:
        frame.returns.append((ev.pc, ev.none(node, NoneOrigin.END_OF_FUNCTION)))
    ev.frame, ev.pc = caller, pc
    if frame.closures and ev.tracing:
        ev.uncalled += frame.closures
    if not frame.returns:
        return None
    if len(frame.returns) == 1:
        return frame.returns[0][1]
    return ev.merge([(ev.logic.simplify(c, pc), v) for c, v in frame.returns], call.node)
