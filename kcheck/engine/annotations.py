"""What an annotation says, once its names are resolved."""

from __future__ import annotations

import ast
from typing import NamedTuple

from kcheck.engine.closures import Class
from kcheck.engine.values import External
from kcheck.semantic.modules import Module

_KINDS = {f"builtins.{name}": name for name in ("int", "float", "bool", "str")} | {
    spelling: name
    for name in ("tuple", "list", "dict")
    for spelling in (f"builtins.{name}", f"typing.{name.title()}")
}


class Declared(NamedTuple):
    type: Class | External | None = None
    static: bool = False
    optional: bool = False
    items: tuple[Declared, ...] | None = None
    """The members of a tuple of fixed length, or the `X` of `type[X]`."""
    module: Module | None = None
    node: ast.AST | None = None

    @property
    def name(self) -> str:
        """The dotted name of a type from outside the project."""
        return self.type.name if type(self.type) is External else ""

    @property
    def kind(self) -> str | None:
        return _KINDS.get(self.name)
