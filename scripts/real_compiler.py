"""Ask the installed compiler about fixtures. No GPU is needed.

One server process imports the DSL and forks for each fixture, so the import is paid once, and a
crash, a hang or leftover state stays in the child.
"""

import importlib
import importlib.metadata
import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

DISTRIBUTIONS = {"cute": "nvidia-cutlass-dsl", "tilelang": "tilelang", "triton": "triton"}
PRELOADED = {
    "cute": ("cutlass.cute", "cutlass.pipeline", "cutlass.utils", "numpy"),
    "tilelang": ("tilelang", "tilelang.language"),
    "triton": ("torch", "triton", "triton.language"),
}
# What a compiler prints about code that it accepts, and the code under which that is recorded.
WARNINGS = {
    b"read before initialization": "VerifyBufferInit",
    b"are deprecated for non-scalar tensors": "LogicalOperator",
}
SECONDS = 120


class Answer(NamedTuple):
    outcome: str
    """`ok`, `error`, `wrong`, `warning` or `not-run`."""
    code: str = ""
    text: str = ""

    @property
    def verdict(self) -> dict[str, str]:
        """The part that is recorded. Messages hold paths and addresses."""
        return {"outcome": self.outcome, **({"code": self.code} if self.code else {})}


class Compiler:
    """A context manager. Raises `PackageNotFoundError` if the DSL is not installed."""

    def __init__(self, dialect: str, also_preload: tuple[str, ...] = ()) -> None:
        self.release = importlib.metadata.version(DISTRIBUTIONS[dialect]).partition("+")[0]
        # The verdicts hold for these settings, whatever the caller's shell has.
        env = {k: v for k, v in os.environ.items() if not k.startswith(("CUTE_DSL_", "TRITON_"))}
        env |= {"CUTE_DSL_ARCH": "sm_90a", "CUTE_DSL_DISABLE_FILE_CACHING": "1"}
        env |= {"TILELANG_DISABLE_CACHE": "1"}
        if dialect == "cute" and self.release.startswith(("4.3.", "4.4.")):
            env["CUTE_DSL_DRYRUN"] = "1"  # past tracing, these releases need a CUDA driver
        self._server = subprocess.Popen(
            [sys.executable, __file__, *PRELOADED[dialect], *also_preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=env,
            text=True,
        )

    def __enter__(self) -> "Compiler":
        return self

    def __exit__(self, *_: object) -> None:
        self._server.communicate()

    def build(self, entry: Path) -> Answer:
        """Run `build()` of the file `entry`."""
        assert self._server.stdin and self._server.stdout
        print(json.dumps(str(entry)), file=self._server.stdin, flush=True)
        if not (reply := self._server.stdout.readline()):
            raise RuntimeError("the compiler's process ended; its error is above")
        return Answer(*json.loads(reply))


def _import(entry: Path) -> ModuleType:
    """The module stays in `sys.modules`, where the compilers resolve postponed annotations."""
    spec = importlib.util.spec_from_file_location("case", entry)
    assert spec and spec.loader
    module = sys.modules["case"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def reason_of(error: BaseException) -> str:
    """Triton gives it last, after an excerpt of the source for each call that led there."""
    while hasattr(error, "error_message") and error.__cause__:
        error = error.__cause__
    return str(getattr(error, "error_message", error))


def _build(entry: Path) -> Answer:
    sys.path.insert(0, str(entry.parent))
    sys.dont_write_bytecode = True
    only_traced = "CUTE_DSL_DRYRUN" in os.environ and "from_dlpack" in entry.read_text("utf-8")
    try:
        _import(entry).build()
    except BaseException as error:
        text = re.sub(r"\x1b\[[0-9;]*m", "", reason_of(error)).strip()
        frame = traceback.extract_tb(error.__traceback__)[-1]
        if isinstance(error, AssertionError) and frame.name == "build":
            return Answer("not-run" if only_traced else "wrong", text=text)
        code = re.search(r"error\[(\w+)\]", text)
        return Answer("error", code[1] if code else type(error).__name__, text)
    return Answer("not-run" if only_traced else "ok")


def _build_and_interpret(entry: Path) -> Answer:
    """Triton compiles for a GPU that is not there, so its interpreter has to give the results."""
    answer = _build(entry)
    if answer.outcome == "error" or "assert " not in entry.read_text("utf-8").split("def build")[1]:
        return answer
    importlib.import_module("triton_driver").switch_to_interpreter(entry.parent)
    return _build(entry)


def _build_in_child(entry: Path, build: Callable[[Path], Answer]) -> Answer:
    with tempfile.TemporaryFile("w+") as reply, tempfile.TemporaryFile("w+b") as log:
        if (child := os.fork()) == 0:
            try:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                signal.alarm(SECONDS)
                json.dump(build(entry), reply)
                reply.flush()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        reply.seek(0)
        log.seek(0)
        answer = Answer(*json.loads(reply.read() or '["error", "crash"]'))
        printed = log.read() if answer.outcome == "ok" else b""
        warned = (Answer("warning", code) for words, code in WARNINGS.items() if words in printed)
        return next(warned, answer)


def _serve(preloaded: list[str]) -> None:
    with os.fdopen(os.dup(1), "w") as replies, tempfile.TemporaryDirectory() as cache:
        os.dup2(2, 1)  # the DSLs print while they are imported
        for module in preloaded:
            importlib.import_module(module)
        build = _build
        if "triton" in preloaded:
            os.environ.update(TRITON_CACHE_DIR=cache, TRITON_ALWAYS_COMPILE="1")
            driver = importlib.import_module("triton_driver")
            driver.activate()
            driver.hash_installation()
            build = _build_and_interpret
        for request in sys.stdin:
            answer = _build_in_child(Path(json.loads(request)), build)
            print(json.dumps(answer), file=replies, flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1:])
