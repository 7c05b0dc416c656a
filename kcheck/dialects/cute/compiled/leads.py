"""Which host functions lead to `cute.compile`, and which of them are worth running."""

import ast
from collections.abc import Iterator

from kcheck.dialects.cute.caching.compiles import is_compile
from kcheck.semantic import syntax
from kcheck.semantic.binder import SymbolTable
from kcheck.semantic.nodes import Function
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope, Site

_MAX_HELPERS = 3
"""Between a function and the compiler."""


class Leads:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._known: dict[tuple[SymbolTable, int], bool] = {}

    def to_compiler(self, function: Scope, helpers: int = _MAX_HELPERS) -> bool:
        """Whether a function, or one within it, compiles or calls a helper that does."""
        key = function.table, helpers
        if key not in self._known:
            self._known[key] = any(map(self.compiles, function.walk())) or (
                helpers > 0 and any(self._call_leads(c, helpers - 1) for c in _calls(function))
            )
        return self._known[key]

    def compiles(self, scope: Scope) -> bool:
        return any(
            is_compile(self._resolver, scope, call)
            for call in scope.table.calls
            if type(call.func) is not ast.Attribute or call.func.attr == "compile"
        )

    def calls_compiled(self, scope: Scope) -> bool:
        """Whether a scope calls what a helper that compiles has returned."""
        for call in scope.table.calls:
            callee = call.func
            while type(callee) is ast.Subscript:
                callee = callee.value
            makers = [Site(scope, callee)]
            if type(callee) is ast.Name:
                makers = [
                    Site(bound.scope, value)
                    for bound in scope.lookup(callee.id)
                    if (value := getattr(bound.binding.statement, "value", None))
                ]
            for maker in makers:
                if type(maker.node) is ast.Call and self._makes(maker):
                    return True
        return False

    def builders(self, method: Scope) -> list[Scope]:
        """The methods of its class that compile, and set an attribute that `method` calls."""
        cls, receiver = method.parent, method.receiver
        if not receiver or not cls:
            return []
        values = [call.func for call in method.table.calls]
        for callee in (value for value in list(values) if type(value) is ast.Name):
            values += (b.value for b in method.table.bindings.get(callee.id, ()) if b.value)
        called = set()
        for value in values:
            match value:
                case ast.Attribute(ast.Name(owner), name) if owner == receiver:
                    called.add(name)
        return [
            cls.enter(node)
            for node in (cls.table.nested if called - cls.table.bindings.keys() else ())
            if type(node) is ast.FunctionDef and called & syntax.stored_attributes(cls.module, node)
            if self.to_compiler(cls.enter(node))
        ]

    def _makes(self, call: Site) -> bool:
        """A helper may also be handed the function that compiles."""
        return self._call_leads(call, _MAX_HELPERS) or any(
            self.to_compiler(part.scope.enter(part.node))
            for part in call.walk()
            if type(part.node) is ast.Lambda
        )

    def _call_leads(self, call: Site, helpers: int) -> bool:
        assert isinstance(call.node, ast.Call)
        return any(
            self.to_compiler(bound.scope.enter(bound.node), helpers)
            for bound in self._resolver.definitions(Site(call.scope, call.node.func))
            if isinstance(bound.node, Function) and not self._is_traced(bound.site)
        )

    def _is_traced(self, definition: Site) -> bool:
        decorators = self._resolver.decorators(definition)
        return any(each and each.package == "cutlass" for each in decorators)


def _calls(function: Scope) -> Iterator[Site]:
    for scope in function.walk():
        yield from (Site(scope, call) for call in scope.table.calls)
