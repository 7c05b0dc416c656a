"""What is logged of a buffer, and which of its writes can come before a read."""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING

from kcheck.device.guards import Formulas, Guard, Path, loops_of, shared_length
from kcheck.engine.closures import Frame
from kcheck.engine.facts import Fact, Site
from kcheck.engine.regions import Region, RegionKind
from kcheck.logic.atoms import Test
from kcheck.logic.bdd import FALSE, TRUE, Cond, members
from kcheck.semantic import syntax
from kcheck.source.parsing import walk

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter


@dataclass(eq=False)
class Access:
    node: ast.AST
    frame: Frame
    time: int
    when: Cond
    path: Path
    repeated: bool
    """It is in a Python loop that is run once for all its passes."""
    varying: int
    """The static tests in `when` that tie it to some of those passes."""
    escapes: bool = False
    accumulates: bool = False
    """It is the read, or the write, of an operation that adds to what is there."""
    used: Cond = TRUE
    """When what it reads is looked at. Less than always only for a copy to another buffer."""
    gets_out: bool = False
    """The next store to global memory after this read is under no further test."""


class Buffer:
    settled = False
    """Nothing that is done to it from now on matters."""
    last_read: ast.AST | None = None
    name: str | None = None
    """What to call it, if not by the name that the allocation is assigned to."""

    def __init__(self, allocation: Access, shared: bool) -> None:
        self.allocation = allocation
        self.shared = shared
        self.writes: list[Access] = []
        self.suspects: list[Access] = []
        """The reads that the writes before them do not excuse."""
        self.copies: list[Access] = []
        """The suspect reads that were copied into this buffer."""
        self.written: Cond = FALSE
        """The specialisations in which every later read is excused."""


@dataclass(frozen=True, eq=False)
class UninitializedRead(Fact):
    buffer: Buffer
    accumulates: bool
    why: str
    """`never`, `later`, `other arm`, `not first`, `one arm` or `flag`: where the write is."""
    write: Access | None
    branch: Region | None = None
    """For `one arm`, the `if`."""
    unlisted: bool = False
    """It takes a selector to have a value that the code names nowhere."""


class Order:
    """The part of `Buffers` that judges what was logged."""

    ev: Interpreter
    formulas: Formulas

    def _too_late(self, buffer: Buffer, write: Access, read: Access) -> str | None:
        """Why a write cannot come before the first time that a read runs, if that is sure."""
        formulas, earlier = self.formulas, write.time < read.time
        if write.escapes and (earlier or buffer.shared):
            return None
        common = shared_length(write.path, read.path)
        writer, reader = write.path[common:], read.path[common:]
        exclusive = bool(writer and reader and writer[0].region is reader[0].region)
        loops = loops_of(read.path[:common])
        if earlier and not exclusive:
            skipped = any(formulas.taken_at_first(guard, loops) is False for guard in writer)
            return "not first" if skipped and formulas.runs_at_once(read.path, 0) else None
        if buffer.shared and _divides(writer) and _divides(reader) and not write.accumulates:
            return None
        if loops and not formulas.runs_at_once(read.path, common):
            return None
        if read.varying and write.repeated:
            return None
        return "other arm" if exclusive else "later"

    def _unwritten(self, buffer: Buffer, read: Access) -> Cond:
        """The specialisations in which a read surely comes first."""
        logic = self.ev.logic
        when = logic.both(read.when, buffer.allocation.when)
        for write in buffer.writes:
            if logic.both(when, write.when) and not self._too_late(buffer, write, read):
                when = logic.without(when, write.when)
        return when

    def _only_guard(self, buffer: Buffer, read: Access) -> Guard | None:
        """The arm of an `if` that holds all the earlier writes, if the read is under no test."""
        if buffer.shared:
            return None
        found: set[Guard] = set()
        for write in buffer.writes:
            if write.time < read.time:
                common = shared_length(write.path, read.path)
                if write.escapes or common == len(write.path) or _divides(read.path[common:]):
                    return None
                found.add(write.path[common])
        if len(found) != 1 or (guard := found.pop()).kind is not RegionKind.IF:
            return None
        sure = isinstance(self.formulas.at_first(guard.test, loops_of(read.path)), int)
        tested = self.formulas.inputs(guard.test)
        bounds = (bound for loop in loops_of(read.path) for bound in loop.bounds)
        if any(bound.stage and tested & self.formulas.inputs(bound) for bound in bounds):
            return None  # the loop around the read may be empty whenever the write is left out
        return None if sure or self.formulas.picks_one(guard.test) else guard

    def _listed(self, when: Cond, reached: Cond) -> Cond:
        """Each selector that decides on the write has a value that it is compared with."""
        logic, atoms = self.ev.logic, self.ev.symbols.atoms
        deciding = atoms.within(logic.simplify(when, reached))
        found = TRUE
        for subject in {atom.subject for atom in deciding if atom.test is Test.EQUALS}:
            found = logic.both(found, reduce(logic.either, atoms.made_on(subject, Test.EQUALS)))
        return found

    def _judge(self, buffer: Buffer, read: Access) -> UninitializedRead | None:
        logic = self.ev.logic
        if _is_discarded(read):
            return None
        regions = tuple(guard.region for guard in read.path if guard.region)

        def found(when: Cond, why: str, write: Access | None) -> UninitializedRead:
            site = Site(read.frame, when, read.when, buffer.allocation.when, regions)
            return UninitializedRead(read.node, buffer, read.accumulates, why, write, site=site)

        if unwritten := self._unwritten(buffer, read):
            others = [write for write in buffer.writes if write.node is not read.node]
            atoms = self.ev.symbols.atoms
            if not others and any(not atoms[i].subject.free for i in members(read.varying)):
                return None  # no pass may meet a test that is computed from the index
            for write in others:
                elsewhere = logic.both(write.when, read.when) and not logic.both(
                    write.when, unwritten
                )
                if write.time < read.time and elsewhere:
                    when = logic.both(unwritten, read.used)
                    unlisted = not logic.both(when, self._listed(when, read.when))
                    return replace(found(when, "flag", write), unlisted=unlisted)
            for write in others:
                if logic.both(write.when, unwritten) and not write.escapes:
                    return found(unwritten, self._too_late(buffer, write, read) or "later", write)
            return found(unwritten, "never", None)
        guard = self._only_guard(buffer, read) if read.gets_out else None
        if guard and guard.region and not _is_repeated(guard.region, buffer.allocation):
            return replace(found(read.when, "one arm", buffer.writes[0]), branch=guard.region)
        return None


def _is_repeated(region: Region, allocation: Access) -> bool:
    """Whether a loop that does not hold the allocation holds the region."""
    for frame in region.frame.outwards():
        inner = place_in(frame, region.frame, region.node)
        made = place_in(frame, allocation.frame, allocation.node)
        for loop in ast.walk(frame.function.node) if frame.function else ():
            if isinstance(loop, (ast.For, ast.While)):
                body = set(ast.walk(loop))
                if inner in body and made not in body:
                    return True
        if made:
            break
    return False


def _is_discarded(read: Access) -> bool:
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
    nodes, described = walk(function), {target}
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name() as owner, "shape" | "dtype" | "element_type"):
                described.add(owner)
            case ast.Call(ast.Attribute(_, callee), [ast.Name() as first, *_]):
                described.update([first] if callee.endswith("_like") else [])
    uses = (node for node in nodes if type(node) is ast.Name and node.id == target.id)
    return described.issuperset(uses)


def _divides(path: Path) -> bool:
    """Whether the guards may keep some threads out."""
    return any(guard.kind is not RegionKind.FOR for guard in path)


def place_in(outer: Frame, frame: Frame, node: ast.AST) -> ast.AST | None:
    """The call in `outer` that leads to a node of `frame`, or the node if they are one frame."""
    place: ast.AST | None = node
    for current in frame.outwards():
        if current is outer:
            return place
        place = current.call
    return None
