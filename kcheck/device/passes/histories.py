"""For each buffer, the writes to it, and the reads that no earlier write plainly covers."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from kcheck.device.integers import iterations
from kcheck.device.integers.formulas import CAST, LOAD
from kcheck.device.paths import Path, Place, Repetition, at_run_time, loops_of, shared_length
from kcheck.device.program import Access, Buffer, Discard, Mode, Program, Statement
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import STATIC, Choice, Const, Staged, Sym, Value
from kcheck.logic.bdd import FALSE, TRUE, Cond

_MAX_TERMS = 6
_HOLDERS = ast.List | ast.ListComp | ast.GeneratorExp | ast.Call


@dataclass(eq=False)
class Touch:
    """An access, with its Python loops and the static parts of its tests made conditions."""

    at: Place
    time: int
    when: Cond
    path: Path
    repeated: bool
    """It is in a Python loop that is run once for all its passes."""
    varying: int
    """The static tests in `when` that tie it to some of those passes."""
    escapes: bool = False
    accumulates: bool = False
    used: Cond = TRUE
    """When what it reads is looked at."""
    is_copy: bool = False
    skips_passes: bool = False
    """It is in a Python loop whose length follows the index of one around it."""
    gets_out: bool = False
    """The next store to global memory after this read is under no further test."""


@dataclass(eq=False)
class History:
    buffer: Buffer
    allocation: Touch
    writes: list[Touch] = field(default_factory=list)
    reads: dict[tuple[Cond, Path, bool], Touch] = field(default_factory=dict)
    """The first under each condition and path."""
    copies: dict[Touch, Cond] = field(default_factory=dict)
    """The reads that were copied into this buffer, each with when it has not been overwritten."""
    written: Cond = FALSE
    is_untimed: bool = False


class Histories:
    def __init__(self, program: Program, statements: Iterable[Statement]) -> None:
        self._program = program
        self._logic = program.logic
        self._of: dict[Buffer, History] = {}
        self._recent: list[Touch] = []
        """The reads since the last store to global memory."""
        self._time = 0
        for statement in statements:
            self._time += 1
            if type(statement) is Discard:
                self._recent = []
            elif type(statement) is not Access:
                continue
            elif statement.buffer and statement.buffer.is_read_early:
                self._add(statement, self._history(statement.buffer))
            elif statement.buffer in self._of:
                self._follow_copies(statement, self._of[statement.buffer])
            elif not statement.buffer and statement.mode is Mode.WRITE:
                self._store_to_global(at_run_time(statement.at.path))
        for history in self._of.values():
            self._carry_copies(history)

    @cached_property
    def _flags(self) -> dict[object, Cond]:
        """The registers that begin as zero, each with when anything else may be stored there."""
        found: dict[object, Cond] = {}
        for access in self._program:
            if type(access) is Access and access.buffer and access.mode is not Mode.READ:
                is_zero = type(access.value) is Const and not access.value.value
                start = FALSE if is_zero and not access.buffer.is_shared else TRUE
                when = FALSE if is_zero else self._program.in_some_pass(access.at)
                found[access.buffer] = self._logic.either(found.get(access.buffer, start), when)
        return found

    def timed(self) -> list[History]:
        return [history for history in self._of.values() if not history.is_untimed]

    def _history(self, buffer: Buffer) -> History:
        if buffer not in self._of:
            self._of[buffer] = History(buffer, self._touch(buffer.at))
        return self._of[buffer]

    def _store_to_global(self, path: Path) -> None:
        for read in self._recent:
            own = path[shared_length(path, read.path) :]
            read.gets_out = all(guard.kind is RegionKind.FOR for guard in own)
        self._recent = []

    def _add(self, access: Access, history: History) -> None:
        self._follow_copies(access, history)
        if access.mode is Mode.READ:
            self._read(access, history)
        elif access.mode is Mode.UNTIMED:
            history.is_untimed = True
        else:
            self._write(access, history)

    def _follow_copies(self, access: Access, history: History) -> None:
        logic, at = self._logic, access.at
        for read, is_held in history.copies.items():
            if access.mode is not Mode.WRITE:
                read.used = logic.either(read.used, logic.both(is_held, at.when))
            elif at.node is not read.at.node and not access.accumulates:
                own = at.path[shared_length(at.path, read.at.path) :]
                is_whole = own or not access.value  # a loop is taken to store every element
                if is_whole and all(guard.kind is RegionKind.FOR for guard in own):
                    history.copies[read] = logic.without(is_held, at.when)

    def _carry_copies(self, history: History) -> None:
        """What a loop leaves in a buffer, its next pass may use at an earlier place."""
        logic = self._logic
        for copy, is_held in history.copies.items():
            if loops_of(copy.path[shared_length(copy.path, history.buffer.at.path) :]):
                for read in history.reads.values():
                    copy.used = logic.either(copy.used, logic.both(is_held, read.when))

    def _read(self, access: Access, history: History) -> None:
        read = self._touch(access.at, self._unless(access), reads=True)
        read.accumulates, read.is_copy = access.accumulates, bool(access.copied_to)
        if not self._logic.without(read.when, history.written):
            return
        used, target = access.used, access.copied_to
        if target:
            used = FALSE
        elif used is None:
            used = FALSE if _is_handed_on(access.at) else TRUE
        first = history.reads.setdefault((read.when, read.path, read.is_copy), read)
        if first is read:
            self._recent.append(read)
        first.used = used if first is read else self._logic.either(first.used, used)
        if target:
            self._history(target).copies[first] = TRUE

    def _write(self, access: Access, history: History) -> None:
        logic = self._logic
        write = self._touch(access.at)
        write.escapes, write.accumulates = access.mode is Mode.ESCAPE, access.accumulates
        write.when = self._program.in_some_pass(access.at._replace(when=write.when))
        history.writes.append(write)
        own = write.path[shared_length(write.path, history.allocation.path) :]
        if write.escapes or all(guard.kind is not RegionKind.IF for guard in own):
            history.written = logic.either(history.written, write.when)

    def _unless(self, read: Access) -> Cond:
        """When the flag that spares a read surely is false the first time that it is asked."""
        if read.unless is None:
            return TRUE
        scalars, found = self._program.scalars, FALSE
        path = at_run_time(read.at.path)
        at_once = iterations.runs_at_once(scalars, path, 0)
        arms = read.unless.arms if type(read.unless) is Choice else [(TRUE, read.unless)]
        for cond, arm in arms:
            if not isinstance(arm, Staged):
                cond = self._logic.without(cond, self._program.symbols.truth(arm, read.at.node))
            elif not (at_once and iterations.at_first(scalars, arm, loops_of(path)) == 0):
                cond = FALSE
            found = self._logic.either(found, cond)
        return found

    def _touch(self, at: Place, when: Cond = TRUE, reads: bool = False) -> Touch:
        logic, path = self._logic, at_run_time(at.path)
        when = logic.both(at.when, when)
        for guard in path:
            if guard.region and guard.kind is RegionKind.IF and guard.test is not None:
                when = logic.both(when, self._allows(guard.test, not guard.arm, reads))
        varying = self._program.tests_of_passes(when, at.path)
        touch = Touch(at, self._time, when, path, path != at.path, varying)
        touch.skips_passes = touch.repeated and _is_triangular(at.path)
        return touch

    def _allows(self, test: Value, outcome: bool, reads: bool, depth: int = 0) -> Cond:
        """The specialisations in which a runtime test can come out so, given its static parts.

        A part that may be either is taken for static around a read, which can only excuse it.
        """
        logic = self._logic
        if type(test) is Choice:
            found = FALSE
            for cond, arm in test.arms:
                allowed = self._allows(arm, outcome, reads, depth)
                found = logic.either(found, logic.both(cond, allowed))
            return found
        if type(test) is Const or (type(test) is Sym and (reads or test.stage == STATIC)):
            holds = self._program.symbols.truth(test, "the test")
            return holds if outcome else logic.negate(holds)
        scalars = self._program.scalars
        if reads and (constant := iterations.at_first(scalars, test, ())) is not None:
            return TRUE if bool(constant) == outcome else FALSE
        operator, operands = scalars.formulas.get(test, ("", ()))
        if operator == LOAD and reads and outcome and isinstance(held := operands[0], Staged):
            return self._flags.get(held.storage, TRUE)
        if operator not in ("And", "Or", "Not", CAST) or depth > _MAX_TERMS:
            return TRUE
        outcome ^= operator == "Not"
        needs_all = (operator == "And") == outcome
        join, found = (logic.both, TRUE) if needs_all else (logic.either, FALSE)
        for operand in operands:
            found = join(found, self._allows(operand, outcome, reads, depth + 1))
        return found


def _is_triangular(path: Path) -> bool:
    indices = 0
    for loop in loops_of(path):
        if isinstance(loop, Repetition):
            if any(bound.sources & indices for bound in loop.bounds):
                return True
            indices |= loop.sources
    return False


def _is_handed_on(read: Place) -> bool:
    """Whether an element goes into a Python list or a call, where nothing need look at it."""
    function = read.frame.function
    if not function or type(read.node) is not ast.Subscript:
        return False
    tables = read.frame.module.binder.tables_within(function.node)
    return any(isinstance(table.parents.get(read.node), _HOLDERS) for table in tables)
