"""The description of a rule: the text behind `kcheck explain`, the rules page and SARIF."""

from collections.abc import Mapping
from typing import NamedTuple

from kcheck.diagnostics.model import Severity

Causes = Mapping[str, str]
"""For one error of a compiler: each rule that finds a cause of it, and that cause."""


class Rule(NamedTuple):
    """A rule as one DSL has it. The same name may be described once per DSL."""

    name: str
    dialect: str | None
    """The DSL's name, or None for a rule about the file or about kcheck itself."""
    severity: Severity
    summary: str
    """One line."""
    why: str
    """Markdown paragraphs."""
    bad: str = ""
    good: str = ""
    releases: str = "all"
    fixable: bool = False
    dialect_title: str = ""
    """What people call the DSL. The catalog fills it in."""
