"""The guard and the analyzer first, then the real compiler."""

from importlib import import_module
from typing import Any

from kcheck.gate import preflight
from kcheck.guard import hooks
from kcheck.guard.patches import unseen

__all__ = ["compile"]


class _Compile:
    """`kcheck.compile(fn, *args, **kwargs)` stands in for `cute.compile`, `[options]` included.

    It raises `StaleSourceError` rather than compile text that is not the imported code, and
    `CheckError` for an error that the compiler would accept in silence. If the compiler fails where
    the analyzer expected it to, `CheckError` has every error for these arguments. Otherwise it is
    `cute.compile`. The guard need not be installed; if it is, its mode applies.
    """

    def __init__(self, backend: Any = None) -> None:
        self._backend = backend

    def __getitem__(self, options: object) -> "_Compile":
        return _Compile(_cute_compile()[options])

    @unseen
    def __call__(self, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        backend = self._backend or _cute_compile()
        with hooks.attached(), preflight.passed(backend, fn, args, kwargs):
            return backend(fn, *args, **kwargs)

    @unseen
    def compile_to(self, target: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        """`cute.compile_to`, in the releases that have it."""
        backend = self._backend or _cute_compile()
        compile_to = backend.compile_to
        with hooks.attached(), preflight.passed(backend, fn, args, kwargs):
            return compile_to(target, fn, *args, **kwargs)

    @unseen
    def to_precompiled_mlir(self, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        """`cute.compile.to_precompiled_mlir`, in the releases that have it."""
        backend = self._backend or _cute_compile()
        to_precompiled_mlir = backend.to_precompiled_mlir
        with hooks.attached(), preflight.passed(backend, fn, args, kwargs):
            return to_precompiled_mlir(fn, *args, **kwargs)


def _cute_compile() -> Any:
    try:
        backend = import_module("cutlass.cute").compile
    except ModuleNotFoundError as error:
        if error.name not in ("cutlass", "cutlass.cute"):
            raise
        message = "kcheck.compile needs CuTe DSL: pip install nvidia-cutlass-dsl"
        raise ModuleNotFoundError(message, name=error.name) from None
    if isinstance(backend, _Compile):  # someone set `cute.compile = kcheck.compile`
        return import_module("cutlass.base_dsl.compiler").CompileCallable()
    return backend


compile = _Compile()
