"""Builds the program while a kernel is traced.

A dialect adds a `Recorder` to the interpreter's listeners, and tells it what its library does, in
the order of the trace. A view of memory has the `Buffer` that `allocate` gives as its `storage`.
Of a `Region`, the recorder reads `kind`, `arm`, `holds` and `test`, and for a loop `bounds` as
`range` takes them; a loop without a first pass, such as a parallel one, leaves `bounds` empty.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence

from kcheck.device.definitions import Definitions
from kcheck.device.holdings import Holdings
from kcheck.device.integers.formulas import CAST, Counter, Formula, Scalars, Variable, Width
from kcheck.device.paths import Guard, Place, Repetition, shared_length
from kcheck.device.program import (
    Access,
    Allocation,
    Buffer,
    Discard,
    Element,
    Kernel,
    Mode,
    Program,
    Share,
    Statement,
    Widening,
)
from kcheck.engine.closures import Frame
from kcheck.engine.protocols import Listener
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.types import Space
from kcheck.engine.values import RUNTIME, STATIC, Range, Seq, Staged, Sym, Value
from kcheck.logic.bdd import TRUE, Cond
from kcheck.source.parsing import walk

_NARROW, _WIDE = 32, 64
_MAX_TERMS = 8
_RECENT = 256


class Recorder(Listener):
    def __init__(self, ev: Interpreter) -> None:
        self.ev = ev
        self.scalars = Scalars()
        """They last as long as the interpreter, whose globals may hold runtime values."""
        ev.listeners += self, Definitions(ev, self.scalars)
        self.begin()

    def begin(self) -> None:
        self._repetitions: list[tuple[int, Guard]] = []
        """The open Python loops, each with the number of regions around it."""
        self._outer: list[tuple[Kernel, list[tuple[int, Guard]]]] = []
        self.begin_program()

    def begin_program(self) -> None:
        self.program = Program(self.ev.symbols, self.scalars, self.ev.assumptions)
        self.kernel = self.program.kernels[0]
        self.holdings = Holdings()
        self._unsettled: list[Buffer] = []
        """Every buffer that is not settled, and some that are."""
        self._last_read: dict[Buffer, ast.AST] = {}
        self._products: dict[Value, Place] = {}
        self._early_loads: dict[Value, list[Access]] = {}
        self._guarded: dict[tuple[ast.AST, Frame], int] = {}
        """For a conditional expression, the length of the program when it was last traced."""

    def begin_kernel(self) -> Kernel:
        self._outer.append((self.kernel, self._repetitions))
        self.ev.epoch += 1
        self.kernel, self._repetitions = Kernel(epoch=self.ev.epoch), []
        self.program.kernels.append(self.kernel)
        return self.kernel

    def end_kernel(self) -> None:
        self.kernel, self._repetitions = self._outer.pop()

    def repeating(
        self, node: ast.AST, iterable: Value | None, item: Value | None, first: Cond
    ) -> None:
        ev, kind = self.ev, RegionKind.FOR if item else RegionKind.WHILE
        loop = Repetition(kind, node, ev.frame, ev.pc, ev.epoch)
        loop.first = first
        if type(iterable) is Range and type(item) is Sym:
            loop.test, loop.bounds = item, iterable.bounds
        for index in item.items if type(item) is Seq else [item]:
            if type(index) is Sym:
                extent = loop.bounds[0] if len(loop.bounds) == 1 else None
                self.scalars.variables[index] = Variable(Counter.PASS, 0, extent, loop)
                loop.sources |= 1 << index.sources.bit_length() >> 1
        self._repetitions.append((len(ev.regions), Guard(loop, kind, loop.test, 0)))

    def repeated(self) -> None:
        self._repetitions.pop()

    def place(self, node: ast.AST, when: Cond = TRUE) -> Place:
        """A region whose test is static adds to the condition, and not to the path."""
        ev = self.ev
        when = ev.logic.both(ev.pc, when)
        guards: list[Guard | None] = []
        for region in ev.regions:
            if region.holds is None or (region.test and region.test.stage != STATIC):
                guards.append(Guard(region, region.kind, region.test, region.arm))
            else:
                guards.append(None)
                when = ev.logic.both(when, region.holds)
        for depth, guard in self._repetitions[::-1]:
            guards.insert(depth, guard)
        return Place(node, ev.frame, when, tuple(filter(None, guards)))

    def emit(self, statement: Statement) -> None:
        if statement.at.when and self.ev.tracing and not self.ev.speculating:
            self.kernel.statements.append(statement)
            self.ev.unrepeatable += statement.needs_every_call

    def end_body_with(self, loop: Region, statement: Statement) -> None:
        """Add a statement to a loop that has just been traced, unless that has emitted nothing."""
        statements, at = self.kernel.statements, statement.at
        guard, depth = Guard(loop, loop.kind, loop.test, 0), len(at.path)
        statement.at = at._replace(path=(*at.path, guard))
        for position in range(len(statements), max(len(statements) - _RECENT, 0), -1):
            if statements[position - 1].at.path[depth : depth + 1] == (guard,):
                statements.insert(position, statement)
                return

    def retract(self, statements: Sequence[Statement]) -> None:
        """Take back statements that were emitted a moment ago."""
        recent = self.kernel.statements[-_RECENT:]
        self.kernel.statements[-_RECENT:] = [each for each in recent if each not in statements]

    def allocate(self, node: ast.AST, space: Space) -> Buffer:
        self.ev.side_effects += 1
        buffer = Buffer(self.place(node), space)
        self._unsettled.append(buffer)
        self.emit(Allocation(buffer.at, buffer))
        return buffer

    def buffers(self, value: Value) -> Iterator[tuple[Cond, Buffer]]:
        """Those that a value is a view of, each with when it is."""
        for cond, arm in self.ev.arms(value) if value.lazy else [(TRUE, value)]:
            if isinstance(arm, Staged) and isinstance(arm.storage, Buffer):
                yield cond, arm.storage

    def read(
        self,
        value: Value,
        node: ast.AST,
        part: Element | Share | None = None,
        accumulates: bool = False,
        unless: Value | None = None,
        result: Value | None = None,
    ) -> list[Access]:
        """`result` is the scalar that is loaded."""
        made = []
        for cond, buffer in self.buffers(value):
            read = Access(
                self.place(node, cond), buffer, Mode.READ, part, None, accumulates, unless
            )
            made.append(read)
            self._last_read[buffer] = node
            if not buffer.is_settled:
                self.ev.side_effects += 1
                if self.ev.logic.without(read.at.when, buffer.written):
                    buffer.is_read_early = True
                    if result:
                        self._early_loads.setdefault(result, []).append(read)
                    else:  # nothing follows the value
                        read.used = TRUE
        if part and not made:
            made.append(Access(self.place(node), None, Mode.READ, part))
        for read in made:
            self.emit(read)
        return made

    def write(
        self,
        target: Value,
        node: ast.AST,
        part: Element | Share | None = None,
        value: Value | None = None,
        is_derived: bool | None = None,
    ) -> None:
        """`is_derived` if its operation has read the buffer: by default, if `node` has."""
        buffers = list(self.buffers(target))
        if not buffers and not target.lazy:
            self.emit(Access(self.place(node), None, Mode.WRITE, part, value))
        if value and self._early_loads:
            self._store_loaded(value, buffers)
        for cond, buffer in buffers:
            accumulates = self._last_read.get(buffer) is node if is_derived is None else is_derived
            self._change(
                Access(self.place(node, cond), buffer, Mode.WRITE, part, value, accumulates)
            )

    def copied(self, reads: Iterable[Access], target: Value) -> None:
        """What has just been read goes to `target` as it is. Garbage may be moved, if not used."""
        if isinstance(target, Staged) and isinstance(buffer := target.storage, Buffer):
            for read in reads:
                if read.buffer and read.buffer.is_read_early and read.buffer is not buffer:
                    read.copied_to = buffer
                    buffer.is_settled, buffer.holds_copies = False, True

    def _store_loaded(self, value: Value, targets: list[tuple[Cond, Buffer]]) -> None:
        reads = self._early_loads.get(value, ())
        if len(targets) == 1 and reads and self.kernel.statements[-1:] == reads[-1:]:
            for read in reads:
                if read.buffer is not targets[0][1] and read.used is None:
                    read.copied_to = buffer = targets[0][1]
                    buffer.is_settled, buffer.holds_copies = False, True
        else:
            self.use([value])

    def use(self, values: Iterable[Value]) -> None:
        """Scalars are looked at."""
        for value in values if self._early_loads else ():
            for cond, arm in self.ev.arms(value) if value.lazy else [(TRUE, value)]:
                for read in self._early_loads.get(arm, ()):
                    here = self.place(read.at.node, cond).when
                    read.used, read.copied_to = self.ev.logic.either(read.used or 0, here), None

    def release(self, buffer: Buffer, node: ast.AST, when: Cond = TRUE) -> None:
        """From here on, code that is not followed may write to the buffer."""
        if not buffer.is_settled or buffer.is_shared:
            self._change(Access(self.place(node, when), buffer, Mode.ESCAPE))

    def escape(self, value: Value, node: ast.AST) -> None:
        for cond, buffer in self.buffers(value):
            self.release(buffer, node, cond)

    def skipped(self, values: Iterable[Value], node: ast.AST) -> None:
        """A call was not run, so it may write to any buffer that it can reach."""
        while self._unsettled and self._unsettled[-1].is_settled:
            self._unsettled.pop()
        for value in self.holdings.of(values) if self._unsettled else ():
            if isinstance(value, Staged) and value.storage and not value.storage.is_settled:
                self.ev.escape(value, node)

    def discard(self, node: ast.AST) -> None:
        """What was just read may be thrown away, as by a store under a predicate."""
        self.emit(Discard(self.place(node)))

    def _change(self, access: Access) -> None:
        ev, buffer, at = self.ev, access.buffer, access.at
        assert buffer
        if ev.speculating:
            access.mode, buffer.is_settled = Mode.UNTIMED, True
            self.kernel.statements.append(access)
        self.emit(access)
        if buffer.is_settled:
            return
        ev.side_effects += 1
        own = at.path[shared_length(at.path, buffer.at.path) :]
        if access.mode is Mode.ESCAPE or all(guard.kind is not RegionKind.IF for guard in own):
            buffer.written = ev.logic.either(buffer.written, self.program.in_some_pass(at))
            if not buffer.is_read_early and not buffer.holds_copies:
                buffer.is_settled = ev.logic.implies(buffer.at.when, buffer.written)

    def define(
        self,
        result: Value,
        operator: str,
        operands: Sequence[Value],
        node: ast.AST,
        width: Width | None = None,
    ) -> None:
        """A scalar was computed. `width` is its type, if that is a known integer type."""
        if result in operands:
            return
        self.scalars.formulas[result] = Formula(operator, operands)
        self.use(operands)
        if width:
            self.scalars.widths[result] = width
            if width.bits == _NARROW and operator in ("Mult", "LShift") and result.stage == RUNTIME:
                self._products[result] = Place(node, self.ev.frame, self.ev.pc, ())
            for operand in operands if width.bits == _WIDE else ():
                self.widen(operand, node)

    def widen(self, value: Value, node: ast.AST, depth: int = 0) -> None:
        """A scalar is converted to 64 bits, or added to an address."""
        width = self.scalars.widths.get(value)
        if not width or width.bits != _NARROW or depth > _MAX_TERMS:
            return
        operator, operands = self.scalars.formulas[value]
        if value in self._products:
            self.ev.side_effects += 1
            self.emit(Widening(self.place(node), value, self._products[value], width))
        elif operator in ("Add", "Sub", CAST):
            for operand in operands:
                self.widen(operand, node, depth + 1)

    def guard(self, test: Value, arms: Sequence[Sequence[ast.AST]], node: ast.AST) -> None:
        """A conditional expression has been traced. `arms` has the syntax of each of its arms."""
        statements, frame = self.kernel.statements, self.ev.frame
        latest, self._guarded[node, frame] = self._guarded.get((node, frame), 0), len(statements)
        for position in range(len(statements) - 1, latest - 1, -1):
            at = statements[position].at
            inner = at.seen_from(frame)
            arm = next((arm for arm, parts in enumerate(arms) if _holds(parts, inner)), None)
            if arm is None:
                return
            depth, guard = len(self.place(node).path), Guard(None, RegionKind.IF, test, arm)
            statements[position].at = at._replace(path=(*at.path[:depth], guard, *at.path[depth:]))


def _holds(expressions: Sequence[ast.AST], node: ast.AST | None) -> bool:
    return node is not None and any(node in walk(expression) for expression in expressions)
