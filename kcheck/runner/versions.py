"""Files as an analysis saw them, and what of that still holds after an edit."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import chain
from typing import Any

from kcheck.semantic import reads, shapes
from kcheck.semantic.binder import bind, receiver_stores
from kcheck.semantic.nodes import Function, hands_on_receiver
from kcheck.semantic.reach import mentioning
from kcheck.source.files import Source, SourceError, Sources
from kcheck.source.skimming import Search, import_lines, top_level_definitions

ABSENT = "-"
_MASK = "mask"
_MEASURES: dict[str, Callable[[Source], object]] = {
    reads.CODE: shapes.code_digest,
    reads.IMPORTS: lambda source: digest(import_lines(source)),
    reads.FRAME: shapes.pieces,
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
            if part in (reads.CODE, reads.FRAME):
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
            case reads.IMPORTS:
                return self._is_same(kind)
            case reads.DEFINES | reads.LACKS:
                return (argument in top_level_definitions(self._source)) == (kind == reads.DEFINES)
            case reads.MATCH:
                return self.passes(argument)
            case reads.CODE:
                return self._is_same(kind) and self._parses
        if self._edited is None:
            return False
        match kind:
            case reads.FRAME | reads.NAME | reads.BODY:
                return part not in self._edited
            case reads.OUTLINE:
                return all(piece.startswith(reads.BODY) for piece in self._edited)
            case reads.STORES:
                stores, name = argument.split(" ")
                return f"{reads.BODY} {name}" not in self._edited or stores == self._stores(name)
            case reads.KEEPS_RECEIVER:
                if f"{reads.BODY} {argument}" not in self._edited:
                    return True
                method = self._function(argument)
                return method is not None and not hands_on_receiver(method)
            case reads.WORD:
                new, text = self._both(reads.FRAME)[1], self._source.lines
                lines = (n for piece in self._edited & new.keys() for n in _lines_of(new[piece]))
                return not any(argument in text[line - 1] for line in lines)
        return False

    def passes(self, search: str) -> bool:
        source = self._versions.sources.read(self.path)
        return source is not None and Search.loads(search).passes(source)

    @cached_property
    def lines(self) -> dict[int, int]:
        """Where each line of code has gone, unless it was in a piece that has changed."""
        old_mask, new_mask = self._both(_MASK)
        if not (old_mask and new_mask):
            return {}
        if self._is_same(reads.CODE):
            return dict(zip(_code_in(old_mask), _code_in(new_mask), strict=True))
        if self._edited is None:
            return {}
        (old, new), found = self._both(reads.FRAME), dict[int, int]()
        for piece in old.keys() - self._edited:
            before = _code_in(old_mask, _lines_of(old[piece]))
            found.update(zip(before, _code_in(new_mask, _lines_of(new[piece])), strict=True))
        return found

    @cached_property
    def moves_lines(self) -> bool:
        return any(old != new for old, new in self.lines.items())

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
    def _edited(self) -> set[str] | None:
        """The pieces that are new, gone, changed or out of order. None if there is no telling."""
        old, new = self._both(reads.FRAME)
        if not (old and new):
            return None
        common = [
            [piece for piece in one if piece in other] for one, other in [(old, new), (new, old)]
        ]
        kept = common[0] if common[0] == common[1] else _in_order(*common)
        return {*old, *new} - {p for p in kept if old[p][0] == new[p][0]}

    def _function(self, wanted: str) -> Function | None:
        return next((node for name, node in shapes.bodies(self._source) if name == wanted), None)

    def _stores(self, function: str) -> str | None:
        node = self._function(function)
        return ",".join(sorted(receiver_stores(bind(node)))) if node else None

    def _both(self, part: str) -> tuple[Any, Any]:
        old = self._old.measures.get(part)
        return old, old and self._versions.measured(self.path, part).measures[part]

    def _is_same(self, part: str) -> bool:
        old, new = self._both(part)
        return old is not None and bool(old == new)


def _lines_of(piece: Any) -> Iterator[int]:
    ranges = piece[1]
    return chain.from_iterable(map(range, ranges[::2], ranges[1::2]))


def _code_in(mask: str, lines: Iterable[int] | None = None) -> list[int]:
    return [line for line in lines or range(1, len(mask) + 1) if mask[line - 1] == "x"]


def _in_order(old: list[str], new: list[str]) -> list[str]:
    """Many pieces that come in the same order in both."""
    from difflib import SequenceMatcher

    blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    return [piece for start, _, size in blocks for piece in old[start : start + size]]
