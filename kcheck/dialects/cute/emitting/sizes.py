"""How many bits of shared memory an allocation takes, and how many a copy moves."""

import ast
from collections.abc import Sequence

from kcheck.device import addresses
from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine import layouts, types
from kcheck.engine.closures import Class, Field
from kcheck.engine.layouts import Layout, Leaf
from kcheck.engine.values import External, Value

_STRUCT = "cutlass.cute.struct"


def _width(element: Value | None) -> int | None:
    return numeric.width(element.name) if type(element) is External else None


def of_array(ev: CuteInterpreter, element: Value | None, count: Value | None) -> Sequence[Value]:
    width = _width(element)
    return [ev.symbols.const(width), count] if width and count else ()


def of_tensor(ev: CuteInterpreter, tensor: Value, layout: Layout | None = None) -> Sequence[Value]:
    """Factors. A mode that repeats its elements takes no room, and gaps are left out."""
    layout = layout or types.layout_of(tensor.type)
    distinct = [
        leaf for leaf in layouts.leaves(layout) if type(leaf) is not Leaf or leaf.stride != 0
    ]
    extent = addresses.extent_of(layouts.Modes(tuple(distinct)))
    width = _width(types.element_of(tensor.type))
    if not extent or not width:
        return ()
    return [f if isinstance(f, Value) else ev.symbols.const(f) for f in (width, *extent)]


def array_in(ev: CuteInterpreter, field: Field) -> tuple[Value | None, Value | None]:
    """The parameters of `MemRange[element, count]`, which `Align[..]` may wrap."""
    annotation = field.node.annotation
    while isinstance(annotation, ast.Subscript) and isinstance(annotation.slice, ast.Tuple):
        first, second = annotation.slice.elts[0], annotation.slice.elts[-1]
        with ev.before_trace(field.owner.scope, ev.pc):
            kind = ev.eval(annotation.value)
            if type(kind) is External and kind.name.endswith("MemRange"):
                return ev.eval(first), ev.eval(second)
        annotation = first
    return None, None


def is_struct(value: Value | None) -> bool:
    return type(value) is Class and _STRUCT in value.decorators
