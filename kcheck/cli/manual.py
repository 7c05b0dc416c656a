"""Rules as Markdown: what `kcheck explain` prints, and the rules page."""

from collections.abc import Iterable
from textwrap import dedent

from kcheck.diagnostics.rule import Causes, Rule
from kcheck.dialects.registry import DIALECTS
from kcheck.settings.selection import OPT_IN

_DSL_NAMES: dict[str | None, str] = {name: dialect.title for name, dialect in DIALECTS.items()}
_DSL_NAMES[None] = "Any file"
_INTRODUCTION = """\
# Rules

<!-- Written by scripts/rules_page.py from the rules' own text. -->

`kcheck explain RULE` prints the same text. To start from a compiler's error, see
[its code](#compilers-error-codes).

| Severity | Meaning |
|---|---|
| error | The compiler rejects the code, or the result is surely wrong, in a case that can occur. |
| warning | Very probably wrong. |
| note | Advice. Shown only when selected, and never fails a run. |
"""


def by_name(rules: Iterable[Rule]) -> dict[str, list[Rule]]:
    """Each rule's descriptions, one for each DSL that has it, in order of name."""
    grouped: dict[str, list[Rule]] = {}
    for rule in sorted(rules, key=lambda rule: (rule.name, rule.dialect or "")):
        grouped.setdefault(rule.name, []).append(rule)
    return grouped


def highest_severity(variants: list[Rule]) -> str:
    return min((rule.severity for rule in variants), key=("error", "warning", "note").index)


def describe(variants: list[Rule]) -> str:
    parts = [f"## {variants[0].name}"]
    for rule in variants:
        if len(variants) > 1:
            parts.append(f"### In {_DSL_NAMES[rule.dialect]}")
        parts += [rule.summary, _facts(rule), dedent(rule.why).strip()]
        for title, code in (("Bad", rule.bad), ("Good", rule.good)):
            if code:
                parts.append(f"{title}:\n\n```python\n{dedent(code).strip()}\n```")
    return "\n\n".join(parts)


def error_codes() -> dict[str, tuple[str, Causes]]:
    """Each code of a compiler, with its DSL and its causes."""
    codes = ((dialect.title, dialect.error_codes()) for dialect in DIALECTS.values())
    return {code: (title, causes) for title, own in codes for code, causes in own.items()}


def describe_code(code: str, title: str, causes: Causes) -> str:
    items = (f"- {cause[0].upper()}{cause[1:]}: `{rule}`" for rule, cause in causes.items())
    return "\n\n".join(
        [
            f"## {code}",
            f"What makes {title} report this, with the rule that finds it:",
            "\n".join(items),
            "`kcheck check` points at the line to change; `kcheck explain RULE` shows a remedy.",
        ]
    )


def _facts(rule: Rule) -> str:
    off = ", shown only when selected" if rule.severity == "note" or rule.name in OPT_IN else ""
    facts = [f"Severity: {rule.severity}{off}."]
    if rule.dialect:
        facts.append(f"{_DSL_NAMES[rule.dialect]} releases: {rule.releases.rstrip('.')}.")
    if rule.fixable:
        facts.append("A fix may be offered.")
    return " ".join(facts)


def rules_page(rules: Iterable[Rule]) -> str:
    grouped = by_name(rules)
    table = ["| Rule | DSL | Severity | Fix | What is wrong |", "|---|---|---|---|---|"]
    for name, variants in grouped.items():
        for rule in variants:
            dsl = _DSL_NAMES[rule.dialect] if rule.dialect else ""
            cells = (f"[{name}](#{name})", dsl, rule.severity, "yes" * rule.fixable, rule.summary)
            table.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    sections = [_INTRODUCTION.strip(), "\n".join(table), *map(describe, grouped.values())]
    return "\n\n".join([*sections, "## Compilers' error codes", _codes_table()]) + "\n"


def _codes_table() -> str:
    rows = ["| Code | DSL | Cause | Rule |", "|---|---|---|---|"]
    for code, (title, causes) in error_codes().items():
        rows += (f"| `{code}` | {title} | {c} | [{rule}](#{rule}) |" for rule, c in causes.items())
    return "\n".join(rows)
