"""The analysis of one real call, for the gate in front of the compiler."""

import ast
import inspect
import sys
from collections.abc import Collection, Mapping, Sequence
from importlib import metadata
from typing import Any

from packaging.version import Version

from kcheck.analysis.dialects import Run
from kcheck.analysis.reflection import Reflector
from kcheck.analysis.running import RunningProgram, TextFinder
from kcheck.diagnostics.model import Diagnostic
from kcheck.dialects.cute import boundaries
from kcheck.dialects.cute.driver import Settings
from kcheck.dialects.cute.extensions import Extended
from kcheck.dialects.cute.rules import CHECKS
from kcheck.engine.facts import Fact
from kcheck.engine.frames import Call
from kcheck.engine.values import STATIC, Value
from kcheck.logic.bdd import TRUE
from kcheck.releases import DISTRIBUTIONS, KNOWN
from kcheck.semantic.modules import Module
from kcheck.source.parsing import RECURSION_LIMIT


class _Live(Extended):
    project: RunningProgram
    reflector: Reflector

    def actual_global(self, module: Module, name: str) -> Value | None:
        namespace = self.project.globals[module]
        if name not in namespace:
            return None
        if namespace[name] is None and name in module.reassigned:  # not set up yet
            return self.symbols.unknown(name, STATIC)
        return self.reflector.variable(name, namespace[name])

    def conclude(self) -> list[Fact]:
        """Behind a test that could not be decided, a fault may belong to another specialisation."""
        return [fact for fact in super().conclude() if fact.when == TRUE]


def installed_release(dialect: str) -> str:
    """The nearest known release. Raises `PackageNotFoundError` if the DSL is not installed."""
    installed = Version(Version(metadata.version(DISTRIBUTIONS[dialect])).base_version)
    older = [release for release in KNOWN[dialect] if Version(release) <= installed]
    return older[-1] if older else KNOWN[dialect][0]


def check_call(
    fn: Any, args: Sequence[Any], kwargs: Mapping[str, Any], *, find_text: TextFinder
) -> list[Diagnostic]:
    """The faults of the one specialisation that compiling `fn` with these arguments traces."""
    if inspect.ismethod(fn):
        fn, args = fn.__func__, (fn.__self__, *args)
    elif not inspect.isfunction(fn):
        fn, args = type(fn).__call__, (fn, *args)
    program = RunningProgram(find_text)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        # A variable that the trace itself assigns does not keep the value that it has now. Which
        # those are shows only as functions are reached, so the trace may have to start again.
        volatile: set[str] = set()
        while True:
            ev = _trace(program, fn, args, kwargs, volatile)
            written = ev.reflector.code.variables_written
            if written.isdisjoint(ev.reflector.variables_read):
                break
            volatile |= written
        run = Run()
        run.collect(ev, CHECKS)
    finally:
        sys.setrecursionlimit(limit)
    return sorted(run.diagnostics.values(), key=lambda d: (d.path, d.line, d.column, d.rule))


def _trace(
    program: RunningProgram,
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    volatile: Collection[str],
) -> _Live:
    inner = inspect.unwrap(function)
    text = program.find_text(inner)
    module = program.module_of(inner.__globals__, text) if text else None
    overrides = {"next-frontend": False, "folds-const-expr-operands": _folds_const_expr()}
    settings = Settings(installed_release("cute"), overrides)
    ev = _Live(program, module or program.without_text(inner.__globals__), settings)
    reflect = ev.reflector = Reflector(ev, program, volatile)
    given = [reflect.value(each) for each in args]
    named = {name: reflect.value(each) for name, each in kwargs.items()}
    if text and (entry := reflect.code.function(function, is_entry=True)):
        ev.concrete = True
        node = ast.Pass(lineno=text.line, col_offset=0, end_lineno=text.line, end_col_offset=0)
        boundaries.compile_entry(ev, "", Call(node, [entry, *given], named))
    return ev


def _folds_const_expr() -> bool:
    """Whether something, such as quack, has patched how the DSL's rewriter treats an `if`."""
    rewriter = sys.modules["cutlass.base_dsl.ast_preprocessor"]
    return rewriter.DSLPreprocessor.visit_If.__globals__ is not vars(rewriter)
