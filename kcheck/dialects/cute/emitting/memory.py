"""Emits the allocations of register and shared tensors, and the reads and writes of any."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kcheck.device.effects import Effect
from kcheck.device.integers.formulas import LOAD
from kcheck.device.program import Buffer
from kcheck.device.recorder import Recorder
from kcheck.device.synchronisation import Queue
from kcheck.dialects.cute import tensors
from kcheck.dialects.cute.emitting import effects, sizes
from kcheck.dialects.cute.emitting.accumulators import ATOM_METHODS, Accumulators
from kcheck.dialects.cute.emitting.barriers import Barriers
from kcheck.dialects.cute.emitting.transfers import BARRIER_KEYWORDS, Transfers, is_asynchronous
from kcheck.dialects.cute.emitting.views import Views
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.dialects.cute.tensors import StructField
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class
from kcheck.engine.python import containers
from kcheck.engine.types import Pointer, Scalar, Space
from kcheck.engine.values import UNKNOWN, UNTYPED, Seq, Staged, Storage, Value
from kcheck.logic.atoms import UNTRACKED_INPUT


class _Struct(Storage):
    """The storage of a struct in shared memory: a buffer for each field."""

    def __init__(self, fields: dict[str, Buffer], types: dict[str, StructField]) -> None:
        self.fields = fields
        self.types = types


class Memory:
    def __init__(
        self, ev: CuteInterpreter, recorder: Recorder, barriers: Barriers, atoms: dict[object, str]
    ) -> None:
        self.ev = ev
        self.recorder = recorder
        self.accumulators = Accumulators(ev, recorder, atoms)
        self.views = Views(ev, recorder.scalars)
        self._barriers = barriers
        self._transfers = Transfers(ev, recorder, self.views, barriers)

    def allocate(self, tensor: Staged, space: Space, node: ast.AST) -> None:
        if self.ev.tracing:
            tensor.storage = buffer = self.recorder.allocate(node, space)
            buffer.size = sizes.of_tensor(self.ev, tensor) if buffer.is_shared else ()
            self._start(tensor)

    def _start(self, view: Staged) -> None:
        """A tensor or a pointer begins where its buffer does."""
        if isinstance(view.type, Pointer):
            self._barriers.offsets[view] = self.ev.symbols.const(0)
        else:
            self.views.add_root(view)

    def moved(self, operator: str, operands: Sequence[Value], result: Staged) -> None:
        """A pointer was computed."""
        if operator in ("Add", "Sub") and (start := self._barriers.offsets.get(operands[0])):
            self._barriers.offsets[result] = self.recorder.scalars.define(
                operator, start, operands[1]
            )

    def subscripted(self, owner: Staged, index: Value, result: Value, node: ast.AST) -> None:
        if isinstance(result.type, Scalar):
            adds = isinstance(node, ast.Subscript) and type(node.ctx) is ast.Store
            self.recorder.read(owner, node, self.views.element(owner, index), adds, result=result)
            self.recorder.define(result, LOAD, (owner, index), node)
        else:
            self.views.sliced(owner, index, result)
            self._transfers.sliced(owner, index, result)

    def stored(self, tensor: Staged, index: Value, value: Value, node: ast.AST) -> None:
        if not tensor.storage and tensor.sources & UNTRACKED_INPUT:
            self.recorder.discard(node)  # code that was not followed may have made it in registers
        self.recorder.write(tensor, node, self.views.element(tensor, index), value)

    def called(self, name: str, receiver: Value | None, call: Call, result: Value | None) -> None:
        if result:
            self.views.called(name, receiver, call, result)
            self._measure(name, call, result)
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
            if isinstance(result.storage, Buffer):
                element, count = call.get(0, "element_type"), call.get(1, "size_in_elems")
                result.storage.size = sizes.of_array(self.ev, element, count)
        else:
            for value in call.values:
                self._lose(value, result, call.node)

    def _measure(self, name: str, call: Call, result: Value) -> None:
        if name == "allocate_array" and isinstance(result, Staged):
            if isinstance(result.storage, Buffer):
                element, count = call.get(0, "element_type"), call.get(1, "num_elems")
                result.storage.size = sizes.of_array(self.ev, element, count)
        elif name == "cutlass.cute.nvgpu.cpasync.tma_partition":
            self._transfers.partitioned(call, result)
        elif name in ("get_tensor", "data_ptr") and isinstance(result, Staged) and result.storage:
            self._start(result)

    def escaped(self, tensor: Staged, node: ast.AST) -> None:
        storage = tensor.storage
        if type(storage) is _Struct:
            storage.is_settled = True
            for buffer in storage.fields.values():
                self.recorder.release(buffer, node)
        elif type(storage) is Buffer:
            self.recorder.release(storage, node)

    def attribute(self, owner: Staged, name: str, node: ast.AST) -> Value | None:
        """An attribute of something with storage: a struct's field, or a way to its address."""
        struct = owner.storage
        if type(struct) is Buffer and name not in effects.METADATA:
            self.escaped(owner, node)
        if type(struct) is not _Struct or name not in struct.fields:
            return None
        made = Staged(struct.types[name], UNKNOWN, None, owner.sources, owner.created_at)
        if not struct.is_settled:
            made.storage = struct.fields[name]
        return made

    def method(self, receiver: Staged, name: str, call: Call) -> Value | None:
        """The address of a struct's field."""
        if isinstance(receiver.type, StructField) and receiver.storage and name == "data_ptr":
            made = tensors.fresh(self.ev, receiver.type.start, call.node, call.values)
            made.storage = receiver.storage
            self._start(made)
            return made
        return None

    def _makes(self, name: str, receiver: Value, call: Call, result: Staged) -> bool:
        """Give storage to what a method allocates, or views. Returns whether it does either."""
        first = call.get(1) or call.kwargs.get("size_or_type")
        if name == "allocate" and type(first) is Class and sizes.is_struct(first):
            result.type, result.stage, result.origin = UNTYPED, UNKNOWN, None
            result.storage = self._allocate_struct(first, call.node)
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

    def _allocate_struct(self, cls: Class, node: ast.AST) -> _Struct:
        fields, held = {}, {}
        for name, field in cls.fields.items():
            buffer = fields[name] = self.recorder.allocate(node, Space.SHARED)
            element, count = sizes.array_in(self.ev, field)
            buffer.name, buffer.size = name, sizes.of_array(self.ev, element, count)
            held[name] = StructField(element=tensors.as_element(element))
        return _Struct(fields, held)

    def _apply(self, effect: Effect, call: Call) -> None:
        recorder, node = self.recorder, call.node
        given = effect.named(call)
        addend = given.pop("c", None) if effect is effects.GEMM and "atom" in given else None
        is_copy = effect.writes == ("dst",)
        operands = effect.operands({k: v for k, v in given.items() if k not in BARRIER_KEYWORDS})
        # A false predicate keeps an asynchronous copy from reading, but it still writes zeros.
        writes_all = not operands.is_masked or is_asynchronous(given.get("atom"))
        if operands.is_masked:
            recorder.discard(node)
        for value in _each(operands.reads):
            reads = recorder.read(
                value, node, None if operands.is_masked else self.views.share(value)
            )
            if value is given.get("src") and "dst" in given:
                recorder.copied(reads, given["dst"])
        if operands.accumulator:
            recorder.read(operands.accumulator, node, accumulates=True)
        if addend:
            self.accumulators.accumulate(given["atom"], addend, node)
        if operands.is_masked:
            recorder.discard(node)
        for value in _each(operands.writes):
            recorder.write(value, node, self.views.share(value) if writes_all else None)
        if is_copy:
            self._transfers.copied(given, node)
        elif addend and "d" in given and (kind := self.accumulators.kind(given["atom"])) != "warp":
            self._transfers.issue(Queue.PRODUCT, given["d"], node, is_sure=kind == "warpgroup")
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
