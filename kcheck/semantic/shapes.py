"""Digests of the parts of a module that `reads` names, and the lines on which those lie."""

import ast
import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from kcheck.semantic.nodes import Function, blocks, declarations
from kcheck.semantic.reads import unrecorded
from kcheck.source.files import Source
from kcheck.source.skimming import COMMENT_OR_STRING, once

_PREFIX_OF_TEMPLATE = re.compile(r"(?i)(?:[ft]r?)\Z")


class Unit(NamedTuple):
    """The body of a function that lies in no other."""

    name: str
    first: int
    last: int
    digest: str


class Outline(NamedTuple):
    digest: str
    units: tuple[Unit, ...]


@once
def code_lines(source: Source) -> list[str]:
    """Each line without its comment. It is empty if the module means the same without it."""

    def replace(match: re.Match[str]) -> str:
        text, start = match[0], match.start()
        if text[0] == "#":
            return ""
        if "{" in text and _PREFIX_OF_TEMPLATE.search(source.text, max(start - 2, 0), start):
            unsure.extend([text] * (text.count("{") != text.count("}")))
        return text.replace("\n", "\0\n\0")  # Space and blank lines count here.

    unsure: list[str] = []
    lines = COMMENT_OR_STRING.sub(replace, source.text).split("\n")
    if unsure:  # An f-string may hold quotes of its own kind, and then a `#`.
        return [f"{line}\0" for line in source.lines]
    return ["" if (code := line.rstrip(" \t")) == "pass" else code for line in lines]


def code_digest(source: Source) -> str:
    return _digest(code_lines(source))


def code_mask(source: Source) -> str:
    """A character for each line: `x` for code."""
    return "".join(["x" if line else " " for line in code_lines(source)])


def bodies(source: Source) -> Iterator[tuple[str, Function]]:
    """The functions whose bodies are parts of their own, in order, each under a unique name."""
    seen: set[str] = set()
    pending = [("", node) for node in reversed(source.tree.body)]
    while pending:
        prefix, node = pending.pop()
        if isinstance(node, Function):
            name, first = prefix + node.name, unrecorded(node.body)[0]
            if source.lines[first.lineno - 1][: first.col_offset].isspace():
                name += f" {len(seen)}" * (name in seen)
                seen.add(name)
                yield name, node
        elif isinstance(node, ast.ClassDef):
            pending += ((f"{prefix}{node.name}.", inner) for inner in reversed(node.body))
        else:
            pending += ((prefix, inner) for block in blocks(node)[::-1] for inner in block[::-1])


@once
def outline(source: Source) -> Outline:
    """Raises `SourceError`."""
    lines, units, outside, end = code_lines(source), [], list[str](), 0
    for name, node in bodies(source):
        start = unrecorded(node.body)[0]
        first = min(part.lineno for part in (start, *getattr(start, "decorator_list", ())))
        last = node.end_lineno or first
        outside += *lines[end : first - 1], "\0body"
        units.append(Unit(name, first, last, _digest(lines[first - 1 : last])))
        end = last
    outside += lines[end:]
    if "global" in source.text or "nonlocal" in source.text:
        found = declarations(source.tree)
        outside += sorted({f"\0{type(one).__name__} {name}" for one in found for name in one.names})
    return Outline(_digest(outside), tuple(units))


def _digest(lines: list[str]) -> str:
    text = "\n".join(filter(None, lines))
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
