"""Triton reads a function when its decorator runs; its interpreter does at the first launch."""

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from kcheck.guard import heap, policy, reads
from kcheck.guard.adapters import serve_source
from kcheck.guard.patches import Patches, require

Hook = Callable[..., Any]

DECORATORS = {("triton", "jit"), ("triton", "constexpr_function")}


def existing_kernels() -> Iterator[object]:
    reader = _reader(sys.modules["triton.runtime.jit"])
    yield from (getattr(each, "fn", None) for each in heap.instances(reader))


def _reader(module: ModuleType) -> Any:
    """The class whose constructor reads source. Older releases have only the subclass."""
    return getattr(module, "JITCallable", None) or require(module, "JITFunction")


def _jit(module: ModuleType, patches: Patches) -> None:
    patches.wrap(_reader(module), "__init__", _guarding)
    if hasattr(_reader(module), "parse"):
        patches.wrap(_reader(module), "parse", _announcing)
    serve_source(module, patches)


def _guarding(initialise: Hook) -> Hook:
    def hook(self: object, fn: object, *args: Any, **kwargs: Any) -> None:
        reads.note_kernel(fn)
        with reads.reading(fn) as read:
            initialise(self, fn, *args, **kwargs)
        reads.confirm(read)

    return hook


def _announcing(parse: Hook) -> Hook:
    """A compile parses the kernel and its callees, even if it then finds them in the disk cache."""

    def hook(self: Any) -> Any:
        if policy.watcher:
            policy.watcher.before_trace(self.fn)
        return parse(self)

    return hook


def _interpreter(module: ModuleType, patches: Patches) -> None:
    patches.wrap(require(module, "FunctionRewriter"), "rewrite_ast", _guarding_rewrite)
    serve_source(module, patches)


def _guarding_rewrite(rewrite_ast: Hook) -> Hook:
    def hook(self: Any) -> Any:
        with reads.reading(self.fn):
            if policy.watcher:
                policy.watcher.before_trace(self.fn)
            return rewrite_ast(self)

    return hook


POINTS = {"triton.runtime.jit": _jit, "triton.runtime.interpreter": _interpreter}
