"""Which findings are shown, and how severe each is."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from kcheck.diagnostics.model import Diagnostic, Severity
from kcheck.settings.errors import unknown

ALL = "ALL"
OPT_IN = frozenset({"unused-suppression"})
UNCHECKED_CODE = frozenset({"internal-error", "limit-exceeded", "syntax-error", "unreadable-file"})
"""These say that some code went unchecked, so `select` does not turn them off. `ignore` does."""

RuleSeverities = Mapping[str, Severity]
"""Every rule's name, with the highest severity that it reports."""


def check_selectors(selectors: Iterable[str], rules: RuleSeverities) -> None:
    for selector in selectors:
        if selector != ALL and selector not in rules:
            raise unknown("rule", selector, [ALL, *rules], "`kcheck explain` lists the rules")


class Selection(NamedTuple):
    select: frozenset[str] | None = None
    """None stands for the default: every error and warning."""
    extend_select: frozenset[str] = frozenset()
    ignore: frozenset[str] = frozenset()
    severity: Mapping[str, Severity] = {}

    def overridden_by(self, flags: "Selection") -> "Selection":
        """As in ruff, `--select` and `ALL` start afresh, and other flags add to what is set."""
        if flags.select is not None or ALL in flags.ignore:
            return flags._replace(severity=self.severity)
        ignore = frozenset() if ALL in flags.extend_select else self.ignore - flags.extend_select
        return self._replace(
            extend_select=self.extend_select | flags.extend_select, ignore=ignore | flags.ignore
        )

    def shows(self, rule: str, severity: Severity) -> bool:
        named = self.extend_select | (self.select or frozenset())
        if rule in self.ignore or (ALL in self.ignore and rule not in named):
            return False
        if rule in named or ALL in named or rule in UNCHECKED_CODE:
            return True
        if self.select is not None:
            return False
        return rule in self.severity or (severity != "note" and rule not in OPT_IN)

    def apply(self, found: Diagnostic, rules: RuleSeverities) -> Diagnostic | None:
        """`found` with its configured severity, or None if it is not selected."""
        wanted = self.severity.get(found.rule)
        if wanted and found.severity == "note" and rules.get(found.rule) != "note":
            # The rule itself judged this case harmless; its usual severity is what was set.
            return found if self._replace(severity={}).shows(found.rule, "note") else None
        if not self.shows(found.rule, found.severity):
            return None
        return replace(found, severity=wanted) if wanted else found
