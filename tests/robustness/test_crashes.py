"""A crash while analysing one function costs only that function."""

import pytest

from kcheck.engine.python import calls
from tests.cli.samples import EARLY_EXIT

FRAGILE = """

class Gemm:
    @cute.kernel
    def fragile(self, x: cute.Tensor):
        x[0] = 1.0


"""
TEXT = EARLY_EXIT + FRAGILE + EARLY_EXIT.replace("def kernel", "def later")


@pytest.fixture
def crash(project, monkeypatch):
    """Makes the evaluator raise on entering `fragile`."""
    run_function = calls.run_function
    project.write({"a.py": TEXT, "b.py": EARLY_EXIT})

    def arm(error):
        def failing(ev, function, *rest):
            if getattr(function.node, "name", "") == "fragile":
                raise error
            return run_function(ev, function, *rest)

        monkeypatch.setattr(calls, "run_function", failing)
        return lambda: monkeypatch.setattr(calls, "run_function", run_function)

    return arm


OTHERS = [("a.py", 8, "early-exit"), ("a.py", 25, "early-exit"), ("b.py", 8, "early-exit")]


def test_crash_names_the_function_and_the_rest_is_reported(project, crash):
    crash(KeyError("lost"))
    report = project.report()
    (failure,) = [one for one in report["diagnostics"] if one["rule"] == "internal-error"]
    assert (failure["path"], failure["line"]) == ("a.py", 14)
    assert "`Gemm.fragile`" in failure["message"]
    assert "KeyError" in failure["message"]
    assert [one for one in project.found() if one[2] != "internal-error"] == OTHERS
    assert (report["summary"]["functions"], report["summary"]["incomplete"]) == (4, 1)


@pytest.mark.parametrize("flags", [(), ("--exit-zero",), ("--select", "lost-write")])
def test_crash_ends_with_status_2(project, crash, flags):
    crash(KeyError("lost"))
    result = project.check(*flags)
    assert result.exit_code == 2
    assert "internal-error" in result.stdout
    assert "Traceback" not in result.output


def test_crash_is_not_cached(project, crash):
    repair = crash(MemoryError())
    assert project.check().exit_code == 2
    repair()
    assert project.found() == OTHERS


def test_running_out_of_stack_is_counted_and_is_no_crash(project, crash):
    crash(RecursionError())
    assert project.found() == OTHERS
    assert project.report()["summary"]["incomplete"] == 1
