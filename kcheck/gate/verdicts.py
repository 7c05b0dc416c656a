"""What becomes of the analyzer's findings. The compiler has the last word wherever it has one."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.diagnostics.render import plain
from kcheck.diagnostics.render.report import Lines
from kcheck.errors import CheckError

SILENT_RULES = frozenset(
    {"uninitialized-read", "parallel-race", "whole-buffer-atomic", "lost-write"}
    | {"trace-time-effect", "replayed-bind", "duplicated-effect"}
)
"""The errors that a compiler may accept without a word. Every other predicts a rejection."""

log = logging.getLogger("kcheck")


class Verdict(NamedTuple):
    """The findings for one compile."""

    silent: list[Diagnostic]
    """They stop it before the backend."""
    predicted: list[Diagnostic]
    """They are raised only if the compiler fails too."""
    advice: list[Diagnostic]

    @classmethod
    def of(cls, found: Iterable[Diagnostic], silent_rules: frozenset[str]) -> "Verdict":
        verdict = cls([], [], [])
        for each in found:
            if each.severity == "warning" or each.rule == "internal-error":
                verdict.advice.append(each)
            elif each.severity == "error":
                (verdict.silent if each.rule in silent_rules else verdict.predicted).append(each)
        return verdict


class Listener:
    """Takes what the gate does not raise. This one logs it, once."""

    def __init__(self) -> None:
        self._logged: set[tuple[str, Span]] = set()

    def analysed(self, function: object, advice: list[Diagnostic], lines: Lines) -> None:
        self._log("", advice, lines)

    def unconfirmed(self, predicted: list[Diagnostic], lines: Lines) -> None:
        self._log("the compiler did not confirm what kcheck predicted:\n", predicted, lines)

    def _log(self, heading: str, found: list[Diagnostic], lines: Lines) -> None:
        fresh = [each for each in found if (each.rule, each.span) not in self._logged]
        self._logged.update((each.rule, each.span) for each in fresh)
        if fresh:
            log.warning("%s%s", heading, plain(fresh, lines))


listener = Listener()


def refusal(errors: list[Diagnostic], lines: Lines) -> CheckError:
    return CheckError(errors, plain(errors, lines))


def with_compilers_own(predicted: list[Diagnostic], own: Diagnostic) -> list[Diagnostic]:
    """One report for one cause: the compiler's joins the prediction that it confirms, if any."""
    by_place = [each for each in predicted if _places(each) & {own.span[:2]}]
    by_code = [each for each in predicted if own.code and each.code == own.code]
    confirmed = next(
        iter([each for each in by_place if each in by_code] + by_place + by_code), None
    )
    if confirmed is None:
        return [*predicted, own]
    notes = (*confirmed.notes, f"the compiler says: {own.message}", *own.notes)
    joined = replace(confirmed, notes=notes, code=own.code or confirmed.code)
    return [joined if each is confirmed else each for each in predicted]


def _places(found: Diagnostic) -> set[tuple[object, ...]]:
    return {span[:2] for span in (found.span, *(label.span for label in found.labels))}
