"""Where the TileLang rules are entered."""

import ast
from textwrap import dedent

from kcheck.diagnostics.model import Severity
from kcheck.diagnostics.rule import Rule
from kcheck.dialects.tilelang.values import Memory
from kcheck.engine.frames import Region
from kcheck.rules.finding import Checks, Mark

CHECKS = Checks()
RULES: list[Rule] = []


def describe(
    name: str,
    summary: str,
    why: str,
    bad: str,
    good: str,
    severity: Severity = "error",
    releases: str = "all",
    fixable: bool = False,
) -> Rule:
    why, bad, good = (dedent(text).strip() for text in (why, bad, good))
    rule = Rule(name, "tilelang", severity, summary, why, bad, good, releases, fixable)
    RULES.append(rule)
    return rule


def block_mark(block: Region, message: str = "") -> Mark:
    said = {"if": "this `if` is decided on the device", "with": "the launch ends with this block"}
    message = message or said.get(block.kind, "this loop runs on the device")
    return Mark(block.frame.module, block.node, message)


def allocation_mark(memory: Memory, message: str) -> Mark:
    return Mark(memory.origin.module, memory.origin.node, message)


def sibling(call: ast.AST, name: str) -> str:
    """How a fix spells a function of the language, in the dialect that `call` uses."""
    func = getattr(call, "func", None)
    if type(func) is ast.Attribute:
        return f"{ast.unparse(func.value)}.{name}"
    return f"${{tilelang.language.{name}}}"
