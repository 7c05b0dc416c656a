"""The names and keywords that each release of a DSL warns about.

`scripts/deprecation_tables.py` writes `data/DIALECT-deprecated.tsv`. A line holds the fields of a
`Deprecation`, then the first and the last release that it is true of.
"""

import ast
import os
from functools import cache
from typing import NamedTuple

from kcheck.api.table import table


class Deprecation(NamedTuple):
    name: str
    """The canonical name of the module or class, then the attribute."""
    keyword: str
    """If there is one, only that argument is deprecated."""
    quiet: tuple[object, ...]
    """The values of the argument that draw no warning."""
    replacement: str
    """The whole name, or the keyword, that the warning recommends. May be empty."""
    is_same: bool
    """The replacement is used in just the same way."""

    def line(self, first: str, last: str) -> str:
        quiet = repr(self.quiet) if self.quiet else ""
        cells = self.name, self.keyword, quiet, self.replacement, "same" * self.is_same
        return "\t".join((*cells, first, last)) + "\n"


def table_path(dialect: str) -> str:
    return os.path.join(os.path.dirname(__file__), "data", f"{dialect}-deprecated.tsv")


@cache
def deprecations(dialect: str) -> dict[str, list[tuple[Deprecation, tuple[str, ...]]]]:
    """Each with its releases, by the word that is deprecated."""
    found: dict[str, list[tuple[Deprecation, tuple[str, ...]]]] = {}
    known = table(dialect).releases
    with open(table_path(dialect), encoding="utf-8") as file:
        for line in file:
            name, keyword, quiet, replacement, same, first, last = line.rstrip("\n").split("\t")
            values = ast.literal_eval(quiet) if quiet else ()
            row = Deprecation(name, keyword, values, replacement, bool(same))
            releases = known[known.index(first) : known.index(last) + 1]
            found.setdefault(keyword or name.rpartition(".")[2], []).append((row, releases))
    return found
