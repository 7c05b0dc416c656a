"""The contents of tensors: subscripts, loads and stores, and arithmetic on what was loaded."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from kcheck.dialects.cute import algebra, numeric, patches, tensors
from kcheck.dialects.cute.algebra import Index, Mark, Misfit
from kcheck.dialects.cute.facts import LibraryNeed, Refused
from kcheck.dialects.cute.library import operands, signatures, views
from kcheck.dialects.cute.library.operands import operand, report, sort_of
from kcheck.dialects.cute.library.registry import methods, models
from kcheck.dialects.cute.misuses import Due, Operand, Problem, Sort
from kcheck.dialects.cute.state import CuteInterpreter, Role
from kcheck.dialects.cute.tensors import VECTOR
from kcheck.engine import layouts, types
from kcheck.engine.arguments import Call
from kcheck.engine.facts import Use
from kcheck.engine.layouts import ANY_LAYOUT, Layout
from kcheck.engine.python import choices, containers
from kcheck.engine.python.constants import ARITHMETIC, ORDERINGS
from kcheck.engine.python.operators import operand_nodes
from kcheck.engine.types import (
    Contents,
    Pointer,
    Scalar,
    Shaped,
    Space,
    Tensor,
    ThreadCoordinate,
    Vector,
)
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    UNTYPED,
    Choice,
    Const,
    External,
    NoneValue,
    Origin,
    Seq,
    Staged,
    Sym,
    Turn,
    Value,
    stage_of,
)
from kcheck.logic.bdd import TRUE, Cond

_FLOAT_MATH = "acos asin atan cos erf exp exp2 log log10 log2 rsqrt sin sqrt tan tanh"
FLOAT_MATH = frozenset(_FLOAT_MATH.split())


def type_names(ev: CuteInterpreter, value: Value) -> Iterator[tuple[Cond, str]]:
    """The data type of a number or of the elements, in the specialisations where it is known."""
    if element := types.element_of(value.type):
        for cond, arm in ev.arms(element):
            if type(arm) is External and numeric.is_dtype(arm.name):
                yield cond, arm.name
    elif type(value) is not Sym and not value.declared_input:
        if (name := numeric.type_of(value)) and numeric.is_dtype(name):
            yield TRUE, name


def _subscripted(owner: Value, node: ast.AST) -> Operand:
    return Operand(node.value if isinstance(node, ast.Subscript) else node, owner)


def _index(index: Value, node: ast.AST) -> Operand:
    return Operand(node.slice if isinstance(node, ast.Subscript) else node, index)


def load_item(ev: CuteInterpreter, owner: Value, index: Value, node: ast.AST) -> Value | None:
    held = owner.type
    if not isinstance(owner, Staged) or not isinstance(held, (Tensor, Vector)):
        return _item_of_other(ev, owner, index, node)
    if type(index) is Choice and any(type(arm) is Seq for _, arm in index.arms):
        unknown = ev.symbols.unknown(node)
        return choices.each(ev, index, node, lambda at: load_item(ev, owner, at, node) or unknown)
    if isinstance(held, Vector) and sort_of(index) is Sort.SLICE:
        return tensors.reshaped(ev, owner, ANY_LAYOUT, node, index)
    subject, at = _subscripted(owner, node), operands.checked_coordinate(ev, _index(index, node))
    if algebra.keeps_a_mode(at) or _has_open_mode(index):
        return views.sliced(ev, subject, index, at, node)
    views.kept_modes(ev, subject, at, node)
    contents = tensors.contents_of(owner)
    if contents is Contents.COORDINATES:
        return None
    if contents is Contents.THREAD_COORDINATES:
        said = "a coordinate that depends on the thread"
        origin = Origin(ev.frame.module, node, said, Turn.DECLARED)
        return Staged(ThreadCoordinate(), RUNTIME, origin, owner.sources, ev.epoch)
    if algebra.keeps_a_mode(at) is None:
        containers.lose_track(ev, owner, node)
        return ev.runtime(UNTYPED, node, "loaded from a tensor")
    note_access(ev, subject)
    name = tensors.element_name(owner) or numeric.NUMERIC
    return ev.runtime(numeric.scalar(name), node, "loaded from a tensor")


def _has_open_mode(index: Value) -> bool:
    """Also for an index that is no coordinate, or whose length is not known."""
    if type(index) is Seq:
        return any(map(_has_open_mode, index.items))
    return sort_of(index) in (Sort.NONE, Sort.SLICE, Sort.ELLIPSIS)


def _item_of_other(ev: CuteInterpreter, owner: Value, index: Value, node: ast.AST) -> Value | None:
    held = owner.type
    if type(held) is Shaped and held.name and (place := operands.integer(index)) is not None:
        try:
            mode = algebra.mode_at(held.layout, [place]) if place >= 0 else ANY_LAYOUT
        except Misfit:
            mode = ANY_LAYOUT
        return tensors.reshaped(ev, owner, mode, node) if held.certain else None
    if type(index) is Seq and ev.tracing and held.name is None and owner.stage != STATIC:
        # Within a trace, only a tensor or its loaded value takes a tuple with None in it.
        at = operands.coordinate_of(ev, index)
        is_slice = isinstance(at, tuple) and Mark.KEEP in at and not _has_sugar(index)
        if is_slice and type(held) in (Shaped, type(UNTYPED)):
            containers.lose_track(ev, owner, node)
            return views.sliced(ev, _subscripted(owner, node), index, at, node)
    # Only the DSL's own containers take a runtime index.
    if owner.stage != STATIC and stage_of(index) == RUNTIME and not _has_open_mode(index):
        if type(held) is Shaped and held.name is None:
            views.kept_modes(ev, _subscripted(owner, node), operands.coordinate_of(ev, index), node)
        containers.lose_track(ev, owner, node)
        return ev.runtime(UNTYPED, node, "loaded at run time")
    if isinstance(owner, Staged):
        if isinstance(held, ThreadCoordinate) and type(index) is Const:
            return owner.but(type=UNTYPED)
        containers.lose_track(ev, owner, node)
    return None


def _has_sugar(index: Seq) -> bool:
    return any(sort_of(item) in (Sort.SLICE, Sort.ELLIPSIS) for item in index.items)


def note_access(ev: CuteInterpreter, tensor: Operand, operation: str = "") -> None:
    """Elements are read or written. Outside a kernel, that is done by the CPU."""
    held = tensor.value.type
    if not isinstance(held, Tensor) or held.space is not Space.GLOBAL or not ev.tracing:
        return
    functions = [frame.function for frame in ev.frame.outwards() if frame.function]
    if not ev.speculating and all(function.role is not Role.KERNEL for function in functions):
        report(ev, tensor.node, Problem.HOST_ACCESS, operation, [tensor])


def store_item(
    ev: CuteInterpreter, owner: Value, index: Value, value: Value, node: ast.AST
) -> None:
    if not isinstance(owner.type, Tensor):
        return
    subject, at = _subscripted(owner, node), operands.checked_coordinate(ev, _index(index, node))
    kept, is_slice = views.kept_modes(ev, subject, at, node), algebra.keeps_a_mode(at)
    note_access(ev, subject)
    if is_slice is not None and owner.type.certain:
        _check_store(ev, subject, kept if is_slice else None, Operand(node, value), "")


def _check_store(
    ev: CuteInterpreter, target: Operand, filled: Layout | None, stored: Operand, operation: str
) -> None:
    """`filled` is the part of the target that takes a vector, or None for one element."""
    if type(stored.value) is Choice:

        def check_arm(arm: Value) -> None:
            _check_store(ev, target, filled, Operand(stored.node, arm), operation)

        choices.each(ev, stored.value, stored.node, check_arm)
        return
    if type(stored.value) is NoneValue and not operation:
        # A refused `return` leaves None behind, which is no second fault.
        if not any(isinstance(fact, Refused) for fact in ev.facts):
            node = operands.stored_expression(ev.frame, stored.node) or stored.node
            ev.require_not_none(stored.value, node, Use.OPERAND)
        return
    if not signatures.require(ev, stored, Due.VECTOR if filled else Due.SCALAR, operation):
        return
    pair = [target, stored]
    wanted, given = (
        filled and layouts.size(filled),
        layouts.size(types.layout_of(stored.value.type)),
    )
    if wanted and given and wanted != given:
        report(ev, stored.node, Problem.UNEQUAL_SIZES, operation, pair, wanted, given)
    for when_held, element in type_names(ev, target.value):
        for when_given, name in type_names(ev, stored.value):
            if not numeric.may_store(name, element):
                both, problem = ev.logic.both(when_held, when_given), Problem.STORED_TYPE
                report(ev, stored.node, problem, operation, pair, element, name, when=both)


def vector(
    ev: CuteInterpreter, base: Value, element: Value | None, layout: Layout, node: ast.AST
) -> Staged:
    """A `TensorSSA` that is computed from `base`, and is certainly one if that is."""
    certain = not isinstance(base.type, Vector) or base.type.certain
    held = tensors.with_layout(ev, Vector(VECTOR, certain=certain, element=element), layout, node)
    if isinstance(base, Staged) and isinstance(base.type, Vector):
        return Staged(held, RUNTIME, base.origin, base.sources, ev.epoch)
    return tensors.fresh(ev, held, node, [base])


@methods("load", "store", "fill")
def _whole_tensor(ev: CuteInterpreter, tensor: Value, name: str, call: Call) -> Value | None:
    if not isinstance(held := tensor.type, Tensor):
        is_loaded = type(held) is Shaped and held.name is None and name == "load"
        return vector(ev, tensor, None, shape_of(tensor), call.node) if is_loaded else None
    subject = Operand(call.receiver_node, tensor)
    note_access(ev, subject, name)
    operands.demand_static(ev, held.layout, call.callee_node, LibraryNeed.WHOLE_TENSOR)
    if name == "load":
        made = vector(ev, tensor, tensors.element_of(ev, tensor), shape_of(tensor), call.node)
        made.origin, made.sources = Origin(ev.frame.module, call.node, "loaded from a tensor"), 0
        return made
    if stored := operand(call, 0, "data" if name == "store" else "value"):
        if name == "store":
            _check_store(ev, subject, held.layout, stored, name)
        else:
            signatures.require(ev, stored, Due.NUMBER, name)
    return ev.none(call.node)


def shape_of(value: Value | None) -> Layout:
    return algebra.without_strides(operands.shape_of(value))


@methods("to", "reshape", "broadcast_to", "reduce")
def _vector_method(ev: CuteInterpreter, base: Value, name: str, call: Call) -> Value | None:
    if not isinstance(base, Staged) or not isinstance(held := base.type, Vector):
        return None
    subject = Operand(call.receiver_node, base)
    if name == "reduce":
        profile = call.get(2, "reduction_profile")
        if operands.integer(profile) is not None:
            scalar = numeric.scalar(tensors.element_name(base) or numeric.NUMERIC)
            return Staged(scalar, RUNTIME, base.origin, base.sources, ev.epoch)
        return Staged(UNTYPED, RUNTIME, base.origin, base.sources, ev.epoch)
    first = operand(call, 0, "dtype" if name == "to" else "shape")
    if name == "to":
        if first and sort_of(first.value):
            signatures.require(ev, first, Due.DTYPE, name)
        return vector(ev, base, tensors.as_element(first and first.value), held.layout, call.node)
    shape = shape_of(first and first.value)
    before, after = layouts.size(held.layout), layouts.size(shape)
    if name == "reshape" and before and after and before != after:
        report(ev, call.node, Problem.RESHAPED_SIZE, name, [subject], before, after)
    return vector(ev, base, held.element, shape if name == "reshape" else ANY_LAYOUT, call.node)


@models("full", "full_like", "zeros_like", "ones_like")
def _filled(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    model = call.get(0, "shape" if name.endswith("full") else "a")
    if model is None:
        return None
    dtype = operands.given(call, 2 if "full" in name else 1, "dtype")
    element = tensors.as_element(dtype) if dtype else types.element_of(tensors.type_of(model))
    held = Vector(VECTOR, certain=True, element=element)
    held = tensors.with_layout(ev, held, shape_of(model), call.node)
    return tensors.fresh(ev, held, call.node, call.values)


@models("where")
def _where(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    test, then, otherwise = (operand(call, *at) for at in enumerate(("cond", "x", "y")))
    if test is None or then is None or otherwise is None:
        return None
    sides = [then, otherwise]
    names = [[name for cond, name in type_names(ev, s.value) if cond == TRUE] for s in sides]
    if all(names) and names[0] != names[1]:
        report(ev, call.node, Problem.UNEQUAL_TYPES, name, sides, names[0][0], names[1][0])
    element = types.element_of(then.value.type) or types.element_of(otherwise.value.type)
    made = vector(ev, test.value, element, _broadcast(ev, [test, *sides], call.node), call.node)
    if isinstance(made.type, Vector):
        made.type = replace(made.type, certain=True)
    return made


def _broadcast(ev: CuteInterpreter, sides: list[Operand], node: ast.AST) -> Layout:
    """The shape of an elementwise result. One operand of unknown type may decide it."""
    vectors = [side for side in sides if isinstance(side.value.type, Vector)]
    if not vectors:
        return ANY_LAYOUT
    shape = types.layout_of(vectors[0].value.type)
    for side in vectors[1:]:
        try:
            shape = algebra.broadcast(shape, types.layout_of(side.value.type))
        except Misfit:
            report(ev, node, Problem.NO_BROADCAST, "", [vectors[0], side])
            return ANY_LAYOUT
    others = [side.value for side in sides if side not in vectors]
    are_numbers = all(isinstance(v.type, Scalar) or choices.kind_of(v) for v in others)
    is_vague = any(v.type.name == numeric.FLOAT for v in others)
    return shape if are_numbers and not is_vague else ANY_LAYOUT


def operate(
    ev: CuteInterpreter, operator: str, subject: Staged, values: list[Value], node: ast.AST
) -> Value | None:
    """An operator on something of the library that is no scalar."""
    nodes = [node.operand] if isinstance(node, ast.UnaryOp) else operand_nodes(node)
    sides = [Operand(*pair) for pair in zip(nodes, values, strict=False)]
    is_numeric = operator in ARITHMETIC or operator in ("USub", "Lt", "LtE", "Gt", "GtE")
    unloaded = [side for side in sides if sort_of(side.value) is Sort.TENSOR]
    if unloaded and is_numeric and _has_no_operator_of_its_own(ev, operator, values):
        report(ev, unloaded[0].node, Problem.NOT_LOADED, "", unloaded)
    if isinstance(held := subject.type, Pointer) and operator in ("Add", "Sub"):
        step = operands.coordinate_of(ev, values[values[0] is subject])
        divisor = (step.divisor or step.number or 0) if isinstance(step, Index) else 0
        alignment = tensors.alignment_after(held, divisor)
        held = replace(held, element=tensors.element_of(ev, subject), alignment=alignment)
        return tensors.view(ev, subject, held, node, *values)
    if isinstance(subject.type, Vector):
        element = _result_element(ev, operator, values)
        is_elementwise = len(sides) == len(values) and (is_numeric or operator in ORDERINGS)
        shape = _broadcast(ev, sides, node) if is_elementwise else ANY_LAYOUT
        return vector(ev, subject, element, shape, node)
    for value in values:
        containers.lose_track(ev, value, node)
    return None


def _has_no_operator_of_its_own(ev: CuteInterpreter, operator: str, values: list[Value]) -> bool:
    is_format = type(values[0]) is Const and isinstance(values[0].value, str)
    method = ARITHMETIC.get(operator) or ORDERINGS.get(operator) or "neg"
    return not is_format and not patches.is_patched(ev, f"__{method}__")


def _result_element(ev: CuteInterpreter, operator: str, values: list[Value]) -> Value | None:
    if operator in ORDERINGS:
        return ev.external(numeric.BOOLEAN)
    elements = [types.element_of(value.type) for value in values]
    if len(values) == 1 or (elements[0] and elements[0] is elements[-1] and operator != "Div"):
        return None if tensors.element_name(values[0]) == numeric.BOOLEAN else elements[0]
    names = [next((n for cond, n in type_names(ev, v) if cond == TRUE), None) for v in values]
    if len(names) != 2 or not (names[0] in numeric.TYPES and names[1] in numeric.TYPES):
        return None
    are_integers = not any(name and numeric.is_float(name) for name in names)
    result = numeric.promoted(operator, *names)
    is_known = result in numeric.TYPES and not (are_integers and operator in ("Div", "Pow"))
    return ev.external(result) if result and is_known else None


def math(ev: CuteInterpreter, name: str, call: Call) -> Value | None:
    """A function of `cute.math` that takes one floating-point value, and gives one like it."""
    given = operand(call, 0)
    if given is None or numeric.short(name) not in FLOAT_MATH:
        return None
    if not signatures.require(ev, given, Due.VALUE, name):
        return None
    for cond, held in type_names(ev, given.value):
        if not numeric.is_float(held):
            report(ev, given.node, Problem.NOT_FLOAT, name, [given], held, when=cond)
    if isinstance(held_type := given.value.type, Vector):
        return vector(ev, given.value, held_type.element, held_type.layout, call.node)
    return None
