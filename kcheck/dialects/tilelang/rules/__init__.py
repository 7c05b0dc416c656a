"""The rules for TileLang. Each module describes some and registers their checks."""

from kcheck.dialects.tilelang.rules import (
    effects,
    limits,
    operands,
    ownership,
    products,
    signatures,
    specialisations,
    staging,
    subscripts,
    uninitialized,
    unsupported,
)
from kcheck.dialects.tilelang.rules.registry import CHECKS

__all__ = [
    "CHECKS",
    "effects",
    "limits",
    "operands",
    "ownership",
    "products",
    "signatures",
    "specialisations",
    "staging",
    "subscripts",
    "uninitialized",
    "unsupported",
]
