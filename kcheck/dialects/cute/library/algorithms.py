"""What the copies and `gemm` ask of their operands."""

from __future__ import annotations

from kcheck.dialects.cute import algebra, numeric, tensors
from kcheck.dialects.cute.library import elements, instructions, operands
from kcheck.dialects.cute.library.atoms import atom_of
from kcheck.dialects.cute.library.instructions import Family
from kcheck.dialects.cute.library.operands import operand, report
from kcheck.dialects.cute.library.registry import checks
from kcheck.dialects.cute.misuses import Axis, Operand, Problem
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine import layouts
from kcheck.engine.arguments import Call
from kcheck.engine.layouts import Layout, Leaf, Modes
from kcheck.engine.types import Atom, Space, Tensor
from kcheck.engine.values import External

_GEMM_AXES = (
    (Axis.M, ("a", 1), ("d", 1)),
    (Axis.N, ("b", 1), ("d", 2)),
    (Axis.K, ("a", 2), ("b", 2)),
)
"""The modes of rank-3 operands that must be of one size."""


def _tensor(given: Operand) -> Tensor:
    return given.value.type if isinstance(given.value.type, Tensor) else tensors.ANY_TENSOR


def _modes(given: Operand) -> Modes:
    return layouts.top_modes(_tensor(given).layout)


def _first_and_rest(given: Operand) -> tuple[Layout, Layout]:
    modes = _modes(given)
    return layouts.first_mode(modes), Modes(modes.items[1:], modes.open)


def _ranks_differ(a: Operand, b: Operand) -> bool:
    fewer, more = sorted((_modes(a), _modes(b)), key=lambda modes: len(modes.items))
    return not fewer.open and len(fewer.items) < len(more.items)


def _widths_differ(ev: CuteInterpreter, name: str, call: Call, pair: list[Operand]) -> bool:
    first, second = (tensors.element_name(each.value) or "" for each in pair)
    widths = numeric.whole_width(first), numeric.whole_width(second)
    if None in widths or widths[0] == widths[1]:
        return False
    report(ev, call.node, Problem.UNEQUAL_WIDTHS, name, pair, first, second)
    return True


@checks("autovec_copy", "basic_copy")
def _plain_copy(ev: CuteInterpreter, name: str, call: Call) -> None:
    source, target = operand(call, 0, "src"), operand(call, 1, "dst")
    if source is None or target is None:
        return
    pair, is_vectorised = [source, target], name.endswith("autovec_copy")
    if is_vectorised:
        for each in pair:
            operands.demand_static(ev, _tensor(each).layout, each.node, numeric.short(name))
    first, second = (layouts.size(_tensor(each).layout) for each in pair)
    if (is_vectorised or (first and second)) and _widths_differ(ev, name, call, pair):
        return
    # `autovec_copy` may fill the start of a longer destination.
    if first and second and (first > second or (first < second and not is_vectorised)):
        report(ev, call.node, Problem.UNEQUAL_SIZES, name, [target, source], second, first)


@checks("copy")
def _copy(ev: CuteInterpreter, name: str, call: Call) -> None:
    tiled, source, target = (operand(call, *at) for at in enumerate(("atom", "src", "dst")))
    if tiled is None or source is None or target is None:
        return
    atom, pair = atom_of(tiled.value), [source, target]
    for each, due in zip(pair, instructions.route_of(atom), strict=True):
        if due and (space := _tensor(each).space) and space is not due:
            report(ev, each.node, Problem.WRONG_SPACE, name, [each, tiled], space, due)
            return
    if instructions.needs_barrier(atom) and "tma_bar_ptr" not in call.kwargs:
        report(ev, call.node, Problem.NO_BARRIER, name, [tiled])
    if _widths_differ(ev, name, call, pair) or not _shapes_fit(ev, name, call, atom, pair):
        return
    if instructions.is_per_thread(atom) and atom.bits:
        if not all(_can_move_at_once(ev, name, each, tiled, atom.bits) for each in pair):
            return
    if (predicate := operand(call, 3, "pred")) and instructions.is_per_thread(atom):
        _check_predicate(ev, name, predicate, source)


def _shapes_fit(
    ev: CuteInterpreter, name: str, call: Call, atom: Atom, pair: list[Operand]
) -> bool:
    if not all(tensors.is_tensor(each.value) for each in pair):
        return True
    if _ranks_differ(*pair):
        report(ev, call.node, Problem.UNEQUAL_RANKS, name, pair)
        return False
    sides = zip((Axis.FIRST, Axis.REST), *map(_first_and_rest, pair), strict=True)
    for axis, source, target in sides:
        first, second = layouts.size(source), layouts.size(target)
        # Other instructions may hand out more values than each thread puts in.
        is_compared = axis is Axis.REST or instructions.is_per_thread(atom)
        if is_compared and first and second and first != second:
            report(ev, call.node, Problem.UNEQUAL_MODES, name, pair, axis, first, second)
            return False
    return True


def _can_move_at_once(
    ev: CuteInterpreter, name: str, given: Operand, tiled: Operand, bits: int
) -> bool:
    held, pair = _tensor(given), [given, tiled]
    width = tensors.element_width(held.element)
    if not width or bits <= width:
        return True
    first = layouts.first_mode(held.layout)
    size = layouts.size(first)
    step = next((leaf for leaf in layouts.leaves(first) if layouts.size(leaf) != 1), None)
    if isinstance(step, Leaf) and algebra.as_dynamic(step.stride):
        return True  # the compiler then checks nothing
    if size and size * width < bits:
        if layouts.rank(held.layout) != 1:
            return True  # the compiler then takes values from the other modes
        report(ev, given.node, Problem.SHORT_FOR_COPY, name, pair, size * width, bits)
    elif stride := _gap(first, step):
        report(ev, given.node, Problem.STRIDED, name, pair, stride, bits)
    elif held.alignment and held.alignment * 8 < bits and held.space is not Space.REGISTER:
        report(ev, given.node, Problem.UNALIGNED, name, pair, held.alignment, bits)
    else:
        return True
    return False


def _gap(mode: Layout, step: Layout | None) -> int | None:
    """The stride of a mode's first elements, if it is not 1 and they are all that it has, or all
    that one instruction takes."""
    if not isinstance(step, Leaf) or not isinstance(step.stride, int) or step.stride <= 1:
        return None
    others = [leaf for leaf in layouts.leaves(mode) if leaf is not step]
    may_be_dense = any(isinstance(leaf, Leaf) and leaf.stride == 1 for leaf in others)
    return step.stride if (layouts.size(step) or 0) > 1 and not may_be_dense else None


def _check_predicate(ev: CuteInterpreter, name: str, predicate: Operand, source: Operand) -> None:
    """It has the source's shape, less the part of the first mode that one instruction moves."""
    (entries, entries_after), (values, values_after) = map(_first_and_rest, (predicate, source))
    if not isinstance(values, Modes) or layouts.rank(values) != 2:
        return
    pair, given, due = [predicate, source], layouts.size(entries), layouts.size(values.items[1])
    first, second = layouts.size(entries_after), layouts.size(values_after)
    if given and due and given != due:
        report(ev, predicate.node, Problem.PREDICATE_SIZE, name, pair, given, due)
    elif first and second and first != second:
        report(ev, predicate.node, Problem.UNEQUAL_MODES, name, pair, Axis.REST, first, second)


@checks("gemm")
def _gemm(ev: CuteInterpreter, name: str, call: Call) -> None:
    found = {key: operand(call, at, key) for at, key in enumerate(("atom", "d", "a", "b", "c"))}
    given = {key: each for key, each in found.items() if each}
    if len(given) < len(found):
        return
    mma = given.pop("atom")
    if _fit_instruction(ev, name, mma, given):
        _check_gemm_shapes(
            ev, name, call, {k: v for k, v in given.items() if tensors.is_tensor(v.value)}
        )


def _fit_instruction(
    ev: CuteInterpreter, name: str, mma: Operand, given: dict[str, Operand]
) -> bool:
    atom = atom_of(mma.value)
    for key, each in given.items():
        letter, held = "C" if key == "d" else key.upper(), tensors.element_name(each.value)
        if not instructions.holds_in_registers(atom, letter):
            continue
        due, space = (
            atom.elements["ABC".index(letter)] if atom.elements else None,
            _tensor(each).space,
        )
        if held and type(due) is External and numeric.is_dtype(due.name) and held != due.name:
            report(ev, each.node, Problem.INSTRUCTION_TYPE, name, [each, mma], held, due.name)
            return False
        if (
            space not in (None, Space.REGISTER)
            and instructions.family_of(atom) is not Family.UNIVERSAL
        ):
            report(ev, each.node, Problem.WRONG_SPACE, name, [each, mma], space, Space.REGISTER)
            return False
    return True


def _check_gemm_shapes(
    ev: CuteInterpreter, name: str, call: Call, given: dict[str, Operand]
) -> None:
    for first, second in ("ab", "cd"):
        if first in given and second in given and _ranks_differ(given[first], given[second]):
            report(ev, call.node, Problem.UNEQUAL_RANKS, name, [given[first], given[second]])
            return
    ranks = {key: layouts.rank(_tensor(each).layout) for key, each in given.items()}
    if ranks.get("a") != 3 and ranks.get("b") != 3:
        return
    for axis, *places in _GEMM_AXES:
        if all(ranks.get(key) == 3 for key, _ in places):
            a, b = (layouts.size(_modes(given[key]).items[mode]) for key, mode in places)
            if a and b and a != b:
                pair = [given[key] for key, _ in places]
                report(ev, call.node, Problem.UNEQUAL_MODES, name, pair, axis, a, b)
                return


@checks("print_tensor")
def _print_tensor(ev: CuteInterpreter, name: str, call: Call) -> None:
    if tensor := operand(call, 0, "tensor"):
        elements.note_access(ev, tensor, name)
