"""Lossless rewrites of checked files: fixes and inserted suppressions."""

from kcheck.fixes.apply import apply_fixes, in_text
from kcheck.fixes.ignores import add_ignores
from kcheck.fixes.save import encode, write_back

__all__ = ["add_ignores", "apply_fixes", "encode", "in_text", "write_back"]
