"""Every rule that kcheck can report."""

from kcheck.api.rules import RULES as API_RULES
from kcheck.diagnostics.rule import Rule
from kcheck.dialects.cute.rules import RULES as CUTE_RULES
from kcheck.dialects.tilelang.rules import RULES as TILELANG_RULES
from kcheck.guard.rules import RULES as GUARD_RULES
from kcheck.runner.rules import RULES as RUNNER_RULES

RULES: tuple[Rule, ...] = (
    *CUTE_RULES,
    *TILELANG_RULES,
    *API_RULES,
    *GUARD_RULES,
    *RUNNER_RULES,
)
