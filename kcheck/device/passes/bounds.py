"""Finds an access that some thread surely makes outside its tensor."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from kcheck.device import addresses, witnesses
from kcheck.device.addresses import Extent
from kcheck.device.executions import Execution
from kcheck.device.facts import DeviceFact
from kcheck.device.inputs import Inputs, deciding
from kcheck.device.integers import ranges
from kcheck.device.integers.formulas import Counter
from kcheck.device.integers.samples import PerThread
from kcheck.device.program import Access, Element, Share
from kcheck.device.witnesses import Witness
from kcheck.engine.values import Value


class Stray(NamedTuple):
    thread: int | None
    """None if all threads make it."""
    block: int | None
    """Along x, if that matters."""
    position: int
    extent: int
    mode: int | None
    """None if there is only one."""


@dataclass(frozen=True, eq=False)
class OutOfBounds(DeviceFact):
    access: Access
    witness: Witness[Stray]
    parameter: str | None


def check(inputs: Inputs) -> Iterator[OutOfBounds]:
    seen: set[object] = set()
    for access in inputs.kernel.all(Access):
        part, at = access.part, access.at
        if part is None or (key := (at.node, at.frame.call, part.view, at.when)) in seen:
            continue
        if isinstance(part, Share):
            found = _search(inputs, access, [part.thread], partial(_stray_share, access, part))
        else:
            found = _check_element(inputs, access, part)
        for witness in found:
            seen.add(key)
            parameter = inputs.kernel.parameters.get(part.view)
            yield OutOfBounds(at.node, access, witness, parameter, site=at.site(witness.when))


def _search(
    inputs: Inputs,
    access: Access,
    values: list[Value],
    examine: "partial[Stray | None]",
    is_fixed: bool = False,
) -> Iterator[Witness[Stray]]:
    values = [*values, *deciding(access.at.path)]
    return witnesses.search(
        inputs, access.at.when, values, examine, 1, assumed_threads=1, has_fixed_capacity=is_fixed
    )


def _check_element(inputs: Inputs, access: Access, element: Element) -> Iterator[Witness[Stray]]:
    pairs = list(addresses.modes(element.layout, element.subscript))
    for mode, (index, extent) in enumerate(pairs):
        if extent is None or not all(map(inputs.is_computable, inputs.leaves(index))):
            continue
        if _is_inside(inputs, index, extent):
            continue
        roots = inputs.roots([index])
        sizes = [factor for factor in extent if isinstance(factor, Value)]
        tied = {*roots, *inputs.roots(deciding(access.at.path))}
        if tied.issuperset(inputs.roots(sizes)):
            variables = map(inputs.scalars.variables.get, roots)
            by_block = any(v and v.counts is Counter.BLOCK and not v.axis for v in variables)
            place = mode if len(pairs) > 1 else None
            examine = partial(_stray_element, access, index, extent, place, by_block)
            yield from _search(
                inputs, access, [index, *sizes], examine, not inputs.leaves_of(sizes)
            )


def _is_inside(inputs: Inputs, index: Value, extent: Extent) -> bool:
    if len(extent) != 1:
        return False
    bound = extent[0] if isinstance(extent[0], Value) else inputs.program.symbols.const(extent[0])
    scalars = inputs.scalars
    return ranges.interval(scalars, index)[0] >= 0 and ranges.is_below(scalars, index, bound)


def _sure_visits(execution: Execution, access: Access) -> Iterator[witnesses.Visit]:
    for visit in witnesses.visits(execution, [access]):
        if visit.statement and visit.threads.is_exact and not visit.execution.is_guessed:
            yield visit


def _stray_element(
    access: Access,
    index: Value,
    extent: Extent,
    mode: int | None,
    by_block: bool,
    execution: Execution,
) -> Stray | None:
    if not (size := addresses.measure(execution, extent)):
        return None
    block = execution.block_index(0) if by_block else None
    for _, here, threads, _ in _sure_visits(execution, access):
        found = here.of(index)
        if isinstance(found, int) and not 0 <= found < size:
            is_everyone = threads.bits == execution.everyone.bits
            return Stray(None if is_everyone else threads.first, block, found, size, mode)
        if isinstance(found, PerThread) and not 0 <= min(found) <= max(found) < size:
            for thread in threads.members():
                if not 0 <= found[thread] < size:
                    return Stray(thread, block, found[thread], size, mode)
    return None


def _stray_share(access: Access, share: Share, execution: Execution) -> Stray | None:
    """A tiled copy rounds a tensor up to whole tiles."""
    extents = addresses.share_extents(share) or ()
    if all(
        e % (n * run) == 0
        for e, (n, _), run in zip(extents, share.threads, share.runs, strict=False)
    ):
        return None
    for _, here, threads, _ in _sure_visits(execution, access):
        slices = here.of(share.thread)
        for thread in threads.members() if addresses.is_known(slices) else ():
            firsts = addresses.first_of_share(share, addresses.of_thread(slices, thread))
            for mode, (first, extent) in enumerate(zip(firsts, extents, strict=False)):
                tile = share.threads[mode][0] * share.runs[mode]
                last = (extent - 1) // tile * tile + first + share.runs[mode] - 1
                if last >= extent:
                    return Stray(thread, None, last, extent, mode if len(extents) > 1 else None)
    return None
