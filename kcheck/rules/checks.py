"""From facts to diagnostics: each rule's check, then the judgement of the specialisation."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from textwrap import dedent
from typing import Any, TypeVar

from kcheck.diagnostics.model import Diagnostic, Label, Severity, Span
from kcheck.diagnostics.rule import Rule
from kcheck.engine.facts import Demand, Fact
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.state import Callers
from kcheck.engine.values import Sym, Value
from kcheck.host.callers.export import Exporter
from kcheck.logic.atoms import UNTRACKED_INPUT, Atom, Test
from kcheck.logic.bdd import FALSE, TRUE, Cond, members
from kcheck.logic.feasibility import Judge, Verdict
from kcheck.options import Variant
from kcheck.rules import conditions, doubts
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, call_marks, holds, span_of

_MAX_VARIANTS = 12
"""Of one fault in one entry point, that are put to the callers. Any more stand as they are."""

_STEPS_OF_A_LADDER = 3

_Fact = TypeVar("_Fact", bound=Fact)
_Check = Callable[[_Fact], Finding | None]


class Checks:
    """The rules of one DSL, and their checks by the type of fact that each reads."""

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect
        self.rules: list[Rule] = []
        self._by_type: dict[type, list[_Check[Any]]] = {}

    def describe(
        self,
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
        rule = Rule(name, self.dialect, severity, summary, why, bad, good, releases, fixable)
        self.rules.append(rule)
        return rule

    def on(self, kind: type[_Fact]) -> Callable[[_Check[_Fact]], _Check[_Fact]]:
        def register(check: _Check[_Fact]) -> _Check[_Fact]:
            self._by_type.setdefault(kind, []).append(check)
            return check

        return register

    def run(
        self, ev: Interpreter, facts: Iterable[Fact], assumptions: Sequence[Cond]
    ) -> Iterator[tuple[Hashable, Variant]]:
        """Judge facts of the entry point that has just been run.

        Gives each way in which a fault comes about, with a key that is equal for one cause.
        """
        found = list(self._findings(facts))
        if not found:
            return
        judge = Judge(ev.symbols.atoms, assumptions)
        exporter, validated = Exporter(ev, judge), _validated(ev)
        settled: set[Hashable] = set()
        variants = Counter[Hashable]()
        # What a value is may differ between specialisations, and yet be a fault in each of them.
        wherever: dict[Hashable, Cond] = {}
        for key, fact, _ in found:
            visit = key, fact.node, fact.frame, fact.use_reached
            wherever[visit] = judge.either(wherever.get(visit, FALSE), fact.when)
        for key, fact, finding in found:
            if key in settled:
                continue
            reached = fact.use_reached
            when = (
                reached if wherever[key, fact.node, fact.frame, reached] == reached else fact.when
            )
            if finding.needs_every_case and when != reached:
                continue
            verdict = judge.verdict(when, reached, fact.cause_reached, fact.doubtful_sources)
            if verdict is None:
                continue
            against = list(_doubts(ev, finding, fact, verdict, validated))
            severity, _ = doubts.weigh(finding.rule.severity, [*finding.doubts, *against])
            if doubts.SEVERITIES.index(severity) > doubts.SEVERITIES.index(finding.least_severity):
                continue
            variant = Variant(_diagnostic(finding, fact, verdict, against, judge))
            if variant.diagnostic.severity != "note" and when != TRUE and not judge.allowed(when):
                continue  # by a check that is too long to be worth asking for a note
            variants[key] += 1
            is_note = variant.diagnostic.severity == "note"
            if variants[key] <= (1 if is_note else _MAX_VARIANTS):
                variant = _for_callers(variant, finding, fact, when, verdict, against, exporter)
            is_sure = verdict.certain and all(doubt.ceiling != "note" for doubt in against)
            if is_sure and not variant.condition:
                settled.add(key)
            if verdict.example and finding.per_specialisation and fact.frame.function:
                key = (ev.logic, verdict.culprits, fact.frame.function.node)
            yield key, variant

    def _findings(self, facts: Iterable[Fact]) -> Iterator[tuple[Hashable, Fact, Finding]]:
        for fact in facts:
            for check in self._by_type.get(type(fact), ()):
                if finding := check(fact):
                    place = finding.at[1] if finding.at else fact.node
                    yield (finding.rule.name, finding.cause or place), fact, finding


def _doubts(
    ev: Interpreter, finding: Finding, fact: Fact, verdict: Verdict, validated: list[set[Value]]
) -> Iterator[Doubt]:
    """Those about whether the specialisation occurs."""
    unreached = ev.callers is Callers.NEVER_REACH_IT
    if unreached:
        yield doubts.NEVER_CALLED
    if verdict.weakness:
        yield doubts.OF_WEAKNESS[verdict.weakness]
    if finding.whole_path and (
        unreached or ev.symbols.sources_of(fact.use_reached) & UNTRACKED_INPUT
    ):
        yield doubts.UNTRACKED_PATH
    if not verdict.certain:
        yield doubts.SOME_SPECIALISATIONS
        if verdict.many_features and doubts.MANY_FEATURES in finding.doubted_if:
            yield doubts.MANY_FEATURES
        if verdict.needs_none and doubts.NEEDS_NONE in finding.doubted_if:
            yield doubts.NEEDS_NONE
        for index, outcome in verdict.example:
            atom = ev.symbols.atoms[index]
            if atom.test is Test.TRUE and not outcome and atom.subject.kind in ("tuple", "list"):
                yield doubts.NEEDS_EMPTY
            if atom.test is Test.BELOW and outcome and _is_too_low(ev, atom, fact):
                yield doubts.UNNAMED_VALUE
        flags = {ev.symbols.atoms[index].subject for index, _ in verdict.example}
        if flags and doubts.OTHER_RANK in finding.doubted_if and all(map(_is_rank, flags)):
            yield doubts.OTHER_RANK
        if flags and any(flags <= given for given in validated):
            yield doubts.VALIDATED


def _is_too_low(ev: Interpreter, test: Atom[Sym], fact: Fact) -> bool:
    """Whether a number is below each step of a ladder of tests, or a kernel's count negative."""
    atoms = ev.symbols.atoms
    made = (atoms.within(cond)[0] for cond in atoms.made_on(test.subject, Test.BELOW))
    bounds = [atom.operand for atom in made if isinstance(atom.operand, int)]
    is_under_ladder = len(bounds) >= _STEPS_OF_A_LADDER and test.operand == min(bounds)
    return is_under_ladder or (fact.shows_on_device and test.operand == 0)


def _is_rank(value: Sym) -> bool:
    return isinstance(value.operator, str) and value.operator.endswith(".rank")


def _validated(ev: Interpreter) -> list[set[Value]]:
    """The arguments of each predicate of the library on which a check rests."""
    tests = reduce(or_, map(ev.logic.support.__getitem__, ev.assumptions), 0)
    return [
        {each.declared_input or each for each in subject.operands}
        for subject in (ev.symbols.atoms[index].subject for index in members(tests))
        if subject.kind == "bool" and type(subject.operator) is tuple
    ]


def _for_callers(
    variant: Variant,
    finding: Finding,
    fact: Fact,
    when: Cond,
    verdict: Verdict,
    against: list[Doubt],
    exporter: Exporter,
) -> Variant:
    """Add what the second phase needs, if it could change anything."""
    judge, logic, function = exporter.judge, exporter.ev.logic, fact.frame.function
    if variant.diagnostic.severity == "note":
        lasting = replace(finding, doubts=[d for d in finding.doubts if not d.until_produced])
        others = [doubt for doubt in against if not doubt.until_produced]
        produced = _diagnostic(lasting, fact, verdict, others, judge)
        is_tracked = not judge.atoms.sources_of(when) & UNTRACKED_INPUT
        if produced.severity == "note" or not verdict.example or not is_tracked:
            return variant
        if exporter.needs_unlikely_none(when):
            return variant
        only_none = all(judge.atoms[index].test is Test.IS_NONE for index, _ in verdict.example)
        if doubts.NEEDS_NONE in against and only_none and fact.use_reached != fact.entered:
            return variant  # a call that passes None may also pass what avoids the use
        needs_call = doubts.UNNAMED_VALUE in against
        variant = variant._replace(produced=produced, needs_call=needs_call)
    elif variant.diagnostic.severity == "error" and function and not finding.calls:
        if when in (fact.entered, TRUE) and not fact.shows_on_device:
            variant = variant._replace(breaks=function.position)
    if isinstance(fact, Demand) and fact.may_hold_elsewhere:
        return variant._replace(produced=None)
    culprits, path = logic.simplify(when, fact.cause_reached), fact.placed.loops_entered
    formula = when != TRUE and exporter.formula(
        culprits, logic.both(when, path) or when, fact.frame
    )
    if not formula or not formula.functions():
        return variant._replace(produced=None)
    flags = len({judge.atoms[index].subject for index, _ in verdict.example})
    return variant._replace(condition=formula.dumps(), flags=flags)


def _diagnostic(
    finding: Finding, fact: Fact, verdict: Verdict, against: list[Doubt], judge: Judge[Sym]
) -> Diagnostic:
    module, node = finding.at or (fact.frame.module, fact.node)
    span = span_of(module, node)
    labels: dict[Span, Label] = {}
    for mark in (*(call_marks(fact.frame) if finding.calls else ()), *finding.marks):
        if mark.node is not None and hasattr(mark.node, "lineno"):
            if (place := span_of(mark.module, mark.node)) != span:
                labels[place] = Label(place, mark.message)
    severity, reasons = doubts.weigh(finding.rule.severity, [*finding.doubts, *against])
    when = conditions.describe(judge.atoms, verdict.example, finding.stated)
    fix = finding.fix
    holder = next((frame for frame in fact.frame.outwards() if holds(frame, module, node)), None)
    return Diagnostic(
        finding.rule.name,
        severity,
        f"{finding.message} when {when}" if when else finding.message,
        span,
        finding.label,
        tuple(labels.values()),
        finding.help,
        (*finding.notes, *reasons),
        finding.code,
        fix._replace(safe=False) if fix and not verdict.certain else fix,
        holder.qualified_name if holder else None,
    )
