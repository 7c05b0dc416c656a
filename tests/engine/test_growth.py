"""Work and memory stay in proportion to the program. Work is counted in Python's own calls."""

import cProfile
import pstats

import pytest

from tests.engine.plain import infer


def calls(text):
    profile = cProfile.Profile()
    profile.runcall(infer, text)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("result", ["", "{}", "({}, 1)", "runtime()"])
def test_ten_times_the_early_returns_take_at_most_twelve_times_the_work(result):
    def returns(count):
        tests = (f"    if m == {i}:\n        return {result.format(i)}\n" for i in range(count))
        return "def main(m: int):\n" + "".join(tests)

    assert calls(returns(500)) <= 12 * calls(returns(50))


@pytest.mark.parametrize(
    ("start", "step"),
    [
        ("(1,)", "x = x + x"),
        ("(1,)", "x = (*x, *x)"),
        ("(1,)", "x = (x, x)"),
        ("(1,)", "x = (lambda *rest: rest)(*x, *x)"),
        ("[1]", "x += x"),
        ("[1]", "x *= 2"),
        ("[1]", "x.extend(x)"),
        ("[1]", "x = [x for _ in (1, 2)]"),
        ("{1}", "x = x | x"),
        ("'a'", "x = x + x"),
        ("'a'", "x = x.replace('a', 'aa')"),
    ],
)
def test_a_value_that_keeps_doubling_stays_small(start, step):
    steps = f"    {step}\n" * 60
    (engine,) = infer(f"def main():\n    x = {start}\n{steps}    x == (x, 1)\n    see(x)\n")
    ((picture,),) = engine.seen.values()
    assert len(repr(picture)) < 5000
