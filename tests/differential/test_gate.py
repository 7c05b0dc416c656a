"""The gate against the installed compiler, on a seeded sample of generated kernels."""

import importlib
from collections import Counter

import kcheck
from kcheck.gate.verdicts import SILENT_RULES
from scripts.generated.kernels import sample
from scripts.generated.statements import SLOTS
from tests.gate.watch import logged
from tests.guard.lab import isolated, load

SIZE, SEED = 60, 13


def outcome(compiler, entry, arguments):
    try:
        compiler(entry, *arguments)
    except kcheck.CheckError as error:
        rules = {each.rule for each in error.diagnostics}
        return "silent error" if rules <= SILENT_RULES else "predicted"
    except Exception:
        return "rejected"
    return "compiles"


def pairs_of_outcomes(texts):
    """The bare compiler's and the gate's, for each kernel under each setting of its flags."""
    import cutlass
    import cutlass.cute as cute

    server = importlib.import_module("scripts.generated.server")
    cutlass.cutlass_dsl.CuTeDSL._get_dsl().envar.print_ir = False
    tensor = cute.runtime.make_fake_compact_tensor(cutlass.Float32, (SLOTS,))
    for number, text in enumerate(texts):
        copies = [vars(load(text, f"{name}{number}")) for name in ("bare", "gated")]
        for setting in server.settings(text):
            calls = [
                server.call(each, setting, tensor, tensor, cutlass.Int32(2)) for each in copies
            ]
            bare, gated = calls
            pair = outcome(cute.compile, *bare[:2]), outcome(kcheck.compile, *gated[:2])
            yield pair, f"{text}# {setting}"


@isolated()
def test_no_predicted_rejection_of_a_kernel_that_compiles():
    log, seen = logged(), Counter()
    for pair, case in pairs_of_outcomes(sample(SIZE, SEED)):
        assert pair[0] == "rejected" or pair[1] in ("compiles", "silent error"), case
        assert pair != ("rejected", "compiles"), case
        seen[pair] += 1
    assert not [each.exc_text for each in log if each.exc_info]
    # The gate was at work: it let many through, and foresaw most of the failures.
    assert seen["compiles", "compiles"] > SIZE / 2, seen
    assert seen["rejected", "predicted"] > 2 * seen["rejected", "rejected"], seen
