import gc
import json
import sys
from pathlib import Path

import pytest

import kcheck
from kcheck.analysis.analyzer import Analyzer
from kcheck.catalog import RULES
from kcheck.cli.manual import rules_page
from tests.cli.samples import CALLEE, CALLER, CLEAN, EARLY_EXIT, REGION_LOCAL


def test_exit_status(project):
    project.write({"bad.py": EARLY_EXIT, "ok.py": CLEAN})
    assert project.check("ok.py").exit_code == 0
    assert project.check("bad.py").exit_code == 1
    result = project.check("bad.py", "--exit-zero")
    assert result.exit_code == 0
    assert "error[early-exit]" in result.stdout


def test_summary_counts_files_and_functions(project):
    project.write({"bad.py": EARLY_EXIT, "ok.py": CLEAN, "plain.py": "x = 1\n"})
    summary = project.report()["summary"]
    assert (summary["files"], summary["functions"], summary["incomplete"]) == (3, 2, 0)


def test_version(project):
    assert project.kcheck("--version").stdout == f"kcheck {kcheck.__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.py"], "gone.py: no such file or directory"),
        (["--select", "early-exot"], "unknown rule `early-exot`; did you mean `early-exit`?"),
        (["--ignore", "E501"], "unknown rule `E501`; `kcheck explain` lists the rules"),
        (["--output-format", "jsn"], "unknown output format `jsn`; did you mean `json`?"),
        (["--target", "4.9.0"], "bad target `4.9.0`"),
        (["--target", "cutee==4.9.0"], "unknown DSL `cutee`; did you mean `cute`?"),
        (["--target", "cute==four"], "bad target `cute==four`"),
        (["--target", "cute>4.9,<4.3"], "no version satisfies it"),
        (["--config", "gone.toml"], "gone.toml: no such configuration file"),
        (["--baseline", "gone.json"], "gone.json: cannot read the baseline"),
        (["--fix", "--add-ignore"], "--fix and --add-ignore cannot be used together"),
        (["-", "other.py"], "standard input and other paths cannot be checked together"),
        (["\x1b[2J\n.py"], r"\x1b[2J\n.py: no such file"),
    ],
)
def test_bad_usage_gets_one_line(project, arguments, message):
    assert message in project.refusal(*arguments)


def test_select_and_ignore(project):
    project.write({"a.py": EARLY_EXIT, "b.py": REGION_LOCAL})
    assert project.faulty_files("--select", "early-exit") == ["a.py"]
    assert project.faulty_files("--ignore", "early-exit") == ["b.py"]
    assert project.faulty_files("--select", "early-exit,region-local-name") == ["a.py", "b.py"]
    assert project.faulty_files("--select", "ALL", "--ignore", "early-exit") == ["b.py"]


def test_select_does_not_hide_that_a_file_went_unchecked(project):
    project.write({"a.py": "import cutlass\ndef (\n"})
    assert project.found("--select", "early-exit") == [("a.py", 2, "syntax-error")]


def test_statistics(project):
    project.write({"a.py": EARLY_EXIT, "b.py": EARLY_EXIT, "c.py": REGION_LOCAL})
    result = project.check("--statistics")
    assert result.exit_code == 1
    assert [line.split()[:3] for line in result.stdout.splitlines()] == [
        ["2", "error", "early-exit"],
        ["1", "error", "region-local-name"],
    ]
    first, _ = project.report("--statistics")["statistics"]
    assert (first["rule"], first["count"]) == ("early-exit", 2)


def test_standard_input_stands_in_for_the_named_file(project):
    project.write({"a.py": CLEAN})
    assert project.found("--stdin-filename", "a.py", stdin=EARLY_EXIT) == [
        ("a.py", 8, "early-exit")
    ]
    assert project.found("-", stdin=EARLY_EXIT) == [("-", 8, "early-exit")]
    assert project.found("a.py") == []


def test_standard_input_resolves_imports_from_its_name(project):
    project.write({"lib/callee.py": CALLEE})
    assert project.found("--stdin-filename", "lib/unsaved.py", stdin=CALLER)
    assert not project.found("--stdin-filename", "elsewhere/unsaved.py", stdin=CALLER)


def test_syntax_error_leaves_other_files_checked(project):
    project.write({"a.py": "import cutlass\nx = (\n", "b.py": EARLY_EXIT, "py2.py": "print 1\n"})
    assert project.found() == [("a.py", 2, "syntax-error"), ("b.py", 8, "early-exit")]
    assert project.found("py2.py") == [("py2.py", 1, "syntax-error")]


def test_crash_is_reported_and_the_rest_is_checked(project, monkeypatch):
    analyse = Analyzer.analyse

    def failing(self, path, *rest):
        return 1 / 0 if path.endswith("a.py") else analyse(self, path, *rest)

    project.write({"a.py": CLEAN, "b.py": EARLY_EXIT})
    with monkeypatch.context() as patch:
        patch.setattr(Analyzer, "analyse", failing)
        assert project.found() == [("a.py", 1, "internal-error"), ("b.py", 8, "early-exit")]
        assert project.check("--exit-zero").exit_code == 2
    assert project.found() == [("b.py", 8, "early-exit")]


def test_one_file_is_checked_with_its_callers(project):
    project.write({"callee.py": CALLEE, "caller.py": CALLER, "unrelated.py": EARLY_EXIT})
    together = project.found("callee.py", "caller.py")
    assert len(together) == 1
    assert project.found("callee.py") == project.found("caller.py") == together
    assert project.report("callee.py")["summary"]["files"] == 1


def test_callers_are_found_across_the_package(project):
    caller = CALLER.replace("from callee", "from pkg.ops.callee")
    project.write({"pkg/__init__.py": "", "pkg/ops/__init__.py": "", "pkg/ops/callee.py": CALLEE})
    assert project.found("pkg/ops") == []
    project.write({"pkg/kernels/caller.py": caller})
    assert len(project.found("pkg/ops")) == 1


def test_fault_reached_from_two_files_is_reported_once(project):
    callee = CALLEE.replace("cutlass.const_expr(skip)", "x[0] > 0").replace("x[0] = 1.0", "return")
    project.write({"callee.py": callee, "one.py": CALLER, "two.py": CALLER})
    assert project.found() == [("callee.py", 8, "early-exit")]


def test_checked_code_is_not_run(project):
    project.write({"callee.py": "open('ran', 'w')\n" + CALLEE, "caller.py": CALLER})
    assert project.check().exit_code == 1
    assert not (project.root / "ran").exists()


def test_python_function(project):
    project.write({"a.py": EARLY_EXIT, "b.py": EARLY_EXIT, "kcheck.toml": 'exclude = ["b.py"]'})
    (found,) = kcheck.check([project.root])
    assert isinstance(found, kcheck.Diagnostic)
    assert (found.path, found.line, found.rule) == (str(project.root / "a.py"), 8, "early-exit")
    assert kcheck.check("a.py") == [found]
    assert kcheck.check([]) == []
    assert not (project.root / ".kcheck_cache").exists()
    with pytest.raises(ValueError, match="no such file"):
        kcheck.check("gone.py")


def test_python_function_leaves_the_interpreter_as_it_was(project):
    project.write({"a.py": EARLY_EXIT})
    before = (gc.isenabled(), sys.getrecursionlimit())
    assert kcheck.check("a.py")
    assert (gc.isenabled(), sys.getrecursionlimit()) == before


def test_sarif_carries_the_rules_text(project):
    project.write({"a.py": EARLY_EXIT})
    (run,) = json.loads(project.check("--output-format", "sarif").stdout)["runs"]
    (rule,) = (rule for rule in run["tool"]["driver"]["rules"] if rule["id"] == "early-exit")
    summaries = [known.summary for known in RULES if known.name == "early-exit"]
    assert rule["shortDescription"]["text"] in summaries


def test_explain(project):
    listed = [line.split()[0] for line in project.kcheck("explain").stdout.splitlines()]
    assert listed == sorted({rule.name for rule in RULES})
    text = project.kcheck("explain", "early-exit").stdout
    assert all(part in text for part in ("Bad:", "Good:", "releases"))
    assert text in rules_page(RULES)
    result = project.kcheck("explain", "early_exit")
    assert result.exit_code == 2
    assert result.stderr == "error: unknown rule `early_exit`; did you mean `early-exit`?\n"


def test_rules_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "rules.md"
    assert page.read_text(encoding="utf-8") == rules_page(RULES), "run scripts/rules_page.py"
