"""Abstract values. They compare by identity."""

from __future__ import annotations

import ast
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.semantic import syntax

if TYPE_CHECKING:
    from kcheck.engine.frames import Frame, Region, Scope
    from kcheck.engine.python.interpreter import Evaluator
    from kcheck.semantic.binder import Binding
    from kcheck.semantic.modules import Module
    from kcheck.semantic.project import Package

# Ordered, so that the stage of a computation is the greatest of its operands'.
STATIC, UNKNOWN, RUNTIME = range(3)
STAGE_NAMES = ("static", "unknown", "runtime")
BY_DEFAULT = "None by default"


class Origin(NamedTuple):
    """A step in the history of a runtime value."""

    module: Module
    node: ast.AST
    message: str
    kind: str = "source"
    """`source`, `declared` (only an annotation or a guess says so), or what a driver adds."""
    previous: Origin | None = None
    region: Region | None = None

    def steps(self) -> list[Origin]:
        """From the first to this one."""
        found = [self]
        while found[-1].previous:
            found.append(found[-1].previous)
        return found[::-1]


class Value:
    stage = STATIC
    sources = 0
    """A bit for each input that the value depends on. Values that share none are independent."""
    lazy = False
    """Must go through `Evaluator.read` before use."""
    tag: Sym | None = None
    """The input that this value stands for, when only an annotation gave its type."""


class Const(Value):
    """A Python number, bool or string. Made by `Symbols.const`, so equal ones are identical."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Nothing(Value):
    """None, with the place that it comes from and the condition there."""

    kept = False
    """It was made before the trace began, as by a constructor."""

    def __init__(self, module: Module, node: ast.AST, pc: Cond, reason: str = "") -> None:
        self.module = module
        self.node = node
        self.pc = pc
        self.reason = reason


class Sym(Value):
    """A value known by identity only: an input, or the result of a computation on inputs."""

    kind: str | None = None
    """The name of its Python type, or `dtype`."""
    free = False
    """An input that a caller may set at will."""
    kin = 0
    """The sources that an attribute shares with the other attributes of the objects above it."""
    nullable = True
    cond: Cond | None = None
    """Its truth, once asked for."""
    limit: int | None = None
    """The greatest value that it takes, for the index of a loop."""

    def __init__(self, stage: int, sources: int, text: str | ast.AST) -> None:
        self.stage = stage
        self.sources = sources
        self.text = text


class Staged(Value):
    """An object of the DSL: a typed scalar, tensor, layout or pipeline. `type` may be unknown."""

    element: Value | None = None
    shape: Value | None = None
    storage: Any = None
    """The buffer that it is a view of; see `buffers`."""
    limit: int | None = None
    """A value that an integer is known to reach."""
    constant: Const | None = None
    """What a static scalar holds."""
    detail: Any = None
    """Whatever else the driver knows."""

    def __init__(
        self, type: str | None, stage: int, origin: Origin | None, sources: int, born: int
    ) -> None:
        self.type = type
        self.stage = stage
        self.origin = origin
        self.sources = sources
        self.born = born
        """The evaluator's `epoch` when it was made."""

    def but(self, **changes: object) -> Staged:
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, **changes)
        return copy


class Mutable(Value):
    """An object on the heap. A change made on a narrower path than `pc` is conditional."""

    pc: Cond = TRUE
    born = 0
    open = False
    """It may hold more than is listed."""
    shared = False
    """A module-level object, which any code may have changed."""


class Seq(Mutable):
    """A tuple, list, set or iterator. When `open`, `items` are examples of what it holds."""

    resized: tuple[Frame, ast.AST, Cond, int] | None = None
    """The last change of length: where, when, and the net number of items added so far."""

    def __init__(self, kind: str, items: list[Value], pc: Cond, born: int) -> None:
        self.kind = kind
        self.items = items
        self.pc = pc
        self.born = born


class Map(Mutable):
    def __init__(self, items: dict[Value, Value], pc: Cond, born: int) -> None:
        self.items = items
        self.pc = pc
        self.born = born


class Instance(Mutable):
    """An object of a class of the project."""

    version = 0
    """Counts the changes to its fields."""
    pending = False
    """Its constructor has not been run yet."""
    seed: Sym | None = None
    """For an object that the analysis did not see made: the input whose attributes it has."""

    def __init__(self, cls: Class, pc: Cond, born: int) -> None:
        self.cls = cls
        self.fields: dict[str, Value] = {}
        self.pc = pc
        self.born = born


class Member(Value):
    """A member of an enum of the project."""

    def __init__(self, cls: Class, name: str, value: Value) -> None:
        self.cls = cls
        self.name = name
        self.value = value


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


class Function(Value):
    role: str | None = None
    """What a DSL's decorator made of it, such as `jit` or `kernel`."""
    rewritten = False
    """The DSL rewrites its control flow."""
    binding = "method"
    """`method`, `staticmethod`, `classmethod` or `property`."""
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
        return getattr(self.node, "name", "<lambda>")


class Partial(Value):
    """A bound method, or the result of `functools.partial`."""

    def __init__(
        self, callee: Value, args: list[Value], kwargs: dict[str, Value], is_method: bool = False
    ) -> None:
        self.callee = callee
        self.args = args
        self.kwargs = kwargs
        self.is_method = is_method
        self.open = False


class Super(Value):
    def __init__(self, owner: Class, receiver: Value) -> None:
        self.owner = owner
        self.receiver = receiver


class External(Value):
    """Something outside the project, by its dotted name. Made by `Evaluator.external`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.attributes: dict[str, Value] = {}


class Namespace(Value):
    """A module or package of the project."""

    def __init__(self, package: Package) -> None:
        self.package = package
        self.attributes: dict[str, Value] = {}


class Range(Value):
    """`range(...)` or a DSL's kind of it, named by `maker`; or, for `slice`, a slice."""

    def __init__(self, maker: str, bounds: list[Value], node: ast.AST) -> None:
        self.maker = maker
        self.bounds = bounds
        self.node = node


Arms = list[tuple[Cond, Value]]


class Varying(Value):
    """A value that depends on the path. It remembers what it was on the last one asked for."""

    lazy = True
    read_at: Cond = -1
    read_as: Value
    split_at: Cond = -1
    split_as: Arms


class Choice(Varying):
    """One of several values, each under its condition. The conditions are disjoint."""

    def __init__(self, arms: Arms, stage: int, sources: int) -> None:
        self.arms = arms
        self.stage = stage
        self.sources = sources


class Phi(Varying):
    """What a variable holds after a conditional assignment. It is resolved when read."""

    depth = 1

    def __init__(self, cond: Cond, then: Value, otherwise: Value) -> None:
        self.cond = cond
        self.then = then
        self.otherwise = otherwise
        if type(otherwise) is Phi:
            self.depth = otherwise.depth + 1


class Trap(Value):
    """What a variable holds when reading it is a fault."""

    lazy = True
    stage = UNKNOWN

    def spring(self, ev: Evaluator, node: ast.AST, when: Cond) -> Value | None:
        """Record the fault. Returns the value to go on with, or None if the path ends here."""
        raise NotImplementedError


def stage_of(value: Value) -> int:
    """The stage of a value, looking into tuples and lists."""
    if type(value) is Seq:
        stage = max(map(stage_of, value.items), default=STATIC)
        return max(stage, UNKNOWN) if value.open and not value.shared else stage
    return value.stage


def origin_of(value: Value) -> Origin | None:
    """The history of the first runtime value within `value`."""
    if isinstance(value, Staged):
        return value.origin if value.stage == RUNTIME else None
    if isinstance(value, Choice):
        return next(filter(None, (origin_of(arm) for _, arm in value.arms)), None)
    if isinstance(value, Seq) and value.kind == "tuple":
        return next(filter(None, map(origin_of, value.items)), None)
    return None
