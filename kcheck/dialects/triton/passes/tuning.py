"""What goes wrong because a kernel is tuned: it runs many times, and its block size varies."""

import ast
from collections.abc import Iterator

from kcheck.dialects.triton.decorators import Tuner, listed
from kcheck.dialects.triton.facts import FixedGrid, RepeatedWrite
from kcheck.dialects.triton.passes.numbering import Numbering
from kcheck.dialects.triton.shapes import extent_of, violation
from kcheck.dialects.triton.state import Access, TritonInterpreter
from kcheck.dialects.triton.types import Argument
from kcheck.dialects.triton.values import Tensor, parts, type_of
from kcheck.engine.python.constants import ORDERINGS
from kcheck.engine.values import Const, Seq, Sym, Value

# Applied twice, these give what they gave once.
_IDEMPOTENT = frozenset(
    {"cast", "view", "where", "maximum", "minimum", "clamp", "abs", "floor", "ceil", "sort"}
    | {"either", "BitAnd", "BitOr", *ORDERINGS}
)
_ADDRESSING = frozenset({"Add", "Sub", "Mult", "view", "cast", "make_block_ptr"})


def repeated_writes(ev: TritonInterpreter, tuner: Tuner) -> Iterator[RepeatedWrite]:
    kept = [
        listed(ev, tuner.call.get(i, k)) for i, k in ((3, "reset_to_zero"), (4, "restore_value"))
    ]
    if not tuner.times_configs or tuner.has_hook or None in kept:
        return
    protected = {name for names in kept for name in names or ()}
    by_tensor: dict[Value, list[tuple[Argument, Access]]] = {}
    for access in ev.dsl.trace.accesses:
        if argument := type_of(access.pointer).argument:
            by_tensor.setdefault(argument.value, []).append((argument, access))
    number = Numbering()
    for own in by_tensor.values():
        if protected.isdisjoint(argument.name for argument, _ in own):
            if found := _first_repeated([access for _, access in own], number):
                argument = next(argument for argument, access in own if access is found)
                place, is_known = (tuner.decorator.module, tuner.node), tuner.configs is not None
                is_atomic = found.op != "store"
                yield RepeatedWrite(
                    found.node, argument, is_atomic, place, is_known, site=found.site
                )


def _first_repeated(accesses: list[Access], number: Numbering) -> Access | None:
    """The first write to one tensor, if running it again changes the result."""
    stores = [access for access in accesses if access.op not in ("load", "atomic_add")]
    if not stores:
        return next((access for access in accesses if access.op == "atomic_add"), None)
    store = stores[0]
    earlier = accesses[: accesses.index(store)]
    loads = {
        a.value for a in earlier if a.op == "load" and number(a.pointer) == number(store.pointer)
    }
    if loads and store.op == "store" and store.value:
        for part in parts(store.value, _IDEMPOTENT):
            if type(part) is Tensor and part.op not in _IDEMPOTENT and _reads(part, loads):
                return store
    return None


def _reads(value: Tensor, loads: set[Value | None]) -> bool:
    """Whether it is computed from one of the loads, other than as the address of another load."""
    seen = {value}
    for part in (pending := [value]):
        for operand in part.operands if part.op != "load" else ():
            if type(operand) is Tensor and operand not in seen:
                seen.add(operand)
                pending.append(operand)
    return not loads.isdisjoint(seen - {value})


def check_grid(ev: TritonInterpreter, grid: Seq, launch: ast.AST) -> None:
    """A grid of `cdiv(n, 256)` programs, each of which does one tuned block that may be smaller."""
    trace = ev.dsl.trace
    divisors = [_divisor(ev, size) for size in grid.items]
    for access in trace.accesses if any(divisors) and not trace.strides_grid else ():
        terms = [part for part in parts(access.pointer, _ADDRESSING) if type(part) is Tensor]
        if access.op == "load" or any(term.op == "index" for term in terms):
            continue
        for product in (term for term in terms if term.op == "Mult"):
            for program, block in (product.operands, product.operands[::-1]):
                axis = _axis(program)
                divisor = divisors[axis] if axis is not None and axis < len(divisors) else None
                if divisor and divisor is not block and block in trace.tuned:
                    if found := violation(ev, [extent_of(divisor), block], int.__gt__):
                        name = min(key.spelling for key in trace.tuned[block].keys)
                        assumed, actual = found[1]
                        ev.record(FixedGrid(launch, name, assumed, actual, product.place))
                        return


def _axis(value: Value) -> int | None:
    """That of `tl.program_id`, perhaps after a cast."""
    for part in parts(value, frozenset({"cast"})):
        if (
            type(part) is Tensor
            and part.op == "program_id"
            and type(axis := part.operands[0]) is Const
        ):
            return int(axis.value)
    return None


def _divisor(ev: TritonInterpreter, size: Value) -> Value | None:
    """What a size of the grid was divided by."""
    for key, term in ev.symbols.terms.items() if type(size) is Sym else ():
        if term is size and isinstance(key, tuple) and key[0] in ("cdiv", "FloorDiv"):
            return key[-1] if isinstance(key[-1], Value) else None
    return None
