"""The guard changes nothing for a function whose text and place are unchanged."""

import importlib
import importlib.machinery
import importlib.util
import linecache
import os
import sys
from pathlib import Path

import pytest

from kcheck import guard
from tests.guard.lab import (
    HEAD,
    NEW,
    OLD,
    PICK,
    bare,
    changed,
    constants,
    ir,
    isolated,
    jit_def,
    load,
    shifted,
    stale,
    write,
)

NESTED = f"""{HEAD}def plain(x):
    cute.printf("%d", x)


called = cute.jit(plain)


@cute.jit
def outer(x: cutlass.Int32):
    @cute.jit
    def inner(y):
        if y > 0:
            cute.printf("%d", y + {OLD})

    def by_call(y):
        if cutlass.const_expr(True):
            cute.printf("%d", y)

    inner(x)
    called(x)
    cute.jit(by_call)(x)
"""


@isolated()
def test_nested_and_called_forms():
    reference = bare(lambda: ir(load(NESTED).outer))
    guard.install()
    kern = load(NESTED)
    assert stale() == []
    assert ir(kern.outer) == reference
    assert stale() == []


@isolated()
def test_installed_after_the_first_compile():
    kern = load(NESTED)
    reference = ir(kern.outer)
    guard.install()
    assert ir(kern.outer) == reference
    assert stale() == []
    write(changed(NESTED))
    assert stale() == ["outer"]


@isolated()
def test_a_compiled_kernel_keeps_working():
    guard.install()
    kern = load(NESTED)
    reference = ir(kern.outer)
    write(shifted(changed(NESTED)))
    assert ir(kern.outer) == reference
    assert stale() == ["plain", "outer"]


@isolated()
def test_only_the_edited_function_is_stale():
    guard.install()
    kern = load(HEAD + jit_def("victim") + jit_def("spared"))
    write(HEAD + jit_def("victim", NEW) + jit_def("spared") + "    # a comment\ndef broken(:\n")
    assert constants(ir(kern.spared)) == [OLD]
    assert stale() == ["victim"]


@isolated()
def test_line_ends_and_encoding_do_not_matter():
    text = "# coding: latin-1\n" + PICK.replace("    if x", "    # größer\n    if x")
    Path("kern.py").write_bytes(text.encode("latin-1"))
    guard.install()
    kern = importlib.import_module("kern")
    Path("kern.py").write_bytes(text.replace("latin-1", "utf-8").replace("\n", "\r\n").encode())
    assert constants(ir(kern.pick)) == [OLD]


@isolated()
def test_an_import_line_changed_before_install():
    """From Python 3.11 on, this edit alters the bytecode of functions that it does not touch."""
    kern = load(PICK)
    write(PICK.replace("import cutlass.cute as cute", "cute = cutlass.cute"))
    guard.install()
    assert constants(ir(kern.pick)) == [OLD]


@isolated()
def test_a_warm_linecache_from_before_the_import():
    linecache.getlines(str(path := write(PICK)))
    before = path.stat()
    os.utime(write(changed(PICK)), ns=(before.st_atime_ns, before.st_mtime_ns))
    guard.install()
    assert constants(ir(importlib.import_module("kern").pick)) == [NEW]


@isolated()
def test_asserts_rewritten_by_pytest():
    guard.install()
    text = PICK.replace("    if x", "    assert x is not None\n    if x") + "def test(): pass\n"
    write(text)
    assert pytest.main(["-qs", "-p", "no:cacheprovider", "kern.py"]) == 0
    assert stale() == []
    write(changed(text))
    guard.install("pin")
    assert constants(ir(sys.modules["kern"].pick)) == [OLD]


@isolated()
def test_a_notebook_cell():
    guard.install()
    for name in ("<cell 1>", os.path.abspath("unsaved.py")):
        linecache.cache[name] = (len(PICK), None, PICK.splitlines(True), name)
        exec(compile(PICK, name, "exec"), cell := {"__name__": "cell"})
        assert constants(ir(cell["pick"])) == [OLD]
    assert stale() == []


@isolated()
def test_a_function_that_never_had_source_is_left_to_the_dsl():
    guard.install()
    exec(compile(PICK, "<generated>", "exec"), generated := {"__name__": "generated"})
    with pytest.raises(Exception) as caught:
        ir(generated["pick"])
    assert type(caught.value).__module__.startswith("cutlass.")
    assert stale() == []


@isolated()
def test_the_dsl_places_its_errors_as_without_the_guard():
    kern = load(PICK + "@cute.jit\ndef bad(x: cutlass.Int32):\n    if x > 0:\n        return\n")

    def messages():
        found = []
        for build in (lambda: ir(kern.bad), lambda: ir(kern.pick, 1, 2), lambda: ir(len)):
            with pytest.raises(Exception) as caught:
                build()
            found.append(str(caught.value))
        return found

    reference = bare(messages)
    guard.install()
    assert messages() == reference


@isolated()
def test_a_hot_call_runs_none_of_the_guard():
    guard.install(preflight=True)
    kern = load(PICK)
    kern.pick(3)
    modules = set()
    sys.setprofile(lambda frame, *_: modules.add(frame.f_globals.get("__name__") or ""))
    kern.pick(3)
    sys.setprofile(None)
    assert "kern" in modules
    assert not [name for name in modules if name.startswith("kcheck")], modules
