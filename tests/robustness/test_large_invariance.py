"""Padding changes no finding and no give-up in a kernel that is large enough to meet the limits."""

import random

import pytest

from tests.robustness.disguises import padded, renamed, wrapped
from tests.robustness.test_invariance import findings

HEAD = """\
import cutlass
import cutlass.cute as cute
from cutlass import Constexpr, Float32, Int32, const_expr, range_constexpr
"""
STEP = """
@cute.jit
def step_{number}(x: cute.Tensor, n: Int32, index: Constexpr[int], scaled: Constexpr[bool]):
    weights = (1.0, 2.0, 3.0)
    total = Float32(0)
    for i in range_constexpr({passes}):
        total += x[i] * weights[i % 3]
    for j in range(n):
        if x[j] > 0.0:
            total += x[j]
    if const_expr(scaled):
        scale = weights[index]
        total *= scale
{filler}    x[{number}] = total
"""
KERNEL = """
class Attention:
    def __init__(self, scaled: bool, stages: int):
        self.scaled = scaled
        self.stages = stages

    @cute.jit
    def __call__(self, x: cute.Tensor, n: Int32, tile: Constexpr):
        rows, columns, depth = tile
        self.kernel(x, n).launch(grid=(rows, columns, depth), block=(32, 1, 1))

    @cute.kernel
    def kernel(self, x: cute.Tensor, n: Int32):
{calls}        steps.step_0(x, n, 3, True)
        taps = (1.0, 2.0, 3.0)
        for tap in range_constexpr(4):
            x[tap] = taps[tap]
        if const_expr(self.scaled):
            bias = x[0]
        x[1] = bias


def build(x, scaled):
    return cute.compile(Attention(scaled, 2), x, 4, (128, 64))
"""
STEPS = range(40)
FILES = {
    "steps.py": HEAD
    + "".join(STEP.format(number=n, passes=2 + n, filler="    total += x[0]\n" * n) for n in STEPS),
    "attention.py": f"{HEAD}import steps\n"
    + KERNEL.format(
        calls="".join(
            f"        steps.step_{n}(x, n, {i % 2}, self.scaled)\n" for i in range(4) for n in STEPS
        )
    ),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return findings(tmp_path_factory.mktemp("original"), FILES)


def test_the_kernel_meets_the_limits_and_its_faults_are_found(original):
    found, summary = original
    assert summary["gave_up"] > 50
    assert sorted((path, rule) for path, _, rule, severity, _ in found if severity != "note") == [
        ("attention.py", "unbound-name"),
        ("attention.py", "wrong-type-used"),
        ("attention.py", "wrong-type-used"),
        ("steps.py", "wrong-type-used"),
    ]


@pytest.mark.parametrize("disguise", [padded, wrapped, renamed])
def test_disguise_changes_nothing(original, tmp_path, disguise):
    files = {name: disguise(text, random.Random(name)) for name, text in FILES.items()}
    found, summary = findings(tmp_path, files)
    assert found == original[0]
    assert summary["gave_up"] == original[1]["gave_up"]
