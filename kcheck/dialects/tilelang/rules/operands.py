"""Copies, reductions and views whose operands do not fit, and subscripts of fragments."""

from kcheck.dialects.tilelang.misuses import (
    DynamicExtent,
    FragmentIndices,
    NotMemory,
    ReducedShape,
    ShapeFault,
    ShapeMismatch,
    WrongSpace,
)
from kcheck.dialects.tilelang.rules import tensors
from kcheck.dialects.tilelang.rules.registry import CHECKS, block_mark
from kcheck.dialects.tilelang.rules.tensors import counted, made_mark, name_of, shape, subject
from kcheck.dialects.tilelang.sizes import shape_text
from kcheck.dialects.tilelang.values import LOCAL
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark
from kcheck.semantic.syntax import quoted

_SAME_EXTENTS = "give both sides the same extents, or name only the element where one starts"
# What follows the two shapes in the headline, and the remedy.
_SHAPES = {
    ShapeFault.UNEQUAL: ("`T.{}` needs them equal", _SAME_EXTENTS),
    ShapeFault.IGNORED_SOURCE: ("`T.{}` runs over the second", _SAME_EXTENTS),
    ShapeFault.IGNORED_DESTINATION: ("`T.{}` runs over the first", _SAME_EXTENTS),
    ShapeFault.NOT_TRANSPOSED: ("`T.{}` needs them swapped", "swap the extents of one"),
    ShapeFault.RESIZED: ("`T.{}` must keep the number of bits", "give it a shape of that size"),
}
_COMPILES = Doubt("warning", "it compiles, and the extents of one side are ignored")
_METAL = Doubt("warning", "no target is named, and the Metal back end takes it")
_SILENT = (ShapeFault.IGNORED_SOURCE, ShapeFault.IGNORED_DESTINATION, ShapeFault.NOT_TRANSPOSED)


@CHECKS.on(ShapeMismatch)
def _shapes(fact: ShapeMismatch) -> Finding:
    source, target = fact.source, fact.target
    if fact.fault is ShapeFault.START:
        rank = counted(len(source.extents), "dimension")
        message = f"{source.buffer.memory} has {rank}, too few for a tile of {shape(target)}"
        remedy = "give that side as a slice"
    else:
        problem, remedy = _SHAPES[fact.fault]
        message = f"{subject(source)} is {shape(source)} and {subject(target)} is {shape(target)}"
        message += f", but {problem.format(fact.operation)}"
    return Finding(
        tensors.SHAPE,
        message,
        marks=tensors.shape_marks(source, target),
        help=remedy,
        doubts=[_COMPILES] * (fact.fault in _SILENT),
        calls=True,
    )


@CHECKS.on(ReducedShape)
def _reduced(fact: ReducedShape) -> Finding:
    source, target, axis = fact.source, fact.target, fact.axis
    message, remedy = f"{subject(source)} is {shape(source)}, and has no dimension {axis}", None
    if 0 <= axis < len(source.extents):
        due = shape_text([*source.extents[:axis], *source.extents[axis + 1 :]] or [1])
        message = f"reducing {shape(source)} along dimension {axis} gives `{due}`"
        message += f", but {subject(target)} is {shape(target)}"
        remedy = f"give {subject(target)} the shape `{due}`"
    return Finding(
        tensors.SHAPE,
        message,
        marks=tensors.shape_marks(source, target),
        help=remedy if fact.fitting_axis is None else f"`dim={fact.fitting_axis}` fits the shapes",
        calls=True,
    )


@CHECKS.on(NotMemory)
def _not_memory(fact: NotMemory) -> Finding:
    return Finding(
        tensors.OPERAND,
        f"`T.{fact.operation}` takes a buffer, a slice or an element, but this is a number",
        help="use `T.fill`, or store it in a `T.Parallel` loop",
        calls=True,
    )


@CHECKS.on(DynamicExtent)
def _dynamic(fact: DynamicExtent) -> Finding:
    return Finding(
        tensors.OPERAND,
        f"`T.{fact.operation}` needs the extents of {subject(fact.tile)} at compile time, "
        f"but `{fact.extent}` is dynamic",
        marks=tensors.shape_marks(fact.tile),
        help="use a tile of a fixed size, and loop over the dynamic one",
        cause=fact.tile.buffer.shaped_at.node,
        calls=True,
    )


@CHECKS.on(WrongSpace)
def _space(fact: WrongSpace) -> Finding:
    space = fact.buffer.memory.space
    place = "a local buffer" if space is LOCAL else f"in {space} memory"
    due = "adds into a fragment" if fact.is_accumulator else "takes shared memory or a fragment"
    return Finding(
        tensors.SPACE,
        f"{name_of(fact.buffer)} is {place}, but `T.{fact.operation}` {due}",
        place,
        [made_mark(fact.buffer, "made here")],
        "use a `T.alloc_fragment`, and copy the result out"
        if fact.is_accumulator
        else "use a tile from `T.alloc_shared` or `T.alloc_fragment`, and `T.copy`",
        doubts=[_METAL] * fact.may_be_metal,
        calls=True,
    )


@CHECKS.on(FragmentIndices)
def _fragment_indices(fact: FragmentIndices) -> Finding:
    element, other = fact.element, fact.other
    marks = [made_mark(element.buffer, "its elements are spread over threads")]
    marks.append(block_mark(fact.loop, "each iteration runs in the thread that holds its element"))
    if other:
        marks.append(Mark(other.frame.module, other.node, "the other subscript"))
    return Finding(
        tensors.LAYOUT,
        f"one parallel loop uses the fragment {element.memory} at two different indices"
        if other
        else f"{quoted(element.node)} is an element of a fragment that another thread holds",
        marks=marks,
        help="copy it to shared memory, and index that",
        cause=(fact.loop.node, element.memory.origin.node),
        calls=True,
    )
