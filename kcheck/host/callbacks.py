"""Where a function that is passed as an argument comes to be called."""

import ast
from collections.abc import Iterator

from kcheck.engine.closures import Function, Instance
from kcheck.engine.values import Partial
from kcheck.host.callees import Callees, scope_of
from kcheck.semantic.scopes import Scope, Site

_MAX_HANDOVERS = 4


class Callbacks:
    """Follows a parameter that is never rebound into other calls, and into a field of `self`."""

    def __init__(self, callees: Callees) -> None:
        self._callees = callees
        self._known: dict[tuple[ast.AST, str, object], list[Site]] = {}

    def calls_of(self, argument: Site, depth: int = _MAX_HANDOVERS) -> list[Site]:
        """The calls that the value of an argument may reach."""
        call = argument.parent
        keyword = call.node.arg if call and type(call.node) is ast.keyword else None
        if call and keyword:
            call = call.parent
        if not depth or not call or type(call.node) is not ast.Call:
            return []
        callee = self._callees.of(call)
        if not callee or type(function := callee.callee) is not Function:
            return []
        name = keyword or _parameter(call.node, argument.node, callee, function)
        if not name or name not in function.outline.keywords:
            return []
        made = callee.args[0] if function.name == "__init__" and callee.args else None
        key = function.node, name, made.cls if type(made) is Instance else None
        if key not in self._known:
            self._known[key] = []  # what a cycle finds
            reads = _reads(scope_of(function), name, made if type(made) is Instance else None)
            self._known[key] = [found for read in reads for found in self._uses(read, depth)]
        return self._known[key]

    def _uses(self, read: Site, depth: int) -> list[Site]:
        parent = read.parent
        if parent and type(parent.node) is ast.Call and parent.node.func is read.node:
            return [parent]
        return self.calls_of(read, depth - 1)


def _parameter(call: ast.Call, argument: ast.AST, callee: Partial, function: Function) -> str:
    if ast.Starred in map(type, call.args) or callee.open:
        return ""
    names = function.outline.positional[len(callee.args) :]
    return next((n for n, given in zip(names, call.args, strict=False) if given is argument), "")


def _reads(function: Scope, name: str, made: Instance | None) -> Iterator[Site]:
    """Those of a parameter, and of the fields that a constructor keeps it in."""
    if len(function.lookup(name)) != 1:
        return
    for scope in function.walk():
        if scope.owner_of(name) == function:
            yield from (Site(scope, read) for read in scope.table.reads if read.id == name)
    for binding in function.table.attribute_bindings:
        match binding.node, binding.value:
            case ast.Attribute(ast.Name(function.receiver), field), ast.Name(given) if made:
                if given == name and field not in made.cls.set_after_construction:
                    yield from _field_reads(made, field)


def _field_reads(owner: Instance, field: str) -> Iterator[Site]:
    hidden: set[str] = set()
    for cls in owner.cls.mro:
        body = scope_of(cls)
        for node in body.table.nested:
            if type(node) is ast.FunctionDef and node.name not in hidden:
                method = body.enter(node)
                for scope in method.walk():
                    chains = scope.table.chains.get(method.receiver or "?", ())
                    direct = (chain for chain in chains if type(chain.value) is ast.Name)
                    yield from (Site(scope, chain) for chain in direct if chain.attr == field)
        hidden.update(cls.bindings)
