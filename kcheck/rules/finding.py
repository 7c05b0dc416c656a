"""What a rule says about a fact, and the places that it points at."""

import ast
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kcheck.diagnostics.model import Fix, Severity, Span
from kcheck.diagnostics.rule import Rule
from kcheck.engine.closures import Frame
from kcheck.engine.regions import Region, RegionKind
from kcheck.engine.values import Origin, Turn, Value, origin_of
from kcheck.rules.doubts import ONLY_DECLARED, Doubt
from kcheck.semantic.modules import Module

_MAX_CALLS_SHOWN = 4


class Mark(NamedTuple):
    """A secondary label."""

    module: Module
    node: ast.AST | None
    message: str


@dataclass
class Finding:
    rule: Rule
    message: str
    label: str = ""
    marks: Sequence[Mark] = ()
    help: str | None = None
    code: str | None = None
    fix: Fix | None = None
    notes: Sequence[str] = ()
    at: tuple[Module, ast.AST] | None = None
    """Where to report it, if not at the fact."""
    doubts: Sequence[Doubt] = ()
    """The rule's own. Those about the specialisation are added when the finding is judged."""
    cause: Hashable = None
    """Of the findings with one cause, only the first is reported."""
    per_specialisation: bool = False
    """One report stands for all such findings in the function that the same flags bring about."""
    doubted_if: Collection[Doubt] = ()
    """Which of `MANY_FEATURES`, `NEEDS_NONE` and `OTHER_RANK` count against it, if they hold."""
    whole_path: bool = False
    """A test of something unknown casts doubt on it wherever on the way that test is."""
    calls: bool = False
    """It depends on the callers, so show them."""
    least_severity: Severity = "note"
    """If doubts lower it further, it is dropped."""
    needs_every_case: bool = False
    """Drop it unless it holds whatever flags choose the operands, which a guard may stand for."""
    stated: str = ""
    """A condition that the message names already."""


def span_of(module: Module, node: ast.AST) -> Span:
    """The narrowest span that stands for a node: a header, a name, an assignment's target."""
    source = module.unrecorded_source
    if isinstance(node, ast.If | ast.While):
        return module.span(node.test)
    if isinstance(node, ast.For):
        return module.span(node.iter)
    if isinstance(node, ast.With):
        return module.span(node.items[0].context_expr)
    if isinstance(node, ast.Match):
        return module.span(node.subject)
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        line = source.lines[node.lineno - 1].encode()
        keyword = len("def" if isinstance(node, ast.FunctionDef) else "class")
        start = max(line.find(node.name.encode(), node.col_offset + keyword), node.col_offset)
        return source.locate(node.lineno, start, node.lineno, start + len(node.name.encode()))
    if (
        isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign)
        and node.lineno != node.end_lineno
    ):
        return module.span(node.targets[0] if isinstance(node, ast.Assign) else node.target)
    if isinstance(node, ast.Call) and node.lineno != node.end_lineno:
        return module.span(node.func)
    return module.span(node)


def region_mark(region: Region, message: str = "") -> Mark:
    static = region.holds is not None
    said = {
        RegionKind.IF: "this `if` is a runtime region" + ", although its test is static" * static,
        RegionKind.WITH: "only one thread runs this block",
    }
    return Mark(
        region.frame.module,
        region.node,
        message or said.get(region.kind, "this loop runs on the device"),
    )


def origin_marks(origin: Origin | None) -> list[Mark]:
    """Where a value became a runtime one."""
    steps = origin.steps() if origin else []
    return [Mark(s.module, s.node, s.message) for s in steps if s.kind is not Turn.STATIC_ARGUMENT]


def only_declared(value: Value) -> list[Doubt]:
    """The doubt about a value that is a runtime one only by an annotation, or by a guess."""
    origin = origin_of(value)
    return [ONLY_DECLARED] if origin and origin.steps()[0].kind is Turn.DECLARED else []


def call_marks(frame: Frame) -> list[Mark]:
    found = []
    while frame.caller and frame.caller.function and frame.function:
        if isinstance(frame.call, ast.expr):
            found.append(
                Mark(frame.caller.module, frame.call, f"`{frame.function.name}` is called here")
            )
        frame = frame.caller
    return found[:_MAX_CALLS_SHOWN][::-1]


def holds(frame: Frame, module: Module, node: ast.AST) -> bool:
    if not frame.function or frame.module is not module:
        return False
    own = frame.function.node
    first = min(part.lineno for part in (own, *frame.function.decorators))
    return bool(first <= getattr(node, "lineno", 0) <= (own.end_lineno or 0))
