"""One description of a library for several of its releases.

Releases mostly differ in what they lack, in the module that an object has moved to, and in how
much they declare. The check of the API reports the first, and none of the three changes what a call
gives. So each name is described by the newest release that has it, with the result that any
declares. Only a release that contradicts something that the analysis has read needs another run.
"""

import sys
from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial
from typing import TypeVar, cast

from kcheck.api.table import Entry, table
from kcheck.logic.bdd import members

Lookup = Callable[[str], Entry | None]
_Forms = dict[Entry | None, int]
"""What a name stands for, newest first, each with a bit for the releases in which it does."""
_Answer = TypeVar("_Answer")
_Subject = TypeVar("_Subject", bound=Hashable)
_Returned = str | tuple[str | None, ...] | None
_Test = Callable[[Entry, str], bool]


class _Watched(Entry):
    """An entry that notes which of its fields are read, and what is looked for in them."""

    plain: Entry
    read: set[str]
    sought: set[tuple[_Test, str]]

    def has(self, trait: str) -> bool:
        self.sought.add((Entry.has, trait))
        return self.plain.has(trait)

    def derives_from(self, base: str) -> bool:
        self.sought.add((Entry.derives_from, base))
        return self.plain.derives_from(base)

    def __getattribute__(self, name: str) -> object:
        if name in _COMPARED:
            super().__getattribute__("read").add(name)
        return super().__getattribute__(name)


_COMPARED = frozenset(Entry._fields) - {"name"}


class Descriptions:
    def __init__(self, dialect: str, versions: tuple[str, ...]) -> None:
        self._dialect = dialect
        self._versions = versions
        self._entries: dict[str, Entry | None] = {}
        self._spelt: dict[str, str] = {}
        """For the canonical name of an object that has moved: what the code calls it."""

    def entry(self, name: str) -> Entry | None:
        if name not in self._entries:
            self._entries[name] = self._described(name)
        return self._entries[name]

    def glance(self, name: str) -> Entry | None:
        """The entry, for a use that stays right for a release that declares otherwise."""
        found = self.entry(name)
        return found.plain if type(found) is _Watched else found

    def _described(self, name: str) -> Entry | None:
        known = [entry for entry in self._forms(name) if entry]
        if len(known) < 2:
            return known[0] if known else None
        returns = next((entry.returns for entry in known if entry.returns), None)
        merged = known[0]._replace(returns=returns)
        if merged.name != name and any(entry.name != merged.name for entry in known):
            self._spelt.setdefault(merged.name, name)
        watched = _Watched(*merged)
        watched.plain, watched.read, watched.sought = merged, set(), set()
        return watched

    def spellings(self, name: str) -> list[str]:
        """A name, and what it may be in a release from before it or its class moved."""
        owner, _, last = name.rpartition(".")
        found = [
            name,
            self._spelt.get(name),
            owner in self._spelt and f"{self._spelt[owner]}.{last}",
        ]
        return [spelling for spelling in found if spelling]

    def _forms(self, name: str) -> _Forms:
        found = _forms(self._dialect, self._versions, name)
        for spelling in self.spellings(name)[1:] if self._spelt else ():
            if lacking := found.get(None):
                found = {entry: releases for entry, releases in found.items() if entry}
                for entry, releases in _forms(self._dialect, self._versions, spelling).items():
                    if releases & lacking:
                        found[entry] = found.get(entry, 0) | releases & lacking
        return found

    def answers(
        self, question: Callable[[Lookup, _Subject], _Answer], subject: _Subject, fills_gaps: bool
    ) -> Iterator[tuple[_Answer, int]]:
        """Put once to each group of releases that have the same under the names that it uses."""
        if len(self._versions) == 1:
            yield cast(_Answer, _answer(self._dialect, self._versions[0], question, subject)), 1
            return
        left = (1 << len(self._versions)) - 1
        while left:
            group = [left]
            yield question(partial(self._look_up, group, fills_gaps), subject), group[0]
            left ^= group[0]

    def _look_up(self, group: list[int], fills_gaps: bool, name: str) -> Entry | None:
        """What the newest of a group has. The group keeps only those that have the same."""
        forms, newest = self._forms(name), group[0] & -group[0]
        found = next(entry for entry, releases in forms.items() if releases & newest)
        group[0] &= forms[found]
        if fills_gaps and (found is None or found.parameters is None):
            known = [entry for entry in forms if entry]
            parameters = next((e.parameters for e in known if e.parameters is not None), None)
            return (found or known[0])._replace(parameters=parameters) if known else None
        return found

    def contradicted(self) -> int:
        """The releases that declare otherwise than what was read. The newest never does."""
        found = 0
        for name, used in self._entries.items():
            if type(used) is _Watched:
                for own, releases in self._forms(name).items():
                    if own and self._contradicts(own, releases, used):
                        found |= releases
        return found & ~1

    def _contradicts(self, own: Entry, releases: int, used: _Watched) -> bool:
        version = self._versions[next(members(releases))]
        for test, word in used.sought:
            words = {word, self._called_in(version, word)}
            if any(test(own, each) for each in words) != test(used.plain, word):
                return True
        for field in used.read:
            told, taken = getattr(own, field), getattr(used.plain, field)
            if told is not None and told != taken:
                if field != "returns" or not self._agree(version, told, taken):
                    return True
        return False

    def _agree(self, version: str, own: _Returned, taken: _Returned) -> bool:
        """Whether two declared results are one class, or a class and its base, item by item."""
        if isinstance(own, tuple) and isinstance(taken, tuple) and len(own) == len(taken):
            return all(map(partial(self._agree, version), own, taken))
        if not (isinstance(own, str) and isinstance(taken, str)):
            return own is None
        older, newer = self._called_in(version, taken), self._called_in(self._versions[0], own)
        return older in self._lineage(version, own) or newer in self._lineage(
            self._versions[0], taken
        )

    def _lineage(self, version: str, cls: str) -> tuple[str, ...]:
        entry = _lookup(self._dialect, version, cls)
        return (cls, *entry.bases) if entry else (cls,)

    def _called_in(self, version: str, name: str) -> str:
        entries = (_lookup(self._dialect, version, spelling) for spelling in self.spellings(name))
        return next((entry.name for entry in entries if entry), name)


def _lookup(dialect: str, version: str, name: str) -> Entry | None:
    """The table also describes the standard classes that the library's own derive from."""
    is_standard = name.partition(".")[0] in sys.stdlib_module_names
    return None if is_standard else table(dialect).lookup(name, version)


@cache
def _forms(dialect: str, versions: tuple[str, ...], name: str) -> _Forms:
    found: _Forms = {}
    for place, version in enumerate(versions):
        entry = _lookup(dialect, version, name)
        found[entry] = found.get(entry, 0) | 1 << place
    return found


@cache
def _answer(
    dialect: str, version: str, question: Callable[..., object], subject: Hashable
) -> object:
    return question(partial(_lookup, dialect, version), subject)
