"""Inferred types are the compiler's, on a few generated programs; and that check can fail."""

import pytest

from kcheck.engine.layouts import Dynamic, Leaf, Modes, Opaque
from scripts.generated.tensors import comparing
from scripts.real_compiler import Compiler


@pytest.fixture(scope="module")
def compiler(judge):
    with Compiler("cute") as started:
        yield started


@pytest.fixture(scope="module")
def programs(judge):
    return list(comparing.grown(40, seed=1))


def test_types_and_verdicts_agree(programs, compiler):
    results = [comparing.compare(program, compiler) for program in programs]
    assert [fault for result in results for fault in result.faults] == []
    rejected = sum(bool(program.objection) for program in programs)
    assert rejected > 5 and sum(result.missed for result in results) <= rejected // 5


def test_a_wrong_type_is_noticed(programs, compiler):
    program = programs[0]._replace(statements=["v0 = cute.make_rmem_tensor(4, cutlass.Int8)"])
    real = comparing.Seen("Tensor", "Int8", "rmem", 32, 4, 1)
    changes = {"element": {"element": "Int32"}, "space": {"space": "smem"}, "layout": {"shape": 8}}
    assert not comparing.compare(program._replace(types={"v0": real}), compiler).faults
    for part, change in changes.items():
        wrong = program._replace(types={"v0": real._replace(**change)})
        assert comparing.compare(wrong, compiler).faults[0].startswith(f"wrong {part}")


@pytest.mark.parametrize(
    ("layout", "fits"),
    [
        (Modes((Opaque(8), Leaf(Dynamic(), 8))), True),
        (Modes((Opaque(),), open=True), True),
        (Modes((Opaque(),)), False),
        (Modes((Leaf(8), Leaf())), False),
        (Modes((Opaque(4), Leaf())), False),
        (Modes((Opaque(), Leaf(2))), False),
        (Modes((Opaque(), Leaf(None, 1))), False),
    ],
)
def test_layouts_are_compared_part_by_part(layout, fits):
    assert comparing.layout_fits(layout, ((2, 4), None), ((1, 2), 8), True) == fits
