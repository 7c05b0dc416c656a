"""`kcheck explain`."""

import sys
from typing import Annotated

import typer

from kcheck.cli.console import failures_exit_2, reader_may_leave


def explain(
    rule: Annotated[
        str | None, typer.Argument(metavar="RULE", help="Without it, list every rule.")
    ] = None,
) -> None:
    """Say why a rule exists, with a bad and a good example."""
    from kcheck.catalog import RULES
    from kcheck.cli.manual import by_name, describe, highest_severity
    from kcheck.diagnostics.render.terminal import encodable, has_colour
    from kcheck.settings.errors import unknown

    rules = by_name(RULES)
    with failures_exit_2(), reader_may_leave():
        if rule is None:
            width = max(map(len, rules))
            for name, variants in rules.items():
                line = f"{name:<{width}}  {highest_severity(variants):<7}  {variants[0].summary}"
                print(encodable(line, sys.stdout))
        elif rule not in rules:
            raise unknown("rule", rule, rules, "`kcheck explain` lists the rules")
        elif has_colour(sys.stdout):
            from rich.console import Console
            from rich.markdown import Markdown

            Console().print(Markdown(describe(rules[rule]), code_theme="ansi_dark"))
        else:
            print(encodable(describe(rules[rule]), sys.stdout))
