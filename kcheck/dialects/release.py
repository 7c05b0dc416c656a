"""One release of a DSL, as an analysis sees it."""

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache, partial
from typing import TypeVar, cast

from kcheck.api.table import Entry, Table, table
from kcheck.dialects.capability import Capability

_Answer = TypeVar("_Answer")
_Subject = TypeVar("_Subject", bound=Hashable)


class _Watched(Entry):
    """An entry that notes which of its fields are read, and what is looked for in them."""

    plain: Entry
    read: set[str]
    sought: set[tuple[Callable[[Entry, str], bool], str]]

    def has(self, trait: str) -> bool:
        self.sought.add((Entry.has, trait))
        return self.plain.has(trait)

    def derives_from(self, base: str) -> bool:
        self.sought.add((Entry.derives_from, base))
        return self.plain.derives_from(base)

    def __getattribute__(self, name: str) -> object:
        if name in Entry._fields:
            super().__getattribute__("read").add(name)
        return super().__getattribute__(name)


class Release:
    """Records every question put to it. Another release that answers them all alike would lead
    to the same findings, and needs no run of its own."""

    def __init__(
        self,
        dialect: str,
        version: str,
        capabilities: Mapping[str, Capability],
        overrides: Mapping[str, bool],
    ) -> None:
        self._dialect = dialect
        self._version = version
        self._capabilities = capabilities
        self.overrides = overrides
        """The capabilities that the configuration, or the running program, decides."""
        self._had: dict[str, bool] = {}
        self._entries: dict[str, _Watched | None] = {}
        self._consulted: dict[tuple[Callable[[Table, str, str], bool], str], bool] = {}
        self._answers: dict[tuple[Callable[..., object], Hashable], object] = {}

    def has(self, capability: str) -> bool:
        if capability in self.overrides:
            return self.overrides[capability]
        if capability not in self._had:
            self._had[capability] = self._capabilities[capability].is_in(self._version)
        return self._had[capability]

    def entry(self, name: str) -> Entry | None:
        """What the library has under a dotted name. Only the fields that are read count."""
        if name not in self._entries:
            found = _lookup(self._dialect, self._version, name)
            self._entries[name] = watched = found and _Watched(*found)
            if found and watched:
                watched.plain, watched.read, watched.sought = found, set(), set()
        return self._entries[name]

    def ask(
        self,
        question: Callable[[Callable[[str], Entry | None], _Subject], _Answer],
        subject: _Subject,
    ) -> _Answer:
        """`question` gets a way to look names up in the library. Only its answer is recorded, so
        it must depend on nothing but its arguments."""
        key = question, subject
        if key not in self._answers:
            self._answers[key] = _answer(self._dialect, self._version, question, subject)
        return cast(_Answer, self._answers[key])

    def consult(self, question: Callable[[Table, str, str], bool], word: str) -> bool:
        """Like `ask`, for a question that needs more of the table. It gets the release too."""
        if (question, word) not in self._consulted:
            self._consulted[question, word] = question(table(self._dialect), self._version, word)
        return self._consulted[question, word]

    def answers_like(self, version: str, or_less: bool = False) -> bool:
        """With `or_less`, it may also know nothing where this one knows something. That leads to
        no finding, so it is enough unless this one has some whose releases must be named."""
        return not any(True for _ in self._differences(version, or_less))

    def _differences(self, version: str, or_less: bool) -> Iterator[Hashable]:
        for name, had in self._had.items():
            if self._capabilities[name].is_in(version) != had:
                yield name
        for name, own in self._entries.items():
            other = _lookup(self._dialect, version, name)
            if own is None or other is None:
                if (own is None) != (other is None) and not (or_less and other is None):
                    yield name
                continue
            if any(test(other, word) != test(own.plain, word) for test, word in own.sought):
                yield name
            for field in own.read:
                told = getattr(other, field)
                if told != getattr(own.plain, field) and not (or_less and told is None):
                    yield name, field
        for (question, subject), answer in self._answers.items():
            told = _answer(self._dialect, version, question, subject)
            if told != answer and not (or_less and not told):
                yield question, subject
        for (consulted, word), was in self._consulted.items():
            if consulted(table(self._dialect), version, word) != was:
                yield consulted, word


@cache
def _lookup(dialect: str, version: str, name: str) -> Entry | None:
    """The table also describes the standard classes that the library's own derive from."""
    is_standard = name.partition(".")[0] in sys.stdlib_module_names
    return None if is_standard else table(dialect).lookup(name, version)


@cache
def _answer(
    dialect: str, version: str, question: Callable[..., object], subject: Hashable
) -> object:
    return question(partial(_lookup, dialect, version), subject)
