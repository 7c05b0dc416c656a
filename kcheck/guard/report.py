"""The guard's findings as diagnostics."""

import ast
import difflib
import os
import re
from collections.abc import Iterator

from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.guard import proof
from kcheck.guard.origins import Origin, without_trailing_comments
from kcheck.guard.text import Text

Definition = ast.FunctionDef | ast.AsyncFunctionDef

_DIFF_LINES = 14
_RESTART = "restart the process, so that it imports what is on disk"
_HELP_KEPT = f'{_RESTART}; or install the guard with `on_stale="pin"` to compile the imported text'
_HELP_LOST = f"{_RESTART}; if that does not help, delete the `__pycache__` folder beside the file"
_LOST = (
    "the imported text is lost, so it cannot be pinned: the file changed before the guard was "
    "installed, or Python loaded an out-of-date `.pyc`"
)


def stale(origin: Origin, present: Text | None) -> Diagnostic:
    """The report for a function that `present`, the file as it is now, does not hold."""
    name, line = origin.qualname.replace(".<locals>", ""), origin.line
    definitions = dict(_definitions(present))
    places = [at for at, (each, _) in definitions.items() if each == origin.qualname]
    place = min(places, key=lambda at: abs(at - line), default=None)
    occupant = _occupant(definitions, line)
    notes = []
    if present is None:
        label = ""
        notes.append("the file is gone, or cannot be read")
    elif line > len(present.lines):
        label = f"the file now ends before line {line}, where `{name}` started"
    elif place == line or (not definitions and origin.block[:1] == (present.lines[line - 1],)):
        label = f"this is not the `{name}` that was imported"
    else:
        label = f"`{name}` started here" + (f", where `{occupant}` is now" if occupant else "")
    if present is not None and not present.lines:
        label = ""
        notes.append("the file is now empty")
    if place is not None and place != line:
        notes.append(f"`{name}` has moved from line {line} to line {place}")
    if origin.text is None:
        notes.append(_LOST)
    elif present is not None and present.lines:
        notes += _diff(origin.own_lines, proof.block_at(present, place or line))
    return Diagnostic(
        "stale-source",
        "error",
        f"the source of `{name}` in {os.path.basename(origin.path)} is not the imported code",
        _span(origin.path, line, present),
        label,
        help=_HELP_KEPT if origin.text else _HELP_LOST,
        notes=tuple(notes),
        function=origin.qualname,
    )


def unguarded(dsl: str, path: str, missing: str) -> Diagnostic:
    return Diagnostic(
        "unguarded-dsl",
        "error",
        f"kcheck cannot guard this release of {dsl}: it has no `{missing}`",
        Span(path, 1, 1, 1, 1),
        help=f"upgrade kcheck, or use a release of {dsl} that it supports",
    )


def render(diagnostic: Diagnostic, present: Text | None) -> str:
    """Excerpts come from the very text that was judged, which may not be a plain file."""
    from kcheck.diagnostics.render import plain

    lines = [line.rstrip("\n") for line in present.lines] if present else None
    return plain([diagnostic], lambda _: lines).rstrip()


def first_line(node: Definition) -> int:
    return min(each.lineno for each in (node, *node.decorator_list))


def functions(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, Definition]]:
    """Every definition under `scope` with its qualified name, outer before inner."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, Definition):
            yield prefix + node.name, node
            yield from functions(node, f"{prefix}{node.name}.<locals>.")
        elif isinstance(node, ast.ClassDef):
            yield from functions(node, f"{prefix}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from functions(node, prefix)


def parse(text: Text) -> ast.Module:
    """An empty module if the text is broken."""
    try:
        tree: ast.Module = proof.compile_quietly(text.source, ast.PyCF_ONLY_AST)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])
    return tree


def _definitions(text: Text | None) -> Iterator[tuple[int, tuple[str, int]]]:
    for qualname, node in functions(parse(text)) if text else ():
        yield first_line(node), (qualname, node.end_lineno or node.lineno)


def _occupant(definitions: dict[int, tuple[str, int]], line: int) -> str | None:
    around = [name for start, (name, end) in definitions.items() if start <= line <= end]
    return around[-1].replace(".<locals>", "") if around else None


def _span(path: str, line: int, present: Text | None) -> Span:
    if present is None or not present.lines:
        return Span(path, line, 1, line, 1)
    line = min(line, len(present.lines))
    content = present.lines[line - 1].rstrip()
    return Span(path, line, len(content) - len(content.lstrip()) + 1, line, len(content) + 1)


def _diff(imported: list[str], present: list[str]) -> list[str]:
    changes = difflib.unified_diff(imported, without_trailing_comments(present), n=1)
    lines = [re.sub(r"^@@.*", "...", line.rstrip()) for line in changes][3:]
    if len(lines) > _DIFF_LINES:
        lines[_DIFF_LINES:] = [f"... and {len(lines) - _DIFF_LINES} more lines"]
    return ["\n".join(["imported (-) and on disk (+):", *lines])] if lines else []
