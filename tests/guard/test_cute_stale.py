"""CuTe DSL never compiles text that is not the imported code."""

import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import pickle
import py_compile
import runpy
import sys
import zipfile
from pathlib import Path

import pytest

import kcheck
from kcheck import guard
from tests.guard.lab import (
    FACTORY,
    HEAD,
    LAUNCH,
    NEW,
    NO_DSL,
    OLD,
    PICK,
    bare,
    changed,
    constants,
    frontend_next,
    ir,
    isolated,
    jit_class,
    jit_def,
    load,
    refusal,
    shifted,
    stale,
    write,
)


@isolated()
def test_function_shifted():
    guard.install()
    kern = load(PICK)
    write(shifted(PICK))
    assert "moved from line 5 to line 10" in str(refusal(lambda: ir(kern.pick)))


@isolated(NO_DSL)
def test_namesake_moved_into_place_with_the_guard_installed_before_the_dsl():
    sibling = jit_class("Other", NEW)
    text = HEAD + sibling + jit_class("Mine")
    guard.install()
    kern = load(text)
    write(shifted(text, sibling.count("\n")))
    assert "where `Other.pick` is now" in str(refusal(lambda: ir(kern.Mine().pick), "Mine.pick"))


@isolated()
def test_constant_changed_with_equal_size_and_time():
    guard.install()
    kern = load(PICK)
    before = os.stat("kern.py")
    os.utime(write(changed(PICK)), ns=(before.st_atime_ns, before.st_mtime_ns))
    report = str(refusal(lambda: ir(kern.pick)))
    assert f'-        cute.printf("%d", x + {OLD})' in report
    assert f'+        cute.printf("%d", x + {NEW})' in report
    assert "restart" in report


@isolated()
def test_statement_appended_to_the_body():
    guard.install()
    kern = load(PICK)
    write(PICK + "    cute.printf('more')\n")
    refusal(lambda: ir(kern.pick))


@isolated()
def test_file_deleted_emptied_cut_or_garbled():
    guard.install()
    modules = {name: load(PICK, name) for name in ("gone", "empty", "cut", "garbled")}
    os.remove("gone.py")
    write("", "empty")
    write(PICK[: PICK.index("    if x")], "cut")
    Path("garbled.py").write_bytes(b"\xff\x00(\n" * 9)
    for name, module in modules.items():
        refusal(lambda module=module: ir(module.pick), file=f"{name}.py")


@isolated()
def test_file_deleted_before_install():
    kern = load(PICK)
    os.remove("kern.py")
    guard.install("pin")
    assert "gone" in str(refusal(lambda: ir(kern.pick)))


@isolated()
def test_release_symlink_flipped():
    write(PICK, "v1/kern")
    write(changed(PICK), "v2/kern")
    os.symlink("v1", "current")
    sys.path.insert(0, os.path.abspath("current"))
    guard.install()
    kern = importlib.import_module("kern")
    os.symlink("v2", "next")
    os.replace("next", "current")
    refusal(lambda: ir(kern.pick))


@isolated()
def test_zip_replaced():
    def pack(text):
        with zipfile.ZipFile("release.zip", "w") as archive:
            archive.writestr("kern.py", text)

    pack(PICK + jit_def("spared", "3"))
    sys.path.insert(0, os.path.abspath("release.zip"))
    guard.install()
    kern = importlib.import_module("kern")
    pack(changed(PICK) + jit_def("spared", "3"))
    assert stale() == ["pick"]
    refusal(lambda: ir(kern.pick))
    guard.install("pin")
    assert constants(ir(kern.pick)) == [OLD]


@isolated()
def test_stale_pyc():
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(str(write(PICK)), invalidation_mode=unchecked)
    write(changed(PICK))
    guard.install("pin")
    assert ".pyc" in str(refusal(lambda: ir(importlib.import_module("kern").pick)))


@isolated()
def test_callee_replaced_by_rename():
    guard.install()
    write(PICK, "leaf")
    kern = load(LAUNCH)
    write(changed(PICK), "incoming").replace("leaf.py")
    refusal(lambda: ir(kern.launch), file="leaf.py")


@isolated()
def test_factory_called_after_the_edit():
    guard.install()
    kern = load(FACTORY)
    write(changed(FACTORY))
    refusal(lambda: ir(kern.make()))


@isolated()
def test_edit_before_install_cannot_be_pinned():
    kern = load(PICK)
    write(changed(PICK))
    for mode in ("raise", "pin"):
        guard.install(mode)
        refusal(lambda: ir(kern.pick))


@isolated()
def test_shift_past_the_decorator_before_install():
    """The old first line is now the `def`, and the DSL would skip its rewrite."""
    kern = load(PICK)
    write(PICK.replace("\n\n\n", "\n\n", 1))
    guard.install()
    refusal(lambda: ir(kern.pick))


@isolated()
def test_reload_leaves_two_releases():
    guard.install()
    kern = load(PICK)
    before = kern.pick
    write(changed(PICK))
    importlib.reload(kern)
    assert constants(ir(kern.pick)) == [NEW]
    refusal(lambda: ir(before))
    guard.install("pin")
    assert constants(ir(before)) == [OLD]


@isolated()
def test_a_restored_file_compiles():
    guard.install()
    kern = load(PICK)
    reference = bare(lambda: ir(kern.pick))
    write(changed(PICK))
    refusal(lambda: ir(kern.pick))
    write(PICK)
    assert ir(kern.pick) == reference


@isolated()
def test_decorator_with_arguments_and_direct_call():
    text = PICK.replace("@cute.jit", "@cute.jit(preprocess=True)")
    guard.install()
    assert stale() == []
    kern = load(text)
    write(changed(text))
    assert stale() == ["pick"]
    refusal(lambda: kern.pick(3))


@isolated()
def test_plain_callee_under_frontend_next():
    import cutlass.cute as cute

    compiler = cute.compile[frontend_next()]
    if not importlib.util.find_spec("cutlass.base_dsl.pyir_callee_rewrite"):
        pytest.skip("this release calls plain functions as they are")
    text = PICK.replace(f"x + {OLD}", "offset(x)") + f"def offset(x):\n    return x + {OLD}\n"
    guard.install()
    kern = load(text)
    write(changed(text))
    refusal(lambda: ir(kern.pick, compiler=compiler), "offset")
    with importlib.import_module("cutlass.base_dsl.dsl").BaseDSL.enable_pyir():
        refusal(lambda: kern.pick(3), "offset")
    guard.install("pin")
    assert constants(ir(kern.pick, compiler=compiler)) == [OLD]


@isolated()
def test_the_error_survives_pickling_and_the_files_going():
    guard.install()
    kern = load(PICK)
    write(changed(PICK))
    error = refusal(lambda: ir(kern.pick))
    os.remove("kern.py")
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy)) == (kcheck.StaleSourceError, str(error))
    assert copy.diagnostics == error.diagnostics
    assert (copy.diagnostics[0].rule, copy.diagnostics[0].line) == ("stale-source", 5)


@isolated()
def test_warn_goes_on_with_the_imported_text():
    guard.install("warn")
    kern = load(PICK)
    write(changed(PICK))
    with pytest.warns(RuntimeWarning, match="`pick` in kern.py"):
        assert constants(ir(kern.pick)) == [OLD]


@isolated()
def test_warn_goes_on_with_the_disk_if_the_text_is_lost():
    kern = load(PICK)
    write(changed(PICK))
    guard.install("warn")
    with pytest.warns(RuntimeWarning, match="`pick` in kern.py"):
        assert constants(ir(kern.pick)) == [NEW]
    assert stale() == ["pick"]


@isolated()
def test_pin_survives_an_upgrade():
    write(PICK, "leaf")
    reference = bare(lambda: ir(load(LAUNCH).launch))
    guard.install("pin")
    kern = load(LAUNCH)
    write(shifted(changed(PICK)), "leaf")
    os.remove("kern.py")
    assert ir(kern.launch) == reference


@isolated()
def test_pin_ignores_new_imports():
    reference = bare(lambda: ir(load(PICK).pick))
    kern = load(PICK)
    guard.install("pin")
    write(PICK + "import dependency_of_the_next_release\n")
    assert ir(kern.pick) == reference


@isolated()
def test_pin_covers_a_file_run_outside_the_import_system():
    guard.install("pin")
    pick = runpy.run_path(str(write(PICK)))["pick"]
    os.remove("kern.py")
    assert constants(ir(pick)) == [OLD]


@isolated()
def test_pin_refuses_if_the_dsl_reads_around_the_guard():
    guard.install("pin")
    kern = load(PICK)
    write(changed(PICK))
    sys.modules["cutlass.base_dsl.ast_preprocessor"].inspect = inspect
    refusal(lambda: ir(kern.pick))
    refusal(lambda: ir(kern.pick))
