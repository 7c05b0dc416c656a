"""Every rule that kcheck can report."""

from kcheck.diagnostics.rule import Rule
from kcheck.dialects.cute.api import RULES as CUTE_API_RULES
from kcheck.dialects.cute.rules import RULES as CUTE_RULES
from kcheck.dialects.tilelang.api import RULES as TILELANG_API_RULES
from kcheck.dialects.tilelang.rules import RULES as TILELANG_RULES
from kcheck.guard.rules import RULES as GUARD_RULES
from kcheck.runner.rules import RULES as RUNNER_RULES

RULES: tuple[Rule, ...] = (
    *CUTE_RULES,
    *TILELANG_RULES,
    *CUTE_API_RULES,
    *TILELANG_API_RULES,
    *GUARD_RULES,
    *RUNNER_RULES,
)
