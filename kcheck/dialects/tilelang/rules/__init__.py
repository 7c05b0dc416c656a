"""The rules for TileLang. Each module describes some and registers their checks."""

from kcheck.dialects.tilelang.rules import (
    effects,
    limits,
    ownership,
    specialisations,
    staging,
    uninitialized,
    unsupported,
)
from kcheck.dialects.tilelang.rules.registry import CHECKS

__all__ = [
    "CHECKS",
    "effects",
    "limits",
    "ownership",
    "specialisations",
    "staging",
    "uninitialized",
    "unsupported",
]
