"""How releases of TileLang differ. A release is the set of named behaviours that it has."""

from functools import cache
from typing import NamedTuple

from kcheck.releases import KNOWN

_RELEASES = KNOWN["tilelang"]


class _Capability(NamedTuple):
    meaning: str
    since: str = _RELEASES[0]
    """The first release that has it."""
    last: str = _RELEASES[-1]


_TABLE = {
    "replays-binds-in-if": _Capability(
        "a bind directly in an `if` without `else` is pasted into each use", "0.1.11", "0.1.12"
    ),
    "replays-binds-in-pipeline": _Capability(
        "a bind directly in `T.Pipelined` is repeated for each statement", "0.1.10", "0.1.12"
    ),
    "replays-if-tests": _Capability(
        "the test of an `if` without `else` is repeated after a barrier", last="0.1.12"
    ),
    "extremum-returns-previous": _Capability(
        "`atomic_max` and `atomic_min` honour `return_prev`", "0.1.13"
    ),
    "packs-tensor-memory": _Capability(
        "tensor-memory buffers share allocations, and their total is checked", "0.1.14"
    ),
    "checks-parallel-locals": _Capability(
        "a `T.Parallel` index may not address a local buffer", "0.1.14"
    ),
    "reducer-epochs": _Capability("a reducer is started by `T.reducer_init`", "0.1.14"),
    "python-iterables": _Capability(
        "a `for` over a Python object unrolls, and `range` outside a `for` is Python's", "0.1.15"
    ),
    "rebinds-expired-names": _Capability(
        "a loop's target, and a name whose block has ended, are always bound afresh", "0.1.15"
    ),
    "refuses-dropped-code": _Capability(
        "`for ... else`, and `return` in runtime control flow, are errors", "0.1.15"
    ),
    "threadless-cpu": _Capability("a CPU kernel has no thread index", "0.1.15"),
}

NAMES = {name: capability.meaning for name, capability in _TABLE.items()}


def releases_with(name: str) -> tuple[str, ...]:
    _, since, last = _TABLE[name]
    return _RELEASES[_RELEASES.index(since) : _RELEASES.index(last) + 1]


@cache
def of(release: str) -> frozenset[str]:
    """The capabilities of a member of `kcheck.releases.KNOWN`."""
    return frozenset(name for name in _TABLE if release in releases_with(name))
