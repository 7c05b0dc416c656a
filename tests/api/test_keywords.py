import pytest

KERNEL = "@cute.kernel\ndef k(): pass\n"


@pytest.mark.parametrize(
    ("code", "meant"),
    [
        ("cute.make_layout(1, strides=1)", "stride"),
        ("cute.make_layout(\n  f(a=1),  # (\n  ')',\n  strides = 1)", "stride"),
        ("cute.make_layout(f(g(h(i(j(k(1)))))), strides=1)", "stride"),
        ("cute.size(x, modes=[0])", "mode"),
        ("cutlass.pipeline.NamedBarrier(barrier_id=1, num_thread=32)", "num_threads"),
        ("s = cutlass.utils.SmemAllocator()\ns.allocate_tensor(a, b, swizle=1)", "swizzle"),
        (KERNEL + "k().launch(grid=1, blocks=1)", "block"),
        (KERNEL + "bound = k()\nbound.launch(steam=s)", "stream"),
        (
            "class A:\n @cute.jit\n def f(self): self.inherited().launch(grid=1, clusters=1)",
            "cluster",
        ),
        ("for i in cutlass.range(4, unrol=2): pass", "unroll"),
        ("@cute.jit\ndef f():\n  for i in range(4, unrol=2): pass", "unroll"),
        ("cute.arch.fence_proxy('async_shared')", "async.shared"),
        ("cute.arch.atomic_add(p, 1, sem='relaxd')", "relaxed"),
        ("cute.compile(f, options='--enable-tvm-fi')", "--enable-tvm-ffi"),
        ("cute.compile(f, options=f'--opt-level {n} --keep_ptx')", "--keep-ptx"),
        ("FLAGS = '--opt_level=2'\ncute.compile(f, options=FLAGS)", "--opt-level"),
        ("cute.compile(f, option='--keep-ptx')", "options"),
        ("T.Pipelined(4, stages=2)", "num_stages"),
        ("T.gemm(a, b, c, transpose_b=True)", "transpose_B"),
        ("T.copy(a, b, eviction_policy='evict_frist')", "evict_first"),
        ("@tilelang.jit(pass_config={})\ndef f(): pass", "pass_configs"),
        (
            "C = {'tl.enable_fastmath': 1}\ntilelang.compile(f, pass_configs=C)",
            "tl.enable_fast_math",
        ),
    ],
)
def test_rejected(check, code, meant):
    (found,) = check(code)
    assert (found.rule, found.severity) == ("unknown-keyword", "error")
    assert found.help.startswith("did you mean") and f"`{meant}`" in found.help


@pytest.mark.parametrize(
    "code",
    [
        "cute.make_layout(1, colour=1, flavour=2, strides=3)",
        KERNEL + "k().launch(grid=1, colour=1,\n flavour=2, blocks=3)",
        "cute.compile(f, options='--colour --flavour --keep_ptx')",
        "tilelang.compile(f, colour=1, pass_configs={'flavour': 1, 'tl.enable_fastmath': 1})",
    ],
)
def test_unknown_words_of_one_call_are_one_finding(check, code):
    (found,) = check(code)
    first, _, others = found.message.partition("also unknown")
    assert ("colour" in first, "flavour" in others, len(found.labels)) == (True, True, 2)
    assert "did you mean" in found.labels[1].message


def test_nested_calls_are_apart(check):
    assert len(check("cute.make_layout(cute.size(x, colour=1), colour=1)")) == 2


@pytest.mark.parametrize(
    ("code", "release"),
    [
        ("for i in cutlass.range(4, unrol=2): pass", "4.8.1"),
        ("for i in cutlass.range(4, vectorize=True): pass", "4.3.5"),
        ("cute.copy(atom, a, b, mcast_msk=m)", "4.9.0"),
        ("@cute.jit(preproces=False)\ndef f(): pass", "4.9.0"),
    ],
)
def test_dropped_in_silence(check, code, release):
    (found,) = check(code, cute=release)
    assert (found.severity, found.notes[-1]) == ("warning", "the call may drop it without an error")


@pytest.mark.parametrize(
    "code",
    [
        "cute.make_layout(f(other=1), stride=1, loc=None, **rest)",
        "cute.copy(atom, a, b, tma_bar_ptr=p, my_own_field=1)",
        "cute.compile(f, option=3, anything=1)",
        "cute.compile(f, options=\"--opt-lev 2 --ptxas-options '--warn-on-spills'\")",
        "cute.compile(f, options=f'--keep-{kind} {flag} --value')",
        "for i in cutlass.range_constexpr(4, unroll_full=True): pass",
        "for i in cutlass.range(4, vectorize=True): pass",
        "def k(): pass\nk().launch(anything=1)",
        "pool.launch(anything=1)",
        "T.exp(x, dtype='float32')",
        "other(pass_configs={'anything': 1})",
        "tilelang.compile(f, pass_configs={'tl.enable_fast_math': True, **rest})",
    ],
)
def test_silent(check, code):
    assert check(code, cute="4.3.0:4.9.0") == []


def test_each_backend_has_its_own_kernel(check):
    code = "import tilelang.cpu.language as C\nC.Kernel(1, threads=2)\nT.Kernel(1, threads=2)"
    (found,) = check(code, tilelang="0.1.13:0.1.16")
    assert found.line == 3
    assert found.message.endswith("has no keyword `threads` in TileLang 0.1.15 and 0.1.16")


def test_the_keywords_of_an_absent_function_are_not_reported(check):
    assert [d.rule for d in check("cute.make_fragment(1, dtyp=2)")] == ["unknown-api"]
