"""Tells whether two statements belong to different groups of warps."""

from functools import cache, partial

from kcheck.device.executions import MAX_THREADS, Undecided, execute
from kcheck.device.inputs import Inputs
from kcheck.device.paths import Path, Place, are_exclusive, shared_length
from kcheck.engine.regions import RegionKind
from kcheck.logic.bdd import Cond

_MAX_SPLITS = 4


class Roles:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._role = cache(partial(_role, inputs))
        self._known: dict[tuple[Path, Path], bool] = {}

    def are_apart(self, a: Place, b: Place) -> bool:
        """Whether surely no warp runs both."""
        key = self._role(a.path), self._role(b.path)
        if key not in self._known:
            first, second = key
            self._known[key] = shared_length(*key) < min(map(len, key)) and (
                are_exclusive(first, second)
                or self._are_disjoint(first, second, self._inputs.logic.both(a.when, b.when))
            )
        return self._known[key]

    def _are_disjoint(self, a: Path, b: Path, when: Cond, splits: int = 0) -> bool:
        execution, logic = (
            execute(self._inputs, when, assumed_threads=MAX_THREADS),
            self._inputs.logic,
        )
        try:
            return not execution.reaching(a).warps().bits & execution.reaching(b).warps().bits
        except Undecided as undecided:
            parts = logic.both(when, undecided.cond), logic.without(when, undecided.cond)
            return splits < _MAX_SPLITS and all(
                self._are_disjoint(a, b, part, splits + 1) for part in parts
            )


def _role(inputs: Inputs, path: Path) -> Path:
    """The tests on the thread's index that come before the first loop."""
    found = []
    for guard in path:
        if guard.is_loop:
            break
        if guard.kind is RegionKind.IF and guard.test and inputs.may_differ(guard.test):
            found.append(guard)
    return tuple(found)
