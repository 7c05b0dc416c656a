"""Finds an operation of a whole warp or block that only part of it reaches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from kcheck.device import witnesses
from kcheck.device.executions import Execution
from kcheck.device.facts import DeviceFact
from kcheck.device.inputs import Inputs, deciding
from kcheck.device.integers.formulas import Counter
from kcheck.device.paths import Guard, Path, Place
from kcheck.device.program import Access, Statement
from kcheck.device.synchronisation import Barrier, Unknown, WarpOperation
from kcheck.device.threads import WARP, Threads
from kcheck.device.witnesses import Witness
from kcheck.engine.values import Value
from kcheck.logic.bdd import Cond

_WITHIN_A_WARP = frozenset((Counter.THREAD, Counter.LANE))


class Split(NamedTuple):
    operation: Barrier | WarpOperation
    inside: int
    outside: int
    """A thread that gets there, and one that does not."""
    block: int | None = None
    meets_at: Statement | None = None
    """Where the two come together again, out of step."""


@dataclass(frozen=True, eq=False)
class Divergence(DeviceFact):
    witness: Witness[Split]
    guard: Guard
    """The innermost one that tells threads apart."""


def check(inputs: Inputs) -> Iterator[Divergence]:
    seen: set[tuple[Path, Cond, Value | None]] = set()
    for operation in inputs.kernel.all(WarpOperation):
        at = operation.at
        if operation.has_mask or (at.path, at.when, operation.group) in seen:
            continue
        seen.add((at.path, at.when, operation.group))
        if inputs.divides(at.path, _WITHIN_A_WARP):
            examine = partial(_split_warp, operation)
            yield from _divergences(
                inputs, witnesses.search(inputs, at.when, deciding(at.path), examine)
            )
    if inputs.kernel.is_whole:
        yield from _check_block_barriers(inputs)


def _divergences(inputs: Inputs, found: Iterator[Witness[Split]]) -> Iterator[Divergence]:
    for witness in found:
        at: Place = witness.found.operation.at
        guard = next(guard for guard in at.path[::-1] if inputs.divides((guard,)))
        when = inputs.logic.both(witness.when, at.when)
        yield Divergence(at.node, witness, guard, site=at.site(when))


def _split_warp(operation: WarpOperation, execution: Execution) -> Split | None:
    """Lanes that end are not waited for, so whole groups may be absent if no barrier holds them."""
    group = execution.number(operation.group) if operation.group else WARP
    for visit in witnesses.visits(execution, [operation]) if group else ():
        if (
            visit.statement
            and not visit.execution.is_guessed
            and (pair := visit.threads.split(WARP))
        ):
            statements = execution.inputs.kernel.statements
            later = statements[statements.index(operation) :]
            if visit.threads.split(group or WARP) or Barrier in map(type, later):
                return Split(operation, *pair, execution.block_index(0))
    return None


def _check_block_barriers(inputs: Inputs) -> Iterator[Divergence]:
    """Roles may meet at barriers in different places, and a thread that has ended counts as having
    arrived. So the fault is that threads go on together having passed unequal numbers of them."""
    statements = inputs.kernel.statements
    barriers = [s for s in inputs.kernel.all(Barrier) if not s.number and not s.count]
    divided = [barrier for barrier in barriers if inputs.divides(barrier.at.path)]
    if not divided or any(type(s) is Unknown and inputs.divides(s.at.path) for s in statements):
        return
    later = statements[statements.index(divided[-1]) :]
    uses = [s for s in later if isinstance(s, Access) and s.buffer and s.buffer.is_shared]
    chosen = {*barriers, *[use for use in uses if not inputs.divides(use.at.path)][:1]}
    relevant = [statement for statement in statements if statement in chosen]
    values = [value for statement in relevant for value in deciding(statement.at.path)]
    examine = partial(_out_of_step, relevant)
    found = witnesses.search(inputs, divided[0].at.when, values, examine, assumed_threads=8 * WARP)
    yield from _divergences(inputs, found)


def _out_of_step(statements: Sequence[Statement], execution: Execution) -> Split | None:
    everyone = execution.everyone
    passed = [0] * everyone.size
    partial_visits: list[tuple[Barrier, Threads]] = []
    for visit in witnesses.visits(execution, statements):
        statement, threads = visit.statement, visit.threads
        is_partial = threads.bits != everyone.bits
        if statement is None or not execution.decide(visit.when):
            if statement is None and is_partial:
                return None
            continue
        if partial_visits and not is_partial and min(passed) != max(passed):
            ahead, behind = passed.index(max(passed)), passed.index(min(passed))
            for barrier, reached in partial_visits:
                if reached.has(ahead) and not reached.has(behind):
                    return Split(barrier, ahead, behind, execution.block_index(0), statement)
        if is_partial and isinstance(statement, Barrier):
            if not threads.is_exact:
                return None
            partial_visits.append((statement, threads))
            for thread in threads.members():
                passed[thread] += 1
        elif not threads.is_exact and execution.inputs.divides(statement.at.path):
            return None
    return None
