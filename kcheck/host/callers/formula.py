"""The condition of a fault, apart from the run that found it: plain data over named inputs."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import Function, statements
from kcheck.semantic.scopes import Scope

_Nested = TypeVar("_Nested")


def _hashed_once(cls: type[_Nested]) -> type[_Nested]:
    """A term is looked up at each of its levels, and its hash covers all those below."""
    compute = cls.__hash__

    def remembered(self: Any) -> int:
        found: int | None = self.__dict__.get("hash")
        if found is None:
            found = self.__dict__["hash"] = compute(self)
        return found

    cls.__hash__ = remembered  # type: ignore[method-assign]
    return cls


@dataclass(frozen=True)
class Place:
    """Of a `def` or a `class`."""

    path: str
    line: int
    column: int

    @classmethod
    def of(cls, module: Module, node: ast.stmt | ast.expr) -> Place:
        return cls(module.path, node.lineno, node.col_offset)

    def scope_in(self, module: Module) -> Scope | None:
        """The scope that the definition opens."""
        scope = Scope.of(module)
        while True:
            for node in statements(getattr(scope.node, "body", [])):
                if isinstance(node, Function | ast.ClassDef):
                    if node.lineno <= self.line <= (node.end_lineno or 0):
                        scope = scope.enter(node)
                        break
            else:
                return None
            if Place.of(module, node) == self:
                return scope


@dataclass(frozen=True)
class Parameter:
    function: Place
    name: str


@_hashed_once
@dataclass(frozen=True)
class Given:
    """What a constructor got for a parameter when it made an object."""

    owner: Term
    constructor: Place
    name: str


@_hashed_once
@dataclass(frozen=True)
class Attribute:
    owner: Term
    name: str


@dataclass(frozen=True)
class Constant:
    spelling: str
    """In JSON, which tells `1` from `True`."""


@dataclass(frozen=True)
class Named:
    """A dotted name from outside the project, or a definition in it, or a member of its enum."""

    definition: Place | None
    name: str


@_hashed_once
@dataclass(frozen=True)
class Operation:
    name: str
    operands: tuple[Term, ...]


@_hashed_once
@dataclass(frozen=True)
class Selection:
    """One of several values, each under a condition of the formula."""

    conditions: tuple[int, ...]
    operands: tuple[Term, ...]


@dataclass(frozen=True)
class Opaque:
    """A value that no caller is known to decide."""

    number: int


Term = Parameter | Given | Attribute | Constant | Named | Operation | Selection | Opaque


@dataclass(frozen=True)
class Decision:
    """A node of a decision diagram. The conditions are 0 for false, 1 for true, and from 2 on
    the decisions of the formula."""

    subject: Term
    test: str
    """The name of a `Test`."""
    operand: Term | None
    if_false: int
    if_true: int


@dataclass(frozen=True)
class Typed:
    """An input that is known to be an instance of a class of the project."""

    term: Term
    cls: Place


@_hashed_once
@dataclass(frozen=True)
class Formula:
    """The fault shows where both `flags` and `context` hold."""

    decisions: tuple[Decision, ...]
    flags: int
    """What brings it about."""
    context: int
    """What it takes to get there, and to pass the checks on the way."""
    objects: tuple[Typed, ...]
    closure: Place | None
    """The function that the run began in, if it is nested. Where it is called bears on the
    variables of those around it."""

    def terms(self, of_flags: bool = False) -> Iterator[Term]:
        """The decisions of the flags are the first ones."""
        decisions = self.decisions[: max(self.flags - 1, 0)] if of_flags else self.decisions
        for subject in dict.fromkeys(decision.subject for decision in decisions):
            yield from parts_of(subject)

    def functions(self) -> list[Place]:
        """Those whose parameters it depends on. A nested one comes before those around it."""
        found = {term.function for term in self.terms() if type(term) is Parameter}
        found.update(filter(None, [self.closure] if found else []))
        return sorted(found, key=lambda place: (-place.column, place.path, place.line))

    def absent(self) -> Term | None:
        """The value whose being None is all that the flags come to."""
        if self.flags > 1:
            decision = self.decisions[self.flags - 2]
            if (decision.test, decision.if_false, decision.if_true) == ("IS_NONE", 0, 1):
                return decision.subject
        return None

    def dumps(self) -> str:
        return json.dumps(self, default=_encode, separators=(",", ":"))

    @staticmethod
    def loads(text: str) -> Formula:
        found: Formula = json.loads(text, object_hook=_decode)
        return found


def parts_of(term: Term) -> Iterator[Term]:
    """A term and all those within it."""
    yield term
    if isinstance(term, Given | Attribute):
        yield from parts_of(term.owner)
    elif isinstance(term, Operation | Selection):
        for operand in term.operands:
            yield from parts_of(operand)


_TYPES: dict[str, Any] = {
    kind.__name__: kind for kind in (*Term.__args__, Place, Decision, Typed, Formula)
}


def _encode(value: Any) -> dict[str, list[object]]:
    return {type(value).__name__: [getattr(value, field.name) for field in fields(value)]}


def _decode(value: dict[str, list[object]]) -> object:
    ((name, parts),) = value.items()
    return _TYPES[name](*(tuple(part) if isinstance(part, list) else part for part in parts))
