"""`verify()`: every stale kernel in the process."""

import ast
import gc
import inspect
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from kcheck.diagnostics.model import Diagnostic
from kcheck.guard import hooks, origins, policy, proof, reads, report, snapshots, text
from kcheck.guard.origins import Origin
from kcheck.guard.text import Text

_NESTED_DECORATOR = re.compile(rb"\n[ \t]+@")

_searched: tuple[object, ...] = ()


def examine() -> list[Diagnostic]:
    found = [report.unguarded(*gap) for gap in hooks.gaps]
    found += [report.stale(origin, present) for origin, present in stale_kernels()]
    return sorted(found, key=lambda each: (each.path, each.line))


def stale_kernels() -> list[tuple[Origin, Text | None]]:
    """Each stale kernel once, with its file as it is now. The hooks must be attached."""
    _search_heap()
    stale = _compare()
    if any(origin.text not in (None, snapshots.newest(origin.path)) for origin, _ in stale):
        gc.collect()  # what a reload replaced may be garbage by now
        stale = _compare()
    return stale


def _search_heap() -> None:
    """Once is enough while the guard stays installed, for then it sees each decoration."""
    global _searched
    adapters = hooks.adapters()
    state = (policy.installed, *adapters)
    if policy.installed is None or list(map(id, state)) != list(map(id, _searched)):
        for adapter in adapters:
            for function in adapter.existing_kernels():
                if found := origins.identify(function):
                    reads.kernels[found[0]] = found[1]
        _searched = state


def _compare() -> list[tuple[Origin, Text | None]]:
    read = cache(text.read)
    live = [origins.establish(code, identity) for code, identity in reads.kernels.items()]
    kernels = [origin for origin in live if origin and origin.path]
    for namespace in snapshots.namespaces():
        snapshot = snapshots.newest(namespace["__file__"])
        if snapshot and _NESTED_DECORATOR.search(snapshot.data):
            present = read(snapshot.path)
            if present is None or present.data != snapshot.data:
                kernels += _in_factories(snapshot, namespace)
    stale: dict[tuple[str, int], tuple[Origin, Text | None]] = {}
    for origin in kernels:
        if not origin.stands_in(present := read(origin.path)):
            stale.setdefault((origin.path, origin.line), (origin, present))
    return list(stale.values())


def _in_factories(snapshot: Text, namespace: dict[str, Any]) -> Iterator[Origin]:
    """The kernels that a module's functions would decorate if they were called."""
    end_of_kernel = 0
    tree = report.parse(snapshot)
    inlined = set(_inlined_methods(tree, namespace))
    for qualname, node in report.functions(tree):
        if node.lineno > end_of_kernel and (node in inlined or _is_decorated(node, namespace)):
            end_of_kernel = node.end_lineno or node.lineno
            if "<locals>" in qualname:
                line = report.first_line(node)
                block = tuple(proof.block_at(snapshot, line))
                yield Origin(qualname, snapshot.path, line, snapshot, block)


def _inlined_methods(tree: ast.Module, namespace: dict[str, Any]) -> Iterator[ast.stmt]:
    """`T.meta_class` makes a macro of each plain method that assigns to a subscript."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef) and _is_decorated(node, namespace):
            for method in node.body:
                if isinstance(method, ast.FunctionDef) and not method.name.startswith("__"):
                    if not method.decorator_list and any(map(_is_item_store, ast.walk(method))):
                        yield method


def _is_item_store(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)


def _is_decorated(node: report.Definition | ast.ClassDef, namespace: dict[str, Any]) -> bool:
    return any(_is_dsl_decorator(each, namespace) for each in node.decorator_list)


def _is_dsl_decorator(node: ast.expr, namespace: dict[str, Any]) -> bool:
    decorator = _resolve(node.func if isinstance(node, ast.Call) else node, namespace)
    if not inspect.isroutine(decorator):
        return False
    package = str(getattr(decorator, "__module__", "")).partition(".")[0]
    return any((package, decorator.__name__) in each.DECORATORS for each in hooks.adapters())


def _resolve(node: ast.expr, namespace: dict[str, Any]) -> object:
    if isinstance(node, ast.Name):
        return namespace.get(node.id)
    if isinstance(node, ast.Attribute) and inspect.ismodule(
        base := _resolve(node.value, namespace)
    ):
        return vars(base).get(node.attr)
    return None
