"""The join of types keeps what both sides say, and nothing else."""

import pytest

from kcheck.engine import layouts, types
from kcheck.engine.layouts import ANY_LAYOUT, Leaf, Modes, Opaque, flat
from kcheck.engine.types import Contents, Pointer, Scalar, Space, Tensor
from kcheck.engine.values import STATIC, UNTYPED, External, Sym
from kcheck.rules.layouts import type_text

HALF, SINGLE = External("Float16"), External("Float32")
N = Sym(STATIC, 0, "n")
SAMPLES = [
    UNTYPED,
    Scalar("Int32"),
    Pointer("Pointer", HALF, Space.SHARED, 16),
    Tensor("Tensor"),
    Tensor("Tensor", flat([4, N]), element=HALF, space=Space.GLOBAL, alignment=16),
    Tensor("Tensor", flat([4, 8]), element=SINGLE, space=Space.GLOBAL),
    Tensor("Tensor", flat([4, 8, 2]), element=HALF, space=Space.SHARED),
    Tensor("Tensor", Leaf(32, 1), element=HALF),
]


@pytest.mark.parametrize("a", SAMPLES)
@pytest.mark.parametrize("b", SAMPLES)
def test_join_is_an_upper_bound_in_either_order(a, b):
    joined = types.join(a, b)
    assert joined == types.join(b, a) == types.join(joined, a) == types.join(b, joined)


@pytest.mark.parametrize(
    ("first", "second", "text"),
    [
        (4, 4, "Tensor[Float16, global, (4,n)]"),
        (4, 5, "Tensor[global, (4,?)]"),
        (4, 6, "Tensor[Float16, (4,?,...)]"),
        (5, 7, "Tensor[32]"),
        (2, 4, ""),
    ],
)
def test_join_keeps_what_is_shared(first, second, text):
    assert type_text(types.join(SAMPLES[first], SAMPLES[second])) == text


def test_ranks_and_roles_keep_values_apart():
    assert types.alike(SAMPLES[4], SAMPLES[5])
    assert types.alike(SAMPLES[3], SAMPLES[6])
    assert not types.alike(SAMPLES[5], SAMPLES[6])
    assert not types.alike(SAMPLES[3], Tensor("Tensor", contents=Contents.COORDINATES))


def test_an_outline_holds_no_number_and_no_symbol():
    assert type_text(types.outline(SAMPLES[4])) == "Tensor[Float16, global]"
    assert types.outline(Tensor("Tensor", element=N)) == Tensor("Tensor")
    assert type_text(types.without_symbols(SAMPLES[4])) == "Tensor[Float16, global, (4,?)]"


@pytest.mark.parametrize(
    ("layout", "rank", "size"),
    [
        (Leaf(4), 1, 4),
        (Modes((flat([2, 2]), Opaque(3))), 2, 12),
        (flat([4, N]), 2, None),
        (Modes((Leaf(4),), open=True), None, None),
        (ANY_LAYOUT, None, None),
    ],
)
def test_rank_and_size(layout, rank, size):
    assert (layouts.rank(layout), layouts.size(layout)) == (rank, size)
