"""What becomes of the analyzer's findings. The compiler has the last word wherever it has one."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import FunctionType
from typing import NamedTuple

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.diagnostics.render import plain
from kcheck.diagnostics.render.report import Lines
from kcheck.errors import CheckError
from kcheck.gate import backend, places

SILENT_RULES = frozenset(
    {"uninitialized-read", "parallel-race", "whole-buffer-atomic", "lost-write"}
    | {"trace-time-effect", "replayed-bind", "duplicated-effect", "unwritten-output"}
    | {"static-tensor-for-dynamic-layout", "shared-memory-race", "missing-async-wait"}
    | {"barrier-mismatch", "barrier-not-called", "divergent-collective", "out-of-bounds"}
    | {"launch-limit", "register-budget"}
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
    """Is told how each compile went. This one logs, once, what it does not raise."""

    def __init__(self) -> None:
        self._logged: set[tuple[str, Span]] = set()

    def analysed(self, function: FunctionType, advice: list[Diagnostic], lines: Lines) -> None:
        self._log("", advice, lines)

    def unconfirmed(self, predicted: list[Diagnostic], lines: Lines) -> None:
        self._log("the compiler did not confirm what kcheck predicted:\n", predicted, lines)

    def confirmed(self, predicted: list[Diagnostic], error: Exception, lines: Lines) -> None:
        """The compiler raised `error`, which goes on up if this returns."""
        raise refusal(with_compilers_own(predicted, error, lines), lines) from error

    def _log(self, heading: str, found: list[Diagnostic], lines: Lines) -> None:
        fresh = [each for each in found if (each.rule, each.span) not in self._logged]
        self._logged.update((each.rule, each.span) for each in fresh)
        if fresh:
            log.warning("%s%s", heading, plain(fresh, lines))


listener = Listener()


@contextmanager
def crash_logged(subject: object) -> Iterator[None]:
    """A fault in the analyzer must not stop a compile, or hide the compiler's error."""
    try:
        yield
    except Exception:
        log.warning("kcheck could not analyse %r", subject, exc_info=True)


def refusal(errors: list[Diagnostic], lines: Lines) -> CheckError:
    return CheckError(errors, plain(errors, lines))


def with_compilers_own(
    predicted: list[Diagnostic], error: BaseException, lines: Lines
) -> list[Diagnostic]:
    """One report for one cause: the compiler's joins the prediction that it confirms, if any."""
    own = backend.describe(error, predicted[0].path, lines)

    def likeness(found: Diagnostic) -> tuple[bool, bool]:
        return bool(own.code) and found.code == own.code, own.span[:2] in _places(found)

    best = max(predicted, key=likeness)
    if not (any(likeness(best)) or places.is_placeless(error, lines)):
        return [*predicted, own]
    notes = (*best.notes, f"the compiler says: {own.message}", *own.notes)
    joined = replace(best, notes=notes, code=own.code or best.code)
    return [joined if each is best else each for each in predicted]


def _places(found: Diagnostic) -> set[tuple[object, ...]]:
    return {span[:2] for span in (found.span, *(label.span for label in found.labels))}
