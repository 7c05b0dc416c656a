"""The evaluator's state, and the hooks through which a driver gives it a DSL's meaning.

Execution is predicated. Both arms of a static test run one after the other on the same
variables, each under its path condition `pc`; an assignment under a condition leaves a `Phi`.
"""

import ast
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from kcheck.engine.facts import Demand, Fact, NoneUsed
from kcheck.engine.frames import Call, Frame, Region, Scope
from kcheck.engine.python import calls, choices, expressions, names, statements
from kcheck.engine.python.declarations import Declared
from kcheck.engine.python.summaries import Summary
from kcheck.engine.stdlib import standard
from kcheck.engine.symbols import MURKY, Symbols
from kcheck.engine.values import (
    RUNTIME,
    Choice,
    Const,
    External,
    Function,
    Instance,
    Mutable,
    Nothing,
    Origin,
    Range,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.bdd import TRUE, Cond, Logic
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project

_PLAIN_STEPS = 700
_Fact = TypeVar("_Fact", bound=Fact)


class Evaluator:
    static_marker = ""
    """The annotation that marks a compile-time parameter."""

    def __init__(self, project: Project, module: Module) -> None:
        self.project = project
        self.module = module
        self.logic = Logic()
        self.symbols = Symbols(self.logic)
        self.expressions: dict[type, Callable[[Any, Any], Value]] = dict(expressions.HANDLERS)
        self.statements: dict[type, Callable[[Any, Any], bool | None]] = dict(statements.HANDLERS)
        """By node type. A driver replaces entries. A statement returns true if it always raises."""
        self.globals = defaultdict[Module, dict[str, Value]](dict)
        self.undefined: dict[tuple[Module, str], Value] = {}
        """The globals that nothing binds, as in a template whose constants are injected."""
        self.externals: dict[str, Value] = {}
        self.memo: dict[Any, Any] = {}
        """Whatever is worked out once: annotations, interned choices, refined inputs."""
        self.summaries: dict[Any, list[Summary]] = {}
        self.entered: set[ast.AST] = set()
        """The functions whose bodies were run while tracing."""
        self.ran: set[ast.AST] = set()
        """Those that were run at all."""
        self.defined: dict[ast.AST, Value] = {}
        """The latest value of each `def` or `class` that ran inside a function."""
        self.epoch = 0
        """Counts the regions, loops and calls begun, to tell what was made inside one."""
        self.steps = self.earlier_steps = 0
        """Statements run for the current entry point, and for those before it."""
        self.traces = 0
        """Counts the entry points and kernels begun."""
        self.begin()

    def begin(self) -> None:
        """Get ready for another entry point."""
        self.logic.renew()
        self.pc: Cond = TRUE
        self.frame = self.new_frame(Scope(self.module))
        self.regions: list[Region] = []
        self.facts: list[Fact] = []
        self.assumptions: list[Cond] = []
        self.pruned = 0
        """Counts the tests that were decided by the path that led to them."""
        self.uncalled: list[Function] = []
        """Nested functions of calls that have ended. Some may never have been called."""
        self.speculating = False
        """Such a function is being run anyway, at a time when its variables may be gone."""
        self.unreached = False
        """The entry point has callers, but no specialisation of theirs was seen to call it."""
        self.concrete = False
        """The entry point takes no arguments, so what it compiles is one real specialisation."""
        self.tracing = False
        self.asides = 0
        self.earlier_steps += self.steps
        self.steps = 0
        self.plain_limit = _PLAIN_STEPS
        """The step after which calls outside a trace are no longer followed."""
        self.traces += 1
        self.effects = 0
        """Counts what a summary of a call could not repeat, such as a change to an older object."""
        self.repeating = -1
        """The epoch of the innermost Python loop whose body is run once for all its passes."""
        self.unrolled = 1
        """How many times the current statement is run because loops around it are unrolled."""

    def dismantle(self) -> None:
        """End its use. Most of what it holds is then freed at once, with no search for cycles."""
        for known in self.globals.values():
            known.clear()
        vars(self).clear()

    def new_frame(self, scope: Scope) -> Frame:
        return Frame(scope, self.pc, self.globals[scope.module])

    def eval(self, node: ast.expr) -> Value:
        return self.expressions[type(node)](self, node)

    def run(self, body: list[ast.stmt]) -> bool:
        """Run a block. Returns true if it ends in a `raise`."""
        self.steps += len(body)
        handlers = self.statements
        for node in body:
            if handlers[type(node)](self, node):
                return True
            if not self.pc:
                break
        return False

    call = calls.call_value
    read = choices.read
    merge = choices.merge
    spread = choices.spread
    arms = choices.arms
    assign = names.assign

    def aside(self, scope: Scope, pc: Cond = TRUE) -> "_Aside":
        """Evaluate something that happened before tracing began, such as a module's constant."""
        return _Aside(self, scope, pc)

    def record(self, fact: _Fact, when: Cond = TRUE, since: Cond | None = None) -> _Fact:
        fact.frame = self.frame
        fact.reach = self.frame.reach or self.pc
        fact.when = self.logic.both(self.pc, when)
        fact.since = fact.reach if since is None else since
        if not self.logic.implies(fact.reach, fact.since):
            fact.since = self.frame.since
        fact.regions = tuple(self.regions)
        if fact.when and (self.tracing or not fact.traced_only):
            self.facts.append(fact)
        return fact

    def assume(self, cond: Cond) -> None:
        """Rule out the specialisations that get here without `cond`, unless that is all."""
        if allowed := self.logic.either(self.logic.negate(self.pc), cond):
            self.assumptions.append(allowed)

    def none(self, node: ast.AST, reason: str = "") -> Nothing:
        made = Nothing(self.frame.module, node, self.pc, reason)
        if not self.tracing:
            made.kept = True
        return made

    def seq(self, kind: str, items: list[Value], open: bool = False) -> Seq:
        made = Seq(kind, items, self.pc, self.epoch)
        if open:
            made.open = True
        return made

    def runtime(self, type: str | None, node: ast.AST, message: str) -> Staged:
        """A runtime value that has its origin at `node`."""
        return Staged(type, RUNTIME, Origin(self.frame.module, node, message), 0, self.epoch)

    def demand(self, value: Value, node: ast.AST, use: str) -> None:
        """Note that `value` is needed at compile time."""
        if type(value) is Choice:
            for cond, arm in value.arms:
                if arm.stage == RUNTIME:
                    self.record(Demand(node, arm, use), cond, self.frame.since)
        elif value.stage == RUNTIME:
            self.record(Demand(node, value, use), since=self.frame.since)

    def truth(self, value: Value, node: ast.AST, use: str = "truth") -> Cond:
        """When Python finds `value` true."""
        if value.stage:
            self.demand(value, node, use)
        return self.symbols.truth(value, node)

    def touch(self, value: Value, node: ast.AST, use: str) -> None:
        """Note a use of `value` that fails on None."""
        if isinstance(value, (Sym, Staged)) and not self.symbols.tested_for_none(value):
            return
        if self.regions and self.touch_guarded(value, node, use):
            return
        if type(value) is Nothing:
            self.record(NoneUsed(node, use, value), since=value.pc)
        elif absent := self.symbols.tested_for_none(value):
            if self.logic.implies(self.pc, absent):
                # What a caller tested may be another value that this one cannot be told from.
                if not (value.sources & MURKY and self.logic.implies(self.frame.since, absent)):
                    self.record(NoneUsed(node, use, None))
            elif self.logic.both(self.pc, absent):
                self.assume(self.logic.negate(absent))

    def touch_guarded(self, value: Value, node: ast.AST, use: str) -> bool:
        """Note such a use if it is in an arm that is traced although its test excludes None."""
        logic = self.logic
        source = value if type(value) is Nothing else None
        absent = (
            self.symbols.is_none(value)
            if value.lazy or source
            else self.symbols.tested_for_none(value)
        )
        if absent and (fails := logic.both(self.pc, absent)):
            for region in self.regions:
                if region.holds is None or logic.both(fails, region.holds):
                    continue
                is_plain_none = source and not self.frame.reach
                if is_plain_none or logic.both(self.frame.reach or self.pc, region.holds):
                    # A test for None shows that None gets here. Otherwise a caller may rule it out.
                    since = source.pc if source and not _tests_for_none(region) else None
                    self.record(NoneUsed(node, use, source, region), absent, since)
                    return True
        return False

    def external(self, name: str) -> Value:
        """The object outside the project that a dotted name refers to."""
        found = self.externals.get(name)
        if found is None:
            found = self.library_object(name) or standard.constant(self, name) or External(name)
            if type(found) is External:
                found = self.externals.setdefault(found.name, found)
            self.externals[name] = found
        return found

    # Hooks. One that returns None leaves the matter to Python's rules, or unknown.

    def conclude(self) -> list[Fact]:
        """The facts of the entry point that has just been run."""
        return self.facts

    def actual_global(self, module: Module, name: str) -> Value | None:
        """The value that a global really has, when the program is at hand."""
        return None

    def library_object(self, name: str) -> Value | None:
        """What a dotted name means, usually an `External` with the canonical name."""
        return None

    def decorate(self, function: Function, decorator: str, node: ast.expr) -> bool:
        """Apply a decorator of the DSL, innermost first. Returns whether it was one."""
        return False

    def declared_value(self, declared: Declared, seed: Sym) -> Value | None:
        """The value of an input that is annotated with a type of the library."""
        return None

    def call_function(self, function: Function, call: Call) -> Value:
        """A call of a function of the project."""
        return calls.invoke(self, function, call)

    def enter(self, frame: Frame, call: Call) -> None:
        """A function's parameters are bound in `frame.env`, and its body is about to run."""

    def call_library(self, callee: Value, call: Call) -> Value | None:
        """A call of an `External`, `Sym` or `Staged`. Asked before Python's own functions are."""
        return None

    def call_method(self, receiver: Value, name: str, call: Call) -> Value | None:
        """A method of a `Staged`, a `Sym`, or the foreign base of an `Instance`."""
        return None

    def library_attribute(self, owner: Value, name: str, node: ast.AST) -> Value | None:
        """An attribute of a `Staged`, a `Sym`, or the foreign base of an `Instance`."""
        return None

    def load_item(self, owner: Value, index: Value, node: ast.AST) -> Value | None:
        """A subscript of a `Staged`, a `Sym` or an `External`."""
        return None

    def store_item(self, owner: Value, index: Value, value: Value, node: ast.AST) -> None:
        """An assignment to a subscript of a `Staged` or a `Sym`."""

    def operate(self, operator: str, operands: list[Value], node: ast.AST) -> Value | None:
        """An operation with a `Staged` operand, named as in `ast` (`Add`, `Lt`, `Not`, `And`),
        or `min`, `max`, `abs` or `select` (test, then, otherwise)."""
        return None

    def test_at_runtime(self, value: Value, node: ast.AST) -> None:
        """Rewritten code tests the truth of a runtime value."""

    def is_number(self, value: Value) -> bool:
        """Whether a value surely is a single number."""
        return type(value) is Const and isinstance(value.value, (int, float))

    def is_distinct(self, value: External) -> bool:
        """Whether the object surely equals none that has another name."""
        return value.name.startswith(("builtins.", "operator."))

    def is_instance(self, value: Value, cls: str) -> bool | None:
        """Whether a `Staged` is an instance of the named class from outside the project."""
        return None

    def iterate(self, value: Staged | Range, node: ast.AST) -> None:
        """Plain Python is about to loop over a `Staged` or a `Range`."""
        if isinstance(value, Range):
            for bound in value.bounds:
                self.demand(bound, node, "range")

    def mutate(self, owner: Mutable, key: object, value: Value | None, node: ast.AST) -> None:
        """An object is about to change. `key` is a field's name, a `Value`, or None for length."""

    def load_field(self, owner: Instance, name: str) -> None:
        """A field is read while a region is open."""

    def load_captured(self, scope: Scope, name: str, node: ast.AST) -> None:
        """A nested function reads a variable of `scope` while a region is open."""

    def load_undefined(self, node: ast.Name) -> None:
        """A name is read that is no local of the function, and that the module does not bind."""

    def store_captured(self, scope: Scope, name: str, node: ast.AST) -> None:
        """A nested function is about to assign a variable of `scope`."""

    def escape(self, value: Staged, node: ast.AST) -> None:
        """A value with `storage` goes to code that is not followed."""


def _tests_for_none(region: Region) -> bool:
    parts = ast.walk(getattr(region.node, "test", region.node))
    return type(region.test) is Nothing or any(getattr(p, "value", 0) is None for p in parts)


class _Aside:
    def __init__(self, ev: Evaluator, scope: Scope, pc: Cond) -> None:
        self._ev, self._scope, self._pc = ev, scope, pc

    def __enter__(self) -> None:
        ev = self._ev
        self._state = ev.frame, ev.pc, ev.regions, ev.facts, ev.tracing, ev.repeating
        self._counts = ev.epoch, ev.effects, ev.unrolled, ev.steps, ev.plain_limit
        ev.pc, ev.regions, ev.facts, ev.tracing, ev.repeating = self._pc, [], [], False, -1
        ev.frame = ev.new_frame(self._scope)
        ev.epoch, ev.unrolled = 0, 1
        if not ev.asides:
            ev.plain_limit = ev.steps + _PLAIN_STEPS
        ev.asides += 1

    def __exit__(self, *_: object) -> None:
        ev = self._ev
        ev.frame, ev.pc, ev.regions, ev.facts, ev.tracing, ev.repeating = self._state
        ev.epoch, ev.effects, ev.unrolled, steps, limit = self._counts
        ev.asides -= 1
        if not ev.asides:
            ev.steps, ev.plain_limit = steps, limit
