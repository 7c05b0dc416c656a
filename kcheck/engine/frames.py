"""The state of a call in progress."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from kcheck.logic.bdd import FALSE, Cond

if TYPE_CHECKING:
    from kcheck.engine.values import Arms, Class, Function, Value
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
    reach: Cond = FALSE
    """While `pc` is narrowed to one of the things that an operand can be: what it was before."""
    rewritten = False
    locals: Collection[str] = ()
    depth = 0
    epoch = 0
    """Objects born later were made during the call."""

    def __init__(self, scope: Scope, base: Cond, known_globals: dict[str, Value]) -> None:
        self.scope = scope
        self.module = scope.module
        self.globals = known_globals
        self.base = base
        """The path condition under which `env` exists."""
        self.since = base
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


class LoopExits:
    broke: Cond = FALSE
    continued: Cond = FALSE


class Region:
    """A body that is traced once and runs on the device any number of times, or not at all."""

    arm = 0
    """Which body of an `if` is being traced."""
    test: Value | None = None
    """The value of an `if` test, or the index of a loop."""
    bounds: Sequence[Value] = ()
    """The arguments of a loop's range."""
    holds: Cond | None = None
    """When the test is static: the condition under which the body being traced would run."""

    def __init__(self, kind: str, node: ast.AST, frame: Frame, pc: Cond, epoch: int) -> None:
        self.kind = kind
        """`if`, `for`, `while` or `with`."""
        self.node = node
        self.frame = frame
        self.pc = pc
        self.epoch = epoch
        """Values born at or after this were made inside."""
        self.outer = frame.env
        self.is_loop = kind in ("for", "while")


class Call:
    """Evaluated arguments. When `open`, there are more, of unknown number or name."""

    open = False

    def __init__(self, node: ast.AST, args: list[Value], kwargs: dict[str, Value]) -> None:
        self.node = node
        self.args = args
        self.kwargs = kwargs

    def get(self, position: int, keyword: str = "") -> Value | None:
        return self.args[position] if position < len(self.args) else self.kwargs.get(keyword)

    @property
    def values(self) -> list[Value]:
        return [*self.args, *self.kwargs.values()] if self.kwargs else self.args

    def with_first(self, args: list[Value], kwargs: dict[str, Value] | None = None) -> Call:
        merged = {**kwargs, **self.kwargs} if kwargs else self.kwargs
        call = Call(self.node, args + self.args, merged)
        call.open = self.open
        return call

    def node_of(self, value: Value, keyword: str = "") -> ast.AST:
        """The expression that gave an argument, or else the whole call."""
        if not isinstance(self.node, ast.Call):
            return self.node
        for given in self.node.keywords:
            if given.arg and (
                given.arg == keyword or (not keyword and self.kwargs.get(given.arg) is value)
            ):
                return given.value
        if ast.Starred not in map(type, self.node.args):
            for argument, node in zip(self.args[::-1], self.node.args[::-1], strict=False):
                if argument is value:
                    return node
        return self.node
