"""The words for each misuse of an operand."""

import ast
from typing import NamedTuple

from kcheck.diagnostics.model import Edit, Fix
from kcheck.diagnostics.rule import Rule
from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.library.operands import stored_expression
from kcheck.dialects.cute.misuses import (
    Detail,
    HostMisuse,
    Misuse,
    Operand,
    OutsideTrace,
    Problem,
    Setting,
    Sort,
)
from kcheck.dialects.cute.rules import tensors as rules
from kcheck.dialects.cute.rules.registry import CHECKS
from kcheck.dialects.cute.rules.specialisations import MISMATCH, WRONG_TYPE
from kcheck.engine.facts import Mismatch
from kcheck.engine.layouts import Layout, Leaf, Modes, Opaque
from kcheck.engine.types import Atom, Shaped, Space, layout_of
from kcheck.engine.values import Staged
from kcheck.rules.doubts import OTHER_RANK, Doubt
from kcheck.rules.finding import Finding, Mark
from kcheck.rules.layouts import modes_text, shape_text, type_text
from kcheck.rules.specialisations import misfit_words
from kcheck.semantic.syntax import quoted

_MAX_CHOICES_LISTED = 4
_MAY_BE_MAPPED = Doubt("warning", "it compiles, and works if the CPU can reach that memory too")
_SPACES = {
    Space.GLOBAL: "global memory",
    Space.SHARED: "shared memory",
    Space.REGISTER: "registers",
    Space.TENSOR: "tensor memory",
    Space.GENERIC: "the generic address space",
}


class _Wording(NamedTuple):
    """In each text, `{a}` and `{b}` are the operands, `{0}` and so on the details."""

    rule: Rule
    message: str
    help: str
    code: str | None = None


_BY_OP, _VALUE, _TYPE = "ARG_REJECTED_BY_OP", "ValueError", "TypeError"
_WORDINGS = {
    Problem.COORDINATE_COUNT: _Wording(
        rules.COORDINATE,
        "{mode} has {modes}, but gets {coordinates}",
        "give one coordinate for each mode, with None for each that stays",
        _BY_OP,
    ),
    Problem.TOO_FEW_MODES: _Wording(
        rules.COORDINATE,
        "{mode} has {modes}, but {operation} needs at least {1}",
        "count the modes that are left after the last slice",
    ),
    Problem.RANKS_DISAGREE: _Wording(
        rules.COORDINATE,
        "{a} gets a coordinate of length {0} here, and one of length {1} elsewhere",
        "give one coordinate for each mode in both places",
        _BY_OP,
    ),
    Problem.NOT_A_COORDINATE: _Wording(
        rules.COORDINATE,
        "{a} is {0}, but a coordinate holds only integers and None",
        "use `//` for an index, None for a whole mode, and `local_tile` for part of one",
    ),
    Problem.EMPTY_GROUP: _Wording(
        rules.COORDINATE,
        "{operation} gets the modes from {0} up to {1}, which are none",
        "give the first mode, and then the one after the last",
        _VALUE,
    ),
    Problem.STORED_TYPE: _Wording(
        rules.ELEMENT,
        "{b} is {1}, but {a} holds {0}",
        "convert it to {0}: a store only widens, and within one kind",
    ),
    Problem.UNEQUAL_TYPES: _Wording(
        rules.ELEMENT,
        "{a} is {0} and {b} is {1}, but {operation} needs one type",
        "convert one of them",
        _VALUE,
    ),
    Problem.UNEQUAL_WIDTHS: _Wording(
        rules.ELEMENT,
        "{a} holds {0} and {b} holds {1}, but {operation} converts nothing",
        "load the values, convert them with `.to`, and store them",
    ),
    Problem.INSTRUCTION_TYPE: _Wording(
        rules.ELEMENT,
        "{a} holds {0}, but {b} takes {1} there",
        "make the fragment with {1}, or choose an instruction for {0}",
    ),
    Problem.NOT_FLOAT: _Wording(
        rules.ELEMENT,
        "{a} is {0}, but {operation} takes only floating-point values",
        "convert it to `Float32`",
    ),
    Problem.UNEQUAL_SIZES: _Wording(
        rules.SHAPE,
        "{b} has {1} elements, but {a} has {0}",
        "slice or tile both in the same way",
    ),
    Problem.RESHAPED_SIZE: _Wording(
        rules.SHAPE,
        "{a} has {0} elements, but is reshaped to {1}",
        "keep the number of elements",
        _VALUE,
    ),
    Problem.NO_BROADCAST: _Wording(
        rules.SHAPE,
        "{a} has the shape {shape_a} and {b} has {shape_b}, which do not broadcast",
        "shapes line up from the left, and only an extent of 1 is repeated",
    ),
    Problem.STRIDE_PROFILE: _Wording(
        rules.SHAPE,
        "the strides {a} are not nested like the shape {b}",
        "give one stride for each extent",
        _VALUE,
    ),
    Problem.UNEQUAL_RANKS: _Wording(
        rules.SHAPE,
        "{a} has {modes_a}, but {b} has {modes_b}",
        "slice both down to the same modes",
        _VALUE,
    ),
    Problem.UNEQUAL_MODES: _Wording(
        rules.SHAPE,
        "{a} and {b} differ in {0}: {1} against {2}",
        "partition both for the same tile",
    ),
    Problem.PREDICATE_SIZE: _Wording(
        rules.SHAPE,
        "the first mode of {a} has {0} entries, but copying that of {b} takes {1}",
        "give the predicate one entry for each instruction: `cute.size(src, mode=[0, 1])`",
        "INTERNAL",
    ),
    Problem.SHORT_FOR_COPY: _Wording(
        rules.SHAPE,
        "{a} holds {0} bits, but {b} copies {1} at once",
        "give each thread more values, or copy fewer bits",
        "INTERNAL",
    ),
    Problem.NOT_LOADED: _Wording(
        rules.MISSING_LOAD,
        "{a} is a tensor, but {operation} needs its contents",
        "read them with `.load()`",
    ),
    Problem.WRONG_SORT: _Wording(
        rules.OPERAND,
        "{a} is {0}, but {operation} needs {1} here",
        "check the order of the arguments, and what each one is",
    ),
    Problem.WRONG_PART: _Wording(
        rules.OPERAND,
        "{0} is no extent, but is part of {1} for {operation}",
        "make it of integers, and check the order of the arguments",
    ),
    Problem.EMPTY_EXTENT: _Wording(
        rules.OPERAND,
        "{operation} gets an extent of {0}",
        "make each extent positive, and check the order of the arguments",
    ),
    Problem.UNSUPPORTED_SETTING: _Wording(
        rules.OPERAND,
        "{operation} does not exist for {a}",
        "here it takes {0}",
    ),
    Problem.COMPOSED_OPERAND: _Wording(
        rules.OPERAND,
        "{a} has the swizzle in its layout, but a warpgroup instruction needs it in the pointer",
        "make the tensor from `layout.outer`, with `swizzle=layout.inner`",
    ),
    Problem.NO_DESCRIPTOR: _Wording(
        rules.OPERAND,
        "{a} has a layout in shared memory that no warpgroup instruction can read",
        "tile one of the atoms from `warpgroup.make_smem_layout_atom`",
    ),
    Problem.WRONG_SPACE: _Wording(
        rules.SPACE,
        "{a} is in {0}, but {b} needs it in {1}",
        "check the order of the operands, and the space that each pointer was made with",
    ),
    Problem.HOST_ACCESS: _Wording(
        rules.SPACE,
        "{a} is in global memory, but this code runs on the CPU",
        "move this into a kernel",
    ),
    Problem.UNALIGNED: _Wording(
        rules.MISALIGNED,
        "{a} is known to be aligned to only {0} bytes, but {b} copies {1} bits at once",
        "promise more with `assumed_align`, `cute.assume` or `.align`, or copy fewer bits",
        "INTERNAL",
    ),
    Problem.STRIDED: _Wording(
        rules.MISALIGNED,
        "the elements of {a} lie {0} apart, but {b} copies {1} contiguous bits",
        "lay each thread's values along the mode of stride 1",
        "INTERNAL",
    ),
    Problem.NO_ATTRIBUTE: _Wording(
        WRONG_TYPE,
        "{a} is of the class {0}, which has no {operation}",
        "use what the class has, or a function of `cute`",
        "AttributeError",
    ),
    Problem.ALIAS_CALLED: _Wording(
        WRONG_TYPE,
        "{a} is only an alias for annotations, and cannot be called",
        "write a plain integer or tuple",
        _TYPE,
    ),
    Problem.FUNCTION_SUBSCRIPTED: _Wording(
        WRONG_TYPE,
        "{a} is a function, but is subscripted",
        "launch a kernel as `kernel(...).launch(grid=..., block=...)`",
        _TYPE,
    ),
    Problem.BAD_ARGUMENTS: _Wording(
        MISMATCH, "{operation} {0}", "make the arguments fit the parameters", _TYPE
    ),
    Problem.NO_BARRIER: _Wording(
        MISMATCH,
        "{a} is a TMA load, but {operation} gets no `tma_bar_ptr`",
        "pass the barrier that the load signals as `tma_bar_ptr=`",
        _VALUE,
    ),
}
_INSTEAD = {
    "size": "use `cute.size(x)` or `x.shape`",
    "len": "use `cute.size(x)`",
    "numel": "use `cute.size(x)`",
    "ndim": "use `cute.rank(x)`",
    "sum": "use `x.load().reduce(cute.ReductionOp.ADD, 0, 0)`",
    **dict.fromkeys("xyz", "unpack the tuple, or subscript it"),
}


def _setting_text(setting: Setting) -> str:
    names = [f"`{numeric.short(str(choice))}`" for choice in setting.choices]
    if len(names) > _MAX_CHOICES_LISTED:
        names = [f"{names[0]}, {names[1]}, ... {names[-1]}"]
    listed = " or ".join(names)
    return f"{listed} as {setting.axis}" if setting.axis else listed


def _detail_text(detail: Detail) -> str:
    if isinstance(detail, Mismatch):
        return misfit_words(detail, of_fields=False)
    if isinstance(detail, Setting):
        return _setting_text(detail)
    if isinstance(detail, Space):
        return _SPACES[detail]
    return f"`{numeric.short(detail)}`" if isinstance(detail, str) else str(detail)


def _with_shape(layout: Layout) -> str:
    """As in "4 modes, `((1,4),2,8,k)`", without a shape that tells nothing more."""
    if isinstance(layout, Leaf):
        return f"the plain extent `{shape_text(layout)}`"
    shape = shape_text(layout)
    return modes_text(layout) + f", `{shape}`" * bool(shape.strip("(?,.)"))


def _stored_node(fact: Misuse, operand: Operand) -> ast.AST | None:
    """The expression that gives an operand. An assignment to a subscript knows only its target."""
    node = operand.node
    if not isinstance(node, ast.Subscript) or not isinstance(node.ctx, ast.Store):
        return node
    return stored_expression(fact.frame, node)


def _words(fact: Misuse) -> dict[str, str]:
    is_store = isinstance(fact.node, ast.Subscript) and isinstance(fact.node.ctx, ast.Store)
    unnamed = "the store" if is_store else "the operator"
    words = {"operation": f"`{fact.operation}`" if fact.operation else unnamed}
    for letter, operand in zip("ab", fact.operands, strict=False):
        node, layout = _stored_node(fact, operand), layout_of(operand.value.type)
        words[letter] = quoted(node) if isinstance(node, ast.expr) else "the value"
        words[f"shape_{letter}"] = f"`{shape_text(layout)}`"
        words[f"modes_{letter}"] = _with_shape(layout)
    match fact.details:
        case (Leaf() | Modes() | Opaque() as mode, int(count), tuple(path)):
            place = f"mode {list(path)} of " if path else ""
            words["mode"], words["modes"] = place + words["a"], _with_shape(mode)
            words["coordinates"] = f"{count} coordinate{'s' * (count != 1)}"
            if isinstance(mode, Leaf):
                words["coordinates"] = f"a tuple of {count}"
    return words


def _marks(fact: Misuse) -> list[Mark]:
    if fact.problem is Problem.RANKS_DISAGREE:
        return [Mark(fact.frame.module, fact.operands[1].node, f"it gets {fact.details[1]} here")]
    is_of_shapes = _WORDINGS[fact.problem].rule in (rules.COORDINATE, rules.SHAPE)
    marks = []
    for _, value in fact.operands:
        held = value.type
        place = value.origin if isinstance(value, Staged) else None
        if isinstance(held, Atom):
            place = held.made_at
        elif isinstance(held, Shaped) and (is_of_shapes or not place):
            place = held.shaped_at
        if place and held.name:
            marks.append(Mark(place.module, place.node, f"`{type_text(held)}` comes from here"))
    return marks


def _fix(fact: Misuse) -> Fix | None:
    span = fact.frame.module.span
    nodes = [_stored_node(fact, operand) for operand in fact.operands]
    if fact.problem is Problem.NOT_LOADED:
        spelt = [
            node for node in nodes if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript))
        ]
        if len(spelt) == len(nodes) and all(isinstance(node.ctx, ast.Load) for node in spelt):
            edits = tuple(Edit("replace", span(node), "$0.load()") for node in spelt)
            return Fix("load the tensor", edits, safe=False)
    if fact.problem is Problem.STORED_TYPE and isinstance(nodes[1], ast.expr):
        if fact.when == fact.use_reached:
            wanted, value = f"${{{fact.details[0]}}}", fact.operands[1].value
            code = f"{wanted}($0)" if not isinstance(value.type, Shaped) else f"$0.to({wanted})"
            title = f"convert it to `{numeric.short(str(fact.details[0]))}`"
            return Fix(title, (Edit("replace", span(nodes[1]), code),), safe=False)
    return None


def _is_tried(fact: Misuse) -> bool:
    """Whether a handler allows for releases in which the library differs."""
    function = fact.frame.function
    blocks = ast.walk(function.node) if function else ()
    tried = (
        s for block in blocks if isinstance(block, ast.Try) and block.handlers for s in block.body
    )
    return any(fact.node in ast.walk(statement) for statement in tried)


@CHECKS.on(HostMisuse)
@CHECKS.on(Misuse)
def _misuse(fact: Misuse) -> Finding | None:
    if fact.problem in (Problem.NO_ATTRIBUTE, Problem.BAD_ARGUMENTS) and _is_tried(fact):
        return None
    wording, words = _WORDINGS[fact.problem], _words(fact)
    details = [_detail_text(detail) for detail in fact.details]
    message, remedy = (text.format(*details, **words) for text in wording[1:3])
    if fact.problem is Problem.NO_ATTRIBUTE:
        remedy = _INSTEAD.get(fact.operation, remedy)
    if Sort.ARRAY in fact.details:
        remedy = "wrap it in `from_dlpack`"
    compiles = fact.problem is Problem.HOST_ACCESS and fact.operation != "print_tensor"
    return Finding(
        wording.rule,
        message,
        "used here",
        _marks(fact),
        remedy,
        wording.code,
        _fix(fact),
        cause=fact.operands[0].value if Sort.ARRAY in fact.details else None,
        doubts=[_MAY_BE_MAPPED] * compiles,
        calls=True,
        doubted_if=[OTHER_RANK],
        least_severity="warning",
        needs_every_case=fact.is_guarded and wording.rule is not rules.ELEMENT,
    )


@CHECKS.on(OutsideTrace)
def _outside_trace(fact: OutsideTrace) -> Finding:
    return Finding(
        rules.OUTSIDE_TRACE,
        f"`{fact.operation}` is called outside any trace",
        "this runs as plain Python",
        help="move it into a `@cute.jit` function, or compute with plain integers",
        code="CALL_OUTSIDE_JIT",
        cause=fact.frame.function and fact.frame.function.node,
        calls=True,
    )
