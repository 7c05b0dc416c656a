"""`cute.compile`, and the calls of what it returns."""

from textwrap import dedent

import pytest

KERNELS = """
import cutlass.cute as cute
from cutlass import Constexpr

class Old:
    @cute.jit
    def __call__(self, x: cute.Tensor, stream): x[0] = 0

class New:
    @cute.jit
    def __call__(self, x: cute.Tensor, stream, scale=None): x[0] = 0

@cute.jit
def fill(x: cute.Tensor, count: Constexpr[int], value=0): x[0] = value
"""
HELPERS = """
import cutlass.cute as cute
from elsewhere import disk_cache
from kernels import New, Old

@disk_cache
def build(arch, x):
    stream = cute.runtime.make_fake_stream(use_tvm_ffi_env_stream=True)
    op = {9: Old, 10: New}[arch]()
    return cute.compile(op, x, stream, options="--enable-tvm-ffi")

def cached(key, make):
    if key not in CACHE:
        CACHE[key] = make()
    return CACHE[key]

CACHE = {}
"""
HEAD = """
import cutlass.cute as cute
from cutlass.cute.runtime import from_dlpack
from helpers import CACHE, build, cached
from kernels import New, Old, fill
"""
SURPLUS = "call-mismatch: the compiled `fill` gets 1 positional argument too many"


@pytest.fixture
def host(found):
    return lambda code: found(HEAD + dedent(code), kernels=KERNELS, helpers=HELPERS)


def test_each_class_is_bound(host):
    assert host("""
    def run(device, x, s):
        op = New() if device.arch() == 10 else Old()
        cute.compile(op, x, s, scale=2)
    """) == ["warning call-mismatch: `Old.__call__` has no parameter `scale`"]


@pytest.mark.parametrize(
    "call",
    [
        "cute.compile(op, x, s, 2) if is_new else cute.compile(op, x, s)",
        "cute.compile(op, x, s, 2) if x.is_new() else cute.compile(op, x, s)",
        "more = (2,) if is_new else (); cute.compile(op, x, s, *more)",
    ],
)
def test_a_flag_picks_the_class_and_its_arguments(host, call):
    assert host(f"def run(is_new, x, s):\n op = New() if is_new else Old()\n {call}") == []


def test_a_helper_that_compiles_is_given_either_tuple(host):
    code = """
    def make(op, *arguments): return cute.compile(op, *arguments)
    def run(is_new, has_scale, x, s):
        arguments = (x, s, 2) if has_scale else (x, s)
        make(New() if is_new else Old(), *arguments)
    """
    assert host(code) == []


@pytest.mark.parametrize(
    "code",
    [
        "def run(x): cute.compile(fill, x, 4)(ARGS)",
        "def run(x): cached(x, lambda: cute.compile(fill, x, 4))(ARGS)",
        """
        def run(x):
            if x.dtype not in run.cache:
                run.cache[x.dtype] = cute.compile(fill, x, 4)
            run.cache[x.dtype](ARGS)
        """,
        """
        def run(x):
            kernel = CACHE.get(x.dtype)
            if kernel is None:
                kernel = CACHE[x.dtype] = cute.compile(fill, x, 4)
            kernel(ARGS)
        """,
        """
        def make(sample):
            kernel = cute.compile(fill, sample, 4)
            return lambda x: kernel(ARGS)
        """,
        """
        class Plan:
            def prepare(self, x): self.kernel = cute.compile(fill, x, 4)
            def run(self, x): self.kernel(ARGS)
        """,
        """
        if __name__ == "__main__":
            x = object()
            kernel = cute.compile(fill, x, 4)
            kernel(ARGS)
        """,
    ],
)
def test_the_signature_is_carried_to_the_call(host, code):
    assert [line.partition(" ")[2] for line in host(code.replace("ARGS", "x, 4, 1"))] == [SURPLUS]
    assert host(code.replace("ARGS", "x, 1")) == []


def test_an_environment_stream_is_not_passed(host):
    assert host("def run(arch, x): build(arch, x)(x)") == []
    assert host("def run(x): build(10, x)(x, 2)") == []
    assert host("def run(x): build(9, x)(x, 2)") == [
        "error call-mismatch: the compiled `Old.__call__` gets 1 positional argument too many"
    ]


def test_an_unknown_stream_may_be_the_environments(host):
    code = "def run(x, s): cute.compile(Old(), x, s, options='{}')(x)"
    assert host(code.format("--enable-tvm-ffi")) == []
    assert host(code.format("")) == [
        "error call-mismatch: the compiled `Old.__call__` gets no value for `stream`"
    ]


@pytest.mark.parametrize(
    ("options", "given", "faults"),
    [
        ("", "pass", 1),
        ("", "t.mark_layout_dynamic()", 0),
        ("", "a.prepare(t)", 0),
        ("--enable-tvm-ffi", "pass", 0),
    ],
)
def test_a_static_tensor_for_a_dynamic_layout(host, options, given, faults):
    code = f"""
    def run(a):
        kernel = cute.compile(fill, from_dlpack(a).mark_layout_dynamic(), 4, options="{options}")
        t = from_dlpack(a)
        {given}
        kernel(t)
    """
    assert len(host(code)) == faults
