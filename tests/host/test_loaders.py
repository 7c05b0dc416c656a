"""A DSL that a helper imports and returns."""

from textwrap import dedent

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.source.files import Sources

LOADERS = """
import functools, importlib
from elsewhere import once

def plain():
    import tilelang
    import tilelang.language as T
    return tilelang, T

@once
def guarded():
    try:
        import tilelang as tl
        from tilelang import language
    except ImportError:
        return None, None
    return tl, language

@functools.cache
def by_name():
    return importlib.import_module("tilelang"), importlib.import_module("tilelang.language")
"""
FACTORY = """
from loaders import {helper}
{outside}
def make(flag):
    {inside}
    @T.prim_func
    def kernel(Y: T.Tensor((128,), "int32")):
        with T.Kernel(1, threads=128):
            if flag:
                value = 1
            Y[0] = value
            T.sync_thread()
    return kernel
"""


@pytest.mark.parametrize("helper", ["plain", "guarded", "by_name"])
@pytest.mark.parametrize("place", ["outside", "inside"])
def test_its_kernels_and_names_are_checked(found, helper, place):
    places = {"outside": "", "inside": "", place: f"tilelang, T = {helper}()"}
    shown = found(FACTORY.format(helper=helper, **places), loaders=LOADERS)
    assert sorted(line.split()[1] for line in shown) == ["unbound-name:", "unknown-api:"]


def test_a_kernel_that_is_not_recognised_is_counted(tmp_path):
    code = """
    import numba
    def make(T):
        @T.prim_func
        def kernel(): pass
    @numba.jit
    def other(): pass
    """
    (path := tmp_path / "main.py").write_text(dedent(code))
    outcome = Analyzer(Sources()).analyse(str(path), Options())
    assert [(d.rule, d.span.line) for d in outcome.diagnostics] == [("analysis-limit", 5)]
