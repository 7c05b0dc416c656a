"""One run of a DSL's driver over a module, for one release."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

from kcheck.diagnostics.model import Diagnostic
from kcheck.engine.entries import Definition, Entries
from kcheck.engine.feasibility import Judge
from kcheck.engine.python.interpreter import Evaluator
from kcheck.engine.stack import roomy
from kcheck.options import Options
from kcheck.rules.finding import SEVERITIES, Checks, span_of
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project


@dataclass
class Run:
    diagnostics: dict[Hashable, Diagnostic] = field(default_factory=dict)
    """By cause."""
    functions: int = 0
    incomplete: int = 0
    behaves_alike: Callable[[str], bool] = lambda release: True
    """Whether another release would give the same."""

    def collect(self, ev: Evaluator, checks: Checks) -> None:
        """Take in the facts of the entry point that has just been run."""
        facts = ev.conclude()
        for key, diagnostic in (
            checks.run(facts, Judge(ev.symbols, ev.assumptions, ev.unreached)) if facts else ()
        ):
            if ev.unreached and diagnostic.severity == "error":
                diagnostic = replace(diagnostic, severity="warning")
            earlier = self.diagnostics.get(key)
            if not earlier or SEVERITIES.index(diagnostic.severity) < SEVERITIES.index(
                earlier.severity
            ):
                self.diagnostics[key] = diagnostic

    def finish(self, entries: Entries) -> None:
        module = entries.ev.module
        self.functions = len(entries.staged)
        self.incomplete = sum(d.node in entries.incomplete for d in entries.staged)
        for definition, error in entries.crashes:
            self.diagnostics[definition.node] = _internal_error(module, definition, error)


def _internal_error(module: Module, definition: Definition, error: Exception) -> Diagnostic:
    return Diagnostic(
        "internal-error",
        "error",
        f"kcheck failed while analysing `{definition.name}`: {type(error).__name__}: {error}",
        span_of(module, definition.node),
        help="this is a fault in kcheck; please report it, with this function",
        function=definition.name,
    )


@roomy
def run_cute(project: Project, module: Module, options: Options, release: str) -> Run:
    from kcheck.dialects.cute import capabilities
    from kcheck.dialects.cute.driver import Settings
    from kcheck.dialects.cute.extensions import Extended, ExtendedEntries
    from kcheck.dialects.cute.rules import CHECKS
    from kcheck.dialects.cute.rules.registry import holds_for_all_callers

    settings = Settings(
        release, dict(options.capabilities), options.jit_decorators, options.kernel_decorators
    )
    ev, run = Extended(project, module, settings), Run()
    entries = ExtendedEntries(ev, lambda: run.collect(ev, CHECKS))
    entries.run_all()
    run.finish(entries)
    own, consulted = capabilities.of(release), ev.consulted
    run.behaves_alike = lambda other: consulted.isdisjoint(own ^ capabilities.of(other))
    for key, diagnostic in run.diagnostics.items():
        if diagnostic.fix and not holds_for_all_callers(diagnostic.fix, ev.unsettled_tests):
            run.diagnostics[key] = replace(diagnostic, fix=None)
    if not settings.overrides.get("error-codes", "error-codes" in own):
        for key, diagnostic in run.diagnostics.items():
            if diagnostic.code and diagnostic.code.isupper():
                run.diagnostics[key] = replace(diagnostic, code=None)
    ev.dismantle()
    return run


@roomy
def run_tilelang(project: Project, module: Module, options: Options, release: str) -> Run:
    text, run = module.source.text, Run()
    if not any(word in text for word in ("tilelang", "prim_func", ".macro", ".Kernel(")):
        return run  # `T` may come from a module of the project, so more than the package counts
    from kcheck.dialects.tilelang import capabilities
    from kcheck.dialects.tilelang.driver import Settings, TileEvaluator
    from kcheck.dialects.tilelang.entries import TileEntries
    from kcheck.dialects.tilelang.rules import CHECKS

    settings = Settings(release, options.tilelang.assumed, dict(options.capabilities))
    ev = TileEvaluator(project, module, settings)
    entries = TileEntries(ev, lambda: run.collect(ev, CHECKS))
    entries.run_all()
    run.finish(entries)
    own, consulted = capabilities.of(release), ev.consulted
    run.behaves_alike = lambda other: consulted.isdisjoint(own ^ capabilities.of(other))
    ev.dismantle()
    return run
