"""Files as an analysis saw them, and what of that still holds after an edit."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from kcheck.semantic import reads, shapes
from kcheck.semantic.reach import mentioning
from kcheck.source.files import Source, SourceError, Sources
from kcheck.source.skimming import Search, import_lines, top_level_definitions

ABSENT = "-"
_MASK = "mask"
_MEASURES: dict[str, Callable[[Source], object]] = {
    reads.CODE: shapes.code_digest,
    reads.IMPORTS: lambda source: digest(import_lines(source)),
    reads.DEFINITIONS: lambda source: digest(sorted(top_level_definitions(source))),
    reads.OUTLINE: shapes.outline,
    _MASK: shapes.code_mask,
}


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


class Version:
    """One content of a path. Sizes and times are never trusted."""

    __slots__ = ("digest", "measures", "path")

    def __init__(self, path: str, digest: str, measures: dict[str, Any]) -> None:
        self.path = path
        self.digest = digest
        self.measures = measures
        """As JSON values, for the parts that something depends on. None if there is no telling."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Version, (self.path, self.digest, self.measures)


class Versions:
    """The files of one run."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._current: dict[str, Version] = {}
        self._changes: dict[Version, Change | None] = {}
        self.of_project = cache(self._of_project)
        self.of_search = cache(self._of_search)

    def current(self, path: str) -> Version:
        if (version := self._current.get(path)) is None:
            data = self.sources.data(path)
            content = ABSENT if data is None else hashlib.sha256(data).hexdigest()[:32]
            version = self._current[path] = Version(path, content, {})
        return version

    def measured(self, path: str, part: str) -> Version:
        """The current one, with what it takes to tell later whether a part has changed."""
        version = self.current(path)
        if part in _MEASURES and part not in version.measures:
            version.measures[part] = None
            if path.endswith(".py") and (source := self.sources.read(path)):
                with suppress(SourceError):
                    version.measures[part] = _MEASURES[part](source)
            if part in (reads.CODE, reads.OUTLINE):
                self.measured(path, _MASK)
        return version

    def change(self, old: Version) -> "Change | None":
        """None if the file is as it was."""
        if old not in self._changes:
            is_same = old.digest == self.current(old.path).digest
            self._changes[old] = None if is_same else Change(old, self)
        return self._changes[old]

    def stamp(self, paths: Iterable[str]) -> str:
        return digest([self.current(path).digest for path in paths])

    def _of_project(self, files: tuple[str, ...]) -> str:
        return digest(files) + self.stamp(files)

    def _of_search(self, word: str, files: tuple[str, ...]) -> str:
        return digest(mentioning(word, files, self.sources))


class Change:
    """From an earlier version of a file to the current one."""

    def __init__(self, old: Version, versions: Versions) -> None:
        self._old = old
        self._versions = versions
        self.path = old.path

    def keeps(self, part: str) -> bool:
        kind, _, argument = part.partition(" ")
        if ABSENT in (self._old.digest, self._versions.current(self.path).digest):
            return False
        match kind:
            case reads.PRESENCE:
                return not self.path.endswith(os.sep)
            case reads.IMPORTS | reads.DEFINITIONS:
                return self._is_same(kind)
            case reads.MATCH:
                return self.passes(argument)
            case reads.CODE:
                return self._is_same(kind) and self._parses
            case reads.OUTLINE:
                return self._bodies is not None
            case reads.BODY if self._bodies is not None:
                return any(old[0] == argument and old[3] == new[3] for old, new in self._bodies)
            case reads.WORD if self._bodies is not None:
                lines = self._source.lines
                edited = (
                    lines[new[1] - 1 : new[2]] for old, new in self._bodies if old[3] != new[3]
                )
                return not any(argument in line for body in edited for line in body)
        return False

    def passes(self, search: str) -> bool:
        source = self._versions.sources.read(self.path)
        return source is not None and Search.loads(search).passes(source)

    @cached_property
    def lines(self) -> dict[int, int]:
        """Where each line of code has gone, unless it was in a body that has changed."""
        old_mask, new_mask = self._both(_MASK)
        if not (old_mask and new_mask):
            return {}
        if self._is_same(reads.CODE):
            return dict(zip(_code_in(old_mask), _code_in(new_mask), strict=True))
        if self._bodies is None:
            return {}
        edited = [pair for pair in self._bodies if pair[0][3] != pair[1][3]]
        before = _code_in(old_mask, (old for old, _ in edited))
        return dict(zip(before, _code_in(new_mask, (new for _, new in edited)), strict=True))

    @property
    def _source(self) -> Source:
        source = self._versions.sources.read(self.path)
        assert source
        return source

    @cached_property
    def _parses(self) -> bool:
        with suppress(SourceError):
            return bool(self._source.tree)
        return False

    @cached_property
    def _bodies(self) -> list[tuple[Any, Any]] | None:
        """Each `Unit` as it was and as it is. None if the outline has changed."""
        old, new = self._both(reads.OUTLINE)
        return list(zip(old[1], new[1], strict=True)) if old and new and old[0] == new[0] else None

    def _both(self, part: str) -> tuple[Any, Any]:
        old = self._old.measures.get(part)
        return old, old and self._versions.measured(self.path, part).measures[part]

    def _is_same(self, part: str) -> bool:
        old, new = self._both(part)
        return old is not None and bool(old == new)


def _code_in(mask: str, left_out: Iterable[Any] = ()) -> list[int]:
    skipped = {line for _, first, last, _ in left_out for line in range(first, last + 1)}
    return [line for line, mark in enumerate(mask, 1) if mark == "x" and line not in skipped]
