"""Words a fault as a diagnostic."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from kcheck.api.advice import Advice, advise
from kcheck.api.library import Fault, Found, Library, Use
from kcheck.api.queries import NameQuery
from kcheck.api.renaming import as_strings, renaming
from kcheck.diagnostics.model import Diagnostic, Fix, Label, Severity, Span
from kcheck.releases import Target
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Site


class Verdict(NamedTuple):
    fault: Fault
    severity: Severity
    lacking: Sequence[str]
    """The target's releases that have the fault."""
    having: Sequence[str]
    """All the releases that know the word."""
    seems_guarded: bool
    """Going by the names in it, a test on the way allows for the fault."""


def report(
    use: Use, verdict: Verdict, library: Library, target: Target, resolver: Resolver
) -> Diagnostic:
    fault, severity, lacking, having, seems_guarded = verdict
    title = library.title
    site = _narrowed(use, fault)
    notes = []
    if having:
        notes.append(f"it is in {title} {ranges(library, having)}")
    if having and target.assumed:
        notes.append(
            f"no release was named, so the newest known one is assumed; "
            f"name yours with `--target {target.dialect}==VERSION`"
        )
    if fault.error is None:
        notes.append("the call may drop it without an error")
    if seems_guarded:
        notes.append("going by its names, a test on the way here may depend on the release")
    advice = advise(library, fault, lacking, having)
    remedy = advice.text if advice else None
    if (
        having
        and not (advice and advice.replacement)
        and (later := _later(library, lacking, having))
    ):
        remedy = f"require {title} {later} or newer, or test for the release first"
    label = "unknown " + {"name": "name", "keyword": "keyword"}.get(fault.kind, "option")
    return Diagnostic(
        "unknown-api" if fault.kind == "name" else "unknown-keyword",
        "note" if seems_guarded else severity,
        f"{_headline(library, fault, lacking[-1])} in {title} {ranges(library, lacking)}",
        word_span(site, fault.word),
        label,
        help=remedy,
        notes=tuple(notes),
        fix=_fix(site, advice, library, target)
        or as_strings(site, fault.subject, library, target, resolver),
        function=site.function_name,
    )


def as_one(found: Sequence[tuple[str, Diagnostic]]) -> Diagnostic:
    """One finding for the unknown words of one call. It keeps the place of the first."""
    (_, first), *others = found
    if not others:
        return first
    labels = [
        Label(other.span, "; ".join(filter(None, [other.label, *other.notes, other.help])))
        for _, other in others
    ]
    words = ", ".join(f"`{word}`" for word, _ in others)
    return replace(first, message=f"{first.message} (also unknown: {words})", labels=tuple(labels))


def ranges(library: Library, releases: Sequence[str]) -> str:
    """`4.3.0 to 4.5.3 and 4.9.0`."""
    parts = []
    for wanted, run in groupby(library.table.releases, releases.__contains__):
        if wanted:
            first, *rest = run
            parts += [f"{first} to {rest[-1]}"] if len(rest) > 1 else [first, *rest]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _later(library: Library, lacking: Sequence[str], having: Sequence[str]) -> str | None:
    known = library.table.releases
    return next((r for r in known[known.index(lacking[-1]) :] if r in having), None)


def _headline(library: Library, fault: Fault, release: str) -> str:
    if fault.headline:
        return fault.headline
    subject = fault.subject
    name = library.short(subject.dotted)
    if subject.passes_instance and isinstance(
        owner := library.follow(subject.owner, release), Found
    ):
        name = f"{library.short(owner.entry.name)}.{subject.name}"
    if fault.kind == "name":
        return f"`{name}` does not exist"
    if fault.kind == "string":
        return f'`{name}` does not accept `"{fault.word}"`'
    return f"`{name}` has no keyword `{fault.word}`"


def _narrowed(use: Use, fault: Fault) -> Site:
    """The part of a dotted name that ends in the unknown word."""
    site, query = use
    if isinstance(query, NameQuery) and isinstance(site.node, ast.Attribute):
        for _ in query.reference.segments[len(fault.subject.segments) :]:
            assert isinstance(site.node, ast.Attribute)
            site = site.child(site.node.value)
    return site


def word_span(site: Site, word: str) -> Span:
    """A word of a node, where it can be found."""
    node, source = site.node, site.module.source
    span = site.module.span(node)
    if isinstance(node, ast.Attribute):
        return span._replace(line=span.end_line, column=max(span.end_column - len(word), 1))
    first = source.line_of(span)
    for step, line in enumerate(source.lines[first - 1 : first + span.end_line - span.line]):
        pattern = re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])")
        if match := pattern.search(line.partition("#")[0], 0 if step else span.column - 1):
            number = span.line + step
            return span._replace(
                line=number, column=match.start() + 1, end_line=number, end_column=match.end() + 1
            )
    return span


def _fix(site: Site, advice: Advice | None, library: Library, target: Target) -> Fix | None:
    """Only for a rename: a guess at what was meant is left to the author."""
    if not (advice and advice.sure and advice.replacement):
        return None
    if not all(library.table.lookup(advice.replacement, release) for release in target.releases):
        return None
    return renaming(site, advice.replacement, library)
