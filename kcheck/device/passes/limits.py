"""Finds a launch that the driver refuses, or that has too little shared memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import auto
from functools import partial
from math import prod
from typing import NamedTuple

from kcheck.device import architectures, witnesses
from kcheck.device.executions import Execution, execute
from kcheck.device.facts import DeviceFact
from kcheck.device.inputs import Inputs
from kcheck.device.program import Allocation, Buffer, Launch
from kcheck.engine.types import Space
from kcheck.logic.bdd import Cond
from kcheck.logic.tags import Tag

Footprint = dict[Buffer, int]
"""The bytes of the buffers that need their memory at one time."""


class Limit(Tag):
    THREADS = auto()
    BLOCK_EXTENT = auto()
    GRID_EXTENT = auto()
    CLUSTER_SIZE = auto()
    CLUSTER_IN_GRID = auto()
    """The cluster's extent, `allowed`, does not divide the grid's."""
    SHARED_CAPACITY = auto()
    SHARED_REQUEST = auto()
    """The launch asks for less than the kernel allocates."""


class Excess(NamedTuple):
    limit: Limit
    asked: int
    allowed: int
    axis: int = 0
    buffers: Sequence[tuple[Buffer, int]] = ()


@dataclass(frozen=True, eq=False)
class RefusedLaunch(DeviceFact):
    launch: Launch
    excess: Excess
    architecture: str | None


def check(
    inputs: Inputs, architecture: str | None, at_peak: Callable[[Footprint], Footprint] = dict
) -> Iterator[RefusedLaunch]:
    """`at_peak` is for a compiler that lets buffers share memory, or multiplies them."""
    allocations = inputs.kernel.all(Allocation)
    buffers = [a.buffer for a in allocations if a.buffer.space is Space.SHARED and a.buffer.size]
    for launch in inputs.kernel.launches:
        for examine in (
            partial(_shape, launch, architecture),
            partial(_memory, launch, architecture, buffers, at_peak),
        ):

            def run(when: Cond, examine: "partial[Excess | None]" = examine) -> Excess | None:
                return examine(execute(inputs, when))

            for when, excess in witnesses.specialisations(inputs, launch.at.when, run):
                yield RefusedLaunch(
                    launch.at.node, launch, excess, architecture, site=launch.at.site(when)
                )


def _shape(launch: Launch, architecture: str | None, execution: Execution) -> Excess | None:
    block, grid, cluster = map(execution.extents, (launch.block, launch.grid, launch.cluster))
    if (threads := prod(filter(None, block))) > architectures.THREADS:
        return Excess(Limit.THREADS, threads, architectures.THREADS)
    for limit, extents, most in (
        (Limit.BLOCK_EXTENT, block, architectures.BLOCK),
        (Limit.GRID_EXTENT, grid, architectures.GRID),
    ):
        for axis, extent in enumerate(extents):
            if extent is not None and extent > most[axis]:
                return Excess(limit, extent, most[axis], axis)
    allowed = architectures.CLUSTER if architectures.may_be_hopper_or_later(architecture) else 1
    if (blocks := prod(filter(None, cluster))) > allowed:
        return Excess(Limit.CLUSTER_SIZE, blocks, allowed)
    for axis, (whole, part) in enumerate(zip(grid, cluster, strict=True)):
        if whole and part and whole % part:
            return Excess(Limit.CLUSTER_IN_GRID, whole, part, axis)
    return None


def _memory(
    launch: Launch,
    architecture: str | None,
    buffers: Sequence[Buffer],
    at_peak: Callable[[Footprint], Footprint],
    execution: Execution,
) -> Excess | None:
    """Buffers of unknown size, and padding, are left out: the total is a lower bound."""
    sizes: Footprint = {}
    for buffer in buffers:
        if execution.inputs.logic.both(execution.when, buffer.at.when):
            factors = [execution.number(factor) or 0 for factor in buffer.size]
            if min(factors) > 0 and execution.decide(buffer.at.when):
                sizes[buffer] = prod(factors) // 8
    parts = sorted(at_peak(sizes).items(), key=lambda part: -part[1])
    total, requested = sum(size for _, size in parts), execution.number(launch.shared_bytes)
    capacity = architectures.shared_bytes(architecture)
    if max(total, requested or 0) > capacity:
        return Excess(Limit.SHARED_CAPACITY, max(total, requested or 0), capacity, 0, parts)
    if requested is not None and requested < total:
        return Excess(Limit.SHARED_REQUEST, total, requested, 0, parts)
    return None
