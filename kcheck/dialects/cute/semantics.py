"""CuTe DSL's side of each hook of the interpreter, handed to the module that knows."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kcheck.api.table import Entry
from kcheck.dialects.cute import boundaries, call_sites, numeric, patches, postponed, tensors
from kcheck.dialects.cute.assembly import Assembly
from kcheck.dialects.cute.emitting.emitter import Emitter
from kcheck.dialects.cute.facts import (
    Capture,
    EscapedRead,
    JoinMismatch,
    KernelCall,
    LostWrite,
    OnceOnly,
    PythonRange,
    Refused,
    StaleCapture,
    TensorTruth,
    Uncarriable,
)
from kcheck.dialects.cute.launches import Launches
from kcheck.dialects.cute.library import (
    dispatch,
    elements,
    hosting,
    memory,
    models,
    operands,
    operations,
)
from kcheck.dialects.cute.regions import captures, control, uncarried
from kcheck.dialects.cute.regions.uncarried import CuteRegion
from kcheck.dialects.cute.rewriter import scan
from kcheck.dialects.cute.rewriter.plans import Construct, Plan
from kcheck.dialects.cute.state import ROLES, USER_OP, CuteInterpreter, Decorator, Role, on_releases
from kcheck.engine.annotations import Declared
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Frame, Function, Instance, Scope
from kcheck.engine.facts import Demand, Fact, Need, Needer, NoneUsed, StrayAssertion, UnboundRead
from kcheck.engine.protocols import Semantics
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    UNKNOWN,
    External,
    Mutable,
    Origin,
    Range,
    Staged,
    Sym,
    Turn,
    Value,
    origin_of,
)
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import TRUE

_CONSTANTS = {"cutlass.cute.arch.WARP_SIZE": 32}


class CuteSemantics(Semantics):
    static_marker = "cutlass.Constexpr"
    redirected_builtins = models.REDIRECTED

    def __init__(self, ev: CuteInterpreter) -> None:
        self.ev = ev
        self._emitter = Emitter(ev)
        ev.listeners += Launches(ev), self._emitter
        ev.listeners.append(Assembly(ev))
        ev.expressions[ast.BoolOp] = operations.run_boolean
        ev.statements[ast.Expr] = self._emitter.run_expression
        ev.statements[ast.If] = control.run_if
        ev.statements[ast.For] = control.run_for
        ev.statements[ast.While] = control.run_while
        ev.statements[ast.With] = control.run_with
        self._plans: dict[ast.AST, Plan] = {}
        self._refused: set[ast.AST] = set()
        """The functions whose refusals the current entry point has recorded."""

    def begin(self) -> None:
        self.ev.dsl.begin()
        self._refused = set()

    def admits(self, fact: Fact) -> bool:
        dsl = self.ev.dsl
        is_next = dsl.next_frontend or dsl.release.overrides.get("next-frontend", False)
        return not is_next or _holds_in_next_frontend(fact, fact.frame)

    def can_raise(self) -> bool:
        """A `raise` in a region is refused, not run."""
        ev = self.ev
        return not any(r.frame is ev.frame and r.kind is not RegionKind.WITH for r in ev.regions)

    def conclude(self, facts: list[Fact]) -> list[Fact]:
        return [
            postponed.blame(self.ev, self._completed(fact))
            for fact in facts
            if hosting.holds(self.ev, fact)
        ]

    def _completed(self, fact: Fact) -> Fact:
        """A fact with what only the rest of the trace could tell."""
        dsl = self.ev.dsl
        if isinstance(fact, Refused) and fact.construct:
            return replace(fact, test=dsl.tests.get(fact.construct))
        if isinstance(fact, Uncarriable) and isinstance(fact.region, CuteRegion):
            return replace(fact, hoistable=fact.hoistable and not fact.region.changes_carried)
        if isinstance(fact, KernelCall):
            launcher = dsl.launchers[fact]
            return replace(fact, launched=bool(launcher.launch), escaped=launcher.escaped)
        return fact

    def library_object(self, name: str) -> Value | None:
        owner, _, attribute = name.rpartition(".")
        if numeric.is_dtype(owner) or owner == numeric.FLOAT:
            if attribute == "width" and (width := numeric.width(owner)):
                return self.ev.symbols.const(width)
            if attribute in ("zero", "inf", "nan") and owner != numeric.BOOLEAN:
                return self.ev.symbols.const(
                    (float if "Float" in owner else int)(0 if attribute == "zero" else attribute)
                )
        entry = self.ev.dsl.release.entry(name)
        if entry is None:
            return External(name) if name in ROLES else None
        if entry.name in _CONSTANTS:
            return self.ev.symbols.const(_CONSTANTS[entry.name])
        if self.ev.dsl.release.ask(_is_property, name):
            return self.ev.symbols.unknown(name, STATIC)
        return External(entry.name)

    def redirected(self, name: str) -> Value:
        return self.ev.external(f"builtins.{models.REWRITTEN}.{name}")

    def decorate(self, function: Function, decorator: str, node: ast.expr) -> bool:
        role = self.ev.dsl.role_of(decorator)
        if role is None:
            if decorator == USER_OP:
                function.supplied = ("loc", "ip")
            return decorator == USER_OP
        function.role = role
        function.rewritten = not any(
            keyword.arg == "preprocess" and getattr(keyword.value, "value", True) is False
            for keyword in getattr(node, "keywords", ())
        )
        self.ev.dsl.decorators[function.node] = Decorator(node, decorator)
        return True

    def declared_value(self, declared: Declared, symbol: Sym) -> Value | None:
        name = declared.name
        if name == "builtins.type":
            inner = declared.items[0].name if declared.items else ""
            if inner == numeric.NUMERIC or numeric.is_dtype(inner):
                symbol.stage, symbol.kind = STATIC, "dtype"
            return None
        entry = self.ev.dsl.release.entry(name)
        if entry is None or entry.kind != "class" or (declared.static and entry.has("numeric")):
            return None
        if entry.has("numeric"):
            if not numeric.is_dtype(name) or symbol.stage == STATIC:
                return None
            stage = UNKNOWN  # annotations are not enforced, and a Python number is often passed
        else:
            stage = (
                RUNTIME if name in (tensors.TENSOR, tensors.VECTOR, tensors.POINTER) else UNKNOWN
            )
        if entry.has("enum") and not self.ev.dsl.plain_library_class(name):
            return None
        assert declared.module and declared.node
        origin = Origin(
            declared.module, declared.node, f"annotated `{numeric.short(name)}`", Turn.DECLARED
        )
        made = Staged(tensors.of_class(name), stage, origin, symbol.sources, self.ev.epoch)
        made.declared_input = symbol
        if entry.has("protocol") and stage == UNKNOWN:
            made.identity = object()
        return made

    def call_function(self, function: Function, call: Call) -> Value | None:
        return boundaries.call_function(self.ev, function, call)

    def is_always_run(self, function: Function) -> bool:
        return function.role is Role.KERNEL

    def enter(self, frame: Frame, call: Call) -> None:
        function = frame.function
        assert function
        boundaries.doubt_annotations(self.ev, frame)
        hosting.enforce_annotations(self.ev, frame, call)
        boundaries.enter(self.ev, frame, call)
        node = function.node
        if not function.rewritten or not isinstance(node, ast.FunctionDef):
            return
        if node not in self.ev.dsl.plan.locals:
            self._plans[node] = scan.plan_of(
                function.module, node, partial(patches.folds, self.ev, frame)
            )
            self.ev.dsl.plan.include(self._plans[node])
        frame.locals = self.ev.dsl.plan.locals[node]
        if self.ev.dsl.plan.tested[node]:
            boundaries.trust_annotations(self.ev, frame, self.ev.dsl.plan.tested[node])
        if node in self._plans and node not in self._refused:
            self._refused.add(node)
            with self.ev.inside(frame):
                for refusal in self._plans[node].refusals:
                    if when := on_releases(self.ev, refusal.needs):
                        self.ev.record(Refused(refusal.node, refusal.what, refusal.region), when)

    def call_library(self, callee: Value, call: Call) -> Value | None:
        made = self._emitter.pipelines.made_by(call) if type(callee) is Sym else None
        return made or dispatch.call_library(self.ev, callee, call)

    def call_method(self, receiver: Value, name: str, call: Call) -> Value | None:
        found = None
        if type(receiver) is Staged and receiver.type.name is None:
            found = self._emitter.memory.method(receiver, name, call)
        return found or dispatch.call_method(self.ev, receiver, name, call)

    def library_attribute(self, owner: Value, name: str, node: ast.AST) -> Value | None:
        found = None
        if type(owner) is Staged and owner.storage:
            found = self._emitter.memory.attribute(owner, name, node)
        found = found or dispatch.attribute(self.ev, owner, name, node)
        return self._emitter.attribute(owner, name, found, node)

    def load_item(self, owner: Value, index: Value, node: ast.AST) -> Value | None:
        if type(owner) is External:
            return owner if owner.name in call_sites.COMPILERS else None
        if type(owner) is Function:
            hosting.check_subscripted(self.ev, owner, node)
        result = elements.load_item(self.ev, owner, index, node)
        if result and isinstance(owner, Staged) and tensors.is_tensor(owner):
            for listener in self.ev.listeners:
                listener.subscripted(owner, index, result, node)
        return result

    def store_item(self, owner: Value, index: Value, value: Value, node: ast.AST) -> None:
        if isinstance(owner, Staged):
            elements.store_item(self.ev, owner, index, value, node)
            for listener in self.ev.listeners:
                listener.stored(owner, index, value, node)
        if isinstance(value, Staged) and value.storage:
            self.ev.escape(value, node)

    def store_attribute(self, owner: Value, name: str) -> None:
        memory.set_attribute(owner, name)

    def operate(self, operator: str, operands: list[Value], node: ast.AST) -> Value | None:
        result = operations.operate(self.ev, operator, operands, node)
        if type(result) is Staged:
            for listener in self.ev.listeners:
                listener.computed(operator, operands, result, node)
        return result

    def needs_value(self, value: Value, use: Needer) -> bool:
        return not (use is Need.TRUTH and tensors.is_tensor(value))  # to plain Python it is true

    def test_at_runtime(self, value: Value, node: ast.AST) -> None:
        if value.type.name in (tensors.TENSOR, tensors.VECTOR):
            self.ev.record(TensorTruth(node, value))

    def is_number(self, value: Value) -> bool:
        if isinstance(value, Staged):
            return (
                value.type.name in numeric.TYPES
                and not value.declared_input
                and not value.sources & UNTRACKED_INPUT
            )
        return super().is_number(value)

    def is_distinct(self, value: External) -> bool:
        entry = self.ev.dsl.release.entry(value.name)
        return entry.kind != "constant" if entry else super().is_distinct(value)

    def is_instance(self, value: Value, cls: str) -> bool | None:
        own = self.ev.dsl.release.entry(value.type.name or "")
        if cls in ("builtins.int", "builtins.float", "builtins.bool", "builtins.str"):
            return False if own or value.stage == RUNTIME else None
        if own and own.name == numeric.NUMERIC and cls in (tensors.TENSOR, tensors.VECTOR):
            return False
        if own and cls in tensors.KINDS and type(tensors.of_class(cls)) is not type(value.type):
            return False if operands.sort_of(value) else None
        if own is None or own.name in (numeric.NUMERIC, numeric.FLOAT):
            return None
        if cls == own.name or own.derives_from(cls):
            return True
        wanted = self.ev.dsl.release.entry(cls)
        exact = numeric.is_dtype(own.name) or own.name in (tensors.TENSOR, tensors.VECTOR)
        if cls.startswith("builtins.") or (
            exact and wanted and (numeric.is_dtype(cls) or cls in (tensors.TENSOR, tensors.VECTOR))
        ):
            return False
        return None

    def iterate(self, value: Staged | Range, node: ast.AST) -> bool:
        if isinstance(value, Staged):
            if (value.type.name == tensors.TENSOR and not value.declared_input) or (
                value.type.name == tensors.TENSOR
                and self.ev.frame.function
                and self.ev.frame.function.role is Role.KERNEL
            ):
                self.ev.record(Refused(node, Construct.TENSOR_LOOP), cause_reached=TRUE)
        elif value.maker != "builtins.range" and self.ev.tracing:
            if value.maker != "cutlass.range_constexpr":
                self.ev.record(PythonRange(node, value.maker))
            elif not self.ev.frame.rewritten:
                when = self.ev.dsl.release.when("plain-range-constexpr", False)
                self.ev.record(PythonRange(node, value.maker), when)
        return True

    def mutate(self, owner: Mutable, key: object, value: Value | None, node: ast.AST) -> None:
        if isinstance(value, Staged) and value.type.name == boundaries.LAUNCHER:
            self.ev.escape(value, node)
        if self.ev.regions:
            uncarried.note_change(self.ev, owner, key, value, node)

    def load_field(self, owner: Instance, name: str) -> None:
        uncarried.note_read(self.ev, owner, name)

    def load_captured(self, scope: Scope, name: str, node: ast.AST) -> None:
        captures.check_stale(self.ev, scope, name, node)

    def load_undefined(self, node: ast.Name) -> None:
        function = self.ev.frame.function
        if function and (site := self.ev.dsl.plan.bound.get(function.node, {}).get(node.id)):
            self.ev.record(UnboundRead(node, node.id, site, in_region=True))

    def store_captured(self, scope: Scope, name: str, node: ast.AST) -> None:
        uncarried.note_captured_write(self.ev, scope, name, node)


def _is_property(lookup: Callable[[str], Entry | None], name: str) -> bool:
    entry = lookup(name)
    return entry is not None and entry.kind == "property"


def _holds_in_next_frontend(fact: Fact, frame: Frame) -> bool:
    """`FrontendNext` carries any object, promotes nothing, and rewrites parts of plain helpers."""
    if isinstance(fact, Demand):
        origin = origin_of(fact.value)
        return frame.rewritten and not (
            origin and any(s.kind is Turn.CARRIED for s in origin.steps())
        )
    if isinstance(fact, NoneUsed):
        return not fact.dead_arm
    if isinstance(fact, StrayAssertion):
        return False
    if isinstance(fact, EscapedRead):
        return fact.region.kind is RegionKind.WITH
    return not isinstance(
        fact, (Uncarriable, JoinMismatch, Capture, StaleCapture, LostWrite, OnceOnly)
    )
