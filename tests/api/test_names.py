import pytest

from kcheck.releases import Target


@pytest.mark.parametrize(
    ("code", "word", "remedy"),
    [
        ("cute.make_layuot(1)", "make_layuot", "did you mean `make_layout`?"),
        ("cute.arch.syncthreads()", "syncthreads", "did you mean `sync_threads`?"),
        ("cute.arhc.thread_idx()", "arhc", "did you mean `arch`?"),
        ("cutlass.float32(1)", "float32", "did you mean `Float32`?"),
        ("cutlass.Float32.widht", "widht", "did you mean `width`?"),
        ("cute.thread_idx()", "thread_idx", "did you mean `cute.arch.thread_idx`?"),
        ("cute.const_expr(1)", "const_expr", "did you mean `cutlass.const_expr`?"),
        ("cute.ReductionOp.SUM", "SUM", "choose from `ADD`"),
        ("cute.arch.ProxyKind.async_shared", "ProxyKind", "pass a string"),
        ("cute.core.ThrMma", "ThrMma", "use `cute.ThrMma`"),
        ("T.alloc_share(1)", "alloc_share", "did you mean `alloc_shared`?"),
        ("T.GemmWarpPolicy.FullRows", "FullRows", "did you mean `FullRow`?"),
        ("import cutlass.pipelines", "pipelines", "did you mean `pipeline`?"),
        ("from cutlass.cute.runtme import a, b", "runtme", "did you mean `runtime`?"),
        ("from cutlass import (\n  Int32,\n  Flaot32,\n)", "Flaot32", "did you mean `Float32`?"),
        ("def f():\n  from cutlass.cute import arch as a\n  a.lane_id()", "lane_id", "did you"),
        ("sm = cutlass.utils.sm100\nsm.make_smem_layuot_a()", "make_smem_layuot_a", "did you"),
        ("s = cutlass.utils.SmemAllocator()\ns.allocate_tensr()", "allocate_tensr", "did you"),
        ("x = 'é'; y = f'{cute.prinf}'", "prinf", "did you mean `printf`?"),
        ("@cute.kernal\ndef f(): pass", "kernal", "did you mean `kernel`?"),
        ("def f(cute: cute.Tenosr): pass", "Tenosr", "did you mean `Tensor`?"),
        ("a = cute\nb = a\nc = b\nd, e = c.arch, 1\nd.lane_id()", "lane_id", "did you"),
        ("(cute  # the DSL\n  .prinf)()", "prinf", "did you"),
        ("(cute.arch).lane_id()", "lane_id", "did you"),
        ("[T for T in T.alloc_share(1)]", "alloc_share", "did you"),
        ("class A:\n  cute = 1\n  def f(self): cute.prinf()", "prinf", "did you"),
    ],
)
def test_points_at_the_unknown_word(check, tmp_path, code, word, remedy):
    (found,) = check(code)
    line = (tmp_path / "main.py").read_text(encoding="utf-8").split("\n")[found.line - 1]
    assert (found.rule, found.severity) == ("unknown-api", "error")
    assert line[found.column - 1 : found.end_column - 1] == word
    assert found.help.startswith(remedy)


@pytest.mark.parametrize(
    "code",
    [
        "# cute.nothing\n'cute.nothing'",
        "def f(cute): cute.nothing",
        "def f():\n  T.shape\n  T = other()",
        "[T.nothing for T in items]",
        "lambda T: T.nothing",
        "def f():\n  try: pass\n  except E as T: T.nothing",
        "def f():\n  global T\n  T = 1\nT.nothing",
        "T = TypeVar('T')\nT.nothing",
        "from cutlass.operators.arguments import anything",
        "other.cute.nothing",
        pytest.param("cute.make_layout" + ".x" * 2000, id="long-chain"),
        "cutlass.torch.dtype; cutlass.jax.cutlass_call; cutlass.operators.anything",
        "cutlass.utils.LayoutEnum.ROW_MAJOR.anything",
        "cute.make_layout.anything; cute.__file__; T.float16.anything; tilelang.tvm.anything",
        "cutlass._mlir.dialects.nvvm.ProxyKind.from_str",
        "from tilelang.jit import JITKernel\nfrom tilelang.jit.adapter import BaseKernelAdapter",
        "def f():\n  x: cute.Nothing = 1",
        "def f(x: 'cute.Nothing'): pass",
        "def f(mma: cute.TiledMma): mma.thr_idx; mma.my_own_attribute",
        "s = cutlass.utils.SmemAllocator()\ns.mine = 1\ns.mine",
    ],
)
def test_silent(check, code):
    assert check(code) == []


def test_an_annotation_gives_only_a_warning(check):
    (found,) = check("def f(a, x: cute.Tensor):\n  return x.iteratr")
    assert (found.severity, found.function) == ("warning", "f")


def test_postponed_annotations_count_only_where_the_dsl_reads_them(check):
    header = "from __future__ import annotations\nimport cutlass.cute as cute\n"
    code = "def f(x: cute.Tenosr): pass\n@cute.jit\ndef g(x: cute.Tenosr): pass"
    assert [(d.line, d.severity) for d in check(code, header=header)] == [(5, "warning")]


def test_a_bad_import_is_reported_once(check):
    assert [d.line for d in check("from cutlass import cut\ncut.jit\ncut.kernel")] == [2]


def test_a_range_names_the_releases(check):
    (found,) = check("cute.make_fragment(1)", cute="4.4.2:4.7.0")
    assert found.message == "`cute.make_fragment` does not exist in CuTe DSL 4.6.0 to 4.7.0"
    assert found.notes == ("it is in CuTe DSL 4.3.0 to 4.5.3",)
    assert found.fix.edits[0].code == "${cutlass.cute.make_rmem_tensor}"
    assert check("cute.make_fragment(1)", cute="4.3.0:4.5.3") == []


def test_a_newer_name_says_which_release_to_require(check):
    (found,) = check("cute.arch.sub_packed_f32x2", cute="4.3.5")
    assert found.help.startswith("require CuTe DSL 4.5.0 or newer")
    assert found.fix is None


def test_an_assumed_release_softens_only_what_another_release_has(check):
    found = check("cute.make_fragment(1)\ncute.make_fragmnt(1)", cute=None)
    assert [d.severity for d in found] == ["warning", "error"]
    assert "--target cute==VERSION" in found[0].notes[-1]


def test_nothing_is_claimed_of_an_unlisted_release(check):
    code = "cute.nothing\ncute.make_layout(1, strides=1)\ncute.compile(f, options='--x')\nT.nothing"
    assert [d.line for d in check(code, cute=Target("cute", ("4.9.0",), unlisted=True))] == [5]


@pytest.mark.parametrize("statement", ["from common import cute", "from common import *"])
def test_follows_the_projects_re_exports(check, statement):
    files = {"common.py": "import cutlass.cute as cute"}
    assert len(check(f"{statement}\ncute.nothing", files=files, header="")) == 1


def test_follows_a_name_through_a_module_of_the_project(check):
    files = {"common.py": '"""\ndef arch(): pass\n"""\nfrom cutlass.cute import arch'}
    assert len(check("import common\ncommon.arch.nothing", files=files, header="")) == 1


def test_an_optional_import_keeps_its_meaning(check):
    code = "try:\n  import cutlass.cute as cute\nexcept ImportError:\n  cute = None\ncute.nothing"
    assert len(check(code, header="")) == 1


def test_the_older_cutlass_package_is_not_the_dsl(check):
    code = "import cutlass  # not the cute dsl\ncutlass.op.Gemm(execute=True)"
    assert check(code, header="") == []
    assert len(check(f"{code}\ncutlass.Boolean", header="")) == 1


def test_a_projects_own_copy_of_the_dsl_is_not_judged(check):
    files = {"pyproject.toml": "", "tilelang/language/__init__.py": ""}
    assert [d.line for d in check("T.nothing\ncute.nothing", files=files)] == [3]
