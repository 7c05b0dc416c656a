"""Variables and objects that a region changes without carrying them."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable

from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.facts import (
    Effect,
    EscapedRead,
    LostWrite,
    OnceOnly,
    RegionLocalRead,
)
from kcheck.dialects.cute.rewriter.plans import RegionPlan
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.closures import Class, Frame, Function, Instance, Scope
from kcheck.engine.python import choices, names, objects
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.python.poison import Poison
from kcheck.engine.regions import Rebinding, Region, RegionKind
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    Const,
    External,
    Map,
    Mutable,
    Namespace,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.bdd import TRUE, Cond
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module


class CuteRegion(Region):
    carries_unknown = False
    """It carries something that may hold any object."""
    changes_carried = False
    """Its body changes an object that it carries."""
    plan: RegionPlan
    sites: dict[str, ast.AST]
    """Where each name was last assigned before the region."""

    def __init__(self, kind: RegionKind, node: ast.AST, frame: Frame, pc: Cond, epoch: int) -> None:
        super().__init__(kind, node, frame, pc, epoch)
        self.entering: dict[str, Value] = {}
        """The carried names, with their values at the start of a body."""
        self.enter_as_none: dict[str, Cond] = {}
        """Unbound names that only these releases carry. They are traced as the others do."""
        self.expected: dict[str, Value] = {}
        self.leaving: dict[str, Value] = {}
        self.rebinds: dict[str, ast.AST] = {}
        self.rebindings: dict[str, Rebinding] = {}
        self.blocked: set[str] = set()
        """Carried names that have been found at fault, and of which no more is said."""
        self.objects: set[object] = set()
        """Everything that is reachable from a carried name."""
        self.reads: set[tuple[Instance, str]] = set()
        """For a loop, the fields that it reads before it writes them."""
        self.writes: set[tuple[Instance, str]] = set()
        self.leaks: list[tuple[Instance, str, Escaped | TraceTimeStore, Cond]] = []
        self.entries: list[tuple[Map, Value, TraceTimeStore]] = []


class RegionLocal(Poison):
    """A name that was first bound in a region, outside that region."""

    def __init__(self, name: str, region: Region, site: ast.AST) -> None:
        self.name, self.region, self.site = name, region, site

    def on_read(self, ev: Interpreter, node: ast.AST, when: Cond) -> Value | None:
        frame, name = self.region.frame, self.name
        is_local = name in frame.locals or any(
            isinstance(region, CuteRegion)
            and region.frame is frame
            and region.kind is not RegionKind.WITH
            and name in region.plan.locals[region.arm]
            for region in ev.regions
        )
        outer = None
        if not is_local and not names.defining_scope(frame.scope, name):
            if ev.project.lookup(frame.module, name) or hasattr(builtins, name):
                outer = names.load_global(ev, frame.module, name)
        if not isinstance(outer, (Function, Class, External, Namespace)):
            fact = RegionLocalRead(node, name, self.region, self.site, outer is not None)
            ev.record(fact, when, self.region.pc if when == TRUE else ev.frame.entry_pc)
        return outer


class NotYetBound(names.Unbound):
    """A name of a region's own, until the region binds it."""

    def __init__(self, name: str, region: Region, site: ast.AST) -> None:
        self.name, self.region, self.site = name, region, site

    def on_read(self, ev: Interpreter, node: ast.AST, when: Cond) -> Value | None:
        above = syntax.binds_above(self.site, node)
        if above or self.name in ev.frame.sites or ev.frame is not self.region.frame:
            return super().on_read(ev, node, when)
        ev.record(RegionLocalRead(node, self.name, self.region, self.site, False), when)
        return None


class LostAssignment(Poison):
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

    def on_read(self, ev: Interpreter, node: ast.AST, when: Cond) -> Value | None:
        for cond, arm in ev.arms(self.old):
            both = ev.logic.both(when, cond)
            if isinstance(arm, Poison) and not isinstance(arm, LostAssignment):
                arm.on_read(ev, node, both)
            else:
                fact = LostWrite(
                    node, self.name, self.region, self.site, self.bound_at, self.remains is None
                )
                ev.record_since_entry(fact, both)
        return None if self.remains is None else ev.symbols.unknown(node)


class Escaped(Poison):
    """A runtime value, outside the region that made it."""

    supersedes: OnceOnly | None = None

    def __init__(self, value: Value, region: Region, module: Module, site: ast.AST) -> None:
        self.value, self.region, self.module, self.site = value, region, module, site

    def on_read(self, ev: Interpreter, node: ast.AST, when: Cond) -> Value | None:
        ev.retract(self.supersedes)
        ev.record(EscapedRead(node, self.region, self.module, self.site), when, self.region.pc)
        return self.value


class TraceTimeStore(Poison):
    """A value that a runtime branch stored in an object while it was traced."""

    def __init__(self, value: Value, fact: OnceOnly) -> None:
        self.value, self.fact = value, fact

    def on_read(self, ev: Interpreter, node: ast.AST, when: Cond) -> Value | None:
        if self.fact not in ev.facts:
            ev.facts.append(self.fact)
        return self.value


def made_inside(value: Value, region: Region) -> bool:
    return isinstance(value, Staged) and value.stage == RUNTIME and value.created_at >= region.epoch


def note_carried(ev: Interpreter, region: CuteRegion, value: Value, depth: int = 4) -> None:
    if isinstance(value, Staged):
        if value.identity is not None:
            region.objects.add(value.identity)
        return
    inner: Iterable[Value] = ()
    if type(value) is Sym:
        region.carries_unknown |= not value.kind and value.stage != STATIC
    elif value.lazy:
        inner = [arm for _, arm in ev.arms(value) if not arm.lazy]
    elif isinstance(value, Mutable):
        region.carries_unknown |= (
            value.open or not depth or bool(type(value) is Instance and value.stands_for)
        )
        if value in region.objects:
            return
        region.objects.add(value)
        if type(value) is Instance:
            inner = value.fields.values()
        elif isinstance(value, (Seq, Map)):
            inner = value.items.values() if isinstance(value, Map) else value.items
    for member in inner if depth else ():
        note_carried(ev, region, member, depth - 1)


def left_behind(ev: Interpreter, identity: object, created_at: int) -> list[CuteRegion]:
    """The open regions, innermost first, that lie between an object and the last to carry it."""
    found = []
    for region in reversed(ev.regions):
        assert isinstance(region, CuteRegion)
        if created_at >= region.epoch or identity in region.objects or region.carries_unknown:
            break
        found.append(region)
    return found


def note_read(ev: Interpreter, owner: Instance, name: str) -> None:
    field = owner, name
    for region in ev.regions:
        if region.is_loop and isinstance(region, CuteRegion) and field not in region.writes:
            region.reads.add(field)


def note_change(
    ev: CuteInterpreter, owner: Mutable, key: object, value: Value | None, node: ast.AST
) -> None:
    for around in ev.regions:
        if isinstance(around, CuteRegion) and owner in around.objects:
            around.changes_carried = True
    regions = left_behind(ev, owner, owner.created_at)
    loop = next((region for region in regions if region.is_loop), None)
    branch = next((r for r in regions if r.kind is RegionKind.IF and r.holds is None), None)
    if not regions:
        return
    if type(owner) is Instance and isinstance(key, str) and value is not None:
        _field_changed(ev, owner, key, value, node, regions)
    elif key == "next":
        if region := loop or ev.dsl.advanced_in.get(owner):
            ev.record(OnceOnly(node, Effect.NEXT, region))
        ev.dsl.advanced_in[owner] = branch
    elif (region := loop or branch) and (region.frame is ev.frame or not owner.shared):
        if key is None and loop:
            ev.record(OnceOnly(node, Effect.GROW, loop))
        elif owner.shared:
            ev.record(OnceOnly(node, Effect.GLOBAL, region))
        elif value is not None and made_inside(value, region):
            once = ev.record(OnceOnly(node, Effect.STATE, region))
            if type(owner) is Map and type(key) is Const and not loop:
                ev.retract(once)  # within the branch, the entry is good
                region.entries.append((owner, key, TraceTimeStore(value, once)))


def note_captured_write(ev: Interpreter, scope: Scope, name: str, node: ast.AST) -> None:
    """A function from before a region assigns, by `nonlocal`, a variable from before it too."""
    for region in ev.regions:
        if (
            region.outer is scope.env
            and region.kind is not RegionKind.WITH
            and region.holds is None
        ):
            ev.record(LostWrite(node, name, region, node, None, False))
            return


def _field_changed(
    ev: Interpreter,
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
    is_scalar = isinstance(value, Staged) and (
        value.type.name is None or numeric.is_scalar(value.type.name)
    )
    stepped = (
        is_scalar
        or (constants and choices.kind_of(value) != "bool")
        or (type(value) is Sym and any(value.sources & old.sources for old in olds))
    )
    reported = None
    if stepped and (
        loop := next((r for r in regions if r.is_loop and (owner, name) in r.reads), None)
    ):
        reported = ev.record(OnceOnly(node, Effect.STATE if is_scalar else Effect.COUNTER, loop))
    for region in regions:
        region.writes.add((owner, name))
    if inside := next((region for region in regions if made_inside(value, region)), None):
        poison = Escaped(value, inside, ev.frame.module, node)
        poison.supersedes = reported
        inside.leaks.append((owner, name, poison, ev.pc))
    elif constants and not reported:
        if branch := next(
            (r for r in regions if r.kind is RegionKind.IF and r.holds is None), None
        ):
            fact = ev.record(OnceOnly(node, Effect.BRANCH, branch))
            ev.retract(fact)  # it counts only if the field is read
            branch.leaks.append((owner, name, TraceTimeStore(value, fact), ev.pc))


def seal(ev: Interpreter, region: CuteRegion) -> None:
    """A body has ended: what it left in objects that it did not carry is now unusable."""
    pc = ev.pc
    for owner, name, poison, where in region.leaks:
        ev.pc = where
        if [arm for _, arm in ev.arms(owner.fields[name])] == [poison.value]:
            objects.set_field(ev, owner, name, poison, region.node)
    ev.pc = pc
    region.leaks.clear()
    for mapping, key, settled in region.entries:
        if mapping.items.get(key) is settled.value:
            mapping.items[key] = settled
    region.entries.clear()
