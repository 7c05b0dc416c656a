"""The integer domain, on formulas that are written by hand."""

from math import inf

import pytest

from kcheck.device.integers.formulas import CAST, FIRST_LANE, Counter, Scalars, Variable
from kcheck.device.integers.ranges import always_holds, interval
from kcheck.device.integers.samples import PerThread, Sample
from kcheck.engine.values import Const, Value


@pytest.fixture
def scalars():
    return Scalars()


def counter(scalars, extent):
    scalars.variables[made := Value()] = Variable(Counter.PASS, 0, extent)
    return made


def test_a_sample_computes_for_all_threads_at_once(scalars):
    thread = Value()
    mirrored = scalars.define("Sub", Const(63), thread)
    sample = Sample(scalars, {thread: PerThread(range(64))})
    assert sample.of(mirrored) == tuple(range(63, -1, -1))
    assert sample.of(scalars.define("Add", mirrored, thread)) == 63
    assert sample.of(scalars.define(FIRST_LANE, thread)) == (0,) * 32 + (32,) * 32


def test_equal_computations_on_unknown_values_are_equal(scalars):
    size = Value()
    a, b, c = (scalars.define("Add", size, Const(n)) for n in (-1, -1, -2))
    sample = Sample(scalars, {})
    assert sample.of(a) == sample.of(b) != sample.of(c)
    assert sample.number(a) is None
    assert sample.number(scalars.define("LtE", a, b)) == 1
    assert sample.number(scalars.define("And", Const(False), a)) == 0


def test_a_division_by_zero_has_no_value(scalars):
    assert Sample(scalars, {}).number(scalars.define("Mod", Const(1), Const(0))) is None


def test_a_value_that_a_region_replaces_has_no_formula(scalars):
    held = scalars.define(CAST, Const(3))
    assert Sample(scalars, {}).number(held) == 3
    scalars.unstable.add(held)
    assert Sample(scalars, {}).number(held) is None


def test_intervals(scalars):
    index = counter(scalars, Const(8))
    offset = scalars.define("Add", scalars.define("Mult", index, Const(4)), Const(3))
    assert interval(scalars, offset) == (3, 31)
    assert interval(scalars, scalars.define("Mod", Value(), Const(5))) == (0, 4)
    assert interval(scalars, scalars.define("Add", index, Value())) == (-inf, inf)
    assert always_holds(scalars, scalars.define("Lt", offset, Const(32)))
    assert not always_holds(scalars, scalars.define("Lt", offset, Const(31)))


def test_an_index_is_below_its_own_unknown_extent(scalars):
    size = Value()
    index = counter(scalars, size)
    assert always_holds(scalars, scalars.define("Gt", size, index))
    assert not always_holds(scalars, scalars.define("Gt", Value(), index))
