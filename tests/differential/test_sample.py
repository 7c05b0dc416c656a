"""kcheck against the installed compiler, on a quick sample of generated kernels."""

import pytest

from scripts.generated.kernels import sample
from scripts.generated.scoring import compare

SIZE = 200


@pytest.fixture(scope="module")
def results(judge):
    return [compare(text, judge) for text in sample(SIZE)]


def shown(results, *kinds):
    return "\n".join(
        f"{r.text}# {r.kind}: {r.verdict}\n# {[(d.rule, d.line) for d in r.findings]}\n"
        for r in results
        if r.kind in kinds
    )


def test_about_half_are_rejected_and_for_many_reasons(results):
    codes = [r.verdict.code for r in results if r.verdict.outcome == "rejected"]
    assert 0.35 < len(codes) / SIZE < 0.65
    assert len(set(codes)) >= 6


def test_no_error_for_a_correct_kernel(results):
    assert not (found := shown(results, "false error", "internal error", "unjudged")), found
    assert not any(result.incomplete for result in results)


def test_rejections_are_predicted(results):
    """So small a sample strays by some points from the 95% that scripts/differential.py asks."""
    kinds = [result.kind for result in results]
    assert kinds.count("predicted") >= 9 * kinds.count("missed"), shown(results, "missed")
