"""Where each live function's text came from, and whether it is still there."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import CodeType, FunctionType
from typing import NamedTuple

from kcheck.guard import proof, snapshots
from kcheck.guard.codemap import CodeMap, walk
from kcheck.guard.text import Text


class Identity(NamedTuple):
    """What a function knows about its code. It keeps neither of them alive."""

    qualname: str
    loader: object = None
    from_file: bool = False
    """The code's file name is the file of its module, and not a label given to `compile`."""


@dataclass(frozen=True, eq=False)
class Origin:
    qualname: str
    path: str
    line: int
    """The first decorator's."""
    text: Text | None = None
    """The file as it was imported, or None if no text that the guard saw is the live code."""
    block: tuple[str, ...] = ()
    rewritten: bool = False
    """The code is a DSL's output, and this describes the function that it was made from."""

    def stands_in(self, present: Text | None) -> bool:
        """Whether `present` has the function's own text in its own place."""
        if self.text is None or present is None:
            return False
        if present.data == self.text.data:
            return True
        block = self.own_lines
        end = self.line - 1 + len(block)
        if present.lines[self.line - 1 : end] != block:
            return False
        following = next(filter(_is_code, present.lines[end:]), "")
        before = next(filter(_is_code, self.text.lines[end:]), "")
        return following == before or _indent(following) <= _indent(block[0])

    @property
    def own_lines(self) -> list[str]:
        return without_trailing_comments(list(self.block))


_known: CodeMap[Origin] = CodeMap()

find_rewritten: Callable[[], None] | None = None
"""A slow search for DSL output that was made while the guard was not watching."""


def identify(target: object) -> tuple[CodeType, Identity] | None:
    """The code whose text `inspect.getsource(target)` would look for."""
    if callable(target) or isinstance(target, classmethod):
        try:
            target = inspect.unwrap(target)  # type: ignore[arg-type]
        except ValueError:
            return None
    if inspect.ismethod(target):
        target = target.__func__
    if isinstance(target, FunctionType):
        return target.__code__, identity_of(target, target.__code__)
    if isinstance(target, CodeType):
        return target, Identity(getattr(target, "co_qualname", target.co_name))
    return None


def identity_of(function: FunctionType, code: CodeType) -> Identity:
    namespace = function.__globals__
    return Identity(
        getattr(code, "co_qualname", function.__qualname__),
        namespace.get("__loader__"),
        namespace.get("__file__") == code.co_filename and not code.co_filename.startswith("<"),
    )


def known(code: CodeType) -> Origin | None:
    return _known.get(code)


def establish(code: CodeType, identity: Identity) -> Origin | None:
    """Prove `code`, once. None if it never had a source, which is for the DSL to complain of."""
    if origin := _known.get(code):
        return origin
    line, rejected = code.co_firstlineno, set()
    for text in snapshots.candidates(code):
        if text.data in rejected:
            continue
        block = proof.block_at(text, line)
        if proof.proves(text, block, code, identity.qualname, identity.loader):
            origin = _known[code] = Origin(identity.qualname, text.path, line, text, tuple(block))
            return origin
        rejected.add(text.data)
    if find_rewritten and code.co_flags & inspect.CO_NESTED:
        find_rewritten()
        if origin := _known.get(code):
            return origin
    if rejected or identity.from_file:
        return Origin(identity.qualname, code.co_filename, line)
    return None


def assume(code: CodeType, qualname: str) -> Origin | None:
    """The origin of DSL output whose original code is gone: the earliest text, unproved."""
    text = next(snapshots.candidates(code), None)
    if text is None:
        return None
    line = code.co_firstlineno
    block = tuple(proof.block_at(text, line))
    return Origin(qualname, text.path, line, text, block) if block else None


def derive(output: CodeType, origin: Origin | None) -> None:
    """Record a DSL's output, so that neither it nor the code inside is ever compared with text."""
    origin = replace(origin or Origin(output.co_name, "", 0), rewritten=True)
    for code in walk(output):
        _known[code] = origin


def without_trailing_comments(block: list[str]) -> list[str]:
    """`inspect` counts the indented comments below a function as part of it."""
    end = len(block)
    while end > 1 and not _is_code(block[end - 1]):
        if '"""' in block[end - 1] or "'''" in block[end - 1]:
            break
        end -= 1
    return block[:end]


def _is_code(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
