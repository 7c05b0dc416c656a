"""install, uninstall and verify: order, threads, forks, memory and missing hooks."""

import gc
import importlib
import importlib.machinery
import importlib.util
import signal
import subprocess
import sys
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kcheck import guard
from kcheck.guard import heap
from tests.guard.lab import (
    FACTORY,
    HEAD,
    NEW,
    NO_DSL,
    OLD,
    PICK,
    changed,
    constants,
    environment,
    forked,
    ir,
    isolated,
    jit_class,
    jit_def,
    load,
    refusal,
    stale,
    write,
)


def test_an_unknown_mode_is_refused():
    with pytest.raises(ValueError, match="'raise', 'warn' or 'pin'"):
        guard.install("ignore")


def test_install_loads_nothing_heavy():
    program = "import kcheck, sys; kcheck.guard.install(preflight=True); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], env=environment(), text=True)
    heavy = ("cutlass", "tilelang", "triton", "typer", "rich", "libcst", "kcheck.analysis")
    assert "kcheck.guard" in loaded.split()
    assert not [name for name in loaded.split() if name.startswith(heavy)]


@isolated()
def test_install_twice_and_uninstall_once():
    base = sys.modules["cutlass.base_dsl.dsl"].BaseDSL
    owners = (base, importlib.machinery.SourceFileLoader)
    before = [dict(vars(owner)) for owner in owners], list(sys.meta_path)
    text = HEAD + jit_def("alpha") + jit_def("omega")
    guard.install()
    guard.install()
    kern = load(text)
    write(changed(text))
    refusal(lambda: ir(kern.alpha), "alpha")
    guard.install("pin")
    assert constants(ir(kern.alpha)) == [OLD]
    guard.uninstall()
    guard.uninstall()
    assert ([dict(vars(owner)) for owner in owners], sys.meta_path) == before
    assert constants(ir(kern.omega)) == [NEW]


@isolated()
def test_verify_lists_kernels_made_before_install():
    text = HEAD + jit_def("alpha") + jit_def("spared", "3") + jit_class("Last")
    load(text)
    gc.freeze()
    guard.install()
    assert stale() == []
    write(changed(text))
    assert stale() == ["alpha", "pick"]


@isolated()
def test_verify_lists_the_kernel_of_a_factory_once():
    guard.install()
    kern = load(FACTORY + "\n\nclass Host:\n    @property\n    def size(self): return 1111\n")
    write(changed(FACTORY))
    assert stale() == ["pick"]
    kern.made = [kern.make(), kern.make()]
    assert stale() == ["pick"]


@isolated()
def test_verify_works_without_install():
    load(PICK)
    assert stale() == []
    write(changed(PICK))
    assert stale() == ["pick"]


@isolated()
def test_reloads_free_their_snapshots():
    from kcheck.guard import snapshots

    guard.install()
    kern = load(PICK)
    texts = []
    for release in range(20):
        write(PICK.replace(OLD, str(release)))
        importlib.reload(kern)
        assert stale() == []
        texts.append(weakref.ref(snapshots.newest(kern.__file__)))
    gc.collect()
    assert [bool(text()) for text in texts] == [False] * 19 + [True]


@isolated()
def test_a_forked_worker_is_guarded():
    guard.install()
    kern = load(PICK)
    write(changed(PICK))
    assert forked(lambda: bool(refusal(lambda: ir(kern.pick))))


@isolated()
def test_a_fork_while_another_thread_is_installing():
    from kcheck.guard import hooks

    holding, done = threading.Event(), threading.Event()

    def hold():
        with hooks._lock:
            holding.set()
            done.wait()

    threading.Thread(target=hold).start()
    holding.wait()
    assert forked(lambda: (signal.alarm(20), guard.install(), stale())[2]) == []
    done.set()


@isolated()
def test_threads_install_import_and_are_refused_at_once():
    sys.setswitchinterval(1e-5)
    together = threading.Barrier(8)
    for number in range(8):
        write(PICK, f"kern{number}")

    def work(number):
        together.wait()
        guard.install()
        kern = importlib.import_module(f"kern{number}")
        Path(kern.__file__).write_text(changed(PICK))
        assert "pick" in stale()
        return refusal(lambda: kern.pick(3), file=f"kern{number}.py")

    with ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(work, range(8)))) == 8
    assert stale() == ["pick"] * 8


def test_searching_the_heap_spares_a_tuple_that_another_thread_is_building():
    begun, searching = threading.Event(), threading.Event()

    def items():
        yield []
        begun.set()
        searching.wait(60)

    class Pausing(type):
        def __subclasscheck__(cls, other):
            searching.set()
            built.exception()
            return super().__subclasscheck__(other)

    class Kernel(metaclass=Pausing): ...

    class Special(Kernel): ...

    kernel = Special()
    with ThreadPoolExecutor(1) as pool:
        built = pool.submit(tuple, items())
        begun.wait(60)
        assert heap.instances(Kernel) == [kernel]
    assert built.result() == ([],)


@isolated(NO_DSL)
def test_a_finder_ahead_of_the_guard_does_not_hide_the_dsl():
    guard.install()
    sys.meta_path.insert(0, importlib.machinery.PathFinder)
    kern = load(PICK)
    write(changed(PICK))
    refusal(lambda: ir(kern.pick))


@isolated()
def test_a_missing_hook_is_announced():
    del sys.modules["cutlass.base_dsl.dsl"].BaseDSL.run_preprocessor
    with pytest.warns(RuntimeWarning, match="cannot guard .* CuTe DSL.*BaseDSL.run_preprocessor"):
        guard.install()
    assert [each.rule for each in guard.verify()] == ["unguarded-dsl"]


@isolated(NO_DSL)
def test_a_missing_module_is_announced_when_the_dsl_loads():
    guard.install()
    write("", "tilelang/__init__")
    with pytest.warns(RuntimeWarning, match="TileLang.*tilelang.language.eager.utils"):
        load("", "tilelang/language")
    assert [each.rule for each in guard.verify()] == ["unguarded-dsl"]


@isolated(NO_DSL)
def test_placeholders_and_lazy_modules_are_left_alone():
    sys.modules["triton.language"] = types.ModuleType("triton.language")
    spec = importlib.util.spec_from_file_location("lazy", write("raise SystemExit", "lazy"))
    spec.loader = importlib.util.LazyLoader(spec.loader)
    sys.modules["lazy"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    guard.install()
    assert guard.verify() == []


@isolated()
def test_the_search_of_a_frozen_heap_meets_each_object_once():
    from kcheck.guard import heap

    kern = load(PICK)
    guard.install()
    gc.freeze()
    found = heap.instances(type(kern.pick))
    assert kern.pick.__wrapped__ in found and len(found) == len(set(found))
