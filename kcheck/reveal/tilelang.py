"""What TileLang makes of a block, and why."""

import ast

from kcheck.dialects.tilelang.driver import Settings, TileEvaluator
from kcheck.dialects.tilelang.entries import TileEntries
from kcheck.dialects.tilelang.program import Block
from kcheck.dialects.tilelang.values import OTHER, VAR, Buffer, Expr, Load, Ref
from kcheck.engine.entries import Entries
from kcheck.engine.frames import Region
from kcheck.engine.values import Value
from kcheck.options import Options
from kcheck.reveal.observer import Compound, Observer, Treatment
from kcheck.reveal.sightings import Sightings
from kcheck.reveal.values import stage_name
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project

_SCOPE = "only writes to buffers and `T.alloc_var` variables outlive it"


class _Observed(Observer, TileEvaluator):
    def type_name(self, value: Value) -> str:
        if isinstance(value, (Buffer, Load)) and value.memory.space == VAR:
            return "variable"
        if isinstance(value, Buffer):
            return "buffer" if value.memory.space == OTHER else f"{value.memory.space} buffer"
        if isinstance(value, Load) and value.is_region:
            return "tile"
        if isinstance(value, Expr):
            return "index" if value.op in ("index", "thread", "block") else "expression"
        return "reference" if isinstance(value, Ref) else super().type_name(value)

    def eval(self, node: ast.expr) -> Value:
        value = super().eval(node)
        if self._running and getattr(self._running[-1].node, "test", None) is node:
            self.memo["test", self._running[-1].node] = value
        return value

    def treatment(self, node: Compound, region: Region | None) -> Treatment | None:
        if isinstance(node, ast.With):
            if isinstance(region, Block) and region.construct == "Kernel":
                return Treatment(True, "its body is the kernel")
            return None
        if region and isinstance(node, ast.If):
            return Treatment(True, f"its test is a runtime value, and {_SCOPE}", region.test)
        if region:
            return Treatment(True, f"it is traced once and runs on the device, and {_SCOPE}")
        if not self.frame.rewritten:
            return Treatment(False, "the function is not a kernel or a macro, so Python runs it")
        if isinstance(node, ast.For):
            return Treatment(False, "it is over a Python value, so Python unrolls it while tracing")
        test = self.memo.get(("test", node))
        if test is None or stage_name(test) != "static":
            return Treatment(False, "Python decides it, provided that its test is static", test)
        return Treatment(False, "its test is static, so Python decides it", test)


def observe(project: Project, module: Module, options: Options, sightings: Sightings) -> Entries:
    target = options.tilelang
    settings = Settings(target.releases[-1], target.assumed, dict(options.capabilities))
    ev = _Observed(project, module, settings)
    ev.watch(sightings)
    entries = TileEntries(ev, ev.settle)
    entries.run_all()
    return entries
