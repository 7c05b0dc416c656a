"""Types and layouts as a kernel's author writes them."""

from kcheck.engine import layouts
from kcheck.engine.layouts import Layout, Leaf, Modes, Number
from kcheck.engine.types import Pointer, Shaped, Tensor, element_of
from kcheck.engine.values import Choice, External, Sym, Type, Value

_MAX_SPELLING = 24


def _number(number: Number) -> str:
    if isinstance(number, int):
        return str(number)
    is_brief = type(number) is Sym and 0 < len(number.spelling) <= _MAX_SPELLING
    return number.spelling if type(number) is Sym and is_brief else "?"


def _tree(layout: Layout, of_strides: bool) -> str:
    if isinstance(layout, Modes):
        parts = [_tree(mode, of_strides) for mode in layout.items] + ["..."] * layout.open
        return f"({','.join(parts)})"
    if isinstance(layout, Leaf):
        if of_strides and layout.extent == 1:
            return "0"
        return _number(layout.stride if of_strides else layout.extent)
    return "?" if of_strides else _number(layout.shape or layout.size)


def shape_text(layout: Layout) -> str:
    """As in `((1,4),2,?,k)`. A mode whose inside is not known stands as its size."""
    return _tree(layout, False)


def layout_text(layout: Layout) -> str:
    """The shape, and after a colon the strides if any is known. Empty if nothing is known."""
    shape = shape_text(layout)
    leaves = [
        leaf for leaf in layouts.leaves(layout) if isinstance(leaf, Leaf) and leaf.extent != 1
    ]
    if any(isinstance(leaf.stride, int) for leaf in leaves):
        return f"{shape}:{_tree(layout, True)}"
    return "" if shape == "?" else shape


def modes_text(layout: Layout) -> str:
    """As in "at least 3 modes"."""
    modes = layouts.top_modes(layout)
    count = len(modes.items)
    return f"{'at least ' * modes.open}{count} mode{'s' * (count != 1)}"


def _element_text(element: Value | None) -> str:
    if type(element) is Choice:
        names = [_element_text(arm) for _, arm in element.arms]
        return " | ".join(names) if all(names) else ""
    return element.name.rpartition(".")[2] if type(element) is External else ""


def type_text(held: Type) -> str:
    """As in `Tensor[Float16, shared, (64,8):(8,1)]`, with only the parts that are known."""
    name = (held.name or "").rpartition(".")[2]
    parts = [_element_text(element_of(held))]
    if isinstance(held, (Tensor, Pointer)) and held.space:
        parts.append(held.space.value)
    if isinstance(held, Shaped):
        parts.append(layout_text(held.layout))
    known = ", ".join(filter(None, parts))
    return f"{name}[{known}]" if name and known else name
