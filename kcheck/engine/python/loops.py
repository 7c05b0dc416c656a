"""Loops that Python runs: unrolled when short and known, else run once for any pass."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, TypeVar

from kcheck.engine import types
from kcheck.engine.closures import Instance, LoopExits
from kcheck.engine.facts import Need
from kcheck.engine.give_ups import Reason
from kcheck.engine.python import constants, containers, mappings, names, objects, unpacking
from kcheck.engine.python.poison import Poison
from kcheck.engine.values import (
    ITERATOR,
    LIST,
    RUNTIME,
    SET,
    TUPLE,
    UNKNOWN,
    Arms,
    Const,
    Map,
    NoneValue,
    Phi,
    Range,
    Seq,
    Staged,
    Sym,
    Value,
    stage_of,
)
from kcheck.logic.atoms import LOOP_RETURNS, UNTRACKED_INPUT, Test
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.semantic import syntax
from kcheck.semantic.nodes import target_names
from kcheck.source.parsing import walk

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

_ALWAYS_UNROLLED = 4
"""So many items are each given a pass, however long the body is."""
_PASSES_OF_WHILE = 2
_Entry = TypeVar("_Entry")


def _items_to_unroll(
    ev: Interpreter, iterable: Value, node: ast.AST, size: int
) -> list[Value] | None:
    """`size` is the number of statements in the body."""
    items, limits = unpacking.listed(ev, iterable, node), ev.limits
    if items is None:
        return None
    passes = len(items) * ev.unrolled
    is_range = type(iterable) is Range
    if len(items) <= 1 or (passes <= _ALWAYS_UNROLLED and not is_range):
        return items
    statements = limits.unrolled_range if is_range else limits.unrolled_items
    if passes <= limits.unrolled_passes and passes * size <= statements:
        return items
    ev.give_up(Reason.LOOP, node)
    return None


def run_for(ev: Interpreter, node: ast.For, iterable: Value | None = None) -> bool:
    """Run a `for` as Python does. `iterable` is its value, if the caller has evaluated it."""
    if iterable is None:
        iterable = ev.eval(node.iter)
        unpacking.prepare(ev, iterable, node.iter)
    size = syntax.size(ev.frame.module, node)
    items = _items_to_unroll(ev, iterable, node.iter, size)
    exits = LoopExits()
    ev.frame.loops.append(exits)

    def any_pass() -> int:
        item = unpacking.typical(ev, iterable, node.target)
        first = _first_pass(ev, iterable, item, node)
        with _announced(ev, node, iterable, item, first):
            _repeat(ev, node, first, lambda: unpacking.bind(ev, node.target, item, node))
        return item.sources | ev.symbols.sources_of(first)

    if items is None:
        pc, entered = ev.pc, ev.logic.both(ev.pc, _is_entered(ev, iterable))
        ev.pc = entered or pc
        around = ev.loops_entered
        _with_settled_heap(ev, node, any_pass)
        ev.loops_entered = around
        if entered:
            ev.pc = ev.logic.either(ev.pc, ev.logic.without(pc, entered))
    else:
        unrolled = ev.unrolled
        ev.unrolled *= len(items) or 1
        for item in items:
            if ev.pc:
                unpacking.bind(ev, node.target, item, node)
                _run_pass(ev, node, exits)
        ev.unrolled = unrolled
    return _finish(ev, node, exits)


def run_while(ev: Interpreter, node: ast.While) -> bool:
    exits = LoopExits()
    ev.frame.loops.append(exits)

    def test() -> Cond:
        return ev.truth(ev.eval(node.test), node.test)

    def any_pass() -> int:
        first = ev.symbols.truth(ev.symbols.input(""), node)
        with _announced(ev, node, None, None, first):
            _repeat(ev, node, first, test)
        return ev.symbols.sources_of(first) | UNTRACKED_INPUT

    for _ in range(
        _PASSES_OF_WHILE // ev.unrolled
    ):  # while constants decide it, it is run as it stands
        if type(node.test) is ast.Constant or not ev.pc or (holds := test()) > TRUE:
            break
        if not holds:
            return _finish(ev, node, exits)
        ev.unrolled *= _PASSES_OF_WHILE + 1
        _run_pass(ev, node, exits)
        ev.unrolled //= _PASSES_OF_WHILE + 1
    if ev.pc and test():
        _with_settled_heap(ev, node, any_pass)
    if ev.pc:
        test()
    if type(node.test) is ast.Constant and node.test.value:
        ev.pc = FALSE
    return _finish(ev, node, exits)


@contextmanager
def _announced(
    ev: Interpreter, node: ast.AST, iterable: Value | None, item: Value | None, first: Cond
) -> Iterator[None]:
    for listener in ev.listeners:
        listener.repeating(node, iterable, item, first)
    yield
    for listener in ev.listeners:
        listener.repeated()


def _is_entered(ev: Interpreter, iterable: Value) -> Cond:
    """Rules out the specialisations in which constants leave a range empty."""
    found = TRUE
    if type(iterable) is Range and iterable.bounds and _counts_up(iterable):
        bounds = iterable.bounds
        for when_start, start in ev.arms(bounds[0] if len(bounds) > 1 else ev.symbols.const(0)):
            for when_stop, stop in ev.arms(bounds[len(bounds) > 1]):
                low, high = constants.integer(start), constants.integer(stop)
                if low is not None and high is not None and high <= low:
                    found = ev.logic.without(found, ev.logic.both(when_start, when_stop))
    return found


def _counts_up(numbers: Range) -> bool:
    return len(numbers.bounds) < 3 or (constants.integer(numbers.bounds[2]) or 0) > 0


def _first_pass(ev: Interpreter, iterable: Value, item: Value, node: ast.AST) -> Cond:
    if type(iterable) is Range and iterable.bounds and type(item) is Sym:
        bounds = iterable.bounds
        start = bounds[0] if len(bounds) > 1 else ev.symbols.const(0)
        if type(start) is Const and _counts_up(iterable):
            ev.assumptions.append(ev.logic.negate(ev.symbols.atom(item, Test.BELOW, start)))
            if type(stop := bounds[len(bounds) > 1]) is Sym and type(start.value) is int:
                empty = _is_below(ev, stop, start.value + 1)
                ev.assume(ev.logic.negate(empty))  # what holds only if it never runs is left alone
                ev.loops_entered = ev.logic.without(ev.loops_entered, empty)
            return ev.symbols.atom(item, Test.EQUALS, start)
    first = ev.symbols.input("")
    first.sources |= item.sources & ~UNTRACKED_INPUT  # a test on the item may tell the first pass
    return ev.symbols.truth(first, node)


def _run_pass(ev: Interpreter, node: ast.For | ast.While, exits: LoopExits) -> None:
    ev.run(node.body)
    ev.pc = ev.logic.either(ev.pc, exits.continued)
    exits.continued = FALSE


def _finish(ev: Interpreter, node: ast.For | ast.While, exits: LoopExits) -> bool:
    ev.frame.loops.pop()
    raised = bool(ev.pc and node.orelse and ev.run(node.orelse))
    ev.pc = ev.logic.either(ev.pc, exits.broke)
    return raised and not exits.broke


def _with_settled_heap(
    ev: Interpreter, node: ast.For | ast.While, any_pass: Callable[[], int]
) -> None:
    """Run the body for any pass, and again if it changed what it may have read of older objects.

    The first run has then made those unknown, but itself was right for the first pass only.
    `any_pass` returns the sources of the tests that tell one pass from another.
    """
    frame, pc, epoch, broke = ev.frame, ev.pc, ev.epoch, ev.frame.loops[-1].broke
    variables = {name: frame.env.get(name) for name in syntax.assigned(frame.module, node)}
    facts, returns, changes = len(ev.facts), len(frame.returns), len(ev.changed_in_loops)
    sources = any_pass()
    if all(created_at > epoch for created_at in ev.changed_in_loops[changes:]):
        return
    tests_pass = sources & ~ev.symbols.sources_of(pc)
    ev.facts[facts:] = [
        fact for fact in ev.facts[facts:] if not ev.symbols.sources_of(fact.when) & tests_pass
    ]
    del frame.returns[returns:]
    for name, value in variables.items():
        _restore(frame.env, name, value)
    ev.pc, frame.loops[-1].broke = pc, broke
    any_pass()


def _repeat(
    ev: Interpreter, node: ast.For | ast.While, first: Cond, start: Callable[[], object]
) -> None:
    """Run the body once, from a state that stands for that before any pass."""
    frame, pc, exits = ev.frame, ev.pc, ev.frame.loops[-1]
    broke_earlier, exits.broke = exits.broke, FALSE
    before = {
        name: frame.env.get(name, names.UNBOUND)
        for name in syntax.assigned(frame.module, node)
        if name in frame.env or name in frame.locals
    }
    unset = Phi(first, names.UNBOUND, ev.symbols.unknown())
    for name, old in before.items():
        value = unset if old is names.UNBOUND else _widen(ev, old, first, name, node)
        frame.env[name] = value if pc == frame.base or old is names.UNBOUND else Phi(pc, value, old)
    ev.epoch += 1
    outer, ev.repeating = ev.repeating, ev.epoch
    serial = len(ev.symbols.atoms)
    start()
    _run_pass(ev, node, exits)
    ev.repeating = outer
    leaves_early = ev.pc != pc
    returned = ev.logic.without(ev.logic.without(pc, ev.pc), exits.broke)
    if leaves_early:  # some pass may leave, which says nothing of the last one
        leaves = ev.symbols.unknown("a pass leaves the loop")
        leaves.sources |= LOOP_RETURNS if returned else 0
        some_pass = ev.symbols.truth(leaves, node)
        exits.broke = ev.logic.both(pc, some_pass) if exits.broke and node.orelse else FALSE
        ev.pc = ev.logic.without(pc, exits.broke)
        if returned and not node.orelse:
            ev.pc = ev.logic.without(pc, ev.logic.both(returned, some_pass))
    exits.broke = ev.logic.either(exits.broke, broke_earlier)
    after, ev.pc = ev.pc, pc
    own = ev.logic.support[first] | -1 << serial
    for name, old in before.items():
        if old is not names.UNBOUND:
            containers.blend_buffers(ev, [old, frame.env.get(name, old)], node)
        value = _after_loop(ev, frame.env.get(name, names.UNBOUND), own, name, node)
        frame.env[name] = value if pc == frame.base else Phi(pc, value, old)
    ev.pc = after


def _is_below(ev: Interpreter, value: Sym, bound: int) -> Cond:
    """For a quotient by a constant, it is said of the dividend too."""
    found = ev.symbols.atom(value, Test.BELOW, ev.symbols.const(bound))
    match value.operator, value.operands:
        case "FloorDiv", [Sym() as dividend, Const(value=int(divisor))] if divisor > 0:
            return ev.logic.either(found, _is_below(ev, dividend, bound * divisor))
    return found


def _widen(ev: Interpreter, old: Value, first: Cond, name: str, node: ast.AST) -> Value:
    """What a variable that the body assigns may hold at the start of any pass."""
    later: Arms = []
    particular = False
    for cond, arm in ev.arms(old):
        if isinstance(arm, Staged):
            stage = RUNTIME if arm.stage == RUNTIME else UNKNOWN
            held, sources = types.outline(arm.type), arm.sources | UNTRACKED_INPUT
            later.append((cond, arm.but(type=held, stage=stage, limit=None, sources=sources)))
        elif type(arm) is Seq and arm.kind is TUPLE:
            later.append((cond, ev.symbols.unknown(name)))
            containers.lose_track(ev, arm, node)
        elif type(arm) is Seq or type(arm) is Map:
            _forget_contents(ev, arm, node)
            later.append((cond, arm))
        elif type(arm) is Instance:
            later.append((cond, successor := _like(ev, arm)))
            particular |= successor is not arm
        else:
            particular |= type(arm) is not Sym
            later.append((cond, ev.symbols.unknown(name)))
    value = ev.merge(later, node)
    return Phi(first, old, value) if particular else value


def _forget_contents(ev: Interpreter, container: Seq | Map, node: ast.AST) -> None:
    """Let it stand for those that will replace it, too."""
    if isinstance(container, Map):
        mappings.put_unknown(ev, container)
        mappings.put(ev, container, ev.symbols.unknown(node), ev.symbols.unknown(node))
    elif container.items and all(item.stage == RUNTIME for item in container.items):
        container.open = True
    else:
        containers.lose_track(ev, container, node)


def _like(ev: Interpreter, original: Instance) -> Instance:
    """An object of the same class and runtime fields, of whose other fields nothing is known."""
    others = [name for name, value in original.fields.items() if stage_of(value) != RUNTIME]
    if not others:
        return original
    made = objects.copy_of(ev, original)
    made.fields.update({name: ev.symbols.unknown(name) for name in others})
    return made


def _after_loop(ev: Interpreter, value: Value, own_tests: int, name: str, node: ast.AST) -> Value:
    """Forget what depends on which pass it was: some pass is taken to have assigned it."""
    if not value.lazy:
        return value
    options = ev.arms(value)
    if len(options) == 1:
        return options[0][1]
    if not any(ev.logic.support[cond] & own_tests for cond, _ in options):
        return value
    result: Value = ev.symbols.unknown(name)
    present = [arm for _, arm in options if not isinstance(arm, (Poison, NoneValue))]
    for arm in present:
        containers.lose_track(ev, arm, node)
    if present and all(arm.stage == RUNTIME for arm in present):
        result = containers.any_item(ev, ev.seq(TUPLE, present), node)
    return result


def comprehension(
    ev: Interpreter, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
) -> Value:
    frame = ev.frame
    made = ev.seq({ast.ListComp: LIST, ast.SetComp: SET}.get(type(node), ITERATOR), [])
    own = [name for clause in node.generators for name in target_names(clause.target)]
    hidden = {name: (frame.env.get(name), frame.sites.get(name)) for name in own}
    element = ast.Tuple([node.key, node.value]) if isinstance(node, ast.DictComp) else node.elt
    _run_clauses(ev, node.generators, element, made)
    for name, (value, site) in hidden.items():
        _restore(frame.env, name, value)
        _restore(frame.sites, name, site)
    if isinstance(node, ast.DictComp):
        return mappings.of_pairs(ev, made.items, not made.open)
    return containers.cap(ev, made)


def _restore(table: dict[str, _Entry], name: str, value: _Entry | None) -> None:
    if value is None:
        table.pop(name, None)
    else:
        table[name] = value


def _widen_named(ev: Interpreter, parts: list[ast.AST]) -> None:
    """Allow for the earlier passes in the variables that `:=` assigns."""
    for node in (node for part in parts for node in walk(part)):
        if type(node) is ast.NamedExpr and (old := ev.frame.env.get(name := node.target.id)):
            names.assign(ev, name, _widen(ev, old, FALSE, name, node), node)


def _run_clauses(
    ev: Interpreter, clauses: list[ast.comprehension], element: ast.expr, made: Seq
) -> None:
    if not clauses:
        made.items.append(ev.eval(element))
        return
    clause, pc = clauses[0], ev.pc
    iterable = ev.eval(clause.iter)
    unpacking.prepare(ev, iterable, clause.iter)
    items: Iterable[Value] | None = _items_to_unroll(ev, iterable, clause.iter, 1)
    unrolled, repeating = ev.unrolled, ev.repeating
    repetition = ExitStack()
    if items is None:
        made.open = True
        items = [typical := unpacking.typical(ev, iterable, clause.target)]
        repetition.enter_context(_announced(ev, clause.iter, iterable, typical, FALSE))
        ev.epoch += 1
        ev.repeating = ev.epoch
        _widen_named(ev, [*clause.ifs, *clauses[1:], element])
    for item in items:
        if len(made.items) > ev.limits.sequence_size:
            ev.give_up(Reason.ITEMS, clause.iter)
            made.open = True
            break
        unpacking.bind(ev, clause.target, item, clause.target)
        for test in clause.ifs:
            if ev.pc:
                ev.pc = ev.logic.both(ev.pc, ev.truth(ev.eval(test), test, Need.FILTER))
        if ev.pc:
            made.open |= ev.pc != pc
            _run_clauses(ev, clauses[1:], element, made)
        ev.pc = pc
    repetition.close()
    ev.unrolled, ev.repeating = unrolled, repeating
