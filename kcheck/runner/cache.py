"""Results of earlier runs.

One file holds a checksum line and then JSON. The checksum also covers kcheck's own code and
Python's version. `results.refreshed` decides whether an entry still holds. Whatever is wrong with
the file is a miss.
"""

import hashlib
import json
import os
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from kcheck.options import Outcome, Traced
from kcheck.runner import encoding
from kcheck.runner.results import SECOND_PHASE, Basis, Result, Task, refreshed, surviving
from kcheck.runner.versions import Version, Versions
from kcheck.support.writing import replace_file

T = TypeVar("T")

FOLDER_NAME = ".kcheck_cache"
_MALFORMED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    zlib.error,
)
_MARKERS = {
    ".gitignore": "# Written by kcheck.\n*\n",
    "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n",
}


class Cache:
    """With no folder, it remembers nothing."""

    def __init__(self, folder: str | None, versions: Versions) -> None:
        self._file = folder and _results_file(folder)
        self._versions = versions
        self._changed = False
        self._files: list[Version] = []
        self._outcomes: dict[str, Any] = {}
        self._notes: dict[str, Any] = {}
        if self._file:
            _own_code()  # Now, in case kcheck is upgraded during the run.
        if self._file and os.path.isfile(self._file):
            with suppress(OSError, *_MALFORMED), open(self._file, "rb") as file:
                checksum, body = file.readline(100), file.read()
                if checksum == _checksum(body):
                    files, outcomes, notes = json.loads(body)
                    self._files = [Version(str(p), str(d), dict(m)) for p, d, m in files]
                    self._outcomes, self._notes = dict(outcomes), dict(notes)
        self._numbers = {(file.path, file.digest): n for n, file in enumerate(self._files)}

    def result(self, task: Task) -> Result | None:
        with suppress(*_MALFORMED):
            result = refreshed(kept := self._stored(task), task, self._versions)
            if result and result is not kept:
                self.remember(task, result)
            return result
        return None

    def entry_points(self, task: Task) -> tuple[Traced, ...]:
        """What still holds of a `result` that does not."""
        with suppress(*_MALFORMED):
            return surviving(self._stored(task), task, self._versions)
        return ()

    def _stored(self, task: Task) -> Result:
        key, searches, numbers, *counts, dialects, found, faults, entries = self._outcomes[
            task.name
        ]
        parts = {part: [self._files[n] for n in each] for part, each in numbers.items()}
        outcome = Outcome(
            tuple(map(encoding.decode, found)),
            int(counts[0]),
            int(counts[1]),
            tuple(map(str, dialects)),
            faults=tuple(map(encoding.decode_fault, faults)),
        )
        return Result(outcome, Basis(key, parts, searches) if parts else None, str(entries))

    def remember(self, task: Task, result: Result) -> None:
        outcome, basis, entries = result
        if self._file and basis:
            self._changed = True
            self._outcomes[task.name] = [
                basis.key,
                basis.searches,
                {part: list(map(self._number, files)) for part, files in basis.parts.items()},
                outcome.functions,
                outcome.incomplete,
                outcome.dialects,
                [encoding.encode(found) for found in outcome.diagnostics],
                [encoding.encode_fault(fault) for fault in outcome.faults],
                entries,
            ]

    def derived(self, path: str, compute: Callable[[], T], decode: Callable[[Any], T]) -> T:
        """A JSON value that follows from one file's content, or with no `path`, from kcheck's."""
        if not self._file:
            return compute()
        stamp = self._versions.current(path).digest
        with suppress(*_MALFORMED):
            if self._notes[path][0] == stamp:
                return decode(self._notes[path][1])
        value = compute()
        self._notes[path] = [stamp, value]
        self._changed = True
        return value

    def save(self) -> None:
        """Replace the file in one step. Of two runs at once, the later one's entries stay."""
        if not (self._file and self._changed):
            return
        folder = os.path.dirname(self._file)
        with suppress(OSError, *_MALFORMED):
            body = json.dumps(self._compacted(), separators=(",", ":")).encode()
            if not os.path.isdir(folder) or os.path.basename(folder) == FOLDER_NAME:
                _prepare(folder)
            replace_file(self._file, _checksum(body) + body)

    def _number(self, file: Version) -> int:
        number = self._numbers.setdefault((file.path, file.digest), len(self._files))
        if number == len(self._files):
            self._files.append(file)
        elif file.measures:
            self._files[number].measures.update(file.measures)
        return number

    def _compacted(self) -> list[Any]:
        """The contents, without files that are gone and versions that no entry depends on."""
        used: dict[int, int] = {}
        outcomes = {}
        for path, (key, searches, parts, *rest) in self._outcomes.items():
            if os.path.exists(path.removesuffix(SECOND_PHASE)):
                parts = {
                    p: [used.setdefault(n, len(used)) for n in each] for p, each in parts.items()
                }
                outcomes[path] = [key, searches, parts, *rest]
        files = [(f.path, f.digest, f.measures) for f in map(self._files.__getitem__, used)]
        notes = {path: note for path, note in self._notes.items() if os.path.exists(path or ".")}
        return [files, outcomes, notes]


def _results_file(folder: str) -> str | None:
    """In a folder of the user's, a file is replaced only if kcheck wrote it."""
    for name in ("results", "kcheck-results"):
        path = os.path.join(folder, name)
        if os.path.basename(folder) == FOLDER_NAME or not os.path.lexists(path) or _is_ours(path):
            return path
    return None


def _is_ours(path: str) -> bool:
    if os.path.isfile(path) and not os.path.islink(path):
        with suppress(OSError), open(path, "rb") as file:
            return bool(re.match(rb"[0-9a-f]{64}\n\[\[", file.read(100)))
    return False


def _prepare(folder: str) -> None:
    """A new folder that cannot be marked is removed, or it would pass for the user's next time."""
    os.makedirs(folder, exist_ok=True)
    try:
        for name, text in _MARKERS.items():
            path = os.path.join(folder, name)
            if not (os.path.exists(path) and os.path.getsize(path)):
                replace_file(path, text.encode())
    except OSError:
        os.rmdir(folder)
        raise


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(_own_code() + body).hexdigest().encode() + b"\n"


@cache
def _own_code() -> bytes:
    """A digest of this installation, so that an edited or upgraded kcheck starts afresh."""
    digest = hashlib.sha256(sys.version.encode())
    for folder, inner, names in os.walk(os.path.dirname(os.path.dirname(__file__))):
        inner[:] = sorted(name for name in inner if name != "__pycache__")
        for name in sorted(names):
            with suppress(OSError), open(os.path.join(folder, name), "rb") as file:
                digest.update(os.fsencode(name) + file.read())
    return digest.digest()
