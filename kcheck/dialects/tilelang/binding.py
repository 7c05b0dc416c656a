"""Names in rewritten code: an assignment is a store, a bind, or only Python's own."""

from __future__ import annotations

import ast

from kcheck.dialects.tilelang import emitting
from kcheck.dialects.tilelang.facts import (
    Discarded,
    ExpiredRead,
    NotCarried,
    Refusal,
    Refused,
    TraceTimeRead,
)
from kcheck.dialects.tilelang.program import Assignment, Block, StatementKind
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.values import (
    VAR,
    Bound,
    Buffer,
    Expr,
    Load,
    Operation,
    Ref,
    is_region,
    is_unknown,
    number,
)
from kcheck.engine.python import choices, containers, names, operators, statements, unpacking
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.python.poison import Poison
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import TUPLE, Choice, Const, NoneValue, Seq, Sym, Value
from kcheck.logic.bdd import FALSE, Cond
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

_ASSIGNMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign)


class Expired(Poison):
    """What is left of a bind or a buffer once its block has ended."""

    def __init__(self, name: str, block: Block, site: ast.AST, value: Value) -> None:
        self.name, self.block, self.site, self.value = name, block, site, value

    def on_read(self, ev: Interpreter, node: ast.AST, when: Cond) -> Value | None:
        if type(node) is ast.Name and not ev.speculating:
            is_buffer = isinstance(self.value, Buffer)
            ev.record(ExpiredRead(node, self.name, self.block, self.site, is_buffer), when)
        containers.lose_track(ev, self.value, node)
        return ev.symbols.unknown(self.name)


class Changed(Poison):
    """A Python value that a block replaced, once and for all threads."""

    def __init__(self, name: str, block: Block, site: ast.AST, value: Value) -> None:
        self.name, self.block, self.site, self.value = name, block, site, value

    def on_read(self, ev: Interpreter, node: ast.AST, when: Cond) -> Value | None:
        if type(node) is ast.Name and not ev.speculating:
            ev.record(TraceTimeRead(node, self.name, self.block, self.site), when)
        return self.value


def load(ev: TileInterpreter, node: ast.Name) -> Value:
    value = names.load(ev, node)
    frame = ev.frame
    if not frame.rewritten:
        return value
    if node.id in frame.env:
        for block in ev.dsl.block.outwards():
            if block.frame is not frame or node.id in block.assigned:
                break
            if block.is_loop:
                block.inherited.setdefault(node.id, (node, ev.pc))
    return unwrap(ev, value, node)


def unwrap(ev: TileInterpreter, value: Value, node: ast.AST) -> Value:
    """The contents of a variable or reference; any other value as it is."""
    if isinstance(value, Bound):
        value.reads += 1
    elif isinstance(value, Buffer) and value.memory.space == VAR:
        return Load(ev, value, (), node)
    elif isinstance(value, Ref):
        target = value.target
        return Load(ev, target.buffer, target.operands, node) if target else ev.symbols.unknown()
    elif type(value) is Choice and any(isinstance(a, (Bound, Buffer, Ref)) for _, a in value.arms):
        return choices.each(ev, value, node, lambda arm: unwrap(ev, arm, node))
    return value


def assign(ev: TileInterpreter, name: str, value: Value, node: ast.AST) -> None:
    """An assignment by a statement of rewritten code."""
    fresh = name == "_" or isinstance(node, ast.With)
    pc = ev.pc
    binds = FALSE
    for cond, old in ev.arms(ev.frame.env.get(name, names.UNBOUND)):
        ev.pc = ev.logic.both(pc, cond)
        if fresh or not _stores(ev, name, old, value, node):
            binds = ev.logic.either(binds, ev.pc)
    ev.pc = binds
    if binds:
        rebind(ev, name, bound(ev, name, value, node), node)
    ev.pc = pc


def _stores(ev: TileInterpreter, name: str, old: Value, value: Value, node: ast.AST) -> bool:
    """Carry out an assignment that leaves the name as it is, if it is one."""
    if not _is_scalar(ev, value):
        return False
    if isinstance(node, ast.For):
        if not _is_var(old) or ev.dsl.release.has("rebinds-expired-names"):
            return False
        emitting.store(ev, unwrap(ev, old, node), value, node)
    elif isinstance(old, Ref) or _is_var(old):
        emitting.store(ev, unwrap(ev, old, node), value, node)
    elif isinstance(old, Expired):
        stays = _is_var(old.value) or all(_is_python_value(arm) for _, arm in ev.arms(value))
        return stays and not is_unknown(value) and not ev.dsl.release.has("rebinds-expired-names")
    elif is_unknown(old) and old in ev.dsl.may_be_variables:
        emitting.store(ev, old, value, node)
    else:
        return False
    return True


def _is_var(value: Value) -> bool:
    return isinstance(value, Buffer) and value.memory.space == VAR


def _is_scalar(ev: TileInterpreter, value: Value) -> bool:
    return not any(
        isinstance(arm, (Buffer, Seq, NoneValue)) or is_region(arm) for _, arm in ev.arms(value)
    )


@syntax.remembered
def names_read(module: Module, node: ast.AST) -> frozenset[str]:
    found = set()
    for part in ast.walk(node):
        if type(part) is ast.Name and type(part.ctx) is ast.Load:
            found.add(part.id)
        elif type(part) is ast.AugAssign and type(part.target) is ast.Name:
            found.add(part.target.id)
    return frozenset(found)


def bound(ev: TileInterpreter, name: str, value: Value, node: ast.AST, used: bool = False) -> Value:
    """What a name gets for `value`: for a runtime expression, the variable of a new bind."""
    if type(value) is Choice:
        return choices.each(ev, value, node, lambda arm: bound(ev, name, arm, node, used))
    if isinstance(value, Buffer):
        value.memory.name = value.memory.name or name
    elif isinstance(value, Expr) and not value.is_variable and not is_region(value):
        made = Bound(ev, "bind", [value], node)
        made.name, made.type, function = name, value.type, ev.frame.function
        is_read = used or not function or name in names_read(function.module, function.node)
        if is_read or isinstance(value, Operation) or value.effects:
            emitting.compute(ev, value)
        emitting.emit(ev, StatementKind.BIND, [value], node).target = made
        return made
    elif is_unknown(value):
        emitting.emit(ev, StatementKind.BIND, [value], node)
        if isinstance(node, _ASSIGNMENTS) and type(node.value) is ast.Call:
            ev.dsl.may_be_variables.add(value)
    return value


def rebind(ev: TileInterpreter, name: str, value: Value, node: ast.AST, raw: bool = False) -> None:
    frame = ev.frame
    old = frame.env.get(name, names.UNBOUND)
    for block in ev.dsl.block.outwards() if name != "_" else ():
        if block.frame is not frame:
            break
        earlier = block.assigned.get(name)
        when = ev.logic.either(ev.pc, earlier.when) if earlier else ev.pc
        block.assigned[name] = Assignment(node, earlier.before if earlier else old, when, raw)
        if name in block.inherited and isinstance(node, _ASSIGNMENTS):
            _note_carried(ev, block, name, value, node)
    names.assign(ev, name, value, node)


def _note_carried(ev: TileInterpreter, loop: Block, name: str, value: Value, node: ast.AST) -> None:
    read_at, read_when = loop.inherited[name]
    if loop.indices and all(number(index.extent) == 1 for index in loop.indices):
        return
    # Deeper in the body, a bind that does not build on the old value only reuses the name.
    is_update = ev.dsl.block is loop or name in names_read(ev.frame.module, node)
    for cond, new in ev.arms(value):
        is_static = _is_python_value(new)
        if is_static or (isinstance(new, Expr) and is_update and not loop.is_parallel):
            for also, old in ev.arms(loop.assigned[name].before):
                if not _same(old, new) and (_is_python_value(old) or isinstance(old, Expr)):
                    when = ev.logic.both(ev.logic.both(cond, also), read_when)
                    ev.record(NotCarried(node, name, loop, read_at, is_static), when)


def _is_python_value(value: Value) -> bool:
    return type(value) is Const or (type(value) is Sym and not is_unknown(value))


def _same(a: Value, b: Value) -> bool:
    if type(a) is Seq and type(b) is Seq:
        return a.open or b.open or a.items == b.items
    return a is b or (type(a) is Const and type(b) is Const and a.value == b.value)


def end_arm(ev: TileInterpreter, block: Block) -> None:
    """What the names that a block's body has assigned hold after it."""
    pc, frame = ev.pc, block.frame
    for name, assignment in block.assigned.items():
        ev.pc = assigned = ev.logic.both(pc, assignment.when)
        for cond, value in ev.arms(frame.env.get(name, names.UNBOUND)) if assigned else ():
            ev.pc = ev.logic.both(assigned, cond)
            site = frame.sites.get(name, assignment.node)
            if isinstance(value, (Buffer, NoneValue)) or (
                isinstance(value, Expr) and not assignment.is_raw
            ):
                names.assign(ev, name, Expired(name, block, site, value), site)
            elif block.kind is not RegionKind.WITH and (
                isinstance(value, (Seq, Expr)) or _is_python_value(value)
            ):
                _mark_changed(ev, Changed(name, block, site, value), assignment.before)
            elif is_unknown(value) and value in ev.dsl.may_be_variables:
                names.assign(ev, name, ev.symbols.unknown(name), site)
    ev.pc = pc
    block.assigned = {}


def _mark_changed(ev: TileInterpreter, changed: Changed, before: Value) -> None:
    if changed.block.is_loop and not isinstance(changed.value, Expr):
        return  # any pass leaves the same, and `NotCarried` covers a running count
    pc = ev.pc
    for cond, old in ev.arms(before):
        if isinstance(old, Changed):
            differs = old.block is not changed.block or not _same(old.value, changed.value)
        else:
            differs = not isinstance(old, Poison) and not is_unknown(old)
            differs = differs and not _same(old, changed.value)
        ev.pc = ev.logic.both(pc, cond)
        if differs and ev.pc:
            names.assign(ev, changed.name, changed, changed.site)
    ev.pc = pc


def targets_of(node: ast.Assign | ast.AnnAssign) -> list[ast.expr]:
    return node.targets if isinstance(node, ast.Assign) else [node.target]


def run_assign(ev: TileInterpreter, node: ast.Assign | ast.AnnAssign) -> None:
    assert node.value
    value, targets = ev.eval(node.value), targets_of(node)
    if ev.frame.rewritten and len(targets) > 1:
        value = bound(ev, ast.unparse(targets[0]), value, node, used=True)
    for target in targets:
        unpacking.bind(ev, target, value, node)


def run_augmented(ev: TileInterpreter, node: ast.AugAssign) -> bool | None:
    target = node.target
    if not ev.frame.rewritten or type(target) is not ast.Name:
        return statements.HANDLERS[ast.AugAssign](ev, node)
    held, old = ev.frame.env.get(target.id, names.UNBOUND), ev.eval(target)
    if type(old) is Seq:
        return statements.HANDLERS[ast.AugAssign](ev, node)
    if isinstance(old, Buffer):
        ev.record(Refused(target, Refusal.BUFFER_UPDATE))
        containers.lose_track(ev, old, node)
        return None
    value = operators.binary(ev, type(node.op).__name__, old, ev.eval(node.value), node)
    if all(_is_python_value(arm) or _is_raw(arm) for _, arm in ev.arms(held)):
        rebind(ev, target.id, value, node, raw=True)
    else:
        ev.assign(target.id, value, node)
    return None


def _is_raw(value: Value) -> bool:
    return isinstance(value, Expr) and not value.is_variable


def run_expression(ev: TileInterpreter, node: ast.Expr) -> None:
    value = ev.eval(node.value)
    if ev.frame.rewritten:
        emitting.evaluate(ev, value, node)
    elif isinstance(value, Operation) and ev.tracing and not ev.speculating:
        if value.writes or value.op == "sync_threads":
            ev.record(Discarded(node.value, value))
        containers.lose_track(ev, ev.seq(TUPLE, list(value.operands)), node)
