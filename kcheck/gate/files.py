"""The gate for a DSL whose calls cannot be analysed one by one: what `kcheck check` finds in the
imported text of a function's file, for the installed release."""

import ast
import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from types import FunctionType
from typing import NamedTuple

from kcheck.analysis.analyzer import Analyzer
from kcheck.diagnostics.model import Diagnostic
from kcheck.dialects.registry import KNOWN
from kcheck.gate import places
from kcheck.gate.live.calls import installed_release
from kcheck.gate.texts import Texts
from kcheck.guard import report, snapshots
from kcheck.options import Options
from kcheck.releases import Target
from kcheck.semantic.binder import bind
from kcheck.semantic.reads import paths_in
from kcheck.source.files import SourceError, Sources


class _Analysed(NamedTuple):
    found: list[Diagnostic]
    trees: dict[str, ast.Module]
    """Of each module that the analysis read."""


class Files:
    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        self._done: dict[tuple[str, str], _Analysed] = {}

    def in_function(self, function: FunctionType) -> tuple[list[Diagnostic], bool]:
        """The findings in a function or reached from it, and whether the text still holds."""
        text = self._texts.find(function)
        if text is None or not places.is_users_file(text.path):
            return [], True
        analysed = self._analyse(text.path, text.source)
        own = self._extent(analysed, text.path, text.line)
        # A callee's fault may have shown in the analysis of its caller's file.
        found = [d for each in self._done.values() for d in _touching(each.found, text.path, own)]
        return list(dict.fromkeys(found)), not found or _is_as_written(analysed.trees)

    def on_the_way_to(self, error: BaseException) -> Iterator[Diagnostic]:
        """The findings on the lines of a traceback. A decorator's line stands for its function."""
        for path, line, *_ in places.calls(error):
            if snapshot := snapshots.newest(path):
                analysed = self._analyse(
                    path, self._texts.sources.setdefault(path, snapshot.source)
                )
                lines = self._extent(analysed, path, line)
                yield from _touching(analysed.found, path, lines)

    def _extent(self, analysed: _Analysed, path: str, line: int) -> range:
        """The function whose header has this line, or else the line alone."""
        for _, node in report.functions(analysed.trees[path]) if path in analysed.trees else ():
            if report.first_line(node) <= line < max(node.body[0].lineno, node.lineno + 1):
                return range(report.first_line(node), (node.end_lineno or line) + 1)
        return range(line, line + 1)

    def _analyse(self, path: str, source: str) -> _Analysed:
        if (path, source) not in self._done:
            imported = {each.path: each.source for each in snapshots.changed()} | {path: source}
            self._texts.sources.update(imported)
            sources, limit = Sources(imported), sys.getrecursionlimit()
            analysed = self._done[path, source] = _Analysed([], {})
            try:
                outcome = Analyzer(sources, is_running=True).analyse(path, _installed_options())
            except SourceError:  # Python or the compiler has its own word on that
                return analysed
            finally:
                sys.setrecursionlimit(limit)
            analysed.found.extend(
                d for d in outcome.diagnostics if not self._texts.is_suppressed(d)
            )
            for each in sorted(paths_in(outcome.depends_on)):
                with suppress(SourceError):
                    if each.endswith(".py") and (read := sources.read(each)):
                        analysed.trees[each] = read.tree
        return self._done[path, source]


def _touching(found: list[Diagnostic], path: str, lines: range) -> Iterator[Diagnostic]:
    for each in found:
        spans = each.span, *(label.span for label in each.labels)
        if any(span.path == path and span.line in lines for span in spans):
            yield each


def _installed_options() -> Options:
    targets = []
    for dialect in KNOWN:
        with suppress(metadata.PackageNotFoundError):
            targets.append(Target(dialect, (installed_release(dialect),)))
    return Options(tuple(targets), tuple(os.path.abspath(p) for p in sys.path if type(p) is str))


def _is_as_written(trees: Mapping[str, ast.Module]) -> bool:
    loaded = ((trees.get(each["__file__"]), each) for each in snapshots.namespaces())
    return not any(tree and _has_changed(tree, namespace) for tree, namespace in loaded)


def _has_changed(scope: ast.Module | ast.ClassDef, namespace: Mapping[str, object]) -> bool:
    """Whether the program has replaced a constant or a function that a module or class defines."""
    for name, (binding, *others) in bind(scope).bindings.items():
        if others or name not in namespace:
            continue
        node, live = binding.statement, namespace[name]
        if isinstance(node, ast.ClassDef):
            changed = isinstance(live, type) and _has_changed(node, vars(live))
        elif isinstance(node, ast.FunctionDef) or (binding.imported and binding.imported.name):
            written = binding.imported.name if binding.imported else name
            function = getattr(live, "__dict__", {}).get("fn", live)  # inside Triton's wrapper
            changed = inspect.isfunction(function) and _is_stand_in(function, written, node)
        else:
            changed = _is_other_constant(binding.value, live)
        if changed:
            return True
    return False


def _is_stand_in(function: FunctionType, name: str | None, node: ast.stmt) -> bool:
    code = getattr(inspect.unwrap(function), "__code__", function.__code__)
    if isinstance(node, ast.FunctionDef):
        return (code.co_name, code.co_firstlineno) != (name, report.first_line(node))
    return code.co_name != name and places.is_users_file(code.co_filename)


def _is_other_constant(node: ast.expr | None, live: object) -> bool:
    if node is None:
        return False
    try:
        written = ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return type(live) is not type(written) or repr(live) != repr(written)
