"""TileLang and Triton read source when a decorator runs, in a factory long after import."""

import importlib
import os
import textwrap

import pytest

from kcheck import guard
from tests.guard.lab import (
    NO_DSL,
    OLD,
    TILELANG,
    TRITON,
    bare,
    changed,
    constants,
    isolated,
    load,
    refusal,
    shifted,
    stale,
    write,
)

TILE = f"""import tilelang
import tilelang.language as T


@T.macro
def early(A):
    A[0] = {OLD}


def uses_early():
    @T.prim_func
    def calls_macro(A: T.Tensor((8,), "int32")):
        with T.Kernel(1, threads=1):
            early(A)

    return calls_macro


def make():
    @T.prim_func
    def fill(A: T.Tensor((8,), "int32")):
        with T.Kernel(1, threads=1):
            A[0] = {OLD}

    return fill


@tilelang.jit
def lazy(n):
    @T.macro
    def store(A):
        A[0] = {OLD}

    @T.prim_func
    def sized(A: T.Tensor((n,), "int32")):
        with T.Kernel(1, threads=1):
            store(A)

    return sized
"""
TRITON_KERNELS = f"""import triton
import triton.language as tl


@triton.jit
def early(out):
    tl.store(out, {OLD})


def make():
    @triton.jit
    def fill(out):
        tl.store(out, {OLD})

    return fill
"""


@isolated(TILELANG)
def test_tilelang_factory_and_jit():
    guard.install()
    kern = load(TILE)
    assert stale() == []
    write(changed(TILE))
    assert stale() == ["early", "fill", "lazy"]
    assert constants(kern.uses_early().script()) == [OLD]
    refusal(kern.make, "fill")
    refusal(lambda: kern.lazy.get_tir(8), "lazy")


@isolated(TILELANG)
def test_tilelang_installed_after_the_edit():
    kern = load(TILE)
    write(changed(TILE[: TILE.index("@tilelang.jit")]) + TILE[TILE.index("@tilelang.jit") :])
    guard.install()
    assert stale() == ["early"]
    assert constants(kern.lazy.get_tir(8).script()) == [OLD]
    refusal(kern.make, "fill")


@isolated(TILELANG)
def test_tilelang_annotation_that_leaves_no_bytecode():
    text = TILE.replace("def fill(A: ", "def fill(A):\n        A: (")
    text = text.replace('A: (T.Tensor((8,), "int32")):', 'A: T.Tensor((7,), "int32")')
    guard.install()
    kern = load(text)
    write(text.replace("(7,)", "(9,)"))
    refusal(kern.make, "fill")


@isolated(TILELANG)
def test_tilelang_pin():
    text = TILE + "\n\ndef late():\n    return tilelang.jit(lazy.func.orig_func)\n"

    def scripts(kern):
        return [each.get_tir(8).script() for each in (kern.lazy, kern.late())]

    reference = bare(lambda: scripts(load(text)))
    guard.install("pin")
    kern = load(text)
    write(shifted(changed(text)))
    assert scripts(kern) == reference
    os.remove("kern.py")
    assert scripts(kern) == reference


@isolated(TRITON)
def test_triton_factory():
    kern = load(TRITON_KERNELS)
    guard.install()
    assert constants(kern.make().src) == [OLD]
    assert stale() == []
    write(changed(TRITON_KERNELS))
    assert constants(kern.early.src) == [OLD]
    assert stale() == ["early", "fill"]
    refusal(kern.make, "fill")


@isolated(TRITON)
def test_triton_pin():
    reference = bare(lambda: load(TRITON_KERNELS).make().src)
    guard.install("pin")
    kern = load(TRITON_KERNELS)
    write(shifted(changed(TRITON_KERNELS)))
    assert kern.make().src == reference


@isolated(TRITON)
def test_triton_interpreter_reads_at_the_first_launch():
    import torch

    os.environ["TRITON_INTERPRET"] = "1"
    guard.install()
    kern = load(TRITON_KERNELS)
    write(changed(TRITON_KERNELS))
    out = torch.zeros(1, dtype=torch.int32)
    refusal(lambda: kern.early[(1,)](out), "early")
    guard.install("pin")
    kern.early[(1,)](out)
    assert out.item() == int(OLD)


@pytest.mark.torch
@isolated(NO_DSL)
def test_installed_before_tilelang_and_triton():
    guard.install()
    tile, triton = load(TILE, "tile"), load(TRITON_KERNELS)
    assert stale() == []
    write(changed(TILE), "tile")
    write(changed(TRITON_KERNELS))
    refusal(tile.make, "fill", "tile.py")
    refusal(triton.make, "fill")


COUNTER = f"""@T.meta_class
class Counter:
    def bump(self, A):
        A[0] = {OLD}

    def plain(self):
        return {OLD}
"""


@isolated(TILELANG)
def test_the_methods_of_a_meta_class():
    if not hasattr(importlib.import_module(TILELANG), "meta_class"):
        pytest.skip("this release has no `T.meta_class`")
    head = "import tilelang.language as T\n"
    texts = {"early": head + COUNTER, "late": head + COUNTER}
    texts["factory"] = f"{head}def make():\n{textwrap.indent(COUNTER, '    ')}"
    load(texts["early"], "early")
    guard.install()
    assert stale() == []
    load(texts["late"], "late"), load(texts["factory"], "factory")
    for count, (name, text) in enumerate(texts.items(), 1):
        write(changed(text), name)
        assert stale() == ["bump"] * count
