"""Records the scalars that control flow defines: those that are joined, carried or replaced."""

import ast
from collections.abc import Iterator

from kcheck.device.integers.formulas import CAST, Carried, Counter, Formula, Scalars, Variable
from kcheck.engine.closures import Instance
from kcheck.engine.protocols import Listener
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.regions import Rebinding, Region, RegionKind
from kcheck.engine.values import Arms, Choice, Map, Mutable, Seq, Staged, Value

_MAX_DEPTH = 3


class Definitions(Listener):
    def __init__(self, ev: Interpreter, scalars: Scalars) -> None:
        self.ev = ev
        self.scalars = scalars

    def joined(self, result: Staged, arms: Arms) -> None:
        if not result.storage and not result.identity:
            self.scalars.formulas[result] = Formula(
                CAST, [Choice(arms, result.stage, result.sources)]
            )

    def traced(self, region: Region, rebindings: list[Rebinding]) -> None:
        scalars = self.scalars
        if region.kind is RegionKind.FOR and region.test:
            extent = region.bounds[0] if len(region.bounds) == 1 else None
            scalars.variables[region.test] = Variable(Counter.PASS, 0, extent, region)
        for before, entering, left, after in rebindings:
            if not isinstance(entering, Staged):
                for value in left:
                    scalars.unstable |= set(_parts(entering)).difference(_parts(value))
            elif region.is_loop:
                scalars.carried[entering] = Carried(region, before, left[0])
            elif region.test:
                if entering is not before:
                    scalars.formulas[entering] = Formula(CAST, [before])
                if after is not entering:
                    scalars.formulas[after] = Formula("select", [region.test, *left])

    def mutated(self, owner: Mutable, key: object, value: Value | None, node: ast.AST) -> None:
        """What an object holds before a region replaces it stands for what it holds afterwards."""
        ev = self.ev
        if value and owner.created_at < max(
            ev.regions[-1].epoch if ev.regions else 0, ev.repeating
        ):
            old = owner.fields.get(str(key)) if isinstance(owner, Instance) else owner
            if old:
                self.scalars.unstable |= set(_parts(old)).symmetric_difference(_parts(value))


def _parts(value: Value, depth: int = _MAX_DEPTH) -> Iterator[Value]:
    if isinstance(value, Staged):
        yield value
    inner: list[Value] = []
    if isinstance(value, Seq):
        inner = value.items
    elif isinstance(value, Map):
        inner = list(value.items.values())
    elif isinstance(value, Instance):
        inner = list(value.fields.values())
    elif isinstance(value, Choice):
        inner = [arm for _, arm in value.arms]
    for part in inner if depth else ():
        yield from _parts(part, depth - 1)
