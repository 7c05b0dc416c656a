"""Run the fixtures of the device rules on a GPU, and record fixtures/cute/hardware.json.

Needs CuTe DSL and CuPy; compute-sanitizer is used where it is installed. A fixture can be run if
it has `IN` and `OUT` (numbers of elements), a `build()` that returns the compiled function, and
`expected(x)`. One that may hang is never run.
"""

import json
import re
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures" / "cute"
RUNS, SECONDS = 50, 90
MAY_HANG = ("barrier-mismatch", "divergent-collective", "pipeline-protocol", "register-budget")
TOOLS = {
    "barrier-mismatch": "synccheck",
    "divergent-collective": "synccheck",
    "launch-limit": "memcheck",
    "missing-async-wait": "racecheck",
    "out-of-bounds": "memcheck",
    "pipeline-protocol": "synccheck",
    "register-budget": "synccheck",
    "shared-memory-race": "racecheck",
}

Verdict = dict[str, str | int]
"""`run` is `right`, `wrong in N of 50`, or the name of an error; a tool's name has its count."""


def runnable() -> list[Path]:
    paths = (path for rule in TOOLS for path in sorted((FIXTURES / rule).glob("*.py")))
    return [
        path
        for path in paths
        if "def expected(" in path.read_text("utf-8")
        and not (path.parent.name in MAY_HANG and path.stem.endswith("_bad"))
    ]


def judge(path: Path) -> Verdict:
    def output(*prefix: str, runs: int) -> str:
        command = [*prefix, sys.executable, __file__, str(path), str(runs)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS)
        return done.stdout + done.stderr

    bare = output(runs=RUNS)
    if "compiler pass failed" in bare:
        return {"run": "not compiled"}
    seen = re.search(r"^outcome: (.*)|(cudaError\w+)", bare, re.MULTILINE)
    if seen is None:
        raise RuntimeError(f"{path.name} could not be run:\n{bare}")
    verdict: Verdict = {"run": seen[seen.lastindex or 0]}
    if shutil.which("compute-sanitizer"):
        tool = TOOLS[path.parent.name]
        text = output("compute-sanitizer", "--tool", tool, "--report-api-errors", "no", runs=1)
        if count := re.search(r"SUMMARY: (\d+)", text):
            verdict[tool] = int(count[1])
    return verdict


def shows_fault(verdict: Verdict) -> bool:
    return any(value not in ("right", 0) for value in verdict.values())


def _run(path: str, runs: int) -> None:
    import cupy
    import numpy
    from cutlass.cute.runtime import from_dlpack

    cupy.cuda.set_allocator(None)  # exact allocations, so that memcheck sees their ends
    fixture = runpy.run_path(path, run_name="fixture")
    compiled = fixture["build"]()
    wrong = 0
    for seed in range(runs):
        x = numpy.random.default_rng(seed).integers(1, 1000, fixture["IN"]).astype("float32")
        source, target = cupy.asarray(x), cupy.zeros(fixture["OUT"], "float32")
        compiled(from_dlpack(source, assumed_align=16), from_dlpack(target, assumed_align=16))
        wrong += not numpy.allclose(target.get(), fixture["expected"](x))
    print("outcome:", f"wrong in {wrong} of {runs}" if wrong else "right")


def main() -> None:
    paths = runnable()
    with ThreadPoolExecutor(8) as pool:
        verdicts = list(pool.map(judge, paths))
    rows = (
        f' "{path.parent.name}/{path.stem}": {json.dumps(verdict)}'
        for path, verdict in zip(paths, verdicts, strict=True)
    )
    (FIXTURES / "hardware.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    _run(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
