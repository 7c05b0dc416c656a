"""Replacing attributes of other people's classes and modules, reversibly."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_ABSENT = object()


class MissingHook(Exception):
    """This release of a DSL lacks something that the guard relies on; the message names it."""


def unseen(function: F) -> F:
    """Keep CuTe DSL from taking this function's frame for the user's when it places an error."""
    function.__code__ = function.__code__.replace(co_filename="<kcheck>")
    return function


def require(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        raise MissingHook(f"{owner.__name__}.{name}") from None


class Patches:
    def __init__(self) -> None:
        self._made: list[tuple[object, str, object, object]] = []

    def set(self, owner: object, name: str, value: object) -> None:
        require(owner, name)
        self._made.append((owner, name, vars(owner).get(name, _ABSENT), value))
        setattr(owner, name, value)

    def wrap(self, owner: object, name: str, around: Callable[[Any], Callable[..., Any]]) -> None:
        """Replace a function or method with `around(original)`."""
        original = require(owner, name)
        wrapper = functools.wraps(original)(unseen(around(original)))
        static = isinstance(vars(owner).get(name), staticmethod)
        self.set(owner, name, staticmethod(wrapper) if static else wrapper)

    def undo(self) -> None:
        """A patch that someone else has since covered stays in place, and passes calls on."""
        while self._made:
            owner, name, original, value = self._made.pop()
            if vars(owner).get(name) is not value:
                continue
            if original is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
