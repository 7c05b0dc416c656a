"""Where the Triton rules are entered, and the words for each thing that the compiler refuses."""

from collections.abc import Callable

from kcheck.diagnostics.rule import Rule
from kcheck.dialects.triton.facts import Refusal, Refused
from kcheck.dialects.triton.rules.wording import shown
from kcheck.rules.checks import Checks
from kcheck.rules.finding import Finding

CHECKS = Checks("triton")
describe = CHECKS.describe

_Check = Callable[[Refused], Finding]
_REFUSALS: dict[Refusal, _Check] = {}
CHECKS.on(Refused)(lambda fact: _REFUSALS[fact.refusal](fact))


def on(refusal: Refusal) -> Callable[[_Check], _Check]:
    return lambda check: _REFUSALS.setdefault(refusal, check)


def word(rule: Rule, wordings: dict[Refusal, tuple[str, str]], calls: bool = True) -> None:
    """Give refusals a message and a remedy, in which `{0}` is a fact's first detail."""

    def check(fact: Refused) -> Finding:
        details = [shown(detail) for detail in fact.details]
        message, remedy = (text.format(*details) for text in wordings[fact.refusal])
        return Finding(rule, message, help=remedy, calls=calls)

    _REFUSALS.update(dict.fromkeys(wordings, check))
