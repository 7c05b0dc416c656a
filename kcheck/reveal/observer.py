"""A listener that notes what each name and block of one file comes to."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from kcheck.diagnostics.model import Span
from kcheck.dialects.driver import Compound, Driver
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Frame, Function
from kcheck.engine.protocols import Stepper
from kcheck.engine.python import names
from kcheck.engine.regions import Region
from kcheck.engine.values import External, Mutable, Namespace, Value
from kcheck.logic.bdd import TRUE, Cond
from kcheck.logic.feasibility import Judge
from kcheck.reveal import model
from kcheck.reveal.model import Mode, Reading, Step
from kcheck.reveal.sightings import (
    BlockSightings,
    ByRoot,
    NameSightings,
    Root,
    Sightings,
    place_of,
    with_value,
)
from kcheck.reveal.values import Reasons, constant, shortened, stage_name, step, type_name
from kcheck.rules import conditions
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import first_line

Mention = ast.Name | ast.Attribute | ast.arg

_COMPOUND = (ast.If, ast.For, ast.While, ast.With)
_WATCHED = (*_COMPOUND, ast.Assign, ast.AugAssign, ast.AnnAssign)
_DEFINITIONS = (External, Namespace, Function, Class)
_UNUSABLE = "it has no usable value here; `kcheck check` says why"
_KEYWORD = re.compile(rb"[a-z]+")


@dataclass
class _Running:
    node: ast.stmt
    region: Region | None = None
    test: Value | None = None
    blocks: tuple[list[ast.stmt], ...] = ()
    """Those of its blocks that have been run."""


class _Alternative(NamedTuple):
    """A reading that only some specialisations give. It is kept if one of them can occur."""

    readings: ByRoot[Reading]
    root: Root
    reading: Reading
    when: Cond


class Observer(Stepper):
    """Call `settle` after each entry point."""

    def __init__(self, driver: Driver, sightings: Sightings) -> None:
        self._driver = driver
        self._ev = driver.ev
        self._sightings = sightings
        self._reasons = Reasons()
        self.begin()

    def _type_name(self, value: Value) -> str:
        return self._driver.type_name(value) or type_name(value)

    def begin(self) -> None:
        self._running: list[_Running] = []
        self._roots: dict[Frame, Root] = {}
        """The frames that trace a function of the watched file."""
        self._chains: dict[Frame, tuple[Step, ...]] = {}
        self._alternatives: dict[object, _Alternative] = {}

    def settle(self) -> None:
        """Name the specialisations, now that the entry point's assertions are all known."""
        judge = Judge(self._ev.symbols.atoms, self._ev.assumptions)
        verdict_on = cache(lambda when: judge.verdict(when, TRUE, TRUE))
        for readings, root, reading, when in self._alternatives.values():
            key = root, (reading.stage, reading.type)
            if earlier := readings.seen.get(key):
                readings.seen[key] = with_value(earlier, reading.values)
            elif verdict := verdict_on(when):
                readings.seen[key] = reading._replace(
                    when=conditions.describe(judge.atoms, verdict.example)
                )

    def entered(self, frame: Frame, call: Call) -> None:
        function, module = frame.function, frame.module
        assert function
        parameters = [p for p in syntax.parameters(function.node) if p.arg in frame.env]
        for parameter in parameters if frame.call is function.node else ():
            self._reasons.note_parameter(module, parameter, frame.env[parameter.arg], function.name)
        if not self._ev.tracing or module.path != self._sightings.path:
            return
        place = place_of(function.node)
        self._roots[frame] = self._root_of(frame)
        if frame.call is not function.node:
            self._sightings.called.add(place)
        if isinstance(function.node, ast.FunctionDef) and place not in self._sightings.functions:
            name = frame.qualified_name or function.name
            self._sightings.functions[place] = model.Function(name, extent(module, function.node))
        for parameter in parameters:
            self._mention(frame, parameter, frame.env[parameter.arg])

    def _root_of(self, frame: Frame) -> Root:
        while frame.caller and frame.function and frame.call is not frame.function.node:
            frame = frame.caller
        if frame.function and frame.module.path == self._sightings.path:
            return place_of(frame.function.node)
        return None

    def _calls(self, frame: Frame) -> tuple[Step, ...]:
        if not (frame.caller and frame.function) or frame.call is frame.function.node:
            return ()
        if frame not in self._chains:
            call = step(frame.caller.module, frame.call, "called from")
            self._chains[frame] = (call, *self._calls(frame.caller))
        return self._chains[frame]

    def block_begins(self, body: list[ast.stmt]) -> None:
        if self._running and self._ev.frame in self._roots:
            running = self._running[-1]
            running.blocks += (body,)
            if self._ev.regions and self._ev.regions[-1].node is running.node:
                running.region = running.region or self._ev.regions[-1]

    def statement_begins(self, node: ast.stmt) -> None:
        if isinstance(node, _WATCHED) and self._ev.frame in self._roots:
            self._running.append(_Running(node))

    def statement_ended(self, node: ast.stmt, began_under: Cond) -> None:
        ev = self._ev
        if not self._running or self._running[-1].node is not node:
            return
        running = self._running.pop()
        if isinstance(node, _COMPOUND):
            after, ev.pc = ev.pc, began_under
            self._finished(node, running)
            ev.pc = after
        elif ev.pc:
            self._bound(node)

    def assigned(self, name: str, node: ast.AST) -> None:
        # A region that ends assigns what it carried, in the name of an earlier statement.
        current = isinstance(node, _COMPOUND) and self._running and self._running[-1].node is node
        if self._ev.frame in self._roots and (current or hasattr(node, "ctx")):
            self._bound(node, name)

    def _bound(self, node: ast.AST, only: str | None = None) -> None:
        """What a target holds is read back, since a DSL may give `=` a meaning of its own."""
        frame, targets = self._ev.frame, _targets(node)
        for target in targets:
            name = target.id
            if only in (None, name) and sum(other.id == name for other in targets) == 1:
                scope = name in frame.nonlocals and names.defining_scope(frame.scope, name)
                if value := (scope or frame).env.get(name):
                    self._mention(frame, target, value)

    def mutated(self, owner: Mutable, key: object, value: Value | None, node: ast.AST) -> None:
        if (
            self._ev.frame in self._roots
            and value
            and type(node) is ast.Attribute
            and node.attr == key
        ):
            self._mention(self._ev.frame, node, value)

    def evaluated(self, node: ast.expr, value: Value) -> None:
        frame = self._ev.frame
        if frame not in self._roots:
            return
        running = self._running[-1] if self._running else None
        if running and isinstance(running.node, ast.If) and running.node.test is node:
            running.test = value
        if isinstance(node, ast.NamedExpr):
            self._mention(frame, node.target, value)
        elif (
            isinstance(node, (ast.Name, ast.Attribute))
            and type(node.ctx) is ast.Load
            and (not isinstance(value, _DEFINITIONS) or self._is_variable(node))
        ):
            self._mention(frame, node, value)

    def _is_variable(self, node: ast.Name | ast.Attribute) -> bool:
        """Whether a function, class or module was reached by other means than a global name."""
        if isinstance(node, ast.Attribute):
            return place_of(node.value) in self._sightings.names
        return node.id in self._ev.frame.env or bool(
            names.defining_scope(self._ev.frame.scope, node.id)
        )

    def _mention(self, frame: Frame, node: Mention, value: Value) -> None:
        seen = self._sightings.names.get(place := place_of(node))
        if seen is None:
            seen = self._sightings.names[place] = _new_name(frame.module, node)
        self._read(seen.readings, frame, value, node)

    def _read(
        self, readings: ByRoot[Reading], frame: Frame, value: Value, node: Mention | None = None
    ) -> None:
        root = self._roots[frame]
        arms = [
            (c, a, (stage_name(a), self._type_name(a)))
            for c, a in self._ev.arms(value)
            if not a.lazy
        ]
        differ = len({kind for _, _, kind in arms}) > 1
        for cond, arm, kind in arms:
            values = (text,) if (text := constant(arm)) else ()
            if earlier := readings.seen.get((root, kind)):
                readings.seen[root, kind] = with_value(earlier, values)
                continue
            key = readings, root, kind, values, cond
            if key in self._alternatives:
                continue
            why = self._reasons.of(arm)
            if type(node) is ast.Name and kind[0] != "runtime" and len(arms) == 1:
                why = (
                    [Step(_UNUSABLE)] if self._is_unusable(node) else why + _definition(frame, node)
                )
            reading = Reading(*kind, values, tuple(why), "", self._calls(frame))
            if differ:
                self._alternatives[key] = _Alternative(readings, root, reading, cond)
            else:
                readings.seen[root, kind] = reading

    def _is_unusable(self, node: ast.Name) -> bool:
        frame = self._ev.frame
        if type(node.ctx) is not ast.Load or not (node.id in frame.env or node.id in frame.locals):
            return False
        return all(arm.lazy for _, arm in self._ev.arms(frame.env.get(node.id, names.UNBOUND)))

    def _finished(self, node: Compound, running: _Running) -> None:
        frame, treatment = (
            self._ev.frame,
            self._driver.treatment(node, running.region, running.test),
        )
        if treatment is None:
            return
        seen = self._sightings.blocks.get(place := place_of(node))
        if seen is None:
            seen = self._sightings.blocks[place] = _new_block(frame.module, node)
        if (key := (self._roots[frame], treatment.reason)) not in seen.modes.seen:
            why = self._reasons.of(treatment.test) if treatment.test else []
            mode = Mode(treatment.runtime, treatment.reason, tuple(why), self._calls(frame))
            seen.modes.seen[key] = mode
        for name, value, mention, reason in treatment.carried:
            cause = step(frame.module, mention, reason)
            self._read(seen.carried.setdefault(name, (cause, ByRoot()))[1], frame, value)
        seen.confined.update(dict.fromkeys(treatment.confined))
        orelse = [] if isinstance(node, ast.With) else node.orelse
        for arm, block in (("body", node.body), ("else", orelse)):
            if block:
                seen.arms[arm] = seen.arms.get(arm) or any(b is block for b in running.blocks)


def extent(module: Module, node: ast.FunctionDef) -> Span:
    first = first_line(node)
    return module.source.locate(first, 0, node.end_lineno or first, node.end_col_offset or 0)


def _targets(node: ast.AST) -> list[ast.Name]:
    if isinstance(node, ast.Name):
        return [node]
    inner: Iterable[ast.AST | None] = ()
    if isinstance(node, ast.Assign):
        inner = node.targets
    elif isinstance(node, (ast.AugAssign, ast.AnnAssign, ast.For)):
        inner = [node.target]
    elif isinstance(node, ast.With):
        inner = [item.optional_vars for item in node.items]
    elif isinstance(node, (ast.Tuple, ast.List)):
        inner = node.elts
    elif isinstance(node, ast.Starred):
        inner = [node.value]
    return [name for part in inner if part for name in _targets(part)]


def _definition(frame: Frame, node: ast.Name) -> list[Step]:
    """Where a variable that is read got its value."""
    if type(node.ctx) is not ast.Load:
        return []
    if site := frame.sites.get(node.id):
        return [step(frame.module, site, "assigned here")] if _targets(site) else []
    if node.id in frame.locals or node.id in frame.env:
        return []
    if names.defining_scope(frame.scope, node.id):
        return [Step("a variable of an enclosing function")]
    bindings = frame.module.bindings.get(node.id)
    return [step(frame.module, bindings[-1].statement, "a global")] if bindings else []


def _new_name(module: Module, node: Mention) -> NameSightings:
    span = module.span(node)
    if isinstance(node, ast.arg):
        span = span._replace(end_line=span.line, end_column=span.column + len(node.arg))
        return NameSightings(span, node.arg, True)
    binds = type(node.ctx) is ast.Store
    if isinstance(node, ast.Name):
        return NameSightings(span, node.id, binds)
    span = span._replace(line=span.end_line, column=span.end_column - len(node.attr))
    return NameSightings(span, shortened(ast.unparse(node)), binds)


def _new_block(module: Module, node: Compound) -> BlockSightings:
    match = _KEYWORD.match(module.source.lines[node.lineno - 1].encode(), node.col_offset)
    assert match
    span = module.source.locate(node.lineno, match.start(), node.lineno, match.end())
    if isinstance(node, ast.With):
        header = node.items[-1].optional_vars or node.items[-1].context_expr
    else:
        header = node.iter if isinstance(node, ast.For) else node.test
    return BlockSightings(span, match[0].decode(), module.span(header))
