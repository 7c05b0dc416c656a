"""Variables and objects that a region changes without carrying them."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable
from typing import TYPE_CHECKING

from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.facts import (
    EscapedRead,
    LostWrite,
    OnceOnly,
    RegionLocalRead,
    Uncarriable,
)
from kcheck.dialects.cute.regions.plans import RegionPlan
from kcheck.engine.frames import Frame, Region, Scope
from kcheck.engine.python import choices, names, objects
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    Class,
    Const,
    External,
    Function,
    Instance,
    Map,
    Mutable,
    Namespace,
    Seq,
    Staged,
    Sym,
    Trap,
    Value,
)
from kcheck.logic.bdd import Cond
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Evaluator


class CuteRegion(Region):
    carries_unknown = False
    """It carries something that may hold any object."""
    plan: RegionPlan
    sites: dict[str, ast.AST]
    """Where each name was last assigned before the region."""

    def __init__(self, kind: str, node: ast.AST, frame: Frame, pc: Cond, epoch: int) -> None:
        super().__init__(kind, node, frame, pc, epoch)
        self.entering: dict[str, Value] = {}
        """The carried names, with their values at the start of a body."""
        self.expected: dict[str, Value] = {}
        self.leaving: dict[str, Value] = {}
        self.rebinds: dict[str, ast.AST] = {}
        self.blocked: set[str] = set()
        """Carried names that have been found at fault, and of which no more is said."""
        self.refused: list[Uncarriable] = []
        self.objects: set[object] = set()
        """Everything that is reachable from a carried name."""
        self.reads: set[tuple[Instance, str]] = set()
        """For a loop, the fields that it reads before it writes them."""
        self.writes: set[tuple[Instance, str]] = set()
        self.leaks: list[tuple[Instance, str, Trap, Cond]] = []
        self.entries: list[tuple[Map, Value, Settled]] = []


class Gone(Trap):
    """A name that was first bound in a region, outside that region."""

    def __init__(self, name: str, region: Region, site: ast.AST) -> None:
        self.name, self.region, self.site = name, region, site

    def spring(self, ev: Evaluator, node: ast.AST, when: Cond) -> Value | None:
        frame, name = self.region.frame, self.name
        is_local = name in frame.locals or any(
            isinstance(region, CuteRegion)
            and region.frame is frame
            and region.kind != "with"
            and name in region.plan.locals[region.arm]
            for region in ev.regions
        )
        outer = None
        if not is_local and not names.defining_scope(frame.scope, name):
            if ev.project.lookup(frame.module, name) or hasattr(builtins, name):
                outer = names.load_global(ev, frame.module, name)
        if not isinstance(outer, (Function, Class, External, Namespace)):
            fact = RegionLocalRead(node, name, self.region, self.site, outer is not None)
            ev.record(fact, when, self.region.pc if when == 1 else ev.frame.since)
        return outer


class Fresh(names.Unbound):
    """A name of a region's own, until the region binds it."""

    def __init__(self, name: str, region: Region, site: ast.AST) -> None:
        self.name, self.region, self.site = name, region, site

    def spring(self, ev: Evaluator, node: ast.AST, when: Cond) -> Value | None:
        above = syntax.binds_above(self.site, node)
        if above or self.name in ev.frame.sites or ev.frame is not self.region.frame:
            return super().spring(ev, node, when)
        ev.record(RegionLocalRead(node, self.name, self.region, self.site, False), when)
        return None


class Lost(Trap):
    """A name that a region assigns and does not carry: after the region, or in it until then."""

    def __init__(
        self,
        name: str,
        region: Region,
        site: ast.AST,
        bound_at: ast.AST | None,
        remains: Value | None,
        old: Value,
    ) -> None:
        self.name, self.region, self.site, self.bound_at = name, region, site, bound_at
        self.remains, self.old = remains, old

    def spring(self, ev: Evaluator, node: ast.AST, when: Cond) -> Value | None:
        for cond, arm in ev.arms(self.old):
            both = ev.logic.both(when, cond)
            if isinstance(arm, Trap) and not isinstance(arm, Lost):
                arm.spring(ev, node, both)
            else:
                fact = LostWrite(
                    node, self.name, self.region, self.site, self.bound_at, self.remains is None
                )
                ev.record(fact, both, ev.frame.since)
        return None if self.remains is None else ev.symbols.unknown(node)


class Escaped(Trap):
    """A runtime value, outside the region that made it."""

    supersedes: OnceOnly | None = None

    def __init__(self, value: Value, region: Region, module: Module, site: ast.AST) -> None:
        self.value, self.region, self.module, self.site = value, region, module, site

    def spring(self, ev: Evaluator, node: ast.AST, when: Cond) -> Value | None:
        ev.facts[:] = [fact for fact in ev.facts if fact is not self.supersedes]
        ev.record(EscapedRead(node, self.region, self.module, self.site), when, self.region.pc)
        return self.value


class Settled(Trap):
    """A value that a runtime branch stored in an object while it was traced."""

    def __init__(self, value: Value, fact: OnceOnly) -> None:
        self.value, self.fact = value, fact

    def spring(self, ev: Evaluator, node: ast.AST, when: Cond) -> Value | None:
        if self.fact not in ev.facts:
            ev.facts.append(self.fact)
        return self.value


def made_inside(value: Value, region: Region) -> bool:
    return isinstance(value, Staged) and value.stage == RUNTIME and value.born >= region.epoch


def note_carried(ev: Evaluator, region: CuteRegion, value: Value, depth: int = 4) -> None:
    if isinstance(value, Staged):
        if value.detail is not None:
            region.objects.add(value.detail)
        return
    inner: Iterable[Value] = ()
    if type(value) is Sym:
        region.carries_unknown |= not value.kind and value.stage != STATIC
    elif value.lazy:
        inner = [arm for _, arm in ev.arms(value) if not arm.lazy]
    elif isinstance(value, Mutable):
        region.carries_unknown |= value.open or not depth or bool(getattr(value, "seed", None))
        if value in region.objects:
            return
        region.objects.add(value)
        if type(value) is Instance:
            inner = value.fields.values()
        elif isinstance(value, (Seq, Map)):
            inner = value.items.values() if isinstance(value, Map) else value.items
    for member in inner if depth else ():
        note_carried(ev, region, member, depth - 1)


def left_behind(ev: Evaluator, identity: object, born: int) -> list[CuteRegion]:
    """The open regions, innermost first, that lie between an object and the last to carry it."""
    found = []
    for region in reversed(ev.regions):
        assert isinstance(region, CuteRegion)
        if born >= region.epoch or identity in region.objects or region.carries_unknown:
            break
        found.append(region)
    return found


def note_read(ev: Evaluator, owner: Instance, name: str) -> None:
    field = owner, name
    for region in ev.regions:
        if region.is_loop and isinstance(region, CuteRegion) and field not in region.writes:
            region.reads.add(field)


def note_change(
    ev: Evaluator, owner: Mutable, key: object, value: Value | None, node: ast.AST
) -> None:
    for around in ev.regions:
        if isinstance(around, CuteRegion) and owner in around.objects:
            for fact in around.refused:
                fact.hoistable = False
    regions = left_behind(ev, owner, owner.born)
    loop = next((region for region in regions if region.is_loop), None)
    branch = next((r for r in regions if r.kind == "if" and r.holds is None), None)
    if not regions:
        return
    if type(owner) is Instance and isinstance(key, str) and value is not None:
        _field_changed(ev, owner, key, value, node, regions)
    elif key == "next":
        if region := loop or ev.memo.get(("next", owner)):
            ev.record(OnceOnly(node, "next", region))
        ev.memo["next", owner] = branch
    elif (region := loop or branch) and (region.frame is ev.frame or not owner.shared):
        if key is None and loop:
            ev.record(OnceOnly(node, "grow", loop))
        elif owner.shared:
            ev.record(OnceOnly(node, "global", region))
        elif value is not None and made_inside(value, region):
            once = ev.record(OnceOnly(node, "state", region))
            if type(owner) is Map and type(key) is Const and not loop:
                _withhold(ev, once)  # within the branch, the entry is good
                region.entries.append((owner, key, Settled(value, once)))


def note_captured_write(ev: Evaluator, scope: Scope, name: str, node: ast.AST) -> None:
    """A function from before a region assigns, by `nonlocal`, a variable from before it too."""
    for region in ev.regions:
        if region.outer is scope.env and region.kind != "with" and region.holds is None:
            ev.record(LostWrite(node, name, region, node, None, False))
            return


def _field_changed(
    ev: Evaluator,
    owner: Instance,
    name: str,
    value: Value,
    node: ast.AST,
    regions: list[CuteRegion],
) -> None:
    old = owner.fields.get(name) or objects.find(ev, owner.cls.mro, name)
    olds = [arm for _, arm in ev.arms(old)] if old else []
    if olds == [value]:
        return
    constants = bool(olds) and all(type(v) is Const for v in (value, *olds))
    is_scalar = isinstance(value, Staged) and (value.type is None or numeric.is_scalar(value.type))
    stepped = (
        is_scalar
        or (constants and choices.kind_of(value) != "bool")
        or (type(value) is Sym and any(value.sources & old.sources for old in olds))
    )
    reported = None
    if stepped and (
        loop := next((r for r in regions if r.is_loop and (owner, name) in r.reads), None)
    ):
        reported = ev.record(OnceOnly(node, "state" if is_scalar else "counter", loop))
    for region in regions:
        region.writes.add((owner, name))
    if inside := next((region for region in regions if made_inside(value, region)), None):
        trap = Escaped(value, inside, ev.frame.module, node)
        trap.supersedes = reported
        inside.leaks.append((owner, name, trap, ev.pc))
    elif constants and not reported:
        if branch := next((r for r in regions if r.kind == "if" and r.holds is None), None):
            fact = ev.record(OnceOnly(node, "branch", branch))
            _withhold(ev, fact)
            branch.leaks.append((owner, name, Settled(value, fact), ev.pc))


def _withhold(ev: Evaluator, fact: OnceOnly) -> None:
    """Take back a fact that counts only if a trap is sprung."""
    ev.facts[:] = [other for other in ev.facts if other is not fact]


def seal(ev: Evaluator, region: CuteRegion) -> None:
    """A body has ended: what it left in objects that it did not carry is now unusable."""
    pc = ev.pc
    for owner, name, trap, where in region.leaks:
        ev.pc = where
        if [arm for _, arm in ev.arms(owner.fields[name])] == [getattr(trap, "value", None)]:
            objects.set_field(ev, owner, name, trap, region.node)
    ev.pc = pc
    region.leaks.clear()
    for mapping, key, settled in region.entries:
        if mapping.items.get(key) is settled.value:
            mapping.items[key] = settled
    region.entries.clear()
