"""Finds reads of a buffer that no write can have come before.

A buffer is tracked as a whole: a write to any element, through any view, counts for all. A driver
makes one `Buffers` per entry point (in `begin`) and tells it, in the order that things happen:

- `tensor.storage = buffers.allocate(node, shared)`. Views copy `storage`. Memory that needs no
  first write (parameters, barriers) gets no buffer.
- `read(value, node)` and `write(value, node)`, for any value: choices are looked into, and one
  without a buffer is taken for global memory. An operation's reads come before its writes.
  `read(..., accumulates=True, unless=flag)` is an accumulator that `flag` clears.
- `copy(source, target, node)` does both, and knows that garbage may be moved if it is not used.
- `escape(value, node)`, from the hook of that name, or for anything else that may write.
- `computed(operator, operands, result, node)`, for each operator on runtime scalars, named as in
  `Interpreter.operate`, or `cast`. For `select`, `node` is the conditional expression or a call
  with the three operands as its arguments.
- `skipped(values, node)`, for the callee and arguments of a call that was not run.
- `masked()`, in place of `write`, for a store under a predicate that is no region.
- `conclude()` gives the `UninitializedRead` facts, for `kcheck.rules.uninitialized`.

Of a `Region` it reads `kind`, `arm`, `holds` and `test`, and for a loop `bounds` as `range` takes
them. A loop without a first iteration, such as a parallel one, leaves `bounds` empty. A region of
kind `with` is a block that some of the threads run.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from kcheck.device.accesses import Access, Buffer, Order, UninitializedRead, place_in
from kcheck.device.guards import Formulas, Guard, loops_of, shared_length
from kcheck.engine.closures import Class, Function, Instance, Member
from kcheck.engine.facts import Fact
from kcheck.engine.python import names
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import (
    STATIC,
    Choice,
    Const,
    External,
    Map,
    NoneValue,
    Partial,
    Phi,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import FALSE, TRUE, Cond, members
from kcheck.semantic import syntax

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter

__all__ = ["Access", "Buffer", "Buffers", "UninitializedRead"]

_MAX_SUSPECTS = 8
_MAX_WRITES = 64
_MAX_TERMS = 6
_HOLD_NOTHING = {Sym, Const, NoneValue, External, Class, Member}


class Buffers(Order):
    def __init__(
        self,
        ev: Interpreter,
        is_carried: Callable[[Staged, Region], bool] = lambda value, loop: False,
    ) -> None:
        """`is_carried` tells a value from before a loop that stands for a variable of the loop."""
        self.ev = ev
        self.formulas = Formulas(is_carried)
        self._suspected: list[Buffer] = []
        self._recent: list[Access] = []
        """The suspect reads since the last store to global memory."""
        self._time = 0
        self._varying: dict[tuple[Cond, int], int] = {}
        self._open: list[Buffer] = []
        """Every buffer that is not settled, and some that are."""
        self._bare: dict[Value, int] = {}
        """The objects that were found to hold no buffer, with their `version` then."""

    def allocate(self, node: ast.AST, shared: bool) -> Buffer:
        """`shared` memory may be written by other threads, in a branch that comes later."""
        self.ev.side_effects += 1
        self._open.append(buffer := Buffer(self._access(node), shared))
        return buffer

    def read(
        self, value: Value, node: ast.AST, accumulates: bool = False, unless: Value | None = None
    ) -> None:
        ev, logic = self.ev, self.ev.logic
        for cond, buffer in self._buffers(value):
            self._use(buffer)
            buffer.last_read = node
            if ev.speculating or len(buffer.suspects) >= _MAX_SUSPECTS:
                continue
            read = self._access(node, logic.both(cond, self._unless(unless, node)), True)
            read.accumulates = accumulates
            if not logic.without(read.when, buffer.written):
                continue
            if any((s.when, s.path) == (read.when, read.path) for s in buffer.suspects):
                continue
            if self._unwritten(buffer, read) or self._only_guard(buffer, read):
                ev.side_effects += 1
                self._suspected += [] if buffer.suspects else [buffer]
                buffer.suspects.append(read)
                self._recent.append(read)

    def write(self, value: Value, node: ast.AST) -> None:
        if self._recent and not value.lazy and getattr(value, "storage", None) is None:
            path = self._access(node).path
            for read in self._recent:
                own = path[shared_length(path, read.path) :]
                read.gets_out = all(guard.kind is RegionKind.FOR for guard in own)
            self._recent = []
        for cond, buffer in self._buffers(value):
            write = self._access(node, cond)
            write.accumulates = buffer.last_read is node
            self._log(buffer, write)

    def copy(self, source: Value, target: Value, node: ast.AST) -> None:
        """`read`, then `write`. If only some specialisations fill `source`, the others may copy it
        as long as they leave `target` unread."""
        start = self._time
        self.read(source, node)
        storage = getattr(target, "storage", None)
        for read in self._recent if isinstance(storage, Buffer) else ():
            if read.time > start and storage:
                read.used, storage.settled = FALSE, False
                storage.copies.append(read)
        self.write(target, node)

    def escape(self, value: Value, node: ast.AST) -> None:
        for cond, buffer in self._buffers(value):
            self.release(buffer, node, cond)

    def release(self, buffer: Buffer, node: ast.AST, when: Cond = TRUE) -> None:
        """From here on, code that is not followed may write to the buffer."""
        if not buffer.settled:
            self._use(buffer)
            write = self._access(node, when)
            write.escapes = True
            self._log(buffer, write)

    def skipped(self, values: Iterable[Value], node: ast.AST) -> None:
        """A call was not run, so it may write to any buffer that it can reach."""
        while self._open and self._open[-1].settled:
            self._open.pop()
        pending, seen = list(values) if self._open else [], set()
        for value in pending:
            if type(value) in _HOLD_NOTHING or value in seen:
                continue
            seen.add(value)
            if isinstance(value, Staged):
                if value.storage and not getattr(value.storage, "settled", True):
                    self.ev.escape(value, node)
            elif type(value) is not Instance:
                pending += self._held_by(value)
            elif self._bare.get(value) != value.version:
                held = [field for field in value.fields.values() if _may_hold(field)]
                pending += held
                self._bare[value] = -1 if held else value.version

    def _held_by(self, value: Value) -> Iterable[Value]:
        if type(value) is Phi:
            return value.then, value.otherwise
        if type(value) is Choice:
            return [arm for _, arm in value.arms]
        if isinstance(value, (Seq, Map)):
            return value.items if isinstance(value, Seq) else value.items.values()
        if type(value) is Partial:
            return value.callee, *value.args, *value.kwargs.values()
        if type(value) is Function and value.scope.frame:
            scopes = (
                (name, names.defining_scope(value.scope, name))
                for name in syntax.free_names(value.module, value.node)
            )
            captured = (scope.env.get(name) for name, scope in scopes if scope)
            return *filter(None, captured), *value.defaults.values()
        return ()

    def masked(self) -> None:
        """What was just read may be discarded, as by a store under a predicate."""
        self._recent = []

    def computed(
        self, operator: str, operands: Sequence[Value], result: Value, node: ast.AST
    ) -> None:
        if result not in operands:
            self.formulas.made[result] = operator, operands
        if not self._recent or operator not in ("select", "And", "Or"):
            return
        if isinstance(node, ast.IfExp):
            arms = [[node.body], [node.orelse]]
        elif isinstance(node, ast.BoolOp):
            arms = [node.values[1:], []] if operator == "And" else [[], node.values[1:]]
        else:
            arms = [[argument] for argument in getattr(node, "args", [])[1:3]]
        depth = len(self._access(node).path)
        for arm, parts in enumerate(arms):
            inner = {child for part in parts for child in ast.walk(part)}
            for read in self._recent:
                if place_in(self.ev.frame, read.frame, read.node) in inner:
                    guard = Guard(None, RegionKind.IF, operands[0], arm)
                    read.path = (*read.path[:depth], guard, *read.path[depth:])

    def conclude(self) -> list[Fact]:
        if self.ev.frame.caller:  # the run was cut short, so writes may be missing
            return []
        found = (self._judge(b, read) for b in self._suspected for read in b.suspects)
        return [fact for fact in found if fact and fact.when]

    def _buffers(self, value: Value) -> Iterator[tuple[Cond, Buffer]]:
        for cond, arm in self.ev.arms(value):
            storage = getattr(arm, "storage", None)
            if isinstance(storage, Buffer) and not storage.settled:
                yield cond, storage

    def _use(self, buffer: Buffer) -> None:
        for read in buffer.copies:
            self.ev.side_effects += 1
            read.used = self.ev.logic.either(read.used, self.ev.pc)

    def _unless(self, flag: Value | None, node: ast.AST) -> Cond:
        """When a flag surely is false the first time that it is asked."""
        ev, found = self.ev, FALSE
        if flag is None:
            return TRUE
        for cond, arm in ev.arms(flag):
            if isinstance(arm, Staged):
                path = self._access(node).path
                first = self.formulas.at_first(arm, loops_of(path))
                cond = cond if first == 0 and self.formulas.runs_at_once(path, 0) else FALSE
            else:
                cond = ev.logic.without(cond, ev.symbols.truth(arm, node))
            found = ev.logic.either(found, cond)
        return found

    def _access(self, node: ast.AST, when: Cond = TRUE, reads: bool = False) -> Access:
        ev = self.ev
        when = ev.logic.both(ev.pc, when)
        path = []
        for region in ev.regions:
            if region.kind is RegionKind.IF and region.test is not None:
                when = ev.logic.both(when, self._allows(region.test, not region.arm, reads))
            if region.holds is None or getattr(region.test, "stage", STATIC) != STATIC:
                path.append(Guard(region, region.kind, region.test, region.arm))
            else:
                when = ev.logic.both(when, region.holds)
        repeated = ev.repeating >= 0
        varying = self._tests_of_passes(when) if repeated and when != TRUE else 0
        self._time += 1
        return Access(node, ev.frame, self._time, when, tuple(path), repeated, varying)

    def _allows(self, test: Value, outcome: bool, reads: bool, depth: int = 0) -> Cond:
        """The specialisations in which a runtime test can come out so, given its static parts.

        A part that may be either is taken for static around a read, which can only excuse it.
        """
        logic = self.ev.logic
        if type(test) is Choice:
            found = FALSE
            for cond, arm in test.arms:
                allowed = self._allows(arm, outcome, reads, depth)
                found = logic.either(found, logic.both(cond, allowed))
            return found
        if type(test) is Const or (type(test) is Sym and (reads or test.stage == STATIC)):
            holds = self.ev.symbols.truth(test, "the test")
            return holds if outcome else logic.negate(holds)
        operator, operands = self.formulas.made.get(test, ("", ()))
        if operator not in ("And", "Or", "Not", "cast") or depth > _MAX_TERMS:
            return TRUE
        outcome ^= operator == "Not"
        needs_all = (operator == "And") == outcome
        join, found = (logic.both, TRUE) if needs_all else (logic.either, FALSE)
        for operand in operands:
            found = join(found, self._allows(operand, outcome, reads, depth + 1))
        return found

    def _tests_of_passes(self, cond: Cond) -> int:
        """The tests in `cond` that may differ between the passes of the open Python loops."""
        ev, sources = self.ev, UNTRACKED_INPUT
        if (known := self._varying.get((cond, ev.repeating))) is not None:
            return known
        for frame in ev.frame.outwards():
            for name, site in frame.sites.items():
                if type(site) is ast.For and name in frame.env:
                    for _, index in ev.arms(frame.env[name]):
                        if type(index) is Sym and index.sources:
                            sources |= 1 << index.sources.bit_length() - 1
        atoms = ev.symbols.atoms
        tests = members(ev.logic.support[cond])
        found = sum(1 << test for test in tests if atoms[test].subject.sources & sources)
        return self._varying.setdefault((cond, ev.repeating), found)

    def _log(self, buffer: Buffer, write: Access) -> None:
        ev, logic = self.ev, self.ev.logic
        ev.side_effects += 1
        if ev.speculating or len(buffer.writes) >= _MAX_WRITES:  # at a time that is not known
            buffer.suspects, buffer.settled = [], True
            buffer.written = TRUE
            return
        if write.varying:  # it is taken to happen in some pass
            write.when = logic.negate(logic.regardless(logic.negate(write.when), write.varying))
        buffer.writes.append(write)
        own = write.path[shared_length(write.path, buffer.allocation.path) :]
        if write.escapes or all(guard.kind is not RegionKind.IF for guard in own):
            buffer.written = logic.either(buffer.written, write.when)
            if not buffer.suspects and not buffer.copies:
                buffer.settled = logic.implies(buffer.allocation.when, buffer.written)


def _may_hold(value: Value) -> bool:
    if isinstance(value, Staged):
        return bool(value.storage)
    return type(value) not in _HOLD_NOTHING
