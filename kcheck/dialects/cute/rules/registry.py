"""Where the CuTe rules are entered, and the fixes that several of them offer."""

import ast
from textwrap import dedent

from kcheck.diagnostics.model import Edit, Fix, Severity
from kcheck.diagnostics.rule import Rule
from kcheck.dialects.cute.regions.plans import is_const_expr
from kcheck.engine.frames import Region
from kcheck.engine.values import STATIC, Value
from kcheck.rules.finding import Checks
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

CHECKS = Checks()
RULES: list[Rule] = []
_WRAPPED = "${cutlass.const_expr}($0)"


def describe(
    name: str,
    summary: str,
    why: str,
    bad: str,
    good: str,
    severity: Severity = "error",
    releases: str = "all",
    fixable: bool = False,
) -> Rule:
    why, bad, good = (dedent(text).strip() for text in (why, bad, good))
    RULES.append(rule := Rule(name, "cute", severity, summary, why, bad, good, releases, fixable))
    return rule


def wrap_test(module: Module, node: ast.AST, test: Value | None) -> Fix | None:
    """Make an `if` static, if its test surely is."""
    if not isinstance(node, ast.If) or test is None or test.stage != STATIC:
        return None
    if isinstance(node.test, ast.BoolOp) and any(map(is_const_expr, node.test.values)):
        return None  # the other operands were left out of it for a reason
    edit = Edit("replace", module.span(node.test), _WRAPPED)
    return Fix("wrap the test in `const_expr`", (edit,))


def holds_for_all_callers(fix: Fix, unsettled_tests: dict[ast.AST, Module]) -> bool:
    """A test that is static in the trace with the fault may be a runtime one in another."""
    return not any(
        edit.span == module.span(test)
        for edit in fix.edits
        if edit.code == _WRAPPED
        for test, module in unsettled_tests.items()
    )


def unroll_loop(module: Module, node: ast.AST, bounds: list[Value]) -> Fix | None:
    """Make a loop static, if its bounds surely are. That changes the code that is generated."""
    call = getattr(node, "iter", None)
    if not isinstance(call, ast.Call) or syntax.last_name(call.func) != "range":
        return None
    if not bounds or any(bound.stage != STATIC for bound in bounds):
        return None
    arguments = ", ".join(ast.unparse(argument) for argument in call.args)
    edit = Edit("replace", module.span(call.func), "${cutlass.range_constexpr}")
    if call.keywords:
        edit = Edit("replace", module.span(call), f"${{cutlass.range_constexpr}}({arguments})")
    return Fix("loop over `range_constexpr`", (edit,), safe=False)


def make_static(region: Region) -> Fix | None:
    """Turn a region into plain Python, if nothing about it needs the device."""
    module = region.frame.module
    if region.kind == "for":
        return unroll_loop(module, region.node, list(region.bounds))
    return wrap_test(module, region.node, region.test)
