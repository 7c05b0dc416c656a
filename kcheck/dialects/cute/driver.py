"""The runs that cover a module's CuTe code: from host code, from each entry point, and alone."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from typing_extensions import Self

from kcheck.diagnostics.model import Diagnostic
from kcheck.dialects.cute import boundaries, numeric, postponed, staging, tensors
from kcheck.dialects.cute.caching import caches, compiles
from kcheck.dialects.cute.capabilities import CAPABILITIES
from kcheck.dialects.cute.compiled.survey import Survey
from kcheck.dialects.cute.facts import BadDecorator
from kcheck.dialects.cute.frontend import selects_next_frontend
from kcheck.dialects.cute.library.signatures import NEED_A_TRACE
from kcheck.dialects.cute.rewriter.annotations import is_string
from kcheck.dialects.cute.rules import CHECKS
from kcheck.dialects.cute.rules.registry import holds_for_all_callers
from kcheck.dialects.cute.semantics import CuteSemantics
from kcheck.dialects.cute.state import ROLES, USER_OP, CuteInterpreter, CuteState, Role
from kcheck.dialects.driver import Compound, Driver, Entry, Treatment
from kcheck.dialects.release import Release
from kcheck.dialects.trail import Met
from kcheck.engine import stdlib
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function, MethodKind, Scope
from kcheck.engine.entries import Definition, script
from kcheck.engine.python.declarations import declaration
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.regions import Region
from kcheck.engine.state import Callers, Phase
from kcheck.engine.values import RUNTIME, Staged, Value
from kcheck.logic.bdd import TRUE
from kcheck.options import Footprint, Options
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project

_HOST_CALLS = {"compile", "compile_to", "to_precompiled_mlir", "from_dlpack"}
_TRACED_TYPES = (tensors.TENSOR, tensors.VECTOR, tensors.POINTER)


class CuteDriver(Driver[CuteState]):
    checks = CHECKS
    package = "cutlass"
    decorator_names = ("jit", "kernel")

    def __init__(
        self,
        project: Project,
        module: Module,
        options: Options,
        version: str,
        semantics: Callable[[CuteInterpreter], CuteSemantics] = CuteSemantics,
    ) -> None:
        release = Release("cute", version, CAPABILITIES, dict(options.capabilities))
        state = CuteState(release, options)
        super().__init__(
            Interpreter(project, module, state, stdlib.MODELS, options.limits), release
        )
        self.ev.semantics = semantics(self.ev)
        self._made_from = project, module, options, version, semantics

    def twin(self) -> Self:
        return type(self)(*self._made_from)

    def entries(self) -> Iterator[Entry]:
        ev = self.ev
        self.staged = [
            definition
            for definition in self.definitions
            if definition.node.decorator_list
            and any(map(ev.dsl.role_of, self.decorators(definition)))
        ]
        for definition in self._factories():
            yield Entry(definition, CuteDriver.run_plain)
        for definition in self._host_functions():
            yield Entry(definition, CuteDriver._run_host, self._sized)
        for definition in self.callers_first():
            yield Entry(
                definition, CuteDriver._trace, (*self._how_called(definition), *self._sized)
            )
        for definition in self.definitions if self.uses_dsl else ():
            if not self.trail.has(Met.RAN, definition.node) and self._is_for_traces(definition):
                yield Entry(
                    definition,
                    CuteDriver._trace_helper,
                    (self._selects_next_frontend, *self._sized),
                )

    def host_checks(self) -> Iterator[Entry]:
        for definition in caches.candidates(self.module, self.definitions, self._compiling):
            yield Entry(definition, CuteDriver._check_caches)

    def footprints(self) -> Iterator[Footprint]:
        yield from super().footprints()
        dsl = self.ev.dsl
        for kind, nodes in [
            (Met.COMPILED, dsl.entry_points),
            (Met.COMPILED_OTHERWISE, dsl.next_frontend_entries),
            (Met.UNSETTLED_TEST, dsl.unsettled_tests),
        ]:
            yield from (kind.at(module, node) for node, module in nodes.items())
        for name, kernel in dsl.given_sizes.items():
            yield from [Met.SIZED.at(kernel.module, kernel.node, name)] if kernel else ()

    @property
    def _sized(self) -> tuple[str, ...]:
        return tuple(self.trail.names(Met.SIZED))

    def _take_as_sized(self, kernels: tuple[str, ...]) -> None:
        self.ev.dsl.given_sizes = dict.fromkeys(kernels) | self.ev.dsl.given_sizes

    def check_untraced(self) -> None:
        for definition in self.staged:
            if len(definition.node.decorator_list) > 1 or not isinstance(
                definition.node.decorator_list[0], ast.Attribute
            ):
                self.attempt(definition, partial(self._check_decorators, definition))
        module = self.ev.module
        if structs := postponed.string_fields(module, {d.node for d in self.staged}):
            self.attempt(
                script(module.tree.body), partial(postponed.check_structs, self.ev, structs)
            )
        for definition in self.staged:
            if self._has_evaluated_strings(definition):
                self.attempt(definition, partial(self._within, definition, postponed.check_names))
        check = partial(compiles.check, trail=self.trail)
        for definition in self._compiling:
            self.attempt(definition, partial(self._within, definition, check))

    @cached_property
    def _compiling(self) -> list[Definition]:
        return compiles.candidates(self.ev.project, self.module, self.definitions)

    def _check_caches(self, definition: Definition) -> None:
        self._within(definition, caches.check)

    def check_calls(self) -> None:
        super().check_calls()
        if self.uses_dsl:
            Survey(self).run()

    def received(self, function: Function, call: Call) -> Call:
        is_jit = function.role is Role.JIT
        return boundaries.for_the_function(self.ev, call, is_compiled=False) if is_jit else call

    def revised(self, diagnostic: Diagnostic, version: str) -> Diagnostic:
        if diagnostic.fix and not holds_for_all_callers(
            diagnostic.fix, self.trail.places(Met.UNSETTLED_TEST)
        ):
            diagnostic = replace(diagnostic, fix=None)
        if (
            diagnostic.code
            and diagnostic.code.isupper()
            and not self.release.is_had_by(version, "error-codes")
        ):
            diagnostic = replace(diagnostic, code=None)
        return diagnostic

    def treatment(
        self, node: Compound, region: Region | None, test: Value | None
    ) -> Treatment | None:
        return staging.treatment(self.ev, node, region)

    def _has_evaluated_strings(self, definition: Definition) -> bool:
        ev, node = self.ev, definition.node
        is_global = not any(type(parent) is ast.FunctionDef for parent in definition.parents)
        if is_global and {"TYPE_CHECKING", "typing"}.isdisjoint(ev.module.bindings):
            return False
        if not any(is_string(ev.module, a.annotation) for a in syntax.parameters(node)):
            return False
        if any(parent.node in definition.parents for parent in self.staged):
            return False
        return self.trail.has(Met.COMPILED, node) or Role.KERNEL in map(
            ev.dsl.role_of, self.decorators(definition)
        )

    def _within(
        self, definition: Definition, check: Callable[[CuteInterpreter, Definition], None]
    ) -> None:
        self.ev.frame.function = self.value_of(definition)
        check(self.ev, definition)

    @cached_property
    def _selects_next_frontend(self) -> bool:
        is_off = self.release.overrides.get("next-frontend") is False
        return not is_off and selects_next_frontend(self.module.source)

    def _factories(self) -> list[Definition]:
        """The plain functions that define DSL functions, and so give those their closures."""
        staged = {definition.node for definition in self.staged}
        wanted = {parent for definition in self.staged for parent in definition.parents}
        return [
            d
            for d in self.definitions
            if d.node in wanted and staged.isdisjoint((d.node, *d.parents))
        ]

    def _host_functions(self) -> list[Definition]:
        """Plain functions that compile or call what is traced, and the module's own statements."""
        module = self.ev.module
        staged = {definition.node for definition in self.staged}
        found = []
        for definition in self.definitions:
            node = definition.node
            if staged.isdisjoint((node, *definition.parents)):
                concrete = not syntax.parameters(node) and not definition.parents
                if (concrete and staged) or ((concrete or staged) and _may_compile(module, node)):
                    found.append(definition)
        if any(map(_is_script, module.tree.body)):
            statements = [n for n in module.tree.body if _is_script(n) or _rebinds(module, n)]
            top_level = script(statements)
            if staged or _reaches_compiler(module, top_level, self.definitions):
                found.append(top_level)
        return found

    def _run_host(self, definition: Definition, *sized: str) -> None:
        ev = self.ev
        self._take_as_sized(sized)
        if not syntax.parameters(definition.node) and not definition.parents:
            ev.phase, ev.callers = Phase.HOST, Callers.NEEDS_NONE
        self.run_plain(definition)

    def _how_called(self, definition: Definition) -> tuple[bool, bool, bool]:
        """The arguments of `_trace`."""
        trail, node = self.trail, definition.node
        is_compiled = trail.has(Met.COMPILED, node)
        # Where the call that compiles it was not seen, it may be one that selects that frontend.
        next_frontend = trail.has(Met.COMPILED_OTHERWISE, node) or (
            not is_compiled and self._selects_next_frontend
        )
        is_passed_over = any(
            node.name in syntax.mentions(self.module, other.node)
            and trail.has(Met.ENTERED, other.node)
            for other in self.staged
        )
        return is_compiled, next_frontend, is_passed_over

    def _trace(
        self,
        definition: Definition,
        is_compiled: bool,
        next_frontend: bool,
        is_passed_over: bool,
        *sized: str,
    ) -> None:
        """It `is_passed_over` if a trace has entered a function that mentions it."""
        ev = self.ev
        function = self.value_of(definition)
        ev.phase = Phase.ENTERING if is_compiled else Phase.TRACE
        ev.dsl.next_frontend = next_frontend
        self._take_as_sized(sized)
        launches = "launch" in syntax.attributes(self.module, definition.node)
        helper = function.role is Role.JIT and not (
            is_compiled or launches or function.name == "__call__"
        )
        if helper and is_passed_over:
            ev.callers = Callers.NEVER_REACH_IT
        call = self.unseen_call(function, helper=helper)
        if function.role is Role.JIT and launches and not is_compiled:
            call.args = [_as_given_by_host(value) for value in call.args]
        self.run_body(function, call)

    def _is_for_traces(self, definition: Definition) -> bool:
        """Whether a function with no role is a `dsl_user_op`, or takes a tensor of the DSL."""
        ev, (node, parents) = self.ev, definition
        if ast.FunctionDef in map(type, parents) or any(d.node is node for d in self.staged):
            return False
        if node.decorator_list and USER_OP in self.decorators(definition):
            return True
        if parents or node.decorator_list or _may_compile(self.module, node):
            return False
        annotations = (parameter.annotation for parameter in syntax.parameters(node))
        return any(
            declaration(ev, a, Scope(self.module)).name in _TRACED_TYPES for a in annotations
        )

    def _trace_helper(self, definition: Definition, next_frontend: bool, *sized: str) -> None:
        """No run of this module has called it, so the callers are elsewhere if there are any."""
        ev, function = self.ev, self.value_of(definition)
        ev.phase, ev.dsl.next_frontend = Phase.TRACE, next_frontend
        self._take_as_sized(sized)
        self.run_body(function, self.unseen_call(function, helper=True))

    def _check_decorators(self, definition: Definition) -> None:
        function = self.value_of(definition)
        self.ev.frame.function = function
        decorator = self.ev.dsl.decorators.get(function.node)
        if not decorator or decorator.name not in ROLES:
            return
        if not function.rewritten or function.outline.is_abstract:
            return
        node = decorator.node
        if node is not function.decorators[-1]:
            is_descriptor = function.binding is not MethodKind.INSTANCE
            when = TRUE if is_descriptor else self.release.when("inner-decorator-allowed", False)
            self.ev.record(BadDecorator(node, function, is_bare_name=False), when)
        elif type(node.func if type(node) is ast.Call else node) is ast.Name:
            when = self.release.when("bare-jit-name", False)
            self.ev.record(BadDecorator(node, function, is_bare_name=True), when)


def _may_compile(module: Module, node: ast.FunctionDef) -> bool:
    return not _HOST_CALLS.isdisjoint(syntax.mentions(module, node))


def _reaches_compiler(module: Module, own: Definition, definitions: list[Definition]) -> bool:
    """Whether a module's own statements, or any function that they might call, compile."""
    return any(_may_compile(module, definition.node) for definition in (own, *definitions))


def _is_script(node: ast.stmt) -> bool:
    """Whether a top-level statement is there for its effect."""
    match node:
        case ast.If(ast.Compare(left, [ast.Eq()], [right])):
            return "__name__" in map(syntax.last_name, (left, right))
        case ast.Expr(ast.Call()):
            return True
        case ast.Assign(value=ast.Call(callee)) | ast.AnnAssign(value=ast.Call(callee)):
            head = callee.value if type(callee) is ast.Subscript else callee
            name = syntax.last_name(head)
            return name in _HOST_CALLS - {"from_dlpack"} or f"cutlass.cute.{name}" in NEED_A_TRACE
    return False


def _rebinds(module: Module, node: ast.stmt) -> bool:
    """Whether it assigns a name that has other values elsewhere in the script."""
    targets = node.targets if isinstance(node, ast.Assign) else []
    return any(type(t) is ast.Name and len(module.bindings.get(t.id, ())) > 1 for t in targets)


def _as_given_by_host(value: Value) -> Value:
    """A function that launches is most likely compiled, which makes its typed scalars runtime."""
    is_scalar = isinstance(value, Staged) and numeric.is_scalar(value.type.name)
    return value.but(stage=RUNTIME) if isinstance(value, Staged) and is_scalar else value
