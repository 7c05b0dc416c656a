"""The releases that a run checks against."""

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
