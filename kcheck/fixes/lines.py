"""Matching the lines of a text with those of its changed version."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

_SMALL = 200


class Origin(NamedTuple):
    position: int
    """The index of the old line that a new one is, replaces or was inserted above."""
    same: bool


def origins(old: Sequence[str], new: Sequence[str]) -> Iterator[Origin]:
    """The origin of each new line."""
    for tag, start, end, new_start, new_end in differences(old, new):
        for offset in range(new_end - new_start):
            yield Origin(max(min(start + offset, end - 1), start), tag == "equal")


def differences(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[str, int, int, int, int]]:
    """As `SequenceMatcher.get_opcodes`, which alone takes minutes on a big file of many changes.

    Lines that occur once in both texts cut the work into small pieces.
    """
    counts, new_counts = Counter(old), Counter(new)
    unique = {
        line: index for index, line in enumerate(new) if counts[line] == new_counts[line] == 1
    }
    cuts = [(0, 0)]
    for index, line in enumerate(old):
        if index - cuts[-1][0] >= _SMALL and unique.get(line, 0) > cuts[-1][1]:
            cuts.append((index, unique[line]))
    for (at, new_at), (to, new_to) in zip(cuts, [*cuts[1:], (len(old), len(new))], strict=True):
        matcher = SequenceMatcher(None, old[at:to], new[new_at:new_to], to - at > 5 * _SMALL)
        for tag, start, end, new_start, new_end in matcher.get_opcodes():
            yield tag, at + start, at + end, new_at + new_start, new_at + new_end
