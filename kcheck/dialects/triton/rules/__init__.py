"""The rules for Triton. Each module describes some and registers their checks."""

from kcheck.dialects.triton.rules import blocks, launches, silent, staging, syntax
from kcheck.dialects.triton.rules.registry import CHECKS

__all__ = ["CHECKS", "blocks", "launches", "silent", "staging", "syntax"]
