"""The releases of TileLang, and how they differ."""

from kcheck.dialects.capability import Capability

DISTRIBUTION = "tilelang"
ABBREVIATIONS = {"tilelang.language": "T"}
RELEASES = ("0.1.9", "0.1.10", "0.1.11", "0.1.12", "0.1.13", "0.1.14", "0.1.15", "0.1.16")

CAPABILITIES = {
    "replays-binds-in-if": Capability(
        "a bind directly in an `if` without `else` is pasted into each use", "0.1.11", "0.1.13"
    ),
    "replays-binds-in-pipeline": Capability(
        "a bind directly in `T.Pipelined` is repeated for each statement", "0.1.10", "0.1.13"
    ),
    "replays-if-tests": Capability(
        "the test of an `if` without `else` is repeated after a barrier", until="0.1.13"
    ),
    "extremum-returns-previous": Capability(
        "`atomic_max` and `atomic_min` honour `return_prev`", "0.1.13"
    ),
    "packs-tensor-memory": Capability(
        "tensor-memory buffers share allocations, and their total is checked", "0.1.14"
    ),
    "checks-parallel-locals": Capability(
        "a `T.Parallel` index may not address a local buffer", "0.1.14"
    ),
    "reducer-epochs": Capability("a reducer is started by `T.reducer_init`", "0.1.14"),
    "python-iterables": Capability(
        "a `for` over a Python object unrolls, and `range` outside a `for` is Python's", "0.1.15"
    ),
    "rebinds-expired-names": Capability(
        "a loop's target, and a name whose block has ended, are always bound afresh", "0.1.15"
    ),
    "refuses-dropped-code": Capability(
        "`for ... else`, and `return` in runtime control flow, are errors", "0.1.15"
    ),
    "full-depth-products": Capability(
        "`T.gemm` has no shorter instruction for a K of less than 256 bits", "0.1.16"
    ),
    "threadless-cpu": Capability("a CPU kernel has no thread index", "0.1.15"),
}


def releases_with(name: str) -> list[str]:
    return list(filter(CAPABILITIES[name].is_in, RELEASES))
