"""Whether a text is the source of a live code object: compile it again and compare."""

import __future__

import dis
import inspect
import re
import tokenize
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from keyword import iskeyword
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

from kcheck.guard.codemap import walk
from kcheck.guard.text import Text

_FUTURE = __future__.annotations.compiler_flag
_PLACEMENT = inspect.CO_NESTED | inspect.CO_NOFREE
_SHAPE = (
    *("co_code", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_exceptiontable"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_firstlineno"),
)
_IMPORT = re.compile(r"^(?:from +\S+ +)?import +(\([^)]*\)|[^#\n]*)", re.MULTILINE)

_FILENAME = "<kcheck proof>"
_IGNORE = ("ignore", None, Warning, re.compile(_FILENAME), 0)

_imports: WeakKeyDictionary[Text, set[str]] = WeakKeyDictionary()


def compile_quietly(source: str, flags: int) -> Any:
    """Python repeats its syntax warnings at each compile, and a filter may make errors of them.

    `catch_warnings` would do, but for other threads.
    """
    filters: Any = warnings.filters
    filters.insert(0, _IGNORE)
    try:
        return compile(source, _FILENAME, "exec", flags, dont_inherit=True)
    finally:
        with suppress(ValueError):
            filters.remove(_IGNORE)


def block_at(text: Text, line: int) -> list[str]:
    """The definition that starts at `line`, cut as `inspect` cuts it; empty if there is none."""
    rest = text.lines[line - 1 :]
    try:
        return list(inspect.getblock(rest)) if rest else []
    except (SyntaxError, tokenize.TokenError):
        return []


def proves(text: Text, block: list[str], code: CodeType, qualname: str, loader: object) -> bool:
    """Whether `block`, which stands in `text` at the first line of `code`, compiles to `code`."""
    if not block:
        return False
    if any("@pytest_ar" in each.co_names for each in walk(code)):
        # pytest rewrote the asserts, in a way that depends on its settings.
        return re.search(rf"\bdef\s+{re.escape(code.co_name)}\b", "".join(block)) is not None
    names = {code.co_name, qualname.rpartition(".")[2]}
    flags = code.co_flags & _FUTURE
    attempts: list[Callable[[], CodeType]] = [
        lambda: _alone(block, code, qualname, _imported_in(text) & set(_names(code))),
        lambda: _whole(text.source, flags),
        lambda: _alone(block, code, qualname, set(_names(code)) - {"super", *_receivers(code)}),
    ]
    if instrument := getattr(loader, "source_to_code", None):
        attempts.append(lambda: instrument(text.data, code.co_filename))
    for attempt in attempts:
        try:
            module = attempt()
        except Exception:  # broken text, or whatever a foreign loader raises
            continue
        if any(each.co_name in names and _same_code(each, code) for each in walk(module)):
            return True
    return False


def _alone(block: list[str], code: CodeType, qualname: str, imported: Iterable[str]) -> CodeType:
    """Compile one definition at its own line, in the scopes that its qualified name implies.

    The rest of the file then cannot matter. From Python 3.11 on, `x.f()` compiles differently
    if the module imports `x`, so such names are imported below the definition.
    """
    indent = block[0][: len(block[0]) - len(block[0].lstrip())]
    free = ", ".join(name for name in code.co_freevars if name != "__class__")
    scopes = qualname.replace(".<locals>", "()").split(".")[:-1]
    headers = [
        f"def {scope[:-2]}({free}):" if scope.endswith("()") else f"class {scope}:"
        for scope in scopes
    ] or ["if 1:"] * bool(indent)
    source = [
        "\n" * (code.co_firstlineno - 1 - len(headers)),
        *(f"{indent[:depth]}{header}\n" for depth, header in enumerate(headers)),
        *block,
        *(f"import {name}\n" for name in imported if name.isidentifier() and not iskeyword(name)),
    ]
    return _compile("".join(source), code.co_flags & _FUTURE)


def _compile(source: str, flags: int) -> CodeType:
    module: CodeType = compile_quietly(source, flags)
    return module


_whole = lru_cache(maxsize=1)(_compile)


def _imported_in(text: Text) -> set[str]:
    """A quick guess at the names that the module binds by import."""
    if text not in _imports:
        clauses = re.sub(r"#.*|[()]", "", "\n,".join(_IMPORT.findall(text.source))).split(",")
        _imports[text] = {words[-1].split(".")[0] for each in clauses if (words := each.split())}
    return _imports[text]


def _names(code: CodeType) -> Iterator[str]:
    for each in walk(code):
        yield from (*each.co_names, *each.co_varnames, *each.co_freevars, *each.co_cellvars)


def _receivers(code: CodeType) -> Iterator[str]:
    """The names `x` whose `x.f()` has the form that an imported name never gets."""
    for each in walk(code):
        name = None
        for step in dis.get_instructions(each):
            if step.opname == "EXTENDED_ARG":
                continue
            method = step.opname == "LOAD_METHOD" or "NULL|self" in step.argrepr
            if method and isinstance(name, str):
                yield name
            loads_name = re.search("LOAD_(FAST|GLOBAL|DEREF|NAME)", step.opname)
            value = step.argval[-1] if loads_name and type(step.argval) is tuple else step.argval
            name = value if loads_name else None


def _same_code(one: CodeType, other: CodeType) -> bool:
    return (
        all(getattr(one, field, None) == getattr(other, field, None) for field in _SHAPE)
        and one.co_flags | _PLACEMENT == other.co_flags | _PLACEMENT
        and _lines(one) == _lines(other)
        and _same_constant(one.co_consts, other.co_consts)
    )


def _lines(code: CodeType) -> set[int | None]:
    """Lines betray edits that leave the instructions alone: a lost decorator, a last `return`.

    The line table itself will not do, since its columns depend on interpreter flags.
    """
    return {line for _, _, line in code.co_lines()}


def _same_constant(one: object, other: object) -> bool:
    """Stricter than `==`, which takes 1 for 1.0 and 0.0 for -0.0, and never NaN for NaN."""
    if type(one) is not type(other):
        return False
    if isinstance(one, CodeType) and isinstance(other, CodeType):
        return one.co_name == other.co_name and _same_code(one, other)
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_same_constant, one, other))
    if isinstance(one, frozenset) and isinstance(other, frozenset):
        return sorted(map(repr, one)) == sorted(map(repr, other))
    return repr(one) == repr(other) if isinstance(one, float | complex | slice) else one == other
