"""The arguments of a call."""

from __future__ import annotations

import ast

from kcheck.engine.values import Value


class Call:
    """Evaluated arguments. When `open`, there are more, of unknown number or name."""

    open = False

    def __init__(self, node: ast.AST, args: list[Value], kwargs: dict[str, Value]) -> None:
        self.node = node
        self.args = args
        self.kwargs = kwargs

    def get(self, position: int, keyword: str = "") -> Value | None:
        return self.args[position] if position < len(self.args) else self.kwargs.get(keyword)

    @property
    def values(self) -> list[Value]:
        return [*self.args, *self.kwargs.values()] if self.kwargs else self.args

    @property
    def callee_node(self) -> ast.AST:
        """The expression that is called, or else the whole node."""
        return self.node.func if isinstance(self.node, ast.Call) else self.node

    @property
    def receiver_node(self) -> ast.AST:
        """The expression whose method is called, or else the whole node."""
        callee = self.callee_node
        return callee.value if isinstance(callee, ast.Attribute) else self.node

    def with_first(self, args: list[Value], kwargs: dict[str, Value] | None = None) -> Call:
        merged = {**kwargs, **self.kwargs} if kwargs else self.kwargs
        call = Call(self.node, args + self.args, merged)
        call.open = self.open
        return call

    def node_of(self, value: Value, keyword: str = "") -> ast.AST:
        """The expression that gave an argument, or else the whole call."""
        if not isinstance(self.node, ast.Call):
            return self.node
        for given in self.node.keywords:
            if given.arg and (
                given.arg == keyword or (not keyword and self.kwargs.get(given.arg) is value)
            ):
                return given.value
        if ast.Starred not in map(type, self.node.args):
            for argument, node in zip(self.args[::-1], self.node.args[::-1], strict=False):
                if argument is value:
                    return node
        return self.node
