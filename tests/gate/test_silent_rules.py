"""The gate's list of the errors that compilers accept, against the fixtures' recorded verdicts."""

from collections import defaultdict

from kcheck.catalog import RULES
from kcheck.gate.verdicts import SILENT_RULES
from scripts import fixture_set


def outcomes():
    """For each DSL and rule, what the compilers made of its faulty fixtures."""
    found = defaultdict(set)
    for dialect in {rule.dialect for rule in RULES if rule.dialect}:
        for name, verdicts in fixture_set.load(dialect).items():
            if name.endswith("_bad"):
                rule = name.partition("/")[0]
                found[dialect, rule].update(each["outcome"] for each in verdicts.values())
    return found


def test_an_error_that_no_compiler_rejects_is_listed():
    """If it is not, the gate lets the fault compile and only logs it."""
    errors = {(rule.dialect, rule.name) for rule in RULES if rule.severity == "error"}
    accepted = {key[1] for key, seen in outcomes().items() if key in errors and "error" not in seen}
    assert accepted - SILENT_RULES == set(), "add these to kcheck.gate.verdicts.SILENT_RULES"


def test_no_listed_error_is_always_rejected():
    accepted = {rule for (_, rule), seen in outcomes().items() if seen != {"error"}}
    assert SILENT_RULES - accepted == set()
