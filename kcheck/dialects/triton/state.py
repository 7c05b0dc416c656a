"""What the dialect keeps while a module is analysed, and how it makes values and facts."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from kcheck.dialects.release import Release
from kcheck.dialects.triton.facts import Refusal, Refused, Unity
from kcheck.dialects.triton.types import Argument, BlockType, Shape
from kcheck.dialects.triton.values import HostObject, Tensor
from kcheck.engine.closures import Frame, Function
from kcheck.engine.facts import Site
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.values import RUNTIME, UNKNOWN, Origin, Staged, Sym, Value
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.semantic.modules import Module


class Return(NamedTuple):
    when: Cond
    value: Value
    node: ast.Return


@dataclass
class Activation:
    """One call of a jit function."""

    frame: Frame | None = None
    """None until its body begins."""
    returns: list[Return] = field(default_factory=list)
    returned: Cond = FALSE
    """The specialisations that have passed a static `return`, and are traced on regardless."""
    declared: set[str] = field(default_factory=set)
    """The names that were bound as `constexpr`, which no region lets out."""
    announced: set[str] = field(default_factory=set)
    """Those with a bare `constexpr` annotation, which their next assignment uses up."""


class Access(NamedTuple):
    """A load, a store or an atomic operation, by its name in the language."""

    op: str
    pointer: Value
    mask: Value | None
    value: Value | None
    """What is stored, or else what is loaded."""
    node: ast.AST
    site: Site


class Tuned(NamedTuple):
    """A number that depends on the config alone."""

    values: tuple[int, ...]
    """One for each config."""
    keys: frozenset[Sym]
    """The values of the configs that it is computed from."""


@dataclass
class Trace:
    """One compile of a kernel, or a run of a jit function that nothing was seen to call."""

    pc: Cond
    module: Module
    """Where it is launched."""
    is_kernel: bool = True
    calls: list[Activation] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    extrema: list[Access] = field(default_factory=list)
    """The reductions to a maximum or minimum: the block as `pointer`, and the axis as `value`."""
    tuned: dict[Value, Tuned] = field(default_factory=dict)
    evidence: dict[Argument, Unity] = field(default_factory=dict)
    """The integer arguments that can be 1."""
    ones: dict[Value, tuple[Argument, ...]] = field(default_factory=dict)
    """The constants that are static only because these arguments are 1."""
    sound_shapes: set[Shape] = field(default_factory=set)
    strides_grid: bool = False
    """It asks for the size of the grid, as a kernel does that loops over its tiles."""
    in_later_pass: bool = False
    """A pass of a static loop is being traced that may not exist."""
    perhaps_bound: Value = field(default_factory=lambda: Sym(UNKNOWN, UNTRACKED_INPUT, "?"))
    """What a name holds if passes of a static loop that were not traced may have bound it."""


class Decorator(NamedTuple):
    module: Module
    node: ast.AST
    made: HostObject | None
    """None for one that is not Triton's."""


class HostTensor(NamedTuple):
    """One that the host was seen to make."""

    sizes: list[Value] | None
    dtype: str | None
    like: Value | None = None
    """The tensor whose shape it has."""
    view_of: Value | None = None


class Measure(NamedTuple):
    """The `size`, `stride` or `numel` of one of the host's tensors."""

    name: str
    tensor: Value
    axis: int | None


@dataclass
class TritonState:
    release: Release
    is_assumed: bool
    """Nothing named the release."""
    trace: Trace
    decorators: dict[Function, list[Decorator]] = field(default_factory=dict)
    """Those of each kernel that has been asked about, outermost first."""
    arms: dict[ast.stmt, tuple[list[ast.stmt], bool]] = field(default_factory=dict)
    """The arms of each `if` by their first statement, and whether any trace took them."""
    scanned: set[ast.AST] = field(default_factory=set)
    types: dict[tuple[object, ...], BlockType] = field(default_factory=dict)
    pointees: dict[Value, str] = field(default_factory=dict)
    """What the data type of a pointer points to, where that is known."""
    tensors: dict[Value, HostTensor] = field(default_factory=dict)
    shapes: dict[Value, Value] = field(default_factory=dict)
    """The tensor of each `.shape` that is not known."""
    measures: dict[Value, Measure] = field(default_factory=dict)
    powers_of_two: set[Value] = field(default_factory=set)
    one_by_default: set[Value] = field(default_factory=set)
    tables: dict[Value, tuple[Function, bool]] = field(default_factory=dict)
    """The dictionaries of a kernel's arguments, and whether each goes to a grid function."""


TritonInterpreter: TypeAlias = Interpreter[TritonState]


def block_type(
    ev: TritonInterpreter,
    name: str | None,
    shape: Shape | None,
    pointee: str | None = None,
    argument: Argument | None = None,
) -> BlockType:
    key = name, shape, pointee, argument
    found = ev.dsl.types.get(key)
    if found is None:
        found = ev.dsl.types[key] = BlockType(name, shape, pointee, argument)
    return found


def reshaped(ev: TritonInterpreter, held: BlockType, shape: Shape | None) -> BlockType:
    return block_type(ev, held.name, shape, held.pointee, held.argument)


def computed(
    ev: TritonInterpreter,
    held: BlockType,
    op: str,
    operands: tuple[Value, ...],
    node: ast.AST,
    origin: Origin | None = None,
) -> Tensor:
    """The result of an operation. It has the history of its first runtime operand."""
    if origin is None:
        for operand in operands:
            if isinstance(operand, Staged) and (origin := operand.origin):
                break
        else:
            origin = Origin(ev.frame.module, node, "this is computed on the device")
    made = Tensor(held, RUNTIME, origin, 0, ev.epoch)
    made.op, made.operands, made.place = op, operands, (ev.frame.module, node)
    return made


def access(
    ev: TritonInterpreter,
    op: str,
    pointer: Value,
    mask: Value | None,
    value: Value | None,
    node: ast.AST,
) -> Access:
    """Its site has the path of the statement, whichever operands the specialisation gives it."""
    reached = ev.frame.unsplit_pc or ev.pc
    site = Site(ev.frame, reached, reached, reached, tuple(ev.regions))
    return Access(op, pointer, mask, value, node, site)


def refuse(
    ev: TritonInterpreter, node: ast.AST, refusal: Refusal, *details: object, when: Cond = TRUE
) -> Value:
    """Record what the compiler refuses. Returns a value to go on with."""
    ev.record_since_entry(Refused(node, refusal, details), when)
    return ev.symbols.unknown(node)
