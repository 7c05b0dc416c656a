"""What depends on more than one kernel: the release, the file's place, and other modules."""

from textwrap import dedent

import pytest

import kcheck
from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.releases import Target
from kcheck.source.files import Sources

HEAD = "import triton\nimport triton.language as tl\n"
FAULTY = """
@triton.jit
def kernel(x):
    tl.store(x, tl.sum(tl.arange(0, 48)))
    tl.vendor_barrier()
"""


@pytest.fixture
def found(tmp_path):
    """The errors and warnings of one file, which is written beside the others."""

    def run(code, *releases, name="a.py", others=(), capabilities=()):
        for path, text in {name: code, **dict(others)}.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(HEAD + dedent(text))
        targets = (Target("triton", releases or ("3.9.0",)),)
        options = Options(targets, capabilities=capabilities)
        outcome = Analyzer(Sources()).analyse(str(tmp_path / name), options)
        assert not outcome.incomplete
        return sorted(f"{d.severity} {d.rule}" for d in outcome.diagnostics if d.severity != "note")

    return run


def test_a_fault_of_some_releases(found):
    code = """
    @triton.jit
    def kernel(x, n):
        tl.store(x, 1, mask=0 < tl.program_id(0) < n)
    """
    assert found(code, "3.8.0") == ["error unsupported-construct"]
    assert found(code, "3.8.0", "3.9.0") != []
    assert found(code, "3.9.0") == []


@pytest.mark.parametrize("name", ["pkg/_ascend/ops.py", "pkg/ops_npu.py"])
def test_a_vendors_file_is_left_alone(found, name):
    package = {"pkg/__init__.py": ""}
    assert found(FAULTY, name="pkg/ops.py", others=package) != []
    assert found(FAULTY, name=name, others=package) == []


def test_a_folder_above_the_package_decides_nothing(found):
    assert found(FAULTY, name="ascend/pkg/ops.py", others={"ascend/pkg/__init__.py": ""}) != []


def test_a_file_that_imports_a_fork_is_left_alone(found):
    assert found("import triton.language.extra.mlu\n" + FAULTY) == []


def test_gluon_is_left_alone(found):
    code = """
    from triton.experimental import gluon
    from triton.experimental.gluon import language as gl

    @gluon.jit
    def kernel(x):
        gl.store(x, gl.anything(gl.arange(0, 48)))
    """
    assert found(code) == []


def test_a_helper_is_traced_from_another_module(found):
    helper = """
    @triton.jit
    def lanes(BLOCK: tl.constexpr):
        return tl.arange(0, BLOCK)
    """
    code = """
    from helpers import lanes

    @triton.jit
    def kernel(x):
        tl.store(x + lanes({}), 0)
    """
    assert found(code.format(64), others={"helpers.py": helper}) == []
    assert found(code.format(48), others={"helpers.py": helper}) == ["error invalid-block-size"]


def test_a_capability_of_no_release(found):
    code = "N = 2\n@triton.jit\ndef k(x):\n    tl.store(x, N)\n"
    assert len(found(code)) == 1
    assert found(code, capabilities=(("plain-globals", True),)) == []


TWO_AXES = """
@triton.jit
def kernel(x, gate, out, n):
    row, column = tl.arange(0, 64), tl.arange(0, 64)
    tile = tl.load(x + row[:, None] * 64 + column[None, :], mask=row[:, None] < n, other=0.0)
    tl.store(out, tl.sum(tile * tl.load(gate + {})[None, :]))

def run(x, gate, out, n: int):
    kernel[(1,)](x, gate, out, n)
"""
PITCHED = """
@triton.jit
def kernel(x, sums, out, n, pitch):
    offs = tl.arange(0, 128)
    a = tl.load(x + offs, mask=offs < n, other=0.0)
    tl.store(out, tl.sum(a + tl.load(sums + tl.program_id(0) * pitch + offs)))

def run(x, sums, out, n: int):
    kernel[(4,)](x, sums, out, n, {})
"""


@pytest.mark.parametrize(
    ("code", "is_reported"),
    [
        (TWO_AXES.format("row"), True),
        (TWO_AXES.format("column"), False),
        (PITCHED.format("sums.stride(0)"), True),
        (PITCHED.format("(n + 127) // 128 * 128"), False),
        (PITCHED.format("sums.shape[1]"), False),
    ],
)
def test_a_mask_is_due_only_on_the_same_axis_of_memory_that_is_not_padded(found, code, is_reported):
    assert ("missing-mask" in str(found(code))) == is_reported


def test_a_heuristic_that_tests_a_type_may_tell_that_of_other_arguments(found):
    code = """
    import torch
    from triton.tools.tensor_descriptor import TensorDescriptor

    @triton.jit
    def by_descriptor(out):
        out.store([0, 0], tl.zeros([4, 4], tl.float32))

    @triton.heuristics({"USE": lambda args: TEST})
    @triton.jit
    def kernel(x, out, USE: tl.constexpr):
        if USE:
            by_descriptor(out)

    def run(x):
        kernel[(1,)](x, torch.empty(16, dtype=torch.float32))
    """
    assert found(code.replace("TEST", "True"))
    assert not found(code.replace("TEST", "isinstance(args['x'], TensorDescriptor)"))


@pytest.mark.parametrize(
    ("first", "is_reported"), [("parts = [0, 0]", True), ("parts: 'MANY'", False)]
)
def test_a_kernel_that_only_declares_what_it_subscripts_is_a_template(found, first, is_reported):
    code = f"""
    @triton.jit
    def kernel(x):
        {first}
        for i in tl.static_range(2):
            parts[i] = tl.load(x + i)
        tl.store(x, tl.sum(tl.arange(0, 48)))
    """
    assert bool(found(code)) == is_reported


@pytest.mark.parametrize(
    ("body", "is_reported"),
    [
        ("tl.store(y + i, tl.load(x + i, mask=i < n))", True),
        ("tl.store(y + i, tl.load(x + i, mask=i < 48))", False),
        ("tl.store(y + i, tl.load(x + i, mask=48 > i))", False),
        ("tl.store(y + i, tl.load(x + i, mask=i < PART))", False),
        ("part: tl.constexpr = 48; tl.store(y + i, tl.load(x + i, mask=i < part))", False),
        ("tl.store(y + i, tl.load(x + i, mask=i < B - 16))", True),
        ("v = tl.load(x + i, mask=i < n); tl.store(y + i, v); tl.store(y + B + i, v)", False),
    ],
)
def test_a_mask_is_not_due_for_a_fixed_part_or_a_row_as_long_as_the_block(found, body, is_reported):
    code = f"""
    PART = tl.constexpr(3 * 16)

    @triton.jit
    def kernel(x, y, n, B: tl.constexpr):
        i = tl.arange(0, B)
        {body}

    def run(x, y, n: int):
        kernel[(1,)](x, y, n, 64)
    """
    assert found(code) == ["warning missing-mask"] * is_reported


@pytest.mark.parametrize(
    ("body", "is_reported"),
    [
        ("tl.store(y + i.to(tl.int64), 0)", True),
        ("tl.store(y, tl.sum(tl.load(x + i) + tl.load(y + i.to(tl.int64))))", False),
        ("tl.store(y + (tl.program_id(0) * 64 + tl.arange(0, 64)), i.to(tl.int64))", False),
    ],
)
def test_a_late_cast_counts_only_if_it_is_meant_to_give_range(found, body, is_reported):
    code = f"""
    @triton.jit
    def kernel(x, y):
        i = tl.program_id(0) * 64 + tl.arange(0, 64)
        {body}

    def run(x: torch.Tensor, y: torch.Tensor):
        kernel[(x.numel(),)](x, y)
    """
    assert found(f"    import torch{code}") == ["warning late-widening"] * is_reported


@pytest.mark.parametrize(
    ("module", "is_reported"), [("special", True), ("_inductor.runtime.triton_helpers", False)]
)
def test_torch_has_jit_functions_in_private_modules_only(found, module, is_reported):
    code = f"""
    import torch.{module} as helpers
    @triton.jit
    def kernel(x):
        tl.store(x, helpers.erf(tl.load(x)))
    """
    assert found(code) == ["error missing-jit"] * is_reported


def test_one_finding_for_a_builtin_in_many_annotations(found):
    code = "@triton.jit\ndef kernel(x: object, y: object):\n    tl.store(x, y)"
    assert found(code) == ["error unsupported-construct"]


@pytest.mark.parametrize("is_allowed", [False, True])
def test_an_option_of_amd_shows_whom_the_code_is_for(tmp_path, is_allowed):
    code = "@triton.jit\ndef kernel(x): pass\ndef run(x): kernel[(1,)](x, waves_per_eu=2)"
    (path := tmp_path / "a.py").write_text(HEAD + code)
    options = Options(capabilities=(("amd-options", is_allowed),))
    found = Analyzer(Sources()).analyse(str(path), options).diagnostics
    assert [(d.severity, d.rule) for d in found] == [("note", "call-mismatch")] * (not is_allowed)


@pytest.mark.parametrize(("least", "is_reported"), [(2, False), (3, True)])
def test_a_value_below_every_step_of_a_ladder(found, least, is_reported):
    steps = "".join(f"    if W >= {n}:\n        w{n} = tl.load(x + {n})\n" for n in (2, 3, 4))
    code = f"@triton.jit\ndef kernel(x, W: tl.constexpr):\n{steps}    tl.store(x, w{least})"
    assert found(code) == ["warning unbound-name"] * is_reported


def test_a_loop_whose_bound_differs_between_specialisations_is_traced_once(found):
    code = """
    @triton.jit
    def kernel(x, n, COUNTED: tl.constexpr):
        if COUNTED:
            n = tl.load(x).to(tl.int32)
        for i in tl.range(0, n):
            step: tl.constexpr = 2
            inner = i * step
        {}
    """
    assert found(code.format("pass")) == []
    assert found(code.format("tl.store(x, inner)")) == ["error region-local-name"]


@pytest.mark.parametrize(("second", "is_reported"), [(3, False), (4, True)])
def test_a_member_of_an_integer_enum_is_its_number_too(found, second, is_reported):
    code = f"""
    import enum
    class Mode(enum.IntEnum):
        PLAIN = 0
        INT8 = 2
        FP8 = {second}

    @triton.jit
    def kernel(x, scale, MODE: tl.constexpr):
        if MODE >= 2 and MODE <= 3:
            tl.store(x, tl.load(x) * scale)

    def run(x, mode: Mode):
        kernel[(1,)](x, 2.0 if mode in (Mode.INT8, Mode.FP8) else None, mode)
    """
    assert bool(found(code)) == is_reported


@pytest.mark.parametrize(("setter", "is_reported"), [("self.table = table", False), ("pass", True)])
def test_a_part_of_an_object_may_be_filled_in_later(found, setter, is_reported):
    code = f"""
    class State:
        def __init__(self):
            self.table = None
        def fill(self, table):
            {setter}

    @triton.jit
    def kernel(table):
        tl.store(table + 1, 0)

    class Layer:
        def __init__(self):
            self.state = State()
        def run(self):
            kernel[(1,)](self.state.table)
    """
    assert bool(found(code)) == is_reported


@pytest.mark.parametrize(("size", "expected"), [(64, []), (48, ["error invalid-block-size"])])
@pytest.mark.parametrize("wrapper", ["triton.jit", "for_device"])
def test_a_function_that_a_call_makes_a_kernel(found, wrapper, size, expected):
    code = f"""
    from triton import jit as for_device

    @triton.jit
    def double(x):
        return x * 2

    def kernel(x):
        tl.store(x, tl.sum(double(tl.arange(0, {size}))))

    kernel = {wrapper}(kernel)
    """
    assert found(code) == expected


@pytest.mark.parametrize(
    ("before", "is_reached"),
    [
        ("pass", True),
        ("rows = weight.shape[0]", False),
        ("rows = weight.stride(0)", False),
        ("kind = weight.dtype", False),
        ("kind = getattr(weight, 'dtype', None)", True),
        ("rows = weight.shape[0] if wide else 1", True),
    ],
)
def test_an_argument_that_the_host_has_used_is_not_none(tmp_path, before, is_reached):
    code = f"""
    @triton.jit
    def kernel(out, W: tl.constexpr):
        tl.store(out, tl.sum(tl.arange(0, 4) + W))

    def launch(out, wide, weight=None):
        {before}
        kernel[(1,)](out, weight.shape[1] if weight is not None else None)
    """
    (tmp_path / "a.py").write_text(HEAD + dedent(code))
    assert [one.rule for one in kcheck.check([tmp_path])] == ["none-value-used"] * is_reached
