"""32-bit products that are widened to 64 bits, and how large they are known to get."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.launches import KernelTrace, Launches
from kcheck.dialects.cute.library.effects import Effects
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.facts import Fact, Site
from kcheck.engine.protocols import Listener
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import RUNTIME, Const, Seq, Staged, Value
from kcheck.semantic.modules import Module

WIDE = {numeric.INT64, "cutlass.Uint64"}
_GREATEST = {numeric.INT32: 2**31 - 1, "cutlass.Uint32": 2**32 - 1}
_PRODUCTS = ("Mult", "LShift")
_MAX_DEPTH = 8
_WARP = 32


@dataclass(frozen=True, eq=False)
class LateWidening(Fact):
    """`node` is where the value is widened."""

    module: Module
    product: ast.AST
    narrow: str
    reaches: int


@dataclass
class _Candidate:
    node: ast.AST
    site: Site
    product: Staged
    trace: KernelTrace | None


class Overflows(Listener):
    def __init__(self, ev: CuteInterpreter, effects: Effects, launches: Launches) -> None:
        self.ev = ev
        self._effects = effects
        self._launches = launches
        self.begin()

    def begin(self) -> None:
        self._made = self._effects.buffers.formulas.made
        self.places: dict[Value, tuple[Module, ast.AST]] = {}
        """Where each product was computed."""
        self._candidates: list[_Candidate] = []

    def widened(
        self, value: Value, node: ast.AST, trace: KernelTrace | None, depth: int = 0
    ) -> None:
        """`value` is converted to 64 bits, or is a term of a sum that is."""
        ev = self.ev
        if not isinstance(value, Staged) or value.type.name not in _GREATEST or depth > _MAX_DEPTH:
            return
        operator, operands = self._made.get(value, ("", ()))
        if value in self.places and value.stage == RUNTIME:
            ev.side_effects += 1
            site = Site(ev.frame, ev.pc, ev.pc, ev.pc, tuple(ev.regions))
            self._candidates.append(_Candidate(node, site, value, trace))
        elif operator in ("Add", "Sub", "cast"):
            for operand in operands:
                self.widened(operand, node, trace, depth + 1)

    def conclude(self) -> Sequence[Fact]:
        found = []
        for candidate in self._candidates:
            product, seen = candidate.product, candidate.site
            leaves: set[Value] = set()
            reaches = self._reach(product, candidate.trace, leaves)
            assert product.type.name
            if reaches is None or reaches <= _GREATEST[product.type.name] or self._is_hash(product):
                continue
            if not any(self._limits(region, leaves) for region in seen.regions):
                module, node = self.places[product]
                found.append(
                    LateWidening(
                        candidate.node, module, node, product.type.name, reaches, site=seen
                    )
                )
        return found

    def _reach(
        self, value: Value, trace: KernelTrace | None, leaves: set[Value], depth: int = 0
    ) -> int | None:
        """A value that would be reached if nothing wrapped. `leaves` gathers what it rests on."""
        if type(value) is Const:
            return value.value if type(value.value) is int and value.value >= 0 else None
        leaves.add(value)
        if (limit := getattr(value, "limit", None)) is not None:
            return int(limit) if limit >= 0 else None
        if trace and value in trace.indices:
            return _greatest_index(trace, *trace.indices[value])
        if value not in self._made or depth > _MAX_DEPTH:
            return None
        operator, operands = self._made[value]
        reached = [self._reach(operand, trace, leaves, depth + 1) for operand in operands]
        known = [number for number in reached if number is not None]
        if len(known) != len(reached):
            return None
        if operator == "cast" and value.type.name in _GREATEST:
            return known[0]
        if len(known) != 2:
            return None
        a, b = known
        if operator in ("Add", "Mult"):
            return a + b if operator == "Add" else a * b
        if type(operands[1]) is not Const:
            return None
        if operator in ("LShift", "RShift"):
            return None if b >= 32 else a << b if operator == "LShift" else a >> b
        if operator in ("FloorDiv", "Mod") and b:
            return a // b if operator == "FloorDiv" else min(a, b - 1)
        return a - b if operator == "Sub" and a >= b else None

    def _is_hash(self, product: Staged) -> bool:
        """Whether it is meant to wrap: unsigned, and shifted or scrambled by an odd number."""
        operator, operands = self._made[product]
        odd = False
        for operand in operands:
            while self._made.get(operand, ("",))[0] == "cast":
                operand = self._made[operand][1][0]
            odd |= type(operand) is Const and bool(operand.value % 2)
        return product.type.name != numeric.INT32 and (odd or operator == "LShift")

    def _limits(self, region: Region, leaves: set[Value]) -> bool:
        """Whether a region's test may keep the large values out."""
        pending = [] if region.kind is RegionKind.FOR else [region.test]
        for value in pending:
            if value is None or value in leaves or len(pending) > _MAX_DEPTH**2:
                return True
            pending += self._made.get(value, ("", ()))[1]
        return False

    def computed(
        self, operator: str, operands: Sequence[Value], result: Staged, node: ast.AST
    ) -> None:
        if result.type.name in WIDE:
            for operand in operands:
                self.widened(operand, node, self._launches.current)
        elif operator in _PRODUCTS and result.type.name in _GREATEST:
            self.places[result] = self.ev.frame.module, node


def _greatest_index(trace: KernelTrace, name: str, axis: int) -> int | None:
    launch = trace.launcher.launch if trace.launcher else None
    given = (
        launch.kwargs.get("grid" if name in ("block_idx", "grid_dim") else "block")
        if launch
        else None
    )
    if given is None or (type(given) is Seq and given.open):
        return _WARP - 1 if name == "lane_idx" else None
    extents = given.items if type(given) is Seq else [given]
    extent = extents[axis] if axis < len(extents) else None
    if type(extent) is not Const or type(extent.value) is not int:
        return None
    if name == "lane_idx":
        return min(extent.value, _WARP) - 1
    if name == "warp_idx":
        return (extent.value - 1) // _WARP
    return extent.value - name.endswith("idx")
