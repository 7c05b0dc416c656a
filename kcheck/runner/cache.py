"""Results of earlier runs.

One file holds a checksum line and then JSON. The checksum also covers kcheck's own code and
Python's version. An entry is used only while its options, and the content of every path that
the analysis read or looked for, are unchanged; and for the second phase, while the words that led
to the callers are in the same files. Whatever is wrong with the file is a miss.
"""

import hashlib
import json
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from kcheck.options import Outcome
from kcheck.runner import encoding
from kcheck.runner.examine import SECOND_PHASE, Result, Stamps, Task, digest
from kcheck.support.writing import replace_file

T = TypeVar("T")

FOLDER_NAME = ".kcheck_cache"
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_MARKERS = {
    ".gitignore": "# Written by kcheck.\n*\n",
    "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n",
}


class Cache:
    """With no folder, it remembers nothing."""

    def __init__(self, folder: str | None, stamps: Stamps) -> None:
        self._file = folder and _results_file(folder)
        self._stamps = stamps
        self._changed = False
        self._paths: list[str] = []
        self._outcomes: dict[str, Any] = {}
        self._notes: dict[str, Any] = {}
        if self._file:
            _own_code()  # Now, in case kcheck is upgraded during the run.
        if self._file and os.path.isfile(self._file):
            with suppress(OSError, *_MALFORMED), open(self._file, "rb") as file:
                checksum, body = file.readline(100), file.read()
                if checksum == _checksum(body):
                    paths, outcomes, notes = json.loads(body)
                    self._paths = list(map(str, paths))
                    self._outcomes, self._notes = dict(outcomes), dict(notes)
        self._numbers = {path: number for number, path in enumerate(self._paths)}

    def outcome(self, task: Task) -> Outcome | None:
        with suppress(*_MALFORMED):
            entry = self._outcomes[task.name]
            key, stamp, numbers, functions, incomplete, dialects, found, faults, searches = entry
            paths = tuple([self._paths[number] for number in numbers])
            if key == _key(task) and task.path in paths and stamp == self._stamps.of(paths):
                if not task.faults or self._finds_the_same(task, searches):
                    diagnostics = tuple(map(encoding.decode, found))
                    counts = int(functions), int(incomplete)
                    pending = tuple(map(encoding.decode_fault, faults))
                    return Outcome(diagnostics, *counts, tuple(map(str, dialects)), paths, pending)
        return None

    def _finds_the_same(self, task: Task, searches: dict[str, str]) -> bool:
        """Whether each word that led to callers is in the same files. Under the empty word is the
        stamp of the whole project, which spares the search while nothing has changed."""
        stamps = self._stamps
        if searches[""] != (whole := stamps.of_project(task.project)):
            words = filter(None, searches)
            if any(searches[word] != stamps.of_search(word, task.project) for word in words):
                return False
            searches[""], self._changed = whole, True
        return True

    def remember(self, task: Task, result: Result) -> None:
        if self._file and result.stamp:
            outcome = result.outcome
            searches = {word: digest(files) for word, files in outcome.searches}
            self._changed = True
            self._outcomes[task.name] = [
                _key(task),
                result.stamp,
                [self._number(path) for path in outcome.depends_on],
                outcome.functions,
                outcome.incomplete,
                outcome.dialects,
                [encoding.encode(found) for found in outcome.diagnostics],
                [encoding.encode_fault(fault) for fault in outcome.faults],
                {**searches, "": self._stamps.of_project(task.project)},
            ]

    def derived(self, path: str, compute: Callable[[], T], decode: Callable[[Any], T]) -> T:
        """A JSON value that follows from one file's content, or with no `path`, from kcheck's."""
        if not self._file:
            return compute()
        stamp = self._stamps.of([path])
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

    def _number(self, path: str) -> int:
        if path not in self._numbers:
            self._numbers[path] = len(self._paths)
            self._paths.append(path)
        return self._numbers[path]

    def _compacted(self) -> list[Any]:
        """The contents, without files that are gone and paths that no entry depends on."""
        renumbered: dict[int, int] = {}
        outcomes = {}
        for path, (key, stamp, numbers, *rest) in self._outcomes.items():
            if os.path.exists(path.removesuffix(SECOND_PHASE)):
                numbers = [renumbered.setdefault(number, len(renumbered)) for number in numbers]
                outcomes[path] = [key, stamp, numbers, *rest]
        notes = {path: note for path, note in self._notes.items() if os.path.exists(path or ".")}
        return [[self._paths[number] for number in renumbered], outcomes, notes]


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


def _key(task: Task) -> str:
    return digest((task.options, task.faults))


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
