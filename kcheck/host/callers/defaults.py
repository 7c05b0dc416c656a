"""The options that nobody passes, for the calls that the search loses track of."""

import ast
from collections.abc import Collection, Iterator

from kcheck.host.callers.references import References, scopes_mentioning
from kcheck.semantic.nodes import Function
from kcheck.semantic.scopes import Scope, Site
from kcheck.semantic.syntax import Outline, last_name

_MOST_UNNAMED = 4
"""A call of a variable with more positional arguments is taken for the launch of something."""


class Defaults:
    """Of one function, which may be called by the definitions `own`."""

    def __init__(
        self, references: References, shape: Outline, bound: int, own: Collection[ast.AST]
    ) -> None:
        """A call has yet to give all but the first `bound` parameters."""
        self._references, self._shape, self._own = references, shape, own
        self._positional = shape.positional[bound:]

    def never_passed(self, files: Collection[str]) -> list[str]:
        """The optional parameters that no call in some files can pass, and no string names."""
        found = set(self._shape.defaults)
        for module in self._references.holding(files):
            for scope in Scope.of(module).walk():
                for call in scope.table.calls:
                    passed = self._passed_by(call, scope) & found
                    if passed and self._may_call(Site(scope, call.func), len(call.args)):
                        found -= passed
        return [name for name in sorted(found) if not self._is_named(name, files)]

    def _is_named(self, name: str, files: Collection[str]) -> bool:
        return any(
            name in _names_given(scope)
            for module in self._references.holding(files, name)
            for scope in scopes_mentioning(Scope.of(module), [name])
        )

    def _may_call(self, callee: Site, unnamed: int) -> bool:
        """Whether it is the function, or a variable, a field or an item that may hold it."""
        resolver = self._references.resolver
        if type(callee.node) is ast.Call:  # what a call gives is seldom a class
            return last_name(callee.node.func) == "getattr"
        if resolver.reference(callee):
            return False
        definitions = [one.node for one in resolver.definitions(callee)]
        if any(node in self._own for node in definitions):
            return True
        if unnamed > _MOST_UNNAMED or (not definitions and type(callee.node) is ast.Attribute):
            return False
        return not definitions or not all(
            isinstance(d, Function | ast.ClassDef) for d in definitions
        )

    def _passed_by(self, call: ast.Call, scope: Scope) -> set[str]:
        shape, named = self._shape, {keyword.arg for keyword in call.keywords if keyword.arg}
        if len(call.args) > len(self._positional) and not shape.vararg:
            return set()
        if not named <= set(shape.keywords) and not shape.kwarg:
            return set()
        if any(not k.arg and not _is_forwarded(k.value, scope) for k in call.keywords):
            return set(shape.defaults)
        return {*named, *self._positional[: len(call.args)]}


def _is_forwarded(mapping: ast.expr, scope: Scope) -> bool:
    """Whether it is the `**` parameter of the function, whose keywords are given elsewhere."""
    rest = scope.node.args.kwarg if isinstance(scope.node, Function) else None
    return rest is not None and type(mapping) is ast.Name and mapping.id == rest.arg


def _names_given(scope: Scope) -> Iterator[object]:
    """The strings of a scope, and the keywords that it gathers for a later call."""
    for node in scope.table.parents:
        if type(node) is ast.Constant:
            yield node.value
        elif type(node) is ast.Call and last_name(node.func) in ("dict", "partial", "update"):
            yield from (keyword.arg for keyword in node.keywords)
