"""The releases of a DSL that one run stands for, and what the analysis may ask of them."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache, reduce
from typing import Any, TypeVar

from kcheck.api.table import Table, table
from kcheck.dialects.capability import Capability
from kcheck.dialects.descriptions import Descriptions, Lookup
from kcheck.engine.symbols import Symbols
from kcheck.engine.values import STATIC, Sym
from kcheck.logic.atoms import Test
from kcheck.logic.bdd import FALSE, TRUE, Cond, members

_Answer = TypeVar("_Answer")
_Subject = TypeVar("_Subject", bound=Hashable)
Consultation = Callable[[Table, str, str], bool]
"""A question to the library's table, about a release and a word."""


class Release:
    """One release, and perhaps older ones that the same run is to cover.

    Where they differ, `when`, `cases` and `where` answer with a condition: the release is then one
    more variable of the specialisation. The other questions get the newest one's answer, and a
    release that would give another is left to a run of its own.

    A set of releases is an integer with a bit for each, the newest lowest.
    """

    def __init__(
        self,
        dialect: str,
        version: str,
        capabilities: Mapping[str, Capability],
        overrides: Mapping[str, bool],
    ) -> None:
        self._dialect = dialect
        self._capabilities = capabilities
        self.overrides = overrides
        """The capabilities that the configuration, or the running program, decides."""
        self._symbols: Symbols | None = None
        self._variables: dict[int, Cond] = {}
        """For a set of releases, the test of being one of them."""
        self._begin((version,))

    def _begin(self, versions: tuple[str, ...]) -> None:
        self._versions = versions
        self.is_a_range = len(versions) > 1
        self._all = self._alike = (1 << len(versions)) - 1
        self._library = Descriptions(self._dialect, versions)
        self.entry = self._library.entry
        """What any of them has under a dotted name."""
        self.glance = self._library.glance
        self._having: dict[str, int] = {}
        self._answers: dict[tuple[Callable[..., object], Hashable, bool], Any] = {}

    def cover(self, older: Sequence[str], symbols: Symbols) -> None:
        """Stand for these releases too, newest first. Nothing may have been asked yet."""
        self._symbols = symbols
        self._begin((self._versions[0], *older))

    def covered(self) -> list[str]:
        """The releases that have answered every question alike so far."""
        return self._named(self._alike & ~self._library.contradicted())

    def has(self, capability: str) -> bool:
        return self._decide(self._with(capability))

    def when(self, capability: str, is_had: bool = True) -> Cond:
        having = self._with(capability)
        return self._among(having if is_had else ~having)

    def differs_in(self, capability: str) -> bool:
        return self._with(capability) & self._alike not in (0, self._alike)

    def is_had_by(self, version: str, capability: str) -> bool:
        return bool(self._with(capability) >> self._versions.index(version) & 1)

    def ask(self, question: Callable[[Lookup, _Subject], _Answer], subject: _Subject) -> _Answer:
        """`question` gets a way to look names up, and must depend on nothing but its arguments.
        A release that lacks a name is taken to have it as the others do."""
        key = question, subject, True
        if key not in self._answers:
            answers = list(self._library.answers(question, subject, fills_gaps=True))
            self._answers[key] = newest = answers[0][0]
            self._alike &= sum(releases for answer, releases in answers if answer == newest)
        answer: _Answer = self._answers[key]
        return answer

    def cases(
        self, question: Callable[[Lookup, _Subject], _Answer | None], subject: _Subject
    ) -> list[tuple[_Answer, Cond]]:
        """Each answer but None, with the releases that give it from their own library."""
        key = question, subject, False
        cases: list[tuple[_Answer, Cond]] | None = self._answers.get(key)
        if cases is None:
            found: dict[_Answer, int] = {}
            for answer, releases in self._library.answers(question, subject, fills_gaps=False):
                if answer is not None:
                    found[answer] = found.get(answer, 0) | releases
            cases = self._answers[key] = [(one, self._among(some)) for one, some in found.items()]
        return cases

    def consult(self, question: Consultation, word: str) -> bool:
        return self._decide(_consult(self._dialect, self._versions, question, word))

    def where(self, question: Consultation, name: str) -> Cond:
        """The releases that say yes of a dotted name, under any spelling that the code has used."""
        found = _consult(self._dialect, self._versions, question, name)
        for spelling in self._library.spellings(name)[1:] if self.is_a_range else ():
            found |= _consult(self._dialect, self._versions, question, spelling)
        return self._among(found)

    @property
    def tests(self) -> int:
        """The variables of the conditions that stand for the release, as a bit set."""
        return sum(self._bound.logic.support[test] for test in self._variables.values())

    def settings(self, tests: int) -> Iterator[tuple[list[str], Cond]]:
        """The groups of releases that some of `tests` tell apart, each with their outcomes."""
        logic, groups = self._bound.logic, [(self._alike, TRUE)]
        for releases, test in self._variables.items():
            if logic.support[test] & tests:
                groups = [
                    (group & part, logic.both(setting, outcome))
                    for group, setting in groups
                    for part, outcome in ((releases, test), (~releases, logic.negate(test)))
                    if group & part
                ]
        return ((self._named(group), setting) for group, setting in groups)

    def newest_setting(self) -> Cond:
        return reduce(self._bound.logic.both, self._variables.values(), TRUE)

    @property
    def _bound(self) -> Symbols:
        assert self._symbols, "one release needs no variables"
        return self._symbols

    def _named(self, releases: int) -> list[str]:
        return [self._versions[position] for position in members(releases)]

    def _with(self, capability: str) -> int:
        found = self._having.get(capability)
        if found is None:
            if capability in self.overrides:
                found = self._all * self.overrides[capability]
            else:
                found = _having(self._capabilities[capability], self._versions)
            self._having[capability] = found
        return found

    def _decide(self, releases: int) -> bool:
        self._alike &= releases if releases & 1 else ~releases
        return bool(releases & 1)

    def _among(self, releases: int) -> Cond:
        if releases & self._alike in (0, self._alike):
            return TRUE if releases & 1 else FALSE
        if not releases & 1:
            return self._bound.logic.negate(self._among(~releases))
        releases &= self._all
        if releases not in self._variables:
            subject = Sym(STATIC, 0, "")
            self._variables[releases] = self._bound.atom(subject, Test.TRUE)
        return self._variables[releases]


@cache
def _having(capability: Capability, versions: tuple[str, ...]) -> int:
    return sum(capability.is_in(version) << place for place, version in enumerate(versions))


@cache
def _consult(dialect: str, versions: tuple[str, ...], question: Consultation, word: str) -> int:
    known = table(dialect)
    return sum(question(known, version, word) << place for place, version in enumerate(versions))
