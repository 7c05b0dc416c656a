"""Gives each kernel of the program the launches that the host makes of it."""

from collections.abc import Iterator
from itertools import product

from kcheck.device.program import Launch
from kcheck.device.recorder import Recorder
from kcheck.engine.arguments import Call
from kcheck.engine.python import choices
from kcheck.engine.types import Scalar
from kcheck.engine.values import NoneValue, Seq, Value
from kcheck.logic.bdd import TRUE, Cond


def launches(recorder: Recorder, call: Call) -> Iterator[Launch]:
    """One for each way in which the specialisation decides on the tuples of extents."""
    logic = recorder.ev.logic
    shapes = (_extents(recorder, call.kwargs.get(name)) for name in ("grid", "block", "cluster"))
    shared = call.kwargs.get("smem")
    for (a, grid), (b, block), (c, cluster) in product(*shapes):
        at = recorder.place(call.node, logic.both(a, logic.both(b, c)))
        if at.when:
            yield Launch(at, grid, block, cluster, None if type(shared) is NoneValue else shared)


def _extents(recorder: Recorder, given: Value | None) -> list[tuple[Cond, list[Value]]]:
    found: list[tuple[Cond, list[Value]]] = []
    for cond, arm in recorder.ev.arms(given) if given else ():
        if type(arm) is Seq:
            items = [recorder.ev.read(item, recorder.ev.module.tree) for item in arm.items]
            found.append((cond, [] if arm.open else items))
        else:
            found.append((cond, [arm] if _is_integer(arm) else []))
    return found or [(TRUE, [])]


def _is_integer(value: Value) -> bool:
    return isinstance(value.type, Scalar) or choices.kind_of(value) == "int"
