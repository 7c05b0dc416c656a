"""The runs that cover a module's TileLang code: factories, kernels, callers, and lone macros."""

import ast
from collections.abc import Callable
from functools import partial

from kcheck.dialects.driver import Compound, Driver, Treatment
from kcheck.dialects.release import Release
from kcheck.dialects.tilelang import compiled, functions, staging, tracing
from kcheck.dialects.tilelang.capabilities import CAPABILITIES
from kcheck.dialects.tilelang.rules import CHECKS
from kcheck.dialects.tilelang.semantics import TileSemantics
from kcheck.dialects.tilelang.state import Role, TileInterpreter, TileState
from kcheck.engine import stdlib
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function
from kcheck.engine.entries import Definition, script
from kcheck.engine.python import calls
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.regions import Region
from kcheck.engine.values import Value
from kcheck.host.callees import Callees
from kcheck.host.signatures import Signature
from kcheck.options import Options
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project


class TileDriver(Driver[TileState]):
    checks = CHECKS
    package = "tilelang"
    decorator_names = ("jit", "prim_func", "macro")

    def __init__(
        self,
        project: Project,
        module: Module,
        options: Options,
        version: str,
        is_assumed: bool,
        semantics: Callable[[TileInterpreter], TileSemantics] = TileSemantics,
    ) -> None:
        release = Release("tilelang", version, CAPABILITIES, dict(options.capabilities))
        state = TileState(release, is_assumed, options.architecture)
        super().__init__(
            Interpreter(project, module, state, stdlib.MODELS, options.limits), release
        )
        self.ev.semantics = semantics(self.ev)

    def treatment(
        self, node: Compound, region: Region | None, test: Value | None
    ) -> Treatment | None:
        return staging.treatment(self.ev, node, region, test)

    def type_name(self, value: Value) -> str | None:
        return staging.type_name(value)

    def received(self, function: Function, call: Call) -> Call | None:
        if function.role in (Role.PRIM_FUNC, Role.EAGER):
            return None
        kwargs = {name: value for name, value in call.kwargs.items() if name[:2] != "__"}
        given = Call(call.node, call.args, kwargs if function.role is Role.LAZY else call.kwargs)
        given.open = call.open or function.node in self.ev.dsl.autotuned
        return given

    def compiled_by(self, factory: Function, callees: Callees) -> tuple[Function, Signature] | None:
        return compiled.made_by(factory, callees)

    def trace_all(self) -> None:
        ev = self.ev
        self.staged = [
            definition
            for definition in self.definitions
            if definition.node.decorator_list
            and any(map(functions.role_of, self.decorators(definition)))
        ]
        if not self.staged:
            return
        self._factories = {parent for staged in self.staged for parent in staged.parents}
        self._started: set[ast.AST] = set()
        for definition in self.definitions:
            if definition.node in self._factories and definition.node not in self._started:
                self.attempt(definition, partial(self._run_factory, definition))
        for definition in self.staged:
            if definition.node not in ev.entered and definition.node not in self._started:
                self.attempt(definition, partial(self._run_kernel, definition))
        for definition in self._callers():
            self.attempt(definition, partial(self._run_caller, definition))
        for definition in self.callers_first():
            self.attempt(definition, partial(self._run_macro, definition))

    def _run_factory(self, definition: Definition) -> None:
        """Those within it follow at once, while what it has asserted is still known."""
        ev = self.ev
        self._started.add(definition.node)
        function = self.value_of(definition)
        if function.rewritten:
            return self._run_kernel(definition)
        ev.steps = 0
        self.run_body(function, self.unseen_call(function))
        for inner in self.definitions:
            if inner.parents[-1:] == (definition.node,) and inner.node in ev.defined:
                if inner.node in self._factories:
                    if inner.node not in ev.ran:
                        self._run_factory(inner)
                    self._started.add(inner.node)
                elif inner in self.staged and inner.node not in ev.entered:
                    self._run_kernel(inner)
        return None

    def _run_kernel(self, definition: Definition) -> None:
        function = self.value_of(definition)
        self.ev.pc = function.pc
        if function.role in (Role.PRIM_FUNC, Role.EAGER):
            functions.trace(self.ev, function)

    def _callers(self) -> list[Definition]:
        """Code that calls a factory or an eager kernel with arguments of its own choosing."""
        module = self.ev.module
        wanted = {(*d.parents, d.node)[0].name for d in self.staged}
        wanted -= {d.node.name for d in self.staged if self._is_traced_at_once(d)}
        taken = self._factories | {staged.node for staged in self.staged}
        found = [
            definition
            for definition in self.definitions
            if not definition.parents
            and definition.node not in taken
            and not syntax.outline(module, definition.node).required
            and not wanted.isdisjoint(syntax.mentions(module, definition.node))
        ]
        for statement in module.tree.body:
            if isinstance(statement, (ast.Assign, ast.Expr, ast.If)) and any(
                type(part) is ast.Name and part.id in wanted for part in ast.walk(statement)
            ):
                found.append(script([statement]))
        return found

    def _is_traced_at_once(self, definition: Definition) -> bool:
        return not definition.parents and Role.LAZY not in map(
            functions.role_of, self.decorators(definition)
        )

    def _run_caller(self, definition: Definition) -> None:
        function = self.value_of(definition)
        self.run_body(function, Call(definition.node, [], {}))

    def _run_macro(self, definition: Definition) -> None:
        """Any argument may be a runtime value or a Python one, so none is a free input."""
        ev = self.ev
        function = self.value_of(definition)
        if function.role is Role.MACRO:
            ev.pc = function.pc
            bound = {a.arg: ev.symbols.unknown(a.arg) for a in syntax.parameters(function.node)}
            with tracing.program(ev, function):
                calls.run_function(ev, function, {**bound}, Call(function.node, [], {}))
