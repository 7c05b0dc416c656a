"""Checks for plain Python faults that only some specialisations have. Each DSL names its rules."""

import ast

from kcheck.diagnostics.rule import Rule
from kcheck.engine.facts import BadCall, NoneUsed, UnboundRead, WrongType
from kcheck.engine.syntax import quoted
from kcheck.rules.finding import Finding, Mark, holds, region_mark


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
    )


def none_used(rule: Rule, fact: NoneUsed) -> Finding | None:
    subject = quoted(fact.node) if isinstance(fact.node, ast.expr) else "a value"
    marks = []
    if source := fact.source:
        marks.append(Mark(source.module, source.node, source.reason or "None comes from here"))
    is_local = source is not None and (source.kept or holds(fact.frame, source.module, source.node))
    # Callers relate their optional arguments to flags in ways that the code seldom states.
    guarded = not is_local and not fact.dead_arm and source is not None and fact.reach != fact.since
    if guarded and fact.when != fact.reach:
        return None
    if fact.dead_arm:
        marks.append(
            region_mark(fact.dead_arm, "both arms of this `if` are traced, whatever its test is")
        )
    return Finding(
        rule,
        f"{subject} {fact.use}, but it is None",
        "None here",
        marks,
        "use it only under the condition that gives it a value",
        cause=fact.dead_arm.node
        if fact.dead_arm
        else source and (source.node, fact.frame.function and fact.frame.function.node),
        per_specialisation=not fact.dead_arm,
        severity="note" if guarded else None,
        plausible=lambda verdict: bool(fact.dead_arm) or not verdict.needs_none,
        calls=True,
    )


def wrong_type(rule: Rule, fact: WrongType) -> Finding:
    return Finding(
        rule,
        f"{quoted(fact.node)} {fact.problem}",
        "used here",
        help="use it only under the condition that gives it the right form",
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
    )
