"""What a program can ask of a tensor or a layout: its size, its rank, its attributes."""

from __future__ import annotations

import ast
from dataclasses import replace

from kcheck.dialects.cute import algebra, tensors
from kcheck.dialects.cute.algebra import Misfit
from kcheck.dialects.cute.facts import LibraryNeed
from kcheck.dialects.cute.library import operands
from kcheck.dialects.cute.library.registry import in_each_case, models
from kcheck.dialects.cute.misuses import Operand, Problem
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine import layouts
from kcheck.engine.arguments import Call
from kcheck.engine.layouts import ANY_LAYOUT, Layout, Leaf, Modes
from kcheck.engine.types import Contents, Pointer, Shaped, Space, Tensor, Vector
from kcheck.engine.values import STATIC, UNKNOWN, Choice, Seq, Stage, Staged, Value, stage_of
from kcheck.logic.atoms import TYPE_TEST

SPACES = {
    f"cutlass.cute.AddressSpace.{name}": space
    for name, space in {
        "gmem": Space.GLOBAL,
        "smem": Space.SHARED,
        "rmem": Space.REGISTER,
        "tmem": Space.TENSOR,
        "generic": Space.GENERIC,
    }.items()
}
_SPACE_NAMES = {space: name for name, space in SPACES.items()}
_DESCRIBING = "alignment layout leading_dim max_alignment memspace shape stride type"
_DESCRIPTIONS = frozenset(_DESCRIBING.split())


def _mode(ev: CuteInterpreter, name: str, call: Call) -> Layout:
    """The mode of the first argument that the second one names."""
    subject, mode = call.args[0], operands.given(call, 1, "mode")
    whole = operands.shape_of(subject)
    if mode is None:
        return whole
    steps = mode.items if type(mode) is Seq and not mode.open else [mode]
    for step in steps:
        ev.demand(step, call.node_of(mode), LibraryNeed.MODE)
    path = [place for step in steps if (place := operands.integer(step)) is not None and place >= 0]
    if len(path) != len(steps):
        return ANY_LAYOUT
    try:
        return algebra.mode_at(whole, path)
    except Misfit as misfit:
        if type(subject) is not Choice:
            owner = Operand(call.node_of(subject), subject)
            operands.report_misfit(ev, call.node, Problem.TOO_FEW_MODES, name, owner, misfit)
        return ANY_LAYOUT


def _stage(layout: Layout) -> Stage:
    stage = STATIC
    for leaf in layouts.leaves(layout):
        extent = leaf.extent if isinstance(leaf, Leaf) else leaf.size or leaf.shape
        if not isinstance(extent, int):
            stage = max(stage, stage_of(extent) if isinstance(extent, Value) else UNKNOWN)
    return min(stage, UNKNOWN)


@models("size")
def _size(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    """A Python int if the extents that it multiplies are."""
    if not call.args:
        return None
    layout = _mode(ev, name, call)
    if (total := algebra.total(layout)) is not None:
        return operands.number_value(ev, total, call.args[0], call.node)
    return ev.symbols.term("size", call.values, call.node, "int", _stage(layout))


@models("rank")
@in_each_case
def _rank(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    layout = _mode(ev, name, call) if call.args else ANY_LAYOUT
    if (count := layouts.rank(layout)) is not None:
        return ev.symbols.const(count)
    sources = TYPE_TEST if isinstance(layout, Modes) else 0
    return ev.symbols.term(name, call.values, call.node, "int", STATIC, sources)


@models("shape")
def _shape(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    base = call.get(0, "input")
    if isinstance(base, Staged) and isinstance(base.type, Shaped) and not call.kwargs:
        return attribute(ev, base, "shape", call.node)
    return None


def attribute(ev: CuteInterpreter, owner: Staged, name: str, node: ast.AST) -> Value | None:
    held = owner.type
    if name in ("element_type", "dtype", "value_type"):
        return tensors.element_of(ev, owner)
    if name == "iterator" and isinstance(held, Tensor) and held.contents is Contents.DATA:
        element = tensors.element_of(ev, owner)
        start = Pointer(
            tensors.POINTER, element, held.space, held.alignment, held.swizzled, held.certain
        )
        return tensors.view(ev, owner, start, node)
    if name == "memspace" and isinstance(held, (Tensor, Pointer)) and held.space:
        return ev.external(_SPACE_NAMES[held.space])
    if name in ("shape", "layout", "outer") and isinstance(held, Shaped):
        known = ev.dsl.properties
        if (owner, name) not in known and (made := _of_layout(ev, owner, held, name, node)):
            known[owner, name] = made
        if (owner, name) in known:
            return known[owner, name]
    if name in _DESCRIPTIONS:
        found = _symbol(ev, owner, name, node)
        # A test of it may rule out a path that the known part of the type does not fit.
        is_known = isinstance(held, (Shaped, Pointer)) and held.certain and not owner.declared_input
        return (
            ev.symbols.term(name, (found,), node, None, UNKNOWN, TYPE_TEST) if is_known else found
        )
    return None


def _symbol(ev: CuteInterpreter, owner: Staged, name: str, node: ast.AST) -> Value:
    subject = ev.symbols.symbol(owner, node.value if isinstance(node, ast.Attribute) else node)
    return ev.symbols.attribute(subject, name, node)


def _of_layout(
    ev: CuteInterpreter, owner: Staged, held: Shaped, name: str, node: ast.AST
) -> Value | None:
    if name == "shape":
        whole = _symbol(ev, owner, name, node)
        if held.layout == ANY_LAYOUT:
            return whole
        return operands.shape_value(ev, held.layout, whole, node)
    if isinstance(held, Vector) or isinstance(held, Tensor) != (name == "layout"):
        return None
    made = Shaped(
        tensors.LAYOUT, held.layout, held.composed, held.shaped_at, held.shaped_under, certain=True
    )
    if name == "outer":
        made = replace(made, composed=False)
    elif held.composed:
        made = replace(made, name=tensors.COMPOSED_LAYOUT)
    return tensors.layout_value(ev, made, [owner])
