"""What the searches for missing names find."""

import enum
from collections.abc import Collection
from typing import Literal, NamedTuple

from kcheck.names.paths import Reach
from kcheck.semantic.scopes import Site

Kind = Literal["variable", "member", "export", "import", "module"]


class Guess(enum.Enum):
    """What a finding rests on."""

    NO_SUBCLASS = enum.auto()
    """No user of the project completes the class."""
    INSTANTIATED = enum.auto()
    """The class has instances of its own, and not only subclasses."""
    AS_DECLARED = enum.auto()
    """The object is of the class that an annotation, or another method, gives it."""
    BY_USE = enum.auto()
    """The object is of the class whose other fields are read from it."""
    NEEDED = enum.auto()
    """A module that only some function imports was not left out on purpose."""
    NOT_BUILT = enum.auto()
    """No build makes the module."""
    NO_TEMPLATE = enum.auto()
    """The module is run as it is, although it lacks many names and nothing imports it."""


class Missing(NamedTuple):
    """A use of a name that exists nowhere."""

    kind: Kind
    site: Site
    name: str
    owner: str
    """The class or module that lacks it. Empty for a variable."""
    candidates: Collection[str]
    """The names that are there."""
    reach: Reach
    guess: Guess | None = None
