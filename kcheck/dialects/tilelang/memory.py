"""Buffers: allocations, parameters, views, subscripts and pointers."""

from __future__ import annotations

import ast
from collections.abc import Callable

from kcheck.device import program
from kcheck.dialects.tilelang import dtypes, emitting, scalars
from kcheck.dialects.tilelang.facts import Refusal, Refused
from kcheck.dialects.tilelang.misuses import BadIndex, IndexFault
from kcheck.dialects.tilelang.program import StatementKind
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.tensors import extents, subscripts
from kcheck.dialects.tilelang.values import (
    FRAGMENT,
    GLOBAL,
    LOCAL,
    OPAQUE,
    OTHER,
    REDUCER,
    SHARED,
    TMEM,
    VAR,
    Buffer,
    Expr,
    Load,
    Memory,
    MemoryKind,
    memory_of,
    parts,
    string,
    unbound,
)
from kcheck.engine.arguments import Call
from kcheck.engine.python import containers
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    TUPLE,
    Choice,
    Const,
    NoneValue,
    Origin,
    Seq,
    Staged,
    Storage,
    Sym,
    Value,
    stage_of,
)

Model = Callable[[TileInterpreter, str, Call], Value | None]

TENSORS = {"Tensor", "StridedTensor", "Buffer"}
_SPACES = {
    "alloc_shared": SHARED,
    "alloc_fragment": FRAGMENT,
    "alloc_local": LOCAL,
    "alloc_var": VAR,
    "alloc_tmem": TMEM,
    "alloc_reducer": REDUCER,
    "alloc_barrier": OTHER,
    "alloc_cluster_barrier": OTHER,
    **dict.fromkeys(("alloc_global", "empty", "make_tensor", "match_buffer", *TENSORS), GLOBAL),
}
_SCOPES = {
    "shared": SHARED,
    "shared.dyn": SHARED,
    "shared.tmem": TMEM,
    "local": LOCAL,
    "local.fragment": FRAGMENT,
    "local.var": VAR,
    "global": GLOBAL,
}


class _Parameter(Storage):
    """Global memory. All that is followed of it is whether it escapes."""

    is_settled = True


def new_buffer(
    ev: TileInterpreter, space: MemoryKind, shape: Value | None, dtype: Value | None, node: ast.AST
) -> Buffer:
    memory = Memory(space, Origin(ev.frame.module, node, "a buffer's contents are runtime values"))
    memory.dtype = dtype
    made = Buffer(memory, _shape(ev, shape, node), dtype, ev.epoch, memory.origin)
    if ev.tracing and (place := space.on_device):
        made.storage = _Parameter() if space is GLOBAL else ev.dsl.recorder.allocate(node, place)
        ev.dsl.memories[made.storage] = memory
        bits = dtypes.bits_of(dtype)
        if isinstance(made.storage, program.Buffer) and made.extents and bits:
            made.storage.size = [ev.symbols.const(bits), *made.extents]
    if ev.tracing and space is GLOBAL:
        ev.dsl.declared_extents.append((ev.pc, made.shape))
    return made


def _shape(ev: TileInterpreter, given: Value | None, node: ast.AST) -> Value | None:
    if type(given) is Choice:
        arms = [(cond, _shape(ev, arm, node)) for cond, arm in given.arms]
        known = [(cond, arm) for cond, arm in arms if arm]
        return ev.merge(known, node) if len(known) == len(arms) else None
    if given and _is_number(given):
        return ev.seq(TUPLE, [given])
    if type(given) is not Seq:
        return None
    return ev.seq(TUPLE, [ev.read(item, node) for item in given.items], given.open)


def _is_number(value: Value) -> bool:
    is_symbol = type(value) is Sym and value.kind == "int"
    return is_symbol or (isinstance(value, (Const, Expr)) and string(value) is None)


def annotated(ev: TileInterpreter, index: Value, node: ast.AST) -> Buffer:
    """`T.Tensor[shape, dtype]`, or `T.Tensor[m, n]`."""
    items = index.items if type(index) is Seq and index.kind is TUPLE else [index]
    shape: Value | None = None
    dtype: Value | None = None
    if all(map(_is_number, items)) or (type(index) is Seq and index.kind is not TUPLE):
        shape, dtype = index, ev.symbols.const("float32")
    elif len(items) == 2 and (type(items[0]) is Seq or dtypes.name_of(items[1])):
        shape, dtype = items
    made = new_buffer(ev, GLOBAL, shape, dtype, node)
    extents.check_buffer(ev, made, node)
    return made


def _shape_and_dtype(
    ev: TileInterpreter, name: str, call: Call
) -> tuple[Value | None, Value | None]:
    if name not in (*TENSORS, "empty"):
        return call.kwargs.get("shape"), call.kwargs.get("dtype")
    shape, dtype = call.get(0, "shape"), call.get(1 + (name == "StridedTensor"), "dtype")
    if name == "empty" and call.args[1:] and type(shape) is not Seq:
        is_listed = not call.open and (call.args[2:] or all(map(_is_number, call.args)))
        shape, dtype = ev.seq(TUPLE, call.args) if is_listed else None, call.kwargs.get("dtype")
        if not is_listed:
            return shape, dtype
    return shape, dtype or (None if call.open else ev.symbols.const("float32"))


def _allocate(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    given, space = call.kwargs, _SPACES[name]
    scope, init = given.get("scope"), given.get("init")
    if name == "alloc_var":
        for value in call.args[1:]:
            if type(value) is Const and isinstance(value.value, str):
                scope = value
            else:
                init = value
    if scope:
        space = _SCOPES.get(string(scope) or "", OTHER)
    if call.open and space != GLOBAL:
        return None
    made = new_buffer(ev, space, *_shape_and_dtype(ev, name, call), call.node)
    extents.check_buffer(ev, made, call.node)
    strides = call.get(1, "strides") if name == "StridedTensor" else given.get("strides")
    if ev.tracing and (strides or call.open):
        ev.dsl.declared_extents.append((ev.pc, None if call.open else strides))
    if ev.tracing and name == "empty":
        ev.dsl.empty_outputs.append((made, ev.frame))
    if space == REDUCER and (given.get("replication") or not ev.dsl.release.has("reducer-epochs")):
        made.memory.reduction = (string(given["op"]) or "?") if "op" in given else "sum"
    if space == TMEM:
        ev.dsl.tensor_memory.append(
            (made, emitting.emit(ev, StatementKind.EVALUATE, [made], call.node))
        )
    for cond, arm in ev.arms(init) if init else ():
        with ev.under(cond):
            if type(arm) is not NoneValue:
                emitting.store(ev, Load(ev, made, (), call.node), arm, call.node)
    return made


def _view(ev: TileInterpreter, name: str, call: Call) -> Value | None:
    base, shape = call.kwargs.get("src"), call.kwargs.get("shape")
    if not isinstance(base, Buffer):
        return None
    base.memory.escaped = True
    dtype = call.kwargs.get("dtype")
    shape = base.shape if not shape or type(shape) is NoneValue else _shape(ev, shape, call.node)
    if dtype and type(dtype) is not NoneValue and shape is base.shape:
        shape = None  # the last extent changes with the width of an element
    dtype = base.dtype if not dtype or type(dtype) is NoneValue else dtype
    origin = base.shaped_at._replace(module=ev.frame.module, node=call.node)
    made = Buffer(base.memory, shape, dtype, base.created_at, origin)
    made.is_view, made.storage = True, base.storage
    extents.check_buffer(ev, made, call.node)
    extents.check_view(ev, name, base, made, call.node)
    return made


def _deallocate(ev: TileInterpreter, name: str, call: Call) -> Value:
    ev.dsl.frees_tensor_memory = True
    return ev.none(call.node)


MODELS: dict[str, Model] = {
    **dict.fromkeys(_SPACES, _allocate),
    "reshape": _view,
    "view": _view,
    "deallocate_tmem": _deallocate,
}


def element(ev: TileInterpreter, buffer: Buffer, index: Value, node: ast.AST) -> Load:
    indices = index.items if type(index) is Seq else [index]
    if type(index) is Seq and index.open:
        indices = [*indices, ev.symbols.unknown()]
    return Load(ev, buffer, [ev.read(item, node) for item in indices], node)


def load_item(
    ev: TileInterpreter, owner: Value, index: Value, node: ast.AST, loads: bool = True
) -> Value | None:
    if isinstance(owner, Buffer):
        subscripts.check(ev, owner, index, node, loads)
        made = element(ev, owner, index, node)
        if made.is_region:
            made.type = subscripts.type_of_region(ev, made)
        return made
    if isinstance(owner, Load):
        if owner.memory.space == VAR:
            if loads and not owner.operands:
                ev.record(BadIndex(node, IndexFault.OF_VARIABLE, owner.buffer))
            return owner
        return Load(ev, owner.buffer, [*parts_of(index), ev.symbols.unknown()], node)
    if isinstance(owner, Staged) or (type(owner) is Sym and _is_runtime(index)):
        unknown = Expr(ev, "unknown load", [owner, *parts_of(index)], node)
        unknown.inputs |= {OPAQUE}
        return unknown
    return None


def parts_of(index: Value) -> list[Value]:
    return [part for _, part in parts(index)]


def _is_runtime(index: Value) -> bool:
    return stage_of(index) == RUNTIME and not isinstance(index, Buffer)


def store_item(
    ev: TileInterpreter, owner: Value, index: Value, value: Value, node: ast.AST
) -> None:
    if isinstance(value, Buffer):
        ev.escape(value, node)
    if not ev.frame.rewritten:
        if isinstance(owner, Buffer) and ev.tracing and not ev.speculating:
            ev.record(Refused(node, Refusal.PLAIN_STORE))
        containers.lose_track(ev, owner, node)
    else:
        target = load_item(ev, owner, index, node, loads=False) or owner
        if isinstance(target, Load):
            subscripts.check_stored(ev, target, value, node)
        emitting.store(ev, target, value, node)


def pointer(ev: TileInterpreter, base: Value, mode: Value | None, node: ast.AST) -> Value:
    """An address. One that may be written through is taken to be."""
    text = mode.value if type(mode) is Const else "r" if mode is None else "w"
    if not isinstance(text, str) or "w" in text:
        containers.lose_track(ev, unbound(base), node)
    for _, part in parts(base):
        if memory := memory_of(part):
            memory.escaped = True
    made = Expr(ev, "pointer", (), node, "an address is a runtime value")
    made.inputs = frozenset((OPAQUE,))
    return made


def attribute(ev: TileInterpreter, owner: Value, name: str, node: ast.AST) -> Value | None:
    if not isinstance(owner, (Buffer, Expr)):
        return None
    if name == "dtype":
        known = isinstance(owner, Buffer) and owner.dtype
        return known or ev.symbols.unknown(node, STATIC)
    if name == "shape" and isinstance(owner, Buffer):
        return owner.shape or ev.symbols.unknown(node)
    if name == "data" and isinstance(owner, Buffer) and owner.memory.space is GLOBAL:
        owner.memory.escaped = True
    if name in ("strides", "name", "elem_offset"):
        return ev.symbols.unknown(node)
    return None


def call_method(ev: TileInterpreter, receiver: Value, name: str, call: Call) -> Value | None:
    if isinstance(receiver, Buffer) and name == "access_ptr":
        return pointer(ev, receiver, call.get(0, "access_mask"), call.node)
    if isinstance(receiver, Buffer) and name == "scope":
        return ev.symbols.unknown(call.node, STATIC)
    if isinstance(receiver, Expr) and name == "astype":
        extents.check_dtype(ev, call.get(0, "dtype"), call.node)
        return scalars.operate(ev, "cast", [receiver], call.node)
    return None
