import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.diagnostics.model import Diagnostic, Span
from kcheck.options import Outcome
from tests.cli.samples import CALLEE, CALLER, CLEAN, EARLY_EXIT, RECEIVER, REGION_LOCAL

BOTH = {"a.py": EARLY_EXIT, "b.py": REGION_LOCAL}
IGNORE = 'ignore = ["early-exit"]\n'


@pytest.mark.parametrize(
    "files",
    [
        {"kcheck.toml": IGNORE},
        {".kcheck.toml": IGNORE},
        {"kcheck.toml": f"[tool.kcheck]\n{IGNORE}"},
        {"pyproject.toml": f"[tool.kcheck]\n{IGNORE}"},
        {"pyproject.toml": "[tool.kcheck]\nselect = []\n", "kcheck.toml": IGNORE},
        {"pyproject.toml": '[project]\ndependencies = ["kcheck"]\n', "../kcheck.toml": IGNORE},
        {"pyproject.toml": f"\ufeff[tool.kcheck]\n\t{IGNORE}".replace("\n", "\r\n")},
        {"pyproject.toml": f"[tool.kcheck]\r{IGNORE.strip()}"},
        {"kcheck.toml": f"# größe\n{IGNORE}".encode("latin-1")},
        {"kcheck.toml": IGNORE.encode("utf-16")},
    ],
)
def test_where_and_how_it_is_saved(project, files):
    project.write({**BOTH, **files})
    assert project.faulty_files() == ["b.py"]
    assert project.faulty_files("--isolated") == ["a.py", "b.py"]


def test_nearest_configuration_applies_alone(project):
    project.write({**BOTH, "kcheck.toml": IGNORE, "other.toml": 'select = ["early-exit"]'})
    project.write({"sub/deep/a.py": EARLY_EXIT, "sub/kcheck.toml": "", "plain/a.py": EARLY_EXIT})
    assert project.faulty_files() == ["b.py", "sub/deep/a.py"]
    assert project.faulty_files("--config", "other.toml") == ["a.py", "plain/a.py", "sub/deep/a.py"]


def test_flags_go_over_the_configuration(project):
    project.write({**BOTH, "kcheck.toml": IGNORE})
    assert project.faulty_files("--select", "early-exit") == ["a.py"]
    assert project.faulty_files("--extend-select", "early-exit") == ["a.py", "b.py"]
    assert project.faulty_files("--ignore", "region-local-name") == []


@pytest.mark.parametrize(("severity", "status"), [("warning", 1), ("note", 0)])
def test_severity(project, severity, status):
    project.write({"a.py": EARLY_EXIT, "kcheck.toml": f'[severity]\nearly-exit = "{severity}"'})
    assert [one["severity"] for one in project.report()["diagnostics"]] == [severity]
    assert project.check().exit_code == status


def test_note_shows_only_when_selected(project, monkeypatch):
    def advice(self, path, *_):
        return Outcome((Diagnostic("early-exit", "note", "advice", Span(path, 1, 1, 1, 2)),))

    monkeypatch.setattr(Analyzer, "analyse", advice)
    project.write({"a.py": EARLY_EXIT, "kcheck.toml": '[severity]\nearly-exit = "warning"'})
    assert project.found() == []
    for flags in (["--select", "ALL"], ["--extend-select", "early-exit"]):
        assert [one["severity"] for one in project.report(*flags)["diagnostics"]] == ["note"]
        assert project.check(*flags).exit_code == 0


@pytest.mark.parametrize(
    "pattern", ["vendor", "vendor/", "./vendor", "vendor/*", "vendor/**", "**/deep", "old_*.py"]
)
def test_exclude_applies_to_named_files_too(project, pattern):
    project.write({"a.py": EARLY_EXIT, "vendor/deep/old_a.py": EARLY_EXIT})
    assert project.faulty_files("--exclude", pattern) == ["a.py"]
    project.write({"kcheck.toml": f'exclude = ["{pattern}"]'})
    assert project.faulty_files() == ["a.py"]
    assert project.faulty_files("a.py", "vendor/deep/old_a.py") == ["a.py"]


def test_configuration_in_an_excluded_folder_is_not_read(project):
    project.write({"kcheck.toml": 'exclude = ["vendor"]', "vendor/kcheck.toml": "[["})
    project.write({"vendor/a.py": EARLY_EXIT})
    assert project.found() == project.found("vendor/a.py") == []


def test_per_file_ignores(project):
    project.write({"a.py": EARLY_EXIT, "tests/deep/a.py": EARLY_EXIT, "tests/b.py": REGION_LOCAL})
    project.write({"kcheck.toml": '[per-file-ignores]\n"tests/*" = ["early-exit"]'})
    assert project.faulty_files() == ["a.py", "tests/b.py"]
    project.write({"kcheck.toml": '[per-file-ignores]\n"!b.py" = ["ALL"]'})
    assert project.faulty_files() == ["tests/b.py"]


@pytest.mark.parametrize(
    ("configuration", "flags", "files"),
    [
        ('select = ["early-exit"]', ["--ignore", "ALL"], []),
        ('extend-select = ["early-exit"]', ["--ignore", "ALL"], []),
        (
            'select = ["early-exit"]',
            ["--ignore=ALL", "--extend-select=region-local-name"],
            ["b.py"],
        ),
        (IGNORE, ["--extend-select", "ALL"], ["a.py", "b.py"]),
        (IGNORE, ["--extend-select", "ALL", "--ignore", "region-local-name"], ["a.py"]),
    ],
)
def test_all_on_the_command_line_beats_the_configuration(project, configuration, flags, files):
    project.write({**BOTH, "kcheck.toml": configuration})
    assert project.faulty_files(*flags) == files


def test_source_roots(project):
    project.write({"third/python/callee.py": CALLEE, "app/caller.py": CALLER})
    assert project.found("app") == []
    project.write({"kcheck.toml": 'source-roots = ["third/python"]'})
    assert len(project.found("app")) == 1


@pytest.mark.parametrize("key", ["jit-decorators", "kernel-decorators"])
def test_own_decorators(project, key):
    kernel = EARLY_EXIT.replace("@cute.kernel", "@traced")
    project.write({"a.py": f"from mylib.tools import traced\n{kernel}"})
    assert project.found() == []
    project.write({"kcheck.toml": f'{key} = ["mylib.tools.traced"]'})
    assert project.found() == [("a.py", 9, "early-exit")]


def test_capabilities(project):
    target = 'targets = ["cute==4.9.0"]\n'
    kernel = CLEAN.replace("    tidx, _", "    global count\n    tidx, _")
    project.write({"a.py": kernel, "kcheck.toml": target})
    assert project.faulty_files() == ["a.py"]
    project.write({"kcheck.toml": f"{target}capabilities.global-allowed = true"})
    assert project.faulty_files() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("selct = []", "5:1: unknown key `selct`; did you mean `select`?"),
        ("source_roots = []", "5:1: unknown key `source_roots`; did you mean `source-roots`?"),
        ("src = []", "5:1: unknown key `src`; did you mean `source-roots`?"),
        ('ignore = [\n  # erly-exit\n  "erly-exit",\n]', "7:4: unknown rule `erly-exit`; did you"),
        ("ignore = 3", "5:1: `ignore` must be a list of strings"),
        ('targets = ["cute 4"]', "5:13: bad target `cute 4`"),
        ('[tool.kcheck.severity]\nearly-exit = "warn"', "6:1: unknown severity `warn`; did you"),
        ('severity = { erly-exit = "note" }', "5:14: unknown rule `erly-exit`"),
        ('per-file-ignores = { "a.py" = ["erly-exit"] }', "5:33: unknown rule `erly-exit`"),
        ("per-file-ignores = []", "5:1: `per-file-ignores` must be a table"),
        ("capabilities.eror-codes = true", "5:14: unknown capability `eror-codes`; did you mean"),
        ("capabilities.error-codes = 1", "5:14: capability `error-codes` must be true or false"),
        ('jit-decorators = ["@jit"]', "5:20: `@jit` is not a dotted name"),
        ('exclude = ["!"]', "5:1: bad pattern in `exclude`"),
        ("architecture = 90", "5:1: `architecture` must be a string"),
        ('architecture = "sm90"', "5:1: unknown architecture `sm90`; did you mean"),
        ("select = = 1", "5:10: not valid TOML"),
    ],
)
def test_mistakes_get_a_place_and_a_suggestion(project, text, message):
    other_tool = '[tool.ruff]\nignore = ["erly-exit"]\n\n'
    project.write({"a.py": EARLY_EXIT, "pyproject.toml": f"{other_tool}[tool.kcheck]\n{text}\n"})
    assert project.refusal().startswith(f"error: pyproject.toml:{message}")


def test_a_launcher_selects_the_frontend_of_its_own_functions_unless_seen_otherwise(project):
    launcher = RECEIVER + (
        "\n\n@cute.jit\ndef launch(x: cute.Tensor):\n"
        "    kernel(Loader(), x).launch(grid=(1, 1, 1), block=(32, 1, 1))\n"
        "\n\ndef build(cache, x):\n"
        "    return cache.get(lambda: cute.compile[cute.FrontendNext](launch, x))\n"
    )
    plain = "\n\ndef build_plain(x):\n    return cute.compile(launch, x)\n"
    project.write({"next.py": launcher, "both.py": launcher + plain})
    assert project.faulty_files() == ["both.py"]
    project.write({"kcheck.toml": "capabilities.next-frontend = false"})
    assert project.faulty_files() == ["both.py", "next.py"]


def test_a_launcher_selects_the_frontend_of_what_it_imports_from_below(project):
    launcher = (
        "import cutlass.cute as cute\nfrom .parts import outer\n\n\n"
        "def build(entry):\n    return cute.compile[cute.FrontendNext](entry)\n"
    )
    project.write(
        {
            "pkg/__init__.py": "",
            "pkg/new/launcher.py": launcher,
            "pkg/new/__init__.py": "",
            "pkg/new/parts/outer.py": "from . import inner\n",
            "pkg/new/parts/inner.py": RECEIVER,
            "pkg/new/unrelated.py": RECEIVER,
        }
    )
    assert project.faulty_files() == ["pkg/new/unrelated.py"]
    assert project.faulty_files("pkg/new/parts/inner.py") == []
    both = ["pkg/new/parts/inner.py", "pkg/new/unrelated.py"]
    project.write({"kcheck.toml": "capabilities.next-frontend = false"})
    assert project.faulty_files() == both
    project.write({"kcheck.toml": "", "pkg/new/launcher.py": launcher.replace("return", "pass  #")})
    assert project.faulty_files() == both
