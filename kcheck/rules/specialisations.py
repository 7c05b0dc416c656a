"""Checks for plain Python faults that only some specialisations have. Each DSL names its rules."""

import ast

from kcheck.diagnostics.rule import Rule
from kcheck.engine.facts import BadCall, NoneUsed, UnboundRead, WrongType
from kcheck.engine.values import BY_DEFAULT
from kcheck.rules.finding import Finding, Mark, holds
from kcheck.semantic.syntax import first_name, quoted


def unbound_name(rule: Rule, fact: UnboundRead) -> Finding:
    frame = fact.frame
    if fact.in_region:
        marks = [Mark(frame.module, fact.bound_at, "bound only here, inside a runtime region")]
        remedy = f"bind `{fact.name}` before it is read"
        return Finding(
            rule,
            f"`{fact.name}` is not bound",
            "read here",
            marks,
            remedy,
            "NameError",
            cause=fact.bound_at,
        )
    return Finding(
        rule,
        f"`{fact.name}` is not bound",
        "read here",
        [Mark(frame.module, fact.bound_at, "bound here, but not in every specialisation")],
        f"give `{fact.name}` a value in every specialisation, or read it under the same "
        "condition that binds it",
        "NameError",
        cause=(frame.function and frame.function.node, fact.name),
        # Constants left its binding out, and the flag that guards the read may follow from them.
        severity="note" if fact.skipped and fact.reach != fact.since else None,
        per_specialisation=True,
        plausible=lambda verdict: not verdict.exotic,
    )


def none_used(rule: Rule, fact: NoneUsed) -> Finding | None:
    subject = quoted(fact.node) if isinstance(fact.node, ast.expr) else "a value"
    marks = []
    if source := fact.source:
        marks.append(Mark(source.module, source.node, source.reason or "None comes from here"))
    is_local = (
        source is not None
        and source.reason != BY_DEFAULT
        and (source.kept or holds(fact.frame, source.module, source.node))
    )
    # Callers relate their optional arguments to flags in ways that the code seldom states.
    guarded = not is_local and not fact.dead_arm and source is not None and fact.reach != fact.since
    if guarded and fact.when != fact.reach:
        return None
    finding = Finding(
        rule,
        f"{subject} {fact.use}, but it is None",
        "None here",
        marks,
        "use it only under the condition that gives it a value",
        cause=source and (source.node, fact.frame.function and fact.frame.function.node),
        severity="note" if guarded else None,
        calls=True,
    )
    if region := fact.dead_arm:
        finding.message = f"this `if` is traced even when {subject} is None, and then it {fact.use}"
        finding.label = "both arms are traced, whatever the test is"
        finding.marks = [*marks, Mark(fact.frame.module, fact.node, "None here")]
        finding.at, finding.cause = (region.frame.module, region.node), region.node
    else:
        finding.per_specialisation = True
        finding.whole_path = source is not None and (source.kept or not is_local)
        finding.plausible = lambda verdict: not (verdict.needs_none or verdict.exotic)
    return finding


def wrong_type(rule: Rule, fact: WrongType) -> Finding:
    return Finding(
        rule,
        f"{quoted(fact.node)} {fact.problem}",
        "used here",
        help="use it only under the condition that gives it the right form",
        whole_path=True,
        calls=True,
    )


def bad_call(rule: Rule, fact: BadCall) -> Finding:
    callee = fact.callee
    return Finding(
        rule,
        f"`{getattr(callee.node, 'name', '<lambda>')}` {fact.problem}",
        "called here",
        [Mark(callee.scope.module, callee.node, "defined here")],
        "make the arguments fit the parameters",
        "ARG_BIND_FAILED" if getattr(callee, "role", None) else "TypeError",
        # The flag that guards the call may say which of several callees the object holds.
        severity="note" if fact.reach != fact.since and _is_held_by_variable(fact) else None,
    )


def _is_held_by_variable(fact: BadCall) -> bool:
    """Whether the callee is an attribute of a local object, under another name than its own."""
    func = getattr(fact.node, "func", None)
    if type(func) is not ast.Attribute or first_name(func) not in fact.frame.env:
        return False
    return func.attr != getattr(fact.callee.node, "name", None)
