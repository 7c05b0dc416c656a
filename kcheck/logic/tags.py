"""The base of kcheck's enumerations."""

from enum import Enum


class Tag(Enum):
    """A member formats as its value, so one whose value is a keyword can stand in a message."""

    __hash__ = object.__hash__  # members are singletons, and `Enum` hashes in Python

    def __str__(self) -> str:
        return str(self.value)
