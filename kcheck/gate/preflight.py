"""What happens before a CuTe DSL compile: verify the source, then analyse the call."""

import inspect
import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from types import FrameType
from typing import Any

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.diagnostics.render import plain
from kcheck.diagnostics.render.report import Lines, disk_lines
from kcheck.errors import CheckError
from kcheck.guard import health, policy, reads, snapshots
from kcheck.guard.adapters import cute
from kcheck.guard.origins import Origin

# Keywords of `cute.compile` that never reach the function.
_CONTROLS = frozenset(
    {"options", "trace_finalize_hooks", "no_cache", "no_jit_engine", "compile_only", "pipeline"}
    | {"gpu_module_attrs", "compile_to_precompiled_mlir", "extra_link_libs", "export_name"}
)

_log = logging.getLogger("kcheck")
_logged: set[tuple[str, Span]] = set()

listener: Callable[[Any, list[Diagnostic]], None] | None = None
"""Takes each analysed function and the findings that did not block, in place of the log."""


@contextmanager
def passed(
    backend: object, fn: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Iterator[None]:
    """Check a call of `backend`, then guard the compile without checking the call again."""
    mode = (policy.current() or policy.Policy()).on_stale
    if entry := _entry(fn):
        arguments = {key: value for key, value in kwargs.items() if key not in _CONTROLS}
        _check(entry, fn, args, arguments, mode, analyse=not _is_frontend_next(entry, backend))
    token = policy.override.set(policy.Policy(mode, preflight=False))
    try:
        yield
    finally:
        policy.override.reset(token)


def check_direct_call(function: Any, frame: FrameType | None) -> None:
    """Check a call from the host whose function the DSL is about to read, seen from `frame`.

    The DSL rejects some faults as it reads, before any hookable function receives the arguments.
    So they are taken from the DSL's own frame, which also keeps later calls free of the guard.
    """
    rules = policy.current()
    if rules is None or _is_tracing():
        return
    for _ in range(6):
        if frame is None:
            return
        scope = frame.f_locals if frame.f_globals["__name__"].startswith("cutlass.") else {}
        if scope.get("func") is function and "args" in scope and "kwargs" in scope:
            kwargs = {key: value for key, value in scope["kwargs"].items() if key not in _CONTROLS}
            analyse = not _is_frontend_next(function)
            _check(function, function, scope["args"], kwargs, rules.on_stale, analyse=analyse)
            return
        frame = frame.f_back


def _check(
    entry: Any,
    fn: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    mode: policy.Mode,
    *,
    analyse: bool,
) -> None:
    cute.adopt(entry)
    origin = reads.origin_of(entry)
    if origin and mode != "warn":  # the DSL's read will warn
        reads.enforce(origin, mode)
    if fn is entry:  # the analyzer would take a function out of its wrapper for plain Python
        fn = wraps(entry)(lambda: None)
    texts = _imported_texts(origin)
    found = _analyse(fn, args, kwargs, texts) if analyse and origin and origin.text else []
    advice = [each for each in found if each.severity == "warning" or each.rule == "internal-error"]
    if listener:
        listener(entry, advice)
    else:
        _log_once(advice, texts)
    if errors := _blocking(found):
        raise CheckError(errors, plain(errors, _lines(texts)))


def _analyse(
    fn: Any, args: Sequence[Any], kwargs: Mapping[str, Any], texts: dict[str, str]
) -> list[Diagnostic]:
    try:
        from kcheck.analysis.live import check_call

        found = check_call(fn, tuple(args), dict(kwargs), texts=texts)
        return [each for each in found if not _is_suppressed(each, texts)]
    except Exception:
        _log.warning("kcheck could not analyse %r, and lets it compile", fn, exc_info=True)
        return []


def _is_suppressed(found: Diagnostic, texts: dict[str, str]) -> bool:
    from kcheck.runner.suppressions import MARK, read_suppressions
    from kcheck.source.files import Source

    data = "\n".join(_lines(texts)(found.span) or ()).encode()
    comments = read_suppressions(Source(found.path, data)) if MARK in data else []
    return any(comment.covers(found) for comment in comments)


def _blocking(found: list[Diagnostic]) -> list[Diagnostic]:
    errors = [each for each in found if each.severity == "error" and each.rule != "internal-error"]
    if not errors:
        return []
    # Where the imported text is lost, the analyzer read some other code. The guard will say so.
    lost = {origin.path for origin, _ in health.stale_kernels() if not _is_analysed(origin)}
    return [
        each
        for each in errors
        if lost.isdisjoint([each.path, *(label.span.path for label in each.labels)])
    ]


def _is_analysed(origin: Origin) -> bool:
    """Whether the analyzer was given the imported text of this stale kernel."""
    return origin.text is not None and snapshots.newest(origin.path) is not None


def _log_once(advice: list[Diagnostic], texts: dict[str, str]) -> None:
    fresh = [each for each in advice if (each.rule, each.span) not in _logged]
    _logged.update((each.rule, each.span) for each in fresh)
    if fresh:
        _log.warning("%s", plain(fresh, _lines(texts)))


def _entry(fn: Any) -> Any:
    """The decorated function that `cute.compile(fn)` would trace. None leaves `fn` to the DSL."""
    if not (inspect.isfunction(fn) or inspect.ismethod(fn)):
        fn = type(fn).__call__
    function = inspect.unwrap(getattr(fn, "__func__", fn))
    return function if hasattr(function, "_dsl_cls") or hasattr(function, "_dsl_object") else None


def _is_frontend_next(entry: Any, backend: object = None) -> bool:
    """The analyzer models the default frontend, and this one accepts more."""
    options = getattr(getattr(backend, "_compile_options", None), "options", {})
    if any(kind.__name__ == "FrontendNext" and each.value for kind, each in options.items()):
        return True
    dsl = getattr(entry, "_dsl_object", None) or entry._dsl_cls._get_dsl()
    return bool(getattr(dsl.envar, "enable_pyir", False))


def _is_tracing() -> bool:
    try:
        return sys.modules["cutlass._mlir.ir"].Context.current is not None
    except ValueError:  # how older bindings say that there is none
        return False


def _imported_texts(entry: Origin | None) -> dict[str, str]:
    """The imported text of the entry's file, and of each file that has changed on disk."""
    texts = [*snapshots.changed(), *([entry.text] if entry and entry.text else [])]
    return {each.path: each.source for each in texts}


def _lines(texts: dict[str, str]) -> Lines:
    disk = disk_lines()
    return lambda span: texts[span.path].split("\n") if span.path in texts else disk(span)
