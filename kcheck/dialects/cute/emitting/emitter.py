"""The listener that hands each event of a trace to the part that emits it, and runs the passes."""

import ast
from collections.abc import Sequence

from kcheck.device.passes import overflow
from kcheck.device.passes.uninitialized import UninitializedReads
from kcheck.device.program import Kernel
from kcheck.device.recorder import Recorder
from kcheck.dialects.cute.emitting import kernels, scalars
from kcheck.dialects.cute.emitting.memory import Memory
from kcheck.dialects.cute.state import CuteInterpreter, Launcher, Role
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Frame, Function
from kcheck.engine.facts import Fact
from kcheck.engine.protocols import Listener
from kcheck.engine.types import Space
from kcheck.engine.values import Staged, Value


class Emitter(Listener):
    def __init__(self, ev: CuteInterpreter) -> None:
        self.ev = ev
        self.recorder = Recorder(ev)
        self._atom_kinds: dict[object, str] = {}
        self.begin()

    def begin(self) -> None:
        self.memory = Memory(self.ev, self.recorder, self._atom_kinds)
        self._kernels: dict[Launcher, Kernel] = {}

    def conclude(self) -> Sequence[Fact]:
        program = self.recorder.program
        found: list[Fact] = [
            f for kernel in program.kernels for f in overflow.check(program, kernel)
        ]
        if not self.ev.frame.caller:  # else the run was cut short, and statements are missing
            found += UninitializedReads(program).check()
        return found

    def entered(self, frame: Frame, call: Call) -> None:
        if frame.function and frame.function.role is Role.KERNEL:
            self.recorder.begin_kernel()

    def returned(self, function: Function, call: Call, result: Value, was_run: bool) -> None:
        if function.role is not Role.KERNEL:
            if not was_run:
                self.recorder.skipped([function, *call.values], call.node)
                self.recorder.use(call.values)
        elif was_run and isinstance(result, Staged) and isinstance(result.storage, Launcher):
            self._kernels[result.storage] = self.recorder.kernel
            self.recorder.end_kernel()

    def computed(
        self, operator: str, operands: Sequence[Value], result: Staged, node: ast.AST
    ) -> None:
        if "." not in operator:  # else it is a function, which `library_called` is told of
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
        if isinstance(receiver, Staged) and isinstance(receiver.storage, Launcher):
            if name == "launch" and (kernel := self._kernels.get(receiver.storage)):
                kernel.launches += kernels.launches(self.recorder, call)
        if result:
            scalars.called(self.recorder, name, call, result)
        self.memory.called(name, receiver, call, result)

    def escaped(self, value: Staged, node: ast.AST) -> None:
        self.memory.escaped(value, node)
