"""The gate around a CuTe DSL compile: verify the source, analyse the call, hear the compiler."""

import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, NamedTuple

from kcheck.diagnostics.model import Diagnostic
from kcheck.dialects.cute import call_sites, capabilities
from kcheck.errors import CheckError
from kcheck.gate import verdicts
from kcheck.gate.live import calls
from kcheck.gate.texts import Texts
from kcheck.guard import policy, reads
from kcheck.guard.adapters import cute


class Prediction(NamedTuple):
    """The rejections that the analyzer expects of one trace."""

    errors: list[Diagnostic]
    texts: Texts

    def compiled(self) -> None:
        verdicts.listener.unconfirmed(self.errors, self.texts.lines)

    def failed(self, error: Exception) -> None:
        """May raise `CheckError`. If it returns, the caller lets `error` go on up."""
        if self.errors and not isinstance(error, CheckError):
            verdicts.listener.confirmed(self.errors, error, self.texts.lines)


@contextmanager
def passed(
    compiler: object, fn: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Iterator[None]:
    """Surround a call of `compiler`. Within it the source is guarded, and nothing is analysed."""
    mode = (policy.current() or policy.Policy()).on_stale
    prediction = _check(fn, args, kwargs, mode, compiler)
    token = policy.override.set(policy.Policy(mode, preflight=False))
    try:
        yield
    except Exception as error:
        prediction.failed(error)
        raise
    finally:
        policy.override.reset(token)
    prediction.compiled()


def check_direct_call(function: Any, frame: FrameType | None) -> Prediction | None:
    """Check a call from the host whose function the DSL is about to read, seen from `frame`.

    The DSL rejects some faults as it reads, before any hookable function receives the arguments.
    So they are taken from the DSL's own frame, which also keeps later calls free of the guard.
    """
    rules = policy.current()
    if rules is None or _is_tracing():
        return None
    for _ in range(6):
        if frame is None:
            break
        scope = frame.f_locals if frame.f_globals["__name__"].startswith("cutlass.") else {}
        if scope.get("func") is function and "args" in scope and "kwargs" in scope:
            if scope.get("executor_name") == "_kernel_helper":  # the host cannot call a kernel
                break
            prediction = _check(function, scope["args"], scope["kwargs"], rules.on_stale)
            return prediction if prediction.errors else None
        frame = frame.f_back
    return None


def _check(
    fn: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    mode: policy.Mode,
    compiler: object = None,
) -> Prediction:
    """Raises for stale source, and for an error that the compiler would accept."""
    texts = Texts()
    entry = _entry(fn)
    if entry is None:
        return Prediction([], texts)
    cute.adopt(entry)
    origin = reads.origin_of(entry)
    if origin and mode != "warn":  # the DSL's read will warn
        reads.enforce(origin, mode)
    verdict = verdicts.Verdict([], [], [])
    if not _is_frontend_next(entry, compiler):
        arguments = {key: value for key, value in kwargs.items() if not _is_control(entry, key)}
        with verdicts.crash_logged(entry):
            found = calls.check_call(fn, args, arguments, find_text=texts.find)
            found = [each for each in found if not texts.is_suppressed(each)]
            verdict = verdicts.Verdict.of(found, _silent_rules())
    verdicts.listener.analysed(entry, verdict.advice, texts.lines)
    if verdict.silent:
        verdicts.listener.unconfirmed(verdict.predicted, texts.lines)
        raise verdicts.refusal(verdict.silent, texts.lines)
    return Prediction(verdict.predicted, texts)


def _is_control(entry: Any, keyword: str) -> bool:
    """`compile_to` passes private keywords on to `compile`."""
    if keyword.startswith("_"):
        return keyword not in inspect.signature(entry).parameters
    return call_sites.is_for_the_compiler(keyword, True, _installed_has)


def _installed_has(capability: str) -> bool:
    return capabilities.CAPABILITIES[capability].is_in(calls.installed_release("cute"))


def _silent_rules() -> frozenset[str]:
    if _installed_has("launch-required"):
        return verdicts.SILENT_RULES
    return verdicts.SILENT_RULES | {"kernel-never-launched"}


def _entry(fn: Any) -> Any:
    """The decorated function that `cute.compile(fn)` would trace. None leaves `fn` to the DSL."""
    if not (inspect.isfunction(fn) or inspect.ismethod(fn)):
        fn = type(fn).__call__
    function = inspect.unwrap(getattr(fn, "__func__", fn))
    return function if hasattr(function, "_dsl_cls") or hasattr(function, "_dsl_object") else None


def _is_frontend_next(entry: Any, compiler: object) -> bool:
    """The analyzer models the default frontend, and this one accepts more."""
    options = getattr(getattr(compiler, "_compile_options", None), "options", {})
    if any(kind.__name__ == "FrontendNext" and each.value for kind, each in options.items()):
        return True
    dsl = getattr(entry, "_dsl_object", None) or entry._dsl_cls._get_dsl()
    return bool(getattr(dsl.envar, "enable_pyir", False))


def _is_tracing() -> bool:
    try:
        return sys.modules["cutlass._mlir.ir"].Context.current is not None
    except ValueError:  # how older bindings say that there is none
        return False
