"""Where in the user's code a compiler's exception belongs."""

import ast
import os
import re
import sys
import traceback
from collections.abc import Iterator
from itertools import takewhile
from types import FrameType
from typing import Any, NamedTuple

from kcheck.diagnostics.model import Span
from kcheck.diagnostics.render.report import Lines
from kcheck.guard import heap
from kcheck.source.files import Source, SourceError

COMPILERS = frozenset({"cutlass", "tilelang", "tvm", "tvm_ffi", "triton"})

_LIBRARIES = COMPILERS | {"cuda", "torch", "numpy", "kcheck", "_pytest", "pluggy"}
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_QUOTED = re.compile(r'([^\s"\'(]+\.py)"?:(\d+)(?::(\d+))?')

Frames = list[tuple[FrameType, int]]


class Place(NamedTuple):
    """As a compiler states it: columns are UTF-8 offsets from 0."""

    path: str
    line: int
    column: int | None = None
    end_column: int | None = None


def causes(error: BaseException) -> list[BaseException]:
    """From `error` inwards. CuTe DSL keeps the error that it wraps in an attribute of its own."""
    chain: list[BaseException] = []
    cause: object = error
    while isinstance(cause, BaseException) and cause not in chain:
        chain.append(cause)
        cause = cause.__cause__ or getattr(cause, "cause", None)
    return chain


def frames(error: BaseException) -> Frames:
    return [step for each in causes(error) for step in traceback.walk_tb(each.__traceback__)]


def package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_from_compiler(error: BaseException) -> bool:
    return any(package(frame) in COMPILERS for frame, _ in frames(error))


def is_users_file(path: str) -> bool:
    _, installed, inner = path.rpartition("-packages" + os.sep)
    if installed:
        top = inner.partition(os.sep)[0]
        if top in _LIBRARIES or top.startswith("nvidia_"):
            return False
    elif path.startswith(_STANDARD_LIBRARY):
        return False
    return os.path.isabs(path) and os.path.isfile(path)


def calls(error: BaseException) -> list[Place]:
    """The user's lines on the way to the error, outermost first."""
    found = [
        Place(f.f_code.co_filename, n) for f, n in frames(error) if package(f) not in _LIBRARIES
    ]
    found += _triton_places(error)
    return [place for place in dict.fromkeys(found) if is_users_file(place.path)]


def origin(error: BaseException) -> Place | None:
    """The place that the compiler itself names, or else the user's innermost line."""
    stack = calls(error)
    lines = {place[:2] for place in stack}
    # An error from after tracing has only the call of the compiler on its stack.
    quoted = [place for place in _quoted_places(error) if place[:2] not in lines]
    named = [*_stated_places(error), *_visited_places(frames(error)), *quoted, *stack[-1:]]
    return next((place for place in named if is_users_file(place.path)), None)


def is_placeless(error: BaseException, lines: Lines) -> bool:
    """Whether a compiler's error points no further than the call or decorator that started it."""
    place = origin(error)
    if place is None or not is_from_compiler(error):
        return place is None
    host = takewhile(lambda step: package(step[0]) not in COMPILERS, frames(error))
    if any((frame.f_code.co_filename, line) == place[:2] for frame, line in host):
        return True
    text = lines(span := span_of(place, lines)) or ()
    return span.line <= len(text) and text[span.line - 1].lstrip().startswith("@")


def _stated_places(error: BaseException) -> Iterator[Place]:
    for each in reversed(causes(error)):
        path = getattr(each, "filename", None)
        line = each.lineno if isinstance(each, SyntaxError) else getattr(each, "line", None)
        if isinstance(path, str) and isinstance(line, int):
            yield Place(path, line, getattr(each, "col", None), getattr(each, "end_col", None))


def _visited_places(stack: Frames) -> Iterator[Place]:
    """Older releases of CuTe DSL reject syntax with no line, but the node is on the stack."""
    for frame, _ in reversed(stack):
        if frame.f_globals.get("__name__") == "cutlass.base_dsl.ast_preprocessor":
            node = frame.f_locals.get("node")
            if isinstance(node, ast.expr | ast.stmt) and hasattr(node, "lineno"):
                readers = (each.f_locals.get("original_function") for each, _ in reversed(stack))
                if function := next(filter(None, readers), None):
                    yield Place(function.__code__.co_filename, node.lineno)


def _triton_places(error: BaseException) -> Iterator[Place]:
    """Triton raises once for each call on the way, with a function's text and a node of it."""
    kind = getattr(sys.modules.get("triton.runtime.jit"), "JITFunction", None)
    raised: list[Any] = [e for e in causes(error) if hasattr(getattr(e, "node", 0), "lineno")]
    functions: list[Any] = heap.instances(kind) if kind and raised else []
    for each in raised:
        for function in functions:
            if function.src is getattr(each, "src", 0) and hasattr(
                function, "def_file_line_number"
            ):
                node, above = each.node, function.def_file_line_number - 1
                path = function.fn.__code__.co_filename
                yield Place(path, above + node.lineno, node.col_offset, node.end_col_offset)


def _quoted_places(error: BaseException) -> Iterator[Place]:
    for each in reversed(causes(error)):
        if type(each).__module__.partition(".")[0] in _LIBRARIES:
            for path, line, column in _QUOTED.findall(re.sub(r"\x1b\[[0-9;]*m", "", str(each))):
                yield Place(os.path.abspath(path), int(line), int(column) if column else None)


def span_of(place: Place, lines: Lines) -> Span:
    """The expression that the columns mark, or else the whole line."""
    line = max(place.line, 1)
    text = lines(Span(place.path, line, 1, line, 1)) or ()
    if place.column is not None:
        source = Source.from_text(place.path, "\n".join(text))
        if node := _marked_node(source, place):
            return source.locate(line, node.col_offset, line, node.end_col_offset or 0)
    content = text[line - 1].rstrip() if line <= len(text) else ""
    return Span(place.path, line, len(content) - len(content.lstrip()) + 1, line, len(content) + 1)


def _marked_node(source: Source, place: Place) -> ast.expr | None:
    """Some releases count columns in a function's dedented text, so the tree must confirm them."""
    try:
        nodes = [each for each in ast.walk(source.tree) if isinstance(each, ast.expr | ast.stmt)]
    except SourceError:
        return None
    around = [each for each in nodes if each.lineno <= place.line <= (each.end_lineno or 0)]
    indents = [each.col_offset for each in around if isinstance(each, ast.FunctionDef)]
    for indent in (0, *indents):
        for node in around:
            if isinstance(node, ast.expr) and node.lineno == node.end_lineno:
                start, end = node.col_offset - indent, (node.end_col_offset or 0) - indent
                if start == place.column and place.end_column in (None, end):
                    return node
    return None
