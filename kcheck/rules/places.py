"""Marks and names for the places of a device program."""

import ast

from kcheck.device.paths import Place
from kcheck.device.program import Buffer
from kcheck.engine.closures import Frame
from kcheck.rules.finding import Mark


def meeting(*places: Place) -> tuple[Frame, list[ast.AST]]:
    """The innermost frame that leads to all the places, and where it does."""
    for frame in places[0].frame.outwards():
        nodes = [node for place in places if (node := place.seen_from(frame))]
        if frame.function and len(nodes) == len(places):
            return frame, nodes
    return places[0].frame, [place.node for place in places]


def mark(place: Place, message: str) -> Mark:
    return Mark(place.frame.module, place.node, message)


def marks(place: Place, frame: Frame, message: str) -> list[Mark]:
    """A place, and the call in `frame` that leads to it."""
    call = place.seen_from(frame)
    outer = [Mark(frame.module, call, f"{message}, by this call")] if call is not place.node else []
    return [*outer, mark(place, message)]


def assignment(frame: Frame, value: ast.AST) -> ast.Assign | None:
    """The statement that gives a name to exactly this expression."""
    for node in ast.walk(frame.function.node) if frame.function else ():
        if type(node) is ast.Assign and node.value is value:
            return node if isinstance(node.targets[0], ast.Name | ast.Attribute) else None
    return None


def name_of(buffer: Buffer | None) -> str | None:
    if buffer is None or buffer.name:
        return buffer.name if buffer else None
    statement = assignment(buffer.at.frame, buffer.at.node)
    return ast.unparse(statement.targets[0]) if statement else None


def called(place: Place) -> str:
    """What the code calls there, without the modules before it."""
    callee = place.node.func if isinstance(place.node, ast.Call) else place.node
    return callee.attr if isinstance(callee, ast.Attribute) else ast.unparse(callee)
