"""What goes with a launch: its stream, and whether its kernel waits."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import auto
from functools import cache

from kcheck.dialects.cute import conventions
from kcheck.dialects.cute.call_sites import STREAM_TYPES
from kcheck.dialects.cute.state import CuteInterpreter, Launcher, Role
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Frame, Function
from kcheck.engine.facts import Fact, Site
from kcheck.engine.protocols import Listener
from kcheck.engine.python.declarations import declaration
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import Const, External, NoneValue, Staged, Sym, Value
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.logic.tags import Tag
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

_ORDERED_LOAD = re.compile(r"(?i)volatile|\bacquire\b|\brelaxed\b")
_INSTRUCTION = "griddepcontrol"
_MODELLED = {"cutlass", *sys.stdlib_module_names}


@dataclass(frozen=True, eq=False)
class DroppedStream(Fact):
    kernel: Function
    holder: Frame
    """The launching function, or one of its callers."""
    parameter: ast.arg
    is_guessed: bool
    """Only its name says that it is a stream."""


class Unseen(Tag):
    """Why a kernel may wait after all."""

    NAMED_CALLEE = auto()
    """It calls something that is not followed, and is named like a wait."""
    UNKNOWN_CALLEE = auto()
    """It calls a value that may be any function."""
    CONVERSION = auto()
    """Likewise, but the value is named like a type."""
    PACKAGE = auto()
    """It calls into a package whose source is not at hand."""
    HEAD_OF_CHAIN = auto()
    """It lets a later kernel of the same launcher start, and what comes before it is not seen."""
    POLLING = auto()
    """It knows of dependent launches, and loops on memory that another kernel may write."""
    OWN_SWITCH = auto()
    """It waits under a flag that does nothing else there, and is not the launch's."""


@dataclass(frozen=True, eq=False)
class NoWait(Fact):
    kernel: Function
    signals: bool
    """It lets its own dependents start."""
    unseen: frozenset[Unseen]


@dataclass(eq=False)
class KernelTrace:
    """What was seen between entering a kernel and leaving it."""

    launcher: Launcher | None = None
    followed: bool = False
    waits: Cond = FALSE
    waits_alone: Cond = FALSE
    """When it does so in an `if` that holds nothing else."""
    signals: bool = False
    polls: bool = False


class Launches(Listener):
    def __init__(self, ev: CuteInterpreter) -> None:
        self.ev = ev
        self.begin()

    def begin(self) -> None:
        self._open: list[KernelTrace] = []
        self._found: list[Fact] = []
        self.traces: list[KernelTrace] = []
        self.unfollowed: set[str] = set()
        """The names of the methods that kernels call and that are not followed."""
        self.blind = False
        """A kernel calls a function of the project that was not run."""
        self._unseen: set[Unseen] = set()

    @property
    def current(self) -> KernelTrace | None:
        return self._open[-1] if self._open else None

    def calling(self, function: Function, call: Call) -> None:
        if function.role is Role.KERNEL:
            self._open.append(KernelTrace())

    def returned(self, function: Function, call: Call, result: Value, was_run: bool) -> None:
        if function.role is not Role.KERNEL:
            self.blind |= bool(self._open) and not was_run and function.node not in self.ev.ran
            return
        trace = self._open.pop()
        if isinstance(result, Staged) and isinstance(result.storage, Launcher) and self.ev.tracing:
            trace.launcher, trace.followed = result.storage, was_run
            self.traces.append(trace)

    def escaped(self, value: Staged, node: ast.AST) -> None:
        if isinstance(value.storage, Launcher):
            value.storage.escaped = True

    def unknown_method_called(self, receiver: Value, name: str, call: Call) -> None:
        if self._open:
            self.unfollowed.add(name)

    def unknown_called(self, callee: Value, call: Call) -> None:
        if type(callee) is External:
            self.library_called(callee.name, None, call, None)
        elif self._open:
            self._unseen.add(_unknown_callee(callee))

    def library_called(
        self, name: str, receiver: Value | None, call: Call, result: Value | None
    ) -> None:
        ev, trace = self.ev, self.current
        if trace is None or receiver is not None:
            return
        is_foreign, may_wait = _classify(name)
        if any(region.kind is RegionKind.WHILE for region in ev.regions):
            words = (name, *call.kwargs, *map(_text, call.values))
            trace.polls = trace.polls or any(map(_ORDERED_LOAD.search, words))
        if is_foreign:
            self._unseen.add(Unseen.PACKAGE)
            self.unfollowed.add(name)
        if may_wait:
            texts = [name, *map(_text, call.values)]
            said = " ".join(texts).lower()
            if _INSTRUCTION in said:
                ev.side_effects += 1
                trace.signals |= "dependents" in said
                if "wait" in said or "dependents" not in said:
                    trace.waits = ev.logic.either(trace.waits, ev.pc)
                    if _is_alone(ev.frame, call.node):
                        trace.waits_alone = ev.logic.either(trace.waits_alone, ev.pc)
            elif not any(texts[1:]):  # the assembly is put together from parts
                self.unfollowed.add(ev.frame.function.name if ev.frame.function else "")

    def conclude(self) -> Sequence[Fact]:
        for trace in () if self.ev.frame.caller else self.traces:  # unless the run was cut short
            launcher = trace.launcher
            if launcher and launcher.launch and launcher.call.when:
                self._check_stream(launcher, launcher.launch)
                self._check_wait(trace, launcher, launcher.launch)
        return self._found

    def _add(self, fact: Fact, launcher: Launcher, when: Cond, given: Cond = TRUE) -> None:
        assert launcher.launched_in
        logic, called = self.ev.logic, launcher.call
        reached = logic.both(called.use_reached, given)
        if when := logic.both(called.use_reached, when):
            site = Site(launcher.launched_in, when, reached, reached, called.regions)
            self._found.append(replace(fact, site=site))

    def _check_stream(self, launcher: Launcher, launch: Call) -> None:
        fact, frame = launcher.call, launcher.launched_in
        ev, given = self.ev, launch.kwargs.get("stream")
        if launch.open or launch.args or "async_deps" in launch.kwargs:
            return
        if given is not None and type(given) is not NoneValue:
            return
        while frame and frame.function:
            for parameter in syntax.parameters(frame.function.node):
                declared = declaration(ev, parameter.annotation, frame.function.scope)
                is_untyped = not declared.type and not declared.static
                is_guessed = is_untyped and conventions.is_stream(parameter.arg)
                if not is_guessed and not declared.name.endswith(STREAM_TYPES):
                    continue
                value = frame.env[parameter.arg]
                if type(value) is NoneValue:
                    continue
                if not ev.symbols.tested_for_none(value) and not _is_tested(value):
                    assert launch.node
                    found = DroppedStream(launch.node, fact.kernel, frame, parameter, is_guessed)
                    self._add(found, launcher, TRUE)
                return
            # Further out is the host, which may launch on whatever stream it likes.
            frame = frame.caller if _is_traced(frame.caller) else None

    def _check_wait(self, trace: KernelTrace, launcher: Launcher, launch: Call) -> None:
        ev, fact, flag = self.ev, launcher.call, launch.kwargs.get("use_pdl")
        if flag is None or self.blind or not trace.followed:
            return
        dependent = ev.symbols.truth(flag, launch.node)
        when = ev.logic.without(dependent, trace.waits)
        if ev.logic.both(when, fact.use_reached) and not self._may_call_a_wait():
            at = launch.node_of(flag, "use_pdl")
            unseen = frozenset({*self._unseen, *self._guesses(trace, dependent)})
            found = NoWait(at, fact.kernel, trace.signals, unseen)
            # A flag that is passed as `use_pdl` is there to be set.
            self._add(found, launcher, when, TRUE if trace.waits else dependent)

    def _guesses(self, trace: KernelTrace, dependent: Cond) -> Iterator[Unseen]:
        if any(map(conventions.concerns_dependent_launch, self.unfollowed)):
            yield Unseen.NAMED_CALLEE
        atoms = self.ev.symbols.atoms
        flags = {atom.subject for cond in (dependent, trace.waits) for atom in atoms.within(cond)}
        if dependent != TRUE and len(flags) > 1 and trace.waits == trace.waits_alone != FALSE:
            yield Unseen.OWN_SWITCH
        if trace.polls and trace.signals:
            yield Unseen.POLLING
        chain = [other for other in self.traces if _is_dependent(other)]
        if trace.signals and trace is chain[0] and any(other.waits for other in chain[1:]):
            yield Unseen.HEAD_OF_CHAIN

    def _may_call_a_wait(self) -> bool:
        """Whether a method that was not followed may be of a module that has the instruction."""
        defined = (_defined_beside_a_wait(module, module.tree) for module in self.ev.globals)
        return any(not self.unfollowed.isdisjoint(names) for names in defined)


@syntax.remembered
def _defined_beside_a_wait(module: Module, tree: ast.Module) -> set[str]:
    """The names of a module's functions, if its code has the instruction."""
    nodes = list(ast.walk(tree)) if module.has_word(_INSTRUCTION) else []
    inert = {node.value for node in nodes if type(node) is ast.Expr}
    strings = (str(n.value) for n in nodes if type(n) is ast.Constant and n not in inert)
    if not any(_INSTRUCTION in (word or "") for word in (*strings, *map(syntax.last_name, nodes))):
        return set()
    return {node.name for node in nodes if type(node) is ast.FunctionDef}


def _is_dependent(trace: KernelTrace) -> bool:
    return bool(
        trace.launcher and trace.launcher.launch and "use_pdl" in trace.launcher.launch.kwargs
    )


def _is_alone(frame: Frame | None, call: ast.AST | None) -> bool:
    """Whether the nearest `if` around a call, or around its callers, does nothing but make it."""
    while frame and frame.function and call:
        parents = frame.module.binder.table(frame.function.node).parents
        statement = parents.get(call)
        around = parents.get(statement) if statement else None
        block = [node for node in getattr(around, "body", ()) if not syntax.is_inert(node)]
        if block != [statement]:
            return False
        if type(around) is ast.If:
            return not around.orelse
        call, frame = frame.call, frame.caller
    return False


@cache
def _classify(name: str) -> tuple[bool, bool]:
    """Whether a function is of an unknown library, and whether it can emit the instruction."""
    emits = _INSTRUCTION in name.lower() or "asm" in name or "ptx" in name
    return name.partition(".")[0] not in _MODELLED, emits


def _text(value: Value) -> str:
    if type(value) is Const and isinstance(value.value, str):
        return value.value
    return value.name if type(value) is External else ""


def _unknown_callee(callee: Value) -> Unseen:
    return Unseen.CONVERSION if conventions.is_type(_given_name(callee)) else Unseen.UNKNOWN_CALLEE


def _given_name(value: Value) -> str:
    """That of the parameter or attribute that a value came from, whichever local holds it."""
    text = value.text if type(value) is Sym else ""
    return text if isinstance(text, str) else text.attr if type(text) is ast.Attribute else ""


def _is_tested(value: Value) -> bool:
    return type(value) is Sym and value.cond is not None


def _is_traced(frame: Frame | None) -> bool:
    while frame and frame.function:
        if frame.function.role:
            return True
        frame = frame.caller
    return False
