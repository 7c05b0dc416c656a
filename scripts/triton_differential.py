"""Compare kcheck with the installed Triton on generated kernels. No GPU is needed.

The compiler's front end traces each kernel under every setting of its flags. One that passes,
though kcheck gives an error, is then compiled to the end. Exits with 1 if that succeeds too.
"""

import argparse
import importlib.metadata
import importlib.util
import inspect
import itertools
import multiprocessing
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from unittest import mock

import torch
import triton_driver
from generated.triton_kernels import SETTINGS, sample
from real_compiler import reason_of

from kcheck.analysis.analyzer import Analyzer
from kcheck.diagnostics.model import Diagnostic
from kcheck.options import Options
from kcheck.releases import Target
from kcheck.source.files import Sources

FAILURES = ("false error", "internal error")


class Traced(BaseException):
    """The front end has accepted the kernel."""


def rejection(path: Path, to_the_end: bool) -> str:
    """Why the compiler refuses some setting of a kernel's flags. Empty if it refuses none."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    backend = importlib.import_module("triton.backends.nvidia.compiler").CUDABackend
    stage = backend.make_ttgir if to_the_end else mock.Mock(side_effect=Traced)
    for setting in itertools.product(
        *map(SETTINGS.get, inspect.signature(module.launch).parameters)
    ):
        try:
            with mock.patch.object(backend, "make_ttgir", staticmethod(stage)):
                module.launch(
                    *(torch.empty(64) if value == "tensor" else value for value in setting)
                )
        except Traced:
            continue
        except Exception as error:
            return f"{setting}: {reason_of(error)}"
    return ""


def _silence() -> None:
    """The compiler prints its warnings, and any module that it fails to verify."""
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


class Judge:
    """Asks the compiler in a child process, which it may crash."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def __call__(self, path: Path, to_the_end: bool) -> str:
        self._pool = self._pool or ProcessPoolExecutor(
            1, multiprocessing.get_context("fork"), _silence
        )
        try:
            return self._pool.submit(rejection, path, to_the_end).result()
        except BrokenProcessPool:
            self._pool = None
            return "the compiler crashed"


def classify(path: Path, release: str, judge: Judge) -> tuple[str, str, list[Diagnostic]]:
    outcome = Analyzer(Sources()).analyse(str(path), Options((Target("triton", (release,)),)))
    found = [d for d in outcome.diagnostics if d.severity != "note"]
    has_error = any(d.severity == "error" for d in found)
    why = judge(path, False) or (judge(path, True) if has_error else "")
    if outcome.incomplete or any(d.rule == "internal-error" for d in found):
        return "internal error", why, found
    if why:
        return "rejected, predicted" if found else "rejected, missed", why, found
    return "false error" if has_error else "compiles, warning" if found else "compiles", why, found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=2000, help="default: 2000")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="write disagreements here")
    options = parser.parse_args()
    release, kinds, judge = importlib.metadata.version("triton"), Counter[str](), Judge()
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_CACHE_DIR"] = folder
        triton_driver.activate()
        triton_driver.hash_installation()
        for number, text in enumerate(sample(options.count, options.seed)):
            path = Path(folder, f"kernel_{number}.py")
            path.write_text(text)
            kind, why, found = classify(path, release, judge)
            kinds[kind] += 1
            if options.save and kind not in ("compiles", "rejected, predicted"):
                said = [
                    f"compiler: {why!r}",
                    *(f"{d.line} {d.severity} {d.rule}: {d.message}" for d in found),
                ]
                options.save.mkdir(parents=True, exist_ok=True)
                saved = options.save / f"{kind.split()[-1]}-{options.seed}-{number}.py"
                saved.write_text(text + "".join(f"# {line}\n" for line in said))
    print(f"Triton {release}, seed {options.seed}")
    for kind, count in sorted(kinds.items()):
        print(f"{kind:24} {count}")
    sys.exit(any(kinds[kind] for kind in FAILURES))


if __name__ == "__main__":
    main()
