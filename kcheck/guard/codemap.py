"""Facts about code objects that last exactly as long as the code does."""

import weakref
from collections.abc import Iterator
from types import CodeType
from typing import Generic, TypeVar

T = TypeVar("T")


def walk(code: CodeType) -> Iterator[CodeType]:
    """`code` and all the code nested in it."""
    pending = [code]
    while pending:
        yield (code := pending.pop())
        pending += [constant for constant in code.co_consts if type(constant) is CodeType]


class CodeMap(Generic[T]):
    """A weak map by identity: equal code objects can come from different files and releases.

    Each step is one dictionary operation, so threads and forks need no lock.
    A value must not refer to its key.
    """

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[CodeType], T]] = {}

    def __setitem__(self, code: CodeType, value: T) -> None:
        entries, key = self._entries, id(code)
        entries[key] = weakref.ref(code, lambda _: entries.pop(key, None)), value

    def get(self, code: CodeType) -> T | None:
        entry = self._entries.get(id(code))
        return entry[1] if entry and entry[0]() is code else None

    def items(self) -> list[tuple[CodeType, T]]:
        entries = self._entries.copy().values()
        return [(code, value) for reference, value in entries if (code := reference())]
