"""Reads and writes of register and shared tensors."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from kcheck.engine.frames import Call
from kcheck.engine.values import Staged, Value

if TYPE_CHECKING:
    from kcheck.cute.driver import CuteEvaluator


class Effects:
    """Told of every operation on a tensor during one entry point."""

    def __init__(self, ev: CuteEvaluator) -> None:
        self.ev = ev

    def allocate(self, tensor: Staged, space: str, node: ast.AST) -> None:
        """A new tensor or pointer in `register` or `shared` memory."""

    def load(self, tensor: Staged, index: Value, node: ast.AST) -> None:
        """One element is read."""

    def store(self, tensor: Staged, index: Value, node: ast.AST) -> None:
        """A subscript is assigned."""

    def call(self, name: str, receiver: Value | None, call: Call, result: Value | None) -> None:
        """A function of the library, by canonical name, or a method of `receiver` was called."""

    def escape(self, tensor: Staged, node: ast.AST) -> None:
        """A view goes to code that is not followed."""
