"""The analysis of one real trace, for the gate in front of the compiler."""

import ast
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import metadata
from types import FunctionType
from typing import Any, TypeVar

from packaging.version import Version

from kcheck.analysis.collector import Collector
from kcheck.analysis.run import gravest, reports
from kcheck.diagnostics.model import Diagnostic
from kcheck.dialects.cute import boundaries
from kcheck.dialects.cute.driver import CuteDriver
from kcheck.dialects.cute.semantics import CuteSemantics
from kcheck.dialects.driver import Driver
from kcheck.dialects.registry import DISTRIBUTIONS, KNOWN
from kcheck.dialects.tilelang import functions
from kcheck.dialects.tilelang.driver import TileDriver
from kcheck.dialects.tilelang.semantics import TileSemantics
from kcheck.dialects.tilelang.state import Role
from kcheck.engine.arguments import Call
from kcheck.engine.facts import Fact
from kcheck.engine.protocols import Semantics
from kcheck.engine.state import Callers
from kcheck.engine.values import Value
from kcheck.gate.live.program import RunningProgram, TextFinder
from kcheck.gate.live.reflection import Reflector
from kcheck.logic.bdd import TRUE
from kcheck.options import Options
from kcheck.semantic.modules import Module
from kcheck.source.parsing import RECURSION_LIMIT

_Driver = TypeVar("_Driver", bound=Driver)


class _Live(Semantics):
    """Gives a DSL's semantics the globals that the program really has."""

    reflector: Reflector

    def actual_global(self, module: Module, name: str) -> Value | None:
        return self.reflector.global_(module, name)

    def conclude(self, facts: list[Fact]) -> list[Fact]:
        """Behind a test that could not be decided, a fault may belong to another specialisation."""
        return [fact for fact in super().conclude(facts) if fact.when == TRUE]


class _LiveCute(_Live, CuteSemantics):
    pass


class _LiveTile(_Live, TileSemantics):
    pass


def installed_release(dialect: str) -> str:
    """The nearest known release. Raises `PackageNotFoundError` if the DSL is not installed."""
    installed = Version(Version(metadata.version(DISTRIBUTIONS[dialect])).base_version)
    older = [release for release in KNOWN[dialect] if Version(release) <= installed]
    return older[-1] if older else KNOWN[dialect][0]


def check_call(
    fn: Any, args: Sequence[Any], kwargs: Mapping[str, Any], *, find_text: TextFinder
) -> list[Diagnostic]:
    """The faults of the one specialisation that `cute.compile(fn, *args, **kwargs)` traces."""
    if inspect.ismethod(fn):
        fn, args = fn.__func__, (fn.__self__, *args)
    elif not inspect.isfunction(fn):
        fn, args = type(fn).__call__, (fn, *args)
    overrides = ("next-frontend", False), ("folds-const-expr-operands", _folds_const_expr())
    options, release = Options(capabilities=overrides), installed_release("cute")

    def trace(driver: CuteDriver, reflect: Reflector) -> None:
        given = [reflect.value(each) for each in args]
        named = {name: reflect.value(each) for name, each in kwargs.items()}
        if entry := reflect.code.function(fn, is_traced=True):
            driver.ev.callers = Callers.NEEDS_NONE
            site = ast.copy_location(ast.Pass(), entry.node)
            boundaries.compile_entry(driver.ev, "", Call(site, [entry, *given], named))

    driver = partial(CuteDriver, options=options, version=release, semantics=_LiveCute)
    return _check(inspect.unwrap(fn), find_text, driver, trace)


def check_tilelang_trace(
    function: FunctionType,
    arguments: Mapping[str, object],
    around: Mapping[str, object],
    *,
    find_text: TextFinder,
) -> list[Diagnostic]:
    """The faults of a kernel as TileLang is about to trace it.

    `around` has the variables of its factory, since a closure lacks those that only annotate.
    """

    def trace(driver: TileDriver, reflect: Reflector) -> None:
        given = {name: reflect.value(each) for name, each in arguments.items()}
        if kernel := reflect.code.function(function, is_traced=True, around=around):
            if kernel.role not in (Role.PRIM_FUNC, Role.EAGER):  # decorated by a call
                functions.decorate(driver.ev, kernel, Role.EAGER, None)
            with driver.ev.inside(kernel.scope.frame or driver.ev.frame):
                functions.trace(driver.ev, kernel, given)

    release = installed_release("tilelang")
    driver = partial(
        TileDriver, options=Options(), version=release, is_assumed=False, semantics=_LiveTile
    )
    return _check(function, find_text, driver, trace)


def _check(
    function: FunctionType,
    find_text: TextFinder,
    make_driver: Callable[[RunningProgram, Module], _Driver],
    trace: Callable[[_Driver, Reflector], None],
) -> list[Diagnostic]:
    program = RunningProgram(find_text)
    text = find_text(function)
    module = program.module_of(function.__globals__, text) if text else None
    if module is None:
        return []
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        # A variable that the trace itself assigns does not keep the value that it has now. Which
        # those are shows only as functions are reached, so the trace may have to start again.
        volatile: set[str] = set()
        while True:
            driver = make_driver(program, module)
            assert isinstance(driver.ev.semantics, _Live)
            reflector = driver.ev.semantics.reflector = Reflector(driver.ev, program, volatile)
            driver.ev.begin()
            trace(driver, reflector)
            if reflector.code.variables_written.isdisjoint(reflector.variables_read):
                break
            volatile |= reflector.code.variables_written
        collector = Collector(driver)
        collector.collect()
    finally:
        sys.setrecursionlimit(limit)
    traced = collector.take()
    driver.trail.extend(traced.footprints)
    [(_, of_causes)] = reports(driver, traced.releases, traced.found)
    found = map(gravest, of_causes.values())
    return sorted(found, key=lambda d: (d.path, d.line, d.column, d.rule))


def _folds_const_expr() -> bool:
    """Whether something, such as quack, has patched how the DSL's rewriter treats an `if`."""
    rewriter = sys.modules["cutlass.base_dsl.ast_preprocessor"]
    return rewriter.DSLPreprocessor.visit_If.__globals__ is not vars(rewriter)
