"""The extents of loops, grids and buffers, the names of their indices, and data types' names."""

import ast
from collections.abc import Sequence

from kcheck.dialects.tilelang import dtypes
from kcheck.dialects.tilelang.misuses import (
    Count,
    GridRank,
    IndexNames,
    NotAnInteger,
    ShapeFault,
    ShapeMismatch,
    UnknownDtype,
)
from kcheck.dialects.tilelang.program import Block
from kcheck.dialects.tilelang.sizes import Size
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.tensors import targets
from kcheck.dialects.tilelang.tensors.cases import Case, explore
from kcheck.dialects.tilelang.values import Buffer, Construct, Expr, number, string
from kcheck.engine.facts import Fact
from kcheck.engine.python import operators
from kcheck.engine.values import Seq, Sym, Value

_GRID_AXES = 3


def check_construct(ev: TileInterpreter, construct: Construct, node: ast.expr) -> None:
    """`node` is what a `for` runs over, or a `with` enters."""
    is_launch = construct.name == "Kernel"
    written = node.args if isinstance(node, ast.Call) and construct.name != "Persistent" else []
    _check_integers(ev, construct.operands, written, node, Count.GRID if is_launch else Count.LOOP)
    if is_launch and len(construct.operands) > _GRID_AXES:
        ev.record(GridRank(node, len(construct.operands)))
    if is_launch and (threads := construct.options.get("threads")) and type(threads) is not Seq:
        _check_integers(ev, [threads], [_keyword(node, "threads")], node, Count.THREADS)


def _keyword(call: ast.expr, name: str) -> ast.expr:
    keywords = call.keywords if isinstance(call, ast.Call) else []
    return next((keyword.value for keyword in keywords if keyword.arg == name), call)


def _check_integers(
    ev: TileInterpreter,
    values: Sequence[Value],
    written: Sequence[ast.expr],
    whole: ast.AST,
    place: Count,
) -> None:
    is_listed = len(written) == len(values) and ast.Starred not in map(type, written)
    for position, value in enumerate(values):
        at = written[position] if is_listed else whole
        for cond, arm in ev.arms(value):
            is_tuple = type(arm) is Seq and place in (Count.LOOP, Count.GRID)
            if is_tuple or dtypes.family_of(arm) is dtypes.FLOAT:
                ev.record_since_entry(NotAnInteger(at, place, is_tuple), cond)


def check_names(ev: TileInterpreter, block: Block, target: ast.expr) -> None:
    """A launch of another back end may give more than its block indices."""
    if isinstance(target, (ast.Tuple, ast.List)) and block.indices:
        names, count = len(target.elts), len(block.indices)
        is_plain = block.construct != "Kernel" or targets.is_cuda_launch(block)
        is_plain &= not any(type(index.extent) is Seq for index in block.indices)
        if names != count and is_plain and ast.Starred not in map(type, target.elts):
            ev.record(IndexNames(target, block.construct, names, count))


def tuple_as_number(ev: TileInterpreter, value: Value, node: ast.AST) -> IndexNames | None:
    """The fault, if `value` is all the indices of a loop or launch under one name."""
    for block in ev.dsl.block.outwards() if type(value) is Seq else ():
        if block.frame is ev.frame and block.named_together and block.named_together[0] is value:
            return IndexNames(block.named_together[1], block.construct, 1, len(block.indices), node)
    return None


def check_dtype(ev: TileInterpreter, dtype: Value | None, node: ast.AST) -> None:
    for cond, arm in ev.arms(dtype) if dtype and ev.tracing else ():
        if (text := string(arm)) is not None and dtypes.is_misspelt(text):
            if targets.may_be_cuda(ev):  # other back ends register types of their own
                written = (n for n in ast.walk(node) if type(n) is ast.Constant and n.value == text)
                ev.record_since_entry(UnknownDtype(next(written, node), text), cond)


def check_buffer(ev: TileInterpreter, buffer: Buffer, node: ast.AST) -> None:
    """`node` is the allocation or the annotation."""
    if not ev.tracing:
        return
    check_dtype(ev, buffer.dtype, node)
    if (extent := number(buffer.dtype)) is not None:
        ev.record(UnknownDtype(node, extent))
    first = node.args[0] if isinstance(node, ast.Call) and node.args else None
    written = first.elts if isinstance(first, (ast.Tuple, ast.List)) else []
    _check_integers(ev, buffer.extents, written, node, Count.SHAPE)


def check_view(ev: TileInterpreter, name: str, base: Buffer, view: Buffer, node: ast.AST) -> None:
    def bits(case: Case, buffer: Buffer, extents: Sequence[Size]) -> Size | None:
        same = base.dtype is view.dtype
        width = 1 if same else dtypes.bits_of(case.pick(buffer.dtype)) if buffer.dtype else None
        total = Size.constant(width or 0)
        for extent in extents:
            total *= extent
        return total if width else None

    def resized(case: Case) -> Fact | None:
        old, new = case.tile(base, node), case.tile(view, node)
        if old and new:
            before, after = bits(case, base, old.extents), bits(case, view, new.extents)
            if before and after and before.differs_from(after):
                return ShapeMismatch(node, ShapeFault.RESIZED, name, old, new)
        return None

    explore(ev, resized)


def evaluate_binary(ev: TileInterpreter, node: ast.BinOp) -> Value:
    """Python would repeat a tuple of indices that is multiplied, and the fault would show later."""
    left, right = ev.eval(node.left), ev.eval(node.right)
    if type(left) is Seq or type(right) is Seq:
        for value, other, at in ((left, right, node.left), (right, left, node.right)):
            is_number = isinstance(other, Expr) or number(other) is not None
            is_number |= type(node.op) is not ast.Add and type(other) is Sym
            if is_number and (fact := tuple_as_number(ev, value, at)):
                ev.record(fact)
                return ev.symbols.unknown(node)
    return operators.binary(ev, type(node.op).__name__, left, right, node)
