"""Finds reads of a buffer that no write can have come before.

A buffer is tracked as a whole: a write to any element, through any view, counts for all.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import auto
from functools import reduce

from kcheck.device.facts import DeviceFact
from kcheck.device.integers import iterations
from kcheck.device.passes.histories import Histories, History, Touch
from kcheck.device.paths import Guard, Path, Place, are_exclusive, loops_of, shared_length
from kcheck.device.program import Buffer, Program
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import Value
from kcheck.logic.atoms import Test
from kcheck.logic.bdd import TRUE, Cond, members
from kcheck.logic.tags import Tag
from kcheck.semantic import syntax
from kcheck.source.parsing import walk


class Written(Tag):
    """Where the write is that a read lacks."""

    NEVER = auto()
    LATER = auto()
    IN_OTHER_ARM = auto()
    NOT_IN_FIRST_PASS = auto()
    IN_ONE_ARM = auto()
    UNDER_FLAG = auto()


@dataclass(frozen=True, eq=False)
class UninitializedRead(DeviceFact):
    buffer: Buffer
    read: Place
    accumulates: bool
    written: Written
    write: Place | None
    branch: Region | None = None
    """For `IN_ONE_ARM`, the `if`."""
    unlisted: bool = False
    """It takes a selector to have a value that the code names nowhere."""


class UninitializedReads:
    """A dialect that knows more about the order of its statements overrides the public methods."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.logic = program.logic
        self.scalars = program.scalars

    def check(self) -> Iterator[UninitializedRead]:
        for history in Histories(self.program, self.program).timed():
            for read in history.reads.values():
                fact = self._judge(history, read)
                if fact and fact.when:
                    yield fact

    def is_concurrent(self, buffer: Buffer, write: Touch, read: Touch) -> bool:
        """Whether other threads may do the write while these are at the read."""
        return buffer.is_shared

    def picks_a_leader(self, test: Value | None) -> bool:
        """Whether a test may single out a thread that hands its value to the others."""
        return self.scalars.holds_equality(test)

    def too_late(self, history: History, write: Touch, read: Touch) -> Written | None:
        """Why a write cannot come before the first time that a read runs, if that is sure."""
        scalars, earlier = self.scalars, write.time < read.time
        is_concurrent = self.is_concurrent(history.buffer, write, read)
        if write.escapes and (earlier or is_concurrent):
            return None
        common = shared_length(write.path, read.path)
        writer, reader = write.path[common:], read.path[common:]
        exclusive = are_exclusive(writer, reader)
        loops = loops_of(read.path[:common])
        if earlier and not exclusive:
            skipped = any(iterations.taken_at_first(scalars, g, loops) is False for g in writer)
            at_once = skipped and iterations.runs_at_once(scalars, read.path, 0)
            return Written.NOT_IN_FIRST_PASS if at_once else None
        if is_concurrent and _divides(writer) and _divides(reader) and not write.accumulates:
            return None
        if loops and not iterations.runs_at_once(scalars, read.path, common):
            return None
        if (read.varying or read.skips_passes) and write.repeated:
            return None
        return Written.IN_OTHER_ARM if exclusive else Written.LATER

    def only_guard(self, history: History, read: Touch) -> Guard | None:
        """The arm of an `if` that holds all the earlier writes, if the read is under no test."""
        if history.buffer.is_shared:
            return None
        found: set[Guard] = set()
        for write in history.writes:
            if write.time < read.time:
                common = shared_length(write.path, read.path)
                if write.escapes or common == len(write.path) or _divides(read.path[common:]):
                    return None
                found.add(write.path[common])
        if len(found) != 1 or (guard := found.pop()).kind is not RegionKind.IF:
            return None
        loops, tested = loops_of(read.path), self.scalars.inputs(guard.test)
        if any(tested & self.scalars.inputs(bound) for loop in loops for bound in loop.bounds):
            return None  # the loop around the read may be empty whenever the write is left out
        is_decided = iterations.at_first(self.scalars, guard.test, loops) is not None
        return None if is_decided or self.picks_a_leader(guard.test) else guard

    def _unwritten(self, history: History, read: Touch) -> Cond:
        """The specialisations in which a read surely comes first."""
        logic = self.logic
        when = logic.both(read.when, history.allocation.when)
        for write in history.writes:
            if logic.both(when, write.when) and not self.too_late(history, write, read):
                when = logic.without(when, write.when)
        return when

    def _listed(self, when: Cond, reached: Cond) -> Cond:
        """Each selector that decides on the write has a value that it is compared with."""
        logic, atoms = self.logic, self.program.symbols.atoms
        deciding = atoms.within(logic.simplify(when, reached))
        found = TRUE
        for subject in {atom.subject for atom in deciding if atom.test is Test.EQUALS}:
            found = logic.both(found, reduce(logic.either, atoms.made_on(subject, Test.EQUALS)))
        return found

    def _judge(self, history: History, read: Touch) -> UninitializedRead | None:
        logic, at = self.logic, read.at._replace(when=read.when, path=read.path)

        def found(when: Cond, written: Written, write: Touch | None) -> UninitializedRead | None:
            if read.is_copy or written is Written.UNDER_FLAG:
                when = logic.both(when, read.used)
            if not read.used or _is_discarded(at):
                return None
            site = at.site(when, history.allocation.when)
            place = write.at if write else None
            return UninitializedRead(
                at.node, history.buffer, at, read.accumulates, written, place, site=site
            )

        if unwritten := self._unwritten(history, read):
            others = [write for write in history.writes if write.at.node is not at.node]
            atoms = self.program.symbols.atoms
            if not others and any(not atoms[i].subject.free for i in members(read.varying)):
                return None  # no pass may meet a test that is computed from the index
            for write in others:
                if write.time > read.time or logic.both(write.when, unwritten):
                    continue
                if logic.both(write.when, read.when):
                    fact = found(unwritten, Written.UNDER_FLAG, write)
                    if not fact or logic.both(fact.when, self._listed(fact.when, read.when)):
                        return fact
                    return replace(fact, unlisted=True)
            for write in others:
                if logic.both(write.when, unwritten) and not write.escapes:
                    written = self.too_late(history, write, read) or Written.LATER
                    return found(unwritten, written, write)
            return found(unwritten, Written.NEVER, None)
        guard = self.only_guard(history, read) if read.gets_out else None
        if guard and guard.region and not _is_repeated(guard.region, history.buffer.at):
            fact = found(read.when, Written.IN_ONE_ARM, history.writes[0])
            return fact and replace(fact, branch=guard.region)
        return None


def _is_repeated(region: Region, allocation: Place) -> bool:
    """Whether a loop that does not hold the allocation holds the region."""
    branch = Place(region.node, region.frame, region.pc, ())
    for frame in region.frame.outwards():
        inner, made = branch.seen_from(frame), allocation.seen_from(frame)
        for loop in ast.walk(frame.function.node) if frame.function else ():
            if isinstance(loop, (ast.For, ast.While)):
                body = set(ast.walk(loop))
                if inner in body and made not in body:
                    return True
        if made:
            break
    return False


def _is_discarded(read: Place) -> bool:
    """Whether what is read goes to a name of which only the shape and type are asked."""
    function = read.frame.function
    if not function or type(function.node) is not ast.FunctionDef:
        return False
    for statement in syntax.statements(function.node.body):
        match statement:
            case ast.Assign([ast.Name() as target], value) if value is read.node:
                return _is_only_described(target, function.node)
    return False


def _is_only_described(target: ast.Name, function: ast.FunctionDef) -> bool:
    uses, described = set(), {target}
    for node in walk(function):
        match node:
            case ast.Name(target.id):
                uses.add(node)
            case ast.Attribute(ast.Name() as owner, "shape" | "dtype" | "element_type"):
                described.add(owner)
            case ast.Call(ast.Attribute(_, callee), [ast.Name() as first, *_]):
                described.update([first] if callee.endswith("_like") else [])
    return described >= uses


def _divides(path: Path) -> bool:
    """Whether the guards may keep some threads out."""
    return any(guard.kind is not RegionKind.FOR for guard in path)
