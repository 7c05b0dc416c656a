"""The shapes of copies, reductions and the other operations with a source and a destination."""

from collections.abc import Sequence

from kcheck.dialects.tilelang.misuses import (
    DynamicExtent,
    NotMemory,
    ReducedShape,
    ShapeFault,
    ShapeMismatch,
    Tile,
    WrongSpace,
)
from kcheck.dialects.tilelang.sizes import ONE, Size
from kcheck.dialects.tilelang.tensors.cases import Case
from kcheck.dialects.tilelang.values import (
    FRAGMENT,
    GLOBAL,
    LOCAL,
    SHARED,
    TMEM,
    Expr,
    Load,
    Operation,
    is_region,
    number,
)
from kcheck.engine.facts import Fact
from kcheck.engine.values import Const

_LEVELS = {SHARED: 1, TMEM: 1, FRAGMENT: 2, LOCAL: 2}
"""A copy runs over the extents of the side with the higher level, and at a tie the source's."""
Extents = Sequence[Size]


def operand(case: Case, operation: Operation, name: str) -> Tile | None:
    value = operation.arguments.get(name)
    return case.tile(value, operation.node_of(name)) if value else None


def _clash(ours: Extents, theirs: Extents) -> bool:
    return len(ours) != len(theirs) or any(map(Size.differs_from, ours, theirs))


def static_fragments(case: Case, operation: Operation) -> Fact | None:
    for name in ("src", "dst", "buffer", "out"):
        tile = operand(case, operation, name)
        if tile and tile.is_whole and tile.buffer.memory.space is FRAGMENT:
            if extent := next((e for e in tile.extents if e.is_dynamic), None):
                return DynamicExtent(tile.node, tile, extent, operation.op)
    return None


def copy(case: Case, operation: Operation) -> Fact | None:
    given = [case.pick(operation.arguments[name]) for name in ("src", "dst")]
    for name, value in zip(("src", "dst"), given, strict=True):
        is_computed = isinstance(value, Expr) and value.op in ("Add", "Sub", "Mult", "Div")
        if type(value) is Const or is_computed:
            return NotMemory(operation.node_of(name), operation.op)
    source, target = operand(case, operation, "src"), operand(case, operation, "dst")
    if not source or not target:
        return None
    starts = [isinstance(value, Load) and not is_region(value) for value in given]
    if any(starts):
        start, other = (source, target) if starts[0] else (target, source)
        is_short = not all(starts) and len(start.extents) < len(other.extents)
        fault = ShapeFault.START if is_short else None
        source, target = start, other
    elif source.is_whole and target.is_whole:
        fault = ShapeFault.UNEQUAL if _unequal(source.extents, target.extents) else None
    else:
        fault = _sliced(source, target)
    return ShapeMismatch(operation.node, fault, operation.op, source, target) if fault else None


def _unequal(ours: Extents, theirs: Extents) -> bool:
    """Whole buffers are compared as they are written, so a dynamic size equals no number."""
    pairs = [*zip(ours, theirs, strict=False), *zip(theirs, ours, strict=False)]
    return any(a.is_dynamic and b.number for a, b in pairs) or _clash(ours, theirs)


def _sliced(source: Tile, target: Tile) -> ShapeFault | None:
    """The extents other than 1 are matched up, in order."""
    ours, theirs = ([e for e in tile.extents if e != ONE] for tile in (source, target))
    numbers = [[e.number for e in side if e.number] for side in (ours, theirs)]
    if len(ours) != len(theirs):
        is_sure = len(numbers[0]) > len(theirs) or len(numbers[1]) > len(ours)
        return ShapeFault.UNEQUAL if is_sure else None  # a symbolic extent may be 1
    if (numbers[0] == numbers[1] and _shifted(ours, theirs)) or not _clash(ours, theirs):
        return None
    excess = [(a - b).number or 0 for a, b in zip(ours, theirs, strict=True)]
    source_level, target_level = (_LEVELS.get(t.buffer.memory.space, 0) for t in (source, target))
    if source_level < target_level:
        return ShapeFault.UNEQUAL if max(excess) > 0 else ShapeFault.IGNORED_SOURCE
    fills_a_corner = target.is_whole and max(excess) <= 0 > min(excess)
    return None if fills_a_corner else ShapeFault.IGNORED_DESTINATION


def _shifted(ours: Extents, theirs: Extents) -> bool:
    """Whether the symbolic extents stand at other places, so that they may be 1."""
    return [e.number is None for e in ours] != [e.number is None for e in theirs]


def alike(case: Case, operation: Operation) -> Fact | None:
    """A scan, or an atomic on tiles. Only whole buffers are compared."""
    name = "value" if operation.op.startswith("atomic_") else "src"
    source, target = operand(case, operation, name), operand(case, operation, "dst")
    if source and target and source.is_whole and target.is_whole:
        if _clash(source.extents, target.extents):
            return ShapeMismatch(operation.node, ShapeFault.UNEQUAL, operation.op, source, target)
    return None


def transpose(case: Case, operation: Operation) -> Fact | None:
    source, target = operand(case, operation, "src"), operand(case, operation, "dst")
    if source and target and len(source.extents) == len(target.extents) == 2:
        if source.is_whole and target.is_whole and _clash(source.extents[::-1], target.extents):
            return ShapeMismatch(
                operation.node, ShapeFault.NOT_TRANSPOSED, operation.op, source, target
            )
    return None


def reduction(case: Case, operation: Operation) -> Fact | None:
    source, target = operand(case, operation, "buffer"), operand(case, operation, "out")
    for tile in (source, target):
        if tile and tile.buffer.memory.space is GLOBAL:
            return WrongSpace(tile.node, operation.op, tile.buffer)
    given = operation.arguments.get("dim")
    axis = number(case.pick(given)) if given else -1
    if not source or not target or axis is None:
        return None
    if not all(tile.is_whole or set(tile.extents) != {ONE} for tile in (source, target)):
        return None  # it may be where a tile starts
    rank = len(source.extents)
    axis += rank * (axis < 0)
    keeps = [ONE] * (len(target.extents) == rank)

    def reduced(along: int) -> list[Size]:
        return [*source.extents[:along], *keeps, *source.extents[along + 1 :]]

    fitting = next((a for a in range(rank) if reduced(a) == list(target.extents)), None)
    if 0 <= axis < rank and not _clash(reduced(axis), target.extents):
        unlike = [(a, b) for a, b in zip(reduced(axis), target.extents, strict=True) if a != b]
        if fitting is None or not unlike or not case.assume_unequal(*unlike[0]):
            return None
    return ReducedShape(operation.node, operation.op, source, target, axis, fitting)
