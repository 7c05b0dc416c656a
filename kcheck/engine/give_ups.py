"""The record of where a limit kept something from being analysed."""

import ast
from enum import auto
from typing import NamedTuple

from kcheck.engine.closures import Frame
from kcheck.logic.tags import Tag


class Reason(Tag):
    """`rules/give_ups.py` says what each means."""

    TRACED_STATEMENTS = auto()
    PLAIN_STATEMENTS = auto()
    CALL_SITE_STATEMENTS = auto()
    CALL_DEPTH = auto()
    RECURSION = auto()
    SUMMARY = auto()
    LOOP = auto()
    ITEMS = auto()
    ALTERNATIVES = auto()
    IMPORTED_FILES = auto()
    CONDITIONS = auto()
    NESTING = auto()
    DECORATOR = auto()


class GiveUp(NamedTuple):
    reason: Reason
    node: ast.AST
    frame: Frame


class Budget(NamedTuple):
    last_step: int
    reason: Reason
    """For giving up a call that does not fit."""
