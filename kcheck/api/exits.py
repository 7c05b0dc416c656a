"""How a block of statements ends, and what a handler catches."""

import ast
import builtins
import enum
from collections.abc import Sequence

from kcheck.semantic.syntax import last_name

_ABORTS = {"exit", "skip", "skipTest", "fail"}


class Exit(enum.Enum):
    ABORT = enum.auto()
    """The program, or the test, stops."""
    LEAVE = enum.auto()
    """It goes on elsewhere."""


def catches(caught: ast.expr | None, error: str) -> bool:
    """Whether `except` with this type, or none, handles the error of that name."""
    if isinstance(caught, ast.Tuple):
        return any(catches(item, error) for item in caught.elts)
    name = (last_name(caught) if caught else None) or ""
    if error == "ModuleNotFoundError" and name == "ImportError":
        return True
    # A name that is not a built-in error's may be a tuple of them, or the DSL's wrapper for one.
    return name in (error, "Exception", "BaseException") or not hasattr(builtins, name)


def exit_of(block: Sequence[ast.stmt]) -> Exit | None:
    match block[-1:]:
        case [ast.Raise()]:
            return Exit.ABORT
        case [ast.Expr(ast.Call(callee))] if last_name(callee) in _ABORTS:
            return Exit.ABORT
        case [ast.Return() | ast.Continue() | ast.Break()]:
            return Exit.LEAVE
    return None
