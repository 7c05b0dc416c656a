"""Lock files.

They run to megabytes, which the parsers take a second over. So each is cut into its entries, and
only those that mention the distribution are parsed.
"""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from kcheck.settings.declarations.conda import parse_yaml
from kcheck.settings.declarations.model import Origin, Search
from kcheck.settings.text import parse_toml


def read_toml_lock(search: Search, origin: Origin) -> None:
    """uv's, Poetry's, PDM's and the standard `pylock.toml`."""
    for text in _entries(search, origin, r"\[\[packages?\]\]"):
        table = parse_toml(text)
        for package in (*table.get("package", ()), *table.get("packages", ())):
            _add(search, package.get("name"), package.get("version"), origin)


def read_yaml_lock(search: Search, origin: Origin) -> None:
    """pixi's and conda-lock's, whose packages are the one list that is not indented."""
    for text in _entries(search, origin, "- "):
        for package in parse_yaml(text) if text.startswith("- ") else ():
            if "name" in package:
                _add(search, package["name"], package.get("version"), origin)
            else:
                name, version, _build = os.path.basename(package["conda"]).rsplit("-", 2)
                _add(search, name, version, origin)


def read_pipfile_lock(search: Search, origin: Origin) -> None:
    def look_into(table: dict[str, Any]) -> dict[str, Any]:
        for name in filter(search.is_named, table):
            _add(search, name, table[name].get("version", "").lstrip("="), origin)
        return table

    if search.is_mentioned(text := search.text(origin.path)):
        json.loads(text, object_hook=look_into)


def _entries(search: Search, origin: Origin, opening: str) -> Iterator[str]:
    return filter(search.is_mentioned, re.split(rf"\n(?={opening})", search.text(origin.path)))


def _add(search: Search, name: Any, version: Any, origin: Origin) -> None:
    if search.is_named(name):
        search.add((f"=={version}",) if version else None, origin)
