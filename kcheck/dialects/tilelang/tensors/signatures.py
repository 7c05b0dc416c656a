"""What a kernel's signature promises: that each `T.const` has a source, and outputs are written."""

import ast

from kcheck.dialects.tilelang.misuses import NoSuchOutput, UndeterminedConst, UnwrittenOutput
from kcheck.dialects.tilelang.program import StatementKind
from kcheck.dialects.tilelang.sizes import Sizes
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.values import (
    GLOBAL,
    Buffer,
    Memory,
    Usage,
    is_unknown,
    number,
    parts,
)
from kcheck.engine.closures import Function
from kcheck.engine.values import Seq, Value
from kcheck.logic.bdd import FALSE


def conclude(ev: TileInterpreter, function: Function, parameters: list[Value]) -> None:
    """A kernel has just been traced."""
    _check_consts(ev)
    frames = (frame for given_up in ev.give_ups.values() for frame in given_up.frame.outwards())
    if any(frame.function and frame.function.node is function.node for frame in frames):
        return
    _note_usage(ev, function, parameters)
    ev.dsl.parameters[function] = parameters
    for buffer, frame in ev.dsl.empty_outputs:
        memory = buffer.memory
        if memory.usage and memory.usage is not Usage.WRITTEN:
            with ev.inside(frame):
                ev.record(UnwrittenOutput(memory.origin.node, memory, memory.usage, (), False))


def _check_consts(ev: TileInterpreter) -> None:
    """A shape that is not known may hold any of them."""
    sizes = Sizes(ev.dsl.recorder.scalars)
    for symbol, node, frame, made in ev.dsl.consts:
        given = FALSE
        for when, extents in ev.dsl.declared_extents:
            is_open = extents is None or (type(extents) is Seq and extents.open)
            if is_open or any(
                is_unknown(part) or sizes.of(part) == sizes.of(symbol)
                for _, part in (parts(extents) if extents else ())
            ):
                given = ev.logic.either(given, when)
        with ev.inside(frame), ev.under(made):
            ev.record(UndeterminedConst(node, symbol.spelling), ev.logic.negate(given))


def _note_usage(ev: TileInterpreter, function: Function, parameters: list[Value]) -> None:
    """Whatever is done in any specialisation counts."""
    usages: dict[Memory, set[Usage]] = {}
    for statement in ev.dsl.block.walk():
        for target, writes, operation in statement.accesses:
            if target.memory.space is GLOBAL:
                adds = operation is not None and operation.op.startswith("atomic_add")
                usage = Usage.READ if not writes else Usage.ADDED_TO if adds else Usage.WRITTEN
                usages.setdefault(target.memory, set()).add(usage)
        if statement.kind is StatementKind.UNKNOWN and statement.target:
            return  # a store to something unknown may be to any of them
    for memory, seen in usages.items():
        if not memory.escaped:
            memory.usage = next(usage for usage in Usage if usage in seen)
    mentioned = {node.id for node in ast.walk(function.node) if type(node) is ast.Name}
    for value in parameters:
        if isinstance(value, Buffer) and value.memory.name not in mentioned:
            value.memory.usage = Usage.UNUSED


def check_factory(ev: TileInterpreter, factory: Function, kernel: Value) -> None:
    """A `@tilelang.jit` function returns `kernel`."""
    if listed := ev.dsl.jit_options.get(("out_idx", factory.node)):
        keywords = (k for d in factory.decorators if type(d) is ast.Call for k in d.keywords)
        node = next((k.value for k in keywords if k.arg == "out_idx"), factory.node)
        check_outputs(ev, kernel, listed, node)


def check_outputs(ev: TileInterpreter, kernel: Value, listed: Value, node: ast.AST) -> None:
    """`listed` is the `out_idx` that `kernel` is compiled with, and `node` is where it stands."""
    for cond, function in ev.arms(kernel):
        parameters = ev.dsl.parameters.get(function)
        if parameters is None or type(function) is not Function:
            continue
        count = len(parameters)
        memories = [value.memory if isinstance(value, Buffer) else None for value in parameters]
        written = tuple(
            (position, memory.name)
            for position, memory in enumerate(memories, -count)
            if memory and memory.usage is Usage.WRITTEN
        )
        named = {
            n % count for _, part in parts(listed) if count and (n := number(part)) is not None
        }
        has_company = any(position % count in named for position, _ in written)
        for also, part in parts(listed):
            when, position = ev.logic.both(cond, also), number(part)
            if position is None:
                continue
            if not -count <= position < count:
                ev.record(NoSuchOutput(node, position, function, count), when)
            elif (memory := memories[position]) and memory.usage:
                if memory.usage is not Usage.WRITTEN:
                    ev.record(
                        UnwrittenOutput(node, memory, memory.usage, written, True, has_company),
                        when,
                    )
