"""What CuTe DSL makes of a block, and why, for `kcheck reveal`."""

import ast
from collections.abc import Iterator

from kcheck.dialects.cute.regions.uncarried import CuteRegion
from kcheck.dialects.cute.rewriter.plans import Flow, How, is_const_expr, loop_kind
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.dialects.driver import Carried, Compound, Treatment
from kcheck.engine.regions import Region
from kcheck.engine.values import RUNTIME, STATIC, UNKNOWN, stage_of

_TOUCHES = {
    How.ASSIGNED: "assigned in the region",
    How.STORED: "written to in the region",
    How.CALLED: "called in the region",
    How.INVOKED: "has a method called in the region",
}


def treatment(ev: CuteInterpreter, node: Compound, region: Region | None) -> Treatment | None:
    if isinstance(region, CuteRegion):
        return _region(ev, node, region)
    if isinstance(node, ast.With):
        return None
    if not ev.frame.rewritten:
        return Treatment(False, "the function is not preprocessed, so Python runs it")
    if isinstance(node, ast.For):
        if loop_kind(node) is Flow.STATIC_LOOP:
            return Treatment(False, "`range_constexpr` unrolls it while tracing")
        return Treatment(False, "it is not over a `range`, so Python unrolls it while tracing")
    if is_const_expr(node.test):
        return Treatment(False, "its test is in `const_expr`, so Python decides it")
    if node in ev.dsl.plan.folded:
        return Treatment(False, "its leading `const_expr` operands are decided first")
    return Treatment(False, "it leaves a Python loop, so Python decides it")


def _region(ev: CuteInterpreter, node: Compound, region: CuteRegion) -> Treatment:
    if isinstance(node, ast.With):
        return Treatment(True, "one thread runs it, and what it computes exists only inside")
    test, stage = None, stage_of(region.test) if region.test else UNKNOWN
    if isinstance(node, ast.For):
        reason = "a loop over `range` is traced once and runs on the device"
    elif stage is RUNTIME:
        reason, test = "its test is a runtime value", region.test
    elif stage is STATIC:
        reason = "its test is static, but not in `const_expr`"
    else:
        reason = "its test is not in `const_expr`"
    if not region.entering:
        reason += "; it carries nothing"
    confined = [name for name in region.plan.bound if name not in region.entering]
    return Treatment(True, reason, test, _carried(ev, region), confined)


def _carried(ev: CuteInterpreter, region: CuteRegion) -> Iterator[Carried]:
    for name, value in region.entering.items():
        touches = [touch for touch in region.plan.carried[name][1] if ev.dsl.meets(touch.needs)]
        touch = min(touches, key=lambda touch: list(_TOUCHES).index(touch.how))
        yield Carried(name, value, touch.node, _TOUCHES[touch.how])
