"""Every rule that kcheck can report."""

from kcheck.catalog.general import RULES as GENERAL_RULES
from kcheck.diagnostics.rule import Rule
from kcheck.dialects.registry import DIALECTS
from kcheck.guard.rules import RULES as GUARD_RULES
from kcheck.names.rules import RULES as NAME_RULES

RULES: tuple[Rule, ...] = (
    *(
        rule._replace(dialect_title=dialect.title)
        for dialect in DIALECTS.values()
        for rule in dialect.rules()
    ),
    *NAME_RULES,
    *GUARD_RULES,
    *GENERAL_RULES,
)
