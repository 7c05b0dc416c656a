"""What Triton makes of a value or a block, and why, for `kcheck reveal`."""

import ast

from kcheck.dialects.driver import Carried, Compound, Treatment
from kcheck.dialects.triton.frontend.joins import Confined
from kcheck.dialects.triton.rules.wording import spelled
from kcheck.dialects.triton.state import TritonInterpreter
from kcheck.dialects.triton.values import Tensor, is_dtype
from kcheck.engine.regions import Region
from kcheck.engine.values import STATIC, Value
from kcheck.semantic import syntax


def type_name(value: Value) -> str | None:
    if type(value) is Tensor:
        return spelled(value.type)
    return "dtype" if is_dtype(value) else None


def treatment(
    ev: TritonInterpreter, node: Compound, region: Region | None, test: Value | None
) -> Treatment | None:
    if isinstance(node, ast.With):
        return None
    if region:
        carried, confined = [], []
        for name, site in syntax.assigned(ev.frame.module, node).items():
            arms = [arm for _, arm in ev.arms(ev.frame.env[name])] if name in ev.frame.env else []
            if any(isinstance(arm, Confined) for arm in arms):
                confined.append(name)
            elif arms:
                carried.append(Carried(name, ev.frame.env[name], site, "assigned here"))
        if isinstance(node, ast.If):
            reason = "its test is a runtime value, so both arms are traced"
            return Treatment(True, reason, region.test, carried, confined)
        return Treatment(True, "it is traced once and runs on the device", None, carried, confined)
    if not ev.frame.rewritten:
        return Treatment(False, "the function is not a jit function, so Python runs it")
    if isinstance(node, ast.For):
        return Treatment(False, "`tl.static_range` is unrolled while tracing")
    if test is None or test.stage is not STATIC:
        return Treatment(False, "one arm is traced, provided that its test is static", test)
    return Treatment(False, "its test is static, so only one arm is traced", test)
