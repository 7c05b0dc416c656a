"""TileLang kernels in a session: each trace is analysed for its own specialisation."""

from kcheck.gate.session import Session
from tests.gate.watch import blocked, logged
from tests.guard.lab import TILELANG, isolated, load

UNSET = ["uninitialized-read"]
KERNELS = """\
import tilelang
import tilelang.language as T

@T.macro
def clear(kept):
    T.clear(kept)

@T.macro
def leave(kept):
    pass

prepare = leave

def make(clears, size=8, dtype=T.float32):
    @T.prim_func
    def total(A: T.Tensor((size,), dtype)):
        with T.Kernel(1, threads=8):
            kept = T.alloc_fragment((8,), dtype)
            prepare(kept)
            if clears:
                T.clear(kept)
            T.copy(kept, A)
    return total

@tilelang.jit
def eager(A, clears):
    A: T.Tensor((8,), T.float32)
    with T.Kernel(1, threads=8):
        kept = T.alloc_fragment((8,), T.float32)
        if clears:
            T.clear(kept)
        T.copy(kept, A)

def elsewhere():
    make(False)
"""


def started():
    session = Session()
    session.start()
    return session, load(KERNELS), logged()


def is_quiet(session, log):
    return session.conclude(None, "", any_error=False) == ([], []) and not log


@isolated(TILELANG)
def test_only_the_specialisation_of_a_factory_counts():
    session, kern, log = started()
    assert kern.make(True).script() and is_quiet(session, log)
    assert blocked(lambda: kern.make(False)) == UNSET


@isolated(TILELANG)
def test_only_the_arguments_of_an_eager_kernel_count():
    session, kern, log = started()
    assert kern.eager.get_tir(clears=True).script() and is_quiet(session, log)
    assert blocked(lambda: kern.eager.get_tir(clears=False)) == UNSET


@isolated(TILELANG)
def test_a_patched_macro():
    session, kern, log = started()
    kern.prepare = kern.clear
    assert kern.make(False).script() and is_quiet(session, log)
