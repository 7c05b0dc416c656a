import functools
import importlib
import importlib.metadata
import warnings

import pytest

from kcheck.api.table import Parameter, table
from kcheck.dialects.cute.api import LIBRARY, CompileOptions
from kcheck.dialects.registry import DISTRIBUTIONS, KNOWN


@pytest.mark.parametrize("dialect", KNOWN)
def test_every_known_release_was_introspected(dialect):
    assert table(dialect).releases == KNOWN[dialect]


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("cutlass.cute.Int32", "cutlass.Int32"),
        ("cutlass.cutlass_dsl.const_expr", "cutlass.const_expr"),
        ("cutlass.range_constexpr", "cutlass.range_constexpr"),
        ("cutlass.cute.jit", "cutlass.cute.jit"),
        ("cutlass.Tensor", "cutlass.cute.Tensor"),
        ("cutlass.cute.core.make_layout", "cutlass.cute.make_layout"),
        ("cutlass.cute.arch.nvvm_wrappers.thread_idx", "cutlass.cute.arch.thread_idx"),
        ("cutlass.utils.smem_allocator.SmemAllocator", "cutlass.utils.SmemAllocator"),
        ("cutlass.pipeline.helpers.PipelineState", "cutlass.pipeline.PipelineState"),
        ("cutlass.Int32.to", "cutlass.Numeric.to"),
        ("tilelang.language.copy", "tilelang.language.copy"),
    ],
)
def test_one_name_in_every_release(spelling, name):
    known = table("cute" if name.startswith("cutlass") else "tilelang")
    assert {known.lookup(spelling, release).name for release in known.releases} == {name}


def test_entries():
    lookup = functools.partial(table("cute").lookup, release="4.9.0")
    assert lookup("cutlass.cute.arch.thread_idx").returns == ("cutlass.Int32",) * 3
    assert lookup("cutlass.cute.make_layout").parameters[:2] == (
        Parameter("shape", "positional"),
        Parameter("stride", "keyword-only", has_default=True),
    )
    assert lookup("cutlass.Int32").traits == {"numeric", "protocol"}
    assert "cutlass.Integer" in lookup("cutlass.Int32").bases
    assert lookup("cutlass.memory.SmemAllocator.allocate_tensor").returns == "cutlass.cute.Tensor"
    assert lookup("cutlass.cute.ReductionOp.ADD").kind == "member"
    assert lookup("cutlass.cute.make_fragment") is None
    assert table("cute").lookup("cutlass.Int32", "9.9.9") is None


@pytest.mark.parametrize(("old", "new"), LIBRARY.renamed.items())
def test_a_rename_keeps_the_parameters(old, new):
    known = table("cute")
    pairs = [(known.lookup(old, release), known.lookup(new, release)) for release in known.releases]
    assert {a.parameters == b.parameters for a, b in pairs if a} == {True}


def installed(dialect):
    release = importlib.metadata.version(DISTRIBUTIONS[dialect])
    if release not in KNOWN[dialect]:
        pytest.skip(f"there is no table of {dialect} {release}")
    return release


@pytest.mark.parametrize(
    ("dialect", "dotted"),
    [
        *(
            ("cute", f"cutlass{part}")
            for part in ("", ".cute", ".cute.arch", ".utils", ".pipeline")
        ),
        pytest.param("tilelang", "tilelang.language", marks=pytest.mark.torch),
    ],
)
def test_the_installed_release_has_no_name_that_the_table_denies(dialect, dotted):
    known, release = table(dialect), installed(dialect)
    module = importlib.import_module(dotted)
    listed = known.attributes(known.lookup(dotted, release), release)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        others = known.words - listed.keys()
        assert [word for word in others if hasattr(module, word)] == []
    assert len(listed) > 20


@pytest.mark.parametrize(
    "options",
    ["--opt-level 2", "--opt-l=2", "--opt_level 2", "--keep-ptx --nothing", "--rdc", "--iket"],
)
def test_compile_options_are_judged_as_the_installed_parser_does(options):
    from cutlass.base_dsl.compiler import _parse_compile_options_from_str as parse

    faults = CompileOptions(tuple(options.split())).judge(LIBRARY, installed("cute"))
    if faults:
        with pytest.raises(Exception, match=r"(?i)options"):
            parse(options)
    else:
        assert parse(options) is not None
