"""Finds each place in a file where one of four slips can be made."""

import ast
from collections.abc import Iterator
from typing import NamedTuple


class Edit(NamedTuple):
    kind: str
    line: int
    col: int
    end_line: int
    end_col: int
    text: str
    """What replaces that range. It has as many lines, so that no other finding moves."""


def _replacing(kind: str, node: ast.expr, new: ast.expr) -> Edit:
    padding = "\n" * (node.end_lineno - node.lineno)
    text = f"({ast.unparse(new)}{padding})" if padding else ast.unparse(new)
    if not padding and not isinstance(new, (ast.Name, ast.Attribute, ast.Subscript, ast.Call)):
        text = f"({text})"
    return Edit(kind, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset, text)


def _is_of_library(function: ast.expr) -> bool:
    while isinstance(function, ast.Attribute):
        function = function.value
    return isinstance(function, ast.Name) and function.id in ("cute", "cpasync")


def edits(text: str) -> Iterator[Edit]:
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Call(ast.Attribute(value, "to"), [_], []):
                yield _replacing("drop .to", node, value)
            case ast.Call(ast.Attribute(value, "load"), [], []):
                yield _replacing("drop .load", node, value)
            case ast.Subscript(value, ast.Tuple([_, _, *_] as parts), context):
                for place in range(len(parts)):
                    fewer = ast.Tuple(parts[:place] + parts[place + 1 :], ast.Load())
                    yield _replacing(
                        "drop a coordinate", node, ast.Subscript(value, fewer, context)
                    )
            case ast.Call(function, [_, _, *_] as given, keywords) if _is_of_library(function):
                for place in range(len(given) - 1):
                    swapped = [*given[:place], given[place + 1], given[place], *given[place + 2 :]]
                    yield _replacing("swap operands", node, ast.Call(function, swapped, keywords))
