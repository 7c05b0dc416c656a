"""The runs that cover a module's Triton code: from the host where it launches, and else alone."""

import ast
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property, partial

from typing_extensions import Self

from kcheck.diagnostics.model import Diagnostic
from kcheck.dialects.driver import Compound, Driver, Entry, Treatment
from kcheck.dialects.release import Release
from kcheck.dialects.trail import Met
from kcheck.dialects.triton import decorators, forks, staging
from kcheck.dialects.triton.capabilities import CAPABILITIES
from kcheck.dialects.triton.frontend import functions
from kcheck.dialects.triton.host import parameters
from kcheck.dialects.triton.host.launches import Launch
from kcheck.dialects.triton.rules import CHECKS
from kcheck.dialects.triton.semantics import TritonSemantics, launches_in
from kcheck.dialects.triton.state import Trace, TritonState
from kcheck.dialects.triton.values import Role
from kcheck.engine import stdlib
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function
from kcheck.engine.entries import Definition, script
from kcheck.engine.python import calls, names
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.regions import Region
from kcheck.engine.state import Callers, Phase
from kcheck.engine.values import STATIC, UNKNOWN, Namespace, Sym, Value
from kcheck.logic.bdd import TRUE
from kcheck.options import Footprint, Options
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope, Site

_FORK = "this file seems to be for a vendor's fork of Triton, whose rules may differ"
_TEMPLATE = "this kernel seems to be a template, whose source is rewritten before it is compiled"


class TritonDriver(Driver[TritonState]):
    checks = CHECKS
    package = "triton"

    def __init__(
        self, project: Project, module: Module, options: Options, version: str, is_assumed: bool
    ) -> None:
        release = Release("triton", version, CAPABILITIES, dict(options.capabilities))
        state = TritonState(release, is_assumed, Trace(TRUE, module))
        super().__init__(
            Interpreter(project, module, state, stdlib.MODELS, options.limits), release
        )
        self.ev.semantics = TritonSemantics(self.ev)
        self._made_from = project, module, options, version, is_assumed

    def twin(self) -> Self:
        return type(self)(*self._made_from)

    def treatment(
        self, node: Compound, region: Region | None, test: Value | None
    ) -> Treatment | None:
        return staging.treatment(self.ev, node, region, test)

    def type_name(self, value: Value) -> str | None:
        return staging.type_name(value)

    def footprints(self) -> Iterator[Footprint]:
        yield from super().footprints()
        for block, is_taken in self.ev.dsl.arms.values():
            first, last = self.module.span(block[0]), self.module.span(block[-1])
            whole = first._replace(end_line=last.end_line, end_column=last.end_column)
            yield Footprint((Met.TAKEN_ARM if is_taken else Met.SKIPPED_ARM).value, whole)

    def revised(self, diagnostic: Diagnostic, version: str) -> Diagnostic:
        if diagnostic.severity == "note":
            return diagnostic
        if diagnostic.path == self.module.path and diagnostic.function in self._templates:
            reason = _TEMPLATE
        elif forks.targets_fork(self.module, self.ev.project):
            reason = _FORK
        else:
            return diagnostic
        return replace(diagnostic, severity="note", notes=(*diagnostic.notes, reason), fix=None)

    @cached_property
    def _templates(self) -> set[str]:
        """The kernels that subscript a name which they only declare. That means nothing to Python
        or to Triton, so it is there for a tool that rewrites the source."""
        found = set()
        for definition in self.staged:
            table = self.module.binder.table(definition.node)
            declared = table.declared - table.bindings.keys()
            uses = (read for read in table.reads if read.id in declared)
            if any(type(table.parents[use]) is ast.Subscript for use in uses):
                found.add(definition.name)
        return found

    def entries(self) -> Iterator[Entry]:
        wrapped = self._wrapped_by_calls()
        self.staged = [
            definition
            for definition in self.definitions
            if definition.node in wrapped
            or (definition.node.decorator_list and decorators.JIT in self.decorators(definition))
        ]
        if not self.staged and "triton" not in self.module.source.text:
            return
        yield from self._host_entries()
        for definition in self.callers_first():
            yield Entry(definition, TritonDriver._run_alone)

    def _wrapped_by_calls(self) -> set[ast.AST]:
        """The functions that are given to `triton.jit`, as in `kernel = triton.jit(kernel)`."""
        resolver, found = Resolver(self.ev.project), set[ast.AST]()
        defined = {definition.node.name for definition in self.definitions}
        for scope in Scope.of(self.module).walk():
            for call in scope.table.calls:
                if call.args and type(first := call.args[0]) is ast.Name and first.id in defined:
                    callee = resolver.reference(Site(scope, call.func))
                    if callee and callee.dotted == decorators.JIT:
                        found.update(bound.node for bound in scope.lookup(first.id))
        return found

    def _host_entries(self) -> Iterator[Entry]:
        """Callers come first. A function that only constants have reached is run again without."""
        hosts = self._hosts()
        wanted = {definition.node.name for definition in (*hosts, *self.staged)}
        scripts = [script([s]) for s in self.module.tree.body if _calls_any(s, wanted)]
        for definition in (*hosts, *scripts):
            if not self.trail.has(Met.COVERED, definition.node):
                yield Entry(definition, TritonDriver._run_host)

    def _hosts(self) -> list[Definition]:
        """The plain functions that define or use a kernel, after those that lead to them."""
        staged = {definition.node for definition in self.staged}
        plain = [d for d in self.definitions if staged.isdisjoint((d.node, *d.parents))]
        factories = {parent for definition in self.staged for parent in definition.parents}
        ordered: list[Definition] = []
        seen: set[ast.AST] = set()

        def visit(callee: Definition) -> None:
            seen.add(callee.node)
            is_special = callee.node.name.startswith("__") and callee.parents
            name = callee.parents[-1].name if is_special else callee.node.name
            for caller in plain:
                if caller.node not in seen and name in syntax.mentions(self.module, caller.node):
                    visit(caller)
            ordered.append(callee)

        for definition in plain:
            node = definition.node
            if node not in seen and (node in factories or self._uses_kernel(node)):
                visit(definition)
        return ordered

    def _uses_kernel(self, node: ast.FunctionDef) -> bool:
        """Whether a function subscripts or calls what may be a jit function."""
        ev, table = self.ev, self.module.binder.table(node)
        for subscript in launches_in(self.module, node):
            root = syntax.first_name(subscript.value)
            if root is None or root in table.locals or root not in self.module.bindings:
                return True
            value = names.load_global(ev, self.module, root)
            if isinstance(value, Namespace) or (type(value) is Function and value.role is Role.JIT):
                return True
        own = {definition.node.name for definition in self.staged}
        return any(read.id in own for read in table.reads)

    def _run_host(self, definition: Definition) -> None:
        ev, function = self.ev, self.value_of(definition)
        ev.phase = Phase.HOST
        call = self.unseen_call(function)
        if not call.values:
            ev.callers = Callers.NEEDS_NONE
        given = dict(zip(function.outline.positional, call.args, strict=False)) | call.kwargs
        for name, default in function.outline.defaults.items():
            if type(default) is ast.Constant and type(default.value) is int and default.value == 1:
                ev.dsl.one_by_default.add(given[name])
        earlier, ev.ran = ev.ran, {}
        try:
            self.run_body(function, call)
        finally:
            own = [node for node, module in ev.ran.items() if module is self.module]
            self.covered.update(() if ev.concrete else own)
            ev.ran |= earlier

    def _run_alone(self, definition: Definition) -> None:
        ev, function = self.ev, self.value_of(definition)
        if function.role is None:
            decorators.decorate(function := copy(function), decorators.JIT)
        ev.pc, ev.phase = function.pc, Phase.HOST
        stack = [d.made for d in decorators.decorators_of(ev, function)]
        if any(made and made.maker != decorators.JIT for made in stack):
            return Launch.by_anyone(ev, function).run(None)
        # It may be a helper, whose parameters have the stages of whatever its callers pass.
        callers = ev.symbols.input("the callers").sources
        bound: dict[str, Value] = {}
        for parameter in syntax.parameters(function.node):
            is_static = parameters.is_constexpr(ev, function, parameter)
            value: Sym = ev.symbols.input(parameter.arg, STATIC if is_static else UNKNOWN)
            value.sources |= callers
            calls.note_parameter(ev, value, function, parameter.arg)
            bound[parameter.arg] = value
        ev.phase, ev.dsl.trace = Phase.TRACE, Trace(ev.pc, self.module, is_kernel=False)
        run = partial(calls.run_function, ev, function, bound, Call(function.node, [], {}))
        functions.activate(ev, function, function.node, run)
        return None


_SCRIPTED = (ast.Assign, ast.Expr, ast.If, ast.For, ast.With)


def _calls_any(statement: ast.stmt, wanted: set[str]) -> bool:
    """Whether a statement of the top level calls or launches one of these, and defines nothing."""
    nodes = list(ast.walk(statement)) if isinstance(statement, _SCRIPTED) else []
    if any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in nodes):
        return False
    callees = (
        syntax.owner_of(node.func) if type(node.func) is ast.Subscript else node.func
        for node in nodes
        if type(node) is ast.Call
    )
    return any(type(callee) is ast.Name and callee.id in wanted for callee in callees)
