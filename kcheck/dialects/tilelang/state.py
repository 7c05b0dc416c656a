"""What the TileLang dialect keeps beside the interpreter's own state."""

import ast
from collections.abc import Callable
from enum import auto

from kcheck.api.table import table
from kcheck.device.recorder import Recorder
from kcheck.dialects.release import Release
from kcheck.dialects.tilelang import capabilities
from kcheck.dialects.tilelang.hardware import Hardware
from kcheck.dialects.tilelang.program import Block, Statement
from kcheck.dialects.tilelang.values import Buffer, Memory
from kcheck.engine.closures import Frame
from kcheck.engine.facts import Fact
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import Sym, Value
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.logic.tags import Tag


class Role(Tag):
    PRIM_FUNC = auto()
    EAGER = auto()
    """A `@tilelang.jit` function that is the kernel itself."""
    LAZY = auto()
    """A `@tilelang.jit` function that returns the kernel."""
    MACRO = auto()


class TileState:
    recorder: Recorder

    def __init__(
        self,
        release: Release,
        is_assumed: bool,
        architecture: str | None,
        hardware: Callable[[], Hardware],
    ) -> None:
        self.release = release
        self.hardware = hardware
        self.architecture = architecture
        self.is_assumed = is_assumed
        """No release was named, so the silent faults of older ones matter too."""
        self.spelled: set[str] = set()
        """The library's names that the code has used."""
        self.jit_options: dict[tuple[str, ast.AST], Value] = {}
        """The keywords of each function's `@tilelang.jit`."""
        self.autotuned: set[ast.AST] = set()
        self.parameters: dict[Value, list[Value]] = {}
        """Of each kernel that has been traced."""
        self.scanned: set[ast.AST] = set()
        """The functions whose syntax the current entry point has checked."""

    def begin_program(self, ev: "TileInterpreter") -> None:
        self.block = Block(RegionKind.WITH, ev.module.tree, ev.frame, ev.pc, ev.epoch)
        """Where statements are being emitted."""
        self.recorder.begin_program()
        self.broadcasts = False
        """The kernel has a call that may hand one thread's value to the others."""
        self.memories: dict[object, Memory] = {}
        """By `storage`."""
        self.additive: set[ast.AST] = set()
        """The reads that add to what they read."""
        self.extern_calls: set[ast.AST] = set()
        self.may_be_variables: set[Value] = set()
        """Results of calls that were not followed, which may be from `T.alloc_var`."""
        self.tensor_memory: list[tuple[Buffer, Statement]] = []
        self.consts: list[tuple[Sym, ast.AST, Frame, Cond]] = []
        """Each `T.const`, with where and when it is made."""
        self.declared_extents: list[tuple[Cond, Value | None]] = []
        """The shapes and strides of the kernel's tensors. None for one that is not known."""
        self.empty_outputs: list[tuple[Buffer, Frame]] = []
        self.in_lazy_operand: Cond = FALSE
        """When the current expression is an operand that a runtime test may skip."""
        self.frees_tensor_memory = self.has_unknown_layouts = False
        self.keeps_binds = self.targets_cpu = False

    def may_have(self, capability: str) -> bool:
        """Whether no release was named, and the code could run on one with the capability."""
        if not self.is_assumed or capability in self.release.overrides:
            return False
        newest = capabilities.releases_with(capability)[-1]
        return all(table("tilelang").lookup(name, newest) for name in self.spelled)


TileInterpreter = Interpreter[TileState]


def report(ev: TileInterpreter, fact: Fact, statement: Statement, when: Cond = TRUE) -> None:
    """Record what a pass has found about a statement."""
    pc, ev.pc = ev.pc, statement.when
    with ev.inside(statement.frame):
        ev.record(fact, when)
    ev.pc = pc
