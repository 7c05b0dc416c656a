"""The tests that conditions are made of. Each is one variable of the decision diagram."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Final, Generic, Protocol, TypeVar

from kcheck.logic.bdd import FALSE, Cond, Logic, members
from kcheck.logic.tags import Tag

# A value's `sources` has a bit for each input that it depends on. The lowest four are reserved.
UNTRACKED_INPUT: Final = 1
"""Part of the value came from code that was not followed, so a test on it may be tied to any
other test."""
TYPE_TEST: Final = 2
"""It answers a question about the type of an unknown value, which may tell that of others too."""
UNFOLDED_CONSTANT: Final = 4
"""It is a constant that could not be worked out, so one arm of a test on it is dead."""
LOOP_RETURNS: Final = 8
"""It tells whether some pass of a loop returns, which may be so in every specialisation."""
FIRST_INPUT: Final = 16


class Test(Tag):
    IS_NONE = "is None"
    TRUE = "is true"
    EQUALS = "=="
    BELOW = "<"


class Subject(Protocol):
    """An unknown value. Two that share no bit of `sources` are independent."""

    sources: int
    kind: str | None
    """The name of its Python type, if that is known."""
    definition: Cond | None
    """For one that stands for a condition: when it is true."""

    @property
    def is_named(self) -> bool:
        """Whether the program has a way to spell it."""


_Subject = TypeVar("_Subject", bound=Subject)


@dataclass(frozen=True, slots=True)
class Atom(Generic[_Subject]):
    subject: _Subject
    test: Test
    operand: Hashable = None
    """A number or a string, or else an object that equals only itself."""


class Atoms(Generic[_Subject]):
    """Numbers the tests in the order in which they are first made."""

    def __init__(self, logic: Logic) -> None:
        self.logic = logic
        self.listed: list[Atom[_Subject]] = []
        self.abbreviations = 0
        """A bit for each test that stands for a longer condition."""
        self.numbers: dict[Hashable, Hashable] = {}
        """What an operand that is an object also counts as, such as a member of an `IntEnum`."""
        self._by_subject: dict[_Subject, dict[tuple[Test, Hashable], Cond]] = {}
        self._none_tests: dict[_Subject | None, Cond] = {}
        self._sources: dict[tuple[int, int], int] = {(0, 0): 0}
        """By set of variables, after its length: alone, runs of bits have only 61 hashes."""

    def __getitem__(self, variable: int) -> Atom[_Subject]:
        return self.listed[variable]

    def __len__(self) -> int:
        return len(self.listed)

    def holds(self, subject: _Subject, test: Test, operand: Hashable = None) -> Cond:
        """The condition under which a test is true."""
        made = self._by_subject.setdefault(subject, {})
        found = made.get((test, operand))
        if found is None:
            found = made[test, operand] = self.logic.variable(len(self.listed))
            if test is Test.TRUE and subject.definition is not None:
                self.abbreviations |= 1 << len(self.listed)
            self.listed.append(Atom(subject, test, operand))
            if test is Test.IS_NONE:
                self._none_tests[subject] = found
        return found

    def made_on(self, subject: _Subject, test: Test) -> list[Cond]:
        """The tests of one kind that have been made on a subject."""
        made = self._by_subject.get(subject, {})
        return [cond for (kind, _), cond in made.items() if kind is test]

    def none_test(self, subject: _Subject | None) -> Cond:
        """When a subject is None, if that has been asked; else `FALSE`."""
        return self._none_tests.get(subject, FALSE)

    def within(self, cond: Cond) -> list[Atom[_Subject]]:
        return [self.listed[variable] for variable in members(self.logic.support[cond])]

    def sources_of(self, cond: Cond) -> int:
        """A path is mostly an earlier one and a newer test, so it starts from what is known."""
        variables = rest = self.logic.support[cond]
        found = 0
        while (known := self._sources.get((length := rest.bit_length(), rest))) is None:
            found |= self.listed[length - 1].subject.sources
            rest ^= 1 << length - 1
        self._sources[variables.bit_length(), variables] = found = found | known
        return found
