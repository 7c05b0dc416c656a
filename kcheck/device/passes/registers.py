"""Checks how the warpgroups of a block share its registers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from kcheck.device import witnesses
from kcheck.device.executions import Execution, execute
from kcheck.device.facts import DeviceFact
from kcheck.device.inputs import Inputs
from kcheck.device.synchronisation import SetRegisters, Unknown
from kcheck.device.threads import WARP, WARPGROUP
from kcheck.logic.bdd import Cond

REGISTER_FILE = 65_536
_LEAST = 24
"""The fewest registers that a thread can be left with."""
_MAX_RUNS = 128


class Claim(NamedTuple):
    statement: SetRegisters
    warp: int
    registers: int


class Oversubscribed(NamedTuple):
    claims: list[Claim]
    """One for each warpgroup that makes any, the greatest first."""
    total: int


class Unshared(NamedTuple):
    """A warp does not join another of its warpgroup."""

    claim: Claim
    warp: int


@dataclass(frozen=True, eq=False)
class BadRegisterClaim(DeviceFact):
    fault: Oversubscribed | Unshared


def check(inputs: Inputs) -> Iterator[BadRegisterClaim]:
    statements = inputs.kernel.all(SetRegisters)
    if not statements or not inputs.kernel.is_whole:
        return

    def run(when: Cond) -> Oversubscribed | Unshared | None:
        return _examine(statements, execute(inputs, when))

    anywhere = reduce(inputs.logic.either, (statement.at.when for statement in statements))
    for when, fault in witnesses.specialisations(inputs, anywhere, run, _MAX_RUNS):
        statement = (fault.claim if isinstance(fault, Unshared) else fault.claims[0]).statement
        yield BadRegisterClaim(statement.at.node, fault, site=statement.at.site(when))


def _may_claim_unseen(execution: Execution, warp: int) -> bool:
    skipped = (call.at.path for call in execution.inputs.kernel.all(Unknown) if call.is_own)
    return any(execution.reaching_in_any_pass(path).flags[warp * WARP] for path in skipped)


def _examine(
    statements: Sequence[SetRegisters], execution: Execution
) -> Oversubscribed | Unshared | None:
    """Only each warp's first claim counts. Later ones may wait for registers to be given up."""
    if not execution.block:
        return None
    claims: dict[int, Claim] = {}
    for statement in statements:
        if execution.decide(statement.at.when):
            threads = execution.reaching_in_any_pass(statement.at.path)
            count = execution.number(statement.count) if threads.bits else None
            if threads.bits and (not threads.is_exact or count is None):
                return None
            for warp in (thread // WARP for thread in threads.leaders().members()):
                claims.setdefault(warp, Claim(statement, warp, count or 0))
    warps = range(execution.everyone.size // WARP)
    groups, total = [], 0
    for start in warps[:: WARPGROUP // WARP]:
        own = warps[start : start + WARPGROUP // WARP]
        first = next((claims[warp] for warp in own if warp in claims), None)
        total += WARP * sum(claims[warp].registers if warp in claims else _LEAST for warp in own)
        if first:
            groups.append(first)
            for warp in own:
                if warp not in claims and not _may_claim_unseen(execution, warp):
                    return Unshared(first, warp)
    if total > REGISTER_FILE:
        return Oversubscribed(sorted(groups, key=lambda claim: -claim.registers), total)
    return None
