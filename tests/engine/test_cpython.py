"""The engine's answer is CPython's or unknown, on a sample of generated programs."""

import pytest

from kcheck.engine.python import keys
from tests.engine.cpython import compare, minimised
from tests.engine.programs import program


@pytest.mark.parametrize(("with_inputs", "count"), [(False, 400), (True, 250)])
def test_it_agrees_with_cpython_and_knows_most_values(with_inputs, count):
    values = known = 0
    for number in range(count):
        text = program(f"0/{number}", with_inputs)
        result = compare(text)
        assert result.problem is None, minimised(text)
        values, known = values + result.values, known + result.known
    assert values > 5 * count
    assert known >= 0.7 * values


def test_a_wrong_engine_is_noticed(monkeypatch):
    monkeypatch.setattr(keys, "same", lambda ev, a, b: a is b)
    assert any(compare(program(f"0/{number}", False)).problem for number in range(400))
