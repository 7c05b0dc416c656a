"""pip's forms: a requirement, and a file of them."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from kcheck.settings.declarations.model import Declaration, Origin, Role, Search, beside

_INCLUDES = {"--requirement": False, "--constraint": True, "-r": False, "-c": True}
"""The options that name another file, and whether that file holds constraints."""


def read_requirements(search: Search, texts: Iterable[object], origin: Origin) -> None:
    for text in texts:
        if isinstance(text, str) and search.is_mentioned(text):
            _read_requirement(search, text.strip(), origin)


def _read_requirement(search: Search, text: str, origin: Origin) -> None:
    from packaging.requirements import InvalidRequirement, Requirement

    if text.endswith(".whl") and "@" not in text:
        return _read_wheel(search, text, origin)
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return search.add(None, origin)
    if not search.is_named(requirement.name):
        return
    if requirement.url:
        return _read_wheel(search, requirement.url, origin)
    search.found.append(Declaration((str(requirement.specifier),), origin, requirement.marker))


def _read_wheel(search: Search, address: str, origin: Origin) -> None:
    """Of all addresses, only a wheel's tells the version."""
    from urllib.parse import unquote, urlsplit

    from packaging.utils import parse_wheel_filename

    with suppress(ValueError):
        name, version, *_ = parse_wheel_filename(unquote(os.path.basename(urlsplit(address).path)))
        if search.is_named(name):
            search.add((f"=={version}",), origin)
        return
    search.add(None, origin)


def read_requirements_file(search: Search, origin: Origin) -> None:
    if origin not in search.included:
        search.included.add(origin)
        read_pip_lines(search, search.text(origin.path).replace("\\\n", "").split("\n"), origin)


def read_pip_lines(search: Search, lines: Iterable[str], origin: Origin) -> None:
    """The lines of a requirements file, and the files that they include with `-r` and `-c`."""
    for line in lines:
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        if option := next(filter(line.startswith, _INCLUDES), None):
            path = beside(origin.path, line.removeprefix(option).strip("= \t\"'"))
            role = Role.CONSTRAINT if _INCLUDES[option] else origin.role
            read_requirements_file(search, origin._replace(path=path, role=role))
        elif line.startswith(("-e", "--editable")):
            read_requirements(search, [line], origin)
        else:
            # What follows a requirement, such as `--hash`, is for pip alone.
            read_requirements(search, re.split(r"(?:^|\s)--?[a-z]", line)[:1], origin)
