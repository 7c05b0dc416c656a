"""Checks for plain Python faults that only some specialisations have. Each DSL names its rules."""

import ast

from kcheck.diagnostics.rule import Rule
from kcheck.engine.facts import (
    Misfit,
    Mismatch,
    NoneUsed,
    TypeFault,
    UnboundRead,
    Use,
    WrongType,
)
from kcheck.engine.values import NoneOrigin
from kcheck.rules.doubts import MANY_FEATURES, NEEDS_NONE, Doubt
from kcheck.rules.finding import Finding, Mark, holds
from kcheck.semantic.syntax import quoted

_FLAG_FOLLOWS = Doubt(
    "note",
    "the flag that guards the read may follow from the constants that leave its binding out",
    True,
)
CALLERS_RELATE = Doubt("note", "callers may pass None only with flags that avoid this use", True)

# A `{}` stands for the fact's name or details.
_USES = {
    Use.ATTRIBUTE: "is asked for `.{}`",
    Use.STORE_ATTRIBUTE: "is given `.{}`",
    Use.ARGUMENT: "is passed to `{}`",
    Use.CALL: "is called",
    Use.SUBSCRIPT: "is subscripted",
    Use.ARITHMETIC: "is used in arithmetic",
    Use.COMPARISON: "is compared",
    Use.CONVERSION: "is converted to a number",
    Use.UNPACKING: "is unpacked",
    Use.ITERATION: "is iterated over",
    Use.LOOP_BOUND: "is a bound of a loop",
    Use.OPERAND: "is an operand",
}
_TYPE_FAULTS = {
    TypeFault.NO_ATTRIBUTE: "is a Python `{}`, which has no `{}`",
    TypeFault.INDEX_OUT_OF_RANGE: "has {} {items}, but item {} is read",
    TypeFault.UNPACKED_LENGTH: "has {} {items}, but is unpacked into {}",
    TypeFault.NUMBER_SUBSCRIPTED: "is a number, but is subscripted",
    TypeFault.NUMBER_UNPACKED: "is a number, but is unpacked",
    TypeFault.STRING_IN_ARITHMETIC: "is a string, but is used in arithmetic",
    TypeFault.STRING_CONVERTED: "is a string, but is converted to a number",
    TypeFault.TENSOR_CONVERTED: "is a tensor, but is converted to a number",
    TypeFault.FLOAT_IN_BITWISE: "is a floating-point value, but is used in a bitwise operation",
    TypeFault.FLOAT_LOOP_BOUND: "has a bound that is a floating-point value",
}
NONE_ORIGINS = {
    NoneOrigin.LITERAL: "None comes from here",
    NoneOrigin.DEFAULT: "None by default",
    NoneOrigin.BARE_RETURN: "returns None",
    NoneOrigin.END_OF_FUNCTION: "ends without returning a value",
    NoneOrigin.UNBOUND_NAME: "it is not bound, so it enters this region as None",
}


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
        doubts=[_FLAG_FOLLOWS] if fact.skipped and fact.is_guarded else [],
        per_specialisation=True,
        doubted_if=[MANY_FEATURES],
    )


def none_used(rule: Rule, fact: NoneUsed) -> Finding | None:
    subject = quoted(fact.node) if isinstance(fact.node, ast.expr) else "a value"
    marks, use = [], _USES[fact.use].format(fact.name)
    if source := fact.source:
        marks.append(Mark(source.module, source.node, NONE_ORIGINS[source.reason]))
    is_local = (
        source is not None
        and source.reason is not NoneOrigin.DEFAULT
        and (source.precedes_trace or holds(fact.frame, source.module, source.node))
    )
    # Callers relate their optional arguments to flags in ways that the code seldom states.
    guarded = not is_local and not fact.dead_arm and fact.is_guarded
    if guarded and fact.when != fact.use_reached:
        return None
    finding = Finding(
        rule,
        f"{subject} {use}, but it is None",
        "None here",
        marks,
        "use it only under the condition that gives it a value",
        cause=source and (source.node, fact.frame.function and fact.frame.function.node),
        doubts=[CALLERS_RELATE] if guarded else [],
        calls=True,
        stated=f"{subject} is None",
    )
    if region := fact.dead_arm:
        finding.message = f"this `if` is traced even when {subject} is None, and then it {use}"
        finding.label = "both arms are traced, whatever the test is"
        finding.marks = [*marks, Mark(fact.frame.module, fact.node, "None here")]
        finding.at, finding.cause = (region.frame.module, region.node), region.node
    else:
        finding.per_specialisation = True
        finding.whole_path = source is not None and (source.precedes_trace or not is_local)
        is_default = source and source.precedes_trace and source.reason is NoneOrigin.DEFAULT
        finding.doubted_if = [MANY_FEATURES] if is_default else [NEEDS_NONE, MANY_FEATURES]
    return finding


def wrong_type(rule: Rule, fact: WrongType) -> Finding:
    if fact.fault is TypeFault.OPERANDS:
        problem = "cannot be computed from " + " and ".join(f"`{name}`" for name in fact.details)
    else:
        items = "item" if fact.details[:1] == (1,) else "items"
        problem = _TYPE_FAULTS[fact.fault].format(*fact.details, items=items)
    return Finding(
        rule,
        f"{quoted(fact.node)} {problem}",
        "used here",
        help="use it only under the condition that gives it the right form",
        whole_path=True,
        calls=True,
    )


def misfit_words(mismatch: Mismatch, of_fields: bool = False) -> str:
    misfit, surplus = mismatch.misfit, mismatch.surplus
    names = ", ".join(f"`{name}`" for name in mismatch.names)
    if misfit is Misfit.SURPLUS and of_fields:
        return "gets more arguments than it has fields"
    if misfit is Misfit.SURPLUS:
        return f"gets {surplus} positional argument{'s' * (surplus > 1)} too many"
    if misfit is Misfit.UNKNOWN_KEYWORD:
        return f"has no {'field' if of_fields else 'parameter'} {names}"
    return f"gets {'two values' if misfit is Misfit.REPEATED else 'no value'} for {names}"
