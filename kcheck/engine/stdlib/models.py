"""The table of the functions of Python and its standard library that have a model."""

from collections.abc import Callable

from kcheck.engine.python.interpreter import Model

MODELS: dict[str, Model] = {}
"""By dotted name. `module.*` stands for all the functions of a module."""


def models(*names: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        MODELS.update({name if "." in name else f"builtins.{name}": model for name in names})
        return model

    return register
