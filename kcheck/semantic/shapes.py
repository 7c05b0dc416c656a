"""Digests of the parts of a module that `reads` names, and the lines on which those lie."""

import ast
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from kcheck.semantic.nodes import Function, blocks, declarations, first_line, outer_parts
from kcheck.semantic.reads import BODY, FRAME, NAME, unrecorded
from kcheck.semantic.rewrapping import replaced_by_key
from kcheck.source.files import Source
from kcheck.source.parsing import walk
from kcheck.source.skimming import COMMENT_OR_STRING, once

_PREFIX_OF_TEMPLATE = re.compile(r"(?i)(?:[ft]r?)\Z")


class Piece(NamedTuple):
    """The `FRAME`, a `NAME` or a `BODY`. No line of code is in two."""

    digest: str
    ranges: list[int]
    """The first line and the one after the last, of each stretch."""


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
    seen = Counter[str]()
    pending = [("", node) for node in reversed(unrecorded(source.tree.body))]
    while pending:
        prefix, node = pending.pop()
        if isinstance(node, Function):
            name, first = prefix + node.name, unrecorded(node.body)[0]
            if source.lines[first.lineno - 1][: first.col_offset].isspace():
                seen[name] += 1
                yield name if seen[name] == 1 else f"{name}:{seen[name]}", node
        elif isinstance(node, ast.ClassDef):
            pending += ((f"{prefix}{node.name}.", inner) for inner in reversed(node.body))
        else:
            pending += ((prefix, inner) for block in blocks(node)[::-1] for inner in block[::-1])


@once
def pieces(source: Source) -> dict[str, Piece]:
    """By their parts, in the order in which they begin. Raises `SourceError`."""
    lines, owners = code_lines(source), _owners(source)
    texts, ranges = defaultdict[str, list[str]](list), defaultdict[str, list[int]](list)
    texts[FRAME], start, around, framed = _declared(source), 1, FRAME, 0
    for owner, stretch in groupby(owners):
        end = start + len(list(stretch))
        code = list(filter(None, lines[start - 1 : end - 1]))
        if owner.startswith(BODY):
            texts[around].append("\0body")
        elif (around := owner) == FRAME:
            framed += len(code)
        elif code:
            texts[owner].append(f"\0after {framed}")
        texts[owner] += code
        ranges[owner] += start, end
        start = end
    return {owner: Piece(_digest(text), ranges[owner]) for owner, text in texts.items()}


def _owners(source: Source) -> list[str]:
    """The piece that each line belongs to."""
    lines, top = code_lines(source), unrecorded(source.tree.body)
    owners = [FRAME] * len(lines)
    extents = [(0, 0), *((first_line(node), node.end_lineno or 0) for node in top)]
    extents.append((len(lines) + 1, 0))
    names = list(map(_defined_by, top))
    counts = Counter(names)
    for index, name in enumerate(names):
        (_, before), (first, last), (after, _) = extents[index : index + 3]
        if before < first and last < after and name and counts[name] == 1:
            owners[first - 1 : last] = [f"{NAME} {name}"] * (last - first + 1)
    for name, node in bodies(source):
        first, last = first_line(unrecorded(node.body)[0]), node.end_lineno or 0
        owners[first - 1 : last] = [f"{BODY} {name}"] * (last - first + 1)
    return owners


def _defined_by(node: ast.stmt) -> str | None:
    """The one global that a statement binds, if it is a plain definition."""
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            parts = outer_parts(node)
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), value=ast.expr()):
            parts = [node]
        case _:
            return None
    binds_more = any(type(inner) is ast.NamedExpr for part in parts for inner in walk(part))
    return None if binds_more else name


def _declared(source: Source) -> list[str]:
    has_any = "global" in source.text or "nonlocal" in source.text
    found = declarations(source.tree) if has_any else ()
    declared = {f"\0{type(one).__name__} {name}" for one in found for name in one.names}
    return sorted({*declared, *(f"\0replaced {name}" for name in replaced_by_key(source.tree))})


def _digest(lines: list[str]) -> str:
    text = "\n".join(filter(None, lines))
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
