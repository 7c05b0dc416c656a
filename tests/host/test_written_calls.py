"""Calls that are held against their callees without being run."""

from textwrap import indent

import pytest

HELPERS = """
import functools
import torch
from dataclasses import dataclass, field
from elsewhere import Foreign, wrap

def scale(x, bias=None, factor=1.0, exact=False): ...

@wrap
def wrapped(x): ...

@dataclass
class Tile:
    rows: int
    columns: int
    tags: list = field(default_factory=list)

class Base:
    def __init__(self, width): pass
    def __call__(self, x): return self.step(x, 1)
    def step(self, x, count): return x
    @staticmethod
    def make(width): return width

class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, bias=None, factor=1.0): return x

def forward(x, with_sum=False):
    if with_sum:
        return x, x, x
    return x, x

def apply(function, x): return function(x, index=0)

class Holder:
    def __init__(self, hook=None): self.hook = hook
    def run(self, x): return apply(self.hook, x)

def either(function, x, wide): return function(x, x) if wide else function(x)

def make_hook():
    def hook(x, position): return x
    return hook

def hasty(x):
    rows, _ = x.shape
    if rows == 0:
        return x, x
    return x, x, x
"""


@pytest.fixture(params=["cutlass", "tilelang", "triton"])
def host(found, request):
    def run(body):
        head = f"import {request.param}, functools, pytest, helpers\nfrom helpers import *\n"
        code = f"def host(x, bias, factor, exact, flag):\n{indent(body, '    ')}"
        return [line.partition(": ")[2] for line in found(head + code, helpers=HELPERS)]

    return run


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("scale()", "`scale` gets no value for `x`"),
        ("helpers.scale(x, shift=1)", "`scale` has no parameter `shift`"),
        ("scale(x, *flag, 1, 2, 3, 4)", "`scale` gets 1 positional argument too many"),
        ("Tile(1)", "`Tile` gets no value for `columns`"),
        ("Base()", "`Base.__init__` gets no value for `width`"),
        ("Base(1).make(1, 2)", "`make` gets 1 positional argument too many"),
        ("op = functools.partial(Base, 1)()\nop()", "`Base.__call__` gets no value for `x`"),
        ("functools.partial(scale, x=1)(x)", "`scale` gets two values for `x`"),
        ("Scale.apply(x, 1, 2, 3)", "`forward` gets 1 positional argument too many"),
        (
            "class Wide(Tile):\n  def __init__(self): super().__init__(1)",
            "`Tile` gets no value for `columns`",
        ),
        (
            "class Heir(Base):\n  def step(self, x): return x",
            "`Heir.step` gets 1 positional argument too many, in a method that `Heir` inherits",
        ),
        (
            "scale(x, factor, exact)",
            "`factor` goes to the parameter `bias` of `scale`, and `exact` keeps its default",
        ),
        (
            "Scale.apply(x, factor)",
            "`factor` goes to the parameter `bias` of `forward`, and `factor` keeps its default",
        ),
        ("apply(lambda x: x, x)", "`<lambda>` has no parameter `index`"),
        ("if flag: x = make_hook()\nHolder(hook=x)", "`hook` has no parameter `index`"),
        ("a, b, c = forward(x)", "`forward` returns 2 items, but its result is unpacked into 3"),
        ("a, b = forward(x, True)", "`forward` returns 3 items, but its result is unpacked into 2"),
        (
            "a, b, c = hasty(x)",
            "`hasty` returns 2 items for an empty input, but its result is unpacked into 3",
        ),
    ],
)
def test_a_call_that_cannot_fit(host, body, message):
    assert host(body) == [message]


@pytest.mark.parametrize(
    "body",
    [
        "scale(*flag)",
        "scale(**flag)",
        "wrapped(1, 2)",
        "Tile(1, 2)",
        "Scale.apply(x, bias, factor)",
        "scale(x, factor, factor=2)",
        "scale(bias, x)",
        "op = scale\nop = flag\nop()",
        "with pytest.raises(TypeError): scale()",
        "try: scale(x, new=1)\nexcept TypeError: scale(x)",
        "class Mixed(Foreign, Base): pass\nMixed()",
        "class Heir(Base):\n  def __call__(self, x): return x\n  def step(self, x): return x",
        "Holder(lambda x, index: x)",
        "either(lambda x: x, x, flag)",
        "a, b = forward(x)",
        "a, b, c = forward(x, flag)",
        "a, *rest = hasty(x)",
    ],
)
def test_a_call_that_may_fit(host, body):
    assert host(body) == []


def test_a_script_is_checked_once_for_two_dsls(found):
    script = """
    import cutlass, tilelang
    def main(size): pass
    if __name__ == "__main__":
        main()
    """
    assert found(script) == ["error call-mismatch: `main` gets no value for `size`"]


def test_a_file_without_a_dsl_is_left_to_other_linters(found):
    assert found("def main(size): pass\nmain()") == []


@pytest.mark.parametrize(("tuned", "faults"), [("", 1), ("@tilelang.autotune(configs=[])", 0)])
def test_a_tuner_supplies_a_factorys_arguments(found, tuned, faults):
    factory = f"""
    import tilelang
    {tuned}
    @tilelang.jit
    def matmul(size, block): return size
    """
    assert len(found("import tilelang, ops\ndef run(n): ops.matmul(n)", ops=factory)) == faults


@pytest.mark.parametrize(
    ("options", "arguments", "problem"),
    [
        ("", "a, b", None),
        ("", "a", "gets no value for `B`"),
        ("(out_idx=[-1])", "a", None),
        ("(out_idx=1)", "a, b", "gets 1 positional argument too many"),
        ("(out_idx=OUTPUTS)", "a", None),
    ],
)
def test_a_compiled_kernel_allocates_its_outputs(found, options, arguments, problem):
    code = f"""
    import tilelang, tilelang.language as T
    from elsewhere import OUTPUTS
    @tilelang.jit{options}
    def make(n):
        @T.prim_func
        def copy(A: T.Tensor((n,), "int32"), B: T.Tensor((n,), "int32")):
            with T.Kernel(1):
                T.copy(A, B)
        return copy
    def run(a, b):
        kernel = make(128)
        kernel({arguments})
    """
    assert found(code) == [f"error call-mismatch: the compiled `copy` {problem}"] * bool(problem)


@pytest.mark.parametrize(
    ("replacing", "is_reported"),
    [
        ("", True),
        ("globals()['launch'] = wrap(launch)", False),
        ("globals()['wrap'] = wrap(wrap)", True),
        ("NAMES = ('launch',)\nfor n in NAMES:\n    globals()[n] = wrap(globals()[n])", False),
        ("for n in ('wrap',):\n    globals()[n] = wrap(globals()[n])", True),
        ("for n, f in list(globals().items()):\n    globals()[n] = wrap(f)", False),
        ("for n, value in vars(wrap).items():\n    globals()[n] = value", True),
    ],
)
def test_a_function_that_its_module_replaces_may_take_anything(found, replacing, is_reported):
    library = "def wrap(f):\n    return lambda x, extra=0: f(x)\ndef launch(x):\n    return x\n"
    main = "import cutlass\nfrom lib import launch\ndef run(x):\n    launch(x, extra=1)\n"
    assert bool(found(main, lib=library + replacing)) == is_reported
