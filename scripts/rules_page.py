#!/usr/bin/env python3
"""Write docs/rules.md from the rules' own text."""

from pathlib import Path

from kcheck.catalog import RULES
from kcheck.cli.manual import rules_page

if __name__ == "__main__":
    page = Path(__file__).parent.parent / "docs" / "rules.md"
    page.write_text(rules_page(RULES), encoding="utf-8")
