"""The runs that cover a module's TileLang code: factories, kernels, callers, and lone macros."""

import ast
from collections.abc import Callable, Iterator
from functools import cache, partial

from typing_extensions import Self

from kcheck.dialects.driver import Compound, Driver, Entry, Treatment
from kcheck.dialects.release import Release
from kcheck.dialects.tilelang import compiled, functions, hardware, staging, tracing
from kcheck.dialects.tilelang.capabilities import CAPABILITIES
from kcheck.dialects.tilelang.rules import CHECKS
from kcheck.dialects.tilelang.semantics import TileSemantics
from kcheck.dialects.tilelang.state import Role, TileInterpreter, TileState
from kcheck.dialects.trail import Met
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
        stated = cache(partial(hardware.stated_in, module))
        state = TileState(release, is_assumed, options.architecture, stated)
        super().__init__(
            Interpreter(project, module, state, stdlib.MODELS, options.limits), release
        )
        self.ev.semantics = semantics(self.ev)
        self._made_from = project, module, options, version, is_assumed, semantics

    def twin(self) -> Self:
        twin = type(self)(*self._made_from)
        twin.ev.dsl.hardware = self.ev.dsl.hardware
        return twin

    def premises(self) -> str:
        return repr(self.ev.dsl.hardware())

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

    def entries(self) -> Iterator[Entry]:
        trail = self.trail
        self.staged = [
            definition
            for definition in self.definitions
            if definition.node.decorator_list
            and any(map(functions.role_of, self.decorators(definition)))
        ]
        if not self.staged:
            return
        self._factories = {parent for staged in self.staged for parent in staged.parents}
        for definition in self.definitions:
            if definition.node in self._factories and not trail.has(Met.COVERED, definition.node):
                within = tuple(d for d in self.staged if definition.node in d.parents)
                yield Entry(definition, TileDriver._run_factory, within)
        for definition in self.staged:
            if not any(trail.has(kind, definition.node) for kind in (Met.ENTERED, Met.COVERED)):
                yield Entry(definition, TileDriver._run_kernel)
        for definition in self._callers():
            yield Entry(definition, TileDriver._run_caller)
        for definition in self.callers_first():
            yield Entry(definition, TileDriver._run_macro)

    def _run_factory(self, definition: Definition, *staged: Definition) -> None:
        """The `staged` functions within it follow at once, while its assertions are known."""
        ev = self.ev
        self.covered.add(definition.node)
        function = self.value_of(definition)
        if function.rewritten:
            return self._run_kernel(definition)
        ev.steps = 0
        self.run_body(function, self.unseen_call(function))
        factories = {parent for one in staged for parent in one.parents}
        for node in self.module.binder.table(definition.node).nested:
            if type(node) is ast.FunctionDef and node in ev.defined:
                inner = Definition(node, (*definition.parents, definition.node))
                if node in factories:
                    if node not in ev.ran:
                        self._run_factory(inner, *staged)
                    self.covered.add(node)
                elif inner in staged and node not in ev.entered:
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
