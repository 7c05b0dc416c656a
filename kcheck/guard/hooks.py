"""Putting the guard in place: watch imports, and attach an adapter to each DSL as it loads."""

from __future__ import annotations

import linecache
import os
import sys
import threading
import warnings
import zipimport
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from kcheck.guard import policy, snapshots, text
from kcheck.guard.patches import MissingHook, Patches


class Dsl(NamedTuple):
    title: str
    adapter: str
    """The module of `kcheck.guard.adapters` whose `POINTS` patch the DSL's modules."""
    package: str
    """Once this is imported, the DSL is in use."""
    required: tuple[str, ...]
    optional: tuple[str, ...]
    """Modules that only some releases have, or that load on demand."""


_PREFLIGHT_POINT = "cutlass.base_dsl.compiler"

DSLS = (
    Dsl(
        "CuTe DSL",
        "cute",
        "cutlass.cute",
        ("cutlass.base_dsl.ast_preprocessor", "cutlass.base_dsl.dsl", _PREFLIGHT_POINT),
        ("cutlass.base_dsl.pyir_callee_rewrite", "cutlass.base_dsl.pyir_class_facts"),
    ),
    Dsl(
        "TileLang",
        "tilelang",
        "tilelang.language",
        ("tilelang.language.eager.utils",),
        ("tilelang.language.eager.builder", "tilelang.language.meta"),
    ),
    Dsl(
        "Triton",
        "triton",
        "triton.language",
        ("triton.runtime.jit",),
        ("triton.runtime.interpreter",),
    ),
)
_WATCHED = {name: dsl for dsl in DSLS for name in (*dsl.required, *dsl.optional, dsl.package)}
_OURS = {"kcheck", *sys.stdlib_module_names}


class Gap(NamedTuple):
    """A hook point that a DSL turned out not to have."""

    dsl: str
    path: str
    missing: str


gaps: list[Gap] = []

after_load: dict[str, Callable[[], None]] = {}
"""What else to do once one of the modules in `DSLS` has run."""

_lock = threading.RLock()
_users = 0
_patches = Patches()
_seen: dict[str, ModuleType] = {}


def install(rules: policy.Policy) -> None:
    with _lock:
        before, policy.installed = policy.installed, rules
        if before is None:
            _acquire()
        if rules.preflight and not (before and before.preflight):
            _seen.pop(_PREFLIGHT_POINT, None)
    snapshots.take_loaded()
    _catch_up()


def uninstall() -> None:
    with _lock:
        if policy.installed is not None:
            policy.installed = None
            snapshots.forget()
            _release()


@contextmanager
def attached() -> Iterator[None]:
    """Have the hooks in place for a while, whether or not the guard is installed."""
    _acquire()
    try:
        _catch_up()
        yield
    finally:
        _release()


def adapters() -> list[ModuleType]:
    """The adapters of the DSLs that are loaded."""
    return [_adapter(dsl) for dsl in DSLS if dsl.required[0] in _seen]


def _acquire() -> None:
    global _users
    with _lock:
        _users += 1
        if _users == 1:
            sys.meta_path.insert(0, _finder)
            _patches.wrap(SourceFileLoader, "get_code", _snapshotting)
            _patches.wrap(zipimport.zipimporter, "get_code", _snapshotting)


def _release() -> None:
    global _users
    with _lock:
        _users -= 1
        if _users == 0:
            # A new list, since another thread may be walking the old one.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not _finder]
            _patches.undo()
            _seen.clear()
            gaps.clear()
            text.take_back(*linecache.cache.copy())


def _snapshotting(get_code: Callable[[Any, str], CodeType | None]) -> Callable[..., Any]:
    def hook(self: object, fullname: str) -> CodeType | None:
        code = get_code(self, fullname)
        # Loading an adapter imports only kcheck and the standard library, so this cannot recurse.
        if code and policy.installed and str(fullname).partition(".")[0] not in _OURS:
            snapshots.on_import(code)
            _catch_up()
        return code

    return hook


def _catch_up() -> None:
    """Attach to modules that loaded before the guard, or through a finder ahead of its own."""
    for name in _WATCHED:
        module = sys.modules.get(name)
        if module is not None and _seen.get(name) is not module:
            spec = getattr(module, "__spec__", None)
            # A module with no file is a placeholder for a DSL that is not installed.
            if spec and spec.has_location and not getattr(spec, "_initializing", False):
                _attach(name, module)


def _attach(name: str, module: ModuleType) -> None:
    dsl = _WATCHED[name]
    adapter = _adapter(dsl)  # before the lock: an import may wait for another thread
    with _lock:
        if not _users or _seen.get(name) is module:
            return
        try:
            if name == dsl.package:
                _require_modules(dsl)
            else:
                adapter.POINTS[name](module, _patches)
            return
        except MissingHook as missing:
            gap = Gap(dsl.title, module.__file__ or name, str(missing))
            gaps.append(gap)
        finally:
            _seen[name] = module  # only now may another thread count on the patches
    _announce(gap)


def _require_modules(dsl: Dsl) -> None:
    for name in dsl.required:
        top, *rest = name.split(".")
        folders = getattr(sys.modules.get(top), "__path__", ())
        files = (os.path.join(folder, *rest) + ".py" for folder in folders)
        if name not in sys.modules and not any(map(os.path.exists, files)):
            raise MissingHook(name)


def _announce(gap: Gap) -> None:
    """Say it on two channels, since servers often silence one."""
    import logging

    message = (
        f"kcheck cannot guard this release of {gap.dsl}: it has no `{gap.missing}`. "
        "Stale source may be compiled unnoticed."
    )
    logging.getLogger("kcheck").error(message)
    warnings.warn_explicit(message, RuntimeWarning, gap.path, 1)


def _adapter(dsl: Dsl) -> ModuleType:
    return import_module(f"kcheck.guard.adapters.{dsl.adapter}")


class _Finder:
    """Finds a watched module as the other finders do, and attaches once it has run."""

    def __init__(self) -> None:
        self._asking = threading.local()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _WATCHED or getattr(self._asking, name, False):
            return None
        setattr(self._asking, name, True)  # another hook of this kind would ask us in turn
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            setattr(self._asking, name, False)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(name, spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, name: str, loader: Any) -> None:
        self._name = name
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _seen.pop(self._name, None)  # a reload has replaced what was patched
        _attach(self._name, module)
        if action := after_load.get(self._name):
            action()


_finder = _Finder()


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)
