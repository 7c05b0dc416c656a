"""The indices of a subscript, and what is stored through one."""

import ast
from functools import partial

from kcheck.dialects.tilelang import dtypes
from kcheck.dialects.tilelang.misuses import BadIndex, BufferAsValue, IndexCount, IndexFault, Tile
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.tensors import extents
from kcheck.dialects.tilelang.tensors.cases import Case, explore
from kcheck.dialects.tilelang.values import OTHER, VAR, Buffer, Expr, Load
from kcheck.engine import layouts
from kcheck.engine.facts import Fact
from kcheck.engine.types import Tensor
from kcheck.engine.values import Const, NoneValue, Range, Seq, Sym, Value


def check(ev: TileInterpreter, buffer: Buffer, index: Value, node: ast.AST, loads: bool) -> None:
    explore(ev, partial(_indices, buffer=buffer, given=index, node=node, loads=loads))


def _indices(case: Case, buffer: Buffer, given: Value, node: ast.AST, loads: bool) -> Fact | None:
    index = case.pick(given)
    if type(index) is Seq and index.open:
        return None
    items = (
        [case.pick(case.ev.read(i, node)) for i in index.items] if type(index) is Seq else [index]
    )
    written = node.slice if isinstance(node, ast.Subscript) else node
    places = written.elts if isinstance(written, ast.Tuple) else [written]
    for position, item in enumerate(items):
        at = places[position] if len(places) == len(items) else written
        if fact := extents.tuple_as_number(case.ev, item, at):
            return fact
        if fault := _fault(case, item, loads):
            return BadIndex(at, fault, buffer)
    shape = case.shape(buffer)
    may_be_tuple = not isinstance(index, (Seq, Const, Expr, Range)) and not _is_integer(index)
    if shape is None or len(shape) == len(items) or may_be_tuple:
        return None
    tile = Tile(node, buffer, tuple(map(case.size, shape)))
    return extents.tuple_as_number(case.ev, index, written) or IndexCount(node, tile, len(items))


def _is_integer(value: Value) -> bool:
    return type(value) is Sym and value.kind == "int"


def _fault(case: Case, index: Value, loads: bool) -> IndexFault | None:
    bounds = [case.pick(bound) for bound in index.bounds] if type(index) is Range else [index]
    if any(dtypes.family_of(bound) is dtypes.FLOAT for bound in bounds):
        return IndexFault.FLOAT
    if loads and len(bounds) == 3 and isinstance(bounds[2], (Const, Expr)):
        return IndexFault.STEP  # a store takes it for the stride of a vector
    if type(index) is NoneValue:
        return IndexFault.NONE if isinstance(index.node, ast.Constant) else None
    if type(index) is Const and index.value is ...:
        return IndexFault.ELLIPSIS
    return IndexFault.TUPLE if type(index) is Seq else None


def check_stored(ev: TileInterpreter, target: Load, value: Value, node: ast.AST) -> None:
    def stored(case: Case) -> Fact | None:
        arm = case.pick(value)
        if isinstance(arm, Buffer) and is_array(arm) and not target.is_region:
            return BufferAsValue(node, arm)
        if target.is_region and type(arm) is Const and (tile := case.tile(target, node)):
            if any(extent.number != 1 for extent in tile.extents):
                return BadIndex(node, IndexFault.SLICE_GETS_NUMBER, target.buffer)
        return None

    if target.is_region or not isinstance(value, (Expr, Const)):
        explore(ev, stored)


def is_array(buffer: Buffer) -> bool:
    return buffer.memory.space not in (VAR, OTHER)


def type_of_region(ev: TileInterpreter, region: Load) -> Tensor:
    """Its extents are those that are the same in all specialisations."""
    seen: list[layouts.Layout] = []

    def measure(case: Case) -> None:
        tile = case.tile(region, region.node)
        numbers = (e.value if e.number is None else e.number for e in tile.extents) if tile else ()
        seen.append(layouts.flat(numbers) if tile else layouts.ANY_LAYOUT)

    explore(ev, measure)
    layout = seen[0] if len(set(seen)) == 1 else layouts.ANY_LAYOUT
    return Tensor(layout=layout, element=region.buffer.dtype, space=region.memory.space.on_device)
