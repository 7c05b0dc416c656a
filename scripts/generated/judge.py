"""Asks the installed compiler about kernels, and remembers what it said."""

import hashlib
import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

_HERE = Path(__file__).resolve().parent


class Verdict(NamedTuple):
    outcome: str
    """`rejected` under some setting of the flags, or `compiles` under all.

    A run refines `compiles` to `correct`, `wrong`, or `undefined` if plain Python raises.
    `unjudged` is a failure of the harness.
    """
    setting: dict[str, object] | None = None
    code: str = ""
    text: str = ""
    line: int = 0


class Judge:
    """A context manager. The compiler is started only for a verdict that `cache` lacks."""

    def __init__(self, cache: Path | None = None) -> None:
        self.release = importlib.metadata.version("nvidia-cutlass-dsl").partition("+")[0]
        self._server: subprocess.Popen[str] | None = None
        self._file = None
        self._known: dict[str, Verdict] = {}
        if cache:
            harness = b"".join((_HERE / n).read_bytes() for n in ("server.py", "reference.py"))
            cache.mkdir(parents=True, exist_ok=True)
            self._file = cache / f"{self.release}-{_digest(harness)}.jsonl"
            self._file.touch()
            for row in self._file.read_text().split("\n")[:-1]:
                key, verdict = json.loads(row)
                self._known[key] = Verdict(*verdict)

    def __enter__(self) -> "Judge":
        return self

    def __exit__(self, *_: object) -> None:
        if self._server:
            self._server.communicate()

    def trace(self, text: str) -> Verdict:
        """Trace and verify each setting, up to the first that is rejected."""
        return self._ask(text, False)

    def run(self, text: str) -> Verdict:
        """Compile each setting for the CPU too, and compare its results with plain Python's."""
        traced = self.trace(text)
        return self._ask(text, True) if traced.outcome == "compiles" else traced

    def _ask(self, text: str, run: bool) -> Verdict:
        request = json.dumps([text, run])
        key = _digest(request.encode())
        if key not in self._known:
            self._server = server = self._server or _start()
            print(request, file=server.stdin, flush=True)
            if not (reply := server.stdout.readline()):
                raise RuntimeError("the compiler's process ended; its error is above")
            self._known[key] = Verdict(*json.loads(reply))
            if self._file:
                with self._file.open("a") as file:
                    file.write(json.dumps([key, self._known[key]]) + "\n")
        return self._known[key]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def _start() -> "subprocess.Popen[str]":
    env = {name: value for name, value in os.environ.items() if not name.startswith("CUTE_DSL_")}
    env |= {"CUTE_DSL_ARCH": "sm_90a", "CUTE_DSL_DISABLE_FILE_CACHING": "1"}
    return subprocess.Popen(
        [sys.executable, "-m", f"{_HERE.name}.server"],
        cwd=_HERE.parent,
        env=env | {"OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
