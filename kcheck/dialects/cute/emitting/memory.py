"""Emits the allocations of register and shared tensors, and the reads and writes of any."""

from __future__ import annotations

import ast

from kcheck.device.effects import Effect
from kcheck.device.integers.formulas import LOAD
from kcheck.device.program import Buffer
from kcheck.device.recorder import Recorder
from kcheck.dialects.cute import tensors
from kcheck.dialects.cute.emitting import effects
from kcheck.dialects.cute.emitting.accumulators import ATOM_METHODS, Accumulators
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.dialects.cute.tensors import POINTER
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class
from kcheck.engine.python import containers
from kcheck.engine.types import Scalar, Space
from kcheck.engine.values import UNKNOWN, UNTYPED, Seq, Staged, Storage, Type, Value


class _StructField(Type):
    """A field of a struct in shared memory."""


_FIELD = _StructField()


class _Struct(Storage):
    """The storage of a struct in shared memory: a buffer for each field."""

    def __init__(self, whole: Buffer, cls: Class) -> None:
        self.whole = whole
        self.cls = cls
        self.fields: dict[str, Buffer] = {}


class Memory:
    def __init__(self, ev: CuteInterpreter, recorder: Recorder, atoms: dict[object, str]) -> None:
        self.ev = ev
        self.recorder = recorder
        self.accumulators = Accumulators(ev, recorder, atoms)

    def allocate(self, tensor: Staged, space: Space, node: ast.AST) -> None:
        if self.ev.tracing:
            tensor.storage = self.recorder.allocate(node, space)

    def subscripted(self, owner: Staged, index: Value, result: Value, node: ast.AST) -> None:
        if isinstance(result.type, Scalar):
            adds = isinstance(node, ast.Subscript) and type(node.ctx) is ast.Store
            self.recorder.read(owner, node, None, adds, result=result)
            self.recorder.define(result, LOAD, (owner, index), node)

    def stored(self, tensor: Staged, index: Value, value: Value, node: ast.AST) -> None:
        self.recorder.write(tensor, node, None, value)

    def called(self, name: str, receiver: Value | None, call: Call, result: Value | None) -> None:
        if name in effects.INSPECTIONS:
            return
        if "mma" in name or "Mma" in name or name in ATOM_METHODS:
            self.accumulators.note(name, receiver, call, result)
        if receiver is None:
            effect = effects.FUNCTIONS.get(name)
        else:
            effect = effects.METHODS.get(name) if tensors.is_tensor(receiver) else None
            call = call.with_first([receiver])
        if effect and not call.open:
            self._apply(effect, call)
        elif receiver and isinstance(result, Staged) and self._makes(name, receiver, call, result):
            return
        elif name == "cutlass.cute.arch.alloc_smem" and isinstance(result, Staged):
            self.allocate(result, Space.SHARED, call.node)
        else:
            for value in call.values:
                self._lose(value, result, call.node)

    def escaped(self, tensor: Staged, node: ast.AST) -> None:
        storage = tensor.storage
        if type(storage) is _Struct:
            storage.is_settled = storage.whole.is_settled = True
            for buffer in storage.fields.values():
                self.recorder.release(buffer, node)
        elif type(storage) is Buffer:
            self.recorder.release(storage, node)

    def attribute(self, owner: Staged, name: str, node: ast.AST) -> Value | None:
        """An attribute of something with storage: a struct's field, or a way to its address."""
        struct = owner.storage
        if type(struct) is Buffer and name not in effects.METADATA:
            self.escaped(owner, node)
        if type(struct) is not _Struct or name not in struct.cls.fields:
            return None
        made = Staged(UNTYPED, UNKNOWN, None, owner.sources, owner.created_at)
        if not struct.is_settled:
            if name not in struct.fields:
                struct.fields[name] = self.recorder.allocate(node, Space.SHARED, struct.whole.at)
                struct.fields[name].name = name
            made.type, made.storage = _FIELD, struct.fields[name]
        return made

    def method(self, receiver: Staged, name: str, call: Call) -> Value | None:
        """The address of a struct's field, which has no type."""
        if receiver.type is _FIELD and name == "data_ptr":
            made = tensors.fresh(self.ev, tensors.of_class(POINTER), call.node, call.values)
            made.storage = receiver.storage
            return made
        return None

    def _makes(self, name: str, receiver: Value, call: Call, result: Staged) -> bool:
        """Give storage to what a method allocates, or views. Returns whether it does either."""
        first = call.get(1) or call.kwargs.get("size_or_type")
        if name == "allocate" and type(first) is Class:
            if "cutlass.cute.struct" in first.decorators:
                result.type, result.stage, result.origin = UNTYPED, UNKNOWN, None
                result.storage = _Struct(self.recorder.allocate(call.node, Space.SHARED), first)
                return True
        if not name.startswith("make_fragment_"):
            return False
        if self.accumulators.is_in_registers(receiver, name[-1]):
            self.allocate(result, Space.REGISTER, call.node)
            return True
        storage = first.storage if isinstance(first, Staged) else None
        if type(storage) is Buffer and storage.is_shared and self.accumulators.kind(receiver):
            result.storage = storage
            return True
        return False

    def _apply(self, effect: Effect, call: Call) -> None:
        recorder, node = self.recorder, call.node
        given = effect.named(call)
        addend = given.pop("c", None) if effect is effects.GEMM and "atom" in given else None
        operands = effect.operands(given)
        if operands.is_masked:
            recorder.discard(node)
        for value in _each(operands.reads):
            reads = recorder.read(value, node)
            if value is given.get("src") and "dst" in given:
                recorder.copied(reads, given["dst"])
        if operands.accumulator:
            recorder.read(operands.accumulator, node, accumulates=True)
        if addend:
            self.accumulators.accumulate(given["atom"], addend, node)
        if operands.is_masked:
            recorder.discard(node)
        for value in _each(operands.writes):
            recorder.write(value, node)
        for value in operands.others:
            self._lose(value, None, node)

    def _lose(self, value: Value, result: Value | None, node: ast.AST) -> None:
        """Let go of the buffers in an argument, but for one that the result is a view of."""
        if type(value) is Seq or value.lazy:
            parts = value.items if type(value) is Seq else [arm for _, arm in self.ev.arms(value)]
            for part in parts:
                if not part.lazy or type(value) is Seq:
                    self._lose(part, result, node)
        elif isinstance(value, Staged) and value.storage:
            views = [arm for _, arm in self.ev.arms(result)] if result else []
            if not any(isinstance(v, Staged) and v.storage is value.storage for v in views):
                containers.lose_track(self.ev, value, node)


def _each(operands: list[Value]) -> list[Value]:
    """An operand may be a list of tensors."""
    return [part for value in operands for part in (value.items if type(value) is Seq else [value])]
