"""Decides whether a specialisation in which a fault shows can occur, and names one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from enum import auto
from functools import cached_property
from itertools import combinations
from typing import Generic, NamedTuple, TypeVar

from kcheck.logic.atoms import (
    FIRST_INPUT,
    LOOP_RETURNS,
    TYPE_TEST,
    UNFOLDED_CONSTANT,
    UNTRACKED_INPUT,
    Atom,
    Atoms,
    Subject,
    Test,
)
from kcheck.logic.bdd import FALSE, TRUE, Cond, Exhausted, Setting, members
from kcheck.logic.tags import Tag

_Subject = TypeVar("_Subject", bound=Subject)

_ROUNDS_OF_ASSUMPTIONS = 3
_EXTRA_TESTS = (16, 4)
"""How many more tests the assumptions may bring in: at first, and if that is too hard."""
_EXTRA_TESTS_TO_REFUTE = (40, 4)
_STEPS_PER_VERDICT = 10_000
_MOST_CLAUSES = 3
_SWITCHED_ON = {Test.TRUE: True, Test.IS_NONE: False}
"""The outcome of a test that means that a feature is in use."""

# Stand-ins for the values of a subject that no test mentions.
_OTHER_TRUE, _OTHER_FALSE = object(), object()


class Weakness(Tag):
    """Why the specialisation that has a fault may well be impossible."""

    TIED_TESTS = auto()
    """It takes tests to come out in a way that other tests may rule out."""
    UNNAMED_VALUE = auto()
    """It takes a value other than those that the code compares with."""
    DEAD_ARM = auto()
    """A test on the way is of a constant that could not be worked out."""
    TOO_INVOLVED = auto()
    """The conditions were too large to decide."""


class Verdict(NamedTuple):
    certain: bool
    """The fault shows whenever its place is reached."""
    weakness: Weakness | None
    needs_none: bool = False
    """It takes an input that is None."""
    culprits: Cond = TRUE
    """What it takes, beyond reaching the place."""
    example: Setting = []  # noqa: RUF012 - a default of a named tuple, never changed
    """The outcomes of the tests that make one specialisation fail."""
    many_features: bool = False
    """It takes so many features at once that a caller, which is not seen, may well forbid it."""


class Judge(Generic[_Subject]):
    """`assumptions` hold in every specialisation that the code's own checks let through."""

    def __init__(self, atoms: Atoms[_Subject], assumptions: Sequence[Cond]) -> None:
        self.atoms = atoms
        self._logic = atoms.logic
        self._assumptions = list(dict.fromkeys(assumptions))
        self._known_subjects: dict[Cond, set[_Subject]] = {}
        self._expansions: dict[Cond, Cond] = {}

    @cached_property
    def _about(self) -> dict[_Subject, list[int]]:
        """For each subject, the positions of the assumptions that test it."""
        found: dict[_Subject, list[int]] = {}
        for position, cond in enumerate(self._assumptions):
            for subject in self._subjects(cond):
                found.setdefault(subject, []).append(position)
        return found

    def possible(self, when: Cond) -> bool:
        return self.verdict(when, when, when) is not None

    def expanded(self, cond: Cond) -> Cond:
        """With each test that stands for a longer condition replaced by it, if that is feasible."""
        self._logic.renew(_STEPS_PER_VERDICT)
        try:
            return self._expand(cond)
        except Exhausted:
            return cond
        finally:
            self._logic.renew()

    def _expand(self, cond: Cond) -> Cond:
        logic = self._logic
        if not logic.support[cond] & self.atoms.abbreviations:
            return cond
        if cond not in self._expansions:
            index, low, high = logic.top(cond)
            test, definition = logic.variable(index), self.atoms[index].subject.definition
            if definition is not None and self.atoms.abbreviations >> index & 1:
                test = self._expand(definition)
            self._expansions[cond] = logic.choose(test, self._expand(high), self._expand(low))
        return self._expansions[cond]

    @cached_property
    def _in_full(self) -> "Judge[_Subject]":
        return Judge(self.atoms, [self.expanded(cond) for cond in self._assumptions])

    def allowed(self, when: Cond) -> Cond:
        """What the code's checks leave of a condition, however long they are."""
        logic, judge, when = self._logic, self._in_full, self.expanded(when)
        try:
            for extra_tests in _EXTRA_TESTS_TO_REFUTE:
                logic.renew(_STEPS_PER_VERDICT)
                with suppress(Exhausted):
                    return logic.both(when, judge._constraints(when, when, extra_tests)[0])
            return when
        finally:
            logic.renew()

    def fewest_flags(self, cond: Cond) -> int:
        """How many values it takes to make a satisfiable condition true."""
        return len({self.atoms[index].subject for index, _ in self._logic.example(cond)})

    def are_tied(self, cond: Cond) -> bool:
        """Whether two of the values that make a condition true share an input."""
        subjects = {self.atoms[index].subject for index, _ in self._logic.example(cond)}
        pairs = combinations((subject.sources & -FIRST_INPUT for subject in subjects), 2)
        return any(first & second for first, second in pairs)

    def free_choices(self, flags: Cond, context: Cond) -> Cond:
        """Where free inputs make `flags` true, whatever those are that may be tied to others."""
        logic = self._logic
        robust = logic.regardless(flags, self._doubtful(logic.support[flags], 0))
        return robust if robust and self.allowed(logic.both(robust, context)) else FALSE

    def either(self, a: Cond, b: Cond) -> Cond:
        """`a` alone, if the two together are too involved."""
        self._logic.renew(_STEPS_PER_VERDICT)
        try:
            return self._logic.either(a, b)
        except Exhausted:
            return a
        finally:
            self._logic.renew()

    def verdict(
        self,
        when: Cond,
        reached: Cond,
        cause_reached: Cond,
        doubtful_sources: int = UNTRACKED_INPUT,
    ) -> Verdict | None:
        """Judge a fault that shows under `when`, at a place that is traced under `reached`.

        A test between the fault's cause and that place casts doubt if it has one of the
        `doubtful_sources`. None means that no specialisation has the fault.
        """
        try:
            for extra_tests in _EXTRA_TESTS:
                self._logic.renew(_STEPS_PER_VERDICT)
                with suppress(Exhausted):
                    return self._verdict(
                        when, reached, cause_reached, doubtful_sources, extra_tests
                    )
            return Verdict(False, Weakness.TOO_INVOLVED)
        finally:
            self._logic.renew()

    def _verdict(
        self,
        when: Cond,
        reached: Cond,
        cause_reached: Cond,
        doubtful_sources: int,
        extra_tests: int,
    ) -> Verdict | None:
        logic, sources_of = self._logic, self.atoms.sources_of
        needed, guard = logic.simplify(when, reached), logic.simplify(reached, cause_reached)
        possible, plausible = self._constraints(needed, reached, extra_tests)
        if not logic.both(when, possible):
            return None
        if sources_of(reached) & UNFOLDED_CONSTANT:
            return Verdict(False, Weakness.DEAD_ARM)
        if not logic.without(logic.both(reached, possible), when):
            doubtful_sources |= UNTRACKED_INPUT * (when != reached)
            doubtful = sources_of(guard) & doubtful_sources or not logic.both(when, plausible)
            doubtful = doubtful or sources_of(needed) & UNTRACKED_INPUT
            if doubtful_sources & UNTRACKED_INPUT:
                doubtful = doubtful or self._doubtful(
                    logic.support[guard], logic.support[cause_reached]
                )
            return Verdict(
                not sources_of(reached) & LOOP_RETURNS, Weakness.TIED_TESTS if doubtful else None
            )
        dubious = self._doubtful(logic.support[needed], logic.support[reached], doubtful_sources)
        robust = FALSE
        if not sources_of(guard) & (UNTRACKED_INPUT | doubtful_sources):
            robust = logic.regardless(logic.either(when, logic.negate(reached)), dubious)
        sure = logic.both(logic.both(robust, reached), plausible)
        witness = sure or logic.both(when, possible)
        present = witness
        for index in members(logic.support[needed]):
            if self.atoms[index].test is Test.IS_NONE:
                present = logic.without(present, logic.variable(index))
        example = self._deciding(logic.simplify(when, cause_reached), present or witness, possible)
        switched_on = sum(outcome == _SWITCHED_ON.get(self.atoms[i].test) for i, outcome in example)
        many = len(example) > _MOST_CLAUSES and switched_on >= _MOST_CLAUSES
        weakness = None if sure else Weakness.TIED_TESTS
        if not logic.both(when, plausible):
            weakness = Weakness.UNNAMED_VALUE
        return Verdict(False, weakness, not present, needed, example, many)

    def _subjects(self, cond: Cond) -> set[_Subject]:
        found = self._known_subjects.get(cond)
        if found is None:
            found = self._known_subjects[cond] = {atom.subject for atom in self.atoms.within(cond)}
        return found

    def _constraints(self, needed: Cond, reached: Cond, extra_tests: int) -> tuple[Cond, Cond]:
        """What the assumptions and the meaning of the tests allow, and what is also plausible."""
        logic = self._logic
        subjects = self._subjects(needed) | self._subjects(reached)
        tests = logic.support[needed] | logic.support[reached]
        most = tests.bit_count() + extra_tests
        assumed, used = TRUE, set[int]()
        for _ in range(_ROUNDS_OF_ASSUMPTIONS):
            new = {position for one in subjects for position in self._about.get(one, ())} - used
            used |= new
            related = [
                logic.simplify(self._assumptions[position], reached) for position in sorted(new)
            ]
            for cond in sorted(related, key=lambda c: (logic.support[c] & ~tests).bit_count()):
                own, wider = self._subjects(cond), tests | logic.support[cond]
                if not cond or (own & subjects and wider.bit_count() <= most):
                    assumed, tests, subjects = logic.both(assumed, cond), wider, subjects | own
        by_subject: dict[_Subject, list[Atom[_Subject]]] = {}
        for index in members(tests):
            atom = self.atoms[index]
            by_subject.setdefault(atom.subject, []).append(atom)
        possible = plausible = assumed
        for atoms in by_subject.values():
            if len(atoms) > 1:
                likely, unlikely = _candidates(plain := self._plain(atoms))
                settings = self._settings(atoms, plain, likely)
                plausible = logic.both(plausible, settings)
                settings = logic.either(settings, self._settings(atoms, plain, unlikely))
                possible = logic.both(possible, settings)
        return possible, plausible

    def _plain(self, atoms: list[Atom[_Subject]]) -> list[Atom[_Subject]]:
        known = self.atoms.numbers
        return [replace(a, operand=known[a.operand]) if a.operand in known else a for a in atoms]

    def _settings(
        self, atoms: list[Atom[_Subject]], plain: list[Atom[_Subject]], candidates: list[object]
    ) -> Cond:
        logic, found = self._logic, FALSE
        for outcomes in dict.fromkeys(tuple(_holds(a, c) for a in plain) for c in candidates):
            setting = TRUE
            for atom, outcome in zip(atoms, outcomes, strict=True):
                if outcome is not None:
                    test = self.atoms.holds(atom.subject, atom.test, atom.operand)
                    setting = logic.both(setting, test if outcome else logic.negate(test))
            found = logic.either(found, setting)
        return found

    def _doubtful(self, tests: int, context: int, doubtful_sources: int = 0) -> int:
        """Those of `tests` whose outcome may follow from other tests in ways that are not known."""
        atoms = self.atoms
        others = {atoms[index].subject for index in members(tests | context)}
        found = 0
        for index in members(tests):
            subject = atoms[index].subject
            if subject.sources & (UNTRACKED_INPUT | doubtful_sources) or any(
                other is not subject and other.sources & subject.sources & ~TYPE_TEST
                for other in others
            ):
                found |= 1 << index
        return found

    def _deciding(self, cond: Cond, witness: Cond, possible: Cond) -> Setting:
        """The tests that `cond` depends on, as one example of `witness` sets them, but for those
        that follow from the others in every `possible` specialisation."""
        logic = self._logic
        setting = dict(logic.example(witness))
        clauses: dict[int, Cond] = {}
        for index in members(logic.support[cond]):
            if index in setting:
                variable = logic.variable(index)
                clauses[index] = variable if setting[index] else logic.negate(variable)
        for index in sorted(clauses, key=setting.__getitem__):  # a denial is the first to go
            rest = possible
            for other, literal in clauses.items():
                rest = rest if other == index else logic.both(rest, literal)
            if logic.implies(rest, cond):
                del clauses[index]
        return [(index, setting[index]) for index in clauses if self.atoms[index].subject.is_named]


def _candidates(atoms: list[Atom[_Subject]]) -> tuple[list[object], list[object]]:
    """Values that tell a subject's tests apart: those the code suggests, and the rest.

    Code that compares with two constants or more lists the values that it expects.
    """
    named: list[object] = []
    nearby: list[object] = []
    for atom in atoms:
        operand = atom.operand
        if atom.test is Test.EQUALS:
            named.append(operand)
        if isinstance(operand, (int, float)):
            nearby += [operand - 1, operand, operand + 1]
            nearby += [operand - 0.5] if atom.subject.kind == "float" else []
    compared = [atom for atom in atoms if atom.operand is not None]
    others: list[object] = [_OTHER_TRUE, _OTHER_FALSE]
    if atoms[0].subject.kind == "bool":
        others, nearby = [True, False], []
    elif atoms[0].subject.kind == "int" and not any(atom.test is Test.BELOW for atom in atoms):
        others = [_OTHER_TRUE, 0]
    elif any(atom.test is Test.BELOW for atom in atoms):
        others = [0]
        nearby += [-1, 1]
    absent: list[object] = [None] * any(atom.test is Test.IS_NONE for atom in atoms)
    if len(compared) < 2 or not named:
        return [*absent, *named, *nearby, *others], []
    for atom in compared:
        if atom.test is Test.BELOW and isinstance(bound := atom.operand, (int, float)):
            named += [bound - 1, bound]
    return [*absent, *named], [*nearby, *others]


def _holds(atom: Atom[_Subject], candidate: object) -> bool | None:
    if atom.test is Test.IS_NONE:
        return candidate is None
    if atom.test is Test.EQUALS:
        return candidate == atom.operand
    if atom.test is Test.TRUE:
        if candidate is _OTHER_TRUE or candidate is _OTHER_FALSE:
            return candidate is _OTHER_TRUE
        return (
            bool(candidate) if isinstance(candidate, (int, float, str, bytes, type(None))) else None
        )
    bound = atom.operand
    if isinstance(candidate, (int, float)) and isinstance(bound, (int, float)):
        return candidate < bound
    return None
