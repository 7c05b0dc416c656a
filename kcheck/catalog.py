"""Every rule that kcheck can report."""

from kcheck.diagnostics.rule import Rule
from kcheck.runner.rules import RULES as RUNNER_RULES

RULES: tuple[Rule, ...] = (*RUNNER_RULES,)
