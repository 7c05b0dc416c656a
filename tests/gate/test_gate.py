"""`kcheck.compile` and `preflight=True`: guard and analyzer first, then the real compiler."""

import importlib
import os
import pickle
import sys
from dataclasses import replace
from functools import partial
from importlib import metadata

import pytest

import kcheck
from kcheck import guard
from kcheck.diagnostics.model import Diagnostic, Span
from tests.gate.watch import blocked, gated, logged
from tests.guard.lab import (
    HEAD,
    LAUNCH,
    NEW,
    NO_DSL,
    OLD,
    PICK,
    bare,
    constants,
    frontend_next,
    ir,
    isolated,
    jit_def,
    load,
    refusal,
    shifted,
    write,
)

FAULTS = f"""{HEAD}class Mask:
    def apply(self, x):
        return x


@cute.jit
def leaves(x: cutlass.Int32):
    if x > 0:
        return


@cute.jit
def masks(mask: cutlass.Constexpr, x: cutlass.Int32):
    if x > 0:
        x = mask.apply(x)


@cute.jit
def both(mask: cutlass.Constexpr, x: cutlass.Int32):
    masks(mask, x)
    leaves(x)


class Kernel:
    def __init__(self, faulty):
        self.faulty = faulty

    @cute.jit
    def __call__(self, x: cutlass.Int32):
        if cutlass.const_expr(self.faulty):
            masks(Mask(), x)
        cute.printf("%d", x + {OLD})
"""


def replace_analyzer(check_call):
    importlib.import_module("kcheck.gate.live.calls").check_call = check_call
    return logged()


@isolated()
def test_a_sound_kernel_gets_the_ir_of_the_bare_compiler():
    write(PICK, "leaf")
    kern = load(LAUNCH)
    reference = bare(lambda: ir(kern.launch))
    assert gated(kern.launch) == reference


@isolated(NO_DSL)
def test_the_result_and_the_options_are_those_of_the_backend():
    del os.environ["CUTE_DSL_DRYRUN"]
    import cutlass
    import cutlass.cute as cute

    if metadata.version("nvidia-cutlass-dsl").startswith("4.3."):
        pytest.skip("this release needs a driver to finish a compile")
    kern, x = load(PICK), cutlass.Int32(3)
    kind = type(cute.compile(kern.pick, x))
    assert type(kcheck.compile(kern.pick, x=x, options="--opt-level 1")) is kind
    assert type(kcheck.compile[cute.OptLevel(1)](kern.pick, x)) is kind
    cute.compile = kcheck.compile
    assert type(cute.compile(kern.pick, x)) is kind


@isolated()
def test_all_errors_come_at_once_and_survive_pickling():
    kern = load(FAULTS)
    with pytest.raises(kcheck.CheckError) as caught:
        gated(kern.both, kern.Mask())
    copy = pickle.loads(pickle.dumps(caught.value))
    assert sorted(each.rule for each in copy.diagnostics) == ["early-exit", "uncarriable-receiver"]
    assert str(copy) == str(caught.value)
    assert "mask.apply(x)" in str(copy)


@isolated()
def test_only_this_specialisation_counts():
    kern = load(FAULTS)
    assert constants(gated(kern.Kernel(False))) == [OLD]
    assert constants(gated(kern.Kernel(False).__call__)) == [OLD]
    assert blocked(lambda: gated(kern.Kernel(True))) == ["uncarriable-receiver"]


@isolated()
def test_preflight_covers_cute_compile_and_direct_calls():
    kern = load(FAULTS)
    guard.install()
    guard.install(preflight=True)
    assert blocked(lambda: kern.leaves(3)) == ["early-exit"]
    assert blocked(lambda: kern.masks(kern.Mask(), x=3)) == ["uncarriable-receiver"]
    assert constants(ir(kern.Kernel(False))) == [OLD]
    assert blocked(lambda: ir(kern.Kernel(True))) == ["uncarriable-receiver"]


@isolated()
def test_a_suppression_leaves_the_verdict_to_the_backend():
    kern = load("# kcheck: file-ignore[early-exit]\n" + FAULTS)
    assert blocked(lambda: gated(kern.masks, kern.Mask())) == ["uncarriable-receiver"]
    with pytest.raises(Exception, match="Early exit") as caught:
        gated(kern.leaves)
    assert type(caught.value).__module__.startswith("cutlass.")


@isolated()
def test_frontend_next_is_not_held_to_the_default_rules():
    kern = load(FAULTS)
    compiler = kcheck.compile[frontend_next()]
    assert constants(ir(kern.Kernel(True), compiler=compiler)) == [OLD]


@isolated()
def test_a_warning_is_logged_once_and_does_not_block():
    kern = load(PICK)
    warning = Diagnostic("doubtful", "warning", "hm", Span(kern.__file__, 7, 5, 7, 7))
    log = replace_analyzer(
        lambda *_, **__: [warning, replace(warning, severity="note", rule="tip")]
    )
    assert constants(gated(kern.pick)) == constants(gated(kern.pick)) == [OLD]
    (record,) = log
    assert "doubtful" in record.getMessage() and "tip" not in record.getMessage()


@isolated()
def test_a_crash_in_the_analyzer_does_not_block():
    kern = load(PICK)
    log = replace_analyzer(lambda *_, **__: 1 / 0)
    assert constants(gated(kern.pick)) == [OLD]
    assert log[0].exc_info[0] is ZeroDivisionError
    crash = Diagnostic("internal-error", "error", "oops", Span(kern.__file__, 7, 5, 7, 7))
    replace_analyzer(lambda *_, **__: [crash])
    assert constants(gated(kern.pick)) == [OLD]


@isolated()
def test_preflight_analyses_each_compile_once():
    write(PICK, "leaf")
    kern, calls = load(LAUNCH), []
    replace_analyzer(lambda fn, *_, **__: calls.append(fn.__name__) or [])
    guard.install(preflight=True)
    kern.launch(3)
    kern.launch(3)
    assert calls == ["launch"]
    ir(kern.launch)
    gated(kern.launch)
    assert calls == ["launch"] * 3


@isolated()
def test_stale_source_is_refused_without_install():
    """The callee on disk has a fault, but it is not the imported code that has it."""
    write(PICK, "leaf")
    kern = load(LAUNCH)
    write(PICK + "        return\n", "leaf")
    refusal(lambda: gated(kern.launch), file="leaf.py")
    kern = load(PICK, "entry")
    write(shifted(PICK), "entry")
    refusal(lambda: gated(kern.pick), file="entry.py")


@isolated()
def test_the_gate_leaves_no_hook_behind():
    kern = load(HEAD + jit_def("alpha") + jit_def("omega"))
    gated(kern.alpha)
    write(HEAD + jit_def("alpha") + jit_def("omega", NEW))
    assert constants(ir(kern.omega)) == [NEW]


@isolated()
def test_under_pin_the_imported_text_is_analysed():
    guard.install("pin")
    write(PICK, "leaf")
    sound, faulty = load(LAUNCH), load(FAULTS, "faulty")
    write(PICK + "        return\n", "leaf")
    os.remove("faulty.py")
    assert constants(gated(sound.launch)) == [OLD]
    with pytest.raises(kcheck.CheckError, match=r"(?s)early-exit.*\| +return"):
        gated(faulty.leaves)


@isolated()
def test_what_is_not_a_kernel_is_left_to_the_backend():
    for target in (None, 3, len, lambda x: x):
        with pytest.raises(Exception) as caught:
            gated(target)
        assert type(caught.value).__module__.startswith("cutlass.")


@isolated(NO_DSL)
def test_without_the_dsl_it_says_what_to_install():
    sys.modules["cutlass"] = None
    with pytest.raises(ImportError, match="pip install nvidia-cutlass-dsl"):
        kcheck.compile(len)


def mispredict(kern, rule="early-exit"):
    found = Diagnostic(rule, "error", "mistaken", Span(kern.__file__, 1, 1, 1, 7))
    return replace_analyzer(lambda *_, **__: [found])


@isolated()
def test_what_compiles_is_returned_and_the_disagreement_is_logged():
    kern = load(HEAD + jit_def("pick") + jit_def("direct"))
    log = mispredict(kern)
    assert constants(gated(kern.pick)) == [OLD]
    mispredict(kern, "unbound-name")
    guard.install(preflight=True)
    kern.direct(3)
    first, second = (each.getMessage() for each in log)
    assert "did not confirm" in first and "early-exit" in first and "unbound-name" in second


@isolated()
def test_a_confirmed_prediction_has_the_compilers_own_error():
    kern = load(FAULTS)
    with pytest.raises(kcheck.CheckError, match="the compiler says: Early exit") as caught:
        gated(kern.leaves)
    assert type(caught.value.__cause__).__module__.startswith("cutlass.")


@isolated()
def test_another_failure_than_the_predicted_one_is_shown_beside_it():
    kern = load(PICK.replace(f"x + {OLD}", "int('x')"))
    mispredict(kern)
    assert blocked(lambda: gated(kern.pick)) == ["backend-error", "early-exit"]


@isolated()
def test_a_failure_after_the_trace_of_a_direct_call_confirms_nothing():
    from cutlass.base_dsl.dsl import BaseDSL

    def no_gpu(*_, **__):
        raise OSError("no GPU")

    kern = load(PICK)
    mispredict(kern)
    guard.install(preflight=True)
    kern.pick.__wrapped__._dsl_cls._get_dsl().envar.dryrun = False
    for owner in type(kern.pick.__wrapped__._dsl_cls._get_dsl()).__mro__:
        if issubclass(owner, BaseDSL):
            owner.compile_and_cache = no_gpu
    with pytest.raises(OSError, match="no GPU"):
        kern.pick(3)


@isolated()
def test_an_error_that_the_compiler_accepts_stops_before_the_trace():
    body = "    TRACED.append(1)\n    cute.printf(cute.make_rmem_tensor(1, cutlass.Int32)[0])\n"
    kern = load(f"{HEAD}TRACED = []\n@cute.jit\ndef entry(x: cutlass.Int32):\n{body}")
    assert blocked(lambda: gated(kern.entry)) == ["uninitialized-read"]
    assert not kern.TRACED
    assert ir(kern.entry) and kern.TRACED


@isolated()
def test_a_fault_that_the_program_suppresses():
    helper = "def known(x):\n    with suppress(Exception):\n        return int(x)\n    return 4\n"
    text = PICK.replace("x + ", "known(x) * 0 + ") + "from contextlib import suppress\n" + helper
    assert constants(gated(load(text).pick)) == [OLD]


@isolated(NO_DSL)
def test_the_other_ways_to_compile():
    del os.environ["CUTE_DSL_DRYRUN"], os.environ["CUTE_EXPERIMENTAL_DSL_DRYRUN"]
    import cutlass
    import cutlass.cute as cute

    if not hasattr(cute, "compile_to"):
        pytest.skip("this release has only `cute.compile`")
    stage = importlib.import_module("cutlass.compiler").ArtifactType.PreCompiledMlir
    kern, x = load(FAULTS), cutlass.Int32(3)
    kind, log = type(cute.compile_to(stage, kern.Kernel(False), x)), logged()
    ways = [partial(kcheck.compile.compile_to, stage), kcheck.compile.to_precompiled_mlir]
    for way in [*ways, partial(cute.compile_to, stage), cute.compile.to_precompiled_mlir]:
        if way not in ways:
            guard.install(preflight=True)
        assert type(way(kern.Kernel(False), x, no_cache=True)) is kind
        assert blocked(partial(way, kern.Kernel(True), x)) == ["uncarriable-receiver"]
    experimental = importlib.import_module("cutlass.cute.experimental")
    assert blocked(lambda: experimental.compile(kern.leaves, x)) == ["early-exit"]
    assert not log
