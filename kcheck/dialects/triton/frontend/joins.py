"""Where control flow that runs on the device meets again, each name must have one type."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager

from kcheck.dialects.triton import operators, shapes
from kcheck.dialects.triton.facts import ConfinedRead, StaticReassigned, TypeChange
from kcheck.dialects.triton.state import TritonInterpreter, block_type, computed
from kcheck.dialects.triton.values import Tensor, is_dtype, is_static_number, type_of
from kcheck.engine.python import names
from kcheck.engine.python.poison import Poison
from kcheck.engine.regions import Region
from kcheck.engine.values import RUNTIME, STATIC, TUPLE, Arms, NoneValue, Seq, Sym, Value, Varying
from kcheck.logic.bdd import TRUE, Cond

Variables = dict[str, Value]
Sites = dict[str, ast.AST]


class Confined(Poison):
    """A name that was first bound in a region, and is gone after it."""

    def __init__(self, name: str, region: Region, bound_at: ast.AST | None) -> None:
        self.name, self.region, self.bound_at = name, region, bound_at

    def on_read(self, ev: TritonInterpreter, node: ast.AST, when: Cond) -> Value | None:  # type: ignore[override]
        if self.name not in ev.frame.module.bindings:  # or the read finds the global
            ev.record_since_entry(ConfinedRead(node, self.name, self.region, self.bound_at), when)
        return ev.symbols.unknown(node)


class SpentIndex(Confined):
    """The index of a loop that has ended. It keeps its type, but has no value."""

    def __init__(self, name: str, region: Region, index: Value) -> None:
        super().__init__(name, region, None)
        self.index = index


def is_bound(value: Value) -> bool:
    return not value.lazy or type(value) is SpentIndex


def _together(ev: TritonInterpreter, values: list[Value]) -> list[tuple[Cond, list[Value]]]:
    """What some values can be together."""
    logic = ev.logic
    found: list[tuple[Cond, list[Value]]] = [(TRUE, [])]
    for position, value in enumerate(values):
        if (earlier := values.index(value)) < position or not isinstance(value, Varying):
            found = [(c, [*row, row[earlier] if earlier < position else value]) for c, row in found]
            continue
        joint = (
            (logic.both(c, own), [*row, arm]) for own, arm in ev.arms(value) for c, row in found
        )
        found = [(cond, row) for cond, row in joint if logic.both(ev.pc, cond)]
    return found


def pairs(ev: TritonInterpreter, a: Value, b: Value) -> list[tuple[Cond, Value, Value]]:
    return [(cond, x, y) for cond, (x, y) in _together(ev, [a, b])]


def difference(ev: TritonInterpreter, a: Value, b: Value) -> Cond | None:
    """Specialisations in which two values surely have different types."""
    a, b = (v.index if type(v) is SpentIndex else v for v in (a, b))
    if any(
        type(v) is Sym or (type(v) is Tensor and v.is_opaque and Seq in (type(a), type(b)))
        for v in (a, b)
    ):
        return None
    if type(a) is Seq and type(b) is Seq:
        if a.open or b.open:
            return None
        if len(a.items) != len(b.items):
            return TRUE
        inner = (pairs(ev, x, y) for x, y in zip(a.items, b.items, strict=True))
        differing = ((cond, difference(ev, x, y)) for each in inner for cond, x, y in each)
        return next((ev.logic.both(cond, where) for cond, where in differing if where), None)
    if type(a) is not Tensor or type(b) is not Tensor:
        is_known = all(isinstance(v, Tensor | Seq | NoneValue) or is_dtype(v) for v in (a, b))
        return TRUE if is_known and Tensor in (type(a), type(b)) else None
    x, y = a.type, b.type
    for one, other in ((x.name, y.name), (x.pointee, y.pointee)):
        if one and other and one != other:
            return TRUE
    if operators.is_plain(x) != operators.is_plain(y):
        return None
    return shapes.difference(ev, x.shape, y.shape)


def either(ev: TritonInterpreter, a: Value, b: Value, node: ast.AST) -> Value:
    """The value that is one of two, which have the same type."""
    return ev.merge([(cond, _either(ev, x, y, node)) for cond, x, y in pairs(ev, a, b)], node)


def _either(ev: TritonInterpreter, a: Value, b: Value, node: ast.AST) -> Value:
    if a is b:
        return a
    if type(a) is Seq and type(b) is Seq and len(a.items) == len(b.items):
        items = [either(ev, x, y, node) for x, y in zip(a.items, b.items, strict=True)]
        return ev.seq(TUPLE, items, a.open or b.open)
    known = [value.type for value in (a, b) if type(value) is Tensor and not value.is_opaque]
    if not known or difference(ev, a, b) == TRUE:
        return ev.symbols.unknown(node)
    x, y = known[0], known[-1]
    shape = y.shape if x.shape is None or None in x.shape else x.shape
    argument = x.argument if type_of(a).argument is type_of(b).argument else None
    held = block_type(ev, x.name or y.name, shape, x.pointee or y.pointee, argument)
    return computed(ev, held, "either", (a, b), node)


def leave(
    ev: TritonInterpreter, region: Region, ends: list[tuple[Variables, Sites]], index: str = ""
) -> None:
    """Give the names that a region assigned their values after it. `ends` has the variables at
    the end of each body, and for a loop first those of not running at all."""
    frame = ev.frame
    outer, sites = frame.env, dict(frame.sites)
    changed = {
        n: at.get(n, region.node)
        for env, at in ends
        for n, v in env.items()
        if outer.get(n) is not v
    }
    changed.pop(index, None)
    for name, site in changed.items():
        old, first, second = (
            env.get(name, names.UNBOUND) for env in (outer, ends[0][0], ends[1][0])
        )
        at = [made.get(name, site) for _, made in ends]
        gone = Confined(name, region, at[second is not old])
        found: Arms = []
        for cond, (before, a, b) in _together(ev, [old, first, second]):
            with ev.under(cond):
                if is_bound(before):
                    after = _carry(ev, name, region, before, (a, b), at, sites.get(name))
                else:
                    after = _introduce(ev, gone, before, (a, b), at)
            found.append((cond, after))
        names.assign(ev, name, ev.merge(found, site), site)


def _introduce(
    ev: TritonInterpreter,
    gone: Confined,
    before: Value,
    values: tuple[Value, Value],
    at: list[ast.AST],
) -> Value:
    """A name that had no value survives only if both arms of an `if` bind it."""
    (a, b), name, region = values, gone.name, gone.region
    if not (is_bound(a) or is_bound(b)):
        return next((value for value in values if value is not before), before)
    if not (is_bound(a) and is_bound(b)) or name in ev.dsl.trace.calls[-1].declared:
        return gone
    if any(type(value) is NoneValue or is_dtype(value) for value in values):
        ev.record_since_entry(TypeChange(at[1], name, a, b, at[0], region))
        return ev.symbols.unknown(name)
    if differs := difference(ev, a, b):
        ev.record_since_entry(TypeChange(at[1], name, a, b, at[0], region), differs)
    return next((value for value in values if value.lazy), None) or _either(ev, a, b, region.node)


def _carry(
    ev: TritonInterpreter,
    name: str,
    region: Region,
    before: Value,
    values: tuple[Value, Value],
    at: list[ast.AST],
    first_at: ast.AST | None,
) -> Value:
    """A name that had a value must keep its type."""
    if before is ev.dsl.trace.perhaps_bound:
        return before
    for after, site in zip(values, at, strict=True):
        if after is before:
            continue
        if type(before) is Tensor and is_static_number(after):  # the index of a static loop
            if ev.dsl.release.has("joins-by-handle"):
                ev.record_since_entry(TypeChange(site, name, before, after, first_at, region))
            return ev.symbols.unknown(name)
        if _is_static(ev, before):
            if after.stage is not STATIC or type(after) is NoneValue or is_dtype(after):
                return _reassign_static(ev, name, region, before, site)
        elif type(before) is Tensor and operators.require_tensor(ev, before, site, None):
            continue
        elif differs := difference(ev, before, after):
            ev.record_since_entry(TypeChange(site, name, before, after, first_at, region), differs)
            return ev.symbols.unknown(name)
    if _is_static(ev, before):
        return before
    a, b = values
    return next((value for value in values if value.lazy), None) or _either(ev, a, b, region.node)


def _is_static(ev: TritonInterpreter, value: Value) -> bool:
    """An annotation does not bind the callers of a function, only a launch."""
    if type(value) is Sym and value.stage is STATIC:
        return is_static_number(value) or is_dtype(value) or ev.dsl.trace.is_kernel
    return value.stage is STATIC and type(value) is not Seq and not value.lazy


def _reassign_static(
    ev: TritonInterpreter, name: str, region: Region, before: Value, site: ast.AST
) -> Value:
    if not operators.require_tensor(ev, before, site, None):
        is_bare = (type(before) is NoneValue or is_dtype(before)) and name in ev.frame.sites
        is_bare = is_bare and name not in ev.dsl.trace.calls[-1].declared and not region.is_loop
        is_dropped = is_bare and ev.dsl.release.has("joins-by-handle")
        ev.record_since_entry(StaticReassigned(site, name, region, is_dropped))
    return ev.symbols.unknown(name)


@contextmanager
def unless_one(ev: TritonInterpreter, test: Value) -> Iterator[None]:
    """Trace the arms of a test. If it is static when an argument is 1, it may be there to keep
    that specialisation out of an arm."""
    evidence = ev.dsl.trace.evidence
    tested = [a for _, arm in ev.arms(test) for a in operators.static_if_one(ev, arm)]
    hidden = {a: evidence.pop(a) for a in tested if a in evidence and test.stage is RUNTIME}
    yield
    evidence.update(hidden)
