"""The text of each module as it was when imported, or as early as the guard could see it.

A snapshot is only a candidate: `origins` proves it against the live code before any use.
"""

import os
import sys
import weakref
from collections.abc import Iterator
from types import CodeType, FrameType, ModuleType
from typing import Any

from kcheck.guard import text
from kcheck.guard.codemap import CodeMap, walk
from kcheck.guard.text import Text

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_KERNEL_WORDS = (b"jit", b"cutlass", b"tilelang", b"prim_func")

# By code, not by path: a reload leaves two releases alive, and frees a text with its last user.
_tied: CodeMap[Text] = CodeMap()
# Modules whose import was not seen, with the `__spec__` that tells one load from the next.
_early: dict[str, tuple[Text, object]] = {}
_newest: weakref.WeakValueDictionary[str, Text] = weakref.WeakValueDictionary()


def on_import(code: CodeType) -> None:
    """Keep the text of a module that is about to run."""
    text.take_back(code.co_filename)
    if snapshot := _take_if_useful(code.co_filename):
        _tie(code, snapshot)


def on_decoration(code: CodeType) -> None:
    """Catch a module that is being run by something other than the standard loaders."""
    if _tied.get(code):
        return
    frame: FrameType | None = sys._getframe(1)
    while frame and not _runs_module(frame, code.co_filename):
        frame = frame.f_back
    if frame is None or _tied.get(frame.f_code):
        return
    early = _early.get(_key(code.co_filename))
    if early and early[1] is frame.f_globals.get("__spec__"):
        return
    if snapshot := text.read(code.co_filename):
        _tie(frame.f_code, snapshot)


def take_loaded() -> None:
    """Keep the text of every module that is already loaded and has no snapshot."""
    for namespace in namespaces():
        take_early(namespace["__file__"], namespace.get("__spec__"))


def take_early(filename: str, spec: object = None) -> None:
    key = _key(filename)
    if key not in _newest and (snapshot := _take_if_useful(filename)):
        _early[key] = snapshot, spec
        _newest[key] = snapshot


def namespaces() -> Iterator[dict[str, Any]]:
    """The globals of each loaded module that has a source file. Wakes no lazy module."""
    for module in sys.modules.copy().values():
        if issubclass(type(module), ModuleType):
            namespace = object.__getattribute__(module, "__dict__")
            filename = namespace.get("__file__")
            if isinstance(filename, str) and not filename.endswith((".so", ".pyd", ".pyc")):
                yield namespace


def candidates(code: CodeType) -> Iterator[Text]:
    """The texts that `code` may have been compiled from, the likeliest first."""
    if tied := _tied.get(code):
        yield tied
    if early := _early.get(_key(code.co_filename)):
        yield early[0]
    if present := text.read(code.co_filename):
        yield _shared(present)


def newest(filename: str) -> Text | None:
    """The snapshot from the last import of a file."""
    return _newest.get(_key(filename))


def changed() -> Iterator[Text]:
    """The last snapshot of each file that now differs from it."""
    for reference in _newest.valuerefs():
        if snapshot := reference():
            present = text.read(snapshot.path)
            if present is None or present.data != snapshot.data:
                yield snapshot


def forget() -> None:
    """Drop what is known by path. It would go out of date with nobody watching imports."""
    _early.clear()
    _newest.clear()


def _take_if_useful(filename: str) -> Text | None:
    """Skip the standard library, and installed modules that name no DSL: most of a large worker."""
    installed = "site-packages" in filename or "dist-packages" in filename
    if filename.startswith(_STANDARD_LIBRARY) and not installed:
        return None
    snapshot = text.read(filename)
    if snapshot and installed and not any(word in snapshot.data for word in _KERNEL_WORDS):
        return None
    return snapshot


def _tie(module: CodeType, snapshot: Text) -> None:
    snapshot = _newest[_key(module.co_filename)] = _shared(snapshot)
    for code in walk(module):
        _tied[code] = snapshot


def _shared(snapshot: Text) -> Text:
    known = newest(snapshot.path)
    return known if known and known.data == snapshot.data else snapshot


def _runs_module(frame: FrameType, filename: str) -> bool:
    return frame.f_code.co_name == "<module>" and frame.f_code.co_filename == filename


def _key(filename: str) -> str:
    try:
        return filename if filename.startswith("<") else os.path.abspath(filename)
    except OSError:  # the working directory went with the old release
        return filename
