"""One read of a function by a DSL: judge it, then serve the very text that was judged."""

import inspect
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import CodeType, ModuleType
from typing import Any

from kcheck.errors import StaleSourceError
from kcheck.guard import origins, policy, proof, report, snapshots, text
from kcheck.guard.codemap import CodeMap
from kcheck.guard.origins import Identity, Origin
from kcheck.guard.text import Text

_OPENING = re.compile(r"\s*(@|def\s|async\s+def\s)|.*\blambda\b")

kernels: CodeMap[Identity] = CodeMap()
"""The code of every function that a DSL has decorated."""


class StaleSourceWarning(RuntimeWarning):
    """A kernel was compiled although its file no longer holds the imported code."""


@dataclass
class Read:
    code: CodeType
    origin: Origin
    served: bool = False


_active: ContextVar[Read | None] = ContextVar("kcheck.read", default=None)


def note_kernel(target: object) -> None:
    """Record a function that a DSL is decorating."""
    if policy.current() and (found := origins.identify(target)):
        code, identity = found
        if origins.known(code) is None and policy.installed:
            snapshots.on_decoration(code)
        kernels[code] = identity


def origin_of(target: object) -> Origin | None:
    found = origins.identify(target)
    return origins.establish(*found) if found else None


def enforce(origin: Origin, mode: policy.Mode) -> bool:
    """Raise or warn as `mode` says. Returns whether the file differs from the imported one."""
    present = text.read(origin.path)
    if not origin.rewritten and not origin.stands_in(present):
        if mode == "warn":
            message = report.render(report.stale(origin, present), present)
            warnings.warn_explicit(message, StaleSourceWarning, origin.path, origin.line)
        elif mode == "raise" or origin.text is None:
            raise _refusal(origin, present)
    return present is None or origin.text is None or present.data != origin.text.data


@contextmanager
def reading(
    target: object, identity: Identity | None = None, *, judged: bool = False
) -> Iterator[Read | None]:
    """Surround a DSL's read of `target`. Yields None if the guard has no say.

    A read that only continues one that was `judged` is served, and never refused.
    """
    rules = policy.current()
    found = origins.identify(target) if rules else None
    origin = origins.establish(found[0], identity or found[1]) if found else None
    if not (rules and found and origin):
        yield None
        return
    read = Read(found[0], origin)
    if not judged:
        changed = enforce(origin, rules.on_stale)
        _show(read.code.co_filename, origin.text if changed else None)
    token = _active.set(read)
    try:
        yield read
    finally:
        _active.reset(token)


def confirm(read: Read | None) -> None:
    """Refuse the result of a read that was meant to be pinned, if the DSL went around the guard."""
    rules = policy.current()
    if read and not read.served and rules and rules.on_stale == "pin":
        enforce(read.origin, "raise")


def serve_file(filename: str) -> Text | None:
    """The imported text of the file whose function is being read."""
    read = _active.get()
    if read and read.origin.text and read.code.co_filename == filename:
        read.served = True
        return read.origin.text
    return None


def _show(filename: str, imported: Text | None) -> None:
    """Have `linecache` give the imported text of a file that has changed, or else the disk's."""
    if imported is None:
        text.take_back(filename)
        return
    if not text.is_lent(filename):
        # Locations in the IR quote plain helpers too, and no DSL asks the guard for those.
        for snapshot in snapshots.changed():
            text.lend(snapshot.path, snapshot)
    text.lend(filename, imported)


def _refusal(origin: Origin, present: Text | None) -> StaleSourceError:
    diagnostic = report.stale(origin, present)
    return StaleSourceError([diagnostic], report.render(diagnostic, present))


def _serve_function(target: object) -> tuple[list[str], int] | None:
    found = origins.identify(target) if policy.current() else None
    origin = origins.establish(*found) if found else None
    if not (found and origin and origin.text):
        return None
    serve_file(found[0].co_filename)
    if not origin.rewritten:
        return list(origin.block), origin.line
    line = min(found[0].co_firstlineno, len(origin.text.lines))
    while line > 1 and not _OPENING.match(origin.text.lines[line - 1]):
        line -= 1
    return proof.block_at(origin.text, line), line


class Inspect:
    """Stands in for `inspect` inside a DSL's module. It adds no error: the DSLs would rewrap it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(inspect, name)

    def getsourcelines(self, target: Any) -> tuple[list[str], int]:
        return _serve_function(target) or inspect.getsourcelines(target)

    def getsource(self, target: Any) -> str:
        if isinstance(target, ModuleType):
            filename = getattr(target, "__file__", None) or ""
            snapshot = serve_file(filename) or snapshots.newest(filename)
            return snapshot.source if snapshot else inspect.getsource(target)
        served = _serve_function(target)
        return "".join(served[0]) if served else inspect.getsource(target)
