"""Gathers what a module asks of some libraries. Nothing here knows a release."""

import ast
from collections.abc import Iterator, Mapping

from kcheck.api.library import Library, Use
from kcheck.api.queries import KeywordQuery, NameQuery, StringQuery
from kcheck.semantic.modules import Module
from kcheck.semantic.references import Reference
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope, Site


def gather(
    module: Module, resolver: Resolver, libraries: Mapping[str, Library]
) -> Iterator[tuple[Library, Use]]:
    """`libraries` are keyed by package."""
    for scope in Scope.of(module).walk():
        for statement in scope.table.imports:
            for site, query in imported_names(Site(scope, statement)):
                if library := libraries.get(query.reference.package):
                    yield library, Use(site, query)
        for chain in resolver.outward_chains(scope):
            read = chain if type(chain.ctx) is ast.Load else chain.value
            reference = resolver.reference_in(scope, read)
            if reference and (library := libraries.get(reference.package)):
                yield library, Use(Site(scope, read), NameQuery(reference, _dots_in(read)))
        for call in scope.table.calls:
            if call.keywords or (ast.Constant in map(type, call.args) and _passes_string(call)):
                yield from _uses_in_call(scope, call, resolver, libraries)


def _passes_string(call: ast.Call) -> bool:
    return any(type(each) is ast.Constant and type(each.value) is str for each in call.args)


def imported_names(site: Site) -> Iterator[tuple[Site, NameQuery]]:
    """What a node asks for, if it is an absolute import."""
    node = site.node
    if isinstance(node, ast.Import):
        for alias in node.names:
            length = alias.name.count(".") + 1
            yield site.child(alias), NameQuery(Reference(alias.name, length), length, True)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        length = node.module.count(".") + 1
        source = Reference(node.module, length)
        yield site, NameQuery(source, length, True)
        for alias in node.names:
            if alias.name != "*":
                yield site.child(alias), NameQuery(source.child(alias.name), 1, True)


def _dots_in(node: ast.expr) -> int:
    count = 0
    while type(node) is ast.Attribute:
        node, count = node.value, count + 1
    return count


def _uses_in_call(
    scope: Scope, call: ast.Call, resolver: Resolver, libraries: Mapping[str, Library]
) -> Iterator[tuple[Library, Use]]:
    function = call.func.value if type(call.func) is ast.Subscript else call.func
    callee = resolver.reference_in(scope, function)
    for each in libraries.values() if call.keywords else ():
        for use in each.special_uses(Site(scope, call), callee, resolver):
            yield each, use
    if not callee or function is not call.func or not (library := libraries.get(callee.package)):
        return
    arguments: list[tuple[str | int, ast.expr]] = []
    for keyword in call.keywords:
        if keyword.arg:
            yield library, Use(Site(scope, keyword), KeywordQuery(callee, keyword.arg))
            arguments.append((keyword.arg, keyword.value))
    for position, argument in enumerate(call.args):
        if isinstance(argument, ast.Starred):
            break
        arguments.append((position, argument))
    for parameter, value in arguments:
        if type(value) is ast.Constant and isinstance(value.value, str):
            yield library, Use(Site(scope, value), StringQuery(callee, parameter, value.value))
