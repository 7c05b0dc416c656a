"""The record of where a limit kept something from being analysed."""

import ast
from enum import auto
from typing import NamedTuple

from kcheck.engine.closures import Frame
from kcheck.logic.tags import Tag


class Reason(Tag):
    STATEMENTS = auto()
    """A call was not followed, because the entry point has used up its statements."""
    CALL_DEPTH = auto()
    RECURSION = auto()
    """A function that is already running was not entered again."""
    CONDITIONS = auto()
    """The entry point was abandoned: its conditions grew too large."""
    NESTING = auto()
    """The entry point was abandoned: Python's own stack ran out."""


class GiveUp(NamedTuple):
    reason: Reason
    node: ast.AST
    frame: Frame
