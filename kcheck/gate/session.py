"""A whole program behind the gate, for `kcheck compile` and `pytest --kcheck`.

These have a report of their own. So a compiler's exception reaches the program as it is, for the
program may expect it, and gets its diagnostics only if it comes out at the top.
"""

import inspect
import traceback
from collections.abc import Mapping
from importlib import util
from types import FunctionType
from typing import NamedTuple

from kcheck import guard
from kcheck.diagnostics.model import Diagnostic
from kcheck.diagnostics.render.report import Lines
from kcheck.errors import CheckError
from kcheck.gate import backend, places, verdicts
from kcheck.gate.files import Files
from kcheck.gate.live.calls import check_tilelang_trace
from kcheck.gate.texts import Texts
from kcheck.guard import hooks, policy, report
from kcheck.settings.errors import UsageError

INSTALL = {"cutlass": "nvidia-cutlass-dsl", "tilelang": "tilelang", "triton": "triton"}
"""What to give pip for each DSL's package."""


class Outcome(NamedTuple):
    diagnostics: list[Diagnostic]
    unconfirmed: list[Diagnostic]
    """Predicted rejections of code that the compiler did not reject."""


def require_a_dsl() -> None:
    if not any(map(util.find_spec, INSTALL)):
        raise UsageError(f"no DSL is installed: pip install {' or '.join(INSTALL.values())}")


class Session(verdicts.Listener):
    def __init__(self) -> None:
        self.functions: set[str] = set()
        """Those that reached the gate, each by its place."""
        self.texts = Texts()
        self._files = Files(self.texts)
        self._advice: list[Diagnostic] = []
        self._unconfirmed: list[Diagnostic] = []
        self._pending: list[Diagnostic] = []
        """Predictions for traces whose lowering may be yet to come."""
        self._rejections: list[tuple[BaseException, list[Diagnostic]]] = []

    def start(self) -> None:
        """Call it again where the program may have installed the guard itself. Its mode stays."""
        verdicts.listener, policy.watcher = self, self
        rules = policy.installed or policy.Policy()
        if not rules.preflight:
            guard.install(rules.on_stale, preflight=True)

    def stop(self) -> None:
        verdicts.listener, policy.watcher = verdicts.Listener(), None
        guard.uninstall()

    def analysed(self, function: FunctionType, advice: list[Diagnostic], lines: Lines) -> None:
        self.functions.add(f"{function.__code__.co_filename}:{function.__qualname__}")
        self._advice += advice

    def unconfirmed(self, predicted: list[Diagnostic], lines: Lines) -> None:
        self._unconfirmed += predicted

    def confirmed(self, predicted: list[Diagnostic], error: Exception, lines: Lines) -> None:
        self._rejections.append((error, predicted))

    def before_trace(self, function: object) -> None:
        if type(function) is FunctionType and places.is_users_file(function.__code__.co_filename):
            found: list[Diagnostic] = []
            is_as_written = True
            with verdicts.crash_logged(function):
                found, is_as_written = self._files.in_function(function)
            # If the program has changed what the text says, only the compiler can refuse it.
            self._judge(function, found, verdicts.SILENT_RULES if is_as_written else frozenset())

    def before_tilelang_trace(self, function: object, arguments: Mapping[str, object]) -> None:
        if type(function) is FunctionType and places.is_users_file(function.__code__.co_filename):
            found: list[Diagnostic] = []
            with verdicts.crash_logged(function):
                around = _variables_around(function)
                found = check_tilelang_trace(function, arguments, around, find_text=self.texts.find)
                found = [each for each in found if not self.texts.is_suppressed(each)]
            self._judge(function, found, verdicts.SILENT_RULES)

    def _judge(
        self, function: FunctionType, found: list[Diagnostic], silent: frozenset[str]
    ) -> None:
        verdict = verdicts.Verdict.of(found, silent)
        self.analysed(function, verdict.advice, self.texts.lines)
        self._pending += verdict.predicted
        if verdict.silent:
            raise verdicts.refusal(verdict.silent, self.texts.lines)

    def conclude(self, error: BaseException | None, path: str, *, any_error: bool) -> Outcome:
        """All that was found since the last call, given the exception that ended the work.

        An exception that no compiler raised is reported only with `any_error`, at `path` if it has
        no better place.
        """
        errors = self._explain(error, path, any_error) if error else []
        shown = {(each.rule, each.span) for each in errors}
        rest = [d for d in self._unconfirmed + self._pending if (d.rule, d.span) not in shown]
        found = [*errors, *self._advice, *(report.unguarded(*gap) for gap in hooks.gaps)]
        self._advice, self._unconfirmed, self._pending, self._rejections = [], [], [], []
        return Outcome(_distinct(found), _distinct(rest))

    def _explain(self, error: BaseException, path: str, any_error: bool) -> list[Diagnostic]:
        chain = places.causes(error)
        if refused := next((each for each in chain if isinstance(each, CheckError)), None):
            return refused.diagnostics
        by_compiler = places.is_from_compiler(error)
        predicted = [d for raised, found in self._rejections if raised in chain for d in found]
        if not predicted:
            with verdicts.crash_logged(error):
                predicted = self._from_the_text(error)
            predicted += self._pending if by_compiler else ()
        lines = self.texts.lines
        if predicted:
            return verdicts.with_compilers_own(_distinct(predicted), error, lines)
        return [backend.describe(error, path, lines)] if by_compiler or any_error else []

    def _from_the_text(self, error: BaseException) -> list[Diagnostic]:
        """What `kcheck check` says of the way to an error. A warning must be on its very line."""
        nearby = verdicts.Verdict.of(self._files.on_the_way_to(error), verdicts.SILENT_RULES)
        origin = places.origin(error)
        return nearby.predicted + [d for d in nearby.advice if origin and d.span[:2] == origin[:2]]


def _distinct(found: list[Diagnostic]) -> list[Diagnostic]:
    return list({(each.rule, each.span): each for each in found}.values())


def _variables_around(function: FunctionType) -> Mapping[str, object]:
    """Those of the factory that is defining `function` at this moment, if one is."""
    for frame, _ in traceback.walk_stack(None):
        if any(each is function.__code__ for each in frame.f_code.co_consts):
            return dict(frame.f_locals) if frame.f_code.co_flags & inspect.CO_OPTIMIZED else {}
    return {}
