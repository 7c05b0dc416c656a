"""Reasons to be less than sure of a finding, and the severity that follows from them."""

from collections.abc import Iterable
from typing import NamedTuple

from kcheck.diagnostics.model import Severity
from kcheck.logic.feasibility import Weakness

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class Doubt(NamedTuple):
    """A rule may define doubts of its own, beside itself."""

    ceiling: Severity
    """The greatest severity of a finding that has it."""
    reason: str
    """Shown with the finding. Empty if its message already says so."""
    until_produced: bool = False
    """It is void once a call is seen to produce the specialisation."""


SOME_SPECIALISATIONS = Doubt("warning", "")
NEVER_CALLED = Doubt("warning", "no specialisation of this function's callers was seen to call it")
ONLY_DECLARED = Doubt("warning", "only an annotation or a guess says that this is a runtime value")
UNTRACKED_PATH = Doubt("note", "a test on the way here is of something that was not followed")
MANY_FEATURES = Doubt(
    "note", "it takes so many features at once that callers may well forbid it", True
)
NEEDS_NONE = Doubt("note", "it takes an argument that is None, which callers may never pass", True)
NEEDS_EMPTY = Doubt("note", "it takes an empty tuple or list, which callers may never pass", True)
UNNAMED_VALUE = Doubt("note", "it takes a value that the code never names", True)
OTHER_RANK = Doubt("note", "it takes an argument of a rank that the code may not be meant for")
VALIDATED = Doubt("note", "a check puts these values to a function of the library")
RULED_OUT = Doubt("note", "no call in the project produces that specialisation")
ONLY_IN_DEAD_CODE = Doubt(
    "warning", "no call in the project gets here, but the function cannot compile"
)
UNFOLLOWED = Doubt("note", "callers derive these flags in ways that were not followed to the end")
UNDECLARED_NONE = Doubt("note", "no call passes None, and the parameter is declared otherwise")
UNSEEN_NONE = Doubt("note", "as far as the callers were followed, none leaves that field None")
UNPRODUCED = Doubt("note", "it takes three flags or more, and no call was seen to combine them")

OF_WEAKNESS = {
    Weakness.TIED_TESTS: Doubt("note", "that specialisation may be impossible", True),
    Weakness.UNNAMED_VALUE: UNNAMED_VALUE,
    Weakness.DEAD_ARM: Doubt(
        "note", "a constant test that was not worked out may keep it from here"
    ),
    Weakness.TOO_INVOLVED: Doubt("note", "its conditions were too involved to decide"),
}


def weigh(greatest: Severity, doubts: Iterable[Doubt]) -> tuple[Severity, list[str]]:
    """The severity of a finding of a rule, and the reasons of the doubts that lowered it so far."""
    doubts = list(dict.fromkeys(doubts))
    severity = max([greatest, *(doubt.ceiling for doubt in doubts)], key=SEVERITIES.index)
    decisive = [doubt for doubt in doubts if doubt.ceiling == severity != greatest]
    return severity, [doubt.reason for doubt in decisive if doubt.reason]
