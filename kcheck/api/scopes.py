"""What a name means at one place: Python's scoping, down to a DSL's own names."""

import ast
from collections.abc import Iterator

from kcheck.api.reference import CALL, INSTANCE, Reference, library
from kcheck.api.sites import FUNCTIONS, Site, last_name, lines_at, offsets, touching
from kcheck.semantic.binder import Import
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Defined, Package, Project, Symbol

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MAX_DEPTH = 12

Meaning = Site | Reference | Package | str
"""Where the project binds a name, a DSL's object, a project's module, or another dotted name."""


class Scopes:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._binders: dict[tuple[ast.AST, str], list[Site]] = {}
        self._lines: dict[tuple[Module, str], list[int]] = {}

    def reference(self, site: Site, depth: int = 0) -> Reference | None:
        """The DSL object that an expression surely stands for."""
        node = site.node
        if depth > _MAX_DEPTH:
            return None
        if isinstance(node, ast.Call):
            callee = self.reference(site.child(node.func), depth + 1)
            return callee and callee.child(CALL)
        if isinstance(node, ast.Attribute):
            owner = self.reference(site.child(node.value), depth + 1)
            if owner is not None:
                return owner.child(node.attr)
        found = set()
        for meaning in self.meanings(site):
            if isinstance(meaning, Reference):
                found.add(meaning)
            elif not isinstance(meaning, Site):
                return None
            elif isinstance(meaning.node, ast.arg) and meaning.node.annotation:
                variadic = meaning.node in (getattr(meaning.above, k) for k in ("vararg", "kwarg"))
                of_class = self.reference(meaning.child(meaning.node.annotation), depth + 1)
                if of_class is None or variadic:
                    return None
                found.add(of_class.child(INSTANCE))
            elif (value := assigned_value(meaning)) is None:
                return None
            # `cute = None` where the import fails does not make `cute.jit` mean something else.
            elif not (isinstance(value.node, ast.Constant) and value.node.value is None):
                if (assigned := self.reference(value, depth + 1)) is None:
                    return None
                found.add(assigned)
            if len(found) > 1:
                return None
        return found.pop() if found else None

    def meanings(self, site: Site, depth: int = 0) -> list[Meaning]:
        """Everything that a name, or a name in a module, may be bound to; empty if unknown."""
        node = site.node
        if isinstance(node, ast.Attribute) and depth < _MAX_DEPTH:
            match self.meanings(site.child(node.value), depth + 1):
                case [Package() as package]:
                    return self._expand(self.project.member(package, node.attr))
                case [str() as dotted]:
                    return [f"{dotted}.{node.attr}"]
        if not isinstance(node, ast.Name):
            return []
        if binders := self.local_binders(site):
            return [meaning for binder in binders for meaning in self._bound(binder)]
        return self._expand(self.project.lookup(site.module, node.id))

    def local_binders(self, site: Site) -> list[Site]:
        """The nodes of its own module that bind a name."""
        name = last_name(site.node)
        for scope in _visible_scopes(site):
            if binders := self.binders(scope, name):
                # The module itself stands for an assignment through `global`.
                rebound = scope.parent is None and name in site.module.reassigned
                return [*binders, scope] if rebound else binders
        return []

    def imported(self, module: Module, statement: ast.AST, alias: ast.alias) -> list[Meaning]:
        """What one name of an import statement is bound to."""
        if not isinstance(statement, ast.ImportFrom):
            what = Import(alias.name if alias.asname else alias.name.partition(".")[0])
        else:
            what = Import(statement.module or "", alias.name, statement.level)
        symbol = self.project.imported(module, what)
        if symbol == f"{what.module}.{what.name}" and not what.level:
            return [library(symbol, symbol.count(".")) or symbol]
        return self._expand(symbol)

    def binders(self, scope: Site, name: str) -> list[Site]:
        """The nodes that bind a name in one scope, in source order."""
        if (scope.node, name) not in self._binders:
            key = (scope.module, name)
            if key not in self._lines:
                text = scope.module.source.text
                self._lines[key] = lines_at(text, _possible_bindings(text, name))
            self._binders[scope.node, name] = list(_binders(scope, name, self._lines[key]))
        return self._binders[scope.node, name]

    def _bound(self, binder: Site) -> list[Meaning]:
        if isinstance(binder.node, ast.alias) and binder.above:
            return self.imported(binder.module, binder.above, binder.node) or [binder]
        return [binder]

    def _expand(self, symbol: Symbol | None) -> list[Meaning]:
        if isinstance(symbol, Defined):
            top = Site(symbol.module, symbol.module.tree)
            return list(self.binders(top, symbol.name))
        if isinstance(symbol, str):
            return [library(symbol) or symbol]
        return [symbol] if symbol else []


def assigned_value(binder: Site) -> Site | None:
    """The expression that a plain assignment gives to its target."""
    statement = binder.above
    if binder.parent and isinstance(statement, (ast.Assign, ast.AnnAssign, ast.NamedExpr)):
        return binder.parent.child(statement.value) if statement.value else None
    return None


def _visible_scopes(site: Site) -> Iterator[Site]:
    innermost = True
    for outer, inner in site.steps():
        node = outer.node
        if isinstance(node, ast.ClassDef) and isinstance(inner, ast.stmt):
            if innermost:
                yield outer
            innermost = False
        elif (
            isinstance(node, (ast.Module, *_COMPREHENSIONS))
            or (isinstance(node, FUNCTIONS) and isinstance(inner, ast.stmt))
            or (isinstance(node, ast.Lambda) and inner is node.body)
        ):
            yield outer
            innermost = False


def _possible_bindings(text: str, name: str) -> Iterator[int]:
    for position in offsets(text, name):
        after = text[position + len(name) : position + len(name) + 1]
        if after.isalnum() or after == "_" or text[position - 1] == ".":
            continue
        words = text[max(position - 40, 0) : position].rstrip(" \t\n\\")
        if after not in (".", "(", "[") or words.endswith(("def", "class", "import", ",")):
            yield position


def _binders(scope: Site, name: str, lines: list[int]) -> Iterator[Site]:
    pending = touching(scope, lines)
    while pending:
        site = pending.pop()
        node = site.node
        if _bound_name(site) == name:
            yield site
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.Lambda, *_COMPREHENSIONS)):
            pending += touching(site, lines)
        elif (
            isinstance(node, FUNCTIONS)
            and scope.parent
            and "nonlocal " in site.module.text_of(node)
        ):
            declared = (s for s in site.walk() if isinstance(s.node, ast.Nonlocal))
            yield from (s for s in declared if name in getattr(s.node, "names", ()))


def _bound_name(site: Site) -> object:
    node = site.node
    if isinstance(node, ast.Name):
        declared_only = isinstance(site.above, ast.AnnAssign) and not site.above.value
        return node.id if isinstance(node.ctx, ast.Store) and not declared_only else None
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.arg):
        return node.arg
    # A definition, `except ... as`, or a capture in a pattern
    return getattr(node, "name", None) or getattr(node, "rest", None)
