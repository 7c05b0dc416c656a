"""Words a fault as a diagnostic."""

import ast
import re
from collections.abc import Sequence
from itertools import groupby

from kcheck.api.advice import Advice, advise, short
from kcheck.api.faults import Fault
from kcheck.api.reference import CALL, INSTANCE, Found, follow
from kcheck.api.sites import Site
from kcheck.api.table import table
from kcheck.api.uses import KeywordUse, NameUse, Use
from kcheck.diagnostics.model import Diagnostic, Edit, Fix, Severity, Span
from kcheck.releases import Target

_TITLES = {"cute": "CuTe DSL", "tilelang": "TileLang"}


def report(
    use: Use,
    fault: Fault,
    severity: Severity,
    target: Target,
    lacking: Sequence[str],
    having: Sequence[str],
) -> Diagnostic:
    """`lacking` are the target's releases with the fault; `having`, all that know the word."""
    title = _TITLES[target.dialect]
    where = f"{title} {ranges(target.dialect, lacking)}"
    site = _narrowed(use, fault)
    notes = []
    if having:
        notes.append(f"it is in {title} {ranges(target.dialect, having)}")
    if having and target.assumed:
        notes.append(
            f"no release was named, so the newest known one is assumed; "
            f"name yours with `--target {target.dialect}==VERSION`"
        )
    if fault.error is None:
        notes.append("the call may drop it without an error")
    advice = advise(fault, lacking, having)
    remedy = advice.text if advice else None
    if (
        having
        and not (advice and advice.replacement)
        and (later := _later(target, lacking, having))
    ):
        remedy = f"require {title} {later} or newer, or test for the release first"
    label = "unknown " + {"name": "name", "keyword": "keyword"}.get(fault.kind, "option")
    return Diagnostic(
        "unknown-api" if fault.kind == "name" else "unknown-keyword",
        severity,
        _message(use, fault, where, lacking[-1]),
        _span(site, fault),
        label,
        help=remedy,
        notes=tuple(notes),
        fix=_fix(site, advice, target) if advice else None,
        function=site.qualified_name,
    )


def ranges(dialect: str, releases: Sequence[str]) -> str:
    """`4.3.0 to 4.5.3 and 4.9.0`."""
    parts = []
    for wanted, run in groupby(table(dialect).releases, releases.__contains__):
        if wanted:
            first, *rest = run
            parts += [f"{first} to {rest[-1]}"] if len(rest) > 1 else [first, *rest]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _later(target: Target, lacking: Sequence[str], having: Sequence[str]) -> str | None:
    known = table(target.dialect).releases
    return next((r for r in known[known.index(lacking[-1]) :] if r in having), None)


def _message(use: Use, fault: Fault, where: str, release: str) -> str:
    word, subject = fault.word, fault.subject
    if fault.kind == "compile":
        return f"`cute.compile` has no option `{word}` in {where}"
    if fault.kind == "pass-config":
        return f"`{word}` is not a pass configuration key in {where}"
    name = short(subject.dotted)
    on_instance = CALL in subject.segments or INSTANCE in subject.segments
    if on_instance:
        owner = follow(subject.prefix(len(subject.segments) - 1), release)
        assert isinstance(owner, Found)
        name = f"{short(owner.entry.name)}.{subject.segments[-1]}"
    if fault.kind == "name":
        return f"`{name}` does not exist in {where}"
    if fault.kind == "string":
        return f'`{name}` does not accept `"{word}"` in {where}'
    if isinstance(use, KeywordUse) and use.callee == "launch":
        name = "launch"
    return f"`{name}` has no keyword `{word}` in {where}"


def _narrowed(use: Use, fault: Fault) -> Site:
    """The part of a dotted name that ends in the unknown word."""
    site = use.site
    if isinstance(use, NameUse) and isinstance(site.node, ast.Attribute):
        for _ in use.reference.segments[len(fault.subject.segments) :]:
            assert isinstance(site.node, ast.Attribute)
            site = site.child(site.node.value)
    return site


def _span(site: Site, fault: Fault) -> Span:
    """The unknown word itself, where it can be found."""
    node, source = site.node, site.module.source
    span = site.module.span(node)
    if isinstance(node, ast.Attribute):
        return span._replace(line=span.end_line, column=max(span.end_column - len(fault.word), 1))
    first = source.line_of(span)
    for step, line in enumerate(source.lines[first - 1 : first + span.end_line - span.line]):
        pattern = re.compile(rf"(?<![\w-]){re.escape(fault.word)}(?![\w-])")
        if match := pattern.search(line, 0 if step else span.column - 1):
            number = span.line + step
            return span._replace(
                line=number, column=match.start() + 1, end_line=number, end_column=match.end() + 1
            )
    return span


def _fix(site: Site, advice: Advice, target: Target) -> Fix | None:
    """Only for a rename: a guess at what was meant is left to the author."""
    if not (advice.sure and advice.replacement and isinstance(site.node, ast.Attribute)):
        return None
    known = table(target.dialect)
    if not all(known.lookup(advice.replacement, release) for release in target.releases):
        return None
    edit = Edit("replace", site.module.span(site.node), f"${{{advice.replacement}}}")
    return Fix(f"use `{short(advice.replacement)}`", (edit,))
