"""Which kind of MMA an atom does, and so whether a `gemm` reads its accumulator."""

from __future__ import annotations

import ast
import re
from functools import partial
from typing import NamedTuple

from kcheck.device.recorder import Recorder
from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.arguments import Call
from kcheck.engine.python import choices
from kcheck.engine.regions import Region
from kcheck.engine.values import RUNTIME, Staged, Value
from kcheck.logic.bdd import Cond

_OPERATION = re.compile(r"cutlass\.cute\.nvgpu\.(?:(warp|warpgroup)\.Mma\w+|MmaUniversal)Op")
_WRAPPERS = {"cutlass.cute.make_mma_atom", "cutlass.cute.make_tiled_mma"}
_ACCUMULATE = "warpgroup.Field.ACCUMULATE"
_SLICES = {"get_slice", "get_thread_slice"}
ATOM_METHODS = {"set", *_SLICES}


class _Setting(NamedTuple):
    value: Value
    pc: Cond
    regions: list[tuple[Region, int]]


class Accumulators:
    """A `warp` MMA always accumulates. A `warpgroup` one does once `ACCUMULATE` is set."""

    def __init__(self, ev: CuteInterpreter, recorder: Recorder, kinds: dict[object, str]) -> None:
        self.ev = ev
        self._recorder = recorder
        self._kinds = kinds
        self._settings: dict[object, _Setting] = {}

    def kind(self, atom: Value) -> str | None:
        kinds = {self._kinds.get(_identity(arm)) for _, arm in self.ev.arms(atom)}
        return kinds.pop() if len(kinds) == 1 else None

    def is_in_registers(self, atom: Value, operand: str) -> bool:
        """Whether the fragment that the atom makes for operand `A`, `B` or `C` is new registers."""
        kind = self.kind(atom)
        return kind == "warp" or (kind == "warpgroup" and operand == "C")

    def note(self, name: str, receiver: Value | None, call: Call, result: Value | None) -> None:
        """A call of the library, which may make an atom or set a field of one."""
        ev, kind = self.ev, None
        if receiver is not None:
            field, value = call.get(0, "modifier"), call.get(1, "value")
            if name in _SLICES:
                kind = self.kind(receiver)
            elif name == "set" and value and getattr(field, "name", "").endswith(_ACCUMULATE):
                ev.side_effects += 1
                self._settings[_identity(receiver)] = _Setting(value, ev.pc, self._regions())
        elif name in _WRAPPERS and call.values:
            kind = self.kind(call.values[0])
        elif name.endswith("Op") and (match := _OPERATION.fullmatch(name)):
            kind = match[1] or "warp"
        elif name.endswith("hopper_helpers.make_trivial_tiled_mma"):
            kind = "warpgroup"
        if kind and result:
            self._kinds[_identity(result)] = kind

    def accumulate(self, atom: Value, accumulator: Value, node: ast.AST) -> None:
        """A `gemm` is given `accumulator` to add to."""
        ev = self.ev
        if self.kind(atom) == "warp":
            self._recorder.read(accumulator, node, accumulates=True)
            return
        setting = self._settings.get(_identity(atom))
        if not setting or not ev.logic.implies(ev.pc, setting.pc):
            return
        if setting.regions != self._regions()[: len(setting.regions)]:
            return
        unless = choices.each(ev, setting.value, node, partial(self._not, node))
        self._recorder.read(accumulator, node, accumulates=True, unless=unless)

    def _not(self, node: ast.AST, flag: Value) -> Value:
        ev = self.ev
        if not isinstance(flag, Staged):
            return ev.symbols.flag(ev.logic.negate(ev.symbols.truth(flag, node)), node)
        opposite = Staged(numeric.scalar(numeric.BOOLEAN), RUNTIME, None, 0, ev.epoch)
        self._recorder.define(opposite, "Not", [flag], node)
        return opposite

    def _regions(self) -> list[tuple[Region, int]]:
        return [(region, region.arm) for region in self.ev.regions]


def _identity(atom: Value) -> object:
    """What copies of the value have in common."""
    return (isinstance(atom, Staged) and atom.identity) or atom
