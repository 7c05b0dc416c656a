"""Whether the code keeps a place from being run, or from failing, on one release."""

import ast
import enum
from collections.abc import Iterator

from kcheck.api.conditions import Conditions, Test, catches, exits
from kcheck.api.scopes import Scopes
from kcheck.api.sites import FUNCTIONS, Site, last_name, offsets, sites_at
from kcheck.api.uses import decorators

_MAX_CALLERS = 3
_EXPECTING = ("raises", "assertRaises", "assertRaisesRegex")


class Cover(enum.IntEnum):
    NONE = 0
    PARTIAL = 1
    """The code refuses some releases, though which is not known. That explains no misspelling."""
    DISTANT = 2
    """Its callers depend on the release in some way. That explains all but a plain slip."""
    FULL = 3


def cover(site: Site, conditions: Conditions, error: str | None, depth: int = 0) -> Cover:
    """How far a place that would raise `error` is guarded, there or wherever it is called."""
    found = max(
        [
            _caught(site, error, depth > 0) if error else Cover.NONE,
            *(_of_test(test, depth > 0) for test in conditions.on_the_way(site)),
        ]
    )
    if found is Cover.FULL or depth == _MAX_CALLERS:
        return found
    for outer, _ in site.steps():
        if isinstance(outer.node, (*FUNCTIONS, ast.ClassDef)):
            least = None
            for mention in _mentions(outer, outer.node.name):
                there = cover(mention, conditions, error, depth + 1)
                least = there if least is None else min(least, there)
                if least <= found:
                    break
            found = max(found, least or Cover.NONE)
    return found


def _of_test(test: Test, in_caller: bool) -> Cover:
    if test.holds is False:
        return Cover.FULL
    if test.holds is None and test.related:
        return Cover.PARTIAL if test.aborts else Cover.DISTANT if in_caller else Cover.FULL
    return Cover.NONE


def _caught(site: Site, error: str, in_caller: bool) -> Cover:
    found, deferred = Cover.NONE, False
    for outer, inner in site.steps():
        node = outer.node
        # What is defined under `try` runs later, outside it; a test's kernel is traced right there.
        deferred |= isinstance(node, FUNCTIONS) and isinstance(inner, ast.stmt)
        if isinstance(node, ast.Try) and inner in node.body and not deferred:
            handler = next((h for h in node.handlers if catches(h.type, error)), None)
            # A caller that catches everything is not allowing for a misspelling in particular.
            if handler is not None and in_caller and catches(handler.type, "Exception"):
                found = Cover.PARTIAL
            elif handler is not None and exits(handler.body) != "abort":
                return Cover.FULL
            elif handler is not None and getattr(handler.body[-1], "exc", True):
                found = Cover.PARTIAL
        elif isinstance(node, ast.With) and inner in node.body:
            for manager in (item.context_expr for item in node.items):
                expected = getattr(manager, "args", ()) if last_name(manager) == "suppress" else ()
                if last_name(manager) in _EXPECTING or any(catches(e, error) for e in expected):
                    return Cover.FULL
    return found


def _mentions(definition: Site, name: str) -> Iterator[Site]:
    module = definition.module
    if name.startswith("__"):
        return
    for site in sites_at(module, offsets(module.source.text, name)):
        is_read = isinstance(getattr(site.node, "ctx", None), ast.Load)
        outside = all(outer.node is not definition.node for outer, _ in site.steps())
        if is_read and outside and last_name(site.node) == name:
            yield site


def evaluation(site: Site, scopes: Scopes) -> str:
    """Whether an expression is evaluated `always`, `never`, or, as an annotation, `maybe`."""
    for outer, inner in site.steps():
        node = outer.node
        if inner is not getattr(node, "annotation", None) and inner is not getattr(
            node, "returns", None
        ):
            continue
        if isinstance(node, ast.AnnAssign):
            holder = next(
                (s for s, _ in outer.steps() if isinstance(s.node, (*FUNCTIONS, ast.ClassDef))),
                None,
            )
            if holder and isinstance(holder.node, FUNCTIONS):
                # TileLang turns the annotations in a kernel's body into code.
                is_traced = any(d.startswith("tilelang.") for d in decorators(holder, scopes))
                return "maybe" if is_traced else "never"
            return "never" if site.module.postponed else "always"
        if not site.module.postponed:
            return "always"
        function = next(s for s, _ in site.steps() if isinstance(s.node, FUNCTIONS))
        readers = {"cute.jit", "cute.kernel", "tilelang.prim_func", "tilelang.jit"}
        return "maybe" if decorators(function, scopes) & readers else "never"
    return "always"
