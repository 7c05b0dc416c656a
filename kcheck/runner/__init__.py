"""From paths to findings: discovery, workers, the cache, suppressions and the baseline."""

import os
from collections.abc import Iterable

from kcheck.diagnostics.model import Diagnostic

__all__ = ["check"]


def check(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Diagnostic]:
    """Check files and folders as `kcheck check` does, and return the findings in order of place.

    It honours the configuration, runs in this process and writes nothing. A missing path or a
    bad configuration raises ValueError.
    """
    from kcheck.runner.run import Request, run

    if isinstance(paths, (str, os.PathLike)):
        paths = [paths]
    return run(Request(tuple(os.fspath(path) for path in paths))).diagnostics
