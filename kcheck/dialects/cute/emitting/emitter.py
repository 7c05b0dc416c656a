"""The listener that hands each event of a trace to the part that emits it, and runs the passes."""

import ast
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing

from kcheck.device import architectures
from kcheck.device.inputs import Inputs
from kcheck.device.passes import (
    asynchrony,
    barriers,
    bounds,
    divergence,
    limits,
    overflow,
    pipelines,
    races,
    registers,
)
from kcheck.device.passes.uninitialized import UninitializedReads
from kcheck.device.program import Kernel
from kcheck.device.recorder import Recorder
from kcheck.device.synchronisation import WarpOperation
from kcheck.dialects.cute import call_sites, tensors
from kcheck.dialects.cute.emitting import effects, kernels, scalars
from kcheck.dialects.cute.emitting.barriers import Barriers
from kcheck.dialects.cute.emitting.memory import Memory
from kcheck.dialects.cute.emitting.pipelines import Pipelines
from kcheck.dialects.cute.state import CuteInterpreter, Launcher, Role
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Frame, Function
from kcheck.engine.facts import Fact
from kcheck.engine.protocols import Listener
from kcheck.engine.python import objects
from kcheck.engine.regions import Rebinding, Region
from kcheck.engine.types import Pointer, Scalar, Shaped, Space
from kcheck.engine.values import Const, External, Mutable, Partial, Staged, Value

_OF_ANY_CODE = (pipelines.check, asynchrony.check, divergence.check)
_OF_WHOLE_KERNELS = (barriers.check, registers.check, races.check, bounds.check)
_NAME_ARCHITECTURES = ("GPUArch", "get_smem_capacity_in_bytes", *call_sites.COMPILERS)


class Emitter(Listener):
    def __init__(self, ev: CuteInterpreter) -> None:
        self.ev = ev
        self.recorder = Recorder(ev)
        self._atom_kinds: dict[object, str] = {}
        self._partly_unknown: dict[ast.AST, bool] = {}
        """The functions seen to call code that is not followed, with whether that may await."""
        self._for_effect: set[ast.AST] = set()
        """The calls that are statements of their own."""
        self.begin()

    def begin(self) -> None:
        self.barriers = Barriers(self.ev, self.recorder, self._partly_unknown)
        self.memory = Memory(self.ev, self.recorder, self.barriers, self._atom_kinds)
        self.pipelines = Pipelines(self.recorder)
        self._kernels: dict[Launcher, Kernel] = {}
        self._architectures: list[str] = []
        self._has_divisors = False
        """The code promises that some runtime size is a multiple of something."""

    def conclude(self) -> Sequence[Fact]:
        program = self.recorder.program
        found: list[Fact] = [
            f for kernel in program.kernels for f in overflow.check(program, kernel)
        ]
        if not self.ev.frame.caller:  # else the run was cut short, and statements are missing
            found += UninitializedReads(program).check()
            for kernel in program.kernels:
                self.memory.views.name_extents(kernel)
                kernel.sizes_are_open &= not self._has_divisors
                with closing(Inputs(program, kernel)) as inputs:
                    found += self._examine(inputs)
        self.memory.views.close()
        return found

    def _examine(self, inputs: Inputs) -> Iterator[Fact]:
        self.ev.logic.renew()
        for check in (*_OF_ANY_CODE, *(_OF_WHOLE_KERNELS if inputs.kernel.is_whole else ())):
            yield from check(inputs)
        named = max(self._architectures, key=architectures.shared_bytes, default=None)
        yield from limits.check(inputs, named or self.ev.dsl.architecture)

    def calling(self, function: Function, call: Call) -> None:
        self.pipelines.calling(function, call)

    def entered(self, frame: Frame, call: Call) -> None:
        function = frame.function
        if function and function.role is Role.KERNEL:
            kernel = self.recorder.begin_kernel()
            own, sized = f"{frame.module.path} {frame.qualified_name}", self.ev.dsl.given_sizes
            kernel.sizes_are_open = self.ev.concrete or own not in sized
            sized.update({own: function} if self.ev.concrete else {})
            for name, value in frame.env.items():
                if tensors.is_tensor(value):
                    self.memory.views.add_root(value)
                    kernel.parameters[value] = None if value in kernel.parameters else name

    def returned(self, function: Function, call: Call, result: Value, was_run: bool) -> None:
        if function.role is Role.KERNEL:
            if was_run and isinstance(result, Staged) and isinstance(result.storage, Launcher):
                self._kernels[result.storage] = self.recorder.kernel
                self.recorder.end_kernel()
            return
        if self.ev.tracing and (not was_run or _awaits_override(function)):
            self._not_run(function, call)
        self.pipelines.returned(function, call, result)

    def _not_run(self, function: Function, call: Call) -> None:
        """A summary answers only a call whose like was seen to take no step of any protocol."""
        self.recorder.skipped([function, *call.values], call.node)
        is_summarised = function.node in self.ev.entered and call.node not in self.ev.give_ups
        if not is_summarised or _awaits_override(function):
            self._unknown([function, *call.values], call.node, is_own=True)
        elif function.node in self._partly_unknown:
            self._unknown((), call.node, self._partly_unknown[function.node])
        else:
            at = self.recorder.place(call.node)
            self.recorder.emit(WarpOperation(at, function.name, has_mask=True))

    def _unknown(
        self,
        values: Sequence[Value],
        node: ast.AST,
        may_await: bool | None = None,
        is_own: bool = False,
    ) -> None:
        """A wait for asynchronous operations gives no value."""
        if self.ev.tracing and not self.pipelines.overriding:
            may_await = node in self._for_effect if may_await is None else may_await
            self.recorder.use(values)
            self.barriers.unknown(node, may_await, is_own)
            self.pipelines.reached(values, node)

    def unknown_called(self, callee: Value, call: Call) -> None:
        if type(callee) is External and callee.name.partition(".")[0] in sys.stdlib_module_names:
            self.pipelines.handled.add(call.node)
            self.recorder.use(call.values)
        else:
            self._unknown(call.values, call.node, is_own=type(callee) is Function)

    def unknown_method_called(self, receiver: Value, name: str, call: Call) -> None:
        if self.ev.tracing and not self.pipelines.method_called(receiver, name, call, None):
            if name not in effects.OF_DATA and not isinstance(
                receiver.type, (Scalar, Shaped, Pointer)
            ):
                self._unknown([receiver, *call.values], call.node)

    def computed(
        self, operator: str, operands: Sequence[Value], result: Staged, node: ast.AST
    ) -> None:
        if isinstance(result.type, Pointer):
            self.memory.moved(operator, operands, result)
        elif "." not in operator:  # else it is a function, which `library_called` is told of
            scalars.computed(self.recorder, operator, operands, result, node)

    def converted(self, given: Value, result: Staged, node: ast.AST) -> None:
        self.recorder.define(result, "cast", [given], node)

    def allocated(self, tensor: Staged, is_shared: bool, node: ast.AST) -> None:
        self.memory.allocate(tensor, Space.SHARED if is_shared else Space.REGISTER, node)

    def subscripted(self, owner: Staged, index: Value, result: Value, node: ast.AST) -> None:
        self.memory.subscripted(owner, index, result, node)

    def stored(self, tensor: Staged, index: Value, value: Value, node: ast.AST) -> None:
        self.memory.stored(tensor, index, value, node)

    def library_called(
        self, name: str, receiver: Value | None, call: Call, result: Value | None
    ) -> None:
        self._note_target(name, call)
        if result:
            scalars.called(self.recorder, name, call, result)
        if isinstance(receiver, Staged) and isinstance(receiver.storage, Launcher):
            if name == "launch" and (kernel := self._kernels.get(receiver.storage)):
                kernel.launches += kernels.launches(self.recorder, call)
        elif receiver:
            if self.pipelines.method_called(receiver, name, call, result):
                return
            self.barriers.method_called(receiver, name, call)
        elif self.pipelines.function_called(name, call, result):
            return
        elif self.barriers.function_called(name, call, result):
            for value in call.values:
                for _, buffer in self.recorder.buffers(value):
                    self.pipelines.barriers_used(buffer, call.node)
            return
        elif any(type(value) in (Function, Partial) for value in call.args):
            self._called_back(call)
        self.memory.called(name, receiver, call, result)

    def _called_back(self, call: Call) -> None:
        """The library may run the project's functions, as `if_generate` does."""
        if any(type(value) is not Function or value.scope.frame for value in call.args):
            self._unknown(call.values, call.node)

    def _note_target(self, name: str, call: Call) -> None:
        if name.endswith(_NAME_ARCHITECTURES):
            texts = [str(value.value) for value in call.values if type(value) is Const]
            self._architectures += filter(None, map(architectures.named_in, texts))
        self._has_divisors |= "divisibility" in call.kwargs or name == "cutlass.cute.assume"

    def attribute(
        self, owner: Value, name: str, result: Value | None, node: ast.AST
    ) -> Value | None:
        """The library has given `result` for an attribute. Returns what to use."""
        return self.pipelines.attribute(owner, name, result, node) if self.ev.tracing else result

    def run_expression(self, ev: CuteInterpreter, node: ast.Expr) -> None:
        expression = node.value
        if type(expression) is ast.Attribute:
            owner = ev.eval(expression.value)
            value = objects.attribute(ev, owner, expression.attr, expression)
            self.barriers.check_called(value, owner, expression)
        else:
            self._for_effect.add(expression)
            self.barriers.check_called(ev.eval(expression), None, expression)

    def traced(self, region: Region, rebindings: list[Rebinding]) -> None:
        self.pipelines.objects.traced(region, rebindings)

    def mutated(self, owner: Mutable, key: object, value: Value | None, node: ast.AST) -> None:
        self.pipelines.mutated(owner, node)

    def escaped(self, value: Staged, node: ast.AST) -> None:
        self.memory.escaped(value, node)
        self.pipelines.escaped(value, node)


def _awaits_override(function: Function) -> bool:
    return function.owner is not None and function.outline.is_abstract
