"""A long run holds only a few syntax trees, although the collector is paused."""

import gc

import kcheck
from kcheck.analysis import analyzer
from kcheck.runner import memory
from kcheck.runner.run import Request, Run
from kcheck.semantic.modules import Module
from tests.cli.samples import CALLEE, CALLER, EARLY_EXIT, RECEIVER


def test_trees_are_freed_as_a_run_goes_on(project, monkeypatch):
    project.write(
        {f"k{n}.py": (CALLER, RECEIVER)[n % 2] for n in range(20)} | {"callee.py": CALLEE}
    )
    monkeypatch.setattr(memory, "SMALL_RUN_BYTES", 0)
    monkeypatch.setattr(analyzer, "_PARSED_BYTES_KEPT", len(CALLEE) + len(CALLER) + len(RECEIVER))
    with memory.tuned_interpreter():
        run = Run(Request((".",)))
        assert run.report(None).diagnostics
        modules = [one for one in gc.get_objects() if type(one) is Module]
    assert 0 < sum(module.folder == str(project.root) for module in modules) <= 3


def test_what_the_program_has_frozen_stays_so(project):
    project.write({"a.py": EARLY_EXIT})
    kept = [[]]
    gc.freeze()
    try:
        assert kcheck.check("a.py")
        assert not any(one is kept for one in gc.get_objects())
    finally:
        gc.unfreeze()
