"""Where the TileLang rules are entered."""

import ast

from kcheck.dialects.tilelang.values import Memory
from kcheck.engine.regions import Region, RegionKind
from kcheck.rules.checks import Checks
from kcheck.rules.finding import Mark

CHECKS = Checks("tilelang")
describe = CHECKS.describe


def block_mark(block: Region, message: str = "") -> Mark:
    said = {
        RegionKind.IF: "this `if` is decided on the device",
        RegionKind.WITH: "the launch ends with this block",
    }
    message = message or said.get(block.kind, "this loop runs on the device")
    return Mark(block.frame.module, block.node, message)


def allocation_mark(memory: Memory, message: str) -> Mark:
    return Mark(memory.origin.module, memory.origin.node, message)


def sibling(call: ast.AST, name: str) -> str:
    """How a fix spells a function of the language, in the dialect that `call` uses."""
    func = call.func if isinstance(call, ast.Call) else None
    if type(func) is ast.Attribute:
        return f"{ast.unparse(func.value)}.{name}"
    return f"${{tilelang.language.{name}}}"
