"""The process that has imported the DSL. Its children compile, so it outlives a crash or a hang.

A request is a line of JSON, `[text, whether to run it]`; the reply is a `judge.Verdict`.
"""

import gc
import importlib.util
import inspect
import itertools
import json
import os
import re
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import cutlass
import cutlass.cute as cute
import numpy as np
from cutlass.cute.runtime import from_dlpack, make_fake_compact_tensor

from . import reference
from .judge import Verdict
from .statements import SLOTS

SECONDS = 60
KERNELS_PER_CHILD = 50
FLAGS = {"A": (False, True), "B": (False, True), "K": (1, 2, 3), "bias": (None, "tensor")}
ELEMENTS = (0.5, 1.0, 2.5, 3.5, 4.5)
INPUTS = [
    (n, [ELEMENTS[(3 * i + shift) % 5] for i in range(SLOTS)])
    for n in range(5)
    for shift in range(5)
]
WARM_UP = """import cutlass.cute as cute
@cute.jit
def entry(x, out, n):
    for i in range(n):
        if i > 0:
            out[i] += x[i]
"""


def settings(text: str) -> Iterator[dict[str, Any]]:
    used = {name: values for name, values in FLAGS.items() if re.search(rf"\b{name}\b", text)}
    for values in itertools.product(*used.values()):
        yield dict(zip(used, values, strict=True))


def _import(text: str, path: Path) -> dict[str, Any]:
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return vars(module)


def call(names: dict[str, Any], setting: dict[str, Any], x: Any, out: Any, n: Any) -> tuple:
    """The entry point, the arguments that compile it, and those of them that are not static."""
    values = setting | {"x": x, "out": out, "n": n, "bias": x if setting.get("bias") else None}

    def make(cls: type) -> object:
        return cls(*(values[name] for name in inspect.signature(cls).parameters))

    if "Config" in names:
        values["cfg"] = make(names["Config"])
    entry = make(names["Op"]) if "Op" in names else names["entry"]
    wanted = list(inspect.signature(entry).parameters)
    dynamic = [values[name] for name in wanted if name in ("x", "out", "n", "bias")]
    return entry, [values[name] for name in wanted], dynamic


def _rejection(error: BaseException, setting: dict[str, Any], path: Path) -> Verdict:
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).strip()
    code = re.search(r"error\[(\w+)\]", text)
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    named = re.search(rf"{re.escape(str(path))}:(\d+)", text)
    line = int(named[1]) if named else (lines or [0])[-1]
    headline = text.partition("\n")[0].replace(str(path), path.name)[:200]
    return Verdict("rejected", setting, code[1] if code else type(error).__name__, headline, line)


def _difference(compiled: Any, names: dict, plain: dict, setting: dict) -> Verdict | None:
    for n, x in INPUTS:
        expected, got = [0.0] * SLOTS, np.zeros(SLOTS, np.float32)
        entry, arguments, _ = call(plain, setting, x, expected, n)
        try:
            entry(*arguments)
        except Exception as error:
            return Verdict("undefined", setting, type(error).__name__, f"n={n}: {error}")
        given = np.array(x, np.float32)
        compiled(*call(names, setting, from_dlpack(given), from_dlpack(got), cutlass.Int32(n))[2])
        if not np.allclose(got, expected, rtol=5e-3):
            slot = int(np.argmax(np.abs(got - expected)))
            text = f"n={n}, x={x[:3]}: out[{slot}] is {got[slot]}, in Python {expected[slot]}"
            return Verdict("wrong", setting, "", text)
    return None


def judge(text: str, run: bool, path: Path) -> Verdict:
    cutlass.cutlass_dsl.CuTeDSL._get_dsl().envar.dryrun = not run
    names = _import(reference.on_host(text) if run else text, path)
    plain = reference.load(text) if run else {}
    array = np.zeros(SLOTS, np.float32)
    tensor = from_dlpack(array) if run else make_fake_compact_tensor(cutlass.Float32, (SLOTS,))
    verdict = Verdict("undefined", text="the kernel raises under every setting")
    for setting in settings(text):
        entry, arguments, _ = call(names, setting, tensor, tensor, cutlass.Int32(2))
        try:
            compiled = cute.compile(entry, *arguments)
        except Exception as error:
            if type(error) is ValueError and error.args == (0,):
                continue  # the kernel's own `raise`: it does not support this setting
            return _rejection(error, setting, path)
        if run and (difference := _difference(compiled, names, plain, setting)):
            return difference
        verdict = Verdict("correct" if run else "compiles")
    return verdict


def _answer(replies: TextIO, folder: str) -> bool:
    """Answer a child's share of the requests. False once there are no more."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    for _ in range(KERNELS_PER_CHILD):
        if not (request := sys.stdin.readline()):
            return False
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        try:
            verdict = judge(*json.loads(request), Path(tempfile.mkdtemp(dir=folder), "kernel.py"))
        except Exception as error:
            verdict = Verdict("unjudged", None, type(error).__name__, str(error)[:200])
        print(json.dumps(verdict), file=replies, flush=True)
    return True


def serve() -> None:
    sys.dont_write_bytecode = True
    with os.fdopen(os.dup(1), "w") as replies, tempfile.TemporaryDirectory() as folder:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        assert judge(WARM_UP, False, Path(folder, "warm_up.py")).outcome == "compiles"
        gc.freeze()
        while True:
            if (child := os.fork()) == 0:
                more = False
                try:
                    more = _answer(replies, folder)
                finally:
                    os._exit(0 if more else 1)
            status = os.waitpid(child, 0)[1]
            if os.WIFSIGNALED(status):
                print(json.dumps(Verdict("rejected", None, "crash")), file=replies, flush=True)
            elif status:
                return


if __name__ == "__main__":
    serve()
