"""The fixes that put one spelling of a library's for another."""

import ast
from collections.abc import Iterable

from kcheck.api.library import Found, Library
from kcheck.diagnostics.model import Edit, Fix
from kcheck.releases import Target
from kcheck.semantic.references import Reference
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope, Site


def is_everywhere(library: Library, dotted: str, releases: Iterable[str]) -> bool:
    reference = Reference(dotted)
    return all(isinstance(library.follow(reference, release), Found) for release in releases)


def renaming(site: Site, dotted: str, library: Library) -> Fix | None:
    """For a name that is read from a module, or imported from it."""
    span = site.module.span(site.node)
    if isinstance(site.node, ast.Attribute):
        edit = Edit("replace", span, f"${{{dotted}}}")
    elif isinstance(site.node, ast.alias) and isinstance(site.above, ast.ImportFrom):
        edit = Edit("reimport", span, dotted)
    else:
        return None
    return Fix(f"use `{library.short(dotted)}`", (edit,))


def as_strings(
    site: Site, enum: Reference, library: Library, target: Target, resolver: Resolver
) -> Fix | None:
    """For an enum whose members have given way to strings. `site` names or imports the enum."""
    strings, since = library.enum_strings.get(enum.dotted), library.enum_strings_since
    known = library.table.releases
    if not strings or known.index(target.releases[0]) < known.index(since):
        return None
    edits, uses = [], [site]
    if isinstance(site.node, ast.alias):
        edits.append(Edit("reimport", site.module.span(site.node)))
        uses = _reads(site.scope, site.node.asname or site.node.name)
    is_safe = True
    for use in uses:
        member = use.parent
        if not (member and isinstance(member.node, ast.Attribute) and member.node.attr in strings):
            return None
        edits.append(
            Edit("replace", site.module.span(member.node), f'"{strings[member.node.attr]}"')
        )
        callee = _receiving(member, resolver)
        is_own = callee is not None and callee.package == library.package
        if callee and is_own and "._" in callee.dotted:
            return None  # generated bindings still want an enum
        is_safe &= is_own  # other code may look into the member
    return Fix("pass a string", tuple(edits), is_safe and bool(uses))


def _reads(owner: Scope, name: str) -> list[Site]:
    scopes = (scope for scope in owner.walk() if scope.owner_of(name) == owner)
    return [Site(scope, read) for scope in scopes for read in scope.table.reads if read.id == name]


def _receiving(site: Site, resolver: Resolver) -> Reference | None:
    """The function outside the project to which a value goes straight."""
    call = site.parent
    if call and isinstance(call.node, ast.keyword):
        call = call.parent
    if not (call and isinstance(call.node, ast.Call)):
        return None
    callee = resolver.reference(call.child(call.node.func))
    if callee and callee.dotted == "functools.partial" and call.node.args:
        return resolver.reference(call.child(call.node.args[0]))
    return callee
