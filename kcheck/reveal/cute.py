"""What CuTe DSL makes of a block, and why."""

import ast
from collections.abc import Iterator

from kcheck.dialects.cute.driver import Settings
from kcheck.dialects.cute.entries import CuteEntries
from kcheck.dialects.cute.extensions import Extended
from kcheck.dialects.cute.regions.plans import is_const_expr, loop_kind
from kcheck.dialects.cute.regions.uncarried import CuteRegion
from kcheck.engine.entries import Entries
from kcheck.engine.frames import Region
from kcheck.engine.values import Value
from kcheck.options import Options
from kcheck.reveal.model import Step
from kcheck.reveal.observer import Compound, Observer, Treatment
from kcheck.reveal.sightings import Sightings
from kcheck.reveal.values import stage_name, step
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project

_TOUCHES = {
    "assigned": "assigned in the region",
    "stored": "written to in the region",
    "called": "called in the region",
    "invoked": "has a method called in the region",
}


class _Observed(Observer, Extended):
    def treatment(self, node: Compound, region: Region | None) -> Treatment | None:
        if isinstance(region, CuteRegion):
            return self._region(node, region)
        if isinstance(node, ast.With):
            return None
        if not self.frame.rewritten:
            return Treatment(False, "the function is not preprocessed, so Python runs it")
        if isinstance(node, ast.For):
            if loop_kind(node) == "static":
                return Treatment(False, "`range_constexpr` unrolls it while tracing")
            return Treatment(False, "it is not over a `range`, so Python unrolls it while tracing")
        if is_const_expr(node.test):
            return Treatment(False, "its test is in `const_expr`, so Python decides it")
        if node in self.plan.folded:
            return Treatment(False, "its leading `const_expr` operands are decided first")
        return Treatment(False, "it leaves a Python loop, so Python decides it")

    def _region(self, node: Compound, region: CuteRegion) -> Treatment:
        if isinstance(node, ast.With):
            return Treatment(True, "one thread runs it, and what it computes exists only inside")
        test = None
        if isinstance(node, ast.For):
            reason = "a loop over `range` is traced once and runs on the device"
        elif region.test and stage_name(region.test) == "runtime":
            reason, test = "its test is a runtime value", region.test
        elif region.test and stage_name(region.test) == "static":
            reason = "its test is static, but not in `const_expr`"
        else:
            reason = "its test is not in `const_expr`"
        if not region.entering:
            reason += "; it carries nothing"
        confined = [name for name in region.plan.bound if name not in region.entering]
        return Treatment(True, reason, test, self._carried(region), confined)

    def _carried(self, region: CuteRegion) -> Iterator[tuple[str, Value, Step]]:
        for name, value in region.entering.items():
            touches = [t for t in region.plan.carried[name][1] if self.meets(t.needs)]
            touch = min(touches, key=lambda touch: list(_TOUCHES).index(touch.how))
            yield name, value, step(region.frame.module, touch.node, _TOUCHES[touch.how])


def observe(project: Project, module: Module, options: Options, sightings: Sightings) -> Entries:
    settings = Settings(
        options.cute.releases[-1],
        dict(options.capabilities),
        options.jit_decorators,
        options.kernel_decorators,
    )
    ev = _Observed(project, module, settings)
    ev.watch(sightings)
    entries = CuteEntries(ev, ev.settle)
    entries.run_all()
    return entries
