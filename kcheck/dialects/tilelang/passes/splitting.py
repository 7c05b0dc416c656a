"""The compiler splits an `if` without `else` into one `if` for each statement of its body."""

from __future__ import annotations

from collections.abc import Iterator

from kcheck.dialects.tilelang.program import Block, Statement, StatementKind
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.values import OPAQUE, Memory, Operation, is_unknown, unbound
from kcheck.engine.regions import RegionKind
from kcheck.logic.bdd import FALSE, Cond, Logic


class Written:
    """When a block writes to each buffer, by a store or a tile operation."""

    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        self._when: dict[Memory | object, Cond] = {}
        self._any = FALSE

    def add(self, target: Memory | object, when: Cond) -> None:
        self._when[target] = self._logic.either(self._when.get(target, FALSE), when)
        self._any = self._logic.either(self._any, when)

    def clashes(self, bind: Statement) -> Cond:
        """When a bind may mention one of them, so that its value cannot be computed again."""
        value = bind.values[0]
        operands = value.writes if isinstance(value, Operation) else ()
        if is_unknown(value) or any(is_unknown(unbound(operand)) for operand in operands):
            return self._any
        found = FALSE
        for access in bind.accesses:
            for target in (access.target.memory, OPAQUE):
                found = self._logic.either(found, self._when.get(target, FALSE))
        return found


def written_in(ev: TileInterpreter, block: Block) -> Written:
    written = Written(ev.logic)
    for statement in block.walk():
        if statement.kind is StatementKind.UNKNOWN:
            written.add(OPAQUE, statement.when)
        for access in statement.accesses:
            operation = access.operation
            if access.writes and (not operation or operation.is_tile or operation.op == "copy"):
                written.add(access.target.memory, statement.when)
    return written


def kept_binds(ev: TileInterpreter, block: Block) -> dict[Statement, Cond]:
    """For each statement of an `if`, when it is or follows a bind that stays where it is."""
    written, kept, found = written_in(ev, block), FALSE, {}
    for statement in block.body:
        if statement.kind is StatementKind.BIND:
            kept = ev.logic.either(kept, ev.logic.both(statement.when, written.clashes(statement)))
        found[statement] = kept
    return found


def pieces(ev: TileInterpreter, block: Block) -> Iterator[list[Statement]]:
    """The runs of a body's statements that stay together. Binds that are pasted are in none."""
    kept = kept_binds(ev, block) if block.kind is RegionKind.IF else {}
    for position, statement in enumerate(block.body):
        inner = statement.inner
        if kept.get(statement):
            yield block.body[position:]
            return
        if inner and inner.kind is RegionKind.IF and not inner.has_else:
            yield from pieces(ev, inner)
        elif statement.kind is not StatementKind.BIND:
            yield [statement]
