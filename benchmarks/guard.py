"""What the guard costs, beside the bare compiler. No GPU is needed.

    pip install quack-kernels
    python benchmarks/guard.py [--rounds N]

Each sample is the CPU time of a fresh fork; bare and guarded samples alternate, and the least is
shown. Last, quack's kernels are compiled under `pin` after all its files were overwritten. The exit
status is 1 if the IR then differs from the bare compiler's.
"""

import argparse
import contextlib
import gc
import importlib
import importlib.util
import io
import json
import os
import re
import shutil
import sys
import tempfile
import time
import traceback
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import kcheck

SMALL = """\
import cutlass
import cutlass.cute as cute


@cute.jit
def add(x: cutlass.Int32):
    if x > 0:
        x += {number}
"""


def forked(action):
    sys.stdout.flush()
    with tempfile.TemporaryFile("w+") as reply:
        if (child := os.fork()) == 0:
            try:
                json.dump(action(), reply)
                reply.flush()
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        reply.seek(0)
        return json.loads(reply.read() or sys.exit("a measurement failed"))


def timed(action):
    gc.collect()
    start = time.process_time()
    action()
    return time.process_time() - start


def compile_softmax():
    import cutlass
    from quack.softmax import Softmax

    Softmax.compile.__wrapped__(cutlass.BFloat16, cutlass.BFloat16, 32768)


def compile_cross_entropy():
    import cutlass
    import cutlass.cute as cute
    from quack.compile_utils import make_fake_tensor as fake
    from quack.cross_entropy import CrossEntropy

    rows, half, single = cute.sym_int(), cutlass.BFloat16, cutlass.Float32
    logits, target = fake(half, (rows, 32768), 8), fake(cutlass.Int64, (rows,))
    loss = fake(single, (rows,))
    stream = cute.runtime.make_fake_stream(use_tvm_ffi_env_stream=True)
    arguments = (logits, target, None, loss, loss, None, None, cutlass.Int32(0), stream)
    cute.compile(CrossEntropy(half, 32768), *arguments, options="--enable-tvm-ffi")


def first_compile(build, guarded):
    if guarded:
        kcheck.guard.install()
    return timed(build)


def hot_call(guarded, calls=20_000):
    import cutlass.cute

    if guarded:
        kcheck.guard.install()
    compiled = cutlass.cute.compile(load_small(0).add, cutlass.Int32(3))
    compiled(3)
    return timed(lambda: [compiled(3) for _ in range(calls)]) / calls


def imports(guarded):
    if guarded:
        kcheck.guard.install()
    return timed(lambda: importlib.import_module("quack"))


def load_small(number):
    Path("small.py").write_text(SMALL.format(number=number) + "# padding\n" * 1000)
    importlib.invalidate_caches()
    known = sys.modules.get("small")
    return importlib.reload(known) if known else importlib.import_module("small")


def reload_growth(guarded):
    """Bytes gained between the 100th reload of a 10 kB module and the 1,100th."""
    if guarded:
        kcheck.guard.install()
    tracemalloc.start()
    sizes = []
    for number in range(1101):
        load_small(number)
        if number in (100, 1100):
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    return sizes[1] - sizes[0]


def verifications():
    kcheck.guard.install()
    return timed(kcheck.guard.verify), timed(kcheck.guard.verify)


def quack_ir(pinned):
    """A fresh import of quack, since the DSL takes its settings from the environment once."""
    os.environ.update(CUTE_DSL_PRINT_IR="1", CUTE_DSL_LINEINFO="1")
    if pinned:
        kcheck.guard.install("pin")
    importlib.import_module("quack")
    for file in Path("quack").rglob("*.py") if pinned else ():
        file.write_text("# the next release\n" * 7 + file.read_text().replace("128", "64"))
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        compile_softmax()
        compile_cross_entropy()
    return re.sub(r"object_at_\w*?0x[0-9a-f]+", "", printed.getvalue())


def compare(title, measure, rounds, unit="ms", scale=1e3):
    pairs = [[forked(partial(measure, on)) for on in (False, True)] for _ in range(rounds)]
    bare, guarded = (min(column) * scale for column in zip(*pairs, strict=True))
    change = f"{guarded / bare - 1:+.1%}" if unit != "kB" else ""
    print(f"{title:42} bare {bare:8.1f} {unit}   guarded {guarded:8.1f} {unit}   {change}")


def show_install(title, rounds):
    samples = [forked(lambda: timed(lambda: kcheck.guard.install())) for _ in range(rounds)]
    print(f"{title:42} {min(samples) * 1e3:.1f} ms")


def before_imports(rounds):
    show_install("install(), nothing loaded", rounds)
    compare("import torch, CuTe DSL and quack", imports, min(rounds, 3))


def after_imports(rounds):
    importlib.import_module("quack")
    show_install("install(), torch, CuTe DSL, quack loaded", rounds)
    compare("first compile, quack softmax", partial(first_compile, compile_softmax), rounds)
    cross_entropy = partial(first_compile, compile_cross_entropy)
    compare("first compile, quack cross-entropy", cross_entropy, rounds)
    compare("hot call of a compiled function", hot_call, rounds, "us", 1e6)
    compare("memory gained over 1,000 reloads", reload_growth, 1, "kB", 1e-3)
    first, again = forked(verifications)
    print(f"{'verify()':42} {first * 1e3:.0f} ms, then {again * 1e3:.0f} ms", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    spec = importlib.util.find_spec("quack")
    if spec is None:
        sys.exit("this benchmark compiles quack's kernels: pip install quack-kernels")
    os.environ.update(CUTE_DSL_ARCH="sm_90a", CUTE_DSL_DISABLE_FILE_CACHING="1")
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(spec.origin).parent, Path(folder, "quack"))
        os.chdir(folder)
        sys.path.insert(0, folder)
        before_imports(rounds)
        forked(partial(after_imports, rounds))
        bare, pinned = (forked(partial(quack_ir, on)) for on in (False, True))
    same = bool(bare) and bare == pinned
    verdict = "identical" if same else "DIFFERENT"
    print(f"{'IR under pin, every file overwritten':42} {verdict} ({len(bare):,} characters)")
    return int(not same)


if __name__ == "__main__":
    sys.exit(main())
