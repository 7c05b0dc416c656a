"""Finds the uses of what a release of the target warns about."""

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kcheck.api.deprecations import Deprecation, deprecations
from kcheck.api.library import Found, Library, Use
from kcheck.api.queries import KeywordQuery, NameQuery
from kcheck.api.renaming import is_everywhere, renaming
from kcheck.api.report import ranges, word_span
from kcheck.diagnostics.model import Diagnostic, Edit, Fix
from kcheck.releases import Target
from kcheck.semantic.references import Reference
from kcheck.semantic.scopes import Site


class _Match(NamedTuple):
    site: Site
    subject: Reference
    row: Deprecation
    """As the newest of the releases has it."""
    releases: list[str]
    """Those of the target that warn."""


def deprecated(
    use: Use, library: Library, target: Target, is_guarded: Callable[[str], bool]
) -> Iterator[Diagnostic]:
    """`is_guarded` tells whether the code keeps the use from a release."""
    for match in _matches(use, library, target):
        if releases := [release for release in match.releases if not is_guarded(release)]:
            yield _diagnostic(match._replace(releases=releases), library, target)


def _matches(use: Use, library: Library, target: Target) -> Iterator[_Match]:
    (site, query), known = use, deprecations(library.dialect)
    if type(query) is KeywordQuery and query.keyword in known:
        yield from _match(site, query.callee, query.keyword, library, target)
    elif type(query) is NameQuery:
        segments = query.reference.segments
        elsewhere = max(len(segments) - query.written, query.reference.modules)
        for length in range(len(segments), elsewhere, -1):
            if segments[length - 1] in known:
                yield from _match(site, query.reference.prefix(length), "", library, target)
            if isinstance(site.node, ast.Attribute):
                site = site.child(site.node.value)


def _match(
    site: Site, subject: Reference, keyword: str, library: Library, target: Target
) -> Iterator[_Match]:
    rows: dict[str, Deprecation] = {}
    for row, releases in deprecations(library.dialect)[keyword or subject.name]:
        for release in set(releases).intersection(target.releases):
            owner = library.follow(subject.owner, release)
            if isinstance(owner, Found) and row.name == f"{owner.entry.name}.{subject.name}":
                if row.keyword == keyword and not _is_quiet(site.node, row):
                    rows[release] = row
    if warning := [release for release in target.releases if release in rows]:
        yield _Match(site, subject, rows[warning[-1]], warning)


def _is_quiet(node: ast.AST, row: Deprecation) -> bool:
    given = node.value if isinstance(node, ast.keyword) else None
    return isinstance(given, ast.Constant) and given.value in row.quiet


def _diagnostic(match: _Match, library: Library, target: Target) -> Diagnostic:
    site, subject, row, releases = match
    name = library.short(row.name if subject.passes_instance else subject.dotted)
    what = f"the keyword `{row.keyword}` of `{name}`" if row.keyword else f"`{name}`"
    new, fix = library.short(row.replacement), None
    if not row.is_same:
        remedy = f"see `{new}`, which is not used in just the same way" if new else None
    elif row.keyword:
        remedy, fix = f"use `{new}`", _renamed_keyword(match, library, target)
    elif is_everywhere(library, row.replacement, target.releases):
        remedy, fix = f"use `{new}`", renaming(site, row.replacement, library)
    else:
        lacking = [r for r in target.releases if not is_everywhere(library, row.replacement, [r])]
        remedy = f"use `{new}` when you no longer support {ranges(library, lacking)}"
    return Diagnostic(
        "deprecated-api",
        "note",
        f"{what} is deprecated in {library.title} {ranges(library, releases)}",
        word_span(site, row.keyword or subject.name),
        "deprecated",
        help=remedy,
        fix=fix,
        function=site.function_name,
    )


def _renamed_keyword(match: _Match, library: Library, target: Target) -> Fix | None:
    site, new = match.site, match.row.replacement
    call, keyword = site.above, site.node
    assert isinstance(call, ast.Call) and isinstance(keyword, ast.keyword)
    callees = (library.follow(match.subject, release) for release in target.releases)
    if any(each.arg == new for each in call.keywords) or not all(
        isinstance(callee, Found) and new in callee.entry.keywords for callee in callees
    ):
        return None
    edit = Edit("replace", site.module.span(keyword), f"{new}={ast.unparse(keyword.value)}")
    return Fix(f"use `{new}`", (edit,))
