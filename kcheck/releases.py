"""The DSL releases that kcheck knows, and the ones that a run checks against."""

from typing import NamedTuple

PACKAGES = {"cute": "cutlass", "tilelang": "tilelang"}
DISTRIBUTIONS = {"cute": "nvidia-cutlass-dsl", "tilelang": "tilelang"}

# Oldest first.
KNOWN = {
    "cute": (
        *("4.3.0", "4.3.1", "4.3.2", "4.3.3", "4.3.4", "4.3.5", "4.4.0", "4.4.1", "4.4.2"),
        *("4.5.0", "4.5.1", "4.5.2", "4.5.3", "4.6.0", "4.6.1", "4.6.2", "4.6.3"),
        *("4.7.0", "4.7.1", "4.8.0", "4.8.1", "4.9.0"),
    ),
    "tilelang": ("0.1.9", "0.1.10", "0.1.11", "0.1.12", "0.1.13", "0.1.14", "0.1.15", "0.1.16"),
}


class Target(NamedTuple):
    """The releases of one DSL that the code is meant to run on."""

    dialect: str
    releases: tuple[str, ...]
    """Members of `KNOWN`, oldest first; never empty."""
    assumed: bool = False
    """Nothing named a release, so the newest known one stands in."""
    unlisted: bool = False
    """The real release is not in `KNOWN`, and `releases` holds the nearest that is."""

    @classmethod
    def newest(cls, dialect: str) -> "Target":
        return cls(dialect, KNOWN[dialect][-1:], assumed=True)
