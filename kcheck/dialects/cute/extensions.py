"""Adds the observers whose rules are not about staging to the CuTe driver."""

import ast
from collections.abc import Callable
from functools import partial

from kcheck.dialects.cute import overflow, postponed
from kcheck.dialects.cute.caching import caches, compiles
from kcheck.dialects.cute.driver import CuteEvaluator
from kcheck.dialects.cute.entries import CuteEntries
from kcheck.dialects.cute.facts import KernelCall
from kcheck.dialects.cute.launches import KernelTrace, Launches
from kcheck.engine.entries import Definition
from kcheck.engine.facts import Fact
from kcheck.engine.frames import Call, Frame
from kcheck.engine.python import objects
from kcheck.engine.values import External, Function, Staged, Value
from kcheck.semantic import syntax


class Extended(CuteEvaluator):
    def begin(self) -> None:
        super().begin()
        self._buffers = self.effects_on_buffers.buffers
        self._launches = Launches(self)
        self._widenings = overflow.Widenings(self, self._buffers.formulas)
        self._hidden = postponed.Hidden(self)
        self._calls_run = 0

    def conclude(self) -> list[Fact]:
        if not self.frame.caller:  # else the run was cut short
            self._launches.conclude()
        self._widenings.conclude()
        return [*map(self._hidden.blame, super().conclude()), *self._buffers.conclude()]

    def operate(self, operator: str, operands: list[Value], node: ast.AST) -> Value | None:
        result = super().operate(operator, operands, node)
        if type(result) is Staged:
            self._buffers.computed(operator, operands, result, node)
        return result

    def computed(self, operator: str, operands: list[Value], result: Staged, node: ast.AST) -> None:
        trace = self._launches.current
        if operator == "cast":
            self._buffers.computed(operator, operands, result, node)
        if result.type in overflow.WIDE:
            for operand in operands:
                self._widenings.widened(operand, node, trace)
        else:
            self._widenings.computed(operator, result, node)

    def enter(self, frame: Frame, call: Call) -> None:
        self._calls_run += 1
        role = frame.function.role if frame.function else None
        if role != "kernel" and not (role and self.crossing):
            super().enter(frame, call)
            return
        given = dict(frame.env)
        super().enter(frame, call)
        self._hidden.convert(frame)
        for name, value in given.items() if role == "kernel" else ():
            if type(converted := frame.env[name]) is Staged:
                self._buffers.computed("cast", [value], converted, call.node)

    def call_function(self, function: Function, call: Call) -> Value:
        launches = self._launches
        if function.role != "kernel":
            before = self._calls_run
            result = super().call_function(function, call)
            if self._calls_run == before:
                self._buffers.skipped([function, *call.values], call.node)
                launches.blind |= bool(launches.current) and function.node not in self.ran
            return result
        outer, trace, before = launches.current, KernelTrace(), self._calls_run
        launches.current = trace
        launcher = super().call_function(function, call)
        launches.current = outer
        fact = getattr(launcher, "storage", None)
        if isinstance(fact, KernelCall) and self.tracing:
            trace.call, trace.followed = fact, self._calls_run > before
            launches.traces.append(trace)
        return launcher

    def call_library(self, callee: Value, call: Call) -> Value | None:
        result = super().call_library(callee, call)
        name = callee.name if type(callee) is External else ""
        if trace := self._launches.current:
            self._launches.library_call(trace, callee, call)
            if result and name in overflow.INDICES:
                for axis, index in enumerate(getattr(result, "items", [result])):
                    trace.indices[index] = overflow.INDICES[name], axis
        return result

    def call_method(self, receiver: Value, name: str, call: Call) -> Value | None:
        result = None
        if type(receiver) is Staged and receiver.type is None:
            result = self.effects_on_buffers.method(receiver, name, call)
        result = result or super().call_method(receiver, name, call)
        if result is None and self._launches.current:
            self._launches.unfollowed.add(name)
        return result

    def library_attribute(self, owner: Value, name: str, node: ast.AST) -> Value | None:
        found = None
        if type(owner) is Staged and owner.storage:
            found = self.effects_on_buffers.attribute(owner, name, node)
        return found or super().library_attribute(owner, name, node)

    def overlooks_static(self, field: objects.Field) -> bool:
        return self._hidden.hides(field)


class ExtendedEntries(CuteEntries):
    ev: Extended

    def run_all(self) -> None:
        super().run_all()
        module = self.ev.module
        if postponed.STRUCT_DECORATOR.search(module.source.text):
            traced: set[ast.AST] = {definition.node for definition in self.staged}
            whole = ast.parse("def module(): pass").body[0]
            assert type(whole) is ast.FunctionDef
            self.attempt(Definition(whole, ()), partial(postponed.check_structs, self.ev, traced))
        for definition in self.staged:
            if self._has_evaluated_strings(definition):
                self.attempt(definition, partial(self._within, definition, postponed.check_names))
        compiling = compiles.candidates(module, self.definitions)
        for definition in compiling:
            self.attempt(definition, partial(self._within, definition, compiles.check))
        for definition in caches.candidates(module, self.definitions, compiling):
            self.attempt(definition, partial(self._within, definition, caches.check))

    def _has_evaluated_strings(self, definition: Definition) -> bool:
        ev, node = self.ev, definition.node
        is_global = not any(type(parent) is ast.FunctionDef for parent in definition.parents)
        if is_global and {"TYPE_CHECKING", "typing"}.isdisjoint(ev.module.bindings):
            return False
        if not any(postponed.is_string(ev.module, a.annotation) for a in syntax.parameters(node)):
            return False
        if any(parent.node in definition.parents for parent in self.staged):
            return False
        return node in ev.entry_points or "kernel" in map(ev.role_of, self.decorators(definition))

    def _within(
        self, definition: Definition, check: Callable[[Extended, Definition], None]
    ) -> None:
        self.ev.frame.function = self.value_of(definition)
        check(self.ev, definition)
