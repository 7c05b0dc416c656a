"""Abstract values. They compare by identity."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, Final, NamedTuple, Protocol

from kcheck.logic.bdd import TRUE, Cond
from kcheck.logic.tags import Tag
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Package


class Stage(IntEnum):
    """When a value is known. That of a computation is the greatest of its operands'."""

    STATIC = 0
    UNKNOWN = 1
    RUNTIME = 2


STATIC: Final = Stage.STATIC
UNKNOWN: Final = Stage.UNKNOWN
RUNTIME: Final = Stage.RUNTIME


class Turn(Tag):
    """What a step in the history of a runtime value did to it."""

    SOURCE = auto()
    """It comes from the device."""
    DECLARED = auto()
    """Only an annotation or a guess says that it is a runtime value."""
    PARAMETER = auto()
    """A boundary converted it, as a parameter that is not marked static."""
    IGNORED_ANNOTATION = auto()
    """Likewise, because the compiler does not see the mark."""
    STATIC_ARGUMENT = auto()
    """It was passed to a parameter that is marked static."""
    REGION = auto()
    CARRIED = auto()
    INDEX = auto()
    ASSIGNED = auto()
    """It was static until it was assigned to a name, or returned."""


class ControlFlow(Protocol):
    """A runtime `if` or loop, as far as the history of a value needs it."""

    node: ast.AST
    test: Value | None
    bounds: Sequence[Value]


class Origin(NamedTuple):
    """A step in the history of a runtime value."""

    module: Module
    node: ast.AST
    message: str
    kind: Turn = Turn.SOURCE
    previous: Origin | None = None
    region: ControlFlow | None = None
    parameter: str = ""
    """The name of the parameter, for a `STATIC_ARGUMENT`."""

    def steps(self) -> list[Origin]:
        """From the first to this one."""
        found = [self]
        while found[-1].previous:
            found.append(found[-1].previous)
        return found[::-1]


@dataclass(frozen=True, slots=True)
class Type:
    """That of an object of the DSL's library. Its subclasses, in `types`, know more."""

    name: str | None = None
    """The dotted name of its class."""

    def role(self) -> object:
        """What values must have in common, besides their class, to be treated as one."""
        return None


UNTYPED: Final = Type()


class Value:
    type: Type = UNTYPED
    """Only a `Staged`, and a `Sym` that stands for a shape, have another."""
    stage: Stage = STATIC
    sources = 0
    """A bit for each input that the value depends on. Values that share none are independent."""
    lazy = False
    """Must go through `Interpreter.read` before use."""
    declared_input: Sym | None = None
    """The input that this value stands for, when only an annotation gave its type."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._shown()})"

    def _shown(self) -> str:
        return ""


class Const(Value):
    """A Python number, bool or string. Made by `Symbols.const`, so equal ones are identical."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def _shown(self) -> str:
        return repr(self.value)


class NoneOrigin(Tag):
    LITERAL = auto()
    DEFAULT = auto()
    """The default of a parameter."""
    BARE_RETURN = auto()
    END_OF_FUNCTION = auto()
    UNBOUND_NAME = auto()
    """The compiler takes a name that has no value for None."""


class NoneValue(Value):
    """None, with the place that it comes from and the condition there."""

    precedes_trace = False
    """It was made before the trace began, as by a constructor."""

    def __init__(
        self, module: Module, node: ast.AST, pc: Cond, reason: NoneOrigin = NoneOrigin.LITERAL
    ) -> None:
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
    sibling_sources = 0
    """The sources that an attribute shares with the other attributes of the objects above it."""
    nullable = True
    default: NoneValue | None = None
    """For a parameter of a constructor that is None unless it is passed."""
    cond: Cond | None = None
    """Its truth, once asked for."""
    definition: Cond | None = None
    """For one that stands for a condition, or a long chain of tests: when it is true."""
    limit: int | None = None
    """The greatest value that it takes, for the index of a loop."""
    operator: Hashable = None
    operands: Sequence[Value] = ()
    """For the result of a computation."""
    parts: Sequence[Value] = ()
    """For an f-string, the values that it formats."""
    options: Sequence[Value] = ()
    """For a union such as `int | None`, its two sides."""

    def __init__(self, stage: Stage, sources: int, text: str | ast.AST) -> None:
        self.stage = stage
        self.sources = sources
        self.text = text

    @property
    def spelling(self) -> str:
        return self.text if isinstance(self.text, str) else ast.unparse(self.text)

    @property
    def is_named(self) -> bool:
        return bool(self.text)

    def _shown(self) -> str:
        return f"{self.spelling}, {self.stage.name.lower()}"


class Storage:
    """What a value refers to, and its views and copies with it: memory, or a kernel's launch."""

    is_settled = False
    """Nothing that is done to it from now on matters, so a call that gets it need not be run."""


class Staged(Value):
    """An object of the DSL: a typed scalar, tensor, layout or pipeline."""

    storage: Storage | None = None
    limit: int | None = None
    """A value that an integer is known to reach."""
    constant: Const | None = None
    """What a static scalar holds."""
    identity: object = None
    """For an object that has state: what its copies share, and no other value has."""
    is_reclassed = False
    """Its `__class__` was set, so it may have other methods than its type's."""

    def __init__(
        self, type: Type, stage: Stage, origin: Origin | None, sources: int, created_at: int
    ) -> None:
        self.type = type
        self.stage = stage
        self.origin = origin
        self.sources = sources
        self.created_at = created_at
        """The interpreter's `epoch` when it was made."""

    def but(self, **changes: object) -> Staged:
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, **changes)
        return copy

    def _shown(self) -> str:
        return f"{self.type.name}, {self.stage.name.lower()}"


class Mutable(Value):
    """An object on the heap. A change made on a narrower path than `pc` is conditional."""

    pc: Cond = TRUE
    created_at = 0
    open = False
    """It may hold more than is listed."""
    shared = False
    """A module-level object, which any code may have changed."""
    version = 0
    """Counts the changes to it."""


class SeqKind(Tag):
    TUPLE = "tuple"
    LIST = "list"
    SET = "set"
    ITERATOR = "iterator"
    VIEW = "view"
    """The keys, values or items of a dictionary."""


TUPLE: Final = SeqKind.TUPLE
LIST: Final = SeqKind.LIST
SET: Final = SeqKind.SET
ITERATOR: Final = SeqKind.ITERATOR
VIEW: Final = SeqKind.VIEW


class Resize(NamedTuple):
    when: Cond
    net_growth: int
    """The number of items added so far, less those removed."""


class Seq(Mutable):
    """A tuple, list, set or iterator. When `open`, `items` are examples of what it holds."""

    resized: Resize | None = None
    """The last change of length."""
    size = 1
    """Counts itself and all that is nested in it."""
    consumed = False
    """An iterator that may have given up some of its items."""

    def __init__(self, kind: SeqKind, items: list[Value], pc: Cond, created_at: int) -> None:
        self.kind = kind
        self.items = items
        self.pc = pc
        self.created_at = created_at

    def _shown(self) -> str:
        return f"{self.kind} {self.items}" + ", ..." * self.open


class Map(Mutable):
    def __init__(self, items: dict[Value, Value], pc: Cond, created_at: int) -> None:
        self.items = items
        self.pc = pc
        self.created_at = created_at

    def _shown(self) -> str:
        return f"{self.items}" + ", ..." * self.open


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

    def _shown(self) -> str:
        return f"{self.callee!r}, {self.args}, {self.kwargs}"


class External(Value):
    """Something outside the project, by its dotted name. Made by `Interpreter.external`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.attributes: dict[str, Value] = {}

    def _shown(self) -> str:
        return self.name


class Namespace(Value):
    """A module or package of the project."""

    def __init__(self, package: Package) -> None:
        self.package = package
        self.attributes: dict[str, Value] = {}

    def _shown(self) -> str:
        return self.package.stem


class Range(Value):
    """`range(...)` or a DSL's kind of it, named by `maker`; or, for `slice`, a slice."""

    def __init__(self, maker: str, bounds: list[Value], node: ast.AST) -> None:
        self.maker = maker
        self.bounds = bounds
        self.node = node

    def _shown(self) -> str:
        return f"{self.maker}, {self.bounds}"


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

    def __init__(self, arms: Arms, stage: Stage, sources: int) -> None:
        self.arms = arms
        self.stage = stage
        self.sources = sources

    def _shown(self) -> str:
        return ", ".join(f"{arm!r} if #{cond}" for cond, arm in self.arms)


class Phi(Varying):
    """What a variable holds after a conditional assignment. It is resolved when read."""

    depth = 1

    def __init__(self, cond: Cond, then: Value, otherwise: Value) -> None:
        self.cond = cond
        self.then = then
        self.otherwise = otherwise
        if type(otherwise) is Phi:
            self.depth = otherwise.depth + 1

    def _shown(self) -> str:
        return f"{self.then!r} if #{self.cond} else {self.otherwise!r}"


def stage_of(value: Value) -> Stage:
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
    if isinstance(value, Seq) and value.kind is TUPLE:
        return next(filter(None, map(origin_of, value.items)), None)
    return None
