"""Holds each `T.Kernel` to the GPU's limits, and each `T.Pipelined` to the order that it needs."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from kcheck.device import architectures, program
from kcheck.device.inputs import Inputs
from kcheck.device.passes import limits
from kcheck.device.passes.limits import Footprint
from kcheck.device.paths import are_exclusive
from kcheck.device.program import Allocation, Kernel, Launch
from kcheck.dialects.tilelang.program import Block, Statement
from kcheck.dialects.tilelang.state import TileInterpreter, report
from kcheck.dialects.tilelang.values import GLOBAL, SHARED, Buffer, Memory, memory_of, number
from kcheck.engine.facts import Fact
from kcheck.engine.values import Seq, Value


@dataclass(frozen=True, eq=False)
class MisorderedLoad(Fact):
    """`node` is a copy from global to shared memory, directly in a pipelined loop."""

    memory: Memory
    loop: Block
    earlier: Statement
    is_loaded_twice: bool
    """Else the earlier statement reads what the last pass has loaded."""
    architecture: str | None


def check(ev: TileInterpreter, statements: Sequence[Statement]) -> None:
    for statement in statements:
        block = statement.inner
        if block and block.construct == "Kernel" and not ev.dsl.targets_cpu:
            if "is_cpu" not in block.options:
                ev.facts += _check_limits(ev, statement, block)
        elif block and _stages(block):
            _check_order(ev, block)


def _architecture(ev: TileInterpreter) -> str | None:
    return ev.dsl.hardware().architecture or ev.dsl.architecture


def _extents(given: Value | None) -> list[Value]:
    if type(given) is Seq:
        return [] if given.open else given.items
    return [given] if given else []


def _check_limits(ev: TileInterpreter, statement: Statement, block: Block) -> Iterator[Fact]:
    threads, cluster = (_extents(block.options.get(name)) for name in ("threads", "cluster_dims"))
    recorder = ev.dsl.recorder
    inside: list[program.Statement] = [
        allocation
        for allocation in recorder.kernel.all(Allocation)
        if any(guard.region is block for guard in allocation.at.path)
    ]
    kernel = Kernel(inside, [Launch(statement.at, statement.values, threads, cluster)])
    at_peak = partial(_at_peak, ev, block)
    with closing(Inputs(recorder.program, kernel)) as inputs:
        yield from limits.check(inputs, _architecture(ev), at_peak)


def _stages(block: Block) -> int:
    """Of a loop that the compiler schedules as a pipeline by itself."""
    is_automatic = block.construct == "Pipelined" and block.options.keys().isdisjoint(
        ("order", "stage")
    )
    return (number(block.options.get("num_stages")) or 0) if is_automatic else 0


def _loaded(statement: Statement) -> Buffer | None:
    """The shared buffer that a statement fills as a whole from global memory."""
    for target, writes, operation in statement.accesses:
        if writes and operation and operation.op == "copy" and isinstance(target, Buffer):
            sources = map(memory_of, operation.reads)
            if target.memory.space is SHARED and all(s and s.space is GLOBAL for s in sources):
                return target
    return None


def _at_peak(ev: TileInterpreter, launch: Block, sizes: Footprint) -> Footprint:
    """Buffers whose uses do not overlap share memory. A pipelined one has a copy for each stage."""
    statements = list(launch.walk())
    places = {statement: place for place, statement in enumerate(statements)}
    uses: dict[Memory, list[int]] = {}
    copies: dict[Memory, int] = {}
    for statement, place in places.items():
        for access in statement.accesses:
            uses.setdefault(access.target.memory, []).append(place)
        if (stages := _stages(statement.block)) > 1 and (tile := _loaded(statement)):
            copies[tile.memory] = stages
            uses[tile.memory] += (places[inner] for inner in statement.block.walk())
    memories = {buffer: ev.dsl.memories[buffer] for buffer in sizes}
    spans = {b: (min(uses[m]), max(uses[m])) for b, m in memories.items() if m in uses}
    moments = (
        {b: sizes[b] * copies.get(memories[b], 1) for b, (s, e) in spans.items() if s <= now <= e}
        for now, _ in spans.values()
    )
    return max(moments, key=lambda moment: sum(moment.values()), default={})


def _check_order(ev: TileInterpreter, loop: Block) -> None:
    """The compiler moves such loads ahead of the rest of the body, by as many passes as it can."""
    first_uses: dict[Memory, Statement] = {}
    for statement in loop.walk():
        tile = _loaded(statement) if statement.block is loop else None
        earlier = first_uses.get(tile.memory) if tile else None
        if tile and earlier and not are_exclusive(earlier.at.path, statement.at.path):
            is_twice = earlier.block is loop and bool(_loaded(earlier))
            architecture = _architecture(ev)
            is_read = not any(a.writes for a in earlier.accesses if a.target.memory is tile.memory)
            # With TMA, two loads into one tile are kept in order.
            is_refused = is_twice and not architectures.may_be_hopper_or_later(architecture)
            if is_refused or (is_read and _stages(loop) > 1):
                fact = MisorderedLoad(
                    statement.node, tile.memory, loop, earlier, is_twice, architecture
                )
                report(ev, fact, statement, earlier.when)
        for access in statement.accesses:
            first_uses.setdefault(access.target.memory, statement)
