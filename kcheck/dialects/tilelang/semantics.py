"""TileLang's side of each hook of the interpreter, handed to the module that knows."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from kcheck.device.recorder import Recorder
from kcheck.dialects.tilelang import (
    binding,
    control,
    functions,
    library,
    memory,
    scalars,
)
from kcheck.dialects.tilelang.facts import Refusal, Refused
from kcheck.dialects.tilelang.spelling import short_name
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.tensors import extents
from kcheck.dialects.tilelang.values import OPAQUE, Buffer, Expr
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Frame, Function
from kcheck.engine.facts import Need, Needer
from kcheck.engine.protocols import Listener, Semantics
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.values import External, Range, Staged, Value
from kcheck.logic.bdd import TRUE, Cond


class TileSemantics(Semantics):
    def __init__(self, ev: TileInterpreter) -> None:
        self.ev = ev
        ev.dsl.recorder = Recorder(ev)
        ev.listeners.append(_Escapes(ev))
        ev.statements.update(
            {
                ast.AnnAssign: functions.run_annotated,
                ast.Assert: control.run_assert,
                ast.Assign: binding.run_assign,
                ast.AugAssign: binding.run_augmented,
                ast.Break: control.run_jump,
                ast.Continue: control.run_jump,
                ast.Expr: binding.run_expression,
                ast.For: control.run_for,
                ast.FunctionDef: functions.run_definition,
                ast.If: control.run_if,
                ast.Return: control.run_return,
                ast.While: control.run_while,
                ast.With: control.run_with,
            }
        )
        ev.expressions.update({ast.Name: binding.load, ast.Call: functions.evaluate_call})
        ev.expressions[ast.BinOp] = extents.evaluate_binary
        for kind in (ast.BoolOp, ast.IfExp, ast.UnaryOp, ast.Compare):
            ev.expressions[kind] = partial(_with_lazy_operands, ev.expressions[kind])
        self.begin()  # decorators are evaluated before the first entry point

    def begin(self) -> None:
        self.ev.dsl.scanned = set()
        self.ev.dsl.begin_program(self.ev)

    def assign(self, name: str, value: Value, node: ast.AST) -> bool:
        is_rewritten = self.ev.frame.rewritten and isinstance(node, ast.stmt)
        if is_rewritten:
            binding.assign(self.ev, name, value, node)
        return is_rewritten

    def library_object(self, name: str) -> Value | None:
        entry = self.ev.dsl.release.entry(name) if name.startswith("tilelang") else None
        if entry is None:
            return None
        if short_name(entry.name) or entry.kind == "module":
            self.ev.dsl.spelled.add(name)
        return External(entry.name)

    def decorate(self, function: Function, decorator: str, node: ast.expr) -> bool:
        if role := functions.role_of(decorator):
            functions.decorate(self.ev, function, role, node)
        elif decorator == "tilelang.autotune":
            self.ev.dsl.autotuned.add(function.node)
        else:
            return False
        return True

    def call_function(self, function: Function, call: Call) -> Value:
        return functions.call_function(self.ev, function, call)

    def enter(self, frame: Frame, call: Call) -> None:
        functions.enter(self.ev, frame, call)

    def call_library(self, callee: Value, call: Call) -> Value | None:
        return library.call(self.ev, callee, call) if type(callee) is External else None

    def call_method(self, receiver: Value, name: str, call: Call) -> Value | None:
        return memory.call_method(self.ev, receiver, name, call)

    def library_attribute(self, owner: Value, name: str, node: ast.AST) -> Value | None:
        return memory.attribute(self.ev, owner, name, node)

    def load_item(self, owner: Value, index: Value, node: ast.AST) -> Value | None:
        if type(owner) is External and short_name(owner.name) in memory.TENSORS:
            return memory.annotated(self.ev, index, node)
        return memory.load_item(self.ev, owner, index, node)

    def store_item(self, owner: Value, index: Value, value: Value, node: ast.AST) -> None:
        memory.store_item(self.ev, owner, index, value, node)

    def operate(self, operator: str, operands: list[Value], node: ast.AST) -> Value | None:
        return scalars.operate(self.ev, operator, operands, node)

    def needs_value(self, value: Value, use: Needer) -> bool:
        """An expression of constants has been folded, and `==` of two has a Python meaning."""
        if not isinstance(value, Expr) or self.ev.speculating:
            return False
        sources = [source for source in value.inputs if source is not OPAQUE]
        if value.op in ("Eq", "NotEq") and use in (Need.TRUTH, Need.ASSERT, Need.FILTER, "bool"):
            sources = [s for s in sources if not (isinstance(s, Expr) and s.op == "symbol")]
        return bool(sources or value.effects)

    def truth(self, value: Value) -> Cond | None:
        return TRUE if isinstance(value, Buffer) else None

    def test_at_runtime(self, value: Value, node: ast.AST) -> None:
        if isinstance(value, Buffer):
            self.ev.record(Refused(node, Refusal.BUFFER_TEST))
        elif isinstance(value, Expr) and value.inputs:
            self.ev.dsl.in_lazy_operand = self.ev.logic.either(
                self.ev.dsl.in_lazy_operand, self.ev.pc
            )

    def is_distinct(self, value: External) -> bool:
        entry = self.ev.dsl.release.entry(value.name)
        return entry.kind != "constant" if entry else super().is_distinct(value)

    def is_instance(self, value: Value, cls: str) -> bool | None:
        return False if cls.startswith("builtins.") and cls != "builtins.object" else None

    def iterate(self, value: Staged | Range, node: ast.AST) -> bool:
        if isinstance(value, Buffer) and self.ev.frame.rewritten:
            self.ev.record(Refused(node, Refusal.BUFFER_LOOP))
        return False


class _Escapes(Listener):
    def __init__(self, ev: TileInterpreter) -> None:
        self.ev = ev

    def escaped(self, value: Staged, node: ast.AST) -> None:
        if found := self.ev.dsl.memories.get(value.storage):
            found.escaped |= node not in self.ev.dsl.extern_calls or isinstance(value, Buffer)
            found.mentions.add(node)
        self.ev.dsl.recorder.escape(value, node)


def _with_lazy_operands(
    handler: Callable[[Interpreter, Any], Value], ev: TileInterpreter, node: ast.expr
) -> Value:
    before = ev.dsl.in_lazy_operand
    value = handler(ev, node)
    ev.dsl.in_lazy_operand = before
    return value
