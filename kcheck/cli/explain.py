"""`kcheck explain`."""

import re
import sys
from typing import Annotated

import typer

from kcheck.cli.console import failures_exit_2, reader_may_leave

_HELP = "A rule, or a compiler's error code. Without it, list every rule."


def explain(
    rule: Annotated[str | None, typer.Argument(metavar="RULE_OR_CODE", help=_HELP)] = None,
) -> None:
    """Say why a rule exists, or what causes a compiler's error."""
    from kcheck.diagnostics.render.terminal import encodable, has_colour

    with failures_exit_2(), reader_may_leave():
        if rule is None:
            print(encodable(_listing(), sys.stdout))
        elif has_colour(sys.stdout):
            from rich.console import Console
            from rich.markdown import Markdown

            Console().print(Markdown(_page(rule), code_theme="ansi_dark"))
        else:
            print(encodable(_page(rule), sys.stdout))


def _listing() -> str:
    from kcheck.catalog import RULES
    from kcheck.cli.manual import by_name, highest_severity

    rules = by_name(RULES)
    width = max(map(len, rules))
    return "\n".join(
        f"{name:<{width}}  {highest_severity(variants):<7}  {variants[0].summary}"
        for name, variants in rules.items()
    )


def _page(asked: str) -> str:
    """Raises `UsageError`."""
    from kcheck.catalog import RULES
    from kcheck.cli.manual import by_name, describe, describe_code, error_codes
    from kcheck.settings.errors import UsageError, unknown

    # It may be pasted from a message, as `error[CODE]: ...`.
    word = match[1] if (match := re.match(r"\s*\w*\[([\w-]+)\]", asked)) else asked
    rules, codes = by_name(RULES), error_codes()
    if word in rules:
        return describe(rules[word])
    if code := next((code for code in codes if code.lower() == word.lower()), None):
        return describe_code(code, *codes[code])
    if re.fullmatch(r"[A-Z]\w*(Error|Exception)", word):
        advice = "run `kcheck check` on the file, or `kcheck compile`"
        raise UsageError(f"`{word}` is an exception with many causes, not an error code; {advice}")
    if re.fullmatch(r"[A-Z][A-Za-z\d_]*", word):
        raise unknown("error code", word, codes, "no rule of kcheck's is known to find its cause")
    raise unknown("rule", word, rules, "`kcheck explain` lists the rules")
