"""conda's `environment.yml`."""

import re
from typing import Any

from kcheck.settings.declarations.model import Origin, Search
from kcheck.settings.declarations.requirements import read_pip_lines
from kcheck.settings.declarations.versions import conda_versions


def read_environment(search: Search, origin: Origin) -> None:
    text = search.text(origin.path)
    if not (search.is_mentioned(text) or "pip" in text):
        return
    for entry in parse_yaml(text).get("dependencies", ()):
        if isinstance(entry, dict):
            read_pip_lines(search, entry.get("pip", ()), origin)
        else:
            _read_match_spec(search, entry, origin)


def parse_yaml(text: str) -> Any:
    """Every scalar stays a string, so that version 4.10 is not read as 4.1. Raises ValueError."""
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def _read_match_spec(search: Search, text: str, origin: Origin) -> None:
    """`channel::name=version=build`, `name version build` or `name[version='...']`."""
    name, rest = re.split(r"(?![\w.-])", text.rpartition("::")[2].strip(), maxsplit=1)
    if not search.is_named(name):
        return
    if bracketed := re.search(r"""version\s*=\s*(["']?)(.*?)\1\s*(?:,\s*\w+\s*=|\])""", rest):
        rest = bracketed[2]
    # The build follows the version's last character; an operator never does.
    version = re.split(r"(?<=[\w*])(?:=|\s+(?=[\w*]))|\[", rest.strip())[0]
    search.add(conda_versions(version), origin)
