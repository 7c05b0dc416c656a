"""What a module says about the hardware that its kernels are compiled for."""

import ast
import re
from collections.abc import Iterable
from typing import NamedTuple

from kcheck.dialects.tilelang import jit_options
from kcheck.dialects.tilelang.program import Block
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.values import string
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

_OTHER_BACK_ENDS = re.compile(r"(c|llvm|cpu|hip|rocm|metal|mps|webgpu|ascend\w*|pto|npu\w*)( .*)?")
_HOPPER, _AMPERE = 90, 80


class _Stated(NamedTuple):
    targets: tuple[str, ...]
    """The strings within each `target=`, `device=` and `Target(..)`."""
    disables_wgmma: bool


@syntax.remembered
def _stated(module: Module, tree: ast.Module) -> _Stated:
    targets: list[str] = []
    options: list[str] = []
    for node in ast.walk(tree):
        is_target = type(node) is ast.Call and syntax.last_name(node.func) == "Target"
        if is_target or (type(node) is ast.keyword and node.arg in ("target", "device")):
            constants = (part.value for part in ast.walk(node) if type(part) is ast.Constant)
            texts = [text for text in constants if isinstance(text, str)]
            if type(node) is ast.keyword and node.arg == "device":
                texts = [text for text in texts if text != "cpu"]  # where the reference runs
            is_cuda = any(text.startswith("cuda") for text in texts)  # the rest names its host
            targets += (
                text for text in texts if not (is_cuda and _OTHER_BACK_ENDS.fullmatch(text))
            )
        elif type(node) is ast.Dict:
            for key in filter(None, node.keys):
                text = key.value if type(key) is ast.Constant else syntax.last_name(key)
                options.append(str(text).lower())
    return _Stated(tuple(targets), any(option.endswith("disable_wgmma") for option in options))


def _targets(ev: TileInterpreter) -> tuple[str, ...]:
    function = ev.frame.function
    own = string(jit_options.jit_option(ev, function, "target")) if function else None
    stated = _stated(ev.module, ev.module.tree).targets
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
        _OTHER_BACK_ENDS.fullmatch(name.split(".")[1]) for name in ev.dsl.spelled if "." in name
    ):
        return False
    return not any(map(_OTHER_BACK_ENDS.fullmatch, _targets(ev)))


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
    if not named or _stated(ev.module, ev.module.tree).disables_wgmma:
        return [False, True]
    return sorted({capability == _HOPPER for capability in named})
