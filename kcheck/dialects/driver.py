"""The analysis of one module, for one DSL."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Generic, NamedTuple

from typing_extensions import Self, TypeVar

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.dialects.release import Release
from kcheck.dialects.trail import Met, Trail
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function
from kcheck.engine.entries import Definition, Entries, script
from kcheck.engine.give_ups import Reason
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.regions import Region
from kcheck.engine.values import Value
from kcheck.host.callees import Callees
from kcheck.host.signatures import Signature
from kcheck.host.written_calls import WrittenCalls
from kcheck.options import Footprint
from kcheck.rules.checks import Checks
from kcheck.semantic import syntax
from kcheck.source.skimming import imports

_State = TypeVar("_State", covariant=True, default=object)

Compound = ast.If | ast.For | ast.While | ast.With


class Carried(NamedTuple):
    name: str
    value: Value
    mention: ast.AST
    """What makes the region carry it."""
    reason: str


class Treatment(NamedTuple):
    """What the DSL made of a block, for `kcheck reveal`."""

    runtime: bool
    reason: str
    test: Value | None = None
    """The value whose history completes the reason."""
    carried: Iterable[Carried] = ()
    confined: Iterable[str] = ()


class Entry(NamedTuple):
    """A run that is to be made."""

    definition: Definition
    action: Callable[..., None]
    """A method of the driver, which gets the definition and what is `given`."""
    given: tuple[bool | str | Definition, ...] = ()
    """All that it may know of the other entry points, and of code that it does not read."""


class Driver(Entries[_State], ABC, Generic[_State]):
    """Gives an interpreter its DSL, and chooses the entry points.

    The one that chooses them need not run them: each may go to a `twin` that knows nothing else.
    """

    checks: Checks
    package: str
    """The one that the DSL is imported from."""
    decorator_names: Collection[str] = ("jit",)
    """The last names of the decorators that make a function the DSL's."""

    def __init__(self, ev: Interpreter[_State], release: Release) -> None:
        super().__init__(ev)
        self.release = release
        self.trail = Trail(self.module)
        self.covered: set[ast.AST] = set()
        """The module's plain functions that its runs have left in no need of their own."""

    @abstractmethod
    def twin(self) -> Self:
        """A driver of the same module that has run nothing."""

    def premises(self) -> str:
        """What a twin is told of the module as a whole, so that it need not read all of it."""
        return ""

    @abstractmethod
    def entries(self) -> Iterator[Entry]:
        """Those that run every DSL function of the module, from its callers where it has any.
        The footprints of each must be on the `trail` before the next is asked for."""

    def host_checks(self) -> Iterable[Entry]:
        """Further ones, for faults of the host code that no trace shows."""
        return ()

    def run(self, entry: Entry) -> None:
        self.attempt(entry.definition, partial(entry.action, self, entry.definition, *entry.given))

    def dismantle(self) -> None:
        """End its use, and leave no cycle that would keep what it has made."""
        self.ev.dismantle()
        vars(self).clear()

    def footprints(self) -> Iterator[Footprint]:
        """Of what has been run."""
        ev = self.ev
        for node, module in ev.ran.items():
            yield Met.RAN.at(module, node)
            if module is self.module and node in ev.entered:
                yield Met.ENTERED.at(module, node)
        yield from (Met.COVERED.at(self.module, node) for node in self.covered)
        yield from (Met.INCOMPLETE.at(self.module, node) for node in self.incomplete)

    def trace_all(self) -> None:
        """Run the entry points in this driver's own interpreter, for whoever listens to it."""
        for entry in self.entries():
            self.run(entry)
            self.trail.extend(self.footprints())

    def callers_first(self) -> Iterator[Definition]:
        """The DSL functions that no run has entered by the time that each is asked for."""
        module = self.module
        staged = {definition.node for definition in self.staged}
        plain = [d for d in self.definitions if d.node not in staged and d.node.name[:2] != "__"]
        by_name: dict[str, list[Definition]] = {}
        for definition in (*self.staged, *plain):
            by_name.setdefault(definition.node.name, []).append(definition)
        finished: list[Definition] = []
        seen: set[ast.AST] = set()

        def visit(definition: Definition) -> None:
            seen.add(definition.node)
            for word in sorted(syntax.mentions(module, definition.node) & by_name.keys()):
                for callee in by_name[word]:
                    if callee.node not in seen:
                        visit(callee)
            finished.append(definition)

        for definition in reversed(self.staged):
            if definition.node not in seen:
                visit(definition)
        for definition in reversed(finished):
            if definition.node in staged and not self.trail.has(Met.ENTERED, definition.node):
                yield definition

    def check_untraced(self) -> None:
        """Record the faults that no trace shows."""

    @property
    def uses_dsl(self) -> bool:
        return bool(self.staged) or imports(self.module.source, self.package)

    def check_calls(self) -> None:
        """Hold the module's calls against their callees, if it uses the DSL."""
        if self.uses_dsl:
            whole = script(self.module.tree.body)
            self.attempt(whole, WrittenCalls(self, self).check)

    def note_unrecognised(self) -> None:
        """Say which functions are decorated like the DSL's, by something that is not known."""
        staged = {definition.node for definition in self.staged}
        for definition in self.definitions:
            written = [getattr(node, "func", node) for node in definition.node.decorator_list]
            alike = [
                i
                for i, node in enumerate(written)
                if syntax.last_name(node) in self.decorator_names
            ]
            if alike and definition.node not in staged:
                self.attempt(definition, partial(self._note_if_unknown, definition, alike[0]))

    def _note_if_unknown(self, definition: Definition, position: int) -> None:
        if not self.decorators(definition)[position]:
            self.ev.give_up(Reason.DECORATOR, definition.node)

    def received(self, function: Function, call: Call) -> Call | None:
        """A call as a function gets it through the DSL's decorators. None if that is not known."""
        return None if function.role else call

    def dead_arms(self) -> set[Span]:
        """The blocks of the module that the constants of every trace have left out."""
        return self.trail.places(Met.SKIPPED_ARM) - self.trail.places(Met.TAKEN_ARM)

    def compiled_by(self, factory: Function, callees: Callees) -> tuple[Function, Signature] | None:
        """The kernel that a call of `factory` returns compiled, and what that then takes."""
        return None

    def revised(self, diagnostic: Diagnostic, version: str) -> Diagnostic:
        """A diagnostic for one release, in the light of all the module's entry points."""
        return diagnostic

    @abstractmethod
    def treatment(
        self, node: Compound, region: Region | None, test: Value | None
    ) -> Treatment | None:
        """Asked when a block has been run, with the region that it opened and the latest value of
        its test. None passes it over."""

    def type_name(self, value: Value) -> str | None:
        """What `kcheck reveal` calls a value's type, if not by its usual name."""
        return None
