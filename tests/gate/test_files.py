"""The gate's path for any DSL: a function gets the findings of its file. CuTe DSL stands in."""

from kcheck.gate.session import Session
from tests.gate.watch import blocked
from tests.guard.lab import HEAD, isolated, load

KERNELS = f"""{HEAD}FILLS = False

def prepare(t):
    pass

def fill(t):
    t.fill(0)

@cute.jit
def unset(x: cutlass.Int32):
    t = cute.make_rmem_tensor(1, cutlass.Int32)
    prepare(t)
    if cutlass.const_expr(FILLS):
        t.fill(0)
    cute.printf(t[0])

@cute.jit
def sound(x: cutlass.Int32):
    cute.printf(x)
"""


def started():
    session = Session()
    session.start()
    return session, load(KERNELS)


@isolated()
def test_only_the_function_with_the_error_is_stopped():
    session, kern = started()
    session.before_trace(kern.sound.__wrapped__)
    assert session.conclude(None, "", any_error=False) == ([], [])
    assert blocked(lambda: session.before_trace(kern.unset.__wrapped__)) == ["uninitialized-read"]


@isolated()
def test_nothing_is_stopped_once_the_program_departs_from_its_text():
    session, kern = started()
    for name, replacement in ("FILLS", True), ("prepare", kern.fill):
        original = getattr(kern, name)
        setattr(kern, name, replacement)
        session.before_trace(kern.unset.__wrapped__)
        found, unconfirmed = session.conclude(None, "", any_error=False)
        assert not found and [each.rule for each in unconfirmed] == ["uninitialized-read"]
        setattr(kern, name, original)
