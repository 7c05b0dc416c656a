"""A generated program, and its text."""

from typing import NamedTuple

from .statements import CONSTANTS, Seen

IMPORTS = """import cutlass
import cutlass.cute as cute
import cutlass.utils
from cutlass.cute.nvgpu import cpasync, warp
from cutlass.cute.runtime import make_fake_compact_tensor
"""
PROLOGUE = ("tid, _, _ = cute.arch.thread_idx()", "smem = cutlass.utils.SmemAllocator()")
_PARAMETERS = ", ".join(
    ["a: cute.Tensor, b: cute.Tensor, n: cutlass.Int32"]
    + [f"{name}: cutlass.Constexpr[int]" for name in CONSTANTS]
)


class Program(NamedTuple):
    inputs: list[str]
    """The expressions that make `a` and `b`."""
    statements: list[str]
    types: dict[str, Seen]
    """Of each variable that was assigned before any rejection."""
    objection: str
    """Empty if the compiler traces and verifies it."""

    def text(self, with_caller: bool) -> str:
        body = "".join(f"    {line}\n" for line in (*PROLOGUE, *self.statements))
        names = ", ".join(["a", "b", "n", *CONSTANTS])
        values = ", ".join([*self.inputs, "cutlass.Int32(4)", *map(str, CONSTANTS.values())])
        return (
            f"{IMPORTS}\n\n@cute.kernel\ndef kernel({_PARAMETERS}):\n{body}\n\n"
            f"@cute.jit\ndef entry({_PARAMETERS}):\n"
            f"    kernel({names}).launch(grid=(1, 1, 1), block=(32, 1, 1))\n"
        ) + f"\n\ndef build():\n    cute.compile(entry, {values})\n" * with_caller
