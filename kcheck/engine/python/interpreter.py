"""The interpreter: its state, and the few operations that all of Python's constructs share.

Execution is predicated. Both arms of a static test run one after the other on the same
variables, each under its path condition `pc`; an assignment under a condition leaves a `Phi`.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Final, Generic, final

from typing_extensions import TypeVar

from kcheck.engine.arguments import Call
from kcheck.engine.closures import Frame, Function, Scope
from kcheck.engine.facts import Demand, Fact, Need, Needer, Site
from kcheck.engine.give_ups import Budget, GiveUp, Reason
from kcheck.engine.protocols import Listener, Semantics, Stepper
from kcheck.engine.python import (
    calls,
    choices,
    containers,
    expressions,
    names,
    nullness,
    statements,
)
from kcheck.engine.python.summaries import Summaries
from kcheck.engine.regions import Region
from kcheck.engine.state import Callers, Interned, Phase
from kcheck.engine.symbols import Symbols
from kcheck.engine.values import (
    RUNTIME,
    UNKNOWN,
    Choice,
    External,
    Mutable,
    NoneOrigin,
    NoneValue,
    Origin,
    Range,
    Seq,
    SeqKind,
    Staged,
    Type,
    Value,
)
from kcheck.limits import Limits
from kcheck.logic.atoms import TYPE_TEST
from kcheck.logic.bdd import TRUE, Cond, Logic
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project
from kcheck.semantic.syntax import is_inert

_ENTERING = Phase.ENTERING
_MAY_BE_INERT = (ast.Expr, ast.Pass)
_Fact = TypeVar("_Fact", bound=Fact)
_State = TypeVar("_State", covariant=True, default=object)

Model = Callable[["Interpreter", str, Call], Value | None]
"""Of a function of the standard library, given the last part of its name. Returns None if it
cannot tell the result."""


@final
class Interpreter(Generic[_State]):
    """Runs the entry points of one module. A dialect gives it `semantics` and `listeners`."""

    def __init__(
        self,
        project: Project,
        module: Module,
        dsl: _State,
        models: Mapping[str, Model],
        limits: Limits,
    ) -> None:
        self.project = project
        self.module = module
        self.dsl: Final = dsl
        """The dialect's own state, which the interpreter never reads."""
        self.models = models
        self.limits = limits
        self.semantics = Semantics()
        self.listeners: list[Listener] = []
        self.stepper: Stepper | None = None
        self.expressions: dict[type, Callable[[Any, Any], Value]] = dict(expressions.HANDLERS)
        self.statements: dict[type, Callable[[Any, Any], bool | None]] = dict(statements.HANDLERS)
        """By node type. A dialect replaces entries. A statement gives true if it always raises."""
        self.logic = Logic()
        self.symbols = Symbols(self.logic)
        self.interned = Interned()
        self.globals = defaultdict[Module, dict[str, Value]](dict)
        self.entered: set[ast.AST] = set()
        """The functions whose bodies were run while tracing."""
        self.ran: dict[ast.AST, Module] = {}
        """Those that were run at all."""
        self.defined: dict[ast.AST, Value] = {}
        """The latest value of each `def` or `class` that ran inside a function."""
        self.give_ups: dict[ast.AST, GiveUp] = {}
        self.epoch = 0
        """Counts the regions, loops and calls begun, to tell what was made inside one."""
        self.frames: list[Frame] = []
        """Of every call that has been run."""
        self.traces = 0
        """Counts the entry points and kernels begun."""
        self.begin()

    def begin(self) -> None:
        """Get ready for another entry point."""
        self.logic.renew()
        self.pc: Cond = TRUE
        self.phase = Phase.PLAIN
        self.callers = Callers.UNKNOWN
        self.frame = self.new_frame(Scope(self.module))
        self.regions: list[Region] = []
        self.facts: list[Fact] = []
        self.assumptions: list[Cond] = []
        self.path_decisions = 0
        """Counts the tests that were decided by the path that led to them."""
        self.uncalled: list[Function] = []
        """Nested functions of calls that have ended. Some may never have been called."""
        self.steps = 0
        """Counts the statements run."""
        self.summaries = Summaries()
        self.plain_budget = Budget(self.limits.plain_statements, Reason.PLAIN_STATEMENTS)
        self.trace_budget = Budget(self.limits.traced_statements, Reason.TRACED_STATEMENTS)
        self.traces += 1
        self.side_effects = 0
        """Counts what a summary of a call could not repeat, such as a change to an older object."""
        self.unrepeatable = 0
        """Counts what must be seen each time. A call that does such a thing gets no summary."""
        self.repeating = -1
        """The epoch of the innermost Python loop whose body is run once for all its passes."""
        self.changed_in_loops: list[int] = []
        """The epochs of objects that such a body changed, although they are older than its loop."""
        self.loops_entered: Cond = TRUE
        """When the loops of unknown length around the current statement have any pass."""
        self.unrolled = 1
        """How many times the current statement is run because loops around it are unrolled."""
        self.semantics.begin()
        for listener in self.listeners:
            listener.begin()

    def conclude(self) -> list[Fact]:
        """The facts of the entry point that has just been run."""
        late = [fact for listener in self.listeners for fact in listener.conclude()]
        return self.semantics.conclude([*self.facts, *late])

    def dismantle(self) -> None:
        """End its use. Most of what it holds is then freed at once, with no search for cycles."""
        for known in self.globals.values():
            known.clear()
        for frame in self.frames:
            frame.env.clear()
            vars(frame).clear()
        vars(self).clear()

    def single_step(self, stepper: Stepper) -> None:
        self.stepper = stepper
        self.listeners.append(stepper)

    @property
    def phase(self) -> Phase:
        return self._phase

    @phase.setter
    def phase(self, phase: Phase) -> None:
        self._phase = phase
        self.tracing = phase >= _ENTERING

    @property
    def speculating(self) -> bool:
        return self.phase is Phase.SPECULATIVE

    @property
    def concrete(self) -> bool:
        """Whether this run is one real specialisation."""
        return self.callers is Callers.NEEDS_NONE

    def new_frame(self, scope: Scope) -> Frame:
        return Frame(scope, self.pc, self.globals[scope.module])

    def eval(self, node: ast.expr) -> Value:
        value = self.expressions[type(node)](self, node)
        if self.stepper:
            self.stepper.evaluated(node, value)
        return value

    def run(self, body: list[ast.stmt]) -> bool:
        """Run a block. Returns true if it ends in a `raise`."""
        if stepper := self.stepper:
            stepper.block_begins(body)
        for node in body:
            if type(node) in _MAY_BE_INERT and is_inert(node):
                continue
            self.steps += 1
            pc = self.pc
            if stepper:
                stepper.statement_begins(node)
            raised = self.statements[type(node)](self, node)
            if stepper:
                stepper.statement_ended(node, pc)
            if raised:
                return True
            if not self.pc:
                break
        return False

    call = calls.call_value
    call_function = calls.call_function
    read = choices.read
    merge = choices.merge
    spread = choices.spread
    arms = choices.arms
    require_not_none = nullness.require_not_none
    require_not_none_in_dead_arm = nullness.require_not_none_in_dead_arm

    def assign(self, name: str, value: Value, node: ast.AST) -> None:
        if not self.semantics.assign(name, value, node):
            names.assign(self, name, value, node)
        if self.stepper:
            self.stepper.assigned(name, node)

    @contextmanager
    def under(self, cond: Cond) -> Iterator[None]:
        """Narrow the path to the specialisations in which `cond` holds."""
        pc, self.pc = self.pc, self.logic.both(self.pc, cond)
        yield
        self.pc = pc

    @contextmanager
    def inside(self, frame: Frame) -> Iterator[None]:
        """Record facts as if `frame` were the current one."""
        current, self.frame = self.frame, frame
        yield
        self.frame = current

    @contextmanager
    def before_trace(self, scope: Scope, pc: Cond = TRUE) -> Iterator[None]:
        """Evaluate something that happened before tracing began, such as a module's constant."""
        state = self.frame, self.pc, self.regions, self.facts, self.phase, self.repeating
        counts = self.epoch, self.side_effects, self.unrolled
        budget = None if self.phase is Phase.BEFORE_TRACE else (self.steps, self.plain_budget)
        self.pc, self.regions, self.facts, self.repeating = pc, [], [], -1
        self.phase, self.epoch, self.unrolled = Phase.BEFORE_TRACE, 0, 1
        self.frame = self.new_frame(scope)
        if budget:
            last_step = self.steps + self.limits.plain_statements
            self.plain_budget = Budget(last_step, Reason.PLAIN_STATEMENTS)
        try:
            yield
        finally:
            self.frame, self.pc, self.regions, self.facts, self.phase, self.repeating = state
            self.epoch, self.side_effects, self.unrolled = counts
            if budget:
                self.steps, self.plain_budget = budget

    @contextmanager
    def rationed(self) -> Iterator[None]:
        """Trace only a little of something that has a run of its own."""
        whole, last_step = self.trace_budget, self.steps + self.limits.call_site_statements
        if last_step < whole.last_step:
            self.trace_budget = Budget(last_step, Reason.CALL_SITE_STATEMENTS)
        yield
        self.trace_budget = whole

    def site(self, when: Cond = TRUE, cause_reached: Cond | None = None) -> Site:
        """The circumstances of something that is so here, in the specialisations `when`."""
        frame = self.frame
        reached = frame.unsplit_pc or self.pc
        if cause_reached is None:
            cause_reached = reached
        elif not self.logic.implies(reached, cause_reached):
            cause_reached = frame.entry_pc
        when = self.logic.both(self.pc, when)
        return Site(frame, when, reached, cause_reached, tuple(self.regions), self.loops_entered)

    def record(self, fact: _Fact, when: Cond = TRUE, cause_reached: Cond | None = None) -> _Fact:
        """Returns the fact with its site."""
        fact = replace(fact, site=self.site(when, cause_reached))
        if fact.when and (self.tracing or not fact.traced_only) and self.semantics.admits(fact):
            self.facts.append(fact)
        return fact

    def record_since_entry(self, fact: Fact, when: Cond = TRUE) -> None:
        """Record a fault that any test since the function began may have been meant to avoid.
        So may a caller's test of a type, which can tell that of other values too."""
        since = self.frame.entry_pc
        if self.symbols.sources_of(since) & fact.doubtful_sources & TYPE_TEST:
            since = TRUE
        self.record(fact, when, since)

    def retract(self, fact: Fact | None) -> None:
        self.facts[:] = [other for other in self.facts if other is not fact]

    def give_up(self, reason: Reason, node: ast.AST) -> None:
        """Note that a limit keeps something from being analysed."""
        if not hasattr(node, "lineno"):  # a node that the engine made up
            if self.frame.function is None:
                return
            node = self.frame.function.node
        if node not in self.give_ups:
            self.give_ups[node] = GiveUp(reason, node, self.frame)

    def assume(self, cond: Cond) -> None:
        """Rule out the specialisations that get here without `cond`, unless that is all."""
        if cond or self.semantics.can_raise():
            if allowed := self.logic.either(self.logic.negate(self.pc), cond):
                self.assumptions.append(allowed)

    def none(self, node: ast.AST, reason: NoneOrigin = NoneOrigin.LITERAL) -> NoneValue:
        made = NoneValue(self.frame.module, node, self.pc, reason)
        made.precedes_trace = not self.tracing
        return made

    def seq(self, kind: SeqKind, items: list[Value], open: bool = False) -> Seq:
        made = Seq(kind, items, self.pc, self.epoch)
        made.open = open
        return containers.cap(self, made)

    def runtime(self, type: Type, node: ast.AST, message: str) -> Staged:
        """A runtime value that has its origin at `node`."""
        return Staged(type, RUNTIME, Origin(self.frame.module, node, message), 0, self.epoch)

    def demand(self, value: Value, node: ast.AST, use: Needer) -> None:
        """Note that `value` is needed at compile time."""
        arms = value.arms if type(value) is Choice else [(TRUE, value)]
        for cond, arm in arms:
            if arm.stage == RUNTIME and self.semantics.needs_value(arm, use):
                is_open = any(other.stage == UNKNOWN for _, other in arms)
                self.record_since_entry(Demand(node, arm, use, is_open), cond)

    def truth(self, value: Value, node: ast.AST, use: Needer = Need.TRUTH) -> Cond:
        """When Python finds `value` true."""
        if value.stage:
            if (known := self.semantics.truth(value)) is not None:
                return known
            self.demand(value, node, use)
        return self.symbols.truth(value, node)

    def iterate(self, value: Staged | Range, node: ast.AST) -> None:
        """Plain Python is about to loop over a `Staged` or a `Range`."""
        if not self.semantics.iterate(value, node) and isinstance(value, Range):
            for bound in value.bounds:
                self.demand(bound, node, Need.RANGE)

    def mutate(self, owner: Mutable, key: object, value: Value | None, node: ast.AST) -> None:
        """An object is about to change."""
        self.side_effects += owner.created_at <= self.frame.epoch
        for listener in self.listeners:
            listener.mutated(owner, key, value, node)
        self.semantics.mutate(owner, key, value, node)

    def escape(self, value: Staged, node: ast.AST) -> None:
        """A value with `storage` goes to code that is not followed."""
        for listener in self.listeners:
            listener.escaped(value, node)

    def external(self, name: str) -> Value:
        """The object outside the project that a dotted name refers to."""
        known = self.interned.externals
        found = known.get(name)
        if found is None:
            found = self.semantics.library_object(name) or names.standard_object(self, name)
            if type(found) is External:
                found = known.setdefault(found.name, found)
            known[name] = found
        return found
