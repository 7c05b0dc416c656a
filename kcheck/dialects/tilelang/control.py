"""Control flow in rewritten code. Whether a statement is a runtime block depends on its value."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kcheck.dialects.tilelang import binding, emitting
from kcheck.dialects.tilelang.facts import Refusal, Refused, RuntimeExit
from kcheck.dialects.tilelang.program import Block, StatementKind
from kcheck.dialects.tilelang.state import Role, TileInterpreter
from kcheck.dialects.tilelang.tensors import extents, signatures
from kcheck.dialects.tilelang.values import Buffer, Construct, number, variable
from kcheck.engine.closures import LoopExits
from kcheck.engine.facts import Use
from kcheck.engine.python import containers, loops, statements, unpacking
from kcheck.engine.python.expressions import split_test
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import TUPLE, Choice, Map, NoneValue, Range, Seq, Value
from kcheck.logic.bdd import FALSE, Cond

RANGES = {"serial", "unroll", "vectorized", "parallel", "thread_binding", "Pipelined"}
GRIDS = {"Parallel", "grid", "Persistent"}
_INDEX = "this loop runs on the device, so its index is a runtime value"


class _DeviceLoop(LoopExits):
    """Among a frame's loops, one that `break` does not end while tracing."""


def _new_block(
    ev: TileInterpreter, kind: RegionKind, node: ast.AST, values: Sequence[Value]
) -> Block:
    for value in values:
        emitting.compute(ev, value)
    statement = emitting.emit(ev, StatementKind.BLOCK, values, node)
    ev.epoch += 1
    block = statement.inner = Block(kind, node, ev.frame, ev.pc, ev.epoch)
    block.statement = statement
    return block


@contextmanager
def _inside(ev: TileInterpreter, block: Block) -> Iterator[None]:
    outer, depth = ev.dsl.block, len(ev.regions)
    ev.dsl.block = block
    ev.regions.append(block)
    if block.is_loop:
        ev.frame.loops.append(_DeviceLoop())
    yield
    if block.is_loop:
        ev.frame.loops.pop()
    del ev.regions[depth:]
    ev.dsl.block = outer
    if block.is_scope:
        binding.end_arm(ev, block)


def _after(ev: TileInterpreter, block: Block) -> None:
    """What follows a block that may be left early runs only if it was not."""
    if block.left_in is None or block.construct == "Kernel":
        return
    if block.is_loop and not block.leaves_kernel:
        return
    rest = Region(RegionKind.IF, block.node, block.frame, ev.pc, ev.epoch)
    if block.kind is RegionKind.IF and block.left_in >= 0:
        rest.test, rest.arm = block.test, 1 - block.left_in
    else:
        rest.test = ev.symbols.unknown()
    ev.regions.append(rest)
    ev.dsl.block.left_in = -1
    ev.dsl.block.leaves_kernel |= block.leaves_kernel


def leave(ev: TileInterpreter, node: ast.AST, kernel: bool = False) -> None:
    """The device skips the rest of a loop's body, or of the kernel."""
    block = ev.dsl.block
    block.left_in = block.arm if block.left_in is None else -1
    block.leaves_kernel |= kernel
    emitting.emit(ev, StatementKind.EVALUATE, [ev.none(node)], node)


def _test(ev: TileInterpreter, node: ast.expr) -> tuple[Value, Cond, Cond]:
    """A test, when it is a runtime one, and when else it holds."""
    test, lazily = ev.eval(node), ev.dsl.in_lazy_operand
    runtime, holds = split_test(ev, test, node)
    ev.dsl.in_lazy_operand = lazily
    return test, runtime[0] if runtime else FALSE, holds


def run_if(ev: TileInterpreter, node: ast.If) -> bool:
    if not ev.frame.rewritten:
        return statements.run_if(ev, node)
    test, staged, holds = _test(ev, node.test)
    if not staged:
        return statements.branch(ev, holds, node.body, node.orelse)

    def run(body: list[ast.stmt]) -> bool:
        if not body:
            return statements.branch(ev, holds, node.body, node.orelse)
        _branch(ev, node, ev.read(test, node.test))
        return False

    return statements.branch(ev, staged, node.body, [], run)


def _branch(ev: TileInterpreter, node: ast.If, test: Value) -> None:
    block = _new_block(ev, RegionKind.IF, node, [test])
    block.test, block.has_else = test, bool(node.orelse)
    for block.arm, body in enumerate((node.body, node.orelse)):
        if body and ev.pc:
            with _inside(ev, block):
                ev.run(body)
    _after(ev, block)


def run_for(ev: TileInterpreter, node: ast.For) -> bool:
    iterable = ev.eval(node.iter)
    if (loop := _device_loop(ev, iterable)) is None:
        return _python_loop(ev, node, iterable)
    if not ev.frame.rewritten:
        if type(iterable) is Range:
            return _python_loop(ev, node, iterable)
        if ev.tracing and not ev.speculating:
            ev.record(Refused(node.iter, Refusal.PLAIN_LOOP))
        return loops.run_for(ev, node, ev.symbols.unknown(node.iter))
    for operand in loop.operands:
        ev.require_not_none(operand, node.iter, Use.LOOP_BOUND)
    extents.check_construct(ev, loop, node.iter)
    block = _new_block(ev, RegionKind.FOR, node, loop.operands)
    block.construct, block.options = loop.name, loop.options
    if loop.name in RANGES:
        block.bounds = bounds = loop.operands
        from_zero = len(bounds) == 1 or (len(bounds) == 2 and number(bounds[0]) == 0)
        counts = [bounds[-1] if from_zero else None]
    else:
        counts = list(loop.operands)
    block.indices = [variable(ev, "index", node, _INDEX, extent) for extent in counts]
    if loop.name in RANGES:
        block.test = block.indices[0]
    with _inside(ev, block):
        for index in block.indices:
            index.block = block
        _bind_indices(ev, node.target, block, node)
        ev.run(node.body)
    _after(ev, block)
    return False


def _device_loop(ev: TileInterpreter, iterable: Value) -> Construct | None:
    if type(iterable) is Range:
        return Construct("serial", iterable.bounds, {})
    if type(iterable) is Choice:
        if all(_device_loop(ev, arm) for _, arm in iterable.arms):
            return Construct("", [], {})
    elif isinstance(iterable, Construct) and (iterable.name in RANGES | GRIDS or not iterable.name):
        return iterable
    return None


def _python_loop(ev: TileInterpreter, node: ast.For, iterable: Value) -> bool:
    if (
        ev.frame.rewritten
        and isinstance(iterable, (Seq, Map))
        and not ev.dsl.release.has("python-iterables")
    ):
        ev.record(Refused(node.iter, Refusal.PYTHON_LOOP))
    unpacking.prepare(ev, iterable, node.iter)
    return loops.run_for(ev, node, iterable)


def _bind_indices(ev: TileInterpreter, target: ast.expr, block: Block, node: ast.stmt) -> None:
    """A single variable also unpacks as a tuple of one."""
    indices = block.indices
    extents.check_names(ev, block, target)
    wanted = len(target.elts) if isinstance(target, (ast.Tuple, ast.List)) else None
    value: Value = ev.seq(TUPLE, list(indices))
    if wanted is None and len(indices) == 1:
        value = indices[0]
    elif not indices or wanted not in (None, len(indices)):
        value = ev.symbols.unknown(target)
    elif wanted is None:
        block.named_together = value, target
    unpacking.bind(ev, target, value, node)


def run_while(ev: TileInterpreter, node: ast.While) -> bool:
    if not ev.frame.rewritten:
        return loops.run_while(ev, node)
    block = _new_block(ev, RegionKind.WHILE, node, [])
    with _inside(ev, block):
        test, staged, holds = _test(ev, node.test)
        if not staged:
            ev.record(Refused(node.test, Refusal.STATIC_WHILE), holds)
        assert block.statement
        block.statement.values = [test]
        ev.regions.pop()
        emitting.compute(ev, test)
        ev.regions.append(block)
        block.test = test
        ev.run(node.body)
    _after(ev, block)
    return False


def run_with(ev: TileInterpreter, node: ast.With, position: int = 0) -> bool:
    if not ev.tracing:
        return statements.run_with(ev, node)
    if position == len(node.items):
        return ev.run(node.body)
    item = node.items[position]
    manager = ev.eval(item.context_expr)
    construct = manager if isinstance(manager, Construct) else Construct("", [], {})
    if construct.name in ("Then", "Else") and ev.dsl.block.construct == "If":
        return _run_arm(ev, node, position, construct.name == "Else")
    if construct.name == "Kernel":
        extents.check_construct(ev, construct, item.context_expr)
    block = _new_block(ev, RegionKind.WITH, node, construct.operands)
    block.construct, block.options = construct.name, construct.options
    if construct.name == "Kernel":
        said = "a block index is a runtime value"
        block.indices = [
            variable(ev, "block", item.optional_vars or node, said, extent)
            for extent in construct.operands
        ]
    elif construct.name == "If":
        block.test = construct.operands[0]
    elif construct.name != "ws":  # it may be a loop or a branch, which keeps some threads out
        block.construct = ""
    with _inside(ev, block):
        if not block.construct:
            block.kind, block.test = RegionKind.WHILE, ev.symbols.unknown()
        if item.optional_vars:
            _bind_indices(ev, item.optional_vars, block, node)
        raised = run_with(ev, node, position + 1)
        block.kind = RegionKind.WITH
    _after(ev, block)
    return raised


def _run_arm(ev: TileInterpreter, node: ast.With, position: int, is_else: bool) -> bool:
    """`T.Then()` or `T.Else()`, directly in `with T.If(test)`."""
    block = ev.dsl.block
    block.kind, block.arm, block.has_else = RegionKind.IF, int(is_else), True
    raised = run_with(ev, node, position + 1)
    block.kind = RegionKind.WITH
    return raised


def run_return(ev: TileInterpreter, node: ast.Return) -> bool | None:
    frame = ev.frame
    if not frame.rewritten:
        count = len(frame.returns)
        raises = statements.HANDLERS[ast.Return](ev, node)
        if frame.function and frame.function.role is Role.LAZY:
            for when, kernel in frame.returns[count:]:
                pc, ev.pc = ev.pc, when
                signatures.check_factory(ev, frame.function, kernel)
                ev.pc = pc
        return raises
    own = [b for b in ev.dsl.block.outwards() if b.frame is frame and b.statement]
    if block := next(
        (b for b in own if b.is_scope and b.kind is not RegionKind.WITH and _is_control(b)), None
    ):
        in_macro = frame.function is not None and frame.function.role is Role.MACRO
        ev.record(
            RuntimeExit(
                node, block, not in_macro and not ev.dsl.release.has("refuses-dropped-code")
            )
        )
        if node.value:
            containers.lose_track(ev, ev.eval(node.value), node)
        leave(ev, node, kernel=True)
        return None
    value = binding.unwrap(ev, ev.eval(node.value), node) if node.value else ev.seq(TUPLE, [])
    if type(value) is NoneValue:
        value = ev.seq(TUPLE, [])
    frame.returns.append((ev.pc, value))
    ev.pc = FALSE
    return None


def _is_control(block: Block) -> bool:
    return not isinstance(block.node, ast.With)


def run_jump(ev: TileInterpreter, node: ast.Break | ast.Continue) -> bool | None:
    frame = ev.frame
    if frame.rewritten and frame.loops:
        if isinstance(frame.loops[-1], _DeviceLoop):
            leave(ev, node)
            return None
        for block in ev.dsl.block.outwards():
            if (
                block.frame is frame
                and block.kind is RegionKind.IF
                and _holds_jump(block.node, node)
            ):
                ev.record(RuntimeExit(node, block, False))
                return None
    return statements.HANDLERS[type(node)](ev, node)


def _holds_jump(outer: ast.AST, jump: ast.AST) -> bool:
    """Whether no loop lies between a statement and a `break` or `continue` in it."""
    return outer is jump or (
        not isinstance(outer, (ast.For, ast.While))
        and any(_holds_jump(child, jump) for child in ast.iter_child_nodes(outer))
    )


def run_assert(ev: TileInterpreter, node: ast.Assert) -> bool | None:
    if not ev.frame.rewritten:
        return statements.HANDLERS[ast.Assert](ev, node)
    test, staged, holds = _test(ev, node.test)
    ev.assume(ev.logic.either(staged, holds))
    if staged and not isinstance(test, Buffer):
        emitting.evaluate(ev, test, node)
    return type(node.test) is ast.Constant and not holds
