"""What a variable holds when reading it is a fault."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from kcheck.engine.values import UNKNOWN, Value
from kcheck.logic.bdd import Cond

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter


class Poison(Value):
    lazy = True
    stage = UNKNOWN

    def on_read(self, ev: Interpreter, node: ast.AST, when: Cond) -> Value | None:
        """Record the fault. Returns the value to go on with, or None if the path ends here."""
        raise NotImplementedError
