"""The hooks that put CuTe DSL's compiles behind the gate, which loads only under `preflight`."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from kcheck.guard import policy
from kcheck.guard.patches import Patches

if TYPE_CHECKING:
    from kcheck.gate.preflight import Prediction

Hook = Callable[..., Any]


def around_compile(compile_: Hook) -> Hook:
    """`cute.compile`, `cute.compile_to` and `cute.experimental.compile` all come through here."""

    def hook(self: object, *args: Any, **kwargs: Any) -> Any:
        rules = policy.current()
        if not (rules and rules.preflight and args):
            return compile_(self, *args, **kwargs)
        from kcheck.gate import preflight

        with preflight.passed(self, args[0], args[1:], kwargs):
            return compile_(self, *args, **kwargs)

    return hook


class _Pending(threading.local):
    prediction: Prediction | None = None
    """For the function that the DSL has just read, and will now call."""
    tracing: Prediction | None = None
    """For the call in progress, until its trace has ended."""


class DirectCalls:
    """Carries the gate's prediction from the DSL's read of a function to the end of its trace.

    The call then goes on to launch, and a failure there confirms nothing.
    """

    def __init__(self, base: type, patches: Patches) -> None:
        self._pending = _Pending()

        # These are on the path of every direct call, so they are left alone until needed.
        @cache
        def follow_calls() -> None:
            patches.wrap(base, "_func", self._around_call)
            patches.wrap(base, "generate_original_ir", self._around_trace)

        self._follow_calls = follow_calls

    def around_read(self, run_preprocessor: Hook) -> Hook:
        def hook(dsl: object, function: Any, *args: Any, **kwargs: Any) -> Any:
            rules, prediction = policy.current(), None
            if rules and rules.preflight:
                from kcheck.gate import preflight

                prediction = preflight.check_direct_call(function, sys._getframe(1))
            try:
                result = run_preprocessor(dsl, function, *args, **kwargs)
            except Exception as error:
                if prediction:
                    prediction.failed(error)
                raise
            if prediction:
                self._follow_calls()
                self._pending.prediction = prediction
            return result

        return hook

    def _around_call(self, call: Hook) -> Hook:
        pending = self._pending

        def hook(*args: Any, **kwargs: Any) -> Any:
            if pending.prediction is None:
                return call(*args, **kwargs)
            pending.tracing, pending.prediction = pending.prediction, None
            try:
                return call(*args, **kwargs)
            except Exception as error:
                if pending.tracing:
                    pending.tracing.failed(error)
                raise
            finally:
                pending.tracing = None

        return hook

    def _around_trace(self, trace: Hook) -> Hook:
        pending = self._pending

        def hook(*args: Any, **kwargs: Any) -> Any:
            result = trace(*args, **kwargs)
            if pending.tracing:
                pending.tracing.compiled()
                pending.tracing = None
            return result

        return hook
