"""What depends on the release: the library's names, and the keywords of a call from the host."""

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.api.table import table
from kcheck.dialects.cute import call_sites
from kcheck.dialects.cute.capabilities import CAPABILITIES, RELEASES
from kcheck.dialects.cute.library import signatures
from kcheck.dialects.cute.library.dispatch import ATOM_MODELS, CHECKS, MODELS
from kcheck.dialects.release import Release
from kcheck.dialects.tilelang import library, memory, operations
from kcheck.dialects.tilelang.spelling import short_name
from kcheck.engine.symbols import Symbols
from kcheck.logic.bdd import FALSE, TRUE, Logic
from kcheck.options import Options
from kcheck.releases import Target
from kcheck.source.files import Sources

HEAD = "import cutlass\nimport cutlass.cute as cute\nfrom cutlass import Int32, const_expr\n"


def findings(code, *releases, files=()):
    sources = Sources({"/p/a.py": HEAD + code, **dict(files)})
    found = Analyzer(sources).analyse("/p/a.py", Options((Target("cute", releases),))).diagnostics
    return [(d.rule, d.line, d.severity) for d in found]


NAMED = {*MODELS, *ATOM_MODELS, *CHECKS, *signatures.DUE, *signatures.NEED_A_TRACE}


@pytest.mark.parametrize(
    "name", sorted(n for n in {*NAMED, *call_sites.COMPILERS} if "cutlass" in n)
)
def test_each_model_is_registered_under_a_canonical_name(name):
    entries = (table("cute").lookup(name, release) for release in RELEASES)
    assert name in [entry.name for entry in entries if entry]


def test_each_tilelang_model_names_a_function_of_the_language():
    known = table("tilelang")
    names = {
        short_name(target)
        for release in known.releases
        for package in ("", "cuda.", "rocm.")
        if (language := known.lookup(f"tilelang.{package}language", release))
        for target in known.attributes(language, release).values()
    }
    assert {*library.MODELS, *memory.MODELS, *operations.EFFECTS} - names == set()


@pytest.mark.parametrize(
    ("call", "release", "fits"),
    [
        ("run(1, no_cache=True)", "4.3.0", True),
        ("cute.compile(run, 1, no_jit_engine=True)", "4.3.5", False),
        ("cute.compile(run, 1, no_jit_engine=True)", "4.4.0", True),
        ("cute.compile(run, 1, export_name='f')", "4.5.3", False),
        ("cute.compile(run, 1, export_name='f')", "4.6.0", True),
        ("cute.compile(run, 1, options='--opt-level 1')", "4.9.0", True),
        ("run(1, options='--opt-level 1')", "4.9.0", False),
        ("cute.compile_to(None, run, 1)", "4.9.0", True),
        ("cute.compile_to(None, run, 1, 2)", "4.9.0", False),
        ("cute.experimental.compile(run, 1, 2)", "4.9.0", False),
    ],
)
def test_keywords_of_the_compiler(call, release, fits):
    code = f"@cute.jit\ndef run(n: Int32):\n    cute.printf(n)\ndef build():\n    {call}\n"
    assert findings(code, release) == ([] if fits else [("call-mismatch", 8, "error")])


FOLDED = """\
@cute.jit
def run(x: cute.Tensor):
    bias = None
    if const_expr(bias is not None) and x[0] > 0.0:
        x[1] = bias[0]
"""
NOT_FOLDED = [("none-value-used", 8, "error")]


def test_quack_folds_only_on_the_releases_that_its_folding_versions_need():
    assert findings("import quack\n" + FOLDED, "4.6.0") == NOT_FOLDED
    assert findings("import quack\n" + FOLDED, "4.6.1") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Rewriter.visit_If = folding", []), ("# Rewriter.visit_If = folding", NOT_FOLDED)],
)
def test_a_project_with_its_own_quack_is_read(text, expected):
    files = {"/p/quack/__init__.py": text}
    assert findings("import quack\n" + FOLDED, "4.9.0", files=files) == expected


def covering(*versions):
    release = Release("cute", versions[0], CAPABILITIES, {})
    release.cover(versions[1:], Symbols(Logic()))
    return release


def test_a_name_is_described_by_the_newest_release_that_has_it():
    assert covering("4.9.0").entry("cutlass.cute.make_fragment") is None
    release = covering("4.9.0", "4.5.0")
    assert release.entry("cutlass.cute.make_fragment").kind == "function"
    assert release.covered() == ["4.9.0", "4.5.0"]


def test_a_yes_or_no_leaves_out_the_releases_that_would_answer_otherwise():
    release = covering("4.9.0", "4.6.0", "4.5.0")
    assert release.when("wide-loop-bounds") not in (FALSE, TRUE)
    assert release.covered() == ["4.9.0", "4.6.0", "4.5.0"]
    assert release.has("wide-loop-bounds")
    assert release.covered() == ["4.9.0", "4.6.0"]
    assert release.when("wide-loop-bounds") == TRUE


def test_only_what_was_read_tells_releases_apart():
    release = covering("4.9.0", "4.4.2")
    entry = release.entry("cutlass.cute.nvgpu.cpasync.CopyBulkTensorTileS2GOp")
    assert entry.kind == "class"
    assert release.covered() == ["4.9.0", "4.4.2"]
    entry.has("protocol")
    assert release.covered() == ["4.9.0"]


def test_a_range_reports_what_each_of_its_releases_does():
    """Only older releases declare that the function gives a pair, and no capability says so."""
    code = "@cute.kernel\ndef k(p):\n    a, b, c = cute.arch.add_packed_f32x2(p, p)\n"
    misfit = [("wrong-type-used", 6, "error")]
    assert findings(code, "4.5.0") == misfit
    assert findings(code, *RELEASES[RELEASES.index("4.5.0") :]) == misfit


def test_the_standard_bases_in_the_table_are_not_the_librarys():
    assert table("cute").lookup("builtins.int", "4.9.0")
    assert Release("cute", "4.9.0", CAPABILITIES, {}).entry("builtins.int") is None


@pytest.mark.parametrize("release", RELEASES)
def test_the_decorators_of_the_dsls_own_class(release):
    code = """from cutlass.cutlass_dsl import CuTeDSL
@CuTeDSL.kernel
def kernel(n: Int32):
    if n > 3:
        return
"""
    assert findings(code, release) == [("early-exit", 8, "error")]
