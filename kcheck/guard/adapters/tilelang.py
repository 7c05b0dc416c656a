"""TileLang reads a function when its decorator runs, and a `jit` function at its first call too."""

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from kcheck.guard import heap, reads
from kcheck.guard.adapters import serve_source
from kcheck.guard.patches import Patches

DECORATORS = {("tilelang", "jit"), ("tilelang", "prim_func"), ("tilelang", "macro")}


def existing_kernels() -> Iterator[object]:
    builder = sys.modules.get("tilelang.language.eager.builder")
    for name in ("JITFunc", "Macro", "PrimFunc"):
        if isinstance(kind := getattr(builder, name, None), type):
            yield from (getattr(each, "orig_func", None) for each in heap.instances(kind))


def _utils(module: ModuleType, patches: Patches) -> None:
    patches.wrap(module, "get_ast", _guarding)
    serve_source(module, patches)


def _guarding(get_ast: Callable[..., Any]) -> Callable[..., Any]:
    def hook(func: object, *args: Any, **kwargs: Any) -> Any:
        reads.note_kernel(func)
        with reads.reading(func) as read:
            tree = get_ast(func, *args, **kwargs)
        reads.confirm(read)
        return tree

    return hook


POINTS = {"tilelang.language.eager.utils": _utils, "tilelang.language.meta": serve_source}
