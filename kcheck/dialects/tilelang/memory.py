"""Buffers: allocations, parameters, views, subscripts and pointers."""

from __future__ import annotations

import ast
from collections.abc import Callable

from kcheck.dialects.tilelang import emitting, scalars
from kcheck.dialects.tilelang.facts import Refusal, Refused
from kcheck.dialects.tilelang.program import StatementKind
from kcheck.dialects.tilelang.state import TileInterpreter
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
from kcheck.engine.types import Space
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    TUPLE,
    Const,
    NoneValue,
    Origin,
    Seq,
    Staged,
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
_DEVICE_SPACES = {SHARED: Space.SHARED, TMEM: Space.TENSOR}
_SCOPES = {
    "shared": SHARED,
    "shared.dyn": SHARED,
    "shared.tmem": TMEM,
    "local": LOCAL,
    "local.fragment": FRAGMENT,
    "local.var": VAR,
    "global": GLOBAL,
}


def new_buffer(
    ev: TileInterpreter, space: MemoryKind, shape: Value | None, dtype: Value | None, node: ast.AST
) -> Buffer:
    memory = Memory(space, Origin(ev.frame.module, node, "a buffer's contents are runtime values"))
    memory.dtype = dtype
    made = Buffer(memory, _shape(ev, shape), ev.epoch)
    if space not in (GLOBAL, OTHER) and ev.tracing:
        made.storage = ev.dsl.recorder.allocate(node, _DEVICE_SPACES.get(space, Space.REGISTER))
        ev.dsl.memories[made.storage] = memory
    return made


def _shape(ev: TileInterpreter, given: Value | None) -> Value | None:
    if isinstance(given, (Const, Expr)) or (type(given) is Sym and given.kind == "int"):
        return ev.seq(TUPLE, [given])
    return ev.seq(TUPLE, list(given.items), given.open) if type(given) is Seq else None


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
    shape = call.get(0, "shape") if name in TENSORS else given.get("shape")
    dtype = call.get(1, "dtype") if name in TENSORS else given.get("dtype")
    made = new_buffer(
        ev, space, None if name == "empty" and call.args[2:] else shape, dtype, call.node
    )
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
    shape = _shape(ev, shape) if shape and type(shape) is not NoneValue else None
    return base.but(shape=shape, is_view=True, identity=object())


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


def load_item(ev: TileInterpreter, owner: Value, index: Value, node: ast.AST) -> Value | None:
    if isinstance(owner, Buffer):
        return element(ev, owner, index, node)
    if isinstance(owner, Load):
        if owner.memory.space == VAR:
            return owner
        return Load(ev, owner.buffer, [*parts_of(index), ev.symbols.unknown()], node)
    if isinstance(owner, Staged) or (type(owner) is Sym and _is_runtime(index)):
        made = Expr(ev, "unknown load", [owner, *parts_of(index)], node)
        made.inputs |= {OPAQUE}
        return made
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
        emitting.store(ev, load_item(ev, owner, index, node) or owner, value, node)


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
        known = isinstance(owner, Buffer) and not owner.is_view and owner.memory.dtype
        return known or ev.symbols.unknown(node, STATIC)
    if name == "shape" and isinstance(owner, Buffer):
        return owner.shape or ev.symbols.unknown(node)
    if name in ("strides", "name", "elem_offset"):
        return ev.symbols.unknown(node)
    return None


def call_method(ev: TileInterpreter, receiver: Value, name: str, call: Call) -> Value | None:
    if isinstance(receiver, Buffer) and name == "access_ptr":
        return pointer(ev, receiver, call.get(0, "access_mask"), call.node)
    if isinstance(receiver, Buffer) and name == "scope":
        return ev.symbols.unknown(call.node, STATIC)
    if isinstance(receiver, Expr) and name == "astype":
        return scalars.operate(ev, "cast", [receiver], call.node)
    return None
