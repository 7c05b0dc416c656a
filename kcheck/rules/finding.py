"""What a rule says about a fact, and how that becomes a diagnostic."""

import ast
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from kcheck.diagnostics.model import Diagnostic, Fix, Label, Severity, Span
from kcheck.diagnostics.rule import Rule
from kcheck.engine.facts import Fact
from kcheck.engine.feasibility import Judge, Verdict
from kcheck.engine.frames import Frame, Region
from kcheck.engine.values import Origin, Value, origin_of
from kcheck.logic.bdd import FALSE, Cond
from kcheck.semantic.modules import Module

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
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
    severity: Severity | None = None
    """If lower than the rule's."""
    cause: Hashable = None
    """Of the findings with one cause, only the first is reported."""
    per_specialisation: bool = False
    """One report stands for all such findings in the function that the same flags bring about."""
    plausible: Callable[[Verdict], bool] = lambda verdict: True
    """A further test that a fault of only some specialisations must pass to be more than a note."""
    whole_path: bool = False
    """A test of something unknown casts doubt on it wherever on the way that test is."""
    calls: bool = False
    """It depends on the callers, so show them."""


_Fact = TypeVar("_Fact", bound=Fact)
Check = Callable[[Any], Finding | None]


class Checks:
    """The checks of one DSL, by the type of fact that each reads."""

    def __init__(self) -> None:
        self._by_type: dict[type, list[Check]] = {}

    def on(
        self, kind: type[_Fact]
    ) -> Callable[[Callable[[_Fact], Finding | None]], Callable[[_Fact], Finding | None]]:
        def register(check: Callable[[_Fact], Finding | None]) -> Callable[[_Fact], Finding | None]:
            self._by_type.setdefault(kind, []).append(check)
            return check

        return register

    def run(self, facts: Iterable[Fact], judge: Judge) -> Iterable[tuple[Hashable, Diagnostic]]:
        """Each diagnostic, with a key that is equal for those of one cause."""
        certain: set[Hashable] = set()
        found = list(self._findings(facts))
        # What a value is may differ between specialisations, and yet be a fault in each of them.
        wherever: dict[Hashable, Cond] = {}
        for key, fact, _ in found:
            visit = key, fact.node, fact.frame, fact.reach
            wherever[visit] = judge.either(wherever.get(visit, FALSE), fact.when)
        for key, fact, finding in found:
            if key in certain:
                continue
            always = wherever[key, fact.node, fact.frame, fact.reach] == fact.reach
            when = fact.reach if always else fact.when
            if verdict := judge.verdict(when, fact.reach, fact.since, fact.brittle):
                if (not verdict.certain and not finding.plausible(verdict)) or (
                    finding.whole_path and judge.is_murky(fact.reach)
                ):
                    verdict = verdict._replace(doubtful=True)
                if verdict.certain and not verdict.doubtful:
                    certain.add(key)
                if verdict.when and finding.per_specialisation and fact.frame.function:
                    key = (verdict.culprits, fact.frame.function.node)
                yield key, _diagnostic(finding, fact, verdict)

    def _findings(self, facts: Iterable[Fact]) -> Iterable[tuple[Hashable, Fact, Finding]]:
        for fact in facts:
            for check in self._by_type.get(type(fact), ()):
                if finding := check(fact):
                    place = finding.at[1] if finding.at else fact.node
                    yield (finding.rule.name, finding.cause or place), fact, finding


def span_of(module: Module, node: ast.AST) -> Span:
    """The narrowest span that stands for a node: a header, a name, an assignment's target."""
    source = module.source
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
        "if": "this `if` is a runtime region" + ", although its test is static" * static,
        "with": "only one thread runs this block",
    }
    return Mark(
        region.frame.module,
        region.node,
        message or said.get(region.kind, "this loop runs on the device"),
    )


def origin_marks(origin: Origin | None) -> list[Mark]:
    """Where a value became a runtime one."""
    steps = origin.steps() if origin else []
    return [Mark(s.module, s.node, s.message) for s in steps if s.kind != "argument"]


def only_declared(value: Value) -> Severity | None:
    """A lower severity if the value is a runtime one only by an annotation, or by a guess."""
    origin = origin_of(value)
    return "warning" if origin and origin.steps()[0].kind == "declared" else None


def call_marks(frame: Frame) -> list[Mark]:
    found = []
    while frame.caller and frame.caller.function and frame.function:
        if isinstance(frame.call, ast.expr):
            found.append(
                Mark(frame.caller.module, frame.call, f"`{frame.function.name}` is called here")
            )
        frame = frame.caller
    return found[:_MAX_CALLS_SHOWN][::-1]


def _diagnostic(finding: Finding, fact: Fact, verdict: Verdict) -> Diagnostic:
    module, node = finding.at or (fact.frame.module, fact.node)
    span = span_of(module, node)
    marks = [*(call_marks(fact.frame) if finding.calls else ()), *finding.marks]
    labels: dict[Span, Label] = {}
    for mark in marks:
        if mark.node is not None and hasattr(mark.node, "lineno"):
            if (place := span_of(mark.module, mark.node)) != span:
                labels[place] = Label(place, mark.message)
    limits = [finding.rule.severity, finding.severity or "error"]
    limits.append("note" if verdict.doubtful else "error" if verdict.certain else "warning")
    frame: Frame | None = fact.frame
    while frame and not holds(frame, module, node):
        frame = frame.caller
    return Diagnostic(
        finding.rule.name,
        max(limits, key=SEVERITIES.index),
        finding.message + (f" when {verdict.when}" if verdict.when else ""),
        span,
        finding.label,
        tuple(labels.values()),
        finding.help,
        (*finding.notes, *["that specialisation may be impossible"] * verdict.doubtful),
        finding.code,
        finding.fix
        if verdict.certain or not finding.fix or not finding.fix.safe
        else finding.fix._replace(safe=False),
        frame.qualified_name if frame else None,
    )


def holds(frame: Frame, module: Module, node: ast.AST) -> bool:
    if not frame.function or frame.module is not module:
        return False
    own = frame.function.node
    first = min(part.lineno for part in (own, *getattr(own, "decorator_list", ())))
    return bool(first <= getattr(node, "lineno", 0) <= (own.end_lineno or 0))
