"""The table of the functions of Python and its standard library that have a model."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from kcheck.engine.frames import Call
from kcheck.engine.values import Value

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Evaluator

Model = Callable[["Evaluator", str, Call], Value | None]
"""Given the last part of the function's name. Returns None if it cannot tell the result."""
MODELS: dict[str, Model] = {}


def models(*names: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        MODELS.update({name if "." in name else f"builtins.{name}": model for name in names})
        return model

    return register
