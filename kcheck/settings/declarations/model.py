"""What a project's file says about one distribution, and the search that collects it."""

import os
import re
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from kcheck.settings.text import read_text

if TYPE_CHECKING:
    from packaging.markers import Marker

Versions = tuple[str, ...]
"""PEP 440 specifiers, any one of which may hold. An empty specifier admits every version."""


class Role(Enum):
    LOCK = auto()
    OVERRIDE = auto()
    """Takes the place of every requirement."""
    REQUIREMENT = auto()
    CONSTRAINT = auto()
    """Narrows a requirement, but asks for nothing itself."""


class Origin(NamedTuple):
    path: str
    role: Role = Role.REQUIREMENT
    extra: str | None = None
    """Names the extra, group or side file, which is installed apart from the others."""

    def in_extra(self, name: str) -> "Origin":
        return self._replace(extra=f"{self.path}:{name}")

    def acting_as(self, role: Role) -> "Origin":
        return self._replace(role=role)


class Declaration(NamedTuple):
    versions: Versions
    origin: Origin
    marker: "Marker | None" = None


class Search:
    """Collects the declarations of one distribution."""

    def __init__(self, distribution: str) -> None:
        self._word = max(distribution.split("-"), key=len)
        self._name = re.compile(rf"(?i)(?<![a-z0-9]){distribution.replace('-', '[-_.]+')}(?!\w)")
        self.found: list[Declaration] = []
        self.unreadable: list[str] = []
        """The files that name the distribution in a form that gives no version."""
        self.opened: set[str] = set()
        self.included: set[Origin] = set()
        """The requirements files read so far, which may include each other."""

    def text(self, path: str) -> str:
        self.opened.add(path)
        return read_text(path) or ""

    def is_mentioned(self, text: str) -> bool:
        """A filter that spares parsing. Only `is_named` tells that a name is the distribution's."""
        return self._word in text.lower() and bool(self._name.search(text))

    def is_named(self, name: object) -> bool:
        return isinstance(name, str) and bool(self._name.fullmatch(name))

    def is_required_by(self, text: str) -> bool:
        """Whether a string that may be anything starts as a requirement of the distribution."""
        name = self._name.match(text)
        return bool(name and text[name.end() :].lstrip()[:1] in "[(<>=!~@;?{%")

    def add(self, versions: Versions | None, origin: Origin) -> None:
        if versions is None:
            self.unreadable.append(origin.path)
        else:
            self.found.append(Declaration(versions, origin))


def beside(path: str, name: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(path), name))


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
