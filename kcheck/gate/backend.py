"""An exception from a real compiler as a diagnostic, with all that it says of the reason."""

import re
import textwrap
from itertools import filterfalse

from kcheck.diagnostics.model import Diagnostic, Label
from kcheck.diagnostics.render.report import Lines
from kcheck.gate import places

_DECORATION = re.compile(r"\x1b\[[0-9;]*m| ?[\U0001f4a5\U0001f9ca]+ ?")
_EXCERPT = re.compile(r"^ *(--> .*|>? *\d* *\|(?! *\^+ +\S)( .*)?)\n", re.MULTILINE)
# A line of MLIR's, such as `error: "copy(a, b)"("kernel.py":9:4): the reason`.
_MLIR_LINE = re.compile(
    r'^ *(?:error|note): (?:unknown|.*?":\d+:\d+(?: to \d*:\d+)?\)*): (.*)', re.M
)
_REASON = re.compile(r"error|fail|fatal", re.IGNORECASE)
_LINES_AT_EACH_END = 10


def describe(error: BaseException, fallback: str, lines: Lines) -> Diagnostic:
    """`fallback` is the file to blame if the error names none of the user's."""
    span = places.span_of(places.origin(error) or places.Place(fallback, 1), lines)
    calls = [places.span_of(place, lines) for place in places.calls(error)]
    chain = places.causes(error)
    while len(chain) > 1 and _only_passes_on(chain[0]):
        del chain[0]
    outer, *inner = chain
    headline, _, rest = _EXCERPT.sub("", _message(outer)).removeprefix("error: ").partition("\n")
    notes = [rest, _context(outer)]
    for cause in filterfalse(_only_passes_on, inner):
        said = _MLIR_LINE.findall(str(cause)) if type(cause).__name__ == "MLIRError" else []
        if said and not rest.strip():
            headline = f"{headline.removeprefix('ICE ').removesuffix('.')}: {said[0]}"
            notes += said[1:]
        elif _message(cause).removeprefix(f"{type(cause).__name__}: ") != headline:
            notes.append(f"caused by {_message(cause, named=True)}")
    code = getattr(outer, "code", None)
    return Diagnostic(
        "backend-error",
        "error",
        headline,
        span,
        "raised here",
        tuple(Label(call, "reached from here") for call in calls if call[:2] != span[:2])[-3:],
        help=_suggestions(outer),
        notes=tuple(_shortened(note) for note in notes if note.strip()),
        code=code if isinstance(code, str) else None,
    )


def _only_passes_on(error: BaseException) -> bool:
    """Triton wraps an error once for each call on the way, with an excerpt and no reason."""
    return getattr(error, "error_message", "") is None


def _message(error: BaseException, named: bool = False) -> str:
    own = error.msg if isinstance(error, SyntaxError) else _bare_message(error)
    message = _DECORATION.sub("", str(error) if own is None else own).strip()
    if named or own is None or isinstance(error, SyntaxError) or not message:
        return f"{type(error).__name__}: {message}".removesuffix(": ")
    return message


def _bare_message(error: BaseException) -> str | None:
    """The message without the excerpt that CuTe DSL and Triton draw around it.

    Elsewhere an attribute of that name may hold only a heading, so the whole text is used.
    """
    if hasattr(error, "error_message"):
        own = error.error_message
    else:
        own = getattr(error, "message", None) if hasattr(error, "suggestion") else None
    return own if isinstance(own, str) else None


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
    """A compiler may quote all the generated code, with its reason anywhere in it."""
    lines = textwrap.dedent(note).strip().split("\n")
    middle = range(_LINES_AT_EACH_END, len(lines) - _LINES_AT_EACH_END)
    kept: list[str] = []
    for number, line in enumerate(lines):
        if number not in middle or _REASON.search(line):
            kept.append(line)
        elif kept[-1] != "...":
            kept.append("...")
    return "\n".join(kept)
