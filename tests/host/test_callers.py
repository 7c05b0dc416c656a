"""The severity of a conditional fault, given its callers."""

from textwrap import dedent

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.runner.run import Request, run

KERNEL = """\
import cutlass.cute as cute
from cutlass import const_expr

class Op:
    def __init__(self, staged: bool = True, relu: bool = False):
        self.staged = staged
        self.relu = relu

    @cute.jit
    def __call__(self, x: cute.Tensor):
        self.kernel(x).launch(grid=(1, 1, 1), block=(32, 1, 1))

    @cute.kernel
    def kernel(self, x: cute.Tensor):
        if const_expr(self.staged):
            floor = x[1]
        if const_expr(self.relu):
            x[0] = floor
"""
HEADER = """\
import dataclasses
import functools
import json
import cutlass.cute as cute
from pkg.ops.kernel import Op
"""


@pytest.fixture
def check(tmp_path):
    def check(host="", kernel=KERNEL, files=None, cache=False, paths=()):
        texts = {
            "pkg/__init__.py": "",
            "pkg/ops/__init__.py": "",
            "pkg/ops/kernel.py": dedent(kernel),
            "pkg/host.py": host and HEADER + dedent(host),
            **(files or {}),
        }
        for name, text in texts.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if text is not None:
                path.write_text(dedent(text))
        folder = str(tmp_path / ".kcheck_cache") if cache else None
        checked = tuple(str(tmp_path / name) for name in ("pkg/ops/kernel.py", *paths))
        report = run(Request(checked, cache_folder=folder))
        return [found for found in report.coverage.found if found.rule != "analysis-limit"]

    return check


def gravest(found):
    return min((one.severity for one in found), key=["error", "warning", "note"].index)


# Each has a `{}` for `staged`: the fault needs it to be false, with `relu` true.
CALLERS = {
    "keywords": "def _go(x): cute.compile(Op(staged={}, relu=True), x)",
    "called directly": "def _go(x): Op({}, True)(x)",
    "subscripted compile": "def _go(x): cute.compile[cute.OptLevel(2)](Op({}, True), x)",
    "factory": """
        def _make(staged): return Op(staged, True)
        def _go(x): cute.compile(_make({}), x)
    """,
    "class from a function": """
        def _choose(): return Op
        def _go(x): cute.compile(_choose()({}, True), x)
    """,
    "derived flag": """
        def _build(x, relu, force):
            cute.compile(Op(relu and force, relu), x)
        def go(x, relu): _build(x, relu, {})
    """,
    "dataclass": """
        @dataclasses.dataclass(frozen=True)
        class _Policy:
            staged: bool
            relu: bool = True
        def _build(x, policy): cute.compile(Op(policy.staged, policy.relu), x)
        def _go(x): _build(x, _Policy({}))
    """,
    "dataclass through unseen code": """
        @dataclasses.dataclass(frozen=True)
        class _Policy:
            staged: bool
            relu: bool = True
        def _build(x, policy: _Policy): cute.compile(Op(policy.staged, policy.relu), x)
        def _go(x, queue): queue.submit(_build, x, _Policy({}))
    """,
    "field set later": """
        def _go(x):
            op = Op(True, True)
            op.staged = {}
            cute.compile(op, x)
    """,
    "wrapper's check": """
        def _validate(staged, relu):
            if relu and not staged and {}:
                raise ValueError
        def go(x, staged: bool, relu: bool):
            _validate(staged, relu)
            cute.compile(Op(staged, relu), x)
    """,
    "keywords gathered on some paths": """
        def go(x, relu: bool, wide: bool):
            options = dict()
            if relu:
                options["relu"] = True
            if wide:
                options.update(staged={})
            cute.compile(Op(**options), x)
    """,
    "forwarded keywords": """
        def _make(**options): return Op(**options)
        def _go(x): cute.compile(_make(staged={}, relu=True), x)
    """,
    "subclass": """
        class _Relu(Op):
            def __init__(self): super().__init__({}, relu=True)
        def _go(x): cute.compile(_Relu(), x)
    """,
    "subclass left to the users": """
        class Relu(Op):
            def __init__(self): super().__init__({}, relu=True)
        def _go(x): cute.compile(Op(), x)
    """,
    "kept in a field": """
        class _Layer:
            def __init__(self): self.op = Op({}, True)
            def go(self, x): self.op(x)
    """,
    "global": """
        _OP = Op({}, True)
        def _go(x): cute.compile(_OP, x)
    """,
    "alias": """
        _Alias = Op
        def _go(x): cute.compile(_Alias({}, True), x)
    """,
    "table of settings": """
        _SETTINGS = dict(plain=dict(staged=False), fused=dict(staged={}, relu=True))
        def go(x, name): cute.compile(Op(**_SETTINGS[name]), x)
    """,
    "table of classes": """
        _KERNELS = [Op, json.JSONEncoder]
        def go(x, index): cute.compile(_KERNELS[index]({}, True), x)
    """,
    "loop over pairs": """
        _PAIRS = [(False, False), ({}, True)]
        def go(x): return [cute.compile(Op(*pair), x) for pair in _PAIRS]
    """,
    "cached factory": """
        @functools.cache
        def _compiled(staged, relu): return cute.compile(Op(staged, relu), json.x)
        def go(x, wide): _compiled(False, False)(x); _compiled({} or wide, True)(x)
    """,
    "class method": """
        class _Fused(Op):
            @classmethod
            def make(cls, staged): return cls(staged, True)
        def _go(x): cute.compile(_Fused.make({}), x)
    """,
    "derived after construction": """
        @dataclasses.dataclass
        class _Policy:
            relu: bool
            staged: bool = False
            def __post_init__(self): self.staged = self.relu and {}
        def _build(x, policy): cute.compile(Op(policy.staged, policy.relu), x)
        def go(x, relu): _build(x, _Policy(relu))
    """,
    "copy": """
        @dataclasses.dataclass(frozen=True)
        class _Policy:
            staged: bool = False
            relu: bool = False
        def _build(x, policy: _Policy): cute.compile(Op(policy.staged, policy.relu), x)
        def _go(x): _build(x, dataclasses.replace(_Policy(), relu=True, staged={}))
    """,
    "enum and property": """
        import enum
        class _Mode(enum.Enum):
            PLAIN = 0
            FUSED = 1
        class _Layer:
            def __init__(self, mode): self.mode = mode
            @property
            def relu(self): return self.mode is _Mode.FUSED
            def _go(self, x): cute.compile(Op(self.mode == _Mode.FUSED and {}, self.relu), x)
        def go(x): _Layer(_Mode.PLAIN)._go(x); _Layer(_Mode.FUSED)._go(x)
    """,
    "threshold": """
        def _build(x, size): cute.compile(Op(size > 64, size >= 128 or not {}), x)
        def go(x, size: int): _build(x, size)
    """,
    "early return": """
        def go(x, staged: bool, relu: bool):
            if relu and not staged and {}:
                return x
            cute.compile(Op(staged, relu), x)
    """,
    "lambda": "def _go(x, bench): bench(lambda: cute.compile(Op({}, True), x))",
    "partial": "def _go(x): cute.compile(functools.partial(Op, relu=True)({}), x)",
    "attribute that nothing sets": """
        class _Layer:
            def _go(self, x): cute.compile(Op(getattr(self, "staged", {}), True), x)
    """,
    "imported in a function": """
        def _go(x):
            from .ops.kernel import Op as Kernel
            cute.compile(Kernel({}, True), x)
    """,
    "one of two calls": """
        def _first(x): cute.compile(Op(False, False), x)
        def _second(x): cute.compile(Op({}, True), x)
    """,
    "main": "if __name__ == '__main__': cute.compile(Op({}, True), json.x)",
}


@pytest.mark.parametrize("name", CALLERS)
def test_callers_decide(check, name):
    assert gravest(check(CALLERS[name].format(True))) == "note"
    assert gravest(check(CALLERS[name].format(False))) != "note"


UNDECIDED = {
    "no caller": "",
    "unknown keywords": "def _go(x, text): cute.compile(Op(**json.loads(text)), x)",
    "private and uncalled": "def _go(x, a, b): cute.compile(Op(a, b), x)",
    "class handed to unseen code": """
        def _go(x, registry):
            cute.compile(Op(), x)
            registry.add(Op, dict(staged=False, relu=True))
    """,
    "table that others fill": """
        _SETTINGS = dict(plain=dict())
        def register(name, settings): _SETTINGS[name] = settings
        def _go(x, name): cute.compile(Op(**_SETTINGS[name]), x)
    """,
    "settings that users may make": """
        @dataclasses.dataclass(frozen=True)
        class Policy:
            staged: bool = True
            relu: bool = False
        def _go(x, policy: Policy): cute.compile(Op(policy.staged, policy.relu), x)
        def _default(): return Policy()
    """,
    "looked up by name": """
        from pkg.ops import kernel
        def _go(x): cute.compile(Op(), x)
        def _other(a, b): return getattr(kernel, "Op")(a, b)
    """,
    "field changed elsewhere": """
        class _Layer:
            def __init__(self): self.op = Op(True, True)
            def tune(self, staged): self.op.staged = staged
    """,
    "method of an object that is given out": """
        class _Plan:
            def go(self, x, staged): cute.compile(Op(staged, True), x)
            def _warm(self, x): self.go(x, True)
        def plan(): return _Plan()
    """,
}


@pytest.mark.parametrize("name", UNDECIDED)
def test_what_is_not_ruled_out_stays(check, name):
    assert gravest(check(UNDECIDED[name])) == "warning"


@pytest.mark.parametrize(
    ("arguments", "severity"),
    [
        ("relu=True", "note"),
        ("staged=a, relu=True", "warning"),
        ("a, a", "warning"),
        ("**a", "warning"),
    ],
)
def test_an_option_that_nobody_passes_has_its_default(check, arguments, severity):
    host = f"json.register(Op)\ndef _go(x, name, a): json.kernels[name]({arguments})(x)"
    assert gravest(check(host)) == severity


def test_the_call_that_produces_it_is_shown(check):
    host = "def _build(x, a): cute.compile(Op(a, True), x)\ndef _go(x): _build(x, False)"
    (found,) = check(host)
    shown = [(span.path[-7:], span.line) for span, text in found.labels if "produces" in text]
    assert shown == [("host.py", HEADER.count("\n") + 2)]


WRAPPER = """
    def {0}(x, staged: bool, relu: bool = False): cute.compile(Op(staged, relu), x)
    def _go(x): {0}(x, False)
"""


def test_public_parameters_are_free_whoever_else_calls(check):
    (found,) = check(WRAPPER.format("layer"))
    assert found.severity == "warning"
    assert "the public `layer`" in found.notes[-1]
    assert gravest(check(WRAPPER.format("_layer"))) == "note"


def test_a_function_deep_in_a_package_is_public_if_exported(check):
    files = {"pkg/ops/host.py": HEADER + dedent(WRAPPER.format("layer"))}
    assert gravest(check(files=files)) == "note"
    files["pkg/__init__.py"] = "from .ops.host import layer"
    assert gravest(check(files=files)) == "warning"


def test_each_option_of_an_exported_class_should_work(check):
    host, listed = "def _go(x): Op()(x)", "__all__ = ['Op']\n"
    one_option = KERNEL.replace("const_expr(self.relu)", "const_expr(True)")
    assert gravest(check(host, one_option)) == "note"
    assert gravest(check(host, one_option + listed)) == "warning"
    assert gravest(check(host, KERNEL + listed)) == "note"


def test_callers_are_found_through_re_exports(check):
    files = {
        "pkg/ops/__init__.py": "from .kernel import Op as Epilogue",
        "main.py": "import pkg.ops\ndef _go(x): pkg.ops.Epilogue(relu=True)(x)",
    }
    assert gravest(check(files=files)) == "note"


def test_a_namesake_is_no_caller(check):
    files = {"pkg/other.py": "from .ops import kernel\nclass Op: ...\nOp()(1)  # kernel.Op()"}
    assert gravest(check(files=files)) == "warning"


THREE_FLAGS = """
    import cutlass.cute as cute
    from cutlass import Constexpr, const_expr

    @cute.jit
    def Op(x: cute.Tensor, a: Constexpr[bool], b: Constexpr[bool], c: Constexpr[bool]):
        kernel(x, a, b, c).launch(grid=(1, 1, 1), block=(32, 1, 1))

    @cute.kernel
    def kernel(x: cute.Tensor, a: Constexpr[bool], b: Constexpr[bool], c: Constexpr[bool]):
        if const_expr(a):
            floor = x[1]
        if const_expr(b and c):
            x[0] = floor
"""


@pytest.mark.parametrize(
    ("host", "severity"),
    [
        ("", "note"),
        ("def _go(x, y): cute.compile(Op, x, y.a(), y.b(), y.c())", "note"),
        ("def _go(x, y): cute.compile(Op, x, y.a(), True, True)", "warning"),
        ("def _go(x, y): cute.compile(Op, *x, False, True, True)", "warning"),
        ("def go(x, a, b, c): cute.compile(Op, x, a, b, c)", "warning"),
    ],
)
def test_three_flags_need_a_caller(check, host, severity):
    assert gravest(check(host, THREE_FLAGS)) == severity


CERTAIN = (
    KERNEL.replace("x[0] = floor", "{}")
    + """
@cute.jit
def helper(x):
    if cute.arch.thread_idx()[0] > 2:
        return
"""
)


def test_an_error_under_an_option_that_nobody_passes(check):
    kernel = KERNEL.replace("x[0] = floor", "x[0] = None + 1")
    assert gravest(check("def _go(x): Op()(x)", kernel)) == "note"
    assert gravest(check("def _go(x): Op(relu=True)(x)", kernel)) == "error"


@pytest.mark.parametrize(("statement", "severity"), [("pass", "error"), ("helper(x)", "warning")])
def test_a_function_that_cannot_compile_is_reported_uncalled(check, statement, severity):
    (found,) = check("def _go(x): Op()(x)", CERTAIN.format(statement))
    assert (found.rule, found.severity) == ("early-exit", severity)
    assert "cannot compile" in found.notes[-1]


def test_cached_run_equals_cold_one_as_callers_change(check):
    sound, faulty = (
        HEADER + CALLERS["factory"].format(s).replace("\n        ", "\n") for s in (1, 0)
    )
    steps = [
        ({}, "warning"),
        ({"pkg/first.py": sound}, "note"),
        ({"pkg/second.py": faulty}, "warning"),
        ({"pkg/second.py": sound}, "note"),
        ({"pkg/third.py": "print(1)"}, "note"),
        ({"pkg/third.py": faulty}, "warning"),
        ({"pkg/third.py": None}, "note"),
        ({"pkg/first.py": None, "pkg/second.py": None}, "warning"),
    ]
    for files, severity in steps:
        cached = check(files=files, cache=True)
        assert cached == check() == check(cache=True)
        assert gravest(cached) == severity


def test_an_edit_to_a_caller_does_not_trace_the_kernel_again(check, monkeypatch):
    check(CALLERS["keywords"].format(True), cache=True)
    analysed, analyse = [], Analyzer.analyse
    monkeypatch.setattr(
        Analyzer,
        "analyse",
        lambda self, path, *rest: analysed.append(path) or analyse(self, path, *rest),
    )
    assert gravest(check(CALLERS["keywords"].format(False), cache=True)) == "warning"
    assert not any(path.endswith("kernel.py") for path in analysed)


TILES = """
    import tilelang
    import tilelang.language as T

    @tilelang.jit
    def Op(staged: bool = True, relu: bool = False):
        @T.prim_func
        def main(x: T.Tensor((32,), "float32")):
            with T.Kernel(1, threads=32):
                if staged:
                    floor = T.alloc_var("float32", init=0)
                if relu:
                    x[0] = floor
        return main
"""


def test_another_dialect(check):
    assert gravest(check("def _go(): Op(relu=True)", TILES)) == "note"
    assert gravest(check("def _go(): Op(False, True)", TILES)) != "note"
    tuned = TILES.replace("@tilelang.jit", "@tilelang.autotune(configs=[])\n    @tilelang.jit")
    assert gravest(check("def _go(): Op(relu=True)", tuned)) == "warning"


LAUNCHED = """
    import triton
    import triton.language as tl

    @triton.jit
    def Op(x, STAGED: tl.constexpr, RELU: tl.constexpr):
        if STAGED:
            floor = tl.load(x + 1)
        if RELU:
            tl.store(x, floor)
"""


def test_a_launch_with_a_grid_and_options(check):
    host = "def _go(x): Op[(1,)](x, {}, RELU=True, num_warps=4)"
    assert gravest(check(host.format(True), LAUNCHED)) == "note"
    assert gravest(check(host.format(False), LAUNCHED)) != "note"


OPTIONAL = """
    import cutlass.cute as cute
    from cutlass import const_expr

    @cute.jit
    def Op(x: cute.Tensor, {}):
        {}
"""


def test_none_has_to_be_passed(check):
    body = "if const_expr(bias is not None): floor = bias[0]\n        x[0] = floor"
    kernel = OPTIONAL.format("bias", body)
    assert gravest(check("def _go(x): Op(x, x.make_bias())", kernel)) == "note"
    assert gravest(check("def _go(x, bias=None): Op(x, bias)", kernel)) == "warning"


def test_callers_do_not_clear_what_other_specialisations_may_have_too(check):
    body = "if const_expr(lane is None): lane = cute.arch.lane_idx()\n        const_expr(lane > 1)"
    assert gravest(check("def _go(x): Op(x, x.lane)", OPTIONAL.format("lane=None", body))) != "note"


def test_an_entry_of_a_long_table_is_not_none(check):
    body = "if const_expr(bias is not None): floor = bias[0]\n        x[0] = floor"
    host = f"""
        _BIASES = {dict(enumerate("abcdefghij"))}
        def go(x, name): Op(x, _BIASES[name])
    """
    found = check(host, OPTIONAL.format("bias", body))
    assert found and not any("public" in note for one in found for note in one.notes)


def test_a_fault_on_the_device_under_an_option_that_nobody_passes(check):
    kernel = KERNEL.replace("x[0] = floor", "x[0] = first(cute.make_rmem_tensor(4, cute.Float32))")
    kernel += "\n@cute.jit\ndef first(values):\n    return values[0]\n"
    (unreached,), (reached,) = (
        check(f"def _go(x): Op({option})(x)", kernel) for option in ("", "relu=True")
    )
    assert (unreached.rule, unreached.severity) == ("uninitialized-read", "note")
    assert reached.severity == "error"


CONFIGURED = """\
import cutlass.cute as cute
from cutlass import Constexpr, const_expr

@cute.jit
def add(x, bias, config):
    {}

@cute.jit
def launch(x: cute.Tensor, bias: cute.Tensor | None, config: Constexpr):
    if const_expr(bias is not None):
        bias = cute.make_tensor(bias.iterator, bias.layout)
    add(x, bias, config)
"""


@pytest.mark.parametrize(
    ("use", "is_reported"),
    [("x[0] = bias[0]", True), ("if const_expr(config.has_bias): x[0] = bias[0]", False)],
)
def test_none_is_passed_with_a_configuration_that_is_not_known(check, use, is_reported):
    host = "from pkg.ops.kernel import launch\ndef go(x, config): launch(x, None, config)"
    found = check(kernel=CONFIGURED.format(use), files={"pkg/user.py": host})
    assert any(one.severity != "note" for one in found) == is_reported


SHARED = """
    import cutlass.cute as cute
    from cutlass import const_expr

    @cute.jit
    def Op(x, scales):
        if const_expr(scales is not None):
            base = scales[0]
        x[0] = base
"""


@pytest.mark.parametrize(("declared", "severity"), [("", "note"), (" | None", "warning")])
def test_a_shared_helper_allows_for_a_none_that_its_caller_does_not(check, declared, severity):
    entry = f"""
        import cutlass.cute as cute
        from pkg.ops.helper import Op

        @cute.kernel
        def kernel(x: cute.Tensor, scales: cute.Tensor{declared}):
            Op(x, scales)
    """
    path = "pkg/ops/helper.py"
    assert gravest(check(kernel=entry, files={path: SHARED}, paths=[path])) == severity


@pytest.mark.parametrize(("staged", "severity"), [(True, "note"), (False, "warning")])
def test_keywords_that_a_method_hands_to_the_constructor(check, staged, severity):
    host = f"""
        class _Kernel:
            def _make(self, common): return Op(**common)
            def _prepare(self, x): cute.compile(self._make(dict(staged={staged}, relu=True)), x)
    """
    assert gravest(check(host)) == severity


@pytest.mark.parametrize(("depth", "severity"), [(2, "warning"), (150, "note")])
def test_a_field_that_may_be_none_beyond_where_callers_are_followed(check, depth, severity):
    kernel = """
        import cutlass.cute as cute

        class Op:
            def __init__(self, starts=None):
                self.starts = starts

            @cute.jit
            def first(self, x: cute.Tensor):
                x[0] = self.starts[0]
    """
    chain = [f"def _f{n + 1}(starts): _f{n}(starts)" for n in range(depth)]
    host = ["def _f0(starts): Op(starts)", *chain, f"def _go(): _f{depth}(None)"]
    assert gravest(check("\n".join(host), kernel)) == severity


@pytest.mark.parametrize(
    ("decorator", "severity"),
    [
        ("elsewhere.sweep([{'staged': False}])", "warning"),
        ("elsewhere.sweep(configs=CONFIGS)", "warning"),
        ("elsewhere.autotune(key=['staged'])", "note"),
    ],
)
def test_a_decorator_supplies_what_it_is_told_of(check, decorator, severity):
    head = "import elsewhere\n    CONFIGS = [dict(staged=False)]\n"
    kernel = TILES.replace("@tilelang.jit", f"{head}    @{decorator}\n    @tilelang.jit")
    assert gravest(check("def _go(): Op(relu=True)", kernel)) == severity


@pytest.mark.parametrize(("mode", "severity"), [("mode", "note"), ("2", "note"), ("3", "warning")])
def test_a_value_that_the_code_never_names_has_to_be_passed(check, mode, severity):
    kernel = KERNEL.replace("(self.staged)", "(self.staged == 1)")
    kernel = kernel.replace("(self.relu)", "(self.staged != 2)")
    assert gravest(check(f"def go(mode): Op({mode})", kernel)) == severity


@pytest.mark.parametrize("afterwards", ["pass", "settings.second = False"])
def test_a_long_caller_answers_for_each_fault_as_things_stood_at_the_call(tmp_path, afterwards):
    padding = "".join(f"    value{n} = {n}\n" for n in range(60))
    flags = ("first", "second", "third")
    faults = "".join(
        f"    if const_expr(not settings.{flag}):\n        {flag} = 1.0\n    x[0] = {flag}\n"
        for flag in flags
    )
    (tmp_path / "kernel.py").write_text(
        "import cutlass.cute as cute\nfrom cutlass import Constexpr, const_expr\n"
        f"@cute.jit\ndef _entry(x: cute.Tensor, settings: Constexpr):\n{faults}"
    )
    (tmp_path / "host.py").write_text(
        "import cutlass.cute as cute\nfrom kernel import _entry\n"
        "class _Settings:\n    def __init__(self):\n"
        "        self.first, self.second, self.third = False, True, False\n"
        f"def _go(x):\n{padding}    settings = _Settings()\n"
        f"    cute.compile(_entry, x, settings)\n    {afterwards}\n"
    )
    found = run(Request((str(tmp_path / "kernel.py"),))).diagnostics
    assert {d.message.split("`")[1] for d in found if d.severity != "note"} == {"second"}


@pytest.mark.parametrize(("body", "is_asked"), [("x[1] = 2.0", False), ("self(x)", True)])
def test_an_edit_to_another_method_reaches_the_callers_only_if_it_may_call(
    check, monkeypatch, body, is_asked
):
    host = "def _go(x): cute.compile(Op(False, True), x)"
    kernel = KERNEL + "\n    @cute.jit\n    def fill(self, x):\n        x[0] = 1.0\n"
    assert gravest(check(host, kernel, cache=True)) == "warning"
    asked, judge = [], Analyzer.judge
    monkeypatch.setattr(Analyzer, "judge", lambda *given: asked.append(1) or judge(*given))
    assert gravest(check(host, f"{kernel}        {body}\n", cache=True)) == "warning"
    assert bool(asked) == is_asked
