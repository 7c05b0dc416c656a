"""An access that lacks the mask of its twin, and lanes that a mask leaves undefined."""

import ast
from collections.abc import Iterator

from kcheck.dialects.triton.facts import MissingMask, UndefinedLanes
from kcheck.dialects.triton.operators import is_plain
from kcheck.dialects.triton.passes.numbering import Numbering
from kcheck.dialects.triton.state import Access, TritonInterpreter
from kcheck.dialects.triton.values import Tensor, parts, type_of
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import STATIC, Const, Sym, Value
from kcheck.source.parsing import walk

_LINEAR = frozenset({"Add", "Mult", "view", "cast"})
_SUMS = _LINEAR - {"Mult"}
_CONJUNCTION = frozenset({"BitAnd", "And", "view"})
# The operations after which a lane that was loaded as zero is still an arbitrary number.
_KEEPING = frozenset({"cast", "Add", "Sub", "Mult", "Div", "USub", "maximum", "minimum", "either"})


def _bounds(mask: Value) -> Iterator[tuple[Value, Value]]:
    """The tests `offsets < bound` that a mask is made of."""
    for part in parts(mask, _CONJUNCTION):
        if type(part) is Tensor and part.op in ("Lt", "Gt"):
            offsets, bound = part.operands if part.op == "Lt" else part.operands[::-1]
            if type_of(offsets).shape and type_of(bound).shape == ():
                yield _unviewed(offsets), bound


def _unviewed(value: Value) -> Value:
    return _unviewed(value.operands[0]) if type(value) is Tensor and value.op == "view" else value


def missing_masks(ev: TritonInterpreter) -> Iterator[MissingMask]:
    accesses = ev.dsl.trace.accesses
    bare = [
        a
        for a in accesses
        if _is_bare(a) and type_of(a.pointer).shape and is_plain(type_of(a.pointer))
    ]
    number = Numbering()
    bounded: dict[int, list[tuple[Access, Value]]] = {}
    lookalikes: set[Value] = set()
    """Equal to some offsets that are masked, but used beside them for another axis."""
    for twin in accesses if bare else ():
        limited = dict(_bounds(twin.mask)) if twin.mask else {}
        terms = set(parts(twin.pointer, _LINEAR)) if limited else set()
        for offsets, bound in limited.items():
            alike = {term for term in terms if number(term) == number(offsets)}
            if alike and _can_fail(ev, offsets, bound):
                bounded.setdefault(number(offsets), []).append((twin, bound))
                lookalikes |= alike - limited.keys() if offsets in alike else set()
    for access in bare if bounded else ():
        own = (term for term in parts(access.pointer, _LINEAR) if term not in lookalikes)
        for key in sorted(bounded.keys() & set(map(number, own))):
            for twin, bound in bounded[key]:
                if _runs_alike(access, twin):
                    place = twin.site.frame.module, twin.node
                    is_padded = _may_be_padded(ev, access, twin, bound)
                    yield MissingMask(access.node, place, is_padded, site=access.site)
                    break


def _has_own_pitch(ev: TritonInterpreter, access: Access, twin: Access, bound: Value) -> bool:
    """Whether its rows have a length of their own, which is no stride and is not the twin's."""
    others = {_given(bound), *map(_given, parts(twin.pointer, _LINEAR))}
    products = (p for p in parts(access.pointer, _LINEAR) if type(p) is Tensor and p.op == "Mult")
    factors = {_given(factor) for product in products for factor in product.operands} - others
    measures = filter(None, map(ev.dsl.measures.get, factors))
    is_computed = any(type(factor) is Sym and factor.operator == "Mult" for factor in factors)
    return is_computed or any(measure.name != "stride" for measure in measures)


def _has_rows_of_a_block(ev: TritonInterpreter, access: Access) -> bool:
    """Whether some access to its memory starts just where the lanes of this one end."""
    terms = parts(access.pointer, _LINEAR)
    ends = {term.operands[1] for term in terms if type(term) is Tensor and term.op == "arange"}
    return any(
        not ends.isdisjoint(parts(other.pointer, _SUMS))
        for other in ev.dsl.trace.accesses
        if type_of(other.pointer).argument is type_of(access.pointer).argument
    )


def _picks_a_part(access: Access, bound: Value) -> bool:
    """Whether its mask is a test against a number that no argument decides, as no size would be."""
    test = access.mask.place[1] if type(access.mask) is Tensor else None
    function = access.site.frame.function
    if type(test) is not ast.Compare or type(bound) is not Const or function is None:
        return False
    own = function.module.binder.table(function.node).bindings

    def is_fixed(side: ast.expr) -> bool:
        names = (node.id for node in walk(side) if type(node) is ast.Name)
        return all(type(each.value) is ast.Constant for name in names for each in own.get(name, ()))

    return any(map(is_fixed, (test.left, *test.comparators)))


def _is_bare(access: Access) -> bool:
    """Whether it is written with no mask. One that is None under a flag is meant to be."""
    return not access.mask and not _passes(access.node, "mask", 1 + (access.op != "load"))


def _passes(call: ast.AST, keyword: str, position: int) -> bool:
    if not isinstance(call, ast.Call):
        return False
    given = [
        *call.args[position : position + 1],
        *(k.value for k in call.keywords if k.arg == keyword),
    ]
    return any(not (type(node) is ast.Constant and node.value is None) for node in given)


def _runs_alike(access: Access, twin: Access) -> bool:
    """Whether no test, static or not, stands before one of them alone."""
    own, other = (
        [(r.node, r.arm) for r in a.site.regions if r.kind is RegionKind.IF] for a in (access, twin)
    )
    return access.site.when == twin.site.when and own == other


def _given(bound: Value) -> Value:
    """The host's value, if a bound is an argument."""
    return bound.operands[0] if type(bound) is Tensor and bound.op == "argument" else bound


def _can_fail(ev: TritonInterpreter, offsets: Value, bound: Value) -> bool:
    """Whether the bound may be below the end of the offsets. A static one that is not the size of
    a tensor is likely that of a tile, which they never pass."""
    given = _given(bound)
    end = offsets.operands[1] if type(offsets) is Tensor and offsets.op == "arange" else None
    if type(given) is Const and type(end) is Const:
        return bool(given.value < end.value)
    return given is not end and (bound.stage is not STATIC or bound in ev.dsl.measures)


def _may_be_padded(ev: TritonInterpreter, access: Access, twin: Access, bound: Value) -> bool:
    """Whether the memory may be larger than the bound. It is not if the kernel itself masks an
    access to it, or if a caller passes it, or it has the size of something that a caller passes."""
    argument = type_of(access.pointer).argument
    if argument is None:
        return True
    if _has_rows_of_a_block(ev, access):
        return True
    if argument is type_of(twin.pointer).argument:
        return False
    if _has_own_pitch(ev, access, twin, bound) or _picks_a_part(twin, bound):
        return True
    tensor = argument.value
    while (made := ev.dsl.tensors.get(tensor)) and (source := made.view_of or made.like):
        tensor = source
    if made:
        return _given(bound) not in (made.sizes or ())
    return not (type(tensor) is Sym and tensor.free and isinstance(argument.node, ast.expr))


def undefined_lanes(ev: TritonInterpreter) -> Iterator[UndefinedLanes]:
    for reduction in ev.dsl.trace.extrema:
        through = _KEEPING | {"abs"} if "min" in reduction.op else _KEEPING
        found = [part for part in parts(reduction.pointer, through) if type(part) is Tensor]
        if any(_may_repair(part) for part in found):
            continue
        for load in found:
            is_partial = load.op == "load" and len(load.operands) == 2
            if is_partial and not _passes(load.place[1], "other", 2) and _varies(load, reduction):
                yield UndefinedLanes(reduction.node, load.place, reduction.op, site=reduction.site)
                break


def _may_repair(part: Tensor) -> bool:
    """A select, a square, or a mask in arithmetic, may give the other lanes a harmless value."""
    is_square = part.op == "Mult" and part.operands[0] is part.operands[1]
    return part.op == "where" or is_square or part.type.name == "int1"


def _varies(load: Tensor, reduction: Access) -> bool:
    """Whether the mask of a load cuts the axis that is reduced."""
    shape, mask, axis = load.type.shape, type_of(load.operands[1]).shape, reduction.value
    if not shape or not mask or shape != type_of(reduction.pointer).shape:
        return False
    cut = [extent != 1 for extent in (1,) * (len(shape) - len(mask)) + mask]
    return cut[axis.value % len(cut)] if type(axis) is Const else any(cut)
