"""TileLang's own statements in the device program, and the tree of blocks that holds them."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from enum import auto
from functools import cached_property
from typing import NamedTuple

from kcheck.device import program
from kcheck.device.paths import Place
from kcheck.dialects.tilelang.values import (
    Bound,
    Buffer,
    Enclosure,
    Expr,
    Load,
    Memory,
    Operation,
    memory_of,
    parts,
    unbound,
)
from kcheck.engine.closures import Frame
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import Value
from kcheck.logic.bdd import TRUE, Cond
from kcheck.logic.tags import Tag


class Access(NamedTuple):
    target: Load | Buffer
    writes: bool
    operation: Operation | None = None
    """None for a plain load or store."""


class StatementKind(Tag):
    STORE = auto()
    BIND = auto()
    EVALUATE = auto()
    BLOCK = auto()
    UNKNOWN = auto()
    """It may be any of the others."""


class Statement(program.Statement):
    target: Value | None = None
    """The element that is stored to, or the variable that is bound."""
    inner: Block | None = None

    def __init__(
        self,
        kind: StatementKind,
        values: Sequence[Value],
        at: Place,
        block: Block,
    ) -> None:
        super().__init__(at)
        self.kind = kind
        self.values = values
        """What it computes. For a block, the test or the bounds."""
        self.node, self.frame, self.when, _ = at
        self.block = block
        self.arm = block.arm

    def walk(self) -> Iterator[Statement]:
        """Itself and all that it holds, in order."""
        pending = [self]
        while pending:
            yield (statement := pending.pop())
            pending += statement.inner.body[::-1] if statement.inner else ()

    def around(self) -> Iterator[Statement]:
        """The blocks that hold it, innermost first."""
        outer = self.block.statement
        while outer:
            yield outer
            outer = outer.block.statement

    @cached_property
    def accesses(self) -> list[Access]:
        """Its own, without those of the binds that it uses or of the statements that it holds."""
        found: list[Access] = []
        seen: set[Value] = set()
        pending = list(self.values)
        if self.kind is StatementKind.STORE and isinstance(self.target, Load):
            found.append(Access(self.target, True))
            pending += self.target.operands
        while pending:
            for _, value in parts(pending.pop()):
                if value in seen or not isinstance(value, Expr) or isinstance(value, Bound):
                    continue
                seen.add(value)
                if isinstance(value, Load):
                    found.append(Access(value, False))
                if not isinstance(value, Operation):
                    pending += value.operands
                    continue
                for _, operand in (part for given in value.operands for part in parts(given)):
                    written = any(operand is p for w in value.writes for _, p in parts(w))
                    read = any(operand is p for r in value.reads for _, p in parts(r))
                    base = unbound(operand)
                    if isinstance(base, (Load, Buffer)) and (written or read or value.escapes):
                        found.append(Access(base, written, value))
                        pending += base.operands if isinstance(base, Load) else ()
                    else:
                        pending.append(operand)
        return found

    @property
    def operation(self) -> Expr | None:
        """The call that the statement consists of."""
        value = self.values[0] if self.kind is StatementKind.EVALUATE else None
        return value if isinstance(value, Expr) else None

    @property
    def may_synchronise(self) -> bool:
        is_barrier = isinstance(self.operation, Operation) and self.operation.synchronises
        return is_barrier or self.kind is StatementKind.UNKNOWN

    @property
    def stored(self) -> Memory | None:
        return memory_of(self.target) if self.kind is StatementKind.STORE else None


class Block(Enclosure):
    """A function's body, a launch, a device loop, a runtime `if`, or a `with`."""

    statement: Statement | None = None
    has_else = False
    left_in: int | None = None
    """The arm that `break`, `continue` or a return leaves early; -1 if only some of it does."""
    leaves_kernel = False

    def __init__(self, kind: RegionKind, node: ast.AST, frame: Frame, pc: Cond, epoch: int) -> None:
        super().__init__(kind, node, frame, pc, epoch)
        self.body: list[Statement] = []
        """Of both arms."""
        self.options: dict[str, Value] = {}
        self.assigned: dict[str, Assignment] = {}
        """The names that the current arm has bound, in the frame that it belongs to."""
        self.inherited: dict[str, tuple[ast.AST, Cond]] = {}
        """For a loop, the names that were read with the value from before it."""

    @property
    def is_scope(self) -> bool:
        """Whether what is bound in it ends with it."""
        return self.kind is not RegionKind.WITH or self.construct == "Kernel"

    def walk(self) -> Iterator[Statement]:
        for statement in self.body:
            yield from statement.walk()

    def outwards(self) -> Iterator[Block]:
        """Itself and the blocks that hold it."""
        block = self
        yield block
        while block.statement:
            yield (block := block.statement.block)


class Assignment(NamedTuple):
    node: ast.AST
    before: Value
    """What the name held when the block began."""
    when: Cond = TRUE
    is_raw: bool = False
    """It is an augmented assignment that TileLang leaves to Python."""
