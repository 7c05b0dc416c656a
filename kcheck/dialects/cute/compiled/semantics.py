"""Host code, run only for what it compiles and how it calls the result. Nothing is traced."""

import ast
import copy

from kcheck.dialects.cute import boundaries, call_sites
from kcheck.dialects.cute.compiled import artifacts
from kcheck.dialects.cute.compiled.artifacts import Compiled, EnvironmentStream, HostTensor, storage
from kcheck.dialects.cute.compiled.bindings import Bindings, UnfitCompiled, UnfitFunction
from kcheck.dialects.cute.compiled.leads import Leads
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Frame, Function, Instance
from kcheck.engine.facts import Fact, Mismatch
from kcheck.engine.protocols import Listener, Semantics
from kcheck.engine.python import calls, objects
from kcheck.engine.state import Phase
from kcheck.engine.values import UNKNOWN, Const, External, Partial, Staged, Storage, Type, Value
from kcheck.host.callees import scope_of
from kcheck.host.signatures import Shift, Signature
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

_FROM_DLPACK = "cutlass.cute.runtime.from_dlpack"
_FAKE_STREAM = "cutlass.cute.runtime.make_fake_stream"
_SHORT_DEPTH = 3
"""How deep in calls a helper is still run just because it is short."""
_MARKS = ("mark_layout_dynamic", "mark_compact_shape_dynamic")


class Escapes(Listener):
    def escaped(self, value: Staged, node: ast.AST) -> None:
        if isinstance(value.storage, HostTensor):
            value.storage.is_dynamic = None


class HostSemantics(Semantics):
    """Names and decorators mean what they do to `dsl`."""

    def __init__(self, ev: CuteInterpreter, dsl: Semantics, leads: Leads) -> None:
        self.ev = ev
        self._dsl = dsl
        self._leads = leads
        self.static_marker = dsl.static_marker
        self.begin()

    def begin(self) -> None:
        self._bindings = Bindings(self.ev)
        self._artifacts: dict[Compiled, Staged] = {}
        self.frames: list[Frame] = []
        """Those that have been entered."""

    def admits(self, fact: Fact) -> bool:
        return False

    def conclude(self, facts: list[Fact]) -> list[Fact]:
        return list(self._bindings.faults())

    def actual_global(self, module: Module, name: str) -> Value | None:
        return self._dsl.actual_global(module, name)

    def library_object(self, name: str) -> Value | None:
        return self._dsl.library_object(name)

    def decorate(self, function: Function, decorator: str, node: ast.expr) -> bool:
        return self._dsl.decorate(function, decorator, node)

    def is_distinct(self, value: External) -> bool:
        return self._dsl.is_distinct(value)

    def is_always_run(self, function: Function) -> bool:
        return True

    def enter(self, frame: Frame, call: Call) -> None:
        self.frames.append(frame)

    def load_item(self, owner: Value, index: Value, node: ast.AST) -> Value | None:
        return owner if type(owner) is External and owner.name in call_sites.COMPILERS else None

    def call_function(self, function: Function, call: Call) -> Value | None:
        ev = self.ev
        if function.opaque and not function.role and self.leads_to_compiler(function):
            function = copy.copy(function)  # what wraps such a helper is a cache of its results
            function.opaque = False
            if Signature.of(function).mismatch(call) is None:
                return calls.invoke(ev, function, call)
        elif not function.opaque and not function.role and self._binds(function, call):
            if self._matters(function, call):
                return None
            made = calls.invoke(ev, function, call) if self._is_short(function) else None
            if made and _is_object(ev, made):
                return made
        return calls.unknown_result(ev, function, call)

    def call_library(self, callee: Value, call: Call) -> Value | None:
        if isinstance(artifact := storage(callee), Compiled):
            self._call_compiled(artifact, call)
            return self.ev.symbols.unknown(call.node)
        name = callee.name if type(callee) is External else ""
        if name in call_sites.COMPILERS and name.endswith(".compile"):
            entry = call.get(0) or self.ev.symbols.unknown()
            return self.ev.spread(entry, call.node, lambda arm: self._compile(arm, call))
        if name == _FROM_DLPACK and not call.open and "enable_tvm_ffi" not in call.kwargs:
            return self._holding(HostTensor())
        if name == _FAKE_STREAM and [*call.kwargs.values()] == [self.ev.symbols.true]:
            return self._holding(EnvironmentStream())
        if name.endswith(call_sites.STREAM_TYPES) or (name == _FAKE_STREAM and not call.values):
            return self._holding(None)
        return None

    def call_method(self, receiver: Value, name: str, call: Call) -> Value | None:
        if name in _MARKS and isinstance(tensor := storage(receiver), HostTensor):
            tensor.is_dynamic = True if self.ev.pc == self.ev.frame.entry_pc else None
            return receiver
        return None

    def leads_to_compiler(self, function: Function) -> bool:
        return self._leads.to_compiler(scope_of(function))

    def _holding(self, held: Storage | None) -> Staged:
        made = Staged(Type(), UNKNOWN, None, 0, self.ev.epoch)
        made.storage = held
        return made

    def _matters(self, function: Function, call: Call) -> bool:
        """Whether a helper may compile, or call what is compiled."""
        ev = self.ev
        for value in call.values:
            for _, arm in ev.arms(value):
                if isinstance(storage(arm), Compiled):
                    return True
                if type(arm) is Function and not arm.role and self.leads_to_compiler(arm):
                    return True
        return ev.phase is not Phase.BEFORE_TRACE and self.leads_to_compiler(function)

    def _is_short(self, function: Function) -> bool:
        """Such a helper is run in case it makes the object that is compiled, or an argument."""
        is_cheap = syntax.size(function.module, function.node) <= self.ev.limits.cheap_call
        return is_cheap and function.name != "__init__" and self.ev.frame.depth <= _SHORT_DEPTH

    def _binds(self, function: Function, call: Call) -> bool:
        mismatch = Signature.of(function).mismatch(call)
        if self.ev.phase is Phase.BEFORE_TRACE:
            pass
        elif mismatch:
            self._bindings.fails(function.node, UnfitFunction(call.node, function, False, mismatch))
        else:
            self._bindings.fits(function.node)
        return mismatch is None

    def _compile(self, entry: Value, whole: Call) -> Value:
        ev, receivers = self.ev, []
        if type(entry) is Instance and not entry.cls.opaque and not entry.stands_for:
            entry = objects.attribute(ev, entry, "__call__", whole.node)
        if type(entry) is Partial and entry.is_method:
            receivers, entry = entry.args, entry.callee
        call = boundaries.for_the_function(ev, whole, is_compiled=True)
        call.args = [*receivers, *call.args[1:]]
        if type(entry) is not Function or entry.opaque or entry.outline.is_abstract:
            self._bindings.lose_sight()
            return ev.symbols.unknown(whole.node)
        if not self._binds(entry, call):
            return ev.symbols.unknown(whole.node)
        made = artifacts.compiled(ev, entry, call, len(receivers), _may_use_ffi(whole))
        if made not in self._artifacts:
            self._artifacts[made] = self._holding(made)
        return self._artifacts[made]

    def _call_compiled(self, compiled: Compiled, call: Call) -> None:
        target = compiled.call, compiled.function.node
        if problem := _problem(compiled, call):
            fact = UnfitCompiled(call.node, compiled.function, False, compiled, problem)
            self._bindings.fails(target, fact)
        else:
            self._bindings.fits(target)


def _is_object(ev: CuteInterpreter, value: Value) -> bool:
    """Any other result is best kept as one unknown value, so that tests on it agree."""
    return any(isinstance(arm, Instance | Class | Function | Staged) for _, arm in ev.arms(value))


def _problem(compiled: Compiled, call: Call) -> Mismatch | Shift | str | None:
    signatures = compiled.signatures
    fitting = [signature for signature in signatures if not signature.mismatch(call)]
    if not fitting:
        return signatures[0].mismatch(call)
    written = call.node.args if isinstance(call.node, ast.Call) else []
    shifts = [signature.shift(call, written) for signature in fitting]
    if all(shifts):
        return shifts[0]
    given = dict(zip(fitting[0].positional, call.args, strict=False)) | call.kwargs
    for name in sorted(compiled.dynamic) if len(fitting) == 1 and not call.open else ():
        if isinstance(held := storage(given.get(name)), HostTensor) and held.is_dynamic is False:
            return name
    return None


def _may_use_ffi(call: Call) -> bool:
    options = call.kwargs.get("options")
    if options is None:
        return call.open or type(call.callee_node) is not ast.Attribute
    return type(options) is not Const or "tvm-ffi" in str(options.value)
