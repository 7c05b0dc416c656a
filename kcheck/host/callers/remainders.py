"""What is left of a fault's condition at a call, and for the users of a public function."""

import ast
from collections.abc import Callable
from typing import NamedTuple

from kcheck.diagnostics.model import Span
from kcheck.engine.closures import Function
from kcheck.engine.python import declarations
from kcheck.engine.values import Value
from kcheck.host.callers.export import Exporter
from kcheck.host.callers.formula import Formula, Given, Parameter, Place, Term
from kcheck.host.callers.semantics import HostSemantics
from kcheck.host.callers.substitution import Substitution
from kcheck.host.callers.watching import Meeting
from kcheck.logic.atoms import TYPE_TEST
from kcheck.logic.bdd import TRUE, members
from kcheck.logic.feasibility import Judge
from kcheck.semantic.scopes import Scope

Inputs = Callable[[Meeting, Term], Value | None]
"""The value that a call gives to an input of a formula."""


class Remainder(NamedTuple):
    formula: Formula | None
    """Over the inputs of the caller. None if it is too involved, or they cannot decide it."""
    flags: int
    """How many values have yet to come out right."""
    call: Span | None
    needs_unlikely_none: bool
    """It takes None where nothing suggests one, unless a caller further up passes it."""
    is_tied: bool
    """Those values come from the same inputs, in ways that may well keep them apart."""


def remainder(formula: Formula, inputs: Inputs, meeting: Meeting) -> Remainder | None:
    """None if the call cannot have the fault."""
    ev = meeting.host.ev
    logic, judge = ev.logic, Judge(ev.symbols.atoms, ev.assumptions)
    values = Substitution(meeting.host, formula, lambda term: inputs(meeting, term))
    flags = values.condition(formula.flags)
    when = logic.both(logic.both(ev.pc, ev.loops_entered), flags)
    when = when and logic.both(when, values.condition(formula.context))
    if not when or not judge.allowed(when):
        return None
    flags, call = logic.simplify(flags, ev.pc), meeting.call
    if type(call) is ast.Call and call.lineno != call.end_lineno:
        call = call.func
    exporter = Exporter(ev, judge)
    unlikely = exporter.needs_unlikely_none(flags)
    left = (
        exporter.formula(flags, when, ev.frame)
        if flags == TRUE or exporter.has_inputs(flags)
        else None
    )
    return Remainder(
        left,
        judge.fewest_flags(flags),
        meeting.module.span(call),
        unlikely,
        judge.are_tied(flags),
    )


def argument(function: Place, meeting: Meeting, term: Term) -> Value | None:
    """Of the call itself, or of the one that defined the function that is called."""
    if type(term) is not Parameter or meeting.function is None:
        return None
    if term.function == function:
        return meeting.arguments.get(term.name)
    frame = meeting.function.scope.frame
    while frame and frame.function:
        if Place(*frame.function.position) == term.function:
            return meeting.host.arguments.get(frame, {}).get(term.name)
        frame = frame.scope.frame
    return None


def flags_for_users(host: HostSemantics, formula: Formula, scope: Scope) -> int:
    """How many of a function's arguments it takes to bring a fault about, if those that fit its
    annotations can on their own; else 0."""
    ev, function = host.ev, host.definition(scope)
    assert type(function) is Function
    place = Place(*function.position)

    def chosen(term: Term) -> Value | None:
        match term:
            case Parameter(owner, name) | Given(_, owner, name) if owner == place:
                return None if name == scope.receiver else declared(name)
        return None

    def declared(name: str) -> Value:
        made = ev.symbols.input(name)
        default = function.outline.defaults.get(name)
        made.nullable = type(default) is ast.Constant and default.value is None
        if parameter := function.outline.annotated.get(name):
            annotation = declarations.declaration(ev, parameter.annotation, function.scope)
            made.kind, made.nullable = annotation.kind, made.nullable or annotation.optional
        return made

    values = Substitution(host, formula, chosen)
    flags, context = values.condition(formula.flags), values.condition(formula.context)
    judge, atoms = Judge(ev.symbols.atoms, []), ev.symbols.atoms
    # The class of an argument is not an option.
    of_class = (i for i in members(ev.logic.support[flags]) if atoms[i].subject.sources & TYPE_TEST)
    flags = ev.logic.regardless(flags, sum(1 << index for index in of_class))
    return judge.fewest_flags(judge.free_choices(flags, context) or TRUE)
