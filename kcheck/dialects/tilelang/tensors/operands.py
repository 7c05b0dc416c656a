"""The pass that gives each tile operation of a kernel to its check."""

from collections.abc import Callable, Sequence
from functools import partial

from kcheck.dialects.tilelang.program import Statement
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.tensors import fragments, products, targets, transfers
from kcheck.dialects.tilelang.tensors.cases import Case, explore
from kcheck.dialects.tilelang.values import Operation
from kcheck.engine.facts import Fact

_PRODUCTS = ("gemm", "wgmma_gemm", "tcgen05_gemm")
_REDUCTIONS = ("max", "min", "sum", "absmax", "abssum", "bitand", "bitor", "bitxor")
_CHECKS: dict[str, Callable[[Case, Operation], Fact | None]] = {
    **dict.fromkeys(("copy", "async_copy", "tma_copy"), transfers.copy),
    **dict.fromkeys(
        ("cumsum", "cummax", "atomic_add", "atomic_max", "atomic_min"), transfers.alike
    ),
    **{f"reduce_{kind}": transfers.reduction for kind in _REDUCTIONS},
    "transpose": transfers.transpose,
}


def check(ev: TileInterpreter, statements: Sequence[Statement]) -> None:
    sound: list[products.Product] = []
    pc = ev.pc
    for statement in statements:
        operation = statement.operation
        if not isinstance(operation, Operation) or not operation.is_tile:
            continue
        ev.pc = statement.when
        with ev.inside(operation.frame):
            if operation.op in _PRODUCTS:
                explore(
                    ev,
                    partial(products.check, operation=operation, statement=statement, sound=sound),
                )
            elif targets.may_be_cuda(ev, statement.block):
                explore(ev, partial(_run, operation))
    ev.pc = pc
    if not ev.dsl.has_unknown_layouts:
        fragments.check_products(ev, statements, sound)
    fragments.check_loops(ev, statements)


def _run(operation: Operation, case: Case) -> Fact | None:
    own = _CHECKS.get(operation.op)
    return transfers.static_fragments(case, operation) or (own(case, operation) if own else None)
