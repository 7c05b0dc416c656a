"""The hardware that the current kernel may be compiled for."""

import re
from collections.abc import Iterable

from kcheck.dialects.tilelang import jit_options
from kcheck.dialects.tilelang.hardware import OTHER_BACK_ENDS
from kcheck.dialects.tilelang.program import Block
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.values import string

_HOPPER, _AMPERE = 90, 80


def _targets(ev: TileInterpreter) -> tuple[str, ...]:
    function = ev.frame.function
    own = string(jit_options.jit_option(ev, function, "target")) if function else None
    stated = ev.dsl.hardware().targets
    return (own, *stated) if own else stated


def launch_around(block: Block) -> Block | None:
    return next((outer for outer in block.outwards() if outer.construct == "Kernel"), None)


def is_cuda_launch(launch: Block) -> bool:
    """Whether it is written in CUDA's dialect, or in the common one."""
    return string(launch.options.get("back end")) in ("cuda", "language")


def may_be_cuda(ev: TileInterpreter, block: Block | None = None) -> bool:
    """Whether nothing says that the code in a block, or the current code, is for another device."""
    if launch := launch_around(block or ev.dsl.block):
        is_cpu = launch.options.get("is_cpu", ev.symbols.false) is not ev.symbols.false
        if is_cpu or not is_cuda_launch(launch):
            return False
    elif any(
        OTHER_BACK_ENDS.fullmatch(name.split(".")[1]) for name in ev.dsl.spelled if "." in name
    ):
        return False
    return not any(map(OTHER_BACK_ENDS.fullmatch, _targets(ev)))


def names_cuda(ev: TileInterpreter) -> bool:
    return any(text.startswith("cuda") for text in _targets(ev))


def _capabilities(texts: Iterable[str]) -> set[int]:
    return {int(found) for text in texts for found in re.findall(r"\bsm_(\d+)", text)}


def warpgroup_options(ev: TileInterpreter, block: Block) -> list[bool]:
    """For each kind of GPU that may be meant, whether it has Hopper's warpgroup instructions.

    Empty if one of them may have no `mma.sync` of Ampere's kind.
    """
    named = _capabilities(_targets(ev)) or _capabilities([ev.dsl.architecture or ""])
    if (
        not launch_around(block)
        or not may_be_cuda(ev, block)
        or min(named, default=_AMPERE) < _AMPERE
    ):
        return []
    if not named or ev.dsl.hardware().disables_wgmma:
        return [False, True]
    return sorted({capability == _HOPPER for capability in named})
