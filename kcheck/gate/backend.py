"""An exception from a real compiler as a diagnostic at the user's line."""

import ast
import os
import re
import textwrap
import traceback
from collections.abc import Iterator
from types import FrameType

from kcheck.diagnostics.model import Diagnostic, Label, Span
from kcheck.guard import text

_LIBRARIES = {"cutlass", "cuda", "tilelang", "tvm", "tvm_ffi", "triton", "torch", "numpy", "kcheck"}
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_DECORATION = re.compile(r"\x1b\[[0-9;]*m| ?[\U0001f4a5\U0001f9ca]+ ?")
_PLACE = re.compile(r'([^\s"\'(]+\.py)"?:(\d+)')
_EXCERPT = re.compile(r"^ *(--> .*|>? *\d* *\|( .*)?)\n", re.MULTILINE)
_NOTE_LINES = 20


def describe(error: BaseException, fallback: str, lines: object = None) -> Diagnostic:
    """`fallback` is the file to blame if the error names none of the user's."""
    chain = list(_causes(error))
    frames = [step for each in chain for step in traceback.walk_tb(each.__traceback__)]
    calls = [_line(f.f_code.co_filename, line) for f, line in frames if _is_users(f)]
    calls = list(dict.fromkeys(calls))
    stated = (_stated_place(each) for each in reversed(chain))
    span = next(filter(None, stated), None) or _visited_place(frames) or _quoted_place(error, calls)
    span = span or (calls[-1] if calls else Span(fallback, 1, 1, 1, 1))
    headline, _, rest = _EXCERPT.sub("", _message(error)).removeprefix("error: ").partition("\n")
    notes = [rest, _context(error), *(f"caused by {_message(each, True)}" for each in chain[1:])]
    code = getattr(error, "code", None)
    return Diagnostic(
        "backend-error",
        "error",
        headline,
        span,
        "raised here",
        tuple(Label(call, "reached from here") for call in calls if call[:2] != span[:2])[-3:],
        help=_suggestions(error),
        notes=tuple(_shortened(note) for note in notes if note.strip()),
        code=code if isinstance(code, str) else None,
    )


def _causes(error: BaseException) -> Iterator[BaseException]:
    """CuTe DSL keeps the error that it wraps in an attribute of its own."""
    seen: list[BaseException] = []
    cause: object = error
    while isinstance(cause, BaseException) and cause not in seen:
        seen.append(cause)
        yield cause
        cause = cause.__cause__ or getattr(cause, "cause", None)


def _is_users(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package not in _LIBRARIES and _is_users_file(frame.f_code.co_filename)


def _is_users_file(path: str) -> bool:
    _, installed, inner = path.rpartition("-packages" + os.sep)
    if installed:
        top = inner.partition(os.sep)[0]
        if top in _LIBRARIES or top.startswith("nvidia_"):
            return False
    elif path.startswith(_STANDARD_LIBRARY):
        return False
    return os.path.isabs(path) and os.path.isfile(path)


def _stated_place(error: BaseException) -> Span | None:
    path = getattr(error, "filename", None)
    line = error.lineno if isinstance(error, SyntaxError) else getattr(error, "line", None)
    if not (isinstance(path, str) and isinstance(line, int) and _is_users_file(path)):
        return None
    return _line(path, line)


def _visited_place(frames: list[tuple[FrameType, int]]) -> Span | None:
    """Older releases of CuTe DSL reject syntax with no line, but the node is on the stack."""
    for frame, _ in reversed(frames):
        if frame.f_globals.get("__name__") == "cutlass.base_dsl.ast_preprocessor":
            node = frame.f_locals.get("node")
            if isinstance(node, ast.expr | ast.stmt) and hasattr(node, "lineno"):
                readers = (each.f_locals.get("original_function") for each, _ in reversed(frames))
                if function := next(filter(None, readers), None):
                    return _line(function.__code__.co_filename, node.lineno)
    return None


def _quoted_place(error: BaseException, calls: list[Span]) -> Span | None:
    """An error from after tracing has only the call of the compiler on its stack."""
    if type(error).__module__.partition(".")[0] in _LIBRARIES:
        for path, line in _PLACE.findall(_DECORATION.sub("", str(error))):
            span = _line(os.path.abspath(path), int(line))
            if _is_users_file(span.path) and span not in calls:
                return span
    return None


def _line(path: str, line: int) -> Span:
    """The compilers' columns are those of dedented text in some releases, so none is used."""
    file = text.read(path)
    content = file.lines[line - 1].rstrip() if file and 0 < line <= len(file.lines) else ""
    line = max(line, 1)
    return Span(path, line, len(content) - len(content.lstrip()) + 1, line, len(content) + 1)


def _message(error: BaseException, named: bool = False) -> str:
    own = error.msg if isinstance(error, SyntaxError) else getattr(error, "message", None)
    message = _DECORATION.sub("", own if isinstance(own, str) else str(error)).strip()
    if named or not isinstance(own, str) or isinstance(error, SyntaxError) or not message:
        return f"{type(error).__name__}: {message}".removesuffix(": ")
    return message


def _context(error: BaseException) -> str:
    context = getattr(error, "context", None)
    if isinstance(context, dict):
        context = "\n".join(f"{key}: {value}" for key, value in context.items())
    return _DECORATION.sub("", context) if isinstance(context, str) else ""


def _suggestions(error: BaseException) -> str | None:
    given = getattr(error, "suggestion", None)
    lines = given if isinstance(given, list | tuple) else [given] if given else []
    return _DECORATION.sub("", "\n".join(map(str, lines))) or None


def _shortened(note: str) -> str:
    lines = textwrap.dedent(note).strip().split("\n")
    if len(lines) > _NOTE_LINES:
        lines[_NOTE_LINES:] = [f"... and {len(lines) - _NOTE_LINES} more lines"]
    return "\n".join(lines)
