"""TileLang reads a function when its decorator runs, and a `jit` function at its first call too."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

from kcheck.guard import heap, policy, reads
from kcheck.guard.adapters import serve_source
from kcheck.guard.patches import Patches

Hook = Callable[..., Any]

DECORATORS = {("tilelang", name) for name in ("jit", "prim_func", "macro", "inline", "meta_class")}


def existing_kernels() -> Iterator[object]:
    builder = sys.modules.get("tilelang.language.eager.builder")
    for name in ("JITFunc", "Macro", "PrimFunc"):
        if isinstance(kind := getattr(builder, name, None), type):
            yield from (getattr(each, "orig_func", None) for each in heap.instances(kind))
    if kind := getattr(sys.modules.get("tilelang.language.meta"), "_InlineMethod", None):
        yield from (getattr(each, "_func", None) for each in heap.instances(kind))


def _utils(module: ModuleType, patches: Patches) -> None:
    patches.wrap(module, "get_ast", _guarding)
    serve_source(module, patches)


def _guarding(get_ast: Hook) -> Hook:
    def hook(func: object, *args: Any, **kwargs: Any) -> Any:
        reads.note_kernel(func)
        with reads.reading(func) as read:
            tree = get_ast(func, *args, **kwargs)
        reads.confirm(read)
        return tree

    return hook


def _meta(module: ModuleType, patches: Patches) -> None:
    """A method under `T.inline` or `T.meta_class` is read at its first call, as a macro."""
    serve_source(module, patches)
    if method := getattr(module, "_InlineMethod", None):
        patches.wrap(method, "__init__", _recording)


def _recording(initialise: Hook) -> Hook:
    def hook(self: object, func: object, *args: Any, **kwargs: Any) -> None:
        reads.note_kernel(func)
        initialise(self, func, *args, **kwargs)

    return hook


def _builder(module: ModuleType, patches: Patches) -> None:
    """The guard itself does not need this, so a release that lacks it leaves no gap."""
    if hasattr(module, "mutate"):
        patches.wrap(module, "mutate", _announcing)


def _announcing(mutate: Hook) -> Hook:
    """A kernel is traced by calling what `gen` gives, with its arguments by name."""

    def hook(func: object) -> Any:
        generator = mutate(func)
        rewritten = generator.gen

        def trace(builder: object, /, *args: Any, **kwargs: Any) -> Any:
            if policy.watcher:
                policy.watcher.before_tilelang_trace(func, kwargs)
            return rewritten(builder)(*args, **kwargs)

        if policy.watcher:
            generator.gen = lambda builder: partial(trace, builder)
        return generator

    return hook


POINTS = {
    "tilelang.language.eager.utils": _utils,
    "tilelang.language.eager.builder": _builder,
    "tilelang.language.meta": _meta,
}
