"""Commands that leave text, and options that are not given, as they are.

A recent typer converts each value with pydantic, whose import would take a third of a cached run.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from typer.core import TyperCommand, TyperGroup

_NUMBERS = ("jobs",)


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> Any:
        return _unconverted(super().get_params(ctx))


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> Any:
        return _unconverted(super().get_params(ctx))


def _unconverted(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        uses_pydantic = hasattr(parameter, "get_runtime_param")
        if uses_pydantic and not isinstance(parameter.process_value, partial):
            plain = () if parameter.name in _NUMBERS else (str, list, tuple)
            parameter.process_value = partial(_process, parameter.process_value, plain)
    return parameters


def _process(convert: Callable[..., Any], plain: tuple[type, ...], ctx: Any, value: Any) -> Any:
    return value if value is None or isinstance(value, plain) else convert(ctx, value)
