"""Types, shapes and operators, in words."""

import ast

from kcheck.dialects.triton.types import POINTER, BlockType, Extent
from kcheck.dialects.triton.values import Tensor, is_dtype
from kcheck.engine.values import NoneValue, Seq, Sym, Value
from kcheck.semantic.modules import Module

OPERATORS = {
    "Add": "+",
    "Sub": "-",
    "Mult": "*",
    "Div": "/",
    "FloorDiv": "//",
    "Mod": "%",
    "Pow": "**",
    "BitAnd": "&",
    "BitOr": "|",
    "BitXor": "^",
    "LShift": "<<",
    "RShift": ">>",
    "MatMult": "@",
    "Eq": "==",
    "NotEq": "!=",
    "Lt": "<",
    "LtE": "<=",
    "Gt": ">",
    "GtE": ">=",
    "In": "in",
    "And": "and",
    "Or": "or",
    "Not": "not",
    "Invert": "~",
    "USub": "-",
    "UAdd": "+",
}


def spelled(held: BlockType) -> str:
    """As in `float32[16, BLOCK]`, with `?` for what is not known."""
    name = f"pointer<{held.pointee}>" if held.name == POINTER and held.pointee else held.name
    if not held.shape:
        return name or ("tensor" if held.shape is None else "scalar")
    return f"{name or 'block'}[{', '.join(map(_extent, held.shape))}]"


def _extent(extent: Extent) -> str:
    if type(extent) is Sym and len(extent.spelling) <= 24:
        return extent.spelling
    return str(extent) if type(extent) is int else "?"


def shown(detail: object) -> str:
    """A detail of a fact: a type, a shape, a value by its type, an operator or a number."""
    if isinstance(detail, BlockType | Tensor):
        return spelled(detail if isinstance(detail, BlockType) else detail.type)
    if isinstance(detail, tuple):
        return f"[{', '.join(map(_extent, detail))}]"
    if type(detail) is Seq:
        return f"({', '.join(map(shown, detail.items))})"
    if isinstance(detail, Value):
        return "None" if type(detail) is NoneValue else "dtype" if is_dtype(detail) else "constexpr"
    return "?" if detail is None else OPERATORS.get(str(detail), str(detail))


def source_of(module: Module, node: ast.AST) -> str:
    """An expression as it is written, for a fix."""
    if not isinstance(node, ast.expr) or not getattr(node, "end_lineno", None):
        return ast.unparse(node)
    *above, last = map(
        str.encode, module.unrecorded_source.lines[node.lineno - 1 : node.end_lineno]
    )
    return b"\n".join([*above, last[: node.end_col_offset]])[node.col_offset :].decode()
