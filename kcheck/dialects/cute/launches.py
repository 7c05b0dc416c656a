"""What goes with a launch: its stream, whether its kernel waits, and the indices that it gives."""

from __future__ import annotations

import ast
import re
import sys
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from kcheck.dialects.cute.facts import KernelCall
from kcheck.engine.facts import Fact
from kcheck.engine.frames import Call, Frame
from kcheck.engine.python.declarations import declaration
from kcheck.engine.values import Const, External, Function, Nothing, Sym, Value
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.semantic import syntax

if TYPE_CHECKING:
    from kcheck.dialects.cute.driver import CuteEvaluator

_INSTRUCTION = "griddepcontrol"
_SUGGESTS_WAIT = re.compile(r"pdl|grid_?dep|dependen", re.IGNORECASE)
_STREAM_NAME = re.compile(r"(?:(?:cu|cuda|cur|current|launch)_?)?stream")
_MODELLED = {"cutlass", *sys.stdlib_module_names}


@dataclass(eq=False)
class DroppedStream(Fact):
    kernel: Function
    holder: Frame
    """The launching function, or one of its callers."""
    parameter: ast.arg


@dataclass(eq=False)
class NoWait(Fact):
    kernel: Function
    signals: bool
    """It lets its own dependents start."""
    waits_otherwise: bool
    """It waits in other specialisations."""
    by_flag: bool


@dataclass(eq=False)
class KernelTrace:
    """What was seen between entering a kernel and leaving it."""

    call: KernelCall | None = None
    followed: bool = False
    waits: Cond = FALSE
    signals: bool = False
    indices: dict[Value, tuple[str, int]] = field(default_factory=dict)
    """The results of `thread_idx` and the like, with the function's name and the axis."""


class Launches:
    def __init__(self, ev: CuteEvaluator) -> None:
        self.ev = ev
        self.current: KernelTrace | None = None
        self.traces: list[KernelTrace] = []
        self.unfollowed: set[str] = set()
        """The names of the methods that kernels call and that are not followed."""
        self.blind = False
        """A kernel calls something of which not even the name tells."""

    def library_call(self, trace: KernelTrace, callee: Value, call: Call) -> None:
        ev = self.ev
        name = callee.name if type(callee) is External else ""
        if type(callee) is Sym:
            self.blind |= callee.kind != "dtype" and not _is_conversion(call)
            return
        is_foreign, may_wait = _classify(name)
        self.blind |= is_foreign
        if may_wait:
            texts = [name, *map(_text, call.values)]
            said = " ".join(texts).lower()
            if _INSTRUCTION in said:
                ev.effects += 1
                trace.signals |= "dependents" in said
                if "wait" in said or "dependents" not in said:
                    trace.waits = ev.logic.either(trace.waits, ev.pc)
            elif not any(texts[1:]):  # the assembly is put together from parts
                self.unfollowed.add(ev.frame.function.name if ev.frame.function else "")

    def conclude(self) -> None:
        for trace in self.traces:
            fact = trace.call
            if fact and fact.launch and fact.launched_in and fact.when:
                self._check_stream(fact, fact.launch, fact.launched_in)
                self._check_wait(trace, fact, fact.launch)

    def _add(self, fact: Fact, kernel: KernelCall, when: Cond, given: Cond = TRUE) -> None:
        assert kernel.launched_in
        fact.frame, fact.regions = kernel.launched_in, kernel.regions
        fact.reach = fact.since = self.ev.logic.both(kernel.reach, given)
        fact.when = self.ev.logic.both(kernel.reach, when)
        if fact.when:
            self.ev.facts.append(fact)

    def _check_stream(self, fact: KernelCall, launch: Call, frame: Frame | None) -> None:
        ev, given = self.ev, launch.kwargs.get("stream")
        if launch.open or launch.args or "async_deps" in launch.kwargs:
            return
        if given is not None and type(given) is not Nothing:
            return
        while frame and frame.function:
            for parameter in syntax.parameters(frame.function.node):
                if not self._is_stream(frame.function, parameter):
                    continue
                value = frame.env[parameter.arg]
                if type(value) is Nothing:
                    continue
                if not ev.symbols.tested_for_none(value) and not _is_tested(value):
                    assert launch.node
                    self._add(DroppedStream(launch.node, fact.kernel, frame, parameter), fact, TRUE)
                return
            # Further out is the host, which may launch on whatever stream it likes.
            frame = frame.caller if _is_traced(frame.caller) else None

    def _is_stream(self, function: Function, parameter: ast.arg) -> bool:
        declared = declaration(self.ev, parameter.annotation, function.scope)
        if declared.name.endswith((".CUstream", ".cudaStream_t")):
            return True
        return (
            not declared.type
            and not declared.static
            and bool(_STREAM_NAME.fullmatch(parameter.arg))
        )

    def _check_wait(self, trace: KernelTrace, fact: KernelCall, launch: Call) -> None:
        ev, flag = self.ev, launch.kwargs.get("use_pdl")
        if flag is None or self.blind or not trace.followed:
            return
        dependent = ev.symbols.truth(flag, launch.node)
        when = ev.logic.without(dependent, trace.waits)
        if ev.logic.both(when, fact.reach) and not self._may_wait_unseen():
            at = launch.node_of(flag, "use_pdl")
            found = NoWait(at, fact.kernel, trace.signals, bool(trace.waits), dependent != TRUE)
            # A flag that is passed as `use_pdl` is there to be set.
            self._add(found, fact, when, TRUE if trace.waits else dependent)

    def _may_wait_unseen(self) -> bool:
        """Whether a method that was not followed is named like one that waits."""
        if any(map(_SUGGESTS_WAIT.search, self.unfollowed)):
            return True
        texts = [m.source.text for m in self.ev.globals if _INSTRUCTION in m.source.text]
        return any(f"def {name}(" in text for text in texts for name in self.unfollowed)


@cache
def _classify(name: str) -> tuple[bool, bool]:
    """Whether a function is of an unknown library, and whether it can emit the instruction."""
    emits = _INSTRUCTION in name.lower() or "asm" in name or "ptx" in name
    return name.partition(".")[0] not in _MODELLED, emits


def _text(value: Value) -> str:
    if type(value) is Const and isinstance(value.value, str):
        return value.value
    return value.name if type(value) is External else ""


def _is_conversion(call: Call) -> bool:
    """Whether an unknown callee is named like a type."""
    name = syntax.last_name(getattr(call.node, "func", call.node)) or ""
    return name.lower().endswith("type")


def _is_tested(value: Value) -> bool:
    return type(value) is Sym and value.cond is not None


def _is_traced(frame: Frame | None) -> bool:
    while frame and frame.function:
        if frame.function.role:
            return True
        frame = frame.caller
    return False
