"""Every rule that kcheck can report."""

from kcheck.diagnostics.rule import Rule
from kcheck.dialects.registry import DIALECTS
from kcheck.guard.rules import RULES as GUARD_RULES
from kcheck.runner.rules import RULES as RUNNER_RULES

RULES: tuple[Rule, ...] = (
    *(rule for dialect in DIALECTS.values() for rule in dialect.rules()),
    *GUARD_RULES,
    *RUNNER_RULES,
)
