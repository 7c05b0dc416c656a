"""Searches the specialisations, and a few sizes, for an execution that shows a fault.

A size that the code leaves open is tried with several values, and in several orders with the
others. A fault counts only if each of these shows it, so that it rests on no relation between
sizes that the code does not state.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Generic, NamedTuple, TypeVar

from kcheck.device.executions import Execution, Undecided, execute
from kcheck.device.inputs import Inputs
from kcheck.device.integers.formulas import Counter
from kcheck.device.integers.samples import PerThread
from kcheck.device.paths import Guard
from kcheck.device.program import Statement
from kcheck.device.threads import WARP, Threads
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import Sym, Value
from kcheck.logic.atoms import FIRST_INPUT
from kcheck.logic.bdd import Cond

_Found = TypeVar("_Found")
ELEMENTS = (64, 256, 1024)
"""The values to try for sizes that count elements or threads."""
WARPS = (2, 4, 8)
_MAX_SIZES = 6
_MAX_RUNS = 16
_MAX_RUNS_WITH_FAULT = 128
_MAX_RESULTS = 4
_PASSES_RUN = 8
"""A longer loop is run for its first and last passes."""
_PASSES_NESTED = 64


class Witness(NamedTuple, Generic[_Found]):
    when: Cond
    found: _Found
    sizes: dict[Value, int]
    """Empty if the code fixes all that matter."""
    is_ragged: bool = False
    """It takes a size that does not divide evenly, where the code rounds a quotient up."""


def specialisations(
    inputs: Inputs, when: Cond, run: Callable[[Cond], _Found | None], most: int = _MAX_RUNS
) -> list[tuple[Cond, _Found]]:
    """Run within `when`, and split it wherever the run meets a value that differs.

    Equal results are joined, so that a split that makes no difference leaves no trace.
    """
    pending, runs = [when], 0
    results: list[_Found] = []
    conds: list[Cond] = []
    while pending and runs < (max(most, _MAX_RUNS_WITH_FAULT) if results else most):
        when, runs = pending.pop(), runs + 1
        try:
            found = run(when)
        except Undecided as undecided:
            cond = undecided.cond
            pending += inputs.logic.without(when, cond), inputs.logic.both(when, cond)
        else:
            if found in results:
                place = results.index(found)
                conds[place] = inputs.logic.either(conds[place], when)
            elif found is not None:
                results.append(found)
                conds.append(when)
    return list(zip(conds, results, strict=True))[:_MAX_RESULTS]


def search(
    inputs: Inputs,
    when: Cond,
    values: Iterable[Value],
    examine: Callable[[Execution], _Found | None],
    least_size: int = 2,
    assumed_threads: int = WARP,
    scale: Sequence[int] = ELEMENTS,
    has_fixed_capacity: bool = False,
) -> Iterator[Witness[_Found]]:
    """Examine the first and the last block. `values` are all that the outcome depends on.

    Against a fixed capacity, any large size is a fault, so small ones must show it too.
    """
    values = list(values)
    roots = inputs.roots(values)
    leaves = sorted(filter(inputs.is_size, roots), key=_age)
    if len(leaves) > _MAX_SIZES:
        return
    ragged = _rounded_up(inputs, [*values, *roots]).intersection(leaves)
    samples = _samples(inputs, leaves, ragged, least_size, scale)
    if has_fixed_capacity and ragged:
        samples.append(dict.fromkeys(leaves, least_size))
    variables = (inputs.scalars.variables.get(root) for root in roots)
    positions = (
        (False, True) if any(v and v.counts is Counter.BLOCK for v in variables) else (False,)
    )

    def run(narrowed: Cond) -> Witness[_Found] | None:
        witness = None
        for sizes in samples:
            blocks = [execute(inputs, narrowed, sizes, p, assumed_threads) for p in positions]
            found = next((f for f in map(examine, blocks) if f is not None), None)
            if found is None or not _admits(blocks[0], narrowed):
                return None
            witness = witness or Witness(when, found, sizes, bool(ragged))
        return witness

    for narrowed, witness in specialisations(inputs, when, run):
        yield witness._replace(when=narrowed)


def _age(leaf: Value) -> tuple[int, int, int]:
    """An order that is the same in every run."""
    text = leaf.text if type(leaf) is Sym else None
    return leaf.sources, getattr(text, "lineno", 0), getattr(text, "col_offset", 0)


def _rounded_up(inputs: Inputs, values: list[Value]) -> set[Value]:
    """The sizes in the dividends of divisions that round up."""
    scalars, found = inputs.scalars, set[Value]()
    ranges = [part for value in values for part in inputs.range_of(value)]
    for part in scalars.parts([*values, *ranges]) if inputs.kernel.sizes_are_open else ():
        operator, operands = scalars.formula(part) or ("", ())
        inner = scalars.formula(scalars.uncast(operands[0])) if operator == "FloorDiv" else None
        if operator in ("ceildiv", "align_up") or (inner and inner.operator in ("Add", "Sub")):
            dividend = inputs.leaves(operands[0])
            if all(map(inputs.is_size, dividend)):
                found |= dividend - inputs.leaves(operands[1])
    return found


def _samples(
    inputs: Inputs, leaves: list[Value], ragged: set[Value], least: int, scale: Sequence[int]
) -> list[dict[Value, int]]:
    rising = [scale[place * len(scale) // len(leaves)] for place in range(len(leaves))]
    rows = [[scale[0]] * len(leaves), [scale[-1]] * len(leaves), rising, rising[::-1]]
    if not ragged or len(leaves) > 2:
        of_block = set(inputs.roots(inputs.block_extents())) if least > 1 else ()
        rows.append([scale[0] if leaf in of_block else least for leaf in leaves])
    return [
        {leaf: size + (leaf in ragged) for leaf, size in zip(leaves, row, strict=True)}
        for row in dict.fromkeys(map(tuple, rows))
    ]


def _admits(execution: Execution, when: Cond) -> bool:
    """Whether the sizes surely pass the static tests on the way, and the code's own checks."""
    if not execution.sizes:
        return True
    inputs, sources = execution.inputs, 0
    for size in execution.sizes:
        sources |= size.sources & -FIRST_INPUT
    logic, left = inputs.logic, execution.restrict(when)
    for assumption in inputs.program.assumptions:
        if inputs.atoms.sources_of(assumption) & sources or not sources:
            if not logic.both(left, execution.restrict(assumption)):
                return False
    return bool(left)


class Visit(NamedTuple):
    statement: Statement | None
    """None where passes of a loop are left out."""
    execution: Execution
    threads: Threads
    when: Cond


def visits(execution: Execution, statements: Sequence[Statement]) -> Iterator[Visit]:
    """The statements in the order in which a block runs them, with those who do."""
    return _visits(execution, statements, 0, execution.everyone, _PASSES_NESTED)


def _visits(
    here: Execution, statements: Sequence[Statement], depth: int, threads: Threads, passes: int
) -> Iterator[Visit]:
    for guards, group in groupby(statements, lambda s: s.at.path[depth : depth + 1]):
        inner = list(group)
        if not guards:
            for statement in inner:
                if when := here.inputs.logic.both(here.when, here.restrict(statement.at.when)):
                    yield Visit(statement, here, threads, when)
        elif guards[0].is_loop:
            yield from _loop(here, guards[0], inner, depth + 1, threads, passes)
        elif (narrowed := here.narrow(threads, guards[0])).bits:
            yield from _visits(here, inner, depth + 1, narrowed, passes)


def _loop(
    outer: Execution, guard: Guard, body: list[Statement], depth: int, threads: Threads, most: int
) -> Iterator[Visit]:
    loop = guard.region
    assert loop
    passes = outer.passes(loop) if guard.kind is RegionKind.FOR else None
    if isinstance(passes, PerThread):
        passes = max(passes[thread] for thread in threads.members())
    half = max(min(most, _PASSES_RUN) // 2, 1)
    counts = list(range(2 if passes is None else min(passes, 2 * half)))
    if passes is not None and passes > len(counts):
        counts[half:] = range(passes - half, passes)
    for position, count in enumerate(counts):
        here = outer.during(loop, count)
        if guard.kind is RegionKind.FOR:
            inside = outer.narrow(threads, guard, count)
            here.is_guessed |= passes is None and count > 0
        else:
            inside = threads = here.narrow(threads, guard)
            is_known = guard.test and isinstance(here.of(guard.test), (int, PerThread))
            here.is_guessed |= not is_known and count > 0
        if not inside.bits:
            return
        if count != position == half:
            yield Visit(None, here, inside, here.when)
        yield from _visits(here, body, depth, inside, most // len(counts))
    if passes is None:
        yield Visit(None, outer, threads, outer.when)
