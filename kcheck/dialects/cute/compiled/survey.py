"""The runs of a module's host code that hold calls against what is compiled."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from kcheck.dialects.cute.compiled.leads import Leads
from kcheck.dialects.cute.compiled.semantics import Escapes, HostSemantics
from kcheck.dialects.cute.compiled.tables import Tables
from kcheck.dialects.cute.state import CuteState
from kcheck.engine.closures import Function
from kcheck.engine.entries import Definition, Entries, script
from kcheck.engine.python import calls, objects
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


class Survey:
    def __init__(self, entries: Entries[CuteState]) -> None:
        self._entries = entries
        self._ev = ev = entries.ev
        self._leads = Leads(Resolver(ev.project))
        self._semantics = HostSemantics(ev, ev.semantics, self._leads)

    def run(self) -> None:
        entries, module = self._entries, self._entries.module
        staged = {definition.node for definition in entries.staged}
        with self._on_the_host():
            for definition in entries.definitions:
                node, parents = definition
                if node not in staged and ast.FunctionDef not in map(type, parents):
                    scope = Scope.of(module, (*parents, node))
                    builders = [b for b in self._leads.builders(scope) if b.node is not node]
                    if len(builders) == 1 or any(map(self._is_wanted, scope.walk())):
                        builder = builders[0].node if len(builders) == 1 else None
                        entries.attempt(definition, partial(self._run, definition, builder))
            if self._is_wanted(Scope.of(module)):
                whole = script([n for n in module.tree.body if not isinstance(n, _DEFINITIONS)])
                entries.attempt(whole, partial(self._run, whole, None))

    def _is_wanted(self, scope: Scope) -> bool:
        return self._leads.compiles(scope) or self._leads.calls_compiled(scope)

    @contextmanager
    def _on_the_host(self) -> Iterator[None]:
        ev = self._ev
        before = ev.semantics, ev.listeners, ev.limits, ev.statements, ev.expressions
        ev.semantics, ev.listeners = self._semantics, [Escapes()]
        ev.limits = ev.limits._replace(alternatives=ev.limits.host_alternatives)
        try:
            yield
        finally:
            ev.semantics, ev.listeners, ev.limits, ev.statements, ev.expressions = before

    def _run(self, definition: Definition, builder: ast.AST | None) -> None:
        """`builder` is the one other method that compiles what this one calls."""
        ev, entries, tables = self._ev, self._entries, Tables()
        ev.statements = ev.statements | {ast.Assign: tables.assign}
        ev.expressions = ev.expressions | {ast.Subscript: tables.subscript, ast.Call: tables.call}
        function = entries.value_of(definition)
        call = entries.unseen_call(function)
        if isinstance(builder, ast.FunctionDef) and function.owner and call.args:
            first = objects.find(ev, function.owner.mro, builder.name)
            if type(first) is Function:
                entries.run_body(first, calls.unknown_arguments(ev, first, call.args[:1]))
        entries.run_body(function, call)
        self._run_closures()

    def _run_closures(self) -> None:
        """Those that were not called, as one that a factory returns around what it compiled."""
        ev, frames = self._ev, self._semantics.frames
        for frame in frames:
            for closure in frame.closures if frame.module is ev.module else ():
                if not closure.role and all(other.function is not closure for other in frames):
                    if not calls.obstacle(ev, closure):
                        self._entries.run_body(closure, calls.unknown_arguments(ev, closure, []))
