"""Where the CuTe rules are entered, and the words and fixes that several of them share."""

import ast

from kcheck.diagnostics.model import Edit, Fix, Span
from kcheck.dialects.cute.facts import Kind, Uncarried
from kcheck.dialects.cute.rewriter.plans import is_const_expr
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import STATIC, Value
from kcheck.rules.checks import Checks
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

CHECKS = Checks("cute")
describe = CHECKS.describe
_WRAPPED = "${cutlass.const_expr}($0)"


_KINDS = {
    Kind.PLAIN_INSTANCE: "an instance of the plain class `{}`",
    Kind.ENUM_MEMBER: "a member of the enum `{}`",
    Kind.EXTRA_ATTRIBUTE: "a dataclass with the attribute `{}`, which is not a field",
    Kind.NAMED_TUPLE: "a named tuple",
    Kind.KERNEL_CALL: "a kernel call",
    Kind.STRING: "a string",
    Kind.DATA_TYPE: "a data type",
    Kind.SET: "a set",
    Kind.CLASS: "a class",
    Kind.MODULE: "a module",
    Kind.FUNCTION: "a function",
    Kind.STRUCT: "a `cute.struct`",
    Kind.NONE: "None",
    Kind.RUNTIME_VALUE: "a runtime value",
}


def in_words(what: Uncarried) -> str:
    return _KINDS[what.kind].format(what.name)


def wrap_test(module: Module, node: ast.AST, test: Value | None) -> Fix | None:
    """Make an `if` static, if its test surely is."""
    if not isinstance(node, ast.If) or test is None or test.stage != STATIC:
        return None
    if isinstance(node.test, ast.BoolOp) and any(map(is_const_expr, node.test.values)):
        return None  # the other operands were left out of it for a reason
    edit = Edit("replace", module.span(node.test), _WRAPPED)
    return Fix("wrap the test in `const_expr`", (edit,))


def holds_for_all_callers(fix: Fix, unsettled_tests: set[Span]) -> bool:
    """A test that is static in the trace with the fault may be a runtime one in another."""
    wrapped = (edit.span for edit in fix.edits if edit.code == _WRAPPED)
    return unsettled_tests.isdisjoint(
        span._replace(end_line=span.line, end_column=span.column) for span in wrapped
    )


def unroll_loop(module: Module, node: ast.AST, bounds: list[Value]) -> Fix | None:
    """Make a loop static, if its bounds surely are. That changes the code that is generated."""
    call = node.iter if isinstance(node, ast.For) else None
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
    if region.kind is RegionKind.FOR:
        return unroll_loop(module, region.node, list(region.bounds))
    return wrap_test(module, region.node, region.test)
