"""From bytes to text to a tree, with a clear reason when a step fails."""

import ast
import codecs
import re
import sys
import warnings
from itertools import accumulate

from kcheck.support.decoding import decode_source

MAX_DEPTH = 2_500
"""Levels of the syntax tree. Every `elif` and every term of a sum is one."""

RECURSION_LIMIT = 20_000
"""Enough to parse and to evaluate a tree of that depth."""

_RUNNING = "{}.{}".format(*sys.version_info)
_NEWER_SYNTAX = (
    ((3, 11), "`except*`", r"^\s*except\s*\*"),
    ((3, 12), "the `type` statement", r"^\s*type\s+\w+\s*[=\[]"),
    ((3, 12), "a type parameter list", r"^\s*(async\s+)?(def|class)\s+\w+\s*\["),
    ((3, 12), "this f-string", r"""(?i)\b(f|rf|fr)(["'])((?!\2).)*\{((?!\2)[^}])*(\2.*\}|\\|$)"""),
    ((3, 13), "a type parameter's default", r"^\s*(async\s+)?(def|class|type)\s+\w+\[[^]]*="),
    ((3, 14), "a template string", r"""(?i)(?<![\w"'\\%])(t|rt|tr)["']"""),
    ((3, 14), "`except` without parentheses", r"^\s*except\s+[\w.]+(\s*,\s*[\w.]+)+\s*:"),
)
_DECORATED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LEAVES = {ast.Name, ast.Constant, ast.Load}
_SAFE_LENGTH = 40_000
_STATEMENT_START = r"\n *(?:def|class|return|import|raise|assert|with|while)\b"


class Refusal(Exception):
    """Why some bytes or some text are not Python that kcheck can read."""

    def __init__(
        self,
        message: str,
        line: int = 1,
        column: int = 1,
        rule: str = "syntax-error",
        help: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.line = line
        self.column = column
        self.rule = rule
        self.help = help


def decode(data: bytes) -> str:
    """Decode a module as Python does: BOM, coding declaration, and any kind of line end."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        raise Refusal("Python cannot read UTF-16 or UTF-32 source", help="save the file as UTF-8")
    try:
        return decode_source(data)
    except UnicodeDecodeError as error:
        before = re.sub(rb"\r\n?", b"\n", error.object[: error.start])
        raise Refusal(
            f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding}",
            before.count(b"\n") + 1,
            len(before.rpartition(b"\n")[2].decode(error.encoding, "replace")) + 1,
            help="save the file as UTF-8, or declare its encoding: `# coding: latin-1`",
        ) from None
    except (SyntaxError, LookupError, ValueError) as error:
        raise Refusal(f"bad coding declaration: {error}") from None


def parse(text: str) -> ast.Module:
    if (null := text.find("\0")) >= 0:
        line, column = text.count("\n", 0, null) + 1, null - text.rfind("\n", 0, null)
        raise Refusal("source code cannot contain null bytes", line, column)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if sys.version_info < (3, 12):
                _protect_stack(text)
            tree = ast.parse(text)
    except SyntaxError as error:
        raise _explain(error, text) from None
    except (RecursionError, MemoryError):
        raise _too_deep(1) from None
    except ValueError as error:
        raise Refusal(str(error)) from None
    _check_depth(tree, text)
    return tree


def children(node: ast.AST) -> list[ast.AST]:
    """What `ast.iter_child_nodes` yields, much sooner."""
    found = []
    for name in node._fields:
        value = getattr(node, name, None)
        if isinstance(value, list):
            for item in value:
                if isinstance(item, ast.AST):
                    found.append(item)
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


def walk(root: ast.AST) -> list[ast.AST]:
    """Likewise for `ast.walk`, without the contexts of names."""
    found = [root]
    for node in found:
        if type(node) not in _LEAVES:
            found += children(node)
    return found


def _explain(error: SyntaxError, text: str) -> Refusal:
    lines = text.removesuffix("\n").split("\n")
    line = min(max(error.lineno or 1, 1), len(lines))
    column = min(max(error.offset or 1, 1), len(lines[line - 1]) + 1)
    for version, feature, pattern in reversed(_NEWER_SYNTAX):
        if sys.version_info < version and re.search(pattern, lines[line - 1][:500]):
            needed = "{}.{}".format(*version)
            return Refusal(
                f"{feature} needs Python {needed} or newer, and kcheck runs on {_RUNNING}",
                line,
                column,
                help=f"install kcheck under Python {needed} or newer; {_RUNNING} says: {error.msg}",
            )
    return Refusal(error.msg, line, column)


def _too_deep(line: int) -> Refusal:
    return Refusal(
        f"the code is nested deeper than the limit of {MAX_DEPTH:,} levels",
        line,
        rule="limit-exceeded",
        help="split the longest expression or `elif` chain, or list the file under `exclude`",
    )


def _protect_stack(text: str) -> None:
    """Raise RecursionError where `ast.parse` would overflow the C stack.

    It has no check in Python 3.10, and in 3.11 it trusts a recursion limit that may have been
    raised. `symtable` has one, and is asked only about text that may hold a huge statement.
    """
    if len(text) < _SAFE_LENGTH or max(map(len, re.split(_STATEMENT_START, text))) < _SAFE_LENGTH:
        return
    import symtable
    import traceback

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(sum(1 for _ in traceback.walk_stack(sys._getframe())) + MAX_DEPTH)
    try:
        symtable.symtable(text, "<unknown>", "exec")
    except SyntaxError:
        pass
    finally:
        sys.setrecursionlimit(limit)


def _check_depth(tree: ast.Module, text: str) -> None:
    # A level takes at least one character, so only long nodes need a look inside.
    lengths = [0, *accumulate(map(len, text.split("\n")))]
    pending: list[tuple[ast.AST, int, int]] = [(tree, 0, 1)]
    while pending:
        node, depth, line = pending.pop()
        if depth > MAX_DEPTH:
            raise _too_deep(line)
        depth += 1
        for child in children(node):
            if not isinstance(child, (ast.stmt, ast.expr)):
                pending.append((child, depth, line))
                continue
            first = child.lineno
            if isinstance(child, _DECORATED) and child.decorator_list:
                first = child.decorator_list[0].lineno
            if depth + lengths[child.end_lineno or first] - lengths[first - 1] >= MAX_DEPTH:
                pending.append((child, depth, child.lineno))
