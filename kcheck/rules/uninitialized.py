"""The finding for a buffer that is read before it is written, in any DSL."""

import ast

from kcheck.device.passes.uninitialized import UninitializedRead, Written
from kcheck.diagnostics.model import Edit, Fix
from kcheck.diagnostics.rule import Rule
from kcheck.rules import places
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark

MAY_BE_DISCARDED = Doubt("warning", "what is read too early may be thrown away")
_UNLISTED_SELECTOR = Doubt("note", "it takes a value of a selector that the code names nowhere")

# The end of the headline, the label of the write, and the remedy.
_WORDS = {
    Written.NEVER: ("is read, but nothing writes to it", "", "write to it first"),
    Written.LATER: ("is read before it is written", "written only afterwards", "write to it first"),
    Written.IN_OTHER_ARM: (
        "is read in one arm of an `if` and written only in the other",
        "a thread that writes here does not reach the read",
        "write to it before the `if`",
    ),
    Written.NOT_IN_FIRST_PASS: (
        "is read in the first iteration, which does not write to it",
        "the first iteration skips this write",
        "write to it before the loop",
    ),
    Written.IN_ONE_ARM: (
        "is read after an `if` that writes to it in one arm only",
        "written here",
        "give it a value before the `if`, or in the other arm too",
    ),
    Written.UNDER_FLAG: (
        "is read before it is written",
        "written only in other specialisations",
        "write to it in every specialisation that reads it",
    ),
}


def finding(rule: Rule, fact: UninitializedRead, clear: str) -> Finding:
    """`clear` is the statement that zeroes a buffer, as an `Edit` has it, with `NAME` for its name.

    The finding stands in the function that holds both the allocation and the read, or the calls
    that lead to them.
    """
    allocation = fact.buffer.at
    frame, (read, made) = places.meeting(fact.read, allocation)
    assignment = places.assignment(frame, made)
    name = ast.unparse(assignment.targets[0]) if assignment and made is allocation.node else None
    name = fact.buffer.name or name
    problem, label, remedy = _WORDS[fact.written]
    marks = [
        Mark(frame.module, made, "allocated by this call"),
        Mark(allocation.frame.module, allocation.node, "allocated here, with no value"),
        Mark(fact.frame.module, fact.node, "read here"),
    ]
    if fact.branch:
        marks.append(Mark(fact.branch.frame.module, fact.branch.node, "decided at run time"))
    if fact.write and not (fact.accumulates and fact.written is Written.LATER):
        marks.append(Mark(fact.write.frame.module, fact.write.node, label))
    fix = None
    if fact.accumulates and fact.written in (Written.NEVER, Written.LATER):
        problem, remedy = "is accumulated into before it has a value", "clear it first"
        if name and not fact.buffer.is_shared:
            edit = Edit("insert-after", frame.module.span(made), clear.replace("NAME", name))
            fix = Fix(f"clear `{name}` after allocating it", (edit,), safe=False)
    surely_wrong = fact.written is Written.NEVER or (
        fact.accumulates and fact.written not in (Written.IN_ONE_ARM, Written.UNDER_FLAG)
    )
    subject = f"`{name}`" if name else "shared memory" if fact.buffer.is_shared else "a buffer"
    return Finding(
        rule,
        f"{subject} {problem}",
        "read here" if read is fact.node else "read by this call",
        marks,
        remedy,
        fix=fix,
        at=(frame.module, read),
        doubts=[_UNLISTED_SELECTOR]
        if fact.unlisted
        else []
        if surely_wrong
        else [MAY_BE_DISCARDED],
        cause=(allocation.node, made, name),
    )
