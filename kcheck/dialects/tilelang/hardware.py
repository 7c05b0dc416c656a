"""What a module says, anywhere in it, about the hardware that its kernels are compiled for."""

import ast
import re
from collections.abc import Iterable
from typing import NamedTuple

from kcheck.device import architectures
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.source.parsing import walk

OTHER_BACK_ENDS = re.compile(r"(c|llvm|cpu|hip|rocm|metal|mps|webgpu|ascend\w*|pto|npu\w*)( .*)?")


class Hardware(NamedTuple):
    targets: tuple[str, ...]
    """The strings within each `target=`, `device=` and `Target(..)`."""
    architecture: str | None
    """The one that all the targets name."""
    disables_wgmma: bool


def stated_in(module: Module) -> Hardware:
    targets: list[ast.AST] = []
    devices: list[ast.AST] = []
    options: list[str] = []
    for node in walk(module.tree):
        if type(node) is ast.Call and syntax.last_name(node.func) == "Target":
            targets.append(node)
        elif type(node) is ast.keyword and node.arg in ("target", "device"):
            (targets if node.arg == "target" else devices).append(node)
        elif type(node) is ast.Dict:
            for key in filter(None, node.keys):
                text = key.value if type(key) is ast.Constant else syntax.last_name(key)
                options.append(str(text).lower())
    of_targets = list(map(_strings, targets))
    # The CPU is where the reference runs.
    of_devices = [[text for text in _strings(node) if text != "cpu"] for node in devices]
    return Hardware(
        tuple(sorted({text for texts in (*of_targets, *of_devices) for text in _devices(texts)})),
        architectures.named_in(" ".join(text for texts in of_targets for text in texts)),
        any(option.endswith("disable_wgmma") for option in options),
    )


def _strings(node: ast.AST) -> list[str]:
    constants = (part.value for part in walk(node) if type(part) is ast.Constant)
    return [text for text in constants if isinstance(text, str)]


def _devices(texts: list[str]) -> Iterable[str]:
    """Beside CUDA, another back end is its host's."""
    is_cuda = any(text.startswith("cuda") for text in texts)
    return (text for text in texts if not (is_cuda and OTHER_BACK_ENDS.fullmatch(text)))
