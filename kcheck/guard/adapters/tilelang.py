"""TileLang reads a function when its decorator runs, and a `jit` function at its first call too."""

import sys
from collections.abc import Callable, Iterator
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
    """The guard itself needs neither of these, so a release that lacks one leaves no gap."""
    if hasattr(module, "mutate"):
        patches.wrap(module, "mutate", _announcing_kernel)
    if hasattr(module, "Macro"):
        patches.wrap(module.Macro, "__init__", _announcing_macro)


def _announcing_kernel(mutate: Hook) -> Hook:
    def hook(func: object) -> Any:
        generator = mutate(func)
        _announce_traces(generator, func)
        return generator

    return hook


def _announcing_macro(initialise: Hook) -> Hook:
    def hook(self: Any, *args: Any, **kwargs: Any) -> None:
        initialise(self, *args, **kwargs)
        _announce_traces(self.ir_gen, self.orig_func)

    return hook


def _announce_traces(generator: Any, func: object) -> None:
    """Each trace starts by asking `gen` for the rewritten function."""
    if policy.before_trace is None:
        return
    rewritten = generator.gen

    def gen(builder: object) -> Any:
        policy.announce_trace(func)
        return rewritten(builder)

    generator.gen = gen


POINTS = {
    "tilelang.language.eager.utils": _utils,
    "tilelang.language.eager.builder": _builder,
    "tilelang.language.meta": _meta,
}
