"""What the writer of a kernel keeps track of, and where its choices come from."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """Choices read off a tape of bytes. Zero is the simplest, and follows the tape's end."""

    def __init__(self, tape: bytes) -> None:
        self._tape = iter(tape)

    def below(self, limit: int) -> int:
        return (next(self._tape, 0) << 8 | next(self._tape, 0)) * limit >> 16

    def chance(self, percent: float) -> bool:
        return self.below(1000) >= 1000 - 10 * percent

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def weighted(self, weights: Mapping[T, int]) -> T:
        ends = list(accumulate(weights.values()))
        return list(weights)[bisect_right(ends, self.below(ends[-1]))]


@dataclass
class Variable:
    name: str
    kind: str
    """A scalar type's name, `function`, or a key of `parts.HOLDERS`."""
    static: bool = False
    """The writer's rough guess, as a kernel's author would make it."""
    member: str = ""
    """The type of the numbers that a holder holds, or that a function takes and returns."""
    writable: bool = True
    guards: tuple[str, ...] = ()
    """It has a value only under one of these tests."""
    depth: int = 0


@dataclass
class Scope:
    variables: list[Variable] = field(default_factory=list)
    gone: list[Variable] = field(default_factory=list)
    """Bound in a block that has ended."""
    flags: list[str] = field(default_factory=list)
    counts: list[str] = field(default_factory=list)
    """Static integers from 1 to 3."""
    indices: tuple[str, ...] = ()
    holding: tuple[str, ...] = ()
    """The static tests that are true here."""
    traced: bool = True
    depth: int = 0
    """How many regions lie around this place."""
    nesting: int = 0
    loop: str = ""
    """`static` or `runtime`, for the innermost one."""
    returns: str = ""
    has_self: bool = False
