"""Emits barriers, the operations of whole warps, and the waits for asynchronous operations."""

import ast
import re
from dataclasses import dataclass
from functools import cache

from kcheck.device.facts import DeviceFact
from kcheck.device.paths import Place
from kcheck.device.program import Buffer
from kcheck.device.recorder import Recorder
from kcheck.device.synchronisation import (
    Await,
    Barrier,
    Commit,
    Mbarrier,
    Queue,
    SetRegisters,
    Signal,
    Synchronisation,
    Unknown,
    WarpOperation,
)
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Member
from kcheck.engine.values import Const, External, NoneValue, Staged, Storage, Sym, Value

_ARCH, _PIPELINE, _WARPGROUP = (
    "cutlass.cute.arch.",
    "cutlass.pipeline.",
    "cutlass.cute.nvgpu.warpgroup.",
)
_NAMED_BARRIER = f"{_PIPELINE}NamedBarrier"
# Each with whether it waits, and the parameter that has its count.
_BARRIERS = {
    f"{_ARCH}sync_threads": (True, ""),
    f"{_ARCH}barrier": (True, "number_of_threads"),
    f"{_ARCH}barrier_arrive": (False, "number_of_threads"),
    f"{_PIPELINE}sync": (True, ""),
    f"{_PIPELINE}arrive_and_wait": (True, "num_threads"),
    f"{_PIPELINE}wait_unaligned": (True, "num_threads"),
    f"{_PIPELINE}arrive": (False, "num_threads"),
    f"{_PIPELINE}arrive_unaligned": (False, "num_threads"),
}
_BARRIER_METHODS = {
    **dict.fromkeys(("arrive_and_wait", "sync", "wait", "wait_unaligned"), True),
    **dict.fromkeys(("arrive", "arrive_unaligned"), False),
}
_AWAIT_COPIES = ("cp_async_mbarrier_arrive_noinc", "tcgen05.commit")
_SHUFFLES = ("sync", "sync_up", "sync_down", "sync_bfly", "sync_op")
# Each with the position of its mask of lanes, if it has one.
_WARP_OPERATIONS = {
    f"{_ARCH}{name}": position
    for position, names in {
        None: ("warp_idx", "make_warp_uniform", "elect_one"),
        0: ("sync_warp", "match_sync"),
        1: tuple(f"vote_{kind}_sync" for kind in ("all", "any", "ballot", "uni")),
        2: (*(f"shuffle_{kind}" for kind in _SHUFFLES), "warp_redux_sync"),
        9: ("warp_reduction", "warp_reduction_max", "warp_reduction_sum"),
    }.items()
    for name in names
}
_ALL_LANES = (-1, 2**32 - 1)
_COMMITS = {f"{_ARCH}cp_async_commit_group": Queue.COPY, f"{_WARPGROUP}commit_group": Queue.PRODUCT}
_WAITS = {f"{_ARCH}cp_async_wait_group": Queue.COPY, f"{_WARPGROUP}wait_group": Queue.PRODUCT}
_FENCES = {f"{_ARCH}fence_view_async_tmem_{kind}": Queue.TENSOR_STORE for kind in ("store", "op")}
_REGISTERS = re.compile(r"setmax|warpgroup_reg_")
_MBARRIER = f"{_ARCH}mbarrier_"
_OF_NO_THREAD = {
    f"{_MBARRIER}init_fence",
    f"{_ARCH}cp_async_bulk_commit_group",
    f"{_ARCH}cp_async_bulk_wait_group",
}
"""They order nothing between threads, whatever their names suggest."""
_OF_WHOLE_BLOCK = re.compile(r"\.(cluster_(arrive|wait)\w*|pipeline_init_\w+|agent_sync)$")
_MAY_ORDER = re.compile(r"(?<!mem)bar(?!ycent)|wait|arrive|commit")
_MAY_AWAIT = re.compile(r"wait|commit|cp.async")
_MAY_ORDER_A_WARP = re.compile(r"sync")
_ASSEMBLY = re.compile(r"inline_(asm|ptx)")
_UNCALLED = {*_BARRIERS, *_COMMITS, *_WAITS, *_FENCES, f"{_ARCH}sync_warp", f"{_WARPGROUP}fence"}
_UNCALLED_IN_ARCH = re.compile(
    rf"{re.escape(_ARCH)}(mbarrier_|fence_|cluster_(arrive|wait)|cp_async)"
)


@dataclass(frozen=True, eq=False)
class UncalledBarrier(DeviceFact):
    """`node` is a statement's whole expression."""

    traced_only = True
    takes_arguments: bool


class _NamedBarrier(Storage):
    is_settled = True

    def __init__(self, number: Value, count: Value, at: Place) -> None:
        self.number = number
        self.count = count
        self.at = at


class Barriers:
    def __init__(
        self, ev: CuteInterpreter, recorder: Recorder, partly_unknown: dict[ast.AST, bool]
    ) -> None:
        self._partly_unknown = partly_unknown
        self.recorder = recorder
        self.ev = ev
        self.offsets: dict[Value, Value] = {}
        """How many elements each pointer is from the start of its buffer."""

    def function_called(self, name: str, call: Call, result: Value | None) -> bool:
        """Returns whether that is all that it does to its arguments."""
        emit, first = self.recorder.emit, call.values[0] if call.values else None
        if name == _NAMED_BARRIER:
            number, count = call.get(0, "barrier_id"), call.get(1, "num_threads")
            if isinstance(result, Staged) and number and count:
                at = self.recorder.place(call.node)._replace(node=call.node_of(count))
                result.storage = _NamedBarrier(_plain(number), count, at)
        elif name in _BARRIERS and not call.open:
            waits, parameter = _BARRIERS[name]
            number, count = _given(call, 0, "barrier_id"), _given(call, 1, parameter)
            is_default = type(number) is Const and not number.value and not count
            number = _plain(number) if number and not is_default else None
            emit(Barrier(self.recorder.place(call.node), _short(name), number, count, waits))
        elif name in _WARP_OPERATIONS:
            position = _WARP_OPERATIONS[name]
            mask = None if position is None else call.get(position, "mask")
            mask = mask or (call.kwargs.get("mask_and_clamp") if "redux" in name else None)
            has_mask = bool(mask) and not (type(mask) is Const and mask.value in _ALL_LANES)
            at, group = self.recorder.place(call.node), call.kwargs.get("threads_in_group")
            emit(WarpOperation(at, _short(name), has_mask or call.open, group))
        elif name in _COMMITS:
            emit(Commit(self.recorder.place(call.node), _COMMITS[name]))
        elif name in _WAITS and first:
            emit(Await(self.recorder.place(call.node), _WAITS[name], first))
        elif name in _FENCES:
            emit(Await(self.recorder.place(call.node), _FENCES[name], None))
        elif name.startswith(_MBARRIER) and name not in _OF_NO_THREAD and not call.open:
            return self._mbarrier(name.removeprefix(_MBARRIER), call)
        elif name not in _OF_NO_THREAD and _may_synchronise(name):
            self._other(name, call)
        return False

    def _other(self, name: str, call: Call) -> None:
        """The library's names, and the text of assembly, tell what may synchronise."""
        text, at = _short(name), call.node
        if _ASSEMBLY.search(name):
            texts = [v.value for v in call.values if type(v) is Const and type(v.value) is str]
            texts += [part for v in call.values for part in _literal_parts(v)]
            text = " ".join(texts) if any(";" in text for text in texts) else "wait"
        elif text[:1].isupper():
            return
        if _REGISTERS.search(text):
            is_direct = name.startswith(_ARCH) and call.values
            count = call.values[0] if is_direct else self.ev.symbols.unknown(at)
            self.recorder.emit(SetRegisters(self.recorder.place(at), count))
        elif _OF_WHOLE_BLOCK.search(name):
            self.recorder.emit(Synchronisation(self.recorder.place(at)))
        elif name.endswith(_AWAIT_COPIES):
            self.recorder.emit(Await(self.recorder.place(at), Queue.COPY, None))
            self.recorder.emit(Synchronisation(self.recorder.place(at)))
        elif _MAY_ORDER.search(text):
            self.unknown(at, bool(_MAY_AWAIT.search(text)))
        elif _MAY_ORDER_A_WARP.search(text.replace("async", "")):
            self.recorder.emit(WarpOperation(self.recorder.place(at), text, has_mask=True))

    def unknown(self, node: ast.AST, may_await: bool, is_own: bool = False) -> None:
        """Something may synchronise. So may each later call that a summary answers in its place."""
        for function in filter(None, (frame.function for frame in self.ev.frame.outwards())):
            known = self._partly_unknown.get(function.node, False)
            self._partly_unknown[function.node] = known or may_await
        self.recorder.emit(Unknown(self.recorder.place(node), may_await, is_own))

    def method_called(self, receiver: Value, name: str, call: Call) -> None:
        named = receiver.storage if isinstance(receiver, Staged) else None
        if isinstance(named, _NamedBarrier) and name in _BARRIER_METHODS:
            at, waits = self.recorder.place(call.node), _BARRIER_METHODS[name]
            self.recorder.emit(Barrier(at, name, named.number, named.count, waits, named.at))
        elif _MAY_ORDER.search(name) or name == "sync":
            self.unknown(call.node, "async" in name)

    def _mbarrier(self, name: str, call: Call) -> bool:
        pointer = call.get(1 if name == "conditional_try_wait" else 0, "mbar_ptr")
        if pointer is None:
            return False
        is_remote = _given(call, 1 if name == "arrive" else 2, "peer_cta_rank_in_cluster")
        signals: list[tuple[Signal, Value | None]] = []
        if name.endswith("init"):
            signals = [(Signal.INITIALISE, call.get(1, "cnt"))]
        elif "wait" in name:
            signals = [(Signal.WAIT, call.get(1, "phase") if name == "wait" else None)]
        elif not is_remote:
            if name.endswith("expect_tx"):
                signals = [(Signal.EXPECT, call.get(1, "bytes"))]
            if name.startswith("arrive"):
                count = call.get(2, "arrive_count") if name == "arrive" else None
                signals.append((Signal.ARRIVE, count or self.ev.symbols.const(1)))
        for signal, amount in signals or [(Signal.OTHER, None)]:
            self.signal(signal, pointer, amount, call.node)
        return True

    def signal(self, signal: Signal, pointer: Value, amount: Value | None, node: ast.AST) -> None:
        for cond, arm in self.ev.arms(pointer):
            storage = arm.storage if isinstance(arm, Staged) else None
            buffer = storage if isinstance(storage, Buffer) else None
            at = self.recorder.place(node, cond)
            self.recorder.emit(Mbarrier(at, signal, buffer, self.offsets.get(arm), amount))

    def check_called(self, value: Value, receiver: Value | None, node: ast.expr) -> None:
        """An expression that is a statement of its own has been evaluated."""
        if type(value) is External:
            if value.name in _UNCALLED or _UNCALLED_IN_ARCH.match(value.name):
                entry = self.ev.dsl.release.entry(value.name)
                required = any(not p.has_default for p in (entry and entry.parameters) or ())
                self._uncalled(node, required)
        elif receiver and receiver.type.name == _NAMED_BARRIER and type(node) is ast.Attribute:
            if node.attr in _BARRIER_METHODS:
                self._uncalled(node, False)

    def _uncalled(self, node: ast.expr, takes_arguments: bool) -> None:
        self.ev.record(UncalledBarrier(node, takes_arguments))
        self.unknown(node, True)  # one report for one cause


def _given(call: Call, position: int, keyword: str) -> Value | None:
    value = call.get(position, keyword)
    return None if type(value) is NoneValue else value


def _plain(number: Value) -> Value:
    return number.value if type(number) is Member else number


@cache
def _may_synchronise(name: str) -> bool:
    """False for nearly all the library, in which `Barriers._other` would find nothing."""
    patterns = _ASSEMBLY, _REGISTERS, _OF_WHOLE_BLOCK, _MAY_ORDER, _MAY_ORDER_A_WARP
    texts = name, _short(name), _short(name).replace("async", "")
    return name.endswith(_AWAIT_COPIES) or any(p.search(t) for p in patterns for t in texts)


def _short(name: str) -> str:
    return name.rpartition(".")[2]


def _literal_parts(value: Value) -> list[str]:
    """The fixed text of an f-string."""
    text = value.text if type(value) is Sym else None
    parts = text.values if isinstance(text, ast.JoinedStr) else ()
    return [str(part.value) for part in parts if isinstance(part, ast.Constant)]
