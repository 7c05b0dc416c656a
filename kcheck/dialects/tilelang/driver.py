"""The evaluator for TileLang: each hook of the engine, handed to the module that knows."""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from kcheck.api.table import Entry, table
from kcheck.dialects.tilelang import (
    binding,
    capabilities,
    control,
    functions,
    library,
    memory,
    scalars,
)
from kcheck.dialects.tilelang.facts import ExpiredRead, NotCarried, Refused, TraceTimeRead
from kcheck.dialects.tilelang.passes import exchange, initialisation, ownership, races, replay, tmem
from kcheck.dialects.tilelang.program import Block, Statement
from kcheck.dialects.tilelang.values import GLOBAL, OPAQUE, Buffer, Expr, Memory
from kcheck.engine.facts import Fact
from kcheck.engine.frames import Call, Frame
from kcheck.engine.python.interpreter import Evaluator
from kcheck.engine.values import External, Function, Range, Seq, Staged, Value
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project

_PASSES = (replay.check, races.check, ownership.check, exchange.check, tmem.check)


class Settings(NamedTuple):
    release: str
    assumed: bool = False
    """No release was named, so the silent faults of older ones matter too."""
    overrides: Mapping[str, bool] = {}


class TileEvaluator(Evaluator):
    def __init__(self, project: Project, module: Module, settings: Settings) -> None:
        self.settings = settings
        self._capabilities = capabilities.of(settings.release)
        self.consulted: set[str] = set()
        """The capabilities that the outcome depends on."""
        self._table = table("tilelang")
        self.spelled: set[str] = set()
        """The library's names that the code has used."""
        super().__init__(project, module)
        self.statements.update(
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
        self.expressions.update({ast.Name: binding.load, ast.Call: functions.evaluate_call})
        for kind in (ast.BoolOp, ast.IfExp, ast.UnaryOp, ast.Compare):
            self.expressions[kind] = partial(_with_lazy_operands, self.expressions[kind])

    def begin(self) -> None:
        super().begin()
        self.scanned: set[ast.AST] = set()
        self._begin_program()

    def _begin_program(self) -> None:
        self.block = Block("with", self.module.tree, self.frame, self.pc, self.epoch)
        """Where statements are being emitted."""
        self.buffers = initialisation.TileBuffers(self)
        self.memories: dict[object, Memory] = {}
        """By `storage`."""
        self.additive: set[ast.AST] = set()
        """The reads that add to what they read."""
        self.extern_calls: set[ast.AST] = set()
        self.may_be_variables: set[Value] = set()
        """Results of calls that were not followed, which may be from `T.alloc_var`."""
        self.tensor_memory: list[tuple[Buffer, Statement]] = []
        self.in_lazy_operand: Cond = FALSE
        """When the current expression is an operand that a runtime test may skip."""
        self.frees_tensor_memory = self.has_unknown_layouts = False
        self.keeps_binds = self.targets_cpu = False

    @contextmanager
    def program(self, function: Function) -> Iterator[None]:
        """Trace one kernel or macro, and then examine all that it has emitted."""
        steps, first, repeating = self.steps, len(self.facts), self.repeating
        self._begin_program()
        self.steps, self.tracing, self.repeating = 0, True, -1
        root = self.block
        self.targets_cpu = functions.targets_cpu(self, function)
        configs = functions.jit_option(self, function, "pass_configs")
        yield
        if not self.keeps_binds:
            keeps = functions.keeps_binds(self, configs)
            self.keeps_binds = replay.is_switched_off(function) if keeps is None else keeps
        statements = list(root.walk())
        for examine in _PASSES:
            examine(self, statements)
        self.facts[first:] = _without_echoes(self.facts[first:])
        self.facts += initialisation.unset_reads(self)
        self.uncalled.clear()
        self._begin_program()
        self.steps, self.tracing, self.repeating = steps, False, repeating

    def report(self, fact: Fact, statement: Statement, when: Cond = TRUE) -> None:
        """Record what a pass has found about a statement."""
        frame, pc = self.frame, self.pc
        self.frame, self.pc = statement.frame, statement.when
        self.record(fact, when)
        self.frame, self.pc = frame, pc

    def has(self, capability: str) -> bool:
        self.consulted.add(capability)
        return self.settings.overrides.get(capability, capability in self._capabilities)

    def may_have(self, capability: str) -> bool:
        """Whether no release was named, and the code could run on one with the capability."""
        if not self.settings.assumed or capability in self.settings.overrides:
            return False
        newest = capabilities.releases_with(capability)[-1]
        return all(self._table.lookup(name, newest) for name in self.spelled)

    def entry(self, name: str) -> Entry | None:
        """What the target release has under a dotted name."""
        return self._table.lookup(name, self.settings.release)

    def tensor(self, shape: Value | None, dtype: Value | None, node: ast.AST) -> Buffer:
        return memory.new_buffer(self, GLOBAL, shape, dtype, node)

    def role_of(self, decorator: str) -> str | None:
        if decorator == "tilelang.jit":
            return "jit"
        name = library.short_name(decorator)
        return name if name in ("prim_func", "macro", "inline") else None

    assign = binding.assign

    def library_object(self, name: str) -> Value | None:
        entry = self.entry(name) if name.startswith("tilelang") else None
        if entry is None:
            return None
        if library.short_name(entry.name) or entry.kind == "module":
            self.spelled.add(name)
        return External(entry.name)

    def decorate(self, function: Function, decorator: str, node: ast.expr) -> bool:
        if role := self.role_of(decorator):
            functions.decorate(self, function, role, node)
        elif decorator == "tilelang.autotune":
            self.memo["autotune", function.node] = True
        else:
            return False
        return True

    def call_function(self, function: Function, call: Call) -> Value:
        return functions.call_function(self, function, call)

    def enter(self, frame: Frame, call: Call) -> None:
        functions.enter(self, frame, call)

    def call_library(self, callee: Value, call: Call) -> Value | None:
        return library.call(self, callee, call) if type(callee) is External else None

    def call_method(self, receiver: Value, name: str, call: Call) -> Value | None:
        return memory.call_method(self, receiver, name, call)

    def library_attribute(self, owner: Value, name: str, node: ast.AST) -> Value | None:
        return memory.attribute(self, owner, name, node)

    def load_item(self, owner: Value, index: Value, node: ast.AST) -> Value | None:
        if type(owner) is External and library.short_name(owner.name) in memory.TENSORS:
            given = index.items if type(index) is Seq and len(index.items) > 1 else [index, None]
            return self.tensor(given[0], given[-1], node)
        return memory.load_item(self, owner, index, node)

    def store_item(self, owner: Value, index: Value, value: Value, node: ast.AST) -> None:
        memory.store_item(self, owner, index, value, node)

    def operate(self, operator: str, operands: list[Value], node: ast.AST) -> Value | None:
        return scalars.operate(self, operator, operands, node)

    def demand(self, value: Value, node: ast.AST, use: str) -> None:
        """An expression of constants has been folded, and `==` of two has a Python meaning."""
        for cond, arm in self.arms(value):
            if not isinstance(arm, Expr) or self.speculating:
                continue
            sources = [source for source in arm.inputs if source is not OPAQUE]
            if arm.op in ("Eq", "NotEq") and use in ("truth", "bool", "assert", "filter"):
                sources = [s for s in sources if getattr(s, "op", "") != "symbol"]
            if sources or arm.effects:
                pc, self.pc = self.pc, self.logic.both(self.pc, cond)
                super().demand(arm, node, use)
                self.pc = pc

    def truth(self, value: Value, node: ast.AST, use: str = "truth") -> Cond:
        if isinstance(value, Buffer):
            return TRUE
        return super().truth(value, node, use)

    def test_at_runtime(self, value: Value, node: ast.AST) -> None:
        if isinstance(value, Buffer):
            self.record(Refused(node, "buffer test"))
        elif getattr(value, "inputs", None):
            self.in_lazy_operand = self.logic.either(self.in_lazy_operand, self.pc)

    def is_distinct(self, value: External) -> bool:
        entry = self.entry(value.name)
        return entry.kind != "constant" if entry else super().is_distinct(value)

    def is_instance(self, value: Value, cls: str) -> bool | None:
        return False if cls.startswith("builtins.") and cls != "builtins.object" else None

    def iterate(self, value: Staged | Range, node: ast.AST) -> None:
        if isinstance(value, Buffer) and self.frame.rewritten:
            self.record(Refused(node, "buffer loop"))
        super().iterate(value, node)

    def escape(self, value: Staged, node: ast.AST) -> None:
        if found := self.memories.get(value.storage):
            found.escaped |= node not in self.extern_calls or isinstance(value, Buffer)
            found.mentions.add(node)
        self.buffers.escape(value, node)


def _with_lazy_operands(
    handler: Callable[[Evaluator, Any], Value], ev: TileEvaluator, node: ast.expr
) -> Value:
    before = ev.in_lazy_operand
    value = handler(ev, node)
    ev.in_lazy_operand = before
    return value


def _without_echoes(facts: list[Fact]) -> list[Fact]:
    """An assignment whose name is read after the loop is reported there, and only there."""
    sites = {fact.bound_at for fact in facts if isinstance(fact, ExpiredRead)}
    sites |= {fact.changed_at for fact in facts if isinstance(fact, TraceTimeRead)}
    return [fact for fact in facts if not (isinstance(fact, NotCarried) and fact.node in sites)]
