"""Sets of the threads of one block."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

WARP = 32
WARPGROUP = 4 * WARP
REMEMBERED = 512
"""How many results are kept of a function that works on every thread of a block."""


class Threads(NamedTuple):
    bits: int
    """A byte for each thread, by its linear index: 1 if it is in the set."""
    size: int
    """Of the block."""
    is_exact: bool = True
    """All of them get here, if any does. Else a test that is not known may keep some out."""

    @staticmethod
    @lru_cache(REMEMBERED)
    def where(outcomes: tuple[int, ...]) -> Threads:
        flags = bytes(map(bool, outcomes))
        return Threads(int.from_bytes(flags, "little"), len(flags))

    @staticmethod
    def every(size: int) -> Threads:
        return Threads(int.from_bytes(b"\1" * size, "little"), size)

    @property
    def flags(self) -> bytes:
        return self.bits.to_bytes(self.size, "little")

    @property
    def total(self) -> int:
        return self.bits.bit_count()

    @property
    def first(self) -> int:
        return self.flags.index(1)

    @property
    def last(self) -> int:
        return self.flags.rindex(1)

    def members(self) -> Iterator[int]:
        return compress(range(self.size), self.flags)

    def has(self, thread: int) -> bool:
        return bool(self.bits >> 8 * thread & 1)

    def both(self, other: Threads) -> Threads:
        return Threads(self.bits & other.bits, self.size, self.is_exact and other.is_exact)

    def either(self, other: Threads) -> Threads:
        return Threads(self.bits | other.bits, self.size, self.is_exact and other.is_exact)

    def at_most(self) -> Threads:
        return Threads(self.bits, self.size, False)

    def nobody(self) -> Threads:
        return Threads(0, self.size, self.is_exact)

    def leaders(self) -> Threads:
        """The first of each warp."""
        return _leaders(self)

    def warps(self) -> Threads:
        """With all the other lanes of their warps."""
        return _warps(self)

    def split(self, group: int) -> tuple[int, int] | None:
        """A thread in the set and one outside it, of the same group of so many threads."""
        flags = self.flags
        for start in range(0, self.size, group):
            inside, outside = (flags.find(flag, start, start + group) for flag in (1, 0))
            if inside >= 0 and outside >= 0:
                return inside, outside
        return None


@lru_cache(REMEMBERED)
def _leaders(threads: Threads) -> Threads:
    flags = threads.flags
    firsts = (flags.find(1, start, start + WARP) for start in range(0, threads.size, WARP))
    return threads._replace(bits=sum(1 << 8 * first for first in firsts if first >= 0))


@lru_cache(REMEMBERED)
def _warps(threads: Threads) -> Threads:
    flags = threads.flags
    warps = (bytes([1 in flags[s : s + WARP]]) * WARP for s in range(0, threads.size, WARP))
    return threads._replace(bits=int.from_bytes(b"".join(warps)[: threads.size], "little"))
