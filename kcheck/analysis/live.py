"""The analysis of one real call, for the gate in front of the compiler."""

import ast
import inspect
import sys
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from importlib import metadata
from typing import Any

from packaging.version import Version

from kcheck.analysis.reflection import Reflector
from kcheck.analysis.run import Run
from kcheck.analysis.running import RunningProgram, TextFinder
from kcheck.diagnostics.model import Diagnostic
from kcheck.dialects.cute import boundaries
from kcheck.dialects.cute.driver import CuteDriver
from kcheck.dialects.cute.semantics import CuteSemantics
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.dialects.registry import DISTRIBUTIONS, KNOWN
from kcheck.engine.arguments import Call
from kcheck.engine.facts import Fact
from kcheck.engine.state import Callers
from kcheck.engine.values import STATIC, Value
from kcheck.logic.bdd import TRUE
from kcheck.options import Options
from kcheck.semantic.modules import Module
from kcheck.source.parsing import RECURSION_LIMIT


class _LiveSemantics(CuteSemantics):
    """CuTe DSL, with the globals that the program really has."""

    def __init__(
        self, ev: CuteInterpreter, program: RunningProgram, volatile: Collection[str]
    ) -> None:
        super().__init__(ev)
        self.program = program
        self.reflector = Reflector(ev, program, volatile)

    def actual_global(self, module: Module, name: str) -> Value | None:
        namespace = self.program.globals[module]
        if name not in namespace:
            return None
        if namespace[name] is None and name in module.reassigned:  # not set up yet
            return self.ev.symbols.unknown(name, STATIC)
        return self.reflector.variable(name, namespace[name])

    def conclude(self, facts: list[Fact]) -> list[Fact]:
        """Behind a test that could not be decided, a fault may belong to another specialisation."""
        return [fact for fact in super().conclude(facts) if fact.when == TRUE]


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
            driver, reflector = _trace(program, fn, args, kwargs, volatile)
            written = reflector.code.variables_written
            if written.isdisjoint(reflector.variables_read):
                break
            volatile |= written
        run = Run(driver.release)
        run.collect(driver)
    finally:
        sys.setrecursionlimit(limit)
    return sorted(run.diagnostics.values(), key=lambda d: (d.path, d.line, d.column, d.rule))


def _trace(
    program: RunningProgram,
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    volatile: Collection[str],
) -> tuple[CuteDriver, Reflector]:
    inner = inspect.unwrap(function)
    text = program.find_text(inner)
    module = program.module_of(inner.__globals__, text) if text else None
    overrides = ("next-frontend", False), ("folds-const-expr-operands", _folds_const_expr())
    module = module or program.without_text(inner.__globals__)
    semantics = partial(_LiveSemantics, program=program, volatile=volatile)
    options = Options(capabilities=overrides)
    driver = CuteDriver(program, module, options, installed_release("cute"), semantics)
    ev = driver.ev
    assert isinstance(ev.semantics, _LiveSemantics)
    reflect = ev.semantics.reflector
    given = [reflect.value(each) for each in args]
    named = {name: reflect.value(each) for name, each in kwargs.items()}
    if text and (entry := reflect.code.function(function, is_entry=True)):
        ev.callers = Callers.NEEDS_NONE
        node = ast.Pass(lineno=text.line, col_offset=0, end_lineno=text.line, end_col_offset=0)
        boundaries.compile_entry(ev, "", Call(node, [entry, *given], named))
    return driver, reflect


def _folds_const_expr() -> bool:
    """Whether something, such as quack, has patched how the DSL's rewriter treats an `if`."""
    rewriter = sys.modules["cutlass.base_dsl.ast_preprocessor"]
    return rewriter.DSLPreprocessor.visit_If.__globals__ is not vars(rewriter)
