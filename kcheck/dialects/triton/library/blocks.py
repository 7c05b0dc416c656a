"""Functions that make blocks, change their shape, reduce or multiply them."""

import ast
import math

from kcheck.dialects.triton import operators, shapes
from kcheck.dialects.triton.facts import Refusal
from kcheck.dialects.triton.library.models import integer, models, operand, shape_argument
from kcheck.dialects.triton.state import (
    TritonInterpreter,
    access,
    block_type,
    computed,
    refuse,
    reshaped,
)
from kcheck.dialects.triton.types import DTYPES, FLOATS, BlockType, Extent, Shape
from kcheck.dialects.triton.values import dtype_name, type_of
from kcheck.engine.arguments import Call
from kcheck.engine.python.operators import binary
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    TUPLE,
    Const,
    NoneValue,
    Origin,
    Range,
    Seq,
    Value,
)

_DOT_DTYPES = FLOATS | {"int8"}


@models("program_id", "num_programs")
def _program(ev: TritonInterpreter, name: str, call: Call) -> Value:
    axis = operand(ev, name, call, 0, "axis")
    number = integer(ev, name, axis, call)
    shapes.require(ev, call.node, [number], lambda n: not 0 <= n <= 2, Refusal.AXIS, 3)
    ev.dsl.trace.strides_grid |= name == "num_programs"
    return computed(ev, block_type(ev, "int32", ()), name, (axis,), call.node)


@models("arange")
def _arange(ev: TritonInterpreter, name: str, call: Call) -> Value:
    start, end = operand(ev, name, call, 0, "start"), operand(ev, name, call, 1, "end")
    first, extent = integer(ev, name, start, call), integer(ev, name, end, call)
    if first != 0:
        shapes.require(ev, call.node, [first], lambda n: n < 0, Refusal.RANGE)
        is_known = first is not None and extent is not None
        extent = shapes.extent_of(binary(ev, "Sub", end, start, call.node)) if is_known else None
    held = block_type(ev, "int32", shapes.checked(ev, (extent,), call.node))
    origin = Origin(ev.frame.module, call.node, "this is a block")
    return computed(ev, held, name, (start, end), call.node, origin)


@models("zeros", "full")
def _fill(ev: TritonInterpreter, name: str, call: Call) -> Value:
    shape = shape_argument(ev, name, call.get(0, "shape"), call)
    value = operand(ev, name, call, 1, "value") if name == "full" else ev.symbols.const(0)
    if many := shapes.has_many(ev, given := type_of(value).shape):
        refuse(ev, call.node, Refusal.SCALAR_NEEDED, "the value of `tl.full`", given, when=many)
    held = block_type(ev, dtype_name(call.get(1 + (name == "full"), "dtype")), shape)
    return computed(ev, held, "full", (value,), call.node)


@models("zeros_like")
def _zeros_like(ev: TritonInterpreter, name: str, call: Call) -> Value:
    like = operand(ev, name, call, 0, "input")
    operators.require_tensor(ev, like, call.node, "shape")
    held = type_of(like)
    return computed(ev, block_type(ev, held.name, held.shape), "full", (), call.node)


def subscript(ev: TritonInterpreter, block: Value, index: Value, node: ast.AST) -> Value:
    """`x[:, None]`. None adds an axis, and `:` passes one."""
    held = type_of(block)
    shape, passed = held.shape, 0
    for axis, item in enumerate(index.items if type(index) is Seq else [index]):
        if type(item) is NoneValue:
            shape = None if shape is None else (*shape[:axis], 1, *shape[axis:])
        elif type(item) is Range and all(type(bound) is NoneValue for bound in item.bounds):
            passed += 1
        elif isinstance(item, Const | Range) or item.stage is RUNTIME:
            return refuse(ev, node, Refusal.BLOCK_INDEX)
        else:
            shape = None
    if held.shape is not None and passed > len(held.shape):
        if ev.dsl.release.has("counts-items"):
            return refuse(ev, node, Refusal.RANK, "this subscript", held.shape)
        shape = shape if held.shape == () and passed == 1 else None
    return computed(ev, reshaped(ev, held, shape), "view", (block,), node)


def _axis(
    ev: TritonInterpreter, name: str, value: Value, rank: int | None, call: Call
) -> int | None:
    axis = integer(ev, name, value, call)
    if rank is None or type(axis) is not int:
        return None
    if -rank <= axis < rank:
        return axis % rank
    refuse(ev, call.node, Refusal.AXIS, rank, axis)
    return None


def _rank(held: BlockType) -> int | None:
    return None if held.shape is None else len(held.shape)


def _listed(ev: TritonInterpreter, call: Call) -> Value | None:
    """What follows the block, as one tuple or as many arguments."""
    rest = call.args[1:]
    if call.open or not call.args or (len(rest) == 1 and type_of(rest[0]).name is None):
        return rest[0] if rest and not call.open else None
    return ev.seq(TUPLE, rest)


@models("expand_dims")
def _expand(ev: TritonInterpreter, name: str, call: Call) -> Value:
    block, given = operand(ev, name, call, 0, "input"), operand(ev, name, call, 1, "axis")
    held, shape = type_of(block), None
    if held.shape is not None and type(given) is Const:
        if (axis := _axis(ev, name, given, len(held.shape) + 1, call)) is not None:
            shape = (*held.shape[:axis], 1, *held.shape[axis:])
    return computed(ev, reshaped(ev, held, shape), "view", (block,), call.node)


@models("reshape", "view", "broadcast_to")
def _reshape(ev: TritonInterpreter, name: str, call: Call) -> Value:
    block = operand(ev, name, call, 0, "input")
    held, shape = type_of(block), shape_argument(ev, name, _listed(ev, call), call)
    old = held.shape
    if old and shape and name != "broadcast_to":
        count = len(old)
        differs = lambda *n: math.prod(n[:count]) != math.prod(n[count:])  # noqa: E731
        shapes.require(ev, call.node, [*old, *shape], differs, Refusal.RESHAPE, old, shape)
    elif old and shape and len(old) != len(shape):
        refuse(ev, call.node, Refusal.BROADCAST, old, shape)
    elif old and shape:
        for pair in zip(old, shape, strict=True):
            shapes.require(
                ev, call.node, pair, lambda a, b: a not in (1, b), Refusal.BROADCAST, old, shape
            )
    return computed(ev, reshaped(ev, held, shape), name, (block,), call.node)


@models("trans", "permute")
def _permute(ev: TritonInterpreter, name: str, call: Call) -> Value:
    block, dims = operand(ev, name, call, 0, "input"), _listed(ev, call)
    if type(dims) is not Seq:
        return permuted(ev, block, [None], call.node)
    return permuted(ev, block, [integer(ev, name, d, call) for d in dims.items], call.node)


def permuted(ev: TritonInterpreter, block: Value, order: list[Extent], node: ast.AST) -> Value:
    """With no order, the last two axes are swapped."""
    held, shape = type_of(block), None
    axes = [axis for axis in order if type(axis) is int]
    if held.shape is not None and len(axes) == len(order):
        rank = len(held.shape)
        axes = axes or [*range(rank - 2), rank - 1, rank - 2]
        if sorted(axes) != list(range(rank)):
            return refuse(ev, node, Refusal.RANK, "this transposition", held.shape)
        shape = tuple(held.shape[axis] for axis in axes)
    return computed(ev, reshaped(ev, held, shape), "trans", (block,), node)


@models("join")
def _join(ev: TritonInterpreter, name: str, call: Call) -> Value:
    a, b = operand(ev, name, call, 0, "a"), operand(ev, name, call, 1, "b")
    shape = shapes.broadcast(ev, type_of(a).shape, type_of(b).shape, call.node)
    held = block_type(ev, type_of(a).name, None if shape is None else (*shape, 2))
    return computed(ev, held, name, (a, b), call.node)


@models("split")
def _split(ev: TritonInterpreter, name: str, call: Call) -> Value:
    block = operand(ev, name, call, 0, "a")
    held = type_of(block)
    if held.shape:
        what = "`tl.split`, whose last extent must be 2,"
        shapes.require(
            ev, call.node, held.shape[-1:], lambda n: n != 2, Refusal.RANK, what, held.shape
        )
    half = reshaped(ev, held, held.shape[:-1] if held.shape else None)
    return ev.seq(TUPLE, [computed(ev, half, name, (block,), call.node) for _ in range(2)])


def _summed(name: str | None, given: Value | None) -> str | None:
    if given and type(given) is not NoneValue:
        return dtype_name(given)
    if name in DTYPES and name not in FLOATS and DTYPES[name].bits < 32:
        return "int32" if DTYPES[name].signed else "uint32"
    return name


@models("sum", "max", "min", "argmax", "argmin", "xor_sum", "reduce_or")
def _reduce(ev: TritonInterpreter, name: str, call: Call) -> Value:
    block, given = operand(ev, name, call, 0, "input"), call.get(1, "axis")
    held, shape = type_of(block), None
    keeps = call.get({"max": 4, "min": 4, "argmax": 3, "argmin": 3}.get(name, 2), "keep_dims")
    keeps = keeps or ev.symbols.false
    axis = None
    if given and type(given) is not NoneValue:
        axis = _axis(ev, name, given, _rank(held), call) if not given.lazy else None
        if held.shape and axis is not None and type(keeps) is Const:
            shape = (*held.shape[:axis], *(1,) * bool(keeps.value), *held.shape[axis + 1 :])
    elif held.shape == () and block.stage is RUNTIME:
        return refuse(ev, call.node, Refusal.RANK, f"`tl.{name}`", ())
    elif type(keeps) is Const and not call.open:
        shape = () if not keeps.value else held.shape and (1,) * len(held.shape)
    dtype = _summed(held.name, call.get(3, "dtype")) if name == "sum" else held.name
    indices = computed(ev, block_type(ev, "int32", shape), name, (block,), call.node)
    if name in ("max", "min", "argmax", "argmin"):
        reduced = None if axis is None else ev.symbols.const(axis)
        ev.dsl.trace.extrema.append(access(ev, name, block, None, reduced, call.node))
        paired = call.get(2, "return_indices") if name[:3] != "arg" else None
        if paired and paired is not ev.symbols.false:
            values = computed(ev, block_type(ev, None, shape), name, (block,), call.node)
            is_pair = type(paired) is Const and paired.value
            return ev.seq(TUPLE, [values, indices]) if is_pair else ev.symbols.unknown(call.node)
        if name[:3] == "arg":
            return indices
        if dtype in DTYPES and DTYPES[dtype].bits < 32:
            dtype = "float32" if dtype in FLOATS else "int32"
    return computed(ev, block_type(ev, dtype, shape), name, (block,), call.node)


@models("cumsum", "cumprod", "flip", "sort", "softmax")
def _scan(ev: TritonInterpreter, name: str, call: Call) -> Value:
    block = operand(ev, name, call, 0, "input" if name[:3] == "cum" else "x")
    held, given = type_of(block), call.get(1, "axis" if name[:3] == "cum" else "dim")
    if given and type(given) is not NoneValue and not given.lazy:
        _axis(ev, name, given, _rank(held), call)
    if name == "softmax":
        axis = given if type(given) is Const else ev.symbols.const(0)
        ev.dsl.trace.extrema.append(access(ev, name, block, None, axis, call.node))
    dtype = held.name if name in ("flip", "sort") or held.name == "float32" else None
    dtype = None if call.get(3, "dtype") else dtype
    return computed(ev, block_type(ev, dtype, held.shape), name, (block,), call.node)


@models("dot")
def _dot(ev: TritonInterpreter, name: str, call: Call) -> Value:
    left, right = operand(ev, name, call, 0, "input"), operand(ev, name, call, 1, "other")
    a, b, node = type_of(left), type_of(right), call.node
    known = [dtype for dtype in (a.name, b.name) if dtype]
    are_fp8 = all(dtype.startswith("float8") for dtype in known)
    if not _DOT_DTYPES.issuperset(known) or (len(set(known)) > 1 and not are_fp8):
        return refuse(ev, node, Refusal.DOT_DTYPES, a.name, b.name)
    shape = _product_shape(ev, a.shape, b.shape, known[0] if known else None, node)
    given, wanted = call.get(2, "acc"), call.get(6, "out_dtype")
    total = type_of(given) if given and given.stage is not STATIC else None
    if total and (differs := shapes.difference(ev, shape, total.shape)):
        refuse(
            ev,
            node,
            Refusal.DOT_SHAPES,
            "the product",
            shape,
            "the accumulator",
            total.shape,
            when=differs,
        )
    dtype = {"int8": "int32", "float64": "float64"}.get(known[0], "float32") if known else None
    if total and total.name == "float16" and not wanted:
        if not ev.dsl.release.has("short-float-dots"):
            refuse(ev, node, Refusal.WRONG_DTYPE, "acc", total.name, "float32")
    if known and (known[0] == "float16" or are_fp8) and (wanted or total):
        dtype = dtype_name(wanted) if wanted else total.name if total else None
    if total and shape is None:
        shape = total.shape
    operands = (left, right, given) if given and total else (left, right)
    return computed(ev, block_type(ev, dtype, shape), name, operands, node)


def _product_shape(
    ev: TritonInterpreter, a: Shape | None, b: Shape | None, dtype: str | None, node: ast.AST
) -> Shape | None:
    details = "the first operand", a, "the second", b
    if any(s is not None and len(s) < 2 for s in (a, b)) or (a and b and len(a) != len(b)):
        refuse(ev, node, Refusal.DOT_SHAPES, *details)
        return None
    if not (a and b):
        return None
    if differs := shapes.difference(ev, (*a[:-2], a[-1]), b[:-1]):
        refuse(ev, node, Refusal.DOT_SHAPES, *details, when=differs)
        return None
    bits = DTYPES[dtype].bits if dtype in DTYPES else 32

    def least() -> int:
        return max(256 // bits, 0 if ev.dsl.release.has("short-float-dots") else 16)

    for inner in dict.fromkeys((a[-1], b[-2])):
        if found := shapes.violation(ev, [inner], lambda n: n < 32 and n < least()):
            refuse(ev, node, Refusal.DOT_TOO_SMALL, "inner", least(), *found[1], when=found[0])
    for outer in (a[-2], b[-1]):
        found = shapes.violation(ev, [outer], lambda n: n < 16)
        if found and not ev.dsl.release.has("small-dots"):
            refuse(ev, node, Refusal.DOT_TOO_SMALL, "outer", 16, *found[1], when=found[0])
    return shapes.checked(ev, (*a[:-1], b[-1]), node)
