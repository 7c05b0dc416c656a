"""The note at a place where the analysis gave up."""

from kcheck.diagnostics.model import GAVE_UP, Diagnostic
from kcheck.engine.give_ups import GiveUp, Reason
from kcheck.rules.finding import holds, span_of

_MESSAGES = {
    Reason.TRACED_STATEMENTS: "this call was not followed: the trace had used up its statements",
    Reason.PLAIN_STATEMENTS: "this call was not followed: the host code had used up its statements",
    Reason.CALL_SITE_STATEMENTS: "the callee is checked by itself, not with these arguments",
    Reason.CALL_DEPTH: "this call was not followed: it is nested too deeply",
    Reason.RECURSION: "this call was not followed: it is recursive",
    Reason.SUMMARY: "this call was answered from an earlier one with the same types and constants",
    Reason.LOOP: "this loop was checked for any pass, and not for each",
    Reason.ITEMS: "this has too many items to keep them apart",
    Reason.ALTERNATIVES: "this has too many values, in different specialisations, to keep apart",
    Reason.IMPORTED_FILES: "not all of this file's imports were searched for compiler patches",
    Reason.CONDITIONS: "this function was not analysed to the end: its conditions grew too large",
    Reason.NESTING: "this function was not analysed to the end: it is nested too deeply",
    Reason.DECORATOR: "this function was not analysed: its decorator was not traced to a DSL",
}


def note(give_up: GiveUp) -> Diagnostic:
    reason, node, frame = give_up
    if frame.function and not holds(frame, frame.module, node):
        node = frame.function.node  # a value from elsewhere met the limit here
    span = span_of(frame.module, node)
    return Diagnostic(GAVE_UP, "note", _MESSAGES[reason], span, function=frame.qualified_name)
