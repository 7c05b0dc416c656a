"""Whether the code keeps a place from being run, or from failing, on one release."""

import ast
import enum
from collections.abc import Iterator
from functools import cache, partial

from kcheck.api.exits import Exit, catches, exit_of
from kcheck.api.library import Library
from kcheck.api.probes import Probes, Test
from kcheck.semantic.nodes import Function, Try
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope, Site

_MAX_CALLERS = 3
_EXPECTING = ("raises", "assertRaises", "assertRaisesRegex")


class Cover(enum.IntEnum):
    NONE = 0
    PARTIAL = 1
    """The code refuses some releases, though which is not known. That explains no misspelling."""
    DISTANT = 2
    """Its callers depend on the release in some way. That explains all but a plain slip."""
    FULL = 3


class Evaluation(enum.Enum):
    ALWAYS = enum.auto()
    MAYBE = enum.auto()
    """It is in an annotation that Python leaves alone, but the library may read."""
    NEVER = enum.auto()


class Guards:
    """Those of one module. Releases that its tests do not tell apart share the work."""

    def __init__(self, resolver: Resolver, library: Library, guessing: bool) -> None:
        self._make_probes = partial(Probes, resolver, library, guessing=guessing)
        self._probes: list[Probes] = []
        self._covers: dict[tuple[Probes, ast.AST, str | None, int], Cover] = {}
        self._mentions = cache(lambda around, definition: list(_mentions(around, definition)))

    def cover(self, site: Site, error: str | None, release: str) -> Cover:
        """How far a place that would raise `error` is guarded, there or wherever it is called."""
        for probes in self._probes:
            if probes.stands_for(release):
                found = self._cover(site, probes, error, 0)
                if probes.stands_for(release):
                    return found
        self._probes.append(probes := self._make_probes(release))
        return self._cover(site, probes, error, 0)

    def _cover(self, site: Site, probes: Probes, error: str | None, depth: int) -> Cover:
        key = probes, site.node, error, depth
        if key not in self._covers:
            self._covers[key] = self._find_cover(site, probes, error, depth)
        return self._covers[key]

    def _find_cover(self, site: Site, probes: Probes, error: str | None, depth: int) -> Cover:
        found = max(
            [
                _caught(site, probes.resolver, error, depth > 0) if error else Cover.NONE,
                *(_of_test(test, depth > 0) for test in probes.on_the_way(site)),
            ]
        )
        if found is Cover.FULL or depth == _MAX_CALLERS:
            return found
        for outer, _ in site.steps():
            if isinstance(outer.node, Function | ast.ClassDef):
                least = None
                for mention in self._mentions(outer.scope, outer.node):
                    there = self._cover(mention, probes, error, depth + 1)
                    least = there if least is None else min(least, there)
                    if least <= found:
                        break
                found = max(found, least or Cover.NONE)
        return found


def _of_test(test: Test, in_caller: bool) -> Cover:
    if test.holds is False:
        return Cover.FULL
    if test.holds is None and test.by_release:
        return Cover.PARTIAL if test.aborts else Cover.DISTANT if in_caller else Cover.FULL
    return Cover.NONE


def _caught(site: Site, resolver: Resolver, error: str, in_caller: bool) -> Cover:
    found, deferred = Cover.NONE, False
    for outer, inner in site.steps():
        node = outer.node
        # What is defined under `try` runs later, outside it; a test's kernel is traced right there.
        deferred |= isinstance(node, Function) and isinstance(inner, ast.stmt)
        if isinstance(node, Try) and inner in node.body and not deferred:
            if (
                handler := next((h for h in node.handlers if catches(h.type, error)), None)
            ) is None:
                continue
            last = handler.body[-1]
            # A caller that catches everything is not allowing for a misspelling in particular.
            if in_caller and catches(handler.type, "Exception"):
                found = Cover.PARTIAL
            elif exit_of(handler.body) is not Exit.ABORT:
                return Cover.FULL
            elif not isinstance(last, ast.Raise) or last.exc:
                found = Cover.PARTIAL
        elif isinstance(node, ast.With) and inner in node.body:
            for manager in (item.context_expr for item in node.items):
                name = resolver.original_name(outer.child(manager))
                expected = manager.args if name == "suppress" and type(manager) is ast.Call else []
                if name in _EXPECTING or any(catches(caught, error) for caught in expected):
                    return Cover.FULL
    return found


def _mentions(around: Scope, definition: Function | ast.ClassDef) -> Iterator[Site]:
    """Where the module, outside the definition itself, may use what it defines."""
    name, is_member = definition.name, isinstance(around.node, ast.ClassDef)
    if is_member and name.startswith("__"):
        return
    for scope in Scope.of(around.module).walk():
        if any(outer.node is definition for outer in scope.outward()):
            continue
        if scope.owner_of(name) == around:
            yield from (Site(scope, read) for read in scope.table.reads if read.id == name)
        is_named = is_member and name in scope.table.attribute_names
        for chain in scope.table.all_chains() if is_named else ():
            part: ast.expr = chain
            while isinstance(part, ast.Attribute):
                if part.attr == name and isinstance(part.ctx, ast.Load):
                    yield Site(scope, part)
                part = part.value


def evaluation(site: Site, resolver: Resolver, library: Library) -> Evaluation:
    """Whether an expression is evaluated when the code around it runs."""
    is_postponed = site.module.postponed is not None
    for outer, inner in site.steps():
        node = outer.node
        if isinstance(node, ast.AnnAssign) and inner is node.annotation:
            if not isinstance(outer.scope.node, Function):
                return Evaluation.NEVER if is_postponed else Evaluation.ALWAYS
            is_traced = library.decorators(outer.scope.site, resolver)
            is_read = bool(is_traced) and library.traces_local_annotations
        elif isinstance(node, ast.arg) or (isinstance(node, Function) and inner is node.returns):
            if not is_postponed:
                return Evaluation.ALWAYS
            function = next(s for s, _ in site.steps() if isinstance(s.node, Function))
            is_read = bool(library.decorators(function, resolver) & library.annotation_readers)
        else:
            continue
        return Evaluation.MAYBE if is_read else Evaluation.NEVER
    return Evaluation.ALWAYS
