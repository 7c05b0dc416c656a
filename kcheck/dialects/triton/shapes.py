"""Extents and broadcasting."""

import ast
import math
from collections.abc import Callable, Iterator, Sequence

from kcheck.dialects.triton.facts import Refusal
from kcheck.dialects.triton.state import TritonInterpreter, refuse
from kcheck.dialects.triton.types import Extent, Shape
from kcheck.engine.values import STATIC, Choice, Const, Value
from kcheck.logic.atoms import Test
from kcheck.logic.bdd import TRUE, Cond

MOST_ELEMENTS = 1 << 20

Setting = tuple[Cond, Sequence[int]]


def extent_of(value: Value) -> Extent:
    if type(value) is Const:
        return int(value.value) if isinstance(value.value, int) else None
    return value if value.stage is STATIC else None


def violation(
    ev: TritonInterpreter, extents: Sequence[Extent], is_wrong: Callable[..., object]
) -> Setting | None:
    """Numbers that the extents take together and that are wrong, with when they take them."""
    return next(_violations(ev, list(extents), is_wrong, TRUE), None)


def _violations(
    ev: TritonInterpreter, extents: list[Extent], is_wrong: Callable[..., object], when: Cond
) -> Iterator[Setting]:
    tuned, logic = ev.dsl.trace.tuned, ev.logic
    columns = []
    for extent in extents:
        if type(extent) is Choice:
            for cond, arm in extent.arms:
                if logic.both(ev.pc, narrower := logic.both(when, cond)):
                    chosen = [extent_of(arm) if e is extent else e for e in extents]
                    yield from _violations(ev, chosen, is_wrong, narrower)
            return
        if isinstance(extent, Value) and extent in tuned:
            columns.append(tuned[extent])
        elif type(extent) is not int:
            return
    for config in range(len(columns[0].values) if columns else 1):
        numbers = [tuned[e].values[config] if isinstance(e, Value) else e or 0 for e in extents]
        if is_wrong(*numbers):
            cond = when
            for key in sorted({k for c in columns for k in c.keys}, key=lambda k: k.spelling):
                value = tuned[key].values[config]
                cond = logic.both(cond, ev.symbols.atoms.holds(key, Test.EQUALS, value))
            if logic.both(ev.pc, cond):
                yield cond, numbers


def require(
    ev: TritonInterpreter,
    node: ast.AST,
    extents: Sequence[Extent],
    is_wrong: Callable[..., object],
    refusal: Refusal,
    *details: object,
) -> bool:
    """Refuse wrong extents; their numbers follow the `details`. False if they always are wrong."""
    if found := violation(ev, extents, is_wrong):
        refuse(ev, node, refusal, *details, *found[1], when=found[0])
    return not found or found[0] != TRUE


def checked(ev: TritonInterpreter, shape: Shape, node: ast.AST) -> Shape | None:
    """The shape of a new block, or None if there is no such block."""
    sound = ev.dsl.trace.sound_shapes
    if shape not in sound:
        facts = len(ev.facts)
        for extent in shape:
            if not require(ev, node, [extent], lambda n: n < 1 or n & n - 1, Refusal.EXTENT):
                return None
        if not require(ev, node, shape, _is_too_large, Refusal.TOO_LARGE):
            return None
        if len(ev.facts) == facts and Choice not in map(type, shape):
            sound.add(shape)
    return shape


def _is_too_large(*extents: int) -> bool:
    return math.prod(extents) > MOST_ELEMENTS


def broadcast(
    ev: TritonInterpreter, left: Shape | None, right: Shape | None, node: ast.AST
) -> Shape | None:
    """The shape of an elementwise operation."""
    if left is None or right is None:
        return None
    if not right or left == right:
        return left
    if not left:
        return right
    rank = max(len(left), len(right))
    found: list[Extent] = []
    for a, b in zip(padded(left, rank), padded(right, rank), strict=True):
        if a == b or b == 1:
            found.append(a)
        elif a == 1:
            found.append(b)
        elif require(ev, node, [a, b], _clash, Refusal.BROADCAST, left, right):
            found.append(a if type(a) is int else b if type(b) is int else None)
        else:
            return None
    return checked(ev, tuple(found), node)


def _clash(a: int, b: int) -> bool:
    return a != b and 1 not in (a, b)


def padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


def difference(ev: TritonInterpreter, left: Shape | None, right: Shape | None) -> Cond | None:
    """Specialisations in which two shapes surely differ."""
    if left is None or right is None or left == right:
        return None
    if len(left) != len(right):
        return TRUE
    pairs = zip(left, right, strict=True)
    found = next(filter(None, (violation(ev, pair, int.__ne__) for pair in pairs)), None)
    return found[0] if found else None


def has_many(ev: TritonInterpreter, shape: Shape | None) -> Cond | None:
    """Specialisations in which a block has more than one element. One whose extent is a
    parameter has, or it would not be a parameter."""
    for extent in shape or ():
        if found := violation(ev, [extent], lambda n: n > 1):
            return found[0]
    is_open = any(isinstance(e, Value) and type(e) is not Choice for e in shape or ())
    return TRUE if is_open and not any(e in ev.dsl.trace.tuned for e in shape or ()) else None
