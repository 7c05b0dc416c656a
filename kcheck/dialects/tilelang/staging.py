"""What TileLang makes of a block, and why, for `kcheck reveal`."""

import ast

from kcheck.dialects.driver import Compound, Treatment
from kcheck.dialects.tilelang import dtypes, sizes
from kcheck.dialects.tilelang.program import Block
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.values import OTHER, VAR, Buffer, Expr, Load, Ref
from kcheck.engine import types
from kcheck.engine.layouts import Leaf, Modes, Number
from kcheck.engine.regions import Region
from kcheck.engine.values import STATIC, Choice, Const, Sym, Type, Value, stage_of

_SCOPE = "only writes to buffers and `T.alloc_var` variables outlive it"


def type_name(value: Value) -> str | None:
    if isinstance(value, (Buffer, Load)) and value.memory.space == VAR:
        return "variable"
    if isinstance(value, Buffer):
        kind = "buffer" if value.memory.space == OTHER else f"{value.memory.space} buffer"
        return kind + _details(value.type)
    if isinstance(value, Load) and value.is_region:
        return "tile" + _details(value.type)
    if isinstance(value, Expr):
        return "index" if value.op in ("index", "thread", "block") else "expression"
    return "reference" if isinstance(value, Ref) else None


def _details(held: Type) -> str:
    """As in `[float16, (64, block_K)]`, with only the parts that are known."""
    known = [_dtype_text(types.element_of(held))]
    if isinstance(layout := types.layout_of(held), Modes):
        numbers = (mode.extent if isinstance(mode, Leaf) else None for mode in layout.items)
        known.append(sizes.shape_text(map(_extent_text, numbers)))
    return f"[{', '.join(filter(None, known))}]" if any(known) else ""


def _dtype_text(dtype: Value | None) -> str:
    if type(dtype) is Choice:
        names = [_dtype_text(arm) for _, arm in dtype.arms]
        return " | ".join(names) if all(names) else ""
    return dtypes.name_of(dtype) or (dtype.spelling if type(dtype) is Sym and dtype.free else "")


def _extent_text(extent: Number) -> str:
    if type(extent) is Choice:
        return " | ".join(_extent_text(arm) for _, arm in extent.arms)
    if type(extent) is Const:
        return str(extent.value)
    return sizes.spelling(extent) if isinstance(extent, Value) else str(extent or "?")


def treatment(
    ev: TileInterpreter, node: Compound, region: Region | None, test: Value | None
) -> Treatment | None:
    if isinstance(node, ast.With):
        if isinstance(region, Block) and region.construct == "Kernel":
            return Treatment(True, "its body is the kernel")
        return None
    if region and isinstance(node, ast.If):
        return Treatment(True, f"its test is a runtime value, and {_SCOPE}", region.test)
    if region:
        return Treatment(True, f"it is traced once and runs on the device, and {_SCOPE}")
    if not ev.frame.rewritten:
        return Treatment(False, "the function is not a kernel or a macro, so Python runs it")
    if isinstance(node, ast.For):
        return Treatment(False, "it is over a Python value, so Python unrolls it while tracing")
    if test is None or stage_of(test) is not STATIC:
        return Treatment(False, "Python decides it, provided that its test is static", test)
    return Treatment(False, "its test is static, so Python decides it", test)
