"""The record of what an analysis has read, so that its result can outlive an edit to the rest.

A key is a path and a `part` of that file. A bare path stands for all its code, or for every byte of
a file that is no module. Comments, blank lines and line numbers belong to no part but `BYTES`.
"""

import ast
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Final, TypeVar

_Answer = TypeVar("_Answer")
_Value = TypeVar("_Value")
Keys = tuple[str, ...]

CODE: Final = ""
BYTES: Final = "bytes"
PRESENCE: Final = "presence"
IMPORTS: Final = "imports"
DEFINES: Final = "defines"
"""With a name that a top-level `def` or `class` binds."""
LACKS: Final = "lacks"
"""With a name that none does."""
FRAME: Final = "frame"
"""The top-level statements that are no plain definitions, such as imports; and which variables
the functions declare not to be local."""
NAME: Final = "name"
"""With a global's name: its one plain definition, if any, without the bodies of functions."""
OUTLINE: Final = "outline"
"""All the code outside the bodies of functions."""
BODY: Final = "body"
"""With the qualified name of a function that lies in no other."""
STORES: Final = "stores"
"""With the attributes that a method assigns on its receiver, and the name of its `BODY`."""
KEEPS_RECEIVER: Final = "keeps-receiver"
"""With the name of a `BODY` that neither calls its receiver nor passes it first to a call."""
WORD: Final = "word"
"""With a word: that no code has it, apart from what was read."""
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

    def ignoring(self, question: Callable[..., _Answer], *arguments: object) -> _Answer:
        """An answer for which the caller records something narrower than what is read."""
        outer, self.keys = self.keys, set()
        try:
            return question(*arguments)
        finally:
            self.keys = outer


class Body(list[ast.stmt]):
    """The statements of a function or a module. To look at them is to depend on them."""

    __slots__ = ("key", "reads")
    key: str
    reads: Reads

    @classmethod
    def of(cls, statements: list[ast.stmt], key: str, reads: Reads) -> "Body":
        body = cls(unrecorded(statements))
        body.key, body.reads = key, reads
        return body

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


class Globals(dict[str, _Value]):
    """A module's names. To ask for one is to depend on its definition, or on its absence."""

    __slots__ = ("_keys", "_path", "_reads")

    def __init__(self, names: dict[str, _Value], path: str, reads: Reads) -> None:
        super().__init__(names)
        self._path, self._reads, self._keys = path, reads, dict[object, str]()

    def _record(self, name: object) -> None:
        if (known := self._keys.get(name)) is None:
            known = self._keys[name] = key(self._path, NAME, str(name))
        self._reads.keys.add(known)

    def _record_all(self) -> None:
        self._reads.keys.add(key(self._path, OUTLINE))

    def __contains__(self, name: object) -> bool:
        self._record(name)
        return dict.__contains__(self, name)

    def __getitem__(self, name: str) -> _Value:
        self._record(name)
        return dict.__getitem__(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        self._record(name)
        return dict.get(self, name, default)

    def __iter__(self) -> Iterator[str]:
        self._record_all()
        return dict.__iter__(self)

    def __len__(self) -> int:
        self._record_all()
        return dict.__len__(self)

    def keys(self) -> Any:
        self._record_all()
        return dict.keys(self)

    def values(self) -> Any:
        self._record_all()
        return dict.values(self)

    def items(self) -> Any:
        self._record_all()
        return dict.items(self)


def unrecorded(body: list[ast.stmt]) -> list[ast.stmt]:
    return list.copy(body)
