"""Decides whether a specialisation in which a fault shows can occur, and names one."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from kcheck.engine.symbols import LOOP_RETURNS, MURKY, TYPE_TEST, UNFOLDED, Atom, Symbols
from kcheck.engine.values import Class, Const, External, Function, Member, Sym, Value
from kcheck.logic.bdd import FALSE, TRUE, Cond, Exhausted, members

_ROUNDS_OF_ASSUMPTIONS = 3
_EXTRA_TESTS = (16, 4)
"""How many more tests the assumptions may bring in: at first, and if that is too hard."""
_STEPS_PER_VERDICT = 10_000
_MOST_CLAUSES = 3
_SWITCHED_ON = {"true": True, "none": False}
"""The outcome of a test that means that a feature is in use."""

# Stand-ins for the values of a subject that no test mentions.
_OTHER_TRUE, _OTHER_FALSE = object(), object()


class Verdict(NamedTuple):
    certain: bool
    """The fault shows whenever its place is reached."""
    doubtful: bool
    """It takes a specialisation that may well be impossible."""
    needs_none: bool = False
    """It takes an input that is None."""
    culprits: Cond = TRUE
    """What it takes, beyond reaching the place."""
    when: str = ""
    """One that fails, as in "`a` is true and `b` is None"."""
    exotic: bool = False
    """It takes so many features at once that a caller, which is not seen, may well forbid it."""


class Judge:
    """`assumptions` hold in every specialisation that the code's own checks let through.

    `unreached` says that a test which is not among the conditions keeps callers away.
    """

    def __init__(
        self, symbols: Symbols, assumptions: Sequence[Cond], unreached: bool = False
    ) -> None:
        self._unreached = unreached
        self._symbols = symbols
        self._logic = symbols.logic
        self._assumptions = list(dict.fromkeys(assumptions))
        self._known_subjects: dict[Cond, set[Sym]] = {}

    @cached_property
    def _about(self) -> dict[Sym, list[int]]:
        """For each subject, the positions of the assumptions that test it."""
        found: dict[Sym, list[int]] = {}
        for position, cond in enumerate(self._assumptions):
            for subject in self._subjects(cond):
                found.setdefault(subject, []).append(position)
        return found

    def possible(self, when: Cond) -> bool:
        return self.verdict(when, when, when) is not None

    def either(self, a: Cond, b: Cond) -> Cond:
        """`a` alone, if the two together are too involved."""
        self._logic.renew(_STEPS_PER_VERDICT)
        try:
            return self._logic.either(a, b)
        except Exhausted:
            return a
        finally:
            self._logic.renew()

    def is_murky(self, cond: Cond) -> bool:
        return self._unreached or bool(self._symbols.sources_of(cond) & MURKY)

    def verdict(self, when: Cond, reach: Cond, since: Cond, brittle: int = MURKY) -> Verdict | None:
        """Judge a fault that shows under `when`, at a place reached under `reach`.

        `since` is the condition under which the story of the fault begins; a test after that with
        a source in `brittle` casts doubt. None means that no specialisation has the fault.
        """
        try:
            for extra_tests in _EXTRA_TESTS:
                self._logic.renew(_STEPS_PER_VERDICT)
                with suppress(Exhausted):
                    return self._verdict(when, reach, since, brittle, extra_tests)
            return Verdict(False, True)
        finally:
            self._logic.renew()

    def _verdict(
        self, when: Cond, reach: Cond, since: Cond, brittle: int, extra_tests: int
    ) -> Verdict | None:
        logic, sources_of = self._logic, self._symbols.sources_of
        needed, guard = logic.simplify(when, reach), logic.simplify(reach, since)
        possible, plausible = self._constraints(needed, reach, extra_tests)
        if not logic.both(when, possible):
            return None
        if sources_of(reach) & UNFOLDED:
            return Verdict(False, True)
        if not logic.without(logic.both(reach, possible), when):
            brittle |= MURKY * (when != reach)
            doubtful = sources_of(guard) & brittle or not logic.both(when, plausible)
            doubtful = doubtful or sources_of(needed) & MURKY
            if brittle & MURKY:
                doubtful = doubtful or self._doubtful(logic.support[guard], logic.support[since])
            return Verdict(not sources_of(reach) & LOOP_RETURNS, bool(doubtful))
        dubious = self._doubtful(logic.support[needed], logic.support[reach], brittle)
        robust = FALSE
        if not sources_of(guard) & (MURKY | brittle):
            robust = logic.regardless(logic.either(when, logic.negate(reach)), dubious)
        sure = logic.both(logic.both(robust, reach), plausible)
        witness = sure or logic.both(when, possible)
        present = witness
        for index in members(logic.support[needed]):
            if self._symbols.atoms[index].test == "none":
                present = logic.without(present, logic.variable(index))
        described = self._describe(logic.simplify(when, since), present or witness)
        switched_on = sum(outcome == _SWITCHED_ON.get(test) for test, outcome in described.values())
        exotic = len(described) > _MOST_CLAUSES and switched_on >= _MOST_CLAUSES
        return Verdict(False, not sure, not present, needed, " and ".join(described), exotic)

    def _subjects(self, cond: Cond) -> set[Sym]:
        found = self._known_subjects.get(cond)
        if found is None:
            atoms, tests = self._symbols.atoms, members(self._logic.support[cond])
            found = self._known_subjects[cond] = {atoms[index].subject for index in tests}
        return found

    def _constraints(self, needed: Cond, reach: Cond, extra_tests: int) -> tuple[Cond, Cond]:
        """What the assumptions and the meaning of the tests allow, and what is also plausible."""
        logic = self._logic
        subjects = self._subjects(needed) | self._subjects(reach)
        tests = logic.support[needed] | logic.support[reach]
        most = tests.bit_count() + extra_tests
        assumed, used = TRUE, set[int]()
        for _ in range(_ROUNDS_OF_ASSUMPTIONS):
            new = {position for one in subjects for position in self._about.get(one, ())} - used
            used |= new
            related = [
                logic.simplify(self._assumptions[position], reach) for position in sorted(new)
            ]
            for cond in sorted(related, key=lambda c: (logic.support[c] & ~tests).bit_count()):
                own, wider = self._subjects(cond), tests | logic.support[cond]
                if not cond or (own & subjects and wider.bit_count() <= most):
                    assumed, tests, subjects = logic.both(assumed, cond), wider, subjects | own
        by_subject: dict[Sym, list[Atom]] = {}
        for index in members(tests):
            atom = self._symbols.atoms[index]
            by_subject.setdefault(atom.subject, []).append(atom)
        possible = plausible = assumed
        for atoms in by_subject.values():
            if len(atoms) > 1:
                likely, unlikely = _candidates(atoms)
                settings = self._settings(atoms, likely)
                plausible = logic.both(plausible, settings)
                settings = logic.either(settings, self._settings(atoms, unlikely))
                possible = logic.both(possible, settings)
        return possible, plausible

    def _settings(self, atoms: list[Atom], candidates: list[object]) -> Cond:
        logic = self._logic
        found = FALSE
        for outcomes in dict.fromkeys(tuple(_holds(a, c) for a in atoms) for c in candidates):
            setting = TRUE
            for atom, outcome in zip(atoms, outcomes, strict=True):
                if outcome is not None:
                    test = self._symbols.tested[atom]
                    setting = logic.both(setting, test if outcome else logic.negate(test))
            found = logic.either(found, setting)
        return found

    def _doubtful(self, tests: int, context: int, brittle: int = 0) -> int:
        """Those of `tests` whose outcome may follow from other tests in ways that are not known."""
        atoms = self._symbols.atoms
        others = {atoms[index].subject for index in members(tests | context)}
        found = 0
        for index in members(tests):
            subject = atoms[index].subject
            if subject.sources & (MURKY | brittle) or any(
                other is not subject and other.sources & subject.sources & ~TYPE_TEST
                for other in others
            ):
                found |= 1 << index
        return found

    def _describe(self, cond: Cond, witness: Cond) -> dict[str, tuple[str, bool]]:
        """The tests that `cond` depends on, as one example of `witness` sets them.

        Each is given in words, with its kind and its outcome.
        """
        logic = self._logic
        setting = dict(logic.example(witness))
        clauses: dict[int, Cond] = {}
        for index in members(logic.support[cond]):
            if index in setting:
                variable = logic.variable(index)
                clauses[index] = variable if setting[index] else logic.negate(variable)
        for index in list(clauses):
            rest = TRUE
            for other, literal in clauses.items():
                rest = rest if other == index else logic.both(rest, literal)
            if logic.implies(rest, cond):
                del clauses[index]
        tests = [(self._symbols.atoms[index], setting[index]) for index in clauses]
        return {_clause(a, outcome): (a.test, outcome) for a, outcome in tests if a.subject.text}


def _plain(operand: Value | None) -> object:
    return operand.value if type(operand) is Const else operand


def _candidates(atoms: list[Atom]) -> tuple[list[object], list[object]]:
    """Values that tell a subject's tests apart: those the code suggests, and the rest.

    Code that compares with two constants or more lists the values that it expects.
    """
    named: list[object] = []
    nearby: list[object] = []
    for atom in atoms:
        operand = _plain(atom.operand)
        if atom.test == "==":
            named.append(operand)
        if isinstance(operand, (int, float)):
            nearby += [operand - 1, operand, operand + 1]
            nearby += [operand - 0.5] if atom.subject.kind == "float" else []
    compared = [atom for atom in atoms if atom.operand is not None]
    others: list[object] = [_OTHER_TRUE, _OTHER_FALSE]
    if atoms[0].subject.kind == "bool":
        others, nearby = [True, False], []
    elif atoms[0].subject.kind == "int" and not any(atom.test == "<" for atom in atoms):
        others = [_OTHER_TRUE, 0]
    elif any(atom.test == "<" for atom in atoms):
        others = [0]
        nearby += [-1, 1]
    absent: list[object] = [None] * any(atom.test == "none" for atom in atoms)
    if len(compared) < 2 or not named:
        return [*absent, *named, *nearby, *others], []
    for atom in compared:
        if atom.test == "<" and isinstance(bound := _plain(atom.operand), (int, float)):
            named += [bound - 1, bound]
    return [*absent, *named], [*nearby, *others]


def _holds(atom: Atom, candidate: object) -> bool | None:
    if atom.test == "none":
        return candidate is None
    if atom.test == "==":
        return candidate == _plain(atom.operand)
    if atom.test == "true":
        return (
            None
            if isinstance(candidate, Value)
            else bool(candidate is not _OTHER_FALSE and candidate)
        )
    bound = _plain(atom.operand)
    if isinstance(candidate, (int, float)) and isinstance(bound, (int, float)):
        return candidate < bound
    return None


def spelling(value: Value | None) -> str:
    if type(value) is Sym:
        return value.text if isinstance(value.text, str) else ast.unparse(value.text)
    if type(value) is Member:
        return f"{value.cls.node.name}.{value.name}"
    if type(value) is Class:
        return value.node.name
    if isinstance(value, (External, Function)):
        return value.name.rpartition(".")[2]
    return repr(_plain(value))


def _clause(atom: Atom, outcome: bool) -> str:
    subject = f"`{spelling(atom.subject)}`"
    if atom.test == "true":
        return f"{subject} is {'true' if outcome else 'false'}"
    if atom.test == "<":
        return f"{subject} is {'below' if outcome else 'at least'} {spelling(atom.operand)}"
    operand = "None" if atom.test == "none" else f"`{spelling(atom.operand)}`"
    return f"{subject} is {'' if outcome else 'not '}{operand}"
