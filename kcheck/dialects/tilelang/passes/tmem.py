"""Counts the columns of tensor memory that a launch allocates."""

from __future__ import annotations

from collections.abc import Sequence

from kcheck.dialects.tilelang.dtypes import bits_of
from kcheck.dialects.tilelang.facts import TooManyColumns
from kcheck.dialects.tilelang.program import Block, Statement
from kcheck.dialects.tilelang.state import TileInterpreter, report
from kcheck.dialects.tilelang.values import Buffer, number

LIMIT = 512
_SMALLEST = 32
_NARROW_ALIGNMENT = 4


def allocated(columns: int) -> int:
    """The size of the allocation that holds so many columns."""
    return max(_SMALLEST, 1 << (columns - 1).bit_length())


def packed(widths: Sequence[int]) -> int:
    """The total, when a buffer joins an earlier allocation wherever that is strictly cheaper."""
    used: list[int] = []
    for width in sorted(widths, reverse=True):
        step = _SMALLEST if width >= _SMALLEST else _NARROW_ALIGNMENT
        ends = [-(-end // step) * step + width for end in used]
        costs = [
            (allocated(end) - allocated(used[position]), position)
            for position, end in enumerate(ends)
            if end <= LIMIT
        ]
        if costs and min(costs)[0] < allocated(width):
            used[min(costs)[1]] = ends[min(costs)[1]]
        else:
            used.append(width)
    return sum(map(allocated, used))


def _width(buffer: Buffer) -> int | None:
    """With fewer than 128 rows, the layout that an operation picks may fold the columns."""
    shape, bits = [number(extent) for extent in buffer.extents], bits_of(buffer.memory.dtype)
    if len(shape) != 2 or shape[0] != 128 or not shape[1] or not bits:
        return None
    return -(-shape[1] * bits // 32)


def check(ev: TileInterpreter, statements: Sequence[Statement]) -> None:
    launches: dict[Block | None, list[tuple[Buffer, Statement, int]]] = {}
    for buffer, statement in ev.dsl.tensor_memory:
        if (width := _width(buffer)) is None:
            continue
        if width > LIMIT:
            report(
                ev,
                TooManyColumns(statement.node, width, [(buffer.memory, width)], False),
                statement,
            )
        else:
            launch = next((b for b in statement.block.outwards() if b.construct == "Kernel"), None)
            launches.setdefault(launch, []).append((buffer, statement, width))
    for allocations in () if ev.dsl.frees_tensor_memory else launches.values():
        packs = ev.dsl.release.has("packs-tensor-memory")
        for when in dict.fromkeys(statement.when for _, statement, _ in allocations):
            together = [entry for entry in allocations if ev.logic.implies(when, entry[1].when)]
            widths = [width for _, _, width in together]
            total = packed(widths) if packs else sum(map(allocated, widths))
            if total > LIMIT:
                last, buffers = together[-1][1], [(b.memory, width) for b, _, width in together]
                report(ev, TooManyColumns(last.node, total, buffers, not packs), last, when)
                break
