"""Fixes written as source with the span between « and »."""

from kcheck.diagnostics.model import Edit, Fix, Span
from kcheck.fixes import apply_fixes

WRAP = "wrap($0)"


def marked(text):
    """The text without its marks, and their spans in the order in which they open."""
    clean, spans, opened = "", [], []
    for character in text:
        here = clean.count("\n") + 1, len(clean) - clean.rfind("\n")
        if character == "«":
            opened.append(len(spans))
            spans.append(here)
        elif character == "»":
            index = opened.pop()
            spans[index] = Span("/k.py", *spans[index], *here)
        else:
            clean += character
    return clean, spans


def fix(*edits):
    return Fix("title", tuple(Edit(*edit) for edit in edits))


def fixed(text, action, code=""):
    """The text after one fix per span, or None if all are declined."""
    clean, spans = marked(text)
    new, applied = apply_fixes(clean, [fix((action, span, code)) for span in spans])
    assert (new != clean) == bool(applied)
    return new if applied else None
