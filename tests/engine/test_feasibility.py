"""Whether a specialisation can occur, against a search through concrete values."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kcheck.engine.symbols import Symbols
from kcheck.engine.values import STATIC
from kcheck.logic.atoms import Test as Kind
from kcheck.logic.bdd import FALSE, TRUE, Logic
from kcheck.logic.feasibility import Judge, Verdict, Weakness
from kcheck.rules.conditions import describe

TESTS = {"none": Kind.IS_NONE, "==": Kind.EQUALS, "<": Kind.BELOW}


class World:
    """Independent inputs, made as they are named. A formula is a nest of tuples."""

    def __init__(self):
        self.logic = Logic()
        self.symbols = Symbols(self.logic)
        self.values = {}

    def value(self, name):
        if name not in self.values:
            self.values[name] = self.symbols.input(name, STATIC, "int" if name == "n" else None)
        return self.values[name]

    def cond(self, formula):
        if formula is True:
            return TRUE
        if isinstance(formula, str):
            return self.symbols.atom(self.value(formula), Kind.TRUE)
        head, *rest = formula
        if head in ("negate", "both", "either"):
            return getattr(self.logic, head)(*map(self.cond, rest))
        operands = map(self.symbols.const, rest[1:])
        return self.symbols.atom(self.value(rest[0]), TESTS[head], *operands)

    def words(self, verdict):
        return describe(self.symbols.atoms, verdict.example)

    def verdict(self, when, reach=True, assume=(), since=None):
        place = self.cond(reach)
        fault = self.logic.both(place, self.cond(when))
        judge = Judge(self.symbols.atoms, [self.cond(formula) for formula in assume])
        return judge.verdict(fault, place, place if since is None else self.cond(since))


def no(formula):
    return "negate", formula


def both(a, b):
    return "both", a, b


def implies(a, b):
    return "either", no(a), b


def holds(formula, values):
    if isinstance(formula, str):
        return bool(values[formula])
    head, first, *rest = formula
    if head == "negate":
        return not holds(first, values)
    if head in ("both", "either"):
        return (all if head == "both" else any)(holds(part, values) for part in (first, *rest))
    if head == "none":
        return values[first] is None
    return values[first] == rest[0] if head == "==" else values[first] < rest[0]


DOMAINS = {"a": (False, True), "b": (False, True), "n": range(-2, 6), "mode": (None, "", *"xyz")}
SETTINGS = [dict(zip(DOMAINS, row, strict=True)) for row in itertools.product(*DOMAINS.values())]
ATOMS = [*DOMAINS, ("none", "mode"), ("==", "mode", "x"), ("==", "mode", "y")]
ATOMS += [(test, "n", bound) for test in ("==", "<") for bound in (0, 1, 3)]
formulas = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: inner.map(no) | st.tuples(st.sampled_from(["both", "either"]), inner, inner),
    max_leaves=5,
)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@seeded
@given(formulas, formulas, st.lists(formulas, max_size=2))
def test_no_real_specialisation_is_ruled_out(when, reach, assume):
    reached = [s for s in SETTINGS if all(holds(f, s) for f in (reach, *assume))]
    failing = [s for s in reached if holds(when, s)]
    verdict = World().verdict(when, reach, assume)
    if verdict is None:
        assert not failing
    elif verdict.certain:
        assert failing == reached


def test_two_tests_on_one_value_are_judged_exactly():
    literals = [*ATOMS, *map(no, ATOMS)]
    wrong = [
        pair
        for pair in itertools.combinations(literals, 2)
        if (World().verdict(both(*pair)) is None) == any(holds(both(*pair), s) for s in SETTINGS)
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("when", "reach", "assume"),
    [
        (("<", "n", 2), no(("<", "n", 3)), []),
        (both(("<", "n", 2), no(("==", "n", 1))), no(("<", "n", 1)), []),
        (("none", "bias"), "bias", []),
        (no("a"), "b", [implies("b", "a")]),
        (no("c"), "a", [implies("b", "c"), implies("a", "b")]),
        (no(("==", "n", 64)), no(("==", "n", 32)), [("either", ("==", "n", 32), ("==", "n", 64))]),
    ],
)
def test_impossible(when, reach, assume):
    assert World().verdict(when, reach, assume) is None


def test_a_float_has_values_between_the_integers():
    between = both(no(("<", "x", 1)), both(no(("==", "x", 1)), ("<", "x", 2)))
    world = World()
    assert world.verdict(between) is None
    world.value("x").kind = "float"
    assert world.verdict(between) is not None


@pytest.mark.parametrize(
    ("when", "reach", "assume"),
    [(True, "a", []), (("<", "n", 5), ("<", "n", 2), []), ("a", "b", [implies("b", "a")])],
)
def test_certain(when, reach, assume):
    assert World().verdict(when, reach, assume) == Verdict(certain=True, weakness=None)


@pytest.mark.parametrize(
    ("when", "reach", "described"),
    [
        (no("padded"), "sums", "`sums` is true and `padded` is false"),
        (("none", "bias"), True, "`bias` is None"),
        (no(("none", "bias")), True, "`bias` is not None"),
        (("==", "mode", "max"), True, "`mode` is `'max'`"),
        (("<", "n", 3), no(("<", "n", 2)), "`n` is at least 2 and `n` is below 3"),
        (("either", both("a", "b"), "c"), True, "`c` is true"),
    ],
)
def test_names_a_failing_specialisation(when, reach, described):
    world = World()
    verdict = world.verdict(when, reach, since=True)
    assert (verdict.certain, verdict.weakness, world.words(verdict)) == (False, None, described)


def test_tests_from_before_the_fault_began_are_not_named():
    world = World()
    assert world.words(world.verdict("a", both("outer", "b"), since="outer")) == (
        "`b` is true and `a` is true"
    )


def test_prefers_a_specialisation_with_no_none():
    assert World().verdict(("none", "bias")).needs_none
    assert not World().verdict(("either", ("none", "bias"), "a")).needs_none


def test_value_of_unknown_origin_casts_doubt():
    world = World()
    world.values["guess"] = world.symbols.unknown("guess")
    assert world.verdict("guess", "a").weakness
    assert not world.verdict(("either", "guess", "b"), "a").weakness


def test_values_computed_from_one_input_cast_doubt():
    world = World()
    for name, source in (("even", "n"), ("large", "n"), ("wide", "m")):
        world.values[name] = world.symbols.term(name, [world.value(source)], name)
    assert world.verdict("even", "large").weakness
    assert not world.verdict("even", "wide").weakness


def test_value_outside_those_that_the_code_lists_is_doubtful():
    neither = both(no(("==", "mode", "x")), no(("==", "mode", "y")))
    assert World().verdict(neither).weakness
    assert not World().verdict(no(("==", "mode", "x"))).weakness


def test_question_that_is_too_hard_is_doubtful_and_spoils_nothing():
    world, hard = World(), TRUE
    for index in range(24):
        world.cond(f"f{index}")
    for index in range(12):
        hard = world.logic.without(hard, world.cond(both(f"f{index}", f"f{index + 12}")))
    other = world.cond(both("f0", "f23"))
    for index in range(1, 12):
        other = world.logic.either(other, world.cond(both(f"f{index}", f"f{23 - index}")))
    judge = Judge(world.symbols.atoms, [other])
    assert judge.verdict(hard, TRUE, TRUE) == Verdict(False, Weakness.TOO_INVOLVED)
    assert judge.possible(other)
    assert not judge.possible(FALSE)


def test_a_fault_that_takes_many_features_at_once_says_so():
    three = both("a", both("b", "c"))
    assert not World().verdict(three).many_features
    assert not World().verdict(both(both("a", "b"), both(no("c"), no("d")))).many_features
    assert World().verdict(both(three, no("d"))).many_features
