"""The record of what an analysis has read, so that its result can outlive an edit to the rest.

A key is a path and a `part` of that file. A bare path stands for all its code, or for every byte of
a file that is no module. Comments, blank lines and line numbers belong to no part but `BYTES`.
"""

import ast
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Final, TypeVar

_Answer = TypeVar("_Answer")
Keys = tuple[str, ...]

CODE: Final = ""
BYTES: Final = "bytes"
PRESENCE: Final = "presence"
IMPORTS: Final = "imports"
DEFINITIONS: Final = "definitions"
"""The names of the top-level functions and classes."""
OUTLINE: Final = "outline"
"""The code outside the bodies of functions, and which variables those declare not to be local."""
BODY: Final = "body"
"""With the qualified name of a function that lies in no other."""
WORD: Final = "word"
"""With a word: that no body has it, apart from those that were read."""
MATCH: Final = "match"
"""With a `Search` that the file passes."""
NO_OTHER_MATCH: Final = "no-other"
"""With a `Search`, and with no path: that only the files with a `MATCH` pass it."""


def key(path: str, part: str, argument: str = "") -> str:
    return sys.intern(f"{path}\0{part} {argument}" if argument else f"{path}\0{part}")


def paths_in(keys: Iterable[str]) -> set[str]:
    return {key.partition("\0")[0] for key in keys} - {""}


class Reads:
    """Shared by the modules that are kept from one file to the next, and by their `Project`."""

    def __init__(self) -> None:
        self.keys: set[str] = set()

    def of(self, question: Callable[..., _Answer], *arguments: object) -> tuple[_Answer, Keys]:
        """An answer that is to be kept, with what must be recorded whenever it is used again."""
        outer = self.keys
        inner = self.keys = set()
        try:
            return question(*arguments), tuple(inner)
        finally:
            outer |= inner
            self.keys = outer


class Body(list[ast.stmt]):
    """The statements of a function. To look at them is to depend on them."""

    __slots__ = ("key", "reads")
    key: str
    reads: Reads

    def __iter__(self) -> Iterator[ast.stmt]:
        self.reads.keys.add(self.key)
        return list.__iter__(self)

    def __reversed__(self) -> Iterator[ast.stmt]:
        self.reads.keys.add(self.key)
        return list.__reversed__(self)

    def __len__(self) -> int:
        self.reads.keys.add(self.key)
        return list.__len__(self)

    def __getitem__(self, index: Any) -> Any:
        self.reads.keys.add(self.key)
        return list.__getitem__(self, index)

    def __add__(self, other: Any) -> Any:
        return [*self, *other]

    def __radd__(self, other: Any) -> Any:
        return [*other, *self]

    def copy(self) -> list[ast.stmt]:
        return [*self]


def unrecorded(body: list[ast.stmt]) -> list[ast.stmt]:
    return list.copy(body)
