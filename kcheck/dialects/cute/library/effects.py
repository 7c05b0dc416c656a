"""Reads and writes of register and shared tensors. An operation that is not listed may write."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kcheck.device.buffers import Buffer, Buffers
from kcheck.dialects.cute import numeric, tensors
from kcheck.dialects.cute.library.accumulators import ATOM_METHODS, Accumulators
from kcheck.dialects.cute.regions.uncarried import CuteRegion
from kcheck.dialects.cute.state import CuteInterpreter, Role
from kcheck.dialects.cute.tensors import POINTER
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Function, Instance
from kcheck.engine.facts import Fact
from kcheck.engine.protocols import Listener
from kcheck.engine.python import containers
from kcheck.engine.regions import Region
from kcheck.engine.values import UNKNOWN, UNTYPED, NoneValue, Seq, Staged, Type, Value


class _Effect(NamedTuple):
    parameters: str
    """In order."""
    reads: str = ""
    writes: str = ""
    accumulates: str = ""


_COPY = _Effect("atom src dst", "src pred", "dst")
_GEMM = _Effect("atom d a b c", "a b", "d")
_FUNCTIONS = {
    f"cutlass.cute.{name}": effect
    for name, effect in {
        "copy": _COPY,
        "copy_atom_call": _COPY,
        "autovec_copy": _Effect("src dst", "src", "dst"),
        "basic_copy": _Effect("src dst", "src", "dst"),
        "basic_copy_if": _Effect("pred src dst", "pred src", "dst"),
        "gemm": _GEMM,
        "mma_atom_call": _GEMM,
        "arch.load": _Effect("ptr", "ptr"),
        "arch.store": _Effect("ptr val", writes="ptr"),
        **{
            f"arch.atomic_{operation}": _Effect("ptr val", writes="ptr", accumulates="ptr")
            for operation in ("add", "and", "or", "xor", "max", "min")
        },
    }.items()
}
_METHODS = {
    "load": _Effect("self mask", "self"),
    "store": _Effect("self data", writes="self"),
    "fill": _Effect("self value", writes="self"),
}
# These look at a tensor's layout or type at most.
_INSPECTING = (
    "cosize depth full_like is_static make_fragment_like make_layout_like make_rmem_tensor_like "
    "ones_like print_tensor printf rank shape size size_in_bytes zeros_like"
)
_INSPECTIONS = {"cutlass.const_expr", *(f"cutlass.cute.{name}" for name in _INSPECTING.split())}
_DESCRIBING = (
    "alignment dtype element_type iterator layout leading_dim max_alignment memspace shape stride "
    "type value_type"
)
_METADATA = set(_DESCRIBING.split())


class _StructField(Type):
    """A field of a struct in shared memory."""


_FIELD = _StructField()


class _Struct:
    """The storage of a struct in shared memory: a buffer for each field."""

    settled = False

    def __init__(self, whole: Buffer, cls: Class) -> None:
        self.whole = whole
        self.names = cls.fields
        self.fields: dict[str, Buffer] = {}


class Effects(Listener):
    """Tells the buffers of every operation on a tensor."""

    def __init__(self, ev: CuteInterpreter) -> None:
        self.ev = ev
        self._atom_kinds: dict[object, str] = {}
        self.begin()

    def begin(self) -> None:
        self.buffers = Buffers(self.ev, _is_carried)
        self._accumulators = Accumulators(self.ev, self.buffers, self._atom_kinds)

    def conclude(self) -> Sequence[Fact]:
        return self.buffers.conclude()

    def returned(self, function: Function, call: Call, result: Value, was_run: bool) -> None:
        if not was_run and function.role is not Role.KERNEL:
            self.buffers.skipped([function, *call.values], call.node)

    def computed(
        self, operator: str, operands: Sequence[Value], result: Staged, node: ast.AST
    ) -> None:
        if operator == "cast":
            self.buffers.computed(operator, operands, result, node)

    def converted(self, given: Value, result: Staged, node: ast.AST) -> None:
        self.buffers.computed("cast", [given], result, node)

    def allocated(self, tensor: Staged, is_shared: bool, node: ast.AST) -> None:
        if self.ev.tracing:
            tensor.storage = self.buffers.allocate(node, is_shared)

    def loaded(self, tensor: Staged, index: Value, node: ast.AST) -> None:
        if tensor.storage and not tensor.storage.settled:
            self.buffers.read(tensor, node, type(getattr(node, "ctx", None)) is ast.Store)

    def stored(self, tensor: Staged, index: Value, value: Value, node: ast.AST) -> None:
        self.buffers.write(tensor, node)

    def library_called(
        self, name: str, receiver: Value | None, call: Call, result: Value | None
    ) -> None:
        if name in _INSPECTIONS:
            return
        if "mma" in name or "Mma" in name or name in ATOM_METHODS:
            self._accumulators.note(name, receiver, call, result)
        if receiver is None:
            effect = _FUNCTIONS.get(name)
        else:
            effect = _METHODS.get(name) if tensors.is_tensor(receiver) else None
            call = call.with_first([receiver])
        if effect and not call.open:
            self._apply(effect, call)
        elif receiver and isinstance(result, Staged) and self._makes(name, receiver, call, result):
            return
        elif name == "cutlass.cute.arch.alloc_smem" and isinstance(result, Staged):
            self.allocated(result, True, call.node)
        else:
            for value in call.values:
                if getattr(value, "storage", None) or type(value) is Seq or value.lazy:
                    self._lose(value, result, call.node)

    def escaped(self, tensor: Staged, node: ast.AST) -> None:
        storage = tensor.storage
        if type(storage) is _Struct:
            storage.settled = storage.whole.settled = True
            for buffer in storage.fields.values():
                self.buffers.release(buffer, node)
        elif type(storage) is Buffer and not storage.settled:
            self.buffers.release(storage, node)

    def attribute(self, owner: Staged, name: str, node: ast.AST) -> Value | None:
        """An attribute of something with storage: a struct's field, or a way to its address."""
        struct = owner.storage
        if type(struct) is Buffer and name not in _METADATA:
            self.escaped(owner, node)
        if type(struct) is not _Struct or name not in struct.names:
            return None
        made = Staged(UNTYPED, UNKNOWN, None, owner.sources, owner.created_at)
        if not struct.settled:
            made.type = _FIELD
            if name not in struct.fields:
                struct.fields[name] = self.buffers.allocate(node, True)
                struct.fields[name].allocation = struct.whole.allocation
            made.storage = struct.fields[name]
            made.storage.name = name
        return made

    def method(self, receiver: Staged, name: str, call: Call) -> Value | None:
        """What a struct's field, or one thread's share of an MMA, gives: they have no type."""
        if receiver.type is _FIELD and name in ("get_tensor", "data_ptr"):
            kind = POINTER if name == "data_ptr" else tensors.TENSOR
            made = tensors.tensor(self.ev, call.node, call.values, kind)
            made.storage = receiver.storage
            return made
        if name.startswith("make_fragment_") and self._accumulators.kind(receiver):
            made = tensors.tensor(self.ev, call.node, call.values)
            self.library_called(name, receiver, call, made)
            return made
        return None

    def _makes(self, name: str, receiver: Value, call: Call, result: Staged) -> bool:
        """Give storage to what a method allocates, or views. Returns whether it does either."""
        first = call.get(1) or call.kwargs.get("size_or_type")
        if (
            name == "allocate"
            and type(first) is Class
            and "cutlass.cute.struct" in first.decorators
        ):
            result.type, result.stage, result.origin = UNTYPED, UNKNOWN, None
            result.storage = _Struct(self.buffers.allocate(call.node, True), first)
            return True
        if not name.startswith("make_fragment_"):
            return False
        if self._accumulators.is_in_registers(receiver, name[-1]):
            self.allocated(result, False, call.node)
            return True
        storage = getattr(first, "storage", None)
        if type(storage) is Buffer and storage.shared and self._accumulators.kind(receiver):
            result.storage = storage
            return True
        return False

    def _apply(self, effect: _Effect, call: Call) -> None:
        buffers, node = self.buffers, call.node
        given = dict(zip(effect.parameters.split(), call.args, strict=False)) | call.kwargs
        masked = any(type(given[n]) is not NoneValue for n in ("pred", "mask") if n in given)
        if masked:
            buffers.masked()
        if not masked and all(isinstance(given.get(name), Staged) for name in ("src", "dst")):
            buffers.copy(given.pop("src"), given.pop("dst"), node)
        for name in effect.reads.split():
            for value in _operands(given.pop(name, None)):
                buffers.read(value, node)
        if effect.accumulates in given:
            buffers.read(given[effect.accumulates], node, True)
        if effect is _GEMM and "atom" in given and "c" in given:
            self._accumulators.accumulate(given["atom"], given.pop("c"), node)
        if masked:
            buffers.masked()
        for value in _operands(given.pop(effect.writes, None)):
            buffers.write(value, node)
        for value in given.values():
            self._lose(value, None, node)

    def _lose(self, value: Value, result: Value | None, node: ast.AST) -> None:
        """Let go of the buffers in an argument, but for one that the result is a view of."""
        if type(value) is Seq or value.lazy:
            parts = value.items if type(value) is Seq else [arm for _, arm in self.ev.arms(value)]
            for part in parts:
                if not part.lazy or type(value) is Seq:
                    self._lose(part, result, node)
        elif storage := getattr(value, "storage", None):
            views = [arm for _, arm in self.ev.arms(result)] if result else []
            if not any(getattr(view, "storage", None) is storage for view in views):
                containers.lose_track(self.ev, value, node)


def _operands(value: Value | None) -> list[Value]:
    return value.items if type(value) is Seq else [value] if value else []


def _is_carried(value: Staged, loop: Region) -> bool:
    if not numeric.is_scalar(value.type.name) and value.type.name is not None:
        return True
    entering = loop.entering.values() if isinstance(loop, CuteRegion) else ()
    return any(part is value for held in entering for part in _parts(held, 4))


def _parts(value: Value, depth: int) -> Iterator[Value]:
    yield value
    inner: list[Value] = []
    if type(value) is Seq:
        inner = value.items
    elif type(value) is Instance:
        inner = list(value.fields.values())
    elif value.lazy:
        inner = [arm for _, arm in getattr(value, "arms", ())]
    for part in inner if depth else ():
        yield from _parts(part, depth - 1)
