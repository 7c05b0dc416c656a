"""TileLang's objects. A runtime scalar is an expression tree, which runs wherever it is emitted."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from enum import auto
from typing import Final, Protocol

from kcheck.device.integers.formulas import CAST, LOAD, Counter, Scalars, Variable
from kcheck.device.recorder import Recorder
from kcheck.dialects.tilelang import dtypes
from kcheck.engine import layouts
from kcheck.engine.arguments import Call
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.regions import Region
from kcheck.engine.types import Space, Tensor
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    UNTYPED,
    Choice,
    Const,
    Origin,
    Range,
    Seq,
    Staged,
    Sym,
    Value,
    origin_of,
)
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import TRUE, Cond
from kcheck.logic.tags import Tag


class MemoryKind(Tag):
    """What TileLang calls a buffer's scope."""

    GLOBAL = "global"
    SHARED = "shared"
    FRAGMENT = "fragment"
    """Registers, with the elements spread over a block's threads."""
    LOCAL = "local"
    """Registers, with a whole copy for each thread."""
    VAR = "var"
    TMEM = "tmem"
    REDUCER = "reducer"
    OTHER = "other"
    """A barrier, a scope of another back end, or one that is not known."""

    @property
    def on_device(self) -> Space | None:
        spaces = {GLOBAL: Space.GLOBAL, SHARED: Space.SHARED, TMEM: Space.TENSOR, OTHER: None}
        return spaces.get(self, Space.REGISTER)


GLOBAL: Final = MemoryKind.GLOBAL
SHARED: Final = MemoryKind.SHARED
FRAGMENT: Final = MemoryKind.FRAGMENT
LOCAL: Final = MemoryKind.LOCAL
VAR: Final = MemoryKind.VAR
TMEM: Final = MemoryKind.TMEM
REDUCER: Final = MemoryKind.REDUCER
OTHER: Final = MemoryKind.OTHER

_COUNTERS = {
    "index": Counter.PASS,
    "thread": Counter.THREAD,
    "block": Counter.BLOCK,
    "symbol": Counter.SIZE,
}

OPAQUE = object()
"""Among an expression's inputs: something that may depend on anything."""


class Enclosure(Region):
    """A block of the program, as far as the expressions that are made in it need to know."""

    construct = ""
    """What the library calls it, such as `Kernel`, `Parallel` or `ws`."""
    indices: Sequence[Expr] = ()
    named_together: tuple[Value, ast.expr] | None = None
    """The tuple of its indices and the target, if there are several and one name holds them."""

    @property
    def is_parallel(self) -> bool:
        return self.construct == "Parallel"


class Emitter(Protocol):
    """The part of the dialect's state that a new expression needs."""

    @property
    def block(self) -> Enclosure: ...

    @property
    def recorder(self) -> Recorder: ...


class Usage(Tag):
    """The most that a kernel does to a parameter."""

    WRITTEN = auto()
    ADDED_TO = auto()
    """Only by atomics, which build on what is there."""
    READ = auto()
    UNUSED = auto()


class Memory:
    """An allocation or a parameter, which all its views share."""

    dtype: Value | None = None
    usage: Usage | None = None
    """Known once the kernel has been traced, unless it escaped."""
    escaped = False
    """Code that is not followed has seen it, or it has a layout of the author's choosing."""
    per_thread = False
    """Something stored in it depends on the thread index."""
    reduction = ""
    """For a reducer of the old form, its operator."""

    def __init__(self, space: MemoryKind, origin: Origin) -> None:
        self.space = space
        self.origin = origin
        self.name = ""
        self.mentions: set[ast.AST] = set()
        """Where its contents are read, or handed to other code."""

    def __str__(self) -> str:
        return f"`{self.name}`" if self.name else "the buffer"


class Buffer(Staged):
    is_view = False

    def __init__(
        self,
        memory: Memory,
        shape: Value | None,
        dtype: Value | None,
        created_at: int,
        origin: Origin,
    ) -> None:
        """`origin` is the allocation or the view."""
        super().__init__(UNTYPED, RUNTIME, memory.origin, UNTRACKED_INPUT, created_at)
        self.memory = memory
        self.shape = shape
        """A tuple of extents, or a choice of such tuples."""
        self.dtype = dtype
        self.shaped_at = origin
        self.identity = object()
        extents = [e if (count := number(e)) is None else count for e in self.extents]
        layout = layouts.flat(extents) if extents else layouts.ANY_LAYOUT
        self.type = Tensor(
            layout=layout, shaped_at=origin, element=dtype, space=memory.space.on_device
        )

    @property
    def extents(self) -> list[Value]:
        """Empty if not known."""
        return self.shape.items if type(self.shape) is Seq and not self.shape.open else []

    @property
    def size(self) -> int | None:
        total = 1
        for extent in self.extents:
            if (count := number(extent)) is None:
                return None
            total *= count
        return total if self.extents else None


class Expr(Staged):
    """`op` is an operator as `ast` names it, a function's name, or one of:

    `load`, `bind`, `select`, `cast`, and the variables `index`, `thread`, `block` and `symbol`.
    """

    extent: Value | None = None
    """For a variable that counts from zero, how many values it takes."""
    name = ""
    """Of a bind or a dynamic size."""

    def __init__(
        self,
        ev: Interpreter[Emitter],
        op: str,
        operands: Sequence[Value],
        node: ast.AST,
        said: str = "",
    ) -> None:
        origin = None if said else next(filter(None, map(origin_of, operands)), None)
        origin = origin or Origin(ev.frame.module, node, said or "computed on the device")
        super().__init__(UNTYPED, RUNTIME, origin, UNTRACKED_INPUT, ev.epoch)
        self.op = op
        self.operands = operands
        self.node = node
        self.frame = ev.frame
        self.block = ev.dsl.block
        self.identity = object()
        self.inputs: frozenset[object] = frozenset()
        """The variables and each `Memory` that it depends on, also through binds."""
        self.effects: frozenset[Expr] = frozenset()
        """The calls in it, also through binds, that give another result when repeated."""
        self.size = 1
        """Its nodes, once shared parts are written out."""
        for operand in operands:
            if isinstance(operand, Expr) and not operand.is_variable:
                self.size += operand.size
            if type(operand) is not Const:
                self.inputs |= inputs_of(operand)
                self.effects |= effects_of(operand)
        if operands:
            ev.dsl.recorder.define(self, CAST if op == "bind" else op, operands, node)

    @property
    def is_variable(self) -> bool:
        return self.op in ("bind", "index", "thread", "block", "symbol")


class Load(Expr):
    """`buffer[operands]`: an element, the start of a tile, or with a slice a region."""

    def __init__(
        self, ev: Interpreter[Emitter], buffer: Buffer, indices: Sequence[Value], node: ast.AST
    ) -> None:
        super().__init__(ev, "load", indices, node, "loaded from memory at run time")
        ev.dsl.recorder.define(self, LOAD, [buffer, *indices], node)
        self.buffer = buffer
        self.memory = buffer.memory
        self.storage = buffer.storage
        self.inputs |= {buffer.memory}
        self.type = dtypes.family(buffer.dtype)
        self.is_region = any(type(index) is Range for index in indices)


class Bound(Expr):
    """The variable that `name = value` makes. Its one operand is the value."""

    reads = 0
    """How often a name that holds it was read."""


class Operation(Expr):
    """A call that does something to buffers, once it is emitted."""

    is_tile = False
    synchronises = False
    returns = False
    """It is an atomic that gives the previous value."""
    is_broken = False
    """The target release generates no code for that value."""
    reads: Sequence[Value] = ()
    writes: Sequence[Value] = ()
    escapes: Sequence[Value] = ()
    accumulator: Value | None = None
    cleared: Value | None = None
    """The flag that keeps the accumulator from being read."""
    call: Call | None = None
    """With each positional argument also under its parameter's name."""

    @property
    def arguments(self) -> dict[str, Value]:
        return self.call.kwargs if self.call else {}

    def node_of(self, parameter: str) -> ast.AST:
        """The expression that gave an argument, or else the whole call."""
        value = self.arguments.get(parameter)
        return self.call.node_of(value, parameter) if self.call and value else self.node


class Ref(Value):
    """A macro's parameter that stands for an element. None if its caller is not known."""

    stage = RUNTIME

    def __init__(self, target: Load | None) -> None:
        self.target = target


class Construct(Value):
    """What a `for` or `with` takes, such as `T.Parallel(..)` or `T.Kernel(..)`."""

    def __init__(self, name: str, operands: list[Value], options: dict[str, Value]) -> None:
        self.name = name
        self.operands = operands
        self.options = options


def variable(
    ev: Interpreter[Emitter], op: str, node: ast.AST, said: str, extent: Value | None = None
) -> Expr:
    made = Expr(ev, op, (), node, said)
    made.inputs, made.extent = frozenset((made,)), extent
    if op != "symbol":
        made.type = dtypes.INTEGER
    ev.dsl.recorder.scalars.variables[made] = Variable(_COUNTERS[op], 0, extent)
    return made


def number(value: Value | None) -> int | None:
    return value.value if type(value) is Const and isinstance(value.value, int) else None


def string(value: Value | None) -> str | None:
    return value.value if type(value) is Const and isinstance(value.value, str) else None


def is_unknown(value: Value) -> bool:
    """Whether it may be a Python value or a runtime one."""
    return type(value) is Sym and value.stage != STATIC and bool(value.sources & UNTRACKED_INPUT)


def parts(value: Value) -> Iterator[tuple[Cond, Value]]:
    """The values within a choice, tuple or slice, or else the value itself."""
    if type(value) is Choice:
        for cond, arm in value.arms:
            yield from ((cond, part) for _, part in parts(arm))
    elif type(value) is Seq or type(value) is Range:
        for item in value.items if isinstance(value, Seq) else value.bounds:
            yield from parts(item)
    else:
        yield TRUE, value


def inputs_of(value: Value) -> frozenset[object]:
    if isinstance(value, Expr):
        return value.inputs
    found: frozenset[object] = frozenset()
    for _, part in parts(value):
        if isinstance(part, Expr):
            found |= part.inputs
        elif isinstance(part, Buffer):
            found |= {part.memory}
        elif isinstance(part, Staged) or part.lazy or is_unknown(part):
            found |= {OPAQUE}
    return found


def effects_of(value: Value) -> frozenset[Expr]:
    if isinstance(value, Expr):
        return value.effects
    return frozenset().union(*(p.effects for _, p in parts(value) if isinstance(p, Expr)))


def unbound(value: Value) -> Value:
    """The value behind any binds."""
    while isinstance(value, Bound):
        value = value.operands[0]
    return value


def memory_of(value: Value | None) -> Memory | None:
    """What a buffer, an element or a region belongs to."""
    found = unbound(value) if value else None
    return found.memory if isinstance(found, (Buffer, Load)) else None


def is_region(value: Value) -> bool:
    return isinstance(value, Load) and value.is_region


def differs_by_thread(value: Value) -> bool:
    return any(
        (isinstance(source, Expr) and source.op == "thread")
        or (isinstance(source, Memory) and source.per_thread)
        for source in inputs_of(value)
    )


def picks_a_thread(scalars: Scalars, test: Value) -> bool:
    """Whether a test demands one value of the thread index."""
    return any(
        isinstance(part, Expr)
        and part.op == "Eq"
        and any(isinstance(operand, Expr) and operand.op == "thread" for operand in part.operands)
        for part in scalars.conjuncts(test)
    )
