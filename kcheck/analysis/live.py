"""The analysis of one real call, for the gate in front of the compiler."""

import ast
import inspect
import os
import sys
import types
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any

from packaging.version import Version

from kcheck.analysis.analyzer import Analyzer
from kcheck.analysis.dialects import Run
from kcheck.analysis.reflection import Reflector
from kcheck.diagnostics.model import Diagnostic
from kcheck.dialects.cute import boundaries
from kcheck.dialects.cute.driver import Settings
from kcheck.dialects.cute.extensions import Extended
from kcheck.dialects.cute.rules import CHECKS
from kcheck.engine.facts import Fact
from kcheck.engine.frames import Call
from kcheck.engine.values import Value
from kcheck.logic.bdd import TRUE
from kcheck.options import Options
from kcheck.releases import DISTRIBUTIONS, KNOWN
from kcheck.semantic.modules import Module
from kcheck.source.files import Source, Sources

# Globals of these kinds are found from the source, which also tells what they contain.
_CODE = (types.ModuleType, types.FunctionType, types.BuiltinFunctionType, type)


class _Pinned(Sources):
    def __init__(self, texts: Mapping[str, str]) -> None:
        super().__init__()
        self._texts = {os.path.abspath(path): text for path, text in texts.items()}

    def read(self, path: str) -> Source | None:
        if path not in self._texts:
            return super().read(path)
        source = Source(path, self._texts[path].encode())
        source.__dict__["text"] = self._texts[path]  # already decoded, whatever it declares
        return source


class _Live(Extended):
    reflector: Reflector

    def actual_global(self, module: Module, name: str) -> Value | None:
        namespace = self.reflector.namespaces.get(module.path) or _loaded(module.path)
        live = namespace.get(name, self.__class__)
        if isinstance(live, _CODE) or callable(live) or isinstance(live, list | dict | set):
            return None
        return self.reflector.value(live)

    def conclude(self) -> list[Fact]:
        """Behind a test that could not be decided, a fault may belong to another specialisation."""
        return [fact for fact in super().conclude() if fact.when == TRUE]


def _loaded(path: str) -> dict[str, Any]:
    for module in list(sys.modules.values()):
        if type(module) is types.ModuleType and vars(module).get("__file__") == path:
            return vars(module)
    return {}


def _installed_release() -> str:
    installed = Version(Version(metadata.version(DISTRIBUTIONS["cute"])).base_version)
    older = [release for release in KNOWN["cute"] if Version(release) <= installed]
    return older[-1] if older else KNOWN["cute"][0]


def check_call(
    fn: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    texts: Mapping[str, str] | None = None,
) -> list[Diagnostic]:
    """The faults of the one specialisation that compiling `fn` with these arguments traces.

    `texts` stand in for the files at their paths.
    """
    entry = fn if inspect.isroutine(fn) else type(fn).__call__
    code = getattr(inspect.unwrap(getattr(entry, "__func__", entry)), "__code__", None)
    roots = tuple(os.path.abspath(folder) for folder in sys.path if isinstance(folder, str))
    limit = sys.getrecursionlimit()
    try:
        project = Analyzer(_Pinned(texts or {})).project(Options(source_roots=roots))
        module = project.module(os.path.abspath(code.co_filename)) if code else None
        if module is None:
            return []
        overrides = {"next-frontend": os.environ.get("CUTE_DSL_ENABLE_PYIR", "0") not in ("", "0")}
        if "quack" in sys.modules:
            overrides["folds-const-expr-operands"] = True
        ev, run = _Live(project, module, Settings(_installed_release(), overrides)), Run()
        reflect = ev.reflector = Reflector(ev)
        reflect.value(getattr(entry, "__func__", entry))
        named = {name: reflect.value(value) for name, value in kwargs.items()}
        node = ast.Pass(lineno=code.co_firstlineno, col_offset=0) if code else ast.Pass()
        call = Call(node, [reflect.value(fn), *map(reflect.value, args)], named)
        ev.concrete = True
        boundaries.compile_entry(ev, "", call)
        run.collect(ev, CHECKS)
    finally:
        sys.setrecursionlimit(limit)
    return sorted(run.diagnostics.values(), key=lambda d: (d.path, d.line, d.column, d.rule))
