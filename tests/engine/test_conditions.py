"""The decision diagrams against truth tables. A table is an integer with a bit for each setting."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kcheck.logic.bdd import FALSE, TRUE, Exhausted, Logic, members

WIDTH = 5
ROWS = range(2**WIDTH)
ALL = 2 ** len(ROWS) - 1
COLUMNS = [sum(1 << row for row in ROWS if row >> index & 1) for index in range(WIDTH)]
OPERATIONS = {
    "negate": lambda a: ALL ^ a,
    "both": lambda a, b: a & b,
    "either": lambda a, b: a | b,
    "without": lambda a, b: a & ~b,
    "choose": lambda a, b, c: a & b | ~a & c,
}

formulas = st.recursive(
    st.integers(0, WIDTH - 1),
    lambda inner: (
        st.tuples(st.just("negate"), inner)
        | st.tuples(st.sampled_from(["both", "either", "without"]), inner, inner)
        | st.tuples(st.just("choose"), inner, inner, inner)
    ),
    max_leaves=12,
)


def table_of(formula):
    if isinstance(formula, int):
        return COLUMNS[formula]
    return OPERATIONS[formula[0]](*map(table_of, formula[1:]))


def build(logic, formula):
    if isinstance(formula, int):
        return logic.variable(formula)
    return getattr(logic, formula[0])(*(build(logic, part) for part in formula[1:]))


def read(logic, cond):
    """A diagram's table, by walking its nodes and using none of its operations."""
    if cond in (FALSE, TRUE):
        return ALL * cond
    index, low, high = logic.top(cond)
    return COLUMNS[index] & read(logic, high) | ~COLUMNS[index] & read(logic, low)


def flipped(table, index):
    return sum((table >> (row ^ 1 << index) & 1) << row for row in ROWS)


tables = formulas.map(table_of) | st.integers(0, ALL)
seeded = settings(derandomize=True, database=None, deadline=None)


def from_table(logic, table):
    found = FALSE
    for row in ROWS:
        if table >> row & 1:
            term = TRUE
            for index in range(WIDTH):
                narrow = logic.both if row >> index & 1 else logic.without
                term = narrow(term, logic.variable(index))
            found = logic.either(found, term)
    return found


@seeded
@given(st.lists(formulas, min_size=1, max_size=3))
def test_formula_has_its_truth_table_and_one_number(batch):
    logic = Logic()
    for formula in batch:
        cond = build(logic, formula)
        assert read(logic, cond) == table_of(formula)
        assert cond == from_table(logic, table_of(formula))


def test_every_pair_of_functions_of_two_variables():
    logic = Logic()
    small = [int(f"{bits:04b}" * (len(ROWS) // 4), 2) for bits in range(16)]
    for a, b in itertools.product(small, repeat=2):
        left, right = from_table(logic, a), from_table(logic, b)
        assert logic.implies(left, right) == (a & ~b == 0)
        for name in ("both", "either", "without"):
            assert read(logic, getattr(logic, name)(left, right)) == OPERATIONS[name](a, b)


@seeded
@given(tables, tables)
def test_implies(a, b):
    logic = Logic()
    assert logic.implies(from_table(logic, a), from_table(logic, b)) == (a & ~b == 0)
    assert logic.implies(from_table(logic, a & b), from_table(logic, b))


@seeded
@given(tables)
def test_support_is_the_variables_that_matter(table):
    logic = Logic()
    cond = from_table(logic, table)
    matter = [index for index in range(WIDTH) if flipped(table, index) != table]
    assert list(members(logic.support[cond])) == matter


@seeded
@given(tables, tables)
def test_simplify_agrees_where_it_must_and_adds_no_variable(a, context):
    logic = Logic()
    cond = from_table(logic, a)
    simpler = logic.simplify(cond, from_table(logic, context))
    assert read(logic, simpler) & context == a & context
    assert logic.support[simpler] & ~logic.support[cond] == 0


@seeded
@given(tables, tables.filter(bool))
def test_simplify_drops_what_is_given(a, context):
    logic = Logic()
    assumed = from_table(logic, context)
    assert logic.simplify(from_table(logic, a | context), assumed) == TRUE
    assert logic.simplify(from_table(logic, a & ~context), assumed) == FALSE


@seeded
@given(tables, st.sets(st.integers(0, WIDTH - 1)))
def test_regardless_holds_for_every_setting_of_the_variables(table, indices):
    logic = Logic()
    cond = logic.regardless(from_table(logic, table), sum(1 << index for index in indices))
    for index in indices:
        table &= flipped(table, index)
    assert read(logic, cond) == table


@seeded
@given(tables.filter(bool))
def test_example_is_enough_to_make_it_true(table):
    logic = Logic()
    example = logic.example(from_table(logic, table))
    rows = ALL
    for index, value in example:
        rows &= COLUMNS[index] if value else ~COLUMNS[index]
    assert rows
    assert rows & ~table == 0
    assert example == sorted(example)


def test_example_takes_the_short_way():
    logic = Logic()
    cond = build(logic, ("either", ("both", 0, 1), ("negate", 2)))
    assert logic.example(cond) == [(2, False)]
    assert logic.example(TRUE) == []


def test_work_is_bounded_and_can_go_on_afterwards():
    logic = Logic()
    formula = ("either", ("either", ("both", 0, 3), ("both", 1, 4)), 2)
    logic.renew(2)
    with pytest.raises(Exhausted):
        build(logic, formula)
    logic.renew()
    assert read(logic, build(logic, formula)) == table_of(formula)


def test_narrowing_by_a_new_test_takes_a_fixed_number_of_steps():
    logic, path = Logic(), TRUE
    for index in range(500):
        logic.renew(1)
        path = logic.both(path, logic.variable(index))
    assert logic.support[path] == 2**500 - 1


@seeded
@given(st.sets(st.integers(0, 300)))
def test_members(positions):
    assert list(members(sum(1 << position for position in positions))) == sorted(positions)
