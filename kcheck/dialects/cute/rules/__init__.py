"""The rules for CuTe DSL. Each module describes some and registers their checks."""

from kcheck.dialects.cute.rules import (
    assembly,
    assertions,
    caching,
    carried,
    compiled,
    decorators,
    launches,
    memory,
    misuses,
    ordering,
    scopes,
    silent,
    slips,
    specialisations,
    static,
    strings,
    unsupported,
)
from kcheck.dialects.cute.rules.registry import CHECKS

__all__ = [
    "CHECKS",
    "assembly",
    "assertions",
    "caching",
    "carried",
    "compiled",
    "decorators",
    "launches",
    "memory",
    "misuses",
    "ordering",
    "scopes",
    "silent",
    "slips",
    "specialisations",
    "static",
    "strings",
    "unsupported",
]
