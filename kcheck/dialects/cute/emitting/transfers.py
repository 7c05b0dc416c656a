"""Emits what copies and matrix products do besides reading and writing: they may finish later."""

import ast
import re
from collections.abc import Mapping, Sequence
from functools import partial, reduce

from kcheck.device.recorder import Recorder
from kcheck.device.synchronisation import Issue, Queue, Signal, WarpOperation
from kcheck.dialects.cute.emitting import sizes
from kcheck.dialects.cute.emitting.barriers import Barriers
from kcheck.dialects.cute.emitting.views import Views
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine import layouts, types
from kcheck.engine.arguments import Call
from kcheck.engine.types import Atom
from kcheck.engine.values import NoneValue, Seq, Value

BARRIER_KEYWORDS = ("tma_bar_ptr", "mbar_ptr")
_ASYNCHRONOUS = "cutlass.cute.nvgpu.cpasync.CopyG2SOp"
_ELECTS = re.compile(r"\.Copy(BulkTensor\w*G2S|ReduceBulkTensor)")
"""These elect a thread of the warp. A plain TMA store does not, so one thread may issue it."""
_TO_TENSOR_MEMORY = re.compile(r"\.tcgen05\.St\d")


def _instruction(atom: Value) -> str:
    return (atom.type.instruction if isinstance(atom.type, Atom) else None) or ""


def is_asynchronous(atom: Value | None) -> bool:
    return bool(atom and _instruction(atom) == _ASYNCHRONOUS)


class Transfers:
    def __init__(
        self, ev: CuteInterpreter, recorder: Recorder, views: Views, barriers: Barriers
    ) -> None:
        self.ev = ev
        self.recorder = recorder
        self._views = views
        self._barriers = barriers
        self._boxes: dict[Value, Sequence[Value]] = {}
        """For a view that is partitioned for TMA, the bits of its first mode."""

    def partitioned(self, call: Call, result: Value) -> None:
        """By `tma_partition`."""
        shared = call.get(3, "smem_tensor")
        if shared and type(result) is Seq:
            box = layouts.top_modes(types.layout_of(shared.type)).items[0]
            self._boxes[result.items[0]] = sizes.of_tensor(self.ev, shared, box)

    def sliced(self, view: Value, subscript: Value, result: Value) -> None:
        if view in self._boxes and type(subscript) is Seq and type(subscript.items[0]) is NoneValue:
            self._boxes[result] = self._boxes[view]

    def copied(self, given: Mapping[str, Value], node: ast.AST) -> None:
        atom, target = given.get("atom"), given.get("dst")
        for cond, arm in self.ev.arms(atom) if atom and target else ():
            instruction = _instruction(arm)
            with self.ev.under(cond):
                if instruction == _ASYNCHRONOUS and target:
                    self.issue(Queue.COPY, target, node)
                elif _TO_TENSOR_MEMORY.search(instruction):
                    self.recorder.emit(Issue(self.recorder.place(node), Queue.TENSOR_STORE, None))
                elif _ELECTS.search(instruction) or "tma_bar_ptr" in given:
                    self.recorder.emit(WarpOperation(self.recorder.place(node), "copy"))
        for keyword in BARRIER_KEYWORDS:
            if (barrier := given.get(keyword)) and target:
                is_multicast = type(given.get("mcast_mask")) not in (type(None), NoneValue)
                amount = None if is_multicast else self._bytes(target)
                self._barriers.signal(Signal.DELIVER, barrier, amount, node)

    def issue(self, queue: Queue, target: Value, node: ast.AST, is_sure: bool = True) -> None:
        for cond, buffer in self.recorder.buffers(target):
            is_whole = target in self._views.whole
            self.recorder.emit(
                Issue(self.recorder.place(node, cond), queue, buffer, is_whole, is_sure)
            )

    def _bytes(self, target: Value) -> Value | None:
        modes, box = layouts.top_modes(types.layout_of(target.type)), self._boxes.get(target)
        rest = layouts.size(layouts.Modes(modes.items[1:], modes.open))
        if not box or rest is None:
            return None
        define, const = self.recorder.scalars.define, self.ev.symbols.const
        return define("FloorDiv", reduce(partial(define, "Mult"), [*box, const(rest)]), const(8))
