"""Control flow in a jit function. Whether an `if` is a runtime region depends on its test's value.

A handler returns true to end its block, which only a `return` does.
"""

import ast
from collections.abc import Callable
from typing import Any

from kcheck.dialects.triton import operators, shapes
from kcheck.dialects.triton.facts import Refusal
from kcheck.dialects.triton.frontend import assignments, expressions, joins
from kcheck.dialects.triton.state import Return, TritonInterpreter, block_type, computed, refuse
from kcheck.dialects.triton.types import FLOATS, POINTER, promoted
from kcheck.dialects.triton.values import Tensor, type_of
from kcheck.engine.facts import Use
from kcheck.engine.python import choices, loops, statements, unpacking
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    Const,
    NoneOrigin,
    Origin,
    Range,
    Seq,
    Turn,
    Value,
)
from kcheck.logic.bdd import FALSE
from kcheck.semantic import syntax

STATIC_RANGE = "triton.language.static_range"
_MOST_PASSES = 8
"""Of a static loop and those around it together. Beyond it, one pass stands for many."""


def _open(ev: TritonInterpreter, kind: RegionKind, node: ast.AST, test: Value | None) -> Region:
    ev.epoch += 1
    region = Region(kind, node, ev.frame, ev.pc, ev.epoch)
    region.test = test
    return region


def _trace(
    ev: TritonInterpreter, region: Region, body: list[ast.stmt]
) -> tuple[joins.Variables, joins.Sites]:
    """Trace a body on a copy of the variables. Returns that, and where each was assigned."""
    frame = ev.frame
    saved = frame.env, frame.sites, frame.base
    if body:
        frame.env, frame.sites, frame.base = dict(frame.env), dict(frame.sites), ev.pc
        ev.regions.append(region)
        ev.run(body)
        ev.regions.pop()
    end = frame.env, frame.sites
    frame.env, frame.sites, frame.base = saved
    return end


def _enclosing_loop(ev: TritonInterpreter) -> Region | None:
    return next((r for r in ev.regions if r.is_loop and r.frame is ev.frame), None)


def _if(ev: TritonInterpreter, node: ast.If) -> None:
    test, staged, holds = expressions.split_test(ev, node.test)
    if ev.frame.module is ev.module:
        for block, cond in ((node.body, holds), (node.orelse, ev.logic.negate(holds))):
            if block and not ev.dsl.arms.get(block[0], (block, False))[1]:
                taken = ev.logic.both(ev.pc, ev.logic.either(cond, staged))
                ev.dsl.arms[block[0]] = block, taken != FALSE
    with ev.under(ev.logic.negate(staged)):
        if ev.pc:
            statements.branch(ev, holds, node.body, node.orelse)
    with ev.under(staged):
        if ev.pc:
            _branch(ev, node, ev.read(test, node.test))


def _branch(ev: TritonInterpreter, node: ast.If, test: Value) -> None:
    if _enclosing_loop(ev):  # the compiler looks for a `return` in dead arms too
        for inner in syntax.statements([node]):
            if type(inner) is ast.Return:
                refuse(ev, inner, Refusal.RETURN_IN_LOOP)
    ends = []
    with joins.unless_one(ev, test):
        for arm, body in enumerate((node.body, node.orelse)):
            region = _open(ev, RegionKind.IF, node, test)
            region.arm = arm
            region.holds = test.holds if type(test) is Tensor and not arm else None
            ends.append(_trace(ev, region, body))
        joins.leave(ev, region, ends)


def _for(ev: TritonInterpreter, node: ast.For) -> None:
    iterable = _as_one_range(ev, ev.eval(node.iter), node.iter)
    is_call = type(node.iter) is ast.Call
    if not is_call or isinstance(iterable, Seq | Tensor) or type(node.target) is not ast.Name:
        if not is_call or isinstance(iterable, Seq | Tensor | Range):
            refuse(ev, node.iter, Refusal.LOOP_ITERABLE)
        iterable = ev.symbols.unknown(node.iter)
    if type(iterable) is not Range or not 1 <= len(iterable.bounds) <= 3:
        loops.run_for(ev, node, ev.symbols.unknown(node.iter))
        return
    assert type(node.target) is ast.Name
    for bound in iterable.bounds:
        for cond, arm in ev.arms(bound):
            with ev.under(cond):
                _check_bound(ev, arm, node.iter)
    if iterable.maker == STATIC_RANGE:
        _unroll(ev, node, node.target.id, iterable)
    else:
        _loop(ev, node, node.target.id, iterable)


def _as_one_range(ev: TritonInterpreter, iterable: Value, node: ast.expr) -> Value:
    """Bounds that differ between specialisations give a range for each."""
    arms = ev.arms(iterable)
    ranges = [(cond, arm) for cond, arm in arms if type(arm) is Range]
    forms = {(arm.maker, len(arm.bounds)) for _, arm in ranges}
    if len(arms) < 2 or len(ranges) < len(arms) or len(forms) > 1:
        return iterable
    maker, count = forms.pop()
    bounds = ([(cond, arm.bounds[place]) for cond, arm in ranges] for place in range(count))
    return Range(maker, [ev.merge(bound, node) for bound in bounds], node)


def _check_bound(ev: TritonInterpreter, bound: Value, node: ast.expr) -> None:
    held = type_of(bound)
    operators.require_present(ev, bound, node, Use.LOOP_BOUND)
    if held.name in FLOATS or held.name == POINTER:
        refuse(ev, node, Refusal.WRONG_DTYPE, "range", held.name, "an integer")
    elif many := shapes.has_many(ev, held.shape):
        refuse(ev, node, Refusal.SCALAR_NEEDED, "a bound of a loop", held.shape, when=many)


def _loop(ev: TritonInterpreter, node: ast.For, name: str, counted: Range) -> None:
    """The body is traced once. Its variables have the same types in every pass."""
    if node.orelse:
        refuse(ev, node.orelse[0], Refusal.LOOP_ELSE)
    region = _open(ev, RegionKind.FOR, node, None)
    region.bounds = counted.bounds
    why = "this loop runs on the device, so its index is a runtime value"
    origin = Origin(ev.frame.module, node, why, Turn.INDEX)

    def index_of(dtype: str | None) -> Value:
        return computed(ev, block_type(ev, dtype, ()), "index", tuple(counted.bounds), node, origin)

    least = "int32" if len(counted.bounds) < 3 else "int1"
    region.test = index = _in_type_of(ev, counted.bounds, least, node, index_of)
    ev.assign(name, index, node)
    joins.leave(ev, region, [_trace(ev, region, []), _trace(ev, region, node.body)], name)
    ev.assign(name, joins.SpentIndex(name, region, choices.summarise(ev, index, node)), node.iter)


def _in_type_of(
    ev: TritonInterpreter,
    bounds: list[Value],
    dtype: str | None,
    node: ast.For,
    make: Callable[[str | None], Value],
) -> Value:
    """A value for each type to which the bounds may promote `dtype`."""

    def with_first(first: Value) -> Value:
        return _in_type_of(ev, bounds[1:], promoted(dtype, type_of(first).name), node, make)

    return choices.each(ev, bounds[0], node, with_first) if bounds else make(dtype)


def _unroll(ev: TritonInterpreter, node: ast.For, name: str, counted: Range) -> None:
    """A long loop, or one of unknown length, gets its first pass and one for all the others."""
    trace, frame, unrolled = ev.dsl.trace, ev.frame, ev.unrolled
    for bound in counted.bounds:
        ev.demand(bound, node.iter, "tl.static_range")
    trace.calls[-1].declared.add(name)
    numbers = unpacking.concrete_range(counted)
    is_whole = numbers is not None and len(numbers[: _MOST_PASSES + 1]) * unrolled <= _MOST_PASSES
    is_whole = is_whole or (numbers is not None and len(numbers[:2]) < 2)
    start = counted.bounds[0] if len(counted.bounds) > 1 else ev.symbols.const(0)
    first = start if start.stage is STATIC else ev.symbols.unknown(name, STATIC)
    passes = [ev.symbols.const(number) for number in numbers or ()] if is_whole else [first]
    ev.unrolled *= max(len(passes), 2)
    for index in passes:
        ev.assign(name, index, node)
        ev.run(node.body)
    if not is_whole:
        changed = [n for n in syntax.assigned(frame.module, node) if n != name]
        _forget(ev, node, changed, keeps_declared=True)
        later = ev.symbols.unknown(name, STATIC)
        later.kind, later.nullable = "int", False
        ev.assign(name, later, node)
        outer, trace.in_later_pass = trace.in_later_pass, trace.in_later_pass or numbers is None
        if unrolled <= _MOST_PASSES:
            ev.run(node.body)
        trace.in_later_pass = outer
        _forget(ev, node, changed, keeps_declared=False)
    ev.unrolled = unrolled


def _forget(ev: TritonInterpreter, node: ast.For, changed: list[str], keeps_declared: bool) -> None:
    """Passes that were not traced may have bound these names, to values of any type."""
    trace, frame = ev.dsl.trace, ev.frame
    for name in changed:
        old = frame.env.get(name)
        is_declared = old is not None and not old.lazy and name in trace.calls[-1].declared
        if not (is_declared and keeps_declared):
            site = frame.sites.get(name, node)
            is_tensor = old is not None and old.stage is RUNTIME
            unknown = computed(ev, block_type(ev, None, None), "either", (), node)
            ev.assign(name, unknown if is_tensor else trace.perhaps_bound, site)


def _while(ev: TritonInterpreter, node: ast.While) -> None:
    if node.orelse:
        refuse(ev, node.orelse[0], Refusal.LOOP_ELSE)
    test = ev.eval(node.test)
    for cond, arm in ev.arms(test):
        with ev.under(cond):
            _check_while(ev, arm, node.test)
    region = _open(ev, RegionKind.WHILE, node, test)
    joins.leave(ev, region, [_trace(ev, region, []), _trace(ev, region, node.body)])


def _check_while(ev: TritonInterpreter, test: Value, node: ast.expr) -> None:
    held, trace = type_of(test), ev.dsl.trace
    if test.stage is STATIC:
        read = (ev.frame.env.get(n.id) for n in ast.walk(node) if type(n) is ast.Name)
        one = next((value for value in read if value in trace.ones), None)
        if not (one and operators.require_tensor(ev, one, node, None)):
            if type(test) is Const or trace.is_kernel:
                refuse(ev, node, Refusal.STATIC_WHILE)
    elif many := shapes.has_many(ev, held.shape):
        refuse(ev, node, Refusal.BLOCK_TEST, held, when=many)
    elif held.name not in (None, "int1") and ev.dsl.release.has("while-needs-int1"):
        refuse(ev, node, Refusal.WRONG_DTYPE, "while", held.name, "int1")
    else:
        operators.require_tensor(ev, test, node, None)


def _return(ev: TritonInterpreter, node: ast.Return) -> bool:
    value = ev.eval(node.value) if node.value else ev.none(node, NoneOrigin.BARE_RETURN)
    call = ev.dsl.trace.calls[-1]
    if _enclosing_loop(ev):
        refuse(ev, node, Refusal.RETURN_IN_LOOP)
        return True
    call.returns.append(Return(ev.pc, value, node))
    if not (ev.regions and ev.regions[-1].frame is ev.frame):
        call.returned = ev.logic.either(call.returned, ev.pc)
    return True


def fail(ev: TritonInterpreter, node: ast.AST, refusal: Refusal, *details: object) -> None:
    """Something that is written to stop the compile. It is a fault only where no static test of
    an unknown value leads to it; elsewhere it says which specialisations are not meant to be."""
    region = ev.regions[-1] if ev.regions else None
    is_under_runtime_test = region and region.kind is RegionKind.IF and region.pc == ev.pc
    if ev.pc == ev.dsl.trace.pc or (is_under_runtime_test and type(node) is ast.Raise):
        refuse(ev, node, refusal, *details)
    else:
        ev.assume(FALSE)


def _raise(ev: TritonInterpreter, node: ast.Raise) -> None:
    fail(ev, node, Refusal.SYNTAX, "Raise")


def _assert(ev: TritonInterpreter, node: ast.Assert) -> None:
    """It is checked on the device, and only in debug mode; but it tells what the author means."""
    for cond, arm in ev.arms(ev.eval(node.test)):
        if arm.stage is STATIC:
            with ev.under(cond):
                ev.assume(ev.symbols.truth(arm, node.test))


def _jump(ev: TritonInterpreter, node: ast.Break | ast.Continue) -> None:
    refuse(ev, node, Refusal.JUMP, type(node).__name__.lower())


def _unsupported(ev: TritonInterpreter, node: ast.stmt) -> None:
    expressions.unsupported(ev, node)
    for name in syntax.assigned(ev.frame.module, ast.If(ast.Constant(True), [node], [])):
        ev.assign(name, ev.symbols.unknown(name), node)


HANDLERS: dict[type, Callable[[Any, Any], bool | None]] = {
    **dict.fromkeys((ast.Try, ast.Delete, ast.Global, ast.Nonlocal, ast.Match), _unsupported),
    **dict.fromkeys((ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef), _unsupported),
    ast.AnnAssign: assignments.run_annotated,
    ast.Assert: _assert,
    ast.Assign: assignments.run_assign,
    ast.AugAssign: assignments.run_augmented,
    ast.Break: _jump,
    ast.Continue: _jump,
    ast.For: _for,
    ast.If: _if,
    ast.Raise: _raise,
    ast.Return: _return,
    ast.While: _while,
}
