"""Finds a module's functions, and runs one as an entry point."""

import ast
from collections.abc import Callable
from typing import Final, Generic, NamedTuple

from typing_extensions import TypeVar

from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Function, Instance, MethodKind, Scope
from kcheck.engine.give_ups import Reason
from kcheck.engine.python import calls, containers, definitions, loaders, names, objects
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.state import Phase, UnseenArgument
from kcheck.engine.values import STATIC, UNKNOWN, Value
from kcheck.logic.bdd import Exhausted
from kcheck.semantic import scopes, syntax
from kcheck.semantic.modules import Module

SCRIPT = "<module>"
"""The name of the entry point that runs a module's top level."""


class Definition(NamedTuple):
    node: ast.FunctionDef
    parents: tuple[ast.FunctionDef | ast.ClassDef, ...]
    """Outermost first."""

    @property
    def name(self) -> str:
        return ".".join(part.name for part in (*self.parents, self.node))


@syntax.remembered
def all_definitions(module: Module, tree: ast.Module) -> list[Definition]:
    found: list[Definition] = []

    def visit(
        scope: ast.Module | ast.FunctionDef | ast.ClassDef,
        parents: tuple[ast.FunctionDef | ast.ClassDef, ...],
    ) -> None:
        for node in module.binder.table(scope).nested:
            if type(node) is ast.FunctionDef:
                found.append(Definition(node, parents))
            if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
                visit(node, (*parents, node))

    visit(tree, ())
    return found


_State = TypeVar("_State", covariant=True, default=object)


class Entries(Generic[_State]):
    """Runs the entry points of one module, one at a time."""

    def __init__(self, ev: Interpreter[_State], module: Module | None = None) -> None:
        self.ev: Final = ev
        self.module = module or ev.module
        self.collect: Callable[[], None] = lambda: None
        """Called after each entry point, while `ev` still holds its facts."""
        self.incomplete: set[ast.AST] = set()
        self.crashes: list[tuple[Definition, Exception]] = []
        self.staged: list[Definition] = []
        """The DSL functions."""

    @property
    def definitions(self) -> list[Definition]:
        return all_definitions(self.module, self.module.tree)

    def attempt(self, definition: Definition, action: Callable[[], object]) -> None:
        """Run one entry point. A failure is kept from the others."""
        self.ev.begin()
        try:
            try:
                action()
                self._run_uncalled()
            except (Exhausted, RecursionError) as error:
                self._abandon(definition, error)
                self.ev.logic.renew()
            self.collect()
        except (Exhausted, RecursionError) as error:
            self._abandon(definition, error)
        except Exception as error:
            self.incomplete.add(definition.node)
            self.crashes.append((definition, error))

    def _abandon(self, definition: Definition, error: Exception) -> None:
        self.incomplete.add(definition.node)
        reason = Reason.CONDITIONS if isinstance(error, Exhausted) else Reason.NESTING
        with self.ev.inside(self.ev.new_frame(Scope(self.module))):
            self.ev.give_up(reason, definition.node)

    def _run_uncalled(self) -> None:
        """Nested functions that only code that is not followed calls."""
        ev = self.ev
        ev.phase = Phase.SPECULATIVE
        while ev.uncalled:
            function = ev.uncalled.pop()
            ev.pc = ev.logic.both(function.pc, function.escaped)
            if function.node not in ev.entered and ev.pc:
                call = calls.unknown_arguments(ev, function, [], ev.symbols.unknown())
                calls.invoke(ev, function, call)

    def decorators(self, definition: Definition) -> list[str]:
        """The dotted names of a function's decorators, as far as the module's globals tell."""
        ev = self.ev
        with ev.before_trace(Scope(self.module)):
            for scope in reversed([*scopes.Scope.of(self.module, definition.parents).functions()]):
                loaders.run_imports(ev, scope)
            return [definitions.decorator_name(ev, d) for d in definition.node.decorator_list]

    def value_of(self, definition: Definition) -> Function:
        """The function as the module, or the latest run of the function around it, made it."""
        made = self.made(definition.node, definition.parents)
        assert type(made) is Function
        return made

    def made(
        self,
        node: ast.FunctionDef | ast.ClassDef,
        parents: tuple[ast.FunctionDef | ast.ClassDef, ...],
    ) -> Value:
        ev = self.ev
        scope = Scope(self.module)
        found: Value | None = None
        if not parents:
            found = names.load_global(ev, self.module, node.name)
        elif type(outer := self.made(parents[-1], parents[:-1])) is Class:
            found = names.class_variable(ev, outer, node.name)
            scope = Scope(self.module, outer.scope.frame, outer)
        elif type(outer) is Function and (found := ev.defined.get(node)) is None:
            frame = ev.new_frame(outer.scope)
            frame.function, frame.rewritten = outer, outer.rewritten
            frame.locals = syntax.outline(self.module, outer.node).locals
            scope = Scope(self.module, frame)
            with ev.before_trace(scope):
                ev.frame = frame
                loaders.run_imports(ev, scopes.Scope.of(self.module, parents))
        if isinstance(found, (Function, Class)) and found.node is node:
            return found
        with ev.before_trace(scope):  # redefined later, or on a path that no run took
            if isinstance(node, ast.ClassDef):
                return definitions.class_(ev, node, scope)
            return definitions.function(ev, node, scope)

    def unseen_call(self, function: Function, helper: bool = False) -> Call:
        """A call by an unknown caller. A method with no `self` is called through its class."""
        ev, cls, first = self.ev, function.owner, []
        name = next(iter(function.outline.positional), None)
        if cls and function.binding is not MethodKind.STATIC and name in ("self", "cls"):
            receiver: Value = cls
            if function.binding is not MethodKind.CLASS:
                receiver = Instance(cls, ev.pc, 0)
                receiver.stands_for = ev.symbols.input(
                    "self", UNKNOWN if objects.is_record(cls) else STATIC
                )
                receiver.sources, receiver.pending = receiver.stands_for.sources, True
                ev.interned.parameters[receiver.stands_for] = UnseenArgument(
                    function.position, name
                )
                ev.interned.instances[receiver.stands_for] = cls
            first = [receiver]
        related = ev.symbols.input("the callers").sources if helper else 0
        return calls.unknown_arguments(ev, function, first, None, related)

    def run_body(self, function: Function, call: Call) -> None:
        """Run a function whatever wraps it. What it returns goes to the unknown caller."""
        ev = self.ev
        ev.pc = function.pc
        if (bound := calls.bind_parameters(ev, function, call)) is not None:
            result = calls.run_function(ev, function, bound, call)
            for value in filter(None, (result, *call.args[:1])):
                containers.lose_track(ev, value, function.node)

    def run_plain(self, definition: Definition) -> None:
        """Run a function outside any trace, for what it defines and calls."""
        function = self.value_of(definition)
        self.run_body(function, self.unseen_call(function))


def script(body: list[ast.stmt]) -> Definition:
    """Statements of a module's top level, as a function that can be an entry point."""
    node = ast.parse("def _(): pass").body[0]
    assert isinstance(node, ast.FunctionDef)
    ast.copy_location(node, body[0])
    node.name, node.body = SCRIPT, body
    node.end_lineno, node.end_col_offset = body[-1].end_lineno, body[-1].end_col_offset
    return Definition(node, ())
