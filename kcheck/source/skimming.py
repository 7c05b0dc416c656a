"""What can be told of a file without the cost of parsing it. Comments and strings never count."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, wraps
from typing import Literal, NamedTuple, TypeVar, cast

from kcheck.source.files import Source, SourceError

_Answer = TypeVar("_Answer")
ImportLine = tuple[int, str, tuple[str, ...]]
"""The leading dots, the module, and the names taken from it."""


def _string(quote: str) -> str:
    long = rf"{quote * 3}[^{quote}\\]*(?:(?:\\.|{quote}(?!{quote * 2}))[^{quote}\\]*)*{quote * 3}"
    return rf"{long}|{quote}[^{quote}\\\n]*(?:\\.[^{quote}\\\n]*)*{quote}"


COMMENT_OR_STRING = re.compile(
    "|".join((r"#[^\n]*", _string('"'), _string("'"), r"\\\n")), re.DOTALL
)
_IMPORT = re.compile(r"(?:from\b[^\n;]*?\b)?import\b(?:\([^)]*\)|[^\n;])*")
_DEFINITION = re.compile(r"\n(?:def|class)\s+(\w+)")
_STAR_IMPORT = re.compile(r"import\s*\*")
_LOOP_TARGETS = re.compile(r"\bas\b|\bfor\b(?!.*\bin\b)", re.DOTALL)
_PUNCTUATION = re.compile(r"[][(){}\n]|[=!<>]=|=|:(?=[ \t]*\S)")

_SETS_NOTHING = re.compile(r"\n[^\n#]*(?:\bgetattr\([\w.]+, |[\[{]|: )[\"']\Z")
"""What stands before a string that is not the second argument of something like `setattr`."""


class Search(NamedTuple):
    """A test of a file's text, which picks the files that are worth parsing."""

    kind: Literal["pattern", "attribute"]
    """Whether the text has a match for the `pattern`; or may set the attribute `word`."""
    word: str
    """No file passes without it. It may be empty."""
    pattern: str = ""

    def passes(self, source: Source) -> bool:
        if self.word.encode() not in source.data:
            return False
        if self.kind == "pattern":
            return bool(re.search(self.pattern.encode(), source.data))
        with suppress(SourceError):
            return may_assign_attribute(source, self.word) or _may_pass_name(source, self.word)
        return False

    def dumps(self) -> str:
        return " ".join(self)

    @classmethod
    def loads(cls, text: str) -> "Search":
        kind, word, pattern = text.split(" ", 2)
        return cls("pattern" if kind == "pattern" else "attribute", word, pattern)


def once(question: Callable[[Source], _Answer]) -> Callable[[Source], _Answer]:
    """Keeps the answer for as long as the source is kept."""
    return _kept_in(lambda source: source.notes, question)


def _summarised(question: Callable[[Source], _Answer]) -> Callable[[Source], _Answer]:
    """Keeps the answer for the whole run."""
    return _kept_in(lambda source: source.summary, question)


def _kept_in(
    store: Callable[[Source], dict[object, object]], question: Callable[[Source], _Answer]
) -> Callable[[Source], _Answer]:
    @wraps(question)
    def ask(source: Source) -> _Answer:
        answers = store(source)
        if question not in answers:
            answers[question] = question(source)
        return cast(_Answer, answers[question])

    return ask


@once
def code_of(source: Source) -> str:
    """The text with a space for each comment, string and line continuation. Empty if unreadable."""
    try:
        return COMMENT_OR_STRING.sub(" ", source.text)
    except SourceError:
        return ""


@_summarised
def import_lines(source: Source) -> tuple[ImportLine, ...]:
    """Each import, at any depth."""
    code, found = code_of(source), list[ImportLine]()
    position = code.find("import")
    while position >= 0:
        before = code[code.rfind("\n", 0, position) + 1 : position]
        lead = before[max(before.rfind(";"), before.rfind(":")) + 1 :].lstrip()
        if match := _IMPORT.match(code, position - len(lead)):
            position = max(position, match.end() - 1)
            found += _imports_in(match[0])
        position = code.find("import", position + 1)
    return tuple(found)


@lru_cache(maxsize=4096)
def _imports_in(statement: str) -> tuple[ImportLine, ...]:
    with suppress(SyntaxError, ValueError):
        match ast.parse(statement).body:
            case [ast.Import(aliases)]:
                return tuple((0, alias.name, ()) for alias in aliases)
            case [ast.ImportFrom(module, aliases, level)]:
                return ((level, module or "", tuple(alias.name for alias in aliases)),)
    return ()


def may_assign_attribute(source: Source, name: str) -> bool:
    """Whether an attribute of this name may be the target of an assignment, a loop or `with`."""
    code, depth, end = code_of(source), 0, 0
    for use in re.finditer(rf"\.\s*{name}(?=[\s)\]]*(?:[,:]|=(?!=)|in\b))", code):
        depth += _opened(code[end : use.end()])
        start, end = use.start(), use.end()
        if _is_left_side(code, end, depth) or _LOOP_TARGETS.search(_lead(code, start, depth)):
            return True
    return False


def _may_pass_name(source: Source, name: str) -> bool:
    """Whether the name may be a string between two arguments."""
    argument = re.compile(rf"{name}(?<=[\"']{name})[\"']+(?:[\s\\)]|#.*\n)*,")
    return any(
        not _SETS_NOTHING.search(source.text, max(found.start() - 120, 0), found.start())
        for found in argument.finditer(source.text)
    )


def _opened(code: str) -> int:
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))


def _is_left_side(code: str, position: int, depth: int) -> bool:
    """Whether `=` or an annotation follows in the statement, outside all brackets."""
    for mark in (match[0] for match in _PUNCTUATION.finditer(code, position)):
        depth += _opened(mark) if mark in "()[]{}" else 0
        if depth <= 0 and mark in ("\n", "=", ":"):
            return mark != "\n"
    return False


def _lead(code: str, position: int, depth: int) -> str:
    """The statement up to a position, at which `depth` brackets are open."""
    start = position
    while True:
        start, end = max(code.rfind("\n", 0, start), 0), start
        depth -= _opened(code[start:end])
        if depth <= 0 or not start:
            return code[start:position]


@_summarised
def top_level_definitions(source: Source) -> frozenset[str]:
    """The names of the unconditional `def` and `class` statements that no star import follows."""
    after_stars = _STAR_IMPORT.split(code_of(source))[-1]
    return frozenset(_DEFINITION.findall(f"\n{after_stars}"))


def imports(source: Source, package: str) -> bool:
    """Whether a file imports a top-level package, or anything from it."""
    imported = import_lines(source) if package in source.text else ()
    return any(not level and name.partition(".")[0] == package for level, name, _ in imported)
