"""The functions, classes and objects that the program defines, and the frames that they close over.

They refer to one another in a circle: a frame runs a function, which was defined in a frame.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from enum import auto
from functools import cached_property
from typing import NamedTuple

from kcheck.engine.values import Arms, Const, Mutable, Sym, Value
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.logic.tags import Tag
from kcheck.semantic import syntax
from kcheck.semantic.binder import Binding
from kcheck.semantic.modules import Module


class Scope:
    """Where a function or class was defined: what its free names refer to."""

    def __init__(
        self,
        module: Module,
        frame: Frame | None = None,
        cls: Class | None = None,
    ) -> None:
        self.module = module
        self.frame = frame
        self.env = frame.env if frame else {}
        """The variables of the enclosing function, or of the region that held the definition."""
        self.cls = cls
        """The class whose body is being evaluated."""


class Frame:
    function: Function | None = None
    caller: Frame | None = None
    call: ast.AST | None = None
    """The call in `caller`."""
    unsplit_pc: Cond = FALSE
    """While `pc` is narrowed to one of the things that an operand can be: what it was before."""
    rewritten = False
    locals: Collection[str] = ()
    depth = 0
    epoch = 0
    """Objects created later were made during the call."""

    def __init__(self, scope: Scope, base: Cond, known_globals: dict[str, Value]) -> None:
        self.scope = scope
        self.module = scope.module
        self.globals = known_globals
        self.base = base
        """The path condition under which `env` exists."""
        self.entry_pc = base
        """The path condition on entry."""
        self.env: dict[str, Value] = {}
        self.sites: dict[str, ast.AST] = {}
        """The latest assignment of each name."""
        self.returns: Arms = []
        self.loops: list[LoopExits] = []
        self.closures: list[Function] = []
        self.nonlocals: tuple[str, ...] = ()

    @property
    def qualified_name(self) -> str | None:
        if not self.function:
            return None
        owner, outer = self.function.owner, self.scope.frame
        prefix = owner.node.name if owner else outer.qualified_name if outer else None
        return f"{prefix}.{self.function.name}" if prefix else self.function.name

    def outwards(self) -> Iterator[Frame]:
        """Itself and its callers."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.caller


class LoopExits:
    broke: Cond = FALSE
    continued: Cond = FALSE


class MethodKind(Tag):
    INSTANCE = auto()
    STATIC = auto()
    CLASS = auto()
    PROPERTY = auto()


class Function(Value):
    role: Tag | None = None
    """What a DSL's decorator made of it: a member of that dialect's `Role`."""
    rewritten = False
    """The DSL rewrites its control flow."""
    binding = MethodKind.INSTANCE
    opaque = False
    """A decorator that is not understood wraps it."""
    escaped: Cond = FALSE
    """When code that is not followed may call it."""
    supplied: tuple[str, ...] = ()
    """Keywords that a decorator passes if the caller does not."""
    owner: Class | None = None
    pc: Cond = TRUE
    """The path condition at its definition."""

    def __init__(self, node: ast.FunctionDef | ast.Lambda, scope: Scope) -> None:
        self.node = node
        self.scope = scope
        self.module = scope.module
        self.defaults: dict[str, Value] = {}

    @cached_property
    def outline(self) -> syntax.Outline:
        return syntax.outline(self.module, self.node)

    @property
    def name(self) -> str:
        return self.node.name if isinstance(self.node, ast.FunctionDef) else "<lambda>"

    @property
    def position(self) -> tuple[str, int, int]:
        return self.module.path, self.node.lineno, self.node.col_offset

    @property
    def decorators(self) -> list[ast.expr]:
        return self.node.decorator_list if isinstance(self.node, ast.FunctionDef) else []

    def _shown(self) -> str:
        return self.name


class Class(Value):
    dataclass = False
    frozen = False
    opaque = False
    """A decorator or metaclass that is not understood may have changed it."""
    pc: Cond = TRUE
    """The path condition at its definition."""
    replaced: frozenset[str] = frozenset()
    """The attributes that a base's `__init_subclass__` may set on it."""

    def __init__(self, node: ast.ClassDef, scope: Scope, bindings: dict[str, list[Binding]]):
        self.node = node
        self.scope = scope
        self.bindings = bindings
        self.attributes: dict[str, Value] = {}
        self.mro: list[Class] = [self]
        self.foreign: list[str] = []
        """Bases from outside the project, by dotted name; `?` is one that is not resolved."""
        self.decorators: list[str] = []
        self.members: dict[str, Member] | None = None
        """Of an enum, once they have been asked for."""
        self.static_fields: set[str] | None = None
        """The fields that are annotated as known at compile time, once that has been asked."""

    @cached_property
    def fields(self) -> dict[str, Field]:
        """The annotated attributes of the class and its bases, in the order of a dataclass's."""
        return {
            node.target.id: Field(owner, node)
            for owner in reversed(self.mro)
            for node in owner.node.body
            if type(node) is ast.AnnAssign and type(node.target) is ast.Name
            if syntax.last_name(_unsubscripted(node.annotation)) != "ClassVar"
        }

    @cached_property
    def set_after_construction(self) -> set[str]:
        constructors = {b.statement for cls in self.mro for b in cls.bindings.get("__init__", ())}
        return self.set_by_methods(other_than=constructors)

    def set_by_methods(self, other_than: Collection[ast.AST] = ()) -> set[str]:
        """The attributes that methods assign on their receiver."""
        return {
            name
            for owner in self.mro
            for node in owner.node.body
            if type(node) is ast.FunctionDef and node not in other_than
            for name in syntax.stored_attributes(owner.scope.module, node)
        }

    def _shown(self) -> str:
        return self.node.name


class Field(NamedTuple):
    owner: Class
    node: ast.AnnAssign


def _unsubscripted(node: ast.expr) -> ast.expr:
    return node.value if type(node) is ast.Subscript else node


class Instance(Mutable):
    """An object of a class of the project."""

    pending = False
    """Its constructor has not been run yet."""
    stands_for: Sym | None = None
    """For an object that the analysis did not see made: the input whose attributes it has."""

    def __init__(self, cls: Class, pc: Cond, created_at: int) -> None:
        self.cls = cls
        self.fields: dict[str, Value] = {}
        self.pc = pc
        self.created_at = created_at

    def _shown(self) -> str:
        return f"{self.cls.node.name}, fields {list(self.fields)}"


class Member(Value):
    """A member of an enum of the project."""

    plain: Const | None = None
    """The number or string that it can be used as."""
    equals_only_itself = False

    def __init__(self, cls: Class, name: str, value: Value) -> None:
        self.cls = cls
        self.name = name
        self.value = value

    def _shown(self) -> str:
        return f"{self.cls.node.name}.{self.name}"


class Super(Value):
    def __init__(self, owner: Class, receiver: Value) -> None:
        self.owner = owner
        self.receiver = receiver
