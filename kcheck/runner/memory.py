"""Keeps the garbage collector away from syntax trees, which are large and hold no cycles.

It is paused for a run. After each file it looks only at what that file's analysis made.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from kcheck.source.parsing import RECURSION_LIMIT

SMALL_RUN_BYTES = 4_000_000
"""A run over less source than this leaves too little garbage to be worth the search."""


@contextmanager
def tuned_interpreter() -> Iterator[None]:
    """Pause the collector, and leave room for deep trees.

    The recursion limit decides what `ast.parse` accepts, so it is the same for every file.
    """
    was_enabled, limit = gc.isenabled(), sys.getrecursionlimit()
    gc.disable()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_enabled:
            gc.enable()


class Collector:
    def __init__(self) -> None:
        self._may_thaw = not gc.get_freeze_count()
        """What the program has frozen stays so."""
        self._is_needed = True

    def spare_existing(self) -> None:
        """Move every object to the oldest generation, without visiting any."""
        if self._may_thaw:
            gc.freeze()
            gc.unfreeze()

    def expect(self, source_bytes: int) -> None:
        self._is_needed = source_bytes > SMALL_RUN_BYTES

    def collect_recent(self) -> None:
        if self._is_needed:
            gc.collect(0)
