"""The rules for CuTe DSL. Each module describes some and registers their checks."""

from kcheck.cute.rules import (
    carried,
    decorators,
    launches,
    scopes,
    silent,
    specialisations,
    static,
    unsupported,
)
from kcheck.cute.rules.registry import CHECKS, RULES

__all__ = [
    "CHECKS",
    "RULES",
    "carried",
    "decorators",
    "launches",
    "scopes",
    "silent",
    "specialisations",
    "static",
    "unsupported",
]
