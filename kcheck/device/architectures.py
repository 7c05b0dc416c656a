"""What a GPU allows one launch."""

import re

THREADS = 1024
BLOCK = (1024, 1024, 64)
GRID = (2**31 - 1, 65_535, 65_535)
CLUSTER = 16
"""Blocks. More than 8 is not portable, but some GPUs take it."""
_SHARED_KIB = {
    70: 96,
    72: 96,
    75: 64,
    80: 163,
    86: 99,
    87: 163,
    89: 99,
    90: 227,
    100: 227,
    101: 227,
    103: 227,
    107: 327,
    110: 227,
    120: 99,
    121: 99,
}
_USUAL = 90
_NAME = re.compile(r"\bsm_?(\d{2,3})[af]?\b")

KNOWN = tuple(f"sm_{capability}" for capability in _SHARED_KIB)


def named_in(text: str) -> str | None:
    """The one known architecture that a target or an option names, such as `sm_90` for `sm_90a`."""
    found = {int(capability) for capability in _NAME.findall(text)}
    return f"sm_{found.pop()}" if len(found) == 1 and found <= _SHARED_KIB.keys() else None


def shared_bytes(architecture: str | None) -> int:
    """The most that a block can have. With no architecture, on any but `sm_107`."""
    return _SHARED_KIB[int(architecture[3:]) if architecture else _USUAL] * 1024


def may_be_hopper_or_later(architecture: str | None) -> bool:
    """Clusters and TMA came with it."""
    return architecture is None or int(architecture[3:]) >= _USUAL
