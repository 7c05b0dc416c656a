"""The releases that a run checks against."""

from collections.abc import Container, Sequence
from itertools import groupby
from typing import NamedTuple


class Target(NamedTuple):
    """The releases of one DSL that the code is meant to run on."""

    dialect: str
    releases: tuple[str, ...]
    """Some of those that kcheck knows, oldest first; never empty."""
    assumed: bool = False
    """Nothing named a release, so the newest known one stands in."""
    unlisted: bool = False
    """The real release is not a known one, and `releases` holds the nearest that is."""


def ranges(known: Sequence[str], chosen: Container[str]) -> str:
    """Some of the known releases in short: `4.3.0 to 4.5.3, 4.9.0`."""
    runs = (list(run) for is_chosen, run in groupby(known, chosen.__contains__) if is_chosen)
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
